//! What a watch shows: fields that go back and forth, and objects that are written without end.

use std::collections::{BTreeMap, BTreeSet};

use super::{Survey, WORKLOADS, report};
use crate::error::Result;
use crate::plan::{Address, Finding, Plan};
use crate::systems::kubernetes::kinds::LEASE;
use crate::systems::kubernetes::watch::{Seen, Undoing};
use crate::words::{count, join, sample, seconds};

/// Fewer writes than this are no loop, however short the watch.
const FEWEST: usize = 8;

pub(super) fn check(survey: &Survey, plan: &mut Plan) -> Result<()> {
    let Some((watched, length)) = survey.watched else { return Ok(()) };
    let mut fights = BTreeMap::<&Address, Vec<Undoing>>::new();
    // Candidates for a Lease take it from each other by design.
    for undoing in watched.undoings().into_iter().filter(|it| it.object.kind != LEASE) {
        fights.entry(undoing.object).or_default().push(undoing);
    }
    let view = survey.scene.view;
    fights.retain(|object, all| {
        let is_repeated = all.iter().map(|undoing| undoing.times.len()).sum::<usize>() > 1;
        if !is_repeated && !view.is_scan() {
            let reason = format!(
                "one write was undone in {}; a longer `--watch` shows if it goes on",
                seconds(length)
            );
            view.cannot_see(format!("tell whether writers fight over {object}"), reason);
        }
        is_repeated
    });
    for (object, all) in &fights {
        let sides: BTreeSet<&str> =
            all.iter().flat_map(|it| it.victims.iter().copied().chain(it.manager)).collect();
        let fields: BTreeSet<_> = all.iter().flat_map(|it| &it.fields).collect();
        let undone: usize = all.iter().map(|it| it.times.len()).sum();
        let command = format!(
            "triage writers {}/{} -n {} --watch 1m",
            object.kind.argument(),
            object.name,
            survey.scene.namespace
        );
        // A delete names no manager, and no field.
        let rival = if sides.len() < 2 { " and another writer" } else { "" };
        let summary = format!("{}{rival} fight over {object}", join(sides, " and "));
        let fields = sample(fields);
        let what = if fields.is_empty() { "the whole object" } else { &fields };
        let finding = Finding::fault("fight", object.reference(), summary).evidence([format!(
            "{} undone in {}, to {what}",
            count(undone, "write"),
            seconds(length)
        )]);
        report(
            plan,
            finding
                .advice(format!("Leave the field to one of them. `{command}` finds and pauses the other.")),
            None,
            survey.repairs,
        )?;
    }

    let mut writes = BTreeMap::<&Address, Vec<&Seen>>::new();
    // A workload's status changes with each of its Pods.
    let is_routine =
        |it: &&Seen| it.object.kind == LEASE || (it.fields.is_empty() && WORKLOADS.contains(&it.object.kind));
    for seen in watched.writes.iter().filter(|it| !is_routine(it) && !fights.contains_key(&it.object)) {
        writes.entry(&seen.object).or_default().push(seen);
    }
    for (object, all) in
        writes.into_iter().filter(|(_, all)| all.len() >= FEWEST && all.len() as u64 > length)
    {
        if all[all.len() - 1].at.duration_since(all[0].at).as_secs_f64() < length as f64 * 0.7 {
            continue;
        }
        let managers: BTreeSet<&str> = all.iter().filter_map(|it| it.manager.as_deref()).collect();
        let fields: BTreeSet<String> =
            all.iter().flat_map(|it| &it.fields).map(|it| it.path.to_string()).collect();
        let what = if fields.is_empty() { "its status".to_owned() } else { sample(fields) };
        let finding = Finding::fault("loop", object.reference(), format!("{object} is written {} times in {}", all.len(), seconds(length)))
            .evidence([format!("{} changes {what}", if managers.is_empty() { "someone".into() } else { join(managers, ", ") })])
            .advice("Its controller may be waking itself with its own write, such as a timestamp, or retrying with no back-off. Read its log.");
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}
