//! Which admission webhooks see a write, and which one a refusal came from.

use serde_json::Value;

use super::kinds::{
    ADMISSION_POLICY, ENDPOINT_SLICE, MUTATING_WEBHOOKS, NAMESPACE, POD, VALIDATING_WEBHOOKS,
};
use super::selector::{self, Labels};
use super::{Json, Object};
use crate::plan::{Address, Backend, Kind, ObjectRef};
use crate::systems::View;
use crate::words::pattern;

/// One webhook of a configuration, or an admission policy.
pub struct Culprit {
    pub object: ObjectRef,
    pub name: String,
}

/// The mutating webhooks whose rules and selectors take in this operation on the object.
/// `matchConditions` are not evaluated, so some may not really be called.
pub fn mutating(view: &View, operation: &str, object: &Object) -> Vec<Culprit> {
    let namespace = if object.kind == NAMESPACE { Some(object.name()) } else { object.namespace() };
    let home = namespace.and_then(|name| view.optionally(|| view.get(&NAMESPACE.at(None, name)))?);
    let (resource, labels) = (object.kind.resource(), object.labels());
    let sees = |webhook: &Value| intercepts(webhook, operation, &resource, &labels, home);
    webhooks(view, MUTATING_WEBHOOKS).filter(|(_, webhook)| sees(webhook)).map(culprit).collect()
}

/// How a backend that takes the connection and says nothing is reported.
pub const HANGS: &str = "no answer within";

/// Whether a webhook's rules and selectors take in a write. `resource` is as in `pods/binding` or
/// `jobs.batch`, and `home` is the Namespace, if that is known.
pub fn intercepts(
    webhook: &Value,
    operation: &str,
    resource: &str,
    labels: &Labels,
    home: Option<&Object>,
) -> bool {
    let selects =
        |path, labels: &Labels| webhook.typed(path).is_none_or(|wanted| selector::matches(&wanted, labels));
    let is_a_namespace = resource.split(['.', '/']).next() == Some("namespaces");
    let is_in_scope = |rule: &Value| home.is_none() || is_a_namespace || rule["scope"] != "Cluster";
    webhook.items("rules").iter().any(|rule| covers(rule, operation, resource) && is_in_scope(rule))
        && selects("objectSelector", labels)
        && home.is_none_or(|home| selects("namespaceSelector", &home.labels()))
}

/// Whether one of a webhook's rules lists the write.
pub fn covers(rule: &Value, operation: &str, resource: &str) -> bool {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let (main, below) = resource.split_once('/').unwrap_or((resource, ""));
    let lists = |path, wanted: &str| rule.strings(path).iter().any(|each| [wanted, "*"].contains(each));
    let names = |entry: &&str| {
        let (own, own_below) = entry.split_once('/').unwrap_or((entry, ""));
        [main, "*"].contains(&own) && [below, "*"].contains(&own_below)
    };
    lists("operations", operation) && lists("apiGroups", group) && rule.strings("resources").iter().any(names)
}

/// The webhook that a message says could not be called. One that denies a write was called.
pub fn failed_call(message: &str) -> Option<&str> {
    Some(pattern!(r#"failed calling webhook \\?"([^"\\]+)"#).captures(message)?.get(1)?.as_str())
}

/// The API server's words for a mutating webhook's patch that does not fit the object. They name no webhook.
pub fn is_a_bad_patch(message: &str) -> bool {
    pattern!("^Internal error occurred: .*(operation does not apply|invalid index)").is_match(message)
}

/// One entry of a configuration, by the name that refusals know it by.
pub fn entry(name: &str) -> ObjectRef {
    ObjectRef::named("Webhook", name)
}

pub fn slices<'a>(view: &View<'a>, service: &Address) -> Option<&'a [Object]> {
    let own = format!("kubernetes.io/service-name={}", service.name);
    view.list_labelled(ENDPOINT_SLICE, service.namespace.as_deref(), &own)
}

pub fn ready(slice: &Object) -> impl Iterator<Item = &Value> {
    slice.items("endpoints").iter().filter(|endpoint| endpoint.at("conditions.ready") != false)
}

pub fn ready_endpoints(view: &View, service: &Address) -> Option<usize> {
    Some(slices(view, service)?.iter().flat_map(ready).count())
}

/// The Pods that a backend's reviews go to, each with its port.
pub fn ready_pods(view: &View, backend: &Backend) -> Option<Vec<(Address, u16)>> {
    let service = view.get(&backend.service)??;
    let own = service.items("spec.ports").iter().find(|port| port.int("port") == Some(backend.port))?;
    let mut pods = Vec::new();
    for slice in slices(view, &backend.service)? {
        let port = slice.items("ports").iter().find(|port| port.text("name") == own.text("name"));
        let Some(port) = port.and_then(|port| port.typed("port")) else { continue };
        for endpoint in ready(slice).filter(|endpoint| endpoint.text("targetRef.kind") == POD.name) {
            pods.push((POD.at(service.namespace(), endpoint.text("targetRef.name")), port));
        }
    }
    pods.sort();
    pods.dedup();
    Some(pods)
}

/// The name that the API server expects in a backend's certificate.
pub fn host(backend: &Backend) -> String {
    format!("{}.{}.svc", backend.service.name, backend.service.namespace.as_deref().unwrap_or_default())
}

/// Who is behind a refusal. A webhook that denies is named in the message. One that rewrites an
/// immutable field is not: the object merely turns out invalid.
pub fn behind(view: &View, refusal: &str, operation: &str, object: &Object) -> Vec<Culprit> {
    if let Some(found) = pattern!(r"ValidatingAdmissionPolicy '([^']+)'").captures(refusal) {
        return vec![Culprit {
            object: ADMISSION_POLICY.at(None, &found[1]).reference(),
            name: found[1].to_owned(),
        }];
    }
    match pattern!(r#"webhook "([^"]+)""#).captures(refusal) {
        Some(found) => {
            let all = webhooks(view, MUTATING_WEBHOOKS).chain(webhooks(view, VALIDATING_WEBHOOKS));
            all.filter(|(_, webhook)| webhook["name"] == found[1]).map(culprit).collect()
        }
        None if refusal.contains("is invalid") => mutating(view, operation, object),
        None => Vec::new(),
    }
}

fn webhooks<'a>(view: &View<'a>, kind: Kind) -> impl Iterator<Item = (&'a Object, &'a Value)> {
    let configurations = view.optionally(|| view.list_all(kind)).unwrap_or_default();
    configurations.iter().flat_map(|configuration| {
        configuration.items("webhooks").iter().map(move |webhook| (configuration, webhook))
    })
}

fn culprit((configuration, webhook): (&Object, &Value)) -> Culprit {
    Culprit { object: configuration.reference(), name: webhook.text("name").to_owned() }
}
