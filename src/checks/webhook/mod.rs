//! Admission webhooks that block writes, and the cycles in which they gate their own recovery.

mod backend;
mod call;
mod hazards;
mod hook;
mod loosen;
mod probes;
mod real;
mod samples;
mod step;
mod trust;
mod unsteady;

use std::collections::{BTreeMap, BTreeSet};

use backend::Recovery;
use call::Failure;
use hook::Hook;
use serde_json::Value;

use super::Scene;
use super::repair::Basis;
use crate::error::{Error, Result};
use crate::plan::{LeftAlone, Plan};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::{Json, Object};
use crate::words::join;

const CHECK: &str = "webhook";

pub struct Options<'a> {
    /// The ConfigMap of approved values.
    pub standards: Option<&'a Object>,
    /// From `--probe`, which goes before the standards.
    pub probes: &'a [(String, String)],
    pub annotations: &'a [(String, String)],
    pub wait_for_repair: bool,
}

impl Options<'_> {
    fn standard(&self, key: &str) -> Option<&str> {
        Some(self.standards?.at("data")[key].as_str()?.trim())
    }

    /// The value that was given for a probe's path or port. Even from the flag, it answers no other doubt.
    fn probe(&self, kind: &str, field: &str) -> Option<(Value, Basis)> {
        let key = format!("{kind}-{field}");
        let given = self.probes.iter().find(|(own, _)| *own == key).map(|(_, text)| text.as_str());
        let text = given.or(self.standard(&key))?;
        let value = if field == "port" { text.parse::<u16>().ok()?.into() } else { text.into() };
        Some((value, Basis::Configured))
    }

    /// What each changed object must be annotated with. The standards may have a value under the
    /// part of its key after the slash.
    fn audit(&self) -> Result<BTreeMap<&str, &str>> {
        let mut all: BTreeMap<&str, &str> =
            self.annotations.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let required =
            self.standard("required-annotations").unwrap_or_default().split([',', '\n']).map(str::trim);
        let mut lacking = Vec::new();
        for key in required.filter(|key| !key.is_empty()) {
            match all.get(key).copied().or(self.standard(key.rsplit('/').next().unwrap_or(key))) {
                Some(value) => drop(all.insert(key, value)),
                None => lacking.push(key),
            }
        }
        let hint =
            format!("Add `{}`.", join(lacking.iter().map(|key| format!("--annotate {key}=VALUE")), " "));
        if lacking.is_empty() {
            Ok(all)
        } else {
            Err(Error::usage(format!("the standards require {}", join(lacking, " and ")), hint))
        }
    }
}

/// The entries that one backend fails.
pub struct Outage<'a> {
    hooks: Vec<Hook<'a>>,
    failure: Failure,
    evidence: Vec<String>,
}

/// `chosen` says which entries were asked about. The others still count where they are in the way.
pub fn check<'a>(
    view: &'a View<'a>,
    site: &'a Site,
    configs: &[&'a Object],
    chosen: &dyn Fn(&Object, &str) -> bool,
    options: &Options,
) -> Result<Plan> {
    let mut plan = Plan::default();
    let hooks: Vec<Hook> = configs
        .iter()
        .flat_map(|&config| config.items("webhooks").iter().map(move |entry| Hook { config, entry }))
        .collect();
    let is_chosen = |hook: &Hook| chosen(hook.config, hook.name());
    // A configuration has one mark, so its entries are restored together.
    let is_near =
        |hook: &Hook| hook.config.items("webhooks").iter().any(|it| chosen(hook.config, it.text("name")));
    let left_open = loosen::leftovers(&Vec::from_iter(hooks.iter().copied().filter(is_near)), &mut plan);
    let mut outages = Vec::<Outage>::new();
    for hook in hooks.iter().filter(|hook| !left_open.iter().any(|it| it.is(hook))) {
        if is_chosen(hook) {
            hazards::structure(view, hook, options, &mut plan);
        }
        let Some((failure, evidence)) = call::failure(view, *hook, is_chosen(hook)) else {
            if is_chosen(hook) && hook.fails_closed() && !view.is_scan() {
                unsteady::note_restarts(view, *hook);
                unsteady::note_replicas(view, *hook);
                unsteady::note_other_objects(view, *hook);
                unsteady::note_errors(view, *hook);
                unsteady::note_refusals(view, site, *hook);
                unsteady::note_unbound_pods(view, *hook);
                unsteady::note_untried_subresources(view, *hook);
                unsteady::note_complaints(view, site, *hook);
            } else if is_chosen(hook) && !view.is_scan() {
                hazards::note_if_unheard(view, hook, &hooks);
            }
            continue;
        };
        if hook.is_idle(view) {
            let reason = format!("{} cannot be called, but nothing matches it at present", hook.name());
            plan.left_alone
                .extend(is_chosen(hook).then(|| LeftAlone { object: hook.config.reference(), reason }));
            continue;
        }
        let service = |hook: &Hook| hook.backend().map(|backend| backend.service);
        let is_same = |it: &&mut Outage| {
            let first = &it.hooks[0];
            service(hook).is_some()
                && (service(first), first.fails_closed(), it.failure)
                    == (service(hook), hook.fails_closed(), failure)
        };
        match outages.iter_mut().find(is_same) {
            Some(outage) => outage.hooks.push(*hook),
            None => outages.push(Outage { hooks: vec![*hook], failure, evidence }),
        }
    }
    let (blocking, open): (Vec<Outage>, Vec<Outage>) =
        outages.into_iter().partition(|it| it.hooks[0].fails_closed());
    for outage in open.iter().filter(|outage| outage.hooks.iter().any(is_chosen)) {
        hazards::failing_open(view, outage, &open, &mut plan);
    }

    let mut namespaces = BTreeSet::from_iter(view.namespace());
    let mut waiting: Vec<(&Outage, Recovery)> = Vec::new();
    for outage in blocking.iter().filter(|it| it.hooks.iter().any(is_chosen)) {
        let Some(backend) = outage.hooks[0].backend() else {
            waiting.push((
                outage,
                Recovery {
                    advice: "Its backend is outside the cluster. Repair it there.".into(),
                    ..Recovery::default()
                },
            ));
            continue;
        };
        let home = outage.hooks[0].entry.text("clientConfig.service.namespace");
        namespaces.insert(home);
        waiting.push((outage, backend::recovery(&Scene::new(view, site, home), outage, &backend, options)));
    }
    // Whichever needs the fewest others out of its way goes next, and is then in nobody's.
    let mut repaired: Vec<(&Outage, String)> = Vec::new();
    while !waiting.is_empty() {
        let is_repaired = |hook: &Hook| {
            repaired.iter().find(|(it, _)| it.hooks.iter().any(|own| own.is(hook))).map(|(_, id)| id)
        };
        let cost = |recovery: &Recovery| {
            gates(view, recovery, &blocking).iter().filter(|(hook, _)| is_repaired(hook).is_none()).count()
        };
        let next = (0..waiting.len())
            .min_by_key(|&at| (waiting[at].1.title.is_none(), cost(&waiting[at].1)))
            .unwrap_or(0);
        let (outage, recovery) = waiting.remove(next);
        let (cleared, in_the_way): (Vec<_>, Vec<_>) =
            gates(view, &recovery, &blocking).into_iter().partition(|(hook, _)| is_repaired(hook).is_some());
        let earlier: Vec<String> =
            cleared.iter().filter_map(|(hook, _)| is_repaired(hook).cloned()).collect();
        let is_known = recovery.title.is_some();
        let id = step::repair(view, outage, recovery, &in_the_way, options, &mut plan)?;
        for earlier in &earlier {
            plan.sequence(earlier, &id);
            plan.blocks(earlier, &id);
        }
        repaired.extend(is_known.then_some((outage, id)));
    }
    for namespace in namespaces {
        hazards::shadows(&Scene::new(view, site, namespace), &mut plan);
    }
    Ok(plan)
}

/// The broken webhooks that stand in a recovery's way, each with what it holds up. One with
/// `matchConditions` counts only if it was seen to, since those are not evaluated here.
fn gates<'a>(view: &View, recovery: &Recovery, blocking: &[Outage<'a>]) -> Vec<(Hook<'a>, String)> {
    let hooks = || blocking.iter().flat_map(|outage| &outage.hooks);
    let was_seen = |hook: &Hook| recovery.refusers.contains(&hook.name());
    let held = |hook: &Hook| {
        if hook.entry.has("matchConditions") && !was_seen(hook) {
            return None;
        }
        let mut passages = recovery.passages.iter();
        passages
            .find(|write| hook.sees(view, write.operation, &write.resource, write.namespace, &write.labels))
    };
    let gate = |hook: &Hook<'a>| {
        // A refusal names the entry and not its configuration, so it may be a namesake's.
        let is_explained = hooks().any(|other| other.name() == hook.name() && held(other).is_some());
        let unexplained = if was_seen(hook) && !is_explained { recovery.passages.first() } else { None };
        Some((*hook, held(hook).or(unexplained)?.what.clone()))
    };
    hooks().filter_map(gate).collect()
}
