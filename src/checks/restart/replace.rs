//! Replacing Pods in batches that disruption budgets allow.

use super::survey::Survey;
use crate::checks::Scene;
use crate::checks::scene::Case;
use crate::plan::{Action, Change, Condition, Op, Risk};
use crate::systems::kubernetes::kinds::{DAEMON_SET, DEPLOYMENT, LIMIT_RANGE, QUOTA, STATEFUL_SET};
use crate::systems::kubernetes::pod::Trouble;
use crate::systems::kubernetes::workload::Workload;
use crate::systems::kubernetes::{Json, Object, budget, pod, quota};
use crate::words::excerpt;

#[derive(Default)]
pub struct Schedule<'a> {
    pub batches: Vec<Vec<&'a Object>>,
    /// Pods whose eviction a budget would refuse, with the reason.
    pub blocked: Vec<(&'a Object, String)>,
}

/// Pods that are not Ready go first: they serve nobody, and each replacement adds to the budget.
pub fn schedule<'a>(victims: &[&'a Object], budgets: &[Object], batch: usize) -> Schedule<'a> {
    let mut victims = victims.to_vec();
    // Shorter names first puts `db-2` before `db-10`, which an ordered StatefulSet needs.
    victims.sort_by_key(|each| (pod::is_ready(each), each.name().len(), each.name()));
    let mut schedule = Schedule::default();
    let mut regained = std::collections::BTreeMap::<&str, i64>::new();
    let mut previous_was_ready = None;
    for victim in victims {
        let covers = |each: &&Object| budget::covers(each, victim);
        let covering: Vec<&Object> = match victim.text("status.phase") {
            "Pending" => Vec::new(),
            _ => budgets.iter().filter(covers).collect(),
        };
        let ready = pod::is_ready(victim);
        let room = match covering[..] {
            [] => Ok(batch),
            [budget] => {
                let (healthy, needed) = (
                    budget.int("status.currentHealthy").unwrap_or(0),
                    budget.int("status.desiredHealthy").unwrap_or(0),
                );
                let spare = healthy + regained.get(budget.name()).unwrap_or(&0) - needed;
                if ready && spare > 0 {
                    Ok(batch.min(usize::try_from(spare).unwrap_or(1)))
                } else if !ready
                    && (spare > 0
                        || (spare == 0 && needed > 0)
                        || budget.text("spec.unhealthyPodEvictionPolicy") == "AlwaysAllow")
                {
                    *regained.entry(budget.name()).or_default() += 1;
                    Ok(batch)
                } else {
                    Err(format!("{budget} needs {needed} healthy Pods and has {healthy}"))
                }
            }
            _ => Err(format!("{} overlap, so every eviction fails", crate::words::join(&covering, " and "))),
        };
        match (room, schedule.batches.last_mut()) {
            (Err(reason), _) => schedule.blocked.push((victim, reason)),
            (Ok(room), Some(last)) if last.len() < room && previous_was_ready == Some(ready) => {
                last.push(victim)
            }
            (Ok(_), _) => {
                schedule.batches.push(vec![victim]);
                previous_was_ready = Some(ready);
            }
        }
    }
    schedule
}

/// Whether the Pod is of a revision that a rollout is to replace. For a DaemonSet, whether any is.
pub fn is_outdated(workload: &Workload, each: &Object) -> bool {
    let top = workload.top;
    if top.kind == DAEMON_SET {
        return top.int("status.updatedNumberScheduled").unwrap_or(0)
            < top.int("status.currentNumberScheduled").unwrap_or(0);
    }
    [DEPLOYMENT, STATEFUL_SET].contains(&top.kind) && !workload.is_current(each)
}

/// Whether a rollout that nothing holds up will replace all of these Pods by itself.
pub fn is_under_way(case: &Case, victims: &[&Object]) -> bool {
    let top = case.workload.top;
    let is_held = case.workload.holds_its_rollout()
        || top.condition("Progressing").is_some_and(|progress| progress["status"] == "False")
        || case.problem().is_some()
        || case.refusal.is_some();
    !is_held && victims.iter().all(|each| is_outdated(&case.workload, each))
}

/// Why a replacement would not simply be the same Pod with the current configuration.
pub fn hindrance(scene: &Scene, case: &Case, victims: &[&Object]) -> Option<String> {
    let workload = &case.workload;
    let top = workload.top;
    let matters =
        |each: &&Object| top.kind != STATEFUL_SET || victims.iter().any(|victim| victim.uid() == each.uid());
    if workload.active_pods().filter(matters).any(|each| is_outdated(workload, each)) {
        return Some(format!(
            "{top} has a rollout that is not finished, so a replacement may be another revision. Finish it or roll it back first."
        ));
    }
    if victims.iter().any(|victim| pod::is_ready(victim)) {
        let cannot_start = case.failing.iter().find(|(_, problem)| {
            matches!(
                problem.trouble,
                Trouble::Image | Trouble::Setup | Trouble::Unschedulable | Trouble::Gated
            )
        });
        let obstacle = cannot_start.map(|(_, problem)| problem.detail.as_str()).or(case.refusal);
        if let Some(obstacle) = obstacle {
            return Some(format!(
                "Repair this first, since a replacement would meet it too: {}",
                excerpt(obstacle)
            ));
        }
    }
    let quotas = scene.list(QUOTA).filter(|quotas| !quotas.is_empty())?;
    let defaults = quota::container_defaults(scene.list(LIMIT_RANGE)?);
    let needed = quota::pod_usage(workload.spec(), &defaults);
    let refuses = |limit: &&Object| {
        let used = quota::amounts(limit.at("status.used"));
        let exceeded = quota::amounts(limit.at("spec.hard"))
            .iter()
            .any(|(key, hard)| needed.contains_key(key) && used.get(key) > Some(hard));
        quota::covers_pod(limit, workload.spec(), &defaults)
            && (exceeded || !quota::undeclared(limit, workload.spec(), &defaults).is_empty())
    };
    let limit = quotas.iter().find(refuses)?;
    Some(format!("{limit} would refuse a replacement. Make room in it, or meet its demands, first."))
}

pub const TAKES_IT_DOWN: &str =
    "This takes every Ready Pod at once: the workload is down until a replacement is Ready.";

pub fn takes_it_down(workload: &Workload, batches: &[Vec<&Object>]) -> bool {
    let ready =
        |pods: &[&Object]| pods.iter().filter(|each| pod::is_active(each) && pod::is_ready(each)).count();
    batches.first().is_some_and(|first| ready(first) > 0 && ready(first) == ready(&workload.pods))
}

/// Removes each batch with `op`, and waits for its replacements before the next.
pub fn change(survey: &Survey, batches: &[Vec<&Object>], op: &Op) -> Change {
    let workload = &survey.case.workload;
    let uids = |pods: &[&Object]| pods.iter().map(|each| each.uid().to_owned()).collect::<Vec<_>>();
    // The configuration was judged right as it is now. Files that the kubelet refreshes had no part in that.
    let variables = survey.template.iter().flat_map(|configured| configured.variables.values());
    let judged: Vec<&str> = variables
        .filter_map(|variable| variable.source)
        .chain(survey.differences().filter_map(|(_, difference)| difference.source))
        .map(|(source, _)| source.uid())
        .collect();
    let unchanged = survey
        .sources
        .iter()
        .filter(|source| judged.contains(&source.uid()))
        .map(|source| Condition::Has { target: source.address(), fields: vec![source.field(&["data"])] });
    let mut change = Change::new(Risk::OneWay, []).requires(unchanged);
    for (n, batch) in batches.iter().enumerate() {
        for victim in batch {
            // `PodCurrent` goes by the environment, which says nothing about a file.
            let healed = if survey
                .differences()
                .any(|(pod, difference)| pod.uid() == victim.uid() && difference.is_file())
            {
                victim.gone()
            } else {
                Condition::PodCurrent { target: victim.address(), uid: victim.uid().to_owned() }
            };
            change.actions.push(victim.write(op.clone()).unless(healed).into());
        }
        change.actions.push(Action::from(Condition::Renewed {
            workload: workload.top.address(),
            known: uids(&workload.pods),
            victims: uids(&batches[..=n].concat()),
        }));
    }
    if takes_it_down(workload, batches) {
        change.notes.push(TAKES_IT_DOWN.into());
    }
    let scratch = batches
        .iter()
        .flatten()
        .any(|each| each.items("spec.volumes").iter().any(|volume| volume.has("emptyDir")));
    change.notes(
        scratch.then(|| "What is in their emptyDir volumes goes with them, as in any rollout.".to_owned()),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::systems::kubernetes::kinds::{DISRUPTION_BUDGET, POD};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_batch_takes_a_budget_below_what_it_needs(
            readiness in prop::collection::vec(any::<bool>(), 1..8), others in 0..4i64, needed in 1..10i64, batch in 1..4usize,
        ) {
            let pod = |(n, ready): (usize, &bool)| {
                let status = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": if *ready { "True" } else { "False" }}]});
                Object::new(POD, json!({"metadata": {"name": n.to_string()}, "status": status}))
            };
            let pods: Vec<Object> = readiness.iter().enumerate().map(pod).collect();
            let ready = |pods: &[&Object]| i64::try_from(pods.iter().filter(|each| pod::is_ready(each)).count()).unwrap();
            let victims: Vec<&Object> = pods.iter().collect();
            let mut healthy = others + ready(&victims);
            let budget = json!({"spec": {"selector": {}}, "status": {"currentHealthy": healthy, "desiredHealthy": needed}});
            let schedule = schedule(&victims, &[Object::new(DISRUPTION_BUDGET, budget)], batch);

            prop_assert_eq!(schedule.batches.concat().len() + schedule.blocked.len(), pods.len());
            for pods in &schedule.batches {
                prop_assert!(pods.len() <= batch && healthy - ready(pods) >= needed);
                healthy += i64::try_from(pods.len()).unwrap() - ready(pods);
            }
            prop_assert!(schedule.blocked.is_empty() || healthy <= needed);
        }
    }
}
