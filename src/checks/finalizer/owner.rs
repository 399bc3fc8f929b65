//! Whose finalizer it is, and whether that controller is alive.
//!
//! Nothing in the API records this. A workload counts as the controller if it is named like the
//! finalizer, a custom kind or the field manager that added it, is set up with the finalizer's name, or logs the object's,
//! and its ServiceAccount may write the object.
//! That none is found proves nothing where the controller need not be a Pod.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::checks::network_errors;
use crate::checks::scene::latest_lines;
use crate::plan::Access;
use crate::systems::View;
use crate::systems::kubernetes::kinds::{
    ATTACHMENT, CLAIM, CRON_JOB, DAEMON_SET, DEPLOYMENT, JOB, NODE, POD, SERVICE, STATEFUL_SET, VOLUME,
};
use crate::systems::kubernetes::workload::{self, Workload};
use crate::systems::kubernetes::{Json, Object, container, pod, rbac, references};
use crate::words::{excerpt, pattern};

/// Words that say nothing about which controller is meant.
const COMMON: [&str; 22] = [
    "com",
    "dev",
    "net",
    "org",
    "k8s",
    "kubernetes",
    "kube",
    "sigs",
    "api",
    "apis",
    "finalizer",
    "finalizers",
    "cleanup",
    "protection",
    "controller",
    "manager",
    "operator",
    "system",
    "server",
    "app",
    "apps",
    "resources",
];

/// Each candidate costs two access reviews.
const MOST_CANDIDATES: usize = 12;

pub enum Owner<'a> {
    Alive(&'a Object),
    /// It is installed, and has no Ready Pod.
    Down(&'a Object),
    /// It is set up or named for the finalizer, and its ServiceAccount may not write the object.
    Barred(&'a Object),
    /// No workload is like it, and this is why it may run in the control plane or outside the cluster.
    Outside(&'static str),
    /// The finalizer is from a template, so the field manager says nothing of its controller.
    Unnamed,
    NotFound,
    /// The cluster's workloads could not be searched.
    Unknown,
}

/// Whose logs are searched for the object's name. The second takes rights in every namespace.
#[derive(Clone, Copy)]
pub enum Logs {
    Neighbours,
    Cluster,
}

/// The field manager that added this entry.
pub fn added_by<'a>(object: &'a Object, finalizer: &str) -> Option<&'a str> {
    let key = format!("v:{}", serde_json::json!(finalizer));
    let entries = object.items("metadata.managedFields");
    entries
        .iter()
        .find(|entry| !entry["fieldsV1"]["f:metadata"]["f:finalizers"][&key].is_null())
        .map(|entry| entry.text("manager"))
}

fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| word.len() > 2 && !COMMON.contains(&word.as_str())).collect()
}

/// Whether its command or its variables have the finalizer's name.
fn is_set_up_with(workload: &Object, finalizer: &str) -> bool {
    container::literals(references::spec(workload)).any(|text| text.contains(finalizer))
}

/// Whether it is set up with the finalizer, or is named as a controller of its domain. Then its rights do not matter.
pub fn is_meant_for(workload: &Object, finalizer: &str) -> bool {
    let domain = words(finalizer.split('/').next().unwrap_or_default());
    let is_a_controller = pattern!(r"\b(controller|operator)\b").is_match(workload.name());
    is_set_up_with(workload, finalizer) || (is_a_controller && !words(workload.name()).is_disjoint(&domain))
}

/// Whether it has a Ready Pod, or a schedule that will give it one.
pub fn runs(workload: &Object) -> bool {
    let is_scheduled = workload.kind == CRON_JOB && !workload.is("spec.suspend");
    is_scheduled || workload.int("status.readyReplicas").or(workload.int("status.numberReady")) > Some(0)
}

/// The controller of a custom object. Its API group says as much about that as a finalizer's domain does.
pub fn of_kind<'a>(view: &View<'a>, object: &Object) -> Owner<'a> {
    find(view, object, object.kind.group(), Logs::Neighbours)
}

pub fn find<'a>(view: &View<'a>, object: &Object, finalizer: &str, logs: Logs) -> Owner<'a> {
    let mut lists = Vec::from([DEPLOYMENT, STATEFUL_SET, DAEMON_SET].map(|kind| view.list_all(kind)));
    let (cron_jobs, is_unread) = view.noting_gaps(|| view.if_recorded(|| view.list_all(CRON_JOB)));
    if cron_jobs.is_some() || is_unread {
        lists.push(cron_jobs);
    }
    let manager = added_by(object, finalizer).filter(|name| !name.starts_with("kubectl")).unwrap_or_default();
    let group = if object.kind.is_built_in() { "" } else { object.kind.group() };
    let mut wanted = words(&[finalizer.split('/').next().unwrap_or_default(), manager, group].join(" "));
    if !object.kind.is_built_in() {
        wanted.extend(words(&format!("{0} {0}s", object.kind.name)));
    }
    // What follows the domain names a task, and many namespaces and images have such words.
    let task = words(finalizer.split_once('/').map_or("", |(_, task)| task));
    let likeness = |workload: &Object| {
        let is_named_for_the_task = !task.is_empty() && task.is_subset(&words(workload.name()));
        let images = container::all(references::spec(workload)).map(|each| each.text("image"));
        let repositories = images.filter_map(|image| image.split_once('/')?.1.split([':', '@']).next());
        let own: Vec<&str> = [workload.name(), workload.namespace().unwrap_or_default()]
            .into_iter()
            .chain(repositories)
            .collect();
        (
            words(&own.join(" ")).intersection(&wanted).count()
                + usize::from(is_named_for_the_task || is_set_up_with(workload, finalizer)),
            words(workload.name()).intersection(&wanted).count(),
        )
    };
    let mut candidates: Vec<_> = lists
        .iter()
        .flatten()
        .copied()
        .flatten()
        .map(|workload| (likeness(workload), workload))
        .filter(|((shared, _), _)| *shared > 0)
        .collect();
    candidates.sort_by_key(|(likeness, _)| std::cmp::Reverse(*likeness));

    let mut unknown = lists.iter().any(Option::is_none) || candidates.len() > MOST_CANDIDATES;
    let mut down = None;
    let mut barred = None;
    for (_, workload) in candidates.into_iter().take(MOST_CANDIDATES) {
        let account = rbac::account_of(workload.namespace().unwrap_or_default(), references::spec(workload));
        // Asked of the kind and not the object, so that many stuck objects share one review.
        let may = ["update", "patch"].map(|verb| {
            view.allowed(&account, &Access { name: None, ..Access::to(verb, &object.address()) })
        });
        unknown |= may.contains(&None);
        if may.contains(&Some(true)) {
            if runs(workload) {
                return Owner::Alive(workload);
            }
            down.get_or_insert(workload);
        } else if may == [Some(false); 2] && is_meant_for(workload, finalizer) {
            barred.get_or_insert(workload);
        }
    }
    let outsiders: Vec<&Object> = match logs {
        Logs::Neighbours => Vec::new(),
        Logs::Cluster => lists.iter().flatten().copied().flatten().collect(),
    };
    let reads = view.track();
    if down.is_none()
        && !unknown
        && let Some(workload) = one_that_logs_of(view, object, &outsiders)
    {
        if workload.active_pods().any(pod::is_ready) {
            return Owner::Alive(workload.top);
        }
        down = Some(workload.top);
    }
    unknown |= !reads.unanswered().is_empty();
    match (down, runs_outside(view, object, finalizer)) {
        (Some(workload), _) => Owner::Down(workload),
        (None, _) if is_from_a_template(object, finalizer) => Owner::Unnamed,
        (None, Some(reason)) => Owner::Outside(reason),
        (None, None) if unknown => Owner::Unknown,
        (None, None) => barred.map_or(Owner::NotFound, Owner::Barred),
    }
}

/// A workload that may write the object and speaks of it in its log, whatever it is named: a neighbour, or one of the `outsiders`.
fn one_that_logs_of<'a>(view: &View<'a>, object: &Object, outsiders: &[&Object]) -> Option<Workload<'a>> {
    const MOST_REVIEWS: usize = 200;
    let home = object.namespace().filter(|_| !view.is_scan())?;
    let access = Access { name: None, ..Access::to("patch", &object.address()) };
    let may_write = |namespace: &str, spec: &Value| {
        view.if_recorded(|| view.allowed(&rbac::account_of(namespace, spec), &access)) == Some(true)
    };
    let has_an_account = |spec: &Value| !["", "default"].contains(&spec.text("serviceAccountName"));
    let mut namespaces = vec![home];
    for top in outsiders.iter().filter(|top| has_an_account(references::spec(top))).take(MOST_REVIEWS) {
        let namespace = top.namespace().unwrap_or_default();
        if !namespaces.contains(&namespace) && may_write(namespace, references::spec(top)) {
            namespaces.push(namespace);
        }
    }
    for namespace in namespaces {
        // From elsewhere, it may mean an object of the same name in another namespace.
        let is_about_it = |line: &str| {
            network_errors::names_any(line, &[object.name()])
                && (namespace == home || network_errors::names_any(line, &[home]))
        };
        let speaks_of_it = |pod: &Object| latest_lines(view, pod, pod.at("spec")).any(is_about_it);
        // A neighbour that is scaled to zero has no log that could clear it.
        let is_silenced = |workload: &Workload| {
            namespace == home
                && workload.top.int("spec.replicas") == Some(0)
                && !object.finalizers().is_empty()
        };
        for workload in view.if_recorded(|| workload::list(view, namespace)) {
            if !workload.is_job()
                && workload.top.uid() != object.uid()
                && has_an_account(workload.spec())
                && may_write(namespace, workload.spec())
                && (workload.active_pods().take(MOST_CANDIDATES).any(speaks_of_it) || is_silenced(&workload))
            {
                return Some(workload);
            }
        }
    }
    None
}

/// A deletion that is young is no all-clear if its controller says anything of it but that it is at work.
pub fn note_its_failures(view: &View, controller: &Object, object: &Object) {
    let Some(namespace) = controller.namespace() else { return };
    if view.is_scan() {
        return;
    }
    let is_about_it = |line: &&str| network_errors::names_any(line, &[object.name()]);
    let workloads = view.if_recorded(|| workload::list(view, namespace));
    let own = workloads.iter().filter(|workload| workload.top.uid() == controller.uid());
    for pod in own.flat_map(Workload::active_pods).take(MOST_CANDIDATES) {
        let said: Vec<&str> = latest_lines(view, pod, pod.at("spec")).filter(is_about_it).collect();
        let error = said.iter().find(|line| network_errors::is_any_error(line));
        if let Some(line) = error.or(said.first().filter(|latest| !tells_of_a_clean_up(latest))) {
            view.cannot_see(
                format!("tell whether {object} will go"),
                format!("{} logs: {}", pod.name(), excerpt(line)),
            );
            return;
        }
    }
}

fn tells_of_a_clean_up(line: &str) -> bool {
    let is_at_work = pattern!(
        r"(?i)\b((delet|remov|clean|finaliz|releas|reconcil|drain|detach|deprovision|snapshott|back|tear|wait|process|sync)(ing|ed)|start(ing|ed)|in progress)\b"
    );
    let holds_back = pattern!(
        r"(?i)\b(not|no|never|skip\w*|ignor\w+|paused|until|manual\w*|approv\w+|retr(y|ies|ying)|giv(e|ing) up)\b|n't\b"
    );
    is_at_work.is_match(line) && !holds_back.is_match(line)
}

fn is_a_providers(finalizer: &str) -> bool {
    pattern!(
        r"(^|\.)(kubernetes\.io|k8s\.io|karpenter\.sh|gke\.io|gke\.networking\.io|google\.com|aws|amazonaws\.com|azure\.com|oraclecloud\.com|external-attacher)$|(^|\.)csi\."
    )
    .is_match(finalizer.split('/').next().unwrap_or_default())
}

fn is_from_a_template(object: &Object, finalizer: &str) -> bool {
    [POD, JOB, CLAIM].contains(&object.kind)
        && added_by(object, finalizer) == Some("kube-controller-manager")
        && !is_a_providers(finalizer)
}

/// A managed cluster shows no Pod for its control plane, nor for its provider's controllers.
fn runs_outside(view: &View, object: &Object, finalizer: &str) -> Option<&'static str> {
    let control_plane = pattern!(
        r"^(kube-(apiserver|controller-manager|scheduler)|k3s|glbc|csi-.*|.*cloud-controller-manager)$"
    );
    let manager = added_by(object, finalizer);
    let is_infrastructure = [NODE, VOLUME, ATTACHMENT].contains(&object.kind)
        || ["Ingress", "Gateway"].contains(&&*object.kind.name)
        || (object.kind == SERVICE && object.text("spec.type") == "LoadBalancer");
    let has_just_written = |entry: &Value| {
        let Some((written, deleted)) = entry.time("time").zip(object.time("metadata.deletionTimestamp"))
        else {
            return false;
        };
        entry.opt("manager") == manager && written > deleted && view.since(written) < super::PATIENCE
    };
    if manager.is_some_and(|name| control_plane.is_match(name)) {
        Some("that is a part of the control plane")
    } else if is_a_providers(finalizer) {
        Some("it is Kubernetes' or a provider's, whose controller need not be a Pod")
    } else if is_infrastructure {
        Some(
            "no Pod serves it, but a provider's control plane may, to release the machine, disk or load balancer",
        )
    } else if object.items("metadata.managedFields").iter().any(has_just_written) {
        Some("no Pod serves it, but its controller has written to the object since the delete")
    } else {
        None
    }
}

impl Owner<'_> {
    pub fn describe(&self) -> String {
        let place = |workload: &Object| format!("{workload} in {}", workload.namespace().unwrap_or_default());
        match self {
            Self::Alive(workload) => {
                format!("its controller appears to be {}, which is running", place(workload))
            }
            Self::Down(workload) => {
                format!("its controller appears to be {}, which has no Ready Pod", place(workload))
            }
            Self::Barred(workload) => {
                format!("its controller appears to be {}, which may not write the object", place(workload))
            }
            Self::Outside(reason) => (*reason).into(),
            Self::Unnamed => "that has only copied it from a template, so nothing says who removes it".into(),
            Self::NotFound => "no controller for it was found in the cluster".into(),
            Self::Unknown => "whether its controller runs could not be checked".into(),
        }
    }
}
