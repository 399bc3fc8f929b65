//! Locks, kept in ConfigMaps, that outlived whoever took them.

use jiff::Timestamp;
use serde_json::Value;

use super::draft::Gate;
use super::repair::{Basis, Motive, Repair};
use super::scene::Case;
use super::{Draft, Scene, backlog, managers, repair, replaceable};
use crate::plan::{Change, Condition, Field, Finding, Path, Risk, Step};
use crate::systems::kubernetes::kinds::{CONFIG_MAP, DEPLOYMENT, JOB, POD, STATEFUL_SET};
use crate::systems::kubernetes::{Json, Object, container, intent, pod, workload};
use crate::words::{age, excerpt, pattern};

/// Keys match whatever their case and separators: `lockedAt` is `locked-at`.
fn entries<'a>(lock: &'a Object, keys: &[String]) -> Vec<(&'a str, &'a str)> {
    let plain = |key: &str| key.replace(['-', '_', '.'], "").to_lowercase();
    let data = lock.map("data");
    let entry = |wanted: &String| {
        data.iter().find(|(key, _)| plain(key) == plain(wanted)).map(|(key, value)| (*key, value.trim()))
    };
    keys.iter().filter_map(entry).collect()
}

/// RFC 3339, or seconds or milliseconds since 1970. A time without a zone could be a day off.
fn parse_time(text: &str) -> Option<Timestamp> {
    match text.parse::<i64>() {
        Ok(seconds @ 1_000_000_000..100_000_000_000) => Timestamp::from_second(seconds).ok(),
        Ok(millis @ 1_000_000_000_000..) => Timestamp::from_millisecond(millis).ok(),
        _ => text.parse().ok(),
    }
}

/// A stale lock is released only if something that fails leads to it. Otherwise it may be a freeze.
pub fn check(scene: &Scene, draft: &mut Draft) {
    let site = &scene.site.lock;
    for lock in scene.list(CONFIG_MAP).into_iter().flatten().filter(|map| site.name.matches(map.name())) {
        let held = entries(lock, &site.state_keys)
            .into_iter()
            .find_map(|(key, value)| Some((key, site.release.get(&value.to_lowercase())?)));
        let Some((state_key, released)) = held else { continue };
        let (since, source) = match taken_at(scene, lock, state_key) {
            Ok(found) => found,
            Err(reason) => {
                draft.plan.leave_alone(lock.reference(), reason);
                continue;
            }
        };
        let held_for = scene.view.since(since);
        if held_for < site.stale_after {
            draft.plan.leave_alone(
                lock.reference(),
                format!("a recent lock, {} old going by {source}", age(held_for)),
            );
            continue;
        }
        let holder = entries(lock, &site.holder_keys)
            .into_iter()
            .map(|(_, holder)| holder)
            .find(|holder| !holder.is_empty());
        if let Some(reason) = holder.and_then(|holder| alive(scene, holder)) {
            draft.plan.leave_alone(lock.reference(), reason);
            continue;
        }

        let reason = entries(lock, &site.reason_keys).first().copied();
        let summary = format!("{lock} has been locked for {}", age(held_for));
        let evidence = [
            Some(format!("since {since}, going by {source}")),
            reason.map(|(key, reason)| format!("{key}: {}", excerpt(reason))),
            Some(holder.map_or("it names no holder".to_owned(), |holder| {
                format!("its holder, {}, is no running Pod or workload", excerpt(holder))
            })),
        ];
        let evidence = evidence.into_iter().flatten();
        let waiting: Vec<usize> =
            (0..scene.cases.len()).filter(|index| waits_on(scene, &scene.cases[*index], lock)).collect();
        let is_in_the_way =
            draft.has_failing_output() || waiting.iter().any(|index| scene.cases[*index].fails_at_runtime());
        let polling =
            if is_in_the_way { None } else { scene.cases.iter().find_map(|case| polls(scene, case, lock)) };
        if !is_in_the_way && polling.is_none() {
            let finding = Finding::warning("lock", lock.reference(), summary).evidence(evidence);
            draft.plan.find(
                finding
                    .advice("Nothing that fails leads to it, so it may be deliberate. Ask whoever took it."),
            );
            continue;
        }
        let was = reason
            .map(|(_, reason)| reason)
            .filter(|reason| !reason.is_empty())
            .map_or(String::new(), |reason| format!("; was: {reason}"));
        let audit = format!("stale lock released by triage on {}{was}", scene.view.now().strftime("%F"));
        let reason_key = reason.map_or("unlock-reason", |(key, _)| key);
        let edits =
            [lock.edit(&["data", state_key], released.as_str()), lock.edit(&["data", reason_key], audit)];
        // All of its data is guarded: a holder that renews the lock meanwhile keeps it.
        let change = Change::new(Risk::Reversible, [lock.patch(edits).expecting([lock.field(&["data"])])])
            .verify([Condition::Has {
                target: lock.address(),
                fields: vec![Field::new(&["data", state_key], released.as_str())],
            }]);
        let motive = match &polling {
            Some(line) => Motive::Unproven(format!("Nothing fails for it, but {line}.")),
            None => Motive::Failure,
        };
        let repair = Repair::new(motive, format!("Release {lock}?"))
            .option("release", "whoever took it has no more use for it", change, Basis::Configured)
            .doubts(meant_to_last(scene, lock, state_key, holder))
            .doubts(still_spoken_of(scene, holder))
            .doubts(left_half_done(scene))
            .doubts(scene.gaps())
            .doubts(backlog::unseen(scene));
        let mut step =
            Step::new("lock", lock.reference(), format!("Release {}", lock.name()), repair.decide())
                .why([format!(
                    "It is {} old, the limit is {}, and no live holder was found.",
                    age(held_for),
                    age(site.stale_after)
                )])
                .lasting(managers::to_last(lock, &["data", state_key], "release the lock"));
        step.sets_in_motion.push("Whatever waits on this lock, such as a reconciler, may go ahead.".into());
        let id =
            draft.plan.repair(Finding::fault("lock", lock.reference(), summary).evidence(evidence), step);
        for index in waiting {
            draft.cause(&id, index, Gate::Runtime);
        }
    }
}

/// Whether a workload that is not running well reads the lock, or names it in its command, variables or log.
fn waits_on<'a>(scene: &Scene<'a>, case: &Case<'a>, lock: &Object) -> bool {
    case.is_at_stake()
        && (is_in_spec(case.workload.spec(), lock) || scene.logged(case, |line| names(line, lock)).is_some())
}

fn is_in_spec(spec: &Value, lock: &Object) -> bool {
    container::uses_config_map(spec, lock.name()) || container::literals(spec).any(|text| names(text, lock))
}

fn names(text: &str, lock: &Object) -> bool {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '-' && letter != '.')
        .any(|word| word.trim_end_matches('.') == lock.name())
}

/// The line in which a Ready workload that reads the lock says that it waits.
fn polls<'a>(scene: &Scene<'a>, case: &Case<'a>, lock: &Object) -> Option<String> {
    let waits = pattern!(r"(?i)(wait|block|held|retry|acquir).*lock|lock.*(wait|held|retry|busy)|\blocked\b");
    let may_wait = container::uses_config_map(case.workload.spec(), lock.name()) || case.workload.is_job();
    if may_wait { scene.lately_logged(case, |line| waits.is_match(line)) } else { None }
}

/// What the lock itself says of being meant to last. A freeze makes things wait, so that they wait is no sign against it.
fn meant_to_last(scene: &Scene, lock: &Object, state_key: &str, holder: Option<&str>) -> Option<String> {
    let is_a_window =
        pattern!(r"(?i)maintenance|restor|failover|incident|investigat|corrupt|\buntil\b|\bon hold\b");
    for (key, value) in lock.map("data") {
        let is_to_come = parse_time(value.trim()).is_some_and(|time| time > scene.view.now());
        if key != state_key && (is_to_come || intent::is_remark(value) || is_a_window.is_match(value)) {
            return Some(format!("It looks meant to last: its {key} is {}.", excerpt(value)));
        }
    }
    let site = &scene.site.lock;
    if let Some((key, _)) =
        entries(lock, &site.reason_keys).into_iter().find(|(_, text)| !is_routine_work(text))
    {
        return Some(format!("Its {key} is not known as routine work, and may say why it is to stay."));
    }
    // Only a holder that could be a Pod or a workload can be seen to be gone.
    let could_be_here =
        pattern!(r"(?i)^((pod|job|deployment|statefulset)s?/)?[a-z0-9-]+-[a-z0-9]+(_[\w-]+)?$");
    let is_outside =
        pattern!("(?i)jenkins|github|gitlab|circleci|pipeline|terraform|laptop|bastion|team|dba");
    if let Some(holder) =
        holder.filter(|holder| !could_be_here.is_match(holder) || is_outside.is_match(holder))
    {
        return Some(format!("Its holder, {}, may be a person or run outside the cluster.", excerpt(holder)));
    }
    let known = [&site.state_keys, &site.time_keys, &site.holder_keys, &site.reason_keys];
    let known: Vec<&str> =
        known.into_iter().flat_map(|keys| entries(lock, keys)).map(|(key, _)| key).collect();
    if let Some(key) =
        lock.map("data").into_keys().find(|key| !known.contains(key) && *key != "unlock-reason")
    {
        return Some(format!("Read its key {key} first."));
    }
    // Work that has failed may leave its lock in place so that nothing starts on what it left.
    let took_it = |case: &&Case| {
        let is_its_holder = holder.is_some_and(|holder| holder.contains(&case.workload.id.name));
        let top = case.workload.top;
        let has_failed = workload::job_failure(top).is_some() || top.text("status.phase") == "Failed";
        // A Pod of any workload may be kept after it has failed, as when it was evicted.
        let has_lost_the_holder = case.workload.pods.iter().any(|pod| {
            pod.text("status.phase") == "Failed" && holder.is_some_and(|holder| holder.contains(pod.name()))
        });
        has_lost_the_holder || (has_failed && (is_its_holder || is_in_spec(case.workload.spec(), lock)))
    };
    if let Some(failed) = scene.cases.iter().find(took_it) {
        return Some(format!("{} has failed, and may have left its work half done.", failed.workload.id));
    }
    let is_interrupted = |case: &&Case| {
        let job = case.workload.top;
        job.is("spec.suspend")
            && !workload::job_is_finished(job)
            && holder.is_some_and(|holder| holder.starts_with(job.name()))
    };
    if let Some(interrupted) = scene.cases.iter().find(is_interrupted) {
        return Some(format!("{} is suspended, and may go on under this lock.", interrupted.workload.id));
    }
    let Some(holder) = holder else {
        let job = scene.cases.iter().find(|case| runs_a_task(case))?;
        return Some(format!("It names no holder, and {} is running.", job.workload.id));
    };
    // A Pod that takes another's place may go on under its lock, and leave the name as it is.
    let goes_on = |case: &&Case| {
        let is_its_successor = holder.contains(&format!("{}-", case.workload.id.name))
            && case.failing.is_empty()
            && case.workload.active_pods().any(pod::is_ready);
        is_its_successor || (runs_a_task(case) && is_in_spec(case.workload.spec(), lock))
    };
    let successor = scene.cases.iter().find(goes_on)?;
    Some(format!("{} is running, and may have taken over from its holder.", successor.workload.id))
}

/// A Job, a Pod that was started by hand, or a step of a pipeline. Its work may be done in an init container.
fn runs_a_task(case: &Case) -> bool {
    let top = case.workload.top;
    let is_one_off = top.kind == POD
        && (top.controller().is_none() || ["Never", "OnFailure"].contains(&top.text("spec.restartPolicy")));
    let is_at_work = |each: &Object| {
        pod::is_ready(each) || pod::statuses(each).any(|(status, _)| status.has("state.running"))
    };
    (case.workload.is_job() || is_one_off)
        && case.failing.is_empty()
        && case.workload.active_pods().any(is_at_work)
}

/// Any Pod may do the work under a lock. And a server goes on with a statement after its client has gone.
fn still_spoken_of(scene: &Scene, holder: Option<&str>) -> Option<String> {
    const WORKLOADS_HEARD: usize = 50;
    if scene.view.is_scan() {
        return None;
    }
    let name = holder.and_then(|holder| holder.rsplit('/').next());
    let is_its_holders = |line: &str, name: &str| {
        // Those that wait say who holds the lock.
        pattern!(r"(?i)\b(alter table|create (unique )?index)\b").is_match(line)
            || (line.contains(name) && !pattern!(r"(?i)\block").is_match(line))
    };
    let is_about_its_work = |line: &str| {
        replaceable::tells_of_progress(line)
            || pattern!(r"(?i)\bstill (active|running)\b").is_match(line)
            || name.is_some_and(|name| is_its_holders(line, name))
    };
    let reads = scene.view.track();
    let mut heard = scene.cases.iter().take(WORKLOADS_HEARD);
    match heard.find_map(|case| scene.lately_logged(case, is_about_its_work)) {
        Some(line) => Some(format!("The work under it may still go on: {line}.")),
        None => repair::unread(&reads.unanswered()),
    }
}

/// A holder that is gone may have stopped half-way, and then the lock is what keeps others off its work.
fn left_half_done(scene: &Scene) -> Option<String> {
    let says_so = pattern!(
        r"(?i)\b(dirty|corrupt\w*|inconsistent|half|partial(ly)?|interrupted|checksum mismatch)\b|(failed|incomplete|unfinished) migration|migration\b.{0,40}\b(failed|incomplete|unfinished|aborted)"
    );
    for map in scene.list(CONFIG_MAP).into_iter().flatten() {
        let is_dirty = |(key, value): &(&str, &str)| {
            says_so.is_match(key) && pattern!("(?i)^(true|yes|1|t)$").is_match(value)
        };
        if let Some((key, _)) = map.map("data").into_iter().find(is_dirty) {
            return Some(format!("By the key {key} of {map}, the work under it may be half done."));
        }
    }
    let reads = scene.view.track();
    let mut failing = scene.cases.iter().filter(|case| !scene.is_old(case));
    match failing.find_map(|case| scene.logged(case, |line| says_so.is_match(line))) {
        Some(line) => Some(format!("The work under it may be half done: {line}.")),
        None => repair::unread(&reads.unanswered()),
    }
}

/// Whether a reason only names the work that took the lock, as "schema migration in progress" does. Any more may be
/// why the lock was left in place.
fn is_routine_work(reason: &str) -> bool {
    const MOST_WORDS: usize = 6;
    let work = pattern!(
        r"(?i)rollout|deploy|release|migrat|sync|reconcil|upgrad|hook|\bjob\b|build|running|in progress"
    );
    let trouble = pattern!(
        r"(?i)[,;:!(]| - |fail|error|abort|dirty|broke|half|partial|interrupt|incomplete|stuck|crash|manual|paus|halt|stop|block|bad|wait|pending|await|revert|roll(ed)?.?back|\b(not?|need\w*|after|before)\b"
    );
    let has_words =
        pattern!(r"(^|\s)([[:alpha:]-]*[[:alpha:]]{3}[.,:;!]?|[A-Z]+-[0-9]+)($|\s)").is_match(reason);
    !has_words
        || reason.starts_with("stale lock released by triage")
        || (reason.split_whitespace().count() <= MOST_WORDS
            && work.is_match(reason)
            && !trouble.is_match(reason))
}

/// The latest of the lock's own times, or else when the API server last saw its state written.
fn taken_at(scene: &Scene, lock: &Object, state_key: &str) -> Result<(Timestamp, String), String> {
    let own = entries(lock, &scene.site.lock.time_keys).into_iter().filter(|(_, value)| !value.is_empty());
    let parse = |(key, value): (&str, &str)| match parse_time(value) {
        Some(time) => Ok((time, format!("its {key} key"))),
        None => Err(format!(
            "locked, but its age is unknown: {key} is not a time with a zone ({})",
            excerpt(value)
        )),
    };
    let written =
        lock.managers_of(&Path::new(&["data", state_key])).iter().find_map(|entry| entry.time("time"));
    (own.map(parse).collect::<Result<Vec<_>, _>>()?.into_iter().max())
        .or(written.map(|time| (time, "its last write".to_owned())))
        .ok_or_else(|| "locked, but nothing records since when".to_owned())
}

/// Why the holder may still be at work. It is read as `name`, `kind/name` or `name_suffix`.
fn alive(scene: &Scene, holder: &str) -> Option<String> {
    let name = holder.rsplit('/').next()?.split(['_', ':', ' ']).next()?.to_lowercase();
    if let Some(case) = scene.cases.iter().find(|case| case.workload.id.name == name && !case.has_ended()) {
        return Some(format!("an old lock, but its holder is {}, which is still there", case.workload.id));
    }
    // The holder may run anywhere, under its own name or as a workload's Pod.
    let pods = scene.view.list_where(POD, None, "status.phase!=Succeeded,status.phase!=Failed");
    let knows_workloads = [DEPLOYMENT, STATEFUL_SET, JOB].into_iter().all(|kind| scene.list(kind).is_some());
    let (Some(pods), true) = (pods, knows_workloads) else {
        return Some(format!(
            "an old lock, but whether its holder {} is alive could not be checked",
            excerpt(holder)
        ));
    };
    let is_holder = |pod: &&Object| {
        let owner = pod.controller().map_or("", |owner| owner.text("name"));
        let deployment =
            pod.label("pod-template-hash").and_then(|hash| owner.strip_suffix(hash)?.strip_suffix('-'));
        !pod::is_finished(pod) && (pod.name() == name || owner == name || deployment == Some(&name))
    };
    pods.iter().find(is_holder).map(|pod| {
        format!("an old lock, but its holder is alive: {pod} in {}", pod.namespace().unwrap_or_default())
    })
}
