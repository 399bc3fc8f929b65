//! One plan, from its diagnosis to the second diagnosis that follows its steps.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::json;

use super::describe::Describer;
use super::interrupt::Interrupt;
use super::journal::Journal;
use super::session::Session;
use super::{Consent, Runbook, Selection, advice, protect, risk, unfinished};
use crate::checks::caution;
use crate::error::Result;
use crate::plan::report::{FinalCheck, Outcome, Report};
use crate::plan::{Access, BlindSpot, Plan, Step, Work};
use crate::site::Site;
use crate::systems::kubernetes::syncers;
use crate::systems::{Reader, Request, Snapshot, View};
use crate::ui::Ui;
use crate::words::quote;

#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub runbook: &'a dyn Runbook,
    pub site: &'a Site,
    pub ui: &'a Ui,
    /// The word of shell that names the run's database.
    pub database: &'a str,
}

/// A plan in run order, with what its diagnosis could not see.
pub struct Diagnosis {
    plan: Plan,
    /// For each step, why the configuration forbids it.
    barred: Vec<Option<String>>,
    blind_spots: Vec<BlindSpot>,
}

/// What a plan is carried out with.
#[derive(Clone, Copy)]
pub struct Means<'a> {
    pub reader: &'a Reader,
    pub interrupt: &'a Interrupt,
    /// As it was typed.
    pub command: &'a str,
    /// As in [`Stage`].
    pub database: &'a str,
}

impl Stage<'_> {
    pub async fn observe(&self, means: Means<'_>) -> Result<(Snapshot, Result<Diagnosis>)> {
        let first = self.runbook.first_reads(means.reader.target().namespace.as_deref());
        let progress = RefCell::new(None);
        // No runbook needs the right to these reads: without it, the lines are marked as unchecked.
        let for_masking = RefCell::new(BTreeSet::new());
        let look = |view: &View| {
            let diagnosis = self.diagnose(view);
            if let Ok(Diagnosis { plan, blind_spots, .. }) = &diagnosis
                && view.target().from.is_none()
                && !view.is_awaiting()
            {
                let shown = json!([plan.findings, plan.steps, plan.left_alone, blind_spots]).to_string();
                for_masking.borrow_mut().extend(view.read_secrets_behind(&shown));
            }
            let slow = view.unsent().iter().find_map(Request::errand);
            *progress.borrow_mut() = slow.map(|what| self.ui.progress(&what));
            diagnosis
        };
        let (snapshot, diagnosis) = means.interrupt.or(means.reader.observe(first, look)).await?;
        debug_assert_eq!(
            undeclared(
                self.runbook,
                &snapshot,
                &for_masking.borrow(),
                diagnosis.as_ref().map_or(&[], |diagnosis| &diagnosis.plan.steps)
            ),
            [],
            "add these to the runbook's NEEDS"
        );
        Ok((snapshot, diagnosis))
    }

    pub fn diagnose(&self, view: &View) -> Result<Diagnosis> {
        let mut plan = self.runbook.diagnose(view, self.site)?;
        plan.order();
        caution::review(view, &mut plan);
        risk::raise_risks(view, self.site, &mut plan.steps);
        if self.makes_repairs() {
            syncers::forewarn(view, &mut plan.steps);
        }
        for step in &mut plan.steps {
            if let Work::Open(decision) = &mut step.work
                && decision.flag.is_empty()
            {
                let option = match &decision.options[..] {
                    [only] => &only.value,
                    _ => "OPTION",
                };
                decision.flag = format!("--answer {}", quote(&format!("{}={option}", step.id)));
            }
        }
        let barred = plan.steps.iter().map(|step| protect::bars(view, self.site, step)).collect();
        Ok(Diagnosis { plan, barred, blind_spots: view.blind_spots() })
    }

    pub fn describer<'s>(&'s self, snapshot: &'s Snapshot) -> Describer<'s> {
        Describer::new(self.ui, snapshot, self.site.file.as_deref(), self.database)
    }

    /// The other two put back what was there, which is what a syncer wants too.
    fn makes_repairs(&self) -> bool {
        !["undo", unfinished::NAME].contains(&self.runbook.name())
    }

    /// Adds to the second diagnosis what it cannot see yet: the repairs that a syncer is going to undo.
    fn foresee(&self, before: &Snapshot, applied: &[Step], report: &mut Report) {
        if !self.makes_repairs() {
            return;
        }
        let view = View::new(before);
        report.remaining.get_or_insert_default().extend(syncers::undone(&view, applied));
        for spot in view.blind_spots() {
            if !report.blind_spots.contains(&spot) {
                report.blind_spots.push(spot);
            }
        }
    }

    /// Puts a diagnosis in the report.
    pub fn present(
        &self,
        report: &mut Report,
        snapshot: &Snapshot,
        diagnosis: Diagnosis,
        selection: &Selection,
    ) -> Result<Plan> {
        let Diagnosis { mut plan, barred, blind_spots } = diagnosis;
        selection.answer(&mut plan.steps)?;
        report.target = snapshot.target.clone();
        report.observed_at = snapshot.observed_at;
        report.summary.clone_from(&plan.summary);
        report.exhibits.clone_from(&plan.exhibits);
        report.findings.clone_from(&plan.findings);
        report.steps = self.describer(snapshot).steps(&plan.steps);
        for (step, reason) in report.steps.iter_mut().zip(barred).filter(|(_, reason)| reason.is_some()) {
            (step.outcome, step.reason) = (Outcome::Skipped, reason);
        }
        report.final_checks =
            plan.final_checks.iter().map(|check| FinalCheck { what: check.to_string(), met: None }).collect();
        report.left_alone.clone_from(&plan.left_alone);
        report.details.clone_from(&plan.details);
        report.blind_spots = blind_spots;
        advice::complete(report, self.site.file.as_deref());
        selection.apply(&mut report.steps)?;
        Ok(plan)
    }

    /// Goes through a presented plan, and then makes this stage's diagnosis again.
    pub async fn carry_out(
        &self,
        means: Means<'_>,
        consent: Consent,
        plan: Plan,
        snapshot: &Snapshot,
        report: &mut Report,
    ) -> Result<()> {
        let redactor = &self.ui.redactor;
        let journal = Journal::create(redactor.clean(report), redactor.text(means.command), snapshot)?;
        (report.run, report.journal) = (Some(journal.id.clone()), Some(journal.path.display().to_string()));
        let describer = self.describer(snapshot);
        let mut session = Session::new(self.ui, &describer, means.reader, journal, means.interrupt, consent);
        let mut result = session.run(plan, report).await;
        match self.observe(means).await {
            Ok((_, Ok(second))) => {
                report.remaining = Some(second.plan.findings);
                report.blind_spots = second.blind_spots;
                self.foresee(snapshot, &session.applied, report);
            }
            Ok((_, Err(error))) | Err(error) => result = result.and(Err(error)),
        }
        report.error = result.clone().err();
        advice::complete(report, self.site.file.as_deref());
        session.close(report);
        result
    }
}

/// What the runbook read or would write without having declared it.
pub fn undeclared(
    runbook: &dyn Runbook,
    snapshot: &Snapshot,
    exempt: &BTreeSet<Request>,
    steps: &[Step],
) -> Vec<Access> {
    let needs = runbook.needs();
    if needs.is_empty() {
        return Vec::new();
    }
    let home = snapshot.target.namespace.as_deref();
    let mut missing: Vec<Access> = snapshot
        .reads
        .keys()
        .filter(|request| !exempt.contains(request))
        .flat_map(|request| request.accesses())
        .collect();
    missing.retain(|access| !needs.iter().any(|need| !need.write && need.grants(access, home)));
    for change in steps.iter().flat_map(|step| step.work.changes()) {
        let in_cluster = change.writes().chain(&change.finally).flat_map(|write| write.accesses());
        let in_aws = change
            .aws_actions()
            .map(|action| Access { verb: action.permission().into(), ..Access::default() });
        missing.extend(
            in_cluster.chain(in_aws).filter(|access| !needs.iter().any(|need| need.grants(access, home))),
        );
    }
    missing
}
