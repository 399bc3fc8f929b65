//! Containers that go by the variables which the kubelet sets for each Service, such as `REDIS_SERVICE_HOST`. Those
//! are set once, so a Service that is created or created again later is not in them.

use super::{Options, timing};
use crate::checks::scene::{Case, latest_lines};
use crate::checks::{Scene, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::words::pattern;

pub fn stale<'a>(scene: &Scene<'a>, case: &Case<'a>, options: &Options) -> Option<Finding> {
    if scene.view.is_scan() {
        return None;
    }
    let services = scene.view.if_recorded(|| scene.list(SERVICE))?;
    for pod in case.workload.active_pods().filter(|pod| (options.selected)(pod)) {
        let Some(started) = pod::statuses(pod).filter_map(|(status, _)| timing::started(status)).max() else {
            continue;
        };
        let is_newer =
            |service: &&Object| service.created() > Some(started) && service.text("spec.clusterIP") != "None";
        for service in services.iter().filter(is_newer) {
            let variable = format!("{}_SERVICE_HOST", service.name().to_uppercase().replace('-', "_"));
            if pod["spec"]["enableServiceLinks"] == false || !goes_by(scene, pod, service, &variable) {
                continue;
            }
            let id = &case.workload.id;
            let finding =
                Finding::fault("service-link", id.clone(), format!("{id} has no current {variable}"))
                    .evidence([format!("{service} was created after {} started", pod.name())])
                    .advice(
                        "Restart the workload. It would not need that if it called the Service by its name.",
                    );
            return Some(finding);
        }
    }
    None
}

/// Whether the Pod names the variable, or fails to reach the Service's port at another address.
fn goes_by<'a>(scene: &Scene<'a>, pod: &'a Object, service: &Object, variable: &str) -> bool {
    let spec = pod.at("spec");
    let has_the_port =
        |port: &str| service.items("spec.ports").iter().any(|entry| entry.int("port") == port.parse().ok());
    let calls_another_address = |line: &str| {
        let mut addresses = pattern!(r"\b([0-9]+(?:\.[0-9]+){3}):([0-9]+)").captures_iter(line);
        addresses.any(|address| has_the_port(&address[2]) && address[1] != *service.text("spec.clusterIP"))
    };
    let is_its_own =
        container::all(spec).flat_map(|each| each.items("env")).any(|entry| entry["name"] == variable);
    let tells = |line: &str| {
        line.contains(variable) || (network_errors::is_failure(line) && calls_another_address(line))
    };
    !is_its_own
        && (container::literals(spec).any(|text| text.contains(variable))
            || latest_lines(scene.view, pod, spec).any(tells))
}
