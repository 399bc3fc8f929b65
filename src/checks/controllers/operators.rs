//! Operators that do not run, or keep failing. One that holds no Lease, and whose objects have no status, shows nowhere else.

use std::collections::BTreeSet;

use super::progress::{OPERATOR_PATIENCE, is_at_rest};
use super::stalled::status_written;
use super::{Survey, is_custom, report};
use crate::checks::finalizer::owner::{self, Owner};
use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors};
use crate::error::Result;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::{Json, Object, pod, rbac};
use crate::words::{age, excerpt, pattern};

pub(super) fn is_named_as_one(workload: &Object) -> bool {
    pattern!(r"operator|controller|reconciler|\bmanager\b").is_match(workload.name())
}

pub(super) fn check(survey: &Survey, plan: &mut Plan, reconciled: &[&Object]) -> Result<()> {
    let scene = survey.scene;
    for case in scene.cases.iter().filter(|case| !case.workload.is_job() && !case.has_ended()) {
        let top = case.workload.top;
        if is_reported(plan, top) {
            continue;
        }
        if case.workload.active_pods().any(pod::is_ready) {
            if let Some(finding) = keeps_failing(scene, case).or_else(|| has_given_up(scene, case)) {
                report(plan, finding, None, survey.repairs)?;
            }
        } else if is_named_as_one(top)
            && let Some(cause) = case.problem().map(|problem| problem.detail.as_str()).or(case.refusal)
        {
            let finding = stopped(top).evidence([excerpt(cause)]).evidence(scene.last_words(case));
            report(plan, finding, None, survey.repairs)?;
        }
    }

    // Many kinds never get a status, and many edits change none. In a scan, each is a reason to look for their operator.
    let mut kinds = BTreeSet::new();
    for object in reconciled {
        let sign = if !object.has("status") {
            "has no status"
        } else if status_written(object).is_some_and(|written| object.last_edited() > Some(written)) {
            "has been edited since its status was written"
        } else if !scene.view.is_scan() {
            "keeps the status that it last had"
        } else {
            continue;
        };
        if !is_custom(&object.kind) || is_at_rest(object) || !kinds.insert(&object.kind) {
            continue;
        }
        if let Owner::Down(operator) = scene.view.if_recorded(|| owner::of_kind(scene.view, object))
            && !is_reported(plan, operator)
        {
            let finding = stopped(operator).evidence([format!("it may write {object}, which {sign}")]);
            report(plan, finding, None, survey.repairs)?;
        }
    }
    Ok(())
}

/// Kubernetes makes no Pod for a Job whose `managedBy` names another controller.
pub(super) fn jobs_without_a_controller(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let view = survey.scene.view;
    for case in survey.scene.cases.iter().filter(|case| case.workload.is_job()) {
        let job = case.workload.top;
        let manager = job.opt("spec.managedBy").filter(|name| *name != "kubernetes.io/job-controller");
        let Some((manager, created)) = manager.zip(job.created()) else { continue };
        let is_taken_up = job.has("status.startTime") || !job.items("status.conditions").is_empty();
        if is_taken_up || is_at_rest(job) || !case.workload.pods.is_empty() {
            continue;
        }
        let waited = view.since(created);
        let cause = match view.if_recorded(|| owner::find(view, job, manager, owner::Logs::Neighbours)) {
            Owner::Down(operator) => Some(format!("{operator} has no Ready Pod")),
            Owner::NotFound => Some("no workload seems to be that controller".to_owned()),
            _ => None,
        };
        let severity =
            if cause.is_some() || waited > OPERATOR_PATIENCE { Severity::Fault } else { Severity::Warning };
        let summary = format!("{job} is left to {manager}, which has not taken it up in {}", age(waited));
        let finding = Finding::new(severity, "operator", job.reference(), summary)
            .evidence(cause)
            .advice("Start that controller. A Job's managedBy cannot be changed, so otherwise create the Job again without it.");
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

/// A loop that cannot read its objects, or fails on one each time, stays Ready. The words of client-go and
/// controller-runtime show that it is one, whatever its name.
fn keeps_failing<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<Finding> {
    let top = case.workload.top;
    if !is_named_as_one(top) && case.workload.spec().opt("serviceAccountName").is_none() {
        return None;
    }
    let is_a_failure = |line: &str| {
        // Two writes that cross are retried, as they should be. An ingress controller logs the failures of others.
        !pattern!(r#"the object has been modified|HTTP/[0-9.]+""#).is_match(line)
            && (pattern!(r"Failed to (watch|list)\b|Reconciler error|Observed a panic").is_match(line)
                || (is_named_as_one(top)
                    && (network_errors::is_failed_work(line) || !rbac::refusals(line).is_empty())))
    };
    let evidence = scene.ongoing_failure(case, None, is_a_failure)?;
    let finding =
        Finding::fault("operator", top.reference(), format!("{top} is Ready, and its loop keeps failing"));
    Some(finding.evidence([evidence]).advice(format!(
        "Repair what the log names. If it is refused, `triage rolebinding -n {}` goes on from here.",
        scene.namespace
    )))
}

/// A thread can die and leave its process running. Then the log ends there.
fn has_given_up(scene: &Scene, case: &Case) -> Option<Finding> {
    let top = case.workload.top;
    if !is_named_as_one(top) {
        return None;
    }
    let pod = case.workload.active_pods().find(|pod| pod::is_ready(pod))?;
    let log =
        scene.view.if_recorded(|| scene.view.timed_log(pod, pod.at("spec.containers")[0].text("name")))?;
    let (_, last) = log.last()?;
    let is_the_end =
        pattern!(r"\b(CRITICAL|FATAL)\b|(?i:(thread|loop|watcher|informer) (has )?(died|exited|crashed))");
    // A thread of Python or Java ends with its stack trace.
    let is_of_a_trace =
        |line: &str| pattern!(r"^(\s|Traceback|Caused by|[\w.$]+(Error|Exception)\b)").is_match(line);
    let before_the_trace = log.iter().rev().map(|(_, line)| *line).find(|line| !is_of_a_trace(line));
    let has_lost_a_thread = before_the_trace.is_some_and(|line| line.starts_with("Exception in thread"));
    let summary = format!("{top} is Ready, and by the end of its log has stopped working");
    (is_the_end.is_match(last) || has_lost_a_thread).then(|| {
        Finding::fault("operator", top.reference(), summary)
            .evidence([format!("{} logs: {}", pod.name(), excerpt(last))])
            .advice("Repair what the log names, and replace its Pod.")
    })
}

pub(super) fn is_reported(plan: &Plan, operator: &Object) -> bool {
    let reference = operator.reference();
    plan.findings.iter().any(|finding| {
        finding.severity == Severity::Fault
            && (finding.object == reference || finding.concerns.contains(&reference))
    })
}

fn stopped(operator: &Object) -> Finding {
    let namespace = operator.namespace().unwrap_or_default();
    let advice = if operator.int("spec.replicas") == Some(0) {
        "It is scaled to zero. Find out why, and scale it up.".to_owned()
    } else {
        format!("`triage cascade -n {namespace}` looks for the cause.")
    };
    Finding::fault(
        "operator",
        operator.reference(),
        format!("{operator} in {namespace} has no Ready Pod, so it reconciles nothing"),
    )
    .advice(advice)
}
