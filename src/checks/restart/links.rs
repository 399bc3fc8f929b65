//! Containers that go by the variables which the kubelet sets for each Service, such as `REDIS_SERVICE_HOST`. Those
//! are set once, so a Service that is created or created again later is not in them.

use jiff::Timestamp;

use super::{Options, timing};
use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::words::pattern;

pub fn stale<'a>(scene: &Scene<'a>, case: &Case<'a>, options: &Options) -> Option<Finding> {
    if scene.view.is_scan() || case.workload.spec()["enableServiceLinks"] == false {
        return None;
    }
    let pods = case.workload.active_pods().filter(|pod| (options.selected)(pod));
    let started = pods.filter_map(last_start).min()?;
    for service in scene.view.if_recorded(|| scene.list(SERVICE))? {
        if service.created() <= Some(started) || service.text("spec.clusterIP") == "None" {
            continue;
        }
        let variable = format!("{}_SERVICE_HOST", service.name().to_uppercase().replace('-', "_"));
        if goes_by(scene, case, service, &variable) {
            let id = &case.workload.id;
            let finding =
                Finding::fault("service-link", id.clone(), format!("{id} has no current {variable}"))
                    .evidence([format!("{service} was created after Pods of it started")])
                    .advice("Restart it. It would not need that if it called the Service by its name.");
            return Some(finding);
        }
    }
    None
}

fn last_start(pod: &Object) -> Option<Timestamp> {
    pod::statuses(pod).filter_map(|(status, _)| timing::started(status)).max()
}

/// Whether its spec names the variable, or it keeps failing on that, or on the Service's port at another address.
fn goes_by<'a>(scene: &Scene<'a>, case: &Case<'a>, service: &Object, variable: &str) -> bool {
    let spec = case.workload.spec();
    if container::all(spec).flat_map(|each| each.items("env")).any(|entry| entry["name"] == variable) {
        return false;
    }
    let has_the_port =
        |port: &str| service.items("spec.ports").iter().any(|entry| entry.int("port") == port.parse().ok());
    let calls_another_address = |line: &str| {
        let mut addresses = pattern!(r"\b([0-9]+(?:\.[0-9]+){3}):([0-9]+)").captures_iter(line);
        addresses.any(|address| has_the_port(&address[2]) && address[1] != *service.text("spec.clusterIP"))
    };
    let fails_on_it = |line: &str| {
        line.contains(variable) || (network_errors::is_failure(line) && calls_another_address(line))
    };
    container::literals(spec).any(|text| text.contains(variable))
        || scene.ongoing_failure(case, service.created(), fails_on_it).is_some()
}
