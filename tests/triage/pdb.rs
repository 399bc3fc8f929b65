//! `triage pdb`.

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Recording, eventually};

fn deploy(lab: &Namespace, name: &str, replicas: u32, labels: &str, container: &str) {
    lab.apply(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}, selector: {{matchLabels: {{app: {name}}}}},
          template: {{metadata: {{labels: {{app: {name}, {labels}}}}}, spec: {{terminationGracePeriodSeconds: 1,
            containers: [{{name: app, image: '$IMAGE', {container}}}]}}}}}}}}"
    ));
    let state = if container.is_empty() { "readyReplicas" } else { "replicas" };
    lab.wait(&format!("--for=jsonpath={{.status.{state}}}={replicas} deployment/{name}"));
}

/// Creates a budget, and waits until it has counted that many healthy Pods.
fn budget(lab: &Namespace, name: &str, flags: &str, healthy: u32) {
    lab.kubectl(&format!("create pdb {name} {flags}"));
    lab.wait(&format!("--for=jsonpath={{.status.observedGeneration}}=1 pdb/{name}"));
    lab.wait(&format!("--for=jsonpath={{.status.currentHealthy}}={healthy} pdb/{name}"));
}

/// What the API server says to an eviction of one of the workload's running Pods, as a dry run.
fn eviction(lab: &Namespace, app: &str) -> String {
    lab.shell(&format!(
        r#"pod=$(kubectl -n $NS get pods -l app={app} --field-selector status.phase=Running -o jsonpath='{{.items[0].metadata.name}}')
           echo '{{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"'$pod'"}},"deleteOptions":{{"dryRun":["All"]}}}}' |
             kubectl create --raw /api/v1/namespaces/$NS/pods/$pod/eviction -f - 2>&1 || true"#
    ))
}

#[test]
#[ignore = "needs the lab"]
fn forty_replicas_are_freed_by_a_rollback_and_the_budget_stays() {
    let lab = Namespace::alone("rollup");
    lab.stage("pdb", "nightly 40");
    let running = || lab.kubectl("get pods -l app=nightly --field-selector status.phase=Running -o name");
    eventually("the old Pod has gone", || running().lines().count() == 39);
    eventually("the budget has seen it go", || lab.get("pdb nightly-pdb")["status"]["expectedPods"] == 40);
    let (before, pods) = (lab.get("pdb nightly-pdb")["spec"].clone(), running());
    assert_has!(eviction(&lab, "nightly"), "disruption budget");

    let plan = lab.run("pdb").exits(3);
    assert_eq!(
        (plan.findings("fault"), plan.findings("warning")),
        (vec!["pdb:nightly-pdb"], vec!["pdb-owner:nightly-pdb"])
    );
    assert_has!(plan.finding("pdb:")["evidence"], "39 of 40 Pods must be healthy, and 39 are");
    assert_eq!(plan.json["details"]["budgets"].as_array().unwrap().len(), 6);
    let example = Recording::of("pdb").diagnose("");
    assert_eq!(
        plan.step("pdb")["diff"].as_str().unwrap().replace("nightly", "nightly-rollup"),
        example.step("pdb")["diff"]
    );

    lab.repair("pdb").exits(0);
    assert_eq!(lab.writes(), ["patch deployments nightly"]);
    assert_eq!(lab.get("pdb nightly-pdb")["spec"], before);
    assert!(pods.lines().all(|pod| running().contains(pod)), "no running Pod was replaced");
    assert_has!(eviction(&lab, "nightly"), "Success");
    assert_eq!(lab.assert_nothing_to_do("pdb").json["findings"], json!([]));
    lab.assert_scan_finds_nothing();
}

#[test]
#[ignore = "needs the lab"]
fn arithmetic_that_never_allows_a_disruption() {
    let lab = Namespace::new("arithmetic");
    deploy(&lab, "web", 3, "", "");
    deploy(&lab, "solo", 1, "", "");
    for (rule, code) in [
        ("--max-unavailable=1%", 0),
        ("--max-unavailable=50%", 0),
        ("--min-available=80%", 3),
        ("--min-available=3", 3),
    ] {
        budget(&lab, "web", &format!("--selector=app=web {rule}"), 3);
        assert_eq!(lab.repair("pdb").exits(0).steps().len(), usize::from(code == 3), "{rule}");
        assert_has!(eviction(&lab, "web"), "Success");
        if code == 3 {
            let repaired = lab.get("pdb web");
            assert_eq!(
                (&repaired["spec"]["maxUnavailable"], &repaired["spec"]["minAvailable"]),
                (&json!(1), &json!(null))
            );
            assert_has!(
                repaired["metadata"]["annotations"]["triage/changed-from"],
                rule.split_once('=').unwrap().1
            );
        }
        lab.kubectl("delete pdb web");
    }

    // With one replica, any room is an outage, and only the operator may choose that or deletion.
    budget(&lab, "solo", "--selector=app=solo --min-available=1", 1);
    assert_eq!(lab.repair("pdb").exits(3).steps_that_are("manual"), ["pdb:solo"]);
    lab.repair("pdb solo --repair delete").exits(0);
    assert!(!lab.has("pdb solo"));
    lab.repair("undo").exits(0);
    assert_eq!(lab.get("pdb solo")["spec"]["minAvailable"], 1);
}

#[test]
#[ignore = "needs the lab"]
fn overlapping_budgets_that_both_have_room() {
    let lab = Namespace::new("overlap");
    deploy(&lab, "web", 2, "tier: front", "");
    deploy(&lab, "api", 2, "tier: front", "");
    budget(&lab, "front", "--selector=tier=front --max-unavailable=1", 4);
    budget(&lab, "web", "--selector=app=web --max-unavailable=1", 2);
    assert_has!(eviction(&lab, "web"), "more than one PodDisruptionBudget");
    let plan = lab.run("pdb").exits(3);
    let options = plan.step("pdb")["decision"]["options"].as_array().unwrap().iter().map(|it| &it["value"]);
    assert_eq!(
        (plan.steps().len(), Vec::from_iter(options)),
        (1, vec![&json!("narrow-front"), &json!("delete-front"), &json!("delete-web")])
    );
    lab.repair("pdb --repair narrow-front").exits(0);
    assert_has!(eviction(&lab, "web"), "Success");
    lab.assert_nothing_to_do("pdb");
}

#[test]
#[ignore = "needs the lab"]
fn pods_that_run_and_are_not_ready() {
    let lab = Namespace::new("unready");
    deploy(
        &lab,
        "web",
        2,
        "",
        "command: [sh, -c, 'echo error: no database; exit 1'], readinessProbe: {exec: {command: ['false']}}",
    );
    lab.wait("--for=jsonpath={.status.containerStatuses[0].lastState.terminated} pod -l app=web");
    budget(&lab, "web", "--selector=app=web --min-available=1", 0);
    let plan = lab.run("pdb").exits(3);
    assert_has!(plan.finding("pdb:")["evidence"], "exited with code 1");
    assert_eq!(plan.step("pdb")["decision"]["options"][0]["value"], "always-allow");
    lab.repair("pdb --repair always-allow").exits(0);
    assert_has!(eviction(&lab, "web"), "Success");
}

#[test]
#[ignore = "needs the lab"]
fn a_selector_that_catches_a_job() {
    let lab = Namespace::new("strangers");
    deploy(&lab, "web", 2, "team: shop", "");
    lab.apply(
        "{apiVersion: batch/v1, kind: Job, metadata: {name: export}, spec: {template: {metadata: {labels: {team: shop}},
          spec: {restartPolicy: Never, containers: [{name: app, image: '$IMAGE'}]}}}}",
    );
    lab.wait("--for=jsonpath={.status.ready}=1 job/export");
    lab.kubectl("create pdb shop --selector=team=shop --max-unavailable=1");
    lab.wait("--for=jsonpath={.status.conditions[0].reason}=SyncFailed pdb/shop");
    assert_has!(lab.run("pdb").exits(3).finding("pdb:")["summary"], "catches the Pods of Job export");
    lab.repair("pdb --repair narrow").exits(0);
    assert_has!(eviction(&lab, "web"), "Success");
}

#[test]
#[ignore = "needs the lab"]
fn a_broken_neighbour_is_named_and_a_quorum_is_not_relaxed_unasked() {
    let lab = Namespace::new("canary");
    deploy(&lab, "api", 2, "team: shop", "");
    deploy(
        &lab,
        "canary",
        1,
        "team: shop",
        "command: ['false'], readinessProbe: {exec: {command: ['false']}}",
    );
    lab.wait("--for=jsonpath={.status.containerStatuses[0].lastState.terminated} pod -l app=canary");
    budget(&lab, "shop", "--selector=team=shop --max-unavailable=1", 2);
    assert_has!(lab.run("pdb").exits(3).finding("pdb:")["summary"], "Deployment canary has an unhealthy Pod");
    lab.repair("pdb --repair narrow").exits(0);
    assert_has!(lab.get("pdb shop")["metadata"]["annotations"]["triage/changed-from"], "selector");

    lab.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: zk}, spec: {replicas: 2, selector: {matchLabels: {app: zk}},
          template: {metadata: {labels: {app: zk}}, spec: {containers: [{name: app, image: '$IMAGE'}]}}}}",
    );
    budget(&lab, "zk", "--selector=app=zk --min-available=2", 2);
    assert_eq!(lab.repair("pdb").exits(3).steps_that_are("manual"), ["pdb:zk"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_smallest_relaxation_is_recorded_and_not_forgotten() {
    let lab = Namespace::new("relaxed");
    lab.stage("pdb", "nightly 4");
    let repair = lab.repair("pdb --repair relax").exits(0);
    let relaxed = lab.get("pdb nightly-pdb");
    assert_eq!(
        (&relaxed["spec"]["minAvailable"], &relaxed["status"]["disruptionsAllowed"]),
        (&json!(2), &json!(1))
    );
    assert_has!(repair.json["remaining"], "is still relaxed from minAvailable 3 to minAvailable 2");
}

#[test]
fn budgets_are_ranked_by_the_nodes_that_they_pin() {
    let mut recording = Recording::of("pdb").patch(
        "PodDisruptionBudget",
        "payments",
        json!({"spec": {"minAvailable": 2}, "status": {"disruptionsAllowed": 0}}),
    );
    let order = |recording: &Recording| recording.diagnose("").exits(3).steps().join(" ");
    assert_eq!(order(&recording), "pdb:nightly-rollup-pdb pdb:payments-pdb");
    recording.print("--repair delete").exits(2).complains("fits both");
    recording.print("--repair paymnts-pdb=delete").exits(2).complains("there is no such budget");
    let chosen = recording.diagnose("--repair data-platform/payments-pdb=delete").exits(3);
    assert_has!(chosen.step("pdb:payments")["command"], "delete");
    assert_has!(chosen.step("pdb:nightly")["title"], "Roll nightly-rollup back");
    let snapshot = recording.snapshot.to_string();
    let pod = regex::Regex::new("payments-[a-z0-9]{6,10}-[a-z0-9]{5}").unwrap().find(&snapshot).unwrap();
    recording = recording.patch("Pod", pod.as_str(), json!({"spec": {"nodeName": "second"}}));
    assert_eq!(order(&recording), "pdb:payments-pdb pdb:nightly-rollup-pdb");
}

#[test]
fn numbers_that_an_export_has_respelled_raise_no_alarm() {
    for allowed in [json!(1.0), json!("1")] {
        let respelled = json!({"status": {"disruptionsAllowed": allowed}});
        let plan = Recording::of("pdb").patch("PodDisruptionBudget", "payments", respelled).diagnose("");
        assert_eq!(
            plan.json["details"]["budgets"],
            Recording::of("pdb").diagnose("").json["details"]["budgets"]
        );
    }
}

#[test]
fn look_alikes_yield_no_step() {
    let starting = json!({"status": {"containerStatuses": [], "conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": "2999-01-01T00:00:00Z"}]}});
    let failing = Recording::of("pdb").diagnose("").finding("pdb:")["evidence"][1]
        .as_str()
        .unwrap()
        .split(':')
        .next()
        .unwrap()
        .to_owned();
    let rollout = || Recording::of("pdb").patch("Pod", &failing, starting.clone());
    assert_has!(
        rollout().diagnose("").exits(0).left_alone("nightly-rollup-pdb"),
        "while Pods are being replaced"
    );
    Recording::of("pdb").deny("pods").diagnose("").exits(4);
}

#[test]
fn an_owner_and_an_expiry_are_looked_for() {
    let marked = |annotations| {
        Recording::of("pdb")
            .patch("PodDisruptionBudget", "nightly", json!({"metadata": {"annotations": annotations}}))
            .diagnose("")
    };
    assert_eq!(
        marked(json!({"example.com/owner": "data", "example.com/expires-at": "2999-01-01"}))
            .findings("warning"),
        [""; 0]
    );
    assert_has!(
        marked(json!({"expires-at": "2020-05-01T00:00:00Z"})).finding("pdb-owner")["summary"],
        "names no owner and expired on 2020-05-01"
    );
}
