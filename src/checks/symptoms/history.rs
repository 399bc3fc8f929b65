//! Whether a failed Job's work has been done since.

use serde_json::Value;

use crate::checks::Scene;
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object, container};

/// The name of the CronJob that made the Job.
pub fn schedule_of(job: &Object) -> Option<&str> {
    job.controller().filter(|owner| owner["kind"] == *CRON_JOB.name)?.opt("name")
}

/// If this cannot be read, the failure stands, so there is no blind spot.
fn cron_job<'a>(scene: &Scene<'a>, job: &Object) -> Option<&'a Object> {
    let address = CRON_JOB.at(Some(scene.namespace), schedule_of(job)?);
    scene.view.optionally(|| scene.view.get(&address))?
}

/// A failure of a schedule that still runs stays current until its next success, however far off that is.
pub fn is_still_scheduled(scene: &Scene, job: &Object) -> bool {
    schedule_of(job).is_some() && !cron_job(scene, job).is_some_and(|cron_job| cron_job.is("spec.suspend"))
}

/// How it is known that the Job's CronJob has succeeded since.
pub fn later_run(scene: &Scene, job: &Object) -> Option<String> {
    let schedule = schedule_of(job)?;
    if let Some(later) = successes_since(scene, job).find(|other| schedule_of(other) == Some(schedule)) {
        return Some(format!("a later run, {later}, succeeded"));
    }
    // A CronJob may keep no successful Job at all.
    let succeeded = cron_job(scene, job)?.time("status.lastSuccessfulTime")?;
    let changes =
        job.items("status.conditions").iter().filter_map(|condition| condition.time("lastTransitionTime"));
    (succeeded > changes.max()?).then(|| format!("CronJob {schedule} succeeded at {succeeded}"))
}

/// A later Job that runs the same, and has completed.
pub fn same_work_since<'a>(scene: &Scene<'a>, job: &Object) -> Option<&'a Object> {
    successes_since(scene, job).find(|other| runs_the_same(job, other))
}

fn successes_since<'a>(scene: &Scene<'a>, job: &Object) -> impl Iterator<Item = &'a Object> {
    let jobs = scene.cases.iter().filter(|case| case.workload.is_job()).map(|case| case.workload.top);
    jobs.filter(|other| other.created() > job.created() && other.condition_is_true("Complete"))
}

/// The same programs with the same inputs. Only Jobs such as `load-v1` and `load-v2` may differ in an image's version.
fn runs_the_same(one: &Object, other: &Object) -> bool {
    runs_the_same_but_for(one, other, |_| false)
}

/// The same, where the variables with such names may differ.
pub fn runs_the_same_but_for(one: &Object, other: &Object, may_differ: fn(&str) -> bool) -> bool {
    let stem = |job: &Object| job.name().rsplit_once('-').map_or(job.name(), |(stem, _)| stem).to_owned();
    let are_namesakes = stem(one) == stem(other) || one.name() == stem(other);
    let [ours, theirs] = [one, other].map(|job| job.at("spec.template.spec"));
    let are_alike = |(our, their): (&Value, &Value)| {
        let [our_image, their_image] = [our, their].map(|container| container.text("image"));
        let is_same_program =
            our_image == their_image || (are_namesakes && unversioned(our_image) == unversioned(their_image));
        let [our_variables, their_variables] = [our, their].map(|container| {
            container.items("env").iter().filter(|variable| !may_differ(variable.text("name")))
        });
        is_same_program
            && our_variables.eq(their_variables)
            && ["command", "args", "envFrom"].iter().all(|key| our[key] == their[key])
    };
    let containers = container::all(ours).count();
    (containers > 0 || are_namesakes)
        && containers == container::all(theirs).count()
        && container::all(ours).zip(container::all(theirs)).all(are_alike)
        && ours["volumes"] == theirs["volumes"]
}

/// A tag without a digit, as in `tools:backup`, says which program it is and not which version.
fn unversioned(image: &str) -> &str {
    let image = image.split_once('@').map_or(image, |(name, _)| name);
    match image.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') && tag.contains(|letter: char| letter.is_ascii_digit()) => {
            name
        }
        _ => image,
    }
}
