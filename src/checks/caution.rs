//! The doubts that follow from a step's own writes, whichever check made it: a remark on what it changes or
//! lets start, a namespace under a freeze, and Pods that it replaces with the only copy of their data.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;

use super::set_apart::Peers;
use super::{repair, replaceable, symptoms};
use crate::plan::{Change, Condition, Finding, ObjectRef, Op, Path, Plan, Work, Write};
use crate::systems::View;
use crate::systems::kubernetes::karpenter::DO_NOT_DISRUPT;
use crate::systems::kubernetes::kinds::{
    self, CLAIM, CONFIG_MAP, DEPLOYMENT, JOB, NAMESPACE, POD, REPLICA_SET,
};
use crate::systems::kubernetes::{Json, Object, container, intent, pod, workload};
use crate::words::pattern;

pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

/// A Pod, its ReplicaSet or Job, and the Deployment or CronJob of that.
const OWNERS_FOLLOWED: usize = 3;

/// A Job that repeats work of less than this ago may have been created twice by mistake.
const RECENT_WORK: SignedDuration = SignedDuration::from_hours(24);

/// Makes an open decision of each step that the operator has not asked for, and whose writes leave a doubt.
pub fn review(view: &View, plan: &mut Plan) {
    if plan.steps.is_empty() {
        return;
    }
    // A check has read whatever it writes, and the workload above that.
    let by_uid: BTreeMap<&str, &Object> = view.already_read().map(|object| (object.uid(), object)).collect();
    let jobs: Vec<&Object> = by_uid
        .values()
        .copied()
        .filter(|object| {
            object.kind == JOB
                && (object.condition_is_true("Complete") || object.int("status.ready") > Some(0))
        })
        .collect();
    let is_a_workload = |object: &&Object| {
        object.has("spec.template") || object.has("spec.jobTemplate") || object.kind == POD
    };
    let workloads = by_uid.values().copied().filter(is_a_workload);
    let mut pods = BTreeMap::new();
    for pod in
        workloads.clone().filter(|object| object.kind == POD && object.text("status.phase") == "Running")
    {
        pods.extend(with_owners(&by_uid, pod).into_iter().map(|owner| (owner.reference(), pod)));
    }
    let peers = Peers::among(workloads.clone(), pods);
    let parked: BTreeMap<ObjectRef, String> = workloads
        .filter_map(|workload| {
            Some((
                workload.reference(),
                intent::held_back(workload).or_else(|| is_superfluous(view, workload, &jobs))?,
            ))
        })
        .collect();
    // A site may name its locks so, and one that is stale holds nothing back.
    let is_released = |map: &Object| {
        plan.steps.iter().any(|step| step.object == map.reference() && matches!(step.work, Work::Ready(_)))
    };
    let config_maps = by_uid.values().copied().filter(|object| object.kind == CONFIG_MAP);
    let freezes: Vec<&Object> =
        config_maps.filter(|map| intent::declares_a_freeze(map) && !is_released(map)).collect();
    for step in &mut plan.steps {
        let held_up = held_up_by(&plan.findings, &step.id);
        let cluster = step.cluster.as_ref();
        repair::reconsider(&mut step.work, |change| {
            let mut all = view.at(cluster, || Some(doubts(view, &by_uid, change))).unwrap_or_default();
            all.extend(freezes.iter().find_map(|freeze| under_a_freeze(freeze, change)));
            for &workload in held_up.iter().filter(|_| change.writes().next().is_some()) {
                let set_apart = || change.writes().find_map(|write| peers.doubt(view, write, workload));
                all.extend(
                    parked
                        .get(workload)
                        .cloned()
                        .or_else(|| peers.unread(workload))
                        .or_else(set_apart)
                        .or_else(|| peers.against_a_start(view, workload)),
                );
            }
            all
        });
    }
}

/// A step that lifts the freeze itself has doubts of its own.
fn under_a_freeze(freeze: &Object, change: &Change) -> Option<String> {
    let is_beside_it = |write: &Write| {
        write.target.namespace.as_deref() == freeze.namespace()
            && write.target != freeze.address()
            && !is_a_nudge(write)
    };
    change.writes().any(is_beside_it).then(|| format!("By {freeze}, the namespace may be closed to changes."))
}

/// The doubt about letting a Job start whose work one of the `jobs`, which run or are complete, has taken on.
fn is_superfluous(view: &View, waiting: &Object, jobs: &[&Object]) -> Option<String> {
    if waiting.kind != JOB || workload::job_is_finished(waiting) {
        return None;
    }
    let stands_in = |other: &&&Object| {
        // The runs of a CronJob are all alike, so one of them stands in for another only if it is the later.
        let ended = other.time("status.completionTime").filter(|_| waiting.controller().is_none());
        let has_just_ended =
            ended.is_some_and(|time| Some(time) >= waiting.created() || view.since(time) < RECENT_WORK);
        other.namespace() == waiting.namespace()
            && other.uid() != waiting.uid()
            && (other.created() > waiting.created() || has_just_ended)
            && symptoms::runs_the_same_but_for(waiting, other, names_the_run)
    };
    let other = jobs.iter().find(stands_in)?;
    Some(format!("{other} has taken on the same work as {waiting}, which would do it a second time."))
}

/// Such a variable says which pipeline made a Job, and not what it does.
fn names_the_run(variable: &str) -> bool {
    pattern!(
        "^(CI|GITHUB|GITLAB|JENKINS|BUILD|PIPELINE|TRACE|TRIGGER(ED)?)_|(^|_)(RUN|REQUEST|CORRELATION)_ID$"
    )
    .is_match(variable)
}

/// The objects whose trouble ends with the repair of this finding.
fn held_up_by<'p>(findings: &'p [Finding], id: &str) -> Vec<&'p ObjectRef> {
    let Some(own) = findings.iter().find(|finding| finding.id == id) else { return Vec::new() };
    let blocked = findings.iter().filter(|finding| own.blocks.contains(&finding.id));
    blocked.map(|finding| &finding.object).chain(&own.concerns).collect()
}

fn doubts(view: &View, by_uid: &BTreeMap<&str, &Object>, change: &Change) -> Vec<String> {
    let mut doubts = Vec::new();
    let mut namespaces = Vec::new();
    let mut evicted = BTreeMap::<&str, (&Object, Vec<&Object>)>::new();
    for write in change.writes().filter(|write| !is_a_nudge(write)) {
        if let Some(namespace) = write.target.namespace.as_deref()
            && !namespaces.contains(&namespace)
        {
            namespaces.push(namespace);
        }
        let Some(&object) = write.uid.as_deref().and_then(|uid| by_uid.get(uid)) else { continue };
        let lineage = with_owners(by_uid, object);
        doubts.extend(lineage.iter().rev().find_map(|each| intent::stated(each)));
        if object.kind != POD && matches!(write.op, Op::Patch(_) | Op::Recreate(_)) {
            doubts.extend(of_an_operator(object));
        }
        if object.kind == POD && matches!(write.op, Op::Evict | Op::Delete(_)) {
            doubts.extend(losses(&[object]));
            doubts.extend(takes_a_claim_along(view, &[object]));
            if let [_, creator, ..] = lineage[..] {
                evicted.entry(creator.uid()).or_insert((creator, Vec::new())).1.push(object);
            }
        } else if changes_the_template(write) {
            let is_its_pod = |each: &&Object| {
                each.kind == POD
                    && each.namespace() == object.namespace()
                    && with_owners(by_uid, each).iter().any(|owner| owner.uid() == object.uid())
            };
            let pods: Vec<&Object> = by_uid.values().copied().filter(is_its_pod).collect();
            let replaced = replaced(write, &pods);
            doubts.extend(data_losses(&replaced));
            doubts.extend(takes_a_claim_along(view, &replaced));
            doubts.extend(work_in_hand(view, object, &replaced));
        }
    }
    for (creator, pods) in evicted.into_values() {
        doubts.extend(work_in_hand(view, creator, &pods));
    }
    let reads = view.track();
    // Such as the ConfigMap that replaced Pods would read, which may be written ahead of its time.
    for condition in &change.requires {
        if let Condition::Has { target, .. } = condition {
            let relied_on = view.if_recorded(|| view.get(target)).flatten();
            doubts.extend(relied_on.filter(|object| object.namespace().is_some()).and_then(intent::stated));
        }
    }
    for name in namespaces {
        let namespace = view.if_recorded(|| view.get(&NAMESPACE.at(None, name))).flatten();
        doubts.extend(namespace.and_then(intent::held));
    }
    doubts.extend(repair::unread(&reads.unanswered()));
    doubts
}

/// A claim that has been deleted lasts only as long as a Pod mounts it.
fn takes_a_claim_along(view: &View, pods: &[&Object]) -> Option<String> {
    let reads = view.track();
    for pod in pods.iter().filter(|pod| pod::is_active(pod) && pod::is_scheduled(pod)) {
        for volume in pod.items("spec.volumes") {
            let Some(name) = volume.opt("persistentVolumeClaim.claimName") else { continue };
            let claim = view.if_recorded(|| view.get(&CLAIM.at(pod.namespace(), name))).flatten();
            if let Some(claim) = claim.filter(|claim| claim.is_terminating()) {
                return Some(format!("{claim} is being deleted, and would go with {pod}. So may its data."));
            }
        }
    }
    repair::unread(&reads.unanswered())
}

/// A Pod that keeps crashing has nothing in hand.
fn work_in_hand(view: &View, workload: &Object, pods: &[&Object]) -> Option<String> {
    let running: Vec<&Object> =
        pods.iter().copied().filter(|pod| pod::is_active(pod) && !pod::in_back_off(pod)).collect();
    let reads = view.track();
    replaceable::work_in_hand(view, workload.at("spec.template"), &running)
        .or_else(|| repair::unread(&reads.unanswered()))
}

/// An operator writes its own value back, and what it wrote is what someone asked of it.
fn of_an_operator(object: &Object) -> Option<String> {
    let owner = object.controller()?;
    let is_built_in = kinds::guess(owner.text("apiVersion"), owner.text("kind")).is_built_in();
    if is_built_in { None } else { intent::controlled(object) }
}

/// Such a write only makes a controller try again.
fn is_a_nudge(write: &Write) -> bool {
    matches!(write.edits(), [edit] if edit.path.0.last().is_some_and(|key| key == "triage/nudged"))
}

fn changes_the_template(write: &Write) -> bool {
    write.edits().iter().any(
        |edit| matches!(&edit.path.0[..], [spec, template, ..] if spec == "spec" && template == "template"),
    )
}

/// The Pods that a new template replaces. Those that have the edited values already stay, as in a rollback.
fn replaced<'a>(write: &Write, pods: &[&'a Object]) -> Vec<&'a Object> {
    let stays = |pod: &Object| {
        write.edits().iter().all(|edit| {
            let in_pod = Path(edit.path.0.iter().skip(2).cloned().collect());
            *in_pod.get(pod) == edit.to.shown()
        })
    };
    pods.iter().copied().filter(|pod| !stays(pod)).collect()
}

fn with_owners<'a>(by_uid: &BTreeMap<&str, &'a Object>, object: &'a Object) -> Vec<&'a Object> {
    let owner = |each: &&'a Object| {
        let reference = each.controller()?;
        if let Some(owner) = by_uid.get(reference.text("uid")) {
            return Some(*owner);
        }
        if reference["kind"] != *REPLICA_SET.name {
            return None;
        }
        // The ReplicaSet is unread. Its Deployment has named it after itself.
        let (name, _) = reference.text("name").rsplit_once('-')?;
        let deployment = DEPLOYMENT.at(each.namespace(), name);
        by_uid.values().copied().find(|other| other.kind == DEPLOYMENT && other.address() == deployment)
    };
    std::iter::successors(Some(object), owner).take(OWNERS_FOLLOWED).collect()
}

/// What speaks against evicting Pods that are at work: a mark that says not to, or data that only they have.
pub fn losses(victims: &[&Object]) -> Vec<String> {
    let is_marked = |victim: &&Object| {
        pod::is_ready(victim)
            && (safe_to_evict(victim) == Some("false") || victim.annotation(DO_NOT_DISRUPT) == Some("true"))
    };
    let mut doubts = data_losses(victims);
    if victims.iter().any(is_marked) {
        doubts.insert(0, "Its Pods are annotated as not to be evicted.".to_owned());
    }
    doubts
}

fn safe_to_evict(pod: &Object) -> Option<&str> {
    pod.annotation(SAFE_TO_EVICT)
}

/// What would be lost with those of the Pods that have been in service.
fn data_losses(victims: &[&Object]) -> Vec<String> {
    let mut doubts = Vec::new();
    for victim in victims {
        let has_served = pod::is_ready(victim) || pod::lost_readiness(victim).is_some();
        if has_served && pod::is_active(victim) && safe_to_evict(victim) != Some("true") {
            doubts.extend(kept_in_the_pod(victim.at("spec")));
        }
        let debuggers = victim.items("status.ephemeralContainerStatuses");
        if let Some(debugger) = debuggers.iter().find(|status| status.has("state.running")) {
            doubts.push(format!(
                "Someone is at work in {victim}: its debug container {} runs.",
                debugger.text("name")
            ));
        }
    }
    doubts
}

/// The doubt about letting a Pod of this spec be moved, if it or its data has to stay where it is.
pub fn tied_to_its_node(spec: &Value) -> Option<String> {
    if !spec["nodeSelector"]["kubernetes.io/hostname"].is_null() {
        return Some("Its Pods can run on one Node only.".into());
    }
    let is_written = |volume: &&Value| volume.has("hostPath") && container::any_may_write(spec, volume);
    let volume = spec.items("volumes").iter().find(is_written)?;
    Some(format!("What its Pods keep in {} stays on the Node.", volume.text("hostPath.path")))
}

/// The doubts about volumes that end with a Pod of this spec, and that do not look like scratch space.
pub fn kept_in_the_pod(spec: &Value) -> Vec<String> {
    let is_scratch = pattern!(
        r"(?i)\b(tmp|temp|caches?|scratch|shm|sock(et)?s?|secrets?|certs?|istio|conf(ig)?)\b|/(run|logs?)\b"
    );
    let is_data = pattern!(
        r"(?i)upload|spool|queue|outbox|session|record|export|pending|\b(wal|db|audit|state|data)\b"
    );
    let mut doubts = Vec::new();
    for volume in spec.items("volumes") {
        let noun = if volume.has("emptyDir") {
            "an emptyDir"
        } else if volume.has("ephemeral") {
            "an ephemeral volume"
        } else {
            continue;
        };
        let written_at = |container: &Value| {
            let mount =
                container.items("volumeMounts").iter().find(|mount| mount["name"] == volume["name"])?;
            (!mount.is("readOnly")).then(|| mount.text("mountPath").to_owned())
        };
        // What an init container fills, it fills again. One that only prepares the folder, or draws a key, brings no data back.
        let refills = |init: &Value| {
            let prepares = pattern!(r"\b(chown|chmod|mkdir)\b");
            let fills = pattern!(r"\b(cp|git|wget|curl|tar|rsync|envsubst)\b|>");
            let command = container::argv(init).join(" ");
            let draws_a_key = pattern!(r"/dev/u?random|openssl (gen|rand)|keygen|uuidgen").is_match(&command);
            written_at(init).is_some()
                && !draws_a_key
                && (fills.is_match(&command) || !prepares.is_match(&command))
        };
        if spec.items("initContainers").iter().any(refills) {
            continue;
        }
        let mut paths = spec.items("containers").iter().filter_map(written_at);
        if let Some(path) = paths
            .find(|path| !is_scratch.is_match(path) || (is_data.is_match(path) && !path.contains("istio")))
        {
            doubts.push(format!("What its Pods keep in {path} is in {noun}, and would be lost."));
        }
    }
    doubts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::repair::{Basis, Motive, Repair};
    use crate::plan::{Risk, Step, Target, Work};
    use crate::systems::kubernetes::Objects;
    use crate::systems::kubernetes::kinds::SERVICE;
    use crate::systems::{Answer, Request, Snapshot};

    fn asks(namespace: Value, motive: Motive, basis: Basis) -> bool {
        let mut snapshot = Snapshot::new(Target::default());
        let answer = Answer::Objects(Objects::new(NAMESPACE, vec![json!({"metadata": namespace})]));
        snapshot.reads.insert(Request::Get(NAMESPACE.at(None, "shop")), answer);
        let service =
            Object::new(SERVICE, json!({"metadata": {"name": "web", "namespace": "shop", "uid": "1"}}));
        let change =
            Change::new(Risk::Reversible, [service.patch([service.edit(&["spec", "type"], "ClusterIP")])]);
        let mut plan = Plan::default();
        plan.add_step(Step::new("", service.reference(), "", Repair::only(motive, change, basis).decide()));
        review(&View::new(&snapshot), &mut plan);
        matches!(plan.steps[0].work, Work::Open(_))
    }

    #[test]
    fn in_a_frozen_namespace_only_what_the_operator_has_asked_for_runs_unattended() {
        let frozen =
            || json!({"name": "shop", "annotations": {"example.com/state": "change freeze until Monday"}});
        assert!(asks(frozen(), Motive::Failure, Basis::Reference));
        assert!(!asks(frozen(), Motive::Failure, Basis::Operator));
        assert!(!asks(frozen(), Motive::Requested, Basis::Reference));
        assert!(!asks(json!({"name": "shop"}), Motive::Failure, Basis::Reference));
    }
}
