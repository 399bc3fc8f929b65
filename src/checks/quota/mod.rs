//! Quotas that refuse what the namespace needs: raised in place, existing keys only.
//!
//! A quota that is full with nothing waiting is left alone. A ban, a demand far above what runs and a backlog of
//! Jobs are each the operator's decision, since the quota may be doing what it is for.

mod clients;
mod defaults;
mod demand;
mod history;
mod nodes;
mod shortfall;
mod unwanted;

use std::collections::BTreeSet;

use demand::{Asker, Demand};
use serde_json::json;
use shortfall::Shortfall;

use super::backlog::{self, Backlog, Release};
use super::draft::Gate;
use super::repair::{Basis, Motive, Repair};
use super::{Draft, Scene, managers};
use crate::plan::{Change, Condition, Finding, Risk, Step};
use crate::systems::kubernetes::kinds::{LIMIT_RANGE, NAMESPACE, QUOTA};
use crate::systems::kubernetes::quantity::Quantity;
use crate::systems::kubernetes::quota::{self, Usage};
use crate::systems::kubernetes::{Json, Object, intent};
use crate::words::{join, pattern, sample};

#[derive(Debug, Default)]
pub struct Answers {
    /// The values of `--container-default`.
    pub container_defaults: Usage,
    /// The values of `--lift-ban`.
    pub lifted_bans: Vec<String>,
}

/// A quota that is too low.
struct Short<'d> {
    quota: &'d Object,
    /// With every waiting Job counted.
    for_all: Vec<Shortfall<'d>>,
    /// With one Job of each backlog.
    for_one: Vec<Shortfall<'d>>,
    backlogs: Vec<Backlog<'d>>,
}

/// Call this once the other repairs are planned: they may need room too.
pub fn check(scene: &Scene, draft: &mut Draft, answers: &Answers) {
    if !scene.view.is_scan() {
        for finding in clients::other_refusals(scene) {
            draft.plan.find(finding);
        }
    }
    let ranges = scene.list(LIMIT_RANGE);
    let Some(quotas) = scene.list(QUOTA) else { return };
    let reads = scene.view.track();
    scene.view.objects(Scene::events_request(scene.namespace));
    let demands = demand::all(scene, draft);
    let defaults = match ranges {
        Some(ranges) => {
            defaults::check(scene, draft, quotas, ranges, &demands, &answers.container_defaults, &reads)
        }
        None => Usage::new(),
    };
    let mut others = Vec::new();
    for quota in quotas {
        let mut refused = demand::from_events(scene, quota);
        refused.extend(clients::demands(scene, quota));
        others.push(refused);
    }
    let mut short = Vec::new();
    for (quota, others) in quotas.iter().zip(&others) {
        let mut asking: Vec<&Demand> = demands.iter().chain(others).collect();
        let for_all = shortfall::all(scene, quota, &asking, &defaults);
        if for_all.is_empty() {
            continue;
        }
        let workload = |demand: &Demand| match demand.asker {
            Asker::Case(case) => Some(scene.cases[case].workload.top),
            Asker::Step(_) | Asker::Other | Asker::Client => None,
        };
        let askers = for_all.iter().flat_map(|shortfall| &shortfall.askers);
        let backlogs = backlog::among(askers.filter_map(|demand| workload(demand)));
        let older: BTreeSet<&str> = backlogs.iter().flat_map(Backlog::older).map(|job| job.uid()).collect();
        asking.retain(|demand| !workload(demand).is_some_and(|top| older.contains(top.uid())));
        short.push(Short {
            quota,
            for_one: shortfall::all(scene, quota, &asking, &defaults),
            for_all,
            backlogs,
        });
        // A LimitRange decides what a Pod is charged for anything but its number.
        if short.iter().flat_map(|short| &short.for_all).any(|shortfall| is_compute(&shortfall.key)) {
            scene.list(LIMIT_RANGE);
        }
    }
    for each in &short {
        // Whatever could not be listed may be waiting too, and would come in with the rest.
        let repair =
            repair(scene, draft, each, short.len() == 1, answers).doubts(scene.gaps()).rests_on(&reads);
        plan(scene, draft, each, repair);
    }
}

fn is_compute(key: &str) -> bool {
    ["cpu", "memory"].contains(&key.trim_start_matches("requests.").trim_start_matches("limits."))
}

fn raise(quota: &Object, shortfalls: &[Shortfall]) -> Change {
    if shortfalls.is_empty() {
        return Change::default();
    }
    let edit = |short: &Shortfall| quota.edit(&["spec", "hard", &short.key], short.show(short.new_limit()));
    let scopes = [quota.field(&["spec", "scopes"]), quota.field(&["spec", "scopeSelector"])];
    Change::new(Risk::Reversible, [quota.patch(shortfalls.iter().map(edit)).expecting(scopes)])
        .verify([Condition::QuotaInForce(quota.address())])
}

/// "pods from 3 to 5"
fn raises(shortfalls: &[Shortfall]) -> String {
    let one = |short: &Shortfall| {
        format!("{} from {} to {}", short.key, short.show(short.hard), short.show(short.new_limit()))
    };
    join(shortfalls.iter().map(one), ", ")
}

/// A limit on devices or load balancers is a limit on spending, or a share of something that is scarce.
fn is_bought(shortfall: &Shortfall) -> Option<String> {
    let key = &shortfall.key;
    let is_a_device = key.starts_with("requests.") && key.contains('/') || key.contains("hugepages");
    (is_a_device || key.starts_with("services.") || key.contains(".storageclass."))
        .then(|| format!("A limit on {key} rations something that is scarce or paid for."))
}

/// Why the quota may be there to stop the namespace, and not to size it.
fn why_a_brake(scene: &Scene, short: &Short) -> Option<String> {
    let quota = short.quota;
    let stops = pattern!(
        r"(?i)\b(stop|halt|block|kill)\b|hibernat|sleep|suspend|freez|frozen|budget|overdue|unpaid|lockdown|enforce|\b(cap|ceiling|contract|trial|free|finops|max)\b|concurren|throttl|licen[sc]e|seats"
    );
    // A quota is often named for its namespace, whose name says nothing of its purpose.
    let mut labels = quota.labels();
    labels.retain(|_, value| *value != scene.namespace);
    let name = quota.name().strip_prefix(&format!("{}-", scene.namespace)).unwrap_or(quota.name());
    let said = format!("{name} {labels:?}");
    if let Some(word) = stops.find(&said) {
        return Some(format!("{quota} says \"{}\", so it may be meant to hold things back.", word.as_str()));
    }
    // A scoped zero is a ban, which has a flag of its own.
    if quota::is_scoped(quota) {
        return None;
    }
    let key = &short.for_all.iter().find(|shortfall| shortfall.hard == Quantity::ZERO)?.key;
    let allows_some = |other: &&Object| {
        !quota::is_scoped(other)
            && quota::amounts(other.at("spec.hard")).get(key).is_some_and(|hard| *hard > Quantity::ZERO)
    };
    let usual = scene.list(QUOTA)?.iter().find(allows_some)?;
    Some(format!(
        "{usual} sets the size of the namespace, so a second limit of 0 on {key} looks like a deliberate stop."
    ))
}

/// A log shows one refusal at a time, whatever is queued behind it.
fn unknown_demand(short: &Short) -> Option<String> {
    let mut askers = short.for_all.iter().flat_map(|shortfall| &shortfall.askers);
    let demand = askers.find(|demand| matches!(demand.asker, Asker::Client))?;
    Some(format!("Only a log tells of {}, so more of it may be waiting.", demand.name))
}

/// A platform that sells or shares out room says on the Namespace how much each gets.
fn set_by_the_namespace(scene: &Scene, quota: &Object) -> Option<String> {
    let namespace = scene.view.if_recorded(|| scene.view.get(&NAMESPACE.at(None, scene.namespace)))??;
    let rations = pattern!(r"(?i)\b(billing|plan|subscription|entitlement|quota|budget|max|limits?|size)\b");
    let mut marks = namespace.labels().into_iter().chain(namespace.map("metadata.annotations"));
    let (key, _) = marks.find(|(key, value)| {
        !intent::is_routine(key)
            && (rations.is_match(key) || (*value == quota.name() && *value != scene.namespace))
    })?;
    Some(format!("By its {key}, the namespace may have all the room that it is meant to."))
}

/// `is_only` says that no other quota is too low.
fn repair(scene: &Scene, draft: &Draft, short: &Short, is_only: bool, answers: &Answers) -> Repair {
    let quota = short.quota;
    // A zero on one class of thing forbids it, which is not the same as a ceiling set too low.
    let is_ban = |shortfall: &&Shortfall| {
        let is_generic =
            is_compute(&shortfall.key) || ["pods", "count/pods"].contains(&shortfall.key.as_str());
        shortfall.hard == Quantity::ZERO && (quota::is_scoped(quota) || !is_generic)
    };
    let banned = join(short.for_all.iter().filter(is_ban).map(|shortfall| &shortfall.key), ", ");
    let is_lifted = answers.lifted_bans.iter().any(|name| name == quota.name());
    let ban = (!banned.is_empty() && !is_lifted)
        .then(|| format!("A limit of 0 on {banned} looks like a deliberate ban."));
    let runaway = short
        .for_one
        .iter()
        .find_map(|shortfall| shortfall.runaway(scene))
        .or_else(|| why_a_brake(scene, short))
        .or_else(|| unknown_demand(short))
        .or_else(|| set_by_the_namespace(scene, quota))
        .or_else(|| short.for_one.iter().find_map(|shortfall| shortfall.would_be_wasted(scene)))
        .or_else(|| {
            let mut askers = short.for_one.iter().flat_map(|shortfall| &shortfall.askers);
            askers.find_map(|demand| nodes::none_has_room(scene, demand))
        })
        .or_else(|| short.for_one.iter().filter(|shortfall| !is_ban(shortfall)).find_map(is_bought))
        .or_else(|| intent::unexplained_mark(quota, |_| false))
        .or_else(|| intent::edited_since(quota));

    if short.backlogs.is_empty() {
        let change = raise(quota, &short.for_all);
        let repair = if ban.is_some() && runaway.is_none() {
            Repair::new(Motive::Failure, "Lift the ban?")
                .option(quota.name(), "raise it as worked out above", change, Basis::Measured)
                .flag("--lift-ban QUOTA")
        } else {
            Repair::new(Motive::Failure, "Make room for all of it?").option(
                "raise",
                "raise it as worked out above",
                change,
                Basis::Measured,
            )
        };
        return repair.doubts(ban).doubts(runaway);
    }

    // Only the newest Job is held back until its other faults are repaired, and a step can wait for a Job only if
    // it opens that Job's last gate.
    let is_held_up =
        |index: usize| short.backlogs.iter().any(|backlog| backlog.has(scene.cases[index].workload.top));
    let has_cause =
        |gate| (0..scene.cases.len()).any(|index| is_held_up(index) && !draft.causes(index, gate).is_empty());
    let mut releases = vec![Release::Newest];
    if is_only && ![Gate::Admission, Gate::Scheduling, Gate::Runtime].into_iter().any(has_cause) {
        releases.push(Release::OneAtATime);
    }
    if !has_cause(Gate::Runtime) {
        releases.push(Release::All);
    }
    let mut repair = Repair::new(Motive::Failure, "What should become of the Jobs that wait?");
    for release in releases {
        let shortfalls = if release == Release::All { &short.for_all } else { &short.for_one };
        let mut change = raise(quota, shortfalls);
        for backlog in &short.backlogs {
            backlog.release(release, &mut change);
        }
        let room = if shortfalls.is_empty() { "the quota stays".to_owned() } else { raises(shortfalls) };
        repair =
            repair.option(release.option(), format!("{} ({room})", release.label()), change, Basis::Guess);
    }
    repair.doubts(backlog::doubt(&short.backlogs)).doubts(ban).doubts(runaway)
}

fn finding(scene: &Scene, short: &Short, keys: &str) -> Finding {
    let mut waiting = BTreeSet::from_iter(short.backlogs.iter().map(Backlog::describe));
    let mut replacing = BTreeSet::new();
    for demand in short.for_all.iter().flat_map(|shortfall| &shortfall.askers) {
        let is_in_backlog = matches!(demand.asker, Asker::Case(case)
            if short.backlogs.iter().any(|backlog| backlog.has(scene.cases[case].workload.top)));
        if demand.count == 0 {
            replacing.insert(&demand.name);
        } else if !is_in_backlog {
            waiting.insert(demand.name.clone());
        }
    }
    let usage = |short: &Shortfall| {
        let [used, hard, waiting] = [short.used, short.hard, short.waiting].map(|amount| short.show(amount));
        format!("{} {used}/{hard}, and {waiting} more needed", short.key)
    };
    Finding::fault("quota", short.quota.reference(), format!("{} has no room for more {keys}", short.quota))
        .evidence([join(short.for_all.iter().map(usage), "; ")])
        .evidence(short.for_all.iter().filter_map(|shortfall| history::fills(scene, &shortfall.key)))
        .evidence((!waiting.is_empty()).then(|| format!("waiting: {}", sample(&waiting))))
        .evidence((!replacing.is_empty()).then(|| format!("could not replace a Pod: {}", sample(&replacing))))
}

fn plan(scene: &Scene, draft: &mut Draft, short: &Short, repair: Repair) {
    let quota = short.quota;
    let keys = join(short.for_all.iter().map(|shortfall| &shortfall.key), ", ");
    let title = if short.backlogs.is_empty() {
        format!("Raise {}", raises(&short.for_all))
    } else {
        format!("Raise {keys}")
    };
    let step = Step::new("quota", quota.reference(), title, repair.decide())
        .why(short.for_one.iter().map(Shortfall::arithmetic))
        .lasting(managers::to_last(quota, &["spec", "hard"], &format!("raise {keys}")));
    let id = draft.plan.repair(finding(scene, short, &keys), step.urgent());
    for job in short.backlogs.iter().flat_map(Backlog::older) {
        draft.backlog.insert(job.uid().to_owned(), id.clone());
    }
    for shortfall in &short.for_all {
        for demand in &shortfall.askers {
            match &demand.asker {
                Asker::Case(case) => draft.cause(&id, *case, Gate::Admission),
                Asker::Step(step) => {
                    draft.plan.sequence(&id, step);
                    draft.plan.blocks(&id, step);
                }
                Asker::Other | Asker::Client => {}
            }
        }
        let amounts = [
            shortfall.hard,
            shortfall.used,
            shortfall.waiting,
            shortfall.headroom,
            shortfall.history,
            shortfall.new_limit(),
        ];
        let [hard, used, waiting, headroom, history, new] = amounts.map(|amount| shortfall.show(amount));
        let entry = json!({
            "quota": quota.name(), "key": shortfall.key, "hard": hard, "used": used, "waiting": waiting,
            "headroom": headroom, "history": history, "new": new,
        });
        draft.plan.detail("quota", entry);
    }
}
