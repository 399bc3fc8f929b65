//! The Roles of the namespace that would end a refusal, and what speaks against each.

use std::collections::BTreeSet;

use serde_json::json;

use crate::checks::repair::Basis;
use crate::checks::{ONE_RELEASE, Scene, rebind};
use crate::plan::{Access, Change, Condition, Risk, Subject, Write, unused_name};
use crate::systems::kubernetes::kinds::{CRON_JOB, ROLE, ROLE_BINDING};
use crate::systems::kubernetes::rbac::{self, Rights};
use crate::systems::kubernetes::{Json, Object, intent, references};
use crate::words::{pattern, sample};

/// One way to grant what was refused.
pub struct Grant<'a> {
    /// The binding that is recreated. Without one, a new binding is made.
    pub binding: Option<&'a Object>,
    pub role: &'a Object,
    pub value: String,
    pub label: String,
    pub change: Change,
    pub basis: Basis,
    pub doubts: Vec<String>,
}

/// The account's own bindings in the namespace.
pub fn bindings_of<'a>(scene: &Scene<'a>, account: &Subject) -> Vec<&'a Object> {
    let bindings = scene.list(ROLE_BINDING).unwrap_or_default().iter();
    bindings.filter(|binding| rbac::subjects_of(binding).contains(account) && !is_bridge(binding)).collect()
}

fn is_bridge(binding: &Object) -> bool {
    binding.annotation(rebind::BRIDGES).is_some()
}

/// `None` if a binding or a role could not be read.
pub fn grants<'a>(
    scene: &Scene<'a>,
    account: &Subject,
    wanted: &[(Subject, Access)],
) -> Option<Vec<Grant<'a>>> {
    let bindings = scene.list(ROLE_BINDING)?;
    let asked: Vec<&Access> = wanted.iter().map(|(_, access)| access).collect();
    let rights = |role: &Object| Rights::effective(scene.view, role, true);
    let own = bindings_of(scene, account);
    let mut grants = Vec::new();
    for role in scene.list(ROLE)? {
        let after = rights(role);
        if !asked.iter().all(|access| after.allows(access)) {
            continue;
        }
        if own.is_empty() {
            grants.extend(new_binding(scene, account, role, &after, wanted));
        }
        // A Role that others are bound to was written for them, and changes when their needs do.
        let is_unused =
            !bindings.iter().any(|binding| rbac::role_of(binding) == role.address() && !is_bridge(binding));
        for &binding in &own {
            let old = scene.view.get(&rbac::role_of(binding))?;
            let before = old.map(rights).unwrap_or_default();
            let lost = before.beyond(&after);
            let loses = if lost.is_empty() { String::new() } else { format!("; LOSES {}", lost.describe()) };
            let rebinding =
                Rebinding { account, binding, old, role, before: &before, after: &after, asked: &asked };
            let doubts =
                [rebinding.about_who_gains(scene), rebinding.about_the_binding(), rebinding.about_the_role()]
                    .concat();
            grants.push(Grant {
                binding: Some(binding),
                role,
                value: if own.len() == 1 {
                    role.name().to_owned()
                } else {
                    format!("{}={}", binding.name(), role.name())
                },
                label: format!("gains {}{loses}", after.beyond(&before).describe()),
                change: rebind::change(scene.view, binding, old, role, wanted),
                basis: if lost.is_empty() && is_unused { Basis::Reference } else { Basis::Guess },
                doubts,
            });
        }
    }
    Some(grants)
}

/// A binding that would go from the `old` Role to another.
struct Rebinding<'s> {
    account: &'s Subject,
    binding: &'s Object,
    old: Option<&'s Object>,
    role: &'s Object,
    before: &'s Rights,
    after: &'s Rights,
    asked: &'s [&'s Access],
}

impl Rebinding<'_> {
    /// The doubts about the binding's other subjects.
    fn about_who_gains(&self, scene: &Scene) -> Vec<String> {
        let Self { account, binding, before, after, asked, .. } = *self;
        let mut doubts = others_who_gain(scene, binding, account);
        if rbac::subjects_of(binding).len() > 1 && asked.iter().any(|access| rbac::is_private(access)) {
            doubts.push(format!("The other subjects of {binding} would gain the same way to credentials."));
        }
        doubts.extend(too_much_for_the_others(binding, account, before, after, asked));
        doubts
    }

    /// The signs that the present rights are narrow on purpose.
    fn about_the_binding(&self) -> Vec<String> {
        let Self { binding, role, before, after, asked, .. } = *self;
        let mut doubts = Vec::from_iter(intent::stated(binding));
        if let Some(access) = asked.iter().find(|access| rbac::is_far_reaching(access, role)) {
            doubts.push(format!("The right to {access} may have been withheld on purpose."));
        }
        let only_looks = pattern!(r"(?i)read.?only|\b(ro|view(er)?s?|audit(or)?s?|observers?)\b");
        if after.beyond(before).can_write() && only_looks.is_match(binding.name()) {
            doubts.push(format!("By its name, {binding} is meant for reading only."));
        }
        if let Some(access) = asked.iter().find(|access| before.names_others_than(access)) {
            doubts.push(format!(
                "Its present Role names the {} that it may use, so the request may be what is wrong.",
                access.resource
            ));
        }
        doubts
    }

    /// The signs that the new Role is for someone else, or for another time.
    fn about_the_role(&self) -> Vec<String> {
        let Self { account, binding, old, role, before, after, asked } = *self;
        let is_like_the_old = |key: &str| {
            old.is_some_and(|old| {
                old.label(key) == role.label(key) && old.annotation(key) == role.annotation(key)
            })
        };
        let mut doubts = Vec::from_iter(intent::unexplained_mark(role, is_like_the_old));
        let excess = after.far_beyond(before, asked);
        if !excess.is_empty() {
            doubts.push(format!("{role} grants far more than was refused: {}.", excess.describe()));
        }
        let is_new_ground =
            |access: &&&Access| !before.reviewable().any(|right| right.resource == access.resource);
        if let Some(access) = asked.iter().find(|access| rbac::is_private(access) && is_new_ground(access))
            && !is_named_for(account, binding, old, role)
        {
            doubts.push(format!(
                "{account} has had no right on {}, and the name of {role} does not show that it is meant to.",
                access.resource
            ));
        }
        let unfamiliar = after.on_other_resources(before, asked);
        doubts.extend(not_written_for_it(account, binding, old, role, &unfamiliar));
        doubts.extend(old.and_then(|old| an_earlier_role(old, role)));
        doubts
    }
}

/// The words of a name that tell whose it is.
fn own_words(name: &str) -> BTreeSet<&str> {
    let is_generic = pattern!(
        "^(v?[0-9]+|role|binding|rolebinding|rb|sa|read(er|only)?|writer?|ro|rw|full|new|old|basic|base|minimal|access|extended|extra|plus)$"
    );
    name.split(['-', '_', '.', ':']).filter(|word| !is_generic.is_match(word)).collect()
}

/// The words in the names of the account, of its binding and of its present Role.
fn known_words<'a>(account: &'a Subject, binding: &'a Object, old: Option<&'a Object>) -> BTreeSet<&'a str> {
    let mut known = own_words(binding.name());
    if let Subject::ServiceAccount { name, .. } = account {
        known.extend(own_words(name));
    }
    known.extend(old.map(|old| own_words(old.name())).unwrap_or_default());
    known
}

fn is_named_for(account: &Subject, binding: &Object, old: Option<&Object>, role: &Object) -> bool {
    own_words(role.name()).is_subset(&known_words(account, binding, old))
}

/// A Role that is named for the account may have more for it. Any other must add no `unfamiliar` resource.
fn not_written_for_it(
    account: &Subject,
    binding: &Object,
    old: Option<&Object>,
    role: &Object,
    unfamiliar: &Rights,
) -> Option<String> {
    let known = known_words(account, binding, old);
    let words = own_words(role.name());
    let is_for_people = pattern!(
        "(?i)^(admin|debug|break|breakglass|emergency|oncall|human|support|temp|tmp|test|ci|auditor)s?$"
    );
    if let Some(word) = words.difference(&known).find(|word| is_for_people.is_match(word)) {
        return Some(format!("By the word {word} in its name, {role} is for someone else."));
    }
    let is_its_own = !words.is_empty() && words.is_subset(&known);
    (!is_its_own && !unfamiliar.is_empty()).then(|| {
        format!(
            "The name of {role} does not show that it is for {account} alone, and it also grants: {}.",
            unfamiliar.describe()
        )
    })
}

/// Going back to the Role that a narrower one has replaced would undo someone's work.
fn an_earlier_role(bound: &Object, role: &Object) -> Option<String> {
    let version = |role: &Object| pattern!("v([0-9]+)$").captures(role.name())?[1].parse::<u32>().ok();
    let is_lower = version(bound).is_some_and(|own| own > version(role).unwrap_or(1));
    let is_older = bound
        .created()
        .zip(role.created())
        .is_some_and(|(bound, role)| bound.duration_since(role) > ONE_RELEASE);
    let is_retired = pattern!(r"(?i)\b(old|legacy|deprecated|previous|backup|bak)\b").is_match(role.name());
    let is_tightened = pattern!("(?i)least|minimal|restricted|hardened|scoped|narrow").is_match(bound.name());
    (is_lower || is_older || is_retired || is_tightened)
        .then(|| format!("{bound} may have replaced {role}, to take these rights away."))
}

/// A team's group in the binding is no reason to ask. One that takes in everybody is.
fn others_who_gain(scene: &Scene, binding: &Object, account: &Subject) -> Vec<String> {
    let mut doubts = Vec::new();
    for subject in rbac::subjects_of(binding) {
        let is_everybody = match &subject {
            Subject::Group(name) => name.starts_with("system:"),
            Subject::User(name) => name == "system:anonymous",
            Subject::ServiceAccount { name, .. } => {
                let users = scene.cases.iter().filter(|case| case.workload.account() == subject).count();
                name == "default" && (subject != *account || users > 1 || a_cron_job_has_no_account(scene))
            }
            Subject::Operator => false,
        };
        if is_everybody {
            doubts.push(format!("{binding} names {subject}, so all who act as that would gain the same."));
        }
    }
    doubts
}

/// One that has no Job now, and so is not among the workloads.
fn a_cron_job_has_no_account(scene: &Scene) -> bool {
    let (cron_jobs, is_unread) = scene.view.noting_gaps(|| scene.view.if_recorded(|| scene.list(CRON_JOB)));
    let is_idle = |cron_job: &&Object| {
        let mut owners = scene.cases.iter().filter_map(|case| case.workload.top.controller());
        !owners.any(|owner| owner["uid"] == cron_job.uid())
    };
    let mut idle = cron_jobs.unwrap_or_default().iter().filter(is_idle);
    is_unread
        || idle
            .any(|cron_job| ["", "default"].contains(&references::spec(cron_job).text("serviceAccountName")))
}

/// A team may gain a little along with its workload. Outsiders may not, nor onlookers the right to write, and
/// nobody a kind of object that neither they nor the refusal had to do with.
fn too_much_for_the_others(
    binding: &Object,
    account: &Subject,
    before: &Rights,
    after: &Rights,
    asked: &[&Access],
) -> Option<String> {
    let is_an_outsider =
        pattern!(r"(?i)guest|contractor|vendor|external|\binterns?\b|partner|customer|third.?party");
    let is_an_onlooker = pattern!(r"(?i)read|view|audit|observ|support|analyst");
    let gained = after.beyond(before);
    let is_new_ground = !gained.on_other_resources(before, asked).is_empty();
    let mut others = rbac::subjects_of(binding);
    others.retain(|subject| match subject {
        Subject::Group(name) | Subject::User(name) => {
            let only_looks = is_an_onlooker.is_match(name) || is_an_onlooker.is_match(binding.name());
            is_new_ground || is_an_outsider.is_match(name) || (gained.can_write() && only_looks)
        }
        Subject::ServiceAccount { .. } | Subject::Operator => {
            subject != account && (is_new_ground || gained.can_write())
        }
    });
    (!others.is_empty())
        .then(|| format!("{binding} also names {}, who would gain: {}.", sample(others), gained.describe()))
}

fn new_binding<'a>(
    scene: &Scene,
    account: &Subject,
    role: &'a Object,
    rights: &Rights,
    wanted: &[(Subject, Access)],
) -> Option<Grant<'a>> {
    let Subject::ServiceAccount { name, .. } = account else { return None };
    let bindings = scene.list(ROLE_BINDING)?;
    let free = unused_name(name, |name| bindings.iter().any(|binding| binding.name() == name));
    let manifest = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role.name()},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": scene.namespace}],
    });
    let change = Change::new(
        Risk::Reversible,
        [Write::create(ROLE_BINDING.at(Some(scene.namespace), &free), manifest)],
    )
    .requires([Condition::Has { target: role.address(), fields: vec![role.field(&["rules"])] }])
    .verify(wanted.iter().map(|(subject, access)| Condition::Allowed(subject.clone(), access.clone())))
    .notes([format!("{account} gains: {}.", rights.describe())]);
    Some(Grant {
        binding: None,
        role,
        value: role.name().to_owned(),
        label: format!("a new binding; gains {}", rights.describe()),
        change,
        // An account with no binding may have been meant to have no rights.
        basis: Basis::Guess,
        doubts: Vec::new(),
    })
}
