//! What a probe's failures say about the Pod that they are of, as it is now.

use jiff::SignedDuration;
use serde_json::Value;

use crate::checks::Scene;
use crate::checks::scene::{Case, last_seen};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object};

/// How often a probe must have failed before its port or path is blamed.
const SEVERAL_TIMES: i64 = 3;

#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// "startup", "readiness" or "liveness"
    pub kind: &'static str,
    pub container: &'a Value,
}

impl<'a> Probe<'a> {
    pub fn spec(&self) -> &'a Value {
        &self.container[format!("{}Probe", self.kind)]
    }

    pub fn is_readiness(&self) -> bool {
        self.kind == "readiness"
    }

    fn setting(&self, field: &str, default: i64) -> i64 {
        self.spec().int(field).unwrap_or(default).clamp(0, 86_400)
    }

    /// How many seconds after a container's start the probe has run so many times more.
    fn seconds_for(&self, runs: i64) -> i64 {
        self.setting("initialDelaySeconds", 0) + runs * self.setting("periodSeconds", 10)
    }

    fn status<'p>(&self, pod: &'p Object) -> Option<&'p Value> {
        pod::statuses(pod).map(|(status, _)| status).find(|status| status["name"] == self.container["name"])
    }

    /// Whether the container is not Ready, though the kubelet has had the time to run this probe several times.
    pub fn is_overdue(&self, scene: &Scene, pod: &Object) -> bool {
        let Some(status) = self.status(pod) else { return false };
        // A startup probe is meant to fail until the program is up, and no other runs until it has passed.
        if self.kind == "startup" || status.is("ready") || status["started"] == false {
            return false;
        }
        let started = status.time("state.running.startedAt");
        started.is_some_and(|start| scene.view.since(start).as_secs() >= self.seconds_for(SEVERAL_TIMES))
    }

    /// Whether the Pod is Ready or has been, which proves a readiness probe's port and path right.
    pub fn has_passed(&self, pod: &Object) -> bool {
        // A Pod that has never been Ready has had that condition since the kubelet took it on.
        let changed = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime"));
        let has_changed = changed
            .zip(pod.time("status.startTime"))
            .is_some_and(|(changed, start)| changed.duration_since(start) > SignedDuration::from_secs(5));
        self.is_readiness() && (pod::is_ready(pod) || has_changed)
    }

    /// What the kubelet says of this probe, for one of the `pods` that fails now in a way that the probe can cause.
    pub fn complaint(&self, scene: &Scene<'a>, case: &Case<'a>, pods: &[&Object]) -> Option<&'a str> {
        let mut failing =
            case.failing.iter().filter(|(pod, _)| pods.iter().any(|own| own.uid() == pod.uid()));
        failing.find_map(|(pod, problem)| {
            let event = self.last_event(scene, pod)?;
            let is_cause = match problem.trouble {
                Trouble::NotReady | Trouble::Starting => {
                    self.holds_back(pod, event) || self.has_killed(pod, event)
                }
                Trouble::Crashing => self.has_killed(pod, event),
                _ => false,
            };
            is_cause.then(|| event.text("message"))
        })
    }

    /// The kubelet's words, if this liveness probe keeps finding nothing at its port or path and has yet to kill the container.
    pub fn counts_down(&self, scene: &Scene<'a>, pod: &Object) -> Option<&'a str> {
        let started = self.status(pod)?.time("state.running.startedAt")?;
        let event = self.last_event(scene, pod).filter(|_| self.kind == "liveness")?;
        let seen = last_seen(event).filter(|seen| *seen > started)?;
        let goes_on = scene.view.since(seen).as_secs() <= SEVERAL_TIMES * self.setting("periodSeconds", 10);
        let message = event.text("message");
        (goes_on && (message.contains("refused") || message.contains("statuscode: 404"))).then_some(message)
    }

    /// The container's last failure of a probe with this one's effect, if it is this probe's and has repeated.
    fn last_event(&self, scene: &Scene<'a>, pod: &Object) -> Option<&'a Object> {
        let own = format!("{{{}}}", self.container.text("name"));
        let is_of = |event: &Object, kind: &str| event.text("message").to_lowercase().starts_with(kind);
        let mut events = scene.events_of(pod).iter().copied().rev().filter(|event| {
            event.text("reason") == "Unhealthy"
                && event.text("involvedObject.fieldPath").ends_with(&own)
                && is_of(event, "readiness") == self.is_readiness()
                && has_repeated(event)
        });
        events.next().filter(|event| is_of(event, self.kind))
    }

    /// Whether the event is of the container's present run, and of the time since the Pod was last Ready.
    fn holds_back(&self, pod: &Object, event: &Object) -> bool {
        let Some(status) = self.status(pod) else { return false };
        let Some(started) = status.time("state.running.startedAt") else { return false };
        let unready_since = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime"));
        let since = unready_since.map_or(started, |since| since.max(started));
        // The failure that ends a Pod's readiness is recorded just before its condition changes.
        let is_recent = last_seen(event).is_some_and(|seen| since.duration_since(seen).as_secs() <= 2);
        self.is_readiness() && !status.is("ready") && is_recent
    }

    /// Whether the container's last run was ended by this probe.
    fn has_killed(&self, pod: &Object, event: &Object) -> bool {
        let Some(status) = self.status(pod) else { return false };
        let run = status.at(if status.has("state.terminated") {
            "state.terminated"
        } else {
            "lastState.terminated"
        });
        if self.is_readiness() || run.is_null() || run["reason"] == "OOMKilled" {
            return false;
        }
        let ended = run.time("finishedAt");
        let lived = ended.zip(run.time("startedAt")).map(|(end, start)| end.duration_since(start).as_secs());
        if lived.is_some_and(|lived| lived < self.seconds_for(self.setting("failureThreshold", 3) - 1)) {
            return false;
        }
        // A program that shuts down on SIGTERM chooses its own code. Then the probe must have failed up to the end.
        let slack = pod.int("spec.terminationGracePeriodSeconds").unwrap_or(30);
        let failed_to_the_end = ended
            .zip(last_seen(event))
            .is_some_and(|(end, seen)| end.duration_since(seen).as_secs() <= slack);
        matches!(run.int("exitCode"), Some(137 | 143)) || failed_to_the_end
    }
}

/// Most Pods fail a probe once or twice as they start.
pub fn has_repeated(event: &Object) -> bool {
    event.int("count").or(event.int("series.count")) >= Some(SEVERAL_TIMES)
}
