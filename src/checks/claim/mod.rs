//! Claims that stay Pending, and those that are about to bind.
//!
//! One whose class does not exist is recreated. Nothing is bound to it, so no data is lost. The class is settled only
//! if it is the cluster's default, and nothing suggests that it cannot give what the claim asks for.

mod substitute;

use jiff::SignedDuration;

use super::draft::{Gate, answer_for};
use super::repair::{Basis, Motive, Repair};
use super::{Draft, Scene, backlog, managers};
use crate::error::Result;
use crate::plan::{Change, Condition, Field, Finding, Op, Risk, Severity, Step, Work};
use crate::systems::kubernetes::conditions::reservation;
use crate::systems::kubernetes::kinds::{CLAIM, STATEFUL_SET, STORAGE_CLASS, VOLUME};
use crate::systems::kubernetes::pod::Trouble;
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::{Json, Object, intent, pod, quota};
use crate::words::{excerpt, pattern, sample};

/// Overrides `spec.storageClassName` where it is present.
const OLD_CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";

/// How long a new claim is given to bind before that counts as a fault that no step repairs.
const TIME_TO_BIND: SignedDuration = SignedDuration::from_mins(2);

fn is_default(class: &Object) -> bool {
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"]
        .iter()
        .any(|key| class.annotation(key) == Some("true"))
}

fn waits_for_a_pod(class: &Object) -> bool {
    class.text("volumeBindingMode") == "WaitForFirstConsumer"
}

/// Whether the class makes volumes, or has a free one that fits.
fn can_serve(class: &Object, claim: &Object, volumes: &[Object]) -> bool {
    class.text("provisioner") != "kubernetes.io/no-provisioner"
        || volumes
            .iter()
            .any(|volume| volume.text("spec.storageClassName") == class.name() && fits(volume, claim))
}

/// A Pod that has it mounted runs on, and the next one cannot start.
fn report_lost(scene: &Scene, draft: &mut Draft, claim: &Object) {
    let mounts_it = |pod: &Object| pod::mounts_claim(pod.at("spec"), claim.name());
    let is_used = scene.cases.iter().any(|case| case.workload.active_pods().any(mounts_it));
    let severity = if is_used { Severity::Fault } else { Severity::Warning };
    let summary = format!("{claim} has lost its volume, {}", claim.text("spec.volumeName"));
    let advice = "Create that PersistentVolume again for the same storage. Until then, keep the Pods that have it mounted.";
    draft.plan.find(Finding::new(severity, "claim", claim.reference(), summary).advice(advice));
}

/// `answers` holds the values of `--storage-class`.
pub fn check(scene: &Scene, draft: &mut Draft, answers: &[String]) -> Result<()> {
    for claim in scene.list(CLAIM).into_iter().flatten().filter(|claim| claim.text("status.phase") == "Bound")
    {
        await_binding(scene, draft, claim);
    }
    for claim in scene.list(CLAIM).into_iter().flatten().filter(|claim| claim.text("status.phase") == "Lost")
    {
        report_lost(scene, draft, claim);
    }
    let is_pending = |claim: &&Object| claim.text("status.phase") == "Pending" && !claim.is_terminating();
    let pending: Vec<&Object> = scene.list(CLAIM).into_iter().flatten().filter(is_pending).collect();
    for &claim in &pending {
        let (Some(classes), Some(volumes)) =
            (scene.view.list_all(STORAGE_CLASS), scene.view.list_all(VOLUME))
        else {
            continue;
        };
        let consumers = consumers(scene, claim);
        let Some(wanted) = claim.annotation(OLD_CLASS_ANNOTATION).or(claim.opt("spec.storageClassName"))
        else {
            draft.plan.leave_alone(
                claim.reference(),
                "it names no class, and gets the default class as soon as there is one",
            );
            continue;
        };
        if let Some(class) = classes.iter().find(|class| class.name() == wanted) {
            let is_promised = volumes.iter().any(|volume| {
                volume.text("spec.claimRef.name") == claim.name()
                    && volume.opt("spec.claimRef.namespace") == claim.namespace()
            });
            if waits_for_a_pod(class) && consumers.is_empty() {
                draft.plan.leave_alone(
                    claim.reference(),
                    format!("Pending is normal: {class} binds when a Pod first uses it"),
                );
            } else if is_promised || can_serve(class, claim, volumes) {
                await_binding(scene, draft, claim);
            } else if !consumers.is_empty() {
                let summary = format!("{claim} waits for a volume of {class}, which provisions none");
                let finding = Finding::fault("claim", claim.reference(), summary)
                    .evidence(["no free PersistentVolume of that class fits it".to_owned()])
                    .advice("Create a PersistentVolume that fits, or recreate the claim on a class that provisions.");
                let id = draft.plan.find(finding);
                for case in consumers {
                    draft.cause(&id, case, Gate::Scheduling);
                }
            }
            continue;
        }
        // Volumes made by hand match by class name, with no StorageClass object.
        let static_volumes: Vec<&Object> =
            volumes.iter().filter(|volume| volume.text("spec.storageClassName") == wanted).collect();
        let Some(reserved) = reservation(scene.view, claim) else { continue };
        let about_to_bind = static_volumes
            .iter()
            .find(|volume| fits(volume, claim))
            .map(|volume| format!("{volume} is free and fits it"));
        let unused = (wanted.is_empty() && consumers.is_empty())
            .then(|| "it asks for a volume made by hand, and no Pod waits for it".to_owned());
        match reserved.or(about_to_bind).or(unused) {
            Some(reason) => draft.plan.leave_alone(claim.reference(), format!("it is Pending, but {reason}")),
            None => {
                let deliberate =
                    wanted.is_empty() || !static_volumes.is_empty() || claim.has("spec.dataSource");
                repair(
                    scene,
                    draft,
                    Broken {
                        claim,
                        wanted,
                        classes,
                        volumes,
                        consumers,
                        deliberate,
                        is_alone: pending.len() == 1,
                    },
                    answers,
                )?;
            }
        }
    }
    Ok(())
}

/// A Pod is unschedulable for a moment after its claim is made, as when a run is repeated at once. That is waited for.
fn await_binding(scene: &Scene, draft: &mut Draft, claim: &Object) {
    if claim.created().is_none_or(|created| scene.view.since(created) > TIME_TO_BIND) {
        return;
    }
    let about_claims = pattern!("(?i)persistent ?volume");
    let mut waiting = consumers(scene, claim);
    waiting.retain(|index| {
        let problem = scene.cases[*index].problem();
        problem.is_some_and(|problem| {
            problem.trouble == Trouble::Unschedulable && about_claims.is_match(&problem.detail)
        })
    });
    if waiting.is_empty() {
        return;
    }
    let change = Change::default().verify([Condition::ClaimBound(claim.address())]);
    let finding =
        Finding::fault("claim", claim.reference(), format!("{claim} is new, and its Pods still wait for it"));
    let work = Repair::only(Motive::Failure, change, Basis::Reference).decide();
    let id = draft.plan.repair(
        finding,
        Step::new("claim", claim.reference(), format!("Wait for {} to bind", claim.name()), work),
    );
    for case in waiting {
        draft.cause(&id, case, Gate::Scheduling);
    }
}

/// The cases that have, or are about to have, a Pod that mounts the claim.
fn consumers(scene: &Scene, claim: &Object) -> Vec<usize> {
    let waits = |index: &usize| {
        let case = &scene.cases[*index];
        case.workload.active_pods().any(|each| pod::mounts_claim(each.at("spec"), claim.name()))
            || (case.missing > 0
                && (pod::mounts_claim(case.workload.spec(), claim.name())
                    || is_from_template(case.workload.top, claim)))
    };
    (0..scene.cases.len()).filter(waits).collect()
}

fn is_from_template(set: &Object, claim: &Object) -> bool {
    set.kind == STATEFUL_SET
        && set.items("spec.volumeClaimTemplates").iter().any(|template| {
            let ordinal =
                claim.name().strip_prefix(&format!("{}-{}-", template.text("metadata.name"), set.name()));
            ordinal.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok())
        })
}

fn fits(volume: &Object, claim: &Object) -> bool {
    let offered = volume.strings("spec.accessModes");
    volume.text("status.phase") == "Available"
        && !volume.has("spec.claimRef")
        && Quantity::parse(volume.text("spec.capacity.storage"))
            >= Quantity::parse(claim.text("spec.resources.requests.storage"))
        && claim.strings("spec.accessModes").iter().all(|mode| offered.contains(mode))
}

struct Broken<'a> {
    claim: &'a Object,
    wanted: &'a str,
    classes: &'a [Object],
    volumes: &'a [Object],
    consumers: Vec<usize>,
    /// The claim's author may have meant exactly this storage, so no class is an obvious substitute.
    deliberate: bool,
    /// No other claim of the namespace waits for a volume.
    is_alone: bool,
}

/// The choice of a class, and the sentence that explains it.
fn choose(scene: &Scene, broken: &Broken, answer: Option<&str>) -> (Repair, String) {
    let Broken { claim, classes, deliberate, .. } = broken;
    let defaults: Vec<&Object> = classes.iter().filter(|class| is_default(class)).collect();
    let (likely, why) = match (answer, defaults.as_slice(), classes) {
        (Some(answer), ..) => (
            classes.iter().find(|class| class.name() == answer),
            "You chose the class with --storage-class.".to_owned(),
        ),
        _ if *deliberate => (
            None,
            "It asks for volumes made by hand or for a data source, which another class may not give it."
                .to_owned(),
        ),
        (None, [class], _) => (Some(*class), format!("{} is the cluster's default class.", class.name())),
        (None, _, [class]) => {
            (Some(class), format!("{} is the cluster's only class, and not its default.", class.name()))
        }
        _ => (None, "The cluster has no single default class.".to_owned()),
    };
    let mut repair =
        Repair::new(Motive::Failure, format!("Which storage class should {} use?", claim.name()))
            .flag("--storage-class CLASS")
            .doubts(intent::stated(claim).or_else(|| intent::unexplained_mark(claim, |_| false)))
            .doubts(likely.into_iter().flat_map(|class| substitute::doubts(broken, class)))
            .doubts(substitute::under_rules(scene, broken))
            .doubts(likely.and_then(|class| substitute::needs_a_file_system(scene, broken, class)))
            .doubts(likely.and_then(|class| substitute::out_of_reach(scene, broken, class)));
    for class in *classes {
        let label =
            format!("{}{}", class.text("provisioner"), if is_default(class) { " (default)" } else { "" });
        let basis = if is_default(class) && !deliberate { Basis::ClusterDefault } else { Basis::Guess };
        repair = repair.option(class.name(), label, recreation(broken, class), basis);
    }
    (repair, why)
}

fn repair(scene: &Scene, draft: &mut Draft, broken: Broken, answers: &[String]) -> Result<()> {
    let given = answer_for(answers, broken.claim.name());
    let (choice, why) = choose(scene, &broken, given);
    let Broken { claim, wanted, classes, consumers, .. } = broken;
    let mut answer = None;
    let foreign = claim.lingering_finalizers();
    let work = if classes.is_empty() {
        Work::Manual(
            "The cluster has no StorageClass. Create one, or a PersistentVolume that fits the claim.".into(),
        )
    } else if claim.has("spec.selector") {
        Work::Manual("The claim has a selector, which no provisioner honours. Create a PersistentVolume that matches it.".into())
    } else if !foreign.is_empty() {
        Work::Manual(format!(
            "Deleting the claim could hang on {}. Create the class that it names, or recreate it by hand.",
            sample(foreign)
        ))
    } else {
        let choice = choice.doubts(backlog::unseen(scene)).answer(given)?;
        answer = choice.settled().map(str::to_owned);
        choice.decide()
    };

    let summary = match wanted {
        "" => format!("{claim} turns provisioning off, and no volume fits it"),
        wanted => format!("{claim} asks for storage class {wanted}, which does not exist"),
    };
    let event = scene.events_of(claim).last().map(|event| excerpt(event.text("message")));
    let present = (!classes.is_empty())
        .then(|| format!("the cluster has: {}", sample(classes.iter().map(Object::name))));
    let finding =
        Finding::fault("claim", claim.reference(), summary).evidence(event.into_iter().chain(present));
    let set = scene.cases.iter().map(|case| case.workload.top).find(|top| is_from_template(top, claim));
    let template = set
        .map(|set| format!("{set} makes new claims from its volumeClaimTemplates: correct the class there."));
    let step = Step::new("claim", claim.reference(), format!("Recreate {} on {}", claim.name(), answer.as_deref().unwrap_or("a class that exists")), work)
        .why([why, format!(
            "The class cannot be patched. Nothing is bound or reserved, so no data is lost; the name and the size ({}) stay.",
            claim.text("spec.resources.requests.storage")
        )])
        .lasting(template.or_else(|| managers::to_last(claim, &["spec", "storageClassName"], "change storageClassName")));
    let id = draft.plan.repair(finding, step);
    consumers.iter().for_each(|&case| draft.cause(&id, case, Gate::Scheduling));
    // The claims of Pods that do not exist yet will come from the same template.
    let short =
        scene.cases.iter().find(|case| case.missing > 0 && is_from_template(case.workload.top, claim));
    if let Some(set) = short.map(|case| case.workload.top).filter(|set| {
        !draft.plan.findings.iter().any(|it| it.check == "template" && it.object.name == set.name())
    }) {
        let finding = Finding::fault(
            "template",
            set.reference(),
            format!("{set} will ask for the same class for its other Pods"),
        );
        draft.plan.find(
            finding
                .advice("Correct its volumeClaimTemplates, or run this again for each claim as it appears."),
        );
    }
    if let Some(class) = answer {
        let mut moved = claim.json.clone();
        moved["spec"]["storageClassName"] = class.into();
        // The other keys are given back by the claim that it replaces.
        let mut usage = quota::object_usage(&CLAIM, &moved);
        usage.retain(|key, _| key.contains(".storageclass."));
        draft.room.push((id, usage));
    }
    Ok(())
}

fn recreation(broken: &Broken, class: &Object) -> Change {
    let claim = broken.claim;
    // What the volume controller and the scheduler noted about the old class must not carry over.
    let stale = claim.map("metadata.annotations").into_keys().filter(|key| {
        ["volume.kubernetes.io/", "volume.beta.kubernetes.io/", "pv.kubernetes.io/"]
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    let mut edits = vec![claim.edit(&["spec", "storageClassName"], class.name())];
    let mut requires = vec![
        Condition::Unreserved(claim.address()),
        Condition::Has { target: class.address(), fields: Vec::new() },
    ];
    if let Some(volume) = substitute::own_volume(broken, class) {
        edits.push(claim.edit(&["spec", "volumeName"], volume.name()));
        let is_free = Field::new(&["status", "phase"], "Available");
        requires.push(Condition::Has { target: volume.address(), fields: vec![is_free] });
    }
    edits.extend(stale.map(|key| claim.edit(&["metadata", "annotations", key], ())));
    let write = claim
        .write(Op::Recreate(edits))
        .expecting([claim.field(&["spec"]), claim.field(&["metadata", "finalizers"])]);
    let verify = if !broken.consumers.is_empty() || !waits_for_a_pod(class) {
        Condition::ClaimBound(claim.address())
    } else {
        Condition::Has {
            target: claim.address(),
            fields: vec![Field::new(&["spec", "storageClassName"], class.name())],
        }
    };
    Change::new(Risk::Reversible, [write]).requires(requires).verify([verify])
}
