//! The NetworkPolicy that lets one workload out, and no other.

use serde_json::{Value, json};

use crate::checks::Scene;
use crate::checks::scene::Case;
use crate::systems::kubernetes::netpol::{Direction, Policies};
use crate::systems::kubernetes::selector::{self, Labels};

/// Labels that differ from one Pod or revision to the next, or that a new run of a Job changes.
fn is_volatile(key: &str) -> bool {
    let last = key.rsplit('/').next().unwrap_or(key);
    last.ends_with("-hash")
        || [
            "controller-uid",
            "job-name",
            "pod-name",
            "pod-index",
            "job-completion-index",
            "pod-template-generation",
            "version",
            "chart",
        ]
        .contains(&last)
}

/// Selects the workload's Pods, with the other workloads that it cannot help selecting too.
///
/// It includes the terms of a policy that already isolates them: an allow policy isolates whatever
/// it selects, so it must never select a Pod that is open. `None` if the Pods have no usable label.
pub fn selector<'s>(scene: &'s Scene, case: &Case, policies: &Policies) -> Option<(Value, Vec<&'s str>)> {
    let labels = case.workload.labels();
    let isolating =
        policies.isolating(Direction::Egress, &labels).first()?.spec.pod_selector.clone().unwrap_or_default();
    let required = isolating.match_labels.unwrap_or_default();
    let own: Labels = labels
        .iter()
        .filter(|(key, _)| !is_volatile(key) || required.contains_key(**key))
        .map(|(k, v)| (*k, *v))
        .collect();
    let mut terms: Vec<Value> =
        isolating.match_expressions.iter().flatten().map(|term| json!(term)).collect();

    let mut shared = scene.labels_of_others(case);
    shared.retain(|(_, theirs)| selector::contains(theirs, &own));
    if case.workload.is_job() && (own.is_empty() || !shared.is_empty()) {
        let names: Vec<&str> =
            std::iter::once(case.workload.top.name()).chain(case.rerun.as_deref()).collect();
        terms.push(json!({"key": "job-name", "operator": "In", "values": names}));
        shared.clear();
    } else if own.is_empty() {
        return None;
    }
    shared.retain(|(_, theirs)| {
        let mut extra = theirs.keys().filter(|key| !labels.contains_key(**key));
        let Some(key) = extra.find(|key| !is_volatile(key) || key.ends_with("job-name")) else { return true };
        let term = json!({"key": key, "operator": "DoesNotExist"});
        if !terms.contains(&term) {
            terms.push(term);
        }
        false
    });

    let mut selector = json!({});
    if !own.is_empty() {
        selector["matchLabels"] = json!(own);
    }
    if !terms.is_empty() {
        selector["matchExpressions"] = json!(terms);
    }
    Some((selector, shared.into_iter().map(|(name, _)| name).collect()))
}

/// Without `policyTypes` the policy would isolate ingress as well.
pub fn manifest(selector: Value, rules: Vec<Value>) -> Value {
    json!({"spec": {"podSelector": selector, "policyTypes": ["Egress"], "egress": rules}})
}
