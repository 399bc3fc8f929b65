//! The values that running containers still have from a Secret that has changed since they started.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value, json};

use crate::systems::Answer;
use crate::systems::kubernetes::kinds::SECRET;
use crate::systems::kubernetes::{Cluster, Json, Object, env, exec};

/// Each such Secret as the Pod has it. An error names a Secret whose earlier values could not be read.
pub async fn secrets_of(cluster: &Cluster, pod: &Object, secrets: &[Object]) -> Result<Vec<Object>, String> {
    let mut earlier = Vec::new();
    for (container, status) in env::lasting_containers(pod) {
        let Some(started) = status.time("state.running.startedAt") else { continue };
        for secret in secrets {
            if secret.namespace() != pod.namespace() || secret.last_written() <= Some(started) {
                continue;
            }
            let variables = variables_from(secret, container);
            if variables.is_empty() {
                continue;
            }
            let names: Vec<String> = variables.iter().map(|(name, _)| name.clone()).collect();
            let answer = exec::environment(cluster, &pod.address(), container.text("name"), &names).await;
            let Ok(Answer::Environment(running)) = answer else { return Err(secret.to_string()) };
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
