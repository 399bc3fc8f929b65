//! CronJobs that cannot create their Jobs, or whose failed Jobs are gone. They have no Pod, so nothing else shows that they fail.

use crate::checks::Scene;
use crate::checks::scene::{Case, last_seen};
use crate::plan::{Finding, Plan};
use crate::systems::kubernetes::cron::Schedule;
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{age, excerpt, pattern};

pub fn report(scene: &Scene, plan: &mut Plan) {
    for (cron_job, refusal) in refused_schedules(scene) {
        let finding =
            Finding::fault("schedule", cron_job.reference(), format!("{cron_job} cannot create its Jobs"))
                .evidence([excerpt(refusal)])
                .advice("Repair what the refusal names. Runs that it has missed are not all made up for.");
        plan.find(finding);
    }
    for finding in fruitless_schedules(scene, plan) {
        // A run that is still there has a finding of its own.
        let is_a_failed_run = |case: &Case| {
            (case.has_ended() || case.problem().is_some() || case.missing > 0)
                && case.workload.top.controller().is_some_and(|owner| owner["name"] == finding.object.name)
        };
        if !scene.cases.iter().any(is_a_failed_run) {
            plan.find(finding);
        }
    }
}

/// The CronJobs whose latest runs have ended without success. `Replace`, a history limit or a time to live may have deleted those.
/// One that the plan has a finding about is left out.
pub fn fruitless_schedules(scene: &Scene, plan: &Plan) -> Vec<Finding> {
    let mut findings = Vec::new();
    for cron_job in scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default() {
        if plan.findings.iter().any(|finding| finding.object == cron_job.reference()) {
            continue;
        }
        let runs = scene.cases.iter().map(|case| case.workload.top);
        let own = runs.filter(|job| job.controller().is_some_and(|owner| owner["uid"] == cron_job.uid()));
        let completed = own.filter_map(|job| job.time("status.completionTime")).max();
        let succeeded = cron_job.time("status.lastSuccessfulTime").max(completed);
        let since = succeeded.max(cron_job.last_edited());
        let Some((since, scheduled)) = since.zip(cron_job.time("status.lastScheduleTime")) else { continue };
        if cron_job.is("spec.suspend") || scheduled <= since {
            continue;
        }
        let is_of_a_run = |event: &&Object| {
            let number = event.text("involvedObject.name").strip_prefix(cron_job.name());
            event.text("involvedObject.kind") == "Job"
                && number.is_some_and(|number| pattern!("^-[0-9]+$").is_match(number))
                && ["BackoffLimitExceeded", "DeadlineExceeded"].contains(&event.text("reason"))
                && last_seen(event) > Some(since)
        };
        let failure =
            scene.events.values().flatten().copied().filter(is_of_a_run).max_by_key(|event| last_seen(event));
        // The controller may miss the success of a Job that is deleted as soon as it ends.
        let sees_each_end =
            cron_job.int("spec.jobTemplate.spec.ttlSecondsAfterFinished").is_none_or(|seconds| seconds >= 30);
        let has_ended = match cron_job.items("status.active").len() {
            0 => true,
            // Under the other policies, the run that is active may be the only one since.
            _ => {
                cron_job.text("spec.concurrencyPolicy") == "Replace"
                    && Schedule::parse(cron_job.text("spec.schedule"))
                        .is_some_and(|schedule| schedule.was_due(since, scheduled))
            }
        };
        if failure.is_none() && !(sees_each_end && has_ended) {
            continue;
        }
        let summary = format!("No run of {cron_job} has succeeded for {}", age(scene.view.since(since)));
        let finding = Finding::fault("schedule", cron_job.reference(), summary)
            .evidence([format!("its latest started {} ago", age(scene.view.since(scheduled)))])
            .evidence(failure.map(|event| format!("{}: {}", event.text("involvedObject.name"), excerpt(event.text("message")))))
            .advice("Read the log of its next run. To keep a run that fails, see its failedJobsHistoryLimit, ttlSecondsAfterFinished and concurrencyPolicy.");
        findings.push(finding);
    }
    findings
}

/// Each CronJob that has not run since it was refused, with the refusal.
pub fn refused_schedules<'a>(scene: &Scene<'a>) -> Vec<(&'a Object, &'a str)> {
    let is_of_a_schedule = |event: &&Object| {
        event["involvedObject"]["kind"] == *CRON_JOB.name && event.text("reason") == "FailedCreate"
    };
    let mut refused = Vec::new();
    if !scene.events.values().flatten().any(is_of_a_schedule) {
        return refused;
    }
    for cron_job in scene.list(CRON_JOB).unwrap_or_default() {
        // The quota check judges a quota's refusals.
        if let Some(refusal) = standing_refusal(scene, cron_job)
            && !refusal.contains("exceeded quota")
        {
            refused.push((cron_job, refusal));
        }
    }
    refused
}

/// Why its latest Job was refused, unless it has run or been suspended since.
pub fn standing_refusal<'a>(scene: &Scene<'a>, cron_job: &Object) -> Option<&'a str> {
    let refusal = scene.events_of(cron_job).iter().rfind(|event| event.text("reason") == "FailedCreate")?;
    let has_run_since = cron_job.time("status.lastScheduleTime") >= last_seen(refusal)
        || scene.cases.iter().any(|case| {
            let job = case.workload.top;
            job.controller().is_some_and(|owner| owner["uid"] == cron_job.uid())
                && job.created() >= last_seen(refusal)
        });
    (!has_run_since && !cron_job.is("spec.suspend")).then(|| refusal.text("message"))
}
