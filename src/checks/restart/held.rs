//! Pods that lack their template's variables, because a pause or the update strategy keeps them on an old revision.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Options, replace};
use crate::checks::scene::{Case, latest_lines};
use crate::checks::{Scene, network_errors};
use crate::plan::{Finding, Severity};
use crate::systems::kubernetes::kinds::{DEPLOYMENT, REPLICA_SET};
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::words::{count, sample};

/// There is no step: a replacement would get all of the new revision, and whoever holds it back decides when.
pub fn old_variables<'a>(scene: &Scene<'a>, case: &Case<'a>, options: &Options) -> Option<Finding> {
    let workload = &case.workload;
    if !workload.holds_its_rollout() {
        return None;
    }
    let mut pods = Vec::new();
    let mut names = BTreeSet::new();
    for pod in
        workload.active_pods().filter(|pod| (options.selected)(pod) && replace::is_outdated(workload, pod))
    {
        let mut own = changed(workload.spec(), pod.at("spec"));
        own.retain(|name| {
            options.focus.names.is_empty() || options.focus.names.iter().any(|wanted| wanted == name)
        });
        if !own.is_empty() {
            pods.push(pod);
            names.extend(own);
        }
    }
    if pods.is_empty() {
        return None;
    }
    let is_troubled = |pod: &&Object| {
        !pod::is_ready(pod) || latest_lines(scene.view, pod, pod.at("spec")).any(network_errors::is_any_error)
    };
    // A scan looks for what fails, and a rollout may be held for weeks.
    let severity = if !scene.view.is_scan() || pods.iter().any(is_troubled) {
        Severity::Fault
    } else {
        Severity::Warning
    };
    let id = &workload.id;
    let summary = format!("{id}: {} with the variables of an earlier template", count(pods.len(), "Pod"));
    let finding = Finding::new(severity, "held-rollout", id.clone(), summary)
        .objects(pods.iter().map(|pod| pod.reference()))
        .evidence([format!("not as in the template: {}", sample(names))])
        .advice(
            "A pause, a partition or the strategy OnDelete keeps them. Finish the rollout, or roll it back.",
        );
    Some(finding)
}

/// A Deployment that is deleted without its dependents, and made again with another selector, leaves its ReplicaSet running.
pub fn left_behind(scene: &Scene, case: &Case, options: &Options) -> Option<Finding> {
    let set = case.workload.top;
    if set.kind != REPLICA_SET || set.controller().is_some() {
        return None;
    }
    let name = set.name().strip_suffix(set.label("pod-template-hash")?)?.strip_suffix('-')?;
    let successor = scene.list(DEPLOYMENT)?.iter().find(|deployment| deployment.name() == name)?;
    let pods: Vec<&Object> = case.workload.active_pods().filter(|pod| (options.selected)(pod)).collect();
    let names = changed(successor.at("spec.template.spec"), pods.first()?.at("spec"));
    if names.is_empty() {
        return None;
    }
    let severity = if scene.view.is_scan() { Severity::Warning } else { Severity::Fault };
    let summary = format!(
        "{set} has no owner, and keeps {} with other variables than {successor}",
        count(pods.len(), "Pod")
    );
    let finding = Finding::new(severity, "held-rollout", set.reference(), summary)
        .objects(pods.iter().map(|pod| pod.reference()))
        .evidence([format!("not as in the template: {}", sample(names))])
        .advice("No rollout replaces them. If the Deployment serves in its place, scale it to zero.");
    Some(finding)
}

/// The template's variables and sources that the Pod has otherwise, or not at all. A webhook may have added others.
fn changed<'t>(template: &'t Value, spec: &Value) -> Vec<&'t str> {
    let mut names = Vec::new();
    for wanted in container::all(template) {
        let Some(running) = container::all(spec).find(|each| each["name"] == wanted["name"]) else {
            continue;
        };
        for list in ["env", "envFrom"] {
            for entry in wanted.items(list).iter().filter(|entry| !running.items(list).contains(entry)) {
                names.extend(
                    ["name", "configMapRef.name", "secretRef.name"].iter().find_map(|path| entry.opt(path)),
                );
            }
        }
    }
    names
}
