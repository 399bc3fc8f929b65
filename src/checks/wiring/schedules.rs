//! What CronJobs call. Between runs they have no Pod, and a script may end well although its call has failed.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::hosts;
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
    let gives_up =
        |line: &&str| network_errors::blames(line, hosts) && !line.to_lowercase().contains("retry");
    for (name, run) in last_runs(scene) {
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

/// For each CronJob by its name, the latest of its Jobs that has ended.
fn last_runs<'s, 'a>(scene: &'s Scene<'a>) -> BTreeMap<&'a str, &'s Case<'a>> {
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
    last_runs
}

/// The CronJobs that still have a name which no Service has, and which their last run could not resolve.
pub fn unresolved<'a>(scene: &Scene<'a>) -> Vec<Flaw<'a>> {
    let mut flaws = Vec::new();
    if scene.view.is_scan() {
        return flaws;
    }
    let last_runs = last_runs(scene);
    let cron_jobs = scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default();
    for cron_job in cron_jobs.iter().filter(|cron_job| !cron_job.is("spec.suspend")) {
        let Some(run) = last_runs.get(cron_job.name()) else { continue };
        let Some(pod) = run.workload.pods.iter().max_by_key(|pod| pod.created()) else { continue };
        let located = container::located(references::spec(cron_job));
        let sites = located.flat_map(|(at, _)| scene.view.if_recorded(|| calls::sites(scene, cron_job, &at)));
        for Site { host, .. } in sites.filter(|site| hosts::may_be_a_service(scene, &site.host)) {
            if scene.view.if_recorded(|| service::named(scene.view, scene.namespace, &host)).is_some() {
                continue;
            }
            let mut lines = latest_lines(scene.view, pod, pod.at("spec"));
            if let Some(line) = lines.find(|line| hosts::fails_to_resolve(line, &host)) {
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
