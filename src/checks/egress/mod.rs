//! Egress policies that cut failing and waiting workloads off from what they are configured to call.

mod blame;
mod meant;
mod needs;
mod policy;
mod step;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use needs::{Blocked, Need};

use super::calls::{self, Calls};
use super::draft::Gate;
use super::scene::{Case, latest_lines};
use super::{Draft, Scene, network_errors, repair};
use crate::plan::Finding;
use crate::systems::kubernetes::kinds::{
    CLUSTER_ROLE_BINDING, NETWORK_POLICY, ROLE_BINDING, SERVICE_ACCOUNT,
};
use crate::systems::kubernetes::netpol::{Direction, Policies};
use crate::systems::kubernetes::{Json, Object, rbac};
use crate::words::{excerpt, join, sample};

const ALLOW_PREFIX: &str = "triage-allow-";

/// A workload, and what the policies keep it from.
struct CutOff<'a> {
    case: usize,
    /// The isolating policy with the fewest rules, which the others make exceptions to.
    deny: &'a Object,
    blocked: Vec<Need<'a>>,
    /// The line of its log that is about something blocked.
    logged: Option<String>,
    /// Why the policy is not shown to be its trouble.
    objection: Option<String>,
    outside: Vec<String>,
    /// About destinations whose own ingress policies turn it away, or that only its log names.
    doubts: Vec<String>,
    /// Where something that it needs is could not be found out, so a policy would be incomplete.
    unknown: bool,
    /// The reads that had no answer, and that could change its policy.
    unread: BTreeSet<String>,
}

/// Existing policies are never touched. An allow policy is added unattended only for a workload whose failure leads
/// to the deny, and it has only the peers and ports that the workload is configured with.
pub fn check(scene: &Scene, draft: &mut Draft) {
    let Some(objects) = scene.list(NETWORK_POLICY) else {
        let doubt = "Whether a NetworkPolicy cuts it off could not be read.";
        draft.doubts.extend((0..scene.cases.len()).map(|index| (index, doubt.to_owned())));
        return;
    };
    let policies = Policies::new(objects);
    let last_runs = scene.last_runs();
    let mut by_policy = BTreeMap::<&str, Vec<CutOff>>::new();
    for (index, case) in scene.cases.iter().enumerate() {
        if case.workload.top.condition_is_true("Complete") && !case.is_at_stake() {
            let job = case.workload.top;
            let last_run = job.controller().and_then(|owner| last_runs.get(owner.text("name")));
            if last_run.is_none_or(|last| last.workload.top.uid() == job.uid())
                && let Some(finding) = completed_in_vain(scene, index, &policies)
            {
                draft.plan.find(finding);
            }
            continue;
        }
        let failed_to_connect = scene.logged(case, network_errors::is_failure).is_some();
        let is_suspect = case.is_at_stake() || (failed_to_connect && !scene.is_old(case));
        let found = if is_suspect {
            examine(scene, draft, index, &policies)
        } else {
            examine_ready(scene, index, &policies)
        };
        let Some(cut_off) = found else { continue };
        if case.has_ended() && case.rerun.is_none() {
            report_ended(scene, draft, &cut_off);
        } else {
            by_policy.entry(cut_off.deny.name()).or_default().push(cut_off);
        }
    }

    let mut taken: Vec<String> = objects.iter().map(|policy| policy.name().to_owned()).collect();
    let mut helped = Vec::new();
    for examined in by_policy.values() {
        let mut doubts: Vec<String> = scene.gaps().into_iter().collect();
        let unread = examined.iter().flat_map(|cut_off| cut_off.unread.clone()).collect();
        doubts.extend(repair::unread(&unread));
        // Workloads that are in question get a step of their own, so that they hold up no repair.
        let cut_off = examined.iter().filter(|cut_off| !cut_off.blocked.is_empty());
        let (proven, unproven): (Vec<_>, Vec<_>) = cut_off.partition(|cut_off| cut_off.objection.is_none());
        for members in [proven, unproven].into_iter().filter(|members| !members.is_empty()) {
            helped.extend(members.iter().map(|cut_off| cut_off.case));
            let group = step::Group { deny: examined[0].deny, members, doubts: doubts.clone() };
            step::plan(scene, draft, &group, &policies, &mut taken);
        }
    }
    // The warning stays after the repair, for as long as this program's own policies are there.
    if !helped.is_empty() || taken.iter().any(|name| name.starts_with(ALLOW_PREFIX)) {
        warnings::bystanders(scene, draft, &policies, &helped);
    }
}

/// `None` for a workload whose egress no policy restricts.
fn examine<'a>(
    scene: &Scene<'a>,
    draft: &mut Draft,
    index: usize,
    policies: &Policies<'a>,
) -> Option<CutOff<'a>> {
    let case = &scene.cases[index];
    let labels = case.workload.labels();
    let reads = scene.view.track();
    let mut calls = calls::of(scene, case.workload.spec());
    let mut unread = reads.unanswered();
    let doubts = warnings::ingress(scene, draft, index, &calls);
    if case.workload.spec().is("hostNetwork") {
        return None;
    }
    let isolating = policies.isolating(Direction::Egress, &labels);
    let deny = isolating.iter().min_by_key(|policy| policy.spec.egress.as_ref().map_or(0, Vec::len))?.object;

    let mut cut_off = CutOff {
        case: index,
        deny,
        blocked: Vec::new(),
        logged: None,
        objection: None,
        outside: calls.outside.iter().cloned().collect(),
        doubts,
        unknown: false,
        unread: BTreeSet::new(),
    };
    // The address may be in a configuration file, or built into the program.
    if let Some(call) = blame::unconfigured_call(scene, case, &calls)
        && needs::service(scene, &call).is_some_and(|need| need.blocked(policies, &labels) != Blocked::No)
    {
        cut_off
            .doubts
            .push(format!("Only the log of {} says that it calls {}.", case.workload.id, call.service));
        calls.services.push(call);
        calls.by_name = true;
    }
    find_blocked(scene, &mut cut_off, &calls, policies);
    if !cut_off.blocked.is_empty() {
        let reads = scene.view.track();
        cut_off.logged = blame::logged(scene, case, &cut_off.blocked);
        if cut_off.logged.is_none() {
            // A gap that the workload may never run into is closed only along with one that it does.
            if cut_off.blocked.iter().all(|need| need.blocked(policies, &labels) != Blocked::Wholly) {
                cut_off.blocked.clear();
            } else {
                cut_off.objection = blame::objection(scene, case, deny, &cut_off.blocked);
            }
            unread.extend(reads.unanswered());
        } else {
            cut_off.objection = blame::does_without(scene, case, &cut_off.blocked);
        }
    }
    cut_off.unread.extend(unread);

    if !calls.outside.is_empty() && !policies.may_allow_addresses(Direction::Egress, &labels) {
        let doubt =
            format!("It names {}, and egress to outside hosts stays blocked.", sample(&calls.outside));
        draft.doubts.push((index, doubt));
    }
    if cut_off.blocked.is_empty() && (cut_off.unknown || !cut_off.unread.is_empty()) {
        draft
            .doubts
            .push((index, "Its egress is restricted, and what it needs could not be checked.".into()));
    }
    Some(cut_off)
}

/// A workload whose Pods are Ready is cut off only if it says so, or if it is a Job whose command makes the call.
/// A Job has nothing else to do, and anything else may do well without.
fn examine_ready<'a>(scene: &Scene<'a>, index: usize, policies: &Policies<'a>) -> Option<CutOff<'a>> {
    let case = &scene.cases[index];
    let is_isolated = !policies.isolating(Direction::Egress, &case.workload.labels()).is_empty();
    if !is_isolated || (scene.view.is_scan() && !case.workload.is_job()) {
        return None;
    }
    if !case.is_job_at_work() {
        let is_a_sign = |line: &str| {
            network_errors::is_failure(line)
                || blame::waits(line)
                || blame::is_failed_work(line)
                || blame::is_lost_work(line)
        };
        scene.lately_logged(case, is_a_sign)?;
    }
    // Its warnings and doubts are for workloads that are about to start.
    let mut cut_off = examine(scene, &mut Draft::default(), index, policies)?;
    let id = &case.workload.id;
    cut_off.logged = scene.lately_logged(case, |line| blame::is_about(line, &cut_off.blocked));
    if cut_off.logged.is_some() {
        cut_off.objection =
            (!case.workload.is_job()).then(|| format!("{id} is Ready, so it may do without."));
        return Some(cut_off);
    }
    cut_off.logged = scene.lately_logged(case, |line| blame::waits_for(line, &cut_off.blocked));
    cut_off.objection = Some(format!("{id} runs, and its log does not say that a call has failed."));
    let makes_the_call = case.is_job_at_work() && blame::command_names(scene, case, &cut_off.blocked);
    if cut_off.logged.is_some() || makes_the_call {
        return Some(cut_off);
    }
    let labels = case.workload.labels();
    // A dropped packet gets no answer, so a client often says no more than that its time is up.
    let is_a_lost_call = |need: &Need| !need.is_dns && need.blocked(policies, &labels) == Blocked::Wholly;
    if cut_off.blocked.iter().any(is_a_lost_call) {
        cut_off.logged = scene.ongoing_failure(case, None, |line| {
            blame::may_be_about(line, &cut_off.blocked) || blame::is_lost_work(line)
        });
        if cut_off.logged.is_some() {
            cut_off.objection = Some(format!("{id} keeps logging failures, which may have another cause."));
            return Some(cut_off);
        }
    }
    // Its address may be in a file, or built into the program.
    if case.is_job_at_work()
        && !needs::any_dns_is_allowed(policies, &labels)
        && let Some(line) = scene.ongoing_failure(case, None, blame::waits)
    {
        let reason = format!("{} allows it no DNS, and {line}", cut_off.deny);
        scene.view.cannot_see(format!("tell what {id} waits for"), reason);
    }
    None
}

/// A Job that is over gains nothing from an allow rule.
fn report_ended(scene: &Scene, draft: &mut Draft, cut_off: &CutOff) {
    let Some(logged) = &cut_off.logged else { return };
    let summary =
        format!("{} cuts off {}, which has failed", cut_off.deny, scene.cases[cut_off.case].workload.id);
    let blocked = format!("blocked: {}", join(cut_off.blocked.iter().map(Need::describe), "; "));
    let finding =
        Finding::fault("egress", cut_off.deny.reference(), summary).evidence([logged.clone(), blocked]);
    let id = draft.plan.find(finding.advice("Allow these before it runs again."));
    draft.cause(&id, cut_off.case, Gate::Runtime);
}

/// A script that cannot connect may still end with 0. Only the latest run of a CronJob counts.
fn completed_in_vain<'a>(scene: &Scene<'a>, index: usize, policies: &Policies<'a>) -> Option<Finding> {
    let case = &scene.cases[index];
    let job = case.workload.top;
    let is_recent = scene.view.since(job.time("status.completionTime")?) < SignedDuration::from_hours(24);
    if scene.view.is_scan()
        || !is_recent
        || policies.isolating(Direction::Egress, &case.workload.labels()).is_empty()
    {
        return None;
    }
    let pod = case.workload.pods.iter().max_by_key(|pod| pod.created())?;
    let failures: Vec<&str> = latest_lines(scene.view, pod, pod.at("spec"))
        .filter(|line| network_errors::is_failure(line))
        .collect();
    if failures.is_empty() {
        return None;
    }
    let cut_off =
        examine(scene, &mut Draft::default(), index, policies).filter(|found| !found.blocked.is_empty())?;
    let line = failures.into_iter().find(|line| {
        blame::is_about(line, &cut_off.blocked) || blame::may_be_about(line, &cut_off.blocked)
    })?;
    let summary = format!("{} cuts off {job}, which has completed all the same", cut_off.deny);
    let blocked = format!("blocked: {}", join(cut_off.blocked.iter().map(Need::describe), "; "));
    let finding = Finding::fault("egress", job.reference(), summary)
        .evidence([format!("{} logs: {}", pod.name(), excerpt(line)), blocked])
        .advice("Allow these before it runs again, and have its script fail when a call does.");
    Some(finding)
}

/// Fills in what the policies keep the case from, wholly or in part, and what could not be found out.
fn find_blocked<'a>(scene: &Scene<'a>, cut_off: &mut CutOff<'a>, calls: &Calls<'a>, policies: &Policies) {
    let case = &scene.cases[cut_off.case];
    let spec = case.workload.spec();
    let labels = case.workload.labels();
    let reads = scene.view.track();
    let uses_the_api = uses_the_api(scene, case);
    let (mut wanted, unknown) = scene.view.noting_gaps(|| {
        let mut wanted: Vec<Need> =
            calls.services.iter().filter_map(|call| needs::service(scene, call)).collect();
        if uses_the_api && !wanted.iter().any(|need| need.what == needs::API_SERVER) {
            wanted.extend(needs::api_server(scene));
        }
        wanted
    });
    wanted.retain(|need| need.blocked(policies, &labels) != Blocked::No);
    cut_off.unknown = unknown;
    cut_off.unread = reads.unanswered();

    let fails_to_resolve = scene.logged(case, network_errors::is_dns_failure).is_some();
    let needs_dns = calls.by_name || !wanted.is_empty() || fails_to_resolve;
    // With the policy `Default` it asks the Node's own resolver, which the API does not show.
    if needs_dns && spec.text("dnsPolicy") != "Default" && !needs::any_dns_is_allowed(policies, &labels) {
        let reads = scene.view.track();
        match needs::dns(scene, spec) {
            Some(mut dns) => {
                // Without DNS it fails to reach even the Services that it is allowed to.
                dns.hosts.extend(calls.services.iter().map(|call| call.service.name().to_owned()));
                cut_off.unread.extend(reads.unanswered());
                if dns.blocked(policies, &labels) != Blocked::No {
                    wanted.insert(0, dns);
                }
            }
            // Someone who may not look there can still rely on a rule for the usual place, if lookups seem to work.
            None => {
                cut_off.unknown |= reads.unanswered().is_empty()
                    || fails_to_resolve
                    || !needs::usual_dns_is_allowed(scene, policies, &labels);
            }
        }
    }
    cut_off.blocked = wanted;
}

/// A binding for its ServiceAccount says that it calls the API server, provided it gets a token.
fn uses_the_api(scene: &Scene, case: &Case) -> bool {
    let (spec, account) = (case.workload.spec(), case.workload.account());
    let binds = |bindings: Option<&[Object]>| {
        bindings.into_iter().flatten().any(|binding| rbac::subjects_of(binding).contains(&account))
    };
    if !binds(scene.list(ROLE_BINDING)) && !binds(scene.view.list_all(CLUSTER_ROLE_BINDING)) {
        return false;
    }
    let address =
        SERVICE_ACCOUNT.at(Some(scene.namespace), spec.opt("serviceAccountName").unwrap_or("default"));
    let by_account = || scene.view.get(&address)??.at("automountServiceAccountToken").as_bool();
    let mut projected = spec.items("volumes").iter().flat_map(|volume| volume.items("projected.sources"));
    spec.at("automountServiceAccountToken").as_bool().or_else(by_account) != Some(false)
        || projected
            .any(|source| source.has("serviceAccountToken") && !source.has("serviceAccountToken.audience"))
}
