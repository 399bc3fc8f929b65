//! Why a budget that never has room may be meant, or be right for now. Each reason only makes the step ask.

use jiff::SignedDuration;
use jiff::civil::Date;

use super::{Budget, draining};
use crate::checks::replaceable::{self, CommonAnnotations};
use crate::checks::scene::{Case, last_seen};
use crate::checks::wiring::sockets;
use crate::checks::{Scene, caution, network_errors, repair, restart};
use crate::plan::Path;
use crate::systems::kubernetes::kinds::{AUTOSCALER, CONFIG_MAP, SERVICE};
use crate::systems::kubernetes::{Json, Object, budget, container, intent, pod, service, workload};
use crate::words::{pattern, sample};

/// An expiry that is further off than this is a date for a review, and not the end of a freeze.
const DAYS_OF_A_FREEZE: i32 = 60;

/// `statement` is what the budget itself says of being meant, if it says anything.
pub fn doubts<'a>(
    scene: &Scene<'a>,
    budget: &Budget,
    cases: &[&Case<'a>],
    statement: Option<String>,
) -> Vec<String> {
    let mut doubts = Vec::from_iter(statement.or_else(|| has_a_purpose(scene, budget.object, cases)));
    // Once there is room, a drain takes the Pods.
    doubts.extend(caution::losses(&budget.pods));
    let common = CommonAnnotations::among(scene.cases.iter().map(|case| case.workload.top));
    for case in cases {
        doubts.extend(against_losing_a_pod(scene, case, &common));
    }
    if doubts.is_empty() && !scene.view.is_scan() {
        let reads = scene.view.track();
        let unknown = cases.iter().find_map(|case| {
            replaceable::unknown_work(scene.view, case.workload.template(), &case.workload.pods)
        });
        if let Some(doubt) = unknown
            && draining(scene, budget).is_empty()
        {
            doubts.push(format!("No drain waits for it. {doubt}"));
        }
        doubts.extend(repair::unread(&reads.unanswered()));
    }
    doubts
}

/// A plain budget has no marks of its own, is not about to run out, and is not named for an occasion.
fn has_a_purpose(scene: &Scene, budget: &Object, cases: &[&Case]) -> Option<String> {
    let conventions = &scene.site.pdb;
    let is_known = |key: &str| conventions.owner.matches(key) || conventions.expiry.matches(key);
    if let Some(doubt) = intent::unexplained_mark(budget, is_known).or_else(|| intent::edited_since(budget)) {
        return Some(doubt);
    }
    if let Some(day) =
        super::expiry(scene.site, budget).and_then(|value| value.get(..10)?.parse::<Date>().ok())
        && (0..=DAYS_OF_A_FREEZE).contains(&(day - scene.view.today()).get_days())
    {
        return Some(format!("It runs out on {day}, so it may be meant to hold its Pods until then."));
    }
    let is_an_occasion = pattern!(
        r"\b(no.?(drain|evict|disrupt)\w*|do.?not|block|freeze|frozen|hold|pin(ned)?|lock|peak|sale|launch|event|temp|tmp|incident|cutover|migration)\b"
    );
    let is_its_own = |word: &&str| cases.iter().all(|case| !case.workload.id.name.contains(word));
    if let Some(word) = is_an_occasion.find_iter(budget.name()).map(|word| word.as_str()).find(is_its_own) {
        return Some(format!("By the word {word} in its name, {budget} may be there for an occasion."));
    }
    // A plain budget is named after what it covers.
    let says_nothing =
        pattern!("^(pdb|pod|disruption|budget|ha|min|max|(un)?available|availability|default|[0-9]+)$");
    let is_foreign =
        |word: &&str| is_its_own(word) && !says_nothing.is_match(word) && !scene.namespace.contains(word);
    (budget.name().split(['-', '.']).filter(is_foreign).count() > 1)
        .then(|| format!("{budget} is not named after its workload, so its name may say why it is strict."))
}

/// Why the budget may be right to hold this workload's Pods for now.
fn against_losing_a_pod<'a>(scene: &Scene<'a>, case: &Case<'a>, common: &CommonAnnotations) -> Vec<String> {
    let top = case.workload.top;
    let mut doubts = Vec::from_iter(intent::against_eviction(top));
    doubts.extend(replaceable::unusual_spec(top, case.workload.spec()));
    if let Some(node) = top.opt("spec.template.spec.nodeName") {
        doubts.push(format!("The Pods of {top} are pinned to Node {node}."));
    }
    doubts.extend(common.unexplained(top));
    let reads = scene.view.track();
    let template = case.workload.template();
    doubts.extend(replaceable::work_in_hand(scene.view, template, &case.workload.pods));
    doubts.extend(replaceable::logs_failures(scene.view, template, &case.workload.pods));
    if let Some(pod) = case.workload.active_pods().next() {
        doubts.extend(replaceable::may_not_start(scene, case, pod));
    }
    doubts.extend(replaceable::shares_a_bad_input(scene, case));
    doubts.extend(replaceable::has_an_untried_input(scene, case));
    doubts.extend(replaceable::takes_on_jobs(top, template));
    doubts.extend(scene.view.if_recorded(|| configured_as_a_member(scene, case)));
    doubts.extend(replaceable::held_by_clients(scene.view, top, template));
    let neighbours = scene.cases.iter().map(|other| other.workload.top);
    doubts.extend(replaceable::known_by_address(scene.view, &case.workload.pods, neighbours));
    if !scene.view.is_scan() {
        doubts.extend(at_its_most(scene, top));
        doubts.extend(one_has_stopped_serving(scene, case));
        doubts.extend(is_needed_by_its_callers(scene, case));
    }
    if case.workload.holds_its_rollout()
        || !case.workload.active_pods().all(|pod| case.workload.is_current(pod))
    {
        doubts
            .push(format!("{top} is between two revisions, so a new Pod may not be like the one that goes."));
    }
    let has_restarted = |pod: &Object| {
        pod::last_restart(pod).is_some_and(|time| scene.view.since(time) < SignedDuration::from_hours(1))
    };
    if case.workload.active_pods().any(has_restarted) {
        doubts.push(format!("Pods of {top} have restarted within the hour, so it may need every one."));
    }
    if let Some(pod) = case.workload.active_pods().find(|pod| has_been_unready(scene, pod)) {
        doubts.push(format!("{pod} was not Ready within the hour, so there may be no Pod to spare."));
    }
    let missing =
        scene.view.if_recorded(|| restart::missing_input(scene.view, scene.namespace, case.workload.spec()));
    doubts.extend(missing.map(|reason| format!("{reason}.")));
    // `caution` looks among these for a change freeze.
    if !scene.view.is_scan() {
        scene.view.if_recorded(|| scene.list(CONFIG_MAP));
    }
    doubts.extend(repair::unread(&reads.unanswered()));
    let scaler = top.managers_of(&Path::new(&["spec", "replicas"])).first().copied();
    if scaler
        .is_some_and(|entry| entry["subresource"] == "scale" && entry.text("manager").starts_with("kubectl"))
    {
        doubts.push(format!("{top} was scaled by hand, so it may be its replicas that are too few."));
    }
    doubts
}

/// Whether it became Ready only lately and long after its start, and a probe has failed since that start was over.
fn has_been_unready(scene: &Scene, pod: &Object) -> bool {
    // Most Pods fail a probe as they start.
    const START: SignedDuration = SignedDuration::from_secs(15);
    let started = pod::statuses(pod).filter_map(|(status, _)| status.time("state.running.startedAt")).max();
    let failures = scene.events_of(pod).iter().filter(|event| event.text("reason") == "Unhealthy");
    let failed = failures.filter_map(|event| last_seen(event)).max();
    let readied = pod.condition("Ready").and_then(|ready| ready.time("lastTransitionTime"));
    let has_events =
        scene.view.optionally(|| scene.view.objects(Scene::events_request(scene.namespace))).is_some();
    let failed = if has_events { failed } else { readied };
    [failed, readied].into_iter().all(|time| {
        started.zip(time).is_some_and(|(started, time)| {
            time.duration_since(started) > START && scene.view.since(time) < SignedDuration::from_hours(1)
        })
    })
}

/// Only the callers may say that a Pod which passes its probe fails its requests, or is in the middle of a long one.
fn is_needed_by_its_callers<'a>(scene: &Scene<'a>, case: &Case<'a>) -> Option<String> {
    const CALLERS_HEARD: usize = 20;
    let labels = case.workload.labels();
    let mut hosts = Vec::new();
    for each in scene.view.if_recorded(|| scene.list(SERVICE))? {
        if service::selects(each, &labels) {
            hosts.extend([each.name(), each.text("spec.clusterIP")]);
        }
    }
    if hosts.is_empty() {
        return None;
    }
    let is_about_it = |line: &str| {
        (network_errors::is_any_error(line) || network_errors::is_failed_work(line))
            && network_errors::names_any(line, &hosts)
    };
    let mut others: Vec<&Case> =
        scene.cases.iter().filter(|other| other.workload.id != case.workload.id).collect();
    // Those that have its address come first.
    others.sort_by_cached_key(|other| {
        !container::literals(other.workload.spec()).any(|text| network_errors::names_any(text, &hosts))
    });
    others.truncate(CALLERS_HEARD);
    let id = &case.workload.id;
    if let Some(doubt) = others.iter().find_map(|caller| counts_on_its_pods(caller, &hosts)) {
        return Some(doubt);
    }
    if let Some(line) = others.iter().find_map(|caller| scene.ongoing_failure(caller, None, is_about_it)) {
        return Some(format!("Calls to {id} fail, so there may be no Pod to spare: {line}."));
    }
    let is_a_long_call =
        |line: &str| replaceable::tells_of_work_in_hand(line) && network_errors::names_any(line, &hosts);
    let line = others.iter().find_map(|caller| scene.lately_logged(caller, is_a_long_call))?;
    Some(format!("A caller of {id} is in the middle of something: {line}."))
}

/// The doubt about a caller that is told how many Pods it needs behind one of the `hosts`.
fn counts_on_its_pods(caller: &Case, hosts: &[&str]) -> Option<String> {
    let spec = caller.workload.spec();
    if !container::literals(spec).any(|text| network_errors::names_any(text, hosts)) {
        return None;
    }
    let is_a_count = pattern!(
        r"(?i)quorum|(min(imum)?|required|expected|need\w*).{0,12}(healthy|ready|upstream|backend|replica|instance|peer|endpoint|member|server|node)|(upstream|backend|replica|shard|instance)s?.count"
    );
    let settings = replaceable::unknown_settings(caller.workload.template());
    let setting = settings.iter().find(|setting| is_a_count.is_match(setting))?;
    Some(format!("By its {setting}, the caller {} may need every Pod.", caller.workload.id))
}

/// Without a readiness probe, a Pod whose server has died counts as healthy.
fn one_has_stopped_serving(scene: &Scene, case: &Case) -> Option<String> {
    const PODS_COMPARED: usize = 5;
    let unprobed = case.workload.spec().items("containers").iter().filter(|each| !each.has("readinessProbe"));
    for port in unprobed.flat_map(sockets::declared) {
        let mut listeners = 0;
        let mut silent = None;
        for pod in case.workload.active_pods().take(PODS_COMPARED) {
            if scene.view.if_recorded(|| sockets::listening(scene, pod))?.contains(&port) {
                listeners += 1;
            } else {
                silent = Some(pod);
            }
        }
        if let Some(pod) = silent.filter(|_| listeners > 0) {
            return Some(format!(
                "{pod} is Ready and does not listen on port {port}, so there may be no Pod to spare."
            ));
        }
    }
    None
}

/// Such a workload has no Pod to spare.
fn at_its_most(scene: &Scene, top: &Object) -> Option<String> {
    let autoscalers = scene.view.if_recorded(|| scene.list(AUTOSCALER))?;
    let autoscaler = autoscalers.iter().find(|autoscaler| workload::scales(autoscaler, top))?;
    let most = autoscaler.int("spec.maxReplicas");
    let is_limited =
        autoscaler.condition("ScalingLimited").is_some_and(|limited| limited["reason"] == "TooManyReplicas");
    (is_limited
        || (top.int("spec.replicas") >= most && autoscaler.int("spec.minReplicas").or(Some(1)) < most))
        .then(|| format!("{autoscaler} has {top} at its most, so it may need every Pod."))
}

/// Why someone may mean the budget to allow nothing.
pub fn by_its_numbers(budget: &Budget, cases: &[&Case], expected: i64) -> Option<String> {
    let is_single = |case: &&&Case| {
        let covered = case.workload.active_pods().filter(|pod| budget::covers(budget.object, pod)).count();
        covered + case.missing == 1 || case.workload.top.int("spec.replicas") == Some(1)
    };
    let singles = sample(cases.iter().filter(is_single).map(|case| &case.workload.id));
    if budget.object.has("spec.maxUnavailable") || budget.object.text("spec.minAvailable") == "100%" {
        Some(format!("Someone wrote {}, which says that no Pod may go.", budget.rule()))
    } else if !singles.is_empty() {
        Some(format!("It covers a single Pod of {singles}, whose eviction is an outage."))
    } else if expected < 2 {
        Some("It covers a single Pod, whose eviction is an outage.".to_owned())
    } else {
        let members = cases.iter().find(|case| may_need_a_quorum(budget, case))?;
        Some(format!("{} may need each of its Pods for a quorum.", members.workload.id))
    }
}

/// Replicas are interchangeable unless they have identities, keep data, or are told of each other.
fn may_need_a_quorum(budget: &Budget, case: &Case) -> bool {
    let spec = case.workload.spec();
    let mut words = vec![budget.object.name(), case.workload.top.name()];
    for each in container::all(spec) {
        words.push(each.text("image"));
        words.extend(each.items("env").iter().map(|variable| variable.text("name")));
        words.extend(each.items("ports").iter().map(|port| port.text("name")));
        words.extend(container::argv(each));
    }
    case.workload.id.kind == "StatefulSet"
        || spec.items("volumes").iter().any(|volume| volume.has("persistentVolumeClaim"))
        || words.into_iter().chain(case.workload.labels().into_values()).any(speaks_of_a_quorum)
}

fn speaks_of_a_quorum(text: &str) -> bool {
    pattern!(
        r"(?i)quorum|\braft|etcd|zookeeper|sentinel|consul|galera|patroni|gossip|peers|signer|\b[0-9]-of-[0-9]\b|licen[cs]e.?serv|lmgrd|flexlm|cluster.?(size|members|nodes)|bootstrap.?expect|min.?(insync|master)"
    )
    .is_match(text)
}

/// The same signs, and those of state in memory, in the ConfigMaps that its Pods read.
fn configured_as_a_member(scene: &Scene, case: &Case) -> Option<String> {
    let holds_state =
        pattern!(r#"(?i)in.?memory|(stor(e|age)|session|state)\w*"?\s*[:=]\s*"?(memory|local)"#);
    let says_so = |entry: &str| speaks_of_a_quorum(entry) || holds_state.is_match(entry);
    let (map, key) = scene.find_setting(case.workload.spec(), says_so)?;
    Some(format!("By key {key} of {map}, {} may need each of its Pods.", case.workload.id))
}
