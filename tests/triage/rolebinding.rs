use serde_json::json;

use crate::assert_has;
use crate::cascade::rbac::stage_refusal;
use crate::support::{Namespace, Recording, Webhook, eventually};

fn staged(namespace: &str) -> Namespace {
    let lab = Namespace::new(namespace);
    lab.stage("rolebinding", "ci");
    lab
}

/// linkerd/linkerd2#2957: the same name and another roleRef, which apply refuses with a 422.
#[test]
#[ignore = "needs the lab"]
fn a_binding_is_recreated_whole_with_no_gap_in_access() {
    let lab = staged("rebind");
    let before = lab.get("rolebinding ci");
    let plan = lab.run("rolebinding ci --role ci-v2").exits(3);
    assert_eq!(
        plan.json["details"],
        json!({"gained": "patch deployments.apps", "lost": "delete deployments.apps"})
    );
    assert_has!(plan.step("rebind")["notes"], "Group release-managers each LOSE: delete deployments.apps");
    assert_eq!(lab.writes(), [""; 0]);
    let recorded =
        Recording::of("rolebinding").diagnose("deployer --role deployer-v2").json["steps"].to_string();
    assert_eq!(
        recorded.replace("deployer", "ci").replace("releases", "rebind"),
        plan.json["steps"].to_string(),
        "other names, the same plan"
    );

    lab.repair("rolebinding ci --role ci-v2").exits(0);
    let bridge = "rolebindings ci-triage-bridge";
    assert_eq!(
        lab.writes(),
        [
            &format!("create {bridge}"),
            "delete rolebindings ci",
            "create rolebindings ci",
            &format!("delete {bridge}")
        ]
    );
    let after = lab.get("rolebinding ci");
    for kept in ["/subjects", "/metadata/labels", "/metadata/annotations", "/metadata/ownerReferences"] {
        assert_eq!(after.pointer(kept).unwrap(), before.pointer(kept).unwrap());
    }
    let may = |verb: &str| {
        lab.try_kubectl(&format!("auth can-i {verb} deployments --as kim --as-group release-managers")).code
            == Some(0)
    };
    assert!(may("patch") && !may("delete"));
    assert_has!(
        lab.assert_nothing_to_do("rolebinding ci --role ci-v2").left_alone("ci"),
        "already points to"
    );
    assert_eq!(lab.assert_nothing_to_do("rolebinding").json["findings"], json!([]));
}

#[test]
#[ignore = "needs the lab"]
fn what_the_operator_lacks_is_named_before_anything_is_deleted() {
    let lab = staged("no-bind");
    lab.kubectl("create role kim --verb=get,list,create,delete --resource=rolebindings,roles");
    lab.kubectl("create rolebinding kim --role=kim --user=kim");
    let command = "rolebinding ci --role ci-v2 --as kim --as-group release-managers";
    let refused = lab.repair(command).exits(3);
    assert_eq!(
        refused.finding("obstacle")["evidence"],
        json!(["you may not bind Role ci-v2, and do not hold: patch deployments.apps"])
    );
    assert_eq!(lab.writes(), [""; 0]);

    lab.kubectl("create role binder --verb=bind --resource=roles --resource-name=ci-v2");
    lab.kubectl("create rolebinding binder --role=binder --user=kim");
    assert_has!(lab.repair(command).exits(0).step("rebind")["notes"], "cannot be verified");
    assert_eq!(lab.get("rolebinding ci")["roleRef"]["name"], "ci-v2");
}

#[test]
#[ignore = "needs the lab"]
fn an_operator_can_give_up_the_very_binding_that_lets_them_do_it() {
    let lab = Namespace::new("own-binding");
    lab.kubectl("create role owner --verb='*' --resource='*.*'");
    lab.kubectl("create rolebinding kim --role=owner --user=kim");
    lab.kubectl("create role reader --verb=get --resource=pods");
    // Afterwards kim may not read bindings, so the second diagnosis is blind.
    assert_eq!(
        lab.repair("rolebinding kim --role reader --as kim").exits(4).steps_that_are("applied"),
        ["rebind:kim"]
    );
    assert_eq!(lab.kubectl("get rolebindings -o jsonpath={.items[*].roleRef.name}"), "reader");
}

#[test]
#[ignore = "needs the lab"]
fn a_webhook_that_rewrites_role_ref_is_named() {
    let lab = staged("rewritten");
    let _webhook = Webhook::rewriting(&lab, "CREATE", "rolebindings", "/roleRef/name", "ci-v1");
    eventually("it is called", || {
        lab.kubectl("create rolebinding x --role=ci-v2 --dry-run=server -o yaml").contains("ci-v1")
    });
    let outcome = lab.repair("rolebinding ci --role ci-v2").exits(3);
    assert_has!(
        outcome.finding("obstacle")["summary"],
        "guard.example.com in MutatingWebhookConfiguration rewritten"
    );
    assert_has!(outcome.finding("obstacle")["evidence"], "rewritten to Role ci-v1");
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_role_binding_is_rebound_but_never_mistaken_for_its_namesake() {
    let (lab, other) = (Namespace::new("cluster-wide"), Namespace::new("namesake"));
    lab.kubectl("create clusterrole node-reader --verb=get --resource=nodes");
    lab.kubectl("create clusterrolebinding auditor --clusterrole=view --user=auditor");
    assert_eq!(
        lab.run("rolebinding auditor --cluster-role node-reader").exits(3).step("rebind")["object"]["kind"],
        "ClusterRoleBinding"
    );
    other.kubectl("create rolebinding auditor --clusterrole=view --user=auditor");
    lab.run("rolebinding auditor --cluster-role node-reader")
        .exits(1)
        .complains("no RoleBinding auditor in namespace cluster-wide");
    lab.run("rolebinding clusterrolebinding/auditor --role x").exits(2).complains("--cluster-role");
    lab.run("rolebinding clusterrolebinding/auditor --cluster-role node-raeder")
        .exits(1)
        .complains("Did you mean node-reader?");

    lab.repair("rolebinding clusterrolebinding/auditor --cluster-role node-reader").exits(0);
    lab.kubectl("auth can-i get nodes --as auditor");
    assert!(!lab.has("clusterrolebinding auditor-triage-bridge"));
}

#[test]
#[ignore = "needs the lab"]
fn without_a_name_it_lists_missing_and_weak_roles_and_leftover_bridges() {
    let lab = Namespace::new("survey");
    stage_refusal(&lab);
    lab.kubectl("create rolebinding dangling --role=storng --user=kim");
    lab.kubectl("create rolebinding dangling-triage-bridge --role=strong --user=kim");
    lab.kubectl("annotate rolebinding dangling-triage-bridge triage/bridges=dangling");
    let plan = lab.run("rolebinding").exits(3);
    assert_eq!(
        (plan.findings("fault"), plan.findings("warning")),
        (vec!["bridge:dangling-triage-bridge", "rbac:app"], vec!["missing-role:dangling"])
    );
    assert_has!(
        plan.finding("missing-role")["advice"],
        "triage rolebinding rolebinding/dangling -n survey --role strong"
    );
    assert_has!(
        lab.triage.run("rolebinding -A --json").exits(3).json["findings"],
        "RoleBinding dangling points to Role storng"
    );

    lab.repair("rolebinding").exits(0);
    lab.repair("rolebinding dangling --role strong").exits(0);
    assert_eq!(lab.assert_nothing_to_do("rolebinding").json["findings"], json!([]));
    lab.assert_scan_finds_nothing();
}

#[test]
#[ignore = "needs the lab"]
fn a_refusal_is_found_above_thousands_of_other_lines() {
    let lab = Namespace::new("busy-log");
    let refusal = r#"User "system:serviceaccount:busy-log:default" cannot list resource "pods" in API group "" in the namespace "busy-log""#;
    lab.build(&format!(
        "k create configmap start --from-literal=LINE='{refusal}'
         deployment web 'echo $LINE; seq 3000; echo done; exec sleep 999' 'envFrom: [{{configMapRef: {{name: start}}}}],'
         logged web done"
    ));
    assert_eq!(lab.run("rolebinding").exits(3).findings("fault"), ["rbac:default"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_binding_with_a_finalizer_is_not_deleted_and_rights_that_it_cannot_grant_are_not_claimed() {
    let lab = staged("held-binding");
    lab.kubectl("create clusterrole $NS --verb=get --resource=nodes,pods");
    assert_eq!(lab.run("rolebinding ci --cluster-role $NS").json["details"]["gained"], "get pods");
    lab.kubectl(r#"patch rolebinding ci -p '{"metadata": {"finalizers": ["example.com/hold"]}}'"#);
    assert_has!(
        lab.repair("rolebinding ci --role ci-v2").exits(3).finding("obstacle")["evidence"],
        "would wait on example.com/hold"
    );
    assert_eq!(lab.writes(), [""; 0]);
}

#[test]
#[ignore = "needs the lab"]
fn a_binding_that_names_the_wrong_account_is_corrected_once_the_operator_says_so() {
    let lab = Namespace::new("wrong-subject");
    stage_refusal(&lab);
    lab.kubectl("create rolebinding shipped --role=strong --serviceaccount=$NS:app-manager");
    let open = lab.repair("rolebinding").exits(3);
    assert_has!(open.finding("rbac")["evidence"], "RoleBinding shipped would allow list configmaps");
    assert_eq!(lab.writes(), [""; 0]);

    lab.run("rolebinding --answer rbac:app=other").exits(2).complains("Choose one of: strong, subject");
    lab.run("rolebinding --answer rbac:typo=subject").exits(2).complains("Its steps are: rbac:app");
    lab.repair("rolebinding --answer rbac:app=subject").exits(0);
    assert_eq!(lab.writes(), ["patch rolebindings shipped"]);
    lab.kubectl("get configmaps --as system:serviceaccount:$NS:app");
}
