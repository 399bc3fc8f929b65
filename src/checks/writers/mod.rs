//! Who keeps undoing a change: who could, who was seen to, and how to pause them.

mod blame;
pub mod host;
mod inventory;
pub mod pause;
mod traces;

use std::collections::{BTreeMap, BTreeSet};

use blame::Blame;
use inventory::{Role, Writer};
use serde_json::json;
use traces::Traces;

use super::Scene;
use super::repair::{Basis, Motive, Repair};
use crate::error::{Error, Result};
use crate::plan::{Change, Condition, Exhibit, Finding, Plan, Step, Watch, Work};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::syncers::Tool;
use crate::systems::kubernetes::watch::Undoing;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{age, count, join, sample, seconds};

/// The wait after a pause, where no period is known, and at most.
const USUAL_WAIT: u64 = 30;
const LONGEST_WAIT: u64 = 600;

pub struct Options<'a> {
    /// With no seconds, nothing is watched.
    pub watch: Watch,
    pub pause: &'a [String],
    pub outwait: Option<u64>,
}

/// The undoings that have the same field manager and the same suspects.
struct Case<'w> {
    blame: Blame,
    undoings: Vec<Undoing<'w>>,
}

pub fn check<'a>(
    view: &'a View<'a>,
    site: &'a Site,
    targets: &[&'a Object],
    options: &Options,
) -> Result<Plan> {
    let mut plan = Plan { in_order: true, ..Plan::default() };
    let writers = if targets.is_empty() { Vec::new() } else { inventory::of(view, targets) };
    list(view, &mut plan, targets, &writers);
    let is_watching = options.watch.seconds > 0;
    if view.is_awaiting() {
        return Ok(plan);
    }
    let mut picked = picks(&writers, options.pause)?;
    let watched = is_watching.then(|| view.watch(&options.watch)).flatten();
    let mut cases = BTreeMap::<_, Case>::new();
    for mut undoing in watched.iter().flat_map(|it| it.undoings()) {
        let mut blame = blame::blame(view, &writers, &undoing);
        // Whoever creates an object again by hand has the last word only until the next deletion.
        if let Some(deletions) = watched.and_then(|watched| watched.deletions_before(&undoing)) {
            let for_deleting = blame::blame(view, &writers, &deletions);
            if for_deleting.signs.len() > blame.signs.len() {
                (undoing, blame) = (deletions, for_deleting);
            }
        }
        cases
            .entry((blame.suspects.clone(), undoing.manager))
            .or_insert(Case { blame, undoings: Vec::new() })
            .undoings
            .push(undoing);
    }
    if options.pause.iter().any(|it| it == "all") {
        // Of several suspects that fit equally well, the watch has named none.
        let named = cases.values().filter(|case| case.blame.is_proven && case.blame.suspects.len() == 1);
        picked.extend(named.map(|case| case.blame.suspects[0]));
    }
    for writer in writers.iter().filter(|it| it.is_paused) {
        let since = writer.object.and_then(|it| it.annotation(pause::PAUSED));
        plan.leave_alone(
            writer.id.clone(),
            since.map_or("it does not write by itself now".into(), |it| {
                format!("triage paused it at {it}; `triage undo` resumes it")
            }),
        );
    }
    let pausable = |at: &usize| writers[*at].object.filter(|it| pause::can(it) && !writers[*at].is_paused);

    let mut periods: Vec<u64> = picked.iter().filter_map(|at| writers[*at].period).collect();
    let mut covered = BTreeSet::new();
    for case in cases.values() {
        let (finding, period) = finding(view, site, &mut plan, targets, &writers, case);
        periods.extend(period);
        let suspects = &case.blame.suspects;
        let chosen: Vec<&Object> =
            suspects.iter().filter(|at| picked.contains(at)).filter_map(pausable).collect();
        let is_repeat = !suspects.is_empty() && suspects.iter().all(|at| covered.contains(at));
        covered.extend(suspects.iter().copied());
        let candidates: Vec<(&Writer, &Object)> =
            suspects.iter().filter_map(|at| Some((&writers[*at], pausable(at)?))).collect();
        let (title, work) = if is_repeat {
            plan.find(finding);
            continue;
        } else if !chosen.is_empty() {
            (format!("Pause {}", join(&chosen, " and ")), as_asked(view, &chosen))
        } else if candidates.is_empty() {
            ("Stop the writer".to_owned(), Work::Manual(by_hand(suspects.first().map(|at| &writers[*at]))))
        } else {
            which_to_pause(view, &candidates)
        };
        let step = Step::new("", finding.object.clone(), title, work);
        plan.repair(finding, step.why(["No fix lasts while it runs.".to_owned()]));
    }
    for object in picked.difference(&covered).filter_map(pausable) {
        plan.add_step(
            Step::new("pause", object.reference(), format!("Pause {object}"), as_asked(view, &[object]))
                .why(["You named it.".to_owned()]),
        );
    }
    outwait(&mut plan, options, periods.into_iter().max());
    if plan.findings.is_empty() {
        let traces = Traces {
            view,
            writers: &writers,
            writes: watched.map_or(&[], |watched| &watched.writes),
            length: options.watch.seconds,
            is_named: options.watch.name.is_some(),
        };
        // In a scan, nobody has said that a change was undone.
        let is_open = !view.is_scan() && plan.steps.is_empty() && traces.note(targets);
        plan.summary = Some(if is_open {
            "No writer was caught, and there are signs of one.".to_owned()
        } else {
            summary(&writers, options, watched.map(|watched| watched.writes.len()))
        });
    }
    Ok(plan)
}

/// To name a writer does not answer for a parent that could not be read, and may undo the pause.
fn as_asked(view: &View, writers: &[&Object]) -> Work {
    let reads = view.track();
    Repair::only(Motive::Requested, pause::of(view, writers), Basis::Reference).rests_on(&reads).decide()
}

/// That a writer undoes a change does not say which of the two is right, so a pause is always the operator's choice.
fn which_to_pause(view: &View, candidates: &[(&Writer, &Object)]) -> (String, Work) {
    let reads = view.track();
    let mut repair = Repair::new(Motive::Failure, "Which writer may be paused?").flag("--pause NAME");
    for (writer, object) in candidates {
        let label = format!("Pause {}", writer.name());
        repair = repair.option(writer.handle(), label, pause::of(view, &[object]), Basis::Guess);
    }
    let title = match candidates {
        [(only, _)] => format!("Pause {}", only.name()),
        _ => "Pause the writer".to_owned(),
    };
    (title, repair.rests_on(&reads).decide())
}

fn picks(writers: &[Writer], words: &[String]) -> Result<BTreeSet<usize>> {
    let pausable = || writers.iter().enumerate().filter(|(_, it)| it.object.is_some_and(pause::can));
    let pick = |word: &String| match Vec::from_iter(pausable().filter(|(_, it)| it.goes_by(word)))[..] {
        [(at, _)] => Ok(at),
        [] => {
            let names = Vec::from_iter(pausable().map(|(_, it)| it.handle()));
            let hint = if names.is_empty() {
                "Run it without --pause to see the writers.".into()
            } else {
                format!("Choose from: {}.", names.join(", "))
            };
            Err(Error::usage(format!("{word} is not a writer here that can be paused"), hint))
        }
        ref several => {
            let names =
                several.iter().map(|(_, it)| format!("{}/{}", it.id.kind.to_lowercase(), it.handle()));
            Err(Error::usage(
                format!("several writers go by {word}"),
                format!("Name one: {}.", join(names, ", ")),
            ))
        }
    };
    words.iter().filter(|it| *it != "all").map(pick).collect()
}

fn list(view: &View, plan: &mut Plan, targets: &[&Object], writers: &[Writer]) {
    let line = |it: &Writer| match it.targets.len() {
        n if targets.len() > 1 => format!("{} ({}): {}", it.name(), count(n, "object"), it.when),
        _ => format!("{}: {}", it.name(), it.when),
    };
    if !writers.is_empty() {
        plan.exhibits.push(Exhibit::Notes {
            title: "What can write here".into(),
            lines: writers.iter().map(line).collect(),
        });
    }
    let entry = |it: &Writer| json!({"object": it.id, "role": it.role, "period_seconds": it.period, "paused": it.is_paused});
    plan.details.insert("writers".into(), writers.iter().map(entry).collect());
    plan.details.insert("undone".into(), json!([]));
    let [target] = targets else { return };
    let mut entries: Vec<_> =
        target.items("metadata.managedFields").iter().filter(|it| it["subresource"] != "status").collect();
    entries.sort_by_key(|it| std::cmp::Reverse(it.time("time")));
    let ago = |it: &&serde_json::Value| {
        format!(
            "{}{}",
            it.text("manager"),
            it.time("time").map_or(String::new(), |time| format!(", {} ago", age(view.since(time))))
        )
    };
    if !entries.is_empty() {
        plan.exhibits.push(Exhibit::Notes {
            title: format!("Field managers that have changed {target}"),
            lines: entries.iter().map(ago).collect(),
        });
    }
}

/// The finding, and the writer's period.
fn finding<'a>(
    view: &'a View<'a>,
    site: &'a Site,
    plan: &mut Plan,
    targets: &[&Object],
    writers: &[Writer],
    case: &Case,
) -> (Finding, Option<u64>) {
    let (first, suspects) =
        (&case.undoings[0], Vec::from_iter(case.blame.suspects.iter().map(|at| &writers[*at])));
    let manager =
        first.manager.map_or("A writer with no name".to_owned(), |name| format!("Field manager {name}"));
    let sure = suspects.first().filter(|_| suspects.len() == 1 && !case.blame.signs.is_empty());
    let objects = Vec::from_iter(case.undoings.iter().map(|it| it.object.reference()));
    let mut gaps: Vec<u64> = first
        .times
        .windows(2)
        .map(|pair| pair[1].duration_since(pair[0]).as_secs_f64().round() as u64)
        .collect();
    gaps.sort_unstable();
    // A writer that finds its value in place leaves no trace, so the shortest gap is the nearest.
    let (measured, declared) = (gaps.into_iter().find(|gap| *gap > 0), sure.and_then(|it| it.period));
    let rhythm = match (declared, measured) {
        (Some(_), _) => sure.map(|it| format!("it writes {}", it.when.split(',').next().unwrap_or_default())),
        (None, Some(gap)) => Some(format!("it writes about every {}", seconds(gap))),
        (None, None) => Some("once is not enough to tell its period".to_owned()),
    };
    let summary =
        format!("{} undoes changes to {}", sure.map_or(manager.clone(), |it| it.name()), sample(&objects));
    let mut finding = Finding::fault("writer", sure.map_or(objects[0].clone(), |it| it.id.clone()), summary);
    let scene = view.namespace().map(|namespace| view.optionally(|| Scene::new(view, site, namespace)));
    for undoing in &case.undoings {
        let fields = Vec::from_iter(
            undoing
                .fields
                .iter()
                .map(|it| if it.0.is_empty() { "the whole object".to_owned() } else { it.to_string() }),
        );
        let after = if undoing.victims.is_empty() {
            String::new()
        } else {
            format!(" after {}", join(&undoing.victims, ", "))
        };
        finding.evidence.push(format!(
            "{} to {}{after}: {}",
            count(undoing.times.len(), "write"),
            undoing.object,
            sample(&fields)
        ));
        let before = targets.iter().find(|it| it.address() == *undoing.object);
        let workload = sure.filter(|it| it.role == Role::Account).and_then(|it| it.object);
        let sources = scene
            .as_ref()
            .zip(before)
            .map(|(scene, before)| blame::sources(scene, workload, before, undoing))
            .unwrap_or_default();
        for (map, keys) in &sources {
            finding
                .evidence
                .push(format!("it copies from {map} in {} ({keys})", map.namespace().unwrap_or_default()));
            finding.advice = Some(format!("A fix that is made in {map} lasts, with no pause."));
        }
        plan.detail("undone", json!({
            "object": undoing.object.reference(), "manager": undoing.manager, "writer": sure.map(|it| &it.id), "fields": fields,
            "times": undoing.times, "period_seconds": declared.or(measured), "sources": Vec::from_iter(sources.iter().map(|(map, _)| map.reference())),
        }));
    }
    let who = match sure {
        Some(_) if case.blame.is_proven => case.blame.signs.join("; "),
        Some(_) => format!("{}, which alone does not rule out another writer", case.blame.signs.join("; ")),
        None if first.manager.is_some_and(|manager| Tool::ALL.iter().any(|tool| tool.writes_as(manager)))
            && suspects.is_empty() =>
        {
            "that is a GitOps controller, and the object's marks name none of its syncs".to_owned()
        }
        None if suspects.is_empty() => {
            "nothing in the cluster fits, so it may run on a node or in a pipeline".to_owned()
        }
        None if case.blame.signs.is_empty() => format!(
            "{} could do it, and so could anything outside the cluster",
            sample(suspects.iter().map(|it| it.name()))
        ),
        None => format!("it is one of {}", sample(suspects.iter().map(|it| it.name()))),
    };
    (finding.evidence(rhythm.into_iter().chain([who])).objects(objects), declared.or(measured))
}

fn by_hand(writer: Option<&Writer>) -> String {
    match writer {
        None => "Run `triage writers --host` on each node. The API server's audit log has the user and the address of each write.".into(),
        Some(it) if it.role == Role::Autoscaler => format!("Change the limits of {} instead of the replicas.", it.name()),
        Some(it) if it.role == Role::Helm => format!("Find the pipeline that upgrades {}, and change its values.", it.name()),
        Some(writer) if writer.id.name == inventory::AGGREGATOR => {
            "Put the rules in a ClusterRole of their own, with a label that the aggregationRule selects.".into()
        }
        Some(writer) if writer.id.kind == "Pod" => {
            format!("{} has no pause. Save its manifest, and delete it or the Job that runs it.", writer.name())
        }
        Some(it) => format!("{} has no pause. Make the change where it takes its values from.", it.name()),
    }
}

fn outwait(plan: &mut Plan, options: &Options, slowest: Option<u64>) {
    let after: Vec<String> =
        plan.steps.iter().filter(|it| !matches!(it.work, Work::Manual(_))).map(|it| it.id.clone()).collect();
    let Some(object) = plan.steps.iter().find(|it| after.contains(&it.id)).map(|it| it.object.clone()) else {
        return;
    };
    // A Job takes a while to start after its minute has come.
    let enough = slowest.map_or(USUAL_WAIT, |period| period + (period / 4).clamp(5, 30));
    let watch =
        Watch { seconds: options.outwait.unwrap_or(enough.min(LONGEST_WAIT)), ..options.watch.clone() };
    if watch.seconds == 0 {
        return;
    }
    let why = match slowest {
        Some(period) if period >= watch.seconds => format!(
            "The slowest writer runs every {}, so this does not outwait it; `--outwait` sets the time.",
            seconds(period)
        ),
        Some(period) => {
            format!("The slowest writer runs every {}, so a shorter quiet proves nothing.", seconds(period))
        }
        None => "No writer's period is known; `--outwait` sets the time.".to_owned(),
    };
    let title = format!("Watch for {} that nothing is undone", watch.length());
    let change = Change { actions: vec![Condition::Quiet(watch).into()], ..Change::default() };
    let work = Repair::only(Motive::Requested, change, Basis::Measured).decide();
    let hint =
        "Make your fix meanwhile: a second writer shows only when it has something to undo.".to_owned();
    plan.steps.push(Step {
        id: "outwait".into(),
        after,
        ..Step::new("", object, title, work).why([why, hint])
    });
}

/// `seen` is how many writes the watch saw.
fn summary(writers: &[Writer], options: &Options, seen: Option<usize>) -> String {
    let active = Vec::from_iter(writers.iter().filter(|it| !it.is_paused));
    let slowest = active
        .iter()
        .filter_map(|it| Some((it.period?, it.name())))
        .filter(|(period, _)| *period <= LONGEST_WAIT)
        .max();
    let enough = seconds(slowest.as_ref().map_or(120, |(period, _)| (period + 30).div_ceil(60) * 60));
    match (seen, slowest) {
        (None, _) if !options.pause.is_empty() => {
            format!("{} can write here.", count(active.len(), "writer"))
        }
        (None, _) => format!(
            "{} in the cluster can write here. To see who undoes a change, add `--watch {enough}` and make the change meanwhile.",
            count(active.len(), "writer")
        ),
        (Some(_), Some((period, name))) if period >= options.watch.seconds => {
            format!(
                "Nothing was undone in {}, but {name} runs only every {}. Try `--watch {enough}`.",
                options.watch.length(),
                seconds(period)
            )
        }
        (Some(0), _) => format!(
            "Nothing was written in {}. A writer shows only when it has something to undo, so make your change during the watch.",
            options.watch.length()
        ),
        (Some(writes), _) => {
            format!("Nothing was undone in {}, which had {}.", options.watch.length(), count(writes, "write"))
        }
    }
}
