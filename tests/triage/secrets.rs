//! Secrets, escapes and markup that are planted in a cluster, against everything that triage writes.

use base64::Engine;

use crate::support::{Incident, Namespace, eventually};

const PLANTED: [(&str, &str); 6] = [
    ("Secret data", "planted-secret-data"),
    ("a URL's password", "planted-url-password"),
    ("a token in env", "planted-env-token"),
    ("last-applied-configuration", "planted-last-applied"),
    ("a log line", "planted-in-a-log"),
    ("an event", "planted-in-an-event"),
];

#[test]
#[ignore = "needs the lab"]
fn no_planted_secret_or_escape_comes_out() {
    // The Secret's value is also in the script that the cascade edits, with nothing to mark it.
    let lab = Incident::small("planted")
        .without_the_quota_fault()
        .with("|| exit 0", "|| exit 0 # planted-secret-data")
        .stage();
    lab.apply(
        r#"{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {phrase: planted-secret-data}}
---
{apiVersion: v1, kind: Pod, metadata: {name: leaky}, spec: {restartPolicy: Never, containers: [{name: app, image: '$IMAGE',
  envFrom: [{secretRef: {name: vault}}],
  env: [{name: API_TOKEN, value: planted-env-token}, {name: CACHE, value: 'redis://app:planted-url-password@cache'}],
  command: [sh, -c, 'printf "error: \033[2J\033]0;x\007 <img src=x> [a](http://x.test) $API_TOKEN $CACHE password=planted-in-%s\n" a-log; exit 1']}]}}"#,
    );
    lab.wait("--for=jsonpath={.status.phase}=Failed pod/leaky");
    lab.apply(&format!(
        r#"{{apiVersion: v1, kind: Event, metadata: {{name: leaky.1}}, type: Warning, reason: Failed,
            involvedObject: {{kind: Pod, namespace: $NS, name: leaky, uid: {}}}, message: "\e[31m refused, token=planted-in-an-event"}}"#,
        lab.uid("pod leaky")
    ));
    lab.kubectl(
        r#"annotate --overwrite rolebinding migration-runner-binding kubectl.kubernetes.io/last-applied-configuration='{"note":"planted-last-applied"}'"#,
    );
    lab.kubectl(r#"patch configmap hook-reconciliation-lock -p '{"data":{"lock-reason":"\u001b[2J ``` <img src=x> @everyone"}}'"#);
    eventually("the log is there", || lab.kubectl("logs leaky").contains("planted-in-a-log"));

    let mut outputs = Vec::new();
    let mut run = |args: &str| {
        let outcome = lab.triage.run(args);
        assert!(matches!(outcome.code, Some(0 | 3)), "{args}: {}", outcome.stderr);
        outputs.push((args.to_owned(), outcome.stdout + &outcome.stderr));
    };
    let forms = ["table", "json", "markdown"];
    run("capture -n planted capture.json");
    run("cascade -n planted --save-plan plan.json");
    for args in [
        "cascade -n planted",
        "cascade --from capture.json",
        "apply plan.json --dry-run",
        "restart -n planted",
    ] {
        forms.iter().for_each(|form| run(&format!("{args} -o {form}")));
    }
    run("cascade -n planted --apply --yes --hold 0");
    for args in ["report", "history", "undo"] {
        forms.iter().for_each(|form| run(&format!("{args} -o {form}")));
    }
    run("undo --apply --yes --hold 0");
    run("report");
    outputs.extend(["capture.json", "plan.json"].map(|file| (file.to_owned(), lab.triage.read(file))));

    assert!(outputs.iter().any(|(_, text)| text.contains("img src=x")), "the planted log is shown at all");
    // An escaped backtick opens no code span.
    let code =
        regex::Regex::new(r"(?ms)^````.*?^````$|^```[a-z].*?^```$|```` .*? ````|\\[\\`]|`[^`\n]+`").unwrap();
    for (source, text) in &outputs {
        for (place, secret) in PLANTED {
            let encoded = base64::engine::general_purpose::STANDARD.encode(secret);
            assert!(
                !text.contains(secret) && !text.contains(&encoded),
                "{source} gives away {place}:\n{text}"
            );
        }
        assert!(!text.contains(['\x1b', '\x07']), "{source} has an escape");
        if text.starts_with("# triage") {
            let prose = code.replace_all(text, "").replace("\\<", "");
            assert!(
                !["<img", "](", "@everyone"].iter().any(|markup| prose.contains(markup)),
                "{source}:\n{prose}"
            );
        }
    }
    println!("{} secrets in {} outputs", PLANTED.len(), outputs.len());
    crate::assert_has!(
        lab.get("configmap bleat-migration-script")["data"],
        "|| exit 0 # planted-secret-data"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_run_is_undone_though_a_secret_names_its_cluster_and_its_ticket_has_no_key() {
    const URL: &str = "https://git.internal/x8Kq2mZp0aLw/../other";
    let lab = Namespace::new("named-target");
    lab.build(&format!(
        "k create configmap settings --from-literal=REPO={URL}
         k create secret generic cluster --from-literal=id=$(kubectl get namespace kube-system -o jsonpath={{.metadata.uid}})"
    ));
    let repair = lab.repair("config-leak --repair REPO=cut").exits(0);
    assert_eq!(repair.json["target"]["cluster_id"], lab.uid("namespace kube-system"));
    let ticket = lab.triage.run("report").stdout;
    crate::assert_has!(ticket, "https://git.internal/***");
    let undo = lab.triage.run("undo --apply --yes --hold 0").exits(0);
    assert_eq!(lab.get("configmap settings")["data"]["REPO"], URL);
    for output in [&repair.stdout, &repair.stderr, &ticket, &undo.stdout, &undo.stderr] {
        assert!(!output.contains("x8Kq2mZp0aLw"), "{output}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_secrets_of_a_pod_whose_log_is_quoted_are_read_to_mask_it() {
    let lab = Namespace::new("quoted");
    lab.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: provider}, stringData: {credential: orchid-turbine}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: zone-operator}, spec: {selector: {matchLabels: {app: zones}},
  template: {metadata: {labels: {app: zones}}, spec: {containers: [{name: app, image: '$IMAGE', envFrom: [{secretRef: {name: provider}}],
    command: [sh, -c, 'while :; do echo ERROR the provider has rejected $credential; sleep 1; done']}]}}}}",
    );
    eventually("its log is quoted", || {
        let run = lab.run("controllers --watch 0");
        assert!(!run.stdout.contains("orchid"), "{}", run.stdout);
        run.stdout.contains("has rejected ***")
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_quoted_log_loses_a_secret_that_its_pod_does_not_mount() {
    let lab = Namespace::new("fetched");
    lab.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: directory}, stringData: {bind: orchid-turbine}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: zone-operator}, spec: {selector: {matchLabels: {app: zones}},
  template: {metadata: {labels: {app: zones}}, spec: {containers: [{name: app, image: '$IMAGE',
    command: [sh, -c, 'while :; do echo ERROR the provider has rejected orchid+turbine | tr + -; sleep 1; done']}]}}}}",
    );
    eventually("its log is quoted", || {
        let run = lab.run("controllers --watch 0");
        assert!(!run.stdout.contains("orchid"), "{}", run.stdout);
        run.stdout.contains("has rejected ***")
    });
}

#[test]
#[ignore = "needs the lab"]
fn the_secrets_of_a_pod_whose_probe_is_quoted_are_read_to_mask_it() {
    let lab = Namespace::new("probed");
    lab.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: cache}, stringData: {auth: violet-anchor-tundra}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cache}, spec: {progressDeadlineSeconds: 5, selector: {matchLabels: {app: cache}},
  template: {metadata: {labels: {app: cache}}, spec: {containers: [{name: app, image: '$IMAGE', envFrom: [{secretRef: {name: cache}}],
    readinessProbe: {periodSeconds: 1, exec: {command: [sh, -c, 'echo ERR unknown command $auth; exit 1']}}}]}}}}",
    );
    lab.triage.write("triage.toml", "[pods]\nstartup-grace = '0s'");
    eventually("its probe is quoted", || {
        let run = lab.run("controllers --watch 0 --config triage.toml");
        assert!(!run.stdout.contains("violet"), "{}", run.stdout);
        run.stdout.contains("unknown command ***")
    });
}
