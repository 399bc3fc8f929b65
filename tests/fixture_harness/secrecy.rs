//! What must hold for every fixture's capture, and for any secret that is put among its objects.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use serde_json::{Value, json};

use super::diagnose::{command, observe, report, site, verdict};
use super::fixture::{self, Fixture};
use super::properties::seeded;
use super::server::{Server, kind_of};
use crate::cli::args::Command;
use crate::engine::describe::Describer;
use crate::engine::saved;
use crate::plan::redact::{Redactor, masked_parts};
use crate::plan::report::Report;
use crate::plan::{Change, Plan, Work, Write};
use crate::systems::kubernetes::Json;
use crate::systems::{Request, Snapshot, View};
use crate::ui::{Format, Ui};
use crate::words::pattern;

fn capture(fixture: &Fixture, snapshot: &Snapshot) -> String {
    let redactor = Redactor::default();
    snapshot.teach(&redactor);
    snapshot.capture(&site(fixture), &redactor).unwrap()
}

/// The lines that a step adds or removes.
fn changed(diff: &str) -> Vec<&str> {
    diff.lines().filter(|line| line.starts_with(['@', '+', '-'])).collect()
}

fn options(report: &Report) -> Vec<&str> {
    let decisions = report.steps.iter().flat_map(|step| &step.decision);
    decisions.flat_map(|decision| &decision.options).map(|option| option.value.as_str()).collect()
}

/// How the diagnosis of a capture of these reads differs from their own.
fn changes_in_capture(fixture: &Fixture, snapshot: Snapshot) -> Vec<String> {
    let read_back = Snapshot::from_value(capture(fixture, &snapshot).parse().unwrap(), "it").unwrap();
    let live = report(fixture, snapshot);
    let offline = report(fixture, read_back);
    let outline = |report: &Report| {
        let steps: Vec<&str> = report.steps.iter().map(|step| step.id.as_str()).collect();
        let findings: Vec<&str> = report.findings.iter().map(|finding| finding.id.as_str()).collect();
        let blind: Vec<&str> = report.blind_spots.iter().map(|spot| spot.what.as_str()).collect();
        format!("{:?} {steps:?} {findings:?} {:?} {blind:?}", verdict(report), options(report))
    };
    if outline(&live) != outline(&offline) {
        return vec![format!("\n  live    {}\n  capture {}", outline(&live), outline(&offline))];
    }
    let mut changes = Vec::new();
    for (step, again) in live.steps.iter().zip(&offline.steps) {
        // What a line only carries along may be masked.
        let is_same = |(one, other): (&&str, &&str)| {
            masked_parts(&one.replace('"', ""), &other.replace('"', "")).is_some()
        };
        let [lines, others] = [step, again].map(|step| changed(&step.diff));
        if lines.len() != others.len() || !lines.iter().zip(&others).all(is_same) {
            changes.push(format!("\n{}\nbecame\n{}", step.diff, again.diff));
        }
    }
    changes
}

#[test]
fn a_capture_gives_the_same_verdict_and_plan() {
    let mut wrong = Vec::new();
    for fixture in fixture::all() {
        for change in changes_in_capture(&fixture, observe(&fixture)) {
            wrong.push(fixture.name() + &change);
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The demos have objects as a real server sends them.
#[test]
fn a_capture_of_a_demo_gives_the_same_verdict_and_plan() {
    let mut wrong = Vec::new();
    for page in crate::runbooks::PAGES {
        let Some(example) = &page.example else { continue };
        let mut snapshot = Snapshot::from_value(example.snapshot.parse().unwrap(), page.name).unwrap();
        if snapshot.objects().next().is_none() {
            continue;
        }
        snapshot.target.from = Some(page.name.into());
        let mut fixture = Fixture::default();
        fixture.run = format!("{} {}", page.name, example.arguments);
        for change in changes_in_capture(&fixture, snapshot) {
            wrong.push(format!("{}{change}", page.name));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

struct Planter {
    random: TestRng,
    /// Each secret, with where it was put.
    planted: Vec<(String, String)>,
    /// The secrets are made of plain words, so that only their place can keep them out.
    is_plain: bool,
}

impl Planter {
    fn letters(&mut self, alphabet: &str, length: usize) -> String {
        let mut draw = || alphabet.as_bytes()[self.random.random_range(0..alphabet.len())] as char;
        (0..length).map(|_| draw()).collect()
    }

    /// A name that gives nothing away.
    fn name(&mut self) -> String {
        format!("X{}X", self.letters("BCFGHJKLMNQVZ", 4))
    }

    /// Three words that can be said, such as `bakemo-rilado-nupesa`.
    fn phrase(&mut self) -> String {
        let mut syllable = || self.letters("bdklmnprst", 1) + &self.letters("aeiou", 1);
        [(); 3].map(|()| syllable() + &syllable() + &syllable()).join("-")
    }

    /// A secret in one of the forms that they are issued in, alone or in a longer value.
    fn value(&mut self, place: &str) -> String {
        const HEX: &str = "0123456789abcdef";
        const ALPHANUMERIC: &str = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
        let length = self.random.random_range(20..44);
        let secret = match self.random.random_range(0..4) {
            _ if self.is_plain => self.phrase(),
            0 => self.letters(HEX, length),
            1 => self.letters(ALPHANUMERIC, length),
            2 => [8, 4, 4, 4, 12].map(|length| self.letters(HEX, length)).join("-"),
            _ => STANDARD.encode(self.letters(ALPHANUMERIC, length / 3 * 3)),
        };
        let carriers = ["@@", "@@", "team=@@", "tcp:/in/@@", "{\"v\":\"@@\"}", "use @@ here"];
        let mut carrier = carriers[self.random.random_range(0..carriers.len())];
        // Plain words in a path are a path, and after a flag a value with spaces is a script.
        if self.is_plain && (carrier.contains('/') || (place == "an argument" && carrier.contains(' '))) {
            carrier = "@@";
        }
        let value = carrier.replace("@@", &secret);
        self.planted.push((secret, format!("{place} as {value}")));
        value
    }

    /// Puts secrets in the places of an object that take any text.
    fn plant(&mut self, value: &mut Value, key: &str) {
        match value {
            Value::Array(items) => {
                for item in items {
                    self.plant(item, key);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.plant(field, key);
                }
                if self.random.random_range(0..3) == 0 {
                    return;
                }
                let name = self.name();
                if key == "metadata" {
                    value["annotations"][format!("example.com/{name}")] = json!(self.value("an annotation"));
                } else if key == "containers" || key == "initContainers" {
                    let variable = json!({"name": name, "value": self.value("a variable")});
                    value["env"] = json!([value.items("env"), &[variable]].concat());
                    let flag = [json!(format!("--{name}")), json!(self.value("an argument"))];
                    value["args"] = json!([value.items("args"), &flag].concat());
                } else if key.is_empty() && value["kind"] == "ConfigMap" {
                    self.plant_in_files(&mut value["data"]);
                    value["data"][name] = json!(self.value("a ConfigMap"));
                } else if key.is_empty()
                    && pattern!(r"\.(io|com|dev|sh)/").is_match(value.text("apiVersion"))
                    && !pattern!(r"k8s\.io|karpenter").is_match(value.text("apiVersion"))
                {
                    let is_read = pattern!(r"^argoproj\.io|fluxcd\.io").is_match(value.text("apiVersion"));
                    let place = if is_read { "the spec of Argo CD or Flux" } else { "a custom resource" };
                    value["spec"][name] = json!({"list": [self.value(place)]});
                }
            }
            _ => {}
        }
    }

    /// These are what a patch carries whole.
    fn plant_in_files(&mut self, data: &mut Value) {
        for (key, entry) in data.as_object_mut().into_iter().flatten() {
            if let Value::String(text) = entry
                && text.ends_with('\n')
                && !key.ends_with(".json")
            {
                let comment = if key.ends_with(".sql") { "--" } else { "#" };
                *text += &format!("{comment} {}\n", self.value(key));
            }
        }
    }
}

/// With the first option of each open decision.
fn settled_plan(fixture: &Fixture, snapshot: &Snapshot) -> Option<Plan> {
    let Command::Runbook(command) = command(fixture) else { return None };
    let mut plan = command.prepare().runbook.diagnose(&View::new(snapshot), &site(fixture)).ok()?;
    for step in &mut plan.steps {
        if let Work::Open(decision) = &step.work {
            step.work = Work::Ready(decision.options[0].change.clone());
        }
    }
    Some(plan)
}

fn saved_plan(fixture: &Fixture, snapshot: &Snapshot, report: &Report) -> Option<String> {
    let plan = settled_plan(fixture, snapshot)?;
    let redactor = Redactor::default();
    snapshot.teach(&redactor);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plan.json");
    // A plan that would write a secret from a file is refused, which gives nothing away either.
    saved::write(&path, &plan, report, snapshot, &[], &redactor).ok()?;
    Some(std::fs::read_to_string(path).unwrap())
}

/// All that a dry run can print or write, each under a name.
fn outputs(fixture: &Fixture) -> Vec<(&'static str, String)> {
    let snapshot = observe(fixture);
    // `capture` lists every kind, also those that this runbook has no use for.
    let server = Server::new(fixture);
    let mut everything = snapshot.clone();
    for object in &fixture.objects {
        let request = Request::list(kind_of(object), None);
        everything.reads.entry(request).or_insert_with_key(|request| server.answer(request, &snapshot));
    }
    let mut outputs =
        vec![("evidence", capture(fixture, &snapshot)), ("capture", capture(fixture, &everything))];
    let report = report(fixture, snapshot.clone());
    outputs.extend(saved_plan(fixture, &snapshot, &report).map(|text| ("saved plan", text)));
    for (name, format) in [("JSON", Format::Json), ("Markdown", Format::Markdown), ("table", Format::Table)] {
        outputs.push((name, Ui::new(format, None).render(&report)));
    }
    outputs
}

#[test]
fn no_planted_secret_is_in_any_output() {
    let mut wrong = Vec::new();
    for mut fixture in fixture::all() {
        let mut planter = Planter { random: seeded(&fixture), planted: Vec::new(), is_plain: false };
        for object in &mut fixture.objects {
            planter.plant(object, "");
        }
        // Programs print what they were started with.
        let said: Vec<&str> = planter.planted.iter().map(|(secret, _)| secret.as_str()).collect();
        let seen = json!(observe(&fixture).objects().map(|(_, object)| &object.json).collect::<Vec<_>>())
            .to_string();
        if let Some(secret) = said.iter().find(|secret| seen.contains(**secret)) {
            for log in fixture.logs.values_mut() {
                *log = log.lines().map(|line| format!("{line} {secret}\n")).collect();
            }
        }
        for (name, text) in outputs(&fixture) {
            for (secret, place) in &planter.planted {
                if text.contains(&secret[4..16]) {
                    wrong.push(format!("{}: its {name} has what is in {place}", fixture.name()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_planted_plain_words_are_in_any_output_unless_a_step_changes_them() {
    let mut wrong = Vec::new();
    for mut fixture in fixture::all() {
        let mut planter = Planter { random: seeded(&fixture), planted: Vec::new(), is_plain: true };
        for object in &mut fixture.objects {
            planter.plant(object, "");
        }
        let snapshot = observe(&fixture);
        let plan = settled_plan(&fixture, &snapshot).unwrap_or_default();
        // A rollback takes away what was planted in one revision alone.
        let writes = plan.steps.iter().flat_map(|step| step.work.changes()).flat_map(Change::writes);
        let edits: Vec<[String; 2]> = writes
            .flat_map(Write::edits)
            .map(|edit| [edit.from.to_string(), edit.to.shown().to_string()])
            .collect();
        planter.planted.retain(|(secret, _)| {
            edits.iter().all(|[from, to]| from.contains(secret) == to.contains(secret))
        });

        let mut outputs = outputs(&fixture);
        let ui = Ui::new(Format::Json, None);
        snapshot.teach(&ui.redactor);
        let options = Describer::new(&ui, &snapshot, None, "").steps(&plan.steps);
        outputs.push(("first options", json!(ui.redactor.clean(&options)).to_string()));
        for (name, text) in outputs {
            for (secret, place) in &planter.planted {
                // A capture keeps the words of scripts, and of what Argo CD and Flux sync, since the checks read them.
                let is_read = !place.starts_with("a ") && !place.starts_with("an ");
                if text.contains(&secret[4..16]) && !(is_read && ["capture", "evidence"].contains(&name)) {
                    wrong.push(format!("{}: its {name} has what is in {place}", fixture.name()));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// No mask may reach a cluster, and nothing that was left out may be lost.
#[test]
fn a_saved_plan_reads_back_with_the_writes_that_were_planned() {
    for mut fixture in fixture::all() {
        let mut planter = Planter { random: seeded(&fixture), planted: Vec::new(), is_plain: true };
        for object in &mut fixture.objects {
            planter.plant(object, "");
        }
        let snapshot = observe(&fixture);
        let Some(plan) = settled_plan(&fixture, &snapshot) else { continue };
        let Some(text) = saved_plan(&fixture, &snapshot, &report(&fixture, snapshot.clone())) else {
            continue;
        };
        // As `apply` does, it reads the objects that the file refers to.
        let reveal = |view: &View| {
            let mut file: Value = text.parse().unwrap();
            let mut changed = Vec::new();
            saved::reveal(&mut file, view, &Redactor::default(), &mut changed).map(|()| (file, changed))
        };
        let view = View::new(&snapshot);
        reveal(&view);
        let mut later = snapshot.clone();
        for request in view.unsent() {
            later.reads.insert(request.clone(), Server::new(&fixture).answer(&request, &snapshot));
        }
        let (file, changed) = reveal(&View::new(&later)).unwrap_or_else(|| panic!("{}", fixture.name()));
        assert_eq!(changed, [""; 0], "{}", fixture.name());
        for (saved, step) in file.items("steps").iter().zip(&plan.steps) {
            for part in ["requires", "actions", "finally", "verify"] {
                assert_eq!(
                    saved["work"]["ready"][part],
                    json!(step.work)["ready"][part],
                    "{}",
                    fixture.name()
                );
            }
        }
    }
}

fn named(name: &str) -> Fixture {
    Fixture::load(&fixture::folder().join(name))
}

#[test]
fn everyday_credentials_are_in_no_output_even_as_plain_words() {
    let fixture = named("redaction/everyday-credentials.yaml");
    let outputs = outputs(&fixture);
    assert!(outputs.iter().any(|(name, text)| *name == "saved plan" && text.contains("$parts")));
    for (name, text) in outputs {
        let found: Vec<&str> =
            pattern!(r"planted[\w-]*|48151623|H4sI").find_iter(&text).map(|word| word.as_str()).collect();
        assert_eq!(found, [""; 0], "in the {name}");
    }
}

#[test]
fn a_log_is_marked_in_every_output_if_its_pods_secret_was_not_read() {
    for (name, text) in outputs(&named("redaction/secret-unread.yaml")) {
        assert!(!text.contains("Zk8qP2vLx9"), "in the {name}");
        assert!(text.contains("unchecked") || !text.contains("rejected"), "in the {name}");
    }
    for (name, text) in outputs(&named("redaction/secret-read.yaml")) {
        assert!(!text.contains("Zk8qP2vLx9") && !text.contains("unchecked"), "in the {name}");
    }
}

#[test]
fn a_key_that_a_container_or_a_probe_has_printed_is_in_no_output() {
    for (name, text) in outputs(&named("redaction/key-in-a-termination-message.yaml")) {
        assert!(!text.contains("3f9a1c7e") && !text.contains("7be2c04d"), "in the {name}");
    }
}

#[test]
fn the_context_is_not_masked_where_a_secret_has_its_name() {
    for (name, text) in outputs(&named("redaction/secret-names-the-context.yaml")) {
        assert!(text.contains("fixture") && !text.contains("context ***"), "in the {name}");
    }
}

#[test]
fn a_key_in_colour_still_marks_its_value() {
    for (name, text) in outputs(&named("redaction/coloured-log.yaml")) {
        assert!(!text.contains("planted"), "in the {name}");
    }
}
