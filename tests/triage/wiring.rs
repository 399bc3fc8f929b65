//! `triage wiring`.

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Recording, Webhook, eventually};

#[test]
#[ignore = "needs the lab"]
fn a_stack_with_every_link_wrong_is_repaired_in_the_order_that_data_flows() {
    let lab = Namespace::new("telemetry");
    lab.stage("wiring", "thanos tempo kibana");
    let plan = lab.run("wiring").exits(3);
    assert_eq!(plan.findings("fault").len(), 8, "{}", plan.stdout);
    let names =
        [("telemetry", "monitoring"), ("thanos", "prometheus"), ("tempo", "loki"), ("kibana", "grafana")];
    plan.assert_renames(&Recording::of("wiring").diagnose(""), &names);
    let place = |name: &str| plan.steps().iter().position(|id| id.contains(name)).unwrap();
    assert!(place("thanos") < place("kibana") && place("tempo") < place("kibana"));
    assert_eq!(lab.writes(), [""; 0]);

    lab.repair("wiring").exits(0);
    let sources = lab.get("configmap kibana-datasources")["data"]["datasources.yaml"].clone();
    for url in ["http://thanos:9090", "http://tempo.telemetry.svc:3100"] {
        assert_has!(sources, url);
        eventually(url, || {
            lab.try_kubectl(&format!("exec deploy/kibana -- wget -qO- {url}/passwd")).code == Some(0)
        });
    }
    assert_has!(lab.get("configmap thanos-config")["data"], "names: [telemetry]");
    lab.assert_nothing_to_do("wiring");
}

#[test]
#[ignore = "needs the lab"]
fn what_only_looks_miswired_gets_no_step() {
    let lab = Namespace::new("odd-wires");
    lab.build(
        "deployment api 'httpd -p 9100 -h /etc; exec httpd -f -p 8080 -h /etc' \
           'ports: [{containerPort: 8080}], env: [{name: PEER_URL, value: \"http://peers:7000\"}], envFrom: [{configMapRef: {name: extras, optional: true}}],'
         service api 80 8080; service api-metrics 9100 9100 api; service api-preview 80 8080 api-green
         k create service clusterip peers --clusterip=None --tcp=80; k set selector service peers app=api
         k create service externalname billing --external-name billing.example
         available api",
    );
    let plan = lab.assert_nothing_to_do("wiring");
    assert_eq!(plan.findings("warning"), ["selector:api-preview"]);
    lab.assert_scan_finds_nothing();
}

#[test]
#[ignore = "needs the lab"]
fn another_secret_is_the_operators_choice_and_a_missing_role_is_named() {
    let lab = Namespace::new("loose-ends");
    lab.build(
        "k create secret generic db-login --from-literal=password=n0t-for-print
         k create configmap settings --from-literal=log-level=info
         k create role reader --verb=get --resource=pods; k create rolebinding api --role=readr --serviceaccount=$NS:default
         deployment api 'exec sleep 999' 'envFrom: [{secretRef: {name: db-login-v2}}],
           env: [{name: LEVEL, valueFrom: {configMapKeyRef: {name: settings, key: LOG_LEVEL}}}],'",
    );
    eventually("it cannot start", || lab.kubectl("get pods").contains("CreateContainerConfigError"));
    let plan = lab.run("wiring").exits(3).says("--use db-login-v2=VALUE");
    assert_has!(plan.step("role:api"), "triage rolebinding api --role reader -n loose-ends");
    lab.run("wiring --use db-login-v2=other").exits(2).complains("Choose one of: db-login");
    lab.kubectl("delete rolebinding api");
    lab.repair("wiring --use db-login-v2=db-login").exits(0);
    assert_has!(lab.kubectl("exec deploy/api -- env"), "LEVEL=info");
    lab.assert_nothing_to_do("wiring");
}

#[test]
#[ignore = "needs the lab"]
fn a_container_that_a_webhook_injects_is_blamed_on_the_webhook() {
    let lab = Namespace::new("injected");
    let container =
        json!([{"name": "config-validator", "image": "lab.test/busybox:1", "command": ["sleep", "3600"]}]);
    let _webhook = Webhook::rewriting(&lab, "CREATE", "pods", "/spec/initContainers", container);
    eventually("the webhook is in force", || {
        lab.kubectl("run p --image=$IMAGE --dry-run=server -o json").contains("config-validator")
    });
    lab.build("deployment web 'exec sleep 999'; k wait --for=create pod -l app=web");
    lab.wait("--for=jsonpath={.status.initContainerStatuses[0].state.running} pod -l app=web");
    for runbook in ["wiring", "init-chain"] {
        let plan = lab.repair(runbook).exits(3);
        assert_eq!(plan.finding("injected")["object"]["kind"], "MutatingWebhookConfiguration");
    }
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
fn the_sockets_show_a_wrong_probe_whatever_the_events_say() {
    let timed_out = "Readiness probe failed: dial tcp 10.42.0.3:9099: i/o timeout";
    for recording in [
        Recording::of("wiring").remove("Event", "prometheus"),
        Recording::of("wiring").patch("Event", "prometheus", json!({"count": 1})),
        Recording::of("wiring").patch("Event", "prometheus", json!({"message": timed_out})),
    ] {
        let plan = recording.diagnose("").exits(3);
        assert_has!(plan.finding("probe:prometheus")["summary"], "port 9099, where nothing listens");
        assert_eq!(plan.steps(), Recording::of("wiring").diagnose("").steps());
    }
}

#[test]
fn a_program_has_the_time_that_its_probe_allows_to_open_the_port() {
    let patient = Recording::of("wiring").replace(r#""periodSeconds":1,"#, r#""periodSeconds":30,"#);
    let plan = patient.remove("Event", "prometheus").diagnose("");
    assert!(!plan.findings("fault").contains(&"probe:prometheus"), "{}", plan.stdout);
}

#[test]
fn a_list_that_is_denied_makes_nothing_look_missing() {
    let plan = Recording::of("wiring").deny("configmaps").diagnose("");
    assert!(plan.findings("fault").iter().all(|id| !id.starts_with("missing")));
    assert!(plan.blind_spots().contains(&"list configmaps in monitoring"));
}

#[test]
#[ignore = "needs the lab"]
fn a_port_of_another_protocol_is_a_decision_and_prose_is_no_call() {
    let lab = Namespace::new("protocols");
    lab.build(
        "server api 80; server cache 6379; k create configmap docs --from-literal=README.md='open http://api:8080/'
         deployment web 'exec sleep 999' 'volumeMounts: [{name: docs, mountPath: /docs}], env: [{name: API, value: \"https://api:443/\"},
           {name: EXPORTER, value: \"http://cache:9121/\"}, {name: DB_HOST, value: cache}, {name: DB_PORT, value: \"6380\"}],' 'volumes: [{name: docs, configMap: {name: docs}}],'
         available api cache web",
    );
    assert_eq!(lab.repair("wiring").exits(3).findings("fault").len(), 3);
    assert_eq!(
        lab.kubectl("get deploy/web -o jsonpath={..env[*].value}"),
        "https://api:443/ http://cache:9121/ cache 6379"
    );
}

#[test]
#[ignore = "needs the lab"]
fn the_cascade_passes_on_what_it_has_no_step_for() {
    let lab = Namespace::new("referred");
    lab.build("deployment web 'exec sleep 999' 'envFrom: [{configMapRef: {name: settings}}],'");
    eventually("it cannot start", || lab.kubectl("get pods").contains("CreateContainerConfigError"));
    lab.run("cascade")
        .exits(3)
        .says("needs ConfigMap settings, which does not exist")
        .says("triage wiring -n referred");
}

#[test]
#[ignore = "needs the lab"]
fn a_service_gets_back_the_port_that_it_lost_and_a_closed_declared_port_is_a_question() {
    let lab = Namespace::new("lost-port");
    lab.build(
        "deployment cache 'httpd -p 9121 -h /etc; exec httpd -f -p 6379 -h /etc' \
           'ports: [{name: redis, containerPort: 6379}, {name: metrics, containerPort: 9121}],'; service cache 9121
         deployment store 'exec httpd -f -p 3000 -h /etc' 'ports: [{containerPort: 8080}],'; service store 80 8080
         deployment cart 'exec sleep 999' 'env: [{name: CACHE_URL, value: \"redis://cache:6379/0\"}],'
         available cache cart store",
    );
    eventually("the closed port is found", || {
        lab.run("wiring").findings("fault").contains(&"target-port:store")
    });
    lab.repair("wiring").exits(3).says("--use 8080=VALUE");
    assert_eq!(lab.writes(), ["patch services cache"]);
    eventually("the caller's port leads to the Pod", || {
        lab.try_kubectl("exec deploy/cart -- timeout 5 wget -qO- http://cache:6379/passwd").code == Some(0)
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_caller_that_keeps_failing_is_a_fault_until_it_gets_through() {
    let lab = Namespace::new("failed-calls");
    lab.build(
        "deployment store 'exec httpd -f -p 8080 -h /etc' 'ports: [{containerPort: 8080}],'
         service store 80 8080; available store
         deployment cart 'while sleep 1; do timeout 2 wget -q -O /dev/null http://$STORE_SERVICE_HOST/hosts 2>/dev/null && echo ok || echo cannot connect to store; done'
         available cart",
    );
    lab.apply(
        "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed},
          spec: {podSelector: {matchLabels: {app: cart}}, policyTypes: [Egress]}}",
    );
    eventually("the failures are seen", || lab.run("wiring").findings("fault") == ["unreachable:cart"]);
    lab.kubectl("delete networkpolicy closed");
    eventually("they are history", || lab.run("wiring").code == Some(0));
    assert_has!(lab.kubectl("logs deployment/cart"), "cannot connect to store");
}
