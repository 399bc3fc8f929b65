//! CronJobs that skip their runs, because one has hung and no second may start beside it.

use jiff::SignedDuration;

use super::{Survey, report};
use crate::error::Result;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::cron::Schedule;
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object};
use crate::words::age;

/// How many times as long as its period, and as its longest earlier run, a run must have taken.
const FAR_LONGER: i32 = 3;

/// With no earlier run to go by, a run that is younger than this may only be slow.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);

pub(super) fn check(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let (scene, view) = (survey.scene, survey.scene.view);
    for case in scene.cases.iter().filter(|case| case.is_job_at_work()) {
        let job = case.workload.top;
        let Some(owner) = job.controller().filter(|owner| owner["kind"] == *CRON_JOB.name) else { continue };
        let address = CRON_JOB.at(job.namespace(), owner.text("name"));
        let Some(cron_job) = view.if_recorded(|| view.get(&address)).flatten() else { continue };
        if cron_job.text("spec.concurrencyPolicy") != "Forbid" || cron_job.is("spec.suspend") {
            continue;
        }
        let period = Schedule::parse(cron_job.text("spec.schedule")).and_then(|it| it.period(view.now()));
        let Some((period, started)) = period.zip(job.time("status.startTime")) else { continue };
        let period = SignedDuration::from_secs(period.cast_signed());
        let runs =
            scene.cases.iter().map(|other| other.workload.top).filter(|run| run.controller() == Some(owner));
        let longest = runs.filter_map(duration).max();
        let taken = view.since(started);
        if taken <= period.max(longest.unwrap_or_default()).saturating_mul(FAR_LONGER) {
            continue;
        }
        let severity =
            if longest.is_none() && taken < PATIENCE { Severity::Warning } else { Severity::Fault };
        let summary = format!("{cron_job} skips its runs, since {job} has run for {}", age(taken));
        let finding = Finding::new(severity, "schedule", cron_job.reference(), summary)
            .evidence([format!("it is due every {}, and forbids a second run", age(period))])
            .evidence(longest.map(|longest| format!("earlier runs took up to {}", age(longest))))
            .advice(
                "Read the Job's log. If it hangs, delete it, and give the CronJob an activeDeadlineSeconds.",
            );
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}

fn duration(job: &Object) -> Option<SignedDuration> {
    Some(job.time("status.completionTime")?.duration_since(job.time("status.startTime")?))
}
