//! What a container is configured with: its command and its mounted files.

use serde_json::Value;

use super::kinds::CONFIG_MAP;
use super::{Json, Object};
use crate::systems::View;

/// The init containers of a Pod spec, then the others.
pub fn all(spec: &Value) -> impl Iterator<Item = &Value> {
    spec.items("initContainers").iter().chain(spec.items("containers"))
}

/// As [`all`], each with its JSON pointer from the spec.
pub fn located(spec: &Value) -> impl Iterator<Item = (String, &Value)> {
    ["initContainers", "containers"].into_iter().flat_map(move |list| {
        spec.items(list).iter().enumerate().map(move |(n, container)| (format!("/{list}/{n}"), container))
    })
}

/// `command` followed by `args`.
pub fn argv(container: &Value) -> Vec<&str> {
    [container.strings("command"), container.strings("args")].concat()
}

/// What the kubelet runs in it beside its own command: its hooks and its probes.
pub fn side_commands(container: &Value) -> Vec<&str> {
    let places =
        ["lifecycle.postStart", "lifecycle.preStop", "startupProbe", "readinessProbe", "livenessProbe"];
    places.into_iter().flat_map(|place| container.at(place).strings("exec.command")).collect()
}

/// Whether a container of the Pod spec may write to this one of its volumes.
pub fn any_may_write(spec: &Value, volume: &Value) -> bool {
    let mut mounts = all(spec).flat_map(|container| container.items("volumeMounts"));
    mounts.any(|mount| mount["name"] == volume["name"] && !mount.is("readOnly"))
}

/// The arguments and the literal values of the variables, of every container of a Pod spec.
pub fn literals(spec: &Value) -> impl Iterator<Item = &str> {
    all(spec).flat_map(|container| {
        let values = container.items("env").iter().map(|variable| variable.text("value"));
        argv(container).into_iter().chain(values)
    })
}

/// The variables of all its containers, each as `NAME=value`.
pub fn variables(spec: &Value) -> Vec<String> {
    let entries = all(spec).flat_map(|container| container.items("env"));
    entries.map(|variable| format!("{}={}", variable.text("name"), variable.text("value"))).collect()
}

/// A ConfigMap entry, where the container sees it.
#[derive(Clone, Debug)]
pub struct File<'a> {
    pub path: String,
    pub source: &'a Object,
    pub key: &'a str,
    pub text: &'a str,
}

pub fn files<'a>(view: &View<'a>, namespace: &str, spec: &Value, container: &Value) -> Vec<File<'a>> {
    let mut files = Vec::new();
    for mount in container.items("volumeMounts") {
        let volumes = spec.items("volumes").iter().filter(|volume| volume["name"] == mount["name"]);
        let sources =
            volumes.flat_map(|volume| std::iter::once(volume).chain(volume.items("projected.sources")));
        for reference in sources.map(|source| &source["configMap"]) {
            let found =
                reference.opt("name").and_then(|name| view.get(&CONFIG_MAP.at(Some(namespace), name))?);
            let Some(source) = found else { continue };
            for (key, text) in source.map("data") {
                let relative = match reference.items("items") {
                    [] => Some(key),
                    items => items.iter().find(|item| item["key"] == key).map(|item| item.text("path")),
                };
                let root = mount.text("mountPath").trim_end_matches('/');
                let path = relative.and_then(|relative| match mount.text("subPath") {
                    "" => Some(format!("{root}/{relative}")),
                    sub if sub == relative => Some(root.to_owned()),
                    sub => Some(format!("{root}/{}", relative.strip_prefix(sub)?.strip_prefix('/')?)),
                });
                files.extend(path.map(|path| File { path, source, key, text }));
            }
        }
    }
    files
}

/// What the containers of a Pod may run: their commands, their hooks, their mounted files and their variables.
pub fn all_that_runs(view: &View, namespace: &str, spec: &Value) -> Vec<String> {
    let mut texts = vec![variables(spec).join("\n")];
    for container in all(spec) {
        texts.push(argv(container).join(" "));
        texts.push(side_commands(container).join(" "));
        let mounted = view.if_recorded(|| files(view, namespace, spec, container));
        texts.extend(mounted.iter().map(|file| file.text.to_owned()));
    }
    texts
}

/// The mounted file that `path` means, from the container's working directory if it is relative.
pub fn resolve<'f, 'a>(files: &'f [File<'a>], container: &Value, path: &str) -> Option<&'f File<'a>> {
    let absolute = match path.strip_prefix('/') {
        Some(_) => path.to_owned(),
        None => format!(
            "{}/{}",
            container.text("workingDir").trim_end_matches('/'),
            path.trim_start_matches("./")
        ),
    };
    files.iter().find(|file| file.path == absolute)
}

/// The mounted files that the container's command names: its scripts.
pub fn scripts<'a>(files: &[File<'a>], container: &Value) -> Vec<File<'a>> {
    let argv = argv(container);
    let words = argv
        .iter()
        .flat_map(|argument| argument.split(|c: char| c.is_whitespace() || ";&|\"'()".contains(c)));
    let mut scripts: Vec<File> = Vec::new();
    for file in words.filter_map(|word| resolve(files, container, word)) {
        if !scripts.iter().any(|known| known.path == file.path) {
            scripts.push(file.clone());
        }
    }
    scripts
}

/// Whether a Pod spec takes variables or files from this ConfigMap, or names it in a command.
pub fn uses_config_map(spec: &Value, name: &str) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
    super::references::of(spec).iter().any(|it| it.kind == CONFIG_MAP && it.name == name)
        || all(spec).flat_map(argv).any(|argument| argument.split(|c| !is_name(c)).any(|word| word == name))
}
