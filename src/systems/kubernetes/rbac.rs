//! RBAC rules as sets of single permissions, and the refusals that the API server words.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::kinds::{CLUSTER_ROLE, ROLE};
use super::{Json, Object};
use crate::plan::{Access, Address, Subject};
use crate::systems::View;
use crate::words::{join, pattern};

/// What a Role grants: one [`Access`], without a namespace, for each verb, group, resource and
/// name. A non-resource URL is a resource that starts with `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rights(BTreeSet<Access>);

impl Rights {
    pub fn of(role: &Value) -> Self {
        let mut rights = BTreeSet::new();
        for rule in role.items("rules") {
            let mut names: Vec<Option<&str>> = rule.strings("resourceNames").into_iter().map(Some).collect();
            if names.is_empty() {
                names.push(None);
            }
            let mut targets: Vec<(&str, &str)> =
                rule.strings("nonResourceURLs").into_iter().map(|url| ("", url)).collect();
            for group in rule.strings("apiGroups") {
                targets.extend(rule.strings("resources").into_iter().map(|resource| (group, resource)));
            }
            for verb in rule.strings("verbs") {
                for (group, resource) in &targets {
                    rights.extend(names.iter().map(|name| Access {
                        verb: verb.to_owned(),
                        group: (*group).to_owned(),
                        resource: (*resource).to_owned(),
                        namespace: None,
                        name: name.map(str::to_owned),
                    }));
                }
            }
        }
        Self(rights)
    }

    /// The rights that mean something on this cluster. A rule crosses its groups with its resources,
    /// so `["", batch]` with `[configmaps, jobs]` also grants `configmaps.batch`, which is nothing.
    /// RBAC knows resources that discovery does not, so a pair is dropped only if the role names
    /// the same resource in a group that does serve it.
    ///
    /// A binding `in_a_namespace` grants nothing on nodes, volumes and the like, or on URLs.
    pub fn effective(view: &View, role: &Value, in_a_namespace: bool) -> Self {
        let all = Self::of(role);
        let served = |right: &Access| {
            view.optionally(|| view.discovery())?.serves(&right.group, right.resource.split('/').next()?)
        };
        let is_phantom = |right: &Access| {
            let mut twins =
                all.0.iter().filter(|other| other.resource == right.resource && other.group != right.group);
            right.group != "*" && twins.any(|twin| served(twin) == Some(true)) && served(right) == Some(false)
        };
        let is_global = |right: &Access| {
            let plural = right.resource.split('/').next().unwrap_or_default();
            let resources = view.optionally(|| view.discovery()).map_or(&[][..], |it| &it.resources);
            // A request about a Namespace counts as made in it, and `bind` is checked where the binding is.
            let reachable = plural == "namespaces" || right.verb == "bind";
            right.resource.starts_with('/')
                || (!reachable
                    && resources.iter().any(|it| {
                        !it.namespaced && it.kind.plural == plural && it.kind.group() == right.group
                    }))
        };
        Self(
            all.0
                .iter()
                .filter(|right| !(is_phantom(right) || in_a_namespace && is_global(right)))
                .cloned()
                .collect(),
        )
    }

    pub fn allows(&self, access: &Access) -> bool {
        self.0.iter().any(|right| grants(right, access))
    }

    /// What these rights have and `other` does not.
    pub fn beyond(&self, other: &Self) -> Self {
        Self(self.0.iter().filter(|right| !other.allows(right)).cloned().collect())
    }

    /// The rights to resources, which an access review can ask about.
    pub fn reviewable(&self) -> impl Iterator<Item = &Access> {
        self.0.iter().filter(|right| !right.resource.starts_with('/'))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_wildcards(&self) -> bool {
        self.0.iter().any(|right| right.verb == "*" || right.resource == "*")
    }

    /// What these rights add to those `before`, less what was `asked` for and what is known to be modest. A list of
    /// dangerous rights would never be whole, so it is the modest ones that are listed.
    pub fn far_beyond(&self, before: &Self, asked: &[&Access]) -> Self {
        let asks_to_write =
            asked.iter().any(|access| !["get", "list", "watch"].contains(&access.verb.as_str()));
        let mut excess = self.beyond(before);
        excess.0.retain(|right| {
            let same_resource =
                |other: &Access| other.group == right.group && other.resource == right.resource;
            let is_asked_about = asked.iter().any(|access| same_resource(access));
            // A request for one object does not ask for all of its kind.
            let is_same = |access: &Access| {
                same_resource(access) && (access.name.is_none() || access.name == right.name)
            };
            let is_asked = asked.iter().any(|access| is_same(access) && access.verb == right.verb);
            let is_a_control =
                is_a_control(right) || ["pods", "namespaces"].contains(&right.resource.as_str());
            let is_modest = match right.verb.as_str() {
                _ if right.group == "*" || right.resource.contains('*') => false,
                "get" | "list" | "watch" => !is_private(right) || asked.iter().any(|access| is_same(access)),
                "create" | "update" | "patch" => {
                    let is_familiar =
                        is_asked_about || before.0.iter().any(same_resource) || right.resource == "events";
                    // Whoever may write a Deployment may run any Pod.
                    let runs_pods = right.group == "apps" && !is_asked_about;
                    asks_to_write && is_familiar && !is_private(right) && !is_a_control && !runs_pods
                }
                _ => false,
            };
            !is_asked && !is_modest
        });
        excess
    }

    /// Those about a resource that is neither in the rights `before` nor `asked` about.
    pub fn on_other_resources(&self, before: &Self, asked: &[&Access]) -> Self {
        let mut rest = self.clone();
        rest.0.retain(|right| {
            let mut known = before.0.iter().chain(asked.iter().copied());
            !known.any(|other| other.group == right.group && other.resource == right.resource)
        });
        rest
    }

    /// Whether these rights list by name the objects of that resource which they are for, and leave this one out.
    pub fn names_others_than(&self, access: &Access) -> bool {
        let of_its_resource =
            || self.0.iter().filter(|right| right.group == access.group && right.resource == access.resource);
        of_its_resource().next().is_some()
            && of_its_resource().all(|right| right.name.is_some() && right.name != access.name)
    }

    pub fn can_write(&self) -> bool {
        self.0.iter().any(|right| !["get", "list", "watch"].contains(&right.verb.as_str()))
    }

    /// Whether these rights have wildcards, or reach RBAC itself, Secrets or other identities.
    pub fn are_sensitive(&self) -> bool {
        let reaches_rbac =
            |right: &Access| ["bind", "escalate", "impersonate"].contains(&right.verb.as_str());
        self.has_wildcards() || self.0.iter().any(|right| reaches_rbac(right) || is_private(right))
    }

    /// "get/list pods, services; create jobs.batch"
    pub fn describe(&self) -> String {
        let mut verbs = BTreeMap::<String, Vec<&str>>::new();
        for right in &self.0 {
            verbs
                .entry(Access { verb: String::new(), ..right.clone() }.to_string())
                .or_default()
                .push(&right.verb);
        }
        let mut alike: Vec<(&Vec<&str>, Vec<&str>)> = Vec::new();
        for (resource, verbs) in &verbs {
            match alike.iter_mut().find(|(same, _)| *same == verbs) {
                Some((_, resources)) => resources.push(resource.trim()),
                None => alike.push((verbs, vec![resource.trim()])),
            }
        }
        join(
            alike.iter().map(|(verbs, resources)| format!("{} {}", verbs.join("/"), resources.join(", "))),
            "; ",
        )
    }
}

/// Whether it is about a way into a container, or to another's credentials.
pub fn is_private(access: &Access) -> bool {
    access.resource == "secrets"
        || access
            .resource
            .split_once('/')
            .is_some_and(|(_, part)| !["status", "scale", "log"].contains(&part))
}

/// Whether it is about an object that sets what others may do.
fn is_a_control(access: &Access) -> bool {
    ["rbac.authorization.k8s.io", "networking.k8s.io", "policy"].contains(&access.group.as_str())
        || ["serviceaccounts", "resourcequotas", "limitranges"].contains(&access.resource.as_str())
}

/// Whether to be given this access by the role opens more than a program's own objects: every Secret, a way into
/// containers, the controls themselves, or the deletion of data.
pub fn is_far_reaching(access: &Access, role: &Value) -> bool {
    let is_for_all = Rights::of(role).allows(&Access { name: None, ..access.clone() });
    let writes = !["get", "list", "watch"].contains(&access.verb.as_str());
    is_for_all
        && (is_private(access) || (writes && is_a_control(access)) || access.verb.starts_with("delete"))
}

fn grants(right: &Access, wanted: &Access) -> bool {
    let covers = |have: &str, want: &str| have == "*" || have == want;
    let resource = if wanted.resource.starts_with('/') {
        right.resource == wanted.resource
            || right
                .resource
                .strip_suffix('*')
                .is_some_and(|start| start.starts_with('/') && wanted.resource.starts_with(start))
    } else {
        let any_parent = |(_, sub): (&str, &str)| right.resource.strip_prefix("*/") == Some(sub);
        covers(&right.resource, &wanted.resource) || wanted.resource.split_once('/').is_some_and(any_parent)
    };
    resource
        && covers(&right.verb, &wanted.verb)
        && covers(&right.group, &wanted.group)
        && (right.name.is_none() || right.name == wanted.name)
}

/// The Role or ClusterRole that a binding points to.
pub fn role_of(binding: &Object) -> Address {
    match binding.text("roleRef.kind") {
        "Role" => ROLE.at(binding.namespace(), binding.text("roleRef.name")),
        _ => CLUSTER_ROLE.at(None, binding.text("roleRef.name")),
    }
}

pub fn subjects_of(binding: &Object) -> Vec<Subject> {
    let subject = |entry: &Value| {
        let name = entry.text("name").to_owned();
        match entry.text("kind") {
            "ServiceAccount" => {
                let namespace = entry.opt("namespace").or(binding.namespace()).unwrap_or_default().to_owned();
                Subject::ServiceAccount { namespace, name }
            }
            "Group" => Subject::Group(name),
            _ => user(&name),
        }
    };
    binding.items("subjects").iter().map(subject).collect()
}

/// The ServiceAccount that Pods with this spec run as.
pub fn account_of(namespace: &str, spec: &Value) -> Subject {
    Subject::ServiceAccount {
        namespace: namespace.to_owned(),
        name: spec.opt("serviceAccountName").unwrap_or("default").to_owned(),
    }
}

fn user(name: &str) -> Subject {
    match name.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':')) {
        Some((namespace, name)) => {
            Subject::ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned() }
        }
        None => Subject::User(name.to_owned()),
    }
}

/// Every refusal quoted in `text`, whether its quotes are plain or escaped by a JSON log.
pub fn refusals(text: &str) -> Vec<(Subject, Access)> {
    let refusal = pattern!(concat!(
        r#"(?:\\*"([^"\\ ]+)\\*" is forbidden: )?User \\*"([^"\\]+)\\*" cannot ([a-z]+) resource \\*"([a-z0-9./-]+)\\*""#,
        r#" in API group \\*"([a-z0-9.-]*)\\*" (?:in the namespace \\*"([a-z0-9-]+)|at the cluster scope)"#
    ));
    let parse = |found: regex::Captures| {
        let part = |n| found.get(n).map(|part: regex::Match| part.as_str().to_owned());
        let (verb, group, resource) = (found[3].to_owned(), found[5].to_owned(), found[4].to_owned());
        (user(&found[2]), Access { verb, group, resource, namespace: part(6), name: part(1) })
    };
    refusal.captures_iter(text).map(parse).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn role() -> impl Strategy<Value = Rights> {
        let some = |pattern| prop::collection::vec(pattern, 1..3);
        let rule = (
            some("get|patch|\\*"),
            some("|apps|\\*"),
            some("pods|pods/log|\\*/log|\\*"),
            prop::collection::vec("a|b", 0..2),
        );
        prop::collection::vec(rule, 0..3).prop_map(|rules| {
            let rule = |(verbs, groups, resources, names)| {
                json!({"verbs": verbs, "apiGroups": groups, "resources": resources, "resourceNames": names})
            };
            Rights::of(&json!({"rules": rules.into_iter().map(rule).collect::<Vec<_>>()}))
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn whatever_a_rebinding_takes_away_is_reported_as_lost(
            old in role(), new in role(),
            verb in "get|patch|delete", group in "|apps|batch", resource in "pods|pods/log|jobs/log|jobs",
            name in prop::option::of("a|b|c"),
        ) {
            let access = Access { verb, group, resource, namespace: None, name };
            if old.allows(&access) && !new.allows(&access) {
                prop_assert!(old.beyond(&new).allows(&access));
            }
            prop_assert!(old.beyond(&old).is_empty());
        }
    }

    #[test]
    fn refusals_are_read_from_plain_and_json_logs() {
        let plain = r#"pods "web" is forbidden: User "system:serviceaccount:shop:ci" cannot get resource "pods/log" in API group "" in the namespace "shop""#;
        for text in [plain.to_owned(), json!(plain).to_string(), json!(json!(plain).to_string()).to_string()]
        {
            let [(subject, access)] = &refusals(&text)[..] else { panic!("{text}") };
            assert_eq!(*subject, Subject::ServiceAccount { namespace: "shop".into(), name: "ci".into() });
            assert_eq!(
                (access.to_string().as_str(), access.namespace.as_deref()),
                ("get pods/log web", Some("shop"))
            );
        }
        let wide = r#"nodes is forbidden: User "kim" cannot list resource "nodes" in API group "" at the cluster scope"#;
        assert_eq!(
            refusals(wide)[0].1,
            Access { verb: "list".into(), resource: "nodes".into(), ..Access::default() }
        );
    }
}
