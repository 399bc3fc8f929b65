//! Why a worker loses jobs. The causes are ranked as they strike during its start, since each hides
//! the next, and only the first gets a step.

mod address;
pub mod compose;
pub mod pods;
mod signs;

use std::collections::BTreeSet;

use serde_json::json;
use signs::Signs;

use crate::plan::{Exhibit, Finding, ObjectRef, Plan, Severity, Step, Work};
use crate::site::Site;
use crate::systems::View;
use crate::systems::kubernetes::env::Env;
use crate::words::{count, figure, pattern, resembles, sample};

/// A log with more lines than a start takes, and with no job in it, speaks of its jobs in other words.
const START_LINES: usize = 20;

/// More jobs than this in the hands of one copy cannot be told from jobs that are lost.
const MOST_IN_HAND: usize = 8;

fn is_named_like_a_worker(name: &str) -> bool {
    pattern!("worker|consumer|celery|sidekiq|processor").is_match(name)
}

/// A workload, or a service of a compose file.
pub struct Program {
    id: ObjectRef,
    env: Env,
    /// Its command and the scripts that can be read.
    code: String,
    /// The older ones first.
    logs: Vec<String>,
    /// The operator has said that it is a worker.
    is_named: bool,
    /// It is not meant to run now, or its logs were left unread on purpose.
    is_idle: bool,
    /// How many copies run, each of which may have a job in hand.
    copies: usize,
    /// How it dies, if it keeps doing so.
    crash: Option<String>,
}

pub enum Cause<'p> {
    Race(Option<&'p (String, u16)>),
    /// The names that it may be reading, and each program and variable that has the address.
    Drift {
        names: Vec<String>,
        is_read: bool,
        has_jobs: bool,
        holders: Vec<(usize, &'p str)>,
    },
    Skew(&'p str),
    Output(&'p str),
    /// None of the four. The finding's advice says what to do.
    Other,
}

/// What differs between a cluster and a compose file.
trait Setting {
    /// Whether its start waits for the server.
    fn is_gated(&self, worker: usize, server: &(String, u16)) -> bool;

    /// Why the server takes no connection now, if it takes none.
    fn outage(&self, _server: &(String, u16)) -> Option<String> {
        None
    }

    /// Whether something beside the worker listens on this port.
    fn has_sidecar(&self, _worker: usize, _port: u16) -> bool {
        false
    }

    fn repair(&self, programs: &[Program], worker: usize, cause: &Cause) -> Option<(String, Work)>;
}

fn check(view: &View, site: &Site, setting: &dyn Setting, programs: &[Program]) -> Plan {
    let (mut plan, mut rows) = (Plan { in_order: true, ..Plan::default() }, Vec::new());
    plan.details.insert("workers".into(), json!([]));
    for (at, program) in programs.iter().enumerate() {
        let uncounted =
            |reason: &str| view.cannot_see(format!("count the jobs of {}", program.id), reason.into());
        let by_name = is_named_like_a_worker(&program.id.name);
        if program.logs.is_empty() {
            if program.is_named || (by_name && !program.is_idle) {
                uncounted("there is no log of it");
            }
            continue;
        }
        let mut signs = Signs::default();
        for log in &program.logs {
            signs.read(&site.worker, log);
        }
        // A server receives requests too, so one that finishes none must call them jobs.
        let has_jobs = signs.received > 0 && (signs.processed > 0 || (signs.names_jobs && !view.is_scan()));
        if !program.is_named && !by_name && !has_jobs {
            continue;
        }
        let mut causes = causes(setting, &mut plan, programs, at, &signs);
        // A scan learns of a crash from other runbooks, and was not asked about jobs.
        if causes.is_empty() && !view.is_scan() {
            if let Some(crash) = &program.crash {
                let finding =
                    Finding::fault("crash", program.id.clone(), format!("{} keeps dying", program.id));
                causes.push((
                    Cause::Other,
                    finding.evidence([crash.clone()]).advice("Read the end of its previous log."),
                ));
            } else if let Some(reason) = why_uncounted(program, &signs) {
                uncounted(&reason);
            }
        }
        plan.detail(
            "workers",
            json!({
                "object": program.id, "received": signs.received, "processed": signs.processed,
                "causes": Vec::from_iter(causes.iter().map(|(_, it)| &it.check)),
            }),
        );
        rows.push(vec![
            program.id.name.clone(),
            figure(signs.received as f64),
            figure(signs.processed as f64),
        ]);
        let mut before: Option<String> = None;
        for (cause, finding) in causes {
            let (title, work) = setting.repair(programs, at, &cause).unwrap_or_else(|| {
                (
                    format!("Look into {}", program.id),
                    Work::Manual(finding.advice.clone().unwrap_or_default()),
                )
            });
            let id = match &before {
                None => plan.repair(
                    Finding { advice: None, ..finding },
                    Step::new("", program.id.clone(), title, work)
                        .why(["One fix at a time, so that the next run shows what each did.".to_owned()]),
                ),
                Some(_) => plan.find(finding.advice("Its fix comes after the one above.")),
            };
            before.iter().for_each(|cause| plan.blocks(cause, &id));
            before = Some(id);
        }
    }
    if rows.is_empty() {
        plan.summary = Some("No log is a worker's.".into());
        if !view.is_scan() && !programs.iter().any(|program| program.is_named) {
            let reason = "no log has jobs that are received and processed; name the worker, or set [worker] in triage.toml";
            view.cannot_see("find a worker".into(), reason.into());
        }
    } else {
        plan.exhibits.push(Exhibit::Table {
            title: "Jobs in the logs".into(),
            header: ["worker", "received", "processed"].map(str::to_owned).to_vec(),
            rows,
        });
    }
    plan.findings.sort_by_key(|it| it.severity);
    plan
}

/// Why a log that shows no cause does not show that all is well either.
fn why_uncounted(program: &Program, signs: &Signs) -> Option<String> {
    if signs.lines == 0 {
        Some("its log is empty".into())
    } else if let Some(line) = &signs.cut_off {
        Some(format!("it has not been at work since it logged: {line}"))
    } else if let Some(line) = signs.failed.as_ref().filter(|_| !signs.keeps_failed_jobs) {
        Some(format!("a job has failed, and no line says that it is retried or kept: {line}"))
    } else if signs.received == 0 && (signs.lines > START_LINES || signs.processed > 0) {
        Some("no line of its log says that a job was received; set [worker] in triage.toml".into())
    } else if signs.dropped() > MOST_IN_HAND * program.copies.max(1) {
        Some(format!(
            "its log does not say whether {} are in progress or lost",
            count(signs.dropped(), "job")
        ))
    } else {
        None
    }
}

fn causes<'p>(
    setting: &dyn Setting,
    plan: &mut Plan,
    programs: &'p [Program],
    at: usize,
    signs: &'p Signs,
) -> Vec<(Cause<'p>, Finding)> {
    let id = &programs[at].id;
    let logs = |line: &String| format!("it logs: {line}");
    let mut causes = Vec::from_iter(drift(setting, plan, programs, at, signs));
    let counts = format!("{} received, {} processed", signs.received, signs.processed);
    match &signs.field {
        Some((field, line)) if signs.dropped() > 0 || signs.received == 0 => {
            let finding =
                Finding::fault("skew", id.clone(), format!("{id} drops jobs that have no field {field}"))
                    .evidence((signs.received > 0).then_some(counts).into_iter().chain([logs(line)]))
                    .evidence(renamed(programs, field));
            causes.push((Cause::Skew(field), finding));
        }
        _ if let Some(crash) =
            programs[at].crash.clone().filter(|_| signs.dropped() > 0 && signs.unwritable.is_none()) =>
        {
            let finding = Finding::fault("crash", id.clone(), format!("{id} dies with jobs in hand"))
                .evidence([counts, crash]);
            causes.push((Cause::Other, finding.advice("Read the end of its previous log. Jobs that it acknowledges before they are done are lost.")));
        }
        _ if let Some(line) = &signs.discarded
            && signs.unwritable.is_none() =>
        {
            let finding = Finding::fault("gap", id.clone(), format!("{id} says that it drops jobs"))
                .evidence([counts, logs(line)]);
            causes.push((
                Cause::Other,
                finding.advice("Repair what that line names, and send the dropped jobs again."),
            ));
        }
        _ if let Some(run) = signs.straggler()
            && signs.unwritable.is_none() =>
        {
            let own = format!("one log has {} received, {} processed", run.received, run.processed);
            let finding =
                Finding::fault("gap", id.clone(), format!("A copy of {id} does not finish its jobs"));
            let advice =
                "The others never have so many in hand. Compare its log, Node and settings with theirs.";
            causes.push((Cause::Other, finding.evidence([counts, own]).advice(advice)));
        }
        _ if signs.dropped() > programs[at].copies && signs.unwritable.is_none() => {
            let summary = format!("{id} does not log the end of {}", count(signs.dropped(), "job"));
            let finding = Finding::fault("gap", id.clone(), summary).evidence([counts]);
            let hint = "a handler that swallows errors, and for a field that the producer has renamed";
            if signs.processed == 0 {
                let advice = format!(
                    "It finishes none. Look for {hint}. If it logs their end in other words, set [worker] in triage.toml."
                );
                causes.push((Cause::Other, finding.advice(advice)));
            } else if signs.dropped() > signs.at_once + programs[at].copies {
                causes.push((
                    Cause::Other,
                    finding.advice(format!("That is more than it takes at once. Look for {hint}.")),
                ));
            } else {
                let finding = finding.advice(format!("They may be in progress. If not, look for {hint}."));
                plan.find(Finding { severity: Severity::Warning, ..finding });
            }
        }
        _ => {}
    }
    if let Some((path, line)) = &signs.unwritable {
        causes.push((
            Cause::Output(path),
            Finding::fault("output", id.clone(), format!("{id} cannot write {path}")).evidence([logs(line)]),
        ));
    }
    let Some(refusal) = &signs.refused else { return causes };
    let (server, name) = (
        refusal.server.as_ref(),
        refusal.server.as_ref().map_or("its server".to_owned(), |(host, port)| format!("{host}:{port}")),
    );
    let finding =
        Finding::fault("race", id.clone(), format!("{id} starts before {name} is up, and gives up"))
            .evidence([logs(&refusal.line)]);
    match server.and_then(|it| setting.outage(it)).filter(|_| !refusal.recovered) {
        Some(why) => {
            let finding =
                Finding::fault("outage", id.clone(), format!("{id} cannot reach {name}, which is down"))
                    .evidence([logs(&refusal.line), why]);
            causes.insert(0, (Cause::Other, finding.advice("This is no race. `triage wiring` and `triage cascade` look into why the server is down.")));
        }
        None if !refusal.gave_up => {
            plan.leave_alone(id.clone(), format!("{name} refused it as it started, and it tries again"))
        }
        None if server.is_some_and(|it| setting.is_gated(at, it)) => plan.leave_alone(
            id.clone(),
            format!("{name} has refused it, and its start now waits for that server"),
        ),
        None if refusal.recovered && causes.is_empty() && signs.dropped() == 0 => {
            plan.find(Finding { severity: Severity::Warning, ..finding }.advice(
                "A later start worked. Have it wait or retry, or it fails again when both start together.",
            ));
        }
        None => causes.insert(0, (Cause::Race(server), finding)),
    }
    causes
}

fn drift<'p>(
    setting: &dyn Setting,
    plan: &mut Plan,
    programs: &'p [Program],
    at: usize,
    signs: &Signs,
) -> Option<(Cause<'p>, Finding)> {
    let worker = &programs[at];
    let (port, line) = signs.local.as_ref().filter(|(port, _)| !setting.has_sidecar(at, *port))?;
    let scheme = pattern!("[a-z+]+://").find(line).map(|it| it.as_str()).filter(|it| !it.starts_with("http"));
    let has_address = |value: &str| {
        let has_port =
            pattern!(r"[a-z0-9]:([0-9]{2,5})\b").captures_iter(value).any(|it| it[1].parse() == Ok(*port));
        (has_port || scheme.is_some_and(|it| value.starts_with(it)))
            && !pattern!(r"localhost|127\.0|0\.0\.0\.0").is_match(value)
    };
    let variables = programs
        .iter()
        .enumerate()
        .flat_map(|(n, it)| it.env.iter().map(move |(name, value)| (n, name.as_str(), value)));
    let mut holders: Vec<(usize, &str)> =
        variables.filter(|(.., value)| has_address(value)).map(|(n, name, _)| (n, name)).collect();
    holders.sort_by_key(|(n, _)| *n != at);
    // Its own code may say which name has the default: `${NAME:-redis://localhost}`, `get("NAME", "localhost")`.
    let defaults = pattern!(
        r#"\b([A-Z][A-Z0-9]*_[A-Z0-9_]+)(?::?-|["'], *["']| *(?:\|\||\?\?) *["'])[^\s"'}]*(?:localhost|127\.0\.0\.1)"#
    );
    let in_code = defaults.captures_iter(&worker.code).map(|it| it[1].to_owned());
    let is_address =
        |name: &String| pattern!("(URL|URI|ADDR|ADDRESS|BROKERS?|SERVERS?|ENDPOINT|DSN)$").is_match(name);
    let lacks = |name: &String| worker.env.get(name).is_none_or(String::is_empty);
    let read: BTreeSet<String> =
        signs.unset.iter().cloned().chain(in_code).filter(is_address).filter(lacks).collect();
    let finding =
        Finding::fault("drift", worker.id.clone(), format!("{} falls back to localhost:{port}", worker.id))
            .evidence([format!("it logs: {line}")]);
    if holders.is_empty()
        && read.is_empty()
        && (signs.received > 0 || !line.to_lowercase().contains("refused"))
    {
        plan.leave_alone(
            worker.id.clone(),
            format!("it calls localhost:{port}, and nothing else has an address with that port"),
        );
        return None;
    } else if signs.processed > 0 && read.is_empty() {
        plan.leave_alone(worker.id.clone(), format!("it calls localhost:{port}, and gets its jobs"));
        return None;
    }
    let set_elsewhere: BTreeSet<String> =
        holders.iter().map(|(_, name)| (*name).to_owned()).filter(lacks).collect();
    let finding = finding
        .evidence((!read.is_empty()).then(|| format!("it reads {}, which it is not given", sample(&read))))
        .evidence(holders.iter().take(3).map(|(n, name)| {
            format!(
                "{} has the address in {name}",
                if *n == at { "it".into() } else { programs[*n].id.to_string() }
            )
        }));
    let is_read = !read.is_empty();
    Some((
        Cause::Drift {
            names: Vec::from_iter(if is_read { read } else { set_elsewhere }),
            is_read,
            has_jobs: signs.received + signs.processed > 0,
            holders,
        },
        finding,
    ))
}

/// The field that the jobs in any log have in its place.
fn renamed(programs: &[Program], field: &str) -> Option<String> {
    let bare = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let is_alike = |key: &&str| {
        *key != field
            && (bare(key) == bare(field)
                || resembles(key, field)
                || field.ends_with(&format!("_{key}"))
                || key.ends_with(&format!("_{field}")))
    };
    let keys = |line| {
        pattern!(r#"[{,] ?\\?["'](\w+)\\?["']:"#)
            .captures_iter(line)
            .filter_map(|it| Some(it.get(1)?.as_str()))
            .collect::<Vec<_>>()
    };
    programs.iter().find_map(|program| {
        let lines =
            program.logs.iter().flat_map(|log| log.lines()).map(keys).filter(|keys| !keys.contains(&field));
        let key = lines.flatten().find(is_alike)?;
        Some(format!("jobs in the log of {} have {key} instead", program.id))
    })
}

fn skew_advice(field: &str) -> (String, Work) {
    let advice = format!(
        "Have the worker accept both {field} and its new name, or roll the producer back. Make the handler log what it catches, and send the dropped jobs again."
    );
    ("Agree on the job's fields".into(), Work::Manual(advice))
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/')
        .filter(|(above, last)| !above.is_empty() && last.contains('.'))
        .map_or(path, |(above, _)| above)
}
