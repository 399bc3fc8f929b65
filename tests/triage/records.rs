//! `history`, `report` and the JSON Schema.

use serde_json::json;

use crate::assert_has;
use crate::support::{Incident, Triage, assert_fits_the_schema};

const JOURNAL_V1: &str = include_str!("../samples/journal-v1.jsonl");

fn with_journals(journals: &[(&str, &str)]) -> Triage {
    let triage = Triage::offline();
    std::fs::create_dir_all(triage.home().join("state/triage/runs")).unwrap();
    journals.iter().for_each(|(id, text)| triage.write(&format!("state/triage/runs/{id}.jsonl"), text));
    triage
}

#[test]
fn a_version_1_journal_gives_a_line_of_history_and_a_ticket() {
    let triage = with_journals(&[("20261225T070847.903Z-41", JOURNAL_V1)]);
    insta::assert_snapshot!("history", triage.run("history").exits(0).stdout);
    let ticket = triage.run("report Z-41").exits(0).stdout.replace(triage.home().to_str().unwrap(), "~");
    insta::assert_snapshot!("ticket", ticket);
    assert_eq!(triage.run("report --json").exits(0).steps_that_are("applied"), ["rbac:app"]);
    assert_eq!(triage.run("history -n elsewhere --json").json["runs"], json!([]));
    triage
        .run("history -n shop --context lab -o markdown")
        .says("| operator | context lab · namespace shop |");
}

#[test]
fn a_journal_that_ends_at_any_byte_still_opens() {
    let cuts: Vec<_> =
        (0..JOURNAL_V1.len()).step_by(97).map(|cut| (format!("run-{cut:05}"), &JOURNAL_V1[..cut])).collect();
    let triage = with_journals(&Vec::from_iter(cuts.iter().map(|(id, text)| (id.as_str(), *text))));
    let history = triage.run("history --limit 0 --json").exits(0).json;
    let first_line = JOURNAL_V1.find('\n').unwrap();
    assert_eq!(
        history["runs"].as_array().unwrap().len(),
        cuts.iter().filter(|(_, text)| text.len() >= first_line).count()
    );
    assert_eq!(triage.run("history --json").json["runs"].as_array().unwrap().len(), 20);
    triage.run(&format!("report {}", cuts[cuts.len() / 2].0)).exits(0).says("cut short in step rbac:app");
}

#[test]
fn a_journal_that_cannot_be_read_hides_no_other() {
    let (newer, damaged) =
        (JOURNAL_V1.replace("journal/v1", "journal/v5"), JOURNAL_V1.replacen("\n{", "\n}", 1));
    let extended = JOURNAL_V1.replacen('\n', "\n{\"at\":\"2026-12-25T07:08:47Z\",\"record\":\"novel\"}\n", 1);
    let triage = with_journals(&[("run-a", &extended), ("run-b", &newer), ("run-c", &damaged)]);
    triage.run("history").exits(4).says("run-a").complains("Upgrade triage").complains("damaged in line 2");
    triage.run("report run").exits(2).complains("several runs");
    triage.run("report nothing").exits(1).complains("there is no run nothing");
    Triage::offline().run("report").exits(1).complains("no run is on record");
    Triage::offline().run("history").exits(0).says("No run is on record");
}

#[test]
fn the_published_schema_is_current_and_has_teeth() {
    let schema = Triage::offline().run("schema").exits(0).stdout;
    assert!(
        schema == include_str!("../../docs/report.schema.json"),
        "run: triage schema >docs/report.schema.json"
    );
    let mut report = Triage::offline().run("demo --json").json;
    report["steps"][0]["risk"] = json!("harmless");
    assert!(std::panic::catch_unwind(|| assert_fits_the_schema(&report)).is_err());
}

#[test]
#[ignore = "needs the lab"]
fn the_ticket_tells_the_whole_run() {
    let lab = Incident::small("ticket").stage();
    lab.kubectl("annotate quota ticket-quota meta.helm.sh/release-name=guardrails");
    let run = lab.repair("cascade --skip lock").exits(3);
    assert_eq!(run.step("quota")["decision"], json!(null), "the quota is raised unasked");
    let ticket = lab.triage.run("report --json").exits(0);
    for part in ["findings", "steps", "left_alone", "run"] {
        assert_eq!(ticket.json[part], run.json[part]);
    }
    assert_has!(
        ticket.json["ticket"]["follow_ups"],
        "Helm release guardrails manages ResourceQuota ticket-quota"
    );
    assert_has!(ticket.json["ticket"]["follow_ups"], "named by --skip");
    let text = lab
        .triage
        .run("report")
        .exits(0)
        .says("by operator: `triage cascade --skip lock")
        .says("Sent: patch ResourceQuota");
    let headings: Vec<_> = text.stdout.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    for wanted in ["Timeline (UTC)", "Root causes", "Steps", "Left alone", "Follow-ups"] {
        assert!(headings.contains(&wanted), "{headings:?}");
    }
}

#[test]
fn a_dry_run_needs_no_state_folder() {
    let triage = Triage::offline();
    triage.write("state", "a file, so nothing can be made below it");
    triage.write("worker.log", "received job 1\n");
    let plan = triage.run("worker-drops --log worker.log --json");
    assert_eq!(plan.json["error"], json!(null));
    crate::assert_has!(plan.json["details"]["evidence_error"], "cannot make");
}
