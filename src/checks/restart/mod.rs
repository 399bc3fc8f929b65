//! Pods whose running environment or files disagree with their ConfigMaps and Secrets.
//!
//! They are replaced only where nothing says that the configuration is what is wrong, and a new Pod would start.

mod doubts;
mod files;
mod held;
mod inspect;
mod links;
mod release;
mod replace;
mod steps;
mod survey;
mod suspects;
mod timing;
mod unexamined;

use jiff::Timestamp;

pub use inspect::Focus;
use inspect::Verdict;
use release::Release;
use survey::Survey;
pub use survey::missing_input;
use suspects::Suspect;

use super::Scene;
use super::scene::Case;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::View;
use crate::systems::kubernetes::pod::Trouble;
use crate::systems::kubernetes::{Object, references};
use crate::words::count;

/// What the operator named.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// Nothing, or only labels.
    Namespace,
    /// A workload or a Pod.
    Workload,
    /// A ConfigMap or a Secret.
    Source(&'a Object),
}

impl Target<'_> {
    /// Whether the operator asks about each use of this source.
    fn takes_in(&self, source: &Object) -> bool {
        match self {
            Self::Namespace => false,
            Self::Workload => true,
            Self::Source(named) => named.uid() == source.uid(),
        }
    }
}

pub struct Options<'a> {
    pub target: Target<'a>,
    /// Which Pods may be replaced. Their siblings are inspected too, for comparison.
    pub selected: &'a dyn Fn(&Object) -> bool,
    pub focus: Focus,
    pub one_workload: bool,
    pub batch: usize,
    pub trust_config: bool,
    pub delete_blocked: bool,
}

impl Options<'_> {
    /// A server has to be restarted on a new password while its clients still fail with it.
    fn overrules_other_readers(&self) -> bool {
        self.trust_config && matches!(self.target, Target::Workload)
    }
}

/// Returns whether any Pod disagrees with its configuration.
pub fn check<'a>(scene: &Scene<'a>, plan: &mut Plan, cases: &[&Case<'a>], options: &Options) -> bool {
    let is_asked = !matches!(options.target, Target::Namespace);
    let surveys: Vec<Survey> = cases
        .iter()
        .map(|case| Survey::take(scene, case, options.selected, &options.focus, is_asked))
        .collect();
    let neighbours = other_readers(scene, &surveys);
    let all: Vec<&Survey> = surveys.iter().chain(&neighbours).collect();
    let mut suspects = suspects::all(scene, &all);
    suspects.retain(|suspect| surveys.iter().any(|survey| survey.reads(suspect.source)));

    let mut convicted = Vec::new();
    for suspect in suspects.iter().filter(|suspect| !suspect.proofs.is_empty()) {
        if !options.overrules_other_readers() {
            let origin = scene.view.optionally(|| release::earlier_value(scene.view, &all, suspect.source));
            convicted.push((suspect, suspect.report(plan, origin)));
        }
    }
    for survey in &surveys {
        let id = &survey.case.workload.id;
        release::flag_hooks(plan, &survey.sources, survey.case.workload.top);
        unexamined::report(scene, plan, survey, options);
        if survey.victims.is_empty()
            && let Some(finding) = held::old_variables(scene, survey.case, options)
                .or_else(|| held::left_behind(scene, survey.case, options))
                .or_else(|| links::stale(scene, survey.case, options))
        {
            plan.find(finding);
        }
        let refusal = survey.refusal(scene, options);
        let finding = match &refusal {
            Some(reason) => Some(would_not_help(scene, plan, survey, reason, options)),
            None => other_failures(survey, options),
        };
        if let Some(mut finding) = finding {
            let cause = convicted.iter().find(|(suspect, _)| suspect.fails(id));
            if cause.is_some() {
                finding.severity = Severity::Symptom;
                finding.advice = None;
            }
            let effect = plan.find(finding);
            if let Some((_, cause)) = cause {
                plan.blocks(cause, &effect);
            }
        }
        if refusal.is_some() || survey.victims.is_empty() {
            continue;
        }
        let stale = count(survey.victims.len(), "Pod");
        if let Some((suspect, _)) = convicted.iter().find(|(suspect, _)| suspect.is_held_by(id)) {
            let reason =
                format!("{stale} from before {} was written, whose current value fails", suspect.source);
            plan.leave_alone(id.clone(), reason);
        } else if replace::is_under_way(survey.case, &survey.victims) {
            plan.leave_alone(
                id.clone(),
                format!("a rollout is replacing its {stale} with a stale environment"),
            );
        } else {
            let against: Vec<&Suspect> = suspects.iter().filter(|suspect| suspect.is_held_by(id)).collect();
            steps::plan(scene, plan, survey, &against, options);
        }
    }
    surveys.iter().any(|survey| !survey.victims.is_empty())
}

/// The workloads that were not asked about and share a source with one that was, if they could tell anything.
fn other_readers<'s, 'a>(scene: &'s Scene<'a>, surveys: &[Survey<'_, 'a>]) -> Vec<Survey<'s, 'a>> {
    let in_question =
        surveys.iter().filter(|survey| !survey.victims.is_empty() || !survey.case.failing.is_empty());
    let sources: Vec<&Object> = in_question.flat_map(|survey| survey.sources.iter().copied()).collect();
    let shares_one = |case: &&Case| {
        references::of(case.workload.spec())
            .iter()
            .any(|each| sources.iter().any(|source| each.is_to(source)))
    };
    let readers: Vec<&Case> = scene.cases.iter().filter(shares_one).collect();
    if readers.iter().all(|case| case.failing.is_empty() && suspects::abandoned(scene, case).is_empty()) {
        return Vec::new();
    }
    readers
        .into_iter()
        .filter(|case| !surveys.iter().any(|survey| survey.case.workload.id == case.workload.id))
        .map(|case| Survey::take(scene, case, &|_| false, &Focus::sparing(), false))
        .collect()
}

fn is_broken(case: &Case) -> bool {
    case.problem().is_some() && !case.has_ended()
}

fn would_not_help<'a>(
    scene: &Scene<'a>,
    plan: &mut Plan,
    survey: &Survey<'_, 'a>,
    reason: &str,
    options: &Options,
) -> Finding {
    let workload = &survey.case.workload;
    let is_urgent = !survey.victims.is_empty() || is_broken(survey.case) || !options.focus.names.is_empty();
    let severity = if is_urgent { Severity::Fault } else { Severity::Warning };
    let history = match Release::of(scene.view, workload.top) {
        Some(Ok(release)) => release.report(plan),
        _ => Vec::new(),
    };
    Finding::new(
        severity,
        "config",
        workload.id.clone(),
        format!("Restarting {} would not help: {reason}", workload.id),
    )
    .evidence(survey.evidence())
    .evidence(scene.last_words(survey.case).map(|line| survey.without_values(&line)))
    .evidence(history)
    .advice("No Pod is replaced. Correct the configuration, or find the other cause, and run this again.")
}

/// The selected Pods that fail and do not disagree with their configuration.
fn other_failures(survey: &Survey, options: &Options) -> Option<Finding> {
    let case = survey.case;
    if !is_broken(case) {
        return None;
    }
    let others: Vec<_> = case
        .failing
        .iter()
        .filter(|(pod, problem)| {
            (options.selected)(pod) && !survey.is_victim(pod) && problem.trouble != Trouble::Starting
        })
        .collect();
    let (first, problem) = others.first()?;
    let is_unseen = |pod: &Object| {
        survey
            .verdicts
            .iter()
            .any(|(each, verdict)| each.uid() == pod.uid() && matches!(verdict, Verdict::Unseen))
    };
    let severity =
        if others.iter().all(|(pod, _)| is_unseen(pod)) { Severity::Warning } else { Severity::Fault };
    let id = &case.workload.id;
    let summary = format!(
        "{id} has {} whose environment is not shown to be the cause",
        count(others.len(), "failing Pod")
    );
    let finding = Finding::new(severity, "workload", id.clone(), summary)
        .objects(others.iter().map(|(pod, _)| pod.reference()))
        .evidence([format!("{}: {}", first.name(), problem.detail)]);
    Some(finding.advice("They are not replaced. Start with their logs."))
}

/// Reports the configuration that a Deployment's rollback has left behind, and that its next Pod would fail with.
pub fn check_rolled_back<'a>(scene: &Scene<'a>, plan: &mut Plan, case: &Case<'a>) {
    if suspects::abandoned(scene, case).is_empty() {
        return;
    }
    let survey = Survey::take(scene, case, &|_| false, &Focus::sparing(), true);
    for suspect in suspects::all(scene, &[&survey]).iter().filter(|suspect| !suspect.proofs.is_empty()) {
        suspect.report(plan, None);
    }
}

/// A source that a new Pod would get other content from than a running one did.
pub struct Changed<'a> {
    pub source: &'a Object,
    pub keys: Vec<&'a str>,
    /// When it was written, if that is all that is known: the content could not be compared.
    pub only_written: Option<Timestamp>,
}

pub fn changed_inputs<'a>(view: &View<'a>, pod: &'a Object) -> Vec<Changed<'a>> {
    let mut changed = Vec::new();
    if let Verdict::Differs(differences) = inspect::pod(view, pod, &Focus::sparing()) {
        for (source, key) in differences.iter().filter_map(|difference| difference.source) {
            changed.push(Changed { source, keys: vec![key], only_written: None });
        }
    }
    for each in unexamined::of(view, pod, true) {
        let only_written = timing::last_written(each.source, &each.keys);
        changed.push(Changed { source: each.source, keys: each.keys, only_written });
    }
    changed
}
