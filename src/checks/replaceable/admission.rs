//! Whether the API server would take a new Pod in place of one that runs.

use serde_json::Value;

use crate::systems::kubernetes::kinds::{NAMESPACE, POD};
use crate::systems::kubernetes::{Json, Object, container, pod, quota};
use crate::systems::{Trial, View};
use crate::words::{excerpt, pattern};

/// Why the API server would refuse a Pod like this one. A policy may be newer than the Pods that run.
pub fn refusal(view: &View, template: &Value, pod: &Object) -> Option<String> {
    if view.is_scan() || !pod::is_ready(pod) {
        return None;
    }
    let mut sample = pod::sample(template);
    sample["metadata"]["ownerReferences"] = pod["metadata"]["ownerReferences"].clone();
    // A StatefulSet adds the volumes of its claims to its Pods only.
    if pod.controller().is_some_and(|owner| owner["kind"] == "StatefulSet") {
        let own = pod.items("spec.volumes").iter().filter(|volume| volume.has("persistentVolumeClaim"));
        let others =
            template.items("spec.volumes").iter().filter(|volume| !volume.has("persistentVolumeClaim"));
        sample["spec"]["volumes"] = own.chain(others).cloned().collect();
    }
    let target = POD.at(pod.namespace(), "triage-dry-run");
    let manifest = sample.to_string();
    let is_about_the_asker = pattern!(r"cannot (create resource|set \w+ )");
    let (verdict, has_failed) =
        view.noting_gaps(|| view.if_recorded(|| view.trial(&target, Trial::Create(manifest))));
    match verdict {
        None if has_failed => Some("The dry run of a new Pod got no answer.".to_owned()),
        Some(Ok(admitted)) => admitted_otherwise(template, admitted, pod),
        // The old Pod's share of a quota is free by then.
        Some(Err(reason)) if reason.contains("exceeded quota") && !is_overdrawn(reason) => None,
        Some(Err(reason)) if !is_about_the_asker.is_match(reason) => {
            Some(format!("A new Pod would be refused: {}", excerpt(reason)))
        }
        // Few who may evict Pods may also create them.
        Some(Err(_)) | None => {
            let namespace = view.optionally(|| view.get(&NAMESPACE.at(None, pod.namespace()?)))??;
            let level = namespace.label("pod-security.kubernetes.io/enforce")?;
            (level != "privileged").then(|| {
                format!("{namespace} enforces the level {level}, and no new Pod could be tried against it.")
            })
        }
    }
}

/// What admission would give a new Pod that neither its template nor the one that runs has.
fn admitted_otherwise(template: &Value, admitted: &Object, running: &Object) -> Option<String> {
    for new in container::all(admitted.at("spec")) {
        let name = new.text("name");
        let [declared, old] = [template.at("spec"), running.at("spec")]
            .map(|spec| container::all(spec).find(|each| each["name"] == name));
        if declared.is_none() && old.is_none() {
            return Some(format!(
                "A new Pod would be given container {name}, which {running} does not have."
            ));
        }
        for (resource, limit) in new.map("resources.limits") {
            let has_it = |each: &Value| each["resources"]["limits"][resource] == limit;
            if ![declared, old].into_iter().flatten().any(has_it) {
                return Some(format!(
                    "A new Pod would be given a limit of {limit} for {resource}, which {running} does not have."
                ));
            }
        }
    }
    None
}

/// Whether a quota's refusal shows more in use than it allows, as after it was lowered.
fn is_overdrawn(refusal: &str) -> bool {
    let Some(found) = pattern!(r"used: (\S+), limited: (\S+)").captures(refusal) else { return false };
    let limits = quota::parse_amounts(&found[2]);
    quota::parse_amounts(&found[1])
        .iter()
        .any(|(key, used)| limits.get(key).is_some_and(|limit| used > limit))
}
