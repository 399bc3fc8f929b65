//! Programs that create objects themselves. They stay Ready when they are refused, and say so only in their logs.

use super::demand::{Asker, Demand, parse_refusal};
use crate::checks::Scene;
use crate::checks::rbac::refusals::bound_subjects;
use crate::checks::scene::Case;
use crate::plan::{Finding, Subject};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::{Json, Object, quota};
use crate::words::pattern;

/// The workloads that may create objects themselves, as a workflow engine or a CI runner does.
fn clients<'s, 'a>(scene: &'s Scene<'a>) -> Vec<&'s Case<'a>> {
    let bound = scene.view.optionally(|| bound_subjects(scene));
    let may_create = |case: &&Case| {
        let account = case.workload.account();
        let is_default = matches!(&account, Subject::ServiceAccount { name, .. } if name == "default");
        !case.has_ended() && (!is_default || bound.contains(&account))
    };
    scene.cases.iter().filter(may_create).collect()
}

/// What such workloads keep being refused by this quota. No event records that.
pub fn demands<'a>(scene: &Scene<'a>, quota: &Object) -> Vec<Demand<'a>> {
    let used = quota::amounts(quota.at("status.used"));
    let is_reached =
        |(key, hard): (&String, &Quantity)| *hard > Quantity::ZERO && used.get(key) >= Some(hard);
    if scene.view.is_scan() && !quota::amounts(quota.at("spec.hard")).iter().any(is_reached) {
        return Vec::new();
    }
    let is_its_refusal = |line: &str| parse_refusal(line).is_some_and(|(name, _)| name == quota.name());
    let mut demands = Vec::new();
    for case in clients(scene) {
        if let Some((_, line)) = scene.ongoing_line(case, None, is_its_refusal)
            && let Some((_, known)) = parse_refusal(line)
        {
            let name = format!("what {} creates", case.workload.id);
            demands.push(Demand { asker: Asker::Client, name, pod: None, known, count: 1 });
        }
    }
    demands
}

/// A finding for each such workload whose objects keep being refused for anything but room, which no step repairs.
pub fn other_refusals(scene: &Scene) -> Vec<Finding> {
    let is_a_refusal = pattern!(
        r"is forbidden: (failed quota|violates PodSecurity|(minimum|maximum) \S+ usage per|error looking up service account|no PriorityClass)|denied the request|ValidatingAdmissionPolicy .* denied"
    );
    let mut findings = Vec::new();
    for case in clients(scene) {
        let id = &case.workload.id;
        if let Some(evidence) = scene.ongoing_failure(case, None, |line| is_a_refusal.is_match(line)) {
            let finding =
                Finding::fault("admission", id.clone(), format!("What {id} creates keeps being refused"));
            findings.push(
                finding.evidence([evidence]).advice("Correct what it creates, or the rule that refuses it."),
            );
        }
    }
    findings
}
