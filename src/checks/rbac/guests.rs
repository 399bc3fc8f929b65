//! Accounts of other namespaces that a binding here names, such as a deployer's. Their refusals are logged where they run.

use std::collections::BTreeSet;

use crate::checks::Scene;
use crate::plan::{Finding, Subject};
use crate::systems::kubernetes::kinds::ROLE_BINDING;
use crate::systems::kubernetes::{Object, rbac};

/// A finding for each binding of the scene's whose guest logs a refusal here that still holds.
pub fn refused(scene: &Scene) -> Vec<Finding> {
    let view = scene.view;
    let bindings = scene.list(ROLE_BINDING).unwrap_or_default();
    let mut homes = BTreeSet::new();
    for subject in bindings.iter().flat_map(rbac::subjects_of) {
        if let Subject::ServiceAccount { namespace, .. } = subject
            && namespace != scene.namespace
        {
            homes.insert(namespace);
        }
    }
    let mut findings = Vec::new();
    for home in &homes {
        let theirs = view.if_recorded(|| Scene::new(view, scene.site, home));
        for case in theirs.cases.iter().filter(|case| !theirs.is_old(case)) {
            let account = case.workload.account();
            let names_it = |binding: &&Object| rbac::subjects_of(binding).contains(&account);
            let Some(binding) = bindings.iter().find(names_it) else { continue };
            let still_holds = |line: &str| {
                rbac::refusals(line).iter().any(|(subject, access)| {
                    *subject == account
                        && access.namespace.as_deref() == Some(scene.namespace)
                        && view.allowed(subject, access) == Some(false)
                })
            };
            if let Some(evidence) = view.if_recorded(|| theirs.complaint(case, still_holds)) {
                let summary = format!("{binding} is too weak for {account} of {home}");
                let advice = format!(
                    "If it is meant to have that right, rebind: `triage rolebinding {} -n {} --role ROLE`",
                    crate::words::quote(binding.name()),
                    scene.namespace
                );
                findings.push(
                    Finding::fault("rbac", binding.reference(), summary).evidence([evidence]).advice(advice),
                );
            }
        }
    }
    findings
}
