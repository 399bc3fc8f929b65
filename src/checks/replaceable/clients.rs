//! Clients that hold on to one Pod, and lose something when it goes.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::checks::wiring::routes;
use crate::systems::kubernetes::kinds::{INGRESS, NETWORK_POLICY, SERVICE};
use crate::systems::kubernetes::{Json, Object, container, pod, references, service, webhook};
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
        r"\b(ws|websockets?|sockets?|relay|real-?time|signal+ing|stream(ing|er)?|tunnel|terminal|s?ftps?|sshd?|vpn|sip|rt[sm]?p|webrtc|mqtt|xmpp|sfu|livekit|jitsi|jvb|janus|mediasoup|coturn|turn|asterisk|freeswitch|kamailio|centrifugo|soketi|signalr|ejabberd|mosquitto|emqx|pgbouncer|proxysql)\b"
    );
    let mut names = labels.values().copied().chain([workload.name()]);
    if let Some(word) = names.find_map(|name| connects.find(name)) {
        return Some(format!("By the word {}, clients may hold on to one Pod of {workload}.", word.as_str()));
    }
    for service in beside_it(SERVICE) {
        if !service::selects(service, &labels) {
            continue;
        }
        // FTP, SSH, Telnet, IMAP, remote desktops and the like keep one connection for a whole session.
        let mut ports = service.items("spec.ports").iter().filter_map(|entry| entry.int("port"));
        if let Some(port) =
            ports.find(|port| [21, 22, 23, 143, 445, 993, 1935, 2049, 2222, 3389, 5222, 5900].contains(port))
        {
            return Some(format!(
                "On port {port} of {service}, clients may stay with one Pod of {workload} for long."
            ));
        }
        let leads_to_it = |ingress: &&Object| {
            routes::backends(ingress).iter().any(|backend| backend["name"] == service.name())
        };
        let sticky = Some(service).filter(|service| is_sticky(service));
        if let Some(way) = sticky
            .or_else(|| beside_it(INGRESS).filter(leads_to_it).find(|ingress| keeps_connections(ingress)))
        {
            return Some(format!("Through {way}, clients may stay with one Pod of {workload} for long."));
        }
    }
    None
}

/// A new Pod has another address than the one that a Service, a NetworkPolicy or one of the `workloads` has written down.
pub fn known_by_address<'w>(
    view: &View,
    pods: &[&Object],
    workloads: impl IntoIterator<Item = &'w Object>,
) -> Option<String> {
    if view.is_scan() {
        return None;
    }
    let namespace = pods.first()?.namespace();
    let active = pods.iter().filter(|pod| pod::is_active(pod));
    let by_address: BTreeMap<&str, &Object> =
        active.filter_map(|pod| Some((pod.opt("status.podIP")?, *pod))).collect();
    let services = view.if_recorded(|| view.objects(Request::list(SERVICE, view.namespace())));
    for service in services.unwrap_or_default().iter().filter(|service| service.namespace() == namespace) {
        if service::selects_pods(service) || service.has("spec.externalName") {
            continue;
        }
        let slices = view.if_recorded(|| webhook::slices(view, &service.address())).unwrap_or_default();
        let endpoints = slices.iter().flat_map(|slice| slice.items("endpoints"));
        let mut addresses = endpoints.flat_map(|endpoint| endpoint.strings("addresses"));
        if let Some(pod) = addresses.find_map(|address| by_address.get(address)) {
            return Some(format!(
                "{service} has no selector and lists the address of {pod}, which a new Pod would not have."
            ));
        }
    }
    let policies = view.if_recorded(|| view.objects(Request::list(NETWORK_POLICY, view.namespace())));
    for policy in policies.unwrap_or_default() {
        if let Some(pod) = single_addresses(policy).find_map(|address| by_address.get(address)) {
            return Some(format!("{policy} lists the address of {pod}, which a new Pod would not have."));
        }
    }
    for workload in workloads {
        if let Some(pod) = addresses_in(workload).find_map(|address| by_address.get(address)) {
            return Some(format!("{workload} has the address of {pod}, which a new Pod would not have."));
        }
    }
    None
}

fn single_addresses(policy: &Object) -> impl Iterator<Item = &str> {
    let rules = policy.items("spec.ingress").iter().chain(policy.items("spec.egress"));
    let peers = rules.flat_map(|rule| rule.items("from").iter().chain(rule.items("to")));
    peers.filter_map(|peer| {
        let (address, bits) = peer.text("ipBlock.cidr").split_once('/')?;
        ["32", "128"].contains(&bits).then_some(address)
    })
}

/// The IP addresses in its commands and variables, but for those that no Pod has.
pub fn addresses_in(workload: &Object) -> impl Iterator<Item = &str> {
    let literals = container::literals(references::spec(workload));
    let addresses = literals.flat_map(|text| pattern!(r"[0-9]+(\.[0-9]+){3}").find_iter(text));
    addresses.map(|address| address.as_str()).filter(|address| !["0.0.0.0", "127.0.0.1"].contains(address))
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
