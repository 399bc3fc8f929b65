//! Signs that a workload is better off without the Pods that a quota refuses it.

use regex::Regex;
use serde_json::Value;

use crate::checks::replaceable;
use crate::checks::scene::Case;
use crate::checks::{Scene, calls, network_errors, repair, wiring};
use crate::systems::kubernetes::kinds::{DEPLOYMENT, NAMESPACE, STATEFUL_SET};
use crate::systems::kubernetes::workload::Workload;
use crate::systems::kubernetes::{Json, Object, container, intent, pod};
use crate::words::pattern;

pub fn doubt<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    is_a_stray(scene, case)
        .or_else(|| only_holds_room(case))
        .or_else(|| has_a_running_twin(scene, case))
        .or_else(|| may_only_run_once(scene, case))
        .or_else(|| is_set_up_for_a_number(scene, case))
        .or_else(|| lists_fewer_members(scene, case))
        .or_else(|| exhausts_a_server(scene, case))
}

/// Such Pods are there to fill what is free, and are meant to wait when nothing is.
fn only_holds_room(case: &Case) -> Option<String> {
    let spec = case.workload.spec();
    let fills = pattern!(
        r"over.?provision|placeholder|balloon|headroom|filler|warm.?pool|preemptible|opportunistic|scavenger|best.?effort|low.?priority|(^|/)pause($|[:@])"
    );
    let mut names = vec![&*case.workload.id.name, spec.text("priorityClassName")];
    names.extend(spec.items("containers").iter().flat_map(|each| [each.text("name"), each.text("image")]));
    let is_below_all =
        case.workload.active_pods().any(|pod| pod.int("spec.priority").is_some_and(i64::is_negative));
    (is_below_all || names.into_iter().any(|name| fills.is_match(name)))
        .then(|| format!("By its priority or its names, {} only fills room that is free.", case.workload.id))
}

/// A workload with no Pod may be what another one, which runs under much the same name, has replaced.
fn has_a_running_twin(scene: &Scene, case: &Case) -> Option<String> {
    let workload = &case.workload;
    if workload.is_job() || workload.active_pods().next().is_some() {
        return None;
    }
    let edition = pattern!(r"(^|-)(v[0-9]+|new|next|ng|old|legacy|classic|blue|green)\b");
    let stem = |name: &str| edition.replace_all(name, "").trim_start_matches('-').to_owned();
    let keeps_the_same_time = |other: &Workload| {
        let mut names = [&other.id.name, &workload.id.name].into_iter();
        names.any(|name| named_to_run_alone(name).is_some())
            && container::all(other.spec())
                .map(|each| &each["image"])
                .eq(container::all(workload.spec()).map(|each| &each["image"]))
            && settings(other.spec()).eq(settings(workload.spec()))
    };
    let is_its_twin = |other: &&Case| {
        let other = &other.workload;
        !other.is_job()
            && other.active_pods().any(pod::is_ready)
            && (stem(&other.id.name) == stem(&workload.id.name)
                || keeps_the_same_time(other)
                || are_two_releases(workload.spec(), other.spec()))
    };
    let twin = &scene.cases.iter().find(is_its_twin)?.workload.id;
    Some(format!(
        "{twin} runs, and by its name or its settings {} would do the same work beside it.",
        workload.id
    ))
}

/// Whether two specs have the same command and the same queue, and differ in an image's tag or in a version.
fn are_two_releases(one: &Value, other: &Value) -> bool {
    let matching = |spec: &Value, name: &Regex| -> Vec<String> {
        settings(spec).filter(|setting| name.is_match(setting)).collect()
    };
    let queue = pattern!(r"^\w*(QUEUE|TOPIC|SUBSCRIPTION)\w*=.");
    let version = pattern!(r"^\w*(VERSION|RELEASE)=");
    let mut has_another_tag = false;
    for (own, theirs) in container::all(one).zip(container::all(other)) {
        let [own_name, their_name] =
            [own, theirs].map(|each| each.text("image").rsplit_once(':').map(|(name, _)| name));
        if own_name != their_name || container::argv(own) != container::argv(theirs) {
            return false;
        }
        has_another_tag |= own["image"] != theirs["image"];
    }
    let queues = matching(one, queue);
    !queues.is_empty()
        && queues == matching(other, queue)
        && (has_another_tag || matching(one, version) != matching(other, version))
}

/// Why a Deployment that wants several Pods may be one that must not run twice.
fn may_only_run_once<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    let (top, spec) = (case.workload.top, case.workload.spec());
    if ![DEPLOYMENT, STATEFUL_SET].contains(&top.kind)
        || top.int("spec.replicas") < Some(2)
        || case.workload.active_pods().count() > 1
    {
        return None;
    }
    let is_written = |volume: &&Value| {
        (volume.has("persistentVolumeClaim") || volume.has("hostPath"))
            && container::any_may_write(spec, volume)
    };
    let sign = if top.text("spec.strategy.type") == "Recreate" {
        "its strategy is Recreate".to_owned()
    } else if let Some(volume) = spec.items("volumes").iter().find(is_written) {
        format!("its Pods would share volume {}", volume.text("name"))
    } else if settings(spec).any(|setting| says_that_it_runs_alone(&setting))
        || scene.lately_logged(case, says_that_it_runs_alone).is_some()
    {
        "its settings or its log say so".to_owned()
    } else if let Some(doubt) = configured_to_run_alone(scene, spec) {
        doubt
    } else if scene.lately_logged(case, |line| !replaceable::tells_of_serving(line)).is_some() {
        "its one Pod logs other work than serving requests".to_owned()
    } else {
        format!("it is named for a {}", named_to_run_alone(top.name())?)
    };
    Some(format!("{top} would get a second Pod, and may not be able to run twice: {sign}."))
}

fn named_to_run_alone(name: &str) -> Option<&str> {
    Some(
        pattern!(r"(?i)singleton|\b(scheduler|beat|cron|leader|primary|master|clock)\b|sqlite")
            .find(name)?
            .as_str(),
    )
}

fn configured_to_run_alone(scene: &Scene, spec: &Value) -> Option<String> {
    let reads = scene.view.track();
    if let Some((map, _)) = scene.view.if_recorded(|| scene.find_setting(spec, says_that_it_runs_alone)) {
        return Some(format!("{map} says so"));
    }
    (!reads.unanswered().is_empty()).then(|| "its ConfigMaps could not be read".to_owned())
}

/// Its arguments, and its variables as `NAME=value`.
fn settings(spec: &Value) -> impl Iterator<Item = String> {
    let arguments = container::all(spec).flat_map(container::argv).map(str::to_owned);
    container::variables(spec).into_iter().chain(arguments)
}

fn says_that_it_runs_alone(text: &str) -> bool {
    pattern!(
        r"(?xi) (leader.?elect|cluster(ing|ed)|\bha\b|high.?avail|distributed.?lock)\w*[\s=:'\x22]+(enabled?[\s=:'\x22]+|is\ )?(false|off|0|disabled)
        | (single.?(ton|node|instance|replica|writer)|standalone)\w*(=(true|1|on|yes)|\ mode)
        | mode[=:]\ ?(standalone|single|(long.?)?polling) | getUpdates | (machine|worker|node|server|broker)[-_.]?id[=:]\ ?[0-9]+\b
        | (exactly|only|at\ most)\ one\ (replica|instance|copy|pod)"
    )
    .is_match(text)
}

/// Why a workload that has no Pod yet may not belong in this namespace.
fn is_a_stray(scene: &Scene, case: &Case) -> Option<String> {
    if case.workload.active_pods().next().is_some() {
        return None;
    }
    let id = &case.workload.id;
    let own = case.workload.all_labels();
    let running = scene.cases.iter().filter(|other| other.workload.active_pods().next().is_some());
    let mut surroundings: Vec<_> =
        running.flat_map(|other| [other.workload.top.labels(), other.workload.labels()]).collect();
    if own.keys().any(|key| intent::divides(key)) {
        let namespace = scene.view.if_recorded(|| scene.view.get(&NAMESPACE.at(None, scene.namespace)));
        surroundings.extend(namespace.flatten().map(Object::labels));
    }
    if let Some(key) = surroundings.iter().find_map(|labels| intent::dividing_label(&own, labels)) {
        return Some(format!("By its label {key}, {id} may not belong in this namespace."));
    }
    let word = word_for_temporary(&id.name)?;
    Some(format!("By the word {word} in its name, {id} may not be worth more room."))
}

pub fn word_for_temporary(name: &str) -> Option<&str> {
    Some(
        pattern!(r"\b(load.?test|stress|bench(mark)?|debug|tmp|temp|scratch|experiment|copy|old)\b")
            .find(name)?
            .as_str(),
    )
}

/// A licence, or a count by which its Pods divide their work.
fn is_set_up_for_a_number<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    let counts = pattern!(
        r"(?xi) licen[cs]\w*.*(instances?|nodes?|seats?|replicas?) | max\w*.(instances|replicas|nodes)
        | (shard|partition|replica|member|peer|instance)s?.?(count|total) | (num|total|expected).?(shards|partitions|replicas|members|peers|instances)
        | (cluster|ring|world).?size"
    );
    // Whatever it is a limit of, the Pods that run may have one each.
    let running = case.workload.active_pods().count();
    let is_reached = |text: &str| {
        let limit =
            pattern!(r"(?i)(?:max|limit|slots|seats|allowed)[\w.-]*[=: ]+(?:[0-9]+/)?([0-9]+)(?:$|[ ,])");
        running > 1
            && limit.captures_iter(text).any(|found| found[1].parse() == Ok(running))
            && !pattern!("(?i)retr(y|ies)|attempts|procs|threads|workers").is_match(text)
    };
    let is_a_count = |text: &str| counts.is_match(text) || is_reached(text);
    let says_so = settings(case.workload.spec()).any(|setting| is_a_count(&setting))
        || scene.lately_logged(case, is_a_count).is_some();
    says_so.then(|| format!("By its settings or its log, only so many Pods of {} may run.", case.workload.id))
}

/// An ensemble whose settings name its members, and not the one that would be the last.
fn lists_fewer_members(scene: &Scene, case: &Case) -> Option<String> {
    let (top, spec) = (case.workload.top, case.workload.spec());
    let last = top.int("spec.replicas").filter(|replicas| top.kind == STATEFUL_SET && *replicas > 2)? - 1;
    let reads = scene.view.track();
    let is_named = |ordinal: i64| {
        let member = format!("{}-{ordinal}", top.name());
        let has_it = |text: &str| {
            text.split(|sign: char| !sign.is_alphanumeric() && sign != '-').any(|word| word == member)
        };
        settings(spec).any(|setting| has_it(&setting))
            || scene.view.if_recorded(|| scene.find_setting(spec, has_it)).is_some()
    };
    if is_named(1) && !is_named(last) {
        return Some(format!(
            "The settings of {top} list its members, and {}-{last} is not among them.",
            top.name()
        ));
    }
    repair::unread(&reads.unanswered())
}

/// Each new Pod would take its share of connections or calls from those that run.
fn exhausts_a_server<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    let is_at_a_limit = pattern!(
        r"(?i)too ?many ?(clients|connections|requests)|max(imum)?.(number.of.)?(\w+.)?(connections|clients) (reached|exceeded)|connection (slots|limit)|rate.?limit(ed| exceeded)"
    );
    let is_spent = |line: &str| is_at_a_limit.is_match(line) || network_errors::has_status(line, &["429"]);
    let reads = scene.view.track();
    let mut heard = vec![case];
    if !scene.view.is_scan() {
        for call in scene.view.if_recorded(|| calls::of(scene, case.workload.spec())).services {
            if call.service.namespace() == Some(scene.namespace) {
                heard.extend(
                    wiring::serving(scene, call.service).into_iter().map(|index| &scene.cases[index]),
                );
            }
        }
    }
    if let Some(doubt) = heard[1..].iter().find_map(|server| outgrows(&case.workload, &server.workload)) {
        return Some(doubt);
    }
    match heard.into_iter().find_map(|each| scene.lately_logged(each, is_spent)) {
        Some(line) => Some(format!("More Pods may make this worse. {line}")),
        None => repair::unread(&reads.unanswered()),
    }
}

/// Each Pod has a pool of connections of its own.
fn outgrows(client: &Workload, server: &Workload) -> Option<String> {
    let largest = |workload: &Workload, form: &regex::Regex| {
        let text = Vec::from_iter(settings(workload.spec())).join("\n");
        form.captures_iter(&text).filter_map(|found| found[1].parse::<i64>().ok()).max()
    };
    let pool = pattern!(
        r"(?i)(?:pool(?:.?(?:max|min))?(?:.?(?:size|conns|connections))?|connection.?limit|max.?open.?conns)[= ]([0-9]+)\b"
    );
    let limit = largest(server, pattern!(r"(?i)max.?(?:connections|clients|client.conn)[= \n]([0-9]+)\b"))?;
    let wanted = largest(client, pool)?.saturating_mul(client.top.int("spec.replicas")?);
    (wanted > limit).then(|| {
        format!("The Pods of {} may open {wanted} connections, and {} takes {limit}.", client.id, server.id)
    })
}
