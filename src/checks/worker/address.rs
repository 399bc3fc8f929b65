//! Whether an address that some workload has is the one that a worker lacks.
//!
//! That it is the only one with the right port proves nothing: it may be another program's cache or sessions.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Program;
use super::pods::{main_container, sidecars};
use crate::checks::{Scene, calls, wiring};
use crate::systems::kubernetes::kinds::{SECRET, SERVICE};
use crate::systems::kubernetes::workload::Workload;
use crate::systems::kubernetes::{Json, Object, container, intent, pod, references, stage};
use crate::words::{pattern, sample};

/// What a variable's name says that it is for: `queue` for `QUEUE_URL`.
fn subject(variable: &str) -> String {
    variable.rsplit_once('_').map_or(variable, |(subject, _)| subject).to_lowercase().replace('_', "-")
}

/// `REDIS_URL` says which protocol it has, and not what it is for.
fn names_only_a_protocol(variable: &str, address: &str) -> bool {
    let subject = subject(variable);
    address.starts_with(&subject) && address.contains("://")
        || pattern!("^(redis|valkey|amqp|rabbit(mq)?|kafka|nats|mongo(db)?|postgres|pg|database|db)$")
            .is_match(&subject)
}

/// The place of databases among the families below.
const DATABASES: usize = 4;

/// The kind of server that a variable's subject or an address's scheme stands for.
fn family(word: &str) -> Option<usize> {
    let families = [
        pattern!("^(redis|valkey)"),
        pattern!("^(amqp|rabbit)"),
        pattern!("^kafka"),
        pattern!("^nats"),
        pattern!("^(mongo|postgres|mysql|pg$|database|db$)"),
    ];
    families.iter().position(|family| family.is_match(word))
}

/// `holder` is a case, and its variable that has the `address`.
pub fn is_for(scene: &Scene, worker: usize, lacking: &str, holder: (usize, &str), address: &str) -> bool {
    let (case, variable) = holder;
    let is_host = host_of(address) == Some(&subject(lacking));
    let is_generic = names_only_a_protocol(lacking, address);
    if !is_generic && (variable == lacking || is_host) {
        return true;
    }
    // A log may miss any variable beside its call to localhost, such as `SENTRY_DSN`.
    let served =
        family(&subject(variable)).or(address.split_once("://").and_then(|(scheme, _)| family(scheme)));
    let suits = match family(&subject(lacking)) {
        Some(wanted) => served.is_none_or(|served| served == wanted),
        None => {
            is_generic || pattern!("queue|broker|cache|celery|job|task|mq|bus").is_match(&subject(lacking))
        }
    };
    // Between the parts of one application, a name that has no other purpose is enough.
    let fits = names_only_a_protocol(variable, address) || (case == worker && is_generic);
    suits && fits && work_together(scene, worker, case)
}

/// They are one workload, run one image, or the worker calls the other.
fn work_together(scene: &Scene, worker: usize, other: usize) -> bool {
    let image = |case: usize| main_container(scene.cases[case].workload.template()).text("image");
    image(worker) == image(other)
        || calls::of(scene, scene.cases[worker].workload.spec()).services.iter().any(|call| {
            call.service.namespace() == Some(scene.namespace)
                && wiring::serving(scene, call.service).contains(&other)
        })
}

/// What speaks against giving the worker the holder's `address` under this name.
pub fn doubts(scene: &Scene, worker: usize, name: &str, holder: usize, address: &str) -> Vec<String> {
    let own = &scene.cases[worker].workload;
    let other = &scene.cases[holder].workload;
    let mut doubts = Vec::new();
    if main_container(own.top.at("spec.template")).items("env").iter().any(|entry| entry["name"] == name) {
        doubts.push(format!("It has an entry for {name} already, which this replaces."));
    }
    if own.holds_its_rollout() {
        doubts.push("Its rollout is held on purpose, so its Pods would not get the change.".to_owned());
    }
    doubts.extend(one_of_several(scene, address));
    doubts.extend(is_for_other_work(scene, name, address));
    let is_no_tunnel = pattern!("istio|linkerd|exporter|log|fluent|otel");
    if let Some(sidecar) =
        sidecars(own.template(), own.spec()).find(|each| !is_no_tunnel.is_match(each.text("name")))
    {
        doubts.push(format!(
            "Container {} may be the tunnel that it is meant to call on localhost.",
            sidecar.text("name")
        ));
    }
    if container::literals(own.spec()).any(|text| pattern!(r"(?i)\bflush(all|db)\b").is_match(text)) {
        doubts.push("By its command it empties its server, and that one has another use already.".to_owned());
    }
    if holder == worker {
        return doubts;
    }
    if family(&subject(name)) == Some(DATABASES) || family(address) == Some(DATABASES) {
        doubts.push(format!("The database of {} may be a replica, or have other data.", other.id));
    }
    if !other.active_pods().any(pod::is_ready) {
        doubts.push(format!("{} has no Ready Pod, so nothing shows that its address works.", other.id));
    }
    let own_stage = stage::around(scene.view, own.top);
    let mut stages = stage::all_in(address).map(Some).chain([stage::around(scene.view, other.top)]);
    if stages.any(|theirs| stage::differ(own_stage, theirs)) {
        doubts.push(format!("The address in {} seems to be of another environment.", other.id));
    }
    let (own_labels, their_labels) = (own.all_labels(), other.all_labels());
    if let Some((ours, theirs)) = intent::application(&own_labels).zip(intent::application(&their_labels))
        && ours != theirs
    {
        doubts.push(format!("{} is part of {theirs}, and the worker of {ours}.", other.id));
    }
    if let Some(key) = intent::dividing_label(&own_labels, &their_labels) {
        doubts.push(format!("The worker and {} differ in the label {key}.", other.id));
    }
    let own_traits = traits(own);
    for (key, theirs) in traits(other) {
        let is_in_address = theirs.len() > 1
            && address.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == theirs);
        if is_in_address && own_traits.get(key).is_some_and(|ours| *ours != theirs) {
            doubts
                .push(format!("The two differ in {key}, and the address is named for that of {}.", other.id));
        }
    }
    doubts
}

/// By the name of its host, or because some workload has another address that is named for jobs.
fn is_for_other_work(scene: &Scene, lacking: &str, address: &str) -> Option<String> {
    let host = host_of(address)?;
    let other_uses = pattern!("session|cache|limit|lock|pubsub|metric|flag|search|token");
    if let Some(word) = other_uses.find(host).filter(|word| !subject(lacking).contains(word.as_str())) {
        return Some(format!("By the word {}, that server is for something else.", word.as_str()));
    }
    let is_for_jobs = pattern!("BROKER|QUEUE|JOB|TASK|CELERY|SIDEKIQ");
    for case in &scene.cases {
        for variable in container::variables(case.workload.spec()) {
            let (name, value) = variable.split_once('=')?;
            if is_for_jobs.is_match(name) && value.contains("://") && host_of(value) != Some(host) {
                return Some(format!("{} has another address for jobs, in {name}.", case.workload.id));
            }
        }
    }
    None
}

/// The first label of the host, which for a Service is its name.
fn host_of(address: &str) -> Option<&str> {
    Some(pattern!(r"^(?:[a-z+]+://)?(?:[^/]*@)?([\w-]+)").captures(address)?.get(1)?.as_str())
}

/// With two servers of one kind, that another workload uses one of them says little.
fn one_of_several(scene: &Scene, address: &str) -> Option<String> {
    let port: i64 = pattern!(r"[a-z0-9]:([0-9]{2,5})\b").captures(address)?[1].parse().ok()?;
    let has_port = |service: &&Object| {
        service.text("spec.clusterIP") != "None"
            && service.items("spec.ports").iter().any(|entry| entry.int("port") == Some(port))
    };
    let servers: Vec<&Object> =
        scene.view.if_recorded(|| scene.list(SERVICE))?.iter().filter(has_port).collect();
    (servers.len() > 1).then(|| {
        format!(
            "Several Services have port {port}: {}.",
            sample(servers.iter().map(|service| service.name()))
        )
    })
}

/// A path or a query says which queue or database it is. The worker's own default shows which one it is written for.
pub fn another_queue(worker: &Program, holder: &Program, address: &str) -> Option<String> {
    let after_the_host = |url: &str| {
        let rest = pattern!(r#"://[^/?\s]*([^\s"'}]*)"#).captures(url)?.get(1)?.as_str();
        let rest = rest.trim_matches(['/', ',', '.', ':', ')']);
        (!rest.is_empty()).then(|| rest.to_owned())
    };
    let theirs = after_the_host(address)?;
    let default = pattern!(r"://(localhost|127\.0\.0\.1)\S*");
    let mut texts = worker.logs.iter().chain([&worker.code]);
    match texts.find_map(|text| after_the_host(default.find(text)?.as_str())) {
        Some(ours) if ours == theirs => None,
        Some(_) => {
            Some(format!("The address in {} has another path than the worker's own default.", holder.id))
        }
        // Redis's first database, and RabbitMQ's default virtual host.
        None if ["0", "%2F", "%2f"].contains(&theirs.as_str()) => None,
        None => {
            Some(format!("The address in {} has a path or a query, which may name another queue.", holder.id))
        }
    }
}

/// The labels and variables that may say whose a workload is, such as its tenant, shard or region.
fn traits<'a>(workload: &Workload<'a>) -> BTreeMap<&'a str, &'a str> {
    let mut traits = workload.labels();
    traits.retain(|key, _| !pattern!("(^|/)(app|name|component|role|tier)$").is_match(key));
    let variables = main_container(workload.template()).items("env");
    traits.extend(
        variables.iter().filter_map(|variable| Some((variable.text("name"), variable.opt("value")?))),
    );
    traits
}

/// A doubt, if this `env` entry would give the worker a login that only another workload has.
pub fn borrowed_login(scene: &Scene, worker: usize, holder: usize, entry: &Value) -> Option<String> {
    let owner = &scene.cases[holder].workload.id;
    if let Some(secret) = entry.opt("valueFrom.secretKeyRef.name") {
        let own = references::of(scene.cases[worker].workload.spec());
        let has_it = own.iter().any(|reference| reference.kind == SECRET && reference.name == secret);
        return (!has_it)
            .then(|| format!("The address is in Secret {secret} of {owner}, which the worker has not had."));
    }
    let has_login = pattern!("://[^/]*@").is_match(entry.text("value"));
    (holder != worker && has_login).then(|| format!("The address has the login of {owner} in it."))
}
