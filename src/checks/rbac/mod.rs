//! Refusals in logs and events that still hold, and the change of a binding that ends them.
//!
//! Rights are granted unattended only for a present failure, by the one unused Role that keeps the account's rights
//! and adds little beyond what was refused. Roles are never created or edited.

pub mod guests;
pub mod refusals;
mod roles;
mod subjects;

use refusals::{Refused, Weight};
use roles::Grant;
use serde_json::json;
use subjects::Misdirected;

use super::draft::{Gate, answer_for};
use super::repair::{Basis, Motive, Repair};
use super::{Draft, Scene, backlog, managers, rebind};
use crate::error::Result;
use crate::plan::{Access, Finding, ObjectRef, Step, Subject, Work};
use crate::systems::kubernetes::kinds::{
    CLUSTER_ROLE_BINDING, CONFIG_MAP, CRON_JOB, DAEMON_SET, DEPLOYMENT, ROLE_BINDING, SERVICE_ACCOUNT,
    STATEFUL_SET,
};
use crate::systems::kubernetes::rbac::{self, Rights};
use crate::systems::kubernetes::{Object, intent, quota};
use crate::words::{join, quote, sample};

#[derive(Clone, Copy)]
pub enum Pick<'a> {
    /// Only refusals that something fails on or an event reports, with the values of `--role`.
    Pressing(&'a [String]),
    /// Every refusal that holds, with the bindings beyond the namespace.
    Thorough,
}

/// Refusals of one account that one step can end: those in its namespace, or those beyond it.
struct Lack<'a> {
    account: &'a Subject,
    name: &'a str,
    accesses: Vec<&'a Access>,
    is_local: bool,
    is_pressing: bool,
}

pub fn check(scene: &Scene, draft: &mut Draft, pick: Pick) -> Result<()> {
    rebind::plan_leftovers(scene.view, &mut draft.plan, scene.list(ROLE_BINDING).into_iter().flatten());
    let is_thorough = matches!(pick, Pick::Thorough);
    let recorded = refusals::recorded(scene, is_thorough);
    if is_thorough && !scene.view.is_scan() {
        refusals::note_unworded(scene, &recorded);
    }
    for (account, mut refused) in recorded {
        let Subject::ServiceAccount { name, .. } = &account else { continue };
        if !still_holds(scene, draft, &account, &mut refused) {
            continue;
        }
        let evidence = |accesses: &[&Access]| -> Vec<String> {
            let line = |access: &&Access| {
                format!(
                    "403 in {}: cannot {access}; an access review says that it still cannot",
                    refused.accesses[*access]
                )
            };
            accesses.iter().map(line).collect()
        };
        if refused.weight == Weight::Logged && matches!(pick, Pick::Pressing(_)) {
            let all: Vec<&Access> = refused.accesses.keys().collect();
            let object = SERVICE_ACCOUNT.at(Some(scene.namespace), name).reference();
            let finding = Finding::warning("rbac", object, format!("{account} is refused {}", sample(&all)));
            let advice = "Nothing that runs as it is failing now, so its rights are left as they are.";
            draft.plan.find(finding.evidence(evidence(&all)).advice(advice));
            continue;
        }
        for is_local in [true, false] {
            let reaches =
                |access: &&Access| (access.namespace.as_deref() == Some(scene.namespace)) == is_local;
            let accesses: Vec<&Access> = refused.accesses.keys().filter(reaches).collect();
            if accesses.is_empty() {
                continue;
            }
            let lack = Lack {
                account: &account,
                name,
                accesses,
                is_local,
                is_pressing: refused.weight == Weight::Pressing,
            };
            let (mut finding, step) = repair(scene, &lack, pick)?;
            finding.evidence.splice(..0, evidence(&lack.accesses));
            let workloads = refused.cases.iter().map(|case| scene.cases[*case].workload.id.clone());
            let id = draft.plan.repair(finding.concerns(workloads), step);
            for &case in &refused.cases {
                draft.cause(&id, case, Gate::Runtime);
            }
            if is_local {
                draft.room.push((id, quota::object_usage(&ROLE_BINDING, &json!({}))));
            }
        }
    }
    Ok(())
}

/// The sign that a workload which runs as one of the binding's subjects is being refused something.
pub fn is_missed(scene: &Scene, binding: &Object) -> Option<String> {
    let subjects = rbac::subjects_of(binding);
    let mut users =
        scene.cases.iter().filter(|case| !scene.is_old(case) && subjects.contains(&case.workload.account()));
    users.find_map(|case| scene.complaint(case, refusals::says_refused))
}

/// Keeps the refusals that an access review confirms, and says whether there are any.
fn still_holds(scene: &Scene, draft: &mut Draft, account: &Subject, refused: &mut Refused) -> bool {
    let only_optional = refused.optional.len() == refused.accesses.len();
    refused.accesses.retain(|access, _| only_optional || !refused.optional.contains(access));
    let verdicts: Vec<Option<bool>> =
        refused.accesses.keys().map(|access| scene.view.allowed(account, access)).collect();
    if verdicts.iter().all(|allowed| *allowed == Some(true)) {
        let how = format!("it was refused {}, which {account} may do now", sample(refused.accesses.keys()));
        for &case in &refused.cases {
            draft.clear(case, how.clone());
        }
        return false;
    }
    let mut verdicts = verdicts.into_iter();
    refused.accesses.retain(|_, _| verdicts.next() == Some(Some(false)));
    // What has yet to start under an account of its own will meet the same refusal.
    let is_default = matches!(account, Subject::ServiceAccount { name, .. } if name == "default");
    for (index, case) in scene.cases.iter().enumerate() {
        if !only_optional && case.is_waiting() && case.workload.account() == *account {
            refused.cases.insert(index);
            if !is_default {
                refused.weight = Weight::Pressing;
            }
        }
    }
    !refused.accesses.is_empty()
}

fn repair(scene: &Scene, lack: &Lack, pick: Pick) -> Result<(Finding, Step)> {
    let account = lack.account;
    let own_reference = SERVICE_ACCOUNT.at(Some(scene.namespace), lack.name).reference();
    let wanted: Vec<(Subject, Access)> =
        lack.accesses.iter().map(|access| (account.clone(), (*access).clone())).collect();
    let leads: Vec<Vec<Misdirected>> =
        lack.accesses.iter().map(|access| subjects::find(scene, account, access)).collect();
    let finding = |object: ObjectRef, summary: String| {
        Finding::fault("rbac", object, summary)
            .evidence(leads.iter().flatten().map(|lead| lead.evidence.clone()))
    };
    let is_refused = format!("{account} is refused {}", sample(&lack.accesses));
    let by_hand = |instructions: String| {
        let title = format!("Give {own_reference} the right that it lacks");
        (
            finding(own_reference.clone(), is_refused.clone()),
            Step::new("rbac", own_reference.clone(), title, Work::Manual(instructions)),
        )
    };
    let Some(grants) =
        (if lack.is_local { roles::grants(scene, account, &wanted) } else { Some(Vec::new()) })
    else {
        return Ok(by_hand("Its bindings or Roles could not be read; see the blind spots.".into()));
    };
    let misdirected = to_redirect(lack, &leads, pick);
    if grants.is_empty() && misdirected.is_empty() {
        return Ok(by_hand(instructions(scene, lack, leads.iter().any(|leads| !leads.is_empty()))));
    }

    let own = if lack.is_local { roles::bindings_of(scene, account) } else { Vec::new() };
    let answer = answer(lack, &own, &grants, pick);
    let motive = if lack.is_pressing {
        Motive::Failure
    } else {
        Motive::Unproven(
            "No Pod that runs as it is known to fail for this, so the right may be withheld on purpose."
                .into(),
        )
    };
    let mut repair =
        Repair::new(motive, format!("How should {account} get the right?")).flag(flag(&own, &grants, pick));
    for grant in &grants {
        repair = repair.option(&grant.value, &grant.label, grant.change.clone(), grant.basis);
    }
    let founded: Vec<&Grant> = grants.iter().filter(|grant| grant.basis != Basis::Guess).collect();
    let likely = grants.iter().find(|grant| Some(grant.value.as_str()) == answer).or(
        match (&founded[..], &grants[..]) {
            ([only], _) => Some(*only),
            (_, [only]) => Some(only),
            _ => None,
        },
    );
    repair = repair.doubts(likely.into_iter().flat_map(|grant| grant.doubts.clone()));
    if !misdirected.is_empty() {
        let label = format!("make {} name it", join(misdirected.iter().map(|lead| lead.binding), " and "));
        repair =
            repair.option("subject", label, subjects::change(&misdirected, account, &wanted), Basis::Guess);
    }
    let repair = repair.doubts(would_overwrite(scene, lack)).doubts(backlog::unseen(scene)).answer(answer)?;

    let taken = grants.iter().find(|grant| Some(grant.value.as_str()) == repair.settled());
    let binding =
        taken.and_then(|grant| grant.binding).or(if let [only] = own[..] { Some(only) } else { None });
    let refusals = join(&lack.accesses, ", ");
    let why = match &founded[..] {
        _ if answer.is_some() => "You chose this Role with --role.".to_owned(),
        _ if grants.is_empty() => "A binding has a role that would do, and names another account.".to_owned(),
        [_] => format!("It is the one Role here that keeps the present rights and allows {refusals}."),
        [] => format!("No unused Role here both keeps the present rights and allows {refusals}."),
        _ => format!("Several Roles here keep the present rights and allow {refusals}."),
    };
    let object = binding.map_or(own_reference.clone(), Object::reference);
    let role = taken.map_or("a Role that is enough".to_owned(), |grant| grant.role.to_string());
    let title = format!("{} {} to {role}", if binding.is_some() { "Rebind" } else { "Bind" }, object.name);
    let summary =
        binding.map_or(is_refused.clone(), |binding| format!("{binding} is too weak for {account}"));
    let step = Step::new("rbac", object.clone(), title, repair.decide())
        .why([why])
        .why(binding.map(|_| rebind::BRIDGED.to_owned()))
        .lasting(binding.and_then(rebind::to_last))
        .lasting(
            misdirected
                .iter()
                .filter_map(|lead| managers::to_last(lead.binding, &["subjects"], "correct the subject")),
        );
    Ok((finding(object, summary), step))
}

/// The refusal may be all that keeps a program from undoing what a person has done to the object.
fn would_overwrite(scene: &Scene, lack: &Lack) -> Option<String> {
    let reads = scene.view.track();
    for access in lack.accesses.iter().filter(|access| ["update", "patch"].contains(&access.verb.as_str())) {
        let plural = access.resource.trim_end_matches("/scale");
        let mut kinds = [CONFIG_MAP, DEPLOYMENT, STATEFUL_SET, DAEMON_SET, CRON_JOB].into_iter();
        let Some(kind) = kinds.find(|kind| kind.plural == plural && kind.group() == access.group) else {
            continue;
        };
        let Some(name) = access.name.as_deref().filter(|_| lack.is_local && !scene.view.is_scan()) else {
            continue;
        };
        let address = kind.at(Some(scene.namespace), name);
        let Some(target) = scene.view.if_recorded(|| scene.view.get(&address)).flatten() else { continue };
        if let Some(doubt) = intent::stated(target).or_else(|| intent::edited_since(target)) {
            return Some(format!("The refused write is to {target}. {doubt}"));
        }
    }
    super::repair::unread(&reads.unanswered())
}

/// The bindings that between them would end every refusal if they named the account, and that this run may change.
fn to_redirect<'l, 'a>(
    lack: &Lack,
    leads: &'l [Vec<Misdirected<'a>>],
    pick: Pick,
) -> Vec<&'l Misdirected<'a>> {
    // A Pod that has lost its `serviceAccountName` needs that back, and not rights for every Pod that names none.
    if lack.name == "default" {
        return Vec::new();
    }
    let may_change = |lead: &&Misdirected| match lead.binding.namespace() {
        Some(_) => lack.is_local,
        None => matches!(pick, Pick::Thorough),
    };
    let mut chosen: Vec<&Misdirected> = Vec::new();
    for candidates in leads {
        let Some(lead) = candidates.iter().find(may_change) else { return Vec::new() };
        if !chosen.iter().any(|other| other.binding.uid() == lead.binding.uid()) {
            chosen.push(lead);
        }
    }
    chosen
}

/// The value of `--role` that is meant for this account.
fn answer<'p>(lack: &Lack, own: &[&Object], grants: &[Grant], pick: Pick<'p>) -> Option<&'p str> {
    let Pick::Pressing(answers) = pick else { return None };
    match own {
        _ if grants.is_empty() => None,
        [] => answer_for(answers, lack.name),
        [binding] => answer_for(answers, binding.name()),
        _ => answers
            .iter()
            .map(String::as_str)
            .find(|answer| grants.iter().any(|grant| grant.value == *answer)),
    }
}

/// The runbook's own way to choose a Role, if it has one for this case.
fn flag(own: &[&Object], grants: &[Grant], pick: Pick) -> String {
    match (pick, own) {
        _ if grants.is_empty() => String::new(),
        (Pick::Pressing(_), [] | [_]) => "--role ROLE".to_owned(),
        (Pick::Pressing(_), _) => "--role BINDING=ROLE".to_owned(),
        (Pick::Thorough, _) => String::new(),
    }
}

/// What to do where no step can grant the right.
fn instructions(scene: &Scene, lack: &Lack, has_leads: bool) -> String {
    let view = scene.view;
    if has_leads && lack.name == "default" {
        return "Its Pods name no ServiceAccount, and a binding that would do names one. Give them that serviceAccountName.".into();
    }
    if has_leads {
        return format!(
            "Correct the subject of the binding that would do. `triage rolebinding -n {}` offers that.",
            scene.namespace
        );
    }
    if lack.is_local {
        let refusals = join(&lack.accesses, ", ");
        return format!(
            "Create a Role, or extend the present one, to allow {refusals}. Then run this again."
        );
    }
    let mut text = "The refusal is outside this namespace, where no binding here reaches. Grant the right there if it should have it.".to_owned();
    for binding in roles::bindings_of(scene, lack.account) {
        let role = view.optionally(|| view.get(&rbac::role_of(binding))).flatten();
        if let Some(role) = role.filter(|role| role.namespace().is_none())
            && lack.accesses.iter().all(|access| Rights::of(role).allows(access))
        {
            return format!(
                "{text} {role} allows it, but {binding} grants that only here: it takes a ClusterRoleBinding."
            );
        }
    }
    let global = view.optionally(|| view.list_all(CLUSTER_ROLE_BINDING)).unwrap_or_default();
    if let Some(own) = global.iter().find(|binding| rbac::subjects_of(binding).contains(lack.account)) {
        let name = quote(&format!("clusterrolebinding/{}", own.name()));
        text += &format!(" Its {own} is too weak: `triage rolebinding {name} --cluster-role ROLE`");
    }
    text
}
