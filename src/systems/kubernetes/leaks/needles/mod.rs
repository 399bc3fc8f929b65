//! Finds the values of Secrets in one log, in any of the forms that they take there.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use jiff::Timestamp;

use super::Sighting;
use super::shapes::{has_a_credential, spells_a_credential};
use super::wrapped::unwrapped;
use crate::plan::ObjectRef;
use crate::plan::redact::{
    Fragments, Pieces, encodings, names_a_secret, passwords_by_place, passwords_in, passwords_in_urls,
};
use crate::systems::harmless::private::{self, is_a_helm_release};
use crate::systems::kubernetes::kinds::{CONFIG_MAP, SECRET};
use crate::systems::kubernetes::{Json, Object, container};
use crate::words::{is_mixed, is_plain, pattern};

pub struct Needles {
    finder: AhoCorasick,
    /// For each pattern: the Secret, the key, and whether it is encoded.
    meanings: Vec<(ObjectRef, String, bool)>,
    /// For a pattern that is only a piece of a value, the value's pieces.
    pieces: BTreeMap<usize, Pieces>,
    fragments: Fragments,
    /// For each value, the pattern that is all of it.
    whole: BTreeMap<String, usize>,
}

impl Needles {
    /// The `holders` are Secrets, ConfigMaps and Pods.
    pub fn new(holders: &[&Object]) -> Self {
        // A value that is part of these is no secret to anyone who can read a log.
        let mut names = Vec::new();
        for holder in holders.iter().filter(|holder| holder.kind != CONFIG_MAP) {
            names.extend([holder.name(), holder.namespace().unwrap_or_default()]);
        }
        let mut patterns = Vec::new();
        let mut meanings = Vec::new();
        let mut pieces = BTreeMap::new();
        let mut fragments = Fragments::default();
        let mut whole = BTreeMap::new();
        let mut seen = BTreeSet::new();
        for holder in holders.iter().filter(|holder| !is_a_helm_release(holder)) {
            let binary = if holder.kind == SECRET { private::binary_keys(holder) } else { Vec::new() };
            for (key, forms) in binary {
                // It has no plain form, and counts as one value.
                for (at, form) in forms.into_iter().enumerate() {
                    patterns.push(form);
                    meanings.push((holder.reference(), key.to_owned(), at > 0));
                }
            }
            for (key, value, meaning) in entries(holder) {
                // Each replica has the same variables.
                if !seen.insert(value.clone()) && holder.kind != SECRET {
                    continue;
                }
                for part in private::parts(meaning, &value) {
                    let lowered = part.to_lowercase();
                    if names.iter().any(|name| name.contains(&lowered)) {
                        continue;
                    }
                    let mut encoded = private::disguises(part);
                    encoded.extend(encodings(part));
                    encoded.extend(private::as_lists(part));
                    if let Some(own) = Pieces::of(part) {
                        let longest = own.longest().to_owned();
                        pieces.insert(patterns.len() + encoded.len(), own);
                        encoded.push(longest);
                    }
                    for form in encoded {
                        patterns.push(form);
                        meanings.push((holder.reference(), key.to_owned(), true));
                    }
                    fragments.add(part);
                    whole.entry(part.to_owned()).or_insert(patterns.len());
                    patterns.push(part.to_owned());
                    meanings.push((holder.reference(), key.to_owned(), false));
                }
            }
        }
        Self {
            finder: AhoCorasick::new(patterns).expect("Secrets are too small to overflow it"),
            meanings,
            pieces,
            fragments,
            whole,
        }
    }

    pub fn values(&self) -> usize {
        self.meanings.iter().filter(|(_, _, encoded)| !encoded).count()
    }

    pub fn search(&self, pod: &str, container: &str, previous: bool, log: &str) -> Vec<Sighting> {
        let time = |line: &str| line.split(' ').next()?.parse::<Timestamp>().ok();
        let mut found = BTreeMap::<Option<(&ObjectRef, &String)>, Sighting>::new();
        let joined = unwrapped(log, &self.fragments);
        let as_written = log.lines().map(|line| (line, false));
        for (line, was_packed) in as_written.chain(joined.iter().map(|line| (line.as_str(), true))) {
            let mut hits = BTreeMap::new();
            for pattern in self.finder.find_overlapping_iter(line).map(|found| found.pattern().as_usize()) {
                if self.pieces.get(&pattern).is_none_or(|pieces| pieces.are_in(line)) {
                    let (secret, key, encoded) = &self.meanings[pattern];
                    *hits.entry(Some((secret, key))).or_insert(true) &= *encoded;
                }
            }
            // A stack trace or a table cuts a value short, and leaves little to guess.
            for fragment in self.fragments.find(line) {
                if fragment.length * 3 >= fragment.key.len() * 2 && fragment.is_telling() {
                    let (secret, key, _) = &self.meanings[self.whole[fragment.key]];
                    hits.entry(Some((secret, key))).or_insert(true);
                }
            }
            if hits.is_empty() && has_a_credential(line) {
                hits.insert(None, false);
            } else if hits.is_empty() && spells_a_credential(line) {
                hits.insert(None, true);
            }
            for (secret, encoded) in hits {
                // What is known only by its form is as sure in rows as on one line.
                let encoded = encoded || (was_packed && secret.is_some());
                let sighting = found.entry(secret).or_insert_with(|| Sighting {
                    pod: pod.to_owned(),
                    container: container.to_owned(),
                    previous,
                    secret: secret.map(|(secret, key)| (secret.clone(), key.clone())),
                    encoded,
                    lines: 0,
                    first: time(line),
                    last: None,
                    log_from: log.lines().next().and_then(time),
                });
                sighting.encoded &= encoded;
                sighting.lines += 1;
                sighting.first = sighting.first.min(time(line));
                sighting.last = sighting.last.max(time(line));
            }
        }
        found.into_values().collect()
    }
}

/// A Secret's entries. Of a ConfigMap's keys and a Pod's literal variables, those that are named like a secret, and the
/// passwords in the others and in a Pod's commands. Each has its key, its value, and the name that says what the value is.
fn entries(holder: &Object) -> Vec<(&str, String, &str)> {
    const PASSWORD: &str = "password";
    if holder.kind == SECRET {
        return holder.data().into_iter().map(|(key, value)| (key, value, key)).collect();
    }
    let variables = container::all(holder.at("spec")).flat_map(|container| container.items("env"));
    let variables = variables.map(|variable| (variable.text("name"), variable.text("value")));
    let mut entries = Vec::new();
    for (name, value) in variables.chain(holder.map("data")) {
        // A path says where the secret is, and `$(NAME)` which variable has it.
        if names_a_secret(name) && !value.starts_with(['/', '$']) {
            entries.push((name, value.to_owned(), name));
            continue;
        }
        if private::is_punctuated(value) && pattern!(r"^[\w#&!%^*?@+.-]+$").is_match(value) {
            entries.push((name, value.to_owned(), PASSWORD));
        }
        // Under `existingSecret:` or `token:` a file may as well have a name, which reads like a word.
        let in_a_file = passwords_in(value).filter(|password| !is_plain(password) || is_mixed(password));
        for password in passwords_in_urls(value)
            .chain(passwords_by_place(value))
            .chain(private::mixed_logins(value))
            .chain(in_a_file)
        {
            if !password.contains(['$', '{', '<', '*']) {
                entries.push((name, password.to_owned(), PASSWORD));
            }
        }
    }
    for each in container::all(holder.at("spec")) {
        let command = container::argv(each).join(" ");
        entries
            .extend(passwords_by_place(&command).map(|password| (PASSWORD, password.to_owned(), PASSWORD)));
    }
    entries
}

#[cfg(test)]
mod tests;
