//! The printed commands leave the cluster as `--apply` does.

use serde_json::{Value, json};

use crate::assert_has;
use crate::cascade::rbac::stage_doomed_pod;
use crate::support::{Namespace, Outcome, Recording, Webhook, eventually};

fn commands(plan: &Outcome, id: &str) -> String {
    plan.step(id)["command"].as_str().unwrap().to_owned()
}

/// Pastes into a shell with no `set -e`, and returns how the commands ended.
fn paste(lab: &Namespace, commands: &str) -> bool {
    lab.shell(&format!("set +e +o pipefail\n{commands}\necho \"ended with $?\"")).ends_with("ended with 0\n")
}

/// What is left of the objects without what the server assigns.
fn state(lab: &Namespace, kinds: &str) -> Vec<Value> {
    let all = lab.get(kinds).to_string().replace(&lab.name, "NAMESPACE").parse::<Value>().unwrap();
    let own = |object: &Value| {
        let metadata = &object["metadata"];
        json!([metadata["name"], metadata["labels"], object["spec"], object["roleRef"], object["subjects"]])
    };
    all["items"].as_array().unwrap().iter().map(own).collect()
}

/// Stages the same in two namespaces, and repairs one with `--apply` and the other by pasting.
fn both_ways(name: &str, stage: impl Fn(&Namespace), run: &str, step: &str, kinds: &str) -> [Namespace; 2] {
    let [applied, pasted] = ["applied", "pasted"].map(|way| Namespace::new(&format!("{name}-{way}")));
    stage(&applied);
    stage(&pasted);
    let before = state(&pasted, kinds);
    let is_planned = |lab: &Namespace| lab.run(run).steps().iter().any(|id| id.starts_with(step));
    eventually("both have the step", || is_planned(&applied) && is_planned(&pasted));
    applied.repair(&format!("{run} --allow-destructive")).exits(0);
    assert!(paste(&pasted, &commands(&pasted.run(run), step)));
    assert_eq!(state(&pasted, kinds), state(&applied, kinds));
    assert_ne!(state(&pasted, kinds), before);
    [applied, pasted]
}

#[test]
#[ignore = "needs the lab"]
fn a_rebinding() {
    let stage = |lab: &Namespace| lab.stage("rolebinding", "ci");
    both_ways("rebinding", stage, "rolebinding ci --role ci-v2", "rebind", "rolebindings");
}

#[test]
#[ignore = "needs the lab"]
fn a_rollback_that_takes_a_variable_away() {
    let stage = |lab: &Namespace| {
        let deployment = |image: &str, more: &str| {
            format!(
                "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{progressDeadlineSeconds: 3,
                  selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{
                    terminationGracePeriodSeconds: 1, containers: [{{name: app, image: '{image}', imagePullPolicy: Never,
                      env: [{{name: MODE, value: live}}{more}]}}]}}}}}}}}"
            )
        };
        lab.apply(&deployment("$IMAGE", ""));
        lab.wait("--for=condition=Available deployment/web");
        lab.apply(&deployment("lab.test/absent:2", ", {name: NEW_SCHEMA, value: 'on'}"));
    };
    let [_, pasted] = both_ways("rollback", stage, "controllers --repair rollback", "", "deployments");
    assert_eq!(pasted.kubectl("get replicasets -o name").lines().count(), 2, "no third template");
}

#[test]
#[ignore = "needs the lab"]
fn a_name_that_looks_like_a_flag() {
    let lab = Namespace::new("flag-name");
    for name in ["--all", "kept"] {
        lab.apply(&format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: '{name}'}},
              roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}}}"
        ));
    }
    assert!(paste(&lab, &commands(&lab.run("finalizer rolebinding/--all").exits(3), "finalizer")));
    assert_eq!(lab.kubectl("get rolebindings -o jsonpath={..metadata.name}"), "kept");
}

#[test]
#[ignore = "needs the lab"]
fn a_user_who_may_not_bind_loses_no_binding() {
    let lab = Namespace::new("may-not-bind");
    lab.stage("rolebinding", "ci");
    lab.kubectl("create role limited --verb=* --resource=rolebindings");
    lab.kubectl("create role reader --verb=get,list,delete --resource=roles,deployments,serviceaccounts");
    for role in ["limited", "reader"] {
        lab.kubectl(&format!("create rolebinding {role} --role {role} --group $NS-operators"));
    }
    let user = "--as kim --as-group may-not-bind-operators";
    let rebind = "rolebinding ci --role ci-v2";
    let blocked = commands(&lab.run(&format!("{rebind} {user}")).exits(3), "rebind");
    assert!(blocked.lines().all(|line| line.starts_with("# not while obstacle:ci stands: ")), "{blocked}");
    assert_has!(blocked, &format!("kubectl --context lab {user} -n"));

    // Run all the same, they stop at the dry run.
    let uid = lab.uid("rolebinding ci");
    assert!(!paste(&lab, &blocked.replace("# not while obstacle:ci stands: ", "")));
    assert_eq!(lab.uid("rolebinding ci"), uid);
    assert!(!lab.has("rolebinding ci-triage-bridge"));
}

#[test]
#[ignore = "needs the lab"]
fn a_claim_is_tried_first_put_back_if_refused_and_kept_once_it_has_a_volume() {
    let lab = Namespace::new("pasted-claim");
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, labels: {team: a}},
        spec: {storageClassName: absent, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}";
    lab.apply(claim);
    let script = commands(&lab.run("cascade --storage-class local-path").exits(3), "claim");
    let before = state(&lab, "pvc");

    let uid = lab.uid("pvc data");
    let webhook = Webhook::denying(&lab, "CREATE", "persistentvolumeclaims");
    eventually("the webhook refuses", || {
        lab.shell("kubectl -n $NS get pvc data -o json | kubectl create --dry-run=server -f - 2>&1 || true")
            .contains("not on my watch")
    });
    assert!(!paste(&lab, &script));
    assert_eq!(lab.uid("pvc data"), uid);
    drop(webhook);

    // A dry run cannot tell this from a quota that has room once the old claim is gone.
    lab.quota("none", "--hard=local-path.storageclass.storage.k8s.io/persistentvolumeclaims=0");
    eventually("it is deleted, and put back", || !paste(&lab, &script) && lab.uid("pvc data") != uid);
    assert_eq!(state(&lab, "pvc"), before);

    lab.kubectl("delete quota none");
    eventually("it is recreated", || paste(&lab, &script));
    assert_eq!(lab.get("pvc data")["spec"]["storageClassName"], "local-path");

    lab.kubectl(r#"patch pvc data -p '{"spec":{"volumeName":"pasted-claim"}}'"#);
    let uid = lab.uid("pvc data");
    assert!(!paste(&lab, &script));
    assert_eq!(lab.uid("pvc data"), uid);
}

#[test]
#[ignore = "needs the lab"]
fn an_eviction_spares_a_pod_that_has_recovered_or_is_another() {
    let lab = Namespace::new("pasted-eviction");
    let name = stage_doomed_pod(&lab);
    let only_pod =
        |field: &str| lab.kubectl(&format!("get pods -l app=web -o jsonpath={{..metadata.{field}}}"));
    let uid = only_pod("uid");
    eventually("it has the step", || lab.run("cascade").steps().contains(&"recover:web"));
    let script = commands(&lab.run("cascade"), "recover:web");

    assert!(paste(&lab, &script));
    lab.wait(&format!("--for=delete pod/{name}"));
    lab.wait("--for=condition=Available deployment/web");
    assert!(paste(&lab, &script), "a Pod that is gone needs nothing");

    let [new_name, new_uid] = ["name", "uid"].map(only_pod);
    let namesake = script.replace(&name, &new_name);
    assert!(paste(&lab, &namesake) && paste(&lab, &namesake.replace(&uid, &new_uid)));
    assert_eq!(lab.get(&format!("pod {new_name}"))["metadata"]["deletionTimestamp"], Value::Null);
}

#[test]
#[ignore = "needs the lab"]
fn an_eviction_spares_a_leader_that_has_renewed_its_lease() {
    let lab = Namespace::new("pasted-lease");
    lab.build("deployment operator 'exec sleep 999'; available operator");
    let holder = lab.kubectl("get pods -o jsonpath={.items[0].metadata.name}");
    let renew_at = |second: u8| {
        lab.apply(&format!(
            "{{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {{name: leader}},
              spec: {{holderIdentity: {holder}, leaseDurationSeconds: 2, renewTime: '2020-01-01T00:00:0{second}.000000Z'}}}}"
        ));
    };
    renew_at(0);
    let script = commands(&lab.run("controllers --watch 3s --repair restart"), "lease:leader");

    renew_at(1);
    assert!(paste(&lab, &script));
    assert_eq!(lab.get(&format!("pod {holder}"))["metadata"]["deletionTimestamp"], Value::Null);

    renew_at(0);
    assert!(paste(&lab, &script));
    lab.wait(&format!("--for=delete pod/{holder}"));
}

#[test]
#[ignore = "needs the lab"]
fn a_rollback_takes_the_variables_that_it_keeps_from_the_cluster() {
    let lab = Namespace::new("pasted-variables");
    let deployment = |image: &str, more: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{progressDeadlineSeconds: 3,
              selector: {{matchLabels: {{app: web}}}}, template: {{metadata: {{labels: {{app: web}}}}, spec: {{
                terminationGracePeriodSeconds: 1, containers: [{{name: app, image: '{image}', imagePullPolicy: Never,
                  env: [{more}{{name: MOTTO, value: open sesame}}]}}]}}}}}}}}"
        )
    };
    lab.apply(&deployment("$IMAGE", ""));
    lab.wait("--for=condition=Available deployment/web");
    let good = state(&lab, "deployments");
    let bad = deployment("lab.test/absent:2", "{name: NEW_SCHEMA, value: 'on'}, ");
    lab.apply(&bad);
    let run = "controllers --repair rollback";
    eventually("it has the step", || !lab.run(run).steps().is_empty());

    let plan = lab.run(&format!("{run} --save-plan plan.json")).exits(3);
    assert!(!(lab.triage.read("plan.json") + &plan.stdout).contains("sesame"));
    assert_has!(plan.step("")["diff"], "NEW_SCHEMA");
    lab.triage.run("apply plan.json --dry-run").exits(3);
    lab.kubectl("set env deployment/web MOTTO=other");
    lab.triage.run("apply plan.json --yes").exits(5).complains("takes a masked value from it");

    lab.apply(&bad);
    assert!(paste(&lab, &commands(&plan, "")));
    assert_eq!(state(&lab, "deployments"), good);
}

#[test]
#[ignore = "needs the lab"]
fn helm_upgrades_and_rolls_back_after_a_repair_an_undo_or_a_paste() {
    let lab = Namespace::new("helm-owned");
    for role in ["old", "new"] {
        lab.kubectl(&format!("create role {role} --verb=get --resource=pods"));
    }
    lab.triage.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    lab.triage.write(
        "chart/templates/all.yaml",
        "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: room}\nspec: {hard: {pods: '{{ .Values.pods }}'}}\n---
apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: ci}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: old}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: 'user-{{ .Values.pods }}'}]\n",
    );
    let chart = lab.triage.home().join("chart");
    let upgrade =
        |pods: u32| lab.shell(&format!("helm -n $NS upgrade -i shop {} --set pods={pods}", chart.display()));
    let refuse_a_pod = |replicas: u32| {
        lab.kubectl(&format!("scale deployment web --replicas={replicas}"));
        eventually("the quota refuses", || lab.run("cascade").steps().contains(&"quota:room"));
    };
    upgrade(1);
    lab.kubectl("create deployment web --image=$IMAGE");
    refuse_a_pod(2);
    lab.repair("cascade").exits(0);
    upgrade(3);

    refuse_a_pod(4);
    assert!(paste(&lab, &commands(&lab.run("cascade"), "quota:room")));
    lab.shell("helm -n $NS rollback shop 1");
    assert_eq!(lab.get("quota room")["spec"]["hard"]["pods"], "1");

    lab.repair("rolebinding ci --role new").exits(0);
    lab.repair("undo").exits(0);
    upgrade(9);
    assert_eq!(lab.get("rolebinding ci")["subjects"][0]["name"], "user-9");
}

#[test]
fn a_patch_of_what_flux_applies_is_one_that_flux_leaves_alone() {
    let labels = json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}});
    let plan = Recording::of("cascade").patch("ResourceQuota", "bleater-quota", labels).diagnose("");
    assert_has!(commands(&plan, "quota"), "--field-manager=flux-client-side-apply");
}

#[test]
fn a_restart_waits_between_its_batches() {
    let script = commands(&Recording::of("restart").diagnose(""), "restart");
    let lines: Vec<&str> = script.lines().collect();
    assert!(lines[..lines.len() - 1].iter().all(|line| line.ends_with(" &&")), "{script}");
    assert_has!(script, "rollout status deployment/");
}
