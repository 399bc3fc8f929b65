//! Uses of a ConfigMap or Secret that cannot be compared, where it was written after the Pod took it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::inspect::Verdict;
use super::survey::Survey;
use super::{Options, Target, timing};
use crate::checks::{Scene, network_errors};
use crate::plan::{Finding, Plan};
use crate::systems::View;
use crate::systems::kubernetes::exec::Environment;
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::{Json, Object, container, env, mounts, pod, references};
use crate::systems::shell;
use crate::words::{pattern, sample};

pub struct Use<'a> {
    pub pod: &'a Object,
    pub source: &'a Object,
    pub keys: Vec<&'a str>,
    /// Why the Pod may still work with the old content.
    pub reason: String,
    /// The kubelet brings the files up to date, and many programs read them again.
    pub is_refreshed: bool,
}

/// The variables that a container takes from ConfigMaps and Secrets, with the source and key of each.
pub fn variables<'a>(view: &View<'a>, pod: &Object, container: &Value) -> Vec<(String, &'a Object, &'a str)> {
    let configured = env::configured(view, pod.namespace().unwrap_or_default(), container);
    let with_source = |(name, variable): (String, env::Variable<'a>)| {
        variable.source.map(|(source, key)| (name, source, key))
    };
    configured.variables.into_iter().filter_map(with_source).collect()
}

/// `is_asked` says that the verdict rests on every mount, and not only on those that stay as they were.
pub fn of<'a>(view: &View<'a>, pod: &'a Object, is_asked: bool) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    let mut add = |status: &Value, source: &'a Object, keys: Vec<&'a str>, reason: String, is_refreshed| {
        if timing::written_since(pod, status, source, &keys) {
            uses.push(Use { pod, source, keys, reason, is_refreshed });
        }
    };
    // A container on its first run shows whether these have changed since the Pod began.
    let mut compared = BTreeSet::new();
    let lasting = env::lasting_containers(pod);
    for &(container, status) in lasting.iter().filter(|(_, status)| status.has("state.running")) {
        if status.int("restartCount").unwrap_or(0) == 0 {
            let taken = variables(view, pod, container);
            compared.extend(taken.into_iter().map(|(_, source, key)| (source.uid(), key)));
        }
        for mount in container.items("volumeMounts") {
            let sources = || mounts::of(view, pod, container, mount);
            for mount in if is_asked { sources() } else { view.optionally(sources) } {
                let path = mount.path;
                if !mount.is_frozen && reads_at_its_start(view, pod, container, path) {
                    let reason = format!("its command reads {path} once, as it starts");
                    add(status, mount.source, mount.files.into_values().collect(), reason, false);
                } else if !mount.is_frozen {
                    let reason =
                        format!("the kubelet refreshes {path}, but the program may not read it again");
                    add(status, mount.source, mount.files.into_values().collect(), reason, true);
                } else if mount.files.is_empty() {
                    let reason = format!("{path} is never refreshed, and matches none of the keys now");
                    add(status, mount.source, Vec::new(), reason, false);
                }
            }
        }
    }
    for container in pod.items("spec.initContainers").iter().filter(|init| init["restartPolicy"] != "Always")
    {
        let name = container.text("name");
        let status = pod.items("status.initContainerStatuses").iter().find(|status| status["name"] == name);
        let Some(status) = status.filter(|status| status.int("state.terminated.exitCode") == Some(0)) else {
            continue;
        };
        let reason =
            format!("init container {name} read it and has ended, so what it left cannot be compared");
        for (_, source, key) in variables(view, pod, container) {
            if !compared.contains(&(source.uid(), key)) {
                add(status, source, vec![key], reason.clone(), false);
            }
        }
        for mount in container.items("volumeMounts") {
            for mount in mounts::of(view, pod, container, mount) {
                add(status, mount.source, mount.files.into_values().collect(), reason.clone(), false);
            }
        }
    }
    uses
}

/// Whether a shell turns a file under `path` into variables or arguments, or makes a copy of it.
fn reads_at_its_start(view: &View, pod: &Object, container: &Value, path: &str) -> bool {
    let namespace = pod.namespace().unwrap_or_default();
    let mounted = view.optionally(|| container::files(view, namespace, pod.at("spec"), container));
    let mut texts = container::argv(container);
    texts.extend(container::scripts(&mounted, container).iter().map(|script| script.text));
    texts.extend(container.strings("lifecycle.postStart.exec.command"));
    // A script may run another.
    texts.extend(mounted.iter().filter(|file| file.key.ends_with(".sh")).map(|file| file.text));
    let variables = view.optionally(|| env::values(view, namespace, container));
    let command = shell::expand(&texts.join(" "), &variables);
    let mut files = pattern!(
        r#"(?:(?:^|[\s;&])(?:\.|source) +|(?:\$\(|`) *(?:cat +|< *)|\bread [\w -]+< *)"?(/[^\s;)"`]+)"#
    )
    .captures_iter(&command);
    let mut copies = pattern!(r"\b(?:cp|cat|install|envsubst|sed|awk|jq|base64|keytool|openssl) ([^\n;&|]*)")
        .captures_iter(&command);
    files.any(|file| file[1].starts_with(path)) || copies.any(|arguments| arguments[1].contains(path))
}

/// Says what was not compared in the selected Pods that would otherwise pass as current.
pub fn report(scene: &Scene, plan: &mut Plan, survey: &Survey, options: &Options) {
    let id = &survey.case.workload.id;
    let is_open = |pod: &Object| (options.selected)(pod) && !survey.is_victim(pod);
    let open: Vec<&Use> = survey.unexamined.iter().filter(|each| is_open(each.pod)).collect();
    let mut seen = BTreeSet::new();
    for Use { source, reason, is_refreshed, .. } in &open {
        if !seen.insert((source.uid(), reason)) {
            continue;
        }
        let what = format!("{source} was written after Pods of {id} started");
        let way_out = "Restarting the workload gives it the current content.";
        let mut readers = open.iter().filter(|each| each.source.uid() == source.uid());
        if *is_refreshed && scene.view.is_scan() && !options.target.takes_in(source) {
            plan.leave_alone(id.clone(), format!("{source} was written after its Pods started: {reason}"));
        } else if *is_refreshed
            && !options.target.takes_in(source)
            && readers.all(|reader| has_reloaded(scene.view, reader))
        {
            let reason =
                format!("{source} was written after its Pods started, and each has logged a reload since");
            plan.leave_alone(id.clone(), reason);
        } else if scene.view.is_scan() {
            let finding = Finding::warning("unexamined", id.clone(), what);
            plan.find(finding.evidence([reason.clone()]).advice(way_out));
        } else {
            scene.view.cannot_see(
                format!("compare {id} with {source}"),
                format!("{what}, and {reason}. {way_out}"),
            );
        }
    }
    if survey.victims.is_empty() && options.focus.names.is_empty() && !scene.view.is_scan() {
        for (pod, verdict) in &survey.verdicts {
            if is_open(pod) && matches!(verdict, Verdict::Agrees | Verdict::Unconcerned) {
                removed_keys(scene.view, survey, pod, &options.target);
            }
        }
    }
}

/// Whether the Pod has said since the write that it has read the file again, and has logged no error after that.
fn has_reloaded(view: &View, reader: &Use) -> bool {
    let Some(written) = timing::last_written(reader.source, &reader.keys) else { return false };
    let tells_of_it = pattern!(
        r"(?i)\b(reloaded|re-?read|reload (triggered|complete\w*|succe\w+|done)|completed loading of config|loaded (the )?(new|updated))\b"
    );
    let is_denied = pattern!(r"(?i)\b(not|never|no|skip\w*|ignor\w+|restart)\b|n't\b");
    // A program may reload its certificate all day, and read its settings only once.
    let is_about_it = |line: &str| {
        let keys = references::keys(reader.source);
        let stems = keys.iter().filter_map(|key| key.split('.').next());
        let volumes = reader.pod.items("spec.volumes").iter().filter(|volume| {
            [volume.text("configMap.name"), volume.text("secret.secretName")].contains(&reader.source.name())
        });
        let mut names = stems.chain(volumes.map(|volume| volume.text("name"))).chain([reader.source.name()]);
        let by_its_kind = if reader.source.kind == SECRET {
            pattern!(r"(?i)cert|tls|credential|secret|token|password")
        } else {
            pattern!(r"(?i)config|\bconf\b|settings")
        };
        by_its_kind.is_match(line) || names.any(|name| !name.is_empty() && line.contains(name))
    };
    let mut has_said_so = false;
    for container in reader.pod.items("spec.containers") {
        let Some(log) = view.if_recorded(|| view.timed_log(reader.pod, container.text("name"))) else {
            return false;
        };
        for (_, line) in log.into_iter().rev().take_while(|(time, _)| *time > written) {
            if network_errors::is_any_error(line) {
                return false;
            }
            if tells_of_it.is_match(line) && !is_denied.is_match(line) && is_about_it(line) {
                has_said_so = true;
                break;
            }
        }
    }
    has_said_so
}

/// A key that `envFrom` gave and that is gone now looks like a variable of the image. Only a Pod that has
/// started since tells the two apart.
fn removed_keys(view: &View, survey: &Survey, pod: &Object, target: &Target) {
    let workload = &survey.case.workload;
    for (container, status) in env::lasting_containers(pod) {
        let name = container.text("name");
        for entry in container.items("envFrom") {
            let Some(source) = survey.sources.iter().find(|source| {
                let field = if source.kind.name == "Secret" { "secretRef" } else { "configMapRef" };
                entry[field]["name"] == source.name()
            }) else {
                if status.has("state.running") {
                    removed_source(view, survey, pod, container, entry);
                }
                continue;
            };
            let is_for_all = matches!(target, Target::Namespace);
            if !(is_for_all || target.takes_in(source))
                || !status.has("state.running")
                || !timing::written_since(pod, status, source, &[])
            {
                continue;
            }
            let enter = || view.environment(pod, name, Vec::new());
            let Some(running) = (if is_for_all { view.if_recorded(enter) } else { enter() }) else {
                continue;
            };
            let mut others = undefined(view, pod, container, entry, running);
            let has_started_since = |other: &&Object| {
                other.controller() == pod.controller()
                    && pod::statuses(other).any(|(status, _)| {
                        status["name"] == name
                            && status.has("state.running")
                            && !timing::written_since(other, status, source, &[])
                    })
            };
            if !others.is_empty()
                && let Some(newer) = workload.active_pods().find(has_started_since)
                && let Some(fresh) = view.environment(newer, name, Vec::new())
            {
                others.retain(|variable| !fresh.values.contains_key(*variable));
            }
            if !others.is_empty() {
                view.cannot_see(
                    format!("tell whether {} still has keys that {source} has lost", workload.id),
                    format!(
                        "it was written after the Pods started, and they have {}, from it or from their image. \
                         --env says that a variable is from the configuration.",
                        sample(others)
                    ),
                );
            }
        }
    }
}

/// An optional source that is not there may never have been. That it was shows in a newer Pod, which lacks its keys.
fn removed_source(
    view: &View,
    survey: &Survey,
    pod: &Object,
    container: &Value,
    entry: &Value,
) -> Option<()> {
    let workload = &survey.case.workload;
    let name = container.text("name");
    let siblings = workload.active_pods().filter(|other| {
        other.controller() == pod.controller()
            && workload.is_current(other) == workload.is_current(pod)
            && pod::statuses(other).any(|(status, _)| status["name"] == name && status.has("state.running"))
    });
    let newest =
        siblings.max_by_key(|other| other.created()).filter(|other| other.created() > pod.created())?;
    let running = view.if_recorded(|| view.environment(pod, name, Vec::new()))?;
    let fresh = view.if_recorded(|| view.environment(newest, name, Vec::new()))?;
    let mut lost = undefined(view, pod, container, entry, running);
    lost.retain(|variable| !fresh.values.contains_key(*variable));
    if !lost.is_empty() {
        view.cannot_see(
            format!("tell which Pods of {} have the right environment", workload.id),
            format!(
                "a source of its envFrom is not there, and older Pods have {}, which the newest lacks. \
                 Restore the source, or restart the workload.",
                sample(lost)
            ),
        );
    }
    Some(())
}

/// The variables of a running container that nothing defines now, and that this `entry` of `envFrom` may have given.
fn undefined<'e>(
    view: &View,
    pod: &Object,
    container: &Value,
    entry: &Value,
    running: &'e Environment,
) -> Vec<&'e String> {
    let configured = env::configured(view, pod.namespace().unwrap_or_default(), container);
    let is_explained = |variable: &str| {
        !variable.starts_with(entry.text("prefix"))
            || configured.variables.contains_key(variable)
            || container.items("env").iter().any(|declared| declared["name"] == variable)
            || is_from_runtime(variable, running.get(variable))
    };
    running.values.keys().filter(|variable| !is_explained(variable)).collect()
}

/// Set by the container runtime, by a shell, or by the kubelet for each Service.
pub fn is_from_runtime(name: &str, value: &str) -> bool {
    pattern!(r"^(HOME|HOSTNAME|PATH|PWD|SHLVL|TERM|_)$|_SERVICE_(HOST|PORT)(_|$)|_PORT_\d+_(TCP|UDP|SCTP)")
        .is_match(name)
        || (name.ends_with("_PORT") && pattern!("^(tcp|udp|sctp)://").is_match(value))
}
