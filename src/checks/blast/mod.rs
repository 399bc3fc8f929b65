//! What deleting an object would do. Nothing here plans a step.

mod reach;
mod tree;
mod users;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use reach::Reach;
use serde_json::json;

use super::finalizer::owner::{self, Owner};
use super::managers::{self, Sync};
use crate::plan::{Exhibit, Finding, ObjectRef, Plan, Propagation};
use crate::systems::View;
use crate::systems::kubernetes::fallout::volume_of;
use crate::systems::kubernetes::kinds::{CLAIM, NAMESPACE, NODE, POD, VOLUME};
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{count, sample};

pub fn check<'a>(view: &View<'a>, root: &'a Object, mode: Propagation) -> Plan {
    let mut plan = Plan { in_order: true, ..Plan::default() };
    let reach = Reach::of(view, root, mode == Propagation::Orphan);
    let deleted: Vec<ObjectRef> = reach.gone.iter().map(|it| it.object.reference()).collect();
    plan.exhibits
        .push(Exhibit::Tree { title: "What would be deleted".into(), lines: tree::lines(&reach.gone) });
    for (object, why) in &reach.spared {
        plan.leave_alone(object.reference(), format!("it survives: {why}"));
    }
    let homes: BTreeSet<&str> = reach.gone.iter().filter_map(|it| it.object.namespace()).collect();
    let pods: Vec<&Object> = homes.iter().flat_map(|home| view.list(POD, home).unwrap_or_default()).collect();
    let lost = volumes(view, &reach, &mut plan);
    let held = finalizers(view, &reach, &pods, &mut plan);
    users::report(view, &reach, &pods, &mut plan);
    return_of(view, &reach, root, &mut plan);

    let data = match lost.len() {
        0 => "No volume would lose its data".to_owned(),
        n => format!("{} would lose {} data", count(n, "volume"), if n == 1 { "its" } else { "their" }),
    };
    let unseen = if view.blind_spots().is_empty() { "" } else { ", as far as could be seen" };
    plan.summary = Some(format!(
        "Deleting {root} would take {} with it. {data}{unseen}.",
        count(deleted.len() - 1, "other object")
    ));
    let survivors = Vec::from_iter(plan.left_alone.iter().map(|it| &it.object));
    let details = json!({"cascade": format!("{mode:?}").to_lowercase(), "deleted": deleted, "survivors": survivors, "data_lost": lost, "held": held});
    plan.details = details.as_object().cloned().unwrap_or_default();
    plan
}

fn volumes(view: &View, reach: &Reach, plan: &mut Plan) -> Vec<ObjectRef> {
    let mut lost = Vec::new();
    let mut reached = BTreeMap::new();
    for object in reach.gone.iter().map(|gone| gone.object) {
        let volume = match &object.kind {
            kind if *kind == CLAIM => volume_of(view, object),
            kind if *kind == VOLUME => view.get(&object.address()).flatten(),
            _ => None,
        };
        reached.extend(volume.map(|volume| (volume.name(), volume)));
    }
    for volume in reached.into_values() {
        let claim =
            volume.opt("spec.claimRef.name").map_or(String::new(), |name| format!(", behind claim {name}"));
        match volume.text("spec.persistentVolumeReclaimPolicy") {
            "Retain" if reach.has(volume) => {}
            "Retain" => plan.leave_alone(
                volume.reference(),
                format!("it survives with its data{claim}: its reclaim policy is Retain"),
            ),
            policy => {
                let keep = format!(
                    r#"kubectl patch pv {} -p '{{"spec":{{"persistentVolumeReclaimPolicy":"Retain"}}}}'"#,
                    volume.name()
                );
                let finding =
                    Finding::warning("data", volume.reference(), format!("{volume} would lose its data"))
                        .evidence([format!(
                            "{}{claim}; its reclaim policy is {policy}",
                            volume.text("spec.capacity.storage")
                        )]);
                plan.find(finding.advice(format!("To keep the data, first run `{keep}`")));
                lost.push(volume.reference());
            }
        }
    }
    lost
}

/// The finalizers that would not go by themselves at once.
fn finalizers(view: &View, reach: &Reach, pods: &[&Object], plan: &mut Plan) -> Vec<serde_json::Value> {
    let mut holds = BTreeMap::<(&str, String), Vec<&Object>>::new();
    for object in reach.gone.iter().map(|it| it.object) {
        for name in object.finalizers() {
            let until = match name {
                "kubernetes.io/pvc-protection" => {
                    let mounts = |it: &&&Object| {
                        it.namespace() == object.namespace()
                            && pod::is_scheduled(it)
                            && pod::mounts_claim(it.at("spec"), object.name())
                    };
                    let staying: Vec<_> = pods.iter().filter(mounts).filter(|it| !reach.has(it)).collect();
                    (!staying.is_empty()).then(|| format!("until {} is gone", sample(staying)))
                }
                "kubernetes.io/pv-protection" => view.get(&object.address()).flatten().and_then(|volume| {
                    let stays =
                        reach.gone.iter().all(|it| it.object.uid() != volume.text("spec.claimRef.uid"));
                    (stays && volume.text("status.phase") == "Bound")
                        .then(|| format!("until claim {} is gone", volume.text("spec.claimRef.name")))
                }),
                "foregroundDeletion"
                | "orphan"
                | "batch.kubernetes.io/job-tracking"
                | "kubernetes.io/pv-controller" => None,
                _ => {
                    Some(match view.optionally(|| owner::find(view, object, name, owner::Logs::Neighbours)) {
                        Owner::Alive(it) => {
                            format!("until {it} has cleaned up, which may delete things outside the cluster")
                        }
                        Owner::Down(it) => format!("for as long as {it} is down"),
                        Owner::Barred(it) => format!("for as long as {it} may not write it"),
                        Owner::NotFound => "until its controller removes it, and none was found".to_owned(),
                        Owner::Outside(_) | Owner::Unnamed | Owner::Unknown => {
                            "until its controller removes it".to_owned()
                        }
                    })
                }
            };
            until.into_iter().for_each(|until| holds.entry((name, until)).or_default().push(object));
        }
    }
    let mut held = Vec::new();
    for ((name, until), objects) in holds {
        held.extend(objects.iter().map(|it| json!({"object": it.reference(), "finalizer": name})));
        let finding = Finding::warning(
            "held",
            objects[0].reference(),
            format!("Finalizer {name} would hold {}", sample(&objects)),
        )
        .evidence([until]);
        plan.find(finding.objects(objects.iter().map(|it| it.reference()).filter(|_| objects.len() > 1)));
    }
    held
}

fn return_of(view: &View, reach: &Reach, root: &Object, plan: &mut Plan) {
    let syncers = view
        .optionally(|| managers::synced_by(view, root))
        .into_iter()
        .filter(|it| !reach.has(it) && managers::syncs(it, root) == Sync::Always);
    if root.kind == NAMESPACE && ["default", "kube-system", "kube-public"].contains(&root.name()) {
        plan.find(Finding::warning(
            "refused",
            root.reference(),
            format!("The API server refuses to delete {root}"),
        ));
    }
    let is_standard = [("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")]
        .contains(&(&root.kind.name, root.name()));
    let controller = root.controller().map(|it| format!("{} {}", it.text("kind"), it.text("name")));
    if let Some(maker) = syncers
        .map(Object::to_string)
        .chain(controller)
        .chain(is_standard.then(|| "Kubernetes".to_owned()))
        .next()
    {
        plan.find(Finding::warning(
            "returns",
            root.reference(),
            format!("{maker} would make {root} again, or one like it"),
        ));
    }
    if root.kind == NODE {
        let summary = match root.label("karpenter.sh/nodepool") {
            Some(_) => format!("Karpenter would terminate the machine of {root}"),
            None => format!("{root} would not come back until its kubelet is restarted"),
        };
        plan.find(Finding::warning("node", root.reference(), summary));
    }
}
