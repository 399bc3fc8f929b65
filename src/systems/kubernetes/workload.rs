//! Pods grouped under whatever runs them, and how many are missing.

use std::collections::BTreeMap;

use serde_json::Value;

use super::kinds::{DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, REPLICATION_CONTROLLER, STATEFUL_SET};
use super::selector::{self, Labels};
use super::{Json, Object, pod};
use crate::plan::{ObjectRef, Subject};
use crate::systems::View;

#[derive(Debug)]
pub struct Workload<'a> {
    pub id: ObjectRef,
    /// The Deployment, StatefulSet, DaemonSet, Job or bare ReplicaSet. For Pods that have no
    /// controller, one of another kind or one that could not be read, the first Pod.
    pub top: &'a Object,
    /// What creates the Pods: for a Deployment, its newest ReplicaSet.
    pub creator: &'a Object,
    pub pods: Vec<&'a Object>,
}

/// Every workload in the namespace.
///
/// A workload keeps its name when a list cannot be read. If its own object is unread, a Pod stands in as its
/// `top`, so that no check writes to a ReplicaSet which a Deployment would put back.
pub fn list<'a>(view: &View<'a>, namespace: &str) -> Vec<Workload<'a>> {
    let deployments = view.list(DEPLOYMENT, namespace);
    let sets = view.list(REPLICA_SET, namespace);
    let others = [STATEFUL_SET, DAEMON_SET, JOB, REPLICATION_CONTROLLER]
        .map(|kind| view.list(kind, namespace).unwrap_or_default());
    // Without the Pods, every controller would seem to be missing all of its own.
    let Some(pods) = view.list(POD, namespace) else { return Vec::new() };
    let owners = Owners {
        deployments: deployments.map(|all| all.iter().map(|each| (each.name(), each)).collect()),
        sets: sets.map(|all| all.iter().map(|set| (set.uid(), set)).collect()),
    };

    let mut by_deployment = BTreeMap::<&str, Vec<&Object>>::new();
    let mut by_owner = BTreeMap::<&str, Vec<&Object>>::new();
    for pod in pods {
        match owners.deployment_of_pod(pod) {
            Some(name) => by_deployment.entry(name).or_default().push(pod),
            None => {
                let owner = pod.controller().map_or(pod.uid(), |owner| owner.text("uid"));
                by_owner.entry(owner).or_default().push(pod);
            }
        }
    }
    let mut revisions = BTreeMap::<&str, Vec<&Object>>::new();
    let mut bare_sets = Vec::new();
    for set in sets.unwrap_or_default() {
        match owners.deployment_of_set(set) {
            Some(name) => revisions.entry(name).or_default().push(set),
            None => bare_sets.push(set),
        }
    }

    let mut workloads = Vec::new();
    for top in deployments.unwrap_or_default() {
        let revision =
            |set: &&Object| set.annotation("deployment.kubernetes.io/revision")?.parse::<u64>().ok();
        let own = revisions.remove(top.name()).unwrap_or_default();
        let creator = own.into_iter().max_by_key(revision).unwrap_or(top);
        let pods = by_deployment.remove(top.name()).unwrap_or_default();
        workloads.push(Workload { id: top.reference(), top, creator, pods });
    }
    for top in bare_sets.into_iter().chain(others.into_iter().flatten()) {
        let pods = by_owner.remove(top.uid()).unwrap_or_default();
        workloads.push(Workload { id: top.reference(), top, creator: top, pods });
    }
    for (name, pods) in by_deployment {
        let id = DEPLOYMENT.at(Some(namespace), name).reference();
        workloads.push(Workload { id, top: pods[0], creator: pods[0], pods });
    }
    for pods in by_owner.into_values() {
        let top = pods[0];
        let id = top.controller().map_or(top.reference(), |owner| ObjectRef {
            kind: owner.text("kind").to_owned(),
            namespace: Some(namespace.to_owned()),
            name: owner.text("name").to_owned(),
        });
        workloads.push(Workload { id, top, creator: top, pods });
    }
    // A manifest that was never on a cluster has no Pods, and is not failing for that.
    let is_on_paper = |workload: &Workload| view.is_manifests() && workload.top.created().is_none();
    if workloads.iter().any(is_on_paper) {
        view.cannot_see(
            "how the workloads are doing".into(),
            "the input has manifests without their status".into(),
        );
    }
    workloads.retain(|workload| !is_on_paper(workload));
    workloads.sort_by(|a, b| a.id.cmp(&b.id));
    workloads
}

/// Deployments by name and ReplicaSets by UID. `None` is a list that could not be read.
struct Owners<'a> {
    deployments: Option<BTreeMap<&'a str, &'a Object>>,
    sets: Option<BTreeMap<&'a str, &'a Object>>,
}

impl<'a> Owners<'a> {
    fn deployment_of_set(&self, set: &'a Object) -> Option<&'a str> {
        let owner = set.controller()?;
        let name = owner.text("name");
        let is_deployed = match &self.deployments {
            Some(all) => all.get(name).is_some_and(|deployment| owner["uid"] == deployment.uid()),
            None => owner["kind"] == *DEPLOYMENT.name,
        };
        is_deployed.then_some(name)
    }

    fn deployment_of_pod(&self, pod: &'a Object) -> Option<&'a str> {
        let owner = pod.controller().filter(|owner| owner["kind"] == *REPLICA_SET.name)?;
        if let Some(sets) = &self.sets {
            return self.deployment_of_set(sets.get(owner.text("uid"))?);
        }
        // A Deployment names each ReplicaSet after itself and the hash of the template.
        let (name, hash) = owner.text("name").rsplit_once('-')?;
        let is_deployed = match &self.deployments {
            Some(all) => all.get(name).is_some_and(|deployment| {
                selector::contains(&pod.labels(), &deployment.map("spec.selector.matchLabels"))
            }),
            None => pod.label("pod-template-hash") == Some(hash),
        };
        is_deployed.then_some(name)
    }
}

/// Whether the autoscaler sets this object's replicas.
pub fn scales(autoscaler: &Object, object: &Object) -> bool {
    let target = autoscaler.at("spec.scaleTargetRef");
    target["kind"] == *object.kind.name && target["name"] == object.name()
}

pub fn job_is_finished(job: &Object) -> bool {
    ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"].iter().any(|end| job.condition_is_true(end))
}

/// A queue keeps a Job suspended until it is its turn.
pub fn job_is_in_a_queue(job: &Object) -> bool {
    job.labels().keys().any(|key| key.ends_with("/queue-name")) || job.has("spec.managedBy")
}

pub fn job_failure(job: &Object) -> Option<&Value> {
    ["Failed", "FailureTarget"]
        .into_iter()
        .filter(|end| job.condition_is_true(end))
        .find_map(|end| job.condition(end))
}

impl<'a> Workload<'a> {
    pub fn is_job(&self) -> bool {
        self.top.kind == JOB
    }

    /// The `metadata` and `spec` of the Pods that it creates now.
    pub fn template(&self) -> &'a Value {
        if self.creator.kind == POD { self.creator } else { self.creator.at("spec.template") }
    }

    pub fn spec(&self) -> &'a Value {
        self.template().at("spec")
    }

    pub fn labels(&self) -> Labels<'a> {
        self.template().map("metadata.labels")
    }

    /// Its own labels and those of its Pods, which go first.
    pub fn all_labels(&self) -> Labels<'a> {
        let mut labels = self.top.labels();
        labels.extend(self.labels());
        labels
    }

    pub fn account(&self) -> Subject {
        super::rbac::account_of(self.id.namespace.as_deref().unwrap_or_default(), self.spec())
    }

    /// Whether the Pod is its creator's, and so for a Deployment of the current template.
    pub fn has_made(&self, pod: &Object) -> bool {
        if self.creator.kind == DEPLOYMENT {
            // Its ReplicaSets are unread, so this is known only of a rollout that is complete.
            let is_rolled_out = self.top.int("status.updatedReplicas") == self.top.int("status.replicas");
            return is_rolled_out && self.pods.iter().any(|own| own.uid() == pod.uid());
        }
        pod.controller().is_some_and(|owner| owner["uid"] == self.creator.uid())
    }

    /// Whether the Pod is of the current template.
    pub fn is_current(&self, pod: &Object) -> bool {
        match &self.top.kind {
            kind if *kind == STATEFUL_SET => {
                pod.label("controller-revision-hash") == self.top.opt("status.updateRevision")
            }
            kind if *kind == DAEMON_SET => {
                pod.label("pod-template-generation")
                    == self.top.annotation("deprecated.daemonset.template.generation")
            }
            _ => self.has_made(pod),
        }
    }

    /// Whether a pause or its strategy keeps old Pods on purpose.
    pub fn holds_its_rollout(&self) -> bool {
        self.top.is("spec.paused")
            || self.top.text("spec.updateStrategy.type") == "OnDelete"
            || self.top.int("spec.updateStrategy.rollingUpdate.partition") > Some(0)
    }

    /// Whether it wants Pods and gets none, since a paused Deployment makes no ReplicaSet.
    pub fn is_paused_with_no_pod(&self) -> bool {
        self.top.is("spec.paused")
            && self.creator.kind == DEPLOYMENT
            && self.top.int("spec.replicas") != Some(0)
            && self.top.int("status.replicas").unwrap_or(0) == 0
            && self.pods.is_empty()
            && !self.top.is_terminating()
    }

    pub fn active_pods(&self) -> impl Iterator<Item = &'a Object> {
        self.pods.iter().copied().filter(|pod| pod::is_active(pod))
    }

    /// How many Pods it wants and does not have. Suspension is not taken into account.
    pub fn missing(&self) -> usize {
        let creator = self.creator;
        if creator.is_terminating() || self.top.is_terminating() {
            return 0;
        }
        let int = |path| creator.int(path).unwrap_or(0);
        let own = |pod: &&Object| self.has_made(pod);
        let (wanted, present) = if creator.kind == REPLICA_SET || creator.kind == REPLICATION_CONTROLLER {
            (int("spec.replicas"), self.active_pods().filter(own).count())
        } else if creator.kind == STATEFUL_SET {
            (int("spec.replicas"), self.pods.len())
        } else if creator.kind == DAEMON_SET {
            (int("status.desiredNumberScheduled"), self.pods.len())
        } else if creator.kind == JOB && !job_is_finished(creator) {
            let parallel = creator.int("spec.parallelism").unwrap_or(1);
            let succeeded = self.pods.iter().filter(|pod| pod.text("status.phase") == "Succeeded").count();
            let done = int("status.succeeded").max(i64::try_from(succeeded).unwrap_or(i64::MAX));
            let left = creator
                .int("spec.completions")
                .map_or(if done > 0 { 0 } else { parallel }, |all| all.saturating_sub(done));
            (parallel.min(left), self.active_pods().count())
        } else {
            (0, 0)
        };
        usize::try_from(wanted).unwrap_or(0).saturating_sub(present)
    }

    /// An ordered StatefulSet does not ask for its next Pod until the others are Ready.
    pub fn waits_for_its_own_pod(&self) -> bool {
        self.top.kind == STATEFUL_SET
            && self.top.text("spec.podManagementPolicy") != "Parallel"
            && self.pods.iter().any(|pod| !pod::is_ready(pod))
    }

    /// How many extra Pods a rolling update runs at once.
    pub fn surge(&self) -> usize {
        if self.top.kind != DEPLOYMENT {
            return 0;
        }
        let replicas = usize::try_from(self.top.int("spec.replicas").unwrap_or(1)).unwrap_or(0);
        let surge = self.top.at("spec.strategy.rollingUpdate.maxSurge");
        let percent = surge.as_str().and_then(|text| text.strip_suffix('%')?.parse::<usize>().ok());
        let fixed = surge.as_u64().and_then(|pods| usize::try_from(pods).ok());
        percent
            .map(|percent| replicas.saturating_mul(percent).div_ceil(100))
            .or(fixed)
            .unwrap_or(0)
            .min(replicas)
    }
}
