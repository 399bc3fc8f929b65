//! How much of each field of an object is harmless.

use serde_json::Value;

use super::Keep;
use crate::plan::redact::{groups_secrets, holds_a_secret, names_a_secret, passwords_by_place};
use crate::systems::kubernetes::{Json, kinds};
use crate::words::{join, pattern};

/// A string or a number in an object.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub value: &'a Value,
    /// What names it: its key, its variable or the flag before it.
    pub key: &'a str,
    /// The key of the map or list that it is in.
    pub within: &'a str,
    pub keep: Keep,
}

type Visit<'v, 'a> = &'v mut dyn FnMut(Field<'a>) -> Option<Value>;

/// Shows each field to `visit`, but for a Secret's data. If that replaces any, gives the new object.
pub fn rewrite<'a>(object: &'a Value, visit: Visit<'_, 'a>) -> Option<Value> {
    let kind = object.text("kind");
    let usual = usual_for(object);
    let mut rewritten = None;
    for (key, value) in object.as_object()? {
        let keep = match (kind, key.as_str()) {
            ("Secret", "data" | "stringData") => continue,
            ("ConfigMap" | "ControllerRevision", "data") => Keep::Settings,
            (_, "binaryData") => Keep::Nothing,
            (_, "apiVersion" | "kind" | "metadata") => Keep::All,
            _ => narrowed(usual, key, value),
        };
        if let Some(new) = walk(Field { value, key, within: "", keep }, visit) {
            rewritten.get_or_insert_with(|| object.clone())[key] = new;
        }
    }
    rewritten
}

/// Only the kinds whose schema is known have fields that are harmless for what they are.
fn usual_for(object: &Value) -> Keep {
    let kind = kinds::guess(object.text("apiVersion"), object.text("kind"));
    let group = kind.group();
    if object.text("kind").is_empty() {
        // The checks read a Compose file too.
        if object.has("services") { Keep::Words } else { Keep::Settings }
    } else if group == "argoproj.io" || group.ends_with(".fluxcd.io") || group.starts_with("gateway.") {
        Keep::Words
    } else if kind.is_built_in() || group.starts_with("karpenter.") {
        Keep::All
    } else {
        Keep::Settings
    }
}

/// What holds for `value`, which stands under `key` in something for which `outer` holds.
fn narrowed(outer: Keep, key: &str, value: &Value) -> Keep {
    match (outer, key) {
        (_, "annotations") if outer != Keep::Nothing => Keep::Settings,
        // The fields of built-in kinds that take anything.
        (Keep::All, "parameters" | "volumeAttributes" | "mountOptions" | "userData") => Keep::Settings,
        (Keep::All, "options") if value.is_object() => Keep::Settings,
        (Keep::All, "command" | "args" | "httpGet" | "url" | "repository") => Keep::Words,
        (Keep::All, _) => Keep::All,
        // These point to a secret, and are none.
        (Keep::Nothing, "name" | "namespace" | "kind" | "key" | "secretName") => Keep::Settings,
        (Keep::Nothing, _) => Keep::Nothing,
        _ if groups_secrets(key) || holds_a_secret(key) => Keep::Nothing,
        // A Pod's template is the same in any kind.
        (_, "template") if value["spec"]["containers"].is_array() => Keep::All,
        (_, "command" | "args") if value.is_array() => Keep::Words,
        (_, "selector" | "matchLabels" | "matchExpressions" | "labels") if !value.is_string() => Keep::Words,
        (
            Keep::Words,
            "value" | "values" | "valuesObject" | "substitute" | "environment" | "data" | "patch",
        ) => Keep::Settings,
        _ => outer,
    }
}

fn walk<'a>(field: Field<'a>, visit: Visit<'_, 'a>) -> Option<Value> {
    let mut rewritten = None;
    match field.value {
        Value::String(_) | Value::Number(_) => return visit(field),
        Value::Array(items) => {
            let mut before = "";
            let mut follows_a_login = false;
            let passwords =
                if ["command", "args"].contains(&field.key) { passwords_among(items) } else { Vec::new() };
            for (at, value) in items.iter().enumerate() {
                let mut item = Field { value, within: field.key, ..field };
                if let (Some(word), "command" | "args", Keep::Words) = (value.as_str(), field.key, field.keep)
                {
                    (item.key, item.keep) = argument(before, word);
                    // After a subcommand such as `add_user`, a password needs no flag.
                    if follows_a_login
                        && item.keep == Keep::Words
                        && !word.starts_with('-')
                        && !word.contains(' ')
                    {
                        item.keep = Keep::Settings;
                    }
                    if passwords.contains(&at) {
                        item.keep = Keep::Nothing;
                    }
                    follows_a_login |= pattern!("^([a-z]+[_-]?)?(user|login|passw(or)?d)$").is_match(word);
                    before = word;
                }
                if let Some(new) = walk(item, visit) {
                    rewritten.get_or_insert_with(|| field.value.clone())[at] = new;
                }
            }
        }
        Value::Object(entries) => {
            for (key, value) in entries.iter().filter(|(key, _)| *key != "managedFields") {
                if let Some(new) = walk(entry(field, key, value), visit) {
                    rewritten.get_or_insert_with(|| field.value.clone())[key] = new;
                }
            }
        }
        Value::Null | Value::Bool(_) => {}
    }
    rewritten
}

fn entry<'a>(map: Field<'a>, key: &'a str, value: &'a Value) -> Field<'a> {
    let field = Field { value, key, within: map.key, keep: map.keep };
    let setting = |name: &str| if holds_a_secret(name) { Keep::Nothing } else { Keep::Settings };
    // A variable, a header or a parameter goes by the name beside it.
    let is_pair = key == "value" && (map.keep != Keep::All || ["env", "httpHeaders"].contains(&map.key));
    match map.value.opt("name") {
        // No check reads a header but this one, whatever its name ends in.
        Some(name) if is_pair && map.key == "httpHeaders" && !name.eq_ignore_ascii_case("host") => {
            Field { key: "", keep: setting(name), ..field }
        }
        Some(name) if is_pair && map.keep != Keep::Nothing => {
            Field { key: name, keep: setting(name), ..field }
        }
        _ if map.key == "binaryData" => field,
        // An ingress controller is given the name of a Secret this way.
        _ if map.key == "annotations"
            && key.contains("ingress.kubernetes.io/")
            && key.ends_with("-secret") =>
        {
            Field { key: "name", keep: Keep::Words, ..field }
        }
        _ if ["annotations", "data"].contains(&map.key)
            && map.keep == Keep::Settings
            && value.is_string() =>
        {
            Field { keep: setting(key), ..field }
        }
        // A route's path may be all that it takes to call a hook.
        _ if map.key == "paths" && key == "path" && map.keep == Keep::All => {
            Field { keep: Keep::Words, ..field }
        }
        // A controller's words, as in an event.
        _ if map.key == "conditions" && ["message", "reason", "type", "status"].contains(&key) => {
            Field { keep: Keep::All, ..field }
        }
        _ => Field { keep: narrowed(map.keep, key, value), ..field },
    }
}

/// The arguments that hold a password by their place in the whole command line, which none shows by itself.
fn passwords_among(arguments: &[Value]) -> Vec<usize> {
    let words: Vec<&str> = arguments.iter().map(|word| word.as_str().unwrap_or_default()).collect();
    let line = join(words.iter().filter(|word| !word.contains(char::is_whitespace)), " ");
    let by_place: Vec<&str> = passwords_by_place(&line).filter(|password| password.len() > 3).collect();
    // The program may be in another list, or in the image.
    let names_a_user = words.iter().any(|word| pattern!("^(-u|--user)").is_match(word));
    let mut places = Vec::new();
    for (at, word) in words.iter().enumerate().filter(|(_, word)| !word.contains(['$', ' ', '\n'])) {
        let is_attached = names_a_user && pattern!(r"^-p[^=]{6,}$").is_match(word);
        let is_a_login = at > 0 && ["-u", "--user"].contains(&words[at - 1]) && word.contains(':');
        // The redactor finds a password that an argument shows by itself, and leaves the rest readable.
        let is_placed = passwords_by_place(word).next().is_none()
            && by_place.iter().any(|password| word.ends_with(password));
        if is_attached || is_a_login || is_placed {
            places.push(at);
        }
    }
    places
}

/// A flag's value is a setting. The rest of a command line is code, as is a script that is passed whole.
fn argument<'a>(before: &'a str, word: &str) -> (&'a str, Keep) {
    let is_flag = pattern!(r"^--?[A-Za-z][\w.-]*$").is_match(before);
    if word.starts_with('-') {
        ("", Keep::Settings)
    } else if is_flag && names_a_secret(before) && !word.starts_with('$') {
        (before, Keep::Nothing)
    } else if is_flag
        && !word.contains(char::is_whitespace)
        && !pattern!("^-[^akptPw]$|^-[a-z]{1,2}c$").is_match(before)
    {
        (before, Keep::Settings)
    } else {
        ("", Keep::Words)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_routes_path_is_not_kept_whole() {
        let rules = [json!({"http": {"paths": [{"path": "/hook/4be1c09d7a3f48e2", "pathType": "Exact"}]}})];
        let ingress =
            json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "spec": {"rules": rules}});
        let mut narrowed = Vec::new();
        rewrite(&ingress, &mut |field| {
            if field.keep != Keep::All {
                narrowed.push(field.key);
            }
            None
        });
        assert_eq!(narrowed, ["path"]);
    }

    #[test]
    fn the_words_after_a_subcommand_for_logins_are_settings() {
        let command = ["brokerctl", "add_user", "app", "otter-ridge"];
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"command": command}]}});
        let mut settings = Vec::new();
        rewrite(&pod, &mut |field| {
            if field.keep == Keep::Settings {
                settings.extend(field.value.as_str());
            }
            None
        });
        assert_eq!(settings, ["app", "otter-ridge"]);
    }
}
