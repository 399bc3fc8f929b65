//! What speaks against a Service as the successor of an address that is gone.
//!
//! An address says nothing of whose server it was, and `redis` says only what kind of server this one is.

use crate::checks::calls::{self, Site};
use crate::checks::{Scene, repair, wiring};
use crate::systems::kubernetes::kinds::{CLAIM, POD};
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::words::{join, pattern, sample};

/// `case` is the caller, and `candidates` are the Services that have the port.
pub fn doubts<'a>(
    scene: &Scene<'a>,
    case: usize,
    site: &Site,
    service: &'a Object,
    candidates: &[&'a Object],
) -> Vec<String> {
    let mut doubts = Vec::new();
    let is_another = |other: &&&'a Object| {
        site.port.is_some() && wiring::serving(scene, other) != wiring::serving(scene, service)
    };
    if let Some(other) = candidates.iter().find(is_another) {
        doubts.push(format!("{other} has that port too, and the address may have been its."));
    }
    doubts.extend(throws_data_away(scene, service));
    doubts.extend(forgets_what_should_last(scene, case, service));
    doubts.extend(claim_of_a_lost_server(scene));
    let users = other_callers(scene, case, service);
    if !users.is_empty() {
        doubts.push(format!("{service} is called by {}, and may be only for that.", sample(users)));
    }
    doubts.extend(called_from_elsewhere(scene, service));
    doubts
}

/// A name or a label such as `ratelimit-redis`, `component: page-cache` or `instance: grafana`, with a word that the caller has nowhere.
pub fn is_labelled_for_another<'a>(scene: &Scene<'a>, case: usize, service: &'a Object) -> Option<String> {
    let caller = &scene.cases[case].workload;
    let (name, spec, own_labels) = (&caller.id.name, caller.spec(), caller.all_labels());
    let own_words =
        format!("{name} {spec} {own_labels:?} {} {}", scene.namespace, service.name()).to_lowercase();
    let says_nothing =
        pattern!("^(master|primary|main|server|backend|data|database|db|store|cache|broker|api|v?[0-9].*)$");
    let says_whose = pattern!(
        "(app|name|component|role|purpose|usage|instance|release|chart|team|owner|project|product)$"
    );
    let is_foreign =
        |name: &str| name.split('-').any(|word| !says_nothing.is_match(word) && !own_words.contains(word));
    let mut labels: Vec<(&str, &str)> = service.labels().into_iter().collect();
    for index in wiring::serving(scene, service) {
        let server = &scene.cases[index].workload;
        if is_foreign(&server.id.name) {
            return Some(format!("By its name, {} behind {service} may be for something else.", server.id));
        }
        labels.extend(server.all_labels());
    }
    let (key, value) =
        labels.into_iter().find(|(key, value)| says_whose.is_match(key) && is_foreign(value))?;
    Some(format!("By the label {key}={value}, {service} may be for something else."))
}

fn throws_data_away<'a>(scene: &Scene<'a>, service: &'a Object) -> Option<String> {
    let evicts = pattern!("allkeys-(lru|lfu|random)");
    let mut servers = wiring::serving(scene, service).into_iter().map(|index| &scene.cases[index].workload);
    let cache =
        servers.find(|server| container::literals(server.spec()).any(|text| evicts.is_match(text)))?;
    Some(format!(
        "{} is set to evict any key, so it is a cache and may not be the store that is meant.",
        cache.id
    ))
}

fn forgets_what_should_last<'a>(scene: &Scene<'a>, case: usize, service: &'a Object) -> Option<String> {
    let caller = &scene.cases[case].workload;
    let should_last = pattern!("(?i)durable|persist|queue|broker|outbox");
    let word = container::literals(caller.spec()).find_map(|text| should_last.find(text))?.as_str();
    let saves_nothing = pattern!(r#"--save[ =]+(""|''|--|$)|appendonly[ =]+no|fsync[ =]+off"#);
    for index in wiring::serving(scene, service) {
        let server = &scene.cases[index].workload;
        if saves_nothing.is_match(&join(container::literals(server.spec()), " ")) {
            return Some(format!(
                "{} saves nothing, and the settings of {} say \"{word}\".",
                server.id, caller.id
            ));
        }
    }
    None
}

/// A StatefulSet's claims stay when it is deleted.
fn claim_of_a_lost_server(scene: &Scene) -> Option<String> {
    let is_left = |claim: &&Object| {
        let Some(of_a_member) = pattern!("^(.+)-[0-9]+$").captures(claim.name()) else { return false };
        scene.cases.iter().all(|case| {
            !of_a_member[1].ends_with(&case.workload.id.name)
                && !pod::mounts_claim(case.workload.spec(), claim.name())
        })
    };
    let claim = scene.view.if_recorded(|| scene.list(CLAIM))?.iter().find(is_left)?;
    Some(format!("No workload uses {claim}. The address may have been that of the server which left it."))
}

/// The workloads that call the Service, other than the case at `index` and those behind it.
fn other_callers<'a>(scene: &Scene<'a>, index: usize, service: &'a Object) -> Vec<String> {
    let servers = wiring::serving(scene, service);
    let mut callers = Vec::new();
    for (other, case) in scene.cases.iter().enumerate() {
        if other == index || servers.contains(&other) {
            continue;
        }
        if calls::of(scene, case.workload.spec())
            .services
            .iter()
            .any(|call| call.service.uid() == service.uid())
        {
            callers.push(case.workload.id.to_string());
        }
    }
    callers
}

/// The doubt about a Service that a Pod of another namespace has in its variables or its command.
fn called_from_elsewhere(scene: &Scene, service: &Object) -> Option<String> {
    let view = scene.view;
    if view.is_scan() {
        return None;
    }
    let host = format!("{}.{}", service.name(), service.namespace()?);
    let names_it = |text: &str| {
        let mut words = text.split(|letter: char| !letter.is_alphanumeric() && !"-.".contains(letter));
        words.any(|word| {
            word.strip_prefix(&host).is_some_and(|rest| rest.is_empty() || rest.starts_with(".svc"))
        })
    };
    let reads = view.track();
    for caller in view.if_recorded(|| view.list_all(POD)).unwrap_or_default() {
        let home = caller.namespace().unwrap_or_default();
        if home != scene.namespace && container::literals(caller.at("spec")).any(names_it) {
            return Some(format!("{service} is called by {caller} in {home}, and may be only for that."));
        }
    }
    repair::unread(&reads.unanswered())
}
