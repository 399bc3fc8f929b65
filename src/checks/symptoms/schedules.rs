//! CronJobs that cannot create their Jobs. They have no Pod, so nothing else shows that they fail.

use crate::checks::Scene;
use crate::checks::scene::last_seen;
use crate::plan::{Finding, Plan};
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object};
use crate::words::excerpt;

pub fn report_refused(scene: &Scene, plan: &mut Plan) {
    for (cron_job, refusal) in refused_schedules(scene) {
        let finding =
            Finding::fault("schedule", cron_job.reference(), format!("{cron_job} cannot create its Jobs"))
                .evidence([excerpt(refusal)])
                .advice("Repair what the refusal names. Runs that it has missed are not all made up for.");
        plan.find(finding);
    }
}

/// Each CronJob that has not run since it was refused, with the refusal.
pub fn refused_schedules<'a>(scene: &Scene<'a>) -> Vec<(&'a Object, &'a str)> {
    let mut refused = Vec::new();
    for events in scene.events.values() {
        let refusal = events.iter().rfind(|event| {
            event["involvedObject"]["kind"] == *CRON_JOB.name && event.text("reason") == "FailedCreate"
        });
        // The quota check judges a quota's refusals.
        let Some(refusal) = refusal.filter(|event| !event.text("message").contains("exceeded quota")) else {
            continue;
        };
        let cron_jobs = scene.list(CRON_JOB).unwrap_or_default();
        let Some(cron_job) = cron_jobs.iter().find(|each| each.uid() == refusal.text("involvedObject.uid"))
        else {
            continue;
        };
        let has_run_since = cron_job.time("status.lastScheduleTime") >= last_seen(refusal)
            || scene.cases.iter().any(|case| {
                let job = case.workload.top;
                job.controller().is_some_and(|owner| owner["uid"] == cron_job.uid())
                    && job.created() >= last_seen(refusal)
            });
        if !has_run_since && !cron_job.is("spec.suspend") {
            refused.push((cron_job, refusal.text("message")));
        }
    }
    refused
}
