//! CronJobs that skip their runs, or whose runs do not end.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::progress::is_at_rest;
use super::{Survey, report};
use crate::checks::scene::Case;
use crate::checks::symptoms;
use crate::error::Result;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::cron::Schedule;
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object, intent, workload};
use crate::words::{age, excerpt, pattern};

/// How many times as long as its period, and as its longest earlier run, a run must have taken.
const FAR_LONGER: i32 = 3;

/// With no earlier run to go by, a run that is younger than this may only be slow.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);

/// This many unfinished runs are a pile, however young they are.
const A_PILE: usize = 5;

pub(super) fn check(survey: &Survey, plan: &mut Plan) -> Result<()> {
    hung(survey, plan)?;
    never_started(survey, plan)?;
    for finding in symptoms::fruitless_schedules(survey.scene, plan) {
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

/// Nothing is in the way of the next run, and it does not start.
fn never_started(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    let view = scene.view;
    for cron_job in view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default() {
        let is_held = cron_job.text("spec.concurrencyPolicy") == "Forbid"
            && !cron_job.items("status.active").is_empty();
        if is_held || is_at_rest(cron_job) {
            continue;
        }
        let schedule = Schedule::parse(cron_job.text("spec.schedule"));
        if schedule.as_ref().is_some_and(Schedule::never_fires) {
            report(plan, is_never_due(survey, cron_job), None, survey.repairs)?;
            continue;
        }
        // Without the time of its last edit, it may have been resumed or rescheduled just now.
        let Some(edited) = cron_job.last_edited() else { continue };
        // The controller writes the status when a run starts, and when one ends.
        let since = cron_job.last_written().max(cron_job.time("status.lastScheduleTime")).unwrap_or(edited);
        let refusal = symptoms::standing_refusal(scene, cron_job);
        if refusal.is_none() && !schedule.is_some_and(|schedule| schedule.was_due(since, view.now())) {
            continue;
        }
        let summary =
            format!("{cron_job} has started no Job for {}, although it was due", age(view.since(since)));
        let warning = refusal.or(scene.events_of(cron_job).last().map(|event| event.text("message")));
        let advice = match cron_job.int("spec.startingDeadlineSeconds") {
            _ if refusal.is_some() => "`triage cascade` goes on from here.",
            Some(deadline) if deadline < 10 => {
                "Its startingDeadlineSeconds leaves the controller too little time. Raise it to a minute or more."
            }
            _ => {
                "Read its events. If it has none, see that kube-controller-manager runs: `triage controllers -n kube-system` checks its Lease."
            }
        };
        let finding = Finding::fault("schedule", cron_job.reference(), summary)
            .evidence([format!("its schedule is {}", cron_job.text("spec.schedule"))])
            .evidence(warning.map(excerpt))
            .advice(advice);
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

/// Such a date may be a slip, and it is also how people keep a CronJob for runs by hand.
fn is_never_due(survey: &Survey, cron_job: &Object) -> Finding {
    let view = survey.scene.view;
    if !view.is_scan() && intent::stated(cron_job).is_none() {
        view.cannot_see(
            format!("tell whether {cron_job} is meant never to run"),
            "it is not suspended, and no annotation says so".to_owned(),
        );
    }
    Finding::warning("schedule", cron_job.reference(), format!("{cron_job} is due on a day that no year has"))
        .evidence([format!("its schedule is {}", cron_job.text("spec.schedule"))])
        .advice("Correct the date. If it is only for runs by hand, suspend it.")
}

/// One run has hung, and no second may start beside it, or the later ones hang too.
fn hung(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let scene = survey.scene;
    let view = scene.view;
    let mut runs_by_name = BTreeMap::<&str, Vec<&Case>>::new();
    for case in scene.cases.iter().filter(|case| case.workload.is_job()) {
        if let Some(owner) = case.workload.top.controller().filter(|owner| owner["kind"] == *CRON_JOB.name) {
            runs_by_name.entry(owner.text("name")).or_default().push(case);
        }
    }
    for (name, runs) in runs_by_name {
        let unfinished: Vec<&Case> =
            runs.iter().copied().filter(|run| !workload::job_is_finished(run.workload.top)).collect();
        let Some(oldest) = unfinished.iter().min_by_key(|run| run.workload.top.created()) else { continue };
        let job = oldest.workload.top;
        let address = CRON_JOB.at(job.namespace(), name);
        let Some(cron_job) = view.if_recorded(|| view.get(&address)).flatten() else { continue };
        let forbids = cron_job.text("spec.concurrencyPolicy") == "Forbid";
        // Jobs that fail or wait for room have a finding of their own.
        let is_a_pile = unfinished.len() >= A_PILE && oldest.is_job_at_work();
        if !(forbids || is_a_pile) || cron_job.is("spec.suspend") {
            continue;
        }
        let period =
            Schedule::parse(cron_job.text("spec.schedule")).and_then(|schedule| schedule.period(view.now()));
        let Some((period, started)) = period.zip(job.time("status.startTime").or(job.created())) else {
            continue;
        };
        let period = SignedDuration::from_secs(period.cast_signed());
        let longest = runs.iter().filter_map(|run| duration(run.workload.top)).max();
        let taken = view.since(started);
        // No wait ends a run that is suspended.
        let is_parked = job.is("spec.suspend") && !workload::job_is_in_a_queue(job);
        let usual = period.max(longest.unwrap_or_default()).saturating_mul(FAR_LONGER);
        // Nor one whose Pod fails, or cannot start.
        let problem =
            oldest.problem().map(|problem| problem.detail.clone()).or_else(|| outlived_by_a_sidecar(oldest));
        if taken <= if is_parked || problem.is_some() { period } else { usual } {
            continue;
        }
        let may_be_slow =
            longest.is_none() && taken < PATIENCE && !is_a_pile && !is_parked && problem.is_none();
        if may_be_slow && !view.is_scan() {
            let reason = "no earlier run shows how long one takes; run this again".to_owned();
            view.cannot_see(format!("tell whether {job} hangs"), reason);
        }
        let advice = if problem.is_some() {
            "Repair its Pod, or delete the Job."
        } else if !is_parked {
            "Read the Job's log. If it hangs, delete it, and give the CronJob an activeDeadlineSeconds."
        } else if cron_job.is("spec.jobTemplate.spec.suspend") {
            "Its jobTemplate suspends each Job. Take that out, and resume or delete this one."
        } else {
            "Resume the Job, or delete it."
        };
        let severity = if may_be_slow { Severity::Warning } else { Severity::Fault };
        let (effect, policy) = if forbids {
            ("skips its runs, since".to_owned(), "forbids")
        } else {
            (format!("has {} runs at once, and", unfinished.len()), "allows")
        };
        let summary = format!("{cron_job} {effect} {job} has not ended in {}", age(taken));
        let finding = Finding::new(severity, "schedule", cron_job.reference(), summary)
            .evidence([format!("it is due every {}, and {policy} a second run", age(period))])
            .evidence(problem.as_deref().map(excerpt))
            .evidence(job.is("spec.suspend").then(|| "that Job is suspended".to_owned()))
            .evidence(longest.map(|longest| format!("earlier runs took up to {}", age(longest))))
            .advice(advice);
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

/// A proxy that is an ordinary container never ends, and so neither does the Job.
fn outlived_by_a_sidecar(run: &Case) -> Option<String> {
    let statuses = run.workload.active_pods().next()?.items("status.containerStatuses");
    let done = statuses.iter().find(|status| status.int("state.terminated.exitCode") == Some(0))?;
    let is_a_helper = pattern!("proxy|sidecar|agent|envoy|tunnel|fluent|exporter|collector");
    let mut running =
        statuses.iter().filter(|status| status.has("state.running")).map(|status| status.text("name"));
    let first = running.clone().next()?;
    running
        .all(|name| is_a_helper.is_match(name))
        .then(|| format!("container {} has ended, and {first} runs on", done.text("name")))
}

fn duration(job: &Object) -> Option<SignedDuration> {
    Some(job.time("status.completionTime")?.duration_since(job.time("status.startTime")?))
}
