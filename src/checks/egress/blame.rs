//! Whether a workload's failure leads to the policy that cuts it off.
//!
//! That a policy blocks something which a failing workload names is not enough: the policy may be meant, and the
//! workload may fail for a reason of its own.

use jiff::SignedDuration;
use serde_json::Value;

use super::needs::{self, Need};
use crate::checks::calls::{Call, Calls};
use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors};
use crate::systems::kubernetes::kinds::{CLAIM, QUOTA, SERVICE};
use crate::systems::kubernetes::{Json, Object, container, env, pod, service};
use crate::systems::shell;
use crate::words::{pattern, sample};

/// The groups and resources whose objects can allow what NetworkPolicies deny.
const OTHER_POLICIES: [(&str, &str); 7] = [
    ("cilium.io", "ciliumnetworkpolicies"),
    ("cilium.io", "ciliumclusterwidenetworkpolicies"),
    ("crd.projectcalico.org", "networkpolicies"),
    ("crd.projectcalico.org", "globalnetworkpolicies"),
    ("crd.antrea.io", "networkpolicies"),
    ("crd.antrea.io", "clusternetworkpolicies"),
    ("policy.networking.k8s.io", "adminnetworkpolicies"),
];

/// The line of its log that says that it cannot reach one of the `blocked`.
pub fn logged<'a>(scene: &Scene<'a>, case: &Case<'a>, blocked: &[Need]) -> Option<String> {
    scene.logged(case, |line| is_about(line, blocked))
}

/// The objection that the program goes on after each such line, and so fails for something else.
pub fn does_without<'a>(scene: &Scene<'a>, case: &Case<'a>, blocked: &[Need]) -> Option<String> {
    let is_fatal = |line: &str| is_about(line, blocked) && !network_errors::does_without(line);
    scene
        .logged(case, is_fatal)
        .is_none()
        .then(|| format!("{} logs that it goes on without what is blocked.", case.workload.id))
}

/// A Service that its log says it cannot reach, and that is not among the `known` ones.
pub fn unconfigured_call<'a>(scene: &Scene<'a>, case: &Case<'a>, known: &Calls) -> Option<Call<'a>> {
    let line = scene.complaint(case, network_errors::is_failure)?;
    let is_unknown = |service: &&Object| {
        // A program may begin each line with its own name.
        service.name() != case.workload.id.name
            && known.services.iter().all(|call| call.service.uid() != service.uid())
    };
    let local = scene.view.if_recorded(|| scene.list(SERVICE)).unwrap_or_default();
    let is_named = |service: &&Object| {
        network_errors::names_any(&line, &[service.name(), service.text("spec.clusterIP")])
    };
    let qualified = pattern!(r"\b[a-z][a-z0-9-]*\.[a-z0-9-]+\.svc\b").find(&line);
    let service = match qualified {
        Some(host) => scene
            .view
            .if_recorded(|| service::named(scene.view, scene.namespace, host.as_str()))
            .filter(is_unknown),
        None => local.iter().filter(is_named).find(is_unknown),
    }?;
    let all = service.items("spec.ports");
    let mut ports: Vec<&Value> =
        all.iter().filter(|port| line.contains(&format!(":{}", port["port"]))).collect();
    if ports.is_empty() {
        ports.extend(all);
    }
    Some(Call { service, ports })
}

fn hosts_of<'n>(blocked: &'n [Need]) -> Vec<&'n str> {
    blocked.iter().flat_map(|need| &need.hosts).map(String::as_str).collect()
}

pub fn is_about(line: &str, blocked: &[Need]) -> bool {
    let hosts = hosts_of(blocked);
    let lacks_dns = blocked.iter().any(|need| need.is_dns);
    (lacks_dns && network_errors::is_dns_failure(line))
        || (!blocked.is_empty() && network_errors::is_about(line, &hosts))
}

pub fn is_failed_work(line: &str) -> bool {
    network_errors::is_failed_work(line)
        || (network_errors::gave_up(line) && network_errors::is_any_error(line))
}

/// Whether the line tells of a missing server or of what it costs, at whatever level, and names no address.
pub fn is_lost_work(line: &str) -> bool {
    let is_lost = pattern!(
        r"(?i)\bno (\w+ ){0,2}(broker|server|host|node|upstream|backend|connection|response|answer|route)s?\b|\b(discard|dropp|disconnect|buffer|spool)(ed|ing)\b|\b(lost|unsent|undelivered|offline|circuit|not (connected|sent|delivered|published|saved))\b|\b(unable to|cannot|could not|couldn't|failed to) (send|publish|deliver|export|flush|push|fetch|reach|connect|write|save)"
    );
    is_lost.is_match(line) && !network_errors::names_an_address(line) && !network_errors::does_without(line)
}

/// Whether the line is of work that has failed, and names no address but one of the `blocked`.
pub fn may_be_about(line: &str, blocked: &[Need]) -> bool {
    let hosts = hosts_of(blocked);
    is_failed_work(line)
        && (network_errors::names_any(line, &hosts) || !network_errors::names_an_address(line))
}

/// What a loop prints while it tries again, with no word on why.
pub fn waits(line: &str) -> bool {
    pattern!(
        r"(?i)\b(waiting|retry(ing)?|unavailable|unreachable|not (yet )?(ready|reachable|available|up))\b"
    )
    .is_match(line)
}

pub fn waits_for(line: &str, blocked: &[Need]) -> bool {
    let hosts = hosts_of(blocked);
    waits(line) && network_errors::names_any(line, &hosts)
}

/// For a workload that logs no such line: why the policy is not shown to be its trouble, if it is not.
pub fn objection<'a>(scene: &Scene<'a>, case: &Case<'a>, deny: &Object, blocked: &[Need]) -> Option<String> {
    let id = &case.workload.id;
    if case.fails_at_runtime() || case.has_ended() {
        // An init container that makes the call cannot finish while the policy stands, whatever it last failed on.
        let must_call =
            case.problem().is_some_and(|problem| problem.init) && command_names(scene, case, blocked);
        if !must_call && let Some(line) = scene.logged(case, network_errors::is_any_error) {
            return Some(format!("{id} logs an error of its own, and none about what is blocked: {line}."));
        }
        if !failed_after(case, deny) && !command_names(scene, case, blocked) {
            return Some(format!(
                "The log of {id} shows no network error, so it may fail for another reason."
            ));
        }
    } else if !awaits_a_repair(scene, case) {
        return Some(format!("{id} has not run yet, and what holds it up is not the network."));
    }
    other_rules(scene).map(|reason| format!("No log of {id} shows a network error, and {reason}."))
}

/// Whether a Pod that was Ready stopped being so just after the policy was written.
fn failed_after(case: &Case, deny: &Object) -> bool {
    let Some(written) = deny.last_written().max(deny.created()) else { return false };
    let soon = SignedDuration::ZERO..SignedDuration::from_mins(5);
    let mut losses = case.failing.iter().filter_map(|(pod, _)| pod::lost_readiness(pod));
    losses.any(|lost| soon.contains(&lost.duration_since(written)))
}

/// Whether the failing container's own command, script or readiness probe calls what is blocked.
pub fn command_names(scene: &Scene, case: &Case, blocked: &[Need]) -> bool {
    let spec = case.workload.spec();
    let failing = case.problem().and_then(|problem| problem.container);
    let calls_it = |each: &Value| {
        let variables = env::values(scene.view, scene.namespace, each);
        let files = container::files(scene.view, scene.namespace, spec, each);
        let mut texts = [container::argv(each), each.strings("readinessProbe.exec.command")].concat();
        texts.extend(container::scripts(&files, each).iter().map(|file| file.text));
        let text = shell::expand(&env::expand(&texts.join(" "), &variables), &variables);
        // A program that is only given an address may never have got as far as using it.
        pattern!(r"\b(curl|wget|nc|psql|pg_isready|mysql\w*|redis-cli|nslookup|getent|dig|wait-for\S*)\b")
            .is_match(&text)
            && blocked.iter().any(|need| {
                let hosts: Vec<&str> = need.hosts.iter().map(String::as_str).collect();
                need.is_dns || network_errors::names_any(&text, &hosts)
            })
    };
    container::all(spec).filter(|each| failing.is_none_or(|name| each["name"] == name)).any(calls_it)
}

/// Whether it waits for a quota or a claim. Once that is repaired it starts, and meets the policy.
fn awaits_a_repair(scene: &Scene, case: &Case) -> bool {
    if case.held {
        return true;
    }
    let has_another_obstacle =
        case.problem().is_some_and(|problem| !pattern!("(?i)volume").is_match(&problem.detail));
    if has_another_obstacle {
        return false;
    }
    let is_refused_by_quota = match case.refusal {
        Some(refusal) => refusal.contains("quota"),
        // The refusal's event may have expired.
        None => {
            case.missing > 0
                && scene.view.objects(Scene::events_request(scene.namespace)).is_some()
                && scene.list(QUOTA).is_some_and(|quotas| !quotas.is_empty())
        }
    };
    let holds_it_up = |claim: &Object| {
        claim.text("status.phase") != "Bound"
            && (pod::mounts_claim(case.workload.spec(), claim.name())
                || case.workload.active_pods().any(|pod| pod::mounts_claim(pod.at("spec"), claim.name())))
    };
    is_refused_by_quota || scene.list(CLAIM).is_some_and(|claims| claims.iter().any(holds_it_up))
}

/// Why the NetworkPolicies may not be what decides: a plugin's own policies add allows, and some plugins enforce none.
fn other_rules(scene: &Scene) -> Option<String> {
    let view = scene.view;
    let is_off = |agent: &&Object| {
        let mut words = container::all(agent.at("spec.template.spec")).flat_map(container::argv);
        words.any(|word| word == "--enable-network-policy=false")
    };
    if let Some(agent) = needs::agents(scene).iter().find(is_off) {
        return Some(format!("{agent} is set not to enforce NetworkPolicies"));
    }
    // Earlier captures do not have the resource types.
    let is_capture = view.target().from.is_some();
    let kinds = if is_capture { view.optionally(|| view.known_kinds()) } else { view.known_kinds() };
    let Some(kinds) = kinds else {
        return (!is_capture)
            .then(|| "whether the cluster has other kinds of policy could not be read".to_owned());
    };
    let mut others = Vec::new();
    for resource in &kinds.resources {
        if !OTHER_POLICIES.contains(&(resource.kind.group(), &resource.kind.plural)) {
            continue;
        }
        let kind = resource.kind.clone();
        let listed = if resource.namespaced { scene.list(kind) } else { view.list_all(kind) };
        match listed {
            Some(policies) => others.extend(policies),
            None => return Some(format!("the cluster's {} could not be read", resource.kind.plural)),
        }
    }
    (!others.is_empty()).then(|| format!("{} may allow what the NetworkPolicies do not", sample(others)))
}
