//! Control loops that have stopped, that report what is not so, or that work against each other.

pub mod drift;
mod leases;
mod operators;
mod owners;
mod progress;
mod schedules;
mod stalled;
mod writes;

use jiff::SignedDuration;

use super::Scene;
use super::draft::answer_for;
use super::remedy::Remedy;
use super::repair::{Basis, Motive, Repair};
use crate::error::Result;
use crate::plan::{Finding, Kind, Plan, Severity, Step, Watch, Work};
use crate::systems::View;
use crate::systems::kubernetes::Object;
use crate::systems::kubernetes::kinds::{
    CONFIG_MAP, DAEMON_SET, DEPLOYMENT, LEASE, REPLICA_SET, SERVICE, STATEFUL_SET,
};
use crate::systems::kubernetes::watch::Watched;

const WORKLOADS: [Kind; 4] = [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET];

/// Long enough for the usual Lease, which lasts 15 seconds.
const USUAL_WATCH: u64 = 20;

/// A controller that is at work catches up within a watch of this length.
const TELLING_WATCH: u64 = 5;

struct Survey<'s, 'a> {
    scene: &'s Scene<'a>,
    /// What happened after the lists were read, and in how many seconds.
    watched: Option<(&'a Watched, u64)>,
    repairs: &'s [String],
}

impl<'a> Survey<'_, 'a> {
    /// The object as it is after the watch, if that was long enough to prove anything.
    fn later(&self, object: &Object) -> Option<&'a Object> {
        self.watched.filter(|(_, seconds)| *seconds >= TELLING_WATCH)?;
        self.scene.view.get_again(&object.address())?.filter(|later| later.uid() == object.uid())
    }
}

/// A fault with its step: the operator's choice if there is one to make, and otherwise its advice. Returns its ID.
fn report(
    plan: &mut Plan,
    mut finding: Finding,
    remedy: Option<Remedy>,
    repairs: &[String],
) -> Result<String> {
    if finding.severity != Severity::Fault {
        return Ok(plan.find(finding));
    }
    let (title, work) = match remedy {
        Some(remedy) => {
            let name = &finding.object.name;
            // A bare answer is for the steps that offer it.
            let answer = answer_for(repairs, name)
                .filter(|answer| *answer == remedy.value || !repairs.iter().any(|bare| bare == answer));
            let repair = Repair::new(Motive::Failure, "Is that what you want?")
                .flag(format!("--repair {name}={}", remedy.value));
            // Going forward is as good a way out of each of these faults as going back.
            (remedy.label.clone(), remedy.add_to(repair, Basis::Guess).answer(answer)?.decide())
        }
        None => {
            (format!("Look into {}", finding.object), Work::Manual(finding.advice.take().unwrap_or_default()))
        }
    };
    let step = Step::new("", finding.object.clone(), title, work);
    Ok(plan.repair(finding, step))
}

/// The Gateway API has a group of Kubernetes' own, and its controllers are add-ons like any other.
fn is_custom(kind: &Kind) -> bool {
    !kind.is_built_in() || kind.group() == "gateway.networking.k8s.io"
}

/// Then its kind is watched too, whichever it is. Kubernetes itself writes some kinds all the time.
fn is_being_rewritten(view: &View, object: &Object) -> bool {
    const LATELY: SignedDuration = SignedDuration::from_mins(5);
    let written = object.last_edited();
    !["Pod", "Job", "Event", "Endpoints", "EndpointSlice"].contains(&&*object.kind.name)
        && written > object.created()
        && written.is_some_and(|time| view.since(time) < LATELY)
}

/// `seconds` is the operator's length for the watch.
pub fn check(scene: &Scene, plan: &mut Plan, seconds: Option<u64>, repairs: &[String]) -> Result<()> {
    let view = scene.view;
    let (all, _) = super::inventory::metadata(view, Some(scene.namespace), |resource| resource.namespaced);
    let mut custom: Vec<Kind> =
        all.iter().filter(|object| is_custom(&object.kind)).map(|object| object.kind.clone()).collect();
    custom.dedup();
    let reconciled =
        WORKLOADS.into_iter().chain(custom.clone()).flat_map(|kind| scene.list(kind).unwrap_or_default());
    let reconciled: Vec<&Object> = reconciled.collect();
    let leases = scene.list(LEASE).unwrap_or_default();
    if view.is_awaiting() {
        return Ok(());
    }
    let seconds = seconds.unwrap_or_else(|| {
        if view.is_scan() {
            leases::suspected(scene, leases, USUAL_WATCH)
        } else {
            leases::needed(view, leases).max(USUAL_WATCH)
        }
    });
    let mut kinds = [&WORKLOADS[..], &[CONFIG_MAP, SERVICE, LEASE], &custom].concat();
    for object in all.iter().filter(|object| is_being_rewritten(view, object)) {
        if !kinds.contains(&object.kind) {
            kinds.push(object.kind.clone());
        }
    }
    let watch = Watch { kinds, namespace: Some(scene.namespace.to_owned()), name: None, seconds };
    let watched = (seconds > 0).then(|| view.watch(&watch)).flatten().map(|watched| (watched, seconds));
    if view.is_awaiting() {
        return Ok(());
    }
    let survey = Survey { scene, watched, repairs };
    leases::check(&survey, plan, leases)?;
    leases::contested(&survey, plan)?;
    progress::generations(&survey, plan, &reconciled)?;
    progress::statuses(&survey, plan)?;
    progress::rollouts(&survey, plan)?;
    if !view.is_scan() {
        stalled::check(&survey, plan, &reconciled)?;
        leases::leaderless(&survey, plan, leases)?;
        operators::check(&survey, plan, &reconciled)?;
        operators::jobs_without_a_controller(&survey, plan)?;
        schedules::check(&survey, plan)?;
        progress::refused(&survey, plan)?;
        progress::emptied_daemon_sets(&survey, plan)?;
    }
    owners::dangling(&survey, plan, &all)?;
    owners::competing(&survey, plan)?;
    writes::check(&survey, plan)?;
    plan.details.insert("watched_seconds".into(), watched.map_or(0, |(_, seconds)| seconds).into());
    Ok(())
}
