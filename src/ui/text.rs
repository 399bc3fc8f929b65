//! The terminal form of a report.

use console::Style;

use super::describe::{address, bill, headline, place, verdict};
use super::exhibit;
use super::layout::Page;
use crate::error::Error;
use crate::plan::report::{Mode, Outcome, Report, StepReport};
use crate::plan::{Exhibit, Finding, Risk, Severity};
use crate::words::{count, join, quote, sample};

/// A step about many objects shows this many of its writes.
const WRITES_SHOWN: usize = 6;

/// Of a long run of steps from one check, a plan shows this many in full.
const STEPS_SHOWN: usize = 2;

/// A dry run, or an `--apply` that found nothing to do.
pub fn plan(mut page: Page, report: &Report, to_apply: Option<&str>) -> String {
    let mode = match report.mode {
        Mode::DryRun if report.runbook == "capture" => "read only",
        Mode::DryRun => "dry run",
        _ => "nothing to apply",
    };
    summary(&mut page, report);
    page.hanging("", &format!("{} · {mode}", place(&report.target)));
    exhibits(&mut page, report);
    findings(&mut page, &report.findings, "", !report.steps.is_empty());
    let kind =
        |it: &StepReport| (it.id.split(':').next().map(str::to_owned), it.outcome, it.decision.is_some());
    let mut index = 0;
    for alike in report.steps.chunk_by(|a, b| kind(a) == kind(b)) {
        let whole = if alike.len() > STEPS_SHOWN + 4 && alike[0].decision.is_none() {
            STEPS_SHOWN
        } else {
            alike.len()
        };
        (index..index + whole).for_each(|index| step(&mut page, report, index, true));
        if whole < alike.len() {
            page.heading(&format!(
                "Steps {} to {} are alike; -o markdown has them whole",
                index + whole + 1,
                index + alike.len()
            ));
            alike[whole..]
                .iter()
                .for_each(|each| page.hanging("  ", &format!("{}: {}", each.id, each.title)));
        }
        index += alike.len();
    }
    if !report.final_checks.is_empty() {
        page.heading("Awaited after the last step");
        report.final_checks.iter().for_each(|check| page.hanging("  ", &check.what));
    }
    aside(&mut page, report);
    page.gap();
    bill(report).iter().for_each(|line| page.hanging("", line));
    page.hanging("", &verdict(report));
    let open = report.steps.iter().any(|step| step.outcome == Outcome::Planned);
    let next = match &report.saved {
        Some(file) if report.runbook == "capture" => {
            Some(("To diagnose it:", format!("triage cascade --from {}", quote(file))))
        }
        _ if !open || report.target.from.is_some() => None,
        Some(file) => {
            Some(("To read it and go through it step by step:", format!("triage apply {}", quote(file))))
        }
        None => to_apply.map(|command| ("To go through the steps one by one:", command.to_owned())),
    };
    if let Some((lead, command)) = next {
        page.line(lead);
        page.line(&format!("  {command}"));
    }
    page.finish()
}

pub fn overview(mut page: Page, report: &Report) -> String {
    summary(&mut page, report);
    exhibits(&mut page, report);
    findings(&mut page, &report.findings, "", !report.steps.is_empty());
    aside(&mut page, report);
    let mut places: Vec<_> =
        report.steps.iter().map(|step| address(step.cluster.as_ref().unwrap_or(&report.target))).collect();
    places.sort();
    places.dedup();
    page.heading(&format!("{} to apply to {}", count(report.steps.len(), "step"), join(places, ", and ")));
    page.finish()
}

pub fn offered_step(mut page: Page, report: &Report, index: usize, full: bool) -> String {
    step(&mut page, report, index, full);
    if full && let Some(finding) = report.findings.iter().find(|finding| finding.id == report.steps[index].id)
    {
        page.field("Evidence", &finding.evidence);
    }
    page.finish()
}

pub fn outcome(mut page: Page, index: usize, step: &StepReport) -> String {
    let colour = match step.outcome {
        Outcome::Applied => Style::new().green(),
        Outcome::Failed | Outcome::Reverted => Style::new().red().bold(),
        _ => Style::new().yellow(),
    };
    let lead = page.paint(colour, &format!("Step {} {}: ", index + 1, step.outcome.word()));
    page.hanging(&lead, step.reason.as_ref().unwrap_or(&step.title));
    page.finish()
}

/// What an `--apply` did.
pub fn result(mut page: Page, report: &Report) -> String {
    page.heading(&format!("Result for {}", place(&report.target)));
    let row = |(index, step): (usize, &StepReport)| {
        let word = if step.outcome == Outcome::Planned { "not reached" } else { step.outcome.word() };
        let cells = vec![(index + 1).to_string(), word.to_owned()];
        (cells, std::iter::once(step.title.clone()).chain(step.reason.clone()).collect())
    };
    page.table(&["#", "outcome", "step"], &report.steps.iter().enumerate().map(row).collect::<Vec<_>>());
    let awaited: Vec<_> =
        report.final_checks.iter().filter_map(|check| Some((check.met?, &check.what))).collect();
    if !awaited.is_empty() {
        page.heading("Final checks");
        awaited
            .iter()
            .for_each(|(met, what)| page.hanging(if *met { "  yes      " } else { "  not yet  " }, what));
    }
    findings(&mut page, report.remaining.as_deref().unwrap_or_default(), "Still there: ", false);
    let applied = report.steps.iter().filter(|step| step.outcome == Outcome::Applied);
    let to_last: Vec<&String> = applied.flat_map(|step| &step.to_last).collect();
    if !to_last.is_empty() {
        page.heading("For the repair to last");
        to_last.iter().for_each(|line| page.hanging("  · ", line));
    }
    blind_spots(&mut page, report);
    page.gap();
    bill(report).iter().for_each(|line| page.hanging("", line));
    page.hanging("", &verdict(report));
    report.journal.iter().for_each(|path| page.line(&format!("Journal: {path}")));
    if let Some(run) = &report.run {
        page.line(&format!("Ticket:  triage report {run}"));
    }
    page.finish()
}

pub fn error(mut page: Page, error: &Error) -> String {
    page.hanging(&page.paint(Style::new().red().bold(), "error: "), &error.message);
    page.hanging(&page.paint(Style::new().bold(), "next:  "), &error.hint);
    page.finish()
}

fn summary(page: &mut Page, report: &Report) {
    if let Some(summary) = &report.summary {
        page.bold(summary);
        page.gap();
    }
}

fn exhibits(page: &mut Page, report: &Report) {
    for each in &report.exhibits {
        let (Exhibit::Notes { title, .. }
        | Exhibit::Code { title, .. }
        | Exhibit::Tree { title, .. }
        | Exhibit::Table { title, .. }
        | Exhibit::Chart { title, .. }) = each;
        page.heading(title);
        match each {
            Exhibit::Notes { lines, .. } => lines.iter().for_each(|line| page.hanging("  · ", line)),
            Exhibit::Code { lines, .. } => lines.iter().for_each(|line| page.line(&format!("  {line}"))),
            Exhibit::Tree { lines, .. } => {
                exhibit::branches(lines)
                    .iter()
                    .zip(lines)
                    .for_each(|(lead, (_, line))| page.hanging(lead, line));
            }
            Exhibit::Table { header, rows, .. } => {
                exhibit::table(header, rows).iter().for_each(|it| page.line(it))
            }
            Exhibit::Chart { first, last, percentages, .. } => {
                exhibit::chart(first, last, percentages).iter().for_each(|it| page.line(it));
            }
        }
    }
}

fn findings(page: &mut Page, all: &[Finding], lead: &str, planned: bool) {
    let number = |id: &String| all.iter().position(|finding| finding.id == *id).map(|at| at + 1);
    for (severity, noun) in
        [(Severity::Fault, "fault"), (Severity::Symptom, "symptom"), (Severity::Warning, "warning")]
    {
        let row = |(at, finding): (usize, &Finding)| {
            let mut blocks: Vec<usize> = finding.blocks.iter().filter_map(number).collect();
            blocks.sort_unstable();
            let blocks = join(blocks.chunks(3).map(|numbers| join(numbers, " ")), "\n");
            let lines = std::iter::once(&finding.summary).chain(&finding.evidence).chain(&finding.advice);
            (vec![format!("{:>2}", at + 1), blocks], lines.cloned().collect())
        };
        let mut rows: Vec<_> =
            all.iter().enumerate().filter(|(_, finding)| finding.severity == severity).map(row).collect();
        if !rows.is_empty() {
            let ordered = planned && severity == Severity::Fault && rows.len() > 1;
            let order = if ordered { ", in repair order" } else { "" };
            page.heading(&format!("{lead}{}{order}", count(rows.len(), noun)));
            let mut header = vec![" #", "blocks", noun];
            if rows.iter().all(|(cells, _)| cells[1].is_empty()) {
                header.remove(1);
                rows.iter_mut().for_each(|(cells, _)| cells.truncate(1));
            }
            page.table(&header, &rows);
        }
    }
}

fn step(page: &mut Page, report: &Report, index: usize, full: bool) {
    let step = &report.steps[index];
    let lead = format!("{} · ", headline(report, index));
    page.gap();
    let colour = if step.risk == Risk::Destructive { Style::new().red().bold() } else { Style::new().bold() };
    let lead = page.paint(colour, &lead);
    page.hanging("", &format!("{lead}{}", step.title));
    let number = |id: &String| report.steps.iter().position(|other| other.id == *id).map(|at| at + 1);
    let mut after: Vec<usize> = step.after.iter().filter_map(number).collect();
    after.sort_unstable();
    let after = if after.is_empty() {
        String::new()
    } else {
        format!(", after step{} {}", if after.len() == 1 { "" } else { "s" }, join(&after, ", "))
    };
    page.field("ID", [format!("{}{after}", step.id)]);
    page.field("Where", step.cluster.as_ref().map(address));
    page.field("Why", &step.why);
    if step.objects.len() > 1 && step.diff.is_empty() {
        page.field("Objects", [sample(&step.objects)]);
    }
    page.field("Note", &step.notes);
    page.field("Starts", &step.sets_in_motion);
    if let Some(decision) = &step.decision {
        page.field("Doubt", &decision.doubts);
        page.field(
            "Decide",
            [format!("{} Choose at the prompt, or pass `{}`:", decision.question, decision.flag)],
        );
        decision
            .options
            .iter()
            .for_each(|option| page.field("", [format!("{}: {}", option.value, option.label)]));
    }
    let writes = step.command.lines().count();
    let shown = if writes > WRITES_SHOWN + 1 { WRITES_SHOWN } else { writes };
    let mut begun = 0;
    for line in step.diff.lines() {
        begun += usize::from(line.starts_with("@ "));
        if begun > shown && shown < writes {
            page.field(
                "Change",
                [format!("and {} more like these; -o json lists every one", writes - shown)],
            );
            break;
        }
        match (line.strip_prefix("@ "), line.chars().next()) {
            (Some(heading), _) => page.field("Change", [heading]),
            (_, Some('+')) => page.line(&format!("    {}", page.paint(Style::new().green(), line))),
            (_, Some('-')) => page.line(&format!("    {}", page.paint(Style::new().red(), line))),
            _ => page.line(&format!("    {line}")),
        }
    }
    if full {
        for (n, command) in step.command.lines().take(shown).enumerate() {
            page.line(&format!("{}{command}", page.label(if n == 0 { "Same as" } else { "" })));
        }
        // One change may take many commands, and then nothing above has said that some are left out.
        page.field(
            "",
            (shown < writes && begun <= shown)
                .then(|| format!("and {} more; -o json lists every one", writes - shown)),
        );
    }
    let more = step.verify.len().saturating_sub(WRITES_SHOWN);
    let verify = join(
        step.verify.iter().take(WRITES_SHOWN).cloned().chain((more > 0).then(|| format!("and {more} more"))),
        "; ",
    );
    page.field("Verify", (!step.verify.is_empty()).then_some(verify));
    page.field("To last", &step.to_last);
    page.field(if step.outcome == Outcome::Manual { "By hand" } else { "Skipped" }, &step.reason);
}

fn aside(page: &mut Page, report: &Report) {
    if !report.left_alone.is_empty() {
        page.heading("Left alone");
        for entry in &report.left_alone {
            page.hanging("  ", &entry.object.to_string());
            page.hanging("    ", &entry.reason);
        }
    }
    blind_spots(page, report);
}

pub(super) fn blind_spots(page: &mut Page, report: &Report) {
    if !report.blind_spots.is_empty() {
        page.heading("Could not look");
        report
            .blind_spots
            .iter()
            .for_each(|spot| page.hanging("  · ", &format!("{}: {}", spot.what, spot.reason)));
    }
}
