//! Bindings that have the right role and name the wrong ServiceAccount.

use serde_json::json;

use crate::checks::Scene;
use crate::plan::{Access, Change, Condition, Risk, Subject};
use crate::systems::kubernetes::kinds::{CLUSTER_ROLE_BINDING, ROLE_BINDING, SERVICE_ACCOUNT};
use crate::systems::kubernetes::rbac::{self, Rights};
use crate::systems::kubernetes::{Json, Object};

pub struct Misdirected<'a> {
    pub binding: &'a Object,
    rights: Rights,
    /// The place in `subjects` of the account that it names instead.
    index: usize,
    /// If that account does not exist, nobody loses by its being replaced.
    is_absent: bool,
    /// How the subject is wrong.
    pub evidence: String,
}

/// The bindings whose role would allow the request, and which name an account that is not the one they were meant for.
/// These are leads for a decision, so a read that fails only means fewer of them.
pub fn find<'a>(scene: &Scene<'a>, account: &Subject, access: &Access) -> Vec<Misdirected<'a>> {
    let view = scene.view;
    let local = access
        .namespace
        .as_deref()
        .and_then(|namespace| view.optionally(|| view.list(ROLE_BINDING, namespace)));
    let global = view.optionally(|| view.list_all(CLUSTER_ROLE_BINDING));
    let mut found = Vec::new();
    for binding in local.into_iter().chain(global).flatten() {
        for (index, subject) in rbac::subjects_of(binding).iter().enumerate() {
            if !may_be_meant_for(scene, subject, account) {
                continue;
            }
            let Some(role) = view.optionally(|| view.get(&rbac::role_of(binding))).flatten() else {
                continue;
            };
            let rights = Rights::effective(view, role, binding.namespace().is_some());
            if !rights.allows(access) || rights.has_wildcards() {
                continue;
            }
            let Some((how, is_absent)) = what_is_wrong(scene, subject) else { continue };
            let evidence = format!("{binding} would allow {access}, but it names {subject}{how}");
            found.push(Misdirected { binding, rights, index, is_absent, evidence });
            break;
        }
    }
    found.sort_by_key(|misdirected| !misdirected.is_absent);
    found
}

fn may_be_meant_for(scene: &Scene, subject: &Subject, account: &Subject) -> bool {
    let Subject::ServiceAccount { name: own_name, .. } = account else { return false };
    match subject {
        Subject::ServiceAccount { namespace, name } => {
            let is_in_use = scene.cases.iter().any(|case| case.workload.account() == *subject);
            subject != account && (namespace == scene.namespace || name == own_name) && !is_in_use
        }
        // An account's user name is `system:serviceaccount:NAMESPACE:NAME`, and its group has an `s` more.
        Subject::User(name) | Subject::Group(name) => {
            let group = format!("system:serviceaccounts:{}", scene.namespace);
            let user = format!("system:serviceaccount:{}:{own_name}", scene.namespace);
            let is_right = *subject == Subject::Group(group) || *subject == Subject::User(user);
            let parts: Vec<&str> = name.split(':').collect();
            let is_for_it = match parts[..] {
                [bare] => bare == own_name,
                [.., namespace, last] => {
                    last == scene.namespace || (namespace == scene.namespace && last == own_name)
                }
                [] => false,
            };
            is_for_it && !is_right
        }
        Subject::Operator => false,
    }
}

/// The end of a sentence about the subject, and whether it is known to stand for nobody.
fn what_is_wrong(scene: &Scene, subject: &Subject) -> Option<(String, bool)> {
    let Subject::ServiceAccount { namespace, name } = subject else {
        return Some((", which is not how the API server names the account".to_owned(), false));
    };
    let named = scene.view.optionally(|| scene.view.get(&SERVICE_ACCOUNT.at(Some(namespace), name)));
    let is_absent = matches!(named, Some(None));
    let how = match (namespace == scene.namespace, is_absent) {
        (true, true) => ", which does not exist".to_owned(),
        (true, false) => ", which nothing here runs as".to_owned(),
        (false, true) => format!(" in {namespace}, which does not exist"),
        // Another namespace's account of the same name is that namespace's own business.
        (false, false) => return None,
    };
    Some((how, is_absent))
}

/// Makes each binding name the account: in the place of a subject that does not exist, or else beside it.
pub fn change(bindings: &[&Misdirected], account: &Subject, wanted: &[(Subject, Access)]) -> Change {
    let mut change = Change::new(Risk::Reversible, []);
    let Subject::ServiceAccount { namespace, name } = account else { return change };
    for misdirected in bindings {
        let binding = misdirected.binding;
        let mut subjects = binding.items("subjects").to_vec();
        if misdirected.is_absent {
            subjects.remove(misdirected.index);
        }
        subjects.push(json!({"kind": "ServiceAccount", "name": name, "namespace": namespace}));
        let write =
            binding.patch([binding.edit(&["subjects"], subjects)]).expecting([binding.field(&["roleRef"])]);
        change.actions.push(write.into());
        let reach = if binding.namespace().is_some() { "" } else { " in every namespace" };
        change.notes.push(format!("{account} gains{reach}: {}.", misdirected.rights.describe()));
    }
    change.verify(wanted.iter().map(|(subject, access)| Condition::Allowed(subject.clone(), access.clone())))
}
