//! Whether a Pod that a higher quota would let in could run anywhere.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::demand::Demand;
use crate::checks::{Scene, symptoms};
use crate::systems::kubernetes::kinds::{NODE, POD};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object, pod};

/// A Pod that asks for less than these, and for no particular Node, is taken to find one.
const LARGE: [(&str, &str); 2] = [("cpu", "2"), ("memory", "4Gi")];

const APART: &str = "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";

/// The doubt about a demand for Pods that would stay Pending.
pub fn none_has_room(scene: &Scene, demand: &Demand) -> Option<String> {
    let spec = demand.pod.filter(|_| demand.count > 0)?;
    let is_large =
        LARGE.iter().any(|(resource, large)| Some(request(spec, resource)) >= Quantity::parse(large));
    let is_choosy = spec.has("nodeSelector") || spec.has("affinity.nodeAffinity");
    if !is_large && !is_choosy && host_ports(spec).is_empty() && !keeps_its_distance(spec) {
        return None;
    }
    let nodes = scene.view.if_recorded(|| scene.view.list_all(NODE))?;
    // Other namespaces' Pods are not counted, so a Node has this much room at most.
    let mut by_node = BTreeMap::<&str, Vec<&Object>>::new();
    for pod in scene.list(POD)?.iter().filter(|pod| pod::is_active(pod)) {
        by_node.entry(pod.text("spec.nodeName")).or_default().push(pod);
    }
    let is_in_the_way = |pod: &&Object| {
        let theirs = pod.at("spec");
        !host_ports(spec).is_disjoint(&host_ports(theirs))
            || (keeps_its_distance(spec) && theirs.at(APART) == spec.at(APART))
    };
    let has_room = |node: &Object| {
        if by_node.get(node.name()).into_iter().flatten().any(is_in_the_way) {
            return false;
        }
        LARGE.iter().all(|(resource, _)| {
            let mut wanted = request(spec, resource);
            for pod in by_node.get(node.name()).into_iter().flatten() {
                wanted = wanted + request(pod.at("spec"), resource);
            }
            quota::amounts(node.at("status.allocatable")).get(*resource).is_none_or(|room| wanted <= *room)
        })
    };
    (!nodes.iter().any(|node| symptoms::suits(node, spec) && has_room(node)))
        .then(|| format!("No Node has room for a Pod of {}, so it may stay Pending.", demand.name))
}

fn request(spec: &Value, resource: &str) -> Quantity {
    quota::pod_usage(spec, &Usage::new()).get(resource).copied().unwrap_or_default()
}

fn keeps_its_distance(spec: &Value) -> bool {
    !spec.items(APART).is_empty()
}

fn host_ports(spec: &Value) -> BTreeSet<i64> {
    let field = if spec.is("hostNetwork") { "containerPort" } else { "hostPort" };
    let ports = spec.items("containers").iter().flat_map(|each| each.items("ports"));
    ports.filter_map(|port| port.int(field)).collect()
}
