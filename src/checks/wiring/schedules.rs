//! What CronJobs call. Between runs they have no Pod, and a script may end well although its call has failed.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::checks::calls::{self, Site};
use crate::checks::mend::Flaw;
use crate::checks::scene::{Case, latest_lines};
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

/// The calls of the CronJobs that are not suspended.
pub fn calls<'a>(scene: &Scene<'a>) -> Vec<Call<'a>> {
    let mut all = Vec::new();
    let cron_jobs = scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default();
    for cron_job in cron_jobs.iter().filter(|cron_job| !cron_job.is("spec.suspend")) {
        for (at, _) in container::located(references::spec(cron_job)) {
            for site in scene.view.if_recorded(|| calls::sites(scene, cron_job, &at)) {
                let named = || service::named(scene.view, scene.namespace, &site.host);
                if let Some(service) = scene.view.if_recorded(named) {
                    all.push(Call { cron_job, site, service });
                }
            }
        }
    }
    all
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
    let mut last_runs = BTreeMap::<&str, &Case>::new();
    for case in scene.cases.iter().filter(|case| case.has_ended()) {
        let job = case.workload.top;
        if let Some(owner) = job.controller().filter(|owner| owner["kind"] == *CRON_JOB.name) {
            let last = last_runs.entry(owner.text("name")).or_insert(case);
            if job.created() > last.workload.top.created() {
                *last = case;
            }
        }
    }
    let gives_up =
        |line: &&str| network_errors::blames(line, hosts) && !line.to_lowercase().contains("retry");
    for (name, run) in last_runs {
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
