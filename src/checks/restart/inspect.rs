//! How one Pod's running environment compares with its configuration.

use regex::Regex;
use serde_json::Value;

use super::{files, timing, unexamined};
use crate::checks::network_errors;
use crate::checks::scene::latest_lines;
use crate::systems::View;
use crate::systems::kubernetes::env;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{excerpt, pattern};

#[derive(Debug, Default)]
pub struct Focus {
    /// The values of `--env`. With none, every variable from a ConfigMap or Secret is compared.
    pub names: Vec<String>,
    pub log_match: Option<Regex>,
    /// Enter only a container that started before its configuration was last written.
    pub is_sparing: bool,
}

impl Focus {
    pub fn sparing() -> Self {
        Self { is_sparing: true, ..Self::default() }
    }
}

/// One variable or file that is not what the configuration says.
pub struct Difference<'a> {
    /// The variable's name, or the file's path.
    pub name: String,
    /// What the container has, and what it would get now. Neither is ever shown, and a file's content is not kept.
    pub running: Option<&'a str>,
    pub configured: String,
    pub source: Option<(&'a Object, &'a str)>,
}

impl Difference<'_> {
    pub fn is_file(&self) -> bool {
        self.running.is_none()
    }

    /// The container has no value at all, so it cannot have the better one.
    pub fn is_blank(&self) -> bool {
        self.running == Some("")
    }
}

pub enum Verdict<'a> {
    /// It takes nothing from a ConfigMap or Secret, or has not started.
    Unconcerned,
    Agrees,
    Differs(Vec<Difference<'a>>),
    /// It cannot be entered, and the log of its latest run shows the failure.
    Logged(String),
    /// The same, but that run began after the configuration was last written.
    FailsRegardless(String),
    Unseen,
}

pub fn pod<'a>(view: &View<'a>, pod: &'a Object, focus: &Focus) -> Verdict<'a> {
    let mut verdict = Verdict::Unconcerned;
    for (container, status) in env::lasting_containers(pod) {
        verdict = verdict
            .and(inspect(view, pod, container, status, focus))
            .and(files::compare(view, pod, container, status, focus));
    }
    verdict
}

impl Verdict<'_> {
    /// The verdict on two parts of one Pod.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Differs(mut all), Self::Differs(more)) => {
                all.extend(more);
                Self::Differs(all)
            }
            (first, second) => std::cmp::max_by_key(first, second, Self::weight),
        }
    }

    fn weight(&self) -> u8 {
        match self {
            Self::Unconcerned => 0,
            Self::Agrees => 1,
            Self::Unseen => 2,
            Self::FailsRegardless(_) => 3,
            Self::Logged(_) => 4,
            Self::Differs(_) => 5,
        }
    }
}

fn inspect<'a>(
    view: &View<'a>,
    pod: &'a Object,
    container: &Value,
    status: &Value,
    focus: &Focus,
) -> Verdict<'a> {
    let name = container.text("name");
    let configured = env::configured(view, pod.namespace().unwrap_or_default(), container);
    if configured.incomplete {
        return Verdict::Unseen;
    }
    let mut names = configured.names();
    if !focus.names.is_empty() {
        // A variable that nothing defines now may have come from a source or a key that is gone.
        let may_be_lost = |name: &&String| {
            (configured.lacks_a_source || container.has("envFrom"))
                && !configured.variables.contains_key(*name)
                && !container
                    .items("env")
                    .iter()
                    .any(|declared| declared["name"] == **name && declared.has("valueFrom.fieldRef"))
                && !unexamined::is_from_runtime(name, "")
        };
        names.retain(|name| focus.names.contains(name));
        names.extend(focus.names.iter().filter(may_be_lost).cloned());
    }
    let Some(last_run) = timing::latest_run(status) else { return Verdict::Unconcerned };
    if focus.names.is_empty() && !focus.is_sparing && last_run == "state.running" {
        note_keys_that_are_gone(view, pod, container, &configured);
        note_changed_metadata(view, pod, container);
    }
    if names.is_empty() {
        return Verdict::Unconcerned;
    }

    let is_running = last_run == "state.running";
    let sources = names.iter().filter_map(|name| configured.variables.get(name)?.source);
    let written = sources.filter_map(|(source, key)| timing::last_written(source, &[key])).max();
    let times = timing::started(status).zip(written);
    let started_since = times.is_some_and(|(started, written)| started > written);
    if focus.is_sparing && (started_since || (times.is_none() && status.is("ready"))) {
        return Verdict::Agrees;
    }
    let enter = || view.environment(pod, name, names.clone());
    if let Some(running) = is_running.then(|| view.optionally(enter)).flatten() {
        let difference = |name: &String| {
            let variable = configured.variables.get(name);
            let value = variable.map_or("", |variable| &variable.value);
            running.differs(name, value).then(|| Difference {
                name: name.clone(),
                running: Some(running.get(name)),
                configured: value.to_owned(),
                source: variable.filter(|variable| !variable.derived).and_then(|variable| variable.source),
            })
        };
        let differences: Vec<_> = names.iter().filter_map(difference).collect();
        return if differences.is_empty() { Verdict::Agrees } else { Verdict::Differs(differences) };
    }

    // Each start resolves the environment anew, so only the latest run's log counts. For a
    // container in back-off that is its previous log; for one that runs, the previous log is history.
    let has_a_value = |word: &str| {
        names.iter().any(|name| name == word)
            && configured.variables.get(word).is_some_and(|variable| !variable.value.is_empty())
    };
    let works = is_running && status.is("ready");
    let telling = |line: &&str| match &focus.log_match {
        Some(wanted) => wanted.is_match(line),
        // A container that works may mention a variable for any reason.
        None => {
            !works
                && line.split(|c: char| !c.is_alphanumeric() && c != '_').any(has_a_value)
                && says_that_it_is_unset(line)
        }
    };
    let log = view.optionally(|| view.log(pod, name, last_run == "lastState.terminated")).unwrap_or_default();
    let Some(line) = log.lines().find(telling) else {
        if is_running {
            // Asked again, and this time as something that the diagnosis needs.
            enter();
        } else if started_since {
            return Verdict::Agrees;
        } else {
            let reason = "it is not running, and its log does not blame its configuration (see --log-match)";
            view.cannot_see(format!("exec in container {name} of {pod}"), reason.into());
        }
        return Verdict::Unseen;
    };
    let evidence = format!("{} logs: {}", pod.name(), excerpt(&configured.without_values(line)));
    if started_since { Verdict::FailsRegardless(evidence) } else { Verdict::Logged(evidence) }
}

/// A variable whose optional key is gone may be left from then, or be a default of the image's. The removal leaves no time to tell by.
fn note_keys_that_are_gone(view: &View, pod: &Object, container: &Value, configured: &env::Configured) {
    let mut names = Vec::new();
    for entry in container.items("env") {
        let is_optional =
            entry.is("valueFrom.configMapKeyRef.optional") || entry.is("valueFrom.secretKeyRef.optional");
        let name = entry.text("name");
        if is_optional && !configured.variables.contains_key(name) && !unexamined::is_from_runtime(name, "") {
            names.push(name.to_owned());
        }
    }
    if names.is_empty() {
        return;
    }
    let Some(running) = view.if_recorded(|| view.environment(pod, container.text("name"), names.clone()))
    else {
        return;
    };
    for name in &names {
        if running.get(name).is_empty() {
            let is_missed = |line: &&str| {
                line.contains(name.as_str())
                    && says_that_it_is_unset(line)
                    && network_errors::is_any_error(line)
            };
            if let Some(line) = latest_lines(view, pod, pod.at("spec")).find(is_missed) {
                view.cannot_see(
                    format!("tell whether {pod} needs {name}"),
                    format!("its optional key is not there, and it logs: {}", excerpt(line)),
                );
            }
            continue;
        }
        view.cannot_see(
            format!("tell whether {name} in {pod} is stale"),
            format!("it is set, and its optional key is gone. Unless the image sets it, pass `--env {name}`"),
        );
    }
}

/// A variable keeps what a label or an annotation of its Pod was at the start. A new Pod would get the template's, so
/// to replace this one is no repair.
fn note_changed_metadata(view: &View, pod: &Object, container: &Value) {
    let current = env::from_metadata(pod, container);
    // What has not been written since the Pod was made is as it was.
    if current.is_empty() || !timing::has_edited_metadata(pod) {
        return;
    }
    let names = current.keys().cloned().collect();
    let Some(running) = view.if_recorded(|| view.environment(pod, container.text("name"), names)) else {
        return;
    };
    for (name, (path, value)) in current {
        if running.differs(&name, value) {
            view.cannot_see(
                format!("tell which value of {name} is right for {pod}"),
                format!("its {path} has changed since it started. Put the right one in its template"),
            );
        }
    }
}

fn says_that_it_is_unset(line: &str) -> bool {
    pattern!("(?i)not set|unset|missing|empty|required|undefined|not defined").is_match(line)
}
