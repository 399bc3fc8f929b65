//! Loose Kubernetes objects, arranged as the lists that a cluster would give.
//!
//! A kind is taken to be whole in each namespace where the input has any of it. Anywhere else it
//! is unread, never empty.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::documents::Log;
use super::lacking::{self, Lists};
use super::manifests::{FORMS, Gap, Manifests};
use crate::error::{Error, Result};
use crate::plan::{Kind, Target};
use crate::systems::kubernetes::discovery::{Discovery, Resource};
use crate::systems::kubernetes::{Json, Objects, Scope, kinds};
use crate::systems::{Answer, Request, Snapshot, host};
use crate::words::{nearest, sample};

/// Why there is no list of a kind in one namespace of several.
pub const NOT_EXPORTED: &str = "not in the input";

/// Each of these shows its own faults, so some are better than none. Of any other kind, part of a
/// list would make the rest seem not to exist.
const TELLING: [&str; 10] = [
    "Pod",
    "Event",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
    "PodDisruptionBudget",
    "Node",
];

impl Manifests {
    pub fn into_snapshot(mut self, scope: &Scope, origin: &str) -> Result<Snapshot> {
        // A file that could not be read may be the one with the namespace that was asked for.
        let first_gap = self.gaps.first().map(|gap| gap.error.clone());
        if self.objects.is_empty() && self.listed.is_empty() {
            let empty = Error::cannot_run(format!("{origin} holds no Kubernetes object"), FORMS);
            return Err(first_gap.unwrap_or(empty));
        }
        let mut namespaces: BTreeSet<String> =
            self.objects.iter().filter_map(|(_, object)| object.typed("metadata.namespace")).collect();
        let has_homeless = self.objects.iter().any(|(kind, object)| is_homeless(kind, object));
        let namespace = match (choose(scope, &namespaces, has_homeless, origin), scope, first_gap) {
            (Err(error), Scope::Namespace(Some(_)), Some(gap)) => {
                return Err(Error::cannot_run(format!("{error}, and {gap}"), gap.hint));
            }
            (chosen, ..) => chosen?,
        };
        let home = namespace.clone().unwrap_or("default".into());
        // An export says nothing of a namespace that only manifests beside it are put in.
        let exported = if namespaces.is_empty() && has_homeless {
            BTreeSet::from([home.clone()])
        } else {
            namespaces.clone()
        };
        let mut all = self.arrange(&home, &exported);
        namespaces.extend(has_homeless.then(|| home.clone()));
        self.note_lacks(&mut all, namespace.as_deref(), origin);

        let mut snapshot = Snapshot::new(Target { namespace: namespace.clone(), ..Target::default() });
        let mut discovery = Discovery::default();
        for (kind, mut lists) in all {
            let is_namespaced = kinds::is_namespaced(&kind) || lists.keys().any(Option::is_some);
            let before = lists.len();
            lists.retain(|place, _| !self.gaps.iter().any(|gap| gap.spoils(&kind, place.as_deref())));
            let is_spoiled = lists.len() < before;
            if namespace.is_none() || lists.contains_key(&None) || lists.contains_key(&namespace) {
                discovery.resources.push(Resource {
                    kind: kind.clone(),
                    namespaced: is_namespaced,
                    verbs: vec!["list".into(), "delete".into()],
                    short_names: kinds::short_name(&kind).map(str::to_owned).into_iter().collect(),
                });
            }
            if namespace.is_none() && is_namespaced {
                // A custom kind is usually kept in a few namespaces, and exported from those.
                let is_whole =
                    !is_spoiled && (self.everywhere.contains(&kind) || !kinds::is_namespaced(&kind));
                let lacking: Vec<&String> =
                    namespaces.iter().filter(|name| !lists.contains_key(&Some((*name).clone()))).collect();
                if is_whole || lacking.is_empty() {
                    lists = Lists::from([(None, lists.into_values().flatten().collect())]);
                } else {
                    for name in lacking {
                        let request = Request::list(kind.clone(), Some(name));
                        snapshot.reads.insert(request, Answer::Failed(NOT_EXPORTED.into()));
                    }
                }
            }
            for (place, items) in lists {
                let request = Request::list(kind.clone(), place.as_deref());
                snapshot.reads.insert(request, Answer::Objects(Objects::new(kind.clone(), items)));
            }
        }
        snapshot.kinds = Some(discovery);
        for Log { pod, container, text } in self.logs {
            let request = Request::Log { pod, container, previous: false, timed: false };
            snapshot.reads.insert(request, Answer::log(&text));
        }
        for Gap { file, error, .. } in self.gaps {
            let reason =
                error.message.replacen(&format!("cannot read {file}: "), "", 1).replacen(&file, "it", 1);
            snapshot.reads.insert(Request::Host(host::Query::Manifests(file)), Answer::Failed(reason));
        }
        Ok(snapshot)
    }

    /// Adds a gap for each list that would pass for whole, and is not. Any other is unread as it is.
    fn note_lacks(&mut self, all: &mut BTreeMap<Kind, Lists>, only: Option<&str>, origin: &str) {
        let everywhere = self.everywhere.clone();
        for ((kind, place), sign) in lacking::find(all, only) {
            let Some(lists) = all.get_mut(&kind) else { continue };
            let is_whole_anywhere = only.is_none() && (everywhere.contains(&kind) || !kind.is_built_in());
            if !lists.contains_key(&place) && !is_whole_anywhere {
                continue;
            }
            if lists.get(&place).is_none_or(Vec::is_empty) {
                lists.remove(&place);
                self.everywhere.remove(&kind);
            }
            let within = place.as_ref().map_or(String::new(), |name| format!(" of {name}"));
            self.gaps.push(Gap {
                file: format!("all {}{within} in {origin}", kind.resource()),
                error: Error::cannot_run(sign, "Export it again."),
                kinds: kind.is_built_in().then(|| kind.name.to_string()).into_iter().collect(),
                namespaces: place.into_iter().collect(),
            });
        }
    }

    /// Takes out the objects. Those that name no namespace go to `home`.
    fn arrange(&mut self, home: &str, namespaces: &BTreeSet<String>) -> BTreeMap<Kind, Lists> {
        let mut all = BTreeMap::<Kind, Lists>::new();
        for (kind, mut object) in newest_of_each(std::mem::take(&mut self.objects)) {
            if is_homeless(&kind, &object) {
                object["metadata"]["namespace"] = json!(home);
            }
            all.entry(kind).or_default().entry(object.typed("metadata.namespace")).or_default().push(object);
        }
        for (kind, empty) in &self.listed {
            if kinds::is_namespaced(kind) {
                let lists = all.entry(kind.clone()).or_default();
                let lacking: Vec<_> =
                    namespaces.iter().cloned().map(Some).filter(|place| !lists.contains_key(place)).collect();
                // An empty list does not name its namespace, but a whole dump has one for each.
                if *empty >= lacking.len() || self.everywhere.contains(kind) {
                    lists.extend(lacking.into_iter().map(|place| (place, Vec::new())));
                }
            } else if kind.is_built_in() {
                all.entry(kind.clone()).or_default().entry(None).or_default();
            }
        }
        all
    }
}

impl Gap {
    /// Whether this list is of no use without the objects that are missing.
    fn spoils(&self, kind: &Kind, namespace: Option<&str>) -> bool {
        self.kinds.contains(&*kind.name)
            && !TELLING.contains(&&*kind.name)
            && namespace.is_none_or(|name| self.namespaces.is_empty() || self.namespaces.contains(name))
    }
}

fn is_homeless(kind: &Kind, object: &Value) -> bool {
    kinds::is_namespaced(kind) && !object.has("metadata.namespace")
}

/// Overlapping exports repeat an object. Manifests for several clusters only share a name, and all stay.
fn newest_of_each(objects: Vec<(Kind, Value)>) -> Vec<(Kind, Value)> {
    let mut kept: Vec<(Kind, Value)> = Vec::new();
    let mut positions = BTreeMap::<String, usize>::new();
    for (kind, mut object) in objects {
        if object.text("metadata.uid").is_empty() {
            object["metadata"]["uid"] = json!(format!("manifest-{}", kept.len()));
        }
        match positions.entry(object.text("metadata.uid").to_owned()) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push((kind, object));
            }
            Entry::Occupied(entry) => {
                let earlier = &mut kept[*entry.get()];
                if object.int("metadata.resourceVersion") > earlier.1.int("metadata.resourceVersion") {
                    *earlier = (kind, object);
                }
            }
        }
    }
    kept
}

/// The namespace that the run is about.
fn choose(scope: &Scope, present: &BTreeSet<String>, homeless: bool, origin: &str) -> Result<Option<String>> {
    let choices = || format!("Choose one with -n: {}.", sample(present));
    match scope {
        Scope::AllNamespaces => Ok(None),
        Scope::Namespace(Some(asked)) if homeless || present.is_empty() || present.contains(asked) => {
            Ok(Some(asked.clone()))
        }
        Scope::Namespace(Some(asked)) => {
            let near = nearest(asked, present.iter().map(String::as_str));
            let hint = near.map_or_else(choices, |near| format!("Did you mean -n {near}?"));
            Err(Error::cannot_run(format!("{origin} has nothing in namespace {asked}"), hint))
        }
        Scope::Namespace(None) if present.len() > 1 => {
            Err(Error::usage(format!("{origin} has objects of several namespaces"), choices()))
        }
        Scope::Namespace(None) => Ok(Some(present.first().cloned().unwrap_or("default".into()))),
    }
}
