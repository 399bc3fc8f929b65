//! When a ConfigMap or Secret was written, as far as the API server recorded it.
//!
//! The time is that of a field manager's last write to any of its fields. So it can show that a value has not
//! changed since a container started, and never that it has.

use jiff::Timestamp;
use serde_json::Value;

use crate::plan::Path;
use crate::systems::kubernetes::{Json, Object};

/// The last write that may have changed one of the keys; with no keys, the last of all.
pub fn last_written(source: &Object, keys: &[&str]) -> Option<Timestamp> {
    let all = source.items("metadata.managedFields");
    let mut entries: Vec<&Value> = Vec::new();
    for key in keys {
        // A server-side apply of a Secret records the `stringData` that it sent, and not `data`.
        let owners = ["data", "stringData", "binaryData"]
            .map(|field| source.managers_of(&Path::new(&[field, key])))
            .concat();
        entries.extend(if owners.is_empty() { all.iter().collect() } else { owners });
    }
    if keys.is_empty() {
        entries.extend(all);
    }
    entries.iter().filter_map(|entry| entry.time("time")).chain(source.created()).max()
}

/// Whether a label or an annotation of the Pod has been written since it was made.
pub fn has_edited_metadata(pod: &Object) -> bool {
    pod.items("metadata.managedFields").iter().any(|entry| {
        let metadata = &entry["fieldsV1"]["f:metadata"];
        (metadata.has("f:labels") || metadata.has("f:annotations")) && entry.time("time") > pod.created()
    })
}

/// Where a container's status describes its latest run.
pub fn latest_run(status: &Value) -> Option<&'static str> {
    ["state.running", "state.terminated", "lastState.terminated"].into_iter().find(|path| status.has(path))
}

pub fn started(status: &Value) -> Option<Timestamp> {
    status.at(latest_run(status)?).time("startedAt")
}

/// Whether the container's latest run is certain to have got the current values.
pub fn started_after(status: &Value, source: &Object, keys: &[&str]) -> bool {
    started(status).zip(last_written(source, keys)).is_some_and(|(started, written)| started > written)
}

/// Whether something shows a write after the container's latest run began.
pub fn written_since(pod: &Object, status: &Value, source: &Object, keys: &[&str]) -> bool {
    let Some((started, written)) = started(status).zip(last_written(source, keys)) else { return false };
    // Times are in whole seconds, an export has none, and removing a key may leave them as they were.
    let is_open = written == started || keys.is_empty() || !source.has("metadata.managedFields");
    written > started || (is_open && source.is_stored_after(pod))
}
