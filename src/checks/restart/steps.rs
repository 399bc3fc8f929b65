//! The finding for a workload's stale Pods, and the steps that replace them.

use super::release::Release;
use super::survey::{Survey, missing_input};
use super::suspects::Suspect;
use super::{Options, doubts, replace};
use crate::checks::repair::{Basis, Motive, Repair};
use crate::checks::{Scene, caution, replaceable};
use crate::plan::{Finding, Op, Plan, Step, Work};
use crate::systems::kubernetes::kinds::{DISRUPTION_BUDGET, POD};
use crate::systems::kubernetes::workload::Workload;
use crate::systems::kubernetes::{Object, pod};
use crate::words::{count, sample};

/// `against` holds what the readers of the victims' sources say about those.
pub fn plan<'a>(
    scene: &Scene<'a>,
    plan: &mut Plan,
    survey: &Survey<'_, 'a>,
    against: &[&Suspect],
    options: &Options,
) {
    let workload = &survey.case.workload;
    let id = &workload.id;
    let release = Release::of(scene.view, workload.top);
    let readable = release.as_ref().and_then(|release| release.as_ref().ok());
    let doubts = doubts::of(scene, survey, release.as_ref(), against, options);
    let confirmed = survey.differences().filter_map(|(_, difference)| readable?.confirms(difference));
    let mut finding = Finding::fault("restart", id.clone(), summary(survey))
        .objects(survey.victims.iter().map(|pod| pod.reference()))
        .evidence(survey.evidence())
        .evidence(confirmed)
        .evidence(doubts.clone())
        .evidence(readable.map(|release| release.report(plan)).unwrap_or_default());

    // Each read from here on could show why a Pod must not go, or why it would not come back.
    let reads = scene.view.track();
    let by_hand = by_hand(workload)
        .or_else(|| missing_input(scene.view, scene.namespace, workload.spec()))
        .or_else(|| replace::hindrance(scene, survey.case, &survey.victims))
        .or_else(|| if options.trust_config { None } else { trial_under_way(survey, against) });
    if let Some(instructions) = by_hand {
        let step = Step::new("restart", id.clone(), format!("Restart {id}"), Work::Manual(instructions));
        plan.repair(finding, step);
        return;
    }
    let budgets = scene.list(DISRUPTION_BUDGET).unwrap_or_default();
    let schedule = replace::schedule(&survey.victims, budgets, options.batch);
    let at_work = survey.victims.iter().find(|pod| pod::is_ready(pod));
    let obstacles =
        at_work.map(|pod| replaceable::may_not_start(scene, survey.case, pod)).unwrap_or_default();

    let doubts: Vec<String> = doubts.into_iter().map(|doubt| doubt + ".").collect();
    let in_doubt = !doubts.is_empty() && !options.trust_config;
    // The runbook's flags speak for the configuration and the budget, and not for what was not read.
    let is_all_read = reads.unanswered().is_empty();
    let repair = |question: &str, flag: &str| {
        Repair::new(Motive::Failure, question)
            .flag(if is_all_read { flag } else { "" })
            .doubts(if in_doubt { doubts.clone() } else { Vec::new() })
            .rests_on(&reads)
    };
    let step = |title: String, batches: &[Vec<&Object>], work: Work| {
        let pace = format!(
            "{} at a time at most, each followed by its replacement; the first that fails ends the run.",
            count(options.batch, "Pod")
        );
        let advice = survey.differences().find_map(|(_, difference)| readable?.restore_advice(difference));
        // The decision itself shows the doubts that are still open.
        let shown = if in_doubt { Vec::from_iter(advice) } else { doubts.clone() };
        Step::new("restart", id.clone(), title, work)
            .objects(batches.iter().flatten().map(|pod| pod.reference()))
            .why(shown)
            .why([pace])
    };

    let mut steps = Vec::new();
    if !schedule.batches.is_empty() {
        let mut change = replace::change(survey, &schedule.batches, &Op::Evict);
        // No Pod has yet worked with the configuration, so the outage may last.
        let is_asked_for = options.trust_config || !options.focus.names.is_empty();
        let outage = (replace::takes_it_down(workload, &schedule.batches)
            && !is_asked_for
            && !doubts::complains(scene, survey))
        .then(|| replace::TAKES_IT_DOWN.to_owned());
        change.notes.retain(|note| outage.as_ref() != Some(note));
        let mut losses = caution::losses(&schedule.batches.concat());
        losses.extend(obstacles);
        let question = if in_doubt && losses.is_empty() {
            "Is the current configuration the right one, and may these Pods go?"
        } else {
            "Replace them all the same?"
        };
        let work = repair(question, if losses.is_empty() { "--trust-config" } else { "" })
            .doubts(losses)
            .doubts(outage)
            .option("replace", "give these Pods the current configuration", change, Basis::Measured)
            .decide();
        let title = format!("Replace {} of {id}", count(schedule.batches.concat().len(), "Pod"));
        steps.push(step(title, &schedule.batches, work));
    }
    if let Some((_, reason)) = schedule.blocked.first() {
        let pods: Vec<&Object> = schedule.blocked.iter().map(|(pod, _)| *pod).collect();
        let batches: Vec<Vec<&Object>> = pods.chunks(options.batch).map(<[_]>::to_vec).collect();
        let cost = if pods.iter().any(|pod| pod::is_ready(pod)) {
            "some are Ready, so the workload dips below its budget"
        } else {
            "none is Ready, so no capacity is lost"
        };
        let change = replace::change(survey, &batches, &Op::DELETE)
            .notes([format!("This bypasses the budget: {cost}.")]);
        let flag = if in_doubt { "--trust-config --delete-blocked" } else { "--delete-blocked" };
        let work = repair("Delete them without an eviction?", flag)
            .option("delete", cost, change, Basis::Guess)
            .confirmed(options.delete_blocked && !in_doubt && is_all_read)
            .decide();
        let title = format!("Replace {} of {id} that a disruption budget protects", count(pods.len(), "Pod"));
        let mut blocked = step(title, &batches, work);
        blocked.why.insert(0, format!("Eviction would be refused: {reason}."));
        if steps.is_empty() {
            finding = finding.evidence([reason.clone()]);
        }
        steps.push(blocked);
    }
    let first = plan.repair(finding, steps.remove(0));
    for later in steps {
        let later = plan.add_step(later);
        plan.sequence(&first, &later);
    }
}

fn summary(survey: &Survey) -> String {
    let id = &survey.case.workload.id;
    if id.kind == POD.name {
        return format!("{id} disagrees with its configuration");
    }
    let mut differences = survey.differences().map(|(_, difference)| difference).peekable();
    let only_files = differences.peek().is_some() && differences.all(|difference| difference.is_file());
    let what = if only_files { "file" } else { "environment" };
    format!("{id}: {} of {} with a stale {what}", survey.victims.len(), count(survey.verdicts.len(), "Pod"))
}

/// No Pod that works is given up while another is about to show whether the current value does.
fn trial_under_way(survey: &Survey, against: &[&Suspect]) -> Option<String> {
    let suspect = against.iter().find(|suspect| !suspect.untested.is_empty())?;
    survey.victims.iter().any(|pod| pod::is_ready(pod)).then(|| {
        format!(
            "Wait until {} is Ready, and run this again: it is starting with the current {}, which is not yet known to work.",
            sample(&suspect.untested),
            suspect.source
        )
    })
}

fn by_hand(workload: &Workload) -> Option<String> {
    let instructions = if workload.top.kind == POD && workload.top.controller().is_none() {
        "Nothing would create this Pod again, so it is never deleted. Recreate it from its manifest."
    } else if workload.top.kind == POD {
        "Its controller is of a kind whose replacements cannot be verified. Restart it through that controller."
    } else if workload.is_job() {
        "A Job counts a lost Pod as a failure and starts the work over. Delete it yourself if that is acceptable."
    } else {
        return None;
    };
    Some(instructions.to_owned())
}
