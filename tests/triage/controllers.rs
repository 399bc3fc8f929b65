//! `triage controllers`.

use std::sync::mpsc::{self, TryRecvError};

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Recording, eventually, kubectl};

#[test]
#[ignore = "needs the lab"]
fn a_hung_leader_a_stuck_rollout_a_fight_and_a_hot_loop() {
    let lab = Namespace::new("loops");
    lab.stage("controllers", "dns-operator storefront noisy");
    let plan = lab.run("controllers").exits(3);
    let faults = ["lease:dns-operator-leader", "rollout:storefront", "fight:limits", "loop:heartbeat"];
    assert_eq!(plan.findings("fault"), faults);
    assert_has!(plan.finding("fight")["summary"], "cost-guard and right-sizer");
    let renamed = faults.map(|id| id.replace("dns-", "billing-").replace("storefront", "checkout"));
    assert_eq!(Recording::of("controllers").diagnose("").steps(), renamed);

    lab.kubectl("delete deployment tuners --cascade=foreground");
    let (lease, holder) = (
        lab.uid("lease/dns-operator-leader"),
        lab.kubectl("get pods -l app=dns-operator -o jsonpath={.items[0].metadata.name}"),
    );
    lab.repair("controllers --watch 6s").exits(3);
    assert_eq!(lab.writes(), [""; 0]);
    lab.repair("controllers --watch 6s --repair restart --repair storefront=rollback").exits(0);
    assert_eq!(lab.writes(), [format!("create pods {holder}"), "patch deployments storefront".into()]);
    assert_eq!(lab.uid("lease/dns-operator-leader"), lease);
    lab.assert_nothing_to_do("controllers --watch 6s");
}

#[test]
#[ignore = "needs the lab"]
fn a_fight_over_a_secret_is_watched_and_its_values_are_not_shown() {
    let lab = Namespace::new("secret-fight");
    lab.kubectl("create secret generic login --from-literal=word=first-otter");
    let take_turns = || {
        for manager in ["vault-sync", "reflector"] {
            kubectl(&format!(
                r#"-n secret-fight patch secret login --field-manager={manager} -p '{{"stringData":{{"word":"{manager}-otter"}}}}'"#
            ));
        }
    };
    eventually("it is written later than it was made", || {
        take_turns();
        lab.kubectl("get secret login -o jsonpath={.metadata.managedFields[-1].time}")
            != lab.kubectl("get secret login -o jsonpath={.metadata.creationTimestamp}")
    });
    let plan = std::thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.try_recv() == Err(TryRecvError::Empty) {
                take_turns();
            }
        });
        lab.run("controllers --watch 10s")
    });
    assert_has!(plan.finding("fight:login")["summary"], "reflector and vault-sync");
    assert!(!plan.stdout.contains("otter"));
}

#[test]
#[ignore = "needs the lab"]
fn a_status_that_cannot_be_written_shows_as_a_generation_and_as_a_wrong_count() {
    let lab = Namespace::new("frozen");
    lab.build("deployment web 'exec sleep 999'; available web");
    lab.apply(
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {validations: [{expression: 'false'}],
           matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
             resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/status]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}",
    );
    eventually("the policy is in force", || {
        lab.try_kubectl("patch deploy/web --subresource=status --dry-run=server -p {}").code != Some(0)
    });
    lab.kubectl("scale deploy/web --replicas=2");
    lab.wait("--for=jsonpath={.status.readyReplicas}=2 replicaset --all");
    let plan = lab.run("controllers --watch 5s").exits(3);
    assert_eq!(plan.findings("fault"), ["generation:web", "status:web"]);
    assert_has!(plan.finding("status")["summary"], "reports 1 Ready, and has 2 Ready Pods");
    lab.kubectl("delete validatingadmissionpolicybinding,validatingadmissionpolicy $NS");
}

#[test]
#[ignore = "needs the lab"]
fn a_skewed_clock_a_left_over_lease_and_a_paused_rollout_get_no_step() {
    let lab = Namespace::new("at-rest");
    lab.build("deployment web 'exec sleep 999'; available web; k rollout pause deployment/web; k set env deployment/web A=1");
    let holder = lab.kubectl("get pods -o jsonpath={.items[0].metadata.name}");
    for (name, holder) in [("skewed", holder.as_str()), ("left-over", "uninstalled-5d9_1")] {
        lab.apply(&format!(
            "{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{name: {name}}},
              spec: {{holderIdentity: {holder}, leaseDurationSeconds: 5, renewTime: '2020-01-01T00:00:00.000000Z'}}}}"
        ));
    }
    let _renewer = lab.meanwhile(r#"while sleep 0.5; do kubectl -n $NS patch lease skewed -p "{\"spec\":{\"renewTime\":\"2020-01-01T00:$(date +%M:%S).000000Z\"}}"; done"#);
    let plan = lab.assert_nothing_to_do("controllers --watch 8s");
    assert_eq!(plan.json["findings"], json!([]));
    assert_has!(plan.left_alone("left-over"), "may be left over");
    lab.assert_scan_finds_nothing();
}

#[test]
#[ignore = "needs the lab"]
fn drift_is_what_the_server_would_change() {
    let lab = Namespace::new("drifted");
    let manifests = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 1, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {terminationGracePeriodSeconds: 1,
    containers: [{name: app, image: 'lab.test/busybox:1', env: [{name: MODE, value: safe}, {name: DB_PASSWORD, value: 0ld-t0ken-value}], resources: {requests: {cpu: 0.001}}}]}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: f1rst-t0ken-value}}
";
    lab.apply(manifests);
    lab.triage.write("app.yaml", manifests);
    lab.assert_nothing_to_do("controllers --watch 0 --manifests app.yaml");
    lab.triage.write("deploy/app.yaml", manifests);
    lab.triage.write("deploy/broken.yaml", "kind: [");
    assert_has!(
        lab.run("controllers --watch 0 --manifests deploy").exits(4).json["blind_spots"],
        "broken.yaml"
    );
    lab.run("controllers --watch 0 --manifests deploy/broken.yaml").exits(1).complains("not valid YAML");

    lab.kubectl("set env deployment/web MODE=fast DB_PASSWORD=n3w-t0ken-value");
    lab.kubectl(r#"patch secret api -p '{"stringData":{"token":"s3cond-t0ken-value"}}'"#);
    lab.kubectl("rollout status deployment/web");
    let plan = lab.run("controllers --watch 0 --manifests app.yaml").exits(3);
    assert_has!(plan.finding("drift:web")["evidence"], "env[MODE].value, by field manager kubectl-set");
    assert_has!(plan.finding("drift:api")["evidence"], "data.token");
    assert!(!plan.stdout.contains("t0ken-value"));
    assert_eq!(lab.run("controllers --watch 0 --manifests deploy").findings("fault"), plan.findings("fault"));
    assert_eq!(lab.writes(), [""; 0]);
    let repair = lab.repair("controllers --watch 0 --manifests app.yaml --repair manifest").exits(3);
    assert_eq!(
        (repair.steps_that_are("applied"), lab.writes()),
        (vec!["drift:web"], vec!["patch deployments web".into()])
    );
    let diff = repair.step("drift:web")["diff"].as_str().unwrap();
    assert_eq!(
        diff.lines().filter(|line| line.starts_with(['-', '+']) && line.contains("***")).count(),
        2,
        "{diff}"
    );
    assert_eq!(lab.run("controllers --watch 0 --manifests app.yaml").findings("fault"), ["drift:api"]);
    lab.run("controllers --manifests nowhere").exits(1).complains("nowhere");
}

#[test]
#[ignore = "needs the lab"]
fn a_rollback_that_leaves_a_bad_config_map_is_no_repair() {
    let lab = Namespace::new("checksum");
    lab.build(
        r#"k create configmap pool --from-literal=POOL=10
        deployment web 'test "$POOL" = 10 || { echo "panic: invalid POOL"; exit 2; }; touch /tmp/up; exec sleep 999' \
          'envFrom: [{configMapRef: {name: pool}}], readinessProbe: {exec: {command: [ls, /tmp/up]}, periodSeconds: 1},'
        available web
        k patch configmap pool -p '{"data":{"POOL":"20x"}}'
        k patch deployment web -p '{"spec":{"template":{"metadata":{"annotations":{"checksum/config":"bad"}}}}}'
        logged web panic"#,
    );
    eventually("the rollout is stuck", || lab.run("controllers --watch 0").code == Some(3));
    let repair = lab.repair("controllers --watch 0 --repair web=rollback").exits(3);
    assert_eq!(lab.writes(), ["patch deployments web"]);
    assert_has!(repair.step("restore:web")["reason"], "ConfigMap pool differs from what the Ready Pods have");
    assert_eq!(lab.run("restart").findings("fault"), ["bad-config:pool"]);

    lab.kubectl(r#"patch configmap pool -p '{"data":{"POOL":"10"}}'"#);
    lab.assert_nothing_to_do("controllers --watch 0");
}
