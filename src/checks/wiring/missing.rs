//! ConfigMaps, Secrets, keys, ServiceAccounts and Roles that are named and not there.

use serde_json::Value;

use crate::checks::Scene;
use crate::checks::mend::{Earlier, Fix, Flaw, Swap, names};
use crate::checks::rbac::refusals::is_local;
use crate::checks::repair::Basis;
use crate::plan::{Finding, Severity};
use crate::systems::kubernetes::kinds::{
    CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, CRON_JOB, REPLICA_SET, ROLE_BINDING,
};
use crate::systems::kubernetes::references::{self, Reference};
use crate::systems::kubernetes::{Json, Object, container, intent, rbac, stage};
use crate::words::{pattern, quote, resembles, sample};

pub fn references<'a>(scene: &Scene<'a>, index: usize) -> Vec<Flaw<'a>> {
    let top = scene.cases[index].workload.top;
    let mut flaws = Vec::new();
    for reference in references::of(references::spec(top)).iter().filter(|reference| !reference.optional) {
        let Some(all) = scene.list(reference.kind.clone()) else { continue };
        let need = Need { scene, index, top, reference };
        match all.iter().find(|object| object.name() == reference.name) {
            Some(object) => flaws.extend(need.missing_keys(object)),
            None => flaws.push(need.missing_object(all)),
        }
    }
    flaws
}

/// CronJobs whose next run cannot start. Unlike a Deployment's next Pod, that comes whatever anybody does.
pub(super) fn of_cron_jobs<'a>(scene: &Scene<'a>) -> Vec<Flaw<'a>> {
    let mut flaws = Vec::new();
    let cron_jobs = scene.view.if_recorded(|| scene.list(CRON_JOB)).unwrap_or_default();
    for cron_job in cron_jobs.iter().filter(|cron_job| !cron_job.is("spec.suspend")) {
        for reference in
            references::of(references::spec(cron_job)).iter().filter(|reference| !reference.optional)
        {
            let Some(all) = scene.list(reference.kind.clone()) else { continue };
            let lacks = match all.iter().find(|object| object.name() == reference.name) {
                None => format!("{} {}, which does not exist", reference.kind.name, reference.name),
                Some(object) => {
                    let Some(key) = reference.missing_key(object) else { continue };
                    format!("key {key}, which {object} does not have")
                }
            };
            let finding =
                Finding::fault("missing", cron_job.reference(), format!("{cron_job} needs {lacks}"))
                    .evidence([format!("in {}", reference.place)])
                    .advice("Its next run cannot start. Create what it needs, or correct the name.");
            flaws.push(Flaw::new(finding, None));
        }
    }
    flaws
}

/// The workloads other than the case at `index` that read a ConfigMap, counting those that have no Pod now.
pub(super) fn other_readers(scene: &Scene, index: usize, map: &Object) -> Vec<String> {
    let is_reader = |object: &Object| container::uses_config_map(references::spec(object), map.name());
    let mut readers = Vec::new();
    for (other, case) in scene.cases.iter().enumerate() {
        if other != index && (is_reader(case.workload.top) || case.workload.active_pods().any(is_reader)) {
            readers.push(case.workload.id.to_string());
        }
    }
    let scheduled = scene.list(CRON_JOB).into_iter().flatten();
    readers.extend(scheduled.filter(|job| is_reader(job)).map(Object::to_string));
    readers
}

/// A key whose value names an environment, such as `staging`, that the workload and its namespace do not.
fn setting_of_another_stage<'a>(scene: &Scene, workload: &Object, map: &'a Object) -> Option<&'a str> {
    let own = stage::around(scene.view, workload);
    let is_foreign = |value: &str| {
        let stand_in = pattern!(r"\b(mock|stub|legacy|deprecated)\b").find(value);
        stage::all_in(value).any(|named| stage::differ(own, Some(named)))
            || stand_in.is_some_and(|word| !workload.name().contains(word.as_str()))
    };
    map.map("data").into_iter().find(|(_, value)| is_foreign(value)).map(|(key, _)| key)
}

fn expiry_that_has_passed(scene: &Scene, map: &Object) -> Option<String> {
    let mut entries = map.map("data").into_iter();
    let (setting, _) =
        entries.find_map(|(key, text)| intent::past_date(scene.view, &format!("{key}={text}")))?;
    Some(setting)
}

/// One reference of one workload.
struct Need<'s, 'a> {
    scene: &'s Scene<'a>,
    index: usize,
    top: &'a Object,
    reference: &'s Reference<'a>,
}

impl<'a> Need<'_, 'a> {
    fn flaw(&self, what: String, wrong: &str, fixes: Vec<Fix<'a>>) -> Flaw<'a> {
        let case = &self.scene.cases[self.index];
        let id = &case.workload.id;
        let mut finding = Finding::fault("missing", id.clone(), format!("{id} needs {what}"))
            .evidence([format!("in {}", self.reference.place)]);
        if case.missing == 0 && case.failing.is_empty() {
            finding.severity = Severity::Warning;
            finding = finding.advice("Its next Pod will not start without it.");
        } else if fixes.is_empty() {
            finding = finding.advice("Create it, or correct the name.");
        }
        Flaw::new(finding, Some(self.index)).fixes(wrong, fixes)
    }

    fn swap(&self, pointer: &str, to: &str) -> Vec<Swap<'a>> {
        vec![Swap::set(self.top, format!("{}{pointer}", references::spec_pointer(self.top)), to)]
    }

    /// What the revision that still runs has at a pointer from the Pod spec.
    fn before(&self, pointer: &str) -> Option<&'a str> {
        let earlier = Earlier::of(self.scene, &self.scene.cases[self.index])?;
        earlier.value(&format!("{}{pointer}", references::spec_pointer(self.top)))?.as_str()
    }

    /// Whether the ConfigMap has another version's label, or was read by a revision that was set up otherwise.
    fn is_of_another_release(&self, map: &Object) -> bool {
        let own = self.scene.cases[self.index].workload.all_labels();
        let differs = |key: &&str| map.label(key).zip(own.get(key)).is_some_and(|(one, other)| one != *other);
        if ["app.kubernetes.io/version", "version"].iter().any(differs) {
            return true;
        }
        let setup = |spec: &'a Value| -> Vec<&'a str> {
            container::all(spec).map(|each| each.text("image")).chain(container::literals(spec)).collect()
        };
        self.scene.list(REPLICA_SET).into_iter().flatten().any(|set| {
            set.controller().is_some_and(|owner| owner["uid"] == self.top.uid())
                && container::uses_config_map(references::spec(set), map.name())
                && setup(references::spec(set)) != setup(references::spec(self.top))
        })
    }

    /// Whether the version in the name that is asked for stands for a format: the workload or the ConfigMap has one.
    fn needs_another_format(&self, map: &Object) -> bool {
        if !names::is_other_version(self.reference.name, map.name()) {
            return false;
        }
        let states_one = pattern!(
            r#"(?im)(^|[\s"_.-])(schema|format|version|revision|layout)([_.-]?version)?"?( *[:=] *| )["']?v?[0-9]+["']?,?\s*$"#
        );
        let spec = references::spec(self.top);
        let commands = container::all(spec).flat_map(container::argv).map(str::to_owned);
        let entries = map.map("data").into_iter().map(|(key, text)| format!("{key}= {text}"));
        let mut texts = container::variables(spec).into_iter().chain(commands).chain(entries);
        let version = self.reference.name.rsplit('-').next().unwrap_or_default();
        texts.any(|text| states_one.is_match(&text)) || self.top.name().split('-').any(|word| word == version)
    }

    fn missing_object(&self, all: &'a [Object]) -> Flaw<'a> {
        let Reference { kind, name, keys, pointer, .. } = self.reference;
        let reads = self.scene.view.track();
        let before = self.before(pointer);
        let mut fixes = Vec::new();
        let mut evidence = Vec::new();
        let own_labels = self.scene.cases[self.index].workload.all_labels();
        for object in all {
            let is_earlier = before == Some(object.name());
            let is_same_name = (names::is_misspelling(name, object.name())
                || (names::is_other_version(name, object.name()) && !pointer.contains("/envFrom/")))
                && !names::is_spelt_as_meant(name, object.name(), self.top.name());
            let has_keys = keys.iter().all(|(key, _)| references::keys(object).contains(key));
            if !(is_earlier || is_same_name || resembles(name, object.name()))
                || !has_keys
                || self.scene.site.canary.mark(object).is_some()
            {
                continue;
            }
            // The earlier one is not unused. Whether it fits this revision is for `mend` to say.
            let mut basis = Basis::Guess;
            if *kind == CONFIG_MAP && !is_earlier {
                let readers = other_readers(self.scene, self.index, object);
                if !readers.is_empty() {
                    evidence.push(format!("{object} is read by {}", sample(readers)));
                } else if let Some(key) = intent::dividing_label(&object.labels(), &own_labels) {
                    evidence.push(format!("{object} has another {key}"));
                } else if let Some(key) = setting_of_another_stage(self.scene, self.top, object) {
                    evidence.push(format!("by its {key}, {object} is for another environment"));
                } else if self.is_of_another_release(object) || self.needs_another_format(object) {
                    evidence.push(format!("{object} was for another release"));
                } else if let Some(setting) = expiry_that_has_passed(self.scene, object) {
                    evidence.push(format!("by its {setting}, {object} is out of date"));
                } else if is_same_name && object.items("metadata.ownerReferences").is_empty() {
                    evidence.push(format!("nothing reads {object}"));
                    basis = Basis::Reference;
                }
            }
            fixes.push(Fix {
                value: object.name().to_owned(),
                label: format!("use {object}, not {name}"),
                swaps: self.swap(pointer, object.name()),
                basis,
            });
        }
        let mut flaw = self.flaw(format!("{} {name}, which does not exist", kind.name), name, fixes);
        flaw.finding.evidence.extend(evidence);
        if *kind != CONFIG_MAP {
            return flaw.doubts([format!("Another {} has other data or rights.", kind.name)]);
        }
        flaw.doubts(self.scene.gaps()).rests_on(&reads)
    }

    fn missing_keys(&self, object: &'a Object) -> Vec<Flaw<'a>> {
        let present = references::keys(object);
        let mut flaws = Vec::new();
        for (key, pointer) in self.reference.keys.iter().filter(|(key, _)| !present.contains(key)) {
            let before = self.before(pointer);
            let mut fixes = Vec::new();
            for other in &present {
                let is_same_name = names::is_the_same_key(key, other);
                let is_alike = resembles(&names::bare_key(key), &names::bare_key(other));
                if is_same_name || before == Some(other) || is_alike {
                    fixes.push(Fix {
                        value: (*other).to_owned(),
                        label: format!("read key {other} of {object}, not {key}"),
                        swaps: self.swap(pointer, other),
                        basis: if is_same_name { Basis::Reference } else { Basis::Guess },
                    });
                }
            }
            let mut flaw = self.flaw(format!("key {key}, which {object} does not have"), key, fixes);
            if !present.is_empty() {
                flaw.finding.evidence.push(format!("it has {}", sample(&present)));
            }
            flaws.push(flaw);
        }
        flaws
    }
}

/// Granting rights is left to `triage rolebinding`, which shows what each subject gains.
pub(super) fn roles<'a>(scene: &Scene<'a>) -> Vec<Flaw<'a>> {
    let wide = scene
        .view
        .list_all(CLUSTER_ROLE_BINDING)
        .into_iter()
        .flatten()
        .filter(|binding| rbac::subjects_of(binding).iter().any(|subject| is_local(scene, subject)));
    let mut flaws = Vec::new();
    for binding in scene.list(ROLE_BINDING).into_iter().flatten().chain(wide) {
        let role = rbac::role_of(binding);
        if !matches!(scene.view.get(&role), Some(None)) {
            continue;
        }
        let subjects = rbac::subjects_of(binding);
        let user =
            scene.cases.iter().find(|case| !case.has_ended() && subjects.contains(&case.workload.account()));
        let siblings = scene
            .view
            .optionally(|| scene.view.list_metadata(role.kind.clone(), role.namespace.as_deref()))
            .unwrap_or_default();
        let near: Vec<&str> =
            siblings.iter().map(Object::name).filter(|it| resembles(&role.name, it)).collect();
        let command = format!(
            "triage rolebinding {} {} {}{}",
            quote(binding.name()),
            if role.kind == CLUSTER_ROLE { "--cluster-role" } else { "--role" },
            if let [only] = near[..] { quote(only) } else { "ROLE".into() },
            binding.namespace().map_or(String::new(), |home| format!(" -n {home}")),
        );
        let severity = if user.is_some() { Severity::Fault } else { Severity::Warning };
        let finding = Finding::new(
            severity,
            "role",
            binding.reference(),
            format!("{binding} grants {role}, which does not exist"),
        )
        .evidence(user.map(|case| {
            format!("{} runs as {}, and gets nothing from it", case.workload.id, case.workload.account())
        }))
        .advice(format!("Create the role, or bind another: `{command}`"));
        flaws.push(Flaw::new(finding, None));
    }
    flaws
}
