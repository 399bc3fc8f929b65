//! What speaks against giving stale Pods the current configuration.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::Options;
use super::inspect::{Difference, Verdict};
use super::release::Release;
use super::survey::Survey;
use super::suspects::Suspect;
use super::unexamined::Use;
use crate::checks::scene::latest_lines;
use crate::checks::{Scene, calls, caution, network_errors, replaceable};
use crate::plan::redact::names_a_secret;
use crate::systems::kubernetes::kinds::SERVICE;
use crate::systems::kubernetes::{Json, Object, intent, pod, stage};
use crate::words::{pattern, sample};

/// Each is a sentence without its full stop, since it is also the finding's evidence.
pub fn of<'a>(
    scene: &Scene<'a>,
    survey: &Survey<'_, 'a>,
    release: Option<&Result<Release, &str>>,
    against: &[&Suspect],
    options: &Options,
) -> Vec<String> {
    let mut doubts = may_be_the_good_ones(survey, release, against);
    doubts.extend(fails_with_the_current_value(scene, survey));
    doubts.extend(untried(scene, survey, options));
    doubts.extend(comes_along(scene, survey, options));
    doubts.extend(may_be_starting(scene, survey));
    doubts.extend(of_another_stage(scene, survey));
    doubts.extend(leads_to_a_copy(survey));
    doubts.extend(leads_to_a_parked_service(scene, survey));
    doubts.extend(another_input_is_untried(survey));
    doubts.extend(does_something_else(scene, survey));
    doubts
}

/// Whether a Pod that is Ready says in its log that it lacks one of the variables, and may not get by without it.
pub fn complains<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> bool {
    let lacks = pattern!("(?i)missing|empty|not set|unset|undefined|not defined|required");
    let gets_by = pattern!(r"(?i)\b(disabled|disabling|defaults?|defaulting|turned off)\b");
    let names_one = |line: &str| {
        let mut names = survey.differences().map(|(_, difference)| difference.name.as_str());
        names.any(|name| line.contains(name) && !only_reports(name))
            && !network_errors::does_without(line)
            && !gets_by.is_match(line)
    };
    let line = scene
        .view
        .optionally(|| scene.lately_logged(survey.case, |line| lacks.is_match(line) && names_one(line)));
    line.is_some()
}

/// Why the Pods that disagree may be the good ones, and the configuration the thing that is wrong.
fn may_be_the_good_ones(
    survey: &Survey,
    release: Option<&Result<Release, &str>>,
    against: &[&Suspect],
) -> Vec<String> {
    let mut doubts = Vec::new();
    match release {
        Some(Ok(release)) => {
            let departures: BTreeSet<String> =
                survey.differences().filter_map(|(_, difference)| release.doubt(difference)).collect();
            doubts.extend(departures);
        }
        Some(Err(name)) => doubts.push(format!("The history of Helm release {name} could not be read")),
        None => {}
    }
    let working = ready_with_another_value(survey);
    if !working.is_empty() {
        doubts.push(format!("Ready with another value, which may be the right one: {}", sample(working)));
    }
    for suspect in against {
        doubts.extend(suspect.proofs.first().map(|(_, line)| line.clone()));
        doubts.extend(suspect.doubts.first().cloned());
    }
    doubts
}

/// A Pod with no probe is Ready whatever it is given, so its log has to say whether the current value works.
fn fails_with_the_current_value<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> Option<String> {
    let view = scene.view;
    if view.is_scan() || !survey.victims.iter().any(|victim| pod::is_ready(victim)) {
        return None;
    }
    let current = survey
        .case
        .workload
        .active_pods()
        .filter(|pod| !survey.is_victim(pod))
        .max_by_key(|pod| pod.created())?;
    let reads = view.track();
    let mut is_troubled = false;
    for line in
        latest_lines(view, current, current.at("spec")).filter(|line| network_errors::is_any_error(line))
    {
        let is_named = |(_, difference): &(_, &Difference)| {
            line.contains(&difference.name)
                || (difference.configured.len() > 5 && line.contains(&difference.configured))
        };
        // The line itself may have the value in it.
        if let Some((_, difference)) = survey.differences().find(is_named) {
            return Some(format!(
                "{current} has the current {}, and logs an error about it",
                difference.name
            ));
        }
        if network_errors::is_failure(line) || pattern!(r"(?i)\b(error|fatal|panic)\b").is_match(line) {
            is_troubled = true;
        }
    }
    // An error that the stale Pods log too is not the current value's doing.
    let logs_errors =
        |victim: &&Object| latest_lines(view, victim, victim.at("spec")).any(network_errors::is_any_error);
    if is_troubled && !survey.victims.iter().any(logs_errors) {
        return Some(format!("{current} has the current values, and logs errors that the others do not"));
    }
    (!reads.unanswered().is_empty())
        .then(|| format!("The log of {current}, which has the current values, could not be read"))
}

/// A Pod that is not Ready, and has never failed, may be loading its data. A new one would start over.
fn may_be_starting<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> Option<String> {
    for (pod, difference) in survey.differences() {
        if pod::is_ready(pod) || !survey.is_victim(pod) || pod::last_restart(pod).is_some() {
            continue;
        }
        if difference.is_blank() && !may_do_without(scene, survey, pod, difference) {
            continue;
        }
        let is_explained = |line: &str| {
            let mut own = survey.differences().filter(|(other, _)| other.uid() == pod.uid());
            own.any(|(_, difference)| {
                (network_errors::is_any_error(line) && is_about(line, difference))
                    || (difference.is_blank() && line.contains(&difference.name))
            })
        };
        if !latest_lines(scene.view, pod, pod.at("spec")).any(is_explained) {
            let name = &difference.name;
            return Some(format!(
                "{pod} logs no error about its {name}, so that may not be why it is not Ready"
            ));
        }
    }
    None
}

/// A variable that is unset explains a Pod that is not Ready, unless something about the two says otherwise.
fn may_do_without<'a>(
    scene: &Scene<'a>,
    survey: &Survey<'_, 'a>,
    pod: &'a Object,
    difference: &Difference,
) -> bool {
    let is_busy = || {
        let last = latest_lines(scene.view, pod, pod.at("spec")).next();
        last.is_some_and(|line| !network_errors::is_any_error(line))
    };
    only_reports(&difference.name)
        || !caution::kept_in_the_pod(pod.at("spec")).is_empty()
        || (has_the_rest_of_its_source(survey, pod, difference) && is_busy())
}

fn only_reports(variable: &str) -> bool {
    pattern!("^(OTEL|DD|SENTRY|JAEGER|STATSD|NEW_RELIC|LOG|METRICS|TRAC(E|ING)|TELEMETRY|ANALYTICS)_")
        .is_match(variable)
}

/// Whether an error has the setting's name or its value, or is of the kind that a wrong address or login gives.
fn is_about(error: &str, difference: &Difference) -> bool {
    let lowered = error.to_lowercase();
    let name = difference.name.to_lowercase();
    let is_named = lowered.contains(name.rsplit('/').next().unwrap_or(&name))
        || difference.running.is_some_and(|value| value.len() > 5 && error.contains(value));
    let leads_somewhere = difference.is_file()
        || names_a_secret(&difference.name)
        || pattern!("host|addr|url|uri|dsn|port|server|endpoint|broker|user|login|key|cert").is_match(&name);
    let is_turned_away = network_errors::is_failure(error)
        || pattern!(r"auth|password|credential|token|denied|refused|forbidden|certificate|x509")
            .is_match(&lowered)
        || network_errors::has_status(error, &["401", "403"]);
    is_named || (leads_somewhere && is_turned_away)
}

/// A manifest may have been applied to the wrong namespace.
fn of_another_stage<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> Option<String> {
    let own = LazyCell::new(|| stage::around(scene.view, survey.case.workload.top));
    let is_tried = survey.agreeing().into_iter().any(pod::is_ready);
    let (_, difference) = survey.differences().find(|(_, difference)| {
        let of_source = difference.source.and_then(|(source, _)| stage::of(source));
        // Once a Pod has worked with the value, only a plain contradiction counts.
        if is_tried {
            return of_source.is_some() && own.is_some() && stage::differ(*own, of_source);
        }
        let of_value = stage::named_in(&difference.configured).filter(|_| !difference.is_file());
        [of_source, of_value].into_iter().any(|named| named.is_some() && stage::differ(*own, named))
    })?;
    Some(format!("The current {} seems to be for another environment", difference.name))
}

/// What is written to a restored copy, or to a server that was left behind, is lost with it.
fn leads_to_a_copy(survey: &Survey) -> Option<String> {
    if survey.agreeing().into_iter().any(pod::is_ready) {
        return None;
    }
    let of_a_copy =
        pattern!(r"\b(restored?|pitr|clone|copy|snapshot|backup|bak|old|legacy|tmp|temp|scratch|drill)\b");
    for (_, Difference { name, configured, .. }) in survey.differences() {
        for host in calls::hosts_in_variable(name, configured) {
            let word = of_a_copy.find(&host).map(|word| word.as_str());
            if let Some(word) = word.filter(|word| !name.to_lowercase().contains(word)) {
                return Some(format!("By the word {word} in its host, the current {name} leads to a copy"));
            }
        }
    }
    None
}

/// A value that no Pod has worked with may lead to a Service that is not to be called.
fn leads_to_a_parked_service<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> Option<String> {
    if scene.view.is_scan() || survey.agreeing().into_iter().any(pod::is_ready) {
        return None;
    }
    let reads = scene.view.track();
    for service in scene.view.if_recorded(|| scene.list(SERVICE)).unwrap_or_default() {
        let Some(doubt) = intent::against_a_call(service) else { continue };
        for (_, difference) in survey.differences() {
            if network_errors::names_any(&difference.configured, &[service.name()]) {
                return Some(format!(
                    "The current {} leads to {service}. {}",
                    difference.name,
                    doubt.trim_end_matches('.')
                ));
            }
        }
    }
    (!reads.unanswered().is_empty())
        .then(|| "The Services that the current values may lead to could not be read".into())
}

/// A key that was added after Pods that work had started may be for another reader, or for the next release.
fn untried<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>, options: &Options) -> Option<String> {
    let is_asked_for = options.delete_blocked || !options.focus.names.is_empty();
    let is_tried = survey.agreeing().into_iter().any(pod::is_ready);
    let is_missed = LazyCell::new(|| complains(scene, survey));
    let is_a_switch = pattern!("(?i)^(true|false|on|off|yes|no|enabled|disabled|0|1)$");
    let may_discard = pattern!(
        r"(^|_)(RETENTION|RETAIN|KEEP|TTL|MAX_AGE|EXPIR\w*|PURGE|PRUNE|DELETE|CLEANUP|DROP|RESET)(_|$)"
    );
    let is_a_placeholder =
        pattern!(r"(?i)change.?me|replace.?me|placeholder|\b(todo|tbd|fixme|xxx+)\b|^<.*>$|\$\{|\{\{");
    for (pod, difference) in survey.differences().filter(|(pod, _)| pod::is_ready(pod)) {
        let Difference { name, configured, .. } = difference;
        if is_a_placeholder.is_match(configured) {
            return Some(format!("{name} looks like a placeholder"));
        }
        let is_no_plain_setting = is_a_switch.is_match(configured) || may_discard.is_match(name);
        if is_no_plain_setting && difference.is_blank() && !is_tried && !is_asked_for {
            return Some(format!("No Pod has worked with {name}, which may change what they do or keep"));
        }
        if !difference.is_blank() || is_asked_for || *is_missed {
            continue;
        }
        if !is_tried {
            return Some(format!("{pod} works without {name}, and no Pod has worked with it"));
        }
        if is_a_switch.is_match(configured) || has_the_rest_of_its_source(survey, pod, difference) {
            return Some(format!("{pod} works without {name}, which may change what it does"));
        }
    }
    None
}

/// A Pod that lacks one variable gets all that it lacks. Any that is no address or login may change what it does.
fn comes_along<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>, options: &Options) -> Option<String> {
    let is_tried = survey.agreeing().into_iter().any(pod::is_ready);
    let mut names: BTreeSet<&str> =
        survey.differences().map(|(_, difference)| difference.name.as_str()).collect();
    // A Pod that runs and could not be entered may lack any. One that keeps crashing gets them all at each start.
    let is_unentered =
        |(pod, verdict): &(&Object, Verdict)| matches!(verdict, Verdict::Logged(_)) && !pod::in_back_off(pod);
    if survey.verdicts.iter().any(is_unentered) {
        let variables = survey.template.iter().flat_map(|configured| &configured.variables);
        names.extend(
            variables.filter(|(_, variable)| variable.source.is_some()).map(|(name, _)| name.as_str()),
        );
    }
    if is_tried || names.len() < 2 || !options.focus.names.is_empty() || scene.view.is_scan() {
        return None;
    }
    let is_missed = |name: &str| {
        scene.view.optionally(|| scene.complaint(survey.case, |line| line.contains(name))).is_some()
    };
    let name = names.into_iter().find(|name| !replaceable::is_for_serving(name) && !is_missed(name))?;
    Some(format!("No Pod has worked with the current {name}, and none logs that it needs it"))
}

/// A new Pod also gets the files that have changed under one that works, such as the script that starts it.
fn another_input_is_untried(survey: &Survey) -> Option<String> {
    let variables = survey.template.iter().flat_map(|configured| &configured.variables);
    let compared: BTreeSet<(&str, &str)> = variables
        .filter_map(|(_, variable)| variable.source)
        .chain(survey.differences().filter_map(|(_, difference)| difference.source))
        .map(|(source, key)| (source.uid(), key))
        .collect();
    let is_tried = |source: &Object| {
        let has_old_content = |pod: &Object| {
            survey
                .unexamined
                .iter()
                .any(|each| each.pod.uid() == pod.uid() && each.source.uid() == source.uid())
        };
        survey.case.workload.active_pods().any(|pod| pod::is_ready(pod) && !has_old_content(pod))
    };
    for Use { pod, source, keys, .. } in &survey.unexamined {
        // A certificate is renewed all the time.
        let may_matter =
            pod::is_ready(pod) && survey.is_victim(pod) && source.text("type") != "kubernetes.io/tls";
        let is_compared = !keys.is_empty() && keys.iter().all(|key| compared.contains(&(source.uid(), *key)));
        if may_matter && !is_compared && !is_tried(source) {
            return Some(format!(
                "Files from {source} may have changed too, and no Pod has started with them"
            ));
        }
    }
    None
}

/// A Ready Pod may have found a way to do without, such as a local file. Or people may have had to unlock it.
/// So each line of its log has to be a request, about what it lacks, or like one of a Pod that is in order.
fn does_something_else<'a>(scene: &Scene<'a>, survey: &Survey<'_, 'a>) -> Option<String> {
    if scene.view.is_scan() {
        return None;
    }
    let pod = survey.victims.iter().find(|pod| pod::is_ready(pod))?;
    let reads = scene.view.track();
    let shape = |line: &str| pattern!(r"\S*[0-9]\S*").replace_all(line, "").into_owned();
    let mut usual = BTreeSet::new();
    let current = survey.agreeing().into_iter().find(|pod| pod::is_ready(pod));
    if let Some(current) = current {
        usual.extend(latest_lines(scene.view, current, current.at("spec")).map(shape));
    }
    let is_explained = |line: &str| {
        replaceable::tells_of_serving(line)
            || survey.differences().any(|(_, difference)| line.contains(&difference.name))
            || usual.contains(&shape(line))
            || (current.is_some() && network_errors::is_any_error(line))
    };
    let is_plain = latest_lines(scene.view, pod, pod.at("spec")).all(is_explained);
    (!is_plain || !reads.unanswered().is_empty())
        .then(|| format!("By its log, {pod} may be doing something that a new Pod would not go on with"))
}

/// Then the source was there when the Pod started, and the key is a later change that has yet to be rolled out.
fn has_the_rest_of_its_source(survey: &Survey, pod: &Object, difference: &Difference) -> bool {
    let Some((source, _)) = difference.source else { return false };
    let is_lacked =
        |name: &str| survey.differences().any(|(own, other)| own.uid() == pod.uid() && other.name == name);
    let mut variables = survey.template.iter().flat_map(|configured| &configured.variables);
    variables.any(|(name, variable)| {
        variable.source.is_some_and(|(other, _)| other.uid() == source.uid())
            && !variable.value.is_empty()
            && !is_lacked(name)
    })
}

fn ready_with_another_value<'a>(survey: &Survey<'_, 'a>) -> BTreeSet<&'a str> {
    let working =
        survey.differences().filter(|(pod, difference)| pod::is_ready(pod) && !difference.is_blank());
    working.map(|(pod, _)| pod.name()).collect()
}
