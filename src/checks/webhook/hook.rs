//! One entry of a webhook configuration, and the writes that it sees.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::plan::{Backend, Edit, Kind};
use crate::systems::View;
use crate::systems::host::Certificate;
use crate::systems::kubernetes::kinds::{NAMESPACE, SERVICE};
use crate::systems::kubernetes::selector::{self, Labels};
use crate::systems::kubernetes::{Json, Object, webhook};

#[derive(Clone, Copy)]
pub struct Hook<'a> {
    pub config: &'a Object,
    pub entry: &'a Value,
}

impl<'a> Hook<'a> {
    pub fn name(&self) -> &'a str {
        self.entry.text("name")
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.entry, other.entry)
    }

    pub fn fails_closed(&self) -> bool {
        self.entry["failurePolicy"] != "Ignore"
    }

    /// `None` for one that is called by URL.
    pub fn backend(&self) -> Option<Backend> {
        let at = self.entry.at("clientConfig.service");
        let service = SERVICE.at(at.opt("namespace"), at.opt("name")?);
        let timeout = self.entry["timeoutSeconds"]
            .as_u64()
            .filter(|seconds| *seconds < Backend::USUAL_PATIENCE_SECONDS);
        Some(Backend {
            service,
            port: at.int("port").unwrap_or(443),
            path: at.text("path").to_owned(),
            timeout,
            of_a_delete: false,
            repeats: None,
        })
    }

    /// An edit of this entry, which is found by its name and not by its place.
    pub fn edit(&self, keys: &[&str], to: impl Into<Value>) -> Edit {
        self.config.edit(&[&["webhooks", &format!("[{}]", self.name())], keys].concat(), to)
    }

    /// The certificates in its caBundle, as PEM.
    pub fn bundle_text(&self) -> String {
        let decoded = STANDARD.decode(self.entry.text("clientConfig.caBundle")).unwrap_or_default();
        Certificate::only_certificates(&String::from_utf8_lossy(&decoded))
    }

    pub fn bundle(&self) -> Vec<Certificate> {
        Certificate::all_in(self.bundle_text().as_bytes())
    }

    /// The rule that takes in this write to an object itself, whatever the selectors say.
    pub fn rule_for(&self, operation: &str, kind: &Kind, is_namespaced: bool) -> Option<&'a Value> {
        self.entry.items("rules").iter().find(|rule| {
            let lists = |path, own: &str| {
                rule.strings(path).iter().any(|entry| [own, "*"].contains(&entry.trim_end_matches("/*")))
            };
            lists("operations", operation)
                && lists("apiGroups", kind.group())
                && lists("resources", &kind.plural)
                && rule["scope"] != if is_namespaced { "Cluster" } else { "Namespaced" }
        })
    }

    /// Whether it is called for this write in that namespace.
    pub fn sees(
        &self,
        view: &View,
        operation: &str,
        resource: &str,
        namespace: &str,
        labels: &Labels,
    ) -> bool {
        let home = view.list_all(NAMESPACE).and_then(|all| all.iter().find(|it| it.name() == namespace));
        home.is_some() && webhook::intercepts(self.entry, operation, resource, labels, home)
    }

    /// Those that its `namespaceSelector` takes in.
    pub fn namespaces<'v>(&self, view: &View<'v>) -> BTreeSet<&'v str> {
        let wanted = self.entry.typed("namespaceSelector");
        let is_selected =
            |home: &&Object| wanted.as_ref().is_none_or(|wanted| selector::matches(wanted, &home.labels()));
        view.list_all(NAMESPACE).into_iter().flatten().filter(is_selected).map(Object::name).collect()
    }

    /// The run's namespace, and those that it gates if they are few enough to look into.
    pub fn few_namespaces<'v>(&self, view: &View<'v>) -> BTreeSet<&'v str> {
        const FEW: usize = 5;
        let mut namespaces = self.namespaces(view);
        if namespaces.len() > FEW {
            namespaces.clear();
        }
        namespaces.extend(view.namespace());
        namespaces
    }

    /// Whether no write can reach it: it has no rule, or only namespaced kinds and selects no namespace.
    pub fn is_idle(&self, view: &View) -> bool {
        let rules = self.entry.items("rules");
        let selects_none = self
            .entry
            .typed("namespaceSelector")
            .zip(view.list_all(NAMESPACE))
            .is_some_and(|(wanted, all)| !all.iter().any(|it| selector::matches(&wanted, &it.labels())));
        let is_namespaced = |name: &&str| {
            let plural = name.split('/').next().unwrap_or_default();
            let served = view.optionally(|| view.discovery()).into_iter().flat_map(|it| &it.resources);
            let scopes = Vec::from_iter(served.filter(|it| it.kind.plural == plural).map(|it| it.namespaced));
            !scopes.is_empty() && !scopes.contains(&false)
        };
        rules.iter().all(|rule| {
            selects_none
                && (rule["scope"] == "Namespaced" || rule.strings("resources").iter().all(is_namespaced))
        })
    }

    /// Whether all that it gates are custom kinds which this cluster does not have.
    pub fn gates_only_absent_kinds(&self, view: &View) -> bool {
        let is_absent = |group: &str, resource: &str| {
            let plural = resource.split('/').next().unwrap_or_default();
            group.contains('.')
                && plural != "*"
                && !view.is_manifests()
                && view.optionally(|| view.discovery()).and_then(|all| all.serves(group, plural))
                    == Some(false)
        };
        self.entry.items("rules").iter().all(|rule| {
            let resources = rule.strings("resources");
            rule.strings("apiGroups").iter().all(|group| resources.iter().all(|own| is_absent(group, own)))
        })
    }

    /// "CREATE, UPDATE of configmaps"
    pub fn scope(hooks: &[Self]) -> String {
        let rules = || hooks.iter().flat_map(|hook| hook.entry.items("rules"));
        let all = |field| std::collections::BTreeSet::from_iter(rules().flat_map(|rule| rule.strings(field)));
        let word = |words: String, any: &str| if words.contains('*') { any.to_owned() } else { words };
        let [operations, resources] =
            ["operations", "resources"].map(|field| crate::words::sample(all(field)));
        format!("{} of {}", word(operations, "every write"), word(resources, "any resource"))
    }
}
