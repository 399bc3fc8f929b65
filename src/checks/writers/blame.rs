//! From a write that was seen to the writer that made it.
//!
//! A field manager's name is the writer's own choice, so it is only one of the signs.

use jiff::{SignedDuration, Timestamp};

use super::inventory::{AGGREGATOR, CONTROLLER, Role, Writer};
use crate::checks::Scene;
use crate::checks::managers::copies;
use crate::systems::View;
use crate::systems::kubernetes::kinds::{CONFIG_MAP, CRON_JOB, JOB};
use crate::systems::kubernetes::syncers::Tool;
use crate::systems::kubernetes::watch::{Undoing, is_by_hand};
use crate::systems::kubernetes::{Json, Object, container, references};
use crate::words::{join, resembles};

/// Clocks differ, and a Job's times are whole seconds.
const SLACK: SignedDuration = SignedDuration::from_secs(3);

const NAMES_IT: &str = "its command or settings name";

/// The writers that it may have been, and what points to them. With no sign, they only had the means.
#[derive(Default)]
pub struct Blame {
    pub suspects: Vec<usize>,
    pub signs: Vec<String>,
    /// The signs rule out a bystander. One alone also fits a backup that was running, or a program that only reads.
    pub is_proven: bool,
}

pub fn blame(view: &View, writers: &[Writer], undoing: &Undoing) -> Blame {
    let manager = undoing.manager.unwrap_or_default();
    let is_known = |writer: &Writer| match (writer.role, writer.id.kind.as_str()) {
        (Role::Syncer, CONTROLLER) => manager == "kubectl-client-side-apply",
        (Role::Syncer, kind) => Tool::of_kind(kind).writes_as(manager),
        (Role::Owner, CONTROLLER) => manager == AGGREGATOR,
        (Role::Helm, _) => manager == "helm",
        (Role::Autoscaler, _) => manager == "kube-controller-manager",
        _ => false,
    };
    let able = writers
        .iter()
        .enumerate()
        .filter(|(_, it)| it.targets.iter().any(|target| target.address() == *undoing.object));
    let known: Vec<usize> = able.clone().filter(|(_, it)| is_known(it)).map(|(at, _)| at).collect();
    if !known.is_empty() {
        return Blame { suspects: known, signs: vec![format!("it writes as {manager}")], is_proven: true };
    }
    // Such a controller serves everybody, so to stop it is no way to pause one of its syncs.
    if Tool::ALL.iter().any(|tool| tool.writes_as(manager)) {
        return Blame::default();
    }
    let accounts = able.filter(|(_, it)| it.role == Role::Account && !it.is_paused);
    let ranked: Vec<_> =
        accounts.filter_map(|(at, it)| Some((at, signs(view, it.object?, undoing)?))).collect();
    let best = ranked.iter().map(|(_, signs)| signs.len()).max().unwrap_or(0);
    let mut top: Vec<_> = ranked.into_iter().filter(|(_, signs)| signs.len() == best).collect();
    let mut is_proven = best > 1 || top.iter().any(|(at, _)| writers[*at].id.name == manager);
    // Any Job may happen to run all through a short watch. To name the object says more, though it proves nothing.
    let names_it = |(_, signs): &(usize, Vec<String>)| signs.iter().any(|sign| sign.starts_with(NAMES_IT));
    if top.iter().any(names_it) && !top.iter().all(names_it) {
        top.retain(names_it);
        is_proven = false;
    }
    Blame {
        is_proven,
        suspects: top.iter().map(|(at, _)| *at).collect(),
        signs: top.into_iter().next().map(|(_, signs)| signs).unwrap_or_default(),
    }
}

/// The words in its commands, variables and mounted files.
pub fn words(view: &View, workload: &Object) -> Vec<String> {
    let spec = references::spec(workload);
    let mut settings = Vec::new();
    for reference in references::of(spec) {
        if reference.kind == CONFIG_MAP
            && !reference.pointer.starts_with("/volumes/")
            && let Some(Some(map)) =
                view.if_recorded(|| view.get(&CONFIG_MAP.at(workload.namespace(), reference.name)))
        {
            settings.extend(map.map("data").into_values());
        }
    }
    let texts = container::all(spec).flat_map(|each| {
        let files = container::files(view, workload.namespace().unwrap_or_default(), spec, each);
        let variables = each.items("env").iter().map(|it| it.text("value"));
        let commands = [container::argv(each), container::side_commands(each)].concat();
        [commands, variables.collect(), files.iter().map(|it| it.text).collect()].concat()
    });
    texts
        .chain(settings)
        .flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.'))
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Whether a script with these words would write under this name of kubectl's, such as `kubectl-patch`.
pub fn runs_as(words: &[String], manager: &str) -> bool {
    let verbs = match manager.strip_prefix("kubectl") {
        None => return false,
        Some("") => vec!["apply", "scale"],
        Some(rest) => Vec::from_iter(rest.rsplit('-').next()),
    };
    words.iter().any(|word| verbs.contains(&word.as_str()))
}

/// `None` for a CronJob that did not run then.
fn signs(view: &View, workload: &Object, undoing: &Undoing) -> Option<Vec<String>> {
    let mut signs = Vec::new();
    if workload.kind == CRON_JOB {
        let jobs = view.list(JOB, workload.namespace()?).unwrap_or_default().iter();
        let own: Vec<&Object> =
            jobs.filter(|job| job.controller().is_some_and(|owner| owner["uid"] == workload.uid())).collect();
        let running = |time: &Timestamp| {
            let end = |job: &Object| {
                job.time("status.completionTime")
                    .or(job.condition("Failed").and_then(|it| it.time("lastTransitionTime")))
            };
            own.iter().find(|job| {
                job.created().is_some_and(|it| it - SLACK <= *time)
                    && end(job).is_none_or(|it| *time <= it + SLACK)
            })
        };
        // Its Jobs may be deleted as soon as they end.
        let last =
            view.get_again(&workload.address()).flatten().and_then(|it| it.time("status.lastScheduleTime"));
        let is_recent = |time: &Timestamp| {
            last.is_some_and(|last| time.duration_since(last) < SignedDuration::from_mins(1))
        };
        match undoing.times.iter().map(running).collect::<Option<Vec<_>>>() {
            Some(jobs) => signs.push(format!("its {} was running then", jobs.first()?)),
            None if own.is_empty() && undoing.times.iter().any(is_recent) => {}
            None if undoing.times.iter().any(|time| running(time).is_some()) => {}
            None => return None,
        }
    }
    // A person who changes their mind with kubectl looks the same, once or twice.
    if signs.is_empty() && undoing.manager.is_none_or(is_by_hand) && undoing.times.len() < 3 {
        return Some(signs);
    }
    let words = view.optionally(|| words(view, workload));
    let has = |word: &str| words.iter().any(|it| it == word);
    let manager = undoing.manager.filter(|it| !is_by_hand(it));
    if let Some(name) =
        manager.filter(|it| *it == workload.name() || resembles(it, workload.name()) || has(it))
    {
        signs.push(format!("it goes by the name {name}"));
    }
    if let Some(name) = undoing.manager.filter(|name| has("kubectl") && runs_as(&words, name)) {
        signs.push(format!("its script would write as {name}"));
    }
    let is_a_deletion = undoing.manager.is_none() && undoing.fields.iter().all(|path| path.0.is_empty());
    if is_a_deletion && (has("delete") || has("DELETE")) {
        signs.push("its script deletes".to_owned());
    }
    signs.extend(has(&undoing.object.name).then(|| format!("{NAMES_IT} {}", undoing.object.name)));
    Some(signs)
}

/// The ConfigMaps that have the values that it wrote, and that it reads or that are tied to the object.
pub fn sources<'a>(
    scene: &Scene<'a>,
    writer: Option<&Object>,
    before: &Object,
    undoing: &Undoing,
) -> Vec<(&'a Object, String)> {
    let (view, values) = (scene.view, &undoing.texts);
    let mut found: Vec<(&Object, &str)> = Vec::new();
    if let Some(writer) = writer {
        let (named, mounted) =
            (view.optionally(|| words(view, writer)), references::of(references::spec(writer)));
        let homes = [writer.namespace().unwrap_or_default(), scene.namespace];
        for map in
            homes.iter().flat_map(|home| view.optionally(|| view.list(CONFIG_MAP, home)).unwrap_or_default())
        {
            let is_read = named.iter().any(|it| it == map.name()) || mounted.iter().any(|it| it.is_to(map));
            let has_a_value = |text: &str| {
                values.iter().any(|value| text == *value || (value.len() > 5 && text.contains(value)))
            };
            let keys = map
                .map("data")
                .into_iter()
                .filter(|(_, text)| is_read && map.uid() != before.uid() && has_a_value(text));
            found.extend(keys.map(|(key, _)| (map, key)));
        }
    }
    if found.is_empty() {
        found.extend(values.iter().flat_map(|value| copies::sources(scene, before, value, None)));
    }
    found.sort_by_key(|(map, key)| (map.address(), *key));
    found.dedup_by_key(|(map, key)| (map.uid(), *key));
    found
        .chunk_by(|a, b| a.0.uid() == b.0.uid())
        .map(|group| (group[0].0, join(group.iter().map(|(_, key)| key), ", ")))
        .collect()
}
