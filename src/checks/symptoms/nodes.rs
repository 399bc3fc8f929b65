//! The Nodes that would take an unschedulable Pod, if they were in service.

use serde_json::{Value, json};

use crate::checks::Scene;
use crate::checks::scene::Case;
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::NODE;
use crate::systems::kubernetes::pod::Trouble;
use crate::systems::kubernetes::{Json, Object, selector};
use crate::words::{excerpt, pattern, quote};

#[derive(Default)]
pub struct Withdrawn {
    /// One for each Node.
    pub faults: Vec<Finding>,
    /// The Nodes account for all that is wrong with the workload.
    pub explain_it: bool,
}

pub fn withdrawn(scene: &Scene, case: &Case) -> Withdrawn {
    let Some((pod, _)) = case.failing.iter().find(|(_, problem)| problem.trouble == Trouble::Unschedulable)
    else {
        return Withdrawn::default();
    };
    let message = pod.condition("PodScheduled").map_or("", |condition| condition.text("message"));
    if !pattern!(r"were unschedulable|node\.kubernetes\.io/|untolerated taint\(s\)").is_match(message) {
        return Withdrawn::default();
    }
    let nodes = scene.view.list_all(NODE).unwrap_or_default();
    let faults: Vec<Finding> =
        nodes.iter().filter(|node| suits(node, pod.at("spec"))).filter_map(out_of_service).collect();
    // Where other Nodes lack the room, these may lack it too.
    let explain_it = !faults.is_empty()
        && !message.contains("Insufficient")
        && case
            .failing
            .iter()
            .all(|(_, problem)| matches!(problem.trouble, Trouble::Unschedulable | Trouble::Starting));
    Withdrawn { faults, explain_it }
}

fn out_of_service(node: &Object) -> Option<Finding> {
    if let Some(ready) = node.condition("Ready").filter(|ready| ready["status"] != "True") {
        let finding = Finding::fault("node", node.reference(), format!("{node} is not Ready"));
        return Some(
            finding.evidence(ready.opt("message").map(excerpt)).advice("Bring it back, or add a Node."),
        );
    }
    if !node.is("spec.unschedulable") {
        return None;
    }
    Some(Finding::fault("node", node.reference(), format!("{node} is cordoned")).advice(format!(
        "Pods wait that no other Node can take. If its maintenance is over, run `kubectl uncordon {}`; if not, add a Node.",
        quote(node.name())
    )))
}

/// Whether the selector, affinity and tolerations in a Pod's spec admit the Node. The taints of a Node's state do not count.
pub fn suits(node: &Object, spec: &Value) -> bool {
    let labels = node.labels();
    let terms =
        spec.items("affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms");
    let meets = |term: &Value| {
        let wanted = serde_json::from_value(json!({"matchExpressions": term["matchExpressions"]}));
        wanted.is_ok_and(|wanted| selector::matches(&wanted, &labels))
    };
    let repels = |taint: &Value| {
        taint["effect"] != "PreferNoSchedule"
            && !taint.text("key").starts_with("node.kubernetes.io/")
            && !spec.items("tolerations").iter().any(|toleration| tolerates(toleration, taint))
    };
    selector::contains(&labels, &spec.map("nodeSelector"))
        && (terms.is_empty() || terms.iter().any(meets))
        && !node.items("spec.taints").iter().any(repels)
}

fn tolerates(toleration: &Value, taint: &Value) -> bool {
    let covers = |field| toleration.text(field).is_empty() || toleration.text(field) == taint.text(field);
    covers("key")
        && covers("effect")
        && (toleration["operator"] == "Exists" || toleration.text("value") == taint.text("value"))
}
