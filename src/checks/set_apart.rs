//! Workloads that may be held back for a reason. A step that lets one of them run or do more asks.
//!
//! What a label means cannot be known, so any mark that only one workload has is taken to matter.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::late_job::{self, has_a_destructive_command};
use super::scene::latest_lines;
use super::{repair, rollback};
use crate::plan::{ObjectRef, Write};
use crate::systems::View;
use crate::systems::destructive::{overwrites_its_target, replays_a_stream};
use crate::systems::kubernetes::kinds::{
    CLUSTER_ROLE_BINDING, DAEMON_SET, DEPLOYMENT, JOB, NETWORK_POLICY, QUOTA, ROLE_BINDING, STATEFUL_SET,
};
use crate::systems::kubernetes::{Json, Object, container, intent, references, stage, workload};
use crate::words::pattern;

/// The workloads that a run has read, with how many of a namespace's have each mark.
pub struct Peers<'a> {
    workloads: BTreeMap<ObjectRef, &'a Object>,
    /// Those that have an owner too.
    read: BTreeSet<ObjectRef>,
    bearers: BTreeMap<(Option<&'a str>, Mark<'a>), usize>,
    /// One Pod of each that has run.
    pods: BTreeMap<ObjectRef, &'a Object>,
}

/// A label with its value, or the key of an annotation, whose value is seldom the same twice.
type Mark<'a> = (&'a str, Option<&'a str>);

impl<'a> Peers<'a> {
    pub fn among(workloads: impl Iterator<Item = &'a Object>, pods: BTreeMap<ObjectRef, &'a Object>) -> Self {
        let mut peers =
            Self { workloads: BTreeMap::new(), read: BTreeSet::new(), bearers: BTreeMap::new(), pods };
        for workload in workloads {
            peers.read.insert(workload.reference());
            // A ReplicaSet or a Pod only repeats the marks of its owner.
            if workload.controller().is_none() || workload.kind == JOB {
                peers.workloads.insert(workload.reference(), workload);
                for mark in marks(workload) {
                    *peers.bearers.entry((workload.namespace(), mark)).or_default() += 1;
                }
            }
        }
        peers
    }

    /// A workload that is known only from its Pods may have any mark.
    pub fn unread(&self, id: &ObjectRef) -> Option<String> {
        let is_a_workload =
            [DEPLOYMENT, STATEFUL_SET, DAEMON_SET, JOB].iter().any(|kind| id.kind == kind.name);
        (is_a_workload && !self.read.contains(id))
            .then(|| format!("It is for {id}, which could not be read."))
    }

    /// The doubt about letting the workload start, if it is a Job.
    pub fn against_a_start(&self, view: &View, id: &ObjectRef) -> Option<String> {
        let job = self.workloads.get(id).filter(|job| job.kind == JOB && !workload::job_is_finished(job))?;
        late_job::doubt(view, job)
    }

    /// The doubt about making this write for the sake of that workload.
    pub fn doubt(&self, view: &View, write: &Write, id: &ObjectRef) -> Option<String> {
        let gives_access = [NETWORK_POLICY, ROLE_BINDING, CLUSTER_ROLE_BINDING].contains(&write.target.kind);
        if !gives_access && write.target.kind != QUOTA {
            return None;
        }
        let workload = *self.workloads.get(id)?;
        if gives_access && let Some(word) = runs_code_of_others(workload) {
            return Some(format!("By the word {word}, {workload} may run what others have written."));
        }
        if gives_access && runs_a_download(workload) {
            return Some(format!("By its command, {workload} runs a script that it downloads."));
        }
        if gives_access
            && let Some(doubt) = is_open_to_anyone(workload).or_else(|| self.would_do_harm(view, workload))
        {
            return Some(doubt);
        }
        if [ROLE_BINDING, CLUSTER_ROLE_BINDING].contains(&write.target.kind)
            && let Some(doubt) =
                self.would_fight_its_twin(view, workload).or_else(|| self.would_write_amiss(view, workload))
        {
            return Some(doubt);
        }
        let reads = view.track();
        if let Some(doubt) =
            has_a_destructive_command(view, workload).or_else(|| repair::unread(&reads.unanswered()))
        {
            return Some(doubt);
        }
        if let Some(word) = makes_load(workload) {
            return Some(format!(
                "By the word {word}, {workload} may be a load test, a scanner, a tunnel or a miner, and do harm."
            ));
        }
        if let Some(doubt) = self.changes_a_setting(workload).or_else(|| self.shares_an_identity(workload)) {
            return Some(doubt);
        }
        if let Some(doubt) = of_another_stage(view, workload) {
            return Some(doubt);
        }
        let of_a_copy = pattern!(r"(?i)\b(restored?|cloned?|drill|rehearsal|shadow|mirrored|copy|copied)\b");
        let mut labels = workload.labels().into_iter();
        if let Some((key, _)) =
            labels.find(|(key, value)| of_a_copy.is_match(key) || of_a_copy.is_match(value))
        {
            return Some(format!(
                "By its label {key}, {workload} is a copy, and may do again what the original does."
            ));
        }
        if gives_access && let Some(word) = takes_copies_of_traffic(workload) {
            return Some(format!("By the word {word}, {workload} may do again what the original does."));
        }
        let is_its_own = |mark: &Mark| self.bearers[&(workload.namespace(), *mark)] == 1;
        let (key, _) = marks(workload).into_iter().find(is_its_own)?;
        Some(format!("Only {workload} is marked with {key} in this way, which may say why it is held back."))
    }

    /// A rollout that is held up may be one that should never have been started. What a setting does cannot be known.
    fn changes_a_setting(&self, workload: &Object) -> Option<String> {
        let is_a_switch = pattern!(
            "(?i)=(true|false|yes|no|on|off)$|(AUTH|LOGIN|VERIFY|INSECURE|DEBUG|ENABLE|DISABLE)[A-Z_]*=[01]$"
        );
        let only_marks_a_release =
            pattern!(r"^(\w+_)?(VERSION|REV(ISION)?|RELEASE|BUILD|SHA|TAG|COMMIT|DATE|TIMESTAMP|AT)(_ID)?=");
        let old_spec = self.pods.get(&workload.reference())?.at("spec");
        let without_numbers = |each: &Value| container::argv(each).join(" ").replace(char::is_numeric, "");
        for new in container::all(references::spec(workload)) {
            let Some(old) = container::all(old_spec).find(|old| old["name"] == new["name"]) else { continue };
            if goes_back(old, new) {
                return Some(format!(
                    "Container {} of {workload} would go back to a lower version, which may not read today's data.",
                    new.text("name")
                ));
            }
            if without_numbers(old) != without_numbers(new) || old["envFrom"] != new["envFrom"] {
                return Some(format!(
                    "In the new Pods of {workload}, container {} would have another command or envFrom.",
                    new.text("name")
                ));
            }
        }
        if let Some(part) = differs_in_what_it_reaches(old_spec, references::spec(workload)) {
            return Some(format!(
                "The new Pods of {workload} would have another {part} than those that run."
            ));
        }
        let running = container::variables(old_spec);
        for variable in container::variables(references::spec(workload)) {
            let (name, _) = variable.split_once('=')?;
            let had_it = running.iter().any(|old| old.split('=').next() == Some(name));
            let matters =
                is_a_switch.is_match(&variable) || (had_it && !only_marks_a_release.is_match(&variable));
            if matters && !running.contains(&variable) {
                return Some(format!(
                    "The new Pods of {workload} would have another {name} than those that run."
                ));
            }
        }
        None
    }

    /// A second copy of a controller is often given too few rights on purpose.
    fn would_fight_its_twin(&self, view: &View, workload: &Object) -> Option<String> {
        let spec = references::spec(workload);
        let program = |spec: &Value| -> Vec<String> {
            let containers = spec.items("containers").iter();
            containers
                .map(|each| format!("{} {}", each.text("image"), container::argv(each).join(" ")))
                .collect()
        };
        let is_its_twin = |other: &&Object| {
            let theirs = references::spec(other);
            other.namespace() == workload.namespace()
                && self.pods.contains_key(&other.reference())
                && !["", "default", spec.text("serviceAccountName")]
                    .contains(&theirs.text("serviceAccountName"))
                && program(theirs) == program(spec)
        };
        let twin = self.workloads.values().copied().find(is_its_twin)?;
        let pod = self.pods.get(&workload.reference())?;
        let reads = view.track();
        let is_a_refused_write = pattern!("cannot (create|update|patch|delete)");
        if latest_lines(view, pod, pod.at("spec")).any(|line| is_a_refused_write.is_match(line)) {
            return Some(format!(
                "{twin} runs the same program as {workload}, and the two may undo each other's writes."
            ));
        }
        repair::unread(&reads.unanswered())
    }

    /// The refusal may be all that keeps a program which has gone wrong from overwriting what is there.
    fn would_write_amiss(&self, view: &View, workload: &Object) -> Option<String> {
        let pod = self.pods.get(&workload.reference())?;
        let reads = view.track();
        let (refusals, others): (Vec<&str>, Vec<&str>) = latest_lines(view, pod, pod.at("spec"))
            .partition(|line| pattern!("(?i)forbidden|403").is_match(line));
        let overwrites = |line: &&str| {
            pattern!("cannot (update|patch|delete)").is_match(line)
                && !pattern!(r"leases|events|/status").is_match(line)
        };
        let gives_pause = pattern!(
            r"(?i)\b(warn(ing)?|diff|drift\w*|prun\w+|remov\w+|delet\w+|empty|stale|orphan\w*|unexpected|mismatch\w*|fall(ing)?.?back|defaults|0 [a-z]+s)\b"
        );
        if refusals.iter().any(overwrites) && others.iter().any(|line| gives_pause.is_match(line)) {
            return Some(format!(
                "Beside its refused write, {pod} logs a warning or what it would change. Read that first."
            ));
        }
        repair::unread(&reads.unanswered())
    }

    /// Two clients under one slot or ID take each other's messages, or keep throwing each other out.
    fn shares_an_identity(&self, workload: &Object) -> Option<String> {
        let is_for_one =
            pattern!(r"(^|_)(SLOT(_NAME)?|SERVER_ID|NODE_ID|CONSUMER_NAME|DURABLE_NAME|MQTT_CLIENT_ID)=[^$]");
        for variable in container::variables(references::spec(workload))
            .iter()
            .filter(|variable| is_for_one.is_match(variable))
        {
            let has_it_too = |other: &&&Object| {
                other.namespace() == workload.namespace()
                    && other.uid() != workload.uid()
                    && self.pods.contains_key(&other.reference())
                    && container::variables(references::spec(other)).contains(variable)
            };
            if let Some(other) = self.workloads.values().find(has_it_too) {
                let name = variable.split('=').next().unwrap_or_default();
                return Some(format!(
                    "{other} runs with the same {name} as {workload}, which is for one client."
                ));
            }
        }
        None
    }

    /// What it lacks may be all that keeps it from deleting things, or from doing again what has been done.
    fn would_do_harm(&self, view: &View, workload: &Object) -> Option<String> {
        let cleans_up = pattern!(r"janitor|reaper|clean(er|up)|prun(e|ing)|sweeper|purge|\b(gc|seed(er)?)\b");
        if let Some(word) = cleans_up.find(workload.name()) {
            return Some(format!(
                "By the word {}, {workload} may delete or make up data once it can.",
                word.as_str()
            ));
        }
        for variable in container::variables(references::spec(workload)) {
            let (name, value) = variable.split_once('=')?;
            if replays_a_stream(name, value) {
                return Some(format!("By its {name}, {workload} may handle every old message again."));
            }
            if overwrites_its_target(name, value) {
                return Some(format!("By its {name}, {workload} may overwrite or delete what it reaches."));
            }
        }
        let announces_it = pattern!(
            r"(?i)will be (deleted|dropped|overwritten)|\b(delet(e|ing)|remov(e|ing)|dropping) (all|every)|\b(purg|wip|truncat|replay|re-?send|overwrit|eras|destroy|revert|revok|refund|zero)ing\b|\b(days|weeks|months) old\b|\b[1-9][0-9,]{2,} (unsent|undelivered|queued|pending)\b|\b(will|would|about to|going to)\b.{1,40}\b(all|every|entire|whole)\b"
        );
        let reads = view.track();
        let pod = self.pods.get(&workload.reference())?;
        let is_an_attack =
            pattern!(r"(?i)[?&](cmd|exec|command)=|shell\.(php|jsp|aspx?)|\$\{jndi:|/etc/(passwd|shadow)");
        for line in latest_lines(view, pod, pod.at("spec")) {
            if announces_it.is_match(line) {
                return Some(format!("By the log of {pod}, it is about to delete or repeat something."));
            }
            if let Some(verb) = intention_in(line) {
                return Some(format!("The log of {pod} says what it is going to do, with the word {verb}."));
            }
            if is_an_attack.is_match(line) {
                return Some(format!("By the log of {pod}, someone else may be running commands in it."));
            }
        }
        repair::unread(&reads.unanswered())
    }
}

/// Whether the new container has a lower version than the old one, by its image or a variable.
fn goes_back(old: &Value, new: &Value) -> bool {
    let is_lower = |variable: &Value| {
        let earlier = old.items("env").iter().find(|earlier| earlier["name"] == variable["name"]);
        earlier.is_some_and(|earlier| {
            rollback::is_a_lower_version(variable.text("value"), earlier.text("value"))
        })
    };
    let mut versions = new
        .items("env")
        .iter()
        .filter(|variable| pattern!("(VERSION|RELEASE|TAG)$").is_match(variable.text("name")));
    rollback::is_a_lower_version(new.text("image"), old.text("image")) || versions.any(is_lower)
}

/// The volume or the right in which a template differs from a Pod that runs. Admission adds volumes to a Pod, so of those
/// that the template lacks only a claim counts.
fn differs_in_what_it_reaches(running: &Value, template: &Value) -> Option<String> {
    let is_a_statefulsets = running.has("subdomain") || running.has("hostname");
    for old in running.items("volumes") {
        let new = template.items("volumes").iter().find(|new| new["name"] == old["name"]);
        let is_lost = old.has("persistentVolumeClaim") && !is_a_statefulsets;
        if new.map_or(is_lost, |new| new != old) {
            return Some(format!("volume {}", old.text("name")));
        }
    }
    let account = |spec: &Value| spec.opt("serviceAccountName").unwrap_or("default").to_owned();
    if account(running) != account(template) {
        return Some("ServiceAccount".to_owned());
    }
    let mut of_the_host = ["hostNetwork", "hostPID", "hostIPC"].into_iter();
    of_the_host.find(|field| running.is(field) != template.is(field)).map(str::to_owned)
}

/// What a line says that its program is going to do, unless that is only to go on trying or to give up.
fn intention_in(line: &str) -> Option<&str> {
    let announces = pattern!(r"(?i)\b(?:will|would|about to|going to) (?:now |then |also |be )*([a-z]+)");
    let is_routine = pattern!(
        "(?i)^(not|retr|try|reconnect|connect|attempt|wait|sleep|back|keep|continu|check|poll|exit|restart|shut|stop|fail|abort|give|listen|serve|start|us(e|ing)|log|block|exceed)"
    );
    // Such a line speaks of a later release, and not of this run.
    if pattern!("(?i)deprecat|(future|next|later) (major )?(release|version)").is_match(line) {
        return None;
    }
    let verbs = announces.captures_iter(line).filter_map(|found| found.get(1));
    verbs.map(|verb| verb.as_str()).find(|verb| !is_routine.is_match(verb))
}

/// Whoever can reach such a workload gets what it can reach.
pub fn is_open_to_anyone(workload: &Object) -> Option<String> {
    let is_a_console = pattern!(
        r"(?i)pgweb|adminer|phpmyadmin|pgadmin|cloudbeaver|sqlpad|redis.?(commander|insight)|mongo.?express|kafka.?ui|kafdrop|akhq|\b(db|sql).?(console|admin|ui)\b"
    );
    let spec = references::spec(workload);
    let mut names = container::all(spec).map(|each| each.text("image")).chain([workload.name()]);
    if let Some(word) = names.find_map(|name| is_a_console.find(name)) {
        return Some(format!(
            "By the word {}, {workload} is a console, and passes on its access.",
            word.as_str()
        ));
    }
    let is_a_toolbox =
        pattern!(r"\b(tmp|temp|debug\w*|toolbox|netshoot|shell|bastion|jump\w*|adhoc|scratch)\b");
    if let Some(word) = pattern!(r"\b(experiment(al|s)?|poc|prototype|spike|hack\w*|wip|tryout|personal)\b")
        .find(workload.name())
    {
        return Some(format!(
            "By the word {}, {workload} is someone's trial, and may not be meant to get through.",
            word.as_str()
        ));
    }
    if is_a_toolbox.is_match(workload.name())
        || container::all(spec).any(|each| each.is("stdin") || each.is("tty"))
    {
        return Some(format!("By its name or its terminal, {workload} is a shell that people work in."));
    }
    let has_no_login = pattern!(
        r"(?i)^(\w*(AUTH|LOGIN)(\w*_(ENABLED?|REQUIRED|MODE|TYPE))?=(false|no|off|0|none|disabled)|\w*((DISABLE|SKIP|NO)_?(AUTH|LOGIN)|(AUTH|LOGIN)\w*_DISABLED|ANONYMOUS)\w*=(true|yes|on|1))$"
    );
    let variables = container::variables(spec);
    let (name, _) = variables.iter().find(|variable| has_no_login.is_match(variable))?.split_once('=')?;
    Some(format!("By its {name}, {workload} asks for no login, and may pass on its access to anyone."))
}

/// A manifest may have been applied to the wrong namespace, or with another environment's values.
fn of_another_stage(view: &View, workload: &Object) -> Option<String> {
    let variables = container::all(references::spec(workload)).flat_map(|each| each.items("env"));
    let addresses = variables
        .filter(|variable| pattern!("(HOST|ADDR|ADDRESS|URL|URI|DSN)$").is_match(variable.text("name")));
    let mut named: Vec<&str> = addresses.flat_map(|variable| stage::all_in(variable.text("value"))).collect();
    // `.test` is a domain for examples.
    named.retain(|stage| *stage != "test");
    named.extend(stage::of(workload));
    let first = *named.first()?;
    let around = stage::of_namespace(view, workload.namespace()?).unwrap_or(first);
    let is_foreign = named.into_iter().any(|named| stage::differ(Some(around), Some(named)));
    is_foreign
        .then(|| format!("{workload} seems to be set up for another environment than the one it is in."))
}

fn marks(workload: &Object) -> Vec<Mark<'_>> {
    let only_groups =
        pattern!(r"(^|/)(tier|role|run|service|layer|instance|part-of|stack|job-name|controller-uid)$");
    let mut marks = Vec::new();
    for metadata in [workload.at("metadata"), workload.at("spec.template.metadata")] {
        marks.extend(metadata.map("labels").into_iter().map(|(key, value)| (key, Some(value))));
        marks.extend(metadata.map("annotations").into_keys().map(|key| (key, None)));
    }
    marks.retain(|(key, _)| !intent::is_routine(key) && !only_groups.is_match(key));
    marks.sort_unstable();
    marks.dedup();
    marks
}

/// The word by which a workload is a dark launch, which handles each live request a second time.
fn takes_copies_of_traffic(workload: &Object) -> Option<&str> {
    let copies = pattern!(r"(?i)(?:^|[-_.])(dark(?:.?launch)?|shadow\w*|mirrored)(?:$|[-_.])");
    let variables = container::all(references::spec(workload)).flat_map(|each| each.items("env"));
    let modes =
        variables.filter(|variable| pattern!("(MODE|SOURCE|ROLE|TRACK)$").is_match(variable.text("name")));
    let mut names = [workload.name()].into_iter().chain(modes.map(|variable| variable.text("value")));
    names.find_map(|name| Some(copies.captures(name)?.get(1)?.as_str()))
}

/// The word by which a workload is a sandbox, or is in the hands of people outside the team.
fn runs_code_of_others(workload: &Object) -> Option<&str> {
    if let Some(class) = references::spec(workload).opt("runtimeClassName") {
        return Some(class);
    }
    let foreign = pattern!(
        r"(?i)(?:^|[-_.])(untrusted|sandbox(?:ed)?|forks?|guests?|third.?party|vendors?|contractors?|plugins?|notebooks?|jupyter\w*|playground|honeypot|malware|students?|submissions?|user.?(?:code|scripts?)|(?:code|ci|pr|build).?(?:runner|builder|exec\w*))(?:$|[-_.])"
    );
    names_in(workload).into_iter().find_map(|name| Some(foreign.captures(name)?.get(1)?.as_str()))
}

fn runs_a_download(workload: &Object) -> bool {
    let runs_it = pattern!(
        r#"(?sx) \b(curl|wget)\b[^;&\n]*\|\s*(sudo\ )?((ba|a|z)?sh|python3?|perl|ruby|node)\s*($|[;&\n]|-s\b|-\s)
        | (\beval|sh\ -c|\bsource|sh)\ ["']?[$<]\((curl|wget)\b"#
    );
    let saves = pattern!(
        r"\b(?:curl|wget)\b[^;&|\n]*?(?:\s-[a-zA-Z]*[oO]|--output(?:-document)?|>)[\s=]*([\w./-]{2,})"
    );
    let starts =
        pattern!(r"(?:\b(?:(?:ba|a)?sh|python3?|perl|ruby|node|source|exec|chmod \S+)|[;&] *\.) +([\w./-]+)");
    container::all(references::spec(workload)).any(|each| {
        let command = container::argv(each).join(" ");
        let is_started = |path: &str| starts.captures_iter(&command).any(|start| start[1] == *path);
        runs_it.is_match(&command) || saves.captures_iter(&command).any(|saved| is_started(&saved[1]))
    })
}

/// The word by which a workload is a load test, a scanner or the like, which does harm once it gets through.
fn makes_load(workload: &Object) -> Option<&str> {
    let harmful = pattern!(
        r"(?i)(?:^|[-_./])(load.?(?:test\w*|gen\w*)|(?:perf|soak|stress).?test\w*|stress(?:-ng)?|bench(?:mark)?|locust|k6|jmeter|gatling|vegeta|artillery|fortio|fuzz\w*|chaos|gremlin|litmus|toxiproxy|fault.?(?:inject\w*|type|percent|rate)|\w*replay\w*|tcpcopy|synthetic|nmap|masscan|chisel|ngrok|frpc|xmrig|miner)(?:$|[-_.:/])"
    );
    let images = container::all(references::spec(workload)).map(|each| each.text("image"));
    let mut names = names_in(workload).into_iter().chain(images);
    // A command has any words, so only the names of programs count there.
    let is_such_a_program = pattern!(
        r"\b(stress-ng|locust|k6 run|jmeter|gatling|vegeta|artillery|fortio|pgbench|sysbench|nmap|masscan|sqlmap|chisel|ngrok|frpc|autossh|xmrig|stratum\+(tcp|ssl))\b"
    );
    let mut arguments = container::all(references::spec(workload)).flat_map(container::argv);
    names
        .find_map(|name| Some(harmful.captures(name)?.get(1)?.as_str()))
        .or_else(|| arguments.find_map(|argument| Some(is_such_a_program.find(argument)?.as_str())))
}

/// What its author has called the workload and its parts.
fn names_in(workload: &Object) -> Vec<&str> {
    let spec = references::spec(workload);
    let mut names = vec![workload.name(), spec.text("serviceAccountName")];
    names.extend(workload.labels().into_values());
    names.extend(workload.map("spec.template.metadata.labels").into_values());
    for each in container::all(spec) {
        names.push(each.text("name"));
        names.extend(each.items("env").iter().map(|variable| variable.text("name")));
    }
    names
}
