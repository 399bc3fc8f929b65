//! The workloads of other namespaces that a cluster-wide list has brought along.
//!
//! A capture is made to be passed on, so it leaves out those that have nothing to do with its namespace.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kubernetes::kinds::{
    CONFIG_MAP, CRON_JOB, DEPLOYMENT, EVENT, NAMESPACE, POD, STATEFUL_SET, VOLUME,
};
use super::kubernetes::{Json, Object, Objects, webhook};
use super::{Answer, Request, Snapshot};
use crate::words::pattern;

impl Snapshot {
    /// A workload stays if its namespace is named by what was asked or found, as by a binding, a webhook or a call.
    /// It also stays if it names the run's namespace, or if it is a Pod that a ConfigMap names, as a lock its holder.
    pub fn without_bystanders(&self) -> Self {
        let mut trimmed = self.clone();
        let Some(home) = self.target.namespace.as_deref() else { return trimmed };
        let mut named = BTreeSet::new();
        let mut in_config_maps = BTreeSet::new();
        for (request, answer) in &self.reads {
            add_namespaces(&json!(request), &mut named);
            if let Answer::Text(log) = answer {
                named.extend(namespaces_in(log));
            }
        }
        for (_, object) in self.objects().filter(|(_, object)| is_around(object, home)) {
            if lets_in_every_account(object) {
                return trimmed;
            }
            add_namespaces(object, &mut named);
            if object.kind == CONFIG_MAP {
                add_words(object.at("data"), &mut in_config_maps);
            }
        }
        let stays = |workload: &&Object| {
            if workload.namespace().is_none_or(|namespace| named.contains(namespace)) {
                return true;
            }
            let mut own = BTreeSet::new();
            add_words(workload, &mut own);
            own.contains(home) || (workload.kind == POD && is_named_in(workload, &in_config_maps))
        };
        for (request, answer) in &mut trimmed.reads {
            let (Request::List(list), Answer::Objects(objects)) = (request, answer) else { continue };
            if list.namespace.is_some() {
                continue;
            }
            // Other namespaces' events are listed only to find the calls to a webhook that have failed.
            if list.kind == EVENT
                && list.fields.as_deref().is_some_and(|fields| fields.starts_with("reason="))
            {
                let is_needed = |event: &&Object| {
                    event.namespace() == Some(home) || webhook::failed_call(event.text("message")).is_some()
                };
                let items = objects.items.iter().filter(is_needed).cloned().collect();
                *objects = Objects { kind: objects.kind.clone(), items };
            }
            // A DaemonSet serves every Pod of its Nodes, so it is no bystander.
            if list.labels.as_deref().is_none_or(|selector| selector.starts_with('!'))
                && [DEPLOYMENT, STATEFUL_SET, CRON_JOB, POD].contains(&list.kind)
            {
                let items = objects.items.iter().filter(stays).cloned().collect();
                *objects = Objects { kind: objects.kind.clone(), items };
            }
        }
        trimmed
    }
}

/// In the namespace, or in none. The lists of Namespaces and of volumes name nearly all, and so say nothing.
fn is_around(object: &Object, home: &str) -> bool {
    ![NAMESPACE, VOLUME].contains(&object.kind)
        && object.namespace().is_none_or(|namespace| namespace == home)
}

/// Kubernetes' own bindings for that group only let an account find out about the cluster.
fn lets_in_every_account(binding: &Object) -> bool {
    !binding.name().starts_with("system:")
        && binding.items("subjects").iter().any(|subject| subject["name"] == "system:serviceaccounts")
}

/// By its own name, or by that of its workload, which its name starts with.
fn is_named_in(pod: &Object, words: &BTreeSet<String>) -> bool {
    let name = pod.name();
    words.contains(name) || name.match_indices('-').any(|(end, _)| words.contains(&name[..end]))
}

/// The words that stand where a namespace does: in a host, an account's name, a path or a flag. Any word would not do,
/// since `jobs` and `auth` are in every cluster's roles, and nor would any part of a domain such as `custom.metrics.k8s.io`.
fn namespaces_in(text: &str) -> impl Iterator<Item = String> {
    let places = [
        pattern!(r#"(?:serviceaccounts?:|namespaces?[/ =]"?|-n )([a-z0-9][a-z0-9-]*)"#),
        pattern!(r"\.([a-z0-9][a-z0-9-]*)(?:\.(?:svc|pod)\b|\.?(?:[^\w.-]|$))"),
    ];
    places.into_iter().flat_map(|place| place.captures_iter(text)).map(|found| found[1].to_owned())
}

fn add_namespaces(value: &Value, all: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => all.extend(namespaces_in(text)),
        Value::Array(items) => items.iter().for_each(|item| add_namespaces(item, all)),
        Value::Object(fields) => {
            all.extend(value.opt("namespace").map(str::to_owned));
            fields.values().for_each(|field| add_namespaces(field, all));
        }
        _ => {}
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
}

fn add_words(value: &Value, all: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => all.extend(words(text).map(str::to_lowercase)),
        Value::Array(items) => items.iter().for_each(|item| add_words(item, all)),
        Value::Object(fields) => fields.values().for_each(|field| add_words(field, all)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Kind, Target};
    use crate::systems::List;
    use crate::systems::kubernetes::kinds::ROLE_BINDING;

    /// The names of the Pods that stay, of one in each of three other namespaces.
    fn kept(kind: Kind, at_home: Value) -> Vec<String> {
        let mut snapshot = Snapshot::new(Target { namespace: Some("shop".into()), ..Target::default() });
        let pods = vec![
            json!({"metadata": {"name": "payroll-0", "namespace": "staff"}}),
            json!({"metadata": {"name": "deployer-7d9f-x2k", "namespace": "tools"}}),
            json!({"metadata": {"name": "caller", "namespace": "edge"}, "spec": {"containers": [{"args": ["web.shop:80"]}]}}),
        ];
        snapshot.reads.insert(Request::list(POD, None), Answer::Objects(Objects::new(POD, pods)));
        let answer = Answer::Objects(Objects::new(kind.clone(), vec![at_home]));
        snapshot.reads.insert(Request::list(kind, Some("shop")), answer);
        let trimmed = snapshot.without_bystanders();
        let pods = trimmed.objects().filter(|(_, object)| object.kind == POD);
        pods.map(|(_, pod)| pod.name().to_owned()).collect()
    }

    #[test]
    fn of_other_namespaces_events_only_a_failed_call_to_a_webhook_stays() {
        let mut snapshot = Snapshot::new(Target { namespace: Some("shop".into()), ..Target::default() });
        let event = |name: &str, namespace: &str, message: &str| json!({"metadata": {"name": name, "namespace": namespace}, "message": message});
        let events = vec![
            event("own", "shop", "exceeded quota"),
            event("other", "staff", "exceeded quota"),
            event(
                "gated",
                "staff",
                r#"Internal error occurred: failed calling webhook "gate.example.com": timeout"#,
            ),
        ];
        let list = List { fields: Some("reason=FailedCreate".into()), ..List::of(EVENT, None) };
        snapshot.reads.insert(Request::List(list), Answer::Objects(Objects::new(EVENT, events)));
        let trimmed = snapshot.without_bystanders();
        let kept: BTreeSet<&str> = trimmed.objects().map(|(_, event)| event.name()).collect();
        assert_eq!(kept, BTreeSet::from(["gated", "own"]));
    }

    #[test]
    fn only_workloads_with_a_tie_to_the_namespace_stay() {
        let metadata = json!({"name": "it", "namespace": "shop"});
        let lock = |holder: &str| json!({"metadata": metadata, "data": {"holder": holder}});
        let binding = |subject: Value| json!({"metadata": metadata, "subjects": [subject]});
        assert_eq!(kept(CONFIG_MAP, lock("the staff")), ["caller"]);
        assert_eq!(kept(CONFIG_MAP, lock("deployment/Deployer_1")), ["deployer-7d9f-x2k", "caller"]);
        for host in ["db.staff", "http://db.staff:80/x", "db-0.db.staff.svc.cluster.local"] {
            assert_eq!(kept(CONFIG_MAP, lock(host)), ["payroll-0", "caller"], "{host}");
        }
        assert_eq!(kept(CONFIG_MAP, lock("custom.staff.k8s.io")), ["caller"]);
        let account = json!({"kind": "ServiceAccount", "name": "default", "namespace": "staff"});
        assert_eq!(kept(ROLE_BINDING, binding(account)), ["payroll-0", "caller"]);
        let everyone = json!({"kind": "Group", "name": "system:serviceaccounts"});
        assert_eq!(kept(ROLE_BINDING, binding(everyone)).len(), 3);
    }
}
