//! Signs of a writer that no watch has caught. One that is slower than the watch, or that finds its own value in
//! place, writes nothing while it is watched. So each sign is a blind spot.

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

use super::blame::{runs_as, words};
use super::inventory::{Role, Writer};
use super::pause::PAUSED;
use crate::checks::managers::{self, Sync};
use crate::checks::network_errors;
use crate::checks::scene::{PODS_HEARD, latest_lines};
use crate::plan::{Edit, Path};
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CRON_JOB, POD, ROLE_BINDING};
use crate::systems::kubernetes::syncers::Tool;
use crate::systems::kubernetes::watch::{Seen, is_by_hand};
use crate::systems::kubernetes::{Json, Object, container, diff, pod, rbac, references, selector};
use crate::words::{age, pattern, seconds};

/// How long a change must stand beside a workload that runs all the time, unless it sleeps for longer.
const USUAL_PERIOD: u64 = 120;

const A_CONTROLLERS_TURN: u64 = 10;

/// How long a program's write is a sign: after a person's, and with none of a person's left to see.
const AFTER_A_PERSON: SignedDuration = SignedDuration::from_hours(24);
const BY_ITSELF: SignedDuration = SignedDuration::from_hours(1);

/// A paused writer may still finish what it has begun.
const WINDING_DOWN: SignedDuration = SignedDuration::from_mins(2);

pub struct Traces<'t, 'a> {
    pub view: &'a View<'a>,
    pub writers: &'t [Writer<'a>],
    /// What the watch saw, and in how many seconds.
    pub writes: &'t [Seen],
    pub length: u64,
    /// The operator has said which object does not stay as it is set.
    pub is_named: bool,
}

impl Traces<'_, '_> {
    /// Notes a blind spot for each sign, and says whether there was any.
    pub fn note(&self, targets: &[&Object]) -> bool {
        let mut signs = Vec::new();
        for writer in self.writers.iter().filter(|writer| !writer.is_paused) {
            let found = match writer.role {
                Role::Account => self.of_workload(writer),
                Role::Syncer => self.of_syncer(writer),
                Role::Autoscaler => self.of_autoscaler(writer),
                Role::Webhook => of_webhook(writer),
                Role::Owner => self.of_owner(writer),
                Role::Helm => None,
            };
            signs.extend(found.map(|(target, sign)| (writer.name(), target, sign)));
        }
        for &target in targets {
            signs.extend(self.in_managers(target).map(|(manager, sign)| (manager, target, sign)));
        }
        for (who, target, sign) in &signs {
            self.view.cannot_see(format!("tell whether {who} undoes changes to {target}"), sign.clone());
        }
        !signs.is_empty()
    }

    fn writes_to(&self, target: &Object) -> impl Iterator<Item = &Seen> {
        let address = target.address();
        self.writes.iter().filter(move |seen| seen.object == address && !seen.fields.is_empty())
    }

    /// Whether a change that was made then had stood for longer than the period when the watch ended.
    fn has_outlasted(&self, changed: Timestamp, period: u64) -> bool {
        self.view.since(changed).as_secs().saturating_add_unsigned(self.length) > period.cast_signed()
    }

    fn of_workload<'w>(&self, writer: &Writer<'w>) -> Option<(&'w Object, String)> {
        let workload = writer.object?;
        let words = words(self.view, workload);
        // A schedule has no period if its runs are days apart.
        let period = if workload.kind == CRON_JOB { writer.period } else { Some(longest_sleep(&words)) };
        let is_cleared = |target: &Object| {
            self.writes_to(target).any(|seen| {
                let is_a_persons =
                    seen.manager.as_deref().is_some_and(|name| is_by_hand(name) && !runs_as(&words, name));
                is_a_persons && period.is_some_and(|period| self.has_outlasted(seen.at, period))
            })
        };
        // A script need not name what it writes: it may select objects, or apply a folder or a chart.
        let script = script_of(self.view, workload);
        let reaches_many = pattern!(
            r"label_?[sS]elector|--all\b|--selector|kubectl\b.*\s(-l|-A|-f|-k)\b|helm upgrade|-o[ =]?name"
        );
        let only_gets = pattern!(r"^\S*kubectl\b.*\sget\s[^|;&]*$");
        let selects = |script: &str| reaches_many.is_match(script) && !only_gets.is_match(script);
        let spec = references::spec(workload);
        let command = container::all(spec).flat_map(container::argv).collect::<Vec<_>>().join(" ");
        let is_sweeping = selects(&command) || runs_a_script_from_a_secret(spec);
        let may_pick_any = selects(&script)
            || takes_its_object_from_elsewhere(spec, &script)
            || takes_its_path_from_elsewhere(spec, &script);
        // Any program with wide rights has a variable for an object's name. That is a sign only where it works.
        let works_there = |target: &Object| {
            workload.namespace() == target.namespace()
                || words.iter().any(|word| Some(word.as_str()) == target.namespace())
                || pattern!(r"all.namespaces|kubectl\b.*\s-A\b").is_match(&script)
        };
        let is_named = |target: &Object| {
            is_sweeping
                || (may_pick_any && works_there(target))
                || words.iter().any(|word| word == target.name())
                || (self.is_named && logs_of(self.view, workload, target))
                || (self.is_named
                    && runs_an_unread_program(self.view, workload)
                    && (is_bound_beside(self.view, workload, target) || not_as_applied(target).is_some()))
        };
        let target = writer.targets.iter().find(|target| is_named(target) && !is_cleared(target))?;
        let next = period.map_or("Watch across its next run".to_owned(), longer_watch);
        Some((
            target,
            format!(
                "its command, settings or log name the object, or its program may select it, and it writes {}. {next}",
                writer.when
            ),
        ))
    }

    fn of_syncer<'w>(&self, writer: &Writer<'w>) -> Option<(&'w Object, String)> {
        let period = writer.period?;
        let is_pending = |target: &Object| {
            if writer.object.is_some_and(|syncer| managers::syncs(syncer, target) != Sync::Always) {
                return false;
            }
            let seen = self.writes_to(target).filter(|seen| seen.manager.as_deref().is_some_and(is_by_hand));
            match seen.map(|seen| seen.at).chain(last_by_hand(target)).max() {
                Some(changed) if !self.has_outlasted(changed, period) => true,
                _ => (1..=period).contains(&self.length),
            }
        };
        let target = writer.targets.iter().find(|target| is_pending(target))?;
        Some((
            target,
            format!("it syncs {}, and may not have had its turn. {}", writer.when, longer_watch(period)),
        ))
    }

    /// A controller puts back its own fields at once, and may leave the others alone.
    fn of_owner<'w>(&self, writer: &Writer<'w>) -> Option<(&'w Object, String)> {
        let target = *writer.targets.first().filter(|_| self.is_named)?;
        let has_stood = |seen: &Seen| {
            seen.manager.as_deref().is_some_and(is_by_hand) && self.has_outlasted(seen.at, A_CONTROLLERS_TURN)
        };
        let sign = format!("it controls the object. {}", longer_watch(A_CONTROLLERS_TURN));
        (!self.writes_to(target).any(has_stood)).then_some((target, sign))
    }

    /// An autoscaler that takes back a person's number also takes that person's entry out of `managedFields`.
    fn of_autoscaler<'w>(&self, writer: &Writer<'w>) -> Option<(&'w Object, String)> {
        let (autoscaler, target) = (writer.object?, *writer.targets.first()?);
        let scaled = autoscaler.time("status.lastScaleTime")?;
        let ago = self.view.since(scaled);
        let is_at_a_limit = ["spec.minReplicas", "spec.maxReplicas"]
            .iter()
            .any(|limit| autoscaler.int(limit) == target.int("spec.replicas"));
        let is_changed_since = last_by_hand(target) > Some(scaled) || self.writes_to(target).next().is_some();
        (ago < BY_ITSELF && (self.is_named || is_at_a_limit) && !is_changed_since)
            .then(|| (target, format!("it scaled the object {} ago. {}", age(ago), longer_watch(15))))
    }

    /// The program that has had the last word, and when.
    fn in_managers(&self, target: &Object) -> Option<(String, String)> {
        let entries = target.items("metadata.managedFields").iter().filter(|entry| sets_something(entry));
        let programs = entries.filter(|entry| !is_by_hand(entry.text("manager")));
        // The API server keeps no time for a write to the scale.
        let has_scaled = |entry: &&Value| {
            entry["subresource"] == "scale" && !entry.has("time") && !deploys(entry.text("manager"))
        };
        let is_its_paused_writer =
            |writer: &&Writer| writer.is_paused && writer.targets.iter().any(|own| own.uid() == target.uid());
        let mut paused_writers = self.writers.iter().filter(is_its_paused_writer).peekable();
        if let Some(entry) = programs.clone().find(has_scaled)
            && self.writes_to(target).next().is_none()
            && paused_writers.peek().is_none()
        {
            let sign = "it was the last to scale the object. Make your change during a `--watch`";
            return Some((format!("field manager {}", entry.text("manager")), sign.to_owned()));
        }
        let (time, manager) =
            programs.filter_map(|entry| Some((entry.time("time")?, entry.text("manager")))).max()?;
        // The watch has judged whoever it saw at work.
        let was_watched = self.writes_to(target).any(|seen| seen.manager.as_deref() == Some(manager));
        let is_paused_since = paused_writers.any(|writer| {
            let paused =
                writer.object.and_then(|object| object.annotation(PAUSED)?.parse::<Timestamp>().ok());
            paused.is_some_and(|paused| time.duration_since(paused) < WINDING_DOWN)
        });
        if was_watched || is_paused_since {
            return None;
        }
        let ago = self.view.since(time);
        let may_be_made_again =
            self.writers.iter().any(|writer| writer.role == Role::Account && !writer.is_paused);
        // It has everyday work with workloads. Data it writes only to put its own back.
        let is_kept_by_kubernetes = manager == "kube-controller-manager" && target.has("data");
        let after = match last_by_hand(target) {
            Some(changed) if changed < time && ago < AFTER_A_PERSON => ", after the last change by hand",
            // A person's entry goes when its last field is taken back.
            None if self.is_named
                && ago < BY_ITSELF
                && (!deploys(manager) || is_kept_by_kubernetes)
                && (Some(time) > target.created() || may_be_made_again) =>
            {
                ""
            }
            _ => return None,
        };
        let sign = format!(
            "it wrote the object {} ago{after}. Make your change during a longer `--watch`",
            age(ago)
        );
        Some((format!("field manager {manager}"), sign))
    }
}

/// Whether a container runs its image's own entry point, or a file that is not mounted from a ConfigMap.
fn runs_an_unread_program(view: &View, workload: &Object) -> bool {
    let spec = references::spec(workload);
    let runs_a_file = pattern!(r"^((\S*/)?(sh|bash|python3?|node|ruby) +)?\.?/\S+( +--\S+)*$");
    spec.items("containers").iter().any(|each| {
        let command = container::argv(each).join(" ");
        let files = container::files(view, workload.namespace().unwrap_or_default(), spec, each);
        command.is_empty() || (runs_a_file.is_match(&command) && container::scripts(&files, each).is_empty())
    })
}

/// Whoever gave an account its rights in this very namespace had a use for them here.
fn is_bound_beside(view: &View, workload: &Object, target: &Object) -> bool {
    let account = rbac::account_of(workload.namespace().unwrap_or_default(), references::spec(workload));
    let bindings = target.namespace().and_then(|namespace| view.list(ROLE_BINDING, namespace));
    bindings.unwrap_or_default().iter().any(|binding| rbac::subjects_of(binding).contains(&account))
}

/// A program that is built into its image says what it writes only in its log.
fn logs_of(view: &View, workload: &Object, target: &Object) -> bool {
    let wanted = workload.map("spec.selector.matchLabels");
    if wanted.is_empty() {
        return false;
    }
    view.optionally(|| {
        let pods = view.list_labelled(POD, workload.namespace(), &selector::to_query(&wanted));
        let running = pods.unwrap_or_default().iter().filter(|each| pod::is_active(each)).take(PODS_HEARD);
        let mut lines = running.flat_map(|each| latest_lines(view, each, each.at("spec")));
        lines.any(|line| network_errors::names_any(line, &[target.name()]))
    })
}

/// The commands of its containers, and the mounted files that those name.
fn script_of(view: &View, workload: &Object) -> String {
    let spec = references::spec(workload);
    let mut parts = Vec::new();
    for each in container::all(spec) {
        let files = container::files(view, workload.namespace().unwrap_or_default(), spec, each);
        parts.extend(container::argv(each));
        parts.extend(container::side_commands(each));
        parts.extend(container::scripts(&files, each).iter().map(|file| file.text));
    }
    parts.join(" ")
}

/// A webhook changes a write before it is stored. All that it leaves is a field that is not as it was applied.
fn of_webhook<'w>(writer: &Writer<'w>) -> Option<(&'w Object, String)> {
    let (target, path) = writer.targets.iter().find_map(|&target| Some((target, not_as_applied(target)?)))?;
    let advice = "Make your change with `--dry-run=server -o yaml`, and see what comes back";
    Some((target, format!("{path} is not as it was applied. {advice}")))
}

/// A field that has another value than `kubectl apply` last gave it.
fn not_as_applied(target: &Object) -> Option<Path> {
    let applied: Value =
        target.annotation("kubectl.kubernetes.io/last-applied-configuration")?.parse().ok()?;
    let edits = ["spec", "data"].map(|key| diff::edits(&[key], &applied[key], &target[key])).concat();
    // The API server adds defaults, and writes a quantity in a form of its own.
    let is_changed = |edit: &Edit| {
        let was = &edit.from;
        (was.is_string() || was.is_number() || was.is_boolean())
            && !edit.path.0.contains(&"resources".to_owned())
    };
    edits.into_iter().find(is_changed).map(|edit| edit.path)
}

/// Whether the script puts an object's name together, or has a variable for it that its spec does not spell out.
fn takes_its_object_from_elsewhere(spec: &Value, script: &str) -> bool {
    let objects = pattern!(
        r#"(?x) \b(?:deploy(?:ments?)?|s(?:tatefulsets?|ts)|daemonsets?|configmaps?|cm|secrets?|services?|svc|cronjobs?|ingress(?:es)?|namespaces/[^\s/]+)
        [/\ ]["']?(?<before>[\w.-]*)(?:\$[{(]?|\{|%|`|["']\ ?\+\ ?)(?<variable>\w*)[})]?["']?(?<after>[\w.$-]|\ ?\+)?"#
    );
    objects.captures_iter(script).any(|object| {
        let is_the_whole_name = object["before"].is_empty() && object.name("after").is_none();
        !is_the_whole_name || !is_spelt_out(spec, &object["variable"])
    })
}

/// Whether a script's requests have their whole path from a variable, a file or a list.
fn takes_its_path_from_elsewhere(spec: &Value, script: &str) -> bool {
    let has = |path: &Regex| container::literals(spec).chain([script]).any(|text| path.is_match(text));
    let writes = pattern!(r"(\b|-X)(PATCH|PUT|DELETE)\b|\.(patch|put|replace_\w+|patch_\w+)\(");
    let to_an_object = pattern!(
        r"/namespaces/[^\s/]+/[a-z]+/[a-z0-9$]|/(configmaps|secrets|services|deployments|statefulsets|daemonsets|cronjobs)/[a-z0-9$]"
    );
    let walks_a_list = pattern!(r#"["'.]items\b"#);
    if writes.is_match(script) && (walks_a_list.is_match(script) || !has(to_an_object)) {
        return true;
    }
    // Even the method may be in a file.
    let calls_the_api = pattern!(r"KUBERNETES_SERVICE_HOST|kubernetes\.default");
    if calls_the_api.is_match(script) && !has(pattern!(r"\bapis?/|/(healthz|readyz|version|metrics)\b")) {
        return true;
    }
    let gives_kubectl_a_variable =
        pattern!(r#"\bkubectl\b[^\n;&|]* (?:patch|scale|replace|delete|label|annotate) ["']?\$[{(]?(\w*)"#);
    gives_kubectl_a_variable.captures_iter(script).any(|call| !is_spelt_out(spec, &call[1]))
}

fn is_spelt_out(spec: &Value, name: &str) -> bool {
    let mut variables = container::all(spec).flat_map(|each| each.items("env"));
    variables.any(|variable| variable["name"] == name && variable.has("value"))
}

/// Such a script is not read, so it may name anything.
fn runs_a_script_from_a_secret(spec: &Value) -> bool {
    let is_a_secret = |mount: &&Value| {
        spec.items("volumes").iter().any(|volume| volume["name"] == mount["name"] && volume.has("secret"))
    };
    container::all(spec).any(|each| {
        let command = container::argv(each).join(" ");
        let mut scripts =
            pattern!(r"(?:^|\b(?:sh|bash|python3?|node|exec|source) +)(/\S+)").captures_iter(&command);
        scripts.any(|script| {
            each.items("volumeMounts")
                .iter()
                .filter(is_a_secret)
                .any(|mount| script[1].starts_with(mount.text("mountPath")))
        })
    })
}

fn longer_watch(period: u64) -> String {
    format!("Make your change at the start of `--watch {}`", seconds((period + 30).div_ceil(60) * 60))
}

fn longest_sleep(words: &[String]) -> u64 {
    let length = |word: &str| match word.parse::<u32>() {
        Ok(seconds) => Some(seconds.into()),
        Err(_) => word.parse::<SignedDuration>().ok().map(|length| length.as_secs().unsigned_abs()),
    };
    let sleeps = words.windows(2).filter(|pair| pair[0].ends_with("sleep"));
    sleeps.filter_map(|pair| length(&pair[1])).max().unwrap_or(USUAL_PERIOD)
}

fn last_by_hand(target: &Object) -> Option<Timestamp> {
    let entries = target.items("metadata.managedFields").iter();
    entries.filter(|entry| is_by_hand(entry.text("manager"))).filter_map(|entry| entry.time("time")).max()
}

/// Controllers keep their books in the status, the annotations and the finalizers.
fn sets_something(entry: &Value) -> bool {
    let mut fields = entry["fieldsV1"].as_object().into_iter().flatten();
    entry["subresource"] != "status"
        && fields.any(|(key, inner)| key != "f:status" && (key != "f:metadata" || inner.has("f:labels")))
}

/// A write of these is an ordinary release, unless it follows a person's.
fn deploys(manager: &str) -> bool {
    ["helm", "kube-controller-manager"].contains(&manager)
        || Tool::ALL.iter().any(|tool| tool.writes_as(manager))
}
