//! `triage certs`, with certificates that really have expired. `systemctl` and `k3s` are stand-ins.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::assert_has;
use crate::support::{Namespace, Outcome, Recording, Triage, eventually, kubeconfig};

const COPY: &str = "node/etc/lifecycle/kube/config";
const TLS: &str = "node/var/lib/rancher/k3s/server/tls";

/// A node's files, in the home folder under `node`.
struct Node {
    lab: Namespace,
    triage: Triage,
    /// The API server's own certificate and key, if the node's stand in for them.
    displaced: Vec<(std::path::PathBuf, Vec<u8>)>,
}

impl Node {
    fn stage(lab: Namespace, arguments: &str, serves: bool) -> Self {
        let triage = Triage::offline();
        let path = format!("{}/node/bin:/usr/bin:/bin", triage.home().display());
        let files = ["server.key", "server.crt"].map(|name| kubeconfig().with_file_name(name));
        let displaced = files
            .into_iter()
            .filter(|_| serves)
            .map(|file| (file.clone(), std::fs::read(file).unwrap()))
            .collect();
        let node = Self { lab, triage: triage.with("PATH", path), displaced };
        node.shell(&format!(
            "mkdir node; {}; $INCIDENTS/certs/stage node {arguments}",
            if serves { "touch node/serves" } else { ":" }
        ));
        node
    }

    fn shell(&self, script: &str) -> String {
        let incidents = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/incidents");
        self.lab.shell(&format!(
            "cd {}; {}",
            self.triage.home().display(),
            script.replace("$INCIDENTS", incidents)
        ))
    }

    fn run(&self, args: &str) -> Outcome {
        let outcome = self.triage.run(&format!("certs --root node --live --warn 7d --json {args}"));
        assert!(
            !["PRIVATE KEY", "LS0tLS1", "insecure"]
                .iter()
                .any(|word| outcome.stdout.contains(word) || outcome.stderr.contains(word))
        );
        outcome
    }

    fn repair(&self, args: &str) -> Outcome {
        self.run(&format!("{args} --apply --yes --hold 0 --timeout 3m"))
    }

    /// As on a machine that has only a kubeconfig.
    fn elsewhere(&self, args: &str) -> Outcome {
        self.triage.run(&format!("certs --root nowhere --warn 7d --json --kubeconfig {COPY} {args}"))
    }

    fn calls(&self) -> Vec<String> {
        self.triage.read("node/calls").lines().map(str::to_owned).collect()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.displaced.iter().for_each(|(file, bytes)| std::fs::write(file, bytes).unwrap());
        eventually("the lab answers", || self.lab.try_kubectl("get namespace default").code == Some(0));
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_expired_server_is_restarted_before_its_agent_and_its_copies() {
    let lab = Namespace::alone("expired-server");
    let agent = Node::stage(Namespace::new("expired-agent"), "agent -1", false);
    let server = Node::stage(lab, "server -1", true);
    let cascade = || server.triage.run(&format!("cascade --kubeconfig {COPY}"));
    eventually("the API server presents it", || cascade().stderr.contains("TLS to the API server"));
    cascade().exits(1).complains("`triage certs` works without the API");

    let remote = server.elsewhere("").exits(3);
    assert_eq!(
        (remote.findings("fault"), remote.findings("symptom"), remote.steps()),
        (vec!["server"], vec!["kubeconfig:default"], vec![])
    );
    assert_has!(agent.repair("").exits(3).finding("agent")["advice"], "Servers come first");
    assert_eq!(agent.calls(), [""; 0]);

    let (stale, flag) = (server.triage.read(COPY), format!("--kubeconfig {COPY}"));
    assert_eq!(server.run(&flag).exits(3).steps(), ["server:k3s", "kubeconfig:default"]);
    server.triage.run(&format!("certs --root node {flag} --apply --yes")).exits(3).says("add --live");
    assert_eq!(server.calls(), [""; 0]);
    server.repair(&flag).exits(0);
    assert_eq!(server.calls(), ["systemctl restart k3s"]);
    server.shell(&format!("! openssl x509 -checkend 0 -in {TLS}.triage-*/etcd/client.crt; test $(stat -c %a {TLS}.triage-*) = 700"));
    let fresh = server.triage.read(COPY);
    assert_eq!(
        stale.lines().zip(fresh.lines()).filter(|(old, new)| old != new).count(),
        2,
        "only the certificate and the key"
    );
    assert_eq!(server.triage.home().join(COPY).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    server.shell(&format!("kubectl --kubeconfig {COPY} get nodes"));
    assert_eq!(server.run(&flag).exits(0).steps(), [""; 0]);
    server.triage.run("report").exits(0).says("Began to restart k3s");

    agent.repair("").exits(0);
    assert_eq!(agent.calls(), ["systemctl restart k3s-agent"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_stale_copy_is_refreshed_only_from_the_same_identity_and_cluster() {
    let node = Node::stage(Namespace::new("stale-copy"), "server -1", false);
    node.shell("$PWD/node/bin/systemctl restart k3s; ln -s $PWD/node/etc/lifecycle/kube/config link");
    node.triage.run(&format!("cascade --kubeconfig {COPY}")).exits(1).complains("`triage certs` checks it");
    let plan = node.elsewhere("").exits(3);
    assert_has!(plan.finding("kubeconfig")["evidence"], "so this is a stale copy");
    assert_eq!(plan.steps(), [""; 0]);

    let someone_else = node.elsewhere(&format!("--refresh-from {}", kubeconfig().display())).exits(3);
    assert_has!(someone_else.finding("kubeconfig")["advice"], "so it was not used");
    let refresh = "certs --root nowhere --kubeconfig link --refresh-from node/etc/rancher/k3s/k3s.yaml";
    node.triage.run(&format!("{refresh} --save-plan plan.json")).exits(3);
    assert!(!node.triage.read("plan.json").contains("LS0tLS1"));
    node.triage.run("apply plan.json --yes --hold 0").exits(0);
    node.shell(&format!("test -L link; grep -q 10.200.0.1 {COPY}; kubectl --kubeconfig {COPY} get nodes"));
    node.triage.run("apply plan.json --yes --hold 0").exits(5).complains("stale plan");
}

#[test]
#[ignore = "needs the lab"]
fn a_rotation_stops_first_and_starts_again_whatever_happens() {
    let node = Node::stage(Namespace::new("rotation"), "server 3", false);
    let healthy = node.repair("").exits(0);
    assert_eq!((healthy.findings("warning"), node.calls()), (vec!["expiring"], vec![]));

    let sequence = ["systemctl stop k3s", "k3s certificate rotate", "systemctl start k3s"];
    node.shell("touch node/rotation-fails");
    node.repair("--rotate").exits(5).complains("rotation refused");
    assert_eq!(
        (node.calls(), node.triage.read("node/state")),
        (sequence.map(String::from).into(), "active\n".into())
    );

    node.shell(&format!(
        "rm node/rotation-fails {TLS}/client-admin.crt; : >node/calls; $PWD/node/bin/k3s issue 3; sleep 1"
    ));
    node.repair("--rotate").exits(0);
    assert_eq!(node.calls(), sequence);
    assert_eq!(node.repair("--rotate").exits(0).json["findings"], json!([]));

    // As after a run that was killed between the rotation and the start.
    node.shell("$PWD/node/bin/systemctl stop k3s; $PWD/node/bin/k3s certificate rotate; sleep 1");
    assert_has!(node.repair("").exits(0).finding("server")["summary"], "a rotation removed them");
}

#[test]
#[ignore = "needs the lab"]
fn what_no_restart_repairs_gets_none() {
    let node = Node::stage(Namespace::new("no-restart"), "server 200", false);
    assert_eq!(node.run("").exits(0).json["findings"], json!([]));
    let only = |id: &str| {
        let outcome = node.repair("").exits(3);
        assert_eq!((outcome.findings("fault"), node.calls()), (vec![id], vec![]));
        outcome
    };
    node.shell(&format!(
        r#"$INCIDENTS/issue-certificate node/lab/ca old /CN=k3s -400 -35; printf '{{"data":{{"tls.crt":"%s"}}}}' $(base64 -w0 old.crt) >{TLS}/dynamic-cert.json"#
    ));
    assert_has!(only("serving:k3s").step("serving")["reason"], "Delete the Secret k3s-serving");
    node.shell(&format!("cp old.crt {TLS}/client-admin.crt; $INCIDENTS/issue-certificate self {TLS}/client-ca /CN=client-ca -3660 -10"));
    assert_has!(only("authority").finding("authority")["advice"], "rotate-ca");
    node.shell(&format!(
        "$INCIDENTS/issue-certificate node/lab/ca {TLS}/client-scheduler /CN=scheduler 40 405"
    ));
    assert_has!(only("clock").finding("clock")["evidence"], "is not valid before");

    node.shell(&format!(
        r#"$INCIDENTS/issue-certificate self rebuilt /CN=lab-ca -1 300
           sed "s|certificate-authority-data: .*|certificate-authority-data: $(base64 -w0 rebuilt.crt)|" {COPY} >rebuilt"#
    ));
    assert_eq!(
        node.triage.run("certs --root nowhere --kubeconfig rebuilt --json").findings("fault"),
        ["stranger"]
    );

    node.shell(&format!(
        r"sed 's|server: |tls-server-name: api.example.com\n    server: |' {COPY} >misnamed"
    ));
    let misnamed = node.triage.run("certs --root nowhere --kubeconfig misnamed --json").exits(3);
    assert_has!(misnamed.finding("name")["evidence"], "127.0.0.1");

    node.shell(&format!(
        r#"$INCIDENTS/issue-certificate rebuilt foreign /CN=admin -1 300
           sed "s|client-key-data: .*|client-key-data: $(base64 -w0 foreign.key)|" {COPY} >mismatched
           sed "s|client-certificate-data: .*|client-certificate-data: $(base64 -w0 foreign.crt)|" mismatched >foreign"#
    ));
    let foreign = node.triage.run("certs --root nowhere --kubeconfig foreign --json").exits(3);
    assert_has!(foreign.finding("refused")["summary"], "does not know its authority");
    let mismatched = node.triage.run("certs --root nowhere --kubeconfig mismatched --json").exits(3);
    assert_has!(mismatched.finding("refused")["summary"], "its key is not the certificate's");

    node.shell("rm -r node/var node/etc/rancher; mkdir -p node/etc/kubernetes/pki; cp old.crt node/etc/kubernetes/pki/apiserver.crt");
    assert_has!(only("server:kubeadm").finding("server")["advice"], "kubeadm certs renew all");
}

#[test]
fn a_clock_that_differs_from_the_servers_stops_every_step() {
    let mut recording = Recording::of("certs");
    let served = recording.snapshot["reads"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter_map(|read| read.pointer_mut("/answer/host/served/skew"));
    served.for_each(|skew| *skew = json!("PT9000H"));
    let plan = recording.diagnose("").exits(3);
    assert_eq!((plan.findings("fault"), plan.steps()), (vec!["clock"], vec![]));
    assert_has!(plan.finding("clock")["evidence"], "375d ahead of");
}

#[test]
fn other_folders_and_names_give_the_same_plan() {
    let moved = Recording::of("certs")
        .replace("/var/lib/rancher/k3s", "/srv/cluster")
        .replace("system:admin", "root");
    let steps = |outcome: Outcome| outcome.exits(3).json["steps"].to_string();
    assert_eq!(
        steps(moved.diagnose("--data-dir /srv/cluster")),
        steps(Recording::of("certs").diagnose("")).replace("/var/lib/rancher/k3s", "/srv/cluster")
    );
}

#[test]
fn nothing_to_read_is_not_healthy() {
    let triage = Triage::offline();
    triage.run("certs --root .").exits(4).says("find a certificate");
    triage.run("certs --root . --kubeconfig absent").exits(1).complains("there is no file");
    triage.run("certs --root . --data-dir absent").exits(1).complains("has no certificate");
    triage.run("certs --root . --warn soon").exits(2);
    triage.write("config", "users:\n- user: {client-key-data: planted-key}\n bad: [");
    assert!(
        !triage
            .run("certs --root . --kubeconfig config")
            .exits(4)
            .says("not valid YAML")
            .stdout
            .contains("planted-key")
    );
}

/// A copied tree under `node`. `issue PATH DAYS` writes a certificate that ends in so many days, and `conf NAME DAYS`
/// a kubeconfig of kubeadm.
fn copied_tree(script: &str) -> Outcome {
    let triage = Triage::offline();
    let script = format!(
        r#"certificate={}/tests/incidents/issue-certificate
           $certificate self ca /CN=ca -500 3000
           issue() {{ $certificate ca leaf /CN=leaf -400 $2; install -D leaf.crt node/$1; }}
           conf() {{
             issue client.crt $2
             echo "{{contexts: [{{name: c, context: {{user: u}}}}], users: [{{name: u, user: {{client-certificate-data: $(base64 -w0 leaf.crt), client-key-data: a2V5}}}}]}}" >node/etc/kubernetes/$1
           }}
           {script}"#,
        env!("CARGO_MANIFEST_DIR")
    );
    let staged = std::process::Command::new("bash")
        .args(["-ec", &script])
        .current_dir(triage.home())
        .output()
        .unwrap();
    assert!(staged.status.success(), "{}", String::from_utf8_lossy(&staged.stderr));
    triage.run("certs --root node --json")
}

#[test]
fn a_kubeadm_nodes_kubeconfigs_and_kubelet_are_judged() {
    let node = |scheduler: i32, kubelet: i32| {
        copied_tree(&format!(
            "issue etc/kubernetes/pki/apiserver.crt 200; conf scheduler.conf {scheduler}
             pki=var/lib/kubelet/pki; issue $pki/kubelet-client-1.pem -90; issue $pki/kubelet-client-2.pem {kubelet}
             ln -s /$pki/kubelet-client-2.pem node/$pki/kubelet-client-current.pem"
        ))
    };
    assert_eq!(node(200, 200).exits(0).json["findings"], json!([]));
    let expired = node(-1, -1).exits(3);
    assert_eq!(expired.findings("fault"), ["server:kubeadm", "kubelet:kubeadm"]);
    assert_has!(expired.finding("server")["evidence"], "scheduler.conf");
    assert_has!(expired.finding("kubelet")["evidence"], "kubelet-client-current.pem");

    let embedded = copied_tree("issue etc/kubernetes/pki/apiserver.crt 200; conf kubelet.conf -1");
    assert_eq!(embedded.exits(3).findings("fault"), ["kubelet:kubeadm"]);
    let beside_a_fresh_one = copied_tree(
        "issue etc/kubernetes/pki/ca.crt 200; issue var/lib/kubelet/pki/kubelet-client-current.pem 200; conf kubelet.conf -1",
    );
    assert_has!(beside_a_fresh_one.exits(3).finding("kubelet")["evidence"], "kubelet.conf");
}

#[test]
fn what_k3s_no_longer_uses_counts_only_under_agent() {
    let node = |folder: &str| {
        copied_tree(&format!(
            "k3s=var/lib/rancher/k3s; issue $k3s/server/tls/client-admin.crt 200
             issue $k3s/{folder}/client-kube-proxy.crt -9; issue $k3s/{folder}/client-k3s-controller.crt -9"
        ))
    };
    assert_eq!(node("server/tls").exits(0).json["findings"], json!([]));
    assert_eq!(node("agent").exits(3).findings("fault"), ["server:k3s"]);
}
