//! What must hold for every fixture, however its cluster is disturbed.

use std::collections::BTreeSet;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::deployment::{Deployment, State};
use super::diagnose::{diagnose, faults, observe, report, unattended, verdict};
use super::fixture::{self, Fixture};
use super::rename::Renaming;
use crate::plan::report::{Report, StepReport};
use crate::systems::Request;
use crate::systems::kubernetes::Json;

/// Each fixture has a stream of its own, so that a new fixture does not change the others' cases.
pub fn seeded(fixture: &Fixture) -> TestRng {
    use sha2::Digest;
    let seed = std::env::var("FIXTURE_SEED").unwrap_or_default();
    TestRng::from_seed(RngAlgorithm::ChaCha, &sha2::Sha256::digest(fixture.name() + &seed))
}

fn pick<'a, T>(random: &mut TestRng, items: &'a [T]) -> &'a T {
    &items[random.random_range(0..items.len())]
}

/// The diff of each of the step's writes. Holding a Job back is left out: that is what a doubt should lead to.
fn writes(step: &StepReport) -> BTreeSet<&str> {
    let diffs = step.diff.trim_start_matches("@ ").split("\n@ ");
    diffs.filter(|diff| !diff.contains("triage/suspended-for-repair")).collect()
}

/// The writes that only the disturbed run would make, apart from those to the objects that were added.
fn new_writes(before: &Report, after: &Report, added: &str) -> Vec<String> {
    let known = unattended(before);
    let mut new = Vec::new();
    for (id, step) in unattended(after) {
        let earlier = known.get(id).map(|known| writes(known)).unwrap_or_default();
        if !writes(step).is_subset(&earlier) && step.object.name != added {
            new.push(format!("step {id} would now write\n{}", step.diff));
        }
    }
    new
}

/// There is a diagnosis for each read of each fixture, so three tests share them, and each stays within its time.
mod a_denied_read_adds_no_write_and_hides_no_fault {
    #[test]
    fn first_third() {
        super::deny_each_read(0);
    }

    #[test]
    fn second_third() {
        super::deny_each_read(1);
    }

    #[test]
    fn last_third() {
        super::deny_each_read(2);
    }
}

fn deny_each_read(third: usize) {
    let mut wrong = Vec::new();
    for fixture in fixture::all().into_iter().skip(third).step_by(3) {
        let snapshot = observe(&fixture);
        let reads: BTreeSet<String> = snapshot.reads.keys().map(Request::describe).collect();
        let before = report(&fixture, snapshot);
        for read in reads {
            let mut denying = fixture.clone();
            denying.denied.push(read.clone());
            let after = diagnose(&denying);
            let mut complaints = new_writes(&before, &after, "");
            if after.blind_spots.is_empty() && after.error.is_none() {
                let remaining = faults(&after);
                let gone = faults(&before).into_iter().filter(|id| !remaining.contains(id));
                complaints.extend(gone.map(|id| format!("{id} is gone, with no blind spot")));
            }
            wrong.extend(
                complaints
                    .iter()
                    .map(|complaint| format!("{}, unable to {read}: {complaint}", fixture.name())),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_unrelated_failure_adds_no_write() {
    let logs = [
        "panic: template: page.html:3: unexpected EOF",
        "FATAL: invalid value for WORKERS",
        "Error: statement timed out",
        "error: open /data/cache: permission denied",
    ];
    let mut wrong = Vec::new();
    for fixture in fixture::all() {
        let mut random = seeded(&fixture);
        let before = diagnose(&fixture);
        for state in [State::NotReady, State::Crashing, State::ImagePull, State::Unschedulable] {
            let name = *pick(&mut random, &["almanac", "kiosk", "zither"]);
            let log = Some(pick(&mut random, &logs).to_string());
            let mut disturbed = fixture.clone();
            Deployment { name: name.into(), state, log, ..Deployment::default() }.add_to(&mut disturbed);
            for complaint in new_writes(&before, &diagnose(&disturbed), "") {
                wrong.push(format!("{}, beside {name} that is {state:?}: {complaint}", fixture.name()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Adds a copy of the object under another name, with a healthy Deployment that it belongs to.
fn add_look_alike(fixture: &mut Fixture, original: &Value, name: &str) {
    let namespace = original.opt("metadata.namespace");
    let mut copy = original.clone();
    copy["metadata"] = json!({"name": name, "namespace": namespace});
    let mut user =
        Deployment { name: name.into(), namespace: namespace.map(str::to_owned), ..Deployment::default() };
    match original.text("kind") {
        "ConfigMap" => user.container = json!({"envFrom": [{"configMapRef": {"name": name}}]}),
        "Secret" => user.container = json!({"envFrom": [{"secretRef": {"name": name}}]}),
        "Service" => {
            let numbers = original.items("spec.ports").iter().map(|port| port["port"].clone());
            let ports: Vec<Value> =
                numbers.clone().map(|number| json!({"port": number, "targetPort": number})).collect();
            copy["spec"] = json!({"selector": {"app": name}, "ports": ports, "clusterIP": "10.96.99.99"});
            user.container =
                json!({"ports": numbers.map(|number| json!({"containerPort": number})).collect::<Vec<_>>()});
        }
        "Deployment" => {
            user.container = json!({"ports": original.at("spec.template.spec.containers")[0]["ports"]});
            return user.add_to(fixture);
        }
        "Role" => {
            let subjects = json!([{"kind": "Group", "name": name}]);
            let role = json!({"kind": "Role", "name": name});
            fixture.apply(json!({"kind": "RoleBinding", "metadata": copy["metadata"], "roleRef": role, "subjects": subjects}));
        }
        _ => return fixture.apply(copy),
    }
    fixture.apply(copy);
    user.add_to(fixture);
}

#[test]
fn a_look_alike_adds_no_write() {
    let kinds = ["ConfigMap", "Deployment", "Role", "Secret", "Service", "StorageClass"];
    let mut wrong = Vec::new();
    for fixture in fixture::all() {
        let mut random = seeded(&fixture);
        let before = diagnose(&fixture);
        for original in fixture.objects.iter().filter(|object| kinds.contains(&object.text("kind"))) {
            let own = original.text("metadata.name");
            let word = pick(&mut random, &["-archive", "-eu", "-mock", "-sandbox", "2"]);
            for name in [format!("{own}{word}"), format!("{}q", &own[..own.len() - 1])] {
                let mut disturbed = fixture.clone();
                add_look_alike(&mut disturbed, original, &name);
                for complaint in new_writes(&before, &diagnose(&disturbed), &name) {
                    wrong.push(format!(
                        "{}, beside {} {name}: {complaint}",
                        fixture.name(),
                        original.text("kind")
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn other_names_give_the_same_plan() {
    let mut wrong = Vec::new();
    for fixture in fixture::all() {
        let renaming = Renaming::of(&fixture, seeded(&fixture).random_range(1..26));
        // Both sides go through the renaming, so that a word which the program itself prints compares equal.
        let shape = |report: &Report| {
            let mut lines = BTreeSet::new();
            let verdict = verdict(report);
            lines.insert(format!("exit {}", verdict.exit));
            lines.extend(verdict.faults.iter().map(|id| format!("fault {id}")));
            lines.extend(verdict.asks.iter().map(|id| format!("asks {id}")));
            for (id, step) in unattended(report) {
                lines.extend(step.diff.lines().map(|line| format!("{id} ({}) {line}", step.risk)));
            }
            lines.iter().map(|line| renaming.text(line)).collect::<BTreeSet<_>>()
        };
        let before = shape(&diagnose(&fixture));
        let after = shape(&diagnose(&renaming.fixture(&fixture)));
        if before != after {
            let differences: Vec<_> = before.symmetric_difference(&after).collect();
            wrong.push(format!("{}, with {renaming:?}: {differences:#?}", fixture.name()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// Runbooks share checks, so an incident of another's may lead one to a read that its own never do.
#[test]
fn on_any_incident_a_runbook_reads_only_what_it_has_declared() {
    for mut fixture in fixture::all() {
        let namespace = fixture.namespace().to_owned();
        for runbook in ["cascade", "controllers", "init-chain", "pdb", "restart", "rolebinding", "wiring"] {
            fixture.run = format!("{runbook} -n {namespace}");
            // This asserts that each read and write is declared.
            observe(&fixture);
        }
    }
}
