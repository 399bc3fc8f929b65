//! Controllers that do not get from the spec to the world, or misreport where they are.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Survey, WORKLOADS, operators, report};
use crate::checks::scene::{Case, last_seen};
use crate::checks::{Scene, restart, rollback, symptoms};
use crate::error::Result;
use crate::plan::{Finding, Kind, Plan, Severity};
use crate::systems::kubernetes::kinds::{DAEMON_SET, DEPLOYMENT, EVENT, POD, STATEFUL_SET};
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{age, count, excerpt, pattern, sample};

/// An operator may report only when it has finished, which can take this long.
pub(super) const OPERATOR_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// A rollout that has replaced no Pod for this long has stopped. Only a Deployment has a deadline of its own.
const ROLLOUT_PATIENCE: SignedDuration = SignedDuration::from_mins(30);

fn observed(object: &Object) -> Option<i64> {
    let in_conditions =
        object.items("status.conditions").iter().filter_map(|it| it.int("observedGeneration"));
    in_conditions.chain(object.int("status.observedGeneration")).max()
}

/// Whether no controller is meant to take up a change to the object.
pub(super) fn is_at_rest(object: &Object) -> bool {
    // Cluster API, Crossplane, KEDA and Strimzi each have an annotation for it.
    let is_paused = object.map("metadata.annotations").into_iter().any(|(key, value)| {
        pattern!("/(paused|paused-replicas|pause-reconciliation)$").is_match(key) && value != "false"
    });
    // Flux only reads a HelmRepository of this type, and never writes its status.
    let is_static = object.kind.name == "HelmRepository" && object.text("spec.type") == "oci";
    object.is_terminating() || object.is("spec.suspend") || object.is("spec.paused") || is_paused || is_static
}

/// Where the status is no subresource, writing it counts as a change, so it is always one generation behind.
fn counts_its_status(object: &Object) -> bool {
    let entries = object.items("metadata.managedFields");
    let latest = object.last_written();
    !object.kind.is_built_in()
        && entries.iter().any(|entry| {
            !entry.has("subresource") && entry.has("fieldsV1.f:status") && entry.time("time") == latest
        })
}

/// A workload that has no replicas and is named like the operator of this kind.
fn stopped_operator(survey: &Survey, kind: &Kind) -> Option<String> {
    let is_it = |top: &&Object| {
        top.int("spec.replicas") == Some(0)
            && operators::is_named_as_one(top)
            && top.name().contains(&kind.name.to_lowercase())
    };
    let top = survey.scene.cases.iter().map(|case| case.workload.top).find(is_it)?;
    Some(format!("{top} is scaled to zero"))
}

pub(super) fn generations(survey: &Survey, plan: &mut Plan, objects: &[&Object]) -> Result<()> {
    let mut behind = BTreeMap::<_, Vec<(&Object, String)>>::new();
    let mut stopped = BTreeMap::new();
    for &object in objects {
        // Some kinds have no such field, and no controller either.
        let reports = WORKLOADS.contains(&object.kind)
            || objects.iter().any(|it| it.kind == object.kind && observed(it).is_some());
        let generation = object.int("metadata.generation").unwrap_or(0);
        let seen = observed(object).unwrap_or(0);
        let is_taken_up = seen >= generation || (seen + 1 == generation && counts_its_status(object));
        if !reports || is_taken_up || is_at_rest(object) || object.created().is_none() {
            continue;
        }
        let later = survey.later(object);
        if later.is_some_and(|it| it.at("status") != object.at("status")) {
            continue;
        }
        let entries =
            object.items("metadata.managedFields").iter().filter(|it| it["subresource"] != "status");
        let waited = entries.filter_map(|it| it.time("time")).max().map(|time| survey.scene.view.since(time));
        let operator = stopped.entry(&object.kind).or_insert_with(|| stopped_operator(survey, &object.kind));
        let is_overdue = waited.is_some_and(|it| it > OPERATOR_PATIENCE)
            || operator.is_some()
            || (later.is_some() && object.kind.is_built_in());
        // An operator takes up most changes in seconds, and one whose loop has died looks no different.
        if !is_overdue && later.is_some() {
            let reason = "its status did not move during the watch; run this again in a few minutes";
            survey
                .scene
                .view
                .cannot_see(format!("tell whether the last change to {object} is taken up"), reason.into());
        }
        let since = waited.map_or(String::new(), |it| format!(", written {} ago", age(it)));
        let line = format!("{object} is at generation {generation}{since}; its status is of {seen}");
        behind
            .entry((&object.kind, if is_overdue { Severity::Fault } else { Severity::Warning }))
            .or_default()
            .push((object, line));
    }
    for ((kind, severity), all) in behind {
        let summary = format!(
            "No controller has taken up the last change to {} {}",
            kind.name,
            sample(all.iter().map(|(it, ..)| it.name()))
        );
        let advice = match (kind.is_built_in(), severity) {
            (_, Severity::Warning) => "Its controller may still be at work. Run this again in a few minutes.".to_owned(),
            (true, _) => "See that kube-controller-manager runs and may write the status: `triage controllers -n kube-system` checks its Lease.".to_owned(),
            (false, _) => format!("See that the operator for {} runs, holds its Lease and watches this namespace.", kind.resource()),
        };
        let finding = Finding::new(severity, "generation", all[0].0.reference(), summary)
            .evidence(stopped[kind].clone())
            .objects(if all.len() > 1 {
                all.iter().map(|(object, _)| object.reference()).collect()
            } else {
                Vec::new()
            })
            .evidence(all.iter().take(3).map(|(.., line)| line.clone()));
        report(plan, finding.advice(advice), None, survey.repairs)?;
    }
    Ok(())
}

pub(super) fn statuses(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    for workload in
        scene.cases.iter().map(|case| &case.workload).filter(|it| WORKLOADS.contains(&it.top.kind))
    {
        let top = workload.top;
        let claimed = |it: &Object| {
            it.int(if it.kind == DAEMON_SET { "status.numberReady" } else { "status.readyReplicas" })
                .unwrap_or(0)
        };
        let ready: Vec<&str> =
            workload.active_pods().filter(|it| pod::is_ready(it)).map(Object::uid).collect();
        if usize::try_from(claimed(top)) == Ok(ready.len())
            || workload.pods.iter().any(|it| it.is_terminating())
        {
            continue;
        }
        // The two lists were read at different moments, so it counts only if neither has moved since.
        let Some(later) = survey.later(top).filter(|it| it.at("status") == top.at("status")) else {
            continue;
        };
        let Some(running) = scene.view.list_where(POD, Some(scene.namespace), "status.phase=Running") else {
            continue;
        };
        let is_own =
            |it: &&Object| workload.has_made(it) || workload.pods.iter().any(|own| own.uid() == it.uid());
        if running.iter().filter(is_own).filter(|it| pod::is_active(it) && pod::is_ready(it)).count()
            != ready.len()
        {
            continue;
        }
        let finding = Finding::fault("status", top.reference(), format!("{top} reports {} Ready, and has {}", claimed(later), count(ready.len(), "Ready Pod")))
            .evidence(["neither changed during the watch".to_owned()])
            .advice("Go by the Pods: dashboards and `kubectl rollout status` read the status. See that kube-controller-manager runs and may write it.");
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

/// How many of its Pods are of the current template, and how many are not.
fn halves(case: &Case) -> (usize, usize) {
    let workload = &case.workload;
    let new = workload.active_pods().filter(|it| workload.is_current(it)).count();
    (new, workload.active_pods().count() - new)
}

/// How long a rollout that its status calls unfinished has made no move, if that is too long.
fn standstill(scene: &Scene, case: &Case) -> Option<SignedDuration> {
    let top = case.workload.top;
    let (updated, all) = if top.kind == DAEMON_SET {
        ("status.updatedNumberScheduled", "status.desiredNumberScheduled")
    } else {
        ("status.updatedReplicas", "status.replicas")
    };
    let is_waiting = !case.failing.is_empty() || case.workload.pods.iter().any(|pod| pod.is_terminating());
    if top.kind == DEPLOYMENT || is_waiting || top.int(updated).unwrap_or(0) >= top.int(all)? {
        return None;
    }
    let written = top.last_edited()?;
    let readied =
        case.workload.pods.iter().filter_map(|pod| pod.condition("Ready")?.time("lastTransitionTime"));
    let still = scene.view.since(readied.chain([written]).max()?);
    let soak = SignedDuration::from_secs(top.int("spec.minReadySeconds").unwrap_or(0));
    (still > ROLLOUT_PATIENCE.saturating_add(soak)).then_some(still)
}

/// A new Pod that could have been available by now, and has not been Ready for its `minReadySeconds`.
fn starts_its_wait_anew<'a>(scene: &Scene<'a>, case: &Case<'a>, soak: SignedDuration) -> Option<&'a Object> {
    let is_recent = |time: Option<Timestamp>| time.is_some_and(|time| scene.view.since(time) < soak);
    case.workload.active_pods().filter(|pod| case.workload.is_current(pod)).find(|pod| {
        let readied = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime"));
        let has_failed = scene.events_of(pod).iter().any(|event| event.text("reason") == "Unhealthy");
        has_failed && is_recent(readied) && !is_recent(pod.created())
    })
}

fn way_out(scene: &Scene, case: &Case) -> String {
    let workload = &case.workload;
    // An ordered StatefulSet waits for a failing Pod even after its template was put right.
    if workload.top.kind == STATEFUL_SET
        && let Some((stuck, _)) = case.failing.first()
        && case.failing.iter().all(|(pod, _)| !workload.is_current(pod))
    {
        return format!(
            "{stuck} is of an earlier template, and the StatefulSet waits for it. `kubectl delete pod {} -n {}` has it made again from the current one.",
            stuck.name(),
            scene.namespace
        );
    }
    format!(
        "To go forward, repair the new Pods: `triage cascade -n {0}` and `triage wiring -n {0}` look for the cause.",
        scene.namespace
    )
}

pub(super) fn rollouts(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    for case in &scene.cases {
        let top = case.workload.top;
        // A scan learns this from another runbook.
        if case.workload.is_paused_with_no_pod() && !scene.view.is_scan() {
            let summary = format!("The first rollout of {top} is paused, so it has no Pod");
            let advice = format!(
                "`kubectl rollout resume deployment/{} -n {}` starts it.",
                top.name(),
                scene.namespace
            );
            report(
                plan,
                Finding::fault("rollout", top.reference(), summary).advice(advice),
                None,
                survey.repairs,
            )?;
            continue;
        }
        if !scene.view.is_scan()
            && let Some((pod, summary)) = symptoms::slow_to_stop(scene, case)
        {
            let grace =
                SignedDuration::from_secs(pod.int("metadata.deletionGracePeriodSeconds").unwrap_or(0));
            let finding = Finding::fault("rollout", top.reference(), summary)
                .evidence([format!("its grace period is {}", age(grace))])
                .advice("Find out what its preStop hook or its program waits for. To delete it with a shorter --grace-period cuts that off.");
            report(plan, finding, None, survey.repairs)?;
            continue;
        }
        // Without its ReplicaSets, each Pod of a Deployment would seem to be an old one.
        let is_unread = top.kind == DEPLOYMENT && case.workload.creator.kind == DEPLOYMENT;
        if ![DEPLOYMENT, STATEFUL_SET, DAEMON_SET].contains(&top.kind) || is_unread {
            continue;
        }
        let (new, old) = halves(case);
        let progress = top.condition("Progressing");
        let expired = progress.filter(|progress| progress["reason"] == "ProgressDeadlineExceeded");
        let is_failing = case.problem().is_some() || case.refusal.is_some();
        let standstill = standstill(scene, case);
        if !scene.view.is_scan()
            && !is_failing
            && expired.is_none()
            && standstill.is_none()
            && let Some(summary) = symptoms::unexplained_shortage(scene, case)
        {
            let finding = Finding::fault("rollout", top.reference(), summary)
                .advice("Start with its events and its strategy.");
            report(plan, finding, None, survey.repairs)?;
            continue;
        }
        if old == 0 {
            // A scan learns both of these from other runbooks.
            if scene.view.is_scan() {
                continue;
            }
            restart::check_rolled_back(scene, plan, case);
            // Under `Recreate`, and in a first rollout, no old Pod is left to show that it is unfinished.
            let is_unfinished = expired.is_some()
                || top.at("status.currentRevision") != top.at("status.updateRevision")
                || progress.is_some_and(|progress| progress["reason"] == "ReplicaSetUpdated");
            if !is_unfinished || !(is_failing || case.missing > 0 && expired.is_some()) {
                continue;
            }
        } else if case.workload.holds_its_rollout() {
            let fails_anew = |(pod, problem): &(&Object, pod::Problem)| {
                problem.trouble != pod::Trouble::Starting && case.workload.is_current(pod)
            };
            if case.refusal.is_none() && !case.failing.iter().any(fails_anew) {
                plan.leave_alone(
                    top.reference(),
                    "its rollout is held half-way on purpose, by a pause or by its strategy",
                );
                continue;
            }
        } else if expired.is_none() && !is_failing && standstill.is_none() {
            plan.leave_alone(top.reference(), "its rollout is under way");
            let soak = SignedDuration::from_secs(top.int("spec.minReadySeconds").unwrap_or(0));
            if !scene.view.is_scan()
                && let Some(pod) = starts_its_wait_anew(scene, case, soak)
            {
                scene.view.cannot_see(
                    format!("tell whether the rollout of {top} will finish"),
                    format!("{pod} has failed a probe, and has yet to stay Ready for {}", age(soak)),
                );
            } else if soak > SignedDuration::from_hours(1) && !scene.view.is_scan() {
                scene.view.cannot_see(
                    format!("tell whether the rollout of {top} is meant to be this slow"),
                    format!("by its minReadySeconds, it waits {} for each new Pod", age(soak)),
                );
            }
            continue;
        }
        let finding = Finding::fault(
            "rollout",
            top.reference(),
            format!("The rollout of {top} is stuck, with {new} new and {}", count(old, "old Pod")),
        )
        .evidence(case.failing.first().map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail)))
        .evidence(
            case.refusal.into_iter().chain(expired.map(|progress| progress.text("message"))).map(excerpt),
        )
        .evidence(standstill.map(|still| format!("no Pod has been replaced for {}", age(still))))
        .evidence(scene.view.optionally(|| scene.last_words(case)))
        .advice(way_out(scene, case));
        let Some(mut rollback) = rollback::of(scene, case) else {
            report(plan, finding, None, survey.repairs)?;
            continue;
        };
        let lasting = crate::checks::managers::to_last(top, &["spec", "template"], "revert the change");
        rollback.remedy.change.notes.extend(rollback.doubts.into_iter().chain(lasting));
        let id = report(plan, finding, Some(rollback.remedy), survey.repairs)?;
        rollback::follow(plan, &id, rollback.sequel);
    }
    Ok(())
}

/// Many DaemonSets are for Nodes that a cluster does not have. One whose last edit has cost it its Pods is not.
pub(super) fn emptied_daemon_sets(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    for top in scene.cases.iter().map(|case| case.workload.top) {
        if top.kind != DAEMON_SET
            || top.int("status.desiredNumberScheduled") != Some(0)
            || top.int("metadata.generation") < Some(2)
        {
            continue;
        }
        let Some(edited) = top.last_edited() else { continue };
        let follows_the_edit = |event: &&Object| {
            event.text("involvedObject.uid") == top.uid()
                && last_seen(event)
                    .is_some_and(|seen| seen.duration_since(edited).abs() <= SignedDuration::from_mins(1))
        };
        let events = scene
            .view
            .if_recorded(|| scene.view.list_where(EVENT, Some(scene.namespace), "reason=SuccessfulDelete"));
        if let Some(event) = events.unwrap_or_default().iter().find(follows_the_edit) {
            let finding = Finding::fault("rollout", top.reference(), format!("{top} fits no Node since its last edit"))
                .evidence([excerpt(event.text("message"))])
                .advice("Unless it is meant to be off, compare its nodeSelector, affinity and tolerations with the Nodes.");
            report(plan, finding, None, survey.repairs)?;
        }
    }
    Ok(())
}

/// A controller that is refused its Pods outside a rollout, such as a Job's, or that asks for none.
pub(super) fn refused(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    // A scan learns this from another runbook.
    for case in scene.cases.iter().filter(|case| case.workload.is_job() && !scene.view.is_scan()) {
        let job = case.workload.top;
        if job.int("spec.parallelism") == Some(0)
            && let Some(summary) = symptoms::unexplained_shortage(scene, case)
        {
            let finding = Finding::fault("stalled", job.reference(), summary)
                .advice("Raise it, or suspend the Job if it is to wait.");
            report(plan, finding, None, survey.repairs)?;
        }
    }
    for case in scene.cases.iter().filter(|case| case.missing > 0 && !case.has_ended()) {
        let top = case.workload.top;
        let Some(refusal) = case.refusal else { continue };
        if operators::is_reported(plan, top) {
            continue;
        }
        let summary = format!("{top} cannot create {}", count(case.missing, "Pod"));
        let finding = Finding::fault("stalled", top.reference(), summary)
            .evidence([excerpt(refusal)])
            .advice(format!("`triage cascade -n {}` goes on from here.", scene.namespace));
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}
