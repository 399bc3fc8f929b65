//! Whether a Pod that a higher quota would let in could run anywhere.

use std::collections::BTreeMap;

use serde_json::Value;

use super::demand::Demand;
use crate::checks::{Scene, symptoms};
use crate::systems::kubernetes::kinds::{NODE, POD};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object, pod};

/// A Pod that asks for less than these, and for no particular Node, is taken to find one.
const LARGE: [(&str, &str); 2] = [("cpu", "2"), ("memory", "4Gi")];

/// The doubt about a demand for Pods that would stay Pending.
pub fn none_has_room(scene: &Scene, demand: &Demand) -> Option<String> {
    let spec = demand.pod.filter(|_| demand.count > 0)?;
    let is_large =
        LARGE.iter().any(|(resource, large)| Some(request(spec, resource)) >= Quantity::parse(large));
    if !is_large && !spec.has("nodeSelector") && !spec.has("affinity.nodeAffinity") {
        return None;
    }
    let nodes = scene.view.if_recorded(|| scene.view.list_all(NODE))?;
    // Other namespaces' Pods are not counted, so a Node has this much room at most.
    let mut by_node = BTreeMap::<&str, Vec<&Object>>::new();
    for pod in scene.list(POD)?.iter().filter(|pod| pod::is_active(pod)) {
        by_node.entry(pod.text("spec.nodeName")).or_default().push(pod);
    }
    let has_room = |node: &Object| {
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
