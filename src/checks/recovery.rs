//! Turns what each fault does to each workload into order, and gets the workloads going again.

use std::collections::{BTreeMap, BTreeSet};

use super::backlog::{self, Release};
use super::draft::Gate;
use super::repair::{Basis, Motive, Repair};
use super::scene::{Case, SUSPENDED};
use super::{Draft, Scene, calls, migration, symptoms};
use crate::plan::{Action, Change, Condition, Field, Finding, Op, Risk, Step, Work, Write};
use crate::systems::kubernetes::kinds::{DISRUPTION_BUDGET, LIMIT_RANGE, POD, QUOTA};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object, budget, selector, service};
use crate::words::{count, excerpt, pattern, sample};

const WAKE: &str = "wake";

/// The Pods in a crash loop that can be replaced without losing anything or meeting a budget.
pub fn replaceable<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Vec<&'a Object> {
    let is_safe = |pod: &Object| {
        // One that is still initializing has served nobody, and budgets do not count it.
        if pod.text("status.phase") == "Pending" {
            return true;
        }
        let covers = |each: &Object| budget::covers(each, pod);
        !pod.items("spec.volumes").iter().any(|volume| volume.has("emptyDir"))
            && scene
                .view
                .optionally(|| scene.list(DISRUPTION_BUDGET))
                .is_some_and(|budgets| !budgets.iter().any(covers))
    };
    // A Job counts a lost Pod as a failure, and nothing known would bring back another kind's.
    if case.workload.is_job() || case.workload.top.kind == POD {
        return Vec::new();
    }
    let looping = case.failing.iter().filter(|(_, problem)| problem.trouble == Trouble::Crashing);
    looping.map(|(pod, _)| *pod).filter(|pod| pod::is_active(pod) && is_safe(pod)).collect()
}

/// Call this once every fault is planned.
/// `start_anyway` holds the values of that flag.
pub fn plan(scene: &Scene, draft: &mut Draft, start_anyway: &[String]) {
    find_back_offs(scene, draft);
    let ready_steps = link_callers(scene, draft);
    ask_about_backlogs(scene, draft);
    ask_about_doubts(scene, draft, start_anyway);
    let mut wakes = BTreeMap::<Vec<String>, Vec<usize>>::new();
    // For each case, the step that lets its Pods be created, if it is not the shared wake step.
    let mut resumes = BTreeMap::new();
    for (index, case) in scene.cases.iter().enumerate() {
        let gates = draft.causes(index, Gate::Admission);
        if let Some(resume) = hold_job(scene, draft, index) {
            resumes.insert(index, resume);
        } else if case.missing > 0 && !gates.is_empty() && !gates.iter().any(|id| id.starts_with(WAKE)) {
            wakes.entry(gates).or_default().push(index);
        }
    }
    for (gates, cases) in wakes {
        let id =
            draft.plan.add_step(wake_step(&cases.iter().map(|&case| &scene.cases[case]).collect::<Vec<_>>()));
        gates.iter().for_each(|gate| _ = draft.plan.sequence(gate, &id));
        resumes.extend(cases.into_iter().map(|case| (case, id.clone())));
    }
    for (index, case) in scene.cases.iter().enumerate() {
        if !is_in_backlog(draft, case) {
            sequence(scene, draft, index, resumes.get(&index), ready_steps.get(&index));
        }
    }
}

/// The newest Job of a backlog stands for it. The others may end up suspended, so nothing waits for them.
fn is_in_backlog(draft: &Draft, case: &Case) -> bool {
    draft.backlog.contains_key(case.workload.top.uid())
}

/// No gate opens on a backlog until the operator has said what becomes of it.
fn ask_about_backlogs(scene: &Scene, draft: &mut Draft) {
    let held_up: Vec<usize> =
        (0..scene.cases.len()).filter(|index| !draft.all_causes(*index).is_empty()).collect();
    for backlog in backlog::among(held_up.iter().map(|index| scene.cases[*index].workload.top)) {
        let own: Vec<usize> =
            held_up.iter().copied().filter(|index| backlog.has(scene.cases[*index].workload.top)).collect();
        // A quota's step has asked already, since its new limit depends on the answer.
        let asked = backlog.older().iter().find_map(|job| draft.backlog.get(job.uid())).cloned();
        let id = asked.unwrap_or_else(|| {
            let mut repair = Repair::new(Motive::Failure, "What should become of the Jobs that wait?")
                .doubts(backlog::doubt(std::slice::from_ref(&backlog)));
            for release in [Release::Newest, Release::All] {
                let mut change = Change::default();
                backlog.release(release, &mut change);
                repair = repair.option(release.option(), release.label(), change, Basis::Guess);
            }
            let title = format!("Decide what becomes of {}", backlog.describe());
            draft.plan.add_step(Step::new("backlog", backlog.owner.clone(), title, repair.decide()).urgent())
        });
        for job in backlog.older() {
            draft.backlog.insert(job.uid().to_owned(), id.clone());
        }
        let gates: BTreeSet<String> = own.iter().flat_map(|index| draft.all_causes(*index)).collect();
        for gate in gates {
            draft.plan.sequence(&id, &gate);
        }
    }
}

/// For the steps here, which follow from repairs that have been decided on.
fn following(change: Change) -> Work {
    Repair::only(Motive::Failure, change, Basis::Reference).decide()
}

/// Controllers that a quota refused, which has room now: they may not try again for 16 minutes.
fn find_back_offs(scene: &Scene, draft: &mut Draft) {
    let (Some(quotas), Some(_)) = (scene.list(QUOTA), scene.list(LIMIT_RANGE)) else { return };
    // A quota over several namespaces, as OpenShift has, refuses in the same words. Nothing shows that it has room.
    let by_quota = |message: &str| {
        let named = pattern!(r"(?:exceeded|failed) quota: ([^\s,:]+)").captures(message);
        named.is_some_and(|named| quotas.iter().any(|quota| quota.name() == &named[1]))
    };
    let asleep = |index: &usize| {
        scene.cases[*index].refusal.is_some_and(by_quota) && draft.causes(*index, Gate::Admission).is_empty()
    };
    let cases: Vec<usize> = (0..scene.cases.len()).filter(asleep).collect();
    if cases.is_empty() {
        return;
    }
    let asleep: Vec<&Case> = cases.iter().map(|&case| &scene.cases[case]).collect();
    let step = wake_step(&asleep);
    let summary = format!(
        "A quota that has room now left {} in back-off",
        sample(asleep.iter().map(|case| &case.workload.id))
    );
    let finding = Finding::fault(WAKE, step.object.clone(), summary)
        .objects(step.objects.clone())
        .evidence(asleep[0].refusal.map(excerpt));
    let id = draft.plan.repair(finding, step);
    cases.iter().for_each(|&case| draft.cause(&id, case, Gate::Admission));
}

/// Makes a controller in back-off try now. It restarts nothing.
pub fn nudge(creator: &Object) -> Write {
    let edit =
        creator.edit(&["metadata", "annotations", "triage/nudged"], creator.text("metadata.resourceVersion"));
    creator.patch([edit]).unless(Condition::HasPods(creator.address())).transient()
}

fn wake_step(cases: &[&Case]) -> Step {
    let creators: Vec<&Object> = cases.iter().map(|case| case.workload.creator).collect();
    let change = Change::new(Risk::Reversible, creators.iter().map(|creator| nudge(creator)))
        .verify(creators.iter().map(|it| Condition::HasPods(it.address())));
    let title =
        format!("Have {} create the missing Pods", sample(cases.iter().map(|case| &case.workload.id.name)));
    Step::new(WAKE, creators[0].reference(), title, following(change)).urgent()
        .objects(creators.iter().map(|creator| creator.reference()).filter(|_| creators.len() > 1))
        .why(["A refused controller backs off for up to 16 minutes. A new annotation makes it try now, and restarts nothing.".to_owned()])
}

/// A workload that calls a Service waits for the workload behind it, if that is being repaired.
/// Returns the step that ends each such backend's recovery.
fn link_callers(scene: &Scene, draft: &mut Draft) -> BTreeMap<usize, String> {
    let mut ready_steps = BTreeMap::new();
    let is_down = |index: &usize| {
        let case = &scene.cases[*index];
        !case.workload.is_job()
            && (!draft.all_causes(*index).is_empty() || case.problem().is_some() || case.refusal.is_some())
            && !case.workload.active_pods().any(pod::is_ready)
    };
    let down: Vec<usize> = (0..scene.cases.len()).filter(is_down).collect();
    for (caller, case) in
        scene.cases.iter().enumerate().filter(|(_, case)| case.is_at_stake() && !down.is_empty())
    {
        for call in calls::of(scene, case.workload.spec()).services {
            let wanted = service::pod_selector(call.service);
            let serves = |backend: &&usize| {
                **backend != caller && selector::contains(&scene.cases[**backend].workload.labels(), &wanted)
            };
            let local = !wanted.is_empty() && call.service.namespace() == Some(scene.namespace);
            for &backend in down.iter().filter(serves).filter(|_| local) {
                if !symptoms::is_explained(draft, backend, &scene.cases[backend]) {
                    let down = &scene.cases[backend].workload.id;
                    draft.doubts.push((
                        caller,
                        format!("It calls {}, and {down} behind it is failing.", call.service),
                    ));
                    continue;
                }
                let id = ready_steps
                    .entry(backend)
                    .or_insert_with(|| draft.plan.add_step(recovery_step(scene, &scene.cases[backend])));
                draft.cause(id, caller, Gate::Runtime);
            }
        }
    }
    ready_steps
}

/// A Job may get only one attempt, so its last gate stays shut while it is likely to fail.
fn ask_about_doubts(scene: &Scene, draft: &mut Draft, start_anyway: &[String]) {
    for (index, case) in
        scene.cases.iter().enumerate().filter(|(_, case)| case.workload.is_job() && case.is_waiting())
    {
        let doubts: Vec<String> =
            draft.doubts.iter().filter(|(each, _)| *each == index).map(|(_, doubt)| doubt.clone()).collect();
        let gated = case.held
            || [Gate::Admission, Gate::Scheduling].iter().any(|gate| !draft.causes(index, *gate).is_empty());
        let id = &case.workload.id;
        if doubts.is_empty() || !gated || is_in_backlog(draft, case) || start_anyway.contains(&id.name) {
            continue;
        }
        let repair = Repair::new(Motive::Failure, format!("Let {id} start although it may fail?"))
            .option(&id.name, "go on; otherwise it stays held", Change::default(), Basis::Guess)
            .flag("--start-anyway JOB");
        let step =
            Step::new("start", id.clone(), format!("Decide whether {} may start", id.name), repair.decide());
        let step = draft.plan.add_step(step.why(doubts));
        draft.cause(&step, index, Gate::Runtime);
    }
}

/// A Job starts the moment its last gate opens. If that gate is admission, which is repaired first,
/// the Job is suspended until the rest is right. Returns the step that resumes it.
fn hold_job(scene: &Scene, draft: &mut Draft, index: usize) -> Option<String> {
    let (case, job) = (&scene.cases[index], scene.cases[index].workload.top);
    let [gates, claims, needs] =
        [Gate::Admission, Gate::Scheduling, Gate::Runtime].map(|gate| draft.causes(index, gate));
    let has_no_pod = case.missing > 0 && case.workload.active_pods().next().is_none();
    let must_hold =
        case.workload.is_job() && has_no_pod && !gates.is_empty() && claims.is_empty() && !needs.is_empty();
    if (!must_hold && !case.held) || is_in_backlog(draft, case) {
        return None;
    }
    let mut edits =
        [job.edit(&["spec", "suspend"], true), job.edit(&["metadata", "annotations", SUSPENDED], "true")];
    if !case.held {
        let suspended =
            Condition::Has { target: job.address(), fields: vec![Field::new(&["spec", "suspend"], true)] };
        // Suspending a Job that has started after all would kill its Pod.
        let suspend = job
            .patch(edits.clone())
            .expecting([job.field(&["status", "active"])])
            .unless(suspended)
            .transient();
        for step in draft.plan.steps.iter_mut().filter(|step| gates.contains(&step.id)) {
            step.why.push(format!(
                "{job} is suspended first, or it would start before {} is repaired.",
                sample(&needs)
            ));
            step.work
                .changes_mut()
                .into_iter()
                .for_each(|change| change.actions.insert(0, suspend.clone().into()));
        }
    }
    for (edit, to) in edits.iter_mut().zip([false.into(), serde_json::Value::Null]) {
        edit.from = std::mem::replace(&mut edit.to, crate::plan::NewValue::Known(to)).shown();
    }
    let change = Change::new(Risk::Reversible, [job.patch(edits).transient()])
        .verify([Condition::HasPods(job.address())]);
    let why = format!(
        "It {} suspended for the repair, and stays so until this step is applied.",
        if case.held { "was" } else { "is" }
    );
    let id = draft.plan.add_step(
        Step::new("resume", job.reference(), format!("Resume {job}"), following(change)).why([why]),
    );
    gates.iter().chain(&needs).for_each(|earlier| _ = draft.plan.sequence(earlier, &id));
    Some(id)
}

fn recovery_step(scene: &Scene, case: &Case) -> Step {
    let (pods, workload) = (replaceable(scene, case), &case.workload);
    if pods.is_empty() {
        let change = Change::default().verify([Condition::Ready(workload.top.address())]);
        let step = Step::new(
            "recover",
            workload.id.clone(),
            format!("Wait for {} to be ready", workload.id),
            following(change),
        );
        return step.why(["Other workloads call it, and would fail if they started first.".to_owned()]);
    }
    let known = workload.pods.iter().map(|pod| pod.uid().to_owned()).collect();
    let mut change = Change::new(Risk::OneWay, [])
        .verify([Condition::Replaced { workload: workload.top.address(), known }]);
    for pod in &pods {
        let (target, uid) = (pod.address(), pod.uid().to_owned());
        let settled = Condition::PodSettled { target: target.clone(), uid: uid.clone() };
        let evict: Write = pod.write(Op::Evict).unless(Condition::PodRecovered { target, uid });
        change.actions.extend([Action::from(settled), evict.into()]);
    }
    Step::new("recover", workload.id.clone(), format!("Replace {} of {} if still in back-off", count(pods.len(), "Pod"), workload.id.name), following(change))
        .objects(pods.iter().map(|pod| pod.reference()))
        .why(["The kubelet waits up to 5 minutes between attempts. A new Pod tries at once; one that has recovered is left running.".to_owned()])
}

/// Orders the steps that concern one case. `admitted` is the step after which it has its Pods.
fn sequence(
    scene: &Scene,
    draft: &mut Draft,
    index: usize,
    admitted: Option<&String>,
    ready_step: Option<&String>,
) {
    let (case, workload) = (&scene.cases[index], &scene.cases[index].workload);
    let [gates, claims, needs] =
        [Gate::Admission, Gate::Scheduling, Gate::Runtime].map(|gate| draft.causes(index, gate));
    let opening: Vec<&String> = admitted.map_or(gates.iter().collect(), |id| vec![id]);
    let starts_a_job = workload.is_job() && case.is_waiting() && case.rerun.is_none();
    for claim in &claims {
        // The claim binds only once there is a Pod, and then a Job starts at once.
        for earlier in opening.iter().copied().chain(needs.iter().filter(|_| starts_a_job)) {
            draft.plan.sequence(earlier, claim);
        }
    }
    let unseen = scene.view.blind_spots();
    let last_gates: Vec<&String> = match (&claims[..], admitted) {
        ([], Some(id)) if !id.starts_with(WAKE) => vec![id],
        ([], _) => gates.iter().collect(),
        _ => claims.iter().collect(),
    };
    for id in last_gates.into_iter().filter(|_| starts_a_job) {
        let caveat = (!unseen.is_empty())
            .then_some(" Some of what it needs could not be checked: see the blind spots.");
        let line =
            format!("{} runs as soon as nothing holds it up.{}", workload.id, caveat.unwrap_or_default());
        draft.plan.step_mut(id).into_iter().for_each(|step| step.sets_in_motion.push(line.clone()));
    }

    let explained = symptoms::is_explained(draft, index, case);
    let recovers = explained
        && (!needs.is_empty() || draft.cleared(index).is_some())
        && !replaceable(scene, case).is_empty();
    let is_run = |step: &&Step| step.object == workload.id && step.id.starts_with(migration::run::CHECK);
    let run = draft.plan.steps.iter().find(is_run).map(|step| step.id.clone());
    let last = run
        .or(ready_step.cloned())
        .or_else(|| recovers.then(|| draft.plan.add_step(recovery_step(scene, case))));
    let Some(last) = last else {
        let top = workload.top;
        if explained
            && !case.has_ended()
            && top.reference() == workload.id
            && !draft.all_causes(index).is_empty()
        {
            draft.plan.final_checks.push(Condition::Ready(top.address()));
        }
        return;
    };
    for earlier in opening.into_iter().chain(&claims).chain(&needs) {
        draft.plan.sequence(earlier, &last);
    }
    let stuck = case.problem().is_some() || case.refusal.is_some();
    if let Some(step) = draft.plan.step_mut(&last).filter(|_| stuck && !explained && case.rerun.is_none()) {
        step.work = Work::Manual(format!(
            "{} also fails for a reason that this runbook does not repair. See its finding.",
            workload.id
        ));
    }
}
