//! From Service to Pod to probe to configuration: what names something that is not there.

mod callers;
mod config;
mod datagrams;
mod hosts;
mod injection;
mod listen;
mod missing;
mod optional;
mod ports;
mod probes;
pub mod purpose;
pub mod routes;
mod schedules;
mod selectorless;
mod services;
pub mod sockets;
mod sub_paths;
mod unreachable;

pub use injection::injected;
pub use missing::references;
pub use services::selector;
pub use unreachable::unexplained;

use super::mend::Flaw;
use super::{Scene, backlog, calls};
use crate::plan::{Plan, Severity};
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::references::spec;
use crate::systems::kubernetes::{Json, Object, container, selector as labels, service};

/// The cases whose Pods the Service is meant to select.
fn behind(scene: &Scene, service: &Object) -> Vec<usize> {
    let wanted = service::pod_selector(service);
    let selects = |index: &usize| {
        let (case, matches) = (&scene.cases[*index], |own: labels::Labels| labels::contains(&own, &wanted));
        !case.has_ended()
            && (matches(case.workload.labels())
                || case.workload.active_pods().any(|pod| matches(pod.labels())))
    };
    (0..scene.cases.len()).filter(|_| !wanted.is_empty()).filter(selects).collect()
}

/// The cases that are behind the Service, or that will be once its selector is repaired.
pub fn serving<'a>(scene: &Scene<'a>, service: &'a Object) -> Vec<usize> {
    let mut cases = behind(scene, service);
    if cases.is_empty() {
        cases.extend(services::meant(scene, service));
    }
    cases
}

/// What is wrong with the ports that a Service of this namespace forwards to.
pub fn target_ports<'a>(scene: &Scene<'a>, service: &'a Object) -> Vec<Flaw<'a>> {
    let mut flaws = Vec::new();
    for index in behind(scene, service) {
        flaws.extend(ports::check(scene, index, &[service]));
    }
    flaws.retain(|flaw| flaw.finding.severity == Severity::Fault);
    flaws
}

/// The flaws in the order that data flows: a workload comes after those that it calls, and its
/// configuration before its template, and that before its Services.
pub fn check<'a>(scene: &Scene<'a>, plan: &mut Plan) -> Vec<Flaw<'a>> {
    let services = scene.list(SERVICE).unwrap_or_default();
    let servers: Vec<Vec<usize>> = services.iter().map(|service| serving(scene, service)).collect();
    let mut callers = vec![Vec::new(); services.len()];
    let mut flaws = Vec::new();
    for (index, case) in scene.cases.iter().enumerate().filter(|(_, case)| !case.has_ended()) {
        let top = case.workload.top;
        for (at, own) in container::located(spec(top)) {
            flaws.extend(config::scraped_namespaces(scene, index, &at));
            for site in calls::sites(scene, top, &at) {
                let Some(target) = service::named(scene.view, scene.namespace, &site.host) else {
                    // What an init container waits for is the business of `init-chain`.
                    if at.starts_with("/containers") {
                        flaws.extend(hosts::unresolved(scene, index, &site, own.text("name")));
                    }
                    continue;
                };
                flaws.extend(config::url(scene, index, &site, target));
                flaws.extend(hosts::past_an_alias(scene, index, &site, target));
                flaws.extend(hosts::pinned(scene, index, &site, target));
                flaws.extend(hosts::wrong_protocol(scene, index, &site, target));
                flaws.extend(hosts::not_forwarded(scene, index, &site, target));
                flaws.extend(services::down_elsewhere(scene, index, target));
                flaws.extend(selectorless::called_in_vain(scene, index, target));
                if let Some(called) = services.iter().position(|service| service.uid() == target.uid())
                    && !callers[called].contains(&index)
                {
                    callers[called].push(index);
                }
            }
        }
        flaws.extend(hosts::unnamed_members(scene, index));
        flaws.extend(references(scene, index));
        flaws.extend(optional::near_misses(scene, index));
        flaws.extend(sub_paths::check(scene, index));
        flaws.extend(injected(scene, plan, index));
        let own = services.iter().zip(&servers).filter(|(_, cases)| cases.contains(&index));
        let own: Vec<&Object> = own.map(|(service, _)| service).collect();
        flaws.extend(ports::check(scene, index, &own));
        for service in own {
            flaws.extend(datagrams::lost(scene, index, service));
        }
    }
    let scheduled = schedules::scheduled(scene);
    flaws.extend(scheduled.calls.iter().filter_map(schedules::wrong_port));
    flaws.extend(schedules::unresolved(scene, &scheduled));
    for (service, callers) in services.iter().zip(&callers) {
        let is_called =
            !callers.is_empty() || scheduled.calls.iter().any(|call| call.service.uid() == service.uid());
        if let Some(flaw) = selector(scene, service, is_called) {
            let held_up = callers.iter().map(|caller| scene.cases[*caller].workload.top);
            flaws.push(flaw.doubts(backlog::doubt(&backlog::among(held_up))));
        }
        flaws.extend(services::scaled_to_zero(scene, service, callers));
        if !flaws.iter().any(|flaw| flaw.finding.object == service.reference()) {
            flaws.extend(selectorless::dead_end(scene, service, is_called));
        }
    }
    for (service, cases) in services.iter().zip(&servers) {
        let is_explained = flaws.iter().any(|flaw| {
            flaw.finding.severity == Severity::Fault && flaw.cases.iter().any(|case| cases.contains(case))
        });
        // A scan has its own finding for each workload that fails.
        if !is_explained && !scene.view.is_scan() {
            flaws.extend(services::none_ready(scene, service, cases));
        }
        if !is_explained {
            flaws.extend(services::too_wide(scene, service, cases));
            flaws.extend(services::leads_to_a_stranger(scene, service, cases));
        }
    }
    flaws.extend(routes::dangling(scene));
    flaws.extend(missing::of_cron_jobs(scene));
    flaws.extend(missing::roles(scene));

    let depths = depths(scene, &callers, &servers);
    flaws.sort_by_key(|flaw| flaw.cases.first().map(|&index| (depths[index], index)));
    flaws
}

/// For each case, the longest chain of calls that starts from it. Both lists have an entry for each Service.
fn depths(scene: &Scene, callers: &[Vec<usize>], servers: &[Vec<usize>]) -> Vec<usize> {
    let mut depths = vec![0; scene.cases.len()];
    // Bounded, since calls may go in circles.
    for _ in 0..8 {
        for (callers, servers) in callers.iter().zip(servers) {
            for &caller in callers {
                for &server in servers.iter().filter(|server| **server != caller) {
                    depths[caller] = depths[caller].max(depths[server] + 1);
                }
            }
        }
    }
    depths
}
