//! `triage config-leak`.

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Recording, eventually};

const SECRET: &str = "Zk4q9vT2xLm8Rw3e";

#[test]
#[ignore = "needs the lab"]
fn the_source_is_fixed_the_pods_restarted_and_the_logs_searched_again() {
    let lab = Namespace::new("leaky");
    lab.stage("config-leak", "leaky-system feed");
    let logged = lab.kubectl("logs deploy/feed --tail=1");
    let plan = lab.run("config-leak --secrets-from leaky-system").exits(3);
    plan.assert_renames(
        &Recording::of("config-leak").diagnose("--secrets-from identity"),
        &[("feed", "fanout-service")],
    );
    let details = &plan.json["details"];
    assert_eq!(
        (&details["rotate"][0]["key"], &details["rotate"][1]),
        (&json!("client-secret"), &json!(null))
    );
    assert!(
        details["exposure"]["from"].as_str().unwrap() <= details["rotate"][0]["first_seen"].as_str().unwrap()
    );
    assert_has!(plan.left_alone("neighbour"), "inside the repository");
    assert_has!(plan.finding("cve")["summary"], "2.2.3");

    // Without a choice, nothing is written.
    lab.repair("config-leak --secrets-from leaky-system").exits(3);
    assert_eq!(lab.writes(), [""; 0]);
    lab.shell("kubectl -n $NS-system set image deployment/argocd-repo-server server=argoproj/argocd:v2.2.4");
    let repair = lab
        .repair("config-leak --secrets-from leaky-system --repair cut --repair feed-chart=remove")
        .exits(0);
    assert_eq!(lab.writes(), ["patch configmaps feed-config", "patch deployments feed"]);
    assert_has!(repair.step("leak")["to_last"], "rotate key client-secret");
    assert_eq!(
        lab.shell("kubectl -n $NS-system get applications feed-chart -o jsonpath={..valueFiles}"),
        r#"["values.yaml"]"#
    );
    lab.assert_nothing_to_do("config-leak --secrets-from leaky-system");
    let encoded = logged.trim().split_once("repo=").unwrap().1;
    for output in [&plan.stdout, &repair.stdout, &repair.stderr] {
        assert!(!output.contains(SECRET) && !output.contains(encoded));
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_debug_containers_log_is_searched() {
    let lab = Namespace::new("debugged");
    lab.build(&format!(
        "k create secret generic api --from-literal=token={SECRET}; deployment web 'exec sleep 999'; available web"
    ));
    lab.assert_nothing_to_do("config-leak");
    let pod = lab.kubectl("get pods -o name");
    lab.kubectl(&format!("debug {pod} --image=$IMAGE --profile=general -c shell -- echo {SECRET}"));
    eventually("it has logged", || lab.try_kubectl(&format!("logs {pod} -c shell")).stdout.contains(SECRET));
    let plan = lab.run("config-leak").exits(3);
    assert_has!(plan.finding("leak:web")["evidence"], "shell");
    assert!(!plan.stdout.contains(SECRET));
}

#[test]
#[ignore = "needs the lab"]
fn pods_that_outlived_the_fix_are_restarted_and_a_leak_that_goes_on_fails_the_step() {
    let lab = Namespace::new("still-leaky");
    lab.build(&format!(
        "k create secret generic api --from-literal=token={SECRET}; k create configmap settings --from-literal=REPO=git.example/a/../b
         deployment web 'echo using $token; exec sleep 999' 'envFrom: [{{secretRef: {{name: api}}}}, {{configMapRef: {{name: settings}}}}],'
         logged web using; k patch configmap settings -p '{{\"data\": null}}'"
    ));
    assert_has!(
        lab.run("config-leak").exits(3).finding("leak:web")["evidence"],
        "still have a traversal in REPO"
    );
    let failed = lab.repair("config-leak").exits(5).complains("logs key token of Secret api too");
    assert!(!failed.stdout.contains(SECRET));
    assert_has!(lab.run("config-leak").exits(3).step("leak:web"), "Stop the program from logging");
}

#[test]
#[ignore = "needs the lab"]
fn a_value_that_a_pod_still_has_is_found_after_its_secret_has_changed() {
    let lab = Namespace::new("half-rotated");
    lab.build(&format!(
        "k create secret generic api --from-literal=token={SECRET}
         deployment web 'echo using $token; sleep 2; echo up; exec sleep 999' 'envFrom: [{{secretRef: {{name: api}}}}],'
         logged web up; k patch secret api -p '{{\"stringData\": {{\"token\": \"another-value-77\"}}}}'"
    ));
    let plan = lab.run("config-leak").exits(3);
    assert_has!(plan.finding("leak:web")["evidence"], "Secret api");
    assert!(!plan.stdout.contains(SECRET));
}

#[test]
#[ignore = "needs the lab"]
fn user_names_digests_and_relative_paths_are_no_leak() {
    let lab = Namespace::new("tight");
    lab.build(&format!(
        "k create secret generic api --from-literal=token={SECRET} --from-literal=username=billing-writer
         k create configmap settings --from-literal=INCLUDE=../shared/app.ini --from-literal=DOCS=https://docs.example/v2/../latest
         deployment web 'echo as $username; echo $token | sha256sum; echo an ordinary message of some length | base64; echo done; exec sleep 999' \
           'envFrom: [{{secretRef: {{name: api}}}}, {{configMapRef: {{name: settings}}}}],'
         logged web done"
    ));
    let plan = lab.assert_nothing_to_do("config-leak");
    assert!(plan.findings("warning").contains(&"traversal:settings"));
    assert_eq!(
        (&plan.json["details"]["rotate"], &plan.json["details"]["searched"]["values"]),
        (&json!([]), &json!(1))
    );
    lab.assert_scan_finds_nothing();
}

#[test]
fn the_recording_has_no_secret_and_a_denied_search_is_a_blind_spot() {
    let recording = Recording::of("config-leak");
    assert!(!recording.snapshot.to_string().contains(SECRET));
    let plan =
        recording.answer("\"leaks\"", json!({"denied": "forbidden"})).diagnose("--secrets-from identity");
    assert_eq!(
        (plan.blind_spots(), &plan.json["summary"]),
        (vec!["search the logs in fanout"], &json!(null))
    );
}
