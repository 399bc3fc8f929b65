//! The step that adds an allow policy for each workload that one deny cuts off.

use super::needs::{self, Need};
use super::{ALLOW_PREFIX, CutOff, meant, policy};
use crate::checks::draft::Gate;
use crate::checks::repair::{self, Basis, Motive, Repair};
use crate::checks::{Draft, Scene, managers};
use crate::plan::{Change, Condition, Field, Finding, Risk, Severity, Step, Work, Write, unused_name};
use crate::systems::kubernetes::kinds::NETWORK_POLICY;
use crate::systems::kubernetes::netpol::Policies;
use crate::systems::kubernetes::{Object, quota};
use crate::words::{join, sample};

/// Workloads that one policy cuts off. Either all of them have an objection, or none has.
pub struct Group<'g, 'a> {
    pub deny: &'a Object,
    pub members: Vec<&'g CutOff<'a>>,
    pub doubts: Vec<String>,
}

/// `taken` are the names of the namespace's policies, with those that earlier steps create.
pub fn plan(scene: &Scene, draft: &mut Draft, group: &Group, policies: &Policies, taken: &mut Vec<String>) {
    let deny = group.deny;
    let workload = |cut_off: &CutOff| &scene.cases[cut_off.case].workload.id;
    let needs = |cut_off: &CutOff| {
        format!("{} needs {}", workload(cut_off), join(cut_off.blocked.iter().map(Need::describe), "; "))
    };
    let is_to_blame = group.members.iter().all(|cut_off| cut_off.objection.is_none());
    let names = sample(group.members.iter().map(|cut_off| &workload(cut_off).name));
    let severity = if is_to_blame { Severity::Fault } else { Severity::Warning };
    let mut finding = Finding::new(severity, "egress", deny.reference(), format!("{deny} cuts off {names}"))
        .objects(group.members.iter().map(|cut_off| workload(cut_off).clone()));
    for cut_off in &group.members {
        finding = finding.evidence([needs(cut_off)]).evidence(cut_off.logged.clone());
    }
    let work = work(scene, draft, group, policies, taken);
    let step =
        Step::new("egress", deny.reference(), format!("Allow only the egress that {names} must have"), work)
            .objects(finding.objects.clone())
            .why(group.members.iter().map(|cut_off| needs(cut_off) + "."))
            .why([format!("{deny} stays as it is, and still drops everything else.")])
            .lasting(managers::to_last(deny, &["spec"], "add the new policies"));
    let id = draft.plan.repair(finding, step);
    for cut_off in &group.members {
        if is_to_blame {
            draft.cause(&id, cut_off.case, Gate::Runtime);
            draft.room.push((id.clone(), quota::object_usage(&NETWORK_POLICY, deny)));
        } else {
            draft.doubts.push((cut_off.case, format!("{deny} may cut it off.")));
        }
    }
}

fn work(
    scene: &Scene,
    draft: &mut Draft,
    group: &Group,
    policies: &Policies,
    taken: &mut Vec<String>,
) -> Work {
    let deny = group.deny;
    let mut doubts = group.doubts.clone();
    doubts.extend(plugin_ignores_addresses(scene, draft, group));
    let mut change = Change::new(Risk::Reversible, [])
        .requires([Condition::Has { target: deny.address(), fields: vec![deny.field(&["spec"])] }]);
    let mut unlabelled = Vec::new();
    for cut_off in &group.members {
        let case = &scene.cases[cut_off.case];
        let id = &case.workload.id;
        doubts.extend(meant::doubts(scene, case, &cut_off.blocked, policies));
        doubts.extend(cut_off.doubts.clone());
        let reads = scene.view.track();
        let Some((selector, shared)) = policy::selector(scene, case, policies) else {
            unlabelled.push(id);
            continue;
        };
        doubts.extend(repair::unread(&reads.unanswered()));
        let name =
            unused_name(&format!("{ALLOW_PREFIX}{}", id.name), |name| taken.iter().any(|each| each == name));
        let target = NETWORK_POLICY.at(Some(scene.namespace), &name);
        taken.push(name);
        let manifest = policy::manifest(selector, cut_off.blocked.iter().map(Need::rule).collect());
        change.verify.push(Condition::Has {
            target: target.clone(),
            fields: vec![Field::new(&["spec"], manifest["spec"].clone())],
        });
        change.actions.push(Write::create(target, manifest).into());
        if !shared.is_empty() {
            doubts.push(format!(
                "The Pods of {} have the same labels as those of {id}, and gain the same.",
                sample(shared)
            ));
        }
        if !cut_off.outside.is_empty() {
            change.notes.push(format!(
                "{id} also names {}. No rule is added for outside hosts.",
                sample(&cut_off.outside)
            ));
        }
    }
    if !unlabelled.is_empty() {
        return Work::Manual(format!(
            "Give the Pods of {} a label: a policy cannot select them alone without one.",
            sample(unlabelled)
        ));
    }
    if group.members.iter().any(|cut_off| cut_off.unknown) {
        return Work::Manual(
            "Where DNS, the API server or a Service is could not be found out, and a policy without it would not \
             help. See what is listed under \"Could not look\", then run this again."
                .into(),
        );
    }
    let objections: Vec<&str> =
        group.members.iter().filter_map(|cut_off| cut_off.objection.as_deref()).collect();
    let motive = if objections.is_empty() { Motive::Failure } else { Motive::Unproven(objections.join(" ")) };
    Repair::only(motive, change, Basis::Reference).doubts(doubts).decide()
}

/// Warns of Cilium where a rule needs an ipBlock, and returns the doubt.
fn plugin_ignores_addresses(scene: &Scene, draft: &mut Draft, group: &Group) -> Option<String> {
    if !group.members.iter().flat_map(|cut_off| &cut_off.blocked).any(Need::uses_addresses) {
        return None;
    }
    let is_cilium = |set: &&Object| set.name() == "cilium" || set.label("k8s-app") == Some("cilium");
    let cilium = needs::agents(scene).iter().find(is_cilium)?;
    let summary = "Cilium may not match the ipBlock rules for the API server or a node-local DNS cache";
    if !draft.plan.findings.iter().any(|finding| finding.check == "egress-plugin") {
        draft.plan.find(Finding::warning("egress-plugin", cilium.reference(), summary).advice(
            "By default its ipBlocks match no node. If the Pods stay cut off, allow the kube-apiserver or host entity \
             in a CiliumNetworkPolicy, or run Cilium with --policy-cidr-match-mode=nodes.",
        ));
    }
    Some(format!("{summary}."))
}
