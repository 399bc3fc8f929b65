//! What a set of NetworkPolicies allows: the union of the rules of those that select a Pod.

use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::api::networking::v1::{IPBlock, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::selector::{self, Labels};
use super::{Json, Object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ingress,
    Egress,
}

/// One end of a connection.
#[derive(Clone, Debug)]
pub enum Peer<'a> {
    Pod {
        namespace: &'a str,
        namespace_labels: Labels<'a>,
        labels: Labels<'a>,
        ip: Option<IpAddr>,
    },
    /// Something that no selector can match: a node, a host-network Pod, an outside host.
    Address(IpAddr),
}

/// The destination's port, after any Service has been rewritten away.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Port {
    /// Unknown for a named port while the destination has no Pod.
    pub number: Option<i32>,
    pub name: Option<String>,
    pub protocol: String,
}

impl Port {
    pub fn numbered(protocol: &str, number: i32) -> Self {
        Self { number: Some(number), name: None, protocol: protocol.to_owned() }
    }
}

pub struct Policy<'a> {
    pub object: &'a Object,
    pub spec: NetworkPolicySpec,
}

impl Policy<'_> {
    /// Without `policyTypes`, a policy restricts ingress, and egress only if it has egress rules.
    fn restricts(&self, direction: Direction) -> bool {
        match (self.spec.policy_types.as_deref(), direction) {
            (None | Some([]), Direction::Ingress) => true,
            (None | Some([]), Direction::Egress) => {
                self.spec.egress.as_ref().is_some_and(|rules| !rules.is_empty())
            }
            (Some(types), Direction::Ingress) => types.iter().any(|kind| kind == "Ingress"),
            (Some(types), Direction::Egress) => types.iter().any(|kind| kind == "Egress"),
        }
    }

    fn allows(&self, direction: Direction, other: &Peer, port: &Port) -> bool {
        let home = self.object.namespace().unwrap_or_default();
        let rule = |peers: &Option<Vec<NetworkPolicyPeer>>, ports: &Option<Vec<NetworkPolicyPort>>| {
            any_or_empty(peers, |peer| peer_matches(peer, home, other))
                && any_or_empty(ports, |entry| port_matches(entry, port))
        };
        match direction {
            Direction::Ingress => {
                self.spec.ingress.iter().flatten().any(|each| rule(&each.from, &each.ports))
            }
            Direction::Egress => self.spec.egress.iter().flatten().any(|each| rule(&each.to, &each.ports)),
        }
    }
}

impl Policy<'_> {
    /// Whether it is for some of the namespace's Pods, and not for all.
    pub fn picks_some(&self) -> bool {
        let selector = self.object.at("spec.podSelector");
        !selector.map("matchLabels").is_empty() || !selector.items("matchExpressions").is_empty()
    }

    /// Whether an egress rule names the peer, on whichever port.
    pub fn names(&self, other: &Peer) -> bool {
        let home = self.object.namespace().unwrap_or_default();
        let mut peers = self.spec.egress.iter().flatten().flat_map(|rule| rule.to.iter().flatten());
        peers.any(|peer| peer_matches(peer, home, other))
    }

    /// Whether an egress rule would take in the peer, but for a term that leaves it out.
    pub fn leaves_out(&self, other: &Peer) -> bool {
        let home = self.object.namespace().unwrap_or_default();
        let mut peers = self.spec.egress.iter().flatten().flat_map(|rule| rule.to.iter().flatten());
        peers.any(|peer| {
            !peer_matches(peer, home, other) && peer_matches(&without_exceptions(peer), home, other)
        })
    }
}

fn drop_exceptions(selector: &mut LabelSelector) {
    if let Some(terms) = &mut selector.match_expressions {
        terms.retain(|term| !["NotIn", "DoesNotExist"].contains(&term.operator.as_str()));
    }
}

fn without_exceptions(peer: &NetworkPolicyPeer) -> NetworkPolicyPeer {
    let mut peer = peer.clone();
    for selector in [&mut peer.pod_selector, &mut peer.namespace_selector].into_iter().flatten() {
        drop_exceptions(selector);
    }
    // A rule for the internet excepts whole private ranges, which says nothing about any one host in them.
    if let Some(exceptions) = peer.ip_block.as_mut().and_then(|block| block.except.as_mut()) {
        exceptions.retain(|cidr| {
            cidr.parse::<IpNet>().is_ok_and(|net| net.max_prefix_len() - net.prefix_len() > 12)
        });
    }
    peer
}

/// The policies of one namespace.
pub struct Policies<'a>(Vec<Policy<'a>>);

impl<'a> Policies<'a> {
    pub fn new(objects: &'a [Object]) -> Self {
        Self(
            objects
                .iter()
                .filter_map(|object| Some(Policy { object, spec: object.typed("spec")? }))
                .collect(),
        )
    }

    /// The policies that restrict a Pod with these labels. With none, everything is allowed.
    pub fn isolating(&self, direction: Direction, labels: &Labels) -> Vec<&Policy<'a>> {
        let selects =
            |policy: &Policy| policy.spec.pod_selector.iter().all(|wanted| selector::matches(wanted, labels));
        self.0.iter().filter(|policy| policy.restricts(direction) && selects(policy)).collect()
    }

    /// The policies that allow some egress, and that would be for these Pods but for a term that leaves them out.
    pub fn passing_over(&self, labels: &Labels) -> Vec<&Policy<'a>> {
        let passes_over = |policy: &&Policy| {
            let Some(wanted) = &policy.spec.pod_selector else { return false };
            let mut wider = wanted.clone();
            drop_exceptions(&mut wider);
            policy.spec.egress.as_ref().is_some_and(|rules| !rules.is_empty())
                && !selector::matches(wanted, labels)
                && selector::matches(&wider, labels)
        };
        self.0.iter().filter(passes_over).collect()
    }

    /// The policies that name this destination in a rule of egress, whichever Pods they are for.
    pub fn opening_to(&self, other: &Peer, port: &Port) -> Vec<&Policy<'a>> {
        let names_peers = |policy: &Policy| policy.spec.egress.iter().flatten().any(|rule| rule.to.is_some());
        self.0
            .iter()
            .filter(|policy| names_peers(policy) && policy.allows(Direction::Egress, other, port))
            .collect()
    }

    /// Whether a rule for these Pods admits addresses, as opposed to only Pods.
    pub fn may_allow_addresses(&self, direction: Direction, labels: &Labels) -> bool {
        let by_address =
            |peers: &Option<Vec<NetworkPolicyPeer>>| any_or_empty(peers, |peer| peer.ip_block.is_some());
        self.isolating(direction, labels).iter().any(|policy| match direction {
            Direction::Ingress => policy.spec.ingress.iter().flatten().any(|rule| by_address(&rule.from)),
            Direction::Egress => policy.spec.egress.iter().flatten().any(|rule| by_address(&rule.to)),
        })
    }

    pub fn allow(&self, direction: Direction, labels: &Labels, other: &Peer, port: &Port) -> bool {
        let isolating = self.isolating(direction, labels);
        isolating.is_empty() || isolating.iter().any(|policy| policy.allows(direction, other, port))
    }
}

fn any_or_empty<T>(entries: &Option<Vec<T>>, test: impl Fn(&T) -> bool) -> bool {
    entries.as_ref().is_none_or(|entries| entries.is_empty() || entries.iter().any(test))
}

fn peer_matches(rule: &NetworkPolicyPeer, home: &str, peer: &Peer) -> bool {
    match (peer, &rule.ip_block) {
        (Peer::Address(ip) | Peer::Pod { ip: Some(ip), .. }, Some(block)) => block_contains(block, *ip),
        (Peer::Pod { namespace, namespace_labels, labels, .. }, None) => {
            let in_scope = match &rule.namespace_selector {
                Some(wanted) => selector::matches(wanted, namespace_labels),
                None => *namespace == home,
            };
            in_scope && rule.pod_selector.iter().all(|wanted| selector::matches(wanted, labels))
        }
        _ => false,
    }
}

fn block_contains(block: &IPBlock, ip: IpAddr) -> bool {
    let contains = |cidr: &String| cidr.parse::<IpNet>().is_ok_and(|net| net.contains(&ip));
    contains(&block.cidr) && !block.except.iter().flatten().any(contains)
}

fn port_matches(entry: &NetworkPolicyPort, port: &Port) -> bool {
    entry.protocol.as_deref().unwrap_or("TCP") == port.protocol
        && match &entry.port {
            None => true,
            Some(IntOrString::String(name)) => port.name.as_ref() == Some(name),
            Some(IntOrString::Int(first)) => port
                .number
                .is_some_and(|number| (*first..=entry.end_port.unwrap_or(*first)).contains(&number)),
        }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::systems::kubernetes::kinds::NETWORK_POLICY;

    fn allowed(specs: &[Value], to: &Peer, port: &Port) -> bool {
        let policy = |spec: &Value| {
            Object::new(NETWORK_POLICY, json!({"metadata": {"namespace": "home"}, "spec": spec}))
        };
        let objects: Vec<Object> = specs.iter().map(policy).collect();
        Policies::new(&objects).allow(Direction::Egress, &[("app", "a")].into(), to, port)
    }

    fn pod<'a>(namespace: &'a str, app: &'a str) -> Peer<'a> {
        let (namespace_labels, labels) = ([("name", namespace)].into(), [("app", app)].into());
        Peer::Pod { namespace, namespace_labels, labels, ip: None }
    }

    fn egress(rules: Value) -> Value {
        json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": rules})
    }

    #[test]
    fn the_documented_corner_cases_hold() {
        let (db, tcp) = (pod("data", "db"), Port::numbered("TCP", 5432));
        let (namespace, app) =
            (json!({"matchLabels": {"name": "data"}}), json!({"matchLabels": {"app": "web"}}));
        assert!(allowed(&[json!({"podSelector": {}, "egress": []})], &db, &tcp), "no policyTypes");
        assert!(!allowed(&[egress(json!([]))], &db, &tcp));
        assert!(allowed(&[egress(json!([{"to": [], "ports": []}]))], &db, &tcp), "empty means all");
        assert!(!allowed(&[egress(json!([{"to": [{"podSelector": {}}]}]))], &db, &tcp), "own namespace only");
        assert!(!allowed(
            &[egress(json!([{"to": [{"namespaceSelector": namespace, "podSelector": app}]}]))],
            &db,
            &tcp
        ));
        assert!(allowed(
            &[egress(json!([{"to": [{"namespaceSelector": namespace}, {"podSelector": app}]}]))],
            &db,
            &tcp
        ));
        assert!(
            !allowed(&[egress(json!([{"ports": [{"port": 53}]}]))], &db, &Port::numbered("UDP", 53)),
            "TCP by default"
        );
        assert!(allowed(&[egress(json!([{"ports": [{"port": 5000, "endPort": 6000}]}]))], &db, &tcp));
        let node = Peer::Address("10.0.0.1".parse().unwrap());
        assert!(
            !allowed(&[egress(json!([{"to": [{"namespaceSelector": {}}]}]))], &node, &tcp),
            "selectors miss nodes"
        );
        let block =
            |except: &str| egress(json!([{"to": [{"ipBlock": {"cidr": "10.0.0.0/8", "except": [except]}}]}]));
        assert!(
            allowed(&[block("10.1.0.0/16")], &node, &tcp) && !allowed(&[block("10.0.0.0/24")], &node, &tcp)
        );
    }

    fn spec() -> impl Strategy<Value = Value> {
        prop::collection::vec(("a|b", "home|data", 1..3), 0..3).prop_map(|rules| {
            let rule = |(app, namespace, port)| {
                let peer = json!({"podSelector": {"matchLabels": {"app": app}}, "namespaceSelector": {"matchLabels": {"name": namespace}}});
                json!({"to": [peer], "ports": [{"port": port}]})
            };
            egress(rules.into_iter().map(rule).collect())
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn policies_are_a_union(specs in prop::collection::vec(spec(), 1..4), app in "a|b", namespace in "home|data", port in 1..3) {
            let (to, port) = (pod(&namespace, &app), Port::numbered("TCP", port));
            let any_alone = specs.iter().any(|spec| allowed(std::slice::from_ref(spec), &to, &port));
            prop_assert_eq!(allowed(&specs, &to, &port), any_alone);
        }
    }
}
