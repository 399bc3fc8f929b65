//! Calls that keep failing, although no name or port is seen to be wrong.
//!
//! The other checks each know one way for a call to fail. This one goes by the caller's own word, so that a way which
//! none of them knows is no all-clear.

use jiff::Timestamp;

use crate::checks::mend::Flaw;
use crate::checks::{Scene, calls, network_errors};
use crate::plan::{Finding, Severity};
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::{Json, Object, container, pod};
use crate::words::pattern;

/// A flaw for each workload that keeps failing to reach a Service, and that the `known` flaws do not account for.
pub fn unexplained<'a>(scene: &Scene<'a>, known: &[Flaw<'a>]) -> Vec<Flaw<'a>> {
    let faults: Vec<&Flaw> = known.iter().filter(|flaw| flaw.finding.severity == Severity::Fault).collect();
    let local = scene.list(SERVICE).unwrap_or_default();
    let broken: Vec<&Object> = local.iter().filter(|service| is_broken(scene, service, &faults)).collect();
    let last_local_change = last_change(scene, local);
    if faults.is_empty() {
        super::schedules::note_failed_calls(scene, &hosts_of(local.iter()), last_local_change);
    }
    let mut flaws = Vec::new();
    for (index, case) in scene.cases.iter().enumerate() {
        if case.has_ended() || faults.iter().any(|flaw| flaw.cases.contains(&index)) {
            continue;
        }
        let called = scene.view.optionally(|| calls::of(scene, case.workload.spec())).services;
        let called: Vec<&Object> = called.iter().map(|call| call.service).collect();
        // An address that is built into the program is in no setting.
        let hosts = hosts_of(local.iter().chain(called.iter().copied()));
        let broken_hosts = hosts_of(broken.iter().copied());
        let is_a_failed_call = |line: &str| {
            if network_errors::names_any(line, &broken_hosts) {
                false
            } else if network_errors::names_any(line, &hosts) || line.contains(".svc") {
                network_errors::is_failure(line)
                    || is_broken_off(line)
                    || is_a_gateways_failure(line)
                    || is_a_failed_request(line, &hosts)
            } else if network_errors::is_dns_failure(line) {
                !pattern!(r"\w\.(com|net|org|io|dev|app|cloud|internal|example|test|[a-z]{2})\b")
                    .is_match(line)
                    || line.split(['.', '\'', '"']).any(|label| !label.is_empty() && hosts.contains(&label))
            } else {
                !called.is_empty()
                    && broken.is_empty()
                    && (network_errors::is_about(line, &hosts)
                        || gets_no_http(line)
                        || (fails_in_tls(line) && !network_errors::names_an_address(line))
                        || is_a_gateways_failure(line))
            }
        };
        let changed =
            called.iter().map(|service| service.last_written()).fold(last_local_change, Option::max);
        let Some(evidence) = scene.ongoing_failure(case, changed, is_a_failed_call) else {
            flaws.extend(within_its_pod(scene, index));
            continue;
        };
        let id = &case.workload.id;
        let advice = if pattern!(r"\$\(\w+\)").is_match(&evidence) {
            "A variable in that address was not expanded. `$(NAME)` works only for one that is defined before it."
        } else {
            "No name or port explains it. Check the NetworkPolicies at both ends, the Service's traffic policy, the address \
             that the server binds to, and whether both ends use TLS."
        };
        let finding = Finding::fault(
            "unreachable",
            id.clone(),
            format!("{id} keeps failing in its calls to a Service"),
        )
        .evidence([evidence])
        .advice(advice);
        flaws.push(Flaw::new(finding, Some(index)));
    }
    flaws
}

/// A container that keeps failing to reach the one beside it, as a proxy does that has the wrong port.
fn within_its_pod<'a>(scene: &Scene<'a>, index: usize) -> Option<Flaw<'a>> {
    let case = &scene.cases[index];
    if container::all(case.workload.spec()).count() < 2 {
        return None;
    }
    let is_refused = |line: &str| {
        pattern!(r"(?i)(127\.0\.0\.1|localhost|\[::1\]).*refused|refused.*(127\.0\.0\.1|localhost)")
            .is_match(line)
    };
    let evidence = scene.ongoing_failure(case, None, is_refused)?;
    let id = &case.workload.id;
    let finding =
        Finding::fault("unreachable", id.clone(), format!("{id} keeps failing in a call within its own Pod"))
            .evidence([evidence])
            .advice("Compare the port that it calls with those that the other containers listen on.");
    Some(Flaw::new(finding, Some(index)))
}

/// Whether one of the faults is about the Service, or about a workload behind it.
fn is_broken(scene: &Scene, service: &Object, faults: &[&Flaw]) -> bool {
    if faults.is_empty() {
        return false;
    }
    let behind = super::behind(scene, service);
    faults.iter().any(|flaw| {
        flaw.finding.object == service.reference() || flaw.cases.iter().any(|case| behind.contains(case))
    })
}

fn hosts_of<'a>(services: impl Iterator<Item = &'a Object>) -> Vec<&'a str> {
    let hosts = services.flat_map(|service| [service.name(), service.text("spec.clusterIP")]);
    hosts.filter(|host| *host != "None").collect()
}

/// The call got through, and to something that does not speak its protocol or has nothing behind it.
fn is_broken_off(line: &str) -> bool {
    pattern!(r"(?i)connection reset|empty reply|no healthy upstream|upstream connect error").is_match(line)
        || gets_no_http(line)
        || fails_in_tls(line)
}

/// Such an error comes from a library, which seldom knows whom it called.
fn fails_in_tls(line: &str) -> bool {
    pattern!(
        r"(?i)wrong.version.number|HTTP response to HTTPS|plaintext connection|certificate is (not )?valid for|hostname mismatch|x509: |certificate.verify.failed|PKIX path|SSL certificate problem"
    )
    .is_match(line)
}

/// A proxy's access log, where the upstream did not answer: by the status, Envoy's flags or HAProxy's.
fn is_a_gateways_failure(line: &str) -> bool {
    pattern!(r#"HTTP/[0-9.]+" (50[24] |503 (U[FHCT]|URX|N[RC])\b)|<NOSRV>.* 503 | 503 .* [sS]C-- "#)
        .is_match(line)
}

/// Clients seldom say whom they called when the answer is no HTTP.
fn gets_no_http(line: &str) -> bool {
    pattern!(
        r"(?i)error getting response|bad header line|malformed HTTP response|BadStatusLine|Received HTTP/0\.9|Parse Error: Expected HTTP|not an HTTP port"
    )
    .is_match(line)
}

/// The line has the URL of one of the hosts, and says that the request did not work.
fn is_a_failed_request(line: &str, hosts: &[&str]) -> bool {
    let mut urls = pattern!(r"://(?:[^\s/]*@)?([\w.-]+)").captures_iter(line);
    urls.any(|url| network_errors::names_any(&url[1], hosts))
        && (pattern!(r"(?i)\b(failed|error|not found|unavailable)\b").is_match(line)
            || network_errors::has_status(line, &["404", "502", "503", "504"]))
        // An access log has the URL that its own client came from.
        && !line.contains("HTTP/1.1\" ")
}

/// When a Service was last written, or a Pod last became Ready. A failure before that may have had its repair.
fn last_change(scene: &Scene, services: &[Object]) -> Option<Timestamp> {
    let servers = scene.cases.iter().filter(|case| !case.workload.is_job());
    let pods = servers.flat_map(|case| case.workload.active_pods());
    let became_ready = pods
        .filter(|pod| pod::is_ready(pod) && pod::last_restart(pod).is_none())
        .filter_map(|pod| pod.condition("Ready")?.time("lastTransitionTime"));
    services.iter().filter_map(Object::last_written).chain(became_ready).max()
}
