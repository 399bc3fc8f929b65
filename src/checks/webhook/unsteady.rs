//! Signs that a webhook fails although its trial has passed. Each is a blind spot.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::hook::Hook;
use super::{real, samples};
use crate::checks::scene::{TIME_TO_SETTLE, last_seen};
use crate::checks::{Scene, network_errors, symptoms};
use crate::plan::Backend;
use crate::site::Site;
use crate::systems::kubernetes::kinds::{EVENT, POD};
use crate::systems::kubernetes::workload::job_failure;
use crate::systems::kubernetes::{Json, Object, pod, webhook};
use crate::systems::{Trial, View};
use crate::words::{age, excerpt, pattern};

/// A backend that keeps being restarted answers in between, and a trial may fall there.
pub fn note_restarts(view: &View, hook: Hook) {
    const LATELY: SignedDuration = SignedDuration::from_mins(10);
    for pod in backend_pods(view, hook) {
        let is_repeated = pod::statuses(pod).any(|(status, _)| status.int("restartCount") > Some(1));
        if let Some(ago) =
            pod::last_restart(pod).map(|time| view.since(time)).filter(|ago| is_repeated && *ago < LATELY)
        {
            view.cannot_see(
                format!("tell whether webhook {} keeps answering", hook.name()),
                format!("it answers now, but {pod} keeps being restarted, last {} ago", age(ago)),
            );
        }
    }
}

/// A trial meets one Pod. The Service proxy picks one at random each time, so enough reviews meet them all.
pub fn note_replicas(view: &View, hook: Hook) {
    const REVIEWS_FOR_EACH: usize = 12;
    const MOST_PODS: usize = 10;
    let Some(backend) = hook.backend() else { return };
    let pods = backend_pods(view, hook).len();
    if pods < 2 {
        return;
    }
    let repeated = Backend { repeats: Some(pods.min(MOST_PODS) * REVIEWS_FOR_EACH), ..backend };
    if let Some(Err(reason)) = view.if_recorded(|| view.knock(&repeated)) {
        view.cannot_see(
            format!("tell which Pod behind {} fails", repeated.service),
            format!("a write gets through one of its {pods} Pods, but {reason}. Compare their logs"),
        );
    }
}

/// A backend may fail on one kind only, or on some objects. It is up, so no repair of its Pods would follow from a fault.
pub fn note_other_objects(view: &View, hook: Hook) {
    let mut trials = Vec::new();
    for sample in samples::usual(view, hook).chain(samples::unusual(view, hook)) {
        let what = match sample.manifest {
            Some(_) => format!("a made-up {}", sample.target.kind.name),
            None => format!("a change to {}", sample.target),
        };
        trials.push((what, sample.trial(), sample.target));
    }
    trials.extend(real::trials(view, hook));
    if let Some(pod) = samples::absent_pod(view, hook, "CREATE", "eviction") {
        trials.push(("an eviction".to_owned(), Trial::Evict, pod));
    }
    for subresource in ["exec", "attach", "portforward"] {
        if let Some(pod) = samples::absent_pod(view, hook, "CONNECT", subresource) {
            trials.push((format!("a request for {subresource}"), Trial::Connect(subresource.into()), pod));
        }
    }
    for (what, trial, target) in trials {
        if let Some(Err(refusal)) = view.optionally(|| view.trial(&target, trial))
            && (webhook::failed_call(refusal) == Some(hook.name())
                || is_from_its_conditions(hook, refusal)
                || may_be_from_its_patch(hook, refusal))
        {
            view.cannot_see(
                format!("tell whether webhook {} takes {what}", hook.name()),
                format!("it answers otherwise, but this dry run gets: {}", excerpt(refusal)),
            );
        }
    }
}

/// The API server refuses a write on which a condition cannot be evaluated, and then names only the expression.
fn is_from_its_conditions(hook: Hook, refusal: &str) -> bool {
    let mut conditions = hook.entry.items("matchConditions").iter();
    conditions.any(|condition| {
        refusal.contains(&format!("'{}' resulted in error", condition.text("expression").trim()))
    })
}

/// Nor does it name the webhook whose patch it cannot apply.
fn may_be_from_its_patch(hook: Hook, refusal: &str) -> bool {
    hook.config.kind.name.starts_with("Mutating") && webhook::is_a_bad_patch(refusal)
}

/// A trial is one write of one object. A client that keeps saying that the call fails may know of another.
pub fn note_complaints(view: &View, site: &Site, hook: Hook) {
    let changed = last_change(view, hook);
    let is_about_it = |line: &str| webhook::failed_call(line) == Some(hook.name());
    for namespace in hook.few_namespaces(view) {
        let scene = view.if_recorded(|| Scene::new(view, site, namespace));
        for case in &scene.cases {
            // A Job that has failed cannot say it again.
            let failed =
                job_failure(case.workload.top).and_then(|failure| failure.time("lastTransitionTime"));
            let evidence = if failed > changed && !scene.is_old(case) {
                scene.logged(case, is_about_it)
            } else {
                scene.ongoing_failure(case, changed, is_about_it)
            };
            let Some(evidence) = evidence else { continue };
            view.cannot_see(format!("try the write that webhook {} fails on", hook.name()), evidence);
            return;
        }
    }
}

/// A backend may skip its real work in a dry run. A controller that is still refused has made the real write.
pub fn note_refusals(view: &View, site: &Site, hook: Hook) {
    let events = view.if_recorded(|| view.list_where(EVENT, None, "reason=FailedCreate"));
    let changed = last_change(view, hook);
    let is_about_it = |message: &str| webhook::failed_call(message) == Some(hook.name());
    let mut namespaces = BTreeSet::new();
    for event in events.unwrap_or_default().iter().filter(|event| is_about_it(event.text("message"))) {
        let times = last_seen(event).zip(changed);
        if times.is_none_or(|(seen, changed)| seen.duration_since(changed) > TIME_TO_SETTLE) {
            namespaces.extend(event.opt("involvedObject.namespace"));
        }
    }
    for namespace in namespaces {
        let scene = view.if_recorded(|| Scene::new(view, site, namespace));
        let mut refused = view.if_recorded(|| symptoms::refused_schedules(&scene));
        refused.extend(scene.cases.iter().filter_map(|case| Some((case.workload.top, case.refusal?))));
        if let Some((workload, refusal)) = refused.into_iter().find(|(_, refusal)| is_about_it(refusal)) {
            view.cannot_see(
                format!("tell whether webhook {} takes a real write", hook.name()),
                format!(
                    "a dry run gets through, but {workload} in {namespace} was last told: {}",
                    excerpt(refusal)
                ),
            );
            return;
        }
    }
}

/// Some subresources have no trial. That for a ServiceAccount's token might mint one.
pub fn note_untried_subresources(view: &View, hook: Hook) {
    if view.is_scan() || !hook.fails_closed() {
        return;
    }
    let mut resources = hook.entry.items("rules").iter().flat_map(|rule| rule.strings("resources"));
    if let Some(resource) =
        resources.find(|resource| pattern!("/(token|approval|finalize)$").is_match(resource))
    {
        view.cannot_see(
            format!("tell whether webhook {} takes a write to {resource}", hook.name()),
            "it answers otherwise, and no dry run is sent there; try one by hand".to_owned(),
        );
    }
}

/// The scheduler's write, to `pods/binding`, is not among the trials.
pub fn note_unbound_pods(view: &View, hook: Hook) {
    let mut rules = hook.entry.items("rules").iter();
    if !rules.any(|rule| {
        ["pods/binding", "bindings"].iter().any(|resource| webhook::covers(rule, "CREATE", resource))
    }) {
        return;
    }
    let events = view.if_recorded(|| view.list_where(EVENT, None, "reason=FailedScheduling"));
    for event in events.unwrap_or_default() {
        if webhook::failed_call(event.text("message")) != Some(hook.name()) {
            continue;
        }
        let address = POD.at(event.opt("involvedObject.namespace"), event.text("involvedObject.name"));
        let pod = view.if_recorded(|| view.get(&address)).flatten();
        if let Some(pod) = pod.filter(|pod| !pod.has("spec.nodeName")) {
            view.cannot_see(
                format!("tell whether webhook {} takes a Pod's binding", hook.name()),
                format!("{pod} has no Node, and the scheduler was told: {}", excerpt(event.text("message"))),
            );
            return;
        }
    }
}

/// What a backend fails at beyond the trials shows only in its log. Any error counts where it does less in a dry run
/// or gates a subresource, and elsewhere one that has ended a request: many log each denial as an error.
pub fn note_errors(view: &View, hook: Hook) {
    const LATELY: SignedDuration = SignedDuration::from_mins(30);
    let mut resources = hook.entry.items("rules").iter().flat_map(|rule| rule.strings("resources"));
    let untried = if hook.entry.text("sideEffects") == "NoneOnDryRun" {
        Some("it skips its side effects in a dry run")
    } else if resources.any(|resource| resource.contains('/')) {
        Some("it gates a subresource")
    } else {
        None
    };
    // The API server adds `?timeout` to each call, and even a denial is a 200.
    let ends_a_request = pattern!(
        r#"panic serving|Observed a panic|^Traceback |POST \S*\?timeout=\S+ HTTP/[0-9.]+" [45][0-9]{2}\b|(?i)(body|entity|payload) too large|\b(status|code)\W{1,3}5[0-9]{2}\b"#
    );
    let is_its_own_trouble = pattern!(
        r"(?i)no such file|permission denied|nil pointer|null ?pointer|out of (range|memory)|unmarshal|decod(e|ing)|deadline exceeded|internal (server )?error"
    );
    let is_an_error = |line: &str| {
        let is_no_denial =
            untried.is_some() || is_its_own_trouble.is_match(line) || network_errors::is_failure(line);
        ends_a_request.is_match(line) || (is_no_denial && network_errors::is_failed_work(line))
    };
    let changed = last_change(view, hook);
    let is_fresh = |time: Timestamp| {
        view.since(time) < LATELY
            && changed.is_none_or(|changed| time.duration_since(changed) > TIME_TO_SETTLE)
    };
    for pod in backend_pods(view, hook) {
        for container in pod.items("spec.containers") {
            let log = view.if_recorded(|| view.timed_log(pod, container.text("name"))).unwrap_or_default();
            if log.iter().any(|(time, line)| is_fresh(*time) && is_an_error(line)) {
                view.cannot_see(
                    format!("tell whether webhook {} takes a real write", hook.name()),
                    format!(
                        "{}, and {pod} has logged errors",
                        untried.unwrap_or("a trial is only one write")
                    ),
                );
                return;
            }
        }
    }
}

fn backend_pods<'a>(view: &View<'a>, hook: Hook) -> Vec<&'a Object> {
    let ready = view.optionally(|| webhook::ready_pods(view, &hook.backend()?)).unwrap_or_default();
    ready.iter().filter_map(|(address, _)| view.if_recorded(|| view.get(address)).flatten()).collect()
}

/// When its configuration or its endpoints were last written. A failure before that may have had its repair.
fn last_change(view: &View, hook: Hook) -> Option<Timestamp> {
    let slices =
        hook.backend().and_then(|backend| view.optionally(|| webhook::slices(view, &backend.service)));
    slices.unwrap_or_default().iter().chain([hook.config]).filter_map(Object::last_written).max()
}
