//! Disruption budgets that keep Nodes from being drained, and why each does.

mod answers;
mod causes;
mod meant;
mod relax;
mod steps;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::Scene;
use crate::error::Result;
use crate::plan::{Exhibit, Finding, Plan};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::kinds::{DAEMON_SET, NODE, POD};
use crate::systems::kubernetes::{Json, Object, budget, pod};
use crate::words::{count, join};

pub const CHECK: &str = "pdb";

/// A budget and the Pods that it selects.
struct Budget<'a> {
    object: &'a Object,
    pods: Vec<&'a Object>,
    /// Other budgets that cover one of its running Pods too.
    rivals: Vec<&'a Object>,
    /// The Nodes with a Pod that it does not let be evicted.
    nodes: BTreeSet<&'a str>,
}

impl<'a> Budget<'a> {
    fn new(object: &'a Object, siblings: &[&'a Object], all: &'a [Object]) -> Self {
        let pods: Vec<&Object> = all.iter().filter(|pod| budget::covers(object, pod)).collect();
        // A drain leaves a DaemonSet's Pods where they are.
        let is_drained =
            |pod: &&&Object| pod.controller().is_none_or(|owner| owner["kind"] != *DAEMON_SET.name);
        let evicted: Vec<&Object> =
            pods.iter().filter(is_drained).copied().filter(|pod| budget::applies_to(pod)).collect();
        let is_rival = |other: &&Object| {
            other.uid() != object.uid() && evicted.iter().any(|pod| budget::covers(other, pod))
        };
        let rivals: Vec<&Object> = siblings.iter().copied().filter(is_rival).collect();
        let is_held = |pod: &&&Object| {
            rivals.iter().any(|other| budget::covers(other, pod))
                || (is_spent(object) && (pod::is_ready(pod) || !budget::frees_unhealthy(object)))
        };
        let nodes = evicted.iter().filter(is_held).filter_map(|pod| pod.opt("spec.nodeName")).collect();
        Self { object, pods, rivals, nodes }
    }

    fn status(&self, field: &str) -> i64 {
        self.object.at("status").int(field).unwrap_or(0)
    }

    /// "minAvailable 39"
    fn rule(&self) -> String {
        let set = ["minAvailable", "maxUnavailable"].map(|field| (field, &self.object.at("spec")[field]));
        join(
            set.iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(field, value)| format!("{field} {}", value.to_string().trim_matches('"'))),
            "",
        )
    }

    /// "PodDisruptionBudget web in shop pins 3 Nodes"
    fn pins(&self) -> String {
        format!(
            "{} in {} pins {}",
            self.object,
            self.object.namespace().unwrap_or_default(),
            count(self.nodes.len(), "Node")
        )
    }
}

/// The Nodes that it pins and that are to go: cordoned by a person, or tainted by an autoscaler.
fn draining<'a>(scene: &Scene, budget: &Budget<'a>) -> Vec<&'a str> {
    let taints = ["karpenter.sh/disrupted", "karpenter.sh/disruption", "ToBeDeletedByClusterAutoscaler"];
    let is_leaving = |name: &&str| {
        let Some(Some(node)) = scene.view.get(&NODE.at(None, name)) else { return false };
        node.is("spec.unschedulable")
            || node.is_terminating()
            || node.items("spec.taints").iter().any(|taint| taints.contains(&taint.text("key")))
    };
    budget.nodes.iter().copied().filter(is_leaving).collect()
}

fn is_spent(object: &Object) -> bool {
    object.int("status.disruptionsAllowed").unwrap_or(0) <= 0
}

/// `chosen` says which budgets to judge, and `answers` holds the values of `--repair`.
pub fn check(
    view: &View,
    site: &Site,
    all: &[Object],
    chosen: &dyn Fn(&Object) -> bool,
    answers: &[String],
) -> Result<Plan> {
    let mut by_namespace = BTreeMap::<&str, Vec<&Object>>::new();
    for object in all {
        by_namespace.entry(object.namespace().unwrap_or_default()).or_default().push(object);
    }
    let mut plan = Plan::default();
    let mut budgets = Vec::new();
    for (namespace, siblings) in &by_namespace {
        for object in siblings.iter().filter(|object| chosen(object)) {
            // A controller that cannot count the Pods never marks the spec as seen.
            let is_seen = object.has("status.observedGeneration") && budget::is_current(object);
            if !is_seen && budget::sync_failure(object).is_none() {
                view.cannot_see(
                    format!("judge {object} in {namespace}"),
                    "its status is behind its spec".into(),
                );
                continue;
            }
            // One that has room, and no other to overlap with, holds no Pod.
            let pods = if siblings.len() > 1 || is_spent(object) {
                view.list(POD, namespace)
            } else {
                Some(&[][..])
            };
            budgets.extend(pods.map(|pods| Budget::new(object, siblings, pods)));
        }
    }
    budgets.sort_by_key(|budget| Reverse(budget.nodes.len()));

    let mut answers = answers::Answers::new(answers, all);
    let mut scenes = BTreeMap::new();
    let mut rows = Vec::new();
    for budget in &budgets {
        let object = budget.object;
        let namespace = object.namespace().unwrap_or_default();
        let cause = if budget.nodes.is_empty() {
            relax::remind(budget, &mut plan);
            None
        } else {
            let scene = scenes.entry(namespace).or_insert_with(|| Scene::new(view, site, namespace));
            steps::plan(scene, budget, &mut plan, &mut answers)?
        };
        if let Some(cause) = cause {
            unowned(view, site, budget, &mut plan);
            let cells = [
                budget.nodes.len().to_string(),
                budget.status("disruptionsAllowed").to_string(),
                cause.to_owned(),
            ];
            rows.push([format!("{namespace}/{}", object.name())].into_iter().chain(cells).collect());
        }
        let figures = json!({"object": object.reference(), "allowed": budget.status("disruptionsAllowed"), "pinned_nodes": budget.nodes, "cause": cause});
        plan.detail("budgets", figures);
    }
    if !rows.is_empty() {
        let header = ["budget", "Nodes", "allowed", "cause"].map(str::to_owned).into();
        let title =
            format!("{} of {}, by the Nodes that they pin", rows.len(), count(budgets.len(), "budget"));
        plan.exhibits.push(Exhibit::Table { title, header, rows });
    }
    Ok(plan)
}

fn expiry<'a>(site: &Site, budget: &'a Object) -> Option<&'a str> {
    let mut marks = budget.labels().into_iter().chain(budget.map("metadata.annotations"));
    marks.find(|(key, _)| site.pdb.expiry.matches(key)).map(|(_, value)| value)
}

/// A budget that can freeze a fleet needs someone who answers for it.
fn unowned(view: &View, site: &Site, budget: &Budget, plan: &mut Plan) {
    let object = budget.object;
    let marks: Vec<_> = object.labels().into_iter().chain(object.map("metadata.annotations")).collect();
    let expiry = expiry(site, object);
    let is_past =
        |value: &&str| value.get(..10).and_then(|day| day.parse().ok()).is_some_and(|day| view.today() > day);
    let flaws = [
        (object.controller().is_none() && !marks.iter().any(|(key, _)| site.pdb.owner.matches(key)))
            .then(|| "names no owner".to_owned()),
        expiry.is_none().then(|| "has no expiry".to_owned()),
        expiry.filter(is_past).map(|day| format!("expired on {day}")),
    ];
    let flaws = join(flaws.into_iter().flatten(), " and ");
    if !flaws.is_empty() {
        let advice = "Annotate it with `owner` and `expires-at`, so that someone reviews it.";
        plan.find(
            Finding::warning("pdb-owner", object.reference(), format!("{object} {flaws}")).advice(advice),
        );
    }
}
