//! Status objects: ConfigMaps that a reconciler writes. They are outputs, so they are watched and
//! never patched.

use std::collections::BTreeSet;

use serde_json::json;

use super::scene::Case;
use super::{Draft, Scene};
use crate::plan::{Access, Condition, Finding, Path, Severity, Subject};
use crate::systems::kubernetes::conditions::{is_a_reason, reported};
use crate::systems::kubernetes::kinds::{CLUSTER_ROLE_BINDING, CONFIG_MAP, POD, ROLE_BINDING};
use crate::systems::kubernetes::{Json, Object, pod, rbac};
use crate::words::{excerpt, pattern, sample};

pub struct Output<'a> {
    object: &'a Object,
    manager: &'a str,
    failing: Vec<String>,
}

impl Output<'_> {
    /// Whether it reports that a rollout or a workload fails, and gives no reason that is about something else.
    pub fn may_wait_on_a_leftover(&self, scene: &Scene) -> bool {
        let of_a_rollout = pattern!(
            r"(?i)lock|hook|wait|block|stuck|stall|pending|progress|held|roll|deploy|release|sync|reconcil|migrat|upgrad"
        );
        let mut reasons = self.object.map("data");
        reasons.retain(|key, text| is_a_reason(key) && !text.trim().is_empty());
        let is_explained = !reasons.is_empty() && !reasons.values().any(|text| of_a_rollout.is_match(text));
        if self.failing.is_empty() || is_explained || self.only_repeats_what_pods_show(scene) {
            return false;
        }
        // A report on backups or certificates says nothing of what a rollout has left behind.
        let topic = scene.site.status.name.without(self.object.name());
        let keys = self.failing.iter().filter_map(|entry| entry.split(':').next());
        let is_of_a_workload = |name: &str| {
            scene.cases.iter().any(|case| !case.workload.is_job() && case.workload.id.name == name)
        };
        !reasons.is_empty()
            || ["", "app", scene.namespace].contains(&topic.as_str())
            || of_a_rollout.is_match(&topic)
            || self.failing.iter().any(|entry| of_a_rollout.is_match(entry))
            || keys.chain([topic.as_str()]).any(is_of_a_workload)
    }

    /// Whether all that it reports is about workloads whose own Pods fail, which is reason enough for the report.
    fn only_repeats_what_pods_show(&self, scene: &Scene) -> bool {
        let failing_cases: Vec<&Case> =
            scene.cases.iter().filter(|case| !case.has_ended() && case.problem().is_some()).collect();
        let fails = |name: &str| failing_cases.iter().any(|case| case.workload.id.name == name);
        let mut keys = self.failing.iter().filter_map(|entry| entry.split(':').next());
        let sums_up = pattern!("(?i)^(status|phase|state|health)$");
        // A crash may come of a leftover. An image that cannot be pulled does not.
        let lacks_an_image = failing_cases
            .iter()
            .any(|case| case.problem().is_some_and(|problem| problem.trouble == pod::Trouble::Image));
        fails(&scene.site.status.name.without(self.object.name()))
            || keys.all(|key| fails(key) || (lacks_an_image && sums_up.is_match(key)))
    }
}

pub fn find<'a>(scene: &Scene<'a>) -> Vec<Output<'a>> {
    let site = &scene.site.status;
    let output = |object: &'a Object| {
        let failing = reported(object, &site.unhealthy);
        let by_hand = |manager: &&str| {
            manager.starts_with("kubectl")
                || ["helm", "argocd-controller", "kustomize-controller"].contains(manager)
        };
        let manager = object
            .managers_of(&Path::new(&["data"]))
            .into_iter()
            .map(|entry| entry.text("manager"))
            .find(|name| !by_hand(name))?;
        (!failing.is_empty() || !reported(object, &site.healthy).is_empty()).then_some(Output {
            object,
            manager,
            failing,
        })
    };
    scene
        .list(CONFIG_MAP)
        .into_iter()
        .flatten()
        .filter(|map| site.name.matches(map.name()))
        .filter_map(output)
        .collect()
}

/// Call this last: a failing output is blocked by every fault found so far.
pub fn report(scene: &Scene, draft: &mut Draft, outputs: &[Output]) {
    let plan = &mut draft.plan;
    for Output { object, manager, failing } in outputs {
        if failing.is_empty() && plan.steps.is_empty() {
            continue;
        }
        plan.leave_alone(
            object.reference(),
            format!("an output: {manager} writes it, so a patch would change nothing and not last"),
        );
        if !plan.steps.is_empty() {
            plan.final_checks.push(Condition::ReportsNone {
                target: object.address(),
                of: scene.site.status.unhealthy.clone(),
            });
        }
        if failing.is_empty() {
            continue;
        }
        let mut evidence = vec![sample(failing)];
        let writer = scene.view.optionally(|| writer(scene, object, manager));
        let line = writer.and_then(|pod| {
            let log = scene.view.optionally(|| {
                scene.view.log(pod, pod.items("spec.containers").first()?.text("name"), false)
            })?;
            log.lines().rfind(|line| !line.trim().is_empty()).map(excerpt)
        });
        evidence.extend(writer.map(|pod| {
            format!("{manager} appears to run as {pod} in {}", pod.namespace().unwrap_or_default())
        }));
        evidence.extend(line.iter().map(|line| format!("its last log line: {line}")));
        plan.detail("outputs", json!({"object": object.reference(), "manager": manager, "writer": writer.map(Object::reference), "last_log_line": line}));

        let summary =
            format!("{object} reports {} of {} entries as failing", failing.len(), object.map("data").len());
        let faults: Vec<String> = plan
            .findings
            .iter()
            .filter(|it| it.severity == Severity::Fault)
            .map(|it| it.id.clone())
            .collect();
        let mut finding =
            Finding::new(Severity::Symptom, "status", object.reference(), summary).evidence(evidence);
        if faults.is_empty() {
            finding = finding.advice(format!(
                "No cause was found here. The source or log of {manager} shows which signals it reads."
            ));
        }
        let id = plan.find(finding);
        faults.iter().for_each(|fault| plan.blocks(fault, &id));
    }
}

/// The running Pod that may write the object and is named most like its field manager. A manager's
/// name is self-declared, so this is a lead and not proof.
fn writer<'a>(scene: &Scene<'a>, object: &Object, manager: &str) -> Option<&'a Object> {
    let words = |name: &str| -> BTreeSet<String> {
        name.split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 2)
            .map(str::to_lowercase)
            .collect()
    };
    // Much is named after the namespace, so those words only break ties.
    let shared = |names: &[&str]| {
        let shared = &words(&names.join("-")) & &words(manager);
        ((&shared - &words(scene.namespace)).len(), shared.len())
    };
    let bindings = [scene.list(ROLE_BINDING), scene.view.list_all(CLUSTER_ROLE_BINDING)];
    let mut candidates = BTreeSet::new();
    for binding in
        bindings.into_iter().flatten().flatten().filter(|binding| !binding.name().starts_with("system:"))
    {
        for account in rbac::subjects_of(binding) {
            if let Subject::ServiceAccount { namespace, name } = &account {
                candidates.insert((shared(&[binding.name(), name, namespace]), account));
            }
        }
    }
    let best = candidates.last().map(|(score, _)| *score).filter(|score| score.0 > 0)?;
    let may_write = |account: &Subject| {
        ["patch", "update"]
            .iter()
            .any(|verb| scene.view.allowed(account, &Access::to(verb, &object.address())) == Some(true))
    };
    let writers: Vec<&Subject> = candidates
        .iter()
        .filter(|(score, account)| *score == best && may_write(account))
        .map(|(_, account)| account)
        .collect();
    let [Subject::ServiceAccount { namespace, name }] = writers[..] else { return None };
    let pods = scene.view.list_where(POD, Some(namespace), &format!("spec.serviceAccountName={name}"))?;
    pods.iter().filter(|pod| pod::is_active(pod)).max_by_key(|pod| shared(&[pod.name()]))
}
