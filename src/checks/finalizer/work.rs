//! What is done to a held object itself: its delete, the removal of a finalizer, or neither.

use super::waits::{self, Wait};
use super::{CHECK, Holds, PATIENCE, Walk, removal};
use crate::checks::blast::Reach;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::checks::{hook, managers};
use crate::plan::{Change, Condition, Risk, Step, Work};
use crate::systems::kubernetes::conditions::running_pods;
use crate::systems::kubernetes::kinds::{CLAIM, DEFINITION, JOB, NAMESPACE, POD, VOLUME};
use crate::systems::kubernetes::workload::job_is_finished;
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{count, join, sample};

impl<'a> Walk<'a> {
    /// The delete and the removals that concern the object itself, if it needs any. While it `has_cause`
    /// elsewhere, a finalizer is removed only on request.
    pub(super) fn own_work(&self, object: &'a Object, holds: &Holds, has_cause: bool) -> Option<Work> {
        // One of Kubernetes' own goes only on request, and only if it is seen to wait for no object.
        let idle = holds
            .own
            .iter()
            .filter(|(_, wait)| wait.on.as_ref().is_some_and(Vec::is_empty))
            .map(|(name, _)| *name);
        let foreign = holds.foreign.iter().map(|finalizer| finalizer.name);
        let named: Vec<&str> = foreign.chain(idle).filter(|name| self.is_named(name)).collect();
        if !named.is_empty() {
            let change = self.change(object, holds, &named);
            let repair = Repair::new(Motive::Requested, "Remove the finalizer?");
            return Some(repair.option(named.join(","), "as you asked", change, Basis::Operator).decide());
        }
        let is_patient = holds.foreign.iter().all(|finalizer| finalizer.attended)
            && self.terminating_for(object) < PATIENCE;
        if holds.foreign.is_empty() || is_patient || has_cause {
            let delete = || {
                Repair::only(Motive::Requested, self.change(object, holds, &[]), Basis::Reference).decide()
            };
            return (!object.is_terminating()).then(delete);
        }

        let motive = if object.is_terminating() { Motive::Failure } else { Motive::Requested };
        let mut repair = Repair::new(motive, "Remove a finalizer, and skip the clean-up that it stands for?")
            .flag("--finalizer NAME");
        for finalizer in &holds.foreign {
            let label = if finalizer.abandoned {
                "nothing will remove it"
            } else {
                "remove it, though to get its controller to finish is better"
            };
            let basis =
                if finalizer.abandoned && holds.foreign.len() == 1 { Basis::Measured } else { Basis::Guess };
            repair =
                repair.option(finalizer.name, label, self.change(object, holds, &[finalizer.name]), basis);
        }
        // A backup product outside the cluster may be taking its last snapshot.
        if object.kind == CLAIM && self.terminating_for(object) < PATIENCE && !self.fate_of_data(object).1 {
            repair = repair
                .doubt("Its data would go, and a controller outside the cluster may still be at work on it.");
        }
        Some(repair.decide())
    }

    /// Whether it is a Job or a Pod that has nothing left to do, and loses only a hook's finalizers.
    fn is_spent(&self, object: &Object, strip: &[&str]) -> bool {
        if object.kind == POD {
            return pod::is_finished(object) && object.finalizers().is_empty();
        }
        let is_hooks = |name: &&str| hook::is_own_finalizer(self.site, object, name);
        let is_over = if object.is_terminating() {
            strip.iter().all(is_hooks)
        } else {
            object.finalizers().iter().all(is_hooks)
                && (job_is_finished(object) || !object.finalizers().is_empty())
        };
        object.kind == JOB && is_over && running_pods(self.view, object) == Some(0)
    }

    /// Why the end of a spent Job or Pod would still lose something.
    fn losses(&self, object: &'a Object) -> Vec<String> {
        let reads = self.view.track();
        let reach = Reach::of(self.view, object, object.finalizers().contains(&"orphan"));
        let data = removal::data_at_stake(self.view, object).unwrap_or_default();
        let mut others = Vec::new();
        for gone in &reach.gone[1..] {
            let is_its_pod = object.kind == JOB
                && gone.object.kind == POD
                && gone.object.controller().is_some_and(|owner| owner["uid"] == object.uid());
            // A volume goes only with its claim, which is named already.
            if !is_its_pod && gone.object.kind != VOLUME && !data.contains(&gone.object.reference()) {
                others.push(gone.object);
            }
        }
        let mut notes = Vec::from_iter(removal::data_note(&data));
        if !others.is_empty() {
            notes.push(format!("This also deletes {}.", sample(others)));
        }
        if !reads.unanswered().is_empty() {
            notes.push("Not all that goes with it could be read.".into());
        }
        notes
    }

    fn change(&self, object: &'a Object, holds: &Holds, strip: &[&str]) -> Change {
        let mut notes = Vec::new();
        for name in strip.iter().filter(|name| !hook::is_own_finalizer(self.site, object, name)) {
            notes.push(format!("Whatever {name} guards, in the cluster or outside it, is not cleaned up."));
        }
        let is_spent = self.is_spent(object, strip);
        let losses = if is_spent {
            self.losses(object)
        } else if object.kind == CLAIM {
            vec![self.fate_of_data(object).0]
        } else {
            // It is destructive in any case, so this only adds the names.
            let mut data =
                self.view.optionally(|| removal::data_at_stake(self.view, object)).unwrap_or_default();
            data.retain(|holder| *holder != object.reference());
            removal::data_note(&data).into_iter().collect()
        };
        let risk = if is_spent && losses.is_empty() { Risk::OneWay } else { Risk::Destructive };
        notes.extend(losses);
        if object.kind == POD && pod::is_active(object) {
            notes.push("A delete ignores disruption budgets, and a Job counts it as a failure.".into());
        }
        // The API server adds its clean-up finalizer only once the definition is being deleted.
        let mut may_hang = false;
        if object.kind == DEFINITION && !object.is_terminating() {
            let instances = waits::instances(self.view, object);
            notes.push(match &instances {
                Some(all) if all.is_empty() => "There is no object of this kind.".to_owned(),
                Some(all) => format!(
                    "This deletes {} of this kind, in every namespace: {}.",
                    count(all.len(), "object"),
                    sample(all)
                ),
                None => "This deletes every object of this kind, in every namespace.".to_owned(),
            });
            may_hang = instances.is_none_or(|all| all.iter().any(|each| !each.finalizers().is_empty()));
        }
        let staying: Vec<&str> = holds
            .foreign
            .iter()
            .map(|finalizer| finalizer.name)
            .filter(|name| !strip.contains(name))
            .collect();
        if !staying.is_empty() {
            notes.push(format!("Left to their controllers: {}.", join(&staying, ", ")));
        }

        let clear =
            |(name, wait): &(&str, Wait)| strip.contains(name) || wait.on.as_ref().is_some_and(Vec::is_empty);
        let goes = holds.own.iter().all(clear)
            && (staying.is_empty() || strip.is_empty())
            && object.kind != NAMESPACE
            && !may_hang;
        let guards = if object.is_terminating() { Vec::new() } else { vec![object.field(&["spec"])] };
        let stays_idle = (is_spent && object.kind == JOB && !object.is_terminating())
            .then(|| Condition::Idle(object.address()));
        removal::change(object, risk, strip, &guards, goes).notes(notes).requires(stays_idle)
    }

    pub(super) fn step(&self, object: &Object, holds: &Holds, work: Work) -> Step {
        let strips = |change: &&Change| change.writes().count() > usize::from(!object.is_terminating());
        let (title, why) = match (object.is_terminating(), work.changes().iter().any(strips)) {
            (true, true) => (
                format!("Remove a finalizer from {object}"),
                "Only the entry shown is removed; any other stays.",
            ),
            (true, false) => {
                (format!("Let {object} go"), "What it waits for is not something that this runbook changes.")
            }
            (false, true) => (
                format!("Delete {object}, then remove a finalizer"),
                "You named it. Once it is being deleted, it cannot regain the finalizer.",
            ),
            (false, false) => (format!("Delete {object}"), "You named it, or it is bound to what you named."),
        };
        let recreated =
            (!object.is_terminating()).then(|| managers::to_last(object, &["spec"], "remove it")).flatten();
        let lacking = self.named.iter().filter(|name| {
            holds
                .own
                .iter()
                .any(|(own, wait)| own == name && wait.on.as_ref().is_none_or(|on| !on.is_empty()))
        });
        Step::new(CHECK, object.reference(), title, work)
            .why([why.to_owned()])
            .why(lacking.map(|name| {
                format!("{name} is not removed: it goes by itself once what it waits for is gone.")
            }))
            .lasting(recreated)
    }
}

pub(super) fn by_hand(object: &Object, holds: &Holds, claim: Option<&Object>) -> Work {
    Work::Manual(match (claim, holds.own.first()) {
        (Some(claim), _) => {
            let namespace = claim.namespace().unwrap_or_default();
            format!(
                "Delete the claim if its data may go: `triage finalizer pvc/{} -n {namespace}`",
                claim.name()
            )
        }
        (None, Some((_, wait))) => wait.otherwise.to_owned(),
        (None, None) if object.kind == POD => {
            format!(
                "It has no finalizer: the kubelet on {} has not confirmed that it stopped. Its log says why.",
                object.text("spec.nodeName")
            )
        }
        (None, None) => "It has no finalizer, so its API server has yet to remove it.".to_owned(),
    })
}
