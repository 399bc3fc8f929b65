//! The fault of a port where nothing listens, and the open ports that could take its place.
//!
//! A closed port may be the right one, of a server that has died. So an open port takes its place unasked only if it
//! is there for the same purpose.

use serde_json::Value;

use super::{Ports, others_behind};
use crate::checks::mend::{Fix, Flaw, Swap};
use crate::checks::repair::Basis;
use crate::checks::scene::latest_lines;
use crate::checks::wiring::callers::Caller;
use crate::checks::wiring::purpose::{self, Purpose};
use crate::checks::wiring::sockets;
use crate::checks::{network_errors, repair, replaceable};
use crate::plan::{Condition, Finding, Severity};
use crate::systems::kubernetes::kinds::REPLICA_SET;
use crate::systems::kubernetes::pod::Trouble;
use crate::systems::kubernetes::{Json, Object, container, references};
use crate::words::{excerpt, join, pattern};

impl<'a> Ports<'_, 'a> {
    /// The ports that the caller could be pointed at.
    fn candidates(&self, caller: &Caller<'a>) -> Vec<i64> {
        let own = self.own(caller);
        let mut ports = match self.open {
            Some(open) if caller.port.is_some() || own.is_empty() => [open, &self.moved].concat(),
            _ => own,
        };
        let is_taken = |port: i64| {
            caller.probe.is_none()
                && self
                    .callers
                    .iter()
                    .any(|other| other.object.uid() == caller.object.uid() && other.port == Some(port))
        };
        // On such a port a dead program would pass as Ready. A name that is missing says nothing of a death.
        let hides_a_death = |port: i64| {
            let purpose = Purpose::in_spec(self.spec, port);
            caller.port.is_some() && purpose.is_aside() && !caller.is_for(purpose)
        };
        ports.retain(|&port| Some(port) != caller.port && !is_taken(port) && !hides_a_death(port));
        ports
    }

    fn basis(&self, caller: &Caller<'a>, right: i64) -> Basis {
        let name = purpose::name_in(self.spec, right);
        let is_unseen = caller.port.is_some() && self.open.is_none();
        let is_declared = caller.port.is_some_and(|port| self.declared.contains(&port));
        if is_unseen || is_declared || !caller.is_for(Purpose::in_spec(self.spec, right)) {
            return Basis::Guess;
        }
        let main = &references::spec(self.case.workload.top)["containers"][0];
        let container = caller.probe.map_or(main, |probe| probe.container);
        let is_own = sockets::declared(container).contains(&right);
        let is_front = |other: &Caller| {
            other.front == Some(right) && (other.pointer == caller.pointer || caller.probe.is_some())
        };
        if is_own && self.callers.iter().any(is_front) {
            return Basis::Reference;
        }
        // Where no name says what a port is for, its number may.
        let is_exporter = |port: i64| port != 9090 && Purpose::of_number(port).is_aside();
        if (name.is_none() && Purpose::of_number(right).is_aside() && caller.front != Some(right))
            || (caller.purpose == Purpose::Main && caller.front.is_some_and(is_exporter))
        {
            return Basis::Guess;
        }
        if caller.port.is_none() && name.is_some_and(|name| !is_same_protocol(&caller.written, name)) {
            return Basis::Guess;
        }
        let is_public = matches!(caller.object.text("spec.type"), "NodePort" | "LoadBalancer");
        if !is_own && (is_public || self.log_speaks_against(caller, right)) {
            return Basis::Guess;
        }
        // If a probe and a Service agree on the closed port, the only open one is not enough against them.
        let is_alone = self
            .callers
            .iter()
            .all(|other| other.port != caller.port || other.object.uid() == caller.object.uid());
        if is_own || (self.declared.is_empty() && is_alone && self.spec.items("containers").len() == 1) {
            Basis::Measured
        } else {
            Basis::Guess
        }
    }

    /// Whether the program announces the port as one for something else, as in "admin API listening on :8001", or is
    /// still at work that it may have to finish before it opens the right one.
    fn log_speaks_against(&self, caller: &Caller<'a>, port: i64) -> bool {
        let port = port.to_string();
        let says_so = |line: &str| {
            let purpose = Purpose::of_name(line);
            pattern!(r"(?i)listen|serving|started|bound").is_match(line)
                && line.split(|letter: char| !letter.is_ascii_digit()).any(|number| number == port)
                && matches!(purpose, Purpose::Admin | Purpose::Metrics)
                && !caller.is_for(purpose)
        };
        let is_busy = |line: &str| {
            replaceable::tells_of_work_in_hand(line)
                || pattern!(r"(?i)\b(loading|initiali[sz]ing|waiting for|maintenance)\b").is_match(line)
        };
        let view = self.scene.view;
        let (is_against, is_unread) = view.noting_gaps(|| {
            let last_line = self.running.and_then(|pod| latest_lines(view, pod, self.spec).next());
            last_line.is_some_and(is_busy)
                || view.if_recorded(|| self.scene.complaint(self.case, says_so)).is_some()
        });
        is_against || is_unread
    }

    pub(super) fn dead(&self, caller: &Caller<'a>) -> Flaw<'a> {
        let id = &self.case.workload.id;
        let listens = self.open.map(|open| match open {
            [] => format!("{id} listens on no port that others can reach"),
            open => format!("{id} listens on {}", join(open, ", ")),
        });
        let candidates = self.candidates(caller);
        if let Some(port) = caller.port {
            let has_only_aside = self.open.is_some_and(|open| {
                candidates.is_empty() && open.iter().all(|port| Purpose::in_spec(self.spec, *port).is_aside())
            });
            if has_only_aside || self.has_worked(port) {
                return self.not_listening(port, listens);
            }
        }
        let action = caller.probe.map_or("forward to".to_owned(), |probe| format!("probe {} on", probe.kind));
        let fix = |right: &i64| Fix {
            value: right.to_string(),
            label: format!("{action} port {right}, not {}", caller.written),
            swaps: vec![Swap::set(caller.object, &caller.pointer, *right)],
            basis: self.basis(caller, *right),
        };
        let mut entries = container::all(self.spec).flat_map(|each| each.items("ports"));
        let namesake = entries.find(|entry| entry["name"] == *caller.written && !sockets::is_tcp(entry));
        let wrong = match caller.port {
            None if namesake.is_some() => format!("a name that {id} does not declare for TCP"),
            None => format!("a name that {id} does not declare"),
            Some(_) => "where nothing listens".to_owned(),
        };
        let summary = format!("{} goes to port {}, {wrong}", caller.what, caller.written);
        let mut finding = Finding::fault(caller.check(), caller.object.reference(), summary)
            .evidence(listens)
            .evidence(self.declares(caller))
            .evidence(self.refusal(caller).map(excerpt));
        if candidates.is_empty() {
            finding = finding.advice("Find out which port serves this, and point it there.");
        }
        // A readiness probe crashes nothing, and must not be taken for why the Pods do.
        let crashes = self
            .case
            .problem()
            .is_some_and(|problem| matches!(problem.trouble, Trouble::Crashing | Trouble::OutOfMemory));
        let is_killed = self.callers.iter().any(|other| {
            other.probe.is_some_and(|probe| !probe.is_readiness()) && self.complaint(other).is_some()
        });
        if crashes && !is_killed && caller.probe.is_some_and(|probe| probe.is_readiness()) {
            finding.severity = Severity::Warning;
        }
        let mut flaw =
            Flaw::new(finding, Some(self.index)).fixes(&caller.written, candidates.iter().map(fix));
        if caller.probe.is_none() {
            flaw.backend = Some(self.index);
            flaw.effects.push(Condition::Serves(caller.object.address()));
        }
        let others = others_behind(self.scene, caller, self.index);
        let shared = others.first().map(|other| {
            format!("{} also leads to {}, whose port may be the right one.", caller.object, other.workload.id)
        });
        flaw.doubts(shared)
            .doubts(self.meant_for_another(caller))
            .doubts(self.was_anothers(caller))
            .doubts(self.logs_a_death(caller).filter(|_| !candidates.is_empty()))
    }

    /// The part of the program that would open the port may be what has failed. A probe is then right to fail.
    fn logs_a_death(&self, caller: &Caller<'a>) -> Option<String> {
        let pod = self.running.filter(|_| caller.port.is_some() && !self.scene.view.is_scan())?;
        let has_died = pattern!(
            r"(?i)\b(fatal|panic(ked)?|traceback|died|crashed|not started|already in use)\b|(failed to|could not|cannot|can't|unable to) (start|bind|listen|load|initiali[sz]e)"
        );
        let says_so = |line: &&str| {
            has_died.is_match(line) || (caller.probe.is_some() && network_errors::is_failed_work(line))
        };
        let reads = self.scene.view.track();
        match latest_lines(self.scene.view, pod, self.spec).find(says_so) {
            Some(line) => Some(format!(
                "The server on port {} may only be down. {} logs: {}",
                caller.written,
                pod.name(),
                excerpt(line)
            )),
            None => repair::unread(&reads.unanswered()),
        }
    }

    /// Why the closed port may be right, and its server down. Traffic must not be led around a proxy that has died.
    fn meant_for_another(&self, caller: &Caller<'a>) -> Option<String> {
        let port = caller.port?.to_string();
        let is_a_front = pattern!("(?i)proxy|auth|envoy|nginx|tunnel|gate|tls|waf|bouncer");
        let containers: Vec<&Value> = container::all(self.spec).collect();
        for each in &containers {
            let name = each.text("name");
            let values = each.items("env").iter().filter(|variable| {
                !pattern!("(?i)UR[LI]|UPSTREAM|BACKEND|TARGET").is_match(variable.text("name"))
            });
            let mut settings = values.map(|variable| variable.text("value")).chain(container::argv(each));
            let has_port = |text: &str| {
                text.split(|letter: char| !letter.is_alphanumeric() && letter != '.').any(|word| word == port)
            };
            if settings.any(has_port) {
                return Some(format!(
                    "Container {name} is configured with {port}, so its server there may only be down."
                ));
            }
            let is_sidecar = self.spec.items("containers").len() > 1 || each["restartPolicy"] == "Always";
            let is_in_front =
                is_sidecar && is_a_front.is_match(name) && !["istio-proxy", "linkerd-proxy"].contains(&name);
            if caller.probe.is_none() && is_in_front && sockets::declared(each).is_empty() {
                return Some(format!(
                    "Port {port} may be that of container {name}, which traffic is meant to go through."
                ));
            }
        }
        None
    }

    /// A container that a release has dropped may be what is missing. So may TLS, or a login in front of the program.
    fn was_anothers(&self, caller: &Caller<'a>) -> Option<String> {
        let port = caller.port.filter(|_| caller.probe.is_none())?;
        if [443, 4180, 8443].contains(&port) {
            return Some(format!(
                "Port {port} is usually for TLS or a login proxy, which traffic is meant to go through."
            ));
        }
        if let Some(gap) = self.scene.gaps() {
            return Some(gap);
        }
        let top = self.case.workload.top;
        let is_its_own = |set: &&Object| set.controller().is_some_and(|owner| owner["uid"] == top.uid());
        for set in self.scene.list(REPLICA_SET)?.iter().filter(is_its_own) {
            for earlier in container::all(set.at("spec.template.spec")) {
                let is_gone = container::all(self.spec).all(|each| each["name"] != earlier["name"]);
                let has_port = sockets::declared(earlier).contains(&port)
                    || container::argv(earlier).join(" ").contains(&port.to_string());
                if is_gone && has_port {
                    return Some(format!(
                        "In {set}, port {port} was that of container {}, which is gone.",
                        earlier.text("name")
                    ));
                }
            }
        }
        None
    }

    /// The callers are right, and the program's server is down.
    fn not_listening(&self, port: i64, listens: Option<String>) -> Flaw<'a> {
        let id = &self.case.workload.id;
        let callers = self.callers.iter().filter(|caller| caller.port == Some(port));
        let is_beside_others =
            callers.clone().any(|caller| !others_behind(self.scene, caller, self.index).is_empty());
        let mut declared = container::all(self.spec).flat_map(|each| each.items("ports"));
        let other_protocol =
            declared.find(|entry| entry.int("containerPort") == Some(port) && !sockets::is_tcp(entry));
        let finding = Finding::fault("listen", id.clone(), format!("{id} does not listen on port {port}"))
            .evidence(callers.map(|caller| format!("{} goes there", caller.what)))
            .evidence(self.has_worked(port).then(|| "a Pod of it has been Ready on that port".to_owned()))
            .evidence(listens)
            .evidence(other_protocol.map(|entry| format!("it declares that port for {}, and not for TCP", entry.text("protocol"))))
            .evidence(self.scene.last_words(self.case))
            .advice(if other_protocol.is_some() {
                "Give the Service's port the protocol that the container has."
            } else if self.case.workload.is_job() {
                "A Job seldom serves. If it only shares a Service's labels, change those or narrow the selector."
            } else if is_beside_others {
                "Other workloads serve there too. If this one only shares their labels, change those or narrow the selector. Otherwise, start with its log."
            } else {
                "Its server has stopped, has not started, or listens only on loopback. Start with its log."
            });
        Flaw::new(finding, Some(self.index))
    }
}

/// `http`, `http-api` and `web` may be one port under another name. `https` and `postgres` are not.
fn is_same_protocol(wanted: &str, declared: &str) -> bool {
    let is_web = |name: &str| pattern!(r"\b(http|web|api|app)\b").is_match(name) && !name.contains("https");
    (is_web(wanted) && is_web(declared)) || declared.split('-').any(|word| word == wanted)
}
