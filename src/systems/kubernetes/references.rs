//! The objects that a Pod spec names.

use serde_json::Value;

use super::kinds::{CLAIM, CONFIG_MAP, SECRET, SERVICE_ACCOUNT};
use super::{Json, Object};
use crate::plan::Kind;

pub struct Reference<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// Where the name stands, as a JSON pointer from the spec.
    pub pointer: String,
    /// The keys that it asks for, each with its pointer.
    pub keys: Vec<(&'a str, String)>,
    /// A Pod starts without it.
    pub optional: bool,
    /// "volume settings"
    pub place: String,
}

impl Reference<'_> {
    pub fn is_to(&self, object: &Object) -> bool {
        self.kind == object.kind && self.name == object.name()
    }

    /// The first key that it asks for, and that its ConfigMap or Secret does not have.
    pub fn missing_key(&self, source: &Object) -> Option<&str> {
        let present = keys(source);
        self.keys.iter().map(|(key, _)| *key).find(|key| !present.contains(key))
    }
}

pub fn of(spec: &Value) -> Vec<Reference<'_>> {
    let mut all = Vec::new();
    let mut add = |kind: Kind, at: String, field: &str, place: String| {
        let Some(holder) = spec.pointer(&at) else { return };
        let Some(name) = holder.opt(field).filter(|name| !name.is_empty()) else { return };
        let items = holder.items("items").iter().enumerate();
        let keys = items
            .filter_map(|(n, item)| Some((item.opt("key")?, format!("{at}/items/{n}/key"))))
            .chain(holder.opt("key").map(|key| (key, format!("{at}/key"))));
        let optional = holder.is("optional") || at.starts_with("/imagePullSecrets");
        all.push(Reference {
            kind,
            name,
            keys: keys.collect(),
            pointer: format!("{at}/{field}"),
            optional,
            place,
        });
    };
    add(SERVICE_ACCOUNT, String::new(), "serviceAccountName", "serviceAccountName".into());
    for n in 0..spec.items("imagePullSecrets").len() {
        add(SECRET, format!("/imagePullSecrets/{n}"), "name", "imagePullSecrets".into());
    }
    for (n, volume) in spec.items("volumes").iter().enumerate() {
        let (at, place) = (format!("/volumes/{n}"), || format!("volume {}", volume.text("name")));
        add(CONFIG_MAP, format!("{at}/configMap"), "name", place());
        add(SECRET, format!("{at}/secret"), "secretName", place());
        add(CLAIM, format!("{at}/persistentVolumeClaim"), "claimName", place());
        for n in 0..volume.items("projected.sources").len() {
            add(CONFIG_MAP, format!("{at}/projected/sources/{n}/configMap"), "name", place());
            add(SECRET, format!("{at}/projected/sources/{n}/secret"), "name", place());
        }
    }
    for (at, container) in super::container::located(spec) {
        for n in 0..container.items("envFrom").len() {
            let place = || format!("envFrom of container {}", container.text("name"));
            add(CONFIG_MAP, format!("{at}/envFrom/{n}/configMapRef"), "name", place());
            add(SECRET, format!("{at}/envFrom/{n}/secretRef"), "name", place());
        }
        for (n, variable) in container.items("env").iter().enumerate() {
            let place = || format!("variable {}", variable.text("name"));
            add(CONFIG_MAP, format!("{at}/env/{n}/valueFrom/configMapKeyRef"), "name", place());
            add(SECRET, format!("{at}/env/{n}/valueFrom/secretKeyRef"), "name", place());
        }
    }
    all
}

/// The JSON pointer to the Pod spec that an object has or makes Pods from.
pub fn spec_pointer(object: &Object) -> &'static str {
    ["/spec/jobTemplate/spec/template/spec", "/spec/template/spec"]
        .into_iter()
        .find(|pointer| object.pointer(pointer).is_some())
        .unwrap_or("/spec")
}

pub fn spec(object: &Object) -> &Value {
    object.pointer(spec_pointer(object)).unwrap_or(&Value::Null)
}

/// The keys of a ConfigMap or a Secret.
pub fn keys(object: &Object) -> Vec<&str> {
    ["data", "binaryData", "stringData"].iter().flat_map(|field| object.map(field).into_keys()).collect()
}
