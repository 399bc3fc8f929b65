//! By how much a quota falls short, and whether what asks for more can be meant.

use serde_json::Value;

use super::demand::{Asker, Demand};
use super::{history, unwanted};
use crate::checks::scene::Case;
use crate::checks::{Scene, backlog};
use crate::systems::kubernetes::kinds::POD;
use crate::systems::kubernetes::pod::{self, Problem, Trouble};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object};
use crate::words::{count, sample};

/// Up to this many new Pods, their number alone is no sign of a mistake.
const FEW_PODS: usize = 10;

/// One key of one quota that is too low.
pub struct Shortfall<'d> {
    pub key: String,
    pub hard: Quantity,
    pub used: Quantity,
    pub waiting: Quantity,
    /// Room for the largest rolling update, so that the next deploy is not refused in turn.
    pub headroom: Quantity,
    /// Room for the finished Jobs and old revisions that controllers will keep.
    pub history: Quantity,
    pub askers: Vec<&'d Demand<'d>>,
}

impl Shortfall<'_> {
    pub fn new_limit(&self) -> Quantity {
        (self.used + self.waiting + self.headroom + self.history).rounded_for(&self.key)
    }

    pub fn show(&self, amount: Quantity) -> String {
        amount.show(&self.key)
    }

    pub fn arithmetic(&self) -> String {
        let mut terms = vec![format!("{} in use", self.show(self.used))];
        let more = [
            (self.waiting, "waiting"),
            (self.headroom, "for a rollout"),
            (self.history, "for the history that is kept"),
        ];
        for (amount, what) in more {
            if amount > Quantity::ZERO {
                terms.push(format!("{} {what}", self.show(amount)));
            }
        }
        format!("{}: {} = {}", self.key, terms.join(" + "), self.show(self.new_limit()))
    }

    /// Why more room may only let in more of what is wrong.
    pub fn would_be_wasted(&self, scene: &Scene) -> Option<String> {
        for demand in self.askers.iter().filter(|demand| demand.count > 0) {
            let Asker::Case(index) = demand.asker else { continue };
            let case = &scene.cases[index];
            let is_current = |(pod, problem): &&(&Object, Problem)| {
                case.workload.has_made(pod)
                    && [Trouble::Crashing, Trouble::Image, Trouble::OutOfMemory].contains(&problem.trouble)
            };
            if let Some((pod, _)) = case.failing.iter().find(is_current) {
                return Some(format!("{pod} fails, and more room would start more like it."));
            }
            let top = case.workload.top;
            if let Some(doubt) = unwanted::doubt(scene, case) {
                return Some(doubt);
            }
            let is_at_work = |other: &&Case| {
                let is_a_sibling = other.workload.top.uid() == top.uid()
                    || other.workload.spec()["containers"][0]["image"]
                        == case.workload.spec()["containers"][0]["image"];
                is_a_sibling && other.is_job_at_work()
            };
            if case.workload.is_job()
                && let Some(running) = scene.cases.iter().find(is_at_work)
            {
                return Some(format!(
                    "{} is at work and frees its room when it ends, so the quota may only set the pace.",
                    running.workload.id
                ));
            }
            let declared = top.annotation("kubectl.kubernetes.io/last-applied-configuration");
            let declared = declared.and_then(|text| text.parse::<Value>().ok()?.int("spec.replicas"));
            if let Some((declared, now)) = declared.zip(top.int("spec.replicas"))
                && declared > 0
                && now > declared.saturating_mul(3)
            {
                return Some(format!(
                    "{top} was applied with {declared} replicas, and has been scaled to {now}."
                ));
            }
        }
        let running = scene.cases.iter().filter(|case| case.workload.active_pods().next().is_some());
        if let Some(piled_up) = backlog::among(running.map(|case| case.workload.top)).first() {
            return Some(format!(
                "{} are under way at once, and more room may only let in more.",
                piled_up.describe()
            ));
        }
        // Pods that nothing manages, or that are being deleted, are what a person would clear out or wait for.
        let charge = |pod: &&Object| quota::pod_usage(pod.at("spec"), &Usage::new()).get(&self.key).copied();
        let is_left_over =
            |pod: &&Object| !pod::is_finished(pod) && (pod.controller().is_none() || pod.is_terminating());
        let mut left_over: Vec<&Object> = scene.list(POD)?.iter().filter(is_left_over).collect();
        for (pod, problem) in scene.cases.iter().flat_map(|case| &case.failing) {
            // One that waits for a claim runs once that is repaired.
            let will_never_run = problem.trouble == Trouble::Image
                || (problem.trouble == Trouble::Unschedulable
                    && !problem.detail.to_lowercase().contains("volume"));
            if will_never_run {
                left_over.push(pod);
            }
        }
        for case in
            scene.cases.iter().filter(|case| unwanted::word_for_temporary(&case.workload.id.name).is_some())
        {
            left_over.extend(case.workload.active_pods());
        }
        left_over.sort_by_key(|pod| pod.name());
        left_over.dedup_by_key(|pod| pod.name());
        let held: Quantity = left_over.iter().filter_map(charge).sum();
        (held > Quantity::ZERO && self.used + self.waiting <= self.hard + held).then(|| {
            format!(
                "There would be room without {}, which may be left over, be ending or never run.",
                sample(left_over)
            )
        })
    }

    /// Why the quota may be doing its work, against a mistyped number or an autoscaler that runs away.
    pub fn runaway(&self, scene: &Scene) -> Option<String> {
        let is_far_more = if self.used > Quantity::ZERO {
            self.waiting > self.used * 2
        } else {
            // With nothing running, only the limit shows what size was expected.
            self.hard > Quantity::ZERO && self.waiting > self.hard * 10
        };
        let mistake = "That may be the very mistake that the quota is there to stop.";
        if is_far_more {
            return Some(format!(
                "Far more {} waits ({}) than is in use ({}). {mistake}",
                self.key,
                self.show(self.waiting),
                self.show(self.used)
            ));
        }
        for demand in &self.askers {
            let Asker::Case(case) = demand.asker else { continue };
            let workload = &scene.cases[case].workload;
            let running = workload.active_pods().count();
            let charge = |spec| quota::pod_usage(spec, &Usage::new()).get(&self.key).copied();
            let before = workload
                .active_pods()
                .find(|pod| !workload.has_made(pod))
                .and_then(|pod| charge(pod.at("spec")));
            if let (Some(before), Some(now)) = (before, charge(workload.spec()))
                && before > Quantity::ZERO
                && now > before * 2
            {
                return Some(format!(
                    "A new Pod of {} asks for {} of {}, where a running one has {}. {mistake}",
                    demand.name,
                    self.show(now),
                    self.key,
                    self.show(before)
                ));
            }
            if demand.pod.is_some() && demand.count > FEW_PODS && demand.count > running * 2 {
                return Some(format!(
                    "{} has {} and wants {} more. {mistake}",
                    demand.name,
                    count(running, "Pod"),
                    demand.count
                ));
            }
        }
        None
    }
}

/// The keys of the quota that have no room for the demands.
pub fn all<'d>(
    scene: &Scene,
    quota: &Object,
    demands: &[&'d Demand<'d>],
    defaults: &Usage,
) -> Vec<Shortfall<'d>> {
    let used = quota::amounts(quota.at("status.used"));
    let charges: Vec<(&Demand, Usage)> =
        demands.iter().map(|demand| (*demand, demand.usage(quota, defaults))).collect();
    let mut rollouts = Vec::new();
    for case in scene.cases.iter().filter(|case| quota::covers_pod(quota, case.workload.spec(), defaults)) {
        rollouts.push((case.workload.surge(), quota::pod_usage(case.workload.spec(), defaults)));
    }
    let mut shortfalls = Vec::new();
    for (key, hard) in quota::amounts(quota.at("spec.hard")) {
        let Some(&used) = used.get(&key) else { continue };
        let charged: Vec<(&Demand, Quantity)> =
            charges.iter().filter_map(|(demand, usage)| Some((*demand, *usage.get(&key)?))).collect();
        let waiting = charged.iter().map(|(demand, each)| *each * demand.count).sum();
        if charged.is_empty() || used + waiting <= hard {
            continue;
        }
        let surges = rollouts.iter().filter_map(|(surge, usage)| Some(*usage.get(&key)? * *surge));
        shortfalls.push(Shortfall {
            hard,
            used,
            waiting,
            headroom: surges.max().unwrap_or_default(),
            history: Quantity::ONE * history::growth(scene, &key),
            askers: charged.into_iter().map(|(demand, _)| demand).collect(),
            key,
        });
    }
    shortfalls
}
