//! Bringing a corrected value to the Pods, and waiting for them.

use super::Planned;
use crate::checks::Scene;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::plan::{Action, Change, Condition, Op, Plan, Risk, Step, Work};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, DAEMON_SET, DEPLOYMENT, STATEFUL_SET};
use crate::systems::kubernetes::{Json, Object, pod};

pub fn consequence(top: &Object) -> String {
    match top.text("spec.strategy.type") {
        "Recreate" => format!("{top} stops all of its Pods before it starts new ones."),
        _ => format!("{top} rolls out new Pods."),
    }
}

/// Whether a change to its template replaces its Pods.
fn rolls(top: &Object) -> bool {
    [DEPLOYMENT, STATEFUL_SET, DAEMON_SET].contains(&top.kind)
        && !top.is("spec.paused")
        && top.text("spec.updateStrategy.type") != "OnDelete"
        && top.int("spec.updateStrategy.rollingUpdate.partition").unwrap_or(0) == 0
}

/// What `kubectl rollout restart` does, for a workload that it would restart.
pub fn restart(view: &View, top: &Object) -> Option<Change> {
    let mark = ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];
    let write = top.patch([top.edit(&mark, view.now().strftime("%FT%TZ").to_string())]);
    rolls(top).then(|| Change::new(Risk::OneWay, [write.transient()]).notes([consequence(top)]))
}

/// The work of a step that only carries on from a correction, and that runs only after it.
fn follow_up(change: Change) -> Work {
    Repair::only(Motive::Failure, change, Basis::Reference).decide()
}

/// Gives each workload its restart, if its configuration changes, and then the wait for its recovery.
pub(super) fn plan(scene: &Scene, plan: &mut Plan, planned: &[Planned]) {
    let mut order: Vec<usize> = Vec::new();
    for index in planned.iter().flat_map(|it| &it.cases) {
        order.extend((!order.contains(index)).then_some(index));
    }
    for index in order {
        let (case, own) =
            (&scene.cases[index], Vec::from_iter(planned.iter().filter(|it| it.cases.contains(&index))));
        let (top, id) = (case.workload.top, &case.workload.id);
        let touching = |test: &dyn Fn(&Object) -> bool| -> Vec<String> {
            own.iter()
                .filter(|it| it.touches.iter().flatten().any(|object| test(object)))
                .map(|it| it.id.clone())
                .collect()
        };
        if own.iter().all(|it| it.touches.is_none()) {
            continue;
        }
        let (edits, mut after) =
            (touching(&|it| it.uid() == top.uid()), Vec::from_iter(own.iter().map(|it| it.id.clone())));
        let is_read = |it: &Object| {
            it.kind == CONFIG_MAP
                && crate::systems::kubernetes::container::uses_config_map(case.workload.spec(), it.name())
        };
        let configs = touching(&is_read);
        let is_changed = !configs.is_empty() || !edits.is_empty();
        if is_changed && (!configs.is_empty() || !rolls(top)) && case.workload.active_pods().next().is_some()
        {
            let by_hand = || {
                Work::Manual(format!(
                    "{id} does not replace its Pods by itself. Delete them when you are ready."
                ))
            };
            let step = Step::new(
                "restart",
                id.clone(),
                format!("Restart {id}"),
                restart(scene.view, top).map_or_else(by_hand, follow_up),
            );
            let why = "Its running Pods have the old value, and may not read it again.".to_owned();
            // Where the old Pods go first, every known fault must be gone, or nothing may take their place.
            let stops_first = top.kind != DEPLOYMENT || top.text("spec.strategy.type") == "Recreate";
            let needed = if stops_first {
                after.clone()
            } else if configs.is_empty() {
                edits
            } else {
                configs
            };
            after.push(plan.add_step(Step { after: needed, ..step.why([why]) }));
        }
        if !rolls(top) {
            continue;
        }
        // A StatefulSet waits for ever for a Pod that is not Ready, also to replace it.
        let stuck = case
            .workload
            .active_pods()
            .filter(|it| is_changed && top.kind == STATEFUL_SET && !pod::is_ready(it));
        let evictions: Vec<_> = stuck.map(|it| it.write(Op::Evict)).collect();
        let mut change =
            Change::new(if evictions.is_empty() { Risk::Reversible } else { Risk::OneWay }, evictions);
        let mut awaited = vec![Condition::RolledOut(top.address())];
        awaited.extend(own.iter().flat_map(|it| it.effects.clone()));
        awaited.dedup();
        change.actions.extend(awaited.into_iter().map(Action::from));
        let is_well = case.failing.is_empty() && !case.is_waiting();
        let title = if is_well {
            format!("See that {id} works with the change")
        } else {
            format!("See {id} recover")
        };
        plan.add_step(Step { after, ..Step::new("recover", id.clone(), title, follow_up(change)) });
    }
}
