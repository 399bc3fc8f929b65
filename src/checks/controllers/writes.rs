//! What a watch shows: fields that go back and forth, and objects that are written without end.

use std::collections::{BTreeMap, BTreeSet};

use super::{Survey, WORKLOADS, report};
use crate::error::Result;
use crate::plan::{Address, Finding, Plan};
use crate::systems::kubernetes::Json;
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

    // Two installs of one operator write under one name. A single one may only keep its state in the field.
    for (object, fields) in watched.flapping() {
        if object.kind != LEASE
            && !fights.contains_key(object)
            && !view.is_scan()
            && may_have_copies(survey, object)
        {
            let fields = sample(fields);
            let what = if fields.is_empty() {
                "it comes and goes".to_owned()
            } else {
                format!("{fields} goes back and forth")
            };
            view.cannot_see(
                format!("tell whether writers fight over {object}"),
                format!("{what} under one manager's name, which two copies of a program would share"),
            );
        }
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

/// Whether two running Pods share an account of their own, or are both named for a manager that wrote the object.
fn may_have_copies(survey: &Survey, object: &Address) -> bool {
    let writes = survey.watched.iter().flat_map(|(watched, _)| &watched.writes);
    let managers: BTreeSet<&str> =
        writes.filter(|seen| seen.object == *object).filter_map(|seen| seen.manager.as_deref()).collect();
    let mut identities = BTreeSet::new();
    for pod in survey.scene.cases.iter().flat_map(|case| case.workload.active_pods()) {
        let account = pod.opt("spec.serviceAccountName").filter(|name| *name != "default");
        let manager = managers.iter().copied().find(|manager| pod.name().contains(manager));
        if manager.or(account).is_some_and(|identity| !identities.insert(identity)) {
            return true;
        }
    }
    false
}
