//! The connections that a workload needs, and the narrowest rule that allows each.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use serde_json::{Value, json};

use crate::checks::calls::Call;
use crate::checks::{Scene, resolver};
use crate::systems::kubernetes::kinds::{DAEMON_SET, ENDPOINT_SLICE, NAMESPACE, SERVICE};
use crate::systems::kubernetes::netpol::{Direction, Peer, Policies, Port};
use crate::systems::kubernetes::selector::{self, Labels};
use crate::systems::kubernetes::{Json, Object, container, service};
use crate::words::join;

pub const API_SERVER: &str = "the API server";

pub struct Need<'a> {
    pub what: String,
    /// Each place that the traffic really goes to.
    pub probes: Vec<(Peer<'a>, Port)>,
    /// The names and addresses that a log may know it by.
    pub hosts: Vec<String>,
    peers: Vec<Value>,
    ports: BTreeSet<Port>,
    /// DNS works if UDP does, except for long answers.
    pub is_dns: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocked {
    No,
    /// Some of its addresses or ports, which the workload may never use.
    Partly,
    Wholly,
}

impl<'a> Need<'a> {
    fn new(what: impl Into<String>) -> Self {
        Self {
            what: what.into(),
            probes: Vec::new(),
            hosts: Vec::new(),
            peers: Vec::new(),
            ports: BTreeSet::new(),
            is_dns: false,
        }
    }

    pub fn blocked(&self, policies: &Policies, labels: &Labels) -> Blocked {
        let allowed = |(peer, port): &(Peer, Port)| policies.allow(Direction::Egress, labels, peer, port);
        if self.probes.iter().all(allowed) {
            Blocked::No
        } else if self.probes.iter().filter(|(_, port)| !self.is_dns || port.protocol == "UDP").any(allowed) {
            Blocked::Partly
        } else {
            Blocked::Wholly
        }
    }

    /// A NetworkPolicy egress rule. A need always has a peer and a port: an empty list would mean all.
    pub fn rule(&self) -> Value {
        let port = |port: &Port| json!({"protocol": port.protocol, "port": port.number.map_or(json!(port.name), Value::from)});
        let mut ports: Vec<Value> = self.ports.iter().map(port).collect();
        ports.sort_by_key(Value::to_string);
        ports.dedup();
        json!({"to": self.peers, "ports": ports})
    }

    pub fn uses_addresses(&self) -> bool {
        self.peers.iter().any(|peer| peer.has("ipBlock"))
    }

    /// "Service db on TCP 5432"
    pub fn describe(&self) -> String {
        let port = |port: &Port| {
            format!(
                "{} {}",
                port.protocol,
                port.number.map(|n| n.to_string()).or(port.name.clone()).unwrap_or_default()
            )
        };
        let addresses: Vec<&str> =
            self.peers.iter().filter_map(|peer| peer.opt("ipBlock.cidr")?.split('/').next()).collect();
        let at = if addresses.is_empty() { String::new() } else { format!(" at {}", join(addresses, ", ")) };
        format!("{}{at} on {}", self.what, join(self.ports.iter().map(port).collect::<BTreeSet<_>>(), ", "))
    }

    fn add(&mut self, peer: Peer<'a>, rule: Value, port: Port) {
        if !self.peers.contains(&rule) {
            self.peers.push(rule);
        }
        self.ports.insert(port.clone());
        self.probes.push((peer, port));
    }

    fn add_address(&mut self, ip: IpAddr, port: Port) {
        self.hosts.push(ip.to_string());
        self.add(Peer::Address(ip), json!({"ipBlock": {"cidr": ipnet::IpNet::from(ip).to_string()}}), port);
    }

    fn absorb(&mut self, other: Self) {
        self.probes.extend(other.probes);
        self.hosts.extend(other.hosts);
        self.peers.extend(other.peers);
        self.ports.extend(other.ports);
    }

    fn unless_empty(self) -> Option<Self> {
        (!self.probes.is_empty()).then_some(self)
    }
}

pub fn service<'a>(scene: &Scene<'a>, call: &Call<'a>) -> Option<Need<'a>> {
    let (service, home) = (call.service, call.service.namespace()?);
    if (home, service.name()) == ("default", "kubernetes") {
        return api_server(scene);
    }
    let mut need =
        Need::new(if home == scene.namespace { service.to_string() } else { format!("{service}.{home}") });
    need.hosts.push(service.name().to_owned());
    need.hosts.extend(service.opt("spec.clusterIP").filter(|ip| *ip != "None").map(str::to_owned));
    let wanted = service::pod_selector(service);
    if wanted.is_empty() {
        let named = |port: &Value| call.ports.iter().any(|called| called.text("name") == port.text("name"));
        add_endpoints(scene, &mut need, home, service.name(), named)?;
        return need.unless_empty();
    }
    let mut rule = json!({"podSelector": {"matchLabels": wanted}});
    if home != scene.namespace {
        rule["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": home}});
    }
    let namespace_labels = scene.view.get(&NAMESPACE.at(None, home))??.labels();
    let mut backends: Vec<&Value> =
        service::backends(scene.view, service)?.into_iter().map(|pod| &pod.json).collect();
    if backends.is_empty() && home == scene.namespace {
        let to_come = scene.cases.iter().filter(|case| selector::contains(&case.workload.labels(), &wanted));
        backends.extend(to_come.map(|case| case.workload.template()));
    }
    if backends.is_empty() {
        backends.push(&Value::Null);
    }
    for backend in backends {
        let ip = backend.text("status.podIP").parse().ok();
        need.hosts.extend(backend.opt("status.podIP").map(str::to_owned));
        let labels = if backend.is_null() { wanted.clone() } else { backend.map("metadata.labels") };
        for port in call.ports.iter().map(|port| service::target_port(port, backend.at("spec"))) {
            match ip.filter(|_| backend.is("spec.hostNetwork")) {
                Some(node) => need.add_address(node, port),
                None => {
                    let peer = Peer::Pod {
                        namespace: home,
                        namespace_labels: namespace_labels.clone(),
                        labels: labels.clone(),
                        ip,
                    };
                    need.add(peer, rule.clone(), port);
                }
            }
        }
    }
    need.unless_empty()
}

/// Policy sees the address that the `kubernetes` Service is rewritten to, not its cluster IP.
pub fn api_server<'a>(scene: &Scene<'a>) -> Option<Need<'a>> {
    let mut need = Need::new(API_SERVER);
    // A client in a Pod dials the Service's address, and logs that.
    let service =
        scene.view.optionally(|| scene.view.get(&SERVICE.at(Some("default"), "kubernetes"))).flatten();
    need.hosts.push("kubernetes".into());
    need.hosts.extend(service.and_then(|service| service.opt("spec.clusterIP")).map(str::to_owned));
    add_endpoints(scene, &mut need, "default", "kubernetes", |_| true)?;
    need.unless_empty()
}

fn add_endpoints(
    scene: &Scene,
    need: &mut Need,
    home: &str,
    service: &str,
    wanted: impl Fn(&Value) -> bool,
) -> Option<()> {
    for slice in scene.view.list_labelled(
        ENDPOINT_SLICE,
        Some(home),
        &format!("kubernetes.io/service-name={service}"),
    )? {
        let addresses = slice.items("endpoints").iter().flat_map(|endpoint| endpoint.strings("addresses"));
        for ip in addresses.filter_map(|address| address.parse().ok()) {
            for port in slice.items("ports").iter().filter(|port| wanted(port)) {
                need.add_address(
                    ip,
                    Port::numbered(port.opt("protocol").unwrap_or("TCP"), port.typed("port")?),
                );
            }
        }
    }
    Some(())
}

/// DNS as the cluster serves it to a Pod with this spec.
pub fn dns<'a>(scene: &Scene<'a>, spec: &Value) -> Option<Need<'a>> {
    let mut need = Need::new("DNS");
    let resolvers: Vec<&str> = match spec.text("dnsPolicy") {
        "None" => {
            let mut addresses = spec.strings("dnsConfig.nameservers");
            // Policy sees the Pods behind a cluster IP, and not the address itself.
            for own in scene.view.list_all(SERVICE)?.iter() {
                let Some(at) = addresses.iter().position(|address| *address == own.text("spec.clusterIP"))
                else {
                    continue;
                };
                addresses.remove(at);
                need.absorb(service(scene, &Call { service: own, ports: resolver::dns_ports(own) })?);
            }
            addresses
        }
        // The node's own resolver, which the API does not show.
        "Default" => return None,
        _ => {
            let resolver = resolver::find(scene.view, scene.site)?;
            let call = Call { service: resolver, ports: resolver::dns_ports(resolver) };
            let mut local = node_local_addresses(scene);
            need = service(scene, &call)?;
            if !local.is_empty() {
                // The cache answers first. The Pods stay in the rule, for plugins that redirect to them.
                need.probes.clear();
                local.push(call.service.text("spec.clusterIP"));
            }
            local
        }
    };
    for ip in resolvers.iter().filter_map(|address| address.parse().ok()) {
        for protocol in ["UDP", "TCP"] {
            need.add_address(ip, Port::numbered(protocol, 53));
        }
    }
    Need { what: "DNS".into(), is_dns: true, ..need }.unless_empty()
}

/// Whether the policies let everything out, so that it does not matter where the resolver is or on which port.
pub fn any_dns_is_allowed(policies: &Policies, labels: &Labels) -> bool {
    let any_pod =
        Peer::Pod { namespace: "", namespace_labels: Labels::new(), labels: Labels::new(), ip: None };
    let any_port = Port { number: None, name: None, protocol: "UDP".into() };
    [any_pod, Peer::Address(Ipv4Addr::UNSPECIFIED.into())]
        .iter()
        .all(|peer| policies.allow(Direction::Egress, labels, peer, &any_port))
}

/// Whether the policies let DNS out to where nearly every cluster has it. For when that cannot be read.
pub fn usual_dns_is_allowed(scene: &Scene, policies: &Policies, labels: &Labels) -> bool {
    let namespace = scene.site.dns.namespace.as_str();
    let namespace_labels = [("kubernetes.io/metadata.name", namespace)].into();
    let pods = Peer::Pod { namespace, namespace_labels, labels: [("k8s-app", "kube-dns")].into(), ip: None };
    policies.allow(Direction::Egress, labels, &pods, &Port::numbered("UDP", 53))
}

/// The DaemonSets that show how the cluster's network is built.
pub fn agents<'a>(scene: &Scene<'a>) -> &'a [Object] {
    let everywhere = scene.view.optionally(|| scene.view.list_all(DAEMON_SET));
    everywhere.or_else(|| scene.view.list(DAEMON_SET, &scene.site.dns.namespace)).unwrap_or_default()
}

/// NodeLocal DNS runs on the host network, where no selector reaches it.
fn node_local_addresses<'a>(scene: &Scene<'a>) -> Vec<&'a str> {
    let on_hosts =
        agents(scene).iter().map(|set| set.at("spec.template.spec")).filter(|spec| spec.is("hostNetwork"));
    let addresses = |each: &'a Value| {
        let argv = container::argv(each);
        let at = argv.iter().position(|word| word.trim_start_matches('-').starts_with("localip"))?;
        argv[at].split_once('=').map(|(_, value)| value).or(argv.get(at + 1).copied())
    };
    on_hosts.flat_map(container::all).filter_map(addresses).flat_map(|list| list.split(',')).collect()
}
