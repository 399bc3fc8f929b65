//! Dry runs on the objects that a webhook really gates. A backend may fail on what a made-up one lacks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::hook::Hook;
use super::samples::NAME;
use crate::plan::{Address, Kind};
use crate::systems::kubernetes::kinds::{
    AUTOSCALER, CONFIG_MAP, CRON_JOB, DAEMON_SET, DEPLOYMENT, INGRESS, JOB, NETWORK_POLICY, POD, SECRET,
    SERVICE, STATEFUL_SET,
};
use crate::systems::kubernetes::selector::Labels;
use crate::systems::kubernetes::{Json, Object, pod, webhook};
use crate::systems::{Trial, View};

const MOST_OF_A_KIND: usize = 8;

/// Each with the words that name it in a sentence.
pub fn trials(view: &View, hook: Hook) -> Vec<(String, Trial, Address)> {
    let mut trials = Vec::new();
    for kind in [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB, SERVICE, INGRESS] {
        for object in gated(view, hook, &kind, ("UPDATE", &kind.resource()), Object::labels) {
            trials.push((format!("a change to {object}"), Trial::Touch, object.address()));
        }
    }
    for object in [CONFIG_MAP, SECRET].iter().flat_map(|kind| largest(view, hook, kind)) {
        trials.push((format!("a change to {object}"), Trial::Touch, object.address()));
    }
    for (kind, part, patch) in changes() {
        let mut changeable = nearby(view, hook, &kind);
        changeable.retain(|object| !object.is("immutable"));
        changeable.sort_by_key(|object| object.last_written());
        // A backend has code of its own for each type of Secret.
        let latest_by_type: BTreeMap<&str, &Object> =
            changeable.into_iter().map(|object| (object.text("type"), object)).collect();
        for object in latest_by_type.into_values().take(MOST_OF_A_KIND) {
            let what = format!("a change to the {part} of {object}");
            trials.push((what, Trial::Patch(patch.to_string()), object.address()));
        }
    }
    // A Job is not complete until its Pods have lost their finalizer.
    for held in nearby(view, hook, &POD) {
        if let Some(finalizer) = held.finalizers().first()
            && !pod::is_active(held)
        {
            let trial = Trial::RemoveFinalizer((*finalizer).to_owned());
            trials.push((format!("the removal of a finalizer from {held}"), trial, held.address()));
            break;
        }
    }
    for kind in [DEPLOYMENT, STATEFUL_SET] {
        // A Scale has no labels.
        let scale = format!("{}/scale.{}", kind.plural, kind.group());
        if let Some(object) = gated(view, hook, &kind, ("UPDATE", &scale), |_| Labels::new()).first() {
            trials.push((format!("scaling {object}"), Trial::TouchBelow("scale".into()), object.address()));
        }
    }
    // A controller that cannot write a status seems to have stopped.
    for kind in [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB, POD, SERVICE] {
        let status = format!("{}/status.{}", kind.plural, kind.group());
        if let Some(object) = nearby_as(view, hook, &kind, status.trim_end_matches('.')).first() {
            let trial = Trial::TouchBelow("status".into());
            trials.push((format!("a change to the status of {object}"), trial, object.address()));
        }
    }
    let running =
        |resource| nearby_as(view, hook, &POD, resource).into_iter().find(|pod| pod::is_active(pod));
    if let Some(pod) = running("pods/ephemeralcontainers") {
        let image = pod.at("spec.containers")[0].text("image").to_owned();
        trials.push((format!("a debug container in {pod}"), Trial::Debug(image), pod.address()));
    }
    if let Some(pod) = running("pods/resize") {
        trials.push((format!("resizing {pod}"), Trial::TouchBelow("resize".into()), pod.address()));
    }
    for owner in
        gated(view, hook, &DEPLOYMENT, ("CREATE", "pods"), |owner| owner.map("spec.template.metadata.labels"))
    {
        let manifest = pod::sample(owner.at("spec.template")).to_string();
        trials.push((
            format!("a new Pod of {owner}"),
            Trial::Create(manifest),
            POD.at(owner.namespace(), NAME),
        ));
    }
    trials
}

/// For each kind, a part of it and a patch to that. A backend may look closer only at what has changed.
fn changes() -> Vec<(Kind, &'static str, Value)> {
    let mark = json!({NAME: "true"});
    let template = json!({"spec": {"template": {"metadata": {"annotations": mark}}}});
    let backend = json!({"service": {"name": NAME, "port": {"name": null, "number": 80}}});
    vec![
        (CONFIG_MAP, "data", json!({"data": mark})),
        (SECRET, "data", json!({"stringData": mark})),
        (DEPLOYMENT, "template", template.clone()),
        (STATEFUL_SET, "template", template.clone()),
        (DAEMON_SET, "template", template.clone()),
        (CRON_JOB, "spec", json!({"spec": {"schedule": "@yearly", "jobTemplate": template}})),
        (SERVICE, "selector", json!({"spec": {"selector": mark}})),
        (INGRESS, "spec", json!({"spec": {"defaultBackend": backend}})),
        (NETWORK_POLICY, "selector", json!({"spec": {"podSelector": {"matchLabels": mark}}})),
        (AUTOSCALER, "spec", json!({"spec": {"minReplicas": 1, "maxReplicas": 1}})),
        (POD, "labels", json!({"metadata": {"labels": mark}})),
    ]
}

/// A backend, or a proxy before it, may have a limit on the size of a review. Few objects are larger than
/// ConfigMaps and Secrets.
fn largest<'a>(view: &View<'a>, hook: Hook, kind: &Kind) -> Vec<&'a Object> {
    let mut objects = nearby(view, hook, kind);
    let size = |object: &Object| -> usize {
        object.map("data").into_values().chain(object.map("binaryData").into_values()).map(str::len).sum()
    };
    objects.sort_by_cached_key(|object| Reverse(size(object)));
    objects.truncate(MOST_OF_A_KIND);
    objects
}

/// The objects whose updates it sees, in a few namespaces only, since a cluster has too many of these kinds.
fn nearby<'a>(view: &View<'a>, hook: Hook, kind: &Kind) -> Vec<&'a Object> {
    nearby_as(view, hook, kind, &kind.resource())
}

/// The same for updates of a `resource` of theirs, which may be a subresource.
fn nearby_as<'a>(view: &View<'a>, hook: Hook, kind: &Kind, resource: &str) -> Vec<&'a Object> {
    let mut seen = Vec::new();
    if !hook.entry.items("rules").iter().any(|rule| webhook::covers(rule, "UPDATE", resource)) {
        return seen;
    }
    for namespace in hook.few_namespaces(view) {
        for object in view.optionally(|| view.list(kind.clone(), namespace)).unwrap_or_default() {
            if hook.sees(view, "UPDATE", resource, namespace, &object.labels()) {
                seen.push(object);
            }
        }
    }
    seen
}

/// The objects of a kind for which it sees this write: those of the run's namespace first, and then the latest.
fn gated<'a>(
    view: &View<'a>,
    hook: Hook,
    kind: &Kind,
    (operation, resource): (&str, &str),
    labels_of: impl Fn(&'a Object) -> Labels<'a>,
) -> Vec<&'a Object> {
    if !hook.entry.items("rules").iter().any(|rule| webhook::covers(rule, operation, resource)) {
        return Vec::new();
    }
    let mut seen = Vec::new();
    for object in view.optionally(|| view.list_all(kind.clone())).unwrap_or_default() {
        let namespace = object.namespace().unwrap_or_default();
        if !object.is_terminating() && hook.sees(view, operation, resource, namespace, &labels_of(object)) {
            seen.push(object);
        }
    }
    seen.sort_by_key(|object| (object.namespace() != view.namespace(), Reverse(object.last_written())));
    seen.truncate(MOST_OF_A_KIND);
    seen
}
