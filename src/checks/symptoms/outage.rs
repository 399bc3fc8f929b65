//! Workloads that are short of Pods or have none Ready, and the callers that fail with them.

use jiff::{SignedDuration, Timestamp};

use crate::checks::scene::Case;
use crate::checks::{Scene, calls, network_errors};
use crate::systems::kubernetes::kinds::{DAEMON_SET, DEPLOYMENT, REPLICA_SET, SERVICE, STATEFUL_SET};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::workload::{job_is_finished, job_is_in_a_queue};
use crate::systems::kubernetes::{Json, Object, service};
use crate::words::{age, count};

/// How many Pods it has lacked for longer than a controller takes to create them.
pub fn overdue_pods(scene: &Scene, case: &Case) -> usize {
    let workload = &case.workload;
    let mut missing = case.missing;
    // If its controller is down, a Deployment has no ReplicaSet that asks for its Pods.
    if workload.top.kind == DEPLOYMENT
        && !workload.top.is("spec.paused")
        && !workload.top.is_terminating()
        && scene.list(REPLICA_SET).is_some()
    {
        let wanted = usize::try_from(workload.top.int("spec.replicas").unwrap_or(1)).unwrap_or(0);
        missing = missing.max(wanted.saturating_sub(workload.active_pods().count()));
    }
    if missing == 0 {
        return 0;
    }
    let objects = [workload.top, workload.creator].into_iter().chain(workload.pods.iter().copied());
    let is_recent = |changed| scene.view.since(changed) <= scene.site.pods.startup_grace;
    if objects.filter_map(last_change).any(is_recent) { 0 } else { missing }
}

/// In words, that its Pods are overdue although none fails or is refused.
pub fn unexplained_shortage(scene: &Scene, case: &Case) -> Option<String> {
    let top = case.workload.top;
    // A queue may start a Job with no Pod, and raise that later.
    if case.workload.is_job()
        && top.int("spec.parallelism") == Some(0)
        && !job_is_finished(top)
        && !top.is("spec.suspend")
        && !job_is_in_a_queue(top)
    {
        return Some(format!("{top} has a parallelism of 0, so it gets no Pod"));
    }
    let overdue = overdue_pods(scene, case);
    (overdue > 0).then(|| short_of(case, overdue))
}

pub fn short_of(case: &Case, pods: usize) -> String {
    let top = case.workload.top;
    let why = match top.int("spec.minReadySeconds") {
        Some(seconds @ 1..) if top.kind == STATEFUL_SET => {
            format!(
                "by its minReadySeconds each waits {} for the one before it",
                age(SignedDuration::from_secs(seconds))
            )
        }
        _ => "nothing says why".to_owned(),
    };
    format!("{} is short of {}, and {why}", case.workload.id, count(pods, "Pod"))
}

/// The Pod that has to stop before its controller makes another, if that has kept it waiting, and that in words.
pub fn slow_to_stop<'a>(scene: &Scene, case: &Case<'a>) -> Option<(&'a Object, String)> {
    let top = case.workload.top;
    let waits = top.kind == STATEFUL_SET || top.text("spec.strategy.type") == "Recreate";
    if !waits || case.workload.active_pods().any(pod::is_ready) || overdue_pods(scene, case) == 0 {
        return None;
    }
    let pod = case.workload.pods.iter().copied().find(|pod| pod.is_terminating())?;
    Some((pod, format!("{top} has no Ready Pod, and makes none until {pod} has stopped")))
}

fn last_change(object: &Object) -> Option<Timestamp> {
    let conditions =
        object.items("status.conditions").iter().filter_map(|condition| condition.time("lastTransitionTime"));
    conditions.chain(object.last_written()).chain(object.created()).chain(object.deleted()).max()
}

/// Whether it has no Ready Pod although it is neither new nor in a rollout.
pub fn has_gone_down(scene: &Scene, case: &Case) -> bool {
    let top = case.workload.top;
    if top.is_terminating() || case.workload.active_pods().any(pod::is_ready) {
        return false;
    }
    if top.kind == DEPLOYMENT {
        return top
            .condition("Progressing")
            .is_some_and(|progress| progress["reason"] == "NewReplicaSetAvailable");
    }
    let is_replacement = |pod: &Object| {
        pod.created()
            .zip(top.created())
            .is_some_and(|(own, first)| own.duration_since(first) > scene.site.pods.startup_grace)
    };
    (top.kind == STATEFUL_SET || top.kind == DAEMON_SET)
        && top.at("status.currentRevision") == top.at("status.updateRevision")
        && case.workload.active_pods().all(is_replacement)
}

fn is_behind(service: &Object, case: &Case) -> bool {
    !case.workload.is_job() && service::selects(service, &case.workload.labels())
}

fn is_down(scene: &Scene, service: &Object) -> bool {
    service::backends(scene.view, service).is_some_and(|pods| !pods.into_iter().any(pod::is_ready))
}

/// The Services that are down with it, as evidence.
pub fn dark_services(scene: &Scene, case: &Case) -> Vec<String> {
    let services = scene.view.optionally(|| scene.list(SERVICE)).unwrap_or_default();
    let dark = services.iter().filter(|service| is_behind(service, case) && is_down(scene, service));
    dark.map(|service| format!("{service} is down: it has no Ready endpoint")).collect()
}

/// The cases behind the Services that are down, and that this case's log says it cannot reach.
pub fn failed_callees<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Vec<(usize, &'a Object)> {
    let could_be_a_callee =
        |trouble| matches!(trouble, Trouble::Crashing | Trouble::NotReady | Trouble::Starting);
    if case.has_ended()
        || case.refusal.is_some()
        || !case.fails_at_runtime()
        || !case.failing.iter().all(|(_, problem)| could_be_a_callee(problem.trouble))
    {
        return Vec::new();
    }
    let mut callees = Vec::new();
    // What cannot be read here leaves the caller a fault of its own.
    for call in scene.view.optionally(|| calls::of(scene, case.workload.spec())).services {
        let service = call.service;
        if service.namespace() != Some(scene.namespace) || !is_down(scene, service) {
            continue;
        }
        let names = [service.name(), service.text("spec.clusterIP")];
        let blames_it = |line: &str| {
            network_errors::is_about(line, &names)
                || (network_errors::is_any_error(line) && network_errors::names_any(line, &names))
        };
        if scene.logged(case, blames_it).is_some() {
            let behind = (0..scene.cases.len()).filter(|index| is_behind(service, &scene.cases[*index]));
            callees.extend(behind.map(|index| (index, service)));
        }
    }
    callees
}
