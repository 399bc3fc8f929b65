//! Services with nothing behind them, or the wrong thing.

use super::{behind, probes, routes};
use crate::checks::mend::{Fix, Flaw, Swap, names};
use crate::checks::repair::{self, Basis};
use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors, resolver, set_apart};
use crate::plan::{Condition, Finding, Path, Severity};
use crate::systems::kubernetes::kinds::{POD, SERVICE};
use crate::systems::kubernetes::selector::{self, to_query};
use crate::systems::kubernetes::workload::Workload;
use crate::systems::kubernetes::{Json, Object, intent, pod, service};
use crate::words::{excerpt, is_variant, pattern, resembles};

/// A workload that a selector misses by one value.
struct Miss<'a> {
    case: usize,
    key: &'a str,
    /// The value that the workload has.
    has: &'a str,
    /// Another Service already leads to the same ports of it.
    is_served: bool,
    basis: Basis,
}

fn misses<'a>(scene: &Scene<'a>, service: &'a Object) -> Vec<Miss<'a>> {
    let wanted = service::pod_selector(service);
    let mut misses = Vec::new();
    for (index, case) in scene.cases.iter().enumerate().filter(|(_, case)| !case.workload.is_job()) {
        let own = case.workload.labels();
        let unmet: Vec<_> = wanted.iter().filter(|(key, value)| own.get(*key) != Some(value)).collect();
        let [(&key, &value)] = unmet[..] else { continue };
        let Some(&has) = own.get(key) else { continue };
        let is_namesake = case.workload.id.name == service.name();
        let is_misspelt = names::is_misspelling(value, has);
        if !is_namesake && !is_misspelt && !resembles(value, has) {
            continue;
        }
        // A value may choose a version or a colour that is yet to be deployed.
        let is_named = is_namesake
            && !is_variant(value, has)
            && (has == service.name() || is_misspelt || wanted.len() == 1);
        let has_the_rest = wanted.len() > 1 && is_misspelt;
        let is_served = is_served(scene, index, service);
        // A Service is taken out of use, or made ready for a successor, by a selector that matches nothing.
        let is_parked = pattern!(r"\b(maintenance|disabled|none|nothing|off(line)?|drain(ed)?|parked|fenced|blackhole|next|standby|leader|active)\b")
            .is_match(&value.replace(has, ""));
        let is_anothers = intent::dividing_label(&service.labels(), &own).is_some();
        let basis = if (is_named || has_the_rest) && !is_served && !is_parked && !is_anothers {
            Basis::Reference
        } else {
            Basis::Guess
        };
        misses.push(Miss { case: index, key, has, is_served, basis });
    }
    misses
}

fn is_served(scene: &Scene, index: usize, service: &Object) -> bool {
    let spec = scene.cases[index].workload.spec();
    let targets = |service: &Object| -> Vec<Option<i32>> {
        service.items("spec.ports").iter().map(|entry| service::target_port(entry, spec).number).collect()
    };
    let wanted = targets(service);
    scene.list(SERVICE).into_iter().flatten().any(|other| {
        other.text("spec.clusterIP") != "None"
            && targets(other).iter().any(|target| wanted.contains(target))
            && behind(scene, other).contains(&index)
    })
}

/// The workload that a Service with nothing behind it is sure to be for.
pub(super) fn meant<'a>(scene: &Scene<'a>, service: &'a Object) -> Option<usize> {
    if scene.gaps().is_some() {
        return None;
    }
    let mut founded = misses(scene, service).into_iter().filter(|miss| miss.basis != Basis::Guess);
    match (founded.next(), founded.next()) {
        (Some(only), None) => Some(only.case),
        _ => None,
    }
}

/// A Service may be empty on purpose, as the idle half of a blue-green pair is. It is at fault if a workload
/// `is_called` it, if traffic from outside is sent to it, or if the workload that it just misses has no other.
pub fn selector<'a>(scene: &Scene<'a>, service: &'a Object, is_called: bool) -> Option<Flaw<'a>> {
    let wanted = service::pod_selector(service);
    scene.list(POD)?;
    if wanted.is_empty() || !behind(scene, service).is_empty() {
        return None;
    }
    let misses = misses(scene, service);
    let summary = format!("{service} selects {}, which no workload has", to_query(&wanted));
    let workload = |miss: &Miss| &scene.cases[miss.case].workload;
    let evidence = misses.iter().map(|miss| format!("{} has {}={}", workload(miss).id, miss.key, miss.has));
    let mut finding = Finding::fault("selector", service.reference(), summary).evidence(evidence);
    // Its callers may all be in other namespaces.
    let is_stranded = |(index, case): &(usize, &Case)| {
        case.workload.id.name == service.name()
            && !case.workload.is_job()
            && case.workload.active_pods().next().is_some()
            && !is_served(scene, *index, service)
    };
    let namesake = scene.cases.iter().enumerate().find(is_stranded).map(|(_, case)| &case.workload.id);
    if let Some(id) = namesake.filter(|id| misses.iter().all(|miss| workload(miss).id != **id)) {
        finding = finding.evidence([format!("{id} has other labels, and no other Service leads to it")]);
    } else if !is_called && misses.iter().all(|miss| miss.is_served) {
        let (entrances, is_unread) = scene.view.noting_gaps(|| routes::entrances(scene, service));
        if entrances.is_empty() && !resolver::is_resolver(scene.view, scene.site, service) {
            finding.severity = Severity::Warning;
            if !is_unread {
                finding = finding.advice("Nothing here is seen to call it. If it is left over, remove it.");
            }
            return service.controller().is_none().then(|| Flaw::new(finding, None));
        }
        finding = finding.evidence(entrances);
    }
    let Some(first) = misses.first() else {
        let is_for_a_leader =
            pattern!("leader|master|primary|active|elect|writ").is_match(&to_query(&wanted));
        finding = finding.advice(if is_for_a_leader {
            "A Pod may give itself that label once it is elected. Find out why none has, before you change the selector."
        } else {
            "Deploy what should be behind it, or correct its selector."
        });
        return Some(Flaw::new(finding, None));
    };
    let fix = |miss: &Miss| Fix {
        value: miss.has.to_owned(),
        label: format!("select {}={}, the Pods of {}", miss.key, miss.has, workload(miss).id),
        swaps: vec![Swap::set(service, Path::new(&["spec", "selector", miss.key]).pointer(), miss.has)],
        basis: miss.basis,
    };
    let backend = meant(scene, service).or((misses.len() == 1).then_some(first.case));
    let likeliest = misses.iter().find(|miss| Some(miss.case) == backend).unwrap_or(first);
    let mut flaw =
        Flaw::new(finding, backend).fixes(wanted[likeliest.key], misses.iter().map(fix)).doubts(scene.gaps());
    flaw.doubts.extend(takes_in_another(scene, service, likeliest));
    if let Some(doubt) = set_apart::is_open_to_anyone(workload(likeliest).top) {
        flaw.doubts.push(format!("{service} may have been turned away from it on purpose. {doubt}"));
    }
    flaw.backend = backend;
    if workload(likeliest).top.int("spec.replicas") != Some(0) {
        flaw.effects.push(Condition::Serves(service.address()));
    }
    Some(flaw)
}

/// A Service that passes over the workload of its own name, for one that has nothing to do with that name.
pub(super) fn leads_to_a_stranger<'a>(
    scene: &Scene<'a>,
    service: &Object,
    selected: &[usize],
) -> Option<Flaw<'a>> {
    let stranger = &scene.cases[*selected.first()?].workload;
    // Such as its next version, or a proxy in front of it.
    let is_kin = |index: &usize| {
        let workload = &scene.cases[*index].workload;
        workload.id.name.contains(service.name())
            || workload.labels().values().any(|value| *value == service.name())
            || pattern!("proxy|gateway|bouncer|envoy|varnish").is_match(&workload.id.name)
    };
    let is_its_namesake = |case: &&Case| {
        case.workload.id.name == service.name()
            && !case.workload.is_job()
            && case.workload.active_pods().next().is_some()
    };
    let namesake = &scene.cases.iter().find(is_its_namesake)?.workload.id;
    if selected.iter().any(is_kin) {
        return None;
    }
    let summary = format!("{service} leads to {}, and not to {namesake}", stranger.id);
    let finding = Finding::fault("selector", service.reference(), summary)
        .evidence([format!("it selects {}", to_query(&service::pod_selector(service)))])
        .advice("Unless its calls are diverted on purpose, correct its selector.");
    Some(Flaw::new(finding, None))
}

/// The doubt about a corrected selector that would also send calls to other Pods than those it is meant for.
fn takes_in_another(scene: &Scene, service: &Object, miss: &Miss) -> Option<String> {
    let mut corrected = service::pod_selector(service);
    corrected.insert(miss.key, miss.has);
    let reads = scene.view.track();
    for (name, labels) in scene.labels_of_others(&scene.cases[miss.case]) {
        if selector::contains(&labels, &corrected) {
            return Some(format!(
                "The Pods of {name} have {} too, and would get its calls.",
                to_query(&corrected)
            ));
        }
    }
    repair::unread(&reads.unanswered())
}

/// A Service whose Pods all fail, or are not created, for a reason that is not in the wiring.
pub(super) fn none_ready<'a>(scene: &Scene<'a>, service: &Object, behind: &[usize]) -> Option<Flaw<'a>> {
    let mut cases = behind.iter().map(|index| &scene.cases[*index]);
    if cases.clone().any(|case| case.workload.active_pods().any(pod::is_ready)) {
        return None;
    }
    let Some(case) = cases.clone().find(|case| case.problem().is_some() || case.refusal.is_some()) else {
        if let Some(pod) = cases.find_map(|case| starts_with_failing_probes(scene, case)) {
            let reason = format!("{pod} is new, and fails its readiness probe so far; run this again");
            scene.view.cannot_see(format!("tell whether {service} gets a Ready Pod"), reason);
        }
        return None;
    };
    let finding = Finding::fault("endpoints", service.reference(), format!("{service} has no Ready Pod"))
        .evidence(case.failing.first().map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail)))
        .evidence(case.refusal.map(excerpt))
        .evidence(scene.last_words(case))
        .advice(format!(
            "No name or port explains why {} fails. `triage scan -n {}` looks for other causes.",
            case.workload.id, scene.namespace
        ));
    Some(Flaw::new(finding, None))
}

/// A Pod within its grace whose readiness probe has failed several times. A startup probe would hold that one back.
fn starts_with_failing_probes<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<&'a Object> {
    let keeps_failing = |event: &&Object| {
        event.text("message").starts_with("Readiness probe failed") && probes::has_repeated(event)
    };
    let mut starting = case.failing.iter().map(|(pod, _)| *pod);
    starting.find(|pod| scene.events_of(pod).iter().any(keeps_failing))
}

/// A Service of another namespace that has no Ready Pod, if the case at `index` logs that it calls it in vain.
pub(super) fn down_elsewhere<'a>(scene: &Scene<'a>, index: usize, service: &Object) -> Option<Flaw<'a>> {
    let home = service.namespace()?;
    if home == scene.namespace || scene.view.is_scan() || !service::selects_pods(service) {
        return None;
    }
    let backends = scene.view.if_recorded(|| service::backends(scene.view, service))?;
    if backends.into_iter().any(pod::is_ready) {
        return None;
    }
    let hosts = [service.name(), service.text("spec.clusterIP")];
    let line = scene.complaint(&scene.cases[index], |line| network_errors::is_about(line, &hosts))?;
    let finding =
        Finding::fault("endpoints", service.reference(), format!("{service} in {home} has no Ready Pod"))
            .evidence([line])
            .advice(format!("`triage wiring -n {home}` follows it there."));
    Some(Flaw::new(finding, Some(index)))
}

/// A Service whose workloads all want no Pod. That is a fault if it is the cluster's DNS, if traffic from
/// outside is sent to it, or if one of its `callers` fails and names it in its log.
pub fn scaled_to_zero<'a>(scene: &Scene<'a>, service: &'a Object, callers: &[usize]) -> Option<Flaw<'a>> {
    let workloads = Vec::from_iter(behind(scene, service).into_iter().map(|at| scene.cases[at].workload.top));
    let top = workloads.first().filter(|_| workloads.iter().all(|it| it.int("spec.replicas") == Some(0)))?;
    let hosts = [service.name(), service.text("spec.clusterIP")];
    let blames_it = |line: &str| network_errors::blames(line, &hosts);
    let failing = callers.iter().filter(|at| scene.cases[**at].fails_at_runtime());
    let logged = |at: &usize| Some((*at, scene.logged(&scene.cases[*at], blames_it)?));
    let (cases, evidence): (Vec<usize>, Vec<String>) = failing.filter_map(logged).unzip();
    let is_dns = resolver::is_resolver(scene.view, scene.site, service);
    let entrances = routes::entrances(scene, service);
    if cases.is_empty() && !is_dns && entrances.is_empty() {
        return None;
    }
    let scale =
        format!("kubectl -n {} scale {} {} --replicas=N", scene.namespace, top.kind.argument(), top.name());
    let finding = Finding::fault(
        "scaled-down",
        service.reference(),
        format!("{service} has no Pod: {top} is scaled to zero"),
    )
    .evidence(is_dns.then(|| "it is the cluster's DNS".to_owned()))
    .evidence(entrances)
    .evidence(evidence)
    .advice(format!("Find out who scaled it down and why. `{scale}` brings it back."));
    Some(Flaw { cases, ..Flaw::new(finding, None) })
}

/// A Service that leads to its own workload and also to another component of the application. A chart does that when
/// its selector has only the labels that all of them share.
pub(super) fn too_wide<'a>(scene: &Scene<'a>, service: &Object, behind: &[usize]) -> Option<Flaw<'a>> {
    if service.text("spec.clusterIP") == "None" {
        return None;
    }
    let workloads = Vec::from_iter(behind.iter().map(|index| &scene.cases[*index].workload));
    let own = workloads.iter().find(|workload| workload.id.name == service.name())?;
    // A canary is another copy of the same component.
    let is_a_copy = pattern!("canary|stable|blue|green|preview|primary|replica");
    let is_a_stranger = |workload: &Workload, key: &str, component: &str| {
        let serves = |entry| service::target_port(entry, workload.spec()).number.is_some();
        let is_another = |other: &&str| !other.contains(component) && !is_a_copy.is_match(other);
        workload.labels().get(key).is_some_and(is_another)
            && workload.active_pods().any(pod::is_ready)
            && service.items("spec.ports").iter().any(serves)
    };
    let mut labels = own.labels();
    labels.retain(|key, _| key.rsplit('/').next() == Some("component") || *key == "app.kubernetes.io/name");
    let (stranger, key, component) = labels.into_iter().find_map(|(key, component)| {
        Some((workloads.iter().find(|workload| is_a_stranger(workload, key, component))?, key, component))
    })?;
    let summary = format!("{service} also leads to {}, which is another component", stranger.id);
    let selector = to_query(&service::pod_selector(service));
    let finding = Finding::fault("selector", service.reference(), summary)
        .evidence([format!("it selects {selector}, and of the two only {} has {key}={component}", own.id)])
        .advice(format!("Unless both are meant to take its calls, add {key}={component} to its selector."));
    Some(Flaw::new(finding, None))
}
