//! From wrong values to steps: one patch for each object, made where the value comes from, and
//! then the rollout that brings it to the Pods.

mod earlier;
mod flaw;
pub mod names;
mod rollout;
mod swap;

use std::collections::BTreeMap;

pub use earlier::Earlier;
pub use flaw::{Fix, Flaw};
pub use rollout::restart;
pub use swap::Swap;
use swap::Swapped;

use super::managers::{copies, to_last};
use super::repair::{Basis, Motive, Repair, unread};
use super::{Scene, backlog};
use crate::error::{Error, Result};
use crate::plan::{Change, Condition, Edit, Field, Plan, Risk, Severity, Step, Work};
use crate::systems::kubernetes::kinds::{CONFIG_MAP, JOB, POD, SECRET};
use crate::systems::kubernetes::{Json, Object, intent, references};
use crate::words::{count, join, quote};

/// What the operator has said.
#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Open decisions")]
pub struct Answers {
    /// Settle an open decision, as its step shows
    #[arg(long = "use", value_name = "OLD=NEW", value_parser = pair)]
    pub uses: Vec<(String, String)>,

    /// The ConfigMap that a workload's variables are copied from, or `none`
    #[arg(long, value_name = "CONFIGMAP")]
    pub source: Option<String>,
}

pub fn pair(text: &str) -> std::result::Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty());
    parts
        .map(|(old, new)| (old.to_owned(), new.to_owned()))
        .ok_or("expected two words with = between them, as the step shows")
}

/// A flaw that has its finding in the plan.
struct Entry<'a> {
    id: String,
    flaw: Flaw<'a>,
    /// For each fix, what a copy must become once its source has changed.
    follows: Vec<Vec<Swap<'a>>>,
}

impl<'a> Entry<'a> {
    /// Drops every fix but the one at this index.
    fn keep(&mut self, at: usize) {
        self.flaw.fixes = vec![self.flaw.fixes.remove(at)];
        self.follows = vec![self.follows.remove(at)];
    }

    /// The fix that needs no question, if there is one.
    fn settled(&self) -> Option<usize> {
        let repair = self.flaw.repair(|_| Change::default());
        let value = repair.settled()?;
        self.flaw.fixes.iter().position(|fix| fix.value == value)
    }

    /// The object that its first fix writes.
    fn home(&self) -> &'a Object {
        self.flaw.fixes[0].swaps[0].object
    }
}

/// A step, and what it means for the workloads.
struct Planned<'a> {
    id: String,
    cases: Vec<usize>,
    /// What it may write, and the copies that follow. `None` for a step by hand.
    touches: Option<Vec<&'a Object>>,
    effects: Vec<Condition>,
}

/// The steps so far, and the values that the settled ones leave.
#[derive(Default)]
struct Steps<'a> {
    planned: Vec<Planned<'a>>,
    swapped: Swapped<'a>,
    copies: Swapped<'a>,
    /// The swaps of the open decisions.
    asked: Vec<Swap<'a>>,
}

/// Adds the flaws to the plan, and their steps in the same order.
pub fn plan<'a>(scene: &Scene<'a>, plan: &mut Plan, flaws: Vec<Flaw<'a>>, answers: &Answers) -> Result<()> {
    check_answers(scene, &flaws, answers)?;
    // The settled entries that write one object are one step.
    let mut settled: Vec<Vec<Entry>> = Vec::new();
    let mut unsettled = Vec::new();
    for mut flaw in merged(flaws) {
        earlier::prefer(scene, &mut flaw);
        let held_up = flaw.cases.iter().map(|case| scene.cases[*case].workload.top);
        flaw.doubts.extend(backlog::doubt(&backlog::among(held_up)));
        let follows = redirect(scene, plan, &mut flaw, answers);
        let mut uses = answers.uses.iter().rev().filter(|(old, _)| *old == flaw.wrong);
        let chosen = uses.find_map(|(_, new)| flaw.fixes.iter().position(|fix| fix.value == *new));
        let explained = flaw.cases.iter().filter(|case| Some(**case) != flaw.backend);
        let workloads = explained.map(|case| scene.cases[*case].workload.id.clone());
        let mut entry = Entry { id: plan.find(flaw.finding.clone().concerns(workloads)), flaw, follows };
        if let Some(at) = chosen {
            entry.keep(at);
            entry.flaw.fixes[0].basis = Basis::Operator;
        } else if entry.flaw.finding.severity != Severity::Fault {
            continue;
        }
        let Some(at) = entry.settled() else {
            unsettled.push(entry);
            continue;
        };
        entry.keep(at);
        match settled.iter_mut().find(|group| group[0].home().address() == entry.home().address()) {
            Some(group) => group.push(entry),
            None => settled.push(vec![entry]),
        }
    }

    let mut steps = Steps::default();
    for group in &settled {
        steps.correct(plan, group);
    }
    for entry in unsettled {
        steps.ask(plan, entry);
    }
    rollout::plan(scene, plan, &steps.planned);
    plan.findings.sort_by_key(|finding| finding.severity);
    plan.in_order = true;
    Ok(())
}

impl<'a> Steps<'a> {
    /// One patch for entries that are each left with their settled fix.
    fn correct(&mut self, plan: &mut Plan, group: &[Entry<'a>]) {
        let home = group[0].home();
        let fixes: Vec<&Fix> = group.iter().map(|entry| &entry.flaw.fixes[0]).collect();
        let swaps: Vec<Swap> = fixes.iter().flat_map(|fix| fix.swaps.clone()).collect();
        let follows: Vec<Swap> = group.iter().flat_map(|entry| entry.follows[0].clone()).collect();
        let change = change(self.swapped.add(&swaps), self.copies.add(&follows));
        let step = if let [only] = group {
            let work = only.flaw.repair(|_| change.clone()).decide();
            Step::new("", home.reference(), format!("{home}: {}", fixes[0].label), work)
        } else {
            // Any doubt that is left has been answered by `--use`.
            let change = change.notes(group.iter().flat_map(|entry| entry.flaw.doubts.clone()));
            let work = Repair::only(Motive::Failure, change, fixes[0].basis).decide();
            Step::new("", home.reference(), format!("{home}: correct {}", count(fixes.len(), "value")), work)
                .why([format!("It will {}.", join(fixes.iter().map(|fix| &fix.label), "; "))])
        };
        add(plan, &mut self.planned, step, group, Some([swaps, follows].concat()));
    }

    /// An open decision, or a step by hand where there is nothing to choose from.
    fn ask(&mut self, plan: &mut Plan, entry: Entry<'a>) {
        let Flaw { finding, fixes, wrong, .. } = &entry.flaw;
        let swaps: Vec<Swap> = fixes.iter().flat_map(|fix| fix.swaps.clone()).collect();
        // Two answers to one text would each start from the text as it is now.
        let is_taken = swaps.iter().any(|swap| {
            self.asked
                .iter()
                .any(|other| other.object.uid() == swap.object.uid() && other.pointer == swap.pointer)
        });
        if fixes.is_empty() || is_taken {
            let advice = if is_taken {
                let values = join(fixes.iter().map(|fix| &fix.value), ", ");
                format!("Settle it on the next run, or with `--use {}=VALUE`: {values}.", quote(wrong))
            } else {
                let reported = plan.findings.iter_mut().find(|reported| reported.id == entry.id);
                reported.and_then(|reported| reported.advice.take()).unwrap_or_default()
            };
            let title = format!("Repair {}", finding.object);
            let step = Step::new("", finding.object.clone(), title, Work::Manual(advice));
            add(plan, &mut self.planned, step, &[entry], None);
            return;
        }
        self.asked.extend_from_slice(&swaps);
        let repair = entry.flaw.repair(|at| {
            change(self.swapped.clone().add(&fixes[at].swaps), self.copies.clone().add(&entry.follows[at]))
        });
        let home = entry.home();
        let title = if entry.flaw.is_a_selector() {
            format!("{home}: correct its selector")
        } else {
            format!("{home}: replace {wrong}")
        };
        let step = Step::new("", home.reference(), title, repair.decide());
        let touched = [swaps, entry.follows.concat()].concat();
        add(plan, &mut self.planned, step, &[entry], Some(touched));
    }
}

fn check_answers(scene: &Scene, flaws: &[Flaw], answers: &Answers) -> Result<()> {
    for (old, new) in &answers.uses {
        let offered: Vec<&str> = flaws
            .iter()
            .filter(|it| it.wrong == *old)
            .flat_map(|it| &it.fixes)
            .map(|it| &*it.value)
            .collect();
        if !offered.is_empty() && !offered.contains(&new.as_str()) && !scene.view.is_awaiting() {
            return Err(Error::usage(
                format!("{new} cannot take the place of {old}"),
                format!("Choose one of: {}.", offered.join(", ")),
            ));
        }
    }
    let Some(name) = answers.source.as_deref().filter(|name| *name != "none") else { return Ok(()) };
    match scene.view.get(&CONFIG_MAP.at(Some(scene.namespace), name)) {
        Some(None) => Err(Error::cannot_run(
            format!("there is no ConfigMap {name} in {}", scene.namespace),
            "Check --source.",
        )),
        Some(Some(map)) if let Some(mark) = scene.site.canary.mark(map) => Err(Error::usage(
            format!("{map} is marked {mark}, so it is never changed"),
            "Name the ConfigMap beside it.",
        )),
        _ => Ok(()),
    }
}

/// Workloads that share a ConfigMap share its flaws.
fn merged(flaws: Vec<Flaw>) -> Vec<Flaw> {
    let mut all: Vec<Flaw> = Vec::new();
    for flaw in flaws {
        let is_same = |it: &&mut Flaw| {
            (&it.finding.object, &it.finding.summary) == (&flaw.finding.object, &flaw.finding.summary)
        };
        match all.iter_mut().find(is_same) {
            Some(known) => known.absorb(flaw),
            None => all.push(flaw),
        }
    }
    all
}

/// Turns swaps in a copied variable to its source, and takes away the fixes of a flaw that must
/// not be written. Returns what the copies must become.
fn redirect<'a>(
    scene: &Scene<'a>,
    plan: &mut Plan,
    flaw: &mut Flaw<'a>,
    answers: &Answers,
) -> Vec<Vec<Swap<'a>>> {
    let mut follows = Vec::new();
    let mut bars = Vec::new();
    let mut evidence = Vec::new();
    let reads = scene.view.track();
    for fix in &mut flaw.fixes {
        let mut copied = Vec::new();
        for swap in &mut fix.swaps {
            let is_variable = swap.part.is_some() && swap.pointer.ends_with("/value");
            let text = swap.object.pointer(&swap.pointer).and_then(|it| it.as_str()).filter(|_| is_variable);
            let sources =
                text.map(|text| copies::sources(scene, swap.object, text, answers.source.as_deref()));
            match sources.as_deref() {
                None | Some([]) => {}
                Some(&[(source, key)]) => {
                    evidence.push(format!("the value is a copy of key {key} of {source}"));
                    copied.push(swap.clone());
                    (swap.object, swap.pointer) = (source, format!("/data/{key}"));
                }
                Some(several) => bars.push(format!(
                    "The value may be copied from {}. Name the ConfigMap with `--source NAME`, or pass `--source none`.",
                    join(several.iter().map(|(source, key)| format!("key {key} of {source}")), " or ")
                )),
            }
            copies::spare_canaries(scene, plan, swap.object, &swap.pointer);
            bars.extend(bar(scene, swap.object).map(|reason| format!("{reason} There, {}.", fix.label)));
            flaw.doubts.extend(intent::controlled(swap.object));
        }
        follows.push(copied);
    }
    flaw.doubts.extend(unread(&reads.unanswered()));
    flaw.finding = flaw.finding.clone().evidence(evidence);
    if let Some(bar) = bars.into_iter().next() {
        flaw.fixes.clear();
        flaw.finding.advice = Some(bar);
    }
    follows
}

fn bar(scene: &Scene, object: &Object) -> Option<String> {
    if let Some(mark) = scene.site.canary.mark(object) {
        Some(format!("{object} is marked {mark}, so it is left to its owner."))
    } else if object.kind == SECRET {
        Some(format!("triage writes no Secret, so edit {object} at its source."))
    } else if object.kind == JOB || object.kind == POD || object.is("immutable") {
        Some(format!("{object} cannot be edited, so create it again from its manifest."))
    } else {
        None
    }
}

fn change(edits: Vec<(&Object, Vec<Edit>)>, follows: Vec<(&Object, Vec<Edit>)>) -> Change {
    let has = |(object, edits): &(&Object, Vec<Edit>)| Condition::Has {
        target: object.address(),
        fields: edits.iter().map(|edit| Field { path: edit.path.clone(), value: edit.to.shown() }).collect(),
    };
    let notes = follows.iter().map(|(copy, _)| {
        format!("{copy} is not patched: it must follow by itself. If nothing copies to it, this step times out, and the next run patches it.")
    });
    let templates =
        edits.iter().filter(|(object, _)| references::spec_pointer(object) == "/spec/template/spec");
    Change::new(Risk::Reversible, edits.iter().map(|(object, edits)| object.patch(edits.clone())))
        .verify(edits.iter().chain(&follows).map(has))
        .notes(notes.chain(templates.map(|(top, _)| rollout::consequence(top))))
}

fn add<'a>(
    plan: &mut Plan,
    planned: &mut Vec<Planned<'a>>,
    mut step: Step,
    entries: &[Entry],
    swaps: Option<Vec<Swap<'a>>>,
) {
    let touches = swaps.map(|swaps| {
        Vec::from_iter(
            swaps.iter().map(|it| (it.object.address(), it.object)).collect::<BTreeMap<_, _>>().into_values(),
        )
    });
    let written: Vec<_> = step.work.changes().into_iter().flat_map(Change::writes).cloned().collect();
    for object in touches.iter().flatten() {
        let Some(edit) =
            written.iter().filter(|it| it.target == object.address()).find_map(|it| it.edits().first())
        else {
            continue;
        };
        step.to_last.extend(to_last(
            object,
            &Vec::from_iter(edit.path.0.iter().map(String::as_str)),
            "make the same change",
        ));
        let is_before = |it: &&Planned| it.touches.iter().flatten().any(|other| other.uid() == object.uid());
        let is_ready = |id: &String| {
            plan.steps.iter().any(|it| it.id == *id && !matches!(it.work, Work::Open(_) | Work::Manual(_)))
        };
        step.after.extend(planned.iter().filter(is_before).map(|it| it.id.clone()).filter(is_ready));
    }
    step.after.dedup();
    step.id.clone_from(&entries[0].id);
    planned.push(Planned {
        id: step.id.clone(),
        cases: entries.iter().flat_map(|it| it.flaw.cases.clone()).collect(),
        touches,
        effects: entries.iter().flat_map(|it| it.flaw.effects.clone()).collect(),
    });
    plan.steps.push(step);
}
