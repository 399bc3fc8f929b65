//! Hook Jobs that a finalizer holds, and that nothing will ever come back for.

use super::finalizer::owner::{self, Logs, Owner};
use super::finalizer::removal;
use super::repair::{Basis, Motive, Repair};
use super::{Draft, Scene, managers};
use crate::plan::{Access, Condition, Finding, Risk, Step, Work};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::conditions::running_pods;
use crate::systems::kubernetes::kinds::{
    ARGO_APPLICATION, CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, SECRET, STATEFUL_SET,
};
use crate::systems::kubernetes::workload::{job_is_finished, job_is_in_a_queue};
use crate::systems::kubernetes::{Json, Object, rbac, references};
use crate::words::{age, count, join, sample};

/// Whether the finalizer only keeps a hook Job around for its sync. On anything else, its name says nothing.
pub(super) fn is_own_finalizer(site: &Site, object: &Object, finalizer: &str) -> bool {
    object.kind == JOB
        && site.hook.annotations.iter().any(|key| object.annotation(key).is_some())
        && site.hook.finalizer.matches(finalizer)
}

/// An orphan is removed if its deletion hangs, or if a status object says that the rollout fails. A workload
/// that fails beside it is no reason.
pub fn check(scene: &Scene, draft: &mut Draft) {
    for job in scene.list(JOB).into_iter().flatten() {
        let Some(phase) = scene.site.hook.annotations.iter().find_map(|key| job.annotation(key)) else {
            continue;
        };
        let mut held = job.finalizers();
        held.retain(|name| !removal::COLLECTOR.iter().any(|(own, _)| own == name));
        // A hook that is neither suspended nor over is waiting for its Pod.
        if held.is_empty() || !(job.is_terminating() || job.is("spec.suspend") || job_is_finished(job)) {
            continue;
        }
        if let Some(reason) = why_wanted(scene, job) {
            draft.plan.leave_alone(job.reference(), reason);
            continue;
        }

        let state = match job.time("metadata.deletionTimestamp") {
            Some(since) => format!("terminating for {}", age(scene.view.since(since))),
            None => if job_is_finished(job) { "finished" } else { "suspended" }.to_owned(),
        };
        let summary = format!("{job} is an orphaned {phase} hook");
        let evidence = [
            format!("{state}, held by {}", join(&held, ", ")),
            "no running Pod, no delete policy, no owner, no sync in progress".into(),
        ];
        if !job.is_terminating() && !draft.has_failing_output() {
            let advice = format!(
                "No failure leads to it, and nobody has tried to delete it. A delete would hang on the finalizer; \
                 `triage finalizer job/{} -n {}` plans one that does not.",
                job.name(),
                scene.namespace
            );
            draft
                .plan
                .find(Finding::warning("hook", job.reference(), summary).evidence(evidence).advice(advice));
            continue;
        }
        // A finalizer of unknown purpose goes only once it is the last thing in the way.
        let known: Vec<&str> =
            held.iter().copied().filter(|name| is_own_finalizer(scene.site, job, name)).collect();
        let strip = if known.is_empty() { &held } else { &known };
        let title = format!("Remove the orphaned hook {}", job.name());
        let step = Step::new("hook", job.reference(), title, removal_of(scene, job, strip))
            .why(["Delete first, then strip: an object that is being deleted cannot regain a finalizer."
                .to_owned()])
            .lasting(managers::to_last(
                job,
                &["metadata", "finalizers"],
                "remove the hook or give it a delete policy",
            ));
        let id = draft.plan.repair(Finding::fault("hook", job.reference(), summary).evidence(evidence), step);
        if let Some(obstacle) = removal::obstacle(scene.view, job, strip[0]) {
            obstacle.plan(&mut draft.plan, &id);
        }
    }
}

fn removal_of(scene: &Scene, job: &Object, strip: &[&str]) -> Work {
    let reads = scene.view.track();
    let data = removal::data_at_stake(scene.view, job);
    let mut doubts = Vec::from_iter(data.as_deref().and_then(removal::data_note));
    if data.is_none() {
        doubts.push("What would go with it could not be read.".into());
    }
    let unknown: Vec<&str> =
        strip.iter().copied().filter(|name| !is_own_finalizer(scene.site, job, name)).collect();
    for name in &unknown {
        match owner::find(scene.view, job, name, Logs::Neighbours) {
            Owner::NotFound => {}
            owner => doubts.push(format!("{name} is no hook finalizer: {}.", owner.describe())),
        }
    }
    let live = scene.cases.iter().filter(|case| !case.has_ended()).map(|case| case.workload.top);
    for workload in live.chain(scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default()) {
        if let Some(name) = strip.iter().find(|name| owner::is_meant_for(workload, name)) {
            doubts
                .push(format!("{workload} is set up or named for {name}, and may have yet to do its part."));
        }
    }
    doubts.extend(
        keeper(scene.view, job).map(|keeper| format!("It may still be wanted: {}.", as_a_keeper(keeper))),
    );
    let is_harmless = unknown.is_empty() && data.is_some_and(|holders| holders.is_empty());
    let risk = if is_harmless { Risk::OneWay } else { Risk::Destructive };
    let marks = [
        &["metadata", "labels"][..],
        &["metadata", "annotations"],
        &["metadata", "ownerReferences"],
        &["spec", "suspend"],
    ];
    let goes = strip.len() == job.finalizers().len();
    let mut change = removal::change(job, risk, strip, &marks.map(|keys| job.field(keys)), goes)
        .requires([Condition::Idle(job.address())]);
    if !unknown.is_empty() {
        change.notes.push(format!(
            "Whatever {} guards, in the cluster or outside it, is not cleaned up.",
            sample(unknown)
        ));
    }
    Repair::only(Motive::Failure, change, Basis::Configured).doubts(doubts).rests_on(&reads).decide()
}

/// A workload beside the hook that may write Jobs, and one that runs if there is any. Whatever it is called, the
/// finalizer may be its own.
pub(super) fn keeper<'a>(view: &View<'a>, job: &Object) -> Option<&'a Object> {
    let namespace = job.namespace()?;
    let mut stopped = None;
    for kind in [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB] {
        for workload in view.if_recorded(|| view.list(kind, namespace)).unwrap_or_default() {
            let spec = references::spec(workload);
            if !spec.has("serviceAccountName") {
                continue;
            }
            let account = rbac::account_of(namespace, spec);
            let may = |verb| {
                let access = Access { name: None, ..Access::to(verb, &job.address()) };
                view.if_recorded(|| view.allowed(&account, &access)) == Some(true)
            };
            if ["update", "patch"].map(may).contains(&true) {
                if owner::runs(workload) {
                    return Some(workload);
                }
                stopped = stopped.or(Some(workload));
            }
        }
    }
    stopped
}

pub(super) fn as_a_keeper(workload: &Object) -> String {
    let state = if owner::runs(workload) { "runs" } else { "is down" };
    format!("{workload} {state} beside it and may write Jobs, so it may be its controller")
}

/// Why the hook is no orphan, or cannot be shown to be one.
fn why_wanted(scene: &Scene, job: &Object) -> Option<String> {
    let site = &scene.site.hook;
    let policy = site.delete_policy_annotations.iter().find_map(|key| job.annotation(key));
    let by_label = job
        .labels()
        .into_iter()
        .find(|(key, _)| site.owner_label.matches(key))
        .map(|(_, owner)| owner.to_owned());
    let by_reference = job
        .items("metadata.ownerReferences")
        .first()
        .map(|owner| format!("{} {}", owner.text("kind"), owner.text("name")));
    let marks = [
        policy.map(|policy| format!("a delete policy ({policy})")),
        by_label.or(by_reference).map(|owner| format!("an owner ({owner})")),
    ];
    if marks.iter().any(Option::is_some) {
        return Some(format!("a managed hook: it has {}", join(marks.into_iter().flatten(), " and ")));
    }
    if job_is_in_a_queue(job) && !job.is_terminating() && !job_is_finished(job) {
        return Some("a hook that waits in a queue".to_owned());
    }
    match running_pods(scene.view, job) {
        None => return unknown("its Pods"),
        Some(0) => {}
        Some(running) => return Some(format!("a hook that still has {}", count(running, "running Pod"))),
    }

    sync_that_wants(scene.view, job)
}

fn unknown(what: &str) -> Option<String> {
    Some(format!("it may be an orphaned hook, but {what} could not be read"))
}

/// How Argo CD or Helm still has a use for the hook, or may have.
pub(super) fn sync_that_wants(view: &View, job: &Object) -> Option<String> {
    let namespace = job.namespace().unwrap_or_default();
    let Some(applications) = view.list_all(ARGO_APPLICATION) else {
        return unknown("Argo CD's Applications");
    };
    let tracked_by = managers::argo_application(job).or(job.label("app.kubernetes.io/instance"));
    for application in applications {
        let is_this = |resource: &serde_json::Value| {
            resource["kind"] == "Job" && resource["name"] == job.name() && resource["namespace"] == namespace
        };
        let tracks = tracked_by.is_some_and(|name| managers::is_called(application, name))
            || application.items("status.operationState.syncResult.resources").iter().any(is_this);
        let syncing = application.has("operation")
            || matches!(application.text("status.operationState.phase"), "Running" | "Terminating");
        if syncing
            && (tracks
                || (tracked_by.is_none() && application.text("spec.destination.namespace") == namespace))
        {
            return Some(format!("a hook, and Argo CD {application} is syncing now"));
        }
        if tracks && !job.is_terminating() {
            return Some(format!("a hook of Argo CD {application}, which replaces it at its next sync"));
        }
    }
    if job.annotation("helm.sh/hook").is_some() {
        let pending = "owner=helm,status in (pending-install,pending-upgrade,pending-rollback,uninstalling)";
        let Some(releases) = view.list_labelled(SECRET, Some(namespace), pending) else {
            return unknown("Helm's releases");
        };
        return releases.first().map(|release| {
            format!("a hook, and Helm is at work on release {}", release.label("name").unwrap_or_default())
        });
    }
    None
}
