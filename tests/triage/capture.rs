//! `triage capture`, and what `--from` makes of it and of kubectl's own exports.

use serde_json::Value;

use crate::assert_has;
use crate::support::{Incident, Namespace, Outcome, eventually};

fn shown(outcome: &Outcome) -> Vec<&Value> {
    let list = |name: &str| outcome.json[name].as_array().unwrap();
    let faults = list("findings").iter().filter(|it| it["severity"] == "fault").map(|it| &it["summary"]);
    faults.chain(list("steps").iter().flat_map(|step| [&step["id"], &step["diff"]])).collect()
}

/// The runbook makes the same plan from the capture as from the cluster.
#[track_caller]
fn assert_same(lab: &Namespace, args: &str) -> Outcome {
    let (live, offline) = (lab.run(args), lab.run(&format!("{args} --from capture.json")));
    assert_eq!((offline.code, offline.blind_spots()), (live.code, live.blind_spots()), "{args}");
    assert_eq!(shown(&offline), shown(&live), "{args}");
    offline
}

#[test]
#[ignore = "needs the lab"]
fn the_incident_is_diagnosed_from_a_capture_and_from_kubectls_exports() {
    let lab = Incident::small("captured").stage();
    let capture = lab.run("capture capture.json").exits(0);
    assert_has!(capture.json["summary"], "logs");
    assert_has!(capture.json["summary"], "also has what the runbooks read in");
    assert!(lab.triage.read("capture.json").contains(r#""previous":true"#));
    assert_eq!(lab.writes(), [""; 0]);
    lab.run("capture capture.json").exits(1).complains("exists already");
    let whole = assert_same(&lab, "cascade");
    assert_eq!(whole.findings("fault").len(), 8);
    for args in [
        "finalizer",
        "finalizer job/auth-presync-migrate-legacy7r2x",
        "rolebinding",
        "rolebinding migration-runner-binding --role migration-runner-role-v2",
        "restart",
        "restart -l app=bleat-db",
    ] {
        assert_same(&lab, args);
    }

    let home = lab.triage.home().display();
    let kinds =
        "all,quota,limitranges,configmaps,pvc,networkpolicies,roles,rolebindings,events,pv,storageclasses";
    lab.shell(&format!(
        "cd {home}; for form in yaml json; do
           kubectl -n $NS get {kinds} -o $form >get.$form
           kubectl cluster-info dump --namespaces $NS,kube-system -o $form >dump.$form
         done
         kubectl cluster-info dump --namespaces $NS,kube-system --output-directory dump
         kubectl -n $NS get deployments,pods -o yaml >few.yaml"
    ));
    for (file, found) in [
        ("get.yaml", true),
        ("get.json", true),
        ("dump.yaml", false),
        ("dump.json", false),
        ("dump", false),
        ("few.yaml", false),
    ] {
        let part = lab.run(&format!("cascade --from {file}")).exits(3);
        assert_eq!(part.findings("fault").contains(&"quota:captured-quota"), found, "{file}");
        assert_eq!(part.blind_spots().contains(&"list resourcequotas in captured"), !found, "{file}");
        assert_eq!(
            part.findings("fault")
                .into_iter()
                .find(|id| !whole.stdout.contains(id.split(':').nth(1).unwrap())),
            None,
            "{file}"
        );
        assert_eq!(
            part.steps().into_iter().find(|id| !whole.steps().contains(id) && part.step(id)["diff"] != ""),
            None,
            "{file}"
        );
        assert!(file.starts_with("dump") || !part.stdout.contains(" logs: "), "{file}");
    }
    // A dump has no previous logs, so one that is made just as the container restarts has none to quote.
    eventually("a dump's log is quoted", || {
        lab.shell(&format!("kubectl cluster-info dump --namespaces $NS,kube-system >{home}/dump.json"));
        lab.run("cascade --from dump.json").exits(3).stdout.contains(" logs: ")
    });
}

#[test]
#[ignore = "needs the lab"]
fn secrets_in_a_capture_can_still_be_compared() {
    let lab = Namespace::new("digests");
    let configure = |password: &str| {
        lab.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{PIN: '77', WORD: {password}}}}}
---
{{apiVersion: v1, kind: Secret, metadata: {{name: tenants}}, stringData: {{a9d04e7c61b54f38b27ce5093fd1a846: north}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: urls}}, data: {{CACHE: 'redis://:{password}-2@cache'}}}}"
        ));
    };
    let start = |name: &str| {
        lab.apply(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{selector: {{matchLabels: {{app: {name}}}}},
              template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{containers: [{{name: app, image: '$IMAGE',
                envFrom: [{{secretRef: {{name: login}}}}, {{configMapRef: {{name: urls}}}}], env: [{{name: BOTH, value: '$(PIN)/$(WORD)'}}]}}]}}}}}}}}"
        ));
        lab.wait(&format!("--for=condition=Available deployment/{name}"));
    };
    configure("rotated-away");
    start("early");
    configure("current-one");
    start("late");

    lab.run("capture capture.json").exits(0);
    let text = lab.triage.read("capture.json");
    assert!(!text.contains("rotated-away") && !text.contains("current-one"));
    assert!(text.contains("tenants") && !text.contains("a9d04e7c61b54f38"));
    let offline = assert_same(&lab, "restart --trust-config");
    assert_eq!(offline.steps(), ["restart:early"]);
    assert_eq!(
        offline.finding("restart")["evidence"],
        lab.run("restart --trust-config").finding("restart")["evidence"]
    );
}
