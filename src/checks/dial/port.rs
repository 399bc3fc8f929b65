//! A call to a port that the Service does not have. Either of the two may be the one that is wrong.

use serde_json::{Value, json};

use super::{ports, written};
use crate::checks::Scene;
use crate::checks::calls::{Role, Site, Spot};
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::checks::wiring::purpose::{self, Purpose};
use crate::checks::wiring::{self, sockets};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, SERVICE};
use crate::systems::kubernetes::{Json, Object, container, service};
use crate::words::{join, pattern};

/// Ports that mean one protocol, with the start of its URLs' scheme.
const SERVERS: [(i64, &str); 8] = [
    (3306, "mysql"),
    (4222, "nats"),
    (5432, "postgres"),
    (5672, "amqp"),
    (6379, "redis"),
    (9092, "kafka"),
    (11211, "memcache"),
    (27017, "mongodb"),
];

/// The ports of other stores and brokers, of poolers, of gRPC, and of those that take in metrics and traces.
const OTHER_SERVERS: [i64; 18] = [
    1433, 1521, 1883, 2181, 4317, 4318, 5671, 6033, 6432, 8125, 8883, 9042, 9091, 9093, 9094, 9411, 26379,
    50051,
];

/// What is behind a Service.
struct Backend<'a> {
    /// Its Pod spec, or `null` if nothing is known.
    spec: &'a Value,
    /// A Pod of this namespace whose sockets can be read.
    running: Option<&'a Object>,
}

impl<'a> Backend<'a> {
    fn of(scene: &Scene<'a>, target: &'a Object) -> Self {
        if target.namespace() != Some(scene.namespace) {
            let pod = service::backends(scene.view, target).and_then(|pods| pods.first().copied());
            return Self { spec: pod.map_or(&Value::Null, |pod| pod.at("spec")), running: None };
        }
        let Some(case) = wiring::serving(scene, target).first().map(|index| &scene.cases[*index]) else {
            return Self { spec: &Value::Null, running: None };
        };
        let running = sockets::running_pod(case);
        Self { spec: running.map_or(case.workload.spec(), |pod| pod.at("spec")), running }
    }

    /// Where an entry of the Service's `ports` arrives.
    fn target(&self, entry: &Value) -> Option<i64> {
        service::target_port(entry, self.spec).number.map(i64::from)
    }

    /// Whether the entry is for metrics or administration, by any name or number on its way.
    fn is_aside(&self, entry: &Value) -> bool {
        // Prometheus's own port is also a usual one for metrics.
        let is_usual = |port: i64| port != 9090 && Purpose::of_number(port).is_aside();
        Purpose::of_entry(entry).is_aside()
            || entry.int("port").is_some_and(is_usual)
            || self.target(entry).is_some_and(|port| Purpose::in_spec(self.spec, port).is_aside())
    }
}

/// `who` is the caller, as a sentence names it.
pub fn wrong_port<'a>(
    scene: &Scene<'a>,
    case: usize,
    who: &str,
    site: &Site<'a>,
    target: &'a Object,
) -> Option<Flaw<'a>> {
    let port = site.port?;
    if !super::lacks_port(target, port) {
        return None;
    }
    let offered = ports(target);
    let reads = scene.view.track();
    let backend = Backend::of(scene, target);
    let entries = target.items("spec.ports");
    let declared = sockets::all_declared(backend.spec);
    // The Pod's port is the usual mistake for the Service's.
    let is_in_front = |entry: &Value| backend.target(entry) == Some(port);
    let is_forwarded = entries.iter().any(is_in_front);
    let open = match backend.running {
        Some(pod) if !is_forwarded && !declared.contains(&port) && !scene.view.is_scan() => {
            sockets::listening(scene, pod)
        }
        _ => None,
    };
    // A program that has only been moved off the Service's port does not have a second one.
    let listens_too = open.is_some_and(|open| {
        open.contains(&port)
            && entries.iter().filter_map(|entry| backend.target(entry)).any(|port| open.contains(&port))
    });
    let is_lost = !is_forwarded && (declared.contains(&port) || listens_too);
    let is_all_there_is = entries.len() == 1 && !is_lost && (open.is_some() || !declared.is_empty());

    let mut fixes = Vec::new();
    for entry in entries.iter().filter(|entry| !is_forwarded || is_in_front(entry)) {
        let Some(right) = entry.int("port") else { continue };
        let is_meant = is_forwarded
            || (is_all_there_is
                && !backend.is_aside(entry)
                && can_stand_in(site, port, right)
                && !is_named_for_something_else(site, target, &backend, entry)
                && !has_a_purpose_of_its_own(scene, case, site, right));
        fixes.push(Fix {
            value: right.to_string(),
            label: format!("call {} on port {right}, not {port}", site.host),
            swaps: Swap::at(&site.port_spots, &right.to_string()),
            basis: if is_meant { Basis::Reference } else { Basis::Guess },
        });
    }
    let has = format!("{target} has {}", join(&offered, ", "));
    if is_lost && target.namespace() == Some(scene.namespace) {
        let finding = Finding::fault(
            "port",
            target.reference(),
            format!("{target} lacks port {port}, which its Pods have"),
        )
        .evidence([format!("{who} calls {}:{port}", site.host), has]);
        fixes.insert(0, add_port(target, &backend, port));
        let is_public =
            !["", "ClusterIP"].contains(&target.text("spec.type")) || target.has("spec.externalIPs");
        let doubt = is_public
            .then(|| format!("{target} is reached from outside the cluster, and so would port {port} be."));
        return Some(Flaw::new(finding, Some(case)).fixes(port, fixes).doubts(doubt).rests_on(&reads));
    }

    let file =
        site.port_spots.first().map(|(setting, _)| setting.object).filter(|object| object.kind == CONFIG_MAP);
    let (object, who) = match file {
        Some(map) => (map.reference(), map.to_string()),
        None => (scene.cases[case].workload.id.clone(), who.to_owned()),
    };
    let summary = format!("{who} calls {}:{port}, and {target} has no such port", site.host);
    let mut finding =
        Finding::fault("port", object, summary).evidence(written(&site.port_spots)).evidence([has]);
    if is_lost {
        finding =
            finding.evidence([format!("its Pods have port {port}, so it may be the Service that lacks it")]);
    }
    // Such as a pooler that has moved out of the server's Pod.
    let mut neighbours =
        scene.view.optionally(|| scene.view.list(SERVICE, target.namespace()?)).into_iter().flatten();
    if !is_forwarded && let Some(other) = neighbours.find(|other| ports(other).contains(&port)) {
        finding = finding.evidence([format!("{other} has port {port}, so it may be the host that is wrong")]);
    }
    if site.port_spots.is_empty() {
        finding = finding.advice(format!("Give it one of the ports of {target}."));
    }
    let mut doubt = may_be_no_address(site);
    if !is_forwarded {
        doubt = wants_tls(scene.cases[case].workload.spec(), target)
            .or(doubt)
            .or_else(|| server_speaks_of(scene, target, port))
            .or_else(|| speaks_another_protocol(scene, case, target));
    }
    Some(Flaw::new(finding, Some(case)).fixes(port, fixes).doubts(doubt).rests_on(&reads))
}

/// An address seldom says which protocol it is for. The client's errors may, and then the Service has to say so too.
fn speaks_another_protocol(scene: &Scene, case: usize, service: &Object) -> Option<String> {
    if scene.view.is_scan() {
        return None;
    }
    let entries = service.items("spec.ports").iter();
    let offered =
        join(entries.flat_map(|entry| [entry.text("name"), entry.text("appProtocol"), service.name()]), " ");
    for (protocol, sign) in [
        (
            "grpc",
            pattern!(r"(?i)grpc|rpc error|\b14 UNAVAILABLE\b|StatusRuntimeException|StatusCode\.UNAVAILABLE"),
        ),
        ("thrift", pattern!("(?i)thrift|TTransport")),
        ("ws", pattern!("(?i)websocket")),
        ("mqtt", pattern!("(?i)mqtt")),
        ("jmx", pattern!(r"(?i)\b(jmx|rmi)\b")),
    ] {
        if !offered.contains(protocol)
            && let Some(line) = scene.complaint(&scene.cases[case], |line| sign.is_match(line))
        {
            return Some(format!("No port of {service} is named for {protocol}, and {line}."));
        }
    }
    None
}

/// A server that names the port has a use for it, which may only be turned off.
fn server_speaks_of<'a>(scene: &Scene<'a>, service: &'a Object, port: i64) -> Option<String> {
    if scene.view.is_scan() {
        return None;
    }
    let port = port.to_string();
    let names_it = |line: &str| {
        let mut ports =
            pattern!(r"(?i)(?:(?:^|[^0-9]|\.[0-9]+):|\bport[ =:]+)([0-9]+)\b").captures_iter(line);
        ports.any(|named| named[1] == port)
    };
    let servers = wiring::serving(scene, service);
    let line = servers.into_iter().find_map(|index| scene.lately_logged(&scene.cases[index], names_it))?;
    Some(format!("The server has a use for port {port}: {line}."))
}

/// In a file of unknown syntax, only a URL or a Service's full name is sure to be an address.
fn may_be_no_address(site: &Site) -> Option<String> {
    let is_bare = |(setting, at): &&Spot| {
        let word = setting.text[..at.start].rsplit(char::is_whitespace).next().unwrap_or_default();
        setting.role == Role::File && !word.contains("://") && !word.contains(".svc")
    };
    let (setting, _) = site.port_spots.iter().find(is_bare)?;
    Some(format!("In {}, it may be something else than an address.", setting.place()))
}

fn scheme<'s>(site: &'s Site) -> Option<&'s str> {
    site.port_spots.iter().find_map(|(setting, at)| {
        Some(pattern!(r"([a-z]+)://[^\s/]*$").captures(&setting.text[..at.start])?.get(1)?.as_str())
    })
}

/// A server's one port may be for another protocol, or for reads only. Its names may say no more than what is called.
fn is_named_for_something_else(site: &Site, target: &Object, backend: &Backend, entry: &Value) -> bool {
    let says_nothing =
        pattern!("^(https?2?|web|www|api|rest|tcp|port|main|default|app|service|svc|server|ui|[0-9]+)$");
    let is_for_the_web = scheme(site).is_some_and(|scheme| scheme.starts_with("http"));
    let protocols = [scheme(site), entry.int("port").and_then(usual_protocol)];
    let is_neutral = |word: &str| {
        let is_its_protocol = ["db", "sql", "client"].contains(&word)
            || protocols.iter().flatten().any(|protocol| word.starts_with(protocol));
        says_nothing.is_match(word)
            || target.name().split('-').any(|own| own == word)
            || (is_its_protocol && !is_for_the_web)
    };
    let declared = backend.target(entry).and_then(|port| purpose::name_in(backend.spec, port));
    let mut names = [entry.opt("name"), entry.opt("appProtocol"), declared].into_iter().flatten();
    names.any(|name| !name.split('-').all(is_neutral))
}

fn usual_protocol(port: i64) -> Option<&'static str> {
    SERVERS.iter().find(|(usual, _)| *usual == port).map(|(_, protocol)| *protocol)
}

/// Whether the call is for something other than the server's main work: by its variable's name, by its path, or
/// because the caller already has another address for that.
fn has_a_purpose_of_its_own(scene: &Scene, case: usize, site: &Site, main_port: i64) -> bool {
    for (setting, _) in &site.port_spots {
        let Role::Variable(name) = &setting.role else { continue };
        let path = setting.text.splitn(4, '/').nth(3).unwrap_or_default();
        let is_special = pattern!(
            "(?i)(^|[_/])(ws|websocket|internal|private|replica|read|ro|sentinel|otlp|rpc|tls|ssl|secure|shadow|mirror|canary|preview|sandbox|test|dry.?run|beta|next|legacy|fallback|backup|secondary|standby|audit|sim|simulator|emulator|mock|fake|stub)($|[_/])"
        );
        if says_more_than_its_host(name, &site.host) || names_a_companion(name, &site.host) {
            return true;
        }
        if [name, path]
            .iter()
            .any(|text| Purpose::of_name(text) != Purpose::Main || is_special.is_match(text))
        {
            return true;
        }
    }
    let spec = scene.cases[case].workload.spec();
    let main = format!("{}:{main_port}", site.host);
    let has_both = |each: &Value| {
        let values: Vec<&str> = each.items("env").iter().map(|variable| variable.text("value")).collect();
        values.iter().any(|value| value.contains(&main))
            && site.port_spots.iter().any(|(setting, _)| values.contains(&setting.text.as_str()))
    };
    container::all(spec).any(has_both)
}

/// Such as the `BULK` of `STORE_BULK_URL`. What stands before the host is usually the caller's own prefix.
fn says_more_than_its_host(variable: &str, host: &str) -> bool {
    let says_nothing = pattern!(
        "^(url|uri|dsn|host|hostname|port|addr|address|endpoint|base|api|http|service|svc|server|backend|db|database|connection|string)$"
    );
    let variable = variable.to_lowercase();
    let is_the_hosts = |word: &&str| host.split(['-', '.']).any(|own| own == *word);
    let mut from_the_host = variable.split('_').skip_while(|word| !is_the_hosts(word));
    from_the_host.any(|word| !word.is_empty() && !is_the_hosts(&word) && !says_nothing.is_match(word))
}

/// Whether the variable is for a kind of server that runs beside another, and the host is not named as one.
fn names_a_companion(variable: &str, host: &str) -> bool {
    let companions = pattern!(
        "gateway|alertmanager|collector|exporter|agent|proxy|bouncer|pooler|registry|statsd|otel|jaeger|zipkin|console|dashboard"
    );
    let variable = variable.to_lowercase().replace('_', "");
    let host = host.replace('-', "");
    companions.find_iter(&variable).any(|companion| !host.contains(companion.as_str()))
}

/// Many servers have one port with TLS and one without, and a caller must not be moved to the latter.
fn wants_tls(caller: &Value, target: &Object) -> Option<String> {
    let secure = pattern!(r"(?i)(^|[_-])(m?tls|ssl|https|secure)($|[_-])");
    if target.items("spec.ports").iter().any(|entry| secure.is_match(entry.text("name"))) {
        return None;
    }
    let is_on = |variable: &&Value| {
        let value = variable.text("value");
        secure.is_match(value)
            || (secure.is_match(variable.text("name")) && pattern!("(?i)^(true|1|on|yes)$").is_match(value))
    };
    let variable = container::all(caller).flat_map(|each| each.items("env")).find(is_on)?;
    Some(format!("By its {} it uses TLS, and nothing says that {target} does.", variable.text("name")))
}

fn add_port<'a>(target: &'a Object, backend: &Backend, port: i64) -> Fix<'a> {
    let entries = target.items("spec.ports");
    let is_free = |name: &&str| entries.iter().all(|entry| entry["name"] != *name);
    let name =
        purpose::name_in(backend.spec, port).filter(is_free).map_or(format!("port-{port}"), str::to_owned);
    // A Service with several ports must name each.
    let mut swaps = Vec::new();
    for (n, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.text("name").is_empty()) {
        swaps.push(Swap::set(target, format!("/spec/ports/{n}/name"), format!("port-{}", entry["port"])));
    }
    let entry = json!({"name": name, "port": port, "protocol": "TCP", "targetPort": port});
    swaps.push(Swap::set(target, "/spec/ports/-", entry));
    // A Service that leads to the program in another way, as through a proxy, may leave this port out on purpose.
    let has_lost_its_main_port = entries.iter().all(|entry| backend.is_aside(entry))
        && !Purpose::in_spec(backend.spec, port).is_aside();
    Fix {
        value: "add".into(),
        label: format!("add port {port}"),
        swaps,
        basis: if has_lost_its_main_port { Basis::Reference } else { Basis::Guess },
    }
}

/// Whether `right` can stand in for `port`. It cannot if the two speak different protocols, or if
/// `port` is that of a pooler or an exporter: then it may be the Service that lacks a port.
fn can_stand_in(site: &Site, port: i64, right: i64) -> bool {
    let is_tls = [443, 8443].contains(&right);
    let fits = match scheme(site) {
        Some("https") => is_tls,
        Some("http") => !is_tls && usual_protocol(right).is_none(),
        Some("rediss" | "amqps") => false,
        Some(scheme) => usual_protocol(right).is_none_or(|protocol| scheme.starts_with(protocol)),
        None => true,
    };
    // Below 1024 a number stands for a protocol, as 25 does for mail. Only the web's two are often a slip for another.
    let is_another_server = usual_protocol(port).is_some()
        || OTHER_SERVERS.contains(&port)
        || (port < 1024 && ![80, 443].contains(&port));
    // Nor does the web's port stand in for a caller that does not speak HTTP, by its URL.
    let fits = fits
        && !(scheme(site).is_some_and(|scheme| !["http", "https", "ws", "tcp"].contains(&scheme))
            && [80, 8080].contains(&right));
    // Any other number was chosen for something, as 14268 is for Jaeger's collector. A data store has but one port.
    let is_near =
        port / 100 == right / 100 || strsim::damerau_levenshtein(&port.to_string(), &right.to_string()) == 1;
    // Other servers number their ports one after the other, as one for writes and the next for reads.
    let is_a_slip = is_near && scheme(site).is_some_and(|scheme| scheme.starts_with("http"));
    let is_a_habit =
        matches!(port, 80 | 443 | 3000 | 4000 | 5000 | 8000..=8099 | 8443 | 8888 | 9000 | 9090 | 9999);
    let may_be_a_mistake = is_a_slip || is_a_habit || usual_protocol(right).is_some();
    fits && may_be_a_mistake && !is_another_server && (port == 9090 || !Purpose::of_number(port).is_aside())
}
