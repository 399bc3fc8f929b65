//! What a Deployment had in the revision whose Pods are still Ready.

use serde_json::Value;

use super::swap::Swapped;
use super::{Fix, Flaw};
use crate::checks::Scene;
use crate::checks::repair::Basis;
use crate::checks::scene::Case;
use crate::systems::kubernetes::kinds::{DEPLOYMENT, REPLICA_SET};
use crate::systems::kubernetes::{Json, Object, container, pod, references};

pub struct Earlier<'a> {
    top: &'a Object,
    set: &'a Object,
}

impl<'a> Earlier<'a> {
    pub fn of(scene: &Scene<'a>, case: &Case<'a>) -> Option<Self> {
        let workload = &case.workload;
        if workload.top.kind != DEPLOYMENT {
            return None;
        }
        let working = workload.active_pods().filter(|pod| pod::is_ready(pod) && !workload.has_made(pod));
        let owner = working.max_by_key(|pod| pod.created())?.controller()?;
        let set = scene.list(REPLICA_SET)?.iter().find(|set| owner["uid"] == set.uid())?;
        Some(Self { top: workload.top, set })
    }

    /// What it had at a pointer into the Deployment. A named item of a list is followed by its name.
    pub fn value(&self, pointer: &str) -> Option<&'a Value> {
        let mut now = &self.top.json;
        let mut then = &self.set.json;
        for key in pointer.split('/').skip(1) {
            let step = format!("/{key}");
            now = now.pointer(&step)?;
            then = match (then.as_array(), now.opt("name")) {
                (Some(items), Some(name)) => items.iter().find(|item| item["name"] == name)?,
                _ => then.pointer(&step)?,
            };
        }
        Some(then)
    }

    /// A value that worked for another image says nothing about this one.
    pub fn has_same_images(&self) -> bool {
        let images = |object: &'a Object| -> Vec<&'a str> {
            container::all(references::spec(object)).map(|each| each.text("image")).collect()
        };
        images(self.top) == images(self.set)
    }

    /// Whether the Pods would be set up as they were. Half of an old address with half of a new one has never worked.
    fn has_same_settings(&self, fix: &Fix<'a>) -> bool {
        let settings = |workload: &Value| -> Vec<Value> {
            let containers = container::all(workload.at("spec.template.spec"));
            containers
                .flat_map(|each| ["env", "envFrom", "command", "args"].map(|key| each[key].clone()))
                .collect()
        };
        settings(&Swapped::of(&fix.swaps).applied(self.top)) == settings(self.set)
    }

    fn is_restored_by(&self, fix: &Fix<'a>) -> bool {
        let fixed = Swapped::of(&fix.swaps).applied(self.top);
        fix.swaps.iter().all(|swap| {
            swap.object.uid() == self.top.uid()
                && self.value(&swap.pointer).is_some_and(|then| fixed.pointer(&swap.pointer) == Some(then))
        })
    }
}

/// A fix that puts back what worked is preferred to every other.
pub(super) fn prefer<'a>(scene: &Scene<'a>, flaw: &mut Flaw<'a>) {
    let [case] = flaw.cases[..] else { return };
    let Some(earlier) = Earlier::of(scene, &scene.cases[case]) else { return };
    let Some(restoring) = flaw.fixes.iter().position(|fix| earlier.is_restored_by(fix)) else { return };
    let has_worked = earlier.has_same_images() && earlier.has_same_settings(&flaw.fixes[restoring]);
    for (at, fix) in flaw.fixes.iter_mut().enumerate() {
        if at != restoring {
            fix.basis = Basis::Guess;
        } else if has_worked {
            fix.basis = Basis::Earlier;
        }
    }
    if has_worked {
        let value = &flaw.fixes[restoring].value;
        flaw.finding.evidence.push(format!("{}, whose Pods are Ready, has {value} there", earlier.set));
    }
}
