//! The values that running containers still have from a Secret that has changed since they started.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::systems::Answer;
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::{Cluster, Json, Object, env, exec};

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
