//! Target ports and probes that point at a port where nothing listens.
//!
//! A container may listen on ports that it does not declare, so an undeclared port is only a reason to look at
//! its sockets.

mod closed;
mod crossed;

use jiff::SignedDuration;
use serde_json::Value;

use super::callers::{self, Caller};
use super::listen::{self, Listen};
use super::purpose::Purpose;
use super::{routes, sockets};
use crate::checks::mend::Flaw;
use crate::checks::scene::Case;
use crate::checks::{Scene, calls, network_errors};
use crate::plan::Finding;
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::{excerpt, join, pattern};

/// A Pod with no probe is Ready before its program has opened any port.
const TIME_TO_OPEN: SignedDuration = SignedDuration::from_secs(10);

/// The most Pods of one workload whose sockets are read.
const PODS_ENTERED: usize = 50;

enum Reach {
    Fine,
    Unknown,
    Dead,
}

/// One workload's ports, and all that connects to them.
struct Ports<'s, 'a> {
    scene: &'s Scene<'a>,
    index: usize,
    case: &'s Case<'a>,
    pods: Vec<&'a Object>,
    /// A Pod's spec, since a webhook may have added a container whose ports count too.
    spec: &'a Value,
    declared: Vec<i64>,
    callers: Vec<Caller<'a>>,
    /// The Pod whose sockets are read.
    running: Option<&'a Object>,
    open: Option<&'a [i64]>,
    /// Ports that open once a setting is corrected.
    moved: Vec<i64>,
}

pub fn check<'a>(scene: &Scene<'a>, index: usize, services: &[&'a Object]) -> Vec<Flaw<'a>> {
    let case = &scene.cases[index];
    let pods = sockets::current_pods(case);
    let Some(spec) = pods.first().map(|pod| pod.at("spec")) else { return Vec::new() };
    let mut ports = Ports {
        scene,
        index,
        case,
        pods,
        spec,
        declared: sockets::all_declared(spec),
        callers: callers::all(case.workload.top, spec, services),
        running: sockets::running_pod(case),
        open: None,
        moved: Vec::new(),
    };
    let settings = listen::settings(scene, case.workload.top);
    // A Service passes over the Pods that lack a named port, so several workloads may share one. Pods that have the
    // same number under another name were hardly meant to be passed over.
    let declared = ports.declared.clone();
    ports.callers.retain(|caller| {
        let declares_it = |other: &Case| {
            let mut entries = container::all(other.workload.spec()).flat_map(|each| each.items("ports"));
            entries.any(|entry| {
                entry["name"] == *caller.written
                    && entry.int("containerPort").is_none_or(|number| !declared.contains(&number))
            })
        };
        caller.port.is_some() || !others_behind(scene, caller, index).into_iter().any(declares_it)
    });
    ports.open = ports.look(&settings);

    let mut flaws = Vec::new();
    for setting in &settings {
        let expected = ports.expected_instead(setting, &settings);
        if !expected.is_empty() {
            flaws.push(setting.flaw(scene, index, &expected));
            ports.moved.extend(expected);
        }
    }
    for caller in &ports.callers {
        flaws.extend(match ports.reach(caller) {
            Reach::Fine => ports
                .wrong_path(caller)
                .or_else(|| ports.about_to_be_killed(caller))
                .or_else(|| ports.closed_in_another_pod(caller))
                .or_else(|| ports.crossed(caller)),
            Reach::Unknown => ports.undeclared(caller).or_else(|| ports.crossed(caller)),
            Reach::Dead => Some(ports.dead(caller)),
        });
    }
    flaws
}

/// The other workloads that a Service leads to.
fn others_behind<'s, 'a>(scene: &'s Scene<'a>, caller: &Caller<'a>, index: usize) -> Vec<&'s Case<'a>> {
    if caller.probe.is_some() {
        return Vec::new();
    }
    let others = super::behind(scene, caller.object).into_iter().filter(|other| *other != index);
    others
        .map(|other| &scene.cases[other])
        .filter(|case| case.workload.active_pods().next().is_some())
        .collect()
}

impl<'a> Ports<'_, 'a> {
    fn is_ready(&self) -> bool {
        self.running.is_some_and(pod::is_ready)
    }

    /// The problem of the Pod whose sockets are read.
    fn trouble(&self) -> Option<Trouble> {
        let running = self.running?;
        self.case
            .failing
            .iter()
            .find(|(pod, _)| pod.uid() == running.uid())
            .map(|(_, problem)| problem.trouble)
    }

    /// The ports that are declared for the caller to connect to.
    fn own(&self, caller: &Caller<'a>) -> Vec<i64> {
        caller.probe.map_or(self.declared.clone(), |probe| sockets::declared(probe.container))
    }

    /// Whether a Pod has been Ready by a probe on this port.
    fn has_worked(&self, port: i64) -> bool {
        let probes =
            self.callers.iter().filter(|caller| caller.port == Some(port)).filter_map(|caller| caller.probe);
        probes.into_iter().any(|probe| self.pods.iter().any(|pod| probe.has_passed(pod)))
    }

    fn is_proven(&self, caller: &Caller<'a>) -> bool {
        let passes = |other: &Caller| other.port == caller.port && other.probe.is_some();
        self.is_ready() && self.callers.iter().any(passes)
    }

    /// Reads the sockets where they can change the verdict.
    fn look(&self, settings: &[Listen]) -> Option<&'a [i64]> {
        let pod = self.running?;
        let view = self.scene.view;
        let unproven: Vec<&Caller> = self.callers.iter().filter(|caller| !self.is_proven(caller)).collect();
        // Many programs declare no port at all, which is no reason for a scan to enter them.
        let shares_a_service =
            |caller: &&Caller<'a>| !others_behind(self.scene, caller, self.index).is_empty();
        let is_no_suspect =
            self.is_ready() && self.declared.is_empty() && !unproven.iter().any(shares_a_service);
        if unproven.is_empty() || (view.is_scan() && is_no_suspect) {
            return None;
        }
        let is_odd = |port: i64| !self.declared.contains(&port);
        // Pods that are probed only on ports which they do not declare may not listen on those that they do.
        let probed: Vec<i64> = self
            .callers
            .iter()
            .filter(|caller| caller.probe.is_some())
            .filter_map(|caller| caller.port)
            .collect();
        let declares_others = !probed.is_empty()
            && probed.iter().all(|port| is_odd(*port) && Purpose::in_spec(self.spec, *port) == Purpose::Main)
            && unproven.iter().any(|caller| !caller.purpose.is_aside());
        if declares_others
            || unproven.iter().any(|caller| caller.port.map_or(self.own(caller).is_empty(), is_odd))
            || settings.iter().any(|setting| is_odd(setting.port))
        {
            let open = sockets::listening(self.scene, pod)?;
            // Between two crashes, a program has not had the time to open anything.
            return (!open.is_empty() || self.trouble() != Some(Trouble::Crashing)).then_some(open);
        }
        if view.is_scan() {
            if !self.is_ready() || !unproven.iter().any(|caller| self.may_bind_to_loopback(caller)) {
                return None;
            }
            return view.if_recorded(|| sockets::listening(self.scene, pod));
        }
        // Every caller agrees with what is declared. The verdict can rest on that, unless a client says otherwise.
        let open = view.optionally(|| sockets::listening(self.scene, pod));
        if open.is_none()
            && view.target().from.is_none()
            && !view.is_awaiting()
            && unproven.iter().any(|caller| self.is_called_in_vain(caller) || self.is_published(caller))
        {
            return sockets::listening(self.scene, pod);
        }
        open
    }

    /// Whether its command or variables have loopback with the caller's port, or as an address to listen on.
    fn may_bind_to_loopback(&self, caller: &Caller<'a>) -> bool {
        let loopback = pattern!(
            r"(?i)(?<setting>(bind|listen|-host|^host|server.?(host|address)|\s-b)\w*[ =]+)?(127\.0\.0\.1|localhost|\[::1\])(:(?<port>[0-9]+))?"
        );
        let mut texts = container::variables(self.spec);
        texts.extend(container::all(self.spec).map(|each| container::argv(each).join(" ")));
        texts.iter().flat_map(|text| loopback.captures_iter(text)).any(|found| match found.name("port") {
            Some(port) => port.as_str().parse().ok() == caller.port,
            None => found.name("setting").is_some(),
        })
    }

    /// Whether a workload here that calls the Service has lately logged that it cannot connect.
    fn is_called_in_vain(&self, caller: &Caller<'a>) -> bool {
        let service = caller.object;
        let hosts = [service.name(), service.text("spec.clusterIP")];
        let is_about_it =
            |line: &str| network_errors::names_any(line, &hosts) && network_errors::is_failure(line);
        self.scene.cases.iter().any(|case| {
            let called = calls::of(self.scene, case.workload.spec()).services;
            called.iter().any(|call| call.service.uid() == service.uid())
                && self.scene.complaint(case, is_about_it).is_some()
        })
    }

    fn complaint(&self, caller: &Caller<'a>) -> Option<&'a str> {
        caller.probe?.complaint(self.scene, self.case, &self.pods)
    }

    fn refusal(&self, caller: &Caller<'a>) -> Option<&'a str> {
        let port = format!(":{}:", caller.port?);
        self.complaint(caller).filter(|message| message.contains(&port) && message.contains("refused"))
    }

    /// Whether the program has had the time to open its ports.
    fn has_had_time(&self) -> bool {
        // One that crashes by itself is seen only as it starts.
        let is_overdue = |caller: &Caller<'a>| {
            self.trouble() != Some(Trouble::Crashing)
                && caller
                    .probe
                    .zip(self.running)
                    .is_some_and(|(probe, pod)| probe.is_overdue(self.scene, pod))
        };
        (self.is_ready() && self.trouble().is_none())
            || self.trouble() == Some(Trouble::NotReady)
            || self.callers.iter().any(|caller| is_overdue(caller) || self.refusal(caller).is_some())
    }

    /// The declared ports that everything expects, if this one setting sends the program elsewhere.
    fn expected_instead(&self, setting: &Listen, all: &[Listen]) -> Vec<i64> {
        let is_called = |port: i64| self.callers.iter().any(|caller| caller.port == Some(port));
        let Some(open) = self.open else { return Vec::new() };
        if self.declared.contains(&setting.port)
            || is_called(setting.port)
            || !open.contains(&setting.port)
            || !self.has_had_time()
        {
            return Vec::new();
        }
        let mut expected = setting.declared.clone();
        expected.retain(|&port| {
            is_called(port)
                && !open.contains(&port)
                && !self.has_worked(port)
                && all.iter().all(|other| other.port != port)
        });
        expected
    }

    fn reach(&self, caller: &Caller<'a>) -> Reach {
        let Some(port) = caller.port else { return Reach::Dead };
        // A probe that passes has found something.
        let passes = caller.probe.is_some() && (self.case.failing.is_empty() || self.is_ready());
        if self.moved.contains(&port) || (passes && self.refusal(caller).is_none()) {
            return Reach::Fine;
        }
        if self.declared.contains(&port) {
            return if self.is_silent(caller) { Reach::Dead } else { Reach::Fine };
        }
        match self.open {
            // A program that has opened nothing may be waiting for something else, which a scan finds.
            Some([]) if self.scene.view.is_scan() && !self.is_ready() => Reach::Fine,
            // The sockets are enough. Events are throttled and expire, and a busy node reports timeouts.
            Some(open) if !open.contains(&port) && self.has_had_time() => Reach::Dead,
            Some(_) => Reach::Fine,
            None if self.is_proven(caller) => Reach::Fine,
            None if self.refusal(caller).is_some() && self.case.problem().is_some() => Reach::Dead,
            None => Reach::Unknown,
        }
    }

    /// Whether a declared port is closed, and is called or leaves the caller's object no way to the program's work.
    fn is_silent(&self, caller: &Caller<'a>) -> bool {
        let (Some(open), Some(pod)) = (self.open, self.running) else { return false };
        let is_closed = |other: &Caller| other.port.is_none_or(|port| !open.contains(&port));
        let mut siblings = self.callers.iter().filter(|other| other.object.uid() == caller.object.uid());
        // Charts declare ports that are never opened, such as one for TLS.
        let is_missed = is_closed(caller)
            && !caller.purpose.is_aside()
            && (siblings.all(|other| other.purpose.is_aside() || is_closed(other)) || self.is_called(caller));
        let has_had_time = self.has_settled(pod);
        if is_missed && !has_had_time && pod::is_ready(pod) && !self.scene.view.is_scan() {
            let reason = format!("it is closed, and {pod} has only just started; run this again");
            self.scene.view.cannot_see(
                format!("tell whether port {} of {} opens", caller.written, self.case.workload.id),
                reason,
            );
        }
        is_missed && has_had_time && matches!(self.trouble(), None | Some(Trouble::NotReady))
    }

    /// With no probe on a port, one replica's server can stop while its Pod stays Ready and gets its share of calls.
    fn closed_in_another_pod(&self, caller: &Caller<'a>) -> Option<Flaw<'a>> {
        let view = self.scene.view;
        let port = caller.port.filter(|port| self.open.is_some_and(|open| open.contains(port)))?;
        if view.is_scan() || caller.probe.is_some() || caller.purpose.is_aside() || self.is_proven(caller) {
            return None;
        }
        let ready: Vec<&Object> = self.pods.iter().copied().filter(|pod| pod::is_ready(pod)).collect();
        let id = &self.case.workload.id;
        if ready.len() > PODS_ENTERED {
            let reason = format!("no probe covers it, and only {PODS_ENTERED} Pods are entered");
            view.cannot_see(format!("tell whether each Pod of {id} listens on {port}"), reason);
        }
        let is_closed = |pod: &&Object| {
            let open = view.if_recorded(|| sockets::listening(self.scene, pod));
            self.has_settled(pod) && open.is_some_and(|open| !open.contains(&port))
        };
        let closed: Vec<&Object> = ready.into_iter().take(PODS_ENTERED).filter(is_closed).collect();
        let first = closed.first()?;
        let finding = Finding::fault(
            "listen",
            id.clone(),
            format!("{first} is Ready, and does not listen on port {port}"),
        )
        .objects(closed.iter().map(|pod| pod.reference()))
        .evidence([format!("{} goes there, and other Pods of {id} listen", caller.what)])
        .advice("Its server has stopped. Read its log, replace it, and add a readiness probe on that port.");
        Some(Flaw::new(finding, Some(self.index)))
    }

    fn has_settled(&self, pod: &Object) -> bool {
        let starts = pod::statuses(pod).filter_map(|(status, _)| status.time("state.running.startedAt"));
        starts.max().is_some_and(|start| self.scene.view.since(start) >= TIME_TO_OPEN)
    }

    /// Clients outside the cluster leave no log of their failures here.
    fn is_published(&self, caller: &Caller<'a>) -> bool {
        !caller.purpose.is_aside()
            && caller.front.is_some_and(|port| routes::is_published(self.scene, caller.object, port))
    }

    /// Whether this very port of the Service gets traffic from outside, or a workload here is configured with it.
    fn is_called(&self, caller: &Caller<'a>) -> bool {
        if self.is_published(caller) {
            return true;
        }
        self.scene.cases.iter().any(|case| {
            calls::of(self.scene, case.workload.spec()).services.iter().any(|call| {
                call.service.uid() == caller.object.uid()
                    && matches!(call.ports[..], [only] if only.int("port") == caller.front)
            })
        })
    }

    fn declares(&self, caller: &Caller<'a>) -> Option<String> {
        let own = self.own(caller);
        (!own.is_empty()).then(|| format!("its containers declare {}", join(&own, ", ")))
    }

    fn undeclared(&self, caller: &Caller<'a>) -> Option<Flaw<'a>> {
        let id = &self.case.workload.id;
        let summary = format!("{} goes to port {}, which {id} does not declare", caller.what, caller.written);
        let finding = Finding::warning(caller.check(), caller.object.reference(), summary)
            .evidence([self.declares(caller)?])
            .advice("Its sockets could not be read, so it may listen there all the same.");
        Some(Flaw::new(finding, None))
    }

    /// A Pod is Ready until its liveness probe has failed as often as it may.
    fn about_to_be_killed(&self, caller: &Caller<'a>) -> Option<Flaw<'a>> {
        let probe = caller.probe?;
        let mut ready = self.pods.iter().filter(|pod| pod::is_ready(pod));
        let message = ready.find_map(|pod| probe.counts_down(self.scene, pod))?;
        let summary = format!("{} keeps failing, and will have its container killed", caller.what);
        let finding = Finding::fault("probe", caller.object.reference(), summary)
            .evidence([excerpt(message)])
            .advice("Give it the port and the path on which the program tells of its health.");
        Some(Flaw::new(finding, Some(self.index)))
    }

    fn wrong_path(&self, caller: &Caller<'a>) -> Option<Flaw<'a>> {
        let message = self.complaint(caller).filter(|message| message.contains("statuscode: 404"))?;
        let path = caller.probe?.spec().text("httpGet.path");
        let summary = format!("{} asks for {path}, which is not served", caller.what);
        let finding = Finding::fault("probe", caller.object.reference(), summary)
            .evidence([excerpt(message)])
            .advice("Give it the program's health path.");
        Some(Flaw::new(finding, Some(self.index)))
    }
}
