//! Which Secrets were in which logs, and from when to when.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;

use crate::checks::Scene;
use crate::plan::{Exhibit, ObjectRef, Plan};
use crate::systems::kubernetes::leaks::Sighting;
use crate::words::{age, count, sample};

pub fn time(at: Timestamp) -> String {
    at.strftime("%FT%TZ").to_string()
}

/// "key token of Secret login"
fn entry(holder: &ObjectRef, key: &str) -> String {
    let what = if holder.kind == "Pod" { "variable" } else { "key" };
    format!("{what} {key} of {holder}")
}

pub fn name(sighting: &Sighting) -> String {
    match &sighting.secret {
        Some((holder, key)) => entry(holder, key),
        None if !sighting.encoded => "a token, a login or a private key".to_owned(),
        None => "base64 that spells a credential".to_owned(),
    }
}

/// A line for each secret in a workload's logs.
pub fn evidence(sightings: &[&Sighting]) -> Vec<String> {
    let mut by_name = BTreeMap::<String, Vec<&Sighting>>::new();
    sightings.iter().for_each(|it| by_name.entry(name(it)).or_default().push(it));
    let line = |(name, all): (String, Vec<&Sighting>)| {
        let form = if all[0].secret.is_some() && all.iter().all(|sighting| sighting.encoded) {
            ", encoded or in part"
        } else {
            ""
        };
        let pods: BTreeSet<&str> = all.iter().map(|it| it.pod.as_str()).collect();
        let containers: BTreeSet<&str> = all.iter().map(|it| it.container.as_str()).collect();
        let lines = count(all.iter().map(|it| it.lines).sum(), "line");
        format!("{name}{form}, on {lines} in {}, from container {}", sample(pods), sample(containers))
    };
    by_name.into_iter().map(line).collect()
}

/// Lists what to rotate. `cause` is when the faulty value was last written, at the earliest.
pub fn report(
    scene: &Scene,
    plan: &mut Plan,
    sightings: &[Sighting],
    cause: Option<Timestamp>,
) -> Vec<String> {
    let mut by_secret = BTreeMap::<&(ObjectRef, String), Vec<&Sighting>>::new();
    sightings
        .iter()
        .for_each(|it| it.secret.iter().for_each(|secret| by_secret.entry(secret).or_default().push(it)));
    plan.details.insert("rotate".into(), json!([]));
    let (mut lines, mut names) = (Vec::new(), Vec::new());
    for ((secret, key), all) in by_secret {
        let (first, last) =
            (all.iter().filter_map(|it| it.first).min(), all.iter().filter_map(|it| it.last).max());
        let name = format!("{} in {}", entry(secret, key), secret.namespace.as_deref().unwrap_or_default());
        lines.push(match first.zip(last) {
            Some((first, last)) => format!("{name}: logged from {} to {}", time(first), time(last)),
            None => name.clone(),
        });
        plan.detail("rotate", json!({"object": secret, "key": key, "first_seen": first, "last_seen": last}));
        names.push(name);
    }
    let known = sightings.iter().filter(|it| it.secret.is_some());
    let first = known.clone().filter_map(|it| it.first).min();
    if let Some(start) = first.into_iter().chain(cause.filter(|_| first.is_some())).min() {
        let how = if Some(start) == first {
            "the first line that was read with it"
        } else {
            "when the faulty value was last written"
        };
        lines.push(format!("Exposed for at least {}: since {}, {how}. Earlier Pods and rotated logs are only in your log store.", age(scene.view.since(start)), time(start)));
        plan.details
            .insert("exposure".into(), json!({"from": start, "to": known.filter_map(|it| it.last).max()}));
    }
    if !lines.is_empty() {
        plan.exhibits.push(Exhibit::Notes { title: "To rotate, once the leak has stopped".into(), lines });
    }
    names
}
