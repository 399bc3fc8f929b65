//! A backend that is well, and that a probe on the wrong path or port keeps down.

use jiff::SignedDuration;
use serde_json::Value;

use super::Options;
use super::backend::Recovery;
use crate::checks::repair::Basis;
use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors, repair};
use crate::plan::Edit;
use crate::systems::kubernetes::{Json, Object, service};
use crate::words::{excerpt, pattern};

const KINDS: [&str; 3] = ["liveness", "readiness", "startup"];

/// One container's probes, and what the kubelet says of them in the Pods that are unwell.
struct Probed<'a> {
    scene: &'a Scene<'a>,
    container: &'a Value,
    pods: Vec<&'a Object>,
    /// The ports that the webhook's Service forwards to.
    served: Vec<i64>,
}

impl<'a> Probed<'a> {
    fn probe(&self, kind: &str) -> &'a Value {
        &self.container[format!("{kind}Probe")]
    }

    fn target(&self, kind: &str, field: &str) -> &'a Value {
        &self.probe(kind)["httpGet"][field]
    }

    fn others(&self, kind: &str) -> Vec<&'static str> {
        KINDS.into_iter().filter(|other| *other != kind && self.probe(other).has("httpGet")).collect()
    }

    fn status(&self, pod: &'a Object) -> Option<&'a Value> {
        pod.items("status.containerStatuses").iter().find(|status| status["name"] == self.container["name"])
    }

    /// The kubelet's last complaint about this probe that has the words.
    fn failure(&self, kind: &str, words: &str) -> Option<&'a str> {
        let field = format!("{{{}}}", self.container.text("name"));
        let events = self.pods.iter().flat_map(|pod| self.scene.events_of(pod).iter().copied());
        events
            .filter(|event| {
                event["reason"] == "Unhealthy" && event.text("involvedObject.fieldPath").contains(&field)
            })
            .map(|event| event.text("message"))
            .rfind(|message| message.to_lowercase().starts_with(kind) && message.contains(words))
    }

    /// Whether the probe is known to have passed. One that has not failed may never have run: the others wait for
    /// the startup probe, and each for its own delay.
    fn has_passed(&self, kind: &str) -> bool {
        let has_started = ["liveness", "readiness"].iter().any(|later| self.failure(later, "").is_some());
        if kind == "startup" || !has_started {
            return has_started;
        }
        // The kubelet's clock for both starts with the container, and so may have run out during the startup probe.
        let setting = |kind, key, default| self.probe(kind).int(key).unwrap_or(default);
        let tries = |kind| setting(kind, "periodSeconds", 10) * setting(kind, "failureThreshold", 3);
        let startup = if self.probe("startup").is_object() { tries("startup") } else { 0 };
        let enough =
            SignedDuration::from_secs(setting(kind, "initialDelaySeconds", 0).max(startup) + tries(kind));
        self.pods.iter().filter_map(|pod| Some((pod, self.status(pod)?))).any(|(pod, status)| {
            let running = status.time("state.running.startedAt").map(|start| self.scene.view.since(start));
            if kind == "liveness" {
                // Had it failed all that time, the container would have been restarted. One that is being killed
                // still shows as running, for its grace period and until the kubelet reports.
                let grace = pod.int("spec.terminationGracePeriodSeconds").unwrap_or(30);
                let killed_by = enough + SignedDuration::from_secs(grace + 60);
                return running > Some(killed_by) && self.failure(kind, "statuscode").is_none();
            }
            let ended = status.at("lastState.terminated");
            let last_run = ended.time("finishedAt").zip(ended.time("startedAt"));
            let longest = running.max(last_run.map(|(end, start)| end.duration_since(start)));
            // A Pod is not Ready from its start, so a later change shows that it once was.
            let changed = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime"));
            let was_ready = changed
                .zip(pod.time("status.startTime"))
                .is_some_and(|(changed, start)| changed.duration_since(start) > SignedDuration::from_secs(2));
            status.is("ready")
                || (was_ready && self.failure(kind, "statuscode").is_none())
                || (longest > Some(enough) && self.failure(kind, "").is_none())
        })
    }

    /// The one value that the other probes have instead, and whether one of them has passed with it.
    fn borrowed(&self, kind: &str, field: &str, words: &str) -> Option<(Value, Basis)> {
        let mut lenders = self.others(kind);
        lenders.retain(|other| {
            self.failure(other, words).is_none()
                && self.target(other, field) != self.target(kind, field)
                && (field == "port" || self.target(other, "port") == self.target(kind, "port"))
        });
        let passed: Vec<&str> = lenders.iter().copied().filter(|other| self.has_passed(other)).collect();
        let (lenders, basis) =
            if passed.is_empty() { (lenders, Basis::Guess) } else { (passed, Basis::Measured) };
        let value = self.target(lenders.first()?, field);
        lenders.iter().all(|other| self.target(other, field) == value).then(|| (value.clone(), basis))
    }

    fn declares(&self, port: &Value) -> bool {
        port.is_string()
            || self.container.items("ports").iter().any(|own| own["containerPort"] == *port)
            || self.served.iter().any(|own| port == own)
    }

    /// A port that nothing declares may be right all the same, in a program that fails before it listens.
    fn right_port(&self, kind: &str) -> Option<(Value, Basis)> {
        let borrowed =
            self.borrowed(kind, "port", "connection refused").filter(|(port, _)| self.declares(port));
        let [only] = self.served[..] else { return borrowed };
        if borrowed.as_ref().is_some_and(|(port, basis)| *basis != Basis::Guess || *port != only) {
            return borrowed;
        }
        let exits_by_itself = self.pods.iter().filter_map(|pod| self.status(pod)).any(|status| {
            let ended = status.at("lastState.terminated");
            ended["reason"] == "OOMKilled"
                || ended.int("exitCode").is_some_and(|code| ![0, 137, 143].contains(&code))
        });
        // Reviews come over TLS, and the probes that are meant for that port must not be refused there too.
        let is_founded = self.target(kind, "scheme") == "HTTPS"
            && !exits_by_itself
            && self.others(kind).iter().all(|other| {
                self.target(other, "port") == self.target(kind, "port")
                    || self.failure(other, "refused").is_none()
            });
        Some((only.into(), if is_founded { Basis::Reference } else { Basis::Guess }))
    }
}

/// Corrections for HTTP probes that the kubelet reports as answered with 404, or not at all.
pub fn corrections<'a>(
    scene: &Scene<'a>,
    case: &Case<'a>,
    service: &Object,
    options: &Options,
    recovery: &mut Recovery,
) -> Option<(Vec<Edit>, String)> {
    let top = case.workload.top;
    let spec = top.at("spec.template.spec");
    // The complaints about a Pod that has been well ever since are history.
    let is_unwell = |pod: &&Object| {
        let restarted =
            pod.items("status.containerStatuses").iter().any(|status| status.int("restartCount") > Some(0));
        pod.controller().is_some_and(|owner| owner["uid"] == case.workload.creator.uid())
            && (restarted || !pod.condition_is_true("Ready"))
    };
    let pods: Vec<&Object> = case.workload.active_pods().filter(is_unwell).collect();
    let ports = service.items("spec.ports").iter();
    let served: Vec<i64> =
        ports.filter_map(|port| service::target_port(port, spec).number.map(i64::from)).collect();
    let mut edits = Vec::new();
    let mut kinds = Vec::new();
    for container in spec.items("containers") {
        let probed = Probed { scene, container, pods: pods.clone(), served: served.clone() };
        for kind in KINDS.into_iter().filter(|kind| probed.probe(kind).has("httpGet")) {
            // A program may answer 404, or not listen, until it is up.
            if kind == "startup" && probed.has_passed(kind) {
                continue;
            }
            let answer = probed.failure(kind, "statuscode");
            let (field, message, found) =
                if let Some(message) = answer.filter(|text| text.contains("statuscode: 404")) {
                    ("path", message, probed.borrowed(kind, "path", "statuscode: 404"))
                } else if let Some(message) = probed.failure(kind, "connection refused")
                    && answer.is_none()
                    && !probed.has_passed(kind)
                    && !probed.declares(probed.target(kind, "port"))
                {
                    ("port", message, probed.right_port(kind))
                } else {
                    continue;
                };
            let wrong = probed.target(kind, field);
            recovery.evidence.push(format!("its {kind} probe has the {field} {wrong}: {}", excerpt(message)));
            let flag = format!("--probe {kind}-{field}=VALUE");
            let known = options.probe(kind, field).or(found).filter(|(value, _)| value != wrong);
            if known.as_ref().is_none_or(|(_, basis)| *basis == Basis::Guess) {
                recovery.advice = format!(
                    "Nothing says what the right {field} is. Give it with `{flag}`, or with --standards."
                );
                recovery.flag = flag;
            }
            let Some((value, basis)) = known else {
                recovery.basis = None;
                return None;
            };
            if basis == Basis::Guess {
                recovery.doubts.push(format!("No probe is known to have passed with the {field} {value}."));
            }
            if kind == "readiness" && basis == Basis::Measured {
                recovery.doubts.extend(may_be_unready(scene, case, wrong));
            }
            let item = format!("[{}]", container.text("name"));
            let probe = format!("{kind}Probe");
            edits.push(
                top.edit(&["spec", "template", "spec", "containers", &item, &probe, "httpGet", field], value),
            );
            kinds.push(kind);
            // The whole is as sure as its least sure part.
            if recovery.basis != Some(Basis::Guess) {
                recovery.basis = Some(basis);
            }
        }
    }
    (!edits.is_empty()).then(|| (edits, format!("the {} probe", kinds.join(" and "))))
}

/// That a program lives does not show that it is ready. A backend that lacks its policies may allow everything.
fn may_be_unready<'a>(scene: &Scene<'a>, case: &Case<'a>, probed: &Value) -> Option<String> {
    let is_unready = pattern!(
        r"(?i)not (yet )?(ready|loaded|synced|initiali[sz]ed)|\b(waiting for|still (loading|syncing)|no polic(y|ies)|0 policies)\b"
    );
    let says_so = |line: &str| {
        let knows_the_path = probed.as_str().is_some_and(|path| path.len() > 1 && line.contains(path))
            && !network_errors::has_status(line, &["404"]);
        is_unready.is_match(line) || knows_the_path || network_errors::is_failed_work(line)
    };
    let reads = scene.view.track();
    match scene.view.if_recorded(|| scene.logged(case, says_so)) {
        Some(line) => Some(format!("The probe may be right, and the program not ready: {line}.")),
        None => repair::unread(&reads.unanswered()),
    }
}
