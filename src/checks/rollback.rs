//! Taking a Deployment back from a template whose Pods fail to the one that still runs.
//!
//! No Pod is replaced by it, so Ready Pods afterwards prove nothing. Whatever a new Pod of the old template would
//! get that those did not is left as a step by hand, and the run does not pass as a repair.

use std::collections::BTreeMap;

use serde_json::Value;

use super::remedy::Remedy;
use super::scene::{Case, latest_lines};
use super::{ONE_RELEASE, Scene, network_errors, repair, replaceable, restart};
use crate::plan::{Change, Condition, Edit, Path, Plan, Risk, Step, Work};
use crate::systems::kubernetes::kinds::{DEPLOYMENT, JOB, POD, REPLICA_SET};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Json, Object, container, diff};
use crate::words::{excerpt, join, pattern, sample};

pub const VALUE: &str = "rollback";

pub struct Rollback {
    pub remedy: Remedy,
    /// Why it may not be the repair. With none, it changes what failed.
    pub doubts: Vec<String>,
    /// What is left to do before a new Pod is known to start.
    pub sequel: Option<Step>,
}

/// Adds the step that has to follow the step `rollback`.
pub fn follow(plan: &mut Plan, rollback: &str, sequel: Option<Step>) {
    if let Some(step) = sequel {
        plan.add_step(Step { after: vec![rollback.to_owned()], ..step });
    }
}

pub fn of<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<Rollback> {
    let top = case.workload.top;
    let (new, old): (Vec<&Object>, Vec<&Object>) =
        case.workload.active_pods().partition(|pod| case.workload.has_made(pod));
    // If a Pod of the new template is Ready, something else is wrong.
    let is_bad =
        case.problem().is_some() && !new.iter().any(|pod| pod::is_ready(pod) && !is_failing(case, pod));
    if top.kind != DEPLOYMENT || top.is("spec.paused") || !is_bad || !old.iter().all(|pod| pod::is_ready(pod))
    {
        return None;
    }
    let youngest = *old.iter().max_by_key(|pod| pod.created())?;
    let owner = youngest.controller()?;
    if old.iter().any(|pod| pod.controller() != Some(owner)) {
        return None;
    }
    let good = scene.list(REPLICA_SET)?.iter().find(|set| owner["uid"] == set.uid())?;

    let mut template = good.at("spec.template").clone();
    if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
        labels.remove("pod-template-hash");
    }
    let edits = diff::edits(&["spec", "template"], top.at("spec.template"), &template);
    let revision = good.annotation("deployment.kubernetes.io/revision").unwrap_or("?");
    let (cause, mut doubts) = match undone_failure(scene, case, good.at("spec.template.spec")) {
        Ok(image) => (format!("{image} cannot be pulled. "), Vec::new()),
        Err(doubt) => (String::new(), vec![doubt]),
    };
    // A release may bring a fix along with its image, and the next Pod would lack that again.
    let is_more_than_the_image = |edit: &&Edit| {
        let path = &edit.path.0;
        path.get(2).is_some_and(|part| part == "spec")
            && !path.iter().any(|part| part == "image" || part == "imagePullSecrets")
    };
    let fields: Vec<&str> = edits.iter().filter(is_more_than_the_image).map(field_name).collect();
    if doubts.is_empty() && !fields.is_empty() {
        doubts.push(format!("The rollback takes back more than the image: {} too.", sample(fields)));
    }
    doubts.extend(takes_back_a_fix(case));
    if old.iter().any(|pod| is_failing(case, pod)) {
        doubts.push(format!("Pods of revision {revision} keep failing too."));
    }
    if doubts.is_empty() {
        let reads = scene.view.track();
        let of_the_release = job_of_the_release(scene, case).or_else(|| build_under_way(scene, case));
        doubts.extend(of_the_release.or_else(|| logged_error(scene, youngest)));
        doubts.extend(scene.gaps().or_else(|| repair::unread(&reads.unanswered())));
    }
    let gaps = untried(scene, case, good, youngest);
    let sequel = (!gaps.is_empty()).then(|| {
        let instructions = format!(
            "The rollback takes back only the Pod template, and no new Pod is known to start: {}. Restore what has \
             changed, or see that a new Pod becomes Ready. Until then the running Pods may be the only ones that work.",
            join(&gaps, "; ")
        );
        let title = format!("Restore the configuration that {} worked with", top.name());
        Step::new("restore", top.reference(), title, Work::Manual(instructions))
    });
    let write = top.patch(edits).expecting([top.field(&["spec", "template"])]);
    let change = Change::new(Risk::Reversible, [write])
        .verify([Condition::RolledOut(top.address())])
        .notes([format!("{cause}The Pods of revision {revision} are Ready, and are not replaced.")])
        .notes(gaps.iter().map(|gap| format!("No new Pod is known to start afterwards: {gap}.")));
    let label = format!("Roll {} back to revision {revision}", top.name());
    Some(Rollback { remedy: Remedy { value: VALUE.into(), label, change }, doubts, sequel })
}

/// The way out of a release that closes a hole is forward.
fn takes_back_a_fix(case: &Case) -> Option<String> {
    let top = case.workload.top;
    let images = container::all(case.workload.spec()).map(|each| each.text("image").rsplit(':').next());
    let mut texts = images.chain([top.annotation("kubernetes.io/change-cause")]).flatten();
    let is_a_fix =
        pattern!(r"(?i)\b(cve|ghsa|hot.?fix|security|vulnerab\w+|exploit|urgent|emergency|revert)");
    let said = texts.find(|text| is_a_fix.is_match(text))?;
    Some(format!(
        "The new revision of {top} may mend what is wrong with the one that runs: {}",
        excerpt(said)
    ))
}

/// A migration that came with the new template is not taken back with it.
fn job_of_the_release(scene: &Scene, case: &Case) -> Option<String> {
    let released = case.workload.creator.created()?;
    for other in scene.cases.iter().filter(|other| other.workload.top.kind == JOB) {
        let job = other.workload.top;
        let is_a_hook = scene.site.hook.annotations.iter().any(|key| job.annotation(key).is_some());
        let migrates = pattern!("migrat|schema|upgrade|flyway|liquibase|alembic").is_match(job.name());
        let has_run = job.int("status.succeeded") > Some(0) || other.is_job_at_work();
        let is_as_old =
            job.created().is_some_and(|created| created.duration_since(released).abs() <= ONE_RELEASE);
        if (is_a_hook || migrates) && has_run && is_as_old {
            return Some(format!("{job} ran with this release, and the rollback does not undo what it did."));
        }
    }
    None
}

/// A pipeline may deploy an image before it has pushed it.
fn build_under_way(scene: &Scene, case: &Case) -> Option<String> {
    let mut images = container::all(case.workload.spec()).map(|each| each.text("image"));
    images.find_map(|image| {
        let names_it = |other: &&Case| {
            (other.workload.is_job() || other.workload.top.kind == POD)
                && !other.has_ended()
                && container::literals(other.workload.spec())
                    .any(|text| !image.is_empty() && text.contains(image))
        };
        let builder = scene.cases.iter().find(names_it)?;
        Some(format!("{} names {image}, and may be about to push it.", builder.workload.id))
    })
}

/// Ready is no proof that the old revision still works.
fn logged_error(scene: &Scene, ready: &Object) -> Option<String> {
    let line = latest_lines(scene.view, ready, ready.at("spec"))
        .find(|line| network_errors::is_failed_work(line))?;
    Some(format!(
        "The revision that still runs may not work either. {} logs: {}",
        ready.name(),
        excerpt(line)
    ))
}

fn is_failing(case: &Case, pod: &Object) -> bool {
    case.failing.iter().any(|(failing, _)| failing.uid() == pod.uid())
}

/// The image whose failed pull the rollback does away with, or why the rollback is not shown to change what failed.
fn undone_failure<'a>(scene: &Scene<'a>, case: &Case<'a>, good: &Value) -> Result<&'a str, String> {
    let bad = case.workload.spec();
    let mut undone = Err("Nothing shows that the template is why the new Pods fail.".to_owned());
    for (pod, _) in &case.failing {
        for (status, _) in
            pod::statuses(pod).filter(|(status, _)| status.text("state.waiting.reason").contains("Image"))
        {
            let is_it = |container: &&Value| container["name"] == status["name"];
            let image = container::all(bad).find(is_it).map(|container| container.text("image"));
            let earlier = container::all(good).find(is_it).map(|container| container.text("image"));
            // While the kubelet backs off, only its last event has the registry's answer.
            let events = scene.events_of(pod).iter().map(|event| event.text("message"));
            let answers: Vec<&str> = events
                .filter(|message| message.contains("pull"))
                .chain([status.text("state.waiting.message")])
                .collect();
            let passing = pattern!(
                r"(?i)too ?many ?requests|rate.?limit|QPS exceeded|\b50[0234] (internal|bad gateway|service unav|gateway time)"
            );
            let is_refused = |answer: &&str| {
                pattern!(r"(?i)unauthori[sz]ed|denied|forbidden|credentials").is_match(answer)
            };
            let has_other_login =
                bad["imagePullSecrets"] != good["imagePullSecrets"] && answers.iter().any(is_refused);
            let Some(image) = image.filter(|image| Some(*image) != earlier || has_other_login) else {
                return Err(format!(
                    "The rollback does not change the image of container {}, which is what cannot be pulled.",
                    status.text("name")
                ));
            };
            if earlier.is_some_and(|earlier| is_a_lower_version(image, earlier)) {
                return Err(format!(
                    "{image} is a lower version, so someone may mean to leave the one that runs."
                ));
            }
            if let Some(answer) = answers.iter().find(|answer| passing.is_match(answer)) {
                return Err(format!(
                    "The registry's answer says nothing against {image}: {}",
                    excerpt(answer)
                ));
            }
            if !has_other_login && let Some(answer) = answers.iter().find(|answer| is_a_refused_login(answer))
            {
                return Err(format!(
                    "The registry refuses the login, which says nothing against {image}: {}",
                    excerpt(answer)
                ));
            }
            let is_bare = pattern!(r#"^Back-off pulling image "[^"]*"$"#)
                .is_match(status.text("state.waiting.message"));
            if is_bare
                && !scene.view.is_manifests()
                && scene.view.objects(Scene::events_request(scene.namespace)).is_none()
            {
                return Err("The events, which have the registry's answer, could not be read.".to_owned());
            }
            undone = Ok(image);
        }
    }
    undone
}

/// Compares two images by their tags, or two versions such as `v1.4.2`.
pub fn is_a_lower_version(new: &str, old: &str) -> bool {
    let numbers = |text: &str| -> Option<Vec<u64>> {
        let tag = text.rsplit(':').next()?;
        tag.trim_start_matches('v').split('.').map(|number| number.parse().ok()).collect()
    };
    numbers(new).zip(numbers(old)).is_some_and(|(new, old)| new < old)
}

/// A variable goes by its name, and any other field by its key.
fn field_name(edit: &Edit) -> &str {
    let keys = &edit.path.0;
    let variable = keys.iter().skip_while(|key| *key != "env").nth(1).and_then(|key| Path::item(key));
    variable.or(keys.last().map(String::as_str)).unwrap_or_default()
}

/// Docker Hub words a repository that does not exist as a refusal too.
fn is_a_refused_login(answer: &str) -> bool {
    pattern!("(?i)401 unauthorized|no basic auth|token has expired|FailedToRetrieveImagePullSecret|unable to retrieve some image pull secrets")
        .is_match(answer)
        && !answer.contains("does not exist")
}

/// What a new Pod of the `good` ReplicaSet would get, or lack, that the one which is Ready did not.
fn untried<'a>(scene: &Scene<'a>, case: &Case<'a>, good: &Object, ready: &'a Object) -> Vec<String> {
    let reads = scene.view.track();
    let mut gaps =
        Vec::from_iter(restart::missing_input(scene.view, scene.namespace, good.at("spec.template.spec")));
    if replaceable::would_lack_a_file(scene.view, ready).is_some() {
        gaps.push("the key of a file that the Ready Pods mount by subPath is gone".to_owned());
    }
    let release_began =
        case.workload.creator.created().and_then(|created| created.checked_sub(ONE_RELEASE).ok());
    let has_run = case.problem().is_some_and(|problem| problem.trouble != Trouble::Image);
    let mut changed = BTreeMap::<String, Vec<&str>>::new();
    for input in restart::changed_inputs(scene.view, ready) {
        let what = match input.only_written {
            None => "differs from what the Ready Pods have",
            Some(written) if has_run || Some(written) >= release_began => {
                "was written after the Ready Pods started"
            }
            // A certificate, say, that was renewed long before a rollout whose Pods never ran.
            Some(_) => continue,
        };
        changed.entry(format!("{} {what}", input.source)).or_default().extend(input.keys);
    }
    for (what, mut keys) in changed {
        keys.sort_unstable();
        keys.dedup();
        gaps.push(if keys.is_empty() { what } else { format!("{what} ({})", sample(keys)) });
    }
    if !reads.unanswered().is_empty() {
        gaps.push(format!("its configuration was not compared, for want of: {}", sample(reads.unanswered())));
    }
    gaps
}
