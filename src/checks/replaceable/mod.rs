//! Whether a Pod that is at work can be given up for a new one at no cost.
//!
//! The reasons to keep a Pod cannot be listed, so it is the plain Pod that is described here. Whatever else a Pod
//! has is a doubt.

mod admission;
mod clients;
mod start;
mod work;

use std::collections::BTreeSet;

pub use clients::{addresses_in, held_by_clients, known_by_address};
use serde_json::Value;
pub use start::{has_an_untried_input, may_not_start, shares_a_bad_input, would_lack_a_file};
pub use work::{
    is_for_serving, logs_failures, logs_other_work, takes_on_jobs, tells_of_progress, tells_of_serving,
    tells_of_work_in_hand, unknown_settings, unknown_work, work_in_hand,
};

use super::caution;
use crate::systems::kubernetes::intent::is_routine;
use crate::systems::kubernetes::kinds::DAEMON_SET;
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::pattern;

/// More than it takes to finish the requests that are under way.
const PLAIN_GRACE_SECONDS: i64 = 120;

/// A program that is given longer than this to start has something to load.
const PLAIN_START_SECONDS: i64 = 300;

/// The fields of a Pod spec that say nothing against moving the Pod, or that are looked into below.
const PLAIN_FIELDS: [&str; 26] = [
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
    let class = spec.text("priorityClassName");
    if pattern!(r"critical|essential|high|important|tier.?[01]\b").is_match(class) {
        return Some(format!("By their PriorityClass {class}, each Pod of {workload} may be needed."));
    }
    if let Some(volume) = spec.items("volumes").iter().find(|volume| holds_state(spec, volume)) {
        return Some(format!("The Pods of {workload} keep state in volume {}.", volume.text("name")));
    }
    if moves && workload.name().split('-').any(is_a_store) {
        return Some(format!("By its name, {workload} may be a server that holds data."));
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
    let is_plain = plain.iter().any(|kind| volume.has(kind));
    volume.has("persistentVolumeClaim") || (!is_plain && container::any_may_write(spec, volume))
}

/// A request is over in a moment. A call, a tunnel or a subscription ends with its Pod.
fn is_for_requests(port: &Value) -> bool {
    let is_usual = matches!(
        port.int("containerPort"),
        Some(80 | 443 | 3000..=3002 | 4000 | 5000 | 5001 | 8000..=8882 | 8884..=9091 | 9100..=9999 | 50051)
    );
    // A product with a number of its own may speak HTTP only to set a connection up.
    let is_plain = match port.opt("name") {
        Some(name) if pattern!("metric|health|probe|admin|prom").is_match(name) => true,
        Some(name) => {
            is_usual && pattern!("http|web$|^web-|grpc|api|app|main|^server$|^service$").is_match(name)
        }
        None => is_usual,
    };
    is_plain && port.opt("protocol").is_none_or(|protocol| protocol == "TCP")
}

/// Whether the program, image or word is that of a well-known server that holds data.
fn is_a_store(name: &str) -> bool {
    pattern!(
        r"(^|/)(redis|valkey|keydb|dragonfly|memcached|postgres(ql)?|mysqld?|mariadb|mongod?b?|rabbitmq|nats|kafka|mosquitto|elasticsearch|opensearch|prometheus|influxd|minio|hazelcast|pushgateway|alertmanager|loki|tempo|etcd|zookeeper|consul|vault|openbao|clickhouse|cassandra|solr|varnish|statsd|olric|ignite|infinispan|geode|aerospike|couch(db|base)|neo4j|scylla|qdrant|weaviate|milvus|meilisearch|typesense|nsqd|beanstalkd|pulsar|redpanda|emqx|activemq|tarantool|garnet)(-server)?($|[:@ ])"
    )
    .is_match(name)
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
    let mut programs = container::argv(container)
        .into_iter()
        .take(2)
        .chain([container.text("image"), container.text("name")]);
    if programs.any(is_a_store) {
        return Some("a server that holds data".into());
    }
    if start::downloads(container) {
        return Some("something to download as it starts".into());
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
    // A budget goes by readiness, so it would let the next Pod go while this one still starts.
    let command = container::argv(container).join(" ");
    let waits_first = pattern!(r"-c sleep [1-9][0-9]+ *(;|&&)").is_match(&command);
    let starts_slowly = waits_first || container.int("livenessProbe.initialDelaySeconds") >= Some(30);
    if starts_slowly && !container.has("readinessProbe") && !container.has("startupProbe") {
        return Some("a slow start and no readiness probe".into());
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
