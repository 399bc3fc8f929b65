//! The values that running containers still have from a Secret that has changed since they started.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::systems::Answer;
use crate::systems::harmless::keys_in;
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::{Cluster, Json, Object, env, exec, references};

/// Each such Secret as the Pod has it. An error names a Secret whose earlier values could not be read.
pub async fn secrets_of(cluster: &Cluster, pod: &Object, secrets: &[Object]) -> Result<Vec<Object>, String> {
    let mut earlier = Vec::new();
    for (container, status) in env::lasting_containers(pod) {
        let Some(started) = status.time("state.running.startedAt") else { continue };
        let mut changed = Vec::new();
        for secret in secrets.iter().filter(|secret| secret.namespace() == pod.namespace()) {
            let variables = variables_from(secret, container);
            if !variables.is_empty() && may_have_changed(secret, started) {
                changed.push((secret, variables));
            }
        }
        let Some((first, _)) = changed.first() else { continue };
        let names: Vec<String> =
            changed.iter().flat_map(|(_, variables)| variables).map(|(name, _)| name.clone()).collect();
        let answer = exec::environment(cluster, &pod.address(), container.text("name"), &names).await;
        let Ok(Answer::Environment(running)) = answer else { return Err(first.to_string()) };
        for (secret, variables) in changed {
            let current = secret.data();
            let mut data = Map::new();
            for (name, key) in variables {
                if running.differs(&name, current.get(key).map_or("", String::as_str)) {
                    data.insert(key.to_owned(), STANDARD.encode(running.get(&name)).into());
                }
            }
            earlier.push(Object::new(SECRET, json!({"metadata": secret["metadata"], "data": data})));
        }
    }
    Ok(earlier)
}

/// A mounted Secret that has changed since the log had a word like a key. The kubelet has replaced the file, so nothing
/// can tell whether that was its value.
pub fn maybe_logged<'a>(pod: &Object, secrets: &[&'a Object], log: &str) -> Option<&'a Object> {
    let mut mounted = references::of(pod.at("spec"));
    mounted.retain(|used| used.kind == SECRET && used.pointer.starts_with("/volumes/"));
    for secret in
        secrets.iter().filter(|secret| secret.kind == SECRET && secret.namespace() == pod.namespace())
    {
        // A certificate is renewed all the time, and its key is known by its form.
        if secret.text("type") == "kubernetes.io/tls" || mounted.iter().all(|used| used.name != secret.name())
        {
            continue;
        }
        let written = secret.last_written().filter(|written| Some(*written) > secret.created());
        let is_earlier =
            |(time, _): &(&str, &str)| time.parse::<Timestamp>().is_ok_and(|time| Some(time) < written);
        let mut lines = log.lines().filter_map(|line| line.split_once(' ')).take_while(is_earlier);
        if lines.any(|(_, line)| !keys_in(line).is_empty()) {
            return Some(secret);
        }
    }
    None
}

/// Times are in whole seconds. In the container's first, a Secret may have been changed, or only just been created.
fn may_have_changed(secret: &Object, started: Timestamp) -> bool {
    let written = secret.last_written();
    written > Some(started) || (written == Some(started) && written > secret.created())
}

/// The name of each variable that the container takes from the Secret, with its key.
fn variables_from<'a>(secret: &'a Object, container: &'a Value) -> Vec<(String, &'a str)> {
    let mut variables = Vec::new();
    for source in container.items("envFrom") {
        if source.text("secretRef.name") == secret.name() {
            let keys = secret.map("data").into_keys();
            variables.extend(keys.map(|key| (format!("{}{key}", source.text("prefix")), key)));
        }
    }
    for variable in container.items("env") {
        variables.retain(|(name, _)| variable["name"] != *name);
        let reference = variable.at("valueFrom.secretKeyRef");
        if reference.text("name") == secret.name() {
            variables.push((variable.text("name").to_owned(), reference.text("key")));
        }
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systems::kubernetes::kinds::POD;

    #[test]
    fn a_key_that_was_logged_before_a_mounted_secret_changed_may_have_been_its_value() {
        let times = [json!({"time": "2026-06-01T11:30:00Z"})];
        let metadata =
            json!({"name": "hmac", "creationTimestamp": "2026-06-01T10:00:00Z", "managedFields": times});
        let secret = Object::new(SECRET, json!({"metadata": metadata}));
        let volumes = [json!({"name": "keys", "secret": {"secretName": "hmac"}})];
        let pod = Object::new(POD, json!({"spec": {"volumes": volumes}}));
        for (log, expected) in [
            ("2026-06-01T11:00:00Z loaded 9f2c4e7a1b8d3f60c5a9e2d74b18f0c3", true),
            ("2026-06-01T11:40:00Z loaded 9f2c4e7a1b8d3f60c5a9e2d74b18f0c3", false),
            ("2026-06-01T11:00:00Z loaded its keys", false),
        ] {
            assert_eq!(maybe_logged(&pod, &[&secret], log).is_some(), expected, "{log}");
        }
    }

    #[test]
    fn a_write_in_the_second_of_the_start_counts_unless_it_made_the_secret() {
        let at = |second: u8| format!("2026-06-01T11:30:0{second}Z");
        for (created, written, expected) in
            [(1, 1, false), (1, 4, false), (1, 5, true), (5, 5, false), (6, 6, true)]
        {
            let metadata =
                json!({"creationTimestamp": at(created), "managedFields": [{"time": at(written)}]});
            let secret = Object::new(SECRET, json!({"metadata": metadata}));
            assert_eq!(may_have_changed(&secret, at(5).parse().unwrap()), expected, "{created} {written}");
        }
    }
}
