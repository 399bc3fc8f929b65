//! `karpenter.sh/do-not-disrupt` on Pods that do not need it, which keeps Nodes from being consolidated.
//!
//! It is taken off the live Pods. Taking it off a template would replace every Pod of the workload.

mod census;
mod spread;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use census::{Census, Fate, Group, nodes_of};
use serde_json::{Value, json};

use super::repair::{Basis, Motive, Repair};
use crate::error::{Error, Result};
use crate::plan::{Change, Exhibit, Finding, ObjectRef, Plan, Risk, Severity, Step};
use crate::site::{Selector, Site};
use crate::systems::View;
use crate::systems::kubernetes::karpenter::{self, DO_NOT_DISRUPT, POOL};
use crate::systems::kubernetes::kinds::NAMESPACE;
use crate::systems::kubernetes::{Json, Object};
use crate::words::{count, figure, sample};

const HOLDING: [Fate; 4] = [Fate::Strip, Fate::Ask, Fate::Kept, Fate::Timed];
const UNWANTED: [Fate; 2] = [Fate::Strip, Fate::Ask];
const ROWS_SHOWN: usize = 8;

/// `strip` names the workloads whose open decision is settled, as `NAME` or `NAMESPACE/NAME`.
pub fn check(view: &View, site: &Site, keep: &[Selector], strip: &[String]) -> Result<Plan> {
    let mut plan = Plan::default();
    let Some(census) = Census::take(view, site, keep) else { return Ok(plan) };
    let marked: Vec<&Object> =
        census.nodes.iter().filter(|node| karpenter::holds_on(node, view.now())).collect();
    let pinned_by = |fates: &[Fate]| {
        &nodes_of(census.pods_with(fates)) | &marked.iter().map(|node| node.name()).collect()
    };
    let (pinned, staying) = (pinned_by(&HOLDING), pinned_by(&[Fate::Kept, Fate::Timed]));
    let holding = census.pods_with(&HOLDING).len();
    if holding > 0 {
        let [holding, all] = [holding, census.pods].map(|n| figure(n as f64));
        let in_doubt = pinned_by(&[Fate::Kept, Fate::Timed, Fate::Ask]).len() - staying.len();
        let freed = pinned.len() - staying.len() - in_doubt;
        let more =
            if in_doubt > 0 { format!(", and {in_doubt} more if you decide so") } else { String::new() };
        plan.summary = Some(format!(
            "{holding} of {all} Pods ask not to be disrupted, which pins {}. Of those Nodes, {freed} can be freed{more}.",
            count(pinned.len(), "Node")
        ));
    }
    let workload = |it: &Group| json!({"object": it.workload, "chart": it.chart, "pods": it.pods.len(), "fate": format!("{:?}", it.fate).to_lowercase()});
    plan.details.insert("workloads".into(), census.groups.iter().map(workload).collect());
    plan.details.insert("pinned_nodes".into(), json!(pinned));
    plan.details
        .insert("templates".into(), census.templates.iter().map(|it| json!(it.reference())).collect());

    // A mistyped selector would strip the very Pods that it was meant to spare.
    if let Some(idle) = census.idle.first()
        && census.with(&UNWANTED).next().is_some()
    {
        return Err(Error::usage(
            format!("--keep {idle} matches no Pod that has the annotation"),
            "Check it with `kubectl get pods -l`. One that may match nothing belongs in triage.toml.",
        ));
    }
    sources(&census, &mut plan);
    if !view.is_scan() {
        steps(view, &census, &mut plan, strip)?;
    } else if census.with(&[Fate::Strip]).next().is_none() {
        // Jobs and StatefulSets are what the annotation is for.
        for finding in &mut plan.findings {
            finding.severity = Severity::Warning;
        }
    }
    held_nodes(&census, &mut plan);
    for (fate, why) in [
        (Fate::Kept, "opted in, or named by --keep"),
        (Fate::Timed, "the annotation is a duration, and runs out by itself"),
        (
            Fate::Inert,
            "the annotation holds nothing: it is invalid or has run out, or the Pod is over or not on a Karpenter Node",
        ),
    ] {
        for group in census.with(&[fate]) {
            plan.leave_alone(group.workload.clone(), format!("{}: {why}", count(group.pods.len(), "Pod")));
        }
    }
    if let Some(first) = marked.first() {
        let summary =
            format!("{} carry the annotation themselves, and stay pinned", count(marked.len(), "Node"));
        let finding = Finding::warning("pinned-node", first.reference(), summary)
            .objects(marked.iter().map(|it| it.reference()));
        let advice = format!(
            "Someone set that by hand. If it is no longer meant: `kubectl annotate node NAME {DO_NOT_DISRUPT}-`"
        );
        plan.find(finding.evidence([sample(marked.iter().map(|it| it.name()))]).advice(advice));
    }
    if let Some(first) = census.templates.first() {
        let names =
            census.templates.iter().map(|it| format!("{}/{}", it.namespace().unwrap_or_default(), it.name()));
        let summary =
            format!("{} will put the annotation on each new Pod", count(census.templates.len(), "template"));
        let finding = Finding::warning("templates", first.reference(), summary)
            .objects(census.templates.iter().map(|it| it.reference()));
        let advice = "Take it out at the source, a few workloads at a time: that does replace their Pods. -o json lists all.";
        plan.find(finding.evidence([sample(names)]).advice(advice));
    }
    Ok(plan)
}

/// A Node that is being deleted and cannot drain is a fault, also where the annotation is meant.
fn held_nodes(census: &Census, plan: &mut Plan) {
    // Where there is a fault already, it names the Nodes that its own Pods hold.
    let meant: &[Fate] = if plan.has_trouble() { &[Fate::Kept] } else { &[Fate::Kept, Fate::Ask] };
    let pods = census.pods_with(meant);
    for node in census.nodes.iter().filter(|node| node.is_terminating()) {
        let holding: Vec<&&Object> =
            pods.iter().filter(|pod| pod.text("spec.nodeName") == node.name()).collect();
        if holding.is_empty() {
            continue;
        }
        let names =
            holding.iter().map(|pod| format!("{}/{}", pod.namespace().unwrap_or_default(), pod.name()));
        let summary = format!(
            "{node} is being deleted, and waits for {} with do-not-disrupt",
            count(holding.len(), "Pod")
        );
        let finding = Finding::fault("held-node", node.reference(), summary)
            .evidence([sample(names)])
            .advice("The annotation is meant there. Let them finish, or move them at a time that suits their owners.");
        plan.find(finding);
    }
}

/// One finding for each chart version that brings the annotation, and one for the rest.
fn sources(census: &Census, plan: &mut Plan) {
    let mut by_chart = BTreeMap::<Option<&str>, Vec<&Group>>::new();
    for group in census.with(&UNWANTED) {
        by_chart.entry(group.chart).or_default().push(group);
    }
    let mut charts = Vec::from_iter(by_chart);
    charts.sort_by_key(|(_, groups)| Reverse(groups.iter().map(|group| group.pods.len()).sum::<usize>()));
    let going: BTreeSet<&str> =
        census.nodes.iter().filter(|node| node.is_terminating()).map(Object::name).collect();
    for (chart, groups) in &charts {
        let pods: Vec<&Object> = groups.iter().flat_map(|group| group.pods.iter().copied()).collect();
        let (nodes, namespaces) =
            (nodes_of(pods.iter().copied()), BTreeSet::from_iter(pods.iter().map(|pod| pod.namespace())));
        let reach = format!(
            "{} of {} in {}",
            count(pods.len(), "Pod"),
            count(groups.len(), "workload"),
            count(namespaces.len(), "namespace")
        );
        let (object, summary) = match chart {
            Some(chart) => {
                (ObjectRef::named("Chart", chart), format!("Chart {chart} puts do-not-disrupt on {reach}"))
            }
            None => (groups[0].workload.clone(), format!("do-not-disrupt is on {reach}, from no chart")),
        };
        let stuck = Vec::from_iter(nodes.intersection(&going));
        let evidence = [
            Some(format!("they pin {}", count(nodes.len(), "Node"))),
            (!stuck.is_empty())
                .then(|| format!("being deleted, and cannot drain while they stay: {}", sample(stuck))),
        ];
        let finding = Finding::fault("do-not-disrupt", object, summary)
            .objects(groups.iter().map(|group| group.workload.clone()));
        plan.find(finding.evidence(evidence.into_iter().flatten()));
    }

    let mut groups = Vec::from_iter(census.with(&UNWANTED));
    groups.sort_by_key(|group| Reverse(group.pods.len()));
    let row = |group: &&Group| {
        let name =
            format!("{}/{}", group.workload.namespace.as_deref().unwrap_or_default(), group.workload.name);
        vec![
            name,
            group.pods.len().to_string(),
            nodes_of(group.pods.iter().copied()).len().to_string(),
            group.chart.unwrap_or("-").to_owned(),
        ]
    };
    if !groups.is_empty() {
        plan.exhibits.push(Exhibit::Table {
            title: match count(groups.len(), "workload") {
                all if groups.len() > ROWS_SHOWN => format!("The largest {ROWS_SHOWN} of {all}"),
                all => format!("{all}, the largest first"),
            },
            header: ["workload", "Pods", "Nodes", "chart"].map(str::to_owned).into(),
            rows: groups.iter().take(ROWS_SHOWN).map(row).collect(),
        });
    }
}

fn stripping(pods: &[&Object]) -> Change {
    let write = |pod: &&Object| {
        let gone = pod.gone();
        pod.patch([pod.edit(&["metadata", "annotations", DO_NOT_DISRUPT], Value::Null)]).unless(gone)
    };
    Change { bulk: true, ..Change::new(Risk::Reversible, pods.iter().map(write)) }
}

fn steps(view: &View, census: &Census, plan: &mut Plan, strip: &[String]) -> Result<()> {
    let starts = if census.nodes.iter().any(|node| node.label(POOL).is_some()) {
        "No Pod is replaced by this, but Karpenter may now drain their Nodes, within its budgets."
    } else {
        "No Pod is replaced by this. No Node is known to be Karpenter's, so it may change nothing else."
    };
    let mut add = |step: Step, pods: &[&Object]| {
        let sets_in_motion = vec![starts.to_owned()];
        plan.add_step(Step { sets_in_motion, ..step }.objects(pods.iter().map(|pod| pod.reference())));
    };
    let mut by_namespace = BTreeMap::<&str, Vec<&Object>>::new();
    for pod in census.pods_with(&[Fate::Strip]) {
        by_namespace.entry(pod.namespace().unwrap_or_default()).or_default().push(pod);
    }
    for (namespace, pods) in by_namespace {
        let title = format!("Strip do-not-disrupt from {} in {namespace}", count(pods.len(), "Pod"));
        let reads = view.track();
        census::read_what_spares(view, &pods);
        let work = Repair::only(Motive::Waste, stripping(&pods), Basis::Measured).rests_on(&reads).decide();
        add(Step::new("strip", NAMESPACE.at(None, namespace).reference(), title, work), &pods);
    }

    let full_name = |group: &Group| {
        format!("{}/{}", group.workload.namespace.as_deref().unwrap_or_default(), group.workload.name)
    };
    let open = Vec::from_iter(census.with(&[Fate::Ask]));
    for wanted in strip {
        let bearers = Vec::from_iter(
            open.iter().filter(|group| group.workload.name == *wanted).map(|group| full_name(group)),
        );
        if bearers.len() > 1 {
            return Err(Error::usage(
                format!("several workloads are named {wanted}"),
                format!("Choose one: {}.", sample(bearers)),
            ));
        }
    }
    for group in open {
        let name = full_name(group);
        let workload = &group.workload;
        let loss = match workload.kind.as_str() {
            "Job" => "An evicted Pod starts its work again, and counts as a failure.",
            "Pod" => "Nothing brings back a Pod that has no controller.",
            _ => "Its Pods may hold state that is lost or rebuilt when they move.",
        };
        let change = stripping(&group.pods).notes([loss.to_owned()]);
        let work = Repair::new(Motive::Waste, format!("May Karpenter evict the Pods of {workload}? {loss}"))
            .flag("--strip [NAMESPACE/]NAME")
            .doubts(group.doubt.clone())
            .option(&name, "strip it; --keep leaves it for good", change, Basis::Guess)
            .confirmed(strip.iter().any(|wanted| *wanted == name || *wanted == workload.name))
            .decide();
        let title = format!("Strip do-not-disrupt from {} of {workload}", count(group.pods.len(), "Pod"));
        add(
            Step { id: format!("release:{name}"), ..Step::new("", workload.clone(), title, work) },
            &group.pods,
        );
    }
    Ok(())
}
