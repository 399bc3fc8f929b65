//! Operators that do not run. One that holds no Lease, and whose objects have no status, shows nowhere else.

use std::collections::BTreeSet;

use super::progress::is_at_rest;
use super::{Survey, is_custom, report};
use crate::checks::finalizer::owner::{self, Owner};
use crate::error::Result;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{excerpt, pattern};

pub(super) fn is_named_as_one(workload: &Object) -> bool {
    pattern!("operator|controller|manager|reconciler").is_match(workload.name())
}

pub(super) fn check(survey: &Survey, plan: &mut Plan, reconciled: &[&Object]) -> Result<()> {
    let scene = survey.scene;
    for case in scene.cases.iter().filter(|case| !case.workload.is_job() && !case.has_ended()) {
        let top = case.workload.top;
        let Some(cause) = case.problem().map(|problem| problem.detail.as_str()).or(case.refusal) else {
            continue;
        };
        if is_named_as_one(top) && !case.workload.active_pods().any(pod::is_ready) && !is_reported(plan, top)
        {
            let finding = stopped(top).evidence([excerpt(cause)]).evidence(scene.last_words(case));
            report(plan, finding, None, survey.repairs)?;
        }
    }

    // Many kinds never get a status, so its absence is only a reason to look for their operator.
    let mut kinds = BTreeSet::new();
    for object in reconciled {
        if !is_custom(&object.kind)
            || object.has("status")
            || is_at_rest(object)
            || !kinds.insert(&object.kind)
        {
            continue;
        }
        if let Owner::Down(operator) = scene.view.if_recorded(|| owner::of_kind(scene.view, object))
            && !is_reported(plan, operator)
        {
            let finding = stopped(operator).evidence([format!("it may write {object}, which has no status")]);
            report(plan, finding, None, survey.repairs)?;
        }
    }
    Ok(())
}

fn is_reported(plan: &Plan, operator: &Object) -> bool {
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
