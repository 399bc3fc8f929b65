//! Everything that wants room in the namespace's quotas, now or because of a planned step.

use jiff::SignedDuration;
use serde_json::Value;

use crate::checks::draft::Gate;
use crate::checks::scene::last_seen;
use crate::checks::{Draft, Scene, recovery};
use crate::systems::kubernetes::kinds::{CLAIM, CRON_JOB, STATEFUL_SET};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object};
use crate::words::pattern;

/// Controllers back off for about 16 minutes at most, so one that still wants room asks within this.
const STILL_ASKING: SignedDuration = SignedDuration::from_mins(20);

pub enum Asker {
    Case(usize),
    Step(String),
    /// Known only from the event that records its refusal.
    Other,
    /// A program that creates objects itself, and is known only from the refusal in its log.
    Client,
}

pub struct Demand<'a> {
    pub asker: Asker,
    pub name: String,
    /// The spec, if it asks for Pods.
    pub pod: Option<&'a Value>,
    /// For a Pod, what it is known to be charged at least: webhooks may add to its template.
    pub known: Usage,
    /// Zero for a Pod that replaces another: it needs no more room, but a quota that is already
    /// exceeded refuses it.
    pub count: usize,
}

impl Demand<'_> {
    /// What one of its objects is charged in this quota.
    pub fn usage(&self, quota: &Object, defaults: &Usage) -> Usage {
        let mut usage = match self.pod {
            Some(spec) if quota::covers_pod(quota, spec, defaults) => quota::pod_usage(spec, defaults),
            None if !quota::is_scoped(quota) || matches!(self.asker, Asker::Other | Asker::Client) => {
                Usage::new()
            }
            _ => return Usage::new(),
        };
        quota::raise(&mut usage, &self.known);
        usage.retain(|_, amount| *amount > Quantity::ZERO);
        usage
    }
}

/// The quota that a refusal names, and the amounts that did not fit.
pub fn parse_refusal(message: &str) -> Option<(&str, Usage)> {
    let found = pattern!(r"exceeded quota: ([^,]+), requested: (\S+), used").captures(message)?;
    Some((found.get(1)?.as_str(), quota::parse_amounts(&found[2])))
}

/// What workloads and planned steps ask for.
pub fn all<'a>(scene: &Scene<'a>, draft: &Draft) -> Vec<Demand<'a>> {
    let mut demands = Vec::new();
    for (index, case) in scene.cases.iter().enumerate() {
        let workload = &case.workload;
        let recovers = !draft.causes(index, Gate::Runtime).is_empty() || draft.cleared(index).is_some();
        let replaced = recovers && !recovery::replaceable(scene, case).is_empty();
        let due = if workload.waits_for_its_own_pod() && draft.all_causes(index).is_empty() {
            0
        } else {
            case.missing
        };
        let count = due + usize::from(case.rerun.is_some());
        if count == 0 && !replaced {
            continue;
        }
        let mut ask = |pod, known, count| {
            demands.push(Demand {
                asker: Asker::Case(index),
                name: workload.id.to_string(),
                pod,
                known,
                count,
            })
        };
        let is_sibling =
            |pod: &&Object| pod.controller().is_some_and(|owner| owner["uid"] == workload.creator.uid());
        let sibling = workload.active_pods().find(is_sibling).filter(|_| workload.top.kind != STATEFUL_SET);
        let mut known =
            sibling.map(|pod| quota::pod_usage(pod.at("spec"), &Usage::new())).unwrap_or_default();
        if let Some((_, mut refused)) = case.refusal.and_then(parse_refusal) {
            refused.retain(|key, _| !key.contains("storage") && !key.contains("persistentvolumeclaims"));
            quota::raise(&mut known, &refused);
        }
        ask(Some(workload.spec()), known, count);
        for template in workload.top.items("spec.volumeClaimTemplates").iter().filter(|_| due > 0) {
            let Some(claims) = scene.list(CLAIM) else { continue };
            let first = workload.top.int("spec.ordinals.start").unwrap_or(0);
            let prefix = format!("{}-{}-", template.text("metadata.name"), workload.top.name());
            let wanted = first..first.saturating_add(workload.top.int("spec.replicas").unwrap_or(1));
            let ordinals =
                claims.iter().filter_map(|claim| claim.name().strip_prefix(&prefix)?.parse::<i64>().ok());
            let present = ordinals.filter(|ordinal| wanted.contains(ordinal)).count();
            let absent = usize::try_from(wanted.end - wanted.start).unwrap_or(0).saturating_sub(present);
            let mut known = quota::object_usage(&CLAIM, template);
            // A template without a class gets the default one, which only the refusal shows.
            if let Some((_, mut refused)) = case.refusal.and_then(parse_refusal) {
                refused.retain(|key, _| key.contains(".storageclass."));
                quota::raise(&mut known, &refused);
            }
            if absent > 0 {
                ask(None, known, absent);
            }
        }
    }
    for (step, usage) in &draft.room {
        demands.push(Demand {
            asker: Asker::Step(step.clone()),
            name: format!("step {step}"),
            pod: None,
            known: usage.clone(),
            count: 1,
        });
    }
    demands
}

/// What other controllers, such as CronJobs and operators, were lately refused by this quota.
pub fn from_events<'a>(scene: &Scene<'a>, quota: &Object) -> Vec<Demand<'a>> {
    let demand = |(uid, events): (&&str, &Vec<&Object>)| {
        let event = events.iter().rfind(|event| {
            parse_refusal(event.text("message")).is_some_and(|(name, _)| name == quota.name())
        })?;
        let (kind, name) = (event.text("involvedObject.kind"), event.text("involvedObject.name"));
        let when = last_seen(event).filter(|when| scene.view.since(*when) < STILL_ASKING)?;
        let still_wants = match kind {
            "ReplicaSet" | "ReplicationController" | "StatefulSet" | "DaemonSet" | "Job" => false,
            "Deployment" => scene.cases.iter().map(|case| case.workload.top).any(|top| {
                top.uid() == *uid
                    && top.condition("Progressing").is_some_and(|it| it["reason"] == "ReplicaSetCreateError")
            }),
            "CronJob" => scene.list(CRON_JOB)?.iter().any(|cron| {
                let since = |job: &&Object| {
                    job.controller().is_some_and(|owner| owner["uid"] == *uid) && job.created() >= Some(when)
                };
                cron.uid() == *uid
                    && !cron.is("spec.suspend")
                    && !scene.cases.iter().any(|case| since(&case.workload.top))
            }),
            _ => true,
        };
        let (_, known) = parse_refusal(event.text("message"))?;
        still_wants.then(|| Demand {
            asker: Asker::Other,
            name: format!("{kind} {name}"),
            pod: None,
            known,
            count: 1,
        })
    };
    scene.events.iter().filter_map(demand).collect()
}
