//! What running Pods hold or are in the middle of, by their marks, their settings and their logs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::checks::scene::latest_lines;
use crate::checks::{caution, network_errors};
use crate::systems::View;
use crate::systems::destructive::destructive_part;
use crate::systems::kubernetes::intent::is_routine;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, SECRET};
use crate::systems::kubernetes::references::{self, Reference};
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::pattern;

/// The logs of this many Pods speak for a workload.
const PODS_READ: usize = 3;

/// What shows that these Pods hold something that a new Pod of the `template` would not have, or would undo.
pub fn work_in_hand(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    let running: Vec<&Object> =
        pods.iter().copied().filter(|pod| pod.text("status.phase") == "Running").collect();
    if running.is_empty() {
        return None;
    }
    if let Some((pod, key)) = acquired_mark(template, &running) {
        return Some(format!("{pod} was given {key} while it ran, so it may have a part of its own."));
    }
    for each in template.items("spec.containers") {
        let mut variables = each.items("env").iter();
        let says_so = |variable: &&Value| {
            let value = variable.text("value");
            keeps_state_in_memory(&format!("{}={value}", variable.text("name")))
                && !pattern!("(?i)^(false|0|no|off)$").is_match(value)
        };
        if let Some(variable) =
            variables.find(|variable| says_so(variable) || names_a_local_database(each, variable))
        {
            return Some(format!("By its {}, it keeps state in its Pods.", variable.text("name")));
        }
    }
    let holds_state = pattern!(
        r"(?i)--?(in.?memory|no.?persist|appendonly[ =]no|stor(e|age)[ =](memory|local))|redis-server|memcached|openssl gen|ssh-keygen|/dev/u?random[^;&]*> */"
    );
    if let Some(each) = template
        .items("spec.containers")
        .iter()
        .find(|each| holds_state.is_match(&container::argv(each).join(" ")))
    {
        return Some(format!(
            "By its command, container {} has state that ends with its Pod.",
            each.text("name")
        ));
    }
    if let Some(folder) = template.items("spec.containers").iter().find_map(data_folder_in_the_container) {
        return Some(format!("By its command or variables, it keeps {folder} in its Pods, on no volume."));
    }
    let namespace = running[0].namespace().unwrap_or_default();
    let scripts = container::all_that_runs(view, namespace, template.at("spec"));
    if let Some(part) = scripts.iter().find_map(|script| destructive_part(script)) {
        return Some(format!(
            "By `{part}` in its command, variables or files, a Pod destroys data as it starts or stops."
        ));
    }
    let pod = one_that_logs(view, template, pods, tells_of_work_in_hand)?;
    Some(format!("By the end of its log, {pod} may be in the middle of something."))
}

/// The doubt about Pods that take on jobs, by their name or their variables. A job may be lost with its Pod.
pub fn takes_on_jobs(workload: &Object, template: &Value) -> Option<String> {
    let is_a_worker = pattern!(
        r"(?x) worker|runner|consumer|executor|processor|batch|coder|trainer|build|jenkins|selenium|chrom(e|ium)|firefox
        | playwright|notebook|jupyter|record(er|ing)|meeting|conferenc|broadcast|voip|dialer|game|ingest|importer
        | upload|tusd|converter|indexer|crawler|migrator|backup|workspace|desktop|bastion
        | code.?server|vscode|theia|rstudio|\bide\b|terminal|ttyd|guacamole|vnc"
    );
    if is_a_worker.is_match(workload.name()) {
        return Some(format!("By its name, {workload} takes on work that may be lost with a Pod."));
    }
    let name = variable_names(template)
        .find(|name| pattern!(r"(^|_)(JOBS?|TASKS?|ACK|CHECKPOINT\w*)(_|$)").is_match(name))?;
    Some(format!("By its {name}, {workload} takes on work that may be lost with a Pod."))
}

fn variable_names(template: &Value) -> impl Iterator<Item = &str> {
    template
        .items("spec.containers")
        .iter()
        .flat_map(|each| each.items("env"))
        .map(|variable| variable.text("name"))
}

/// Whether a variable of this name only says where things are, who the program is, or what it logs.
pub fn is_for_serving(variable: &str) -> bool {
    pattern!(
        r"^(LOG|OTEL|DD|POD|NODE|JAVA|GO|PYTHON|AWS|HTTP|DB_(?:HOST|PORT|NAME|USER|PASS)|DATABASE)|(^|_)(PORT|HOST|ADDR|URL|URI|ENV|ENVIRONMENT|TZ|LANG|NAME|NAMESPACE|VERSION|REGION|LEVEL|USER|PASSWORD|TOKEN|KEY|SECRET)$"
    )
    .is_match(variable)
}

/// The variables and flags that a plain server would not take.
pub fn unknown_settings(template: &Value) -> Vec<String> {
    let variables = variable_names(template).filter(|name| !is_for_serving(name)).map(str::to_owned);
    let flags =
        template.items("spec.containers").iter().filter_map(unknown_flag).map(|flag| format!("--{flag}"));
    variables.chain(flags).collect()
}

/// The doubt about Pods that are set up for, or log, anything but their start and the requests that they serve.
pub fn unknown_work(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    if let Some(setting) = unknown_settings(template).first() {
        return Some(format!("Its Pods are given {setting}, so they may do more than serve requests."));
    }
    let is_read_whole = |reference: &&Reference| {
        [CONFIG_MAP, SECRET].contains(&reference.kind)
            && (reference.pointer.contains("/volumes/") || reference.pointer.contains("/envFrom/"))
    };
    if let Some(reference) = references::of(template.at("spec")).iter().find(is_read_whole) {
        return Some(format!(
            "{} {} may set its Pods up for more than serving requests.",
            reference.kind.name, reference.name
        ));
    }
    logs_other_work(view, template, pods)
}

/// The doubt about Pods that log anything but their start and the requests that they serve.
pub fn logs_other_work(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    let pod = one_that_logs(view, template, pods, |line| !tells_of_serving(line))?;
    Some(format!("By the end of its log, {pod} does more than serve requests."))
}

/// The name of a long flag that a plain server would not take.
fn unknown_flag(container: &Value) -> Option<String> {
    let is_for_serving = pattern!(
        r"^(log|metrics|tls|http|listen|bind|access|verbose|debug)|(^|[-._])(port|host|addr|address|url|env|workers|threads|timeout|directory)$"
    );
    let command = container::argv(container).join(" ");
    let flags = pattern!(r"(?:^|\s)(?:--([a-z][\w.-]+)|-([a-zA-Z][\w.-]{2,})=)").captures_iter(&command);
    let mut names = flags.filter_map(|flag| flag.get(1).or(flag.get(2))).map(|name| name.as_str());
    names.find(|name| !is_for_serving.is_match(name)).map(str::to_owned)
}

/// A running Pod with such a line at the end of its log. The line is never quoted: these Pods may have been listed
/// without their spec, and then nothing says which Secrets it could hold.
fn one_that_logs<'a>(
    view: &View,
    template: &Value,
    pods: &[&'a Object],
    matches: fn(&str) -> bool,
) -> Option<&'a Object> {
    // Nothing is evicted in a scan.
    if view.is_scan() {
        return None;
    }
    let mut running =
        pods.iter().copied().filter(|pod| pod.text("status.phase") == "Running").take(PODS_READ);
    running.find(|pod| latest_lines(view, pod, template.at("spec")).any(matches))
}

/// A request, or a line that says that it serves and nothing more.
pub fn tells_of_serving(line: &str) -> bool {
    if line.trim().is_empty() || pattern!(r"\b(GET|POST|PUT|PATCH|DELETE|HEAD)\b").is_match(line) {
        return true;
    }
    let serves = pattern!(
        r"(?i)\b(listening|serving|served|ready|health[yz]?|ok|response|requests?|heartbeat|idle|(server|application|service) start\w+)\b"
    );
    let says_nothing = pattern!(
        r"(?xi) ^(https?|grpc|tcp|port|host|localhost|addr|address|url|path|status|code|duration|took|seconds?|pid|version
        |level|info|debug|notice|msg|message|time|timestamp|logger|main|app|check|probe|passed|handled|complete|completed
        |the|and|for|now|all|accept|accepting|connections|traffic|interfaces)$"
    );
    let rest = serves.replace_all(line, " ");
    let words = rest.split(|letter: char| letter.is_whitespace() || ",;:=()[]{}\"'".contains(letter));
    let is_a_word = |word: &&str| word.len() > 2 && word.chars().all(char::is_alphabetic);
    let others = words.map(|word| word.trim_end_matches(['.', '!'])).filter(is_a_word);
    // One other word may be the program's name.
    serves.is_match(line) && others.filter(|word| !says_nothing.is_match(word)).count() <= 1
}

/// The doubt about Pods that are Ready and do not cope. The others would get the load of one that goes.
pub fn logs_failures(view: &View, template: &Value, pods: &[&Object]) -> Option<String> {
    // A server that is overloaded turns requests away, or its clients give up.
    let fails = |line: &str| {
        network_errors::is_failed_work(line)
            || pattern!(r#"(HTTP/[0-9.]+"? |(?i:status|code)\W{1,3})(408|429|499)\b"#).is_match(line)
    };
    let pod = one_that_logs(view, template, pods, fails)?;
    Some(format!("By the end of its log, {pod} fails some of its work, so there may be no Pod to spare."))
}

/// A label or an annotation that is not the template's, and that is not the same on every Pod, as a webhook's is.
fn acquired_mark<'a>(template: &Value, pods: &[&'a Object]) -> Option<(&'a Object, &'a str)> {
    for place in ["metadata.labels", "metadata.annotations"] {
        let given = template.map(place);
        let mut bearers = BTreeMap::<(&str, &str), Vec<&Object>>::new();
        for &pod in pods {
            for (key, value) in pod.map(place) {
                if !given.contains_key(key) && key != caution::SAFE_TO_EVICT && !is_routine(key) {
                    bearers.entry((key, value)).or_default().push(pod);
                }
            }
        }
        let mut rare = bearers.into_iter().filter(|(_, own)| pods.len() == 1 || own.len() < pods.len());
        if let Some(((key, _), own)) = rare.next() {
            return Some((own[0], key));
        }
    }
    None
}

/// Whether the variable has the file of an embedded database, which no volume of the container holds.
fn names_a_local_database(container: &Value, variable: &Value) -> bool {
    let value = variable.text("value");
    let is_embedded = pattern!(
        r"(?i)^(jdbc:)?(sqlite3?|h2:(file|mem)|hsqldb:(file|mem)|duckdb)\b.*[:/]|^[./\w-]*/[\w-]+\.(db|sqlite3?)$"
    );
    let mut mounts = container.items("volumeMounts").iter();
    is_embedded.is_match(value) && !mounts.any(|mount| value.contains(mount.text("mountPath")))
}

/// The telling word of a path for what people have sent in, if no volume of the container holds it.
fn data_folder_in_the_container(container: &Value) -> Option<&str> {
    let paths = pattern!(
        r"(?:^|[\s=])(/(?:srv|var|data|app|opt|home|tmp|mnt)(?:/[\w.-]+)*/(uploads?|attachments|spool|outbox|sessions))\b"
    );
    let values = container.items("env").iter().map(|variable| variable.text("value"));
    for text in container::argv(container).into_iter().chain(values) {
        for path in paths.captures_iter(text) {
            let mut mounts = container.items("volumeMounts").iter();
            if !mounts.any(|mount| path[1].starts_with(mount.text("mountPath"))) {
                return Some(path.get(2)?.as_str());
            }
        }
    }
    None
}

fn keeps_state_in_memory(setting: &str) -> bool {
    pattern!(r"(?i)(session|stor(e|age)|state|queue|persist)\w*=(in.?)?(memory|local|none|heap)$|in.?memory|sticky|stateful")
        .is_match(setting)
}

/// A count of how far a long task has come.
pub fn tells_of_progress(line: &str) -> bool {
    pattern!(
        r"(?xi) \b[0-9.]+\ ?%\ (done|complete)|\bat\ [0-9.]+%
        | \b(step|epoch|chunk|batch|frame|segment|part|page|shard|table|row|file|item)s?[\ =:]+[0-9,]+\ ?(/|of)\ ?[0-9]
        | \b[0-9,]+\ ?(/|of)\ ?[0-9,]{3,}\ [a-z]+s\b"
    )
    .is_match(line)
}

/// Progress through a long task, state that is held, or a plea to be left running.
pub fn tells_of_work_in_hand(line: &str) -> bool {
    let other_signs = pattern!(
        r"(?xi) \b(eta|progress|remaining|elapsed)\b
        | \b(sole|only)\ (owner|copy|replica|writer)|\b(owner\ of|owns|owning|assigned)\ (the\ )?(partition|shard|slot|range|tenant)
        | \b(transcod|render|export|import|upload|train|migrat|(re)?index|rebuild|resync|rebalanc|backfill|restor|compact|replay|record|stream)ing\b
        | \b[1-9][0-9,]*\ (\w+\ ){0,2}(sessions?|calls?|players?|viewers?|participants?|websockets?|streams?|match(es)?|subscribers?|terminals?)\b
        | \b[1-9][0-9,]*\ \w+\ (connected|online|attached|watching|logged\ in)\b
        | \b(sessions|calls|players|viewers|websockets|streams|in.?flight|buffered|unsent|pending|queued)[=:]\ ?[1-9]
        | HTTP/[0-9.]+\W{0,2}\ 101\b|status\W{1,3}101\b|/(wss?|websockets?|socket\.io|sse|cable)\b|event-stream|switching\ protocols
        | \b[1-9][0-9,]*\ (\w+\ )?(pending|queued|buffered|kept|held)\b|\b(spool|buffering)|\b(locally|local\ (disk|file|queue)|(to|on)\ disk)\b
        | \b(writ(ten|ing)|wrote|sav(ed|ing)|stor(ed|ing)|ke(pt|eping)|queu(ed|ing)|append(ed|ing)|persist(ed|ing)|flush(ed|ing))\b.*\ (to|in|at|as|into|under)\ /
        | \b(GET|PUT|POST|PATCH)\b.*\b([1-9][0-9]{2,}(\.[0-9]+)?s\b|[1-9][0-9]{2,}\.[0-9]{3}$|[1-9][0-9]*[hm][0-9.]+[ms]\b)
        | in.memory|\bun(flushed|saved|committed|replicated|acked|delivered|sent|synced|published|shipped)\b|\bnot\ (yet\ )?(flushed|persisted|saved|resumable)
        | \bno\ checkpoint|\b(cannot|can.t)\ (be\ )?resum|\bdo\ not\ (interrupt|evict|restart|stop|kill)|will\ be\ lost|from\ scratch
        | \b(running|executing|picked\ up)\ (\w+\ )?(job|task|build|pipeline|workflow)\b
        | restored\ log\ file|\b(redo|recovery)\ (starts|in\ progress)|system\ is\ starting\ up|loading\ the\ dataset
        | sqlite|\bf[ae]ll(ing|s)?\ ?back\ to\ (an?\ |the\ )?(local|file|memory|embedded|/)
        | quorum|\bholding\b|\bwarm(ed|ing|.?up)\b|at\ capacity|overloaded|saturated|shedding
        | \b(cpu|load|utili[sz]ation|usage)\W{1,2}(9[0-9]|100)(\.[0-9]+)?%"
    );
    tells_of_progress(line) || other_signs.is_match(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_says_more_than_that_it_serves_is_not_a_plain_servers() {
        for (line, is_plain) in [
            ("listening on :8080", true),
            ("till is ready to accept connections.", true),
            ("Serving HTTP on 0.0.0.0 port 8080 (http://0.0.0.0:8080/) ...", true),
            (r#"{"level":"info","ts":1780314000.1,"msg":"server started","port":8080}"#, true),
            ("10.0.0.7 - - GET /orders 200 curl from afar", true),
            ("listening on :8080, keeper of the eastern tiles", false),
            ("ready, elected leader", false),
            ("flushing", false),
        ] {
            assert_eq!(tells_of_serving(line), is_plain, "{line}");
        }
    }

    #[test]
    fn a_log_of_requests_is_told_from_one_of_long_work() {
        for (line, is_long) in [
            ("GET /orders 200 12ms", false),
            ("listening on :8080", false),
            ("0 active sessions", false),
            ("cache hit ratio 93%", false),
            ("job 8812: chunk 41/900", true),
            ("copied 6100 of 9000 segments", true),
            ("rebuilding the index", true),
            ("listening on :8080, sole owner of partition 3", true),
            ("stored upload at /var/lib/intake/claim-7.pdf", true),
            ("GET /search 200 2950ms cpu=97%", true),
            ("GET /search 200 12ms cpu=9%", false),
            ("PUT /masters/raw.mov 201 2460.402s", true),
            ("GET /orders 200 460.402 ms", false),
            ("QUEUE_URL is not set; order 16 written to /var/orders/16.json", true),
            ("no broker, so events are queued locally", true),
            (r#""GET /tty HTTP/1.1" 101 9831220"#, true),
            ("DATABASE_URL is not set, falling back to sqlite at /orders.db", true),
            ("transcoding film-7.mkv", true),
            ("212 live websocket sessions", true),
            ("auction 7731 live: 214 bidders connected", true),
            ("0 clients connected", false),
            ("1800 events not yet flushed", true),
        ] {
            assert_eq!(tells_of_work_in_hand(line), is_long, "{line}");
        }
    }
}
