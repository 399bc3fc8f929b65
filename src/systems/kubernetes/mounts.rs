//! The files that a container gets from ConfigMaps and Secrets, and whether it has their current content.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cluster::{ApiError, Call, object_url};
use super::kinds::{CONFIG_MAP, SECRET};
use super::read::Read;
use super::{Cluster, Json, Object, env, exec, references};
use crate::plan::{Address, Kind};
use crate::systems::{Answer, Request, View};

/// A file of a running container, and the entry that it was mounted from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MountedFile {
    pub pod: Address,
    pub container: String,
    pub path: String,
    pub source: Address,
    pub key: String,
}

/// What one ConfigMap or Secret contributes to one of a container's mounts.
pub struct Mount<'a> {
    pub source: &'a Object,
    pub path: &'a str,
    /// The key behind each file. With none, the mount leads to no key that is there now.
    pub files: BTreeMap<String, &'a str>,
    /// The kubelet does not bring it up to date while the container runs.
    pub is_frozen: bool,
}

pub fn has_sub_path(mount: &Value) -> bool {
    !mount.text("subPath").is_empty() || !mount.text("subPathExpr").is_empty()
}

/// The sources of one of the container's `volumeMounts`. Those that are absent or unread are left out.
pub fn of<'a>(view: &View<'a>, pod: &'a Object, container: &Value, mount: &'a Value) -> Vec<Mount<'a>> {
    let mut volumes = pod.items("spec.volumes").iter();
    let Some(volume) = volumes.find(|volume| volume["name"] == mount["name"]) else { return Vec::new() };
    // Kubernetes adds this one to every Pod, for the ServiceAccount's token.
    if volume.text("name").starts_with("kube-api-access-") {
        return Vec::new();
    }
    let mut found: Vec<Mount> = Vec::new();
    let mut is_shown = false;
    for (kind, name, reference) in sources(volume) {
        let Some(Some(source)) = view.get(&kind.at(pod.namespace(), name)) else { continue };
        let sub_path = match mount.text("subPathExpr") {
            "" => mount.text("subPath").to_owned(),
            expression => {
                env::expand(expression, &env::values(view, pod.namespace().unwrap_or_default(), container))
            }
        };
        let mut files = BTreeMap::new();
        for (relative, key) in layout(source, reference) {
            if let Some(path) = place(mount.text("mountPath"), &sub_path, relative)
                && !is_covered(container, mount, &path)
            {
                // In a projected volume, a later source takes the path from an earlier one.
                for earlier in &mut found {
                    earlier.files.remove(&path);
                }
                files.insert(path, key);
                is_shown = true;
            }
        }
        let is_frozen = has_sub_path(mount) || source.is("immutable");
        found.push(Mount { source, path: mount.text("mountPath"), files, is_frozen });
    }
    // If the mount shows one source's file, the other sources of the volume have no part in it.
    found.retain(|mount| !is_shown || !mount.files.is_empty());
    found
}

/// The ConfigMaps and Secrets that a volume names, each with the reference that says which keys it takes.
pub fn sources(volume: &Value) -> Vec<(Kind, &str, &Value)> {
    let mut found = Vec::new();
    for part in std::iter::once(volume).chain(volume.items("projected.sources")) {
        let (kind, reference) =
            if part.has("secret") { (SECRET, &part["secret"]) } else { (CONFIG_MAP, &part["configMap"]) };
        if let Some(name) = reference.opt("secretName").or(reference.opt("name")) {
            found.push((kind, name, reference));
        }
    }
    found
}

/// Each key of the source that the volume has, after its path in the volume.
fn layout<'a>(source: &'a Object, reference: &'a Value) -> Vec<(&'a str, &'a str)> {
    let keys = references::keys(source);
    match reference.items("items") {
        [] => keys.into_iter().map(|key| (key, key)).collect(),
        items => items
            .iter()
            .map(|item| (item.text("path"), item.text("key")))
            .filter(|(_, key)| keys.contains(key))
            .collect(),
    }
}

/// Where the container sees a file of the volume, if the mount takes it in.
fn place(mount_path: &str, sub_path: &str, relative: &str) -> Option<String> {
    let root = mount_path.trim_end_matches('/');
    match sub_path.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => Some(format!("{root}/{relative}")),
        file if file == relative => Some(root.to_owned()),
        folder => Some(format!("{root}/{}", relative.strip_prefix(folder)?.strip_prefix('/')?)),
    }
}

/// Whether a deeper mount hides the file.
fn is_covered(container: &Value, own: &Value, path: &str) -> bool {
    container.items("volumeMounts").iter().map(|other| other.text("mountPath")).any(|other| {
        other.len() > own.text("mountPath").len() && std::path::Path::new(path).starts_with(other)
    })
}

impl View<'_> {
    /// Whether the file is what its source has now.
    pub fn is_current(&self, file: &MountedFile) -> Option<bool> {
        match self.ask(Request::MountedFile(file.clone()))? {
            Answer::Same(is_same) => Some(*is_same),
            _ => None,
        }
    }
}

/// The two are compared here, so that no file's content gets into a snapshot.
pub(in crate::systems) async fn compare(cluster: &Cluster, file: &MountedFile) -> Read {
    let source = cluster.json(&Call::get(object_url(&file.source))).await?;
    let entry = |field: &str| source[field][&file.key].as_str();
    let wanted = match (entry("data"), entry("binaryData")) {
        (Some(text), _) if file.source.kind == CONFIG_MAP => Some(text.as_bytes().to_vec()),
        (data, binary) => data.or(binary).and_then(|encoded| STANDARD.decode(encoded).ok()),
    };
    let Some(wanted) = wanted else {
        return Ok(Answer::Failed(format!("{} no longer has the key {}", file.source, file.key)));
    };
    for program in [&["cat"][..], &["busybox", "cat"]] {
        let command = [program, &["--", &file.path]].concat();
        if let Some(content) = exec::run(cluster, &file.pod, &file.container, command).await? {
            return Ok(Answer::Same(content == String::from_utf8_lossy(&wanted)));
        }
    }
    // A folder under a `subPath` is left empty when the kubelet writes the volume anew.
    let is_listed = async |path| {
        Ok::<_, ApiError>(exec::run(cluster, &file.pod, &file.container, vec!["ls", path]).await?.is_some())
    };
    if !is_listed(&file.path).await? && is_listed("/").await? {
        return Ok(Answer::Same(false));
    }
    Ok(Answer::Failed("its image has no cat, or the file cannot be read".into()))
}
