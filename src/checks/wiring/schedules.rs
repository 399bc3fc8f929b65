//! What CronJobs call. Between runs they have no Pod, and a script may end well although its call has failed.

use jiff::Timestamp;

use super::hosts;
use crate::checks::calls::{self, Site};
use crate::checks::mend::Flaw;
use crate::checks::scene::latest_lines;
use crate::checks::{Scene, dial, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::CRON_JOB;
use crate::systems::kubernetes::{Json, Object, container, references, service};
use crate::words::{excerpt, join};

pub struct Call<'a> {
    cron_job: &'a Object,
    site: Site<'a>,
    pub service: &'a Object,
}

/// What the CronJobs that are not suspended call.
#[derive(Default)]
pub struct Scheduled<'a> {
    pub calls: Vec<Call<'a>>,
    /// For each CronJob, the hosts that no Service was seen to have.
    unknown: Vec<(&'a Object, Vec<String>)>,
}

pub fn scheduled<'a>(scene: &Scene<'a>) -> Scheduled<'a> {
    let mut scheduled = Scheduled::default();
    let cron_jobs = scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default();
    for cron_job in cron_jobs.iter().filter(|cron_job| !cron_job.is("spec.suspend")) {
        let mut unknown = Vec::new();
        for (at, _) in container::located(references::spec(cron_job)) {
            for site in scene.view.if_recorded(|| calls::sites(scene, cron_job, &at)) {
                let named = || service::named(scene.view, scene.namespace, &site.host);
                match scene.view.if_recorded(|| scene.view.noting_gaps(named)) {
                    (Some(service), _) => scheduled.calls.push(Call { cron_job, site, service }),
                    (None, false) => unknown.push(site.host),
                    // The failed read is a blind spot already.
                    (None, true) => {}
                }
            }
        }
        scheduled.unknown.push((cron_job, unknown));
    }
    scheduled
}

pub fn wrong_port<'a>(call: &Call<'a>) -> Option<Flaw<'a>> {
    let Call { cron_job, site, service } = call;
    let port = site.port.filter(|_| !site.port_spots.is_empty())?;
    if !dial::lacks_port(service, port) {
        return None;
    }
    let summary = format!("{cron_job} calls {service} on port {port}, which it does not have");
    let finding = Finding::fault("port", cron_job.reference(), summary)
        .evidence([format!("{service} has port {}", join(dial::ports(service), ", "))])
        .advice("Correct the port in the CronJob, or add it to the Service.");
    Some(Flaw::new(finding, None))
}

/// Notes a blind spot for each CronJob whose last run has completed since `changed`, and gave up on one of the `hosts`.
pub fn note_failed_calls(scene: &Scene, hosts: &[&str], changed: Option<Timestamp>) {
    const LAST_WORDS: usize = 3;
    let gives_up =
        |line: &&str| network_errors::blames(line, hosts) && !line.to_lowercase().contains("retry");
    for (name, run) in scene.last_runs() {
        let Some(pod) = run.workload.pods.iter().max_by_key(|pod| pod.created()) else { continue };
        if run.workload.top.time("status.completionTime") > changed
            && let Some(line) = latest_lines(scene.view, pod, pod.at("spec")).take(LAST_WORDS).find(gives_up)
        {
            scene.view.cannot_see(
                format!("tell whether CronJob {name} gets through to its Service"),
                format!("its last run has completed, but {} logs: {}", pod.name(), excerpt(line)),
            );
        }
    }
}

/// The CronJobs that still have a name which no Service has, and which their last run could not resolve.
pub fn unresolved<'a>(scene: &Scene<'a>, scheduled: &Scheduled<'a>) -> Vec<Flaw<'a>> {
    let mut flaws = Vec::new();
    if scene.view.is_scan() {
        return flaws;
    }
    let last_runs = scene.last_runs();
    for (cron_job, unknown) in &scheduled.unknown {
        let Some(run) = last_runs.get(cron_job.name()) else { continue };
        let Some(pod) = run.workload.pods.iter().max_by_key(|pod| pod.created()) else { continue };
        for host in unknown.iter().filter(|host| hosts::may_be_a_service(scene, host)) {
            let mut lines = latest_lines(scene.view, pod, pod.at("spec"));
            if let Some(line) = lines.find(|line| hosts::fails_to_resolve(line, host)) {
                let summary = format!("{cron_job} calls {host}, and there is no such Service");
                let finding = Finding::fault("host", cron_job.reference(), summary)
                    .evidence([format!("{} logs: {}", pod.name(), excerpt(line))])
                    .advice("Correct the name in the CronJob, or create the Service.");
                flaws.push(Flaw::new(finding, None));
                break;
            }
        }
    }
    flaws
}
