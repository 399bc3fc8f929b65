//! Why an object will not go, traced through whatever it waits for.

pub mod named;
mod namespace;
mod node;
pub(super) mod owner;
mod release;
pub(super) mod removal;
mod waits;
mod work;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use owner::{Logs, Owner};
use waits::Wait;

pub use namespace::apis_down;
pub use node::node_down;

use super::hook;
use super::obstacle::Obstacle;
use crate::plan::{Finding, Plan, Risk, Severity, Work};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CLAIM, NAMESPACE, POD};
use crate::systems::kubernetes::{Json, Object, webhook};
use crate::words::{age, count};

const CHECK: &str = "finalizer";

/// How long a controller that is alive may take before its object counts as stuck.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

/// A diagnosis tries the removal on this many objects. A step tries all of its own before it writes.
const MOST_TRIALS: usize = 50;

pub struct Walk<'a> {
    view: &'a View<'a>,
    site: &'a Site,
    /// The values of `--finalizer`.
    named: &'a [String],
    /// `--evict` was given.
    evict: bool,
    pub plan: Plan,
    /// The findings about each object that was visited, by UID.
    seen: BTreeMap<String, Vec<String>>,
    /// The finding that objects with one cause share.
    groups: BTreeMap<String, String>,
    trials: usize,
}

/// An object's finalizers, sorted by whose they are.
#[derive(Default)]
struct Holds<'a> {
    own: Vec<(&'a str, Wait<'a>)>,
    foreign: Vec<Foreign<'a>>,
}

struct Foreign<'a> {
    name: &'a str,
    evidence: String,
    /// Something is running that should remove it, or may be running out of sight.
    attended: bool,
    /// The search for its controller was complete, and found none.
    abandoned: bool,
    /// The workload that seems to be its controller, if that runs.
    controller: Option<&'a Object>,
}

impl<'a> Walk<'a> {
    pub fn new(view: &'a View<'a>, site: &'a Site, named: &'a [String], evict: bool) -> Self {
        Self {
            view,
            site,
            named,
            evict,
            plan: Plan::default(),
            seen: BTreeMap::new(),
            groups: BTreeMap::new(),
            trials: 0,
        }
    }

    fn is_named(&self, finalizer: &str) -> bool {
        self.named.iter().any(|name| name == finalizer)
    }

    fn terminating_for(&self, object: &Object) -> SignedDuration {
        object.time("metadata.deletionTimestamp").map_or(SignedDuration::ZERO, |since| self.view.since(since))
    }

    /// Whether it is too soon to call it stuck. A Pod's time starts only when its grace period ends.
    fn is_early(&self, object: &'a Object, awaited: impl Iterator<Item = &'a Object>) -> bool {
        let pods = awaited.filter(|it| it.kind == POD && it.is_terminating());
        pods.chain([object]).any(|it| self.terminating_for(it) < PATIENCE)
    }

    /// Visits an object once, so that shared causes and cycles of owners give one finding.
    fn once(&mut self, object: &Object, visit: impl FnOnce(&mut Self) -> Option<String>) -> Vec<String> {
        if !self.seen.contains_key(object.uid()) {
            self.seen.insert(object.uid().to_owned(), Vec::new());
            let found = visit(self);
            self.seen.insert(object.uid().to_owned(), found.into_iter().collect());
        }
        self.seen[object.uid()].clone()
    }

    /// Plans what it takes for the object to go, and returns its findings. Only with `may_delete`
    /// is anything deleted that is not being deleted already.
    pub fn explain(&mut self, object: &'a Object, may_delete: bool) -> Vec<String> {
        self.once(object, |walk| match (object.is_terminating(), object.kind == NAMESPACE) {
            (false, _) if !may_delete => None,
            (false, true) => {
                walk.delete_namespace(object);
                None
            }
            (true, true)
                if !object.items("spec.finalizers").is_empty()
                    && !object.finalizers().iter().any(|name| walk.is_named(name)) =>
            {
                walk.stuck_namespace(object, may_delete)
            }
            _ => walk.held(object, may_delete),
        })
    }

    /// Such a Pod may be finishing its work, or hang in its `preStop` hook for hours.
    fn note_a_long_grace_period(&self, object: &Object) {
        // A Pod's deletion timestamp is when its grace period ends.
        let Some((deleted, due)) = object.deleted().zip(object.time("metadata.deletionTimestamp")) else {
            return;
        };
        let (spent, left) = (self.view.since(deleted), -self.view.since(due));
        if left > PATIENCE && spent > PATIENCE && !self.view.is_scan() {
            self.view.cannot_see(
                format!("tell whether {object} is still shutting down"),
                format!("it has taken {}, and may take {} more. Read its log", age(spent), age(left)),
            );
        }
    }

    fn holds(&self, object: &'a Object) -> Holds<'a> {
        let mut holds = Holds::default();
        for name in object.finalizers() {
            if let Some(wait) = waits::of(self.view, object, name) {
                holds.own.push((name, wait));
                continue;
            }
            let mut owner = owner::find(self.view, object, name, Logs::Cluster);
            let mut sync = None;
            if hook::is_own_finalizer(self.site, object, name) {
                let reads = self.view.track();
                sync = hook::sync_that_wants(self.view, object);
                if sync.is_none()
                    && let Some(keeper) = hook::keeper(self.view, object)
                {
                    if owner::runs(keeper) {
                        sync = Some(hook::as_a_keeper(keeper));
                    } else if matches!(owner, Owner::NotFound) {
                        owner = Owner::Down(keeper);
                    }
                }
                if sync.is_none() && !reads.unanswered().is_empty() {
                    sync = Some(Owner::Unknown.describe());
                }
            }
            let added = owner::added_by(object, name)
                .map_or(String::new(), |manager| format!(", added by {manager}"));
            holds.foreign.push(Foreign {
                name,
                evidence: format!("{name}{added}: {}", sync.clone().unwrap_or_else(|| owner.describe())),
                attended: matches!(owner, Owner::Alive(_) | Owner::Outside(_)) || sync.is_some(),
                abandoned: matches!(owner, Owner::NotFound) && sync.is_none(),
                controller: if let Owner::Alive(workload) = owner { Some(workload) } else { None },
            });
        }
        holds
    }

    /// Explains the objects that Kubernetes' own finalizers wait for, and returns their findings.
    fn awaited(&mut self, object: &'a Object, holds: &Holds<'a>, may_delete: bool) -> Vec<String> {
        let mut causes = Vec::new();
        for (name, wait) in &holds.own {
            let (going, staying): (Vec<&Object>, Vec<&Object>) =
                wait.on.iter().flatten().partition(|each| each.is_terminating());
            for each in going {
                causes.extend(self.explain(each, may_delete && each.kind == CLAIM));
            }
            if *name == waits::CLAIM_PROTECTION && !staying.is_empty() {
                causes.push(self.release(object, &staying, may_delete));
            } else if *name != "foregroundDeletion" {
                // The collector deletes dependents itself; nothing deletes a volume's claim.
                for claim in staying.into_iter().filter(|each| each.kind == CLAIM) {
                    causes.extend(self.explain(claim, may_delete));
                }
            }
        }
        causes
    }

    /// What stops one finalizer from being removed usually stops its own controller too.
    fn obstacle(&mut self, object: &'a Object, holds: &Holds<'a>) -> Option<Obstacle<'a>> {
        self.trials += 1;
        if self.trials > MOST_TRIALS {
            return None;
        }
        let mut tried = object.finalizers();
        tried.retain(|name| self.is_named(name));
        if tried.is_empty() {
            let own = if object.is_terminating() { object.finalizers().first().copied() } else { None };
            tried.extend(holds.foreign.first().map(|finalizer| finalizer.name).or(own));
        }
        tried.into_iter().find_map(|name| removal::obstacle(self.view, object, name))
    }

    fn held(&mut self, object: &'a Object, may_delete: bool) -> Option<String> {
        let holds = self.holds(object);
        let named = self.named_causes(object, &holds);
        let work = self.own_work(object, &holds, object.is_terminating() && !named.is_empty());
        // What would refuse the object's own step.
        let mut gates = if object.is_terminating() { Vec::new() } else { named.clone() };
        let causes = self.awaited(object, &holds, may_delete);
        let mut obstacle = self.obstacle(object, &holds);
        // A webhook that is down is to be restored, and not narrowed like one that objects.
        if let Some(Obstacle { evidence, .. }) = &obstacle
            && (webhook::failed_call(evidence).is_some() || evidence.contains("conversion webhook"))
        {
            let down = self.report(named::causes_in(self.view, evidence));
            if !down.is_empty() {
                obstacle = None;
            }
            gates.extend(down);
        }
        let is_obstructed = obstacle.is_some() || !gates.is_empty() || !named.is_empty();
        let in_the_way = holds.own.iter().find_map(|(_, wait)| {
            wait.on.as_ref()?.iter().find(|each| each.kind == CLAIM && !each.is_terminating())
        });
        let group = match &work {
            Some(work)
                if holds.own.is_empty()
                    && object.is_terminating()
                    && !is_obstructed
                    && !self.is_costly_hook(object, work) =>
            {
                Some(group_of(object, &holds, work))
            }
            _ => None,
        };
        if let Some(id) = group.as_ref().and_then(|group| self.groups.get(group)).cloned() {
            self.join_group(&id, object, work?);
            return Some(id);
        }
        if work.is_none()
            && causes.is_empty()
            && !is_obstructed
            && in_the_way.is_none()
            && self.is_early(object, holds.own.iter().flat_map(|(_, wait)| wait.on.iter().flatten().copied()))
        {
            let state = holds
                .foreign
                .iter()
                .map(|it| &it.evidence)
                .chain(holds.own.iter().map(|(_, wait)| &wait.evidence))
                .next();
            let state = state.map_or("it is shutting down", String::as_str);
            self.note_a_long_grace_period(object);
            for controller in holds.foreign.iter().filter_map(|hold| hold.controller) {
                owner::note_its_failures(self.view, controller, object);
            }
            self.plan.leave_alone(object.reference(), format!("its deletion is under way; {state}"));
            return None;
        }

        let summary = if object.is_terminating() {
            format!("{object} has been terminating for {}", age(self.terminating_for(object)))
        } else {
            format!("{object} is to be deleted")
        };
        let evidence = holds
            .foreign
            .iter()
            .map(|it| it.evidence.clone())
            .chain(holds.own.iter().map(|(_, wait)| wait.evidence.clone()));
        let waits_only = work.is_none() && (!causes.is_empty() || is_obstructed);
        let finding = Finding::new(
            if waits_only { Severity::Symptom } else { Severity::Fault },
            CHECK,
            object.reference(),
            summary,
        )
        .evidence(evidence);
        let id = match work {
            None if waits_only => self.plan.find(finding),
            work => {
                let step = self.step(
                    object,
                    &holds,
                    work.unwrap_or_else(|| work::by_hand(object, &holds, in_the_way.copied())),
                );
                self.plan.repair(finding, step)
            }
        };
        for cause in &causes {
            self.plan.blocks(cause, &id);
            // Pods go only once the claim is being deleted, or their controllers would mount it again.
            self.plan.sequence(&id, cause);
        }
        if !causes.is_empty() && holds.foreign.is_empty() {
            self.plan.final_checks.push(object.gone());
        }
        if let Some(obstacle) = obstacle {
            obstacle.plan(&mut self.plan, &id);
        }
        for cause in named.iter().chain(&gates) {
            self.plan.blocks(cause, &id);
        }
        for gate in &gates {
            self.plan.sequence(gate, &id);
        }
        if let Some(group) = group {
            self.groups.insert(group, id.clone());
        }
        Some(id)
    }

    /// A hook that is not known to go without loss is confirmed by its own name.
    fn is_costly_hook(&self, object: &Object, work: &Work) -> bool {
        object.finalizers().iter().any(|name| hook::is_own_finalizer(self.site, object, name))
            && work.changes().iter().any(|change| change.risk == Risk::Destructive)
    }

    /// Adds an object to the finding and the step of others that have the same cause.
    fn join_group(&mut self, id: &str, object: &Object, mut work: Work) {
        let (Some(finding), Some(step)) = (
            self.plan.findings.iter_mut().find(|it| it.id == id),
            self.plan.steps.iter_mut().find(|it| it.id == id),
        ) else {
            return;
        };
        if finding.objects.is_empty() {
            finding.objects.push(finding.object.clone());
        }
        finding.objects.push(object.reference());
        let many = count(finding.objects.len(), &format!("{} object", object.kind.name));
        finding.summary = format!(
            "{many} are stuck terminating: {}",
            crate::words::sample(finding.objects.iter().map(|each| &each.name))
        );
        step.title = format!("Remove a finalizer from {many}");
        step.objects.clone_from(&finding.objects);
        for (change, more) in step.work.changes_mut().into_iter().zip(work.changes_mut()) {
            change.actions.append(&mut more.actions);
            change.verify.append(&mut more.verify);
            more.notes.retain(|note| !change.notes.contains(note));
            change.notes.append(&mut more.notes);
        }
    }
}

/// Objects share a step only if it has the same grounds, risk and doubts for each.
fn group_of(object: &Object, holds: &Holds, work: &Work) -> String {
    let evidence: Vec<_> = holds.foreign.iter().map(|finalizer| &finalizer.evidence).collect();
    let risks: Vec<_> = work.changes().iter().map(|change| change.risk).collect();
    let doubts = if let Work::Open(decision) = work { Some(&decision.doubts) } else { None };
    format!("{:?}", (&object.kind, object.namespace(), evidence, risks, doubts))
}
