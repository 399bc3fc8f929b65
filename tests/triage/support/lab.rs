//! The lab cluster, which `tests/run` starts. Each test has a namespace of its own.

use std::cell::RefCell;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::rc::{Rc, Weak};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Outcome, Triage};

fn state() -> PathBuf {
    std::env::var_os("LAB_STATE").expect("this test needs the lab: run it with tests/run").into()
}

/// The lab's own kubeconfig, never the ambient one.
pub fn kubeconfig() -> PathBuf {
    state().join("kubeconfig")
}

/// A program with the lab's credentials, and no home folder but the lab's.
pub(super) fn on_lab(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", kubeconfig()).env("HOME", state());
    command.env(
        "WEBHOOK",
        std::path::Path::new(env!("CARGO_BIN_EXE_triage")).with_file_name("examples/webhook"),
    );
    command
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap().into_owned()
}

fn feed(mut command: Command, input: &str) -> Outcome {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

fn try_kubectl(args: &str, input: &str) -> Outcome {
    let mut command = on_lab("kubectl");
    command.args(shlex::split(args).unwrap());
    feed(command, input)
}

#[track_caller]
pub fn kubectl(args: &str) -> String {
    try_kubectl(args, "").exits(0).stdout
}

/// How much of the audit log is from before this test, and so perhaps from an earlier attempt at it.
static LOGGED_BEFORE: LazyLock<u64> = LazyLock::new(|| state().join("audit.jsonl").metadata().unwrap().len());

/// Every request that the API server has logged since the test made its first namespace.
pub fn audit_log() -> Vec<Value> {
    let mut log = File::open(state().join("audit.jsonl")).unwrap();
    log.seek(SeekFrom::Start(*LOGGED_BEFORE)).unwrap();
    let text = std::io::read_to_string(log).unwrap();
    text.lines()
        .filter(|line| line.contains("triage/"))
        .filter_map(|line| serde_json::from_str(line).ok())
        .collect()
}

/// Waits for the cluster to get somewhere. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(240);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(700));
    }
}

/// A process group that a test has started.
pub struct Background(pub std::process::Child);

impl Drop for Background {
    fn drop(&mut self) {
        Command::new("kill").args(["-KILL", "--", &format!("-{}", self.0.id())]).output().unwrap();
        self.0.wait().unwrap();
    }
}

pub struct Namespace {
    pub name: String,
    pub triage: Triage,
    _turn: Rc<File>,
}

fn lock_file(name: &str) -> File {
    File::create(state().join(format!("{name}.lock"))).unwrap()
}

/// Keeps out every other test that asks for this name, until the result is dropped. Each test is a process.
pub fn exclusive(name: &str) -> File {
    let file = lock_file(name);
    file.lock().unwrap();
    file
}

/// Tests share the cluster, except those that break it for everyone. A test's turn lasts as long as any of its
/// namespaces.
fn turn(alone: bool) -> Rc<File> {
    thread_local!(static HELD: RefCell<Weak<File>> = const { RefCell::new(Weak::new()) });
    if let Some(turn) = HELD.with_borrow(Weak::upgrade) {
        return turn;
    }
    // The kernel lets new sharers pass one who waits for the whole lock, so all of them queue here first.
    let _queue = exclusive("queue");
    let cluster = lock_file("cluster");
    if alone { cluster.lock() } else { cluster.lock_shared() }.unwrap();
    let turn = Rc::new(cluster);
    HELD.set(Rc::downgrade(&turn));
    turn
}

impl Namespace {
    /// For a test that must have the cluster to itself. Name it in `.config/nextest.toml` too.
    pub fn alone(name: &str) -> Self {
        let _turn = turn(true);
        Self::new(name)
    }

    pub fn new(name: &str) -> Self {
        let _turn = turn(false);
        LazyLock::force(&LOGGED_BEFORE);
        if std::env::var("NEXTEST_ATTEMPT").is_ok_and(|attempt| attempt != "1") {
            // The attempt that failed has left these, and a staged hook Job has a finalizer that nothing removes.
            let release = r#"--type=merge -p '{"metadata":{"finalizers":null}}'"#;
            for job in kubectl(&format!("-n {name} get jobs -o name")).lines() {
                try_kubectl(&format!("-n {name} patch {job} {release}"), "");
            }
            kubectl(&format!("delete namespace {name} {name}-system --ignore-not-found --timeout=120s"));
        }
        let manifests = include_str!("../../incidents/bleater/before.yaml");
        let default_class = manifests.split("---").find(|part| part.contains("kind: StorageClass")).unwrap();
        try_kubectl("apply --server-side -f -", default_class).exits(0);
        kubectl(&format!("create namespace {name}"));
        let namespace = Self { name: name.to_owned(), triage: Triage::on_lab(), _turn };
        namespace.wait("--for=create serviceaccount/default");
        namespace
    }

    /// `$NS` stands for the namespace, and `$IMAGE` for the lab's one image.
    fn fill(&self, text: &str) -> String {
        text.replace("$NS", &self.name).replace("$IMAGE", "lab.test/busybox:1")
    }

    pub fn try_kubectl(&self, args: &str) -> Outcome {
        try_kubectl(&format!("-n {} {}", self.name, self.fill(args)), "")
    }

    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        self.try_kubectl(args).exits(0).stdout
    }

    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        try_kubectl(&format!("-n {} apply -f -", self.name), &self.fill(yaml)).exits(0);
    }

    /// Stages an incident from `tests/incidents` here.
    #[track_caller]
    pub fn stage(&self, incident: &str, arguments: &str) {
        self.shell(&format!(
            "{}/tests/incidents/{incident}/stage $NS {arguments}",
            quote(env!("CARGO_MANIFEST_DIR"))
        ));
    }

    /// Runs lines of shell, as someone who pastes them would.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        let mut bash = on_lab("bash");
        bash.args(["-e", "-o", "pipefail", "-c", &self.fill(script)]);
        feed(bash, "").exits(0).stdout
    }

    /// As [`Self::shell`], with the functions that the staging scripts share.
    #[track_caller]
    pub fn build(&self, script: &str) {
        self.shell(&format!(
            "namespace=$NS; . {}/tests/incidents/common.sh\n{script}",
            quote(env!("CARGO_MANIFEST_DIR"))
        ));
    }

    /// Runs lines of shell in the `tests` folder, until the result is dropped.
    pub fn meanwhile(&self, script: &str) -> Background {
        let mut bash = on_lab("bash");
        bash.args(["-c", &self.fill(script)]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests"));
        Background(bash.stdin(Stdio::null()).stdout(Stdio::null()).process_group(0).spawn().unwrap())
    }

    #[track_caller]
    pub fn wait(&self, condition: &str) {
        self.kubectl(&format!("wait --timeout=240s {condition}"));
    }

    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.try_kubectl(&format!("get {object} -o json")).exits(0).json
    }

    pub fn has(&self, object: &str) -> bool {
        !self.kubectl(&format!("get {object} --ignore-not-found -o name")).is_empty()
    }

    #[track_caller]
    pub fn uid(&self, object: &str) -> Value {
        self.get(object)["metadata"]["uid"].clone()
    }

    /// Waits for a warning event that has these words.
    #[track_caller]
    pub fn wait_for_event(&self, words: &str) {
        eventually(words, || self.kubectl("get events --field-selector type=Warning").contains(words));
    }

    /// Creates a quota, and waits until it is enforced.
    pub fn quota(&self, name: &str, flags: &str) {
        self.kubectl(&format!("create quota {name} {flags}"));
        self.wait(&format!("--for=jsonpath={{.status.used}} quota/{name}"));
    }

    /// Runs a runbook here, with JSON output.
    pub fn run(&self, args: &str) -> Outcome {
        self.triage.run(&format!("{} -n {} --json", self.fill(args), self.name))
    }

    /// Runs a runbook with `--apply --yes` and a short hold.
    pub fn repair(&self, args: &str) -> Outcome {
        self.run(&format!("{args} --apply --yes --hold 1s --timeout 3m"))
    }

    #[track_caller]
    pub fn assert_nothing_to_do(&self, args: &str) -> Outcome {
        let outcome = self.run(args).exits(0);
        assert_eq!(outcome.steps(), [""; 0]);
        outcome
    }

    /// Other tests' webhooks that gate every namespace are not this one's concern.
    #[track_caller]
    pub fn assert_scan_finds_nothing(&self) {
        let scan = self.run("scan");
        let all = scan.json["findings"].as_array().unwrap_or_else(|| panic!("{}", scan.stderr));
        assert_eq!(all.iter().find(|it| !it["object"]["namespace"].is_null()), None);
    }

    /// The writes that triage has sent here, as `verb resource name`. Reviews are questions.
    pub fn writes(&self) -> Vec<String> {
        let is_write = |event: &&Value| {
            event["objectRef"]["namespace"] == self.name.as_str()
                && event["userAgent"].as_str().unwrap().starts_with("triage/")
                && !["get", "list", "watch"].contains(&event["verb"].as_str().unwrap())
                && event["objectRef"]["apiGroup"] != "authorization.k8s.io"
                && (event["verb"] == "delete"
                    || !event["requestURI"].as_str().unwrap().contains("dryRun=All"))
        };
        let describe = |event: &Value| {
            let parts = [&event["verb"], &event["objectRef"]["resource"], &event["objectRef"]["name"]];
            parts.map(|part| part.as_str().unwrap_or("-")).join(" ")
        };
        audit_log().iter().filter(is_write).map(describe).collect()
    }
}

impl Drop for Namespace {
    /// Frees the node for other tests. A failed test leaves its namespace to be looked at.
    fn drop(&mut self) {
        if !std::thread::panicking() {
            try_kubectl(
                &format!("delete namespace {0} {0}-system --ignore-not-found --wait=false", self.name),
                "",
            );
        }
    }
}
