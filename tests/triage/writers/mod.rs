//! `triage writers`.

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Recording, audit_log, eventually, kubectl};

mod host;

#[test]
#[ignore = "needs the lab"]
fn a_looping_deployment_is_caught_paused_and_resumed() {
    let lab = Namespace::new("reverted");
    lab.stage("writers", "kibana tidy syncer");
    // A Job that runs all through a short watch fits as well, and then the step rightly asks.
    lab.shell("kubectl -n $NS-system delete cronjob tidy --cascade=foreground");
    let editor = lab.meanwhile(r#"while sleep 0.5; do kubectl -n $NS patch configmap kibana-scrape -p '{"data":{"interval":"30s"}}'; done"#);
    let plan = lab.run("writers cm/kibana-scrape --watch 15s").exits(3).says("--pause NAME");
    let undone = &plan.json["details"]["undone"][0];
    assert_eq!(
        (&undone["writer"]["name"], &undone["fields"], &undone["sources"][0]["name"]),
        (&json!("syncer"), &json!(["data.interval"]), &json!("baseline"))
    );
    assert!(undone["period_seconds"].as_u64() >= Some(3));

    let repair = lab.repair("writers cm/kibana-scrape --watch 8s --pause all --outwait 5s").exits(0);
    assert_eq!(repair.steps_that_are("applied"), ["writer:syncer", "outwait"]);
    drop(editor);
    assert_eq!(lab.get("configmap kibana-scrape")["data"]["interval"], "30s");
    assert_has!(
        lab.assert_nothing_to_do("writers cm/kibana-scrape --watch 4s").left_alone("syncer"),
        "triage undo"
    );

    lab.repair("undo").exits(0);
    lab.wait("--for=jsonpath={.data.interval}=300s configmap/kibana-scrape");
}

#[test]
#[ignore = "needs the lab"]
fn a_cronjob_is_told_from_the_others_that_have_its_rights() {
    let lab = Namespace::new("every-minute");
    lab.stage("writers", "kibana tidy syncer");
    let _editor = lab.meanwhile("while kubectl -n $NS set env deployment/kibana DATASOURCE_URL=http://prometheus:9090; do sleep 5; done");
    let plan = lab.run("writers deploy/kibana --watch 90s").exits(3);
    let example = Recording::of("writers").diagnose("deploy/grafana --watch 75s");
    plan.assert_renames(
        &example,
        &[("every-minute", "monitoring"), ("kibana", "grafana"), ("tidy", "config-audit")],
    );
    assert_eq!(plan.json["details"]["undone"][0]["period_seconds"], 60);
    assert_has!(plan.step("outwait")["title"], "75s");

    lab.repair("writers deploy/kibana --pause cronjob/tidy --outwait 2s").exits(0);
    assert_eq!(lab.shell("kubectl -n $NS-system get cronjobs -o jsonpath={..suspend}"), "false true");
    lab.assert_nothing_to_do("writers deploy/kibana --pause tidy");
    lab.run("writers deploy/kibana --pause nobody").exits(2).complains("every-minute-system/syncer");
}

#[test]
#[ignore = "needs the lab"]
fn a_second_writer_fails_the_wait() {
    let lab = Namespace::new("backed-up");
    lab.stage("writers", "kibana tidy syncer");
    let _editor = lab.meanwhile(r#"while sleep 0.5; do kubectl -n $NS patch configmap kibana-scrape -p '{"data":{"interval":"30s"}}'; done"#);
    lab.repair("writers cm/kibana-scrape --pause tidy --outwait 12s")
        .exits(5)
        .complains("still undoes changes to ConfigMap kibana-scrape");
}

#[test]
#[ignore = "needs the lab"]
fn the_first_write_after_a_quiet_time_is_seen() {
    let lab = Namespace::new("quiet");
    lab.apply("{apiVersion: v1, kind: LimitRange, metadata: {name: sizes, labels: {size: small}}, spec: {limits: []}}");
    // The server's cache of a kind lags behind until that kind is written again.
    lab.kubectl("create configmap later");
    let editor = std::thread::spawn(|| {
        let has_begun = |event: &serde_json::Value| {
            let address = event["requestURI"].as_str().unwrap();
            address.contains("/quiet/limitranges?") && address.contains("watch=true")
        };
        eventually("the watch has begun", || audit_log().iter().any(has_begun));
        kubectl("-n quiet label limitrange sizes size=large --overwrite");
        kubectl("-n quiet label limitrange sizes size=small --overwrite");
    });
    let plan = lab.run("writers limitrange/sizes --watch 20s");
    editor.join().unwrap();
    assert_eq!(plan.exits(3).json["details"]["undone"][0]["fields"], json!(["metadata.labels.size"]));
}

#[test]
#[ignore = "needs the lab"]
fn a_program_that_moves_its_own_field_undoes_nobody() {
    let lab = Namespace::new("own-field");
    lab.kubectl("create configmap state --from-literal=owner=payments");
    let _program = lab.meanwhile(r#"while sleep 0.3; do kubectl -n $NS patch configmap state --field-manager scaler -p "{\"data\":{\"n\":\"$((++n % 2))\"}}"; done"#);
    lab.assert_nothing_to_do("writers --watch 5s").says("Nothing was undone in 5s");
    // So many writes are a hot loop, which is another runbook's finding.
    assert!(!lab.run("scan --watch 5s").stdout.contains("triage writers"));
}

#[test]
#[ignore = "needs the lab"]
fn argo_cd_and_flux_are_paused_from_the_top_down() {
    let lab = Namespace::new("synced");
    lab.build(
        "custom_kind argoproj.io v1alpha1 Application; custom_kind argoproj.io v1alpha1 ApplicationSet
         custom_kind kustomize.toolkit.fluxcd.io v1 Kustomization",
    );
    lab.apply("{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: fleet}, spec: {generators: []}}");
    let (automated, uid) =
        ("spec: {syncPolicy: {automated: {selfHeal: true, prune: true}}}", lab.uid("applicationset/fleet"));
    lab.apply(&format!(
        "{{apiVersion: argoproj.io/v1alpha1, kind: Application, {automated}, metadata: {{name: $NS-root,
           ownerReferences: [{{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: fleet, uid: {uid}, controller: true}}]}}}}
---
{{apiVersion: argoproj.io/v1alpha1, kind: Application, {automated}, metadata: {{name: $NS-web,
           annotations: {{argocd.argoproj.io/tracking-id: '$NS-root:argoproj.io/Application:$NS/$NS-web'}}}}}}
---
{{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {{name: infra}}, spec: {{interval: 2m}}}}
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: web, labels: {{kustomize.toolkit.fluxcd.io/name: infra}},
           annotations: {{argocd.argoproj.io/tracking-id: '$NS-web:/ConfigMap:$NS/web'}}}}}}"
    ));
    let specs = || lab.kubectl("get applicationsets,applications,kustomizations -o jsonpath={..spec}");
    let before = specs();
    assert_has!(lab.run("writers cm/web --pause synced-web,infra").step("outwait")["why"], "every 2m");
    lab.repair("writers cm/web --pause synced-web,infra --outwait 1s").exits(0);
    let writes = [
        "applicationsets fleet",
        "applications synced-root",
        "applications synced-web",
        "kustomizations infra",
    ];
    assert_eq!(lab.writes(), writes.map(|it| format!("patch {it}")));
    assert!(!specs().contains("automated"));
    lab.assert_nothing_to_do("writers cm/web --pause synced-web,infra");
    lab.repair("undo").exits(0);
    assert_eq!(specs(), before);
}

#[test]
#[ignore = "needs the lab"]
fn a_repair_that_a_syncer_will_undo_ends_well_only_once_that_is_paused() {
    let lab = Namespace::new("to-be-undone");
    lab.build("custom_kind kustomize.toolkit.fluxcd.io v1 Kustomization");
    lab.apply(
        "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: infra}, spec: {interval: 10m}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, labels: {kustomize.toolkit.fluxcd.io/name: infra}},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: old}, subjects: [{kind: ServiceAccount, name: default}]}",
    );
    lab.build("for role in old new; do k create role $role --verb=get --resource=pods; done");
    let repair = lab.repair("rolebinding reader --role new").exits(3);
    assert_has!(
        repair.json["remaining"],
        "Flux Kustomization to-be-undone/infra will undo the change to roleRef"
    );
    let advice = repair.json["remaining"][0]["advice"].as_str().unwrap();
    let pause = advice.split('`').nth(1).unwrap().trim_start_matches("triage ").replace(" --apply", "");
    lab.repair(&format!("{} --outwait 1s", pause.replace(" -n to-be-undone", ""))).exits(0);
    lab.repair("rolebinding reader --role old").exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_person_who_changes_their_mind_gets_no_workload_paused() {
    let lab = Namespace::new("second-thoughts");
    lab.build(
        "k create configmap web --from-literal=mode=a; k create role may --verb=patch --resource=configmaps
         k create rolebinding may --role=may --serviceaccount=$NS:default; deployment portal 'echo for web; exec sleep 999'",
    );
    let _person = lab.meanwhile(r#"for mode in b c b; do sleep 3; kubectl -n $NS patch configmap web -p "{\"data\":{\"mode\":\"$mode\"}}"; done"#);
    lab.repair("writers cm/web --watch 12s --pause all --outwait 1s");
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn helm_an_autoscaler_and_a_webhook_are_listed_and_are_no_fault() {
    let lab = Namespace::new("able");
    lab.build("deployment web 'exec sleep 999'; k annotate deployment web meta.helm.sh/release-name=shop; k autoscale deployment web --max 2");
    let _webhook = crate::support::Webhook::rewriting(
        &lab,
        "UPDATE",
        "deployments",
        "/metadata/annotations/seen",
        "yes",
    );
    let report = lab.assert_nothing_to_do("writers deploy/web");
    for role in ["helm", "autoscaler", "webhook"] {
        assert!(
            report.json["details"]["writers"].as_array().unwrap().iter().any(|it| it["role"] == role),
            "{role}"
        );
    }
    lab.assert_scan_finds_nothing();
}
