//! `triage do-not-disrupt`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Fault, Namespace, Proxy, Recording, eventually, kubectl};

const KEY: &str = "karpenter.sh/do-not-disrupt";

/// The staged tenants. Their Nodes would confuse other tests, so this has the cluster to itself.
struct Tenants(Namespace);

impl Tenants {
    fn stage(prefix: &str, sizes: &str) -> Self {
        let lab = Namespace::alone(prefix);
        lab.stage("do-not-disrupt", sizes);
        Self(lab)
    }

    /// The tenants' Pods by UID, and how many of them have the annotation.
    fn pods(&self) -> (BTreeSet<String>, usize) {
        let columns = r"--no-headers -o 'custom-columns=N:.metadata.namespace,U:.metadata.uid,A:.metadata.annotations.karpenter\.sh/do-not-disrupt'";
        let all = kubectl(&format!("get pods -A {columns}"));
        let own = Vec::from_iter(all.lines().filter(|line| line.starts_with(&format!("{}-", self.0.name))));
        (
            own.iter().map(|line| line.split_whitespace().nth(1).unwrap().to_owned()).collect(),
            own.iter().filter(|line| line.ends_with("true")).count(),
        )
    }
}

impl Drop for Tenants {
    fn drop(&mut self) {
        kubectl(&format!("delete nodes,namespaces -l staged-by={} --wait=false", self.0.name));
        eventually("the tenants' Pods have gone", || self.pods().0.is_empty());
    }
}

#[test]
#[ignore = "needs the lab"]
fn of_2440_pods_1426_lose_the_annotation_and_none_is_replaced() {
    let tenants = Tenants::stage("tenant", "38 1426 20 990");
    let (triage, (uids, annotated)) = (&tenants.0.triage, tenants.pods());
    assert_eq!((uids.len(), annotated), (2440, 1450));
    let generations = || {
        kubectl(
            "get deployments -A -o jsonpath={.items[*].metadata.generation} --field-selector metadata.name=api",
        )
    };
    let before = generations();

    let plan = triage.run("do-not-disrupt --keep app=fraud-scoring").exits(3);
    let plan = plan.says(
        "Chart base-deployment-2.7.5 puts do-not-disrupt on 1,426 Pods of 38 workloads in 38 namespaces",
    );
    plan.says("pins 38 Nodes. Of those Nodes, 37 can be freed")
        .says("38 templates will put")
        .says("Steps 3 to 38 are alike");
    let repair = triage.run("do-not-disrupt --keep app=fraud-scoring --apply --yes --hold 0 --json").exits(0);
    assert_eq!(repair.steps_that_are("applied").len(), 38);
    assert_eq!((tenants.pods(), generations()), ((uids, 24), before));
    assert_eq!(triage.run("do-not-disrupt --keep app=fraud-scoring --json").exits(0).steps(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn throttling_lost_replies_and_a_kill_lose_nothing_and_undo_puts_it_back() {
    let tenants = Tenants::stage("flaky", "2 30 1 2");
    let (triage, seen) = (&tenants.0.triage, Mutex::new(0));
    let proxy = Proxy::start(move |_| {
        let mut seen = seen.lock().unwrap();
        *seen += 1;
        [(2, Fault::Refuse(429)), (3, Fault::DropReply), (4, Fault::Refuse(500)), (24, Fault::KillAfter)]
            .iter()
            .find(|it| it.0 == *seen)
            .map(|it| it.1)
    });
    let strip = || proxy.run(triage, "do-not-disrupt --keep app=fraud-scoring --apply --yes --hold 0");
    assert_eq!(strip().code, None);
    strip().exits(0);
    assert_eq!((tenants.pods().1, proxy.landed().len()), (5, 30), "each patch lands once");

    for journal in triage.journals().iter().rev() {
        triage.run(&format!("undo {} --apply --yes --hold 0", journal.display())).exits(0);
    }
    assert_eq!(tenants.pods().1, 35);
}

fn with(pod: &str, patch: Value) -> Recording {
    Recording::of("do-not-disrupt").patch("Pod", pod, patch)
}

fn annotated(value: &str, started: &str) -> Value {
    json!({"metadata": {"annotations": {KEY: value}}, "status": {"startTime": started}})
}

#[test]
fn only_what_holds_a_node_for_good_is_stripped() {
    let healthy = |patch: Value| with("api", patch).diagnose("--keep app=fraud-scoring").exits(0);
    for patch in [
        annotated("false", ""),
        annotated("yes", ""),
        annotated("-5m", ""),
        annotated("30m", "2020-01-01T00:00:00Z"),
        json!({"status": {"phase": "Succeeded"}}),
    ] {
        let report = healthy(patch);
        assert_has!(report.left_alone("api"), "holds nothing");
        assert_eq!(report.json["details"]["pinned_nodes"], json!(["tenant-node-1"]));
    }
    let timed = healthy(annotated("30m", "2999-01-01T00:00:00Z"));
    assert_has!(timed.left_alone("api"), "runs out by itself");
    assert_eq!(timed.json["details"]["pinned_nodes"].as_array().unwrap().len(), 3);
    assert_has!(timed.left_alone("streams"), "opted in");
    assert_eq!(
        Recording::of("do-not-disrupt")
            .diagnose("--keep 'app in (api,fraud-scoring)'")
            .exits(0)
            .findings("warning"),
        [""; 0]
    );
    Recording::of("do-not-disrupt").print("--keep app=fraud-scorng").exits(2).complains("matches no Pod");
    Recording::of("do-not-disrupt").print("--keep 'app: api'").exits(2).complains("not a label selector");
}

#[test]
fn a_label_on_the_workload_keeps_its_pods() {
    let labelled = json!({"metadata": {"labels": {"tier": "critical"}}});
    let plan = Recording::of("do-not-disrupt")
        .patch("Deployment", "fraud", labelled)
        .diagnose("--keep tier=critical");
    assert_has!(plan.exits(3).left_alone("fraud-scoring"), "named by --keep");
}

#[test]
fn jobs_and_stateful_sets_are_open_decisions() {
    for kind in ["Job", "StatefulSet"] {
        let owned = with(
            "fraud",
            json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "scoring", "uid": "1", "controller": true}]}}),
        );
        let plan = owned.diagnose("").exits(3);
        assert_eq!(plan.step("release:tenant-1/scoring")["command"], "");
        assert!(!plan.step("strip:tenant-1")["command"].as_str().unwrap().contains("fraud"));
        assert_has!(owned.diagnose("--strip scoring").step("release")["diff"], "@ patch 2 Pods");
    }
}

#[test]
fn nodes_that_are_annotated_draining_or_not_karpenters() {
    let node = |patch| {
        Recording::of("do-not-disrupt")
            .patch("Node", "tenant-node-2", json!({"metadata": patch}))
            .diagnose("")
            .exits(3)
    };
    let marked = node(json!({"annotations": {KEY: "true"}}));
    assert_has!(marked.finding("pinned-node")["evidence"], "tenant-node-2");
    assert_has!(marked.json["summary"], "1 can be freed");
    assert_has!(
        node(json!({"deletionTimestamp": "2020-01-01T00:00:00Z"})).finding("do-not-disrupt:base")["evidence"],
        "cannot drain"
    );
    assert_eq!(
        node(json!({"labels": {"karpenter.sh/nodepool": null}})).steps(),
        ["strip:tenant-1", "strip:tenant-3"]
    );
}

#[test]
fn other_names_give_the_same_plan() {
    let renamed = Recording::of("do-not-disrupt")
        .replace("tenant", "squad")
        .replace("base-deployment", "common")
        .diagnose("");
    let expected =
        Recording::of("do-not-disrupt").diagnose("").json["steps"].to_string().replace("tenant", "squad");
    assert_eq!(renamed.json["steps"].to_string(), expected);
}
