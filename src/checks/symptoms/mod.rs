//! One finding for each workload that is not well: a symptom if its causes are known, and a fault of
//! its own if they are not.

mod history;
mod nodes;
mod outage;
mod runs;
mod schedules;

use std::collections::{BTreeMap, BTreeSet};

pub use history::runs_the_same_but_for;
pub use nodes::suits;
pub use outage::{slow_to_stop, unexplained_shortage};
pub use schedules::{fruitless_schedules, refused_schedules, standing_refusal};

use super::draft::Gate;
use super::scene::{Case, last_seen};
use super::{Draft, Scene, init_chain, migration, wiring};
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::workload::job_failure;
use crate::systems::kubernetes::{Json, webhook};
use crate::words::{count, excerpt};

/// Whether the planned faults account for everything that is wrong with the case.
pub fn is_explained(draft: &Draft, index: usize, case: &Case) -> bool {
    let has = |gate| !draft.causes(index, gate).is_empty();
    let accounted = |trouble| match trouble {
        Trouble::Starting => true,
        Trouble::Crashing | Trouble::NotReady => has(Gate::Runtime) || draft.cleared(index).is_some(),
        Trouble::Unschedulable => has(Gate::Scheduling),
        _ => false,
    };
    (case.held || !draft.all_causes(index).is_empty() || draft.cleared(index).is_some())
        && case.failing.iter().all(|(_, problem)| accounted(problem.trouble))
        && (case.refusal.is_none() || has(Gate::Admission))
}

/// Call this once the steps are sequenced.
pub fn report(scene: &Scene, draft: &mut Draft) {
    // The ID of the finding that stands for each case.
    let mut reported = BTreeMap::new();
    let mut found = Vec::new();
    for (index, case) in scene.cases.iter().enumerate() {
        // A migration that has failed is a fault of the migration check's.
        let is_own =
            |finding: &&Finding| finding.object == case.workload.id && finding.check == migration::run::CHECK;
        if let Some(own) = draft.plan.findings.iter().find(is_own) {
            reported.insert(index, own.id.clone());
        } else if let Some(finding) = finding(scene, draft, index, case) {
            found.push((index, finding));
        }
    }
    for (cases, finding) in runs::merge(scene, draft, found) {
        let id = draft.plan.find(finding);
        reported.extend(cases.into_iter().map(|index| (index, id.clone())));
    }
    link_steps(scene, draft, &reported);
    link_nodes(scene, &mut draft.plan, &reported);
    link_callees(scene, &mut draft.plan, &reported);
    schedules::report(scene, &mut draft.plan);
}

/// Makes the finding of each step block those of the cases that wait for it.
fn link_steps(scene: &Scene, draft: &mut Draft, reported: &BTreeMap<usize, String>) {
    // A step that only waits for a workload has no finding of its own: that workload's stands in.
    let mut stand_ins = BTreeMap::new();
    for step in &draft.plan.steps {
        let own = reported.iter().find(|(index, _)| scene.cases[**index].workload.id == step.object);
        if let Some((_, id)) = own
            && !draft.plan.findings.iter().any(|finding| finding.id == step.id)
        {
            stand_ins.insert(step.id.clone(), id.clone());
        }
    }
    let mut edges = Vec::new();
    for (index, id) in reported {
        edges.extend(draft.all_causes(*index).into_iter().map(|cause| (cause, id.clone())));
    }
    for step in draft.plan.steps.iter().filter(|step| step.id.starts_with("schema:")) {
        edges.extend(step.after.iter().map(|run| (run.clone(), step.id.clone())));
    }
    for (cause, effect) in &edges {
        draft.plan.blocks(stand_ins.get(cause).unwrap_or(cause), effect);
    }
}

/// A Node that is out of service is the fault of the workloads that have nowhere else to go.
fn link_nodes(scene: &Scene, plan: &mut Plan, reported: &BTreeMap<usize, String>) {
    for (index, id) in reported {
        let withdrawn = nodes::withdrawn(scene, &scene.cases[*index]);
        for fault in withdrawn.faults {
            if !withdrawn.explain_it {
                add_evidence(plan, id, fault.summary);
                continue;
            }
            let known = plan
                .findings
                .iter()
                .find(|finding| finding.object == fault.object)
                .map(|finding| finding.id.clone());
            let cause = known.unwrap_or_else(|| plan.find(fault));
            explain(plan, &cause, id);
        }
    }
}

/// A workload that cannot reach a Service is a symptom of what fails behind it.
fn link_callees(scene: &Scene, plan: &mut Plan, reported: &BTreeMap<usize, String>) {
    let severity = |plan: &Plan, id: &str| {
        plan.findings.iter().find(|finding| finding.id == id).map(|finding| finding.severity)
    };
    for (index, id) in reported {
        if reported.len() < 2 || severity(plan, id) != Some(Severity::Fault) {
            continue;
        }
        for (callee, service) in outage::failed_callees(scene, &scene.cases[*index]) {
            let Some(cause) = reported.get(&callee) else { continue };
            // Of workloads that call each other, one stays the fault.
            if severity(plan, cause) != Some(Severity::Warning) && !leads_to(plan, id, cause) {
                add_evidence(plan, id, format!("it calls {service}, which has no Ready endpoint"));
                explain(plan, cause, id);
            }
        }
    }
}

/// Whether the first finding is the second, or blocks it through any others.
fn leads_to(plan: &Plan, first: &str, second: &str) -> bool {
    let mut reached = BTreeSet::new();
    let mut pending = vec![first];
    while let Some(id) = pending.pop() {
        if reached.insert(id) {
            let finding = plan.findings.iter().find(|finding| finding.id == id);
            pending.extend(finding.into_iter().flat_map(|finding| &finding.blocks).map(String::as_str));
        }
    }
    reached.contains(second)
}

fn add_evidence(plan: &mut Plan, id: &str, line: String) {
    if let Some(finding) = plan.findings.iter_mut().find(|finding| finding.id == id)
        && !finding.evidence.contains(&line)
    {
        finding.evidence.push(line);
    }
}

fn explain(plan: &mut Plan, cause: &str, effect: &str) {
    plan.blocks(cause, effect);
    if let Some(finding) = plan.findings.iter_mut().find(|finding| finding.id == effect) {
        finding.severity = Severity::Symptom;
        finding.advice = None;
    }
}

fn finding<'a>(scene: &Scene<'a>, draft: &mut Draft, index: usize, case: &Case<'a>) -> Option<Finding> {
    let id = &case.workload.id;
    let top = case.workload.top;
    let failure = job_failure(top).filter(|_| !top.is_terminating());
    if case.has_ended() {
        if failure.is_none() && case.problem().is_none() {
            return None;
        }
        let history = history::later_run(scene, top).or(draft.cleared(index).map(str::to_owned));
        if let Some(how) = history
            && draft.all_causes(index).is_empty()
        {
            draft.plan.leave_alone(id.clone(), format!("its failure is history: {how}"));
            return None;
        }
    }
    if case.failing.is_empty()
        && case.missing == 0
        && let Some(stalled) = stalled_rollout(case)
    {
        return Some(stalled);
    }
    let explained = is_explained(draft, index, case);
    let (severity, summary) = verdict(scene, case, explained)?;

    let mut evidence: Vec<String> =
        failure.map(|failure| excerpt(failure.text("message"))).into_iter().collect();
    let mut distinct: Vec<_> = case.failing.iter().collect();
    distinct.dedup_by_key(|(_, problem)| problem.trouble);
    evidence.extend(distinct.iter().map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail)));
    evidence.extend(failed_probe(scene, case));
    evidence.extend(scene.last_words(case));
    evidence.extend(case.refusal.map(|message| excerpt(without_the_pod(message))));
    evidence.extend(draft.cleared(index).map(str::to_owned));
    // A Pod that runs and fails speaks for itself. One that is only absent does not say what it takes down.
    if severity == Severity::Fault && !explained && (case.is_waiting() || case.problem().is_none()) {
        evidence.extend(outage::dark_services(scene, case));
    }
    let pods =
        case.failing.iter().filter(|(_, problem)| id.kind != "Pod" && problem.trouble != Trouble::Starting);
    let finding =
        Finding::new(if explained { Severity::Symptom } else { severity }, "workload", id.clone(), summary)
            .objects(pods.map(|(pod, _)| pod.reference()))
            .concerns(case.refusal.and_then(webhook::failed_call).map(webhook::entry))
            .evidence(evidence);
    Some(if finding.severity == Severity::Fault { referred(scene, index, finding) } else { finding })
}

/// A container that the kubelet kills for a probe leaves no word of that in its log or its status.
fn failed_probe(scene: &Scene, case: &Case) -> Option<String> {
    let (crashing, problem) =
        case.failing.iter().find(|(_, problem)| problem.trouble == Trouble::Crashing)?;
    let (status, _) = pod::statuses(crashing).find(|(status, _)| status.opt("name") == problem.container)?;
    let last_run = status.get("lastState")?.at("terminated");
    // Any other code is that of a program which ended by itself.
    if !matches!(last_run.int("exitCode"), Some(0 | 137 | 143)) {
        return None;
    }
    let field = format!("{{{}}}", problem.container?);
    for event in scene.events_of(crashing).iter().rev() {
        let Some((probe, _)) = event.text("message").split_once(" probe failed") else { continue };
        if ["Liveness", "Startup"].contains(&probe)
            && event.text("involvedObject.fieldPath").ends_with(&field)
            && last_seen(event) >= last_run.time("startedAt")
        {
            return Some(format!(
                "its {} probe fails, for which the kubelet restarts it",
                probe.to_lowercase()
            ));
        }
    }
    None
}

/// A refusal's reason, without the name of the Pod that was refused.
fn without_the_pod(refusal: &str) -> &str {
    refusal.split_once("is forbidden: ").map_or(refusal, |(_, reason)| reason)
}

/// What is wrong with the case, and how grave that is if nothing explains it.
fn verdict(scene: &Scene, case: &Case, explained: bool) -> Option<(Severity, String)> {
    let id = &case.workload.id;
    let fault = |summary| Some((Severity::Fault, summary));
    if !explained && let Some(summary) = routine(scene, case) {
        return Some((Severity::Warning, summary));
    }
    if case.has_ended() {
        return fault(format!("{id} has failed"));
    }
    if let Some(problem) = case.problem() {
        let alike = case.failing.iter().filter(|(_, other)| other.trouble == problem.trouble).count();
        let state = phrase(problem.trouble, problem.init, alike);
        return fault(if id.kind == "Pod" {
            format!("{id} {state}")
        } else if problem.trouble == Trouble::Evicted {
            format!("{id} keeps losing Pods to eviction")
        } else {
            format!("{id}: {} {state}", count(alike, "Pod"))
        });
    }
    if case.held {
        return fault(format!("{id} is still suspended from an earlier repair"));
    }
    if case.workload.is_paused_with_no_pod() {
        return fault(format!("{id} is paused before its first rollout, and has no Pod"));
    }
    if case.missing > 0 && (explained || case.refusal.is_some()) {
        return fault(format!("{id} cannot create {}", count(case.missing, "Pod")));
    }
    if !case.failing.is_empty() {
        if !explained && outage::has_gone_down(scene, case) {
            return fault(format!("{id} has no Ready Pod until a new one has started"));
        }
        return Some((Severity::Warning, format!("{id} is still starting")));
    }
    if let Some((_, summary)) = outage::slow_to_stop(scene, case) {
        return fault(summary);
    }
    if let Some(summary) = unexplained_shortage(scene, case) {
        return fault(summary);
    }
    (case.missing > 0).then(|| (Severity::Warning, outage::short_of(case, case.missing)))
}

/// A failure that healthy clusters have too, in words.
fn routine(scene: &Scene, case: &Case) -> Option<String> {
    let id = &case.workload.id;
    let top = case.workload.top;
    if case.has_ended() {
        if case.workload.is_job()
            && let Some(later) = history::same_work_since(scene, top)
        {
            return Some(format!("{id} has failed, and {later} has succeeded since"));
        }
        if scene.is_old(case) && !history::is_still_scheduled(scene, top) {
            return Some(format!("{id} failed more than a day ago"));
        }
    }
    // The rest are faults once somebody has complained.
    if !scene.view.is_scan() {
        return None;
    }
    if !case.workload.is_job() {
        return (case.has_ended() && id.kind == "Pod").then(|| format!("{id} has failed"));
    }
    let is_first_failure = top.int("status.failed").unwrap_or(0) <= 1
        && case
            .problem()
            .is_some_and(|problem| matches!(problem.trouble, Trouble::Crashing | Trouble::Evicted))
        && case.failing.iter().all(|(each, _)| pod::is_finished(each));
    (is_first_failure && !case.has_ended()).then(|| format!("{id} has failed once, and tries again"))
}

/// Says what another runbook makes of a failure that this one cannot explain.
fn referred(scene: &Scene, index: usize, finding: Finding) -> Finding {
    let case = &scene.cases[index];
    let (runbook, flaws) = scene.view.optionally(|| match case.problem() {
        Some(problem) if problem.init => {
            ("init-chain", init_chain::check(scene, &mut Plan::default(), index, None))
        }
        _ => ("wiring", wiring::references(scene, index)),
    });
    let faults: Vec<String> = flaws
        .into_iter()
        .filter(|flaw| flaw.finding.severity == Severity::Fault)
        .map(|flaw| flaw.finding.summary)
        .collect();
    if faults.is_empty() {
        return finding.advice(advice(case));
    }
    finding.evidence(faults).advice(format!(
        "This runbook has no step for it. `triage {runbook} -n {}` goes on from here.",
        scene.namespace
    ))
}

fn stalled_rollout(case: &Case) -> Option<Finding> {
    let stalled = case
        .workload
        .top
        .condition("Progressing")
        .filter(|condition| condition["reason"] == "ReplicaSetCreateError")?;
    let id = &case.workload.id;
    Some(
        Finding::new(Severity::Symptom, "workload", id.clone(), format!("{id} cannot create its ReplicaSet"))
            .concerns(webhook::failed_call(stalled.text("message")).map(webhook::entry))
            .evidence([excerpt(stalled.text("message"))]),
    )
}

fn phrase(trouble: Trouble, init: bool, pods: usize) -> String {
    let (is, s) = if pods == 1 { ("is", "s") } else { ("are", "") };
    match trouble {
        Trouble::OutOfMemory => format!("run{s} out of memory"),
        Trouble::Image => "cannot pull an image".to_owned(),
        Trouble::Setup => "cannot be set up".to_owned(),
        Trouble::Unschedulable => "cannot be scheduled".to_owned(),
        Trouble::Gated => format!("{is} held by a scheduling gate"),
        Trouble::Evicted => format!("{is} evicted"),
        Trouble::Crashing if init => format!("fail{s} in an init container"),
        Trouble::Crashing => format!("keep{s} crashing"),
        Trouble::NotReady | Trouble::Starting => format!("{is} not Ready"),
        Trouble::StuckTerminating => format!("{is} stuck terminating"),
    }
}

fn advice(case: &Case) -> String {
    let has_run = |pod| {
        pod::statuses(pod)
            .any(|(status, _)| !status.has("state.waiting") || status.has("lastState.terminated"))
    };
    let next = match case.problem().map(|problem| problem.trouble) {
        Some(Trouble::OutOfMemory) => "Raise its memory limit, or find what grew.",
        Some(Trouble::Image) => "Check the image's name and tag, and the pull secret.",
        Some(Trouble::Setup) => "Create or correct what the message names.",
        Some(Trouble::Unschedulable) => {
            "Compare its requests, selectors and claims with what the nodes offer."
        }
        Some(Trouble::Gated) => "Only the controller that set the gate removes it: find out why it has not.",
        Some(Trouble::Evicted) => "Raise the limit or the request that the message names, or find what grew.",
        Some(Trouble::StuckTerminating) => "Check its finalizers and its node.",
        Some(_) if !case.failing.iter().any(|(pod, _)| has_run(pod)) => {
            "No container has run. Start with its events."
        }
        Some(_) => "Start with its log.",
        None if case.workload.is_paused_with_no_pod() => "`kubectl rollout resume` starts it.",
        None => "Start with its events.",
    };
    format!("This runbook has no step for it. {next}")
}
