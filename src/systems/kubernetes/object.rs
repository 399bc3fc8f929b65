//! Kubernetes objects, kept as JSON so that any kind works and no unknown field is lost.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use base64::Engine;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kinds::SECRET;
use crate::plan::{Address, Condition, Edit, Field, Kind, NewValue, ObjectRef, Op, Path, Write};

/// The key under which an object that was read from a folder keeps its file's name.
pub const ORIGIN: &str = "triage/origin";

/// Lenient access by dotted path: whatever is absent, or of another type, is empty.
pub trait Json {
    fn at(&self, path: &str) -> &Value;

    fn opt(&self, path: &str) -> Option<&str> {
        self.at(path).as_str()
    }

    fn text(&self, path: &str) -> &str {
        self.opt(path).unwrap_or_default()
    }

    /// An export that went through another tool may have 3 as `3.0` or `"3"`.
    fn int(&self, path: &str) -> Option<i64> {
        let value = self.at(path);
        let whole = || value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64);
        value.as_i64().or_else(whole).or_else(|| value.as_str()?.parse().ok())
    }

    fn is(&self, path: &str) -> bool {
        self.at(path) == true
    }

    fn has(&self, path: &str) -> bool {
        !self.at(path).is_null()
    }

    fn time(&self, path: &str) -> Option<Timestamp> {
        self.opt(path)?.parse().ok()
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn strings(&self, path: &str) -> Vec<&str> {
        self.items(path).iter().filter_map(Value::as_str).collect()
    }

    /// A map of strings, such as labels.
    fn map(&self, path: &str) -> BTreeMap<&str, &str> {
        let entries = self.at(path).as_object().into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect()
    }

    fn typed<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        T::deserialize(self.at(path)).ok()
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        // This is most of a large diagnosis, and `split` is slow to start on so short a text.
        let (mut value, mut rest) = (self, path);
        while let Some(dot) = rest.bytes().position(|byte| byte == b'.') {
            (value, rest) = (&value[&rest[..dot]], &rest[dot + 1..]);
        }
        &value[rest]
    }
}

#[derive(Clone, Debug)]
pub struct Object {
    pub kind: Kind,
    pub json: Value,
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl Object {
    /// Fills in `apiVersion` and `kind`, which the items of a list lack.
    pub fn new(kind: Kind, mut json: Value) -> Self {
        if let Some(fields) = json.as_object_mut() {
            fields.insert("apiVersion".into(), json!(kind.api_version));
            fields.insert("kind".into(), json!(kind.name));
        }
        Self { kind, json }
    }

    pub fn name(&self) -> &str {
        self.text("metadata.name")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.opt("metadata.namespace")
    }

    /// "in pools/general.yaml", for an object that was read from a folder.
    pub fn origin(&self) -> Option<String> {
        self.json[ORIGIN].as_str().map(|file| format!("in {file}"))
    }

    pub fn uid(&self) -> &str {
        self.text("metadata.uid")
    }

    pub fn address(&self) -> Address {
        self.kind.clone().at(self.namespace(), self.name())
    }

    pub fn reference(&self) -> ObjectRef {
        self.address().reference()
    }

    pub fn labels(&self) -> BTreeMap<&str, &str> {
        self.map("metadata.labels")
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels")[key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations")[key].as_str()
    }

    pub fn finalizers(&self) -> Vec<&str> {
        self.strings("metadata.finalizers")
    }

    /// The finalizers that could keep it from being recreated. An unused claim's protection goes at once.
    pub fn lingering_finalizers(&self) -> Vec<&str> {
        self.finalizers().into_iter().filter(|name| *name != "kubernetes.io/pvc-protection").collect()
    }

    pub fn created(&self) -> Option<Timestamp> {
        self.time("metadata.creationTimestamp")
    }

    /// When any of its fields was last written. An export may not say.
    pub fn last_written(&self) -> Option<Timestamp> {
        self.items("metadata.managedFields").iter().filter_map(|entry| entry.time("time")).max()
    }

    /// Only a hint: Kubernetes does not promise that the versions of two kinds compare, though in one etcd they do.
    pub fn is_stored_after(&self, other: &Self) -> bool {
        let version = |object: &Self| object.int("metadata.resourceVersion");
        version(self).zip(version(other)).is_some_and(|(own, others)| own > others)
    }

    /// When it was last written other than through a subresource, such as `status` or `scale`.
    pub fn last_edited(&self) -> Option<Timestamp> {
        let edits = self.items("metadata.managedFields").iter().filter(|entry| !entry.has("subresource"));
        edits.filter_map(|entry| entry.time("time")).max()
    }

    pub fn is_terminating(&self) -> bool {
        self.has("metadata.deletionTimestamp")
    }

    /// When it was asked to go. Its `deletionTimestamp` is the end of its grace period, which may be a day off.
    pub fn deleted(&self) -> Option<Timestamp> {
        let grace = self.int("metadata.deletionGracePeriodSeconds").unwrap_or(0);
        self.time("metadata.deletionTimestamp")?.checked_sub(jiff::SignedDuration::from_secs(grace)).ok()
    }

    /// The owner reference that is marked as the controller.
    pub fn controller(&self) -> Option<&Value> {
        self.items("metadata.ownerReferences").iter().find(|owner| owner.is("controller"))
    }

    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self.items("status.conditions").iter().find(|condition| condition["type"] == kind)
    }

    pub fn condition_is_true(&self, kind: &str) -> bool {
        self.condition(kind).is_some_and(|condition| condition["status"] == "True")
    }

    /// The text entries of a ConfigMap or a Secret.
    pub fn data(&self) -> BTreeMap<&str, String> {
        let decode = |value: &str| {
            if self.kind != SECRET {
                return Some(value.to_owned());
            }
            String::from_utf8(base64::engine::general_purpose::STANDARD.decode(value).ok()?).ok()
        };
        self.map("data").into_iter().filter_map(|(key, value)| Some((key, decode(value)?))).collect()
    }

    /// The managedFields entries that own the field or something under it, newest first.
    pub fn managers_of(&self, path: &Path) -> Vec<&Value> {
        let owns = |entry: &&Value| {
            let name = |key: &String| {
                Path::item(key).map_or(format!("f:{key}"), |name| format!("k:{}", json!({"name": name})))
            };
            !path.0.iter().fold(&entry["fieldsV1"], |fields, key| &fields[name(key)]).is_null()
        };
        let mut entries: Vec<&Value> = self.items("metadata.managedFields").iter().filter(owns).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time("time")));
        entries
    }

    /// Who else wrote the field. Whoever removes one owns nothing, so the latest other writer stands in.
    pub fn last_writer(&self, path: &Path) -> String {
        let other = |entry: &&Value| entry["manager"] != "triage" && !entry.has("subresource");
        let latest = || {
            self.items("metadata.managedFields").iter().filter(other).max_by_key(|entry| entry.time("time"))
        };
        let owners = self.managers_of(path);
        // A part of an atomic field has no owner of its own.
        let writers = if owners.is_empty() {
            self.items("metadata.managedFields").iter().collect()
        } else {
            owners.clone()
        };
        if !writers.is_empty() && writers.iter().all(|entry| entry["manager"] == "triage") {
            return "another run of triage".to_owned();
        }
        let writer = owners.into_iter().find(other).or_else(latest);
        writer.map_or("an unknown writer".to_owned(), |entry| {
            format!("field manager {}", entry.text("manager"))
        })
    }

    /// A field with the value that it has now.
    pub fn field(&self, keys: &[&str]) -> Field {
        Field::new(keys, Path::new(keys).get(self).clone())
    }

    /// An edit that starts from the value that the field has now.
    pub fn edit(&self, keys: &[&str], to: impl Into<Value>) -> Edit {
        let Field { path, value } = self.field(keys);
        Edit { path, from: value, to: NewValue::Known(to.into()) }
    }

    /// A write that applies only to this very object.
    pub fn write(&self, op: Op) -> Write {
        Write::new(self.address(), Some(self.uid()), op)
    }

    /// That this very object no longer exists.
    pub fn gone(&self) -> Condition {
        Condition::Gone { target: self.address(), uid: Some(self.uid().to_owned()) }
    }

    pub fn patch(&self, edits: impl IntoIterator<Item = Edit>) -> Write {
        self.write(Op::Patch(edits.into_iter().collect()))
    }

    /// The object without what the server assigns, ready to be created again.
    pub fn manifest(&self) -> Value {
        let mut manifest = self.json.clone();
        if let Some(fields) = manifest.as_object_mut() {
            fields.remove("status");
        }
        if let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) {
            let kept = ["name", "namespace", "labels", "annotations", "ownerReferences", "finalizers"];
            metadata.retain(|key, _| kept.contains(&key.as_str()));
        }
        manifest
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.name, self.name())
    }
}

/// Objects of one kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Objects {
    pub kind: Kind,
    pub items: Arc<[Object]>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    kind: Kind,
    items: Vec<Value>,
}

impl Objects {
    pub fn new(kind: Kind, items: Vec<Value>) -> Self {
        Self { items: items.into_iter().map(|json| Object::new(kind.clone(), json)).collect(), kind }
    }
}

impl From<Stored> for Objects {
    fn from(stored: Stored) -> Self {
        Self::new(stored.kind, stored.items)
    }
}

impl From<Objects> for Stored {
    fn from(objects: Objects) -> Self {
        Self { kind: objects.kind, items: objects.items.iter().map(|object| object.json.clone()).collect() }
    }
}
