use std::collections::BTreeSet;

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Outcome, Recording, eventually};

fn pods(lab: &Namespace) -> BTreeSet<String> {
    let list = lab.get("pods");
    let live =
        list["items"].as_array().unwrap().iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    live.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect()
}

fn victims(plan: &Outcome, finding: &str) -> BTreeSet<String> {
    plan.finding(finding)["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| pod["name"].as_str().unwrap().to_owned())
        .collect()
}

/// A Deployment whose container takes the optional ConfigMap `config`, once its Pods have started.
fn deploy(lab: &Namespace, name: &str, replicas: u32, container: &str) {
    lab.apply(&format!(
        "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: {replicas}, selector: {{matchLabels: {{app: {name}}}}},
          template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{terminationGracePeriodSeconds: 1,
            containers: [{{name: app, image: '$IMAGE', envFrom: [{{configMapRef: {{name: config, optional: true}}}}], {container}}}]}}}}}}}}"
    ));
    lab.wait(&format!("--for=jsonpath={{.status.replicas}}={replicas} deployment/{name}"));
    lab.wait(&format!("--for=jsonpath={{.status.phase}}=Running pod -l app={name}"));
}

fn configure(lab: &Namespace, data: &str) {
    lab.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: config}}, data: {{{data}}}}}"));
}

#[test]
#[ignore = "needs the lab"]
fn of_twelve_replicas_exactly_the_three_blank_ones_are_replaced() {
    let lab = Namespace::new("rollback");
    lab.stage("restart", "billing 12 3 same");
    let before = pods(&lab);
    let is_blank = |pod: &&String| !lab.kubectl(&format!("exec {pod} -- env")).contains("DATABASE_URL");
    let blank: BTreeSet<String> = before.iter().filter(is_blank).cloned().collect();
    assert_eq!((before.len(), blank.len()), (12, 3));

    let plan = lab.run("restart deploy/billing").exits(3);
    assert_eq!(victims(&plan, "restart"), blank);
    let history: Vec<_> = plan.json["details"]["helm"][0]["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["status"].clone())
        .collect();
    assert_eq!(history, ["superseded", "failed", "deployed"]);
    assert_has!(plan.finding("helm-hook")["advice"], "meta.helm.sh/release-name=billing");
    assert!(!plan.stdout.contains("pg-primary"), "values are compared, not printed");
    let shape = |plan: &Outcome| {
        json!([
            plan.steps().len(),
            plan.step("restart")["risk"],
            victims(plan, "restart").len(),
            plan.findings("warning").len()
        ])
    };
    assert_eq!(shape(&plan), shape(&Recording::of("restart").diagnose("deploy/payments-api")));
    for same in ["restart", "restart -l app=billing --env DATABASE_URL", "restart cm/billing-config"] {
        assert_eq!(victims(&lab.run(same).exits(3), "restart"), blank);
    }
    lab.run("restart --env DATABASE_URI").exits(1).complains("Did you mean DATABASE_URL?");
    assert_eq!(lab.writes(), [""; 0]);

    lab.repair("restart deploy/billing").exits(0);
    assert_eq!(&before - &pods(&lab), blank);
    assert_eq!(
        lab.writes(),
        Vec::from_iter(blank.iter().map(|pod| format!("create pods {pod}"))),
        "evictions, and nothing else"
    );
    assert_eq!(lab.get("deployment billing")["status"]["readyReplicas"], 12);
    lab.assert_nothing_to_do("restart deploy/billing");
}

#[test]
#[ignore = "needs the lab"]
fn after_a_rollback_the_pods_that_disagree_may_be_the_good_ones() {
    let lab = Namespace::new("failed-revision");
    lab.stage("restart", "ledger 3 1 different");
    let outcome = lab.repair("restart --allow-destructive").exits(3);
    assert_eq!(outcome.step("restart")["decision"]["flag"], "--trust-config");
    assert_has!(
        outcome.finding("restart")["evidence"],
        "matches revision 2 (failed), not the deployed revision 3, whose value these Pods have"
    );
    assert_eq!(lab.writes(), [""; 0]);
    assert_eq!(victims(&lab.run("restart --trust-config"), "restart").len(), 3);

    lab.kubectl("patch configmap ledger-config -p '{\"data\": {\"DATABASE_URL\": \"postgres://app:open-sesame@pg-primary:5432/payments\"}}'");
    assert_eq!(victims(&lab.repair("restart").exits(0), "restart").len(), 1);
}

/// stakater/Reloader#340: of two Pods older than the ConfigMap, one's container has restarted since.
#[test]
#[ignore = "needs the lab"]
fn a_container_that_restarted_after_the_config_arrived_is_not_replaced() {
    let lab = Namespace::new("late-config");
    deploy(
        &lab,
        "web",
        2,
        r#"command: [sh, -c, 'test -n "$MODE" || echo MODE is not set; trap "exit 1" TERM; sleep 9999 & wait']"#,
    );
    lab.apply("{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {containers: [{name: app, image: '$IMAGE', envFrom: [{configMapRef: {name: config, optional: true}}]}]}}");
    lab.wait("--for=condition=Ready pod/bare");
    configure(&lab, "MODE: live");
    let names = Vec::from_iter(pods(&lab));
    let (healed, stale) = (&names[1], &names[2]);
    eventually("the container has healed", || {
        let end_if_blank = format!("exec {healed} -- sh -c 'test -n \"$MODE\" || {{ kill 1; false; }}'");
        lab.try_kubectl(&end_if_blank).code == Some(0)
    });
    eventually("the restart is on record", || {
        lab.try_kubectl(&format!("logs {healed} --previous")).stdout.contains("MODE is not set")
    });

    let outcome = lab.repair("restart --log-match 'not set'").exits(3);
    assert_eq!(lab.writes(), [format!("create pods {stale}")]);
    assert_has!(outcome.step("restart:bare")["reason"], "never deleted");
}

#[test]
#[ignore = "needs the lab"]
fn precedence_prefixes_and_secrets_raise_no_false_alarm() {
    let lab = Namespace::new("precedence");
    configure(&lab, r#"LEVEL: info, NODE: from-map, COLOUR: red, CERT: "a\nLEVEL=b\n", EMPTY: ''"#);
    lab.kubectl("create secret generic login --from-literal=PASS=first-secret --from-literal=COLOUR=blue");
    lab.apply(
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {
           containers: [{name: app, image: '$IMAGE',
             envFrom: [{configMapRef: {name: config}}, {secretRef: {name: login}}, {secretRef: {name: login}, prefix: DB_}, {secretRef: {name: absent, optional: true}}],
             env: [{name: LEVEL, value: debug}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}},
                   {name: CERT, valueFrom: {configMapKeyRef: {name: config, key: absent, optional: true}}}]}]}}}}",
    );
    lab.wait("--for=jsonpath={.status.readyReplicas}=1 statefulset/db");
    configure(&lab, r#"LEVEL: changed, NODE: changed, COLOUR: changed, CERT: "a\nLEVEL=b\n", EMPTY: ''"#);
    assert_eq!(lab.assert_nothing_to_do("restart").json["findings"], json!([]));
    lab.assert_scan_finds_nothing();

    lab.kubectl("patch secret login -p '{\"stringData\": {\"PASS\": \"second-secret\"}}'");
    let rotated = lab.repair("restart sts/db").exits(3);
    assert_has!(
        rotated.finding("restart")["evidence"],
        "DB_PASS, from Secret login, has another value in db-0"
    );
    let replaced = lab.repair("restart pod/db-0 --trust-config").exits(0);
    assert!(![rotated, replaced].iter().any(|it| format!("{}{}", it.stdout, it.stderr).contains("-secret")));
    assert_has!(lab.kubectl("exec db-0 -- env"), "DB_PASS=second-secret");
}

#[test]
#[ignore = "needs the lab"]
fn images_with_few_programs_are_read_and_one_with_none_is_a_blind_spot() {
    let lab = Namespace::new("few-programs");
    let without = |programs: &str, then: &str| {
        format!(
            "command: [sh, -c, '{then} cd /bin; mv busybox /tmp; for p in *; do /tmp/busybox ln -sf /tmp/busybox $p; done; /tmp/busybox rm {programs}; exec sleep 9999']"
        )
    };
    deploy(&lab, "no-cat", 1, &without("cat", ""));
    deploy(&lab, "only-sh", 1, &without("cat env", ""));
    deploy(&lab, "nothing", 1, &without("cat env sh", ""));
    deploy(&lab, "telling", 1, &without("cat env sh", r#"test -n "$MODE" || echo "no mode given";"#));
    eventually("the programs are gone", || {
        ["no-cat", "only-sh", "nothing", "telling"].iter().all(|name| {
            lab.try_kubectl(&format!("exec deploy/{name} -- /tmp/busybox ls /bin/cat"))
                .stderr
                .contains("ls: /bin/cat")
        })
    });
    configure(&lab, "MODE: live");

    let plan = lab.run("restart").exits(3);
    assert_eq!((plan.steps(), plan.blind_spots().len()), (vec!["restart:no-cat", "restart:only-sh"], 2));
    assert_has!(lab.run("restart deploy/nothing").exits(4).json["blind_spots"], "no working cat");
    assert_eq!(lab.run("restart deploy/telling --log-match 'no mode'").exits(3).steps(), ["restart:telling"]);
}

#[test]
#[ignore = "needs the lab"]
fn nothing_is_replaced_while_a_new_pod_would_be_as_broken() {
    let lab = Namespace::new("as-broken");
    configure(&lab, "URL: good");
    deploy(
        &lab,
        "web",
        2,
        r#"command: [sh, -c, 'test "$URL" != bad || { echo "URL is required to be good"; exit 1; }; exec sleep 9999']"#,
    );
    let refused = |arguments: &str, why: &str| {
        let outcome = lab.repair(&format!("restart --trust-config {arguments}")).exits(3);
        assert_has!(outcome.finding("config")["summary"], why);
        assert_eq!(outcome.steps(), [""; 0]);
    };
    lab.kubectl("delete configmap config");
    refused("--env URL", "URL is empty or undefined");
    configure(&lab, "URL: ''");
    refused("", "URL is empty or undefined");
    assert_eq!(lab.writes(), [""; 0]);

    // Nothing shows that this value is bad until one Pod has tried it, and then the run stops.
    configure(&lab, "URL: bad");
    lab.repair("restart --trust-config").exits(5).complains("fails too");
    assert_eq!(lab.writes().len(), 1);
    eventually("the failing Pod is in back-off", || lab.kubectl("get pods").contains("CrashLoopBackOff"));
    refused("", "started with the current configuration and fails too");
}

#[test]
#[ignore = "needs the lab"]
fn a_budget_holds_unless_the_operator_chooses_a_plain_delete() {
    let lab = Namespace::new("budgeted");
    deploy(&lab, "web", 3, "");
    lab.wait("--for=condition=Available deployment/web");
    configure(&lab, "MODE: live");
    lab.kubectl("create pdb web --selector=app=web --min-available=3");
    lab.wait("--for=jsonpath={.status.currentHealthy}=3 pdb/web");
    let blocked = lab.repair("restart").exits(3);
    assert_has!(blocked.step("restart")["why"], "PodDisruptionBudget web needs 3 healthy Pods and has 3");
    assert_eq!(lab.writes(), [""; 0]);

    let first = pods(&lab).pop_first().unwrap();
    lab.repair(&format!("restart pod/{first} --delete-blocked")).exits(0);
    lab.kubectl("patch pdb web -p '{\"spec\": {\"minAvailable\": 2}}'");
    lab.wait("--for=jsonpath={.status.disruptionsAllowed}=1 pdb/web");
    // The budget has room for one at a time, whatever the batch.
    lab.repair("restart --batch 2").exits(0);
    let verbs: BTreeSet<_> = lab.writes().into_iter().filter(|write| !write.starts_with("create")).collect();
    assert_eq!(verbs, [format!("delete pods {first}")].into());
    lab.assert_nothing_to_do("restart");
}

#[test]
fn a_pod_in_back_off_is_judged_by_its_previous_log_and_when_that_run_began() {
    let blank =
        victims(&Recording::of("restart").diagnose("deploy/payments-api"), "restart").pop_first().unwrap();
    let crashed_at = |started: &str| {
        let status = json!({"name": "app", "restartCount": 5, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1, "startedAt": started}}});
        let mut recording =
            Recording::of("restart").patch("Pod", &blank, json!({"status": {"containerStatuses": [status]}}));
        let pod = json!({"kind": {"api_version": "v1", "name": "Pod", "plural": "pods"}, "namespace": "payments", "name": blank});
        let read = json!({"request": {"log": {"pod": pod, "container": "app", "previous": true}}, "answer": {"text": "fatal: DATABASE_URL is not set\n"}});
        recording.snapshot["reads"].as_array_mut().unwrap().push(read);
        victims(&recording.diagnose("deploy/payments-api"), "restart").contains(&blank)
    };
    assert!(crashed_at("2020-01-01T00:00:00Z"));
    assert!(!crashed_at("2999-01-01T00:00:00Z"), "that run had the current configuration");
}

#[test]
#[ignore = "needs the lab"]
fn nothing_is_evicted_into_a_full_quota_or_an_unfinished_rollout() {
    let lab = Namespace::new("hindered");
    deploy(&lab, "web", 1, "env: [{name: HOST, value: '$(HOST):5432'}]");
    lab.wait("--for=condition=Available deployment/web");
    configure(&lab, "HOST: db, HOME: ''");
    let plan = lab.run("restart --trust-config").exits(3);
    assert_has!(plan.finding("restart")["evidence"][0], "HOST has another value");
    assert_has!(plan.step("restart")["notes"], "every Ready Pod at once");

    lab.quota("none", "--hard=pods=0");
    assert_has!(
        lab.repair("restart --trust-config").exits(3).step("restart")["reason"],
        "ResourceQuota none would refuse"
    );
    lab.kubectl("delete quota none");
    lab.kubectl("set image deployment/web app=lab.test/absent:1");
    eventually("the rollout is stuck", || lab.kubectl("get pods").contains("Image"));
    assert_has!(
        lab.repair("restart --trust-config").exits(3).step("restart")["reason"],
        "rollout that is not finished"
    );
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_working_pod_that_may_not_be_entered_is_not_judged_by_a_stray_log_line() {
    let lab = Namespace::new("no-exec");
    deploy(
        &lab,
        "web",
        1,
        "command: [sh, -c, 'echo PROXY is empty, so calling internal.corp directly; exec sleep 9999']",
    );
    lab.wait("--for=condition=Available deployment/web");
    configure(&lab, "PROXY: squid, UPSTREAM: internal.corp");
    lab.kubectl("create role reader --verb=list --resource='*.*'");
    lab.kubectl("create role logs --verb=get --resource=pods/log");
    for role in ["reader", "logs"] {
        lab.kubectl(&format!("create rolebinding {role} --role={role} --user=kim"));
    }
    assert_has!(lab.run("restart --as kim").exits(4).blind_spots(), "exec in container app");
    assert_has!(
        lab.run("restart --as kim --log-match 'PROXY is empty'").exits(3).json["findings"],
        "calling $UPSTREAM directly"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_folder_under_a_sub_path_that_has_gone_empty_is_found_and_replaced() {
    let lab = Namespace::new("sub-folder");
    lab.build(
        "k create secret generic acl --from-literal=acl='allow sensors'
         deployment broker 'exec sleep 999' \\
           'volumeMounts: [{name: acl, mountPath: /etc/rules, subPath: rules}],' \\
           'volumes: [{name: acl, secret: {secretName: acl, items: [{key: acl, path: rules/acl}]}}],'
         available broker",
    );
    lab.kubectl(r#"patch secret acl -p '{"stringData":{"acl":"allow gateways"}}'"#);
    eventually("the file is gone", || {
        // A change to the Pod makes the kubelet write its volumes at once.
        lab.shell("kubectl -n $NS annotate pods --all --overwrite kubernetes.io/description=$RANDOM");
        lab.kubectl("exec deploy/broker -- ls /etc/rules").is_empty()
    });
    assert_has!(lab.run("restart secret/acl").exits(3).finding("restart")["evidence"], "/etc/rules/acl");
    lab.repair("restart secret/acl --trust-config --answer restart:broker=replace").exits(0);
    assert_eq!(lab.kubectl("exec deploy/broker -- cat /etc/rules/acl"), "allow gateways");
}

/// kubernetes/kubernetes#92296: the kubelet never refreshes a file under a `subPath`.
#[test]
#[ignore = "needs the lab"]
fn a_changed_file_under_a_sub_path_is_found_and_replaced() {
    let lab = Namespace::new("sub-path");
    lab.build(
        "k create secret generic acl --from-literal=acl='allow sensors' --from-literal=users=kim
         deployment broker 'exec sleep 999' \\
           'volumeMounts: [{name: acl, mountPath: /etc/acl, subPath: acl}, {name: acl, mountPath: /etc/users, subPath: users}],' \\
           'volumes: [{name: acl, secret: {secretName: acl}}],'
         available broker",
    );
    lab.assert_nothing_to_do("restart secret/acl");
    lab.kubectl(r#"patch secret acl -p '{"stringData":{"acl":"allow gateways"}}'"#);
    let plan = lab.repair("restart secret/acl").exits(3);
    assert_has!(
        plan.finding("restart")["evidence"],
        "/etc/acl, from Secret acl, is gone or has other content in broker-"
    );
    assert!(!["sensors", "gateways", "/etc/users"].iter().any(|word| plan.stdout.contains(word)));
    assert_eq!(lab.writes(), [""; 0]);
    lab.repair("restart secret/acl --trust-config").exits(0);
    assert_eq!(lab.kubectl("exec deploy/broker -- cat /etc/acl"), "allow gateways");
}

#[test]
#[ignore = "needs the lab"]
fn a_variable_whose_optional_key_is_gone_is_no_all_clear() {
    let lab = Namespace::new("key-is-gone");
    lab.kubectl("create configmap proxy --from-literal=UPSTREAM=old --from-literal=MODE=strict");
    lab.apply(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {selector: {matchLabels: {app: api}},
          template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, image: '$IMAGE', env: [
            {name: UPSTREAM, valueFrom: {configMapKeyRef: {name: proxy, key: UPSTREAM, optional: true}}},
            {name: SPARE, valueFrom: {configMapKeyRef: {name: proxy, key: SPARE, optional: true}}}]}]}}}}",
    );
    lab.wait("--for=condition=Available deployment/api");
    lab.run("restart").exits(0);
    lab.kubectl(r#"patch configmap proxy -p '{"data":{"UPSTREAM":null}}'"#);
    let run = lab.run("restart").exits(4);
    assert!(matches!(run.blind_spots()[..], [only] if only.contains("UPSTREAM")), "{}", run.stdout);
    lab.run("restart --env UPSTREAM").exits(3);

    lab.kubectl("exec deployment/api -- sh -c 'echo ERROR SPARE is not set >/proc/1/fd/1'");
    eventually("the error is heard", || {
        lab.run("restart").blind_spots().iter().any(|what| what.contains("needs SPARE"))
    });
}
