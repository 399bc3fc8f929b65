//! Why a Pod is not working, from its status.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Json, Object, container};
use crate::words::{age, count, excerpt, join};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trouble {
    OutOfMemory,
    Image,
    /// The kubelet cannot set the container up: a missing Secret, a volume, a bad command.
    Setup,
    Unschedulable,
    /// A scheduling gate keeps it from the scheduler.
    Gated,
    /// A container exits with an error.
    Crashing,
    /// Running, or still initializing, for longer than it should.
    NotReady,
    /// The kubelet evicted it, or turned it away.
    Evicted,
    StuckTerminating,
    /// Not Ready yet, with no error, and still within its grace.
    Starting,
}

#[derive(Clone, Debug)]
pub struct Problem<'a> {
    pub trouble: Trouble,
    /// The container at fault, once it has run.
    pub container: Option<&'a str>,
    pub init: bool,
    pub detail: String,
}

pub fn is_finished(pod: &Object) -> bool {
    matches!(pod.text("status.phase"), "Succeeded" | "Failed")
}

pub fn is_active(pod: &Object) -> bool {
    !is_finished(pod) && !pod.is_terminating()
}

pub fn is_ready(pod: &Object) -> bool {
    pod.condition_is_true("Ready")
}

pub fn is_scheduled(pod: &Object) -> bool {
    !pod.text("spec.nodeName").is_empty()
}

/// Whether the kubelet evicted the Pod, or had no room for it in the first place.
pub fn is_evicted(pod: &Object) -> bool {
    let reason = pod.text("status.reason");
    pod.text("status.phase") == "Failed" && (reason == "Evicted" || reason.starts_with("OutOf"))
}

/// Whether this init container is one that runs beside the others for the Pod's whole life.
pub fn is_sidecar(pod: &Object, name: &str) -> bool {
    pod.items("spec.initContainers")
        .iter()
        .any(|init| init["name"] == name && init["restartPolicy"] == "Always")
}

/// The readiness gate that holds back a Pod whose containers are all Ready.
fn unmet_gate(pod: &Object) -> Option<&str> {
    let mut gates = pod.items("spec.readinessGates").iter().map(|gate| gate.text("conditionType"));
    gates.find(|gate| pod.condition_is_true("ContainersReady") && !pod.condition_is_true(gate))
}

/// When a Pod that had been Ready stopped being so.
pub fn lost_readiness(pod: &Object) -> Option<Timestamp> {
    let lost =
        pod.condition("Ready").filter(|ready| ready["status"] != "True")?.time("lastTransitionTime")?;
    // The kubelet's first status has both the start and "not Ready", and only a change moves the latter's time.
    let first_container =
        || statuses(pod).filter_map(|(status, _)| status.time("state.running.startedAt")).min();
    let began = pod.time("status.startTime").or_else(first_container)?;
    let has_run = pod.items("status.containerStatuses").iter().any(|status| {
        status.int("restartCount") > Some(0)
            || status.has("state.terminated")
            || status.time("state.running.startedAt").is_some_and(|started| started < lost)
    });
    (has_run && lost.duration_since(began) > SignedDuration::from_secs(1)).then_some(lost)
}

/// Each container's status, and whether it is an init container.
pub fn statuses(pod: &Object) -> impl Iterator<Item = (&Value, bool)> {
    let init = pod.items("status.initContainerStatuses").iter().map(|status| (status, true));
    init.chain(pod.items("status.containerStatuses").iter().map(|status| (status, false)))
}

/// Whether a container has failed and the kubelet is waiting to start it again.
pub fn in_back_off(pod: &Object) -> bool {
    is_active(pod)
        && statuses(pod).any(|(status, _)| {
            status.text("state.waiting.reason") == "CrashLoopBackOff"
                || status.int("state.terminated.exitCode").is_some_and(|code| code != 0)
        })
}

/// When a container of the Pod last ended, to be started again.
pub fn last_restart(pod: &Object) -> Option<Timestamp> {
    statuses(pod).filter_map(|(status, _)| status.time("lastState.terminated.finishedAt")).max()
}

/// A Pod of the template to send as a dry run. Admission has no use for commands and values, which may be secret.
pub fn sample(template: &Value) -> Value {
    let mut spec = template.at("spec").clone();
    for list in ["initContainers", "containers"] {
        for each in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let names: Vec<Value> =
                each.items("env").iter().map(|entry| json!({"name": entry["name"]})).collect();
            let Some(fields) = each.as_object_mut() else { continue };
            fields.retain(|field, _| !["env", "command", "args"].contains(&field.as_str()));
            if !names.is_empty() {
                fields.insert("env".into(), names.into());
            }
        }
    }
    json!({"metadata": {"labels": template["metadata"]["labels"]}, "spec": spec})
}

pub fn mounts_claim(spec: &Value, claim: &str) -> bool {
    spec.items("volumes").iter().any(|volume| volume.text("persistentVolumeClaim.claimName") == claim)
}

/// `events` are the Pod's own warnings, oldest first.
pub fn problem<'a>(
    pod: &'a Object,
    events: &[&Object],
    now: Timestamp,
    grace: SignedDuration,
) -> Option<Problem<'a>> {
    let whole = |trouble, detail| Some(Problem { trouble, container: None, init: false, detail });
    if let Some(due) = pod.time("metadata.deletionTimestamp") {
        let overdue = now.duration_since(due);
        let detail = format!("still terminating {} after its grace period", age(overdue));
        return whole(Trouble::StuckTerminating, detail).filter(|_| overdue > SignedDuration::from_mins(5));
    }
    if pod.text("status.phase") == "Succeeded" {
        return None;
    }
    let ending = || excerpt(&format!("{} {}", pod.text("status.reason"), pod.text("status.message")));
    // The exit codes of an evicted Pod's containers only say that they were killed.
    if is_evicted(pod) {
        return whole(Trouble::Evicted, ending());
    }
    let restarts_always = pod.opt("spec.restartPolicy").is_none_or(|policy| policy == "Always");
    let containers = pod.items("status.containerStatuses");
    let is_over = is_finished(pod)
        || (!restarts_always
            && !containers.is_empty()
            && containers.iter().all(|status| status.has("state.terminated")));
    for (status, init) in statuses(pod) {
        let role = Role::of(pod, status, init);
        // The kubelet stops the sidecars when the work is over, so how they end says nothing.
        if role == Role::Sidecar && is_over {
            continue;
        }
        let must_run = role == Role::Sidecar || (restarts_always && role == Role::Main);
        if let Some(problem) = container_problem(status, role, must_run, now) {
            return Some(Problem { init: role.holds_up_the_start(pod), ..problem });
        }
    }
    if pod.text("status.phase") == "Failed" {
        return whole(Trouble::Setup, ending());
    }
    // A Job's Pod stops being Ready when the first of its containers is done.
    let is_well = |status: &Value| status.is("ready") || status.has("state.terminated");
    if is_ready(pod) || (!restarts_always && !containers.is_empty() && containers.iter().all(is_well)) {
        return None;
    }
    if let Some(scheduled) =
        pod.condition("PodScheduled").filter(|condition| condition["reason"] == "Unschedulable")
    {
        return whole(
            Trouble::Unschedulable,
            format!("unschedulable: {}", excerpt(scheduled.text("message"))),
        );
    }
    let last_event =
        |reasons: &[&str]| events.iter().rev().find(|event| reasons.contains(&event.text("reason")));
    let started = statuses(pod).any(|(status, _)| !status.has("state.waiting"));
    if !started
        && let Some(event) = last_event(&["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox"])
    {
        return whole(Trouble::Setup, excerpt(event.text("message")));
    }

    let mut problem = not_ready(pod, now, grace);
    if let Some(event) = last_event(&["Unhealthy"]) {
        problem.detail = format!("{}: {}", problem.detail, excerpt(event.text("message")));
    }
    Some(problem)
}

/// The problem of a Pod that shows no error, which depends on how long it has been waiting.
fn not_ready(pod: &Object, now: Timestamp, grace: SignedDuration) -> Problem<'_> {
    let since = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime")).or(pod.created());
    let waited = since.map_or(SignedDuration::MAX, |since| now.duration_since(since));
    let gates = pod.items("spec.schedulingGates");
    if !gates.is_empty() {
        let names = join(gates.iter().map(|gate| gate.text("name")), ", ");
        let trouble = if waited <= grace { Trouble::Starting } else { Trouble::Gated };
        let detail = format!("held for {} by the scheduling gate {names}", age(waited));
        return Problem { trouble, container: None, init: false, detail };
    }

    let unready = statuses(pod).filter(|(status, _)| status.has("state.running") && !status.is("ready"));
    let awaited = unready
        .map(|(status, init)| (Role::of(pod, status, init), status.text("name")))
        .min_by_key(|(role, _)| *role);
    let mut detail = match awaited {
        Some((Role::Init, name)) => format!("init container {name} has not finished after {}", age(waited)),
        Some((role, name)) => format!("{} {name} is not Ready after {}", role.noun(), age(waited)),
        None if let Some(gate) = unmet_gate(pod) => {
            format!("readiness gate {gate} is not met after {}", age(waited))
        }
        None => {
            format!("{} and not Ready after {}", pod.opt("status.phase").unwrap_or("Pending"), age(waited))
        }
    };
    let mut trouble = Trouble::NotReady;
    if waited <= grace.saturating_add(probe_delay(pod)) {
        if lost_readiness(pod).is_some() {
            detail += ", and the Pod was Ready before";
        } else {
            trouble = Trouble::Starting;
        }
    }
    Problem {
        trouble,
        container: awaited.map(|(_, name)| name),
        init: awaited.is_some_and(|(role, _)| role.holds_up_the_start(pod)),
        detail,
    }
}

/// What a container is to its Pod, in the order that a Pod waits for them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Init,
    Sidecar,
    Main,
}

impl Role {
    fn of(pod: &Object, status: &Value, init: bool) -> Self {
        if !init {
            Self::Main
        } else if is_sidecar(pod, status.text("name")) {
            Self::Sidecar
        } else {
            Self::Init
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Init => "init container",
            Self::Sidecar => "sidecar",
            Self::Main => "container",
        }
    }

    fn holds_up_the_start(self, pod: &Object) -> bool {
        self == Self::Init || (self == Self::Sidecar && pod.text("status.phase") == "Pending")
    }
}

/// How long the Pod's own probes say that starting may take.
fn probe_delay(pod: &Object) -> SignedDuration {
    let delay = |container: &Value| {
        let seconds = |path| container.int(path).unwrap_or(0).clamp(0, 86_400);
        seconds("readinessProbe.initialDelaySeconds")
            + seconds("startupProbe.initialDelaySeconds")
            + seconds("startupProbe.failureThreshold") * seconds("startupProbe.periodSeconds")
    };
    SignedDuration::from_secs(container::all(pod.at("spec")).map(delay).max().unwrap_or(0))
}

/// For a container that `must_run`, even a clean exit is a failure once it repeats: that is how a
/// program that shuts down gracefully answers a failing liveness probe.
fn container_problem(status: &Value, role: Role, must_run: bool, now: Timestamp) -> Option<Problem<'_>> {
    let name = status.text("name");
    let who = format!("{} {name}", role.noun());
    let init = role == Role::Init;
    let last = status.at("lastState.terminated");
    let restarts = status.int("restartCount").unwrap_or(0);
    let failed =
        |exit: &Value| exit.int("exitCode").is_some_and(|code| code != 0 || (must_run && restarts >= 2));
    let exit = match status.opt("state.waiting.reason") {
        None | Some("PodInitializing" | "ContainerCreating") => {
            let current = status.at("state.terminated");
            if failed(current) {
                current
            } else if failed(last) && left_to_outlive(status, now).is_some() {
                last
            } else {
                return None;
            }
        }
        Some("CrashLoopBackOff") => last,
        Some(reason) => {
            let trouble = if reason.contains("Image") { Trouble::Image } else { Trouble::Setup };
            let detail = format!("{who}: {reason}: {}", excerpt(status.text("state.waiting.message")));
            return Some(Problem { trouble, container: None, init, detail });
        }
    };
    let (trouble, what) = match exit.text("reason") {
        "OOMKilled" => (Trouble::OutOfMemory, "was OOMKilled".to_owned()),
        "StartError" | "ContainerCannotRun" => {
            (Trouble::Setup, format!("cannot start: {}", excerpt(exit.text("message"))))
        }
        _ => (Trouble::Crashing, format!("exited with code {}", exit.int("exitCode").unwrap_or(0))),
    };
    let detail = match usize::try_from(restarts) {
        Ok(restarts @ 1..) => format!("{who} {what} ({})", count(restarts, "restart")),
        _ => format!("{who} {what}"),
    };
    Some(Problem { trouble, container: Some(name), init, detail })
}

/// A container in a crash loop spends part of its time running, and even Ready if it has no probe.
/// It has left the loop only when it has outlived its last run.
fn left_to_outlive(status: &Value, now: Timestamp) -> Option<SignedDuration> {
    let last = status.at("lastState.terminated");
    let started = status.time("state.running.startedAt")?;
    if status.is("ready") && status.int("restartCount").unwrap_or(0) < 2 {
        return None;
    }
    let lived = last.time("finishedAt")?.duration_since(last.time("startedAt")?);
    let left = lived + SignedDuration::from_secs(10) - now.duration_since(started);
    (lived < SignedDuration::from_mins(10) && !left.is_negative()).then_some(left)
}

/// Whether a short wait will show if a container that runs again has left its crash loop.
pub fn is_about_to_outlive_a_crash(pod: &Object, now: Timestamp) -> bool {
    let mut waits = statuses(pod).filter_map(|(status, _)| left_to_outlive(status, now));
    waits.any(|left| left < SignedDuration::from_secs(30))
}
