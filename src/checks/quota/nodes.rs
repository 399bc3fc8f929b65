//! Whether a Pod that a higher quota would let in could run anywhere.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::demand::Demand;
use crate::checks::{Scene, symptoms};
use crate::systems::kubernetes::kinds::{NODE, POD};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object, pod};

/// Pods that ask for less than these between them, and for no particular Node, are taken to find one.
const LARGE: [(&str, &str); 2] = [("cpu", "2"), ("memory", "4Gi")];

/// A number of replicas may be mistyped, and to place more than this tells nothing new.
const MOST_PLACED: usize = 1000;

const APART: &str = "affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution";

/// The doubt about a demand for Pods that would stay Pending.
pub fn none_has_room(scene: &Scene, demand: &Demand) -> Option<String> {
    let spec = demand.pod.filter(|_| demand.count > 0)?;
    let wanted = demand.count.min(MOST_PLACED);
    let is_large = LARGE
        .iter()
        .any(|(resource, large)| Some(request(spec, resource) * wanted) >= Quantity::parse(large));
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
    let is_one_to_a_node = !host_ports(spec).is_empty() || keeps_its_distance(spec);
    let mut placed = 0;
    for node in nodes.iter().filter(|node| symptoms::suits(node, spec)) {
        let there = by_node.get(node.name()).map_or(&[][..], Vec::as_slice);
        if !there.iter().any(is_in_the_way) {
            placed += how_many_fit(spec, node, there, if is_one_to_a_node { 1 } else { wanted });
        }
        if placed >= wanted {
            return None;
        }
    }
    Some(match placed {
        0 => format!("No Node has room for a Pod of {}, so it may stay Pending.", demand.name),
        _ => format!(
            "The Nodes have room for only {placed} of the Pods that {} lacks, so some may stay Pending.",
            demand.name
        ),
    })
}

/// How many Pods of this spec, up to `most`, the Node has room for beside those that are `there`.
fn how_many_fit(spec: &Value, node: &Object, there: &[&Object], most: usize) -> usize {
    let allocatable = quota::amounts(node.at("status.allocatable"));
    let mut fewest = most;
    for (resource, _) in LARGE {
        let Some(room) = allocatable.get(resource) else { continue };
        let each = request(spec, resource);
        let mut taken = each;
        for pod in there {
            taken = taken + request(pod.at("spec"), resource);
        }
        let mut fitting = 0;
        while fitting < fewest && taken <= *room {
            fitting += 1;
            taken = taken + each;
        }
        fewest = fitting;
    }
    fewest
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
