//! Leaders that have stopped. A Lease is judged by watching it stand still, since clocks differ, and
//! it is never deleted: that could give two leaders.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{Survey, report};
use crate::checks::Scene;
use crate::checks::remedy::Remedy;
use crate::checks::scene::Case;
use crate::error::Result;
use crate::plan::{Change, Condition, Finding, Op, Plan, Risk};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{LEASE, STATEFUL_SET};
use crate::systems::kubernetes::{Json, Object, pod};
use crate::words::{age, pattern, sample, seconds};

/// The longest that a watch is drawn out to, unless the operator says so.
const LONGEST_WATCH: u64 = 180;

/// A workload that has been well for this long without a Lease does not use it.
const FORGOTTEN: SignedDuration = SignedDuration::from_hours(24);

fn duration(lease: &Object) -> Option<u64> {
    lease.opt("spec.holderIdentity").filter(|it| !it.is_empty())?;
    u64::try_from(lease.int("spec.leaseDurationSeconds")?).ok().filter(|it| *it > 0)
}

fn looks_expired(view: &View, lease: &Object) -> bool {
    let idle = lease.time("spec.renewTime").map(|time| view.since(time).as_secs());
    idle.zip(duration(lease)).is_some_and(|(idle, duration)| idle > duration.cast_signed())
}

/// How long it takes to be sure about the Leases that seem to have run out.
pub fn needed(view: &View, leases: &[Object]) -> u64 {
    let durations = leases.iter().filter(|it| looks_expired(view, it)).filter_map(duration);
    durations.filter(|it| *it <= LONGEST_WATCH).max().unwrap_or(0)
}

/// The same for a scan, which waits only for a Lease that someone should be renewing, and not for long.
pub fn suspected(scene: &Scene, leases: &[Object], longest: u64) -> u64 {
    let is_wanted = |lease: &&Object| {
        let holder = Holder::of(scene, lease);
        holder.is_core || (holder.case.is_some() && holder.has_moved_on(scene, lease, leases).is_none())
    };
    let suspects = leases.iter().filter(|it| looks_expired(scene.view, it)).filter(is_wanted);
    suspects.filter_map(duration).filter(|it| *it <= longest).max().unwrap_or(0)
}

struct Holder<'s, 'a> {
    /// The workload that the holder is, or was, a Pod of.
    case: Option<&'s Case<'a>>,
    running: Option<&'a Object>,
    /// It is a Node or a part of the control plane.
    is_core: bool,
}

impl<'s, 'a> Holder<'s, 'a> {
    fn of(scene: &'s Scene<'a>, lease: &Object) -> Self {
        let holder = lease.text("spec.holderIdentity");
        let is_holder = |name: &str| {
            holder
                .strip_prefix(name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.', '/', ':']))
        };
        let running =
            scene.cases.iter().flat_map(|case| case.workload.active_pods().map(move |it| (case, it))).find(
                |(case, pod)| {
                    // A StatefulSet gives a new Pod the name of the one that held the Lease.
                    let is_namesake = case.workload.top.kind == STATEFUL_SET
                        && pod.created() > lease.time("spec.renewTime");
                    is_holder(pod.name()) && !is_namesake
                },
            );
        // A longer rest is the name of another workload, such as `web-api` beside `web`.
        let was_its_pod = |case: &&Case| {
            let rest = holder.strip_prefix(&case.workload.id.name);
            rest.is_some_and(|rest| {
                pattern!(r"^-[a-z0-9]+(-[a-z0-9]+)?($|[_./:]|-[0-9a-f]{8}-)").is_match(rest)
            })
        };
        let wanting = scene.cases.iter().filter(|case| {
            !case.workload.is_job() && (case.missing > 0 || case.workload.active_pods().next().is_some())
        });
        // Some libraries hold a Lease under a random ID.
        let is_named_after = |case: &&Case| {
            let rest = lease.name().strip_prefix(&case.workload.id.name);
            rest.is_some_and(|rest| pattern!("^(-(leader|election|lock|lease))*$").is_match(rest))
        };
        let is_random = pattern!("^[0-9a-f-]+$").is_match(holder);
        let namesake = wanting.clone().find(|case| is_random && is_named_after(case));
        let successor =
            wanting.filter(was_its_pod).max_by_key(|case| case.workload.id.name.len()).or(namesake);
        let is_core = matches!(
            (scene.namespace, lease.name()),
            ("kube-node-lease", _) | ("kube-system", "kube-controller-manager" | "kube-scheduler")
        );
        Self {
            case: running.map(|(case, _)| case).or(successor),
            running: running.map(|(_, it)| it),
            is_core,
        }
    }

    /// Why the workload no longer uses a Lease whose holder is gone. Nothing deletes one whose election was
    /// renamed or switched off.
    fn has_moved_on(&self, scene: &Scene<'a>, lease: &Object, leases: &[Object]) -> Option<String> {
        let case = self.case?;
        let id = &case.workload.id;
        if self.running.is_some() || self.is_core {
            return None;
        }
        let is_renewed_by_it = |other: &&Object| {
            let holder = Holder::of(scene, other);
            !looks_expired(scene.view, other)
                && holder.running.is_some()
                && holder.case.is_some_and(|holder| holder.workload.id == *id)
        };
        let idle = scene.view.since(lease.time("spec.renewTime")?);
        let is_well = case.failing.is_empty() && case.missing == 0;
        let reason = match leases.iter().find(is_renewed_by_it) {
            Some(other) => format!("{id} renews {other} now"),
            None if is_well && idle > FORGOTTEN => format!("{id} is well without it"),
            None => return None,
        };
        // A candidate that cannot take the Lease says so, and is Ready all the same.
        let asks_for_it = |line: &str| {
            pattern!(r"(?i)\b(lease|lock)").is_match(line)
                && line
                    .split(|c: char| !c.is_alphanumeric() && !"-.".contains(c))
                    .any(|word| word.trim_end_matches('.') == lease.name())
        };
        for pod in case.workload.active_pods().take(3) {
            for container in pod.items("spec.containers") {
                // A log that cannot be read is a blind spot.
                if scene
                    .view
                    .log(pod, container.text("name"), false)
                    .is_some_and(|log| log.lines().any(asks_for_it))
                {
                    return None;
                }
            }
        }
        Some(format!("it is left over: a Pod that is gone last renewed it {} ago, and {reason}", age(idle)))
    }
}

/// Leases that go from holder to holder, and are never given up in between as a lock is.
pub(super) fn contested(survey: &Survey, plan: &mut Plan) -> Result<()> {
    const FEWEST_CHANGES: usize = 3;
    let Some((watched, length)) = survey.watched else { return Ok(()) };
    let mut holders = BTreeMap::<_, Vec<&str>>::new();
    for seen in watched.writes.iter().filter(|seen| seen.object.kind == LEASE) {
        for moved in seen.fields.iter().filter(|moved| moved.path.0 == ["spec", "holderIdentity"]) {
            holders.entry(&seen.object).or_default().push(moved.text.as_deref().unwrap_or_default());
        }
    }
    for (lease, holders) in holders {
        if holders.len() >= FEWEST_CHANGES && !holders.contains(&"") {
            let summary = format!("{lease} has changed hands {} times in {}", holders.len(), seconds(length));
            let finding = Finding::fault("lease", lease.reference(), summary)
                .evidence([format!("between {}", sample(BTreeSet::from_iter(holders)))])
                .advice("Several may act as the leader. Compare their clocks, and how long each takes to renew it.");
            report(plan, finding, None, survey.repairs)?;
        }
    }
    Ok(())
}

pub(super) fn check(survey: &Survey, plan: &mut Plan, leases: &[Object]) -> Result<()> {
    let scene = survey.scene;
    let view = scene.view;
    for lease in leases {
        let Some(duration) = duration(lease) else { continue };
        if !lease.has("spec.renewTime") {
            continue;
        }
        let moved =
            survey.watched.is_some_and(|(it, _)| it.writes.iter().any(|seen| seen.object == lease.address()));
        let is_followed = |(it, seconds): (&crate::systems::kubernetes::watch::Watched, u64)| {
            seconds >= duration && it.failed.iter().all(|(what, _)| *what != lease.kind.resource())
        };
        let is_sure = survey.watched.is_some_and(is_followed);
        if moved || !(is_sure || looks_expired(view, lease)) {
            continue;
        }
        let holder = lease.text("spec.holderIdentity");
        let found = Holder::of(scene, lease);
        if let Some(reason) = found.has_moved_on(scene, lease, leases) {
            plan.leave_alone(lease.reference(), reason);
            continue;
        }
        let Holder { case, running, is_core } = found;
        if case.is_none() && !is_core {
            plan.leave_alone(
                lease.reference(),
                format!("it has run out, and nothing here runs as its holder {holder}: it may be left over"),
            );
            continue;
        }
        let last = lease.time("spec.renewTime").map(|time| {
            format!("{holder} last renewed it {} ago, for {}", age(view.since(time)), seconds(duration))
        });
        if !is_sure {
            if !view.is_scan() {
                let reason =
                    format!("it seems to have run out, and that takes `--watch {}`", seconds(duration + 1));
                view.cannot_see(format!("tell whether {lease} is renewed"), reason);
            }
            let finding =
                Finding::warning("lease", lease.reference(), format!("{lease} seems to have run out"))
                    .evidence(last);
            plan.find(
                finding.advice(format!(
                    "Clocks may differ. `--watch {}` tells for sure.",
                    seconds(duration + 1)
                )),
            );
            continue;
        }
        let who = case.map_or("its holder".to_owned(), |it| it.workload.id.to_string());
        let finding = Finding::fault("lease", lease.reference(), format!("{lease} is not renewed, so {who} has no leader at work"))
            .evidence(last)
            .evidence(survey.watched.map(|(_, length)| format!("it stood still for a watch of {}", seconds(length))))
            .evidence(case.and_then(|it| it.failing.first()).map(|(pod, problem)| format!("{}: {}", pod.name(), problem.detail)))
            .advice(format!("Read the log of {who}: it needs to reach the API server, and to update leases. Do not delete the Lease, which could give two leaders."));
        let hung = case
            .zip(running)
            .filter(|(case, it)| it.controller().is_some() && pod::is_ready(it) && !case.workload.is_job());
        let remedy = hung.map(|(_, holder)| {
            let renewed = Condition::LeaseRenewed {
                target: lease.address(),
                since: lease.text("spec.renewTime").to_owned(),
            };
            let change = Change::new(Risk::OneWay, [holder.write(Op::Evict).unless(renewed.clone())])
                .verify([renewed]);
            Remedy {
                value: "restart".into(),
                label: format!("Replace {holder}, which holds {lease}"),
                change,
            }
        });
        report(plan, finding, remedy, survey.repairs)?;
    }
    Ok(())
}

/// Candidates that cannot take their Lease. It may have no holder, or not exist, so only their logs show it.
pub(super) fn leaderless(survey: &Survey, plan: &mut Plan, leases: &[Object]) -> Result<()> {
    let scene = survey.scene;
    let cannot_run = pattern!(
        r"(?i)error retrieving resource lock|error initially creating leader election|failed to update (lock|lease)|leases\S* (\S+ )?is forbidden"
    );
    for case in &scene.cases {
        let id = &case.workload.id;
        let has_held = |lease: &Object| {
            duration(lease).is_some()
                && Holder::of(scene, lease).case.is_some_and(|holder| holder.workload.id == *id)
        };
        if case.workload.is_job() || leases.iter().any(has_held) {
            continue;
        }
        let Some(line) = scene.lately_logged(case, |line| cannot_run.is_match(line)) else { continue };
        // Its Lease may be in another namespace, where it has got through since.
        let last = scene
            .lately_logged(case, |line| cannot_run.is_match(line) || line.contains("successfully acquired"));
        if last.as_ref() != Some(&line) {
            continue;
        }
        let advice = format!(
            "It needs to reach the API server, and to get, create and update leases. `triage rolebinding -n {}` looks into a refusal.",
            scene.namespace
        );
        let finding = Finding::fault(
            "lease",
            id.clone(),
            format!("{id} cannot take its Lease, so it has no leader at work"),
        );
        report(plan, finding.evidence([line]).advice(advice), None, survey.repairs)?;
    }
    Ok(())
}
