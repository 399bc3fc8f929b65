//! The values that a check reads, and that a capture therefore keeps where they are plain words.

use std::collections::BTreeSet;

use serde_json::Value;

use super::arguments::possible_passwords;
use super::logs::arguments_in;
use super::{Field, Keep, rewrite, unknown_parts};
use crate::site::Site;
use crate::systems::destructive::{is_destructive, replays_a_stream};
use crate::systems::kubernetes::conditions::{is_a_failed_outcome, is_a_reason};
use crate::systems::kubernetes::kinds::CONFIG_MAP;
use crate::systems::kubernetes::{Json, Object, container, intent, references, stage};
use crate::systems::{Answer, Request, Snapshot};
use crate::words::{is_plain, pattern};

pub fn names_a_host(key: &str) -> bool {
    pattern!("(?i)(host(name)?|addr(ess(es)?)?|server|endpoint|broker|upstream)s?$").is_match(key)
}

/// Whether checks read what a variable, a flag or a key of this name is set to, in any object or file.
pub fn is_read(key: &str) -> bool {
    let what = pattern!(
        r"(?xi) (url|uri|port|name|namespace|service|target|db|database|user|schema|table
        |queue|exchange|routing.?key|source|destination|path|dir|file|policy|strategy|mode|role
        |kind|apiversion|group|type|status|state|phase|health|reason|schedule|owner|holder|finalizer|image|medium)s?$"
    );
    names_a_host(key) || what.is_match(key)
}

/// The annotations of Kubernetes itself, of the tools that the checks know, and of this program.
pub fn is_read_annotation(key: &str) -> bool {
    let own = pattern!(
        r"(^|\.)(kubernetes\.io|k8s\.io|helm\.sh|argoproj\.io|fluxcd\.io|karpenter\.sh|cert-manager\.io|triage)/"
    );
    // An ingress controller takes whole pieces of its configuration this way.
    own.is_match(key) && !key.contains("ingress.")
}

/// Whether a ConfigMap's entry is code, by its name or by its text.
pub fn is_script(key: &str, text: &str) -> bool {
    text.starts_with("#!")
        || pattern!(r"\.(sh|bash|sql|py|js|rb)$").is_match(key)
        || (!key.contains('.') && pattern!(r"\bpsql\s.*\s-[fc]\b").is_match(text))
}

pub struct Needed<'a> {
    site: &'a Site,
    /// What the capture has in the clear in any case: names, labels, and the plain words of logs and events.
    known: BTreeSet<&'a str>,
    /// The files that a command names.
    scripts: BTreeSet<&'a str>,
    /// The variables that a command calls or a mount names, and the keys of ConfigMaps that fill one that is read.
    keys: BTreeSet<&'a str>,
}

impl<'a> Needed<'a> {
    pub fn of(snapshot: &'a Snapshot, site: &'a Site) -> Self {
        let mut needed =
            Self { site, known: BTreeSet::new(), scripts: BTreeSet::new(), keys: BTreeSet::new() };
        needed.known.extend(snapshot.target.namespace.as_deref());
        for read in &snapshot.reads {
            match read {
                (Request::Get(at), _) => needed.known.extend([at.name.as_str()]),
                (Request::Log { .. }, Answer::Text(log)) => needed.hear_log(log),
                _ => {}
            }
        }
        for (_, object) in snapshot.objects() {
            needed.note_containers(object);
        }
        // A value that is kept in one place is kept in all, or it would no longer equal itself.
        for (_, object) in snapshot.objects() {
            rewrite(object, &mut |field| {
                let text = field.value.as_str()?;
                let keep = needed.keep(object, field);
                if field.key == "message" && keep == Keep::All {
                    needed.hear(text);
                } else if keep == Keep::Words && text.contains(char::is_whitespace) {
                    needed.note_calls(text);
                } else if needed.unknown_parts(text, field.key, keep).is_empty() {
                    needed.known.insert(text);
                }
                None
            });
        }
        needed
    }

    /// A password is no more harmless for a shell's having traced it.
    fn hear_log(&mut self, log: &'a str) {
        for line in log.lines() {
            let mut heard = 0;
            for argument in arguments_in(line) {
                self.hear(&line[heard..argument.start]);
                heard = argument.end;
            }
            self.hear(&line[heard..]);
        }
    }

    /// Checks match what a program says against what it is configured with.
    fn hear(&mut self, text: &'a str) {
        let words = text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
        for word in words.map(|word| word.trim_matches('.')) {
            if !self.known.contains(word) && is_plain(word) {
                self.known.insert(word);
            }
        }
    }

    fn note_containers(&mut self, object: &'a Object) {
        for each in container::all(references::spec(object)) {
            for argument in container::argv(each) {
                self.note_calls(argument);
                self.scripts.extend(argument.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)));
            }
            for mount in each.items("volumeMounts") {
                let parts = mount.text("subPathExpr").split("$(").skip(1);
                self.keys.extend(parts.filter_map(|part| part.split(')').next()));
            }
            for variable in each.items("env") {
                let name = variable.text("name");
                if is_read(name) || self.keys.contains(name) {
                    self.keys.extend(variable.opt("valueFrom.configMapKeyRef.key"));
                }
            }
        }
    }

    fn note_calls(&mut self, code: &'a str) {
        let called = pattern!(
            r#"(?:://|@|\s-[hdU] *|--host[ =]|\b(?:nc|ncat|nslookup|hosts|curl|wget)(?: +-\w+(?: +[0-9]+)?)* +)"?\$[{(]?(\w+)"#
        );
        self.keys.extend(called.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str())));
    }

    /// How much to keep of a field of this object.
    pub fn keep(&self, object: &Value, field: Field) -> Keep {
        if field.keep != Keep::Settings {
            return field.keep;
        }
        let text = field.value.as_str().unwrap_or_default();
        let is_needed = match field.within {
            "annotations" => self.reads_annotation(field.key, text),
            "data" if object["kind"] == "ConfigMap" => self.reads_entry(object, field.key, text),
            _ => false,
        };
        let is_called = self.keys.contains(field.key) && !text.contains(['/', ' ', '\n']);
        // A whole file may have passwords beside such a setting.
        let is_a_warning =
            !text.contains('\n') && text.len() < 100 && is_destructive(&format!("{}={text}", field.key));
        let is_a_warning = is_a_warning
            || stage::is_of_a_branch(field.key, text)
            || replays_a_stream(field.key, text)
            || is_a_failed_outcome(text);
        if is_needed || is_called || is_a_warning { Keep::Words } else { Keep::Settings }
    }

    fn reads_annotation(&self, key: &str, text: &str) -> bool {
        let Site { hook, pdb, canary, .. } = self.site;
        let alone = serde_json::json!({"metadata": {"annotations": {key: text}}});
        is_read_annotation(key)
            || intent::is_remark(text)
            || hook.annotations.iter().chain(&hook.delete_policy_annotations).any(|own| own == key)
            || pdb.owner.matches(key)
            || pdb.expiry.matches(key)
            || canary.mark(&Object::new(CONFIG_MAP, alone)).is_some()
    }

    fn reads_entry(&self, map: &Value, key: &str, text: &str) -> bool {
        let Site { lock, status, schema, .. } = self.site;
        let name = map.text("metadata.name");
        let bare = |key: &str| key.replace(['-', '_', '.'], "").to_lowercase();
        let mut lock_keys =
            [&lock.state_keys, &lock.time_keys, &lock.holder_keys, &lock.reason_keys].into_iter().flatten();
        let is_state = status.healthy.iter().chain(&status.unhealthy).any(|state| {
            text.trim_start().get(..state.len()).is_some_and(|start| start.eq_ignore_ascii_case(state))
        });
        let (before, after) = schema.tables_key.split_once("{version}").unwrap_or_default();
        let is_configuration =
            pattern!(r"\.(ya?ml|json|toml|ini|conf|cfg|properties|xml|txt|env)$").is_match(key);
        let is_code = is_script(key, text)
            || schema.version_of(key).is_some()
            || (self.scripts.contains(key) && !is_configuration && text.contains(char::is_whitespace));
        is_code
            || (lock.name.matches(name) && lock_keys.any(|own| bare(own) == bare(key)))
            || (status.name.matches(name) && (is_state || is_a_reason(key)))
            || key == schema.version_key
            || (key.starts_with(before) && key.ends_with(after))
            // The standards that `webhook` is given, and a realm's export.
            || map["data"]["required-annotations"].is_string()
            || (key.ends_with(".json") && text.contains("\"realm\""))
    }

    pub fn unknown_parts(&self, text: &str, key: &str, keep: Keep) -> Vec<std::ops::Range<usize>> {
        if keep != Keep::Nothing && self.known.contains(text) {
            return Vec::new();
        }
        let is_known = |word: &str| self.known.contains(word);
        let mut parts = unknown_parts(text, key, keep, &is_known);
        if keep == Keep::Words {
            parts.extend(possible_passwords(text, key, &is_known));
        }
        parts
    }
}
