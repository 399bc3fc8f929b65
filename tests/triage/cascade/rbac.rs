use serde_json::{Value, json};

use super::checks;
use crate::assert_has;
use crate::support::{Namespace, Recording};

fn role(resources: &[&str], verbs: &[&str]) -> Value {
    json!({"rules": [{"apiGroups": ["", "batch"], "resources": resources, "verbs": verbs}]})
}

#[test]
fn every_subjects_gain_is_shown() {
    let notes = Recording::of("cascade").diagnose("").step("rbac")["notes"].clone();
    let gain =
        "ServiceAccount migration-runner, Group db-admins each gain: patch configmaps; create jobs.batch.";
    assert_eq!(notes, json!([gain]));
}

#[test]
fn several_roles_that_would_do_are_an_open_decision() {
    let recording = Recording::of("cascade").add("Role", "everything", role(&["*"], &["*"]));
    let plan = recording.diagnose("");
    assert_eq!(plan.step("rbac")["decision"]["options"].as_array().unwrap().len(), 2);
    assert_eq!(plan.step("rbac")["command"], "");
    assert_has!(recording.diagnose("--role everything").step("rbac")["notes"], "far-reaching");
    recording
        .diagnose("--role typo")
        .exits(2)
        .complains("Choose one of: migration-runner-role-v2, everything");
}

#[test]
fn a_role_that_drops_rights_is_never_picked_for_the_operator() {
    let without = Recording::of("cascade").remove("Role", "migration-runner-role-v2");
    assert_eq!(without.diagnose("").step("rbac")["outcome"], "manual");
    let plan = without.add("Role", "narrow", role(&["configmaps"], &["patch"])).diagnose("");
    assert_has!(plan.step("rbac")["decision"]["options"][0]["label"], "LOSES get/list/watch configmaps");
}

#[test]
fn a_wildcard_role_is_never_picked_for_the_operator() {
    let recording = Recording::of("cascade").remove("Role", "migration-runner-role-v2").add(
        "Role",
        "all",
        role(&["*"], &["*"]),
    );
    assert_eq!(recording.diagnose("").step("rbac")["decision"]["options"][0]["value"], "all");
}

#[test]
fn a_refusal_that_a_running_job_logs_is_a_fault() {
    let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": []}});
    let job = json!({"status": {"conditions": []}});
    let plan = Recording::of("cascade")
        .patch("Pod", "migration-preflight", running)
        .patch("Job", "migration-preflight", job)
        .diagnose("");
    assert_eq!(plan.finding("rbac")["severity"], "fault");
}

#[test]
fn a_refusal_that_no_longer_holds_is_history() {
    let plan = Recording::of("cascade").answer("migration-runner\"", json!({"allowed": true})).diagnose("");
    assert!(!checks(&plan).contains(&"rbac"));
    assert_has!(plan.left_alone("migration-preflight"), "history");
}

#[test]
fn a_log_that_quotes_another_accounts_refusal_grants_nothing() {
    let spec = json!({"spec": {"template": {"spec": {"serviceAccountName": "default"}}}});
    let plan = Recording::of("cascade").patch("Job", "migration-preflight", spec).diagnose("");
    assert!(!checks(&plan).contains(&"rbac"));
}

/// A refusal, and a Deployment `web` whose Pod logs it and never recovers, though a new one would. Returns its name.
pub fn stage_doomed_pod(lab: &Namespace) -> String {
    stage_refusal(lab);
    lab.apply(
        r#"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
            template: {metadata: {labels: {app: web}}, spec: {serviceAccountName: app, terminationGracePeriodSeconds: 1,
              containers: [{name: app, image: '$IMAGE'}],
              initContainers: [{name: check, image: '$IMAGE', envFrom: [{configMapRef: {name: doomed, optional: true}}],
                command: [sh, -c, 'test "${POD:-$HOSTNAME}" != "$HOSTNAME" || { echo "configmaps is forbidden: User \"system:serviceaccount:$NS:app\" cannot list resource \"configmaps\" in API group \"\" in the namespace \"$NS\""; exit 1; }']}]}}}}"#,
    );
    lab.wait("--for=create pod -l app=web");
    lab.wait("--for=jsonpath={.status.initContainerStatuses[0].lastState.terminated} pod -l app=web");
    let pod = lab.kubectl("get pods -l app=web -o jsonpath={.items[0].metadata.name}");
    lab.kubectl(&format!("create configmap doomed --from-literal=POD={pod}"));
    pod
}

/// A binding to a weak Role, a better Role, and a Job that has failed for the refusal.
pub fn stage_refusal(lab: &Namespace) {
    lab.kubectl("create serviceaccount app");
    lab.kubectl("create role weak --verb=get --resource=configmaps");
    lab.kubectl("create role strong --verb=get,list --resource=configmaps");
    lab.kubectl("create rolebinding app --role=weak --serviceaccount=$NS:app");
    let refusal = lab.try_kubectl("get configmaps --as system:serviceaccount:$NS:app").exits(1).stderr;
    let container =
        json!({"name": "app", "image": "$IMAGE", "command": ["sh", "-c", "echo \"$0\"; exit 1", refusal]});
    let pod = json!({"serviceAccountName": "app", "restartPolicy": "Never", "containers": [container]});
    let spec = json!({"backoffLimit": 0, "template": {"spec": pod}});
    lab.apply(
        &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "refused"}, "spec": spec})
            .to_string(),
    );
    lab.wait("--for=condition=Failed job/refused");
}

#[test]
#[ignore = "needs the lab"]
fn a_refusal_is_repaired_but_not_by_someone_who_could_only_delete() {
    let lab = Namespace::new("rbac-event");
    stage_refusal(&lab);
    let before = lab.uid("rolebinding app");
    lab.kubectl("create role kim --verb=get,list,create,delete --resource=namespaces,rolebindings,roles,events,pods,pods/log,jobs,deployments,replicasets,statefulsets,daemonsets,replicationcontrollers,localsubjectaccessreviews");
    lab.kubectl("create rolebinding kim --role=kim --user=kim");
    let refused = lab.repair("cascade --as kim").exits(5);
    assert_has!(refused.step("rbac")["reason"], "not currently held");
    assert_eq!(lab.uid("rolebinding app"), before);
    assert_eq!(lab.writes(), [""; 0]);

    lab.repair("cascade").exits(0);
    let bridge = "rolebindings app-triage-bridge";
    assert_eq!(
        lab.writes(),
        [
            &format!("create {bridge}"),
            "delete rolebindings app",
            "create rolebindings app",
            &format!("delete {bridge}")
        ]
    );
    lab.kubectl("get configmaps --as system:serviceaccount:$NS:app");
    lab.assert_nothing_to_do("cascade");
}
