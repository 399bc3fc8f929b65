//! Init containers that never finish, explained layer by layer: address, name, endpoints, login.

pub mod broker;
mod called;
mod waits;

use serde_json::{Value, json};

use super::mend::Flaw;
use super::scene::Case;
use super::{Scene, calls, dial, network_errors, wiring};
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::kinds::POD;
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object, references, service, webhook};
use crate::systems::rabbitmq::Broker;
use crate::words::{count, excerpt, join, pattern};

/// One init container that has not finished.
struct Link<'s, 'a> {
    scene: &'s Scene<'a>,
    case: usize,
    /// Its pointer from the workload's Pod spec.
    at: String,
    container: &'a Value,
    /// "init container wait-for-db of Deployment web"
    who: String,
    /// Its logs, if the Pods have got as far as it.
    logs: Option<Vec<&'a str>>,
}

impl Link<'_, '_> {
    /// The last line that matches, among the last few: an earlier one may be about a cause that is gone.
    fn logged(&self, sign: impl Fn(&str) -> bool) -> Option<&str> {
        self.logs.iter().flatten().find_map(|log| log.lines().rev().take(20).find(|line| sign(line)))
    }
}

/// The name of the init container that the Pod is waiting for.
fn stuck_on(pod: &Object) -> Option<&str> {
    let is_through = |status: &Value| {
        let is_sidecar = pod
            .items("spec.initContainers")
            .iter()
            .any(|it| it["name"] == status["name"] && it["restartPolicy"] == "Always");
        if is_sidecar { status.is("started") } else { status.int("state.terminated.exitCode") == Some(0) }
    };
    let current = match pod.items("status.initContainerStatuses") {
        // The kubelet starts the first one before it reports any.
        [] => pod
            .items("spec.initContainers")
            .first()
            .filter(|_| pod::is_scheduled(pod) && pod.text("status.phase") == "Pending"),
        statuses => statuses.iter().find(|status| !is_through(status)),
    };
    current
        .filter(|_| pod::is_active(pod) && !pod.condition_is_true("Initialized"))
        .map(|current| current.text("name"))
}

pub fn check<'a>(scene: &Scene<'a>, plan: &mut Plan, index: usize, broker: Option<&Broker>) -> Vec<Flaw<'a>> {
    let case = &scene.cases[index];
    let (top, id) = (case.workload.top, &case.workload.id);
    let is_current = |it: &Object| top.kind == POD || case.workload.has_made(it);
    let stuck: Vec<(&Object, &str)> = case
        .workload
        .active_pods()
        .filter(|it| is_current(it))
        .filter_map(|it| Some((it, stuck_on(it)?)))
        .collect();
    let Some(&(pod, current)) = stuck.first() else { return Vec::new() };
    let restarted =
        pod::statuses(pod).any(|(status, _)| status["name"] == current && status.has("lastState.terminated"));
    let logs: Vec<&str> = [false, true]
        .into_iter()
        .filter(|previous| restarted || !previous)
        .filter_map(|previous| scene.view.log(pod, current, previous))
        .collect();

    let all = references::spec(top).items("initContainers");
    let mut flaws = wiring::injected(scene, plan, index);
    let is_fault = |flaw: &Flaw| flaw.finding.severity == Severity::Fault;
    let mut is_explained = flaws.iter().any(is_fault);
    let absent: Vec<Flaw> = wiring::references(scene, index).into_iter().filter(is_fault).collect();
    // What is not there keeps a container from starting, and does not hold up one that has run.
    let has_run = restarted
        || pod::statuses(pod).any(|(status, _)| status["name"] == current && !status.has("state.waiting"));
    is_explained |= !absent.is_empty() && !has_run;
    flaws.extend(absent);
    let mut links = Vec::new();
    for (n, container) in all.iter().enumerate().skip_while(|(_, it)| it["name"] != current) {
        let name = container.text("name");
        let (at, who) = (format!("/initContainers/{n}"), format!("Init container {name} of {id}"));
        let link =
            Link { scene, case: index, at, container, who, logs: (name == current).then(|| logs.clone()) };
        let mut own = layers(&link, broker);
        if name == current {
            own.extend(startup_probe(&link, pod));
        }
        plan.detail("init_containers", json!({"object": id, "name": name, "reached": name == current, "layers": Vec::from_iter(own.iter().map(|it| &it.finding.check))}));
        // A later init container has not run yet, so its faults are not why the Pod is held.
        is_explained |= name == current && own.iter().any(is_fault);
        flaws.extend(own);
        links.push(link);
    }
    if flaws.iter().any(is_fault) || case.problem().is_some() {
        flaws.extend(waits::unbounded(&links));
    }
    if !is_explained && case.problem().is_none() {
        note_a_failing_start(scene, stuck[0].0, stuck[0].1);
    }
    let symptom = plan.find(symptom(scene, case, &stuck, is_explained));
    if is_explained {
        for flaw in flaws.iter_mut().filter(|flaw| is_fault(flaw)) {
            flaw.finding.blocks.push(symptom.clone());
        }
    }
    flaws
}

/// A young init container may only be slow. One whose last word is a failed call is no all-clear.
fn note_a_failing_start(scene: &Scene, pod: &Object, container: &str) {
    if scene.view.is_scan() {
        return;
    }
    let log = scene.view.if_recorded(|| scene.view.log(pod, container, false));
    let mut last_lines = log.unwrap_or_default().lines().rev().take(2);
    if let Some(line) = last_lines.find(|line| network_errors::is_failure(line)) {
        scene.view.cannot_see(
            format!("tell whether init container {container} of {pod} gets through"),
            format!("it has only just started, and logs: {}. Run this again in a minute", excerpt(line)),
        );
    }
}

fn symptom<'a>(scene: &Scene<'a>, case: &Case<'a>, stuck: &[(&Object, &str)], is_explained: bool) -> Finding {
    let (id, current) = (&case.workload.id, stuck[0].1);
    let (severity, advice) = match case.problem().map(|it| it.trouble) {
        _ if is_explained => (Severity::Symptom, None),
        None => (Severity::Warning, Some("It may only be slow. Run this again in a minute.".to_owned())),
        Some(Trouble::NotReady) if is_a_server(scene, stuck[0].0, current) => {
            let advice =
                "By its log it is a server, which never ends. With `restartPolicy: Always` it is a sidecar.";
            (Severity::Fault, Some(advice.to_owned()))
        }
        Some(Trouble::Crashing | Trouble::NotReady) => {
            let next = format!(
                "`triage cascade -n {0}` checks network policies, and `triage restart -n {0}` stale variables",
                scene.namespace
            );
            (
                Severity::Fault,
                Some(format!(
                    "No Service explains it, and a host outside the cluster is not tried. Start with its log; {next}."
                )),
            )
        }
        Some(_) => {
            (Severity::Fault, Some("Its container does not run. Start with the message above.".to_owned()))
        }
    };
    let finding = Finding::new(
        severity,
        "init",
        id.clone(),
        format!("{id} has {} held at init container {current}", count(stuck.len(), "Pod")),
    )
    .objects(stuck.iter().map(|(pod, _)| pod.reference()))
    .evidence(case.failing.first().map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail)))
    .evidence(scene.last_words(case));
    Finding { advice, ..finding }
}

fn is_a_server(scene: &Scene, pod: &Object, container: &str) -> bool {
    let is_a_sidecar = |each: &Value| each["name"] == container && each["restartPolicy"] == "Always";
    scene.view.log(pod, container, false).is_some_and(super::scene::ends_in_serving)
        && !pod.items("spec.initContainers").iter().any(is_a_sidecar)
}

fn layers<'a>(link: &Link<'_, 'a>, broker: Option<&Broker>) -> Vec<Flaw<'a>> {
    let (scene, top) = (link.scene, link.scene.cases[link.case].workload.top);
    let spec = references::spec(top);
    let mut flaws = Vec::new();
    for site in &called::sites(link) {
        let mut found = match service::named(scene.view, scene.namespace, &site.host) {
            Some(target) => dial::wrong_port(scene, link.case, &link.who, site, target)
                .map_or_else(|| behind_the_service(link, target), |flaw| vec![flaw]),
            None => Vec::from_iter(dial::no_service(
                scene,
                link.case,
                &link.who,
                site,
                link.container.text("name"),
            )),
        };
        let logged = link.logged(|line| line.contains(&site.host));
        for flaw in &mut found {
            flaw.finding.evidence.extend(logged.map(|line| format!("it logs: {}", excerpt(line))));
            // A host that it is not seen to call may be one that it never does, or be found by a search domain.
            let is_doubtful = !site.in_command || (spec.has("dnsConfig") && flaw.finding.check == "host");
            if logged.is_none() && is_doubtful && !is_named_after(link, flaw) {
                flaw.finding.severity = Severity::Warning;
            }
        }
        flaws.extend(found);
    }
    flaws.extend(broker::vhost(link, broker).or_else(|| refused_login(link)));
    flaws
}

/// A sidecar that is up holds its Pod for as long as its startup probe goes to another port, which may be hours.
fn startup_probe<'a>(link: &Link<'_, 'a>, pod: &Object) -> Option<Flaw<'a>> {
    let view = link.scene.view;
    let name = link.container.text("name");
    let probe = link.container.at("startupProbe");
    let port = ["httpGet.port", "tcpSocket.port", "grpc.port"].iter().find_map(|path| probe.int(path))?;
    let (status, _) = pod::statuses(pod).find(|(status, _)| status["name"] == name)?;
    let running_for = view.since(status.time("state.running.startedAt")?);
    if running_for <= link.scene.site.pods.startup_grace
        || wiring::sockets::declared(link.container).contains(&port)
    {
        return None;
    }
    let open = view.if_recorded(|| view.ports(pod, name))?;
    if open.is_empty() || open.contains(&port) {
        return None;
    }
    let summary = format!("{} is probed on port {port}, where nothing listens", link.who);
    let finding = Finding::fault("probe", link.scene.cases[link.case].workload.id.clone(), summary)
        .evidence([format!("it listens on {}", join(open, ", "))])
        .advice("Correct the port of its startup probe, or find out why it has not opened that one.");
    Some(Flaw::new(finding, Some(link.case)))
}

/// `wait-for-redis` is sure to call what `REDIS_HOST` says.
fn is_named_after(link: &Link, flaw: &Flaw) -> bool {
    let name = link.container.text("name");
    flaw.fixes.iter().any(|fix| name.contains(&fix.value) || name.contains(&flaw.wrong))
}

fn behind_the_service<'a>(link: &Link<'_, 'a>, target: &'a Object) -> Vec<Flaw<'a>> {
    let scene = link.scene;
    let mut flaws = no_endpoints(link, target);
    if flaws.is_empty() && link.logs.is_some() && target.namespace() == Some(scene.namespace) {
        flaws = scene.view.if_recorded(|| wiring::target_ports(scene, target));
        for flaw in &mut flaws {
            flaw.cases.push(link.case);
        }
    }
    flaws
}

fn no_endpoints<'a>(link: &Link<'_, 'a>, target: &'a Object) -> Vec<Flaw<'a>> {
    let scene = link.scene;
    let waited_for = format!("{} waits for it", link.who.replacen("Init", "init", 1));
    // The members of a cluster look each other up before any is Ready.
    let is_own = crate::systems::kubernetes::selector::contains(
        &scene.cases[link.case].workload.labels(),
        &target.map("spec.selector"),
    );
    if target.has("spec.externalName")
        || (is_own && target.has("spec.selector"))
        || webhook::ready_endpoints(scene.view, &target.address()) != Some(0)
    {
        return Vec::new();
    }
    let mut causes = if target.namespace() == Some(scene.namespace) {
        Vec::from_iter(wiring::selector(scene, target, true))
    } else {
        Vec::new()
    };
    if causes.is_empty() {
        let pods = service::backends(scene.view, target).unwrap_or_default();
        let problem = pods.iter().find_map(|it| {
            Some((it, pod::problem(it, &[], scene.view.now(), scene.site.pods.startup_grace)?))
        });
        let why = match &problem {
            Some((pod, problem)) => format!("{}: {}", pod.name(), problem.detail),
            None => format!("it selects {}", count(pods.len(), "Pod")),
        };
        let home = target.namespace().unwrap_or_default();
        let is_starting = problem.is_some_and(|(_, it)| it.trouble == Trouble::Starting);
        let finding = Finding::new(
            if is_starting { Severity::Warning } else { Severity::Fault },
            "endpoints",
            target.reference(),
            format!("{target} has no Ready endpoint"),
        );
        causes.push(Flaw::new(
            finding
                .evidence([why])
                .advice(format!("Bring up what is behind it; `triage wiring -n {home}` follows it there.")),
            None,
        ));
    }
    for flaw in &mut causes {
        flaw.finding.evidence.push(waited_for.clone());
        flaw.cases.push(link.case);
    }
    causes
}

fn refused_login<'a>(link: &Link<'_, 'a>) -> Option<Flaw<'a>> {
    let refusal = pattern!(
        r"(?i)login was refused|authentication failed|NOAUTH|WRONGPASS|access denied for user|username or password|ACCESS_REFUSED|invalid password|401 Unauthorized"
    );
    let line = link.logged(|line| refusal.is_match(line))?;
    let workload = &link.scene.cases[link.case].workload;
    let settings = calls::settings(link.scene, workload.top, &link.at);
    let is_login = |it: &&calls::Setting| matches!(&it.role, calls::Role::Variable(name) if crate::plan::redact::names_a_secret(name) || pattern!("://[^/]*@").is_match(&it.text));
    let finding = Finding::fault(
        "login",
        workload.id.clone(),
        format!("{} reaches its server, which refuses its login", link.who),
    )
    .evidence([format!("it logs: {}", excerpt(line))])
    .evidence(settings.iter().filter(is_login).map(|it| format!("it has a login in {}", it.place())))
    .advice("Compare that login with the server's users, and correct the one that is out of date.");
    Some(Flaw::new(finding, Some(link.case)))
}
