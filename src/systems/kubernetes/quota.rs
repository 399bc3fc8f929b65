//! What objects count against a ResourceQuota, as the API server's admission works it out.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::kinds::CLAIM;
use super::quantity::Quantity;
use super::{Json, Object, container};
use crate::plan::Kind;

/// Amounts by quota key.
pub type Usage = BTreeMap<String, Quantity>;

pub fn amounts(map: &Value) -> Usage {
    let entries = map.as_object().into_iter().flatten();
    entries.filter_map(|(key, value)| Some((key.clone(), Quantity::parse(value.as_str()?)?))).collect()
}

/// What LimitRanges give a container that declares nothing, keyed `requests.cpu`, `limits.memory`.
pub fn container_defaults(limit_ranges: &[Object]) -> Usage {
    let limits = limit_ranges.iter().flat_map(|range| range.items("spec.limits"));
    let mut defaults = Usage::new();
    for limit in limits.filter(|limit| limit["type"] == "Container") {
        for (side, field) in [("requests", "defaultRequest"), ("limits", "default")] {
            for (resource, amount) in amounts(&limit[field]) {
                defaults.entry(format!("{side}.{resource}")).or_insert(amount);
            }
        }
    }
    defaults
}

/// A container's requests and limits after admission. A limit stands in for a missing request
/// before any default does.
pub fn container_resources(container: &Value, defaults: &Usage) -> Usage {
    let mut resources = defaults.clone();
    for (resource, amount) in amounts(container.at("resources.limits")) {
        resources.insert(format!("requests.{resource}"), amount);
        resources.insert(format!("limits.{resource}"), amount);
    }
    for (resource, amount) in amounts(container.at("resources.requests")) {
        resources.insert(format!("requests.{resource}"), amount);
    }
    resources
}

/// What one Pod with this spec is charged.
pub fn pod_usage(spec: &Value, defaults: &Usage) -> Usage {
    let add = |total: &mut Usage, more: &Usage| {
        for (key, amount) in more {
            let sum = total.entry(key.clone()).or_default();
            *sum = *sum + *amount;
        }
    };
    // Init containers run one at a time, each beside the sidecars that started before it.
    let (mut usage, mut init_peak) = (Usage::new(), Usage::new());
    for init in spec.items("initContainers") {
        let mut during = usage.clone();
        add(&mut during, &container_resources(init, defaults));
        if init["restartPolicy"] == "Always" {
            usage = during;
        } else {
            raise(&mut init_peak, &during);
        }
    }
    for container in spec.items("containers") {
        add(&mut usage, &container_resources(container, defaults));
    }
    raise(&mut usage, &init_peak);
    // Pod-level resources take the place of the containers' sum.
    usage.extend(container_resources(spec, &Usage::new()));
    for (resource, amount) in amounts(spec.at("overhead")) {
        for key in [format!("requests.{resource}"), format!("limits.{resource}")] {
            if key.starts_with("requests.") || usage.contains_key(&key) {
                add(&mut usage, &[(key, amount)].into());
            }
        }
    }
    let aliases = usage.iter().filter_map(|(key, amount)| {
        let bare = key.strip_prefix("requests.").filter(|resource| !resource.contains('/'))?;
        Some((bare.to_owned(), *amount))
    });
    usage.extend(aliases.collect::<Usage>());
    usage.extend(["pods", "count/pods"].map(|key| (key.to_owned(), Quantity::ONE)));
    usage
}

/// Raises each amount in `usage` to at least the one in `floor`.
pub fn raise(usage: &mut Usage, floor: &Usage) {
    for (key, amount) in floor {
        let slot = usage.entry(key.clone()).or_default();
        *slot = (*slot).max(*amount);
    }
}

/// What one object other than a Pod is charged.
pub fn object_usage(kind: &Kind, object: &Value) -> Usage {
    let mut usage = Usage::from([(format!("count/{}", kind.resource()), Quantity::ONE)]);
    if kind.group().is_empty() {
        usage.insert(kind.plural.to_string(), Quantity::ONE);
    }
    if *kind == CLAIM {
        let size = Quantity::parse(object.text("spec.resources.requests.storage")).unwrap_or_default();
        usage.insert("requests.storage".into(), size);
        if let Some(class) = object.opt("spec.storageClassName") {
            usage.insert(format!("{class}.storageclass.storage.k8s.io/requests.storage"), size);
            usage
                .insert(format!("{class}.storageclass.storage.k8s.io/persistentvolumeclaims"), Quantity::ONE);
        }
    }
    usage
}

pub fn is_scoped(quota: &Object) -> bool {
    !quota.items("spec.scopes").is_empty() || !quota.items("spec.scopeSelector.matchExpressions").is_empty()
}

/// Whether the quota's scopes take in a Pod with this spec.
pub fn covers_pod(quota: &Object, spec: &Value, defaults: &Usage) -> bool {
    let best_effort = !pod_usage(spec, defaults)
        .iter()
        .any(|(key, amount)| (key.ends_with("cpu") || key.ends_with("memory")) && *amount > Quantity::ZERO);
    let class = spec.opt("priorityClassName").filter(|class| !class.is_empty());
    let holds = |scope: &str, operator: &str, values: &[&str]| match scope {
        // "Terminating" is about a deadline, not about deletion.
        "Terminating" => spec.has("activeDeadlineSeconds"),
        "NotTerminating" => !spec.has("activeDeadlineSeconds"),
        "BestEffort" => best_effort,
        "NotBestEffort" => !best_effort,
        "CrossNamespacePodAffinity" => crosses_namespaces(spec),
        "PriorityClass" => match operator {
            "In" => class.is_some_and(|class| values.contains(&class)),
            "NotIn" => !class.is_some_and(|class| values.contains(&class)),
            "DoesNotExist" => class.is_none(),
            _ => class.is_some(),
        },
        _ => false,
    };
    quota.strings("spec.scopes").iter().all(|scope| holds(scope, "Exists", &[]))
        && (quota.items("spec.scopeSelector.matchExpressions").iter())
            .all(|term| holds(term.text("scopeName"), term.text("operator"), &term.strings("values")))
}

fn crosses_namespaces(spec: &Value) -> bool {
    [spec.at("affinity.podAffinity"), spec.at("affinity.podAntiAffinity")].iter().any(|affinity| {
        let preferred = affinity.items("preferredDuringSchedulingIgnoredDuringExecution");
        let required = affinity.items("requiredDuringSchedulingIgnoredDuringExecution");
        (required.iter().chain(preferred.iter().map(|term| &term["podAffinityTerm"])))
            .any(|term| !term.items("namespaces").is_empty() || term.has("namespaceSelector"))
    })
}

/// For each value that the quota makes every container declare, the containers that do not.
pub fn undeclared<'a>(
    quota: &Object,
    spec: &'a Value,
    defaults: &Usage,
) -> BTreeMap<String, BTreeSet<&'a str>> {
    let mut lacking = BTreeMap::<String, BTreeSet<&str>>::new();
    if !covers_pod(quota, spec, defaults) || !container_resources(spec, &Usage::new()).is_empty() {
        return lacking;
    }
    for key in quota.map("spec.hard").into_keys() {
        let key = match key {
            "cpu" | "memory" => format!("requests.{key}"),
            "requests.cpu" | "requests.memory" | "limits.cpu" | "limits.memory" => key.to_owned(),
            _ => continue,
        };
        for container in container::all(spec) {
            if !container_resources(container, defaults).contains_key(&key) {
                lacking.entry(key.clone()).or_default().insert(container.text("name"));
            }
        }
    }
    lacking
}

/// Whether `new` fits in every quota once `old` is gone.
pub fn fits_in_place_of(quotas: &[Object], new: &Usage, old: &Usage) -> bool {
    quotas.iter().filter(|quota| !is_scoped(quota)).all(|quota| {
        let used = amounts(quota.at("status.used"));
        let of = |usage: &Usage, key: &str| usage.get(key).copied().unwrap_or_default();
        (amounts(quota.at("status.hard")).iter().filter(|(key, _)| new.contains_key(*key)))
            .all(|(key, hard)| of(&used, key).saturating_sub(of(old, key)) + of(new, key) <= *hard)
    })
}

/// `pods=1,requests.cpu=2`, as a refusal has them.
pub fn parse_amounts(text: &str) -> Usage {
    let amount = |pair: &str| {
        pair.split_once('=').and_then(|(key, value)| Some((key.to_owned(), Quantity::parse(value)?)))
    };
    text.split(',').filter_map(amount).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::systems::kubernetes::kinds::QUOTA;

    fn requesting(cpu: &str) -> Value {
        json!({"name": cpu, "resources": {"requests": {"cpu": cpu}}})
    }

    fn cpu(spec: &Value) -> String {
        pod_usage(spec, &Usage::new())["cpu"].show("cpu")
    }

    #[test]
    fn a_pod_is_charged_its_peak() {
        let mut sidecar = requesting("100m");
        sidecar["restartPolicy"] = json!("Always");
        let containers = [requesting("200m"), requesting("300m")];
        assert_eq!(cpu(&json!({"containers": containers, "initContainers": [requesting("400m")]})), "500m");
        assert_eq!(cpu(&json!({"containers": containers, "initContainers": [requesting("2")]})), "2");
        assert_eq!(cpu(&json!({"containers": containers, "initContainers": [sidecar]})), "600m");
        assert_eq!(
            cpu(&json!({"containers": containers, "initContainers": [sidecar, requesting("1")]})),
            "1100m"
        );
        assert_eq!(cpu(&json!({"containers": containers, "overhead": {"cpu": "50m"}})), "550m");
        assert_eq!(cpu(&json!({"containers": [{"resources": {"limits": {"cpu": "3"}}}]})), "3");
    }

    #[test]
    fn scopes_decide_which_pods_count() {
        let covers = |scopes: Value, spec: Value| {
            covers_pod(&Object::new(QUOTA, json!({"spec": scopes})), &spec, &Usage::new())
        };
        assert!(covers(json!({"scopes": ["Terminating"]}), json!({"activeDeadlineSeconds": 5})));
        assert!(!covers(json!({"scopes": ["Terminating"]}), json!({})));
        assert!(!covers(json!({"scopes": ["BestEffort"]}), json!({"containers": [requesting("1")]})));
        let term = json!({"scopeName": "PriorityClass", "operator": "In", "values": ["high"]});
        let high = json!({"scopeSelector": {"matchExpressions": [term]}});
        assert!(covers(high.clone(), json!({"priorityClassName": "high"})));
        assert!(!covers(high, json!({})));
    }
}
