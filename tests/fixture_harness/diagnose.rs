//! Runs a fixture's command, and puts its report in the forms that the tests compare.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use futures::FutureExt;

use super::fixture::{Expectation, Fixture};
use super::server::Server;
use crate::checks::caution;
use crate::cli::args::{Cli, Command};
use crate::engine::survey::Survey;
use crate::engine::{Run, Runbook, Source, raise_risks, undeclared};
use crate::plan::redact::Redactor;
use crate::plan::report::{Outcome, Report, StepReport};
use crate::plan::{Severity, Target};
use crate::site::Site;
use crate::systems::kubernetes::{Scope, syncers};
use crate::systems::{Snapshot, View};
use crate::ui::{Format, Ui};

// Making either of these takes longer than a diagnosis, and each fixture is diagnosed a hundred times.
thread_local! {
    static PARSER: RefCell<clap::Command> = RefCell::new(Cli::command());
    static DEFAULTS: Site = Site::default();
}

pub fn command(fixture: &Fixture) -> Command {
    let words = shlex::split(&format!("triage {}", fixture.run)).unwrap();
    let matches = PARSER.with_borrow_mut(|parser| parser.try_get_matches_from_mut(words));
    let matches = matches.unwrap_or_else(|error| panic!("{}: {error}", fixture.name()));
    Cli::from_arg_matches(&matches).unwrap().command.unwrap()
}

pub fn site(fixture: &Fixture) -> Site {
    if fixture.config.is_empty() {
        DEFAULTS.with(Site::clone)
    } else {
        toml::from_str(&fixture.config).unwrap()
    }
}

/// What a live run would have read.
pub fn observe(fixture: &Fixture) -> Snapshot {
    let server = Server::new(fixture);
    let site = site(fixture);
    let empty = |scope: &Scope| {
        let namespace = match scope {
            Scope::AllNamespaces => None,
            Scope::Namespace(_) => Some(fixture.namespace().to_owned()),
        };
        let target = Target { context: Some("fixture".into()), namespace, ..Target::default() };
        Snapshot { observed_at: fixture.now(), ..Snapshot::new(target) }
    };
    // As in a live run, the diagnosis is repeated until it asks for nothing new.
    let read_for = |runbook: &dyn Runbook, snapshot: &mut Snapshot| {
        let mut requests = runbook.first_reads(snapshot.target.namespace.as_deref());
        loop {
            for request in requests {
                let answer = server.answer(&request, snapshot);
                snapshot.reads.insert(request, answer);
            }
            let view = View::new(snapshot);
            let mut plan = runbook.diagnose(&view, &site).unwrap_or_default();
            raise_risks(&view, &site, &mut plan.steps);
            if !snapshot.is_scan {
                caution::review(&view, &mut plan);
                syncers::forewarn(&view, &mut plan.steps);
            }
            requests = view.unsent();
            if requests.is_empty() {
                return plan;
            }
        }
    };
    match command(fixture) {
        Command::Runbook(command) => {
            let prepared = command.prepare();
            let mut snapshot = empty(&prepared.scope);
            let plan = read_for(&*prepared.runbook, &mut snapshot);
            let missing = undeclared(&*prepared.runbook, &snapshot, &Default::default(), &plan.steps);
            assert_eq!(missing, [], "{}: add these to the NEEDS of `{}`", fixture.name(), fixture.run);
            snapshot
        }
        Command::Scan(args) => {
            let mut snapshot = Snapshot { is_scan: true, ..empty(&args.scope()) };
            let survey = Survey {
                runbooks: args.scan.runbooks(),
                site: Arc::new(site.clone()),
                redactor: Redactor::default(),
            };
            let only = snapshot.target.namespace.clone();
            let mut parts = vec![(only.clone(), true)];
            if only.is_none() {
                parts.extend(server.namespaces().map(|name| (Some(name.to_owned()), false)));
            }
            for (namespace, is_last) in parts.into_iter().rev() {
                snapshot.target.namespace = namespace;
                for runbook in survey.runbooks_for(snapshot.target.namespace.is_some(), is_last) {
                    read_for(runbook, &mut snapshot);
                }
            }
            snapshot
        }
        _ => panic!("{}: a fixture runs a runbook or a scan", fixture.name()),
    }
}

/// The redacted report that the fixture's command gives for these reads.
pub fn report(fixture: &Fixture, snapshot: Snapshot) -> Report {
    let ui = Ui::new(Format::Json, None);
    let report = match command(fixture) {
        Command::Scan(args) => {
            crate::cli::scan::recorded(&args.scan, snapshot, &Arc::new(site(fixture)), &ui, &[])
        }
        Command::Runbook(command) => {
            let prepared = command.prepare();
            let run = Run {
                runbook: &*prepared.runbook,
                replay: None,
                site: site(fixture),
                selection: prepared.common.repair.steps.selection(),
                apply: None,
                unfinished: None,
                keep: None,
                arguments: Vec::new(),
                ui: &ui,
            };
            run.execute(Source::Recorded(snapshot)).now_or_never().expect("a recorded run waits for nothing")
        }
        _ => unreachable!("`observe` has refused any other command"),
    };
    ui.redactor.clean(&report)
}

pub fn diagnose(fixture: &Fixture) -> Report {
    report(fixture, observe(fixture))
}

/// The steps that `--yes --allow-destructive` would write with, by ID.
pub fn unattended(report: &Report) -> BTreeMap<&str, &StepReport> {
    let mut taken = BTreeMap::new();
    for step in &report.steps {
        let is_ready = step.decision.is_none() && step.outcome == Outcome::Planned;
        if is_ready && step.after.iter().all(|id| taken.contains_key(id.as_str())) {
            taken.insert(step.id.as_str(), step);
        }
    }
    taken.retain(|_, step| !step.diff.is_empty());
    taken
}

pub fn faults(report: &Report) -> BTreeSet<&str> {
    let faults = report.findings.iter().filter(|finding| finding.severity == Severity::Fault);
    faults.map(|finding| finding.id.as_str()).collect()
}

pub fn verdict(report: &Report) -> Expectation {
    let asks = report.steps.iter().filter(|step| step.decision.is_some());
    Expectation {
        exit: report.exit() as u8,
        faults: faults(report).into_iter().map(str::to_owned).collect(),
        unattended: unattended(report).into_keys().map(str::to_owned).collect(),
        asks: asks.map(|step| step.id.clone()).collect(),
    }
    .sorted()
}

impl Expectation {
    pub fn sorted(mut self) -> Self {
        self.faults.sort();
        self.unattended.sort();
        self.asks.sort();
        self
    }
}

/// The plan as its snapshot has it.
pub fn outline(report: &Report) -> String {
    let mut text = format!("exit {}\n", report.exit() as u8);
    let mut line = |label: &str, content: &str| writeln!(text, "{label} {content}").unwrap();
    if let Some(error) = &report.error {
        line("error", &error.message);
    }
    for finding in &report.findings {
        line(
            &format!("{:?}", finding.severity).to_lowercase(),
            &format!("{}: {}", finding.id, finding.summary),
        );
        let details = [
            ("  evidence", &finding.evidence[..]),
            ("  blocks", &finding.blocks),
            ("  advice", finding.advice.as_slice()),
        ];
        for (label, entries) in details {
            for entry in entries {
                line(label, entry);
            }
        }
    }
    for step in &report.steps {
        line("step", &format!("{} ({}): {}", step.id, step.risk, step.title));
        let diff: Vec<String> = step.diff.lines().map(str::to_owned).collect();
        let details = [
            ("  after", &step.after[..]),
            ("  note", &step.notes),
            ("  by hand", step.reason.as_slice()),
            ("  |", &diff),
        ];
        for (label, entries) in details {
            for entry in entries {
                line(label, entry);
            }
        }
        if let Some(decision) = &step.decision {
            line("  asks", &format!("{} ({})", decision.question, decision.flag));
            for doubt in &decision.doubts {
                line("  doubt", doubt);
            }
            for option in &decision.options {
                line("  option", &format!("{}: {}", option.value, option.label));
            }
        }
    }
    for entry in &report.left_alone {
        line("left alone", &format!("{}: {}", entry.object, entry.reason));
    }
    for spot in &report.blind_spots {
        line("blind", &format!("{}: {}", spot.what, spot.reason));
    }
    text
}
