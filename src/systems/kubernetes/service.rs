//! From a host name to a Service, and from a Service to what is behind it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::kinds::{POD, SERVICE};
use super::netpol::Port;
use super::{Json, Object, selector};
use crate::systems::View;

/// The Service that `host` means to a Pod in `namespace`: `db`, `db.data`, `db.data.svc`,
/// `db-0.db`, any of them with the cluster's domain, or a cluster IP.
pub fn named<'a>(view: &View<'a>, namespace: &str, host: &str) -> Option<&'a Object> {
    let local = view.list(SERVICE, namespace)?;
    if host.parse::<std::net::IpAddr>().is_ok() {
        return local.iter().find(|service| service.text("spec.clusterIP") == host);
    }
    let find = |name: &str, home: &str| view.get(&SERVICE.at(Some(home), name)).flatten();
    let headless = |name, home| find(name, home).filter(|service| service.text("spec.clusterIP") == "None");
    let host = host.to_ascii_lowercase();
    let parts: Vec<&str> = host.trim_end_matches('.').split('.').collect();
    match parts[..] {
        [name] => find(name, namespace),
        [name, home, "svc", ..] | [_, name, home, "svc", ..] => find(name, home),
        // These may as well be outside hosts, so failing to look them up is no blind spot.
        [first, second] => headless(second, namespace).or_else(|| view.optionally(|| find(first, second))),
        [_, name, home] if home == namespace => headless(name, home),
        _ => None,
    }
}

/// The labels of the Pods behind the Service. kubectl gives an ExternalName a selector too, which counts for nothing.
pub fn pod_selector(service: &Object) -> BTreeMap<&str, &str> {
    if service.text("spec.type") == "ExternalName" { BTreeMap::new() } else { service.map("spec.selector") }
}

pub fn selects_pods(service: &Object) -> bool {
    !pod_selector(service).is_empty()
}

/// Whether the Service leads to Pods with these labels.
pub fn selects(service: &Object, labels: &selector::Labels) -> bool {
    selects_pods(service) && selector::contains(labels, &pod_selector(service))
}

/// The running Pods that the Service selects.
pub fn backends<'a>(view: &View<'a>, service: &Object) -> Option<Vec<&'a Object>> {
    let wanted = pod_selector(service);
    let home = service.namespace()?;
    if wanted.is_empty() {
        return Some(Vec::new());
    }
    let pods = if view.namespace() == Some(home) {
        view.list(POD, home)?
    } else {
        view.list_labelled(POD, Some(home), &selector::to_query(&wanted))?
    };
    Some(
        pods.iter()
            .filter(|pod| super::pod::is_active(pod) && selector::contains(&pod.labels(), &wanted))
            .collect(),
    )
}

/// Where a connection to one of a Service's ports arrives on a Pod with this spec.
pub fn target_port(service_port: &Value, spec: &Value) -> Port {
    let protocol = service_port.opt("protocol").unwrap_or("TCP");
    let mut declared = (super::container::all(spec).flat_map(|container| container.items("ports")))
        .filter(|port| port.opt("protocol").unwrap_or("TCP") == protocol);
    let (number, name) = match service_port.opt("targetPort") {
        Some(name) => (
            declared.find(|port| port["name"] == name).and_then(|port| port.int("containerPort")),
            Some(name),
        ),
        None => {
            let number = service_port.int("targetPort").or(service_port.int("port"));
            (
                number,
                declared.find(|port| port.int("containerPort") == number).and_then(|port| port.opt("name")),
            )
        }
    };
    let number = number.and_then(|number| i32::try_from(number).ok());
    Port { number, name: name.map(str::to_owned), protocol: protocol.to_owned() }
}
