//! Who carries `karpenter.sh/do-not-disrupt`, by workload.

use std::collections::{BTreeMap, BTreeSet};

use super::spread::{Spread, chart, template};
use crate::checks::{caution, repair, replaceable};
use crate::plan::{Kind, ObjectRef};
use crate::site::{Selector, Site};
use crate::systems::kubernetes::karpenter::{self, DO_NOT_DISRUPT, POOL};
use crate::systems::kubernetes::kinds::{
    CRON_JOB, DAEMON_SET, DEPLOYMENT, NAMESPACE, NODE, REPLICA_SET, REPLICATION_CONTROLLER, STATEFUL_SET,
};
use crate::systems::kubernetes::{Json, Object, intent, pod};
use crate::systems::{Request, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// A controller replaces it with no loss.
    Strip,
    /// Its work or its data may be lost with it.
    Ask,
    Kept,
    /// The annotation is a duration that has yet to run out.
    Timed,
    /// The annotation holds nothing.
    Inert,
}

pub struct Group<'a> {
    pub workload: ObjectRef,
    pub fate: Fate,
    pub chart: Option<&'a str>,
    /// Why the annotation may be meant, beyond the kind of its workload.
    pub doubt: Option<String>,
    pub pods: Vec<&'a Object>,
}

pub struct Census<'a> {
    pub pods: usize,
    pub groups: Vec<Group<'a>>,
    /// Workloads whose new Pods would get the annotation.
    pub templates: Vec<&'a Object>,
    pub nodes: &'a [Object],
    /// The selectors of `--keep` that match no carrier.
    pub idle: Vec<&'a Selector>,
}

pub fn nodes_of<'a>(pods: impl IntoIterator<Item = &'a Object>) -> BTreeSet<&'a str> {
    pods.into_iter().filter_map(|pod| pod.opt("spec.nodeName")).collect()
}

fn is_owned_by(pod: &Object, kind: &Kind) -> bool {
    pod.controller().is_some_and(|owner| owner["kind"] == *kind.name)
}

/// Why the Pods of a workload that would replace them may need the annotation all the same.
fn why_meant(workload: &Object) -> Option<String> {
    // Only the metadata of a bare ReplicaSet is read.
    if !workload.has("spec") {
        return None;
    }
    let template = template(workload);
    if template["metadata"]["annotations"][DO_NOT_DISRUPT].is_null() {
        return Some(format!(
            "The template of {workload} does not have it, so someone or something has marked the running Pods."
        ));
    }
    if template["metadata"]["annotations"][caution::SAFE_TO_EVICT] == "false" {
        return Some(format!("Its Pods are also annotated {}: false.", caution::SAFE_TO_EVICT));
    }
    replaceable::unusual_spec(workload, template.at("spec"))
}

/// Asks again for what could have spared these Pods: the labels of their workloads, and whose their Nodes are.
pub fn read_what_spares(view: &View, pods: &[&Object]) {
    view.list_metadata(NODE, None);
    for kind in [REPLICA_SET, DAEMON_SET, REPLICATION_CONTROLLER] {
        if !pods.iter().any(|pod| is_owned_by(pod, &kind)) {
            continue;
        }
        if kind == REPLICA_SET {
            view.list_metadata(REPLICA_SET, view.namespace());
            view.objects(Request::list(DEPLOYMENT, view.namespace()));
        } else {
            view.objects(Request::list(kind, view.namespace()));
        }
    }
}

impl<'a> Census<'a> {
    pub fn take(view: &View<'a>, site: &Site, keep: &'a [Selector]) -> Option<Self> {
        let namespace = view.namespace();
        let nodes = view.list_metadata(NODE, None).unwrap_or_default();
        let all = view.brief_pods(namespace)?;
        let carriers: Vec<&Object> =
            all.iter().filter(|pod| pod.annotation(DO_NOT_DISRUPT).is_some()).collect();
        let mut census = Self {
            pods: all.len(),
            groups: Vec::new(),
            templates: Vec::new(),
            nodes,
            idle: keep.iter().collect(),
        };
        if carriers.is_empty() {
            return Some(census);
        }
        let mut kinds = vec![DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB];
        if carriers.iter().any(|pod| is_owned_by(pod, &REPLICATION_CONTROLLER)) {
            kinds.push(REPLICATION_CONTROLLER);
        }
        let workloads: Vec<&Object> = kinds
            .into_iter()
            .filter_map(|kind| view.objects(Request::list(kind, namespace)))
            .flatten()
            .collect();
        let sets = view.list_metadata(REPLICA_SET, namespace).unwrap_or_default();
        if namespace.is_none() && !view.is_scan() {
            // Each step looks at its Namespace for a freeze, and one list saves a read of each.
            view.optionally(|| view.list_all(NAMESPACE));
        }
        if view.is_awaiting() {
            return None;
        }
        let by_uid: BTreeMap<&str, &Object> =
            sets.iter().chain(workloads.iter().copied()).map(|it| (it.uid(), it)).collect();
        let is_kept = |labels: &BTreeMap<&str, &str>| {
            keep.iter().chain(&site.do_not_disrupt.keep).any(|selector| selector.matches(labels))
                || labels
                    .iter()
                    .any(|(key, value)| *value == "true" && site.do_not_disrupt.opt_in_label.matches(key))
        };
        // Karpenter disrupts only its own Nodes.
        let (theirs, others): (Vec<&Object>, Vec<&Object>) =
            nodes.iter().partition(|node| node.label(POOL).is_some());
        let unmanaged: BTreeSet<&str> =
            if theirs.is_empty() { BTreeSet::new() } else { others.iter().map(|node| node.name()).collect() };

        let mut groups = BTreeMap::<(ObjectRef, Fate), Group>::new();
        // A workload is judged once, however many Pods it has.
        let mut judged = BTreeMap::new();
        for pod in carriers {
            let parent = pod.controller();
            let grandparent = parent
                .and_then(|it| by_uid.get(it.text("uid")))
                .filter(|it| it.kind == REPLICA_SET)
                .and_then(|it| it.controller());
            let top = grandparent.or(parent);
            let workload = top.map_or(pod.reference(), |it| ObjectRef {
                kind: it.text("kind").into(),
                name: it.text("name").into(),
                ..pod.reference()
            });
            let owner = top.and_then(|it| by_uid.get(it.text("uid")));
            let labels = [pod.labels(), owner.map_or_else(|| pod.labels(), |it| it.labels())];
            census.idle.retain(|selector| !labels.iter().any(|it| selector.matches(it)));
            let (remark, by_template) = match owner {
                Some(owner) => judged
                    .entry(owner.uid())
                    .or_insert_with(|| (intent::stated(owner), why_meant(owner)))
                    .clone(),
                None => (None, None),
            };
            let doubt = remark.or_else(|| intent::stated(pod)).or(by_template);
            let fate = if !pod::is_active(pod)
                || !karpenter::holds_on(pod, view.now())
                || unmanaged.contains(pod.text("spec.nodeName"))
            {
                Fate::Inert
            } else if pod.annotation(DO_NOT_DISRUPT) != Some("true") {
                Fate::Timed
            } else if labels.iter().any(is_kept) {
                Fate::Kept
            } else if top.is_some_and(|top| {
                // The labels of any other owner of a ReplicaSet are not read, and it may have opted in.
                ["Deployment", "ReplicaSet", "ReplicationController", "DaemonSet"].contains(&top.text("kind"))
            }) && doubt.is_none()
            {
                Fate::Strip
            } else {
                Fate::Ask
            };
            let chart = chart(pod).or_else(|| chart(owner?));
            let group = Group { workload: workload.clone(), fate, chart, doubt, pods: Vec::new() };
            groups.entry((workload, fate)).or_insert(group).pods.push(pod);
        }
        census.groups = groups.into_values().collect();
        let spread = Spread::of(&workloads);
        let by_reference: BTreeMap<ObjectRef, &Object> =
            workloads.iter().map(|workload| (workload.reference(), *workload)).collect();
        // Few have one, and each group would search them all.
        let with_addresses: Vec<&Object> = workloads
            .iter()
            .copied()
            .filter(|workload| replaceable::addresses_in(workload).next().is_some())
            .collect();
        for group in census.groups.iter_mut().filter(|group| group.fate == Fate::Strip) {
            let Some(workload) = by_reference.get(&group.workload) else { continue };
            let reads = view.track();
            group.doubt = spread
                .why_chosen(workload)
                .or_else(|| replaceable::takes_on_jobs(workload, template(workload)))
                .or_else(|| replaceable::held_by_clients(view, workload, template(workload)))
                .or_else(|| replaceable::known_by_address(view, &group.pods, with_addresses.iter().copied()))
                .or_else(|| replaceable::work_in_hand(view, template(workload), &group.pods))
                .or_else(|| {
                    // Settings that a chart gives to all its workloads say nothing about one.
                    if spread.is_from_a_chart(workload) {
                        replaceable::logs_other_work(view, template(workload), &group.pods)
                    } else {
                        replaceable::unknown_work(view, template(workload), &group.pods)
                    }
                })
                .or_else(|| repair::unread(&reads.unanswered()));
            if group.doubt.is_some() {
                group.fate = Fate::Ask;
            }
        }
        let brings_it_back = |workload: &&Object| {
            let metadata = template(workload).at("metadata");
            metadata["annotations"][DO_NOT_DISRUPT] == "true"
                && ![metadata.map("labels"), workload.labels()].iter().any(is_kept)
        };
        census.templates = workloads.into_iter().filter(brings_it_back).collect();
        Some(census)
    }

    pub fn with(&self, fates: &[Fate]) -> impl Iterator<Item = &Group<'a>> {
        self.groups.iter().filter(move |group| fates.contains(&group.fate))
    }

    pub fn pods_with(&self, fates: &[Fate]) -> Vec<&'a Object> {
        self.with(fates).flat_map(|group| group.pods.iter().copied()).collect()
    }
}
