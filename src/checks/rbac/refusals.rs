//! What each ServiceAccount was refused, going by logs and events, and whether anything fails for it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::checks::scene::Case;
use crate::checks::{Scene, network_errors};
use crate::plan::{Access, Subject};
use crate::systems::kubernetes::kinds::{ROLE, ROLE_BINDING, SECRET};
use crate::systems::kubernetes::{Json, Object, rbac, references};
use crate::words::{excerpt, pattern};

/// A client that is refused many things is refused for one reason; this bounds the reviews.
const MOST_REVIEWS: usize = 20;

/// What a refusal is known to do, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// A Pod that works has logged it, or one that failed long ago. The right may not be needed.
    #[default]
    Logged,
    /// An event or a Job reports it, and nothing fails that could be failing for it.
    Reported,
    /// Something that runs as the account fails for it now, or is about to.
    Pressing,
}

#[derive(Default)]
pub struct Refused {
    /// Each with where it is recorded.
    pub accesses: BTreeMap<Access, String>,
    /// Those that only a Pod which works has logged: it may not need them.
    pub optional: BTreeSet<Access>,
    pub cases: BTreeSet<usize>,
    pub weight: Weight,
}

impl Refused {
    fn note(&mut self, access: Access, source: String, is_optional: bool) {
        if self.accesses.len() >= MOST_REVIEWS {
            return;
        }
        if !is_optional {
            self.optional.remove(&access);
        } else if !self.accesses.contains_key(&access) {
            self.optional.insert(access.clone());
        }
        self.accesses.entry(access).or_insert(source);
    }
}

/// If it `is_thorough`, it reads the log of every workload.
pub fn recorded(scene: &Scene, is_thorough: bool) -> BTreeMap<Subject, Refused> {
    let bound = bound_subjects(scene);
    let mut all = BTreeMap::new();
    from_logs(scene, &bound, is_thorough, &mut all);
    from_events(scene, &bound, &mut all);
    all
}

fn from_logs(
    scene: &Scene,
    bound: &BTreeSet<Subject>,
    is_thorough: bool,
    all: &mut BTreeMap<Subject, Refused>,
) {
    for (index, case) in scene.cases.iter().enumerate() {
        let account = case.workload.account();
        let mut logs: Vec<(&Object, &str)> = scene.logs(case).iter().map(|log| (log.pod, log.text)).collect();
        let is_failing = !logs.is_empty();
        // A script that is refused may still end with 0.
        let has_completed =
            is_thorough && case.workload.top.condition_is_true("Complete") && is_recent(scene, case);
        let last_run = if has_completed {
            case.workload.pods.iter().copied().max_by_key(|pod| pod.created())
        } else {
            None
        };
        // A controller that is refused usually stays Ready, and says so only in its log.
        if case.failing.is_empty()
            && (is_thorough || bound.contains(&account) || case.workload.is_job())
            && !scene.view.is_scan()
            && let Some(pod) = case.workload.active_pods().next().or(last_run)
        {
            for container in pod.items("spec.containers") {
                let read = || scene.view.long_log(pod, container.text("name"), false);
                let log =
                    if is_thorough { scene.view.if_recorded(read) } else { scene.view.optionally(read) };
                logs.extend(log.map(|text| (pod, text)));
            }
        }
        for (pod, text) in logs {
            let is_failing = is_failing && !goes_on_without(text) && !ends_for_something_else(text);
            for (subject, access) in rbac::refusals(text) {
                // A log can quote anything, so only a Pod's refusals of its own account are sure to be its own.
                if subject != account {
                    if is_thorough && is_local(scene, &subject) && has_a_secret(case) {
                        all.entry(subject).or_default().note(
                            access,
                            format!("the log of {}", pod.name()),
                            true,
                        );
                    }
                    continue;
                }
                let refused = all.entry(account.clone()).or_default();
                refused.note(access, format!("the log of {}", pod.name()), !is_failing);
                if is_failing {
                    refused.cases.insert(index);
                }
                if is_failing && !scene.is_old(case) {
                    refused.weight = Weight::Pressing;
                } else if (case.workload.is_job() && !case.has_ended())
                    || (has_completed && !goes_on_without(text))
                {
                    refused.weight = refused.weight.max(Weight::Reported);
                }
            }
        }
    }
}

fn is_recent(scene: &Scene, job: &Case) -> bool {
    let completed = job.workload.top.time("status.completionTime");
    completed.is_some_and(|time| scene.view.since(time) < SignedDuration::from_hours(24))
}

/// Those that a RoleBinding of the namespace names.
pub fn bound_subjects(scene: &Scene) -> BTreeSet<Subject> {
    scene.list(ROLE_BINDING).into_iter().flatten().flat_map(rbac::subjects_of).collect()
}

pub fn is_local(scene: &Scene, subject: &Subject) -> bool {
    matches!(subject, Subject::ServiceAccount { namespace, .. } if namespace == scene.namespace)
}

/// Any Secret may be another account's token, or a kubeconfig.
fn has_a_secret(case: &Case) -> bool {
    references::of(case.workload.spec()).iter().any(|reference| reference.kind == SECRET)
}

/// Whether the program says of each refusal that it does without, and so fails for something else.
fn goes_on_without(log: &str) -> bool {
    let is_no_error = pattern!(r"\b(INFO|DEBUG)\b|(?i)level\W{1,4}(info|debug)");
    let mut refused = log.lines().filter(|line| !rbac::refusals(line).is_empty());
    refused.all(|line| is_no_error.is_match(line) || network_errors::does_without(line))
}

/// Whether the program got over its last refusal, and then failed in words that have nothing to do with it.
fn ends_for_something_else(log: &str) -> bool {
    let lines: Vec<&str> = log.lines().collect();
    let Some(refusal) = lines.iter().rposition(|line| !rbac::refusals(line).is_empty()) else { return false };
    let is_fatal = pattern!(r"(?i)\b(fatal|panic)\b");
    let Some(end) = lines.iter().rposition(|line| is_fatal.is_match(line)).filter(|end| *end > refusal)
    else {
        return false;
    };
    let is_mild = pattern!(r"\b(INFO|WARN(ING)?)\b|(?i)level\W{1,4}(info|warn)");
    let follows_from_it = pattern!(
        r"(?i)forbidden|permission|rbac|access|\b403\b|kube|\bapi\b|cache|sync|list|watch|read|get|load|fetch|lease|leader|giving up|retries|attempts"
    );
    lines[refusal..end].iter().any(|line| is_mild.is_match(line)) && !follows_from_it.is_match(lines[end])
}

fn from_events(scene: &Scene, bound: &BTreeSet<Subject>, all: &mut BTreeMap<Subject, Refused>) {
    for event in scene.events.values().flatten() {
        for (account, access) in rbac::refusals(event.text("message")) {
            let users: Vec<usize> = (0..scene.cases.len())
                .filter(|index| scene.cases[*index].workload.account() == account)
                .collect();
            if !is_local(scene, &account) || (users.is_empty() && !bound.contains(&account)) {
                continue;
            }
            // Whatever names no account runs as `default`, so a failure under that one ties nothing to the event.
            let is_shared = matches!(&account, Subject::ServiceAccount { name, .. } if name == "default");
            let refused = all.entry(account).or_default();
            let source = format!(
                "an event on {} {}",
                event.text("involvedObject.kind"),
                event.text("involvedObject.name")
            );
            refused.note(access, source, false);
            refused.weight = refused.weight.max(Weight::Reported);
            for index in users {
                if !is_shared && may_fail_for_a_refusal(scene, &scene.cases[index]) {
                    refused.cases.insert(index);
                    refused.weight = Weight::Pressing;
                }
            }
        }
    }
}

/// Notes a blind spot for each workload that keeps being refused, in words that do not say which right it lacks.
pub fn note_unworded(scene: &Scene, worded: &BTreeMap<Subject, Refused>) {
    let bindings = scene.list(ROLE_BINDING).unwrap_or_default();
    let bound = bound_subjects(scene);
    let roles = scene.view.optionally(|| scene.list(ROLE)).unwrap_or_default();
    let changed = bindings.iter().chain(roles).filter_map(Object::last_written).max();
    let is_about_the_api = pattern!(
        r"(?i)/api/v1/(namespaces|nodes|pods)|/apis/|kube|k8s|ApiException|service.?account|rbac|in API group|Failed to (watch|list) \*|\b(config.?maps?|pods|deployments|statefulsets|daemonsets|cronjobs|endpointslices|leases|ingresses)\b"
    );
    for case in &scene.cases {
        let account = case.workload.account();
        if worded.contains_key(&account) {
            continue;
        }
        let is_of_another_login = |(subject, access): &(Subject, Access)| {
            has_a_secret(case)
                && !worded.contains_key(subject)
                && scene.view.allowed(subject, access) != Some(true)
        };
        let is_a_refusal = |line: &str| {
            // Whoever gave it an account of its own meant it to have rights, though the binding may name another.
            let has_an_account = !["", "default"].contains(&case.workload.spec().text("serviceAccountName"));
            let names_no_other_server = (has_an_account || bound.contains(&account)) && !line.contains("://");
            // Without a word of the API, these are as often about a file or a database.
            let is_denied = pattern!(r"(?i)denied|not (allowed|permitted|authori[sz]ed)|(insufficient|missing|lacks?|no) (rbac )?(permission|privilege|right)")
                .is_match(line)
                && is_about_the_api.is_match(line);
            (says_refused(line) || is_denied)
                && rbac::refusals(line).iter().all(is_of_another_login)
                && (is_about_the_api.is_match(line) || names_no_other_server)
                && !pattern!(r#"HTTP/[0-9.]+" 40[13]"#).is_match(line)
        };
        let is_for_a_path = |line: &str| pattern!(r"User .* cannot [a-z]+ path ").is_match(line);
        if let Some(evidence) = scene.ongoing_failure(case, changed, is_for_a_path) {
            scene.view.cannot_see(
                format!("review the access of {account} to a path"),
                format!("{evidence}. That takes a ClusterRoleBinding to a ClusterRole with the path in nonResourceURLs"),
            );
        } else if let Some(evidence) = scene
            .ongoing_failure(case, changed, is_a_refusal)
            .or_else(|| refused_as_it_started(scene, case, changed, is_a_refusal))
        {
            scene.view.cannot_see(
                format!("tell which right {account} lacks"),
                format!("{evidence}. Compare that with its Roles"),
            );
        }
    }
}

/// A program may ask only once, and go on without the answer. `changed` is when its rights last changed.
fn refused_as_it_started(
    scene: &Scene,
    case: &Case,
    changed: Option<Timestamp>,
    is_a_refusal: impl Fn(&str) -> bool,
) -> Option<String> {
    const TIME_TO_START: SignedDuration = SignedDuration::from_mins(1);
    let pod = case.workload.active_pods().max_by_key(|pod| pod.created())?;
    for status in pod.items("status.containerStatuses") {
        let Some(started) = status.time("state.running.startedAt") else { continue };
        let log = scene.view.if_recorded(|| scene.view.timed_log(pod, status.text("name")));
        for (time, line) in log.unwrap_or_default() {
            if time.duration_since(started) < TIME_TO_START && Some(time) > changed && is_a_refusal(line) {
                return Some(format!("{} logged as it started: {}", pod.name(), excerpt(line)));
            }
        }
    }
    None
}

pub fn says_refused(line: &str) -> bool {
    // The last three are client-go's words for a 401 or a 403 whose body it has not read.
    pattern!(
        r"(?i)forbidden|unauthori[sz]ed|cannot (get|list|watch|create|update|patch|delete)|unknown \((get|post|put|patch|delete) [\w.]+|client to provide credentials|not allow access to the requested"
    )
    .is_match(line)
        || network_errors::has_status(line, &["401", "403"])
}

/// Whether the workload fails once it runs, and its log gives no other reason.
fn may_fail_for_a_refusal<'a>(scene: &Scene<'a>, case: &Case<'a>) -> bool {
    if !case.fails_at_runtime() || scene.is_old(case) || scene.logs(case).is_empty() {
        return false;
    }
    let error = pattern!(r"(?i)\b(error|fatal|panic|exception)\b");
    scene.logged(case, |line| says_refused(line) || line.to_lowercase().contains("rbac")).is_some()
        || scene.logged(case, |line| error.is_match(line)).is_none()
}
