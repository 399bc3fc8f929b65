//! The wording that the terminal and Markdown forms share, and a step as a report holds it.

use crate::error::Exit;
use crate::plan::redact::Redactor;
use crate::plan::report::{Mode, OpenDecision, OpenOption, Outcome, Report, StepReport};
use crate::plan::{Action, Severity, Step, Target, Work};
use crate::systems::aws::Currency;
use crate::systems::harmless::withhold_carried;
use crate::systems::kubernetes::command;
use crate::words::{count, join};

/// The engine adds the commands.
pub fn step(step: &Step, redactor: &Redactor) -> StepReport {
    withhold_carried(step, redactor);
    let mut report = StepReport {
        id: step.id.clone(),
        title: step.title.clone(),
        object: step.object.clone(),
        objects: step.objects.clone(),
        cluster: step.cluster.clone(),
        after: step.after.clone(),
        risk: step.risk(),
        why: step.why.clone(),
        notes: Vec::new(),
        sets_in_motion: step.sets_in_motion.clone(),
        to_last: step.to_last.clone(),
        decision: None,
        command: String::new(),
        diff: String::new(),
        verify: Vec::new(),
        outcome: Outcome::Planned,
        reason: None,
    };
    match &step.work {
        Work::Ready(change) => {
            let writes = || change.writes().chain(&change.finally);
            let awaited = change.actions.iter().filter_map(|action| match action {
                Action::Await(condition) => Some(&**condition),
                Action::Kubernetes(_) | Action::Host(_) | Action::Aws(_) | Action::Service(_) => None,
            });
            report.notes.clone_from(&change.notes);
            report.diff = if change.bulk {
                command::diff_alike(writes(), redactor)
            } else {
                let own = writes().map(|write| command::diff(write, redactor));
                let on_host = change.host_actions().map(|action| action.diff());
                let in_services = change.service_actions().map(|action| action.diff());
                let in_aws =
                    change.aws_actions().flat_map(|action| action.calls()).map(|call| format!("@ {call}"));
                join(own.chain(on_host).chain(in_services).chain(in_aws), "\n")
            };
            report.verify = awaited.chain(&change.verify).map(ToString::to_string).collect();
            report.verify.dedup();
            report.verify.extend(change.bulk.then(|| "each of them has the change, or is gone".to_owned()));
        }
        Work::Open(decision) => {
            let options = decision
                .options
                .iter()
                .map(|it| OpenOption { value: it.value.clone(), label: it.label.clone() });
            let (question, flag) = (decision.question.clone(), decision.flag.clone());
            report.decision = Some(OpenDecision {
                question,
                flag,
                doubts: decision.doubts.clone(),
                options: options.collect(),
            });
        }
        Work::Manual(instructions) => {
            report.outcome = Outcome::Manual;
            report.reason = Some(instructions.clone());
        }
    }
    report
}

/// "context prod · namespace shop"
pub fn place(target: &Target) -> String {
    let parts = [
        ("account", &target.account),
        ("profile", &target.profile),
        ("region", &target.region),
        ("host", &target.host),
        ("database", &target.database),
        ("Keycloak", &target.keycloak),
        ("context", &target.context),
        ("namespace", &target.namespace),
        ("as", &target.impersonating),
        ("from", &target.from),
    ];
    let named =
        join(parts.iter().filter_map(|(label, value)| Some(format!("{label} {}", value.as_ref()?))), " · ");
    if named.is_empty() { "no target".to_owned() } else { named }
}

/// "context prod · server https://…", for whoever is about to change something there.
pub fn address(target: &Target) -> String {
    place(target) + &target.server.as_ref().map_or(String::new(), |server| format!(" · server {server}"))
}

pub fn bill(report: &Report) -> Option<String> {
    let requests = report.billed_requests.filter(|requests| *requests > 0)?;
    let price =
        if Currency::of(report.target.region.as_deref()) == Currency::USD { ", at $0.01 each" } else { "" };
    Some(format!("This run made {} to Cost Explorer{price}.", count(requests, "billed request")))
}

/// "Step 1 of 10 · reversible"
pub fn headline(report: &Report, index: usize) -> String {
    let step = &report.steps[index];
    let nature = match (&step.decision, step.outcome) {
        (Some(_), _) => "open decision".to_owned(),
        (None, Outcome::Manual) => "by hand".to_owned(),
        _ if step.diff.is_empty() => "no change".to_owned(),
        _ => step.risk.to_string(),
    };
    format!("Step {} of {} · {nature}", index + 1, report.steps.len())
}

/// The report's last sentence.
pub fn verdict(report: &Report) -> String {
    let applied = report.steps.iter().filter(|step| step.outcome == Outcome::Applied).count();
    let tally = format!("{applied} of {} applied.", count(report.steps.len(), "step"));
    let ran = report.mode == Mode::Apply && !report.steps.is_empty();
    let warned = report.findings.iter().any(|finding| finding.severity == Severity::Warning);
    let is_undo = report.runbook == "undo";
    let saved = report.saved.as_deref().unwrap_or_default();
    match (report.exit(), ran) {
        _ if let Some(ticket) = report.ticket.as_ref().filter(|_| report.remaining.is_none()) => {
            format!("{tally} How the run ended: {}.", ticket.ended)
        }
        (_, false) if report.runbook == "capture" => {
            format!("Nothing was changed. The capture is in {saved}.")
        }
        (_, false) if !saved.is_empty() => format!("Nothing was changed. The plan is in {saved}."),
        (Exit::Clean, true) if is_undo => format!("{tally} What could be undone is undone, and verified."),
        (Exit::FaultsRemain | Exit::Blind, true) if is_undo => format!("{tally} The undo is not complete."),
        (Exit::Clean, false) if is_undo => "Nothing is left to undo.".to_owned(),
        (Exit::Blind, false) if is_undo => "Too little could be read to say what is left to undo.".to_owned(),
        (Exit::Clean, true) => {
            format!("{tally} The repair is verified, and a second diagnosis finds no fault.")
        }
        (Exit::Blind, true) => {
            format!("{tally} A second diagnosis finds no fault, but could not look everywhere.")
        }
        (Exit::FaultsRemain, true) if applied == 0 => format!("{tally} The faults remain."),
        (Exit::FaultsRemain, true) => format!("{tally} The repair is not complete."),
        (_, true) => {
            format!("{tally} The run stopped, and a step that failed may have written all the same.")
        }
        (Exit::Clean, false) if warned => "No fault found; see the warnings.".to_owned(),
        (Exit::Clean, false) => "No fault found.".to_owned(),
        (Exit::Blind, false) => {
            "No fault found in what could be read. That does not make it healthy.".to_owned()
        }
        (Exit::FaultsRemain, false) if report.runbook == "scan" => {
            "Nothing was changed. Each command only prints a plan until you add --apply.".to_owned()
        }
        (Exit::FaultsRemain, false) if report.steps.is_empty() => {
            "Nothing was changed: this runbook has no step for what it found.".to_owned()
        }
        (_, false) => "Nothing was changed.".to_owned(),
    }
}
