//! Clients that hold on to one Pod, and lose something when it goes.

use serde_json::Value;

use crate::checks::Scene;
use crate::checks::scene::Case;
use crate::checks::wiring::routes::{self, INGRESS};
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::{Json, Object, container, service, webhook};
use crate::systems::{Request, View};
use crate::words::pattern;

/// A proxy that waits longer than this for a reply is there for connections that last.
const LONGEST_REQUEST_SECONDS: u64 = 600;

pub fn held_by_clients(view: &View, workload: &Object, template: &Value) -> Option<String> {
    // Nothing is evicted in a scan.
    if view.is_scan() {
        return None;
    }
    let beside_it = |kind| {
        let all = view.if_recorded(|| view.objects(Request::list(kind, view.namespace())));
        all.unwrap_or_default().iter().filter(|other| other.namespace() == workload.namespace())
    };
    let labels = template.map("metadata.labels");
    let connects = pattern!(
        r"\b(ws|websockets?|sockets?|relay|real-?time|signal+ing|stream(ing|er)?|tunnel|terminal)\b"
    );
    let mut names = labels.values().copied().chain([workload.name()]);
    if let Some(word) = names.find_map(|name| connects.find(name)) {
        return Some(format!("By the word {}, clients may hold on to one Pod of {workload}.", word.as_str()));
    }
    for service in beside_it(SERVICE) {
        if !service::selects(service, &labels) {
            continue;
        }
        let leads_to_it = |ingress: &&Object| {
            routes::backends(ingress).iter().any(|backend| backend["name"] == service.name())
        };
        let sticky = Some(service).filter(|service| is_sticky(service));
        if let Some(way) = sticky
            .or_else(|| beside_it(INGRESS).filter(leads_to_it).find(|ingress| keeps_connections(ingress)))
        {
            return Some(format!("Through {way}, clients hold on to one Pod of {workload}."));
        }
    }
    None
}

/// A Service with no selector keeps the addresses that it was given, and a new Pod has another.
pub fn listed_by_hand(view: &View, pods: &[&Object]) -> Option<String> {
    if view.is_scan() {
        return None;
    }
    let namespace = pods.first()?.namespace();
    let services = view.if_recorded(|| view.objects(Request::list(SERVICE, view.namespace())))?;
    for service in services.iter().filter(|service| service.namespace() == namespace) {
        if service::selects_pods(service) || service.has("spec.externalName") {
            continue;
        }
        let slices = view.if_recorded(|| webhook::slices(view, &service.address())).unwrap_or_default();
        let endpoints = slices.iter().flat_map(|slice| slice.items("endpoints"));
        let addresses: Vec<&str> = endpoints.flat_map(|endpoint| endpoint.strings("addresses")).collect();
        if let Some(pod) = pods.iter().find(|pod| addresses.contains(&pod.text("status.podIP"))) {
            return Some(format!(
                "{service} has no selector and lists the address of {pod}, which a new Pod would not have."
            ));
        }
    }
    None
}

/// The same for another workload that has a Pod's address in its command or its variables.
pub fn called_by_address(scene: &Scene, case: &Case) -> Option<String> {
    let addresses: Vec<&str> =
        case.workload.active_pods().filter_map(|pod| pod.opt("status.podIP")).collect();
    let has_one = |text: &str| {
        let mut written = pattern!(r"[0-9]+(\.[0-9]+){3}").find_iter(text);
        written.any(|address| addresses.contains(&address.as_str()))
    };
    let caller = scene.cases.iter().find(|other| container::literals(other.workload.spec()).any(has_one))?;
    Some(format!(
        "{} has the address of a Pod of {}, which a new Pod would not have.",
        caller.workload.id, case.workload.id
    ))
}

fn is_sticky(service: &Object) -> bool {
    let is_for_sockets = |entry: &Value| {
        ["name", "appProtocol"]
            .iter()
            .any(|key| pattern!(r"\b(wss?|websockets?)\b").is_match(entry.text(key)))
    };
    service.text("spec.clusterIP") == "None"
        || service.text("spec.sessionAffinity") == "ClientIP"
        || service.text("spec.externalTrafficPolicy") == "Local"
        || service.items("spec.ports").iter().any(is_for_sockets)
        || keeps_connections(service)
}

/// By the annotations that ingress controllers and load balancers take, or by a path for WebSockets.
fn keeps_connections(object: &Object) -> bool {
    let lasts = pattern!("(?i)websocket|affinity|sticky|stickiness|session|hash-by|consistent.?hash");
    let is_long = |key: &str, value: &str| {
        key.contains("timeout")
            && value.trim_end_matches('s').parse().is_ok_and(|seconds: u64| seconds > LONGEST_REQUEST_SECONDS)
    };
    let mut paths = object.items("spec.rules").iter().flat_map(|rule| rule.items("http.paths"));
    object
        .map("metadata.annotations")
        .into_iter()
        .any(|(key, value)| lasts.is_match(key) || is_long(key, value))
        || paths.any(|path| pattern!(r"\b(ws|websockets?|socket\.io|stream)\b").is_match(path.text("path")))
}
