//! Harmless writes that a webhook is called for, to send as dry runs.

use serde_json::{Value, json};

use super::hook::Hook;
use crate::checks::scene::last_seen;
use crate::plan::{Address, Kind};
use crate::systems::kubernetes::discovery::Resource;
use crate::systems::kubernetes::kinds::{self, *};
use crate::systems::kubernetes::selector::{self, Labels};
use crate::systems::kubernetes::{Json, Object, pod, webhook};
use crate::systems::{Trial, View};

pub const NAME: &str = "triage-probe";

/// How many kinds are tried in each way.
const KINDS_TRIED: usize = 2;

#[derive(Clone)]
pub struct Sample {
    pub target: Address,
    /// The object to create. Without one, the target is patched with nothing.
    pub manifest: Option<String>,
    /// It was not written for its kind, so a backend that works may still choke on it.
    pub is_improvised: bool,
}

impl Sample {
    pub fn trial(&self) -> Trial {
        self.manifest.clone().map_or(Trial::Touch, Trial::Create)
    }
}

/// The samples, the cheapest first. What the later ones take is read only if they are asked for.
pub fn of<'v>(view: &'v View, hook: Hook<'v>) -> impl Iterator<Item = Sample> + 'v {
    // Every namespace has this ConfigMap.
    let ever_present = std::iter::once_with(move || {
        let namespace = namespace_for(view, hook, "UPDATE", &CONFIG_MAP)?;
        labels(hook).is_empty().then(|| touch(CONFIG_MAP.at(Some(namespace), "kube-root-ca.crt")))
    });
    let gated = move |operation| std::iter::once_with(move || other_kinds(view, hook, operation)).flatten();
    let improvised = gated("CREATE")
        .filter(|resource| usual_kinds().iter().all(|(kind, _)| *kind != resource.kind))
        .filter_map(move |resource| improvise(view, hook, &resource));
    let existing =
        gated("UPDATE").take(KINDS_TRIED * 2).filter_map(move |resource| one_to_touch(view, hook, &resource));
    hook.rule_for("CREATE", &POD, true)
        .and_then(|_| refused(view, hook))
        .into_iter()
        .chain(usual(view, hook).take(KINDS_TRIED))
        .chain(ever_present.flatten())
        .chain(improvised.take(KINDS_TRIED))
        .chain(existing.take(1))
}

/// A new object of each usual kind that it gates.
pub fn usual<'v>(view: &'v View, hook: Hook<'v>) -> impl Iterator<Item = Sample> + 'v {
    usual_kinds().into_iter().filter_map(move |(kind, spec)| {
        let namespace = namespace_for(view, hook, "CREATE", &kind)?;
        Some(creation(hook, kind.at(Some(namespace), NAME), json!({"spec": spec}), false))
    })
}

/// A write of each other kind that it gates: a new object if the kind is built in, and else an empty patch, since
/// a made-up custom object may lack what a sound backend counts on.
pub fn unusual(view: &View, hook: Hook) -> Vec<Sample> {
    let is_unusual = |resource: &Resource| usual_kinds().iter().all(|(kind, _)| *kind != resource.kind);
    let created = other_kinds(view, hook, "CREATE").into_iter().filter(is_unusual);
    let built_in = created.filter(|resource| resource.kind.is_built_in());
    let mut samples: Vec<Sample> = built_in.filter_map(|resource| improvise(view, hook, &resource)).collect();
    let rules = hook.entry.items("rules");
    // Each of these takes a list, which is too much for every kind that a wildcard takes in.
    let is_named = |resource: &Resource| {
        rules.iter().any(|rule| rule.strings("resources").contains(&&*resource.kind.plural))
    };
    let updated = other_kinds(view, hook, "UPDATE").into_iter().filter(is_unusual).filter(is_named);
    samples.extend(updated.filter_map(|resource| one_to_touch(view, hook, &resource)));
    samples
}

/// A Pod that is not there, in a namespace where it gates this operation on the subresource.
pub fn absent_pod(view: &View, hook: Hook, operation: &str, subresource: &str) -> Option<Address> {
    let namespace = gated_namespace(view, hook, operation, &format!("pods/{subresource}"), &Labels::new())?;
    Some(POD.at(Some(namespace), NAME))
}

/// A Pod like the last that a controller was refused for want of this webhook. A backend may fail on some objects only.
fn refused(view: &View, hook: Hook) -> Option<Sample> {
    // A scan has its own finding for each workload that is refused.
    if view.is_scan() {
        return None;
    }
    let events = view.if_recorded(|| view.list_where(EVENT, None, "reason=FailedCreate"))?;
    let naming_it =
        events.iter().filter(|event| webhook::failed_call(event.text("message")) == Some(hook.name()));
    let involved = naming_it.max_by_key(|event| last_seen(event))?.at("involvedObject");
    let kind = [REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB]
        .into_iter()
        .find(|kind| involved["kind"] == *kind.name)?;
    let namespace = involved.opt("namespace");
    let creator = view.get(&kind.at(namespace, involved.text("name")))??;
    let manifest = pod::sample(creator.at("spec.template")).to_string();
    let is_gated =
        hook.sees(view, "CREATE", "pods", namespace?, &creator.map("spec.template.metadata.labels"));
    is_gated.then(|| Sample {
        target: POD.at(namespace, NAME),
        manifest: Some(manifest),
        is_improvised: false,
    })
}

/// A validating webhook sees only what is valid, so each of these has the least `spec` that is.
fn usual_kinds() -> Vec<(Kind, Value)> {
    let pod = json!({"containers": [{"name": "probe", "image": "probe"}]});
    let own = json!({"triage": "probe"});
    let workload =
        json!({"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}, "spec": pod}});
    let job = json!({"template": {"spec": {"containers": pod["containers"], "restartPolicy": "Never"}}});
    let backend = json!({"service": {"name": NAME, "port": {"number": 80}}});
    let scaled = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME});
    vec![
        (CONFIG_MAP, Value::Null),
        (SECRET, Value::Null),
        (POD, pod),
        (DEPLOYMENT, workload.clone()),
        (SERVICE, json!({"clusterIP": "None"})),
        (NETWORK_POLICY, json!({"podSelector": {}})),
        (kinds::guess("networking.k8s.io/v1", "Ingress"), json!({"defaultBackend": backend})),
        (CLAIM, json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}})),
        (JOB, job.clone()),
        (CRON_JOB, json!({"schedule": "@yearly", "jobTemplate": {"spec": job}})),
        (STATEFUL_SET, workload.clone()),
        (DAEMON_SET, workload.clone()),
        (REPLICA_SET, workload),
        (AUTOSCALER, json!({"scaleTargetRef": scaled, "maxReplicas": 1})),
    ]
}

/// The labels that its objectSelector asks for.
fn labels(hook: Hook<'_>) -> Labels<'_> {
    let mut labels = hook.entry.map("objectSelector.matchLabels");
    for term in hook.entry.items("objectSelector.matchExpressions") {
        match term.text("operator") {
            "In" => labels.extend(term.strings("values").first().map(|value| (term.text("key"), *value))),
            "Exists" => _ = labels.entry(term.text("key")).or_insert("probe"),
            _ => {}
        }
    }
    labels
}

fn namespace_for<'v>(view: &View<'v>, hook: Hook, operation: &str, kind: &Kind) -> Option<&'v str> {
    hook.rule_for(operation, kind, true).filter(|rule| has_version(rule, kind))?;
    gated_namespace(view, hook, operation, &kind.resource(), &labels(hook))
}

/// A namespace in which it sees the write: the run's own, if that is one.
fn gated_namespace<'v>(
    view: &View<'v>,
    hook: Hook,
    operation: &str,
    resource: &str,
    labels: &Labels,
) -> Option<&'v str> {
    let is_seen = |home: &&Object| {
        !home.is_terminating() && webhook::intercepts(hook.entry, operation, resource, labels, Some(home))
    };
    let seen = view.list_all(NAMESPACE)?.iter().filter(is_seen).map(Object::name);
    seen.min_by_key(|name| Some(*name) != view.namespace())
}

fn has_version(rule: &Value, kind: &Kind) -> bool {
    let versions = rule.strings("apiVersions");
    let own = kind.api_version.rsplit('/').next().unwrap_or_default();
    versions.is_empty() || versions.contains(&"*") || versions.contains(&own)
}

/// The served kinds that its rules take in, each at a version that the rule names.
fn other_kinds(view: &View, hook: Hook, operation: &str) -> Vec<Resource> {
    let mut gated = Vec::new();
    for resource in view.optionally(|| view.discovery()).into_iter().flat_map(|served| &served.resources) {
        let group = resource.kind.group();
        // No webhook is called for the configuration of admission, or for a review, which is not stored.
        let is_admitted = group != VALIDATING_WEBHOOKS.group()
            && ["create", "list"].iter().all(|verb| resource.verbs.iter().any(|own| own == verb));
        let Some(rule) = hook.rule_for(operation, &resource.kind, resource.namespaced) else { continue };
        let mut resource = resource.clone();
        if !has_version(rule, &resource.kind) {
            let version = rule.strings("apiVersions")[0];
            resource.kind.api_version =
                format!("{group}/{version}").trim_start_matches('/').to_owned().into();
        }
        if is_admitted {
            gated.push(resource);
        }
    }
    gated
}

/// Whether its selectors take in an object that is in no namespace. A Namespace is selected by its own labels.
fn selects_cluster_scoped(hook: Hook, kind: &Kind, labels: &Labels) -> bool {
    let selects = |path| hook.entry.typed(path).is_none_or(|wanted| selector::matches(&wanted, labels));
    selects("objectSelector") && (*kind != NAMESPACE || selects("namespaceSelector"))
}

fn improvise(view: &View, hook: Hook, resource: &Resource) -> Option<Sample> {
    let kind = &resource.kind;
    let target = if resource.namespaced {
        resource.at(Some(namespace_for(view, hook, "CREATE", kind)?), NAME)
    } else {
        selects_cluster_scoped(hook, kind, &labels(hook)).then(|| resource.at(None, NAME))?
    };
    if [ROLE_BINDING, CLUSTER_ROLE_BINDING].contains(kind) {
        let role = json!({"apiGroup": kind.group(), "kind": "ClusterRole", "name": "view"});
        return Some(creation(hook, target, json!({"roleRef": role}), false));
    }
    let mut fields = json!({});
    if kind.group().contains('.') {
        let definitions = kinds::guess("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let definition = view.optionally(|| view.get(&definitions.at(None, &kind.resource()))).flatten();
        let versions = definition.map_or(&[][..], |definition| definition.items("spec.versions"));
        let is_own = |version: &&Value| kind.api_version.rsplit('/').next() == version.opt("name");
        if let Some(schema) = versions.iter().find(is_own).map(|version| version.at("schema.openAPIV3Schema"))
        {
            fields = least(schema);
            if schema.has("properties.spec") {
                fields["spec"] = least(schema.at("properties.spec"));
            }
        }
    }
    Some(creation(hook, target, fields, true))
}

/// The least value that has what a schema requires. It may still break a pattern or a rule.
fn least(schema: &Value) -> Value {
    if let Some(given) = schema.get("default").or(schema.items("enum").first()) {
        return given.clone();
    }
    let at_least = |key| schema.int(key).unwrap_or(0).clamp(0, 64) as usize;
    match schema.text("type") {
        "string" => json!(format!("{:a<1$}", "probe", at_least("minLength"))),
        "boolean" => json!(false),
        "array" => json!(vec![least(&schema["items"]); at_least("minItems")]),
        "integer" | "number" => json!(schema.int("minimum").unwrap_or(1)),
        _ if schema.is("x-kubernetes-int-or-string") => json!(1),
        _ => {
            let required = schema.strings("required").into_iter();
            Value::Object(required.map(|key| (key.to_owned(), least(&schema["properties"][key]))).collect())
        }
    }
}

fn one_to_touch(view: &View, hook: Hook, resource: &Resource) -> Option<Sample> {
    let kind = &resource.kind;
    // The reply would hold the Secret's data.
    if *kind == SECRET {
        return None;
    }
    let is_seen = |object: &&Object| match object.namespace() {
        _ if object.is_terminating() => false,
        Some(home) => hook.sees(view, "UPDATE", &kind.resource(), home, &object.labels()),
        None => selects_cluster_scoped(hook, kind, &object.labels()),
    };
    let objects = view.optionally(|| view.list_metadata(kind.clone(), None))?;
    Some(touch(objects.iter().find(is_seen)?.address()))
}

fn touch(target: Address) -> Sample {
    Sample { target, manifest: None, is_improvised: false }
}

fn creation(hook: Hook, target: Address, fields: Value, is_improvised: bool) -> Sample {
    let mut manifest = json!({"metadata": {"labels": labels(hook)}});
    for (key, value) in fields.as_object().into_iter().flatten() {
        if key != "metadata" && !value.is_null() {
            manifest[key] = value.clone();
        }
    }
    Sample { target, manifest: Some(manifest.to_string()), is_improvised }
}
