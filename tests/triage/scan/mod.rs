//! `triage scan`.

mod judgement;

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Namespace, Outcome, Recording, Triage, audit_log, eventually, kubeconfig, kubectl};

/// The IDs of the faults under each command, for the commands and IDs that have these words.
fn faults(scan: &Outcome, words: &str) -> BTreeMap<String, Vec<String>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for id in scan.findings("fault") {
        let command = scan.finding(id)["command"].as_str().unwrap().replace(" --context lab", "");
        if command.contains(words) || id.contains(words) {
            all.entry(command).or_default().push(id.to_owned());
        }
    }
    all
}

/// What `tests/incidents/everything` leaves in the cluster.
struct Everything(Namespace);

impl Drop for Everything {
    fn drop(&mut self) {
        self.0.shell(
            r#"kubectl delete validatingwebhookconfigurations -l staged-by=each-webhook
            for it in $(kubectl get -n each-finalizer schedules.vaults.example.com -o name) ; do kubectl patch -n each-finalizer "$it" --type=merge -p '{"metadata":{"finalizers":null}}'; done
            kubectl patch -n each-cascade job auth-presync-migrate-legacy7r2x --type=merge -p '{"metadata":{"finalizers":null}}' || true
            kubectl delete crd schedules.vaults.example.com --ignore-not-found
            kubectl delete nodes -l staged-by=each-tenant
            kubectl get namespaces -o name | grep /each- | xargs kubectl delete --wait=false --ignore-not-found"#,
        );
        eventually("the Pods have gone", || !kubectl("get pods -A").contains("\neach-"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn every_incident_at_once_is_found_once_with_a_command_that_plans_it() {
    let everything = Everything(Namespace::alone("each"));
    let lab = &everything.0;
    let _broker = lab.meanwhile("exec lab/broker run");
    eventually("an earlier attempt's namespaces have gone", || {
        !kubectl("get namespaces -o name").contains("/each-")
    });
    lab.stage("everything", "");
    let expected = [
        ("kubectl describe node each-tenant-node-1", "node"),
        ("kubectl describe node each-tenant-node-2", "node"),
        ("kubectl describe node each-tenant-node-3", "node"),
        ("triage cascade -n each-cascade", "claim egress hook lock quota rbac schema script"),
        ("triage config-leak --secrets-from each-identity -n each-config-leak", "cve leak source traversal"),
        ("triage controllers -n each-controllers", "lease rollout"),
        ("triage do-not-disrupt -A", "do-not-disrupt"),
        ("triage finalizer -n each-finalizer", "finalizer"),
        ("triage init-chain -n each-init-chain", "address host"),
        ("triage pdb nightly-rollup-pdb -n each-pdb", "pdb"),
        ("triage restart deployment/payments-api -n each-restart", "restart"),
        ("triage webhook -A", "webhook"),
        ("triage wiring -n each-wiring", "listen missing port port probe scrape selector target-port"),
        ("triage worker-drops -n each-worker-drops", "drift race"),
    ];
    // The scan's short watch may or may not be long enough to see these.
    let is_sure = |id: &&String| !["fight:", "loop:"].iter().any(|it| id.starts_with(it));
    let (mut scan, mut last) = (lab.triage.run("scan --json"), String::new());
    eventually("each incident has developed", || {
        scan = lab.triage.run("scan -A --json");
        let checks = |ids: &[String]| {
            let mut checks =
                Vec::from_iter(ids.iter().filter(is_sure).map(|id| id.split(':').next().unwrap()));
            checks.sort_unstable();
            checks.join(" ")
        };
        let found =
            Vec::from_iter(faults(&scan, "each-").into_iter().map(|(command, ids)| (command, checks(&ids))));
        if last != format!("{found:?}") {
            last = format!("{found:?}");
            println!("{last}");
        }
        found.iter().map(|(command, checks)| (&**command, &**checks)).eq(expected)
    });
    let all = scan.json["findings"].as_array().unwrap();
    assert!(all.is_sorted_by_key(|it| it["severity"] != "fault") && all[0]["check"] == "webhook");
    for (cause, symptom) in [
        ("webhook:each-webhook-validator", "probe:each-webhook/validator"),
        ("egress:each-cascade/default-deny-egress", "workload:each-cascade/bleat-service"),
        ("pdb:each-pdb/nightly-rollup-pdb", "rollout:each-pdb/nightly-rollup"),
        ("node:each-tenant-node-2", "workload:each-tenant-2/api"),
    ] {
        assert_has!(scan.finding(cause)["blocks"], symptom);
        assert_eq!(scan.finding(symptom)["severity"], "symptom");
    }
    for secret in ["Zk4q9vT2xLm8Rw3e", "open-sesame"] {
        assert!(!scan.stdout.contains(secret));
    }
    for command in expected.iter().filter_map(|(command, _)| command.strip_prefix("triage ")) {
        assert!(!lab.triage.run(&format!("{command} --json")).exits(3).steps().is_empty(), "{command}");
    }

    // A writer shows only while it has something to undo.
    let _editor = lab.meanwhile(
        r#"while sleep 1; do kubectl -n each-writers patch configmap grafana-scrape -p '{"data":{"interval":"30s"}}'; done"#,
    );
    let watched = lab.triage.run("scan --watch 15s --json").exits(3);
    assert_has!(
        faults(&watched, "each-")["triage writers --watch 15s -n each-writers"],
        "writer:each-writers-system/metrics-federation"
    );
    let fight = "fight:each-controllers/limits";
    let writer = &faults(&watched, "each-")["triage writers --watch 15s -n each-controllers"][0];
    assert_has!(watched.finding(writer)["blocks"], fight);
    assert_eq!(watched.finding(fight)["severity"], "symptom");
}

#[test]
#[ignore = "needs the lab"]
fn a_healthy_namespace_takes_one_list_a_kind_however_many_objects_it_has() {
    let lab = Namespace::new("scan-count");
    let scan = |user: &str| {
        let scan = lab.run(&format!("scan --as {user} --as-group system:masters"));
        assert_eq!(faults(&scan, "scan-count"), BTreeMap::new());
    };
    let requests = |user: &str| {
        let is_own = |it: &Value| {
            it["impersonatedUser"]["username"] == user && it["objectRef"]["namespace"] == "scan-count"
        };
        let mut all =
            Vec::from_iter(audit_log().into_iter().filter(is_own).map(|it| it["objectRef"].clone()));
        // Other tests add and remove kinds, and webhooks that the scan tries a write on.
        all.retain(|it| {
            ["", "apps", "batch"].contains(&it["apiGroup"].as_str().unwrap_or_default())
                && it["name"] != "triage-probe"
                && it["resource"] != "namespaces"
        });
        let mut resources =
            Vec::from_iter(all.iter().map(|it| format!("{} {}", it["resource"], it["subresource"])));
        resources.sort();
        resources
    };
    let add = |names: &str| {
        lab.build(&format!(
            "for n in {names}; do k create configmap $n --from-literal=A=b; done; sleep 2
            for n in {names}; do deployment $n 'exec sleep 9999' \"envFrom: [{{configMapRef: {{name: $n}}}}],\"; service $n 80; done; available {names}"
        ));
    };
    add("first");
    scan("few");
    add("second worker fourth fifth");
    scan("many");
    let few = requests("few");
    assert!(few.len() > 10 && few.len() == BTreeSet::from_iter(&few).len(), "{few:?}");
    eventually("the audit log has the same requests for both", || requests("many") == few);
    assert_eq!(faults(&Triage::on_lab().run("scan -n kube-system --json"), "kube-system"), BTreeMap::new());
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_that_hangs_does_not_hold_up_the_others() {
    let (lab, silent) = (Namespace::new("scan-fleet"), TcpListener::bind("127.0.0.1:0").unwrap());
    lab.kubectl("run broken --image=lab.test/absent:1 --image-pull-policy=Never");
    lab.wait(
        "--for=jsonpath={.status.containerStatuses[0].state.waiting.reason}=ErrImageNeverPull pod/broken",
    );
    let cluster = |server: String| json!({"server": server, "insecure-skip-tls-verify": true});
    let more = json!({
        "clusters": [{"name": "hangs", "cluster": cluster(format!("https://{}", silent.local_addr().unwrap()))},
            {"name": "down", "cluster": cluster("https://127.0.0.1:0".into())}],
        "contexts": Vec::from_iter(["hangs", "down"].map(|name| json!({"name": name, "context": {"cluster": name, "user": "admin"}}))),
    });
    let triage = Triage::offline().with("KUBECONFIG", format!("more:absent:{}", kubeconfig().display()));
    triage.write("more", more.to_string());

    let mut session =
        triage.at_terminal("scan -n scan-fleet --context hangs --context lab --request-timeout 0");
    session.exp_string("triage cascade -n scan-fleet --context lab").unwrap();
    session.exp_string("Pod broken cannot pull an image").unwrap();
    session.send_control('c').unwrap();
    session.exp_string("interrupted").unwrap();

    let both = triage
        .run("scan -n scan-fleet --context down --context lab --json")
        .exits(3)
        .complains("cannot reach");
    assert_eq!(both.finding("workload:lab/scan-fleet/broken")["context"], "lab");
    assert!(both.blind_spots().contains(&"scan anything in context down"));
    triage.run("scan --context down --context nowhere").exits(1).complains("no cluster could be scanned");
}

#[test]
#[ignore = "needs the lab"]
fn what_may_not_be_read_is_said_once() {
    let lab = Namespace::new("scan-rights");
    lab.triage.run("scan --as nobody").exits(1).complains("cannot list namespaces").complains("with -n");
    lab.kubectl("create clusterrole $NS --verb=get,list --resource=namespaces");
    lab.kubectl("create clusterrolebinding $NS --clusterrole=$NS --user=$NS");
    eventually("the rights are in force", || {
        lab.try_kubectl("auth can-i list namespaces --as $NS").code == Some(0)
    });
    let scan = lab.triage.run("scan --as scan-rights --json");
    let pods = Vec::from_iter(scan.blind_spots().into_iter().filter(|it| it.starts_with("list pods in ")));
    assert!(
        matches!(scan.code, Some(3 | 4)) && pods.len() == 1 && pods[0].ends_with(" namespaces"),
        "{pods:?}"
    );
}

#[test]
fn a_recording_gives_each_cause_its_command_under_any_names() {
    let scan = Recording::of("scan").diagnose("").exits(3);
    let commands = |scan: &Outcome| Vec::from_iter(faults(scan, "").into_keys()).join("\n");
    assert_eq!(
        commands(&scan),
        ["pdb nightly-rollup-pdb", "restart deployment/payments-api", "worker-drops"]
            .map(|it| format!("triage {it} -n shop --from snapshot.json"))
            .join("\n")
    );
    assert_eq!(scan.findings("warning"), [""; 0]);
    let warnings = Recording::of("scan").diagnose("--warnings").findings("warning").len();
    assert!(warnings > 0 && scan.json["details"]["warnings_left_out"] == warnings);
    let renamed =
        Recording::of("scan").replace("shop", "till").replace("nightly-rollup", "ledger").diagnose("");
    renamed.assert_renames(&scan, &[("till", "shop"), ("ledger", "nightly-rollup")]);
    Recording::of("scan")
        .print("-o markdown")
        .says("- Run `triage worker-drops -n shop --from snapshot.json`");
}

#[test]
fn a_file_of_several_namespaces_is_scanned_by_namespace() {
    let pod = |home: &str| {
        let waiting = json!({"name": "c", "state": {"waiting": {"reason": "ImagePullBackOff"}}});
        json!({"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": "n1", "containers": [{"name": "c"}]},
            "metadata": {"name": "web", "namespace": home, "creationTimestamp": "2020-01-01T00:00:00Z"},
            "status": {"phase": "Pending", "containerStatuses": [waiting]}})
    };
    let triage = Triage::offline();
    for (ready, expected) in
        [("True", ["workload:a/web", "workload:b/web"].as_slice()), ("Unknown", &["node:n1"])]
    {
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"}, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
        triage.write(
            "dump.json",
            json!({"apiVersion": "v1", "kind": "List", "items": [pod("a"), pod("b"), node]}).to_string(),
        );
        assert_eq!(triage.run("scan --from dump.json --json").exits(3).findings("fault"), expected);
    }
}
