//! What is reported and planned for a budget that pins Nodes.

use serde_json::Value;

use super::answers::Answers;
use super::causes::{self, ARITHMETIC, OVERLAP, Verdict};
use super::{Budget, CHECK, draining, relax};
use crate::checks::managers::to_last;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::checks::{Scene, rollback};
use crate::error::Result;
use crate::plan::{Finding, Plan, Step, Work};
use crate::systems::kubernetes::{Json, budget};
use crate::words::{join, sample};

/// Returns the cause, or `None` if the budget is only doing its work.
pub fn plan<'a>(
    scene: &Scene<'a>,
    budget: &Budget<'a>,
    plan: &mut Plan,
    answers: &mut Answers,
) -> Result<Option<&'static str>> {
    let object = budget.object;
    if let Some(rival) = budget.rivals.first() {
        // The pair has one finding.
        let pair = [object.reference(), rival.reference()];
        if plan.findings.iter().any(|finding| pair.iter().all(|each| finding.objects.contains(each))) {
            return Ok(Some(OVERLAP));
        }
    }
    let Some(Verdict { cause, finding, mut options, is_founded, doubts, sequel }) =
        causes::find(scene, budget)
    else {
        plan.leave_alone(
            object.reference(),
            "it allows no disruption while Pods are being replaced, which is its job",
        );
        return Ok(None);
    };
    if let Some(owner) = object.controller()
        && cause == ARITHMETIC
    {
        return Ok(held_by_operator(scene, budget, owner, plan).then_some(cause));
    }
    if cause != OVERLAP {
        options.push(relax::delete(object, "delete"));
    }
    let values = join(options.iter().map(|option| &option.value), "|");
    let mut repair = Repair::new(Motive::Failure, format!("How should {object} be repaired?"))
        .flag("--repair [PDB=]HOW")
        .doubts(doubts);
    let mut outlines = Vec::new();
    for (at, option) in options.into_iter().enumerate() {
        let target = option.change.writes().next().map(|write| write.target.clone());
        outlines.push((option.value.clone(), option.label.clone(), target));
        repair = option.add_to(repair, if at == 0 && is_founded { Basis::Measured } else { Basis::Guess });
    }
    let answer = answers.take(object)?;
    let repair = repair.answer(answer.as_deref())?;
    let picked = outlines.iter().find(|(value, ..)| Some(value.as_str()) == repair.settled());
    let mut work = repair.decide();
    let mut title = format!("Free the Nodes that {} pins", object.name());
    if let Some((_, label, _)) = picked {
        if answer.is_none() {
            answers.check_names()?;
        }
        title.clone_from(label);
        for change in work.changes_mut() {
            change.notes.push(format!("The choices, from the gentlest on: `--repair {values}`."));
        }
    }
    let (likely, _, target) = picked.unwrap_or(&outlines[0]);
    let written = target.as_ref().and_then(|target| scene.view.get(target).flatten());
    let mut step = Step::new(CHECK, object.reference(), format!("{title}, in {}", scene.namespace), work);
    step.sets_in_motion.push("An autoscaler or a waiting drain may start to evict its Pods at once.".into());
    let lasting = written.and_then(|written| to_last(written, &["spec"], "make the same change"));
    let id = plan.repair(finding, step.lasting(lasting));
    if likely == rollback::VALUE {
        rollback::follow(plan, &id, sequel);
    }
    Ok(Some(cause))
}

/// An operator's budget is never loosened. It is a fault all the same while a drain waits for it.
fn held_by_operator(scene: &Scene, budget: &Budget, owner: &Value, plan: &mut Plan) -> bool {
    let object = budget.object;
    let owner = format!("{} {}", owner.text("kind"), owner.text("name"));
    let nodes = draining(scene, budget);
    if nodes.is_empty() {
        let reason = format!("{owner} controls it and means it to hold its Pods; a drain goes through that");
        plan.leave_alone(object.reference(), reason);
        return false;
    }
    let held = budget
        .pods
        .iter()
        .filter(|pod| budget::applies_to(pod) && nodes.contains(&pod.text("spec.nodeName")));
    let pods = sample(held.map(|pod| pod.name()));
    let nodes = sample(nodes);
    let summary =
        format!("{object} in {} keeps {pods} on Node {nodes}, which is being drained", scene.namespace);
    let advice = format!(
        "Have {owner} move the role to a Pod on another Node: a switchover. The drain then goes on. Do not loosen \
         the budget: its operator would put it back, and an eviction is an unplanned failover."
    );
    let finding = Finding::fault(CHECK, object.reference(), summary)
        .evidence([format!("{owner} controls it, and with {} it allows no eviction", budget.rule())])
        .advice(advice.clone());
    let title = format!("Switch over from {pods}, in {}", scene.namespace);
    plan.repair(finding, Step::new(CHECK, object.reference(), title, Work::Manual(advice)));
    true
}
