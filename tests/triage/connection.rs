//! Clusters that cannot be reached or read.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{Namespace, Triage, eventually, kubectl};

pub fn with_kubeconfig(cluster: Value, user: Value) -> Triage {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "prod",
        "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": user}],
        "contexts": [{"name": "prod", "context": {"cluster": "c", "user": "u"}}],
    });
    let triage = Triage::offline();
    triage.write("config", config.to_string());
    triage
}

fn at(listener: &TcpListener) -> Value {
    json!({"server": format!("https://{}", listener.local_addr().unwrap()), "insecure-skip-tls-verify": true})
}

#[test]
fn a_server_that_refuses_or_never_answers_is_exit_1() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let triage = with_kubeconfig(at(&listener), json!({}));
    let silent = triage
        .run("cascade --kubeconfig config --request-timeout 3s --json")
        .exits(1)
        .complains("no reply within 3s")
        .complains("--request-timeout");
    assert_eq!(
        (&silent.json["error"]["kind"], &silent.json["target"]["context"]),
        (&json!("cannot-run"), &json!("prod"))
    );
    // A port that is set free may be taken by another test. Nothing can listen on port 0.
    let closed = with_kubeconfig(
        json!({"server": "https://127.0.0.1:0", "insecure-skip-tls-verify": true}),
        json!({}),
    );
    closed
        .run("cascade --kubeconfig config")
        .exits(1)
        .complains("cannot reach the API server https://127.0.0.1")
        .complains("Connection refused");
}

#[test]
fn a_credential_plugin_that_fails_or_hangs_is_exit_1() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for (script, timeout, words) in [
        ("exit 1", "30s", "cannot load the credentials of context prod"),
        ("exec sleep 2 2>&-", "300ms", "no answer within 300ms"),
    ] {
        let plugin = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]}});
        let outcome = with_kubeconfig(at(&listener), plugin)
            .run(&format!("cascade --kubeconfig config --request-timeout {timeout}"));
        outcome.exits(1).complains(words).complains("Log in again");
    }
}

#[test]
fn a_missing_or_broken_kubeconfig_is_named_without_being_quoted() {
    Triage::offline().run("cascade").exits(1).complains("no usable kubeconfig").complains("triage demo");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let triage = with_kubeconfig(at(&listener), json!({}));
    triage
        .run("cascade --kubeconfig config --context prdo")
        .exits(1)
        .complains("Did you mean --context prod?");
    triage.write("config", "users:\n- user: {client-key-data: c2VjcmV0LWtleQ, [\n");
    assert!(!triage.run("cascade --kubeconfig config").exits(1).stderr.contains("c2VjcmV0LWtleQ"));
}

#[test]
#[ignore = "needs the lab"]
fn an_expired_certificate_or_a_dead_token_is_exit_1() {
    let lab = Namespace::new("expired");
    let cluster = serde_json::from_str::<Value>(&kubectl("config view --raw -o json")).unwrap()["clusters"]
        [0]["cluster"]
        .clone();
    let folder = lab.triage.home().display();
    lab.shell(&format!(
        "cd {folder}; openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /O=system:masters/CN=late -keyout key -out request
         touch index; printf '[ca]\\ndefault_ca=c\\n[c]\\ndatabase=index\\nnew_certs_dir=.\\nrand_serial=yes\\ndefault_md=sha256\\npolicy=p\\nx509_extensions=x\\n[p]\\nO=optional\\nCN=optional\\n[x]\\nbasicConstraints=CA:FALSE\\n' >conf
         openssl ca -batch -notext -config conf -cert $LAB_STATE/ca.crt -keyfile $LAB_STATE/ca.key -startdate 20200101000000Z -enddate 20200102000000Z -in request -out certificate"
    ));
    let certificate =
        json!({"client-certificate": format!("{folder}/certificate"), "client-key": format!("{folder}/key")});
    for user in [certificate, json!({"token": "no-longer-valid"})] {
        let outcome = with_kubeconfig(cluster.clone(), user).run("cascade -n expired --kubeconfig config");
        outcome.exits(1).complains("rejected the credentials of context prod; they may have expired");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_version_1_certificate_works_from_a_file_or_a_plugin() {
    let lab = Namespace::new("old-certificate");
    let own: Value = serde_json::from_str(&kubectl("config view --raw -o json")).unwrap();
    let folder = lab.triage.home().display();
    let text = lab.shell(&format!(
        "cd {folder}; openssl req -new -newkey rsa:2048 -nodes -subj /O=system:masters/CN=old -keyout key -out request
         openssl genrsa -out other 2048
         touch index; printf '[ca]\\ndefault_ca=c\\n[c]\\ndatabase=index\\nnew_certs_dir=.\\nrand_serial=yes\\ndefault_md=sha256\\npolicy=p\\n[p]\\nO=optional\\nCN=optional\\n' >conf
         openssl ca -batch -notext -config conf -cert $LAB_STATE/ca.crt -keyfile $LAB_STATE/ca.key -days 1 -in request -out certificate
         openssl x509 -noout -text -in certificate"
    ));
    assert_has!(text, "Version: 1 ");
    let run = |user: Value| {
        with_kubeconfig(own["clusters"][0]["cluster"].clone(), user)
            .run("pdb -n old-certificate --kubeconfig config")
    };
    let files = |key| json!({"client-certificate": format!("{folder}/certificate"), "client-key": format!("{folder}/{key}")});
    run(files("key")).exits(0);
    run(files("other")).exits(1).complains("its key is not the certificate's");

    let status = json!({"clientCertificateData": lab.triage.read("certificate"), "clientKeyData": lab.triage.read("key")});
    lab.triage.write("credential", json!({"kind": "ExecCredential", "status": status}).to_string());
    run(json!({"exec": {"command": "cat", "args": [format!("{folder}/credential")]}})).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_mistyped_namespace_gets_the_near_match() {
    Triage::on_lab()
        .run("cascade -n kube-sytsem")
        .exits(1)
        .complains("no namespace kube-sytsem")
        .complains("Did you mean -n kube-system?");
}

#[test]
#[ignore = "needs the lab"]
fn a_user_with_few_rights_is_told_what_was_not_seen() {
    let lab = Namespace::new("few-rights");
    lab.kubectl("create role pods --verb=list --resource=pods");
    lab.kubectl("create rolebinding pods --role=pods --user=intern");
    let blind = lab.run("cascade --as intern").exits(4);
    assert!(
        blind.blind_spots().contains(&"list resourcequotas in few-rights")
            && !blind.blind_spots().contains(&"list pods in few-rights")
    );
    assert_eq!(blind.json["blind_spots"][0]["reason"], "forbidden for intern");
    assert_has!(lab.triage.run("cascade -n few-rights --as intern").stdout, "That does not make it healthy");

    lab.kubectl("run broken --image=lab.test/absent:1 --image-pull-policy=Never");
    lab.wait_for_event("ErrImageNeverPull");
    crate::support::eventually("the Pod's status shows it", || {
        lab.run("cascade --as intern").code == Some(3)
    });
}

/// An HTTP proxy that tunnels to the lab whatever it is asked for, and the requests that it has had.
fn tunnel() -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, asked) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (address, log) = (listener.local_addr().unwrap().to_string(), asked.clone());
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut reader = BufReader::new(client.try_clone().unwrap());
            let head = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            log.lock().unwrap().extend(Vec::from_iter(head).into_iter().take(1));
            let mut server = TcpStream::connect("127.0.0.1:6443").unwrap();
            let mut outward = server.try_clone().unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            std::thread::spawn(move || {
                std::io::copy(&mut reader, &mut outward).and_then(|_| outward.shutdown(Shutdown::Both))
            });
            std::thread::spawn(move || std::io::copy(&mut server, &mut client));
        }
    });
    (address, asked)
}

#[test]
#[ignore = "needs the lab"]
fn credential_plugins_lists_and_proxies_work_as_in_kubectl() {
    let lab = Namespace::new("as-kubectl");
    lab.kubectl("create rolebinding view --clusterrole=view --serviceaccount=$NS:default");
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential",
        "status": {"token": lab.kubectl("create token default").trim(), "expirationTimestamp": "2999-01-01T00:00:00Z"}});
    let own: Value = serde_json::from_str(&kubectl("config view --raw -o json")).unwrap();
    let (proxy, asked) = tunnel();
    let url = format!("http://{proxy}");
    // The second address is the lab's node, which is not loopback.
    for (host, in_file, in_environment, exempt, is_proxied) in [
        ("127.0.0.1", None, &*url, "", false),
        ("10.200.0.1", None, &url, "", true),
        ("10.200.0.1", None, &proxy, "", true),
        ("10.200.0.1", None, &url, "localhost, ::1,*.example.com,.svc,10.0.0.0/8", false),
        ("10.200.0.1", Some(&url), "", "*", true),
    ] {
        let triage = Triage::offline()
            .with("PATH", std::env::var("PATH").unwrap())
            .with("KUBECONFIG", "kube/first::absent:kube/second".into())
            .with("HTTPS_PROXY", in_environment.into())
            .with("NO_PROXY", exempt.into());
        let mut cluster = own["clusters"][0]["cluster"].clone();
        (cluster["server"], cluster["proxy-url"]) = (json!(format!("https://{host}:6443")), json!(in_file));
        let plugin = json!({"apiVersion": credential["apiVersion"], "command": "./login", "args": ["get-token"], "env": [{"name": "PROFILE", "value": "prod"}]});
        triage.write(
            "kube/login",
            format!("#!/bin/sh\n[ \"$1 $PROFILE\" = 'get-token prod' ] && echo '{credential}'"),
        );
        triage.shell("chmod +x kube/login");
        triage.write("kube/first", json!({"current-context": "eks", "contexts": [{"name": "eks", "context": {"cluster": "c", "user": "u", "namespace": lab.name}}]}).to_string());
        triage.write("kube/second", json!({"current-context": "other", "clusters": [{"name": "c", "cluster": cluster}], "users": [{"name": "u", "user": {"exec": plugin}}]}).to_string());

        let was_asked = || !std::mem::take(&mut *asked.lock().unwrap()).is_empty();
        eventually("kubectl gets in", || triage.try_shell("kubectl get pdb").code == Some(0));
        let by_kubectl = was_asked();
        let report = triage.run("pdb -n as-kubectl --json").exits(0);
        assert_eq!(
            (by_kubectl, was_asked(), &report.json["target"]["context"]),
            (is_proxied, is_proxied, &json!("eks")),
            "{host} {in_environment} {exempt}"
        );
    }
}

#[test]
fn a_list_whose_token_expires_is_started_again() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let triage = with_kubeconfig(json!({"server": format!("http://{}", server.server_addr())}), json!({}));
    std::thread::spawn(move || {
        let pod = |name: &str| json!({"metadata": {"name": name, "namespace": "a", "annotations": {"karpenter.sh/do-not-disrupt": "true"}}});
        let mut has_expired = false;
        for request in server.incoming_requests() {
            let (code, reply) =
                match (request.url().starts_with("/api/v1/pods"), request.url().contains("continue=")) {
                    (true, false) => {
                        (200, json!({"metadata": {"continue": "next"}, "items": [pod("first")]}))
                    }
                    (true, true) if !std::mem::replace(&mut has_expired, true) => {
                        (410, json!({"kind": "Status", "reason": "Expired"}))
                    }
                    (true, true) => (200, json!({"items": [pod("second")]})),
                    (false, _) => (200, json!({"items": []})),
                };
            let _ =
                request.respond(tiny_http::Response::from_string(reply.to_string()).with_status_code(code));
        }
    });
    triage.run("do-not-disrupt --kubeconfig config").exits(3).says("2 of 2 Pods");
}
