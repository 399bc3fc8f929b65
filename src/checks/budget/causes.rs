//! The reasons why a budget holds Pods, each with its repairs from the gentlest on.

use super::{Budget, CHECK, draining, meant, relax};
use crate::checks::remedy::Remedy;
use crate::checks::scene::Case;
use crate::checks::{Scene, rollback};
use crate::plan::{Condition, Finding, Severity, Step};
use crate::systems::kubernetes::kinds::{DEPLOYMENT, POD, REPLICA_SET};
use crate::systems::kubernetes::{Json, Object, budget, intent, pod};
use crate::words::{count, excerpt, sample};

pub const ARITHMETIC: &str = "arithmetic";
pub const OVERLAP: &str = "overlap";

/// What was found, and what can be done about it.
pub struct Verdict {
    pub cause: &'static str,
    pub finding: Finding,
    pub options: Vec<Remedy>,
    /// The first option follows from the cause, and is not just one of several.
    pub is_founded: bool,
    pub doubts: Vec<String>,
    /// What has to follow a rollback.
    pub sequel: Option<Step>,
}

impl Verdict {
    fn new(cause: &'static str, finding: Finding, options: impl IntoIterator<Item = Remedy>) -> Self {
        let options = options.into_iter().collect();
        Self { cause, finding, options, is_founded: false, doubts: Vec::new(), sequel: None }
    }
}

/// `None` if the budget is only doing its work.
pub fn find<'a>(scene: &Scene<'a>, budget: &Budget<'a>) -> Option<Verdict> {
    let covers = |case: &&Case| case.workload.pods.iter().any(|pod| budget::covers(budget.object, pod));
    let cases: Vec<&Case> = scene.cases.iter().filter(covers).collect();
    overlap(scene, budget)
        .or_else(|| strangers(budget, &cases))
        .or_else(|| bare_pods(budget))
        .or_else(|| arithmetic(scene, budget, &cases, counted(budget, &cases)))
        .or_else(|| unhealthy(scene, budget, &cases))
        .or_else(|| shortfall(scene, budget, &cases))
        .or_else(|| arithmetic(scene, budget, &cases, after_the_rollout(budget, &cases)?))
}

/// For a plain minAvailable the status counts the Pods that exist, not those that are wanted.
fn counted(budget: &Budget, cases: &[&Case]) -> i64 {
    let missing: usize = cases.iter().map(|case| case.missing).sum();
    budget.status("expectedPods") + budget.object.int("spec.minAvailable").map_or(0, |_| missing as i64)
}

/// The Pods that are left once a rollout has taken back its surge, if that is fewer than the budget counts now.
fn after_the_rollout(budget: &Budget, cases: &[&Case]) -> Option<i64> {
    let wanted: i64 = cases.iter().map(|case| case.workload.top.int("spec.replicas")).sum::<Option<i64>>()?;
    (wanted > 0 && wanted < budget.status("expectedPods")).then_some(wanted)
}

fn fault(budget: &Budget, why: &str) -> Finding {
    Finding::fault(CHECK, budget.object.reference(), format!("{}: {why}", budget.pins()))
}

fn figures(budget: &Budget) -> String {
    let [expected, healthy, needed] =
        ["expectedPods", "currentHealthy", "desiredHealthy"].map(|field| budget.status(field));
    format!("{}: {needed} of {expected} Pods must be healthy, and {healthy} are", budget.rule())
}

fn overlap<'a>(scene: &Scene<'a>, budget: &Budget<'a>) -> Option<Verdict> {
    let own = budget.object;
    let rival = *budget.rivals.first()?;
    let pods = scene.list(POD)?;
    let shared: Vec<&Object> = budget.pods.iter().copied().filter(|pod| budget::covers(rival, pod)).collect();
    let narrowed = [own, rival].into_iter().filter_map(|wide| {
        let rest: Vec<_> = pods
            .iter()
            .filter(|pod| budget::covers(wide, pod) && !shared.iter().any(|each| each.uid() == pod.uid()))
            .collect();
        let mut remedy = relax::narrow(wide, &rest, &shared, &format!("narrow-{}", wide.name()))?;
        remedy.change.verify = vec![Condition::StandsAlone(wide.address())];
        Some(remedy)
    });
    let deleted = [own, rival].map(|each| relax::delete(each, &format!("delete-{}", each.name())));
    let evidence = [
        format!(
            "both select {}: {}",
            count(shared.len(), "Pod"),
            sample(shared.iter().map(|pod| pod.name()))
        ),
        "the API server answers such an eviction with 500, whatever either budget allows".to_owned(),
    ];
    let finding = fault(budget, &format!("it overlaps with {}", rival.name()))
        .objects([own.reference(), rival.reference()]);
    Some(Verdict::new(OVERLAP, finding.evidence(evidence), narrowed.chain(deleted)))
}

/// A selector without the Pods of the cases that `is_dropped` picks.
fn without(budget: &Budget, cases: &[&Case], is_dropped: &dyn Fn(&Case) -> bool) -> Option<Remedy> {
    let pods = |dropped: bool| -> Vec<&Object> {
        let cases = cases.iter().filter(|case| is_dropped(case) == dropped);
        cases
            .flat_map(|case| &case.workload.pods)
            .copied()
            .filter(|pod| budget::covers(budget.object, pod))
            .collect()
    };
    relax::narrow(budget.object, &pods(false), &pods(true), "narrow")
}

/// Pods that the controller cannot count, because their workload has no scale.
fn strangers(budget: &Budget, cases: &[&Case]) -> Option<Verdict> {
    let failure = excerpt(budget::sync_failure(budget.object)?);
    let is_stranger = |case: &Case| {
        !["Deployment", "ReplicaSet", "StatefulSet", "ReplicationController"]
            .contains(&case.workload.id.kind.as_str())
    };
    let why = match sample(cases.iter().filter(|case| is_stranger(case)).map(|case| &case.workload.id)) {
        names if names.is_empty() => "its Pods cannot be counted".to_owned(),
        names => format!("its selector catches the Pods of {names}"),
    };
    let options = without(budget, cases, &is_stranger).into_iter().chain(relax::smallest(budget));
    Some(Verdict::new("selector", fault(budget, &why).evidence([failure]), options))
}

/// A share or a `maxUnavailable` is reckoned from the Pods' controllers. With none, no Pod is expected or let go.
fn bare_pods(budget: &Budget) -> Option<Verdict> {
    let is_bare = budget.pods.iter().all(|pod| pod.controller().is_none());
    if !is_bare || budget.status("expectedPods") > 0 || budget.object.int("spec.minAvailable").is_some() {
        return None;
    }
    let evidence = format!("{} needs a controller to say how many Pods there should be", budget.rule());
    let finding =
        fault(budget, "its Pods have no controller, so they cannot be counted").evidence([evidence]);
    Some(Verdict::new("selector", finding, relax::smallest(budget)))
}

fn arithmetic(scene: &Scene, budget: &Budget, cases: &[&Case], expected: i64) -> Option<Verdict> {
    let object = budget.object;
    if budget::desired(object.at("spec"), expected) < expected {
        return None;
    }
    let scalable = cases
        .iter()
        .all(|case| ["Deployment", "ReplicaSet", "StatefulSet"].contains(&case.workload.id.kind.as_str()));
    let all_well = budget.status("currentHealthy") >= expected;
    let option =
        if scalable && all_well { Some(relax::one_at_a_time(budget)) } else { relax::smallest(budget) };
    let statement = intent::stated(object).or_else(|| meant::by_its_numbers(budget, cases, expected));
    let is_meant = statement.is_some();
    let mut doubts = meant::doubts(scene, budget, cases, statement);
    let is_short = budget::desired(object.at("spec"), expected) > expected;
    let why =
        format!("it allows no disruption even with all of its {} healthy", count(expected as usize, "Pod"));
    let mut finding = fault(budget, &why).evidence([figures(budget)]);
    if is_short {
        finding
            .evidence
            .push("it asks for more Pods than there are; the workload may have been scaled down".into());
    }
    if scene.view.is_scan() && is_meant && draining(scene, budget).is_empty() {
        finding.severity = Severity::Warning;
    }
    if expected < budget.status("expectedPods") {
        doubts.push("Its workload has more Pods than it is to have, as in the middle of a rollout.".into());
    }
    // Without these, neither a missing Pod nor a workload of one replica can be told.
    let has_sets = budget
        .pods
        .iter()
        .any(|pod| pod.controller().is_some_and(|owner| owner["kind"] == *REPLICA_SET.name));
    if has_sets && (scene.list(REPLICA_SET).is_none() || scene.list(DEPLOYMENT).is_none()) {
        doubts.push("The workloads of its Pods could not be read.".into());
    }
    Some(Verdict {
        is_founded: scalable && all_well && !is_short,
        doubts,
        ..Verdict::new(ARITHMETIC, finding, option)
    })
}

fn unhealthy<'a>(scene: &Scene<'a>, budget: &Budget, cases: &[&Case<'a>]) -> Option<Verdict> {
    let case = cases
        .iter()
        .find(|case| !case.has_ended() && (case.problem().is_some() || case.refusal.is_some()))?;
    let root = case
        .problem()
        .and(case.failing.first())
        .map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail));
    let evidence = [
        Some(figures(budget)),
        root.or(case.refusal.map(excerpt)),
        scene.view.optionally(|| scene.last_words(case)),
    ];
    let is_image = case.problem().is_some_and(|problem| problem.trouble == pod::Trouble::Image);
    let rolled_back = if is_image { rollback::of(scene, case) } else { None };
    let advice =
        format!("Repairing the Pod comes first: `triage cascade -n {}` looks into it.", scene.namespace);
    // With a plain minAvailable, more Pods can only help.
    let is_dead_weight = !case.workload.pods.iter().any(|pod| pod::is_ready(pod))
        && budget.object.int("spec.minAvailable").is_none();
    let narrowed =
        if is_dead_weight { without(budget, cases, &|other| std::ptr::eq(other, *case)) } else { None };
    let finding = fault(budget, &format!("{} has an unhealthy Pod", case.workload.id))
        .concerns([case.workload.id.clone()])
        .evidence(evidence.into_iter().flatten())
        .evidence(
            narrowed
                .is_some()
                .then(|| "the selector takes in other workloads too, which it holds up".to_owned()),
        );
    let options = [relax::always_allow(budget), narrowed, relax::smallest(budget)];
    let mut verdict = Verdict::new("unhealthy Pod", finding, options.into_iter().flatten());
    if let Some(mut rollback) = rolled_back {
        rollback.remedy.change.verify.push(Condition::AllowsDisruption(budget.object.address()));
        verdict.options.insert(0, rollback.remedy);
        verdict = Verdict { is_founded: true, doubts: rollback.doubts, sequel: rollback.sequel, ..verdict };
    }
    if !verdict.is_founded || !verdict.doubts.is_empty() {
        verdict.finding.advice = Some(advice);
    }
    Some(verdict)
}

/// Too few Pods for longer than a replacement takes, with none starting or ending.
fn shortfall(scene: &Scene, budget: &Budget, cases: &[&Case]) -> Option<Verdict> {
    let is_moving = cases.iter().any(|case| !case.failing.is_empty())
        || budget.pods.iter().any(|pod| pod.is_terminating() || (pod::is_active(pod) && !pod::is_ready(pod)));
    let spent_since = budget.object.condition("DisruptionAllowed")?.time("lastTransitionTime")?;
    let is_lacking = budget.status("currentHealthy") < budget.status("expectedPods")
        || cases.iter().any(|case| case.missing > 0);
    if is_moving || !is_lacking || scene.view.since(spent_since) <= scene.site.pods.startup_grace {
        return None;
    }
    let finding = fault(budget, "Pods are missing, and none is on its way")
        .evidence([figures(budget)])
        .concerns(cases.iter().filter(|case| case.missing > 0).map(|case| case.workload.id.clone()))
        .advice(format!(
            "Getting them back comes first: `triage cascade -n {}` looks into it.",
            scene.namespace
        ));
    Some(Verdict::new("missing Pods", finding, relax::smallest(budget)))
}
