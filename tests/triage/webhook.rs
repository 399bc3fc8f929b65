//! `triage webhook`, against a real TLS webhook in a Pod.

use std::process::Stdio;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Namespace, Outcome, Recording, Triage, eventually, kubectl};

/// A namespace with webhooks, which are removed with it.
struct Guarded(Namespace);

impl std::ops::Deref for Guarded {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        kubectl(&format!("delete validatingwebhookconfigurations -l staged-by={}", self.name));
    }
}

impl Guarded {
    fn stage(name: &str, arguments: &str) -> Self {
        let lab = Self(Namespace::new(name));
        lab.0.stage("webhook", &format!("guard {arguments}"));
        lab
    }

    fn config(&self) -> Value {
        self.get("validatingwebhookconfiguration $NS-guard")
    }

    fn policies(&self) -> String {
        self.kubectl("get validatingwebhookconfigurations -l staged-by=$NS -o jsonpath={..failurePolicy}")
    }

    fn patch(&self, operations: Value) {
        self.kubectl(&format!(
            "patch validatingwebhookconfiguration $NS-guard --type=json -p '{operations}'"
        ));
    }

    /// Waits until a dry-run write is refused with these words.
    fn until_refused(&self, create: &str, words: &str) {
        eventually(words, || {
            self.try_kubectl(&format!("create {create} --dry-run=server")).stderr.contains(words)
        });
    }
}

const POD: &str = "deployment invalid --image=$IMAGE";

#[test]
#[ignore = "needs the lab"]
fn a_wrong_probe_is_corrected_from_the_standards_with_nothing_loosened() {
    let lab = Guarded(Namespace::new("probed"));
    lab.apply(
        &include_str!("../incidents/webhook/surroundings.yaml")
            .replace("namespace: compliance", "namespace: $NS"),
    );
    lab.0.stage("webhook", "guard configmaps /healthz");
    lab.until_refused("configmap x", "failed calling webhook");
    let before = lab.config();
    let command = "webhook $NS-guard --standards $NS/webhook-standards";
    lab.run(command).exits(2).complains("--annotate incident.compliance/id=VALUE");

    let command = format!("{command} --annotate incident.compliance/id=INC-1");
    let plan = lab.run(&command).exits(3);
    assert_eq!(plan.findings("warning"), ["self-gating:guard.example.com", "shadow:profile-service"]);
    assert_has!(plan.step("webhook")["why"], "none is loosened");
    assert!(!plan.stdout.contains("old-password") && lab.writes().is_empty());

    lab.repair(&command).exits(0);
    let deployment = lab.get("deployment guard");
    assert_eq!(
        deployment["spec"]["template"]["spec"]["containers"][0]["livenessProbe"]["httpGet"]["path"],
        "/health"
    );
    assert_eq!(deployment["metadata"]["annotations"]["incident.compliance/ack-token"], "COMP-ACK-7c3f9a");
    assert_eq!(lab.config(), before);
    lab.kubectl("create configmap fine");
    lab.until_refused("configmap invalid", "denied the request");
    lab.assert_nothing_to_do(&command);
}

#[test]
#[ignore = "needs the lab"]
fn a_webhook_that_gates_its_own_repair_is_loosened_by_name_and_restored() {
    let lab = Guarded::stage("self-gated", "deployments,replicasets,pods /health 9090");
    lab.until_refused(POD, "failed calling webhook");
    let before = lab.config();
    let plan = lab.run("webhook $NS-guard").exits(3);
    assert_has!(
        plan.finding("webhook:")["evidence"],
        "a cycle: guard.example.com itself gates an edit of Deployment guard"
    );
    assert!(
        !plan.step("webhook")["diff"].as_str().unwrap().contains("ingresses"),
        "the first entry is not in the way"
    );

    lab.repair("webhook $NS-guard").exits(0);
    let after = lab.config();
    assert_eq!(
        (&after["webhooks"], &after["metadata"]["uid"]),
        (&before["webhooks"], &before["metadata"]["uid"])
    );
    assert_eq!(
        (&after["metadata"]["generation"], &after["metadata"]["annotations"]),
        (&json!(3), &before["metadata"]["annotations"])
    );
    lab.until_refused(POD, "denied the request");
    lab.assert_nothing_to_do("webhook $NS-guard");
}

#[test]
#[ignore = "needs the lab"]
fn however_the_wait_ends_the_policy_is_restored() {
    let lab = Guarded::stage("waited", "deployments");
    lab.kubectl("scale deployment guard --replicas=0");
    lab.until_refused(POD, "failed calling webhook");
    assert_eq!(lab.repair("webhook $NS-guard").exits(3).steps_that_are("manual").len(), 1);
    let waiting = "webhook waited-guard --wait-for-repair --apply --yes --hold 0 --json";
    lab.triage.run(&format!("{waiting} --timeout 2s")).exits(5).complains("has no Ready endpoint");
    assert_eq!(lab.policies(), "Fail Fail");

    let start = || {
        let child =
            lab.triage.command(waiting).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("it is loosened", || lab.policies() == "Fail Ignore");
        child
    };
    let child = start();
    lab.shell(&format!("kill -TERM {}", child.id()));
    Outcome::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(lab.policies(), "Fail Fail");

    // After kill -9 it takes another run: one with the journal, or `webhook` on any machine.
    for (triage, runbook) in
        [(&lab.triage, "rolebinding -n waited"), (&Triage::on_lab(), "webhook waited-guard")]
    {
        let mut child = start();
        child.kill().and_then(|()| child.wait()).unwrap();
        let repair = triage.run(&format!("{runbook} --apply --yes --hold 0 --json"));
        assert_eq!(
            (repair.steps_that_are("applied").len(), lab.policies().as_str()),
            (1, "Fail Fail"),
            "{runbook}"
        );
    }

    let child = start();
    eventually("the operator's repair is admitted", || {
        lab.try_kubectl(r#"patch deployment guard -p '{"spec":{"replicas":1}}'"#).code == Some(0)
    });
    Outcome::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(lab.policies(), "Fail Fail");
}

#[test]
#[ignore = "needs the lab"]
fn of_two_webhooks_that_gate_each_other_only_one_is_loosened() {
    let lab = Guarded(Namespace::alone("mutual"));
    for name in ["guard", "warden"] {
        lab.0.stage("webhook", &format!("{name} pods"));
        let others = json!([{"op": "add", "path": "/webhooks/1/objectSelector", "value": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": [name]}]}}]);
        lab.kubectl(&format!("patch validatingwebhookconfiguration $NS-{name} --type=json -p '{others}'"));
    }
    lab.kubectl("scale deployments --all --replicas=0");
    lab.wait("--for=delete pods --all");
    lab.kubectl("scale deployments --all --replicas=1");
    lab.wait("--for=condition=ReplicaFailure deployments --all");

    let repair = lab.repair("webhook").exits(0);
    let loosening =
        repair.steps().into_iter().filter(|id| repair.step(id)["diff"].as_str().unwrap().contains("Ignore"));
    assert_eq!((repair.steps().len(), loosening.count()), (2, 1));
    assert_has!(repair.json["findings"], "which is down too, gates the Pods of");
    assert_eq!(lab.policies(), "Fail Fail Fail Fail");
}

/// The lab's own network cannot be taken away, so a scheduling gate and an event stand for its absence.
#[test]
#[ignore = "needs the lab"]
fn a_cycle_through_the_network_plugin() {
    let lab = Guarded::stage("networked", "pods");
    let exempt = json!({"matchLabels": {"kubernetes.io/metadata.name": "networked-system"}});
    lab.patch(json!([{"op": "replace", "path": "/webhooks/1/namespaceSelector", "value": exempt}]));
    lab.kubectl(r#"patch deployment guard -p '{"spec":{"strategy":{"type":"Recreate","rollingUpdate":null},"template":{"spec":{"schedulingGates":[{"name":"network"}]}}}}'"#);
    eventually("only a gated Pod is left", || {
        lab.kubectl("get pods -o jsonpath={.items[*].status.phase}") == "Pending"
    });
    let pod = lab.get("pods")["items"][0]["metadata"].clone();
    lab.apply(&json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "sandbox"}, "type": "Warning", "reason": "NetworkNotReady",
        "message": "network is not ready: cni plugin not initialized", "involvedObject": {"kind": "Pod", "namespace": "networked", "name": pod["name"], "uid": pod["uid"]}}).to_string());
    lab.shell(
        "kubectl create namespace $NS-system; kubectl -n $NS-system apply -f - <<< '{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni}, spec: {selector: {matchLabels: {app: cni}},
          template: {metadata: {labels: {app: cni}}, spec: {hostNetwork: true, nodeSelector: {kubernetes.io/hostname: lab}, containers: [{name: cni, image: \"$IMAGE\"}]}}}}'",
    );
    eventually("the plugin is refused", || {
        lab.run("webhook $NS-guard").stdout.contains("itself gates the Pods of DaemonSet cni")
    });

    let mut command = lab.triage.command("webhook networked-guard --apply --yes --hold 0");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the plugin has a Pod", || !kubectl("-n networked-system get pods -o name").is_empty());
    lab.kubectl(&format!(
        r#"patch pod {} --type=merge -p '{{"spec":{{"schedulingGates":null}}}}'"#,
        pod["name"]
    ));
    Outcome::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(lab.policies(), "Fail Fail");
}

#[test]
#[ignore = "needs the lab"]
fn a_webhook_on_pod_bindings_shows_as_failed_scheduling() {
    let lab = Guarded::stage("binding", "pods/binding");
    lab.kubectl("scale deployment guard --replicas=0");
    lab.wait("--for=delete pods --all");
    lab.kubectl("scale deployment guard --replicas=1");
    lab.wait_for_event("failed calling webhook");
    assert_has!(
        lab.repair("webhook $NS-guard").exits(0).finding("webhook:")["evidence"],
        "itself gates the scheduling of the Pods"
    );
    assert_eq!(lab.policies(), "Fail Fail");
}

#[test]
#[ignore = "needs the lab"]
fn an_expired_bundle_is_renewed_from_the_backends_secret() {
    let lab = Guarded::stage("bundle", "configmaps");
    lab.until_refused("configmap invalid", "denied the request");
    assert_eq!(lab.assert_nothing_to_do("webhook $NS-guard").findings("fault"), [""; 0]);
    let (before, home) = (lab.config(), lab.triage.home().display());
    let expired = lab.shell(&format!(
        "{}/tests/incidents/issue-certificate self {home}/old /CN=old -400 -35; base64 -w0 {home}/old.crt",
        env!("CARGO_MANIFEST_DIR")
    ));
    lab.patch(json!([{"op": "replace", "path": "/webhooks/1/clientConfig/caBundle", "value": expired}]));
    lab.until_refused("configmap x", "x509");

    let repair = lab.repair("webhook $NS-guard").exits(0);
    assert_has!(repair.finding("webhook:")["evidence"], "its CA bundle expired on");
    assert_eq!(
        (&lab.config()["webhooks"], &lab.config()["metadata"]["generation"]),
        (&before["webhooks"], &json!(3))
    );
    lab.kubectl("create configmap fine");
}

#[test]
#[ignore = "needs the lab"]
fn an_idle_entry_is_left_alone_and_a_wrong_authority_is_replaced() {
    let lab = Guarded::stage("namesake", "deployments");
    let (home, root) = (lab.triage.home().display(), env!("CARGO_MANIFEST_DIR"));
    let other = lab.shell(&format!(
        "{root}/tests/incidents/issue-certificate self {home}/other /CN=other -1 300; base64 -w0 {home}/other.crt"
    ));
    let set = |field: &str, value: Value| {
        lab.patch(json!([{"op": "replace", "path": format!("/webhooks/1/{field}"), "value": value}]));
    };
    let selector = lab.config()["webhooks"][1]["namespaceSelector"].clone();
    set("clientConfig/service/name", json!("absent"));
    set("namespaceSelector", json!({"matchLabels": {"deactivated": "never-match"}}));
    assert_has!(
        lab.assert_nothing_to_do("webhook $NS-guard").left_alone("namesake-guard"),
        "nothing matches it"
    );
    assert!(!lab.run("scan").findings("fault").iter().any(|id| id.contains("namesake")));

    set("clientConfig/service/name", json!("guard"));
    set("clientConfig/caBundle", json!(other));
    set("namespaceSelector", selector);
    lab.until_refused(POD, "x509");
    lab.repair("webhook $NS-guard").exits(0);
    lab.until_refused(POD, "denied the request");
}

#[test]
#[ignore = "needs the lab"]
fn a_wrong_authority_shows_in_a_dry_run_or_else_in_a_handshake() {
    let lab = Guarded::stage("other-kind", "networkpolicies");
    let other = STANDARD.encode(include_str!("../incidents/webhook/certificates/other.pem"));
    for (operation, evidence) in [("CREATE", "a dry-run write gets"), ("DELETE", "caBundle does not vouch")] {
        lab.patch(json!([{"op": "replace", "path": "/webhooks/1/rules/0/operations", "value": [operation]}]));
        eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));
        let before = lab.config();
        lab.patch(json!([{"op": "replace", "path": "/webhooks/1/clientConfig/caBundle", "value": other}]));
        eventually("it is a fault", || lab.run("webhook $NS-guard").code == Some(3));
        assert_has!(lab.repair("webhook $NS-guard").exits(0).finding("webhook:")["evidence"], evidence);
        assert_eq!(lab.config()["webhooks"], before["webhooks"]);
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_replica_with_another_certificate_is_found_every_time() {
    let lab = Guarded::stage("stale-replica", "networkpolicies");
    lab.stage("webhook", "stale networkpolicies");
    lab.kubectl("delete validatingwebhookconfiguration $NS-stale");
    lab.kubectl("label pods --all serves=reviews");
    lab.kubectl(r#"patch service guard -p '{"spec":{"selector":{"app":null,"serves":"reviews"}}}'"#);
    let addresses = "get endpointslices -l kubernetes.io/service-name=guard -o jsonpath={..addresses}";
    eventually("both Pods are behind it", || lab.kubectl(addresses).split_whitespace().count() == 2);
    // A write meets either Pod by chance.
    for _ in 0..5 {
        lab.run("webhook $NS-guard").exits(3);
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_replica_that_answers_nothing_is_never_an_all_clear() {
    let lab = Guarded::stage("hung-replica", "networkpolicies");
    lab.patch(json!([
        {"op": "replace", "path": "/webhooks/1/timeoutSeconds", "value": 2},
        {"op": "remove", "path": "/webhooks/0"},
    ]));
    lab.kubectl("scale deployment guard --replicas=2");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("two that work are healthy", || lab.run("webhook $NS-guard").code == Some(0));

    // Only the Pod that starts from now on gets the setting.
    lab.kubectl(r#"patch configmap guard-settings -p '{"data":{"HANG":"1"}}'"#);
    lab.kubectl("scale deployment guard --replicas=3");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    let addresses = "get endpointslices -l kubernetes.io/service-name=guard -o jsonpath={..ready}";
    eventually("all are behind it", || lab.kubectl(addresses).matches("true").count() == 3);
    // A write meets either kind of Pod by chance.
    for _ in 0..4 {
        let run = lab.run("webhook $NS-guard");
        assert!(matches!(run.code, Some(3 | 4)), "{}", run.stdout);
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_on_evictions_alone_is_no_all_clear() {
    let lab = Guarded::stage("drops-evictions", "networkpolicies,pods/eviction");
    lab.patch(json!([{"op": "remove", "path": "/webhooks/0"}]));
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.kubectl("set env deployment/guard DROPS=eviction");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    let pods = lab.kubectl("get pods -o name");
    assert_has!(lab.run("webhook $NS-guard").exits(4).blind_spots(), "takes an eviction");
    assert_eq!(lab.kubectl("get pods -o name"), pods);
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_on_exec_alone_is_no_all_clear() {
    let lab = Guarded::stage("drops-exec", "networkpolicies,pods/exec");
    lab.patch(json!([
        {"op": "remove", "path": "/webhooks/0"},
        {"op": "add", "path": "/webhooks/0/rules/0/operations/-", "value": "CONNECT"},
    ]));
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.kubectl("set env deployment/guard DROPS=exec");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    assert_has!(lab.run("webhook $NS-guard").exits(4).blind_spots(), "takes a request for exec");
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_on_scaling_alone_is_no_all_clear() {
    let lab = Guarded::stage("drops-scale", "networkpolicies,deployments/scale");
    lab.patch(json!([{"op": "remove", "path": "/webhooks/0"}]));
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.kubectl("set env deployment/guard DROPS=scale");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    assert_has!(lab.run("webhook $NS-guard").exits(4).blind_spots(), "takes scaling Deployment");
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_on_debug_containers_alone_is_no_all_clear() {
    let lab = Guarded::stage("drops-debug", "networkpolicies,pods/ephemeralcontainers");
    lab.patch(json!([{"op": "remove", "path": "/webhooks/0"}]));
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.kubectl("set env deployment/guard DROPS=ephemeralcontainers");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    assert_has!(lab.run("webhook $NS-guard").exits(4).blind_spots(), "takes a debug container");
    assert!(!lab.kubectl("get pods -o json").contains("ephemeralContainers"));
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_on_deletes_alone_is_a_fault() {
    let lab = Guarded::stage("drops-deletes", "networkpolicies");
    lab.patch(json!([
        {"op": "add", "path": "/webhooks/1/rules/0/operations/-", "value": "DELETE"},
        {"op": "remove", "path": "/webhooks/0"},
    ]));
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.kubectl("set env deployment/guard NEEDS_OBJECT=1");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    let policy = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "open"}, "spec": {"podSelector": {}, "ingress": [{}]}});
    lab.apply(&policy.to_string());
    assert_has!(lab.try_kubectl("delete networkpolicy open").stderr, "failed calling webhook");
    assert_has!(
        lab.run("webhook $NS-guard").exits(3).finding("webhook:")["evidence"],
        "that of a delete gets"
    );
}

#[test]
#[ignore = "needs the lab"]
fn one_that_no_write_can_try_must_answer_within_its_own_timeout() {
    let lab = Guarded::stage("slow-review", "networkpolicies");
    lab.patch(json!([
        {"op": "replace", "path": "/webhooks/1/rules/0/operations", "value": ["DELETE"]},
        {"op": "remove", "path": "/webhooks/0"},
    ]));
    lab.kubectl("set env deployment/guard SLOW=1");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    eventually("it is healthy", || lab.run("webhook $NS-guard").code == Some(0));

    lab.patch(json!([{"op": "replace", "path": "/webhooks/0/timeoutSeconds", "value": 1}]));
    assert_has!(lab.run("webhook $NS-guard").exits(3).finding("webhook:")["evidence"], "a review sent to");
}

#[test]
fn entries_that_were_left_loosened_are_restored_together() {
    let mut recording =
        Recording::of("webhook").replace(r#""failurePolicy":"Fail""#, r#""failurePolicy":"Ignore""#);
    let mark = json!({"triage/loosened": "validator-ingresses.example.com,validator.example.com"});
    recording =
        recording.patch("ValidatingWebhookConfiguration", "app", json!({"metadata": {"annotations": mark}}));
    let plan = recording.diagnose("validator.example.com").exits(3);
    assert_eq!(plan.step("loosened")["diff"].as_str().unwrap().matches("failurePolicy: Fail").count(), 2);
}

#[test]
#[ignore = "needs the lab"]
fn one_that_fails_open_and_hangs_on_leases_gets_a_shorter_timeout() {
    let lab = Guarded::stage("hanging", "leases");
    // The selector keeps the lab's own leases out of it.
    let spared = json!({"matchExpressions": [{"key": "apiserver.kubernetes.io/identity", "operator": "DoesNotExist"}]});
    let everywhere = json!({"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}});
    lab.patch(json!([
        {"op": "replace", "path": "/webhooks/1/failurePolicy", "value": "Ignore"},
        {"op": "replace", "path": "/webhooks/1/objectSelector", "value": spared},
        {"op": "replace", "path": "/webhooks/1/namespaceSelector", "value": everywhere},
    ]));
    lab.assert_nothing_to_do("webhook $NS-guard");
    lab.kubectl("set env deployment/guard HANG=1");
    lab.kubectl("rollout status deployment/guard --timeout=240s");
    eventually("the old Pod has gone", || lab.kubectl("get pods -o name").lines().count() == 1);
    lab.kubectl("patch validatingwebhookconfiguration $NS-guard --type=json -p '[{\"op\":\"remove\",\"path\":\"/webhooks/0\"}]'");

    let repair = lab.repair("webhook $NS-guard").exits(0);
    assert_eq!(repair.steps(), ["timeout:guard.example.com"]);
    assert_eq!(
        (&lab.config()["webhooks"][0]["timeoutSeconds"], lab.policies().as_str()),
        (&json!(3), "Ignore")
    );
    assert_has!(repair.json["remaining"], "so it checks nothing");
}

#[test]
fn other_names_give_the_same_plan() {
    let steps = |recording: Recording| {
        recording.diagnose("--probe liveness-path=/health").exits(3).json["steps"].to_string()
    };
    assert_eq!(
        steps(Recording::of("webhook").replace("validator", "bouncer")),
        steps(Recording::of("webhook")).replace("validator", "bouncer")
    );
}

#[test]
fn a_probes_value_comes_from_a_flag_the_standards_or_a_choice() {
    let path = |args: &str| Recording::of("webhook").diagnose(args).exits(3).step("webhook")["diff"].clone();
    let standards = "--standards compliance/webhook-standards --annotate incident.compliance/id=1";
    assert_has!(path(&format!("{standards} --probe liveness-path=/alive")), "path: /alive");
    assert_has!(path(standards), "path: /health\n");
    // The container is killed before its readiness probe has ever run.
    let guess = Recording::of("webhook").diagnose("").exits(3);
    assert_eq!(guess.step("webhook")["decision"]["flag"], "--probe liveness-path=VALUE");
    assert_has!(path("--answer webhook:app-validator=apply"), "path: /ready");
    let alone = Recording::of("webhook").replace("readinessProbe", "noProbe").diagnose("").exits(3);
    assert_has!(alone.finding("webhook:")["advice"], "--probe liveness-path=VALUE");
    assert_eq!(alone.step("webhook")["command"], "");
    Recording::of("webhook")
        .print("validatr.example.com")
        .exits(1)
        .complains("Did you mean validator.example.com?");
}
