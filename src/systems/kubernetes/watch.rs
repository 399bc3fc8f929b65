//! Watches objects for a while, and says who wrote which fields.
//!
//! Each value is numbered as it is first seen, which is enough to tell that one came back.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::cluster::{ApiError, Call, collection_url};
use super::{Cluster, Json, Object, diff};
use crate::plan::redact::names_a_secret;
use crate::plan::{Address, Kind, Path, Watch};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watched {
    /// Oldest first.
    pub writes: Vec<Seen>,
    /// The resources that could not be watched to the end, each with the reason.
    pub failed: Vec<(String, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub at: Timestamp,
    pub object: Address,
    /// The field manager. A write that only removes something may name none.
    pub manager: Option<String>,
    /// None, if only the status changed.
    pub fields: Vec<Moved>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moved {
    /// Empty for the object itself, when it is deleted or made again.
    pub path: Path,
    pub from: usize,
    pub to: usize,
    /// The field manager that had it before.
    pub owner: Option<String>,
    /// The new value, if it is a short text and no secret, to look for where it was copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

pub(in crate::systems) async fn run(cluster: &Cluster, watch: &Watch) -> Watched {
    let deadline = Instant::now() + Duration::from_secs(watch.seconds);
    let each = watch.kinds.iter().map(async |kind| {
        let mut log = Log::default();
        (follow(cluster, watch, kind, deadline, &mut log).await, kind, log)
    });
    let mut watched = Watched::default();
    for (result, kind, log) in futures::future::join_all(each).await {
        watched.writes.extend(log.writes);
        let failure = result.err().filter(|error| error.code != Some(404));
        watched.failed.extend(failure.map(|error| (kind.resource(), error.brief())));
    }
    watched.writes.sort_by_key(|write| write.at);
    watched
}

/// Lists the objects and watches from there, and does so again if the stream is cut. A watch can begin with the objects
/// as they are, but a quiet server may hold those back until the first write, which would then be missed.
async fn follow(
    cluster: &Cluster,
    watch: &Watch,
    kind: &Kind,
    deadline: Instant,
    log: &mut Log,
) -> Result<(), ApiError> {
    let by_name = watch.name.as_ref().map(|name| format!("metadata.name={name}"));
    let collection = || {
        Call::get(collection_url(kind, watch.namespace.as_deref())).query("fieldSelector", by_name.as_deref())
    };
    while Instant::now() < deadline {
        let list = cluster.json(&collection()).await?;
        for item in list.items("items") {
            log.add(Object::new(kind.clone(), item.clone()), false, cluster.now());
        }
        let call = collection()
            .query("watch", Some("true"))
            .query("resourceVersion", list.opt("metadata.resourceVersion"));
        cluster
            .events(&call, deadline, &mut |mut event| {
                if ["ADDED", "MODIFIED", "DELETED"].contains(&event.text("type")) {
                    let is_gone = event["type"] == "DELETED";
                    log.add(Object::new(kind.clone(), event["object"].take()), is_gone, cluster.now());
                }
            })
            .await?;
        tokio::time::sleep_until(deadline.min(Instant::now() + Duration::from_millis(200))).await;
    }
    Ok(())
}

#[derive(Default)]
struct Log {
    /// `None` once it is deleted.
    last: BTreeMap<Address, Option<Object>>,
    numbers: BTreeMap<u64, usize>,
    writes: Vec<Seen>,
}

impl Log {
    fn number(&mut self, value: &Value) -> usize {
        let (mut hasher, next) = (DefaultHasher::new(), self.numbers.len());
        value.hash(&mut hasher);
        *self.numbers.entry(hasher.finish()).or_insert(next)
    }

    fn add(&mut self, now: Object, is_gone: bool, at: Timestamp) {
        let object = now.address();
        let Some(before) = self.last.insert(object.clone(), (!is_gone).then(|| now.clone())) else { return };
        let (manager, fields) = match before.filter(|_| !is_gone) {
            Some(before) if before.at("metadata.resourceVersion") == now.at("metadata.resourceVersion") => {
                return;
            }
            Some(before) => {
                let edits = diff::written(&before, &now);
                let path = edits.first().map_or(Path::new(&["status"]), |edit| edit.path.clone());
                let moved = edits.into_iter().map(|edit| Moved {
                    from: self.number(&edit.from),
                    to: self.number(&edit.to.shown()),
                    owner: before.managers_of(&edit.path).first().map(|it| it.text("manager").to_owned()),
                    text: edit
                        .to
                        .known()
                        .and_then(Value::as_str)
                        .filter(|it| it.len() <= 300 && is_public(&now, &edit.path))
                        .map(str::to_owned),
                    path: edit.path,
                });
                (writer(&before, &now, &path), moved.collect())
            }
            None => {
                let maker = now.items("metadata.managedFields").first().filter(|_| !is_gone);
                let (from, to) = (usize::from(is_gone), usize::from(!is_gone));
                let whole = Moved { path: Path::new(&[]), from, to, owner: None, text: None };
                (maker.map(|it| it.text("manager").to_owned()), vec![whole])
            }
        };
        self.writes.push(Seen { at, object, manager, fields });
    }
}

fn is_public(object: &Object, path: &Path) -> bool {
    object.kind != super::kinds::SECRET
        && !path.0.iter().any(|key| names_a_secret(Path::item(key).unwrap_or(key)))
}

/// Whoever changes a field becomes its owner. Where that does not tell, it is the manager whose
/// time moved: one that only loses a field keeps its time.
fn writer(before: &Object, now: &Object, path: &Path) -> Option<String> {
    let is_fresh = |entry: &&Value| {
        let same = |old: &Value| {
            ["manager", "operation", "subresource", "time"].iter().all(|it| old[it] == entry[it])
        };
        !before.items("metadata.managedFields").iter().any(same)
    };
    let owners = now.managers_of(path);
    let fresh = || now.items("metadata.managedFields").iter().find(is_fresh);
    // A second write within a second moves no time. Whoever takes an item from a list leaves the rest to its owner.
    let length = |object: &Object| path.get(object).as_array().map(Vec::len);
    let unmoved = if length(now) < length(before) { None } else { owners.first().copied() };
    let entry = owners.iter().copied().find(is_fresh).or_else(fresh).or(unmoved);
    entry.map(|entry| entry.text("manager").to_owned())
}

/// A person's tools. A script that runs kubectl goes by the same names.
pub fn is_by_hand(manager: &str) -> bool {
    ["kubectl", "k9s", "triage", "Mozilla"].iter().any(|tool| manager.starts_with(tool))
}

/// One writer that undid what another had written.
pub struct Undoing<'a> {
    pub object: &'a Address,
    pub manager: Option<&'a str>,
    pub fields: Vec<&'a Path>,
    /// Whose values it replaced.
    pub victims: Vec<&'a str>,
    pub times: Vec<Timestamp>,
    pub texts: Vec<&'a str>,
}

impl Watched {
    fn histories(&self) -> BTreeMap<(&Address, &Path), Vec<(&Seen, &Moved)>> {
        let mut histories = BTreeMap::<_, Vec<_>>::new();
        for seen in &self.writes {
            for moved in &seen.fields {
                histories.entry((&seen.object, &moved.path)).or_default().push((seen, moved));
            }
        }
        histories
    }

    /// The fields that have gone back to an earlier value more than once, whoever wrote them.
    pub fn flapping(&self) -> BTreeMap<&Address, Vec<&Path>> {
        let mut flapping = BTreeMap::<_, Vec<_>>::new();
        for ((object, path), history) in self.histories() {
            if returns(&history) > 1 {
                flapping.entry(object).or_default().push(path);
            }
        }
        flapping
    }

    /// The other side, if what seems an undoing is a person's tool that creates a deleted object again.
    pub fn deletions_before<'a>(&'a self, creation: &Undoing<'a>) -> Option<Undoing<'a>> {
        let creator = creation.manager.filter(|manager| is_by_hand(manager))?;
        let whole = *creation.fields.iter().find(|path| path.0.is_empty())?;
        let is_a_deletion = |seen: &&Seen| {
            seen.object == *creation.object
                && seen.manager.is_none()
                && seen.fields.iter().any(|moved| moved.path == *whole)
        };
        let times: Vec<Timestamp> = self.writes.iter().filter(is_a_deletion).map(|seen| seen.at).collect();
        (!times.is_empty()).then(|| Undoing {
            object: creation.object,
            manager: None,
            fields: vec![whole],
            victims: vec![creator],
            times,
            texts: Vec::new(),
        })
    }

    pub fn undoings(&self) -> Vec<Undoing<'_>> {
        let mut all = BTreeMap::<(&Address, Option<&str>), Undoing>::new();
        for ((object, path), history) in self.histories() {
            for (seen, moved) in undoers(&history) {
                let manager = seen.manager.as_deref();
                let blank = Undoing {
                    object,
                    manager,
                    fields: vec![],
                    victims: vec![],
                    times: vec![],
                    texts: vec![],
                };
                let undoing = all.entry((object, manager)).or_insert(blank);
                undoing.fields.push(path);
                undoing.victims.extend(moved.owner.as_deref());
                undoing.times.push(seen.at);
                undoing.texts.extend(moved.text.as_deref());
            }
        }
        fn tidy<T: Ord>(list: &mut Vec<T>) {
            list.sort();
            list.dedup();
        }
        let tidied = all.into_values().map(|mut it| {
            tidy(&mut it.fields);
            tidy(&mut it.victims);
            tidy(&mut it.times);
            tidy(&mut it.texts);
            it
        });
        tidied.collect()
    }
}

/// How many of the writes to one field gave it a value that it had before.
fn returns(history: &[(&Seen, &Moved)]) -> usize {
    let mut left = std::collections::BTreeSet::new();
    let mut returns = 0;
    for (_, moved) in history {
        left.insert(moved.from);
        returns += usize::from(left.contains(&moved.to));
    }
    returns
}

/// The writes to one field that undid someone else's. A program that moves its own field back and
/// forth, as an autoscaler does, undoes nobody.
fn undoers<'a>(history: &[(&'a Seen, &'a Moved)]) -> Vec<(&'a Seen, &'a Moved)> {
    let is_program = |seen: &Seen| seen.manager.as_deref().is_some_and(|name| !is_by_hand(name));
    let came_back = returns(history) > 0;
    let writers: std::collections::BTreeSet<_> = history.iter().map(|(seen, _)| &seen.manager).collect();
    let is_contested = came_back && writers.len() > 1;
    let programs = history.iter().copied().filter(|(seen, moved)| {
        is_program(seen)
            && moved.owner != seen.manager
            && (is_contested || moved.owner.as_deref().is_some_and(is_by_hand))
    });
    if history.iter().any(|(seen, _)| is_program(seen)) || !came_back {
        return programs.collect();
    }
    // Both sides use kubectl, so the one that has the last word is taken for the program.
    let last = history.last().map(|(_, moved)| moved.to);
    history.iter().copied().filter(|(_, moved)| Some(moved.to) == last).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::systems::kubernetes::kinds::DEPLOYMENT;

    /// The managers that are blamed, when each of `writes` sets a field that `first` had at 0.
    fn blamed(first: &str, writes: &[(&str, usize)]) -> Vec<String> {
        let (mut watched, mut owner, mut from) = (Watched::default(), first, 0);
        for &(manager, to) in writes {
            if to != from {
                let fields = vec![Moved {
                    path: Path::new(&["spec"]),
                    from,
                    to,
                    owner: Some(owner.into()),
                    text: None,
                }];
                let (at, object) = (Timestamp::UNIX_EPOCH, DEPLOYMENT.at(None, "web"));
                watched.writes.push(Seen { at, object, manager: Some(manager.into()), fields });
                (owner, from) = (manager, to);
            }
        }
        watched.undoings().iter().filter_map(|it| it.manager.map(str::to_owned)).collect()
    }

    #[test]
    fn the_owner_of_a_list_is_not_blamed_for_an_item_that_is_taken_out() {
        let with = |names: &[&str]| {
            let owner = serde_json::json!({"manager": "helm", "fieldsV1": {"f:spec": {"f:names": {}}}});
            Object::new(
                DEPLOYMENT,
                serde_json::json!({"metadata": {"managedFields": [owner]}, "spec": {"names": names}}),
            )
        };
        let path = Path::new(&["spec", "names"]);
        assert_eq!(writer(&with(&["a", "b"]), &with(&["a"]), &path), None);
        assert_eq!(writer(&with(&["a"]), &with(&["b"]), &path).as_deref(), Some("helm"));
    }

    #[test]
    fn the_program_is_blamed_and_not_the_person() {
        assert_eq!(blamed("sync", &[("kubectl-edit", 1), ("sync", 0), ("kubectl-edit", 1)]), ["sync"]);
        assert_eq!(blamed("kubectl-edit", &[("sync", 1)]), ["sync"]);
        assert_eq!(blamed("helm", &[("kubectl-edit", 1), ("kubectl-patch", 0)]), ["kubectl-patch"]);
        assert_eq!(blamed("a", &[("b", 1), ("a", 0)]), ["a", "b"]);
        assert_eq!(blamed("helm", &[("kubectl-edit", 1)]), [""; 0]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_program_alone_with_its_field_is_never_blamed(values in prop::collection::vec(0..3usize, 0..12)) {
            let writes: Vec<_> = values.into_iter().map(|value| ("scaler", value)).collect();
            prop_assert!(blamed("scaler", &writes).is_empty() && blamed("helm", &writes).is_empty());
        }
    }
}
