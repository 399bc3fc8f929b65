//! What a workload's Pods show, taken together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Options;
use super::inspect::{self, Difference, Focus, Verdict};
use super::unexamined::{self, Use};
use crate::checks::Scene;
use crate::checks::scene::Case;
use crate::systems::View;
use crate::systems::kubernetes::env::{self, Configured};
use crate::systems::kubernetes::kinds::{CONFIG_MAP, SECRET};
use crate::systems::kubernetes::pod::{self, Trouble};
use crate::systems::kubernetes::{Object, container, references};
use crate::words::{count, sample};

/// One workload's Pods and configuration.
pub struct Survey<'s, 'a> {
    pub case: &'s Case<'a>,
    pub verdicts: Vec<(&'a Object, Verdict<'a>)>,
    /// The selected Pods that disagree.
    pub victims: Vec<&'a Object>,
    pub unexamined: Vec<Use<'a>>,
    /// What each container of a new Pod would get.
    pub template: Vec<Configured<'a>>,
    /// The ConfigMaps and Secrets that a new Pod would get its variables and files from.
    pub sources: Vec<&'a Object>,
}

/// Why a Pod of this spec could not start for want of a ConfigMap, a Secret or a key.
pub fn missing_input(view: &View, namespace: &str, spec: &Value) -> Option<String> {
    for reference in references::of(spec) {
        if reference.optional || ![CONFIG_MAP, SECRET].contains(&reference.kind) {
            continue;
        }
        let address = reference.kind.clone().at(Some(namespace), reference.name);
        let what = match view.get(&address) {
            None => continue,
            Some(None) => "does not exist".to_owned(),
            Some(Some(source)) => {
                let Some(key) = reference.missing_key(source) else { continue };
                format!("has no key {key}")
            }
        };
        return Some(format!("{address} {what}, so a new Pod could not start"));
    }
    None
}

impl<'s, 'a> Survey<'s, 'a> {
    /// `is_asked` says that a mounted source which cannot be read is a blind spot, however it is mounted.
    pub fn take(
        scene: &Scene<'a>,
        case: &'s Case<'a>,
        selected: &dyn Fn(&Object) -> bool,
        focus: &Focus,
        is_asked: bool,
    ) -> Self {
        let view = scene.view;
        let spec = case.workload.spec();
        let mut verdicts = Vec::new();
        let mut victims = Vec::new();
        let mut uses = Vec::new();
        for pod in case.workload.active_pods() {
            let verdict = inspect::pod(view, pod, focus);
            if selected(pod) && matches!(verdict, Verdict::Differs(_) | Verdict::Logged(_)) {
                victims.push(pod);
            }
            verdicts.push((pod, verdict));
            if focus.names.is_empty() {
                uses.extend(unexamined::of(view, pod, is_asked));
            }
        }
        let template =
            container::all(spec).map(|container| env::configured(view, scene.namespace, container)).collect();
        let mut sources = BTreeMap::new();
        for reference in references::of(spec) {
            if [CONFIG_MAP, SECRET].contains(&reference.kind) && reference.place != "imagePullSecrets" {
                let address = reference.kind.at(Some(scene.namespace), reference.name);
                // Where a verdict rests on one, it has been asked for above.
                if let Some(Some(source)) = view.optionally(|| view.get(&address)) {
                    sources.insert(address, source);
                }
            }
        }
        Self { case, verdicts, victims, unexamined: uses, template, sources: sources.into_values().collect() }
    }

    pub fn is_victim(&self, pod: &Object) -> bool {
        self.victims.iter().any(|victim| victim.uid() == pod.uid())
    }

    pub fn reads(&self, source: &Object) -> bool {
        self.sources.iter().any(|own| own.uid() == source.uid())
    }

    pub fn without_values(&self, line: &str) -> String {
        self.template.iter().fold(line.to_owned(), |line, configured| configured.without_values(&line))
    }

    pub fn differences(&self) -> impl Iterator<Item = (&'a Object, &Difference<'a>)> {
        self.verdicts.iter().flat_map(|(pod, verdict)| match verdict {
            Verdict::Differs(all) => all.iter().map(|difference| (*pod, difference)).collect(),
            _ => Vec::new(),
        })
    }

    pub fn agreeing(&self) -> Vec<&'a Object> {
        self.verdicts
            .iter()
            .filter(|(_, verdict)| matches!(verdict, Verdict::Agrees))
            .map(|(pod, _)| *pod)
            .collect()
    }

    /// Names and states only: no value is ever part of the evidence.
    pub fn evidence(&self) -> Vec<String> {
        let mut by_variable = BTreeMap::<String, BTreeSet<&str>>::new();
        for (pod, difference) in self.differences().filter(|(pod, _)| self.is_victim(pod)) {
            let state = match difference.running {
                None => "is gone or has other content",
                Some("") => "is unset or empty",
                Some(_) => "has another value",
            };
            let source = difference.source.map_or(String::new(), |(source, _)| format!(", from {source},"));
            by_variable.entry(format!("{}{source} {state}", difference.name)).or_default().insert(pod.name());
        }
        let logged = self.verdicts.iter().filter_map(|(_, verdict)| match verdict {
            Verdict::Logged(line) | Verdict::FailsRegardless(line) => Some(line.clone()),
            _ => None,
        });
        let agreeing = self.agreeing();
        let ready = agreeing.iter().filter(|pod| pod::is_ready(pod)).count();
        let others = (!agreeing.is_empty()).then(|| {
            format!("with the current configuration: {}, {ready} Ready", count(agreeing.len(), "Pod"))
        });
        by_variable
            .iter()
            .map(|(what, pods)| format!("{what} in {}", sample(pods)))
            .chain(logged.take(3))
            .chain(others)
            .collect()
    }

    /// Why a new Pod would be no better off.
    pub fn refusal(&self, scene: &Scene, options: &Options) -> Option<String> {
        // A step that replaces Pods asks again, and then rests on the answer.
        let missing =
            scene.view.optionally(|| missing_input(scene.view, scene.namespace, self.case.workload.spec()));
        if missing.is_some() {
            return missing;
        }
        let mut differences = self.differences().map(|(_, difference)| difference);
        if let Some(lost) =
            differences.find(|difference| !difference.is_file() && difference.configured.is_empty())
        {
            return Some(format!(
                "{} is empty or undefined in the configuration now, so a new Pod would lose it",
                lost.name
            ));
        }
        // In a sweep of many workloads, one that never had the variable is not missing it.
        let may_have_lost_it =
            options.one_workload && self.template.iter().any(|configured| configured.lacks_a_source);
        let is_lacking = |name: &&String| {
            let values: Vec<_> =
                self.template.iter().filter_map(|configured| configured.variables.get(*name)).collect();
            values.iter().all(|variable| variable.value.is_empty())
                && (may_have_lost_it || !values.is_empty())
        };
        if let Some(name) = options.focus.names.iter().find(is_lacking) {
            return Some(format!(
                "{name} is empty or undefined in the configuration now, so a new Pod would lack it"
            ));
        }
        let agreeing = self.agreeing();
        let is_failing = |pod: &Object| {
            let mut failing = self.case.failing.iter();
            failing.any(|(each, problem)| each.uid() == pod.uid() && problem.trouble != Trouble::Starting)
        };
        let regardless = self
            .verdicts
            .iter()
            .filter(|(_, verdict)| matches!(verdict, Verdict::FailsRegardless(_)))
            .map(|(pod, _)| pod);
        let failing: Vec<_> =
            agreeing.iter().filter(|pod| is_failing(pod)).chain(regardless).map(|pod| pod.name()).collect();
        (!failing.is_empty() && !agreeing.iter().any(|pod| pod::is_ready(pod) && !is_failing(pod)))
            .then(|| format!("{} started with the current configuration and fails too", sample(failing)))
    }
}
