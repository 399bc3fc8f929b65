//! The environment that the kubelet would give a container now, and the one that it runs with.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::kinds::{CONFIG_MAP, SECRET};
use super::{Json, Object, pod};
use crate::plan::Kind;
use crate::systems::View;
use crate::words::pattern;

pub type Env = BTreeMap<String, String>;

pub struct Variable<'a> {
    pub value: String,
    /// The ConfigMap or Secret and the key that it comes from; `None` for a literal.
    pub source: Option<(&'a Object, &'a str)>,
    /// The source's value is only a part of it, by way of `$(NAME)`.
    pub derived: bool,
}

#[derive(Default)]
pub struct Configured<'a> {
    pub variables: BTreeMap<String, Variable<'a>>,
    /// It asks for a ConfigMap or Secret, or a key of one, that is not there.
    pub lacks_a_source: bool,
    /// Some source could not be read, so any variable may be overridden by it.
    pub incomplete: bool,
}

/// Later sources beat earlier ones, and `env` beats `envFrom`. Values that come from the Pod's own
/// fields are left out, except its namespace.
pub fn configured<'a>(view: &View<'a>, namespace: &str, container: &Value) -> Configured<'a> {
    let mut all = Configured::default();
    let entries = |all: &mut Configured, kind: Kind, reference: &Value| {
        let source = kind.at(Some(namespace), reference.opt("name")?);
        let found = view.get(&source);
        all.incomplete |= found.is_none();
        let key = reference.opt("key");
        let object = found?.filter(|object| key.is_none_or(|key| !object.at("data")[key].is_null()));
        all.lacks_a_source |= object.is_none();
        let object = object?;
        let wanted = object.data().into_iter().filter(|(name, _)| key.is_none_or(|key| key == *name));
        Some(
            wanted
                .map(|(key, value)| (key, Variable { value, source: Some((object, key)), derived: false }))
                .collect::<Vec<_>>(),
        )
    };
    for source in container.items("envFrom") {
        let found = entries(&mut all, CONFIG_MAP, &source["configMapRef"])
            .or_else(|| entries(&mut all, SECRET, &source["secretRef"]));
        all.variables.extend(
            found
                .into_iter()
                .flatten()
                .map(|(key, variable)| (format!("{}{key}", source.text("prefix")), variable)),
        );
    }
    for entry in container.items("env") {
        let (name, from) = (entry.text("name").to_owned(), &entry["valueFrom"]);
        let literal = |value: String| Some(Variable { value, source: None, derived: false });
        let variable = if from.is_null() {
            let (text, value) = (entry.text("value"), expand(entry.text("value"), &all.values()));
            // With a reference that is unknown here, such as to a Pod's field, so is the value.
            let source = all
                .variables
                .iter()
                .filter(|(name, _)| text.contains(&format!("$({name})")))
                .find_map(|(_, it)| it.source);
            let source = source.filter(|_| !value.contains("$("));
            Some(Variable { value, source, derived: source.is_some() })
        } else if from.text("fieldRef.fieldPath") == "metadata.namespace" {
            literal(namespace.to_owned())
        } else if from.has("configMapKeyRef") || from.has("secretKeyRef") {
            let found = entries(&mut all, CONFIG_MAP, &from["configMapKeyRef"])
                .or_else(|| entries(&mut all, SECRET, &from["secretKeyRef"]));
            // An optional key that is absent leaves any earlier value in place.
            let Some(mut found) = found else { continue };
            found.pop().map(|(_, variable)| variable)
        } else {
            None
        };
        match variable {
            Some(variable) => all.variables.insert(name, variable),
            None => all.variables.remove(&name),
        };
    }
    all
}

/// The variables that a container takes from its Pod's labels and annotations, each with its field's path and present value.
pub fn from_metadata<'a>(pod: &'a Object, container: &'a Value) -> BTreeMap<String, (&'a str, &'a str)> {
    let mut variables = BTreeMap::new();
    for entry in container.items("env") {
        let path = entry.text("valueFrom.fieldRef.fieldPath");
        if let Some(parts) = pattern!(r"^metadata\.(labels|annotations)\['(.+)'\]$").captures(path) {
            let value = pod["metadata"][&parts[1]][&parts[2]].as_str().unwrap_or_default();
            variables.insert(entry.text("name").to_owned(), (path, value));
        }
    }
    variables
}

pub fn values(view: &View, namespace: &str, container: &Value) -> Env {
    configured(view, namespace, container).values()
}

impl Configured<'_> {
    fn values(&self) -> Env {
        self.variables.iter().map(|(name, variable)| (name.clone(), variable.value.clone())).collect()
    }

    /// The variables that can be compared: those from ConfigMaps and Secrets, less the names that
    /// older kubelets drop and the empty ones that the container runtime fills in.
    pub fn names(&self) -> Vec<String> {
        let comparable = |(name, it): &(&String, &Variable)| {
            it.source.is_some()
                && pattern!(r"^[-._a-zA-Z][-._a-zA-Z0-9]*$").is_match(name)
                && !(it.value.is_empty() && ["HOME", "HOSTNAME", "PATH"].contains(&name.as_str()))
        };
        self.variables.iter().filter(comparable).map(|(name, _)| name.clone()).collect()
    }

    /// The text with each configured value that stands as a word replaced by its variable's name.
    pub fn without_values(&self, text: &str) -> String {
        let mut values: Vec<_> =
            self.variables.iter().filter(|(_, it)| it.source.is_some() && it.value.len() > 2).collect();
        values.sort_by_key(|(_, it)| std::cmp::Reverse(it.value.len()));
        values.into_iter().fold(text.to_owned(), |text, (name, it)| {
            let Ok(word) = regex::Regex::new(&format!(r"(^|[^\w$-]){}($|[^\w-])", regex::escape(&it.value)))
            else {
                return text;
            };
            word.replace_all(&text, |found: &regex::Captures| format!("{}${name}{}", &found[1], &found[2]))
                .into_owned()
        })
    }
}

/// Kubernetes' own `$(NAME)` expansion: unknown names stay as they are, and `$$` is a `$`.
pub fn expand(text: &str, env: &Env) -> String {
    let replace = |found: &regex::Captures| match found.get(1) {
        Some(name) => env.get(name.as_str()).cloned().unwrap_or_else(|| found[0].to_owned()),
        None => "$".to_owned(),
    };
    pattern!(r"\$\$|\$\(([^)]*)\)").replace_all(text, replace).into_owned()
}

/// The containers that keep running, sidecars included, each with its status.
pub fn lasting_containers(pod: &Object) -> Vec<(&Value, &Value)> {
    let sidecars = pod.items("spec.initContainers").iter().filter(|init| init["restartPolicy"] == "Always");
    let status = |container: &Value| {
        pod::statuses(pod).map(|(status, _)| status).find(|status| status["name"] == container["name"])
    };
    sidecars
        .chain(pod.items("spec.containers"))
        .map(|container| (container, status(container).unwrap_or(&Value::Null)))
        .collect()
}

/// The variables in which a Pod differs from its configuration; `None` if that cannot be seen.
pub fn disagreements(view: &View, pod: &Object) -> Option<BTreeSet<String>> {
    let mut wrong = BTreeSet::new();
    for (container, status) in lasting_containers(pod) {
        let configured = configured(view, pod.namespace()?, container);
        let names = configured.names();
        if configured.incomplete || (!names.is_empty() && !status.has("state.running")) {
            return None;
        } else if !names.is_empty() {
            let running = view.environment(pod, container.text("name"), names.clone())?;
            wrong.extend(
                names.into_iter().filter(|name| running.differs(name, &configured.variables[name].value)),
            );
        }
    }
    Some(wrong)
}
