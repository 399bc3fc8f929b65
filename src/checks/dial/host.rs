//! A host that can only mean a Service, and means none.
//!
//! The Service may have been deleted, and then every other is the wrong one. So another takes its place unasked
//! only if the caller itself has that Service's name: in its variable's, or in its container's.

use std::net::IpAddr;

use super::{address, ports, written};
use crate::checks::calls::{Role, Site};
use crate::checks::mend::{Fix, Flaw, Swap, names};
use crate::checks::repair::Basis;
use crate::checks::{Scene, network_errors, wiring};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{SERVICE, SERVICE_CIDR};
use crate::systems::kubernetes::selector::Labels;
use crate::systems::kubernetes::{Json, Object, container, intent, service};
use crate::words::{join, pattern, resembles};

/// Whether the address is one that only a Service can have, and none has.
pub fn is_vacant(scene: &Scene, address: IpAddr) -> Option<bool> {
    if address.is_loopback() || address.is_unspecified() {
        return Some(false);
    }
    let published = scene.view.list_all(SERVICE_CIDR)?;
    let ranges: Vec<ipnet::IpNet> = published
        .iter()
        .flat_map(|range| range.strings("spec.cidrs"))
        .filter_map(|range| range.parse().ok())
        .collect();
    if !ranges.is_empty() && !ranges.iter().any(|range| range.contains(&address)) {
        return Some(false);
    }
    let mut taken: Vec<IpAddr> = Vec::new();
    for service in scene.view.list_all(SERVICE)? {
        let own = service.strings("spec.clusterIPs").into_iter().chain([service.text("spec.clusterIP")]);
        taken.extend(
            own.filter_map(|own| own.parse::<IpAddr>().ok()).filter(|own| own.is_ipv4() == address.is_ipv4()),
        );
    }
    // Before Kubernetes 1.33 the one range is not published. Only what lies between two Services is sure to be in it.
    let is_between = taken.iter().any(|own| *own < address) && taken.iter().any(|own| *own > address);
    Some((!ranges.is_empty() || is_between) && !taken.contains(&address))
}

/// What the caller calls its server: `redis` for `REDIS_HOST`, and for a container `wait-for-redis`.
fn own_names(site: &Site, container: &str) -> Vec<String> {
    let mut names =
        vec![pattern!("^((wait|check|await|init)(-for)?-)+|-ready$").replace_all(container, "").into_owned()];
    for (setting, _) in &site.host_spots {
        if let Role::Variable(name) = &setting.role {
            let name = name.to_lowercase().replace('_', "-");
            names.push(
                pattern!("(-(service|host(name)?|addr(ess)?|ip|server|endpoint|ur[il]))+$")
                    .replace(&name, "")
                    .into_owned(),
            );
        }
    }
    names
}

/// `who` is the caller, as a sentence names it, and `container` its name.
pub fn no_service<'a>(
    scene: &Scene<'a>,
    case: usize,
    who: &str,
    site: &Site<'a>,
    container: &str,
) -> Option<Flaw<'a>> {
    let host = &site.host;
    let id = scene.cases[case].workload.id.clone();
    let reads = scene.view.track();
    let (_, is_unread) = scene.view.noting_gaps(|| service::named(scene.view, scene.namespace, host));
    if is_unread {
        return None;
    }
    let address = host.parse::<IpAddr>().ok();
    let (name, home) = match (address, &host.trim_end_matches('.').split('.').collect::<Vec<_>>()[..]) {
        (Some(address), _) if is_vacant(scene, address)? => (host.as_str(), scene.namespace),
        (None, &[name]) if name != "localhost" => (name, scene.namespace),
        (None, &[name, home, "svc", ..]) => (name, home),
        (None, &[name, home]) if home == scene.namespace => (name, home),
        _ => return None,
    };

    let own_names = own_names(site, container);
    let is_named = |service: &Object| own_names.iter().any(|own| own == service.name());
    let is_alike = |service: &Object| is_named(service) || resembles(name, service.name());
    let mut candidates: Vec<&Object> = scene.view.list(SERVICE, home)?.iter().collect();
    candidates.retain(|service| match site.port {
        Some(port) => ports(service).contains(&port),
        None => address.is_some() || is_alike(service),
    });
    candidates.sort_by_key(|service| (!is_named(service), !is_alike(service)));
    let is_meant = |service: &Object| {
        let own_labels = scene.cases[case].workload.labels();
        is_named(service)
            && intent::dividing_label(&service.labels(), &own_labels).is_none()
            && (address.is_some() || names::is_misspelling(name, service.name()))
    };
    let fix = |service: &&Object| Fix {
        value: service.name().to_owned(),
        label: format!("call {service}, not {name}"),
        swaps: Swap::at(&site.host_spots, &host.replacen(name, service.name(), 1)),
        basis: if is_meant(service) { Basis::Reference } else { Basis::Guess },
    };

    let mut finding = match address {
        Some(_) => {
            Finding::fault("address", id, format!("{who} calls {host}, which is no Service's address"))
        }
        None => Finding::fault("host", id, format!("{who} calls {host}, and {home} has no Service {name}")),
    };
    let offers = candidates.iter().map(|service| {
        format!("{service} is at {}, on port {}", service.text("spec.clusterIP"), join(ports(service), ", "))
    });
    finding = finding.evidence(written(&site.host_spots)).evidence(offers.take(3));
    if candidates.is_empty() || site.host_spots.is_empty() {
        finding = finding.advice("Create the Service, or correct the host.");
    }
    let mut flaw =
        Flaw::new(finding, Some(case)).fixes(name, candidates.iter().map(fix)).doubts(scene.gaps());
    if let Some(namesake) =
        scene.cases.iter().find(|other| home == scene.namespace && other.workload.id.name == name)
    {
        flaw.doubts
            .push(format!("{} is there, so it may be its Service that is missing.", namesake.workload.id));
    }
    if let Some(meant) = candidates.iter().find(|service| is_meant(service)) {
        flaw.doubts.extend(intent::against_a_call(meant));
        flaw.doubts.extend(rival(scene, case, site, meant, &candidates, &own_names));
        flaw.doubts.extend(is_another_server(scene, name, meant));
        flaw.doubts.extend(of_another_application(scene, case, meant));
        flaw.doubts.extend(address::is_labelled_for_another(scene, case, meant));
        flaw.doubts.extend(has_other_databases(scene, case, meant));
        flaw.doubts.extend(serves_only_another(scene, case, meant));
        flaw.doubts.extend(is_no_data_store(site, name, meant));
    }
    if let Some(meant) = candidates.iter().find(|service| address.is_some() && is_meant(service)) {
        flaw.doubts.extend(address::doubts(scene, case, site, meant, &candidates));
    }
    Some(flaw.rests_on(&reads))
}

/// Why the Service that is there may be another part of the system than the `missing` one.
fn is_another_server<'a>(scene: &Scene<'a>, missing: &str, present: &'a Object) -> Option<String> {
    let has_a_part =
        pattern!(r"(?i)shard|replica|secondary|standby|slave|arbiter|configsvr|read.?only|sentinel");
    if let Some((key, _)) = present.labels().into_iter().find(|(_, value)| has_a_part.is_match(value)) {
        return Some(format!("By its label {key}, {present} is only one part of its system."));
    }
    // Nobody misspells their own name in the same way as their callers do.
    for index in wiring::serving(scene, present) {
        let server = &scene.cases[index].workload;
        if let Some((key, _)) = server.all_labels().into_iter().find(|(_, value)| has_a_part.is_match(value))
        {
            return Some(format!("By its label {key}, {} is only one part of its system.", server.id));
        }
        if container::literals(server.spec()).any(|text| network_errors::names_any(text, &[missing])) {
            return Some(format!("{} names {missing} too, so that may be another server.", server.id));
        }
        if !scene.view.is_scan()
            && let Some(line) = scene.warns_off_clients(&scene.cases[index])
        {
            return Some(format!("{} may not be ready for new clients: {line}.", server.id));
        }
        let follows = pattern!(
            r"(?i)\b(replica|slave|standby|secondary|replicaof|slaveof|primary_conninfo|configsvr|shardsvr)\b"
        );
        // A file has settings for replicas even where there is none, and comments.
        let follows_by_a_file =
            pattern!(r"(?m)^[^#\n]*\b(replicaof|slaveof|primary_conninfo|configsvr|shardsvr)\b");
        let in_a_file = || scene.find_setting(server.spec(), |text| follows_by_a_file.is_match(text));
        if container::literals(server.spec()).any(|text| follows.is_match(text))
            || scene.view.if_recorded(in_a_file).is_some()
        {
            return Some(format!(
                "{} is set up as a replica or a shard, which may refuse writes.",
                server.id
            ));
        }
    }
    None
}

/// A call without a port fits any Service, also the API that is named like its own database. So may one with a port.
fn is_no_data_store(site: &Site, missing: &str, present: &Object) -> Option<String> {
    let of_a_store =
        pattern!("(?i)db|database|^pg|postgres|sql|redis|mongo|kafka|amqp|mq$|cache|broker|queue");
    let mut names = own_names(site, "");
    names.push(missing.to_owned());
    let hint = names.iter().find(|name| of_a_store.is_match(name) && !of_a_store.is_match(present.name()))?;
    let is_for_the_web = |entry: &serde_json::Value| {
        pattern!("http|web|grpc|api").is_match(entry.text("name"))
            || matches!(entry.int("port"), Some(80 | 443 | 3000 | 5000 | 8000..=8999))
    };
    let names_a_store = of_a_store.is_match(missing);
    ((site.port.is_none() || names_a_store) && present.items("spec.ports").iter().all(is_for_the_web)).then(
        || format!("By the name {hint} it calls a data store, and {present} has only ports for the web."),
    )
}

fn of_another_application<'a>(scene: &Scene<'a>, case: usize, service: &'a Object) -> Option<String> {
    let application = |labels: Labels<'a>| intent::application(&labels);
    let own = application(scene.cases[case].workload.all_labels())?;
    let servers =
        wiring::serving(scene, service).into_iter().map(|index| scene.cases[index].workload.all_labels());
    let theirs = servers.chain([service.labels()]).filter_map(application).find(|theirs| *theirs != own)?;
    Some(format!("{service} is part of {theirs}, and its caller of {own}."))
}

/// The server is set up with a database, and the caller with another.
fn has_other_databases<'a>(scene: &Scene<'a>, case: usize, service: &'a Object) -> Option<String> {
    let databases = |index: usize| -> Vec<&str> {
        let variables = container::all(scene.cases[index].workload.spec()).flat_map(|each| each.items("env"));
        let names_one = pattern!("(_DB|DATABASE|DB_?NAME|DATABASE_NAME)$");
        variables
            .filter(|variable| names_one.is_match(variable.text("name")))
            .filter_map(|variable| variable.opt("value"))
            .collect()
    };
    let own = databases(case);
    let theirs: Vec<&str> = wiring::serving(scene, service).into_iter().flat_map(databases).collect();
    let differ = !own.is_empty() && !theirs.is_empty() && !own.iter().any(|name| theirs.contains(name));
    differ.then(|| format!("The server behind {service} is set up with another database than its caller."))
}

/// The server has one client, whose user or database is named for that client.
fn serves_only_another(scene: &Scene, case: usize, service: &Object) -> Option<String> {
    let mut clients = scene.cases.iter().enumerate().filter(|(index, other)| {
        *index != case
            && container::literals(other.workload.spec())
                .any(|text| network_errors::names_any(text, &[service.name()]))
    });
    let (_, only) = clients.next().filter(|_| clients.next().is_none())?;
    let (client, spec) = (&only.workload.id, only.workload.spec());
    let logins = pattern!(
        r"//([\w-]+)(?::[^@/\s]*)?@|[\w.:-]/([\w-]+)(?:$|\?)|(?:_DB|DATABASE|DB_?NAME|USER(?:NAME)?)=([\w-]+)"
    );
    let caller = &scene.cases[case].workload.id.name;
    let is_its_own =
        |name: &str| client.name.contains(name) && !caller.contains(name) && !scene.namespace.contains(name);
    for variable in container::variables(spec) {
        if logins.captures_iter(&variable).any(|login| is_its_own(login.extract::<1>().1[0])) {
            return Some(format!(
                "Only {client} uses {service}, under its own name, so the caller may be meant to have another."
            ));
        }
    }
    None
}

/// Another server of the same kind that the caller may mean as well.
fn rival(
    scene: &Scene,
    case: usize,
    site: &Site,
    meant: &Object,
    candidates: &[&Object],
    own_names: &[String],
) -> Option<String> {
    let caller = &scene.cases[case].workload.id.name;
    let own_words: Vec<&str> = own_names.iter().chain([caller]).flat_map(|name| name.split('-')).collect();
    let is_rival = |other: &&&Object| {
        other.uid() != meant.uid() && other.name().split('-').any(|word| own_words.contains(&word))
    };
    if let Some(other) = candidates.iter().find(is_rival) {
        return Some(format!("By its name, it may as well be {other}."));
    }
    let mut served = Vec::new();
    for service in scene.list(SERVICE)? {
        served.extend(wiring::serving(scene, service));
    }
    let port = site.port?;
    let (_, unserved) = scene.cases.iter().enumerate().find(|(index, other)| {
        !served.contains(index)
            && *index != case
            && wiring::sockets::all_declared(other.workload.spec()).contains(&port)
    })?;
    Some(format!(
        "{} has port {port} and no Service, so it may be that Service which is missing.",
        unserved.workload.id
    ))
}
