//! Calls that a workload makes in vain while it stays Ready: to a name that no Service has, in the wrong protocol,
//! or on a port that nothing forwards.

use std::net::IpAddr;

use super::{routes, sockets};
use crate::checks::calls::{Role, Site};
use crate::checks::mend::{Fix, Flaw, Swap, names};
use crate::checks::repair::Basis;
use crate::checks::{Scene, dial, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{SERVICE, STATEFUL_SET};
use crate::systems::kubernetes::{Json, Object, service};
use crate::words::{excerpt, join, pattern};

/// A variable may be unused, so a name that leads nowhere is a fault only if the container logs that it does.
pub fn unresolved<'a>(scene: &Scene<'a>, index: usize, site: &Site<'a>, container: &str) -> Option<Flaw<'a>> {
    let workload = &scene.cases[index].workload;
    let is_qualified = site.host.split('.').nth(2) == Some("svc");
    if !may_be_a_service(scene, &site.host) || (scene.view.is_scan() && !is_qualified) {
        return None;
    }
    let pod = workload.active_pods().next()?;
    // Prometheus calls each static target, and logs nothing when that fails.
    let is_scraped =
        site.host_spots.iter().any(|(setting, at)| setting.text[..at.start].contains("static_configs"));
    if is_scraped && is_qualified {
        let mut flaw = dial::no_service(scene, index, &workload.id.to_string(), site, container)?;
        flaw.doubts.push("A target may be meant to come later.".into());
        return Some(flaw);
    }
    let read = || scene.view.log(pod, container, false);
    // A bare word is often no host at all, as an upstream's name in a proxy's configuration.
    let log = if is_qualified { read() } else { scene.view.optionally(read) }?;
    let Some(line) = log.lines().rfind(|line| fails_to_resolve(line, &site.host)) else {
        note_unknown_host(scene, index, site);
        return None;
    };
    let mut flaw = dial::no_service(scene, index, &workload.id.to_string(), site, container)?;
    flaw.finding.evidence.push(format!("{} logs: {}", pod.name(), excerpt(line)));
    Some(flaw)
}

pub(super) fn may_be_a_service(scene: &Scene, host: &str) -> bool {
    let is_in_the_cluster = host.split('.').nth(2) == Some("svc")
        || !host.contains('.')
        || host.ends_with(&format!(".{}", scene.namespace));
    is_in_the_cluster && host != "localhost" && host.parse::<IpAddr>().is_err()
}

pub(super) fn fails_to_resolve(line: &str, host: &str) -> bool {
    // These words alone may be about anything, so they count only beside the host's name.
    let no_address = pattern!(r"(?i)(not|n.t|to) resolve|not known|NXDOMAIN|getaddrinfo|host not found");
    (network_errors::is_dns_failure(line) || no_address.is_match(line))
        && network_errors::names_any(line, &[host])
}

/// Clients have many words for a name that does not resolve, and some have none. So the variable is not taken to be
/// unused if its workload keeps failing, or if it misspells a Service that has its port.
fn note_unknown_host<'a>(scene: &Scene<'a>, index: usize, site: &Site<'a>) {
    let is_in_a_variable =
        site.host_spots.iter().any(|(setting, _)| matches!(setting.role, Role::Variable(_)));
    let Some(port) = site.port.filter(|_| is_in_a_variable && !scene.view.is_scan()) else { return };
    let (case, host) = (&scene.cases[index], &site.host);
    let name = host.split('.').next().unwrap_or_default();
    let is_misspelt = |service: &&Object| {
        names::is_misspelling(name, service.name()) && dial::ports(service).contains(&port)
    };
    let may_be_about_it =
        |line: &str| network_errors::is_failed_work(line) || network_errors::is_failure(line);
    let sign = match scene.list(SERVICE).unwrap_or_default().iter().find(is_misspelt) {
        Some(service) => Some(format!("it may be meant for {service}")),
        None => scene.ongoing_failure(case, None, |line| {
            may_be_about_it(line) && !network_errors::names_an_address(line)
        }),
    };
    if let Some(sign) = sign {
        let what = format!("tell whether {} calls {host}:{port}", case.workload.id);
        scene.view.cannot_see(what, format!("no Service has that name, and {sign}"));
    }
}

/// A StatefulSet's Pods have names only under the Service of its `serviceName`. Many do without, so this is a fault
/// only if a workload logs that it cannot resolve one.
pub fn unnamed_members<'a>(scene: &Scene<'a>, index: usize) -> Option<Flaw<'a>> {
    let set = scene.cases[index].workload.top;
    if set.kind != STATEFUL_SET || scene.view.is_scan() {
        return None;
    }
    let name = set.text("spec.serviceName");
    let exists = scene.list(SERVICE)?.iter().any(|service| service.name() == name);
    let is_about_a_member = |line: &str| {
        let mut hosts = pattern!(r"([a-z0-9-]+)-[0-9]+\.([a-z0-9-]+)").captures_iter(line);
        network_errors::is_dns_failure(line)
            && hosts.any(|host| host[1] == *set.name() && (!exists || host[2] != *name))
    };
    let mut cases = Vec::new();
    let mut evidence = Vec::new();
    for (caller, case) in scene.cases.iter().enumerate().filter(|(_, case)| !case.has_ended()) {
        if let Some(line) = scene.view.optionally(|| scene.complaint(case, is_about_a_member)) {
            cases.push(caller);
            evidence.push(line);
        }
    }
    if cases.is_empty() {
        return None;
    }
    let cause = match (name, exists) {
        ("", _) => "it has no serviceName".to_owned(),
        (_, false) => format!("its serviceName is {name}, and there is no such Service"),
        (_, true) => format!("its serviceName is {name}, and they are called under another"),
    };
    let finding = Finding::fault(
        "host",
        set.reference(),
        format!("The Pods of {set} do not resolve: {cause}"),
    )
    .evidence(evidence)
    .advice(
        "Make the serviceName, a headless Service and the callers agree. A serviceName cannot be patched.",
    );
    Some(Flaw { cases, ..Flaw::new(finding, None) })
}

/// An ExternalName only gives the name of another Service, which must have the port that is called.
pub fn past_an_alias<'a>(
    scene: &Scene<'a>,
    index: usize,
    site: &Site<'a>,
    alias: &Object,
) -> Option<Flaw<'a>> {
    let port = site.port.filter(|_| !site.port_spots.is_empty())?;
    let target = routes::behind_an_alias(scene, alias.opt("spec.externalName")?)?;
    if !dial::lacks_port(target, port) {
        return None;
    }
    let id = &scene.cases[index].workload.id;
    let finding = Finding::fault(
        "port",
        id.clone(),
        format!("{id} calls {}:{port}, and {target} has no such port", site.host),
    )
    .evidence([format!(
        "{alias} is another name for {target}, which has {}",
        join(dial::ports(target), ", ")
    )])
    .advice("An ExternalName maps no port. Call one that the Service behind it has, or add this one there.");
    Some(Flaw::new(finding, Some(index)))
}

/// An entry of `hostAliases` that keeps the Service's name on an address which is not the Service's.
pub fn pinned<'a>(scene: &Scene<'a>, index: usize, site: &Site<'a>, target: &Object) -> Option<Flaw<'a>> {
    let workload = &scene.cases[index].workload;
    let mut aliases = workload.spec().items("hostAliases").iter();
    let address = aliases.find(|alias| alias.strings("hostnames").contains(&site.host.as_str()))?.text("ip");
    // It may lead to a proxy on purpose.
    if !scene.view.if_recorded(|| dial::is_vacant(scene, address.parse().ok()?))? {
        return None;
    }
    let summary = format!(
        "The hostAliases of {} send {} to {address}, which is no Service's address",
        workload.id, site.host
    );
    let finding = Finding::fault("host", workload.id.clone(), summary)
        .evidence([format!("{target} is at {}", target.text("spec.clusterIP"))])
        .advice("Remove the entry, so that DNS answers.");
    Some(Flaw::new(finding, Some(index)))
}

/// A URL that takes TCP, for a port that the Service forwards only in another protocol.
pub fn wrong_protocol<'a>(
    scene: &Scene<'a>,
    index: usize,
    site: &Site<'a>,
    target: &'a Object,
) -> Option<Flaw<'a>> {
    let port = site.port?;
    let over_tcp =
        pattern!(r"\b(https?|wss?|tcp|grpcs?|rediss?|amqps?|postgres(ql)?|mysql|mongodb|nats)://[^\s/]*$");
    let takes_tcp = site.port_spots.iter().any(|(setting, at)| over_tcp.is_match(&setting.text[..at.start]));
    let entries = target.items("spec.ports");
    let at = entries.iter().position(|entry| entry.int("port") == Some(port))?;
    let has_tcp = entries.iter().any(|entry| entry.int("port") == Some(port) && sockets::is_tcp(entry));
    if !takes_tcp || has_tcp || target.text("spec.clusterIP") == "None" {
        return None;
    }
    let protocol = entries[at].text("protocol");
    let finding = Finding::fault(
        "protocol",
        target.reference(),
        format!("{target} forwards port {port} only as {protocol}"),
    )
    .evidence([format!("{} calls {}:{port} over TCP", scene.cases[index].workload.id, site.host)]);
    // Something else may send to it in the protocol that it has.
    let fix = Fix {
        value: "TCP".into(),
        label: format!("forward port {port} as TCP, not {protocol}"),
        swaps: vec![Swap::set(target, format!("/spec/ports/{at}/protocol"), "TCP")],
        basis: Basis::Guess,
    };
    let fixes = (target.namespace() == Some(scene.namespace)).then_some(fix);
    Some(Flaw::new(finding, Some(index)).fixes(protocol, fixes))
}

/// A headless Service gives out its Pods' addresses, and so forwards no port to another.
pub fn not_forwarded<'a>(
    scene: &Scene<'a>,
    index: usize,
    site: &Site<'a>,
    target: &'a Object,
) -> Option<Flaw<'a>> {
    let port = site.port.filter(|_| target.text("spec.clusterIP") == "None")?;
    let entry = target.items("spec.ports").iter().find(|entry| entry.int("port") == Some(port))?;
    let server = &scene.cases[*super::serving(scene, target).first()?];
    let pod = sockets::running_pod(server)?;
    let right = i64::from(service::target_port(entry, pod.at("spec")).number?);
    if right == port || sockets::all_declared(pod.at("spec")).contains(&port) {
        return None;
    }
    let open = scene.view.if_recorded(|| sockets::listening(scene, pod))?;
    if open.contains(&port) {
        return None;
    }
    let id = &scene.cases[index].workload.id;
    let summary = format!("{id} calls {}:{port}, and {target} is headless and forwards nothing", site.host);
    let finding = Finding::fault("port", id.clone(), summary).evidence([format!(
        "its targetPort is {right}, and {} does not listen on {port}",
        server.workload.id
    )]);
    // The Service may be meant to have an address.
    let fix = Fix {
        value: right.to_string(),
        label: format!("call {} on port {right}, not {port}", site.host),
        swaps: Swap::at(&site.port_spots, &right.to_string()),
        basis: Basis::Guess,
    };
    Some(Flaw::new(finding, Some(index)).fixes(port, [fix]))
}
