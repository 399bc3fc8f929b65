//! Services with no selector: those whose addresses are kept by hand, and those that are another name for a host.

use serde_json::Value;

use super::routes;
use crate::checks::mend::Flaw;
use crate::checks::{Scene, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{POD, SERVICE};
use crate::systems::kubernetes::service::selects_pods;
use crate::systems::kubernetes::{Json, Object, pod, webhook};

/// One that the case at `index` logs that it calls in vain. There are no Pods behind it that would show whether it works.
pub(super) fn called_in_vain<'a>(scene: &Scene<'a>, index: usize, service: &Object) -> Option<Flaw<'a>> {
    if scene.view.is_scan() || selects_pods(service) {
        return None;
    }
    let hosts = [service.name(), service.text("spec.clusterIP"), service.text("spec.externalName")];
    let line = scene.complaint(&scene.cases[index], |line| network_errors::blames(line, &hosts))?;
    let (summary, advice) = match service.opt("spec.externalName") {
        Some(host) => (
            format!("{service} leads to {host}, which cannot be reached"),
            "Check that the name is right, and that the server is up.",
        ),
        None => (
            format!("{service} has no selector, and its addresses cannot be reached"),
            "Nothing keeps its EndpointSlices up to date. Correct them, or give it a selector.",
        ),
    };
    let finding = Finding::fault("endpoints", service.reference(), summary).evidence([line]).advice(advice);
    Some(Flaw::new(finding, Some(index)))
}

/// One that leads nowhere, if it `is_called` or traffic from outside is sent to it. No log need tell of that.
pub(super) fn dead_end<'a>(scene: &Scene<'a>, service: &Object, is_called: bool) -> Option<Flaw<'a>> {
    if selects_pods(service) || service.controller().is_some() {
        return None;
    }
    let entrances = routes::entrances(scene, service);
    if entrances.is_empty() && !is_called {
        return None;
    }
    let (summary, advice) = match service.opt("spec.externalName") {
        Some(host) => {
            let flaw = match aliased(scene, host)? {
                None => "does not exist",
                Some(other) if other.uid() == service.uid() => "is its own name",
                Some(_) => return None,
            };
            (format!("{service} leads to {host}, which {flaw}"), "Correct its externalName.")
        }
        None => (
            format!("{service} has no selector and {}", lack_of_endpoints(scene, service)?),
            "Give it a selector, or a Ready endpoint in an EndpointSlice.",
        ),
    };
    let finding =
        Finding::fault("endpoints", service.reference(), summary).evidence(entrances).advice(advice);
    Some(Flaw::new(finding, None))
}

/// The Service that an `externalName` names, as [`View::get`](crate::systems::View::get) gives it.
/// `None` too for a host outside the cluster.
pub(super) fn aliased<'a>(scene: &Scene<'a>, host: &str) -> Option<Option<&'a Object>> {
    let [name, home, "svc", ..] = host.split('.').collect::<Vec<_>>()[..] else { return None };
    scene.view.if_recorded(|| scene.view.get(&SERVICE.at(Some(home), name)))
}

/// Why one of the Service's ports leads nowhere, as the end of a sentence.
fn lack_of_endpoints(scene: &Scene, service: &Object) -> Option<String> {
    let slices = scene.view.if_recorded(|| webhook::slices(scene.view, &service.address()))?;
    if slices.iter().all(|slice| webhook::ready(slice).next().is_none()) {
        return Some("no Ready endpoint".to_owned());
    }
    let is_alive = |slice: &&Object| webhook::ready(slice).any(|endpoint| !is_stale(scene, endpoint));
    let alive: Vec<&Object> = slices.iter().filter(is_alive).collect();
    if alive.is_empty() {
        return Some("only the addresses of Pods that are gone".to_owned());
    }
    // A headless Service gives out the addresses, whatever their ports.
    if service.text("spec.clusterIP") == "None" {
        return None;
    }
    let protocol = |port: &Value| port.opt("protocol").unwrap_or("TCP").to_owned();
    for wanted in service.items("spec.ports") {
        let is_for_it =
            |port: &Value| port.text("name") == wanted.text("name") && protocol(port) == protocol(wanted);
        if !alive.iter().any(|slice| slice.items("ports").iter().any(is_for_it)) {
            return Some(format!("no endpoint with the name and protocol of its port {}", wanted["port"]));
        }
    }
    None
}

/// Whether the endpoint is for a Pod of this namespace, and no Pod has its address any more.
fn is_stale(scene: &Scene, endpoint: &Value) -> bool {
    let target = endpoint.at("targetRef");
    if target.text("kind") != POD.name || target.opt("namespace").is_some_and(|home| home != scene.namespace)
    {
        return false;
    }
    let addresses = endpoint.strings("addresses");
    let has_it = |each: &Object| {
        let mut own =
            each.items("status.podIPs").iter().map(|own| own.text("ip")).chain([each.text("status.podIP")]);
        pod::is_active(each) && own.any(|address| addresses.contains(&address))
    };
    scene.list(POD).is_some_and(|pods| !pods.iter().any(has_it))
}
