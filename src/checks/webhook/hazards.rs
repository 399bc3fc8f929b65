//! What is not blocking writes now, and makes the next outage worse or a repair useless.

use std::collections::BTreeSet;

use super::hook::Hook;
use super::{Options, Outage};
use crate::checks::Scene;
use crate::checks::repair::{Basis, Motive, Repair};
use crate::plan::{Change, Condition, Field, Finding, Plan, Risk, Step};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, MUTATING_WEBHOOKS};
use crate::systems::kubernetes::selector::Labels;
use crate::systems::kubernetes::{Json, container, env, service};

/// Leader election gives up on a renewal after five seconds.
const LEASE_PATIENCE: i64 = 5;
const SHORT_TIMEOUT: i64 = 3;

/// The most that one entry may be given. The API server gives a whole write four seconds more, and many clients less.
const LONGEST_WAIT: i64 = 30;

pub fn structure(view: &View, hook: &Hook, options: &Options, plan: &mut Plan) {
    let warn = |check, summary: String| Finding {
        id: format!("{check}:{}", hook.name()),
        ..Finding::warning(check, hook.config.reference(), summary)
    };
    if !hook.fails_closed() {
        if options.standard("failure-policy") == Some("Fail") {
            plan.find(warn(
                "policy",
                format!("Webhook {} fails open, and the standards say Fail", hook.name()),
            ));
        }
        return;
    }
    let Some(service) = hook.backend().and_then(|backend| view.get(&backend.service)?) else { return };
    let home = service.namespace().unwrap_or_default();
    let own = service::pod_selector(service);
    let gated = [
        ("CREATE", "pods", &own),
        ("UPDATE", "deployments.apps", &own),
        ("UPDATE", "configmaps", &Labels::new()),
    ];
    let gated = gated
        .into_iter()
        .filter(|(operation, resource, labels)| hook.sees(view, operation, resource, home, labels));
    let gated = crate::words::join(gated.map(|(_, resource, _)| resource), " and ");
    if !gated.is_empty() && !hook.entry.has("matchConditions") {
        let advice = "Run the backend in a namespace of its own, and exempt that and the network plugin's with a namespaceSelector. \
                      An objectSelector is no safe way out: whoever can set the label can get past the webhook.";
        plan.find(
            warn(
                "self-gating",
                format!(
                    "Webhook {} fails closed on {gated} in {home}, where its own backend runs",
                    hook.name()
                ),
            )
            .advice(advice),
        );
    }
}

/// How long a write that this entry gates waits if these hang. Mutating ones are called in turn, and the others all at once.
fn total_wait<'h>(hook: &Hook, hanging: impl Iterator<Item = &'h Hook<'h>>) -> i64 {
    let resources = |hook: &Hook| -> BTreeSet<String> {
        let rules = hook.entry.items("rules").iter();
        rules.flat_map(|rule| rule.strings("resources")).map(str::to_owned).collect()
    };
    let own = resources(hook);
    let mut in_turn = 0;
    let mut at_once = 0;
    for other in hanging {
        if own.is_disjoint(&resources(other)) {
            continue;
        }
        if other.config.kind == MUTATING_WEBHOOKS {
            in_turn += timeout(other);
        } else {
            at_once = timeout(other).max(at_once);
        }
    }
    in_turn + at_once
}

/// An entry that fails open need not be seen to answer, unless it could make a write time out among `all` the entries.
pub fn note_if_unheard(view: &View, hook: &Hook, all: &[Hook]) {
    let failing_open = all.iter().filter(|other| !other.fails_closed());
    if total_wait(hook, failing_open) >= LONGEST_WAIT
        && let Some(backend) = hook.backend()
    {
        view.if_recorded(|| view.knock(&backend));
    }
}

fn timeout(hook: &Hook) -> i64 {
    hook.entry.int("timeoutSeconds").unwrap_or(10).min(LONGEST_WAIT)
}

/// An outage of webhooks that fail open, among `all` such. One that hangs can still cost the control plane its leases, or
/// a write its time.
pub fn failing_open(view: &View, outage: &Outage, all: &[Outage], plan: &mut Plan) {
    for hook in &outage.hooks {
        let seconds = timeout(hook);
        let on_leases =
            hook.sees(view, "UPDATE", "leases.coordination.k8s.io", "kube-system", &Labels::new());
        let hangs = outage.failure == super::Failure::Hangs;
        let costs_leases = hangs && on_leases && seconds >= LEASE_PATIENCE;
        let hanging = all.iter().filter(|other| other.failure == super::Failure::Hangs);
        let wait = total_wait(hook, hanging.flat_map(|other| &other.hooks));
        if hangs && !costs_leases && wait >= LONGEST_WAIT {
            let summary =
                format!("Webhook {} hangs, so writes wait {wait} seconds in all and time out", hook.name());
            let finding = Finding::fault("timeout", hook.config.reference(), summary)
                .evidence(outage.evidence.clone())
                .advice("Repair its backend, or lower the timeoutSeconds of the entries that hang.");
            plan.find(Finding { id: format!("timeout:{}", hook.name()), ..finding });
            continue;
        }
        if !costs_leases {
            let summary =
                format!("Webhook {} cannot be called and fails open, so it checks nothing", hook.name());
            let finding = Finding::warning("unenforced", hook.config.reference(), summary)
                .evidence(outage.evidence.clone());
            plan.find(Finding { id: format!("unenforced:{}", hook.name()), ..finding });
            continue;
        }
        let summary = format!(
            "Webhook {} hangs for {seconds} seconds on each lease renewal, so leaders lose their leases",
            hook.name()
        );
        let finding =
            Finding::fault("timeout", hook.config.reference(), summary).evidence(outage.evidence.clone());
        let edit = hook.edit(&["timeoutSeconds"], SHORT_TIMEOUT);
        let shortened = Condition::Has {
            target: hook.config.address(),
            fields: vec![Field { path: edit.path.clone(), value: edit.to.shown() }],
        };
        let change = Change::new(Risk::Reversible, [hook.config.patch([edit])]).verify([shortened]);
        let step = Step::new(
            "timeout",
            hook.config.reference(),
            format!("Cut the timeout of {} to {SHORT_TIMEOUT} seconds", hook.name()),
            Repair::only(Motive::Failure, change, Basis::Measured).decide(),
        );
        let why =
            "It fails open already, so only the wait does harm. For good, leave leases out of its rules.";
        plan.repair(
            Finding { id: format!("timeout:{}", hook.name()), ..finding },
            step.why([why.to_owned()]).urgent(),
        );
    }
}

/// Literal variables that keep a ConfigMap's value from having any effect. No value is shown.
pub fn shadows(scene: &Scene, plan: &mut Plan) {
    for case in scene.cases.iter().filter(|case| !case.has_ended()) {
        for each in container::all(case.workload.spec()) {
            let literals = || {
                each.items("env")
                    .iter()
                    .filter(|it| !it.text("value").is_empty() && !it.text("value").contains("$("))
            };
            let mut without = each.clone();
            without["env"] = each.items("env").iter().filter(|it| it.has("valueFrom")).cloned().collect();
            if literals().next().is_none() {
                continue;
            }
            let configured =
                scene.view.optionally(|| env::configured(scene.view, scene.namespace, &without)).variables;
            for literal in literals() {
                let name = literal.text("name");
                let shadows = |own: &str| {
                    name == own
                        || (name.contains("OVERRIDE") && format!("_{name}_").contains(&format!("_{own}_")))
                };
                let hidden =
                    configured.iter().filter(|(own, it)| shadows(own) && it.value != literal.text("value"));
                for (own, (map, key)) in hidden
                    .filter_map(|(own, it)| Some((own, it.source.filter(|(map, _)| map.kind == CONFIG_MAP)?)))
                {
                    let how = if name == own { "replaces" } else { "seems to override" };
                    let summary = format!(
                        "{} sets {name} itself, which {how} the key {key} of {map}",
                        case.workload.id
                    );
                    let advice = "A change to the ConfigMap will not reach it. Remove the literal, if it is a leftover.";
                    plan.find(Finding::warning("shadow", case.workload.id.clone(), summary).advice(advice));
                }
            }
        }
    }
}
