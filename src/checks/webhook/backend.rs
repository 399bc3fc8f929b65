//! Why a webhook's backend is down, what would repair it, and which writes its recovery takes.

use super::call::Failure;
use super::{Options, Outage, probes, trust};
use crate::checks::Scene;
use crate::checks::managers::to_last;
use crate::checks::recovery::nudge;
use crate::checks::repair::Basis;
use crate::checks::scene::Case;
use crate::plan::{Backend, ObjectRef, Write};
use crate::systems::kubernetes::kinds::{CONFIG_MAP, DAEMON_SET, DEPLOYMENT};
use crate::systems::kubernetes::selector::{self, Labels};
use crate::systems::kubernetes::service::selects_pods;
use crate::systems::kubernetes::webhook::failed_call;
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::{excerpt, pattern};

/// A write that must be admitted for the backend to come back.
pub struct Passage<'a> {
    pub operation: &'static str,
    pub resource: String,
    pub namespace: &'a str,
    pub labels: Labels<'a>,
    /// "the Pods of Deployment x"
    pub what: String,
}

#[derive(Default)]
pub struct Recovery<'a> {
    pub evidence: Vec<String>,
    /// What the repair does, in a few words. `None` if no repair is known.
    pub title: Option<String>,
    pub writes: Vec<Write>,
    /// What the values in the writes rest on, if they have any to choose.
    pub basis: Option<Basis>,
    pub doubts: Vec<String>,
    /// The flag that would give a value which is only guessed.
    pub flag: String,
    pub to_last: Vec<String>,
    /// What to do by hand, without a repair.
    pub advice: String,
    pub passages: Vec<Passage<'a>>,
    /// Webhooks that were seen to refuse one of the passages.
    pub refusers: Vec<&'a str>,
    /// The backend is starting, and nothing is wrong with it.
    pub is_starting: bool,
    pub workload: Option<ObjectRef>,
}

impl<'a> Recovery<'a> {
    fn pass(
        &mut self,
        operation: &'static str,
        resource: &str,
        owner: &'a Object,
        labels: Labels<'a>,
        what: String,
    ) {
        let namespace = owner.namespace().unwrap_or_default();
        self.passages.push(Passage { operation, resource: resource.to_owned(), namespace, labels, what });
    }

    fn pass_pods(&mut self, case: &Case<'a>) {
        let (top, what) = (case.workload.top, format!("the Pods of {}", case.workload.id));
        self.pass("CREATE", "pods", top, case.workload.labels(), what.clone());
        self.pass("CREATE", "pods/binding", top, Labels::new(), format!("the scheduling of {what}"));
    }

    fn pass_edit(&mut self, case: &Case<'a>) {
        let top = case.workload.top;
        self.pass("UPDATE", &top.kind.resource(), top, top.labels(), format!("an edit of {top}"));
        if top.kind == DEPLOYMENT {
            self.pass(
                "CREATE",
                "replicasets.apps",
                top,
                case.workload.labels(),
                format!("a rollout of {top}"),
            );
        }
        self.pass_pods(case);
    }

    /// Notes a webhook that keeps the case's Pods from being created or scheduled.
    fn held_up(&mut self, scene: &Scene<'a>, case: &Case<'a>) -> bool {
        let unscheduled = case.workload.active_pods().filter(|pod| !pod.has("spec.nodeName"));
        let scheduling =
            unscheduled.flat_map(|pod| scene.events_of(pod).to_vec()).map(|event| event.text("message"));
        let Some((message, name)) =
            case.refusal.into_iter().chain(scheduling).find_map(|it| Some((it, failed_call(it)?)))
        else {
            return false;
        };
        self.evidence.push(format!("{} in {}: {}", case.workload.id, scene.namespace, excerpt(message)));
        self.refusers.push(name);
        self.pass_pods(case);
        self.writes.extend((case.missing > 0).then(|| nudge(case.workload.creator)));
        true
    }
}

pub fn recovery<'a>(
    scene: &Scene<'a>,
    outage: &Outage<'a>,
    backend: &Backend,
    options: &Options,
) -> Recovery<'a> {
    let mut recovery = Recovery { doubts: Vec::from_iter(scene.gaps()), ..Recovery::default() };
    let read = scene.view.get(&backend.service);
    let service = read.flatten();
    if let Some(service) = service.filter(|service| !selects_pods(service)) {
        recovery.advice =
            format!("{service} selects no Pod, so its backend runs elsewhere. Repair it there.");
        return recovery;
    }
    let wanted = service.map(|it| it.map("spec.selector")).unwrap_or_default();
    let case = scene.cases.iter().find(|case| {
        !wanted.is_empty() && !case.has_ended() && selector::contains(&case.workload.labels(), &wanted)
    });
    let (Some(service), Some(case)) = (service, case) else {
        recovery.advice = if read.is_none() || scene.gaps().is_some() {
            "What runs behind it could not be read."
        } else {
            "Nothing runs behind it. Install its backend again; or, if that was removed on purpose, have its owner remove the webhook."
        }
        .into();
        return recovery;
    };
    let top = case.workload.top;
    recovery.workload = Some(case.workload.id.clone());
    if outage.failure == Failure::Untrusted {
        trust::renew(scene, outage, backend, case, &mut recovery);
    } else if outage.failure == Failure::NoEndpoints && recovery.held_up(scene, case) {
        recovery.title = Some(format!("Let the Pods of {} start", top.name()));
    } else if let Some((edits, what)) = probes::corrections(scene, case, service, options, &mut recovery) {
        recovery.title = Some(format!("Point {what} of {} at the right place", top.name()));
        recovery.to_last.extend(to_last(top, &["spec", "template"], "correct the probe"));
        recovery.writes.push(top.patch(edits));
        recovery.pass_edit(case);
    } else if network(scene, case, &mut recovery) {
        recovery.title = Some(format!("Let the network plugin start, for {}", top.name()));
    } else {
        let problem =
            case.failing.first().map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail));
        recovery.is_starting =
            case.problem().is_none() && !case.failing.is_empty() && outage.failure == Failure::NoEndpoints;
        let scaled_down = (top.int("spec.replicas") == Some(0)).then(|| format!("{top} is scaled to 0"));
        recovery.evidence.extend(
            [
                problem,
                scaled_down,
                case.refusal.map(excerpt),
                scene.view.optionally(|| scene.last_words(case)),
            ]
            .into_iter()
            .flatten(),
        );
        let is_up = case.failing.is_empty() && top.int("status.readyReplicas") > Some(0);
        if recovery.advice.is_empty() && is_up {
            recovery.advice = format!(
                "The Pods of {top} are Ready. Read their logs, and compare the webhook's port and path with what \
                 they serve. `triage wiring -n {}` checks the Service's ports.",
                scene.namespace
            );
        } else if recovery.advice.is_empty() {
            recovery.advice = format!("Repair {top}; `triage cascade -n {}` looks into it.", scene.namespace);
        }
        recovery.pass_edit(case);
        let maps = scene.list(CONFIG_MAP).unwrap_or_default();
        for map in maps.iter().filter(|map| container::uses_config_map(case.workload.spec(), map.name())) {
            recovery.pass("UPDATE", "configmaps", map, map.labels(), format!("an edit of its {map}"));
        }
    }
    recovery
}

/// A Pod without a sandbox waits for the network plugin, whose own Pods a webhook may be refusing.
fn network<'a>(scene: &Scene<'a>, case: &Case<'a>, recovery: &mut Recovery<'a>) -> bool {
    let lacks_network = |event: &&Object| pattern!("(?i)network|cni").is_match(event.text("message"));
    let Some(event) = case
        .workload
        .active_pods()
        .filter(|pod| !pod.has("status.podIP"))
        .flat_map(|pod| scene.events_of(pod).to_vec())
        .find(lacks_network)
    else {
        return false;
    };
    recovery.evidence.push(format!("its Pod has no network: {}", excerpt(event.text("message"))));
    let is_short = |set: &&Object| {
        set.is("spec.template.spec.hostNetwork")
            && set.int("status.currentNumberScheduled") < set.int("status.desiredNumberScheduled")
    };
    let mut found = false;
    for set in scene.view.list_all(DAEMON_SET).unwrap_or_default().iter().filter(is_short) {
        let theirs = Scene::new(scene.view, scene.site, set.namespace().unwrap_or_default());
        recovery.doubts.extend(theirs.gaps());
        found |= theirs
            .cases
            .iter()
            .any(|case| case.workload.top.uid() == set.uid() && recovery.held_up(&theirs, case));
    }
    found
}
