//! Controllers that say in a condition or a phase that they cannot do their work.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::progress::is_at_rest;
use super::{Survey, report};
use crate::error::Result;
use crate::plan::{Finding, Plan, Severity};
use crate::systems::kubernetes::cron::Schedule;
use crate::systems::kubernetes::kinds::AUTOSCALER;
use crate::systems::kubernetes::{Json, Object, conditions};
use crate::words::{age, excerpt, pattern};

/// A new Pod has no metrics yet, and an operator retries.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// After this long, whatever reason an operator gives for not being ready is no longer progress.
const FAR_TOO_LONG: SignedDuration = SignedDuration::from_hours(2);

fn is_named_for_trouble(condition_type: &str) -> bool {
    pattern!("(Lost|Down|Unreachable|Offline|Broken|Crash(ed|ing)|Missing|Unavailable|Corrupt(ed)?|Critical|Stuck|SplitBrain)$")
        .is_match(condition_type)
        && !pattern!("^No[nt]?[A-Z]|(Scal(e|ed|ing)|Shut(ting)?|Cool)Down$").is_match(condition_type)
}

/// Such as `AllReplicasReady` or `ClusterAvailable`.
fn is_named_for_health(condition_type: &str) -> bool {
    pattern!("(Ready|Available|Healthy|Synced|InSync|UpToDate|Connected|Reachable|Established|Online|Operational|Provisioned|Deployed|Installed|Applied|Valid)$")
        .is_match(condition_type)
        && !pattern!("Not[A-Z]|(Update|Upgrade|Version|Promotion|Cutover|Switchover)s?(Ready|Available)$").is_match(condition_type)
}

fn is_stall(condition: &Value, lasted: SignedDuration) -> bool {
    let reason = condition.text("reason");
    let has_failed =
        pattern!("(?i)fail|error|invalid|denied|forbidden|unauthori|timeout|unreachable|notfound|expired|unsupported|reject|refus|unable|cannot|exhaust|exceeded|gave.?up|backoff")
            .is_match(reason)
            && !pattern!("^No[A-Z]|(?i)failover").is_match(reason);
    let is_meant = pattern!("(?i)suspend|pause|disable|stop|hibernat|scaled?|idle|complete|finish|inactive")
        .is_match(reason);
    let tells_of_a_failure =
        pattern!(r"(?i)^(error|failed|unable|cannot|could not)\b|\b(failed to|gave up|giving up)\b")
            .is_match(condition.text("message"));
    // Under such a type, `False` is the good news.
    let names_a_problem =
        |kind| pattern!("Pressure|Limited|Paused|Suspended|Terminal|Pending|ing$").is_match(kind);
    match (condition.text("type"), condition.text("status")) {
        ("Stalled" | "Degraded", "True") | ("Accepted" | "ResolvedRefs" | "Programmed", "False") => true,
        ("Ready" | "Synced" | "Available" | "Healthy", "False" | "Unknown") => {
            // Under these types, a reason such as `FailoverFailed` is not the absence of a failure.
            has_failed
                || pattern!("Fail|Error|Invalid").is_match(reason)
                || (lasted > FAR_TOO_LONG && !is_meant)
        }
        // A run that has ended, such as a pipeline's or a backup's, is no loop that has stopped.
        ("Succeeded" | "Complete" | "Completed" | "Finished" | "Failed", _) => false,
        ("NotReady" | "Unavailable", "True") => {
            has_failed || reason.ends_with("Exception") || (lasted > FAR_TOO_LONG && !is_meant)
        }
        (kind, status) if pattern!("Fail|[Ee]rror|Invalid|Degraded|Stalled|Unhealthy").is_match(kind) => {
            // Argo CD's conditions have no status, and are there only while they hold.
            ["True", ""].contains(&status)
        }
        (kind, "True") if is_named_for_trouble(kind) => !is_meant,
        // AWS's controllers put their own name before each type.
        (kind, "True") if kind.ends_with("Terminal") => true,
        (kind, "False" | "Unknown") if is_named_for_health(kind) => {
            // Such a type may be for a feature that this object does without.
            let is_unused = !kind.ends_with("Synced")
                && pattern!("(?i)skip|not(configured|required|needed|applicable|enabled)").is_match(reason);
            has_failed || ((tells_of_a_failure || (lasted > FAR_TOO_LONG && !is_unused)) && !is_meant)
        }
        (kind, "False") if pattern!("Success(ful)?$|.Succeeded$|Reconciled$").is_match(kind) => {
            has_failed || !is_meant
        }
        (kind, "False") => {
            // A type that is not known may be good or bad news, so only the reason can tell.
            let lacks_something = lasted > FAR_TOO_LONG
                && pattern!("NotAll|Not(Ready|Available|Healthy|Running)|Unavailable|Unhealthy|Insufficient|Missing|Waiting")
                    .is_match(reason);
            has_failed || ((tells_of_a_failure || lacks_something) && !is_meant && !names_a_problem(kind))
        }
        _ => false,
    }
}

/// Its own, and those of its parts, as the Gateway API has them for each parent or listener.
fn conditions(object: &Object) -> impl Iterator<Item = &Value> {
    let mut all = Vec::from_iter(object.items("status.conditions"));
    for (key, value) in object["status"].as_object().into_iter().flatten() {
        if is_of_the_past(key) {
            continue;
        }
        let parts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.extend(parts.iter().flat_map(|part| part.items("conditions")));
    }
    all.into_iter()
}

/// Whether a field of a status is a record of earlier work.
fn is_of_the_past(key: &str) -> bool {
    pattern!("(?i)^(last|prev)|history|runs|attempts|backups|events|conditions|operation").is_match(key)
}

/// What an operator that keeps no conditions says of a failure, in the form of one.
fn failed_phase(object: &Object) -> Option<Value> {
    let has_ended =
        ["completionTime", "completionTimestamp", "finishedAt"].iter().any(|key| object["status"].has(key));
    let is_a_run = pattern!("(Backup|Restore|Snapshot|Run|Workflow|Job|Task|Build|Migration|Request|Order|Challenge|Test|Scan|Report|Execution|Experiment)$")
        .is_match(&object.kind.name)
        || has_ended;
    // Each operator has its own name for the field. One about the last run says nothing of the loop.
    let is_a_phase = |key: &str| {
        pattern!("(?i)(phase|state|status|health)$").is_match(key)
            && !pattern!("(?i)^(last|prev)").is_match(key)
    };
    let phases: Vec<&str> =
        object.map("status").into_iter().filter(|(key, _)| is_a_phase(key)).map(|(_, phase)| phase).collect();
    let error = stated_error(object);
    // A snapshot that is not ready is tried again and again, so it has not ended.
    let is_retried = error.is_some() && readiness(object) == Some(false) && !has_ended;
    if is_a_run && !is_retried {
        return None;
    }
    let attempt = failed_attempt(object);
    let phase = phases
        .iter()
        .copied()
        .find(|phase| pattern!("(?i)failed|failure|error|degraded|^(red|unhealthy|down|critical|broken|unavailable|unreachable|crashed)$").is_match(phase))
        .or_else(|| failed_part(object.at("status")))
        .or(attempt.map(|(outcome, _)| outcome))
        .or(error.and(object.opt("status.failureReason").or(Some("Error"))));
    let Some(phase) = phase else { return phases.iter().find_map(|phase| passing_phase(object, phase)) };
    // Some operators keep a list of messages.
    let message = object
        .opt("status.message")
        .or(object.opt("status.error"))
        .or(error)
        .or(object.opt("status.reason"))
        .or(attempt.and_then(|(_, record)| record.opt("description").or(record.opt("message"))))
        .map_or_else(
            || [object.strings("status.message"), object.strings("status.messages")].concat().join("; "),
            str::to_owned,
        );
    Some(json!({
        "type": "Stalled", "status": "True", "reason": phase, "message": message,
        "lastTransitionTime": object.time("status.error.time").or_else(|| status_written(object)),
    }))
}

/// The outcome and the record of the loop's latest pass, if that has failed. A backup or another run is no such pass.
fn failed_attempt(object: &Object) -> Option<(&str, &Value)> {
    let is_of_the_loop = pattern!(
        "^(last|latest)(Operation|Sync|Reconcil(e|iation)|Apply|Attempt|Update|Refresh)(Status|State|Result)?$"
    );
    for (_, record) in object["status"].as_object()?.iter().filter(|(key, _)| is_of_the_loop.is_match(key)) {
        let fields = ["state", "result", "status", "phase", "outcome"].map(|key| record.opt(key));
        let mut outcomes = fields.into_iter().chain([record.as_str()]).flatten();
        if let Some(outcome) = outcomes.find(|outcome| conditions::is_a_failed_outcome(outcome)) {
            return Some((outcome, record));
        }
    }
    None
}

/// A phase on the way to being ready, in the form of a condition. It is a stall only once it has lasted far too long.
fn passing_phase(object: &Object, phase: &str) -> Option<Value> {
    let is_passing = pattern!(
        "(?i)^(initiali[sz]|creat|provision|start|bootstrapp|deploy|install|upgrad|updat|reconcil|pend)ing$"
    );
    let namesakes = conditions(object).filter(|condition| condition["type"] == phase);
    let entered = namesakes.filter_map(|condition| condition.time("lastTransitionTime")).max();
    let since = entered.or_else(|| status_written(object)).filter(|_| is_passing.is_match(phase))?;
    Some(json!({"type": "Ready", "status": "False", "reason": phase, "lastTransitionTime": since}))
}

/// Fewer Ready replicas than it is to have, in the form of a condition.
fn shortage(object: &Object) -> Option<Value> {
    let wanted = ["spec.replicas", "spec.instances", "spec.size"].iter().find_map(|path| object.int(path))?;
    let counts =
        ["status.readyReplicas", "status.availableReplicas", "status.readyInstances", "status.ready"];
    let ready = counts.iter().find_map(|path| object.int(path)).filter(|ready| *ready < wanted)?;
    Some(json!({
        "type": "Ready", "status": "False", "reason": "TooFewReplicas",
        "message": format!("{ready} of {wanted} are Ready"), "lastTransitionTime": status_written(object),
    }))
}

/// A switch such as `ready` that is off, in the form of a condition. Conditions say more, where there are any.
fn switched_off(object: &Object) -> Option<Value> {
    let says_no_more = conditions(object).next().is_none() && !object.has("status.phase");
    (says_no_more && readiness(object) == Some(false)).then(|| {
        json!({"type": "Ready", "status": "False", "reason": "NotReady", "lastTransitionTime": status_written(object)})
    })
}

/// The time of a next run or renewal that has passed, in the form of a condition.
fn missed_turn(object: &Object) -> Option<Value> {
    let is_a_turn = pattern!("^(next[A-Z]|renewalTime$)");
    let turns = object.map("status").into_iter().filter(|(key, _)| is_a_turn.is_match(key));
    let (due, key) = turns.filter_map(|(key, time)| Some((time.parse::<Timestamp>().ok()?, key))).min()?;
    // Go writes a time that is not set as the year 1.
    (due > Timestamp::UNIX_EPOCH).then(|| {
        json!({
            "type": "Ready", "status": "False", "reason": "Overdue",
            "message": format!("its {key} is {due}"), "lastTransitionTime": due,
        })
    })
}

/// A schedule whose next run has been due for as long again as it took to come, in the form of a condition.
fn missed_schedule(object: &Object, now: Timestamp) -> Option<Value> {
    let written =
        object.opt("spec.schedule").or(object.opt("spec.cronSchedule")).or(object.opt("spec.cron"))?;
    let runs = object.map("status").into_iter().filter(|(key, _)| key.starts_with("last"));
    let (last, key) = runs.filter_map(|(key, time)| Some((time.parse::<Timestamp>().ok()?, key))).max()?;
    let halfway = last.checked_add(now.duration_since(last) / 2).ok()?;
    (last > Timestamp::UNIX_EPOCH && Schedule::parse(written)?.was_due(last, halfway)).then(|| {
        json!({
            "type": "Ready", "status": "False", "reason": "Overdue",
            "message": format!("its schedule is {written}, and its {key} is {last}"), "lastTransitionTime": last,
        })
    })
}

pub(super) fn status_written(object: &Object) -> Option<Timestamp> {
    let writes =
        object.items("metadata.managedFields").iter().filter(|entry| entry["fieldsV1"].has("f:status"));
    writes.filter_map(|entry| entry.time("time")).max()
}

/// The state of a task or a member that has failed, anywhere in a status but in its record of the past.
fn failed_part(status: &Value) -> Option<&str> {
    if let Some(items) = status.as_array() {
        return items.iter().find_map(failed_part);
    }
    for (key, value) in status.as_object()?.iter().filter(|(key, _)| !is_of_the_past(key)) {
        let found = match value.as_str() {
            Some(state) => (["state", "phase"].contains(&key.as_str())
                && state.eq_ignore_ascii_case("failed"))
            .then_some(state),
            None => failed_part(value),
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

/// What the switches of a status, such as `ready` or `readyToUse`, say. `None` if it has none.
fn readiness(object: &Object) -> Option<bool> {
    let is_a_switch = pattern!(
        "^(isReady|isHealthy|ready|healthy|synced|available)|^(valid|accepted|applied|reconciled|connected|created|provisioned|installed|deployed|loaded|compiled)$"
    );
    let fields = object["status"].as_object()?.iter();
    fields.filter(|(key, _)| is_a_switch.is_match(key)).filter_map(|(_, value)| value.as_bool()).min()
}

/// The text of a field for errors. Cluster API's is final. Others may keep theirs after they have recovered.
fn stated_error(object: &Object) -> Option<&str> {
    let status = object["status"].as_object()?;
    let says_how_it_is = |key: &String| pattern!("(?i)(phase|state|status|health|conditions)$").is_match(key);
    let is_ready = readiness(object);
    let says_nothing_else = is_ready.is_none() && !status.keys().any(says_how_it_is);
    for (key, value) in status {
        let is_current =
            is_ready == Some(false) || (says_nothing_else && !pattern!("(?i)^(last|prev)").is_match(key));
        let is_for_errors = ["failureMessage", "failureReason"].contains(&key.as_str())
            || (is_current && is_named_for_errors(key));
        let text = if is_for_errors {
            error_text(value)
        } else if is_current && !is_of_the_past(key) {
            error_of_a_part(value)
        } else {
            None
        };
        if text.is_some() {
            return text;
        }
    }
    None
}

fn is_named_for_errors(key: &str) -> bool {
    pattern!("(?i)(error|failure|problem|issue)(s|message|msg)?$").is_match(key)
}

/// A field for errors may be a text, an object with a message, or a list of either.
fn error_text(field: &Value) -> Option<&str> {
    let error = field.get(0).unwrap_or(field);
    let text = error.as_str().or(error.opt("message")).or(error.opt("reason"))?;
    (!["", "0", "none", "None"].contains(&text)).then_some(text)
}

/// The error that a status has for one Pod, member or target, at any depth.
fn error_of_a_part(part: &Value) -> Option<&str> {
    if let Some(items) = part.as_array() {
        return items.iter().find_map(error_of_a_part);
    }
    let mut fields = part.as_object()?.iter().filter(|(key, _)| !is_of_the_past(key));
    fields.find_map(
        |(key, value)| if is_named_for_errors(key) { error_text(value) } else { error_of_a_part(value) },
    )
}

pub(super) fn check(survey: &Survey, plan: &mut Plan, reconciled: &[&Object]) -> Result<()> {
    let view = survey.scene.view;
    let custom = reconciled.iter().copied().filter(|object| super::is_custom(&object.kind));
    for object in custom.chain(survey.scene.list(AUTOSCALER).unwrap_or_default()) {
        let lasted = |condition: &Value| {
            condition
                .time("lastTransitionTime")
                .or(object.created())
                .map_or(SignedDuration::ZERO, |since| view.since(since))
        };
        let is_stalled = |condition: &&Value| is_stall(condition, lasted(condition));
        let phase = failed_phase(object);
        let reports = conditions(object).chain(&phase).filter(is_stalled);
        // What it says of itself tells more than its figures do.
        let figures = [
            shortage(object),
            missed_turn(object),
            missed_schedule(object, view.now()),
            switched_off(object),
        ];
        let longest = reports.max_by_key(|condition| lasted(condition));
        let Some(condition) = longest.or(figures.iter().flatten().find(is_stalled)) else { continue };
        // No retry brings back what an autoscaler is meant to scale.
        let has_no_target = condition.text("reason") == "FailedGetScale"
            && pattern!("not found|no matches for").is_match(condition.text("message"));
        let may_pass = lasted(condition) < PATIENCE && !has_no_target;
        let severity = if may_pass { Severity::Warning } else { Severity::Fault };
        if is_at_rest(object) {
            continue;
        }
        let summary =
            format!("The controller of {object} has made no headway for {}", age(lasted(condition)));
        // A new Pod's autoscaler has no metrics yet. Nothing says that an operator's failure will pass.
        if may_pass && object.kind != AUTOSCALER && !view.is_scan() {
            view.cannot_see(
                format!("tell whether {object} recovers"),
                format!("it has reported a failure for only {}; run this again", age(lasted(condition))),
            );
        }
        let reason = condition.opt("reason").unwrap_or(condition.text("type"));
        let said = format!("{reason}: {}", condition.text("message"));
        let finding = Finding::new(severity, "stalled", object.reference(), summary)
            .evidence([excerpt(said.trim_end_matches([':', ' ']))])
            .advice("Repair what its status names. The controller's log has more.");
        report(plan, finding, None, survey.repairs)?;
    }
    Ok(())
}
