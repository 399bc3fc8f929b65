//! A namespace's workloads and how each is doing, worked out once for every check.

mod evictions;
mod ongoing;

pub use ongoing::TIME_TO_SETTLE;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::plan::Kind;
use crate::site::Site;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, CRON_JOB, EVENT, POD};
use crate::systems::kubernetes::pod::{self, Problem, Trouble};
use crate::systems::kubernetes::selector::Labels;
use crate::systems::kubernetes::workload::{self, Workload, job_failure};
use crate::systems::kubernetes::{Json, Object, container, references};
use crate::systems::{List, Request, View};
use crate::words::{excerpt, pattern};

/// Marks a Job that this program suspended, so that a later run resumes it and no other.
pub const SUSPENDED: &str = "triage/suspended-for-repair";

/// Replicas fail alike, so this many of a workload's Pods stand for all of them.
const PODS_SAMPLED: usize = 2;

/// Ready Pods do not complain alike: one may be on a bad Node, or have an older configuration.
pub const PODS_HEARD: usize = 10;

/// An earlier line may be about a cause that is gone.
const LATEST_LINES: usize = 20;

pub struct Scene<'a> {
    pub view: &'a View<'a>,
    pub site: &'a Site,
    pub namespace: &'a str,
    pub cases: Vec<Case<'a>>,
    /// Warning events by the UID of their object, oldest first.
    pub events: BTreeMap<&'a str, Vec<&'a Object>>,
    /// The lists of workloads and Pods that could not be read.
    unlisted: BTreeSet<String>,
}

pub struct Case<'a> {
    pub workload: Workload<'a>,
    /// Pods that it wants and does not have.
    pub missing: usize,
    /// Why the API server last refused it a Pod, while it is missing some.
    pub refusal: Option<&'a str>,
    /// Its Pods that have a problem, the worst first.
    pub failing: Vec<(&'a Object, Problem<'a>)>,
    /// A Job that an earlier run suspended.
    pub held: bool,
    /// For a finished migration that may be run again, the name that the new Job would have.
    pub rerun: Option<String>,
}

pub struct Log<'a> {
    pub pod: &'a Object,
    pub text: &'a str,
}

pub fn last_seen(event: &Object) -> Option<Timestamp> {
    ["series.lastObservedTime", "lastTimestamp", "eventTime"]
        .iter()
        .find_map(|path| event.time(path))
        .or(event.created())
}

/// The last few lines of each of the containers of `spec` in this Pod, the latest of each first.
pub fn latest_lines<'a>(view: &View<'a>, pod: &Object, spec: &Value) -> impl Iterator<Item = &'a str> {
    spec.items("containers").iter().flat_map(move |container| {
        let log = view.if_recorded(|| view.log(pod, container.text("name"), false));
        log.unwrap_or_default().lines().rev().take(LATEST_LINES)
    })
}

/// Whether the last that a program has said is that it serves.
pub fn ends_in_serving(log: &str) -> bool {
    let serves = pattern!(
        r"(?i)listening (on|at)|ready (for|to accept) (new )?connections|serving on|(server|proxy|agent) (has )?started"
    );
    log.lines().last().is_some_and(|line| serves.is_match(line))
}

impl<'a> Scene<'a> {
    /// The request for the events that [`Self::new`] reads.
    pub fn events_request(namespace: &str) -> Request {
        Request::List(List { fields: Some("type=Warning".into()), ..List::of(EVENT, Some(namespace)) })
    }

    pub fn new(view: &'a View<'a>, site: &'a Site, namespace: &'a str) -> Self {
        let mut events = BTreeMap::<&str, Vec<&Object>>::new();
        for event in view.objects(Self::events_request(namespace)).unwrap_or_default() {
            events.entry(event.text("involvedObject.uid")).or_default().push(event);
        }
        events.values_mut().for_each(|events| events.sort_by_key(|event| last_seen(event)));
        let reads = view.track();
        let workloads = workload::list(view, namespace);
        let mut scene =
            Self { view, site, namespace, cases: Vec::new(), events, unlisted: reads.unanswered() };
        let warnings = scene.events.values().flatten().copied();
        let evicted: Vec<&Object> = warnings.filter(|event| event.text("reason") == "Evicted").collect();
        scene.cases = workloads.into_iter().map(|workload| scene.case(workload, &evicted)).collect();
        scene
    }

    /// The doubt of a repair that rests on knowing every workload, if some could not be listed.
    pub fn gaps(&self) -> Option<String> {
        super::repair::unread(&self.unlisted)
    }

    pub fn list(&self, kind: Kind) -> Option<&'a [Object]> {
        self.view.list(kind, self.namespace)
    }

    /// The first key, of the ConfigMaps that a Pod with this spec reads, for which `KEY=VALUE` matches.
    pub fn find_setting(
        &self,
        spec: &Value,
        matches: impl Fn(&str) -> bool,
    ) -> Option<(&'a Object, &'a str)> {
        for reference in references::of(spec).iter().filter(|reference| reference.kind == CONFIG_MAP) {
            let address = CONFIG_MAP.at(Some(self.namespace), reference.name);
            let Some(map) = self.view.get(&address).flatten() else { continue };
            for (key, value) in map.map("data") {
                if matches(&format!("{key}={value}")) {
                    return Some((map, key));
                }
            }
        }
        None
    }

    /// The name and the Pods' labels of each other workload, and of each CronJob, which may have no Pod now.
    pub fn labels_of_others(&self, case: &Case) -> Vec<(&str, Labels<'_>)> {
        let mut others = Vec::new();
        for other in &self.cases {
            if other.workload.id != case.workload.id && !other.has_ended() {
                others.push((other.workload.id.name.as_str(), other.workload.labels()));
            }
        }
        let owner = case.workload.top.controller().map(|owner| owner.text("uid"));
        for cron_job in self.view.if_recorded(|| self.list(CRON_JOB)).unwrap_or_default() {
            if Some(cron_job.uid()) != owner {
                let mut labels = cron_job.map("spec.jobTemplate.spec.template.metadata.labels");
                // The Job controller gives each Pod this label.
                labels.insert("job-name", cron_job.name());
                others.push((cron_job.name(), labels));
            }
        }
        others
    }

    pub fn events_of(&self, object: &Object) -> &[&'a Object] {
        self.events.get(object.uid()).map_or(&[], Vec::as_slice)
    }

    /// For each CronJob by its name, the latest of its Jobs that has ended.
    pub fn last_runs(&self) -> BTreeMap<&'a str, &Case<'a>> {
        let mut last_runs = BTreeMap::<&str, &Case>::new();
        for case in self.cases.iter().filter(|case| case.has_ended()) {
            let job = case.workload.top;
            if let Some(owner) = job.controller().filter(|owner| owner["kind"] == *CRON_JOB.name) {
                let last = last_runs.entry(owner.text("name")).or_insert(case);
                if job.created() > last.workload.top.created() {
                    *last = case;
                }
            }
        }
        last_runs
    }

    fn case(&self, workload: Workload<'a>, evicted: &[&'a Object]) -> Case<'a> {
        let top = workload.top;
        let held = workload.is_job() && top.is("spec.suspend") && top.annotation(SUSPENDED).is_some();
        let at_rest = workload.is_job()
            && !held
            && (top.is("spec.suspend") || top.is_terminating() || top.condition_is_true("Complete"));
        let missing = if at_rest { 0 } else { workload.missing() };

        let failing = if at_rest { Vec::new() } else { self.failing(&workload, evicted) };

        let condition =
            workload.creator.condition("ReplicaFailure").filter(|condition| condition["status"] == "True");
        let event =
            self.events_of(workload.creator).iter().rfind(|event| event.text("reason") == "FailedCreate");
        // A Job's Pods come and go. One that has made a Pod since is not being refused.
        let newest = workload.pods.iter().filter_map(|pod| pod.created()).max().filter(|_| workload.is_job());
        let event = event.filter(|event| last_seen(event) >= newest);
        let refusal =
            event.map(|event| event.text("message")).or(condition.map(|condition| condition.text("message")));
        let refusal = refusal.filter(|_| missing > 0 && !held && !workload.waits_for_its_own_pod());
        Case { workload, missing, refusal, failing, held, rerun: None }
    }

    /// The workload's Pods that have a problem, the worst first.
    fn failing(&self, workload: &Workload<'a>, evicted: &[&'a Object]) -> Vec<(&'a Object, Problem<'a>)> {
        let is_one_off = workload.is_job() || workload.id.kind == POD.name;
        let mut pods: Vec<&Object> =
            workload.pods.iter().copied().filter(|pod| !pod::is_finished(pod)).collect();
        // A controller replaces failed Pods. They speak only for a Job or a bare Pod with no other.
        let speaks_for_itself = pods.is_empty() && is_one_off;
        if speaks_for_itself {
            pods.extend(workload.pods.iter().max_by_key(|pod| pod.created()));
        }
        let is_past_its_deadline = workload
            .top
            .condition("Progressing")
            .is_some_and(|progress| progress["reason"] == "ProgressDeadlineExceeded");
        let mut failing = Vec::new();
        for pod in pods {
            let grace = self.site.pods.startup_grace;
            let Some(mut problem) = pod::problem(pod, self.events_of(pod), self.view.now(), grace) else {
                continue;
            };
            let has_something_to_wait_for = match problem.trouble {
                Trouble::NotReady => {
                    problem.init && !is_past_its_deadline && self.is_slow_work(pod, &problem)
                }
                Trouble::Unschedulable => self.view.is_scan() && self.awaits_a_node(pod),
                // Queues such as Kueue hold batch work at a gate until it is its turn.
                Trouble::Gated => is_one_off && self.is_younger(pod, SignedDuration::from_hours(1)),
                _ => false,
            };
            if has_something_to_wait_for {
                problem.trouble = Trouble::Starting;
            }
            failing.push((pod, problem));
        }
        if !speaks_for_itself {
            failing.extend(evictions::find(self.view, workload, evicted));
        }
        failing.sort_by_key(|(pod, problem)| (problem.trouble, pod.name()));
        failing
    }

    fn is_younger(&self, pod: &Object, limit: SignedDuration) -> bool {
        pod.created().is_some_and(|created| self.view.since(created) < limit)
    }

    /// Whether room is being made for a new Pod, by preemption, the Cluster Autoscaler or Karpenter.
    fn awaits_a_node(&self, pod: &Object) -> bool {
        if !self.is_younger(pod, SignedDuration::from_mins(10)) {
            return false;
        }
        // Without the events the Pod is a fault, so they leave no blind spot.
        let has_event = |reason: &&str| {
            let selector = format!("reason={reason}");
            let events =
                self.view.optionally(|| self.view.list_where(EVENT, Some(self.namespace), &selector));
            events.unwrap_or_default().iter().any(|event| event.text("involvedObject.uid") == pod.uid())
        };
        pod.has("status.nominatedNodeName") || ["TriggeredScaleUp", "Nominated"].iter().any(has_event)
    }

    /// Whether an init container that takes long seems to be working, and not waiting for something.
    fn is_slow_work(&self, pod: &Object, problem: &Problem) -> bool {
        let name = problem.container.unwrap_or_default();
        let waits =
            pattern!(r"(?i)\b(until|while|wait\w*|retry\w*|error|fail\w*|refused|timed out|no response)\b");
        let init = pod.items("spec.initContainers").iter().find(|init| init["name"] == name);
        self.is_younger(pod, SignedDuration::from_mins(15))
            && !pod::is_sidecar(pod, name)
            && !waits.is_match(name)
            // A server never ends. It was meant to be a sidecar.
            && init.is_none_or(|init| init.items("ports").is_empty())
            && !init.is_some_and(|init| container::argv(init).iter().any(|word| waits.is_match(word)))
            && self.view.log(pod, name, false).is_some_and(|log| !waits.is_match(log) && !ends_in_serving(log))
    }

    /// The current and previous logs of the containers that are at fault, and their termination messages.
    pub fn logs(&self, case: &Case<'a>) -> Vec<Log<'a>> {
        let mut logs = Vec::new();
        let with_log = case.failing.iter().filter_map(|(pod, problem)| Some((*pod, problem.container?)));
        for (pod, container) in with_log.take(PODS_SAMPLED) {
            let restarted = pod::statuses(pod)
                .any(|(status, _)| status["name"] == container && status.int("restartCount") > Some(0));
            for previous in [false, true].into_iter().filter(|previous| restarted || !previous) {
                logs.extend(self.view.log(pod, container, previous).map(|text| Log { pod, text }));
            }
            for (status, _) in pod::statuses(pod).filter(|(status, _)| status["name"] == container) {
                let message =
                    status.opt("state.terminated.message").or(status.opt("lastState.terminated.message"));
                logs.extend(message.map(|text| Log { pod, text }));
            }
        }
        logs
    }

    /// The last line of the case's logs that matches, as evidence.
    pub fn logged(&self, case: &Case<'a>, matches: impl Fn(&str) -> bool) -> Option<String> {
        self.logs(case).iter().find_map(|log| {
            let line = log.text.lines().rev().find(|line| matches(line))?;
            Some(format!("{} logs: {}", log.pod.name(), excerpt(line)))
        })
    }

    /// For a workload that has no failing Pod, the last of its few latest lines that matches, as evidence. Without a
    /// probe, a program that keeps retrying is Ready.
    pub fn lately_logged(&self, case: &Case<'a>, matches: impl Fn(&str) -> bool) -> Option<String> {
        if !case.failing.is_empty() {
            return None;
        }
        case.workload.active_pods().take(PODS_HEARD).find_map(|pod| {
            let line = latest_lines(self.view, pod, pod.at("spec")).find(|line| matches(line))?;
            Some(format!("{} logs: {}", pod.name(), excerpt(line)))
        })
    }

    /// A line that matches, whether the case's Pods fail or are Ready.
    pub fn complaint(&self, case: &Case<'a>, matches: impl Fn(&str) -> bool) -> Option<String> {
        self.logged(case, &matches).or_else(|| self.lately_logged(case, matches))
    }

    /// The line most likely to say what went wrong.
    pub fn last_words(&self, case: &Case<'a>) -> Option<String> {
        let telling = [
            pattern!("is forbidden"),
            pattern!("(?i)error:|fatal:|panic:"),
            pattern!(r"(?i)error|fatal|panic|fail|forbidden|denied|refused|exception"),
            pattern!("(?i)timed out|no response|unreachable|bad address|not found"),
            pattern!(r"\w"),
        ];
        telling.iter().find_map(|sign| self.logged(case, |line| sign.is_match(line)))
    }

    /// Whether a finished workload ended so long ago that it is unlikely to be this incident.
    pub fn is_old(&self, case: &Case) -> bool {
        let top = case.workload.top;
        let ended = job_failure(top).and_then(|failure| failure.time("lastTransitionTime")).or(top.created());
        case.has_ended() && ended.is_some_and(|ended| self.view.since(ended) > SignedDuration::from_hours(24))
    }

    /// Whether something is failing right now.
    pub fn has_live_trouble(&self) -> bool {
        self.cases.iter().any(|case| {
            !case.has_ended() && (case.refusal.is_some() || case.held || case.problem().is_some())
        })
    }
}

impl<'a> Case<'a> {
    /// Its worst problem, other than still starting.
    pub fn problem(&self) -> Option<&Problem<'a>> {
        self.failing
            .first()
            .map(|(_, problem)| problem)
            .filter(|problem| problem.trouble != Trouble::Starting)
    }

    /// A Job that is over, or a bare Pod that is.
    pub fn has_ended(&self) -> bool {
        let top = self.workload.top;
        if top.kind == POD {
            self.workload.pods.iter().all(|pod| pod::is_finished(pod))
        } else {
            workload::job_is_finished(top)
        }
    }

    /// It runs, or ran, and goes wrong in a way that its surroundings could explain.
    pub fn fails_at_runtime(&self) -> bool {
        self.failing
            .iter()
            .any(|(_, problem)| matches!(problem.trouble, Trouble::Crashing | Trouble::NotReady))
    }

    /// None of its Pods has started, and one is held up or yet to come.
    pub fn is_waiting(&self) -> bool {
        let unstarted = self.workload.active_pods().all(|pod| !pod::is_scheduled(pod));
        self.rerun.is_some()
            || (unstarted && (self.missing > 0 || self.workload.active_pods().next().is_some()))
    }

    /// A Job with a Pod that runs, and none that fails.
    pub fn is_job_at_work(&self) -> bool {
        self.workload.is_job() && self.failing.is_empty() && self.workload.active_pods().any(pod::is_ready)
    }

    /// Its surroundings must be right for it to recover.
    pub fn is_at_stake(&self) -> bool {
        self.is_waiting() || (self.fails_at_runtime() && !self.has_ended())
    }
}
