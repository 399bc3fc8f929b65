//! Whether a Pod that is at work can be given up for a new one at no cost.
//!
//! The reasons to keep a Pod cannot be listed, so it is the plain Pod that is described here. Whatever else a Pod
//! has is a doubt.

use std::collections::BTreeSet;

use serde_json::Value;

use super::caution;
use super::scene::LATEST_LINES;
use crate::systems::kubernetes::intent::is_routine;
use crate::systems::kubernetes::kinds::{DAEMON_SET, NAMESPACE, POD};
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::systems::{Trial, View};
use crate::words::{excerpt, pattern};

/// More than it takes to finish the requests that are under way.
const PLAIN_GRACE_SECONDS: i64 = 120;

/// A program that is given longer than this to start has something to load.
const PLAIN_START_SECONDS: i64 = 300;

/// The logs of this many Pods speak for a workload.
const PODS_READ: usize = 3;

/// The fields of a Pod spec that say nothing against moving the Pod, or that are looked into below.
const PLAIN_FIELDS: [&str; 27] = [
    "affinity",
    "automountServiceAccountToken",
    "containers",
    "dnsConfig",
    "dnsPolicy",
    "enableServiceLinks",
    "hostAliases",
    "hostUsers",
    "imagePullSecrets",
    "initContainers",
    "nodeName",
    "nodeSelector",
    "os",
    "preemptionPolicy",
    "priority",
    "priorityClassName",
    "readinessGates",
    "resources",
    "restartPolicy",
    "schedulerName",
    "securityContext",
    "serviceAccount",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "tolerations",
    "topologySpreadConstraints",
    "volumes",
];

/// The first thing about the spec of a workload's Pods that a plain, stateless one does not have.
pub fn unusual_spec(workload: &Object, spec: &Value) -> Option<String> {
    // A DaemonSet's Pod belongs to its Node, and does not move.
    let moves = workload.kind != DAEMON_SET;
    if moves && let Some(doubt) = caution::tied_to_its_node(spec) {
        return Some(doubt);
    }
    if let Some(doubt) = caution::kept_in_the_pod(spec).into_iter().next() {
        return Some(doubt);
    }
    if workload.text("spec.strategy.type") == "Recreate" {
        return Some(format!("The strategy of {workload} is Recreate, so it may not be able to run twice."));
    }
    if spec.int("terminationGracePeriodSeconds") > Some(PLAIN_GRACE_SECONDS) {
        return Some(format!("The long grace period of {workload} says that its Pods have work to finish."));
    }
    for (field, value) in spec.as_object().into_iter().flatten() {
        if moves && !PLAIN_FIELDS.contains(&field.as_str()) && !value.is_null() && *value != false {
            return Some(format!(
                "The Pods of {workload} have {field}, so a new one may not take their place."
            ));
        }
    }
    let affinity = spec.at("affinity");
    let is_required = |kind: &str| affinity[kind].has("requiredDuringSchedulingIgnoredDuringExecution");
    if is_required("podAffinity") || is_required("podAntiAffinity") {
        return Some(format!("The Pods of {workload} have an affinity that a new one may find no Node for."));
    }
    if let Some(volume) = spec.items("volumes").iter().find(|volume| holds_state(spec, volume)) {
        return Some(format!("The Pods of {workload} keep state in volume {}.", volume.text("name")));
    }
    let (name, what) =
        container::all(spec).find_map(|each| Some((each.text("name"), unusual_container(each)?)))?;
    moves.then(|| {
        format!("Container {name} of {workload} has {what}, so a new Pod may not take over at once.")
    })
}

fn holds_state(spec: &Value, volume: &Value) -> bool {
    // `caution` judges the last three by how they are mounted.
    let plain =
        ["configMap", "secret", "projected", "downwardAPI", "image", "emptyDir", "ephemeral", "hostPath"];
    let mut mounts = container::all(spec).flat_map(|each| each.items("volumeMounts"));
    let is_written = mounts.any(|mount| mount["name"] == volume["name"] && !mount.is("readOnly"));
    volume.has("persistentVolumeClaim") || (is_written && !plain.iter().any(|kind| volume.has(kind)))
}

/// A request is over in a moment. A call, a tunnel or a subscription ends with its Pod.
fn is_for_requests(port: &Value) -> bool {
    let is_plain = match port.opt("name") {
        Some(name) => {
            pattern!("http|web$|^web-|grpc|api|app|metric|health|probe|admin|prom|main|^server$|^service$")
                .is_match(name)
        }
        None => matches!(
            port.int("containerPort"),
            Some(80 | 443 | 3000 | 4000 | 5000 | 8000..=8882 | 8884..=9091 | 9100..=9999)
        ),
    };
    is_plain && port.opt("protocol").is_none_or(|protocol| protocol == "TCP")
}

fn unusual_container(container: &Value) -> Option<String> {
    if container.items("ports").iter().any(|port| port.has("hostPort")) {
        return Some("a port on its Node".into());
    }
    if let Some(port) = container.items("ports").iter().find(|port| !is_for_requests(port)) {
        return Some(format!("port {}, which may be for connections that last", port["containerPort"]));
    }
    if let Some(device) = container.map("resources.limits").into_keys().find(|key| key.contains('/')) {
        return Some(format!("a {device}"));
    }
    let is_a_store = pattern!(
        r"(^|/)(redis|valkey|keydb|dragonfly|memcached|postgres(ql)?|mysqld?|mariadb|mongod?b?|rabbitmq|nats|kafka|mosquitto|elasticsearch|opensearch|prometheus|influxd|minio|hazelcast)(-server)?($|[:@ ])"
    );
    let mut programs = container::argv(container)
        .into_iter()
        .take(2)
        .chain([container.text("image"), container.text("name")]);
    if programs.any(|program| is_a_store.is_match(program)) {
        return Some("a server that holds data".into());
    }
    if container.text("imagePullPolicy") == "Never" {
        return Some("an image that only its Node may have".into());
    }
    let hook = container.at("lifecycle.preStop");
    let only_sleeps =
        pattern!(r"^(\S*sh -c )?\S*sleep [0-9]+$").is_match(&hook.strings("exec.command").join(" "));
    if !hook.is_null() && !hook.has("sleep") && !only_sleeps {
        return Some("work to do before it stops".into());
    }
    let startup = container.at("startupProbe");
    let tries = startup.int("failureThreshold").unwrap_or(0);
    let delay = container.int("readinessProbe.initialDelaySeconds").unwrap_or(0);
    let allowed = tries.saturating_mul(startup.int("periodSeconds").unwrap_or(10)).saturating_add(delay);
    (allowed > PLAIN_START_SECONDS).then(|| "a slow start".into())
}

/// The annotations that several workloads have. They are a site's habit, and say nothing about any one.
pub struct CommonAnnotations<'a>(BTreeSet<&'a str>);

impl<'a> CommonAnnotations<'a> {
    pub fn among(workloads: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut seen = BTreeSet::new();
        let mut common = BTreeSet::new();
        for workload in workloads {
            for key in annotation_keys(workload) {
                if !seen.insert(key) {
                    common.insert(key);
                }
            }
        }
        Self(common)
    }

    /// An annotation that someone wrote for this workload alone may be why it is protected.
    pub fn unexplained(&self, workload: &Object) -> Option<String> {
        let key =
            annotation_keys(workload).into_iter().find(|key| !is_routine(key) && !self.0.contains(key))?;
        Some(format!("Only {workload} has the annotation {key}, which may say why it is protected."))
    }
}

fn annotation_keys(workload: &Object) -> BTreeSet<&str> {
    let own = workload.map("metadata.annotations").into_keys();
    own.chain(workload.map("spec.template.metadata.annotations").into_keys()).collect()
}

/// What shows that these Pods hold something that a new Pod of the `template` would not have.
pub fn work_in_hand(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    let running: Vec<&Object> =
        pods.iter().copied().filter(|pod| pod.text("status.phase") == "Running").collect();
    if running.is_empty() {
        return None;
    }
    for pod in &running {
        if let Some(key) = acquired_mark(template, pod, &running) {
            return Some(format!("{pod} was given {key} while it ran, so it may have a part of its own."));
        }
    }
    for each in template.items("spec.containers") {
        let mut variables = each.items("env").iter();
        let says_so = |variable: &&Value| {
            let value = variable.text("value");
            keeps_state_in_memory(&format!("{}={value}", variable.text("name")))
                && !pattern!("(?i)^(false|0|no|off)$").is_match(value)
        };
        if let Some(variable) = variables.find(says_so) {
            return Some(format!("By its {}, it keeps state in its Pods.", variable.text("name")));
        }
    }
    let holds_state = pattern!(
        r"(?i)--?(in.?memory|no.?persist|appendonly[ =]no|stor(e|age)[ =](memory|local))|redis-server|memcached"
    );
    if let Some(each) = template
        .items("spec.containers")
        .iter()
        .find(|each| holds_state.is_match(&container::argv(each).join(" ")))
    {
        return Some(format!("By its command, container {} keeps state in memory.", each.text("name")));
    }
    let (pod, line) = find_logged(view, template, pods, tells_of_work_in_hand)?;
    Some(format!("{pod} may be in the middle of something. It logs: {line}"))
}

/// The doubt about Pods that log anything but their start and the requests that they serve.
pub fn unknown_work(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    let (pod, line) = find_logged(view, template, pods, |line| !tells_of_serving(line))?;
    Some(format!("It is not known what {pod} would lose. It logs: {line}"))
}

/// One of the latest lines that a running Pod has logged.
fn find_logged<'a>(
    view: &View,
    template: &Value,
    pods: &[&'a Object],
    matches: fn(&str) -> bool,
) -> Option<(&'a Object, String)> {
    // Nothing is evicted in a scan.
    if view.is_scan() {
        return None;
    }
    for &pod in pods.iter().filter(|pod| pod.text("status.phase") == "Running").take(PODS_READ) {
        for each in template.items("spec.containers") {
            let log = view.if_recorded(|| view.log(pod, each.text("name"), false)).unwrap_or_default();
            if let Some(line) = log.lines().rev().take(LATEST_LINES).find(|line| matches(line)) {
                return Some((pod, excerpt(line)));
            }
        }
    }
    None
}

fn tells_of_serving(line: &str) -> bool {
    let serves = pattern!(
        r"\b(GET|POST|PUT|PATCH|DELETE|HEAD)\b|(?i)\b(listening|serving|served|ready|health[yz]?|ok|response|requests?|heartbeat|idle|(server|application|service) start\w+)\b"
    );
    line.trim().is_empty() || serves.is_match(line)
}

/// A label or an annotation that is not the template's, and that is not the same on every Pod, as a webhook's is.
fn acquired_mark<'a>(template: &Value, pod: &'a Object, all: &[&Object]) -> Option<&'a str> {
    for place in ["metadata.labels", "metadata.annotations"] {
        let given = template.map(place);
        for (key, value) in pod.map(place) {
            let is_on_all =
                all.len() > 1 && all.iter().all(|other| other.map(place).get(key) == Some(&value));
            if !given.contains_key(key) && key != caution::SAFE_TO_EVICT && !is_routine(key) && !is_on_all {
                return Some(key);
            }
        }
    }
    None
}

fn keeps_state_in_memory(setting: &str) -> bool {
    pattern!(r"(?i)(session|stor(e|age)|state|queue|persist)\w*=(in.?)?(memory|local|none|heap)$|in.?memory|sticky|stateful")
        .is_match(setting)
}

/// Progress through a long task, state that is held, or a plea to be left running.
fn tells_of_work_in_hand(line: &str) -> bool {
    pattern!(
        r"(?xi) \b[0-9.]+\ ?%\ (done|complete)|\b(eta|progress|remaining|elapsed)\b|\bat\ [0-9.]+%
        | \b(step|epoch|chunk|batch|frame|segment|part|page|shard|table|row|file|item)s?[\ =:]+[0-9,]+\ ?(/|of)\ ?[0-9]
        | \b(transcod|render|export|import|upload|train|migrat|reindex|backfill|restor|compact|replay|record|stream)ing\b
        | \b[1-9][0-9,]*\ (\w+\ ){0,2}(sessions?|calls?|players?|viewers?|participants?|websockets?|streams?|match(es)?|subscribers?|terminals?)\b
        | \b(sessions|calls|players|viewers|websockets|streams|in.?flight|buffered|unsent|pending|queued)[=:]\ ?[1-9]
        | in.memory|\bun(flushed|saved|committed|replicated|acked|delivered)\b|\bnot\ (yet\ )?(flushed|persisted|saved|resumable)
        | \bno\ checkpoint|\b(cannot|can.t)\ (be\ )?resum|\bdo\ not\ (interrupt|evict|restart|stop|kill)|will\ be\ lost|from\ scratch
        | \b(running|executing|picked\ up)\ (\w+\ )?(job|task|build|pipeline|workflow)\b
        | quorum|\bholding\b|\bwarm(ed|ing|.?up)\b|at\ capacity|overloaded|saturated|shedding"
    )
    .is_match(line)
}

/// Why the API server would refuse a Pod like this one. A policy may be newer than the Pods that run.
pub fn refusal(view: &View, template: &Value, pod: &Object) -> Option<String> {
    if view.is_scan() || !pod::is_ready(pod) {
        return None;
    }
    let mut sample = pod::sample(template);
    sample["metadata"]["ownerReferences"] = pod["metadata"]["ownerReferences"].clone();
    // A StatefulSet adds the volumes of its claims to its Pods only.
    if pod.controller().is_some_and(|owner| owner["kind"] == "StatefulSet") {
        let own = pod.items("spec.volumes").iter().filter(|volume| volume.has("persistentVolumeClaim"));
        let others =
            template.items("spec.volumes").iter().filter(|volume| !volume.has("persistentVolumeClaim"));
        sample["spec"]["volumes"] = own.chain(others).cloned().collect();
    }
    let target = POD.at(pod.namespace(), "triage-dry-run");
    let manifest = sample.to_string();
    let is_about_the_asker = pattern!(r"cannot (create resource|set \w+ )");
    match view.optionally(|| view.trial(&target, Trial::Create(manifest))) {
        Some(Ok(_)) => None,
        // The old Pod's share of a quota is free by then.
        Some(Err(reason)) if reason.contains("exceeded quota") => None,
        Some(Err(reason)) if !is_about_the_asker.is_match(reason) => {
            Some(format!("A new Pod would be refused: {}", excerpt(reason)))
        }
        // Few who may evict Pods may also create them.
        Some(Err(_)) | None => {
            let namespace = view.optionally(|| view.get(&NAMESPACE.at(None, pod.namespace()?)))??;
            let level = namespace.label("pod-security.kubernetes.io/enforce")?;
            (level != "privileged").then(|| {
                format!("{namespace} enforces the level {level}, and no new Pod could be tried against it.")
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_of_requests_is_told_from_one_of_long_work() {
        for (line, is_long) in [
            ("GET /orders 200 12ms", false),
            ("listening on :8080", false),
            ("0 active sessions", false),
            ("cache hit ratio 93%", false),
            ("job 8812: chunk 41/900", true),
            ("transcoding film-7.mkv", true),
            ("212 live websocket sessions", true),
            ("1800 events not yet flushed", true),
        ] {
            assert_eq!(tells_of_work_in_hand(line), is_long, "{line}");
        }
    }
}
