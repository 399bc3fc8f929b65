//! The one place that takes secrets and terminal control characters out of text.

mod encodings;
mod fragments;
mod needles;
mod pieces;
mod shapes;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use encodings::encodings;
pub use fragments::Fragments;
use needles::Needles;
pub use pieces::Pieces;
use pieces::Scattered;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use shapes::{TOKEN_PREFIX, dump_row, groups_secrets, holds_a_secret, names_a_secret, password_places};
use shapes::{bare_login, mask_by_shape, url_password};

use super::Target;
use crate::words::{excerpt, pattern, uncoloured};

pub const MASK: &str = "***";

/// Stands beside a log line in which a secret could not have been recognized.
const UNCHECKED: &str = "unchecked for secrets";

/// Of a long file only the first lines are learned one by one.
const MOST_LINES: usize = 30;

/// Longer values are not looked for inside base64.
const LONGEST_ENCODED: usize = 200;

/// The values that a configuration file has under keys such as `password`.
pub fn passwords_in(text: &str) -> impl Iterator<Item = &str> {
    let entry = pattern!(
        r#"(?i)(?:password|passwd|secret|token|api[-_]?key|"auth)["']?\s*[:=]\s*["']?([^\s"',;&$]+)"#
    );
    let values = entry.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    values.filter(|value| !pattern!(r"^([A-Za-z][a-z]{0,11}|[*{/].*)$").is_match(value))
}

/// The passwords that stand where a client or its files have one, but for references to them.
pub fn passwords_by_place(text: &str) -> impl Iterator<Item = &str> {
    let found = password_places().into_iter().flat_map(|place| place.captures_iter(text));
    let passwords = found.filter_map(|found| Some(found.get(2)?.as_str().trim_matches(['"', '\''])));
    passwords.filter(|password| !password.starts_with(['/', '$', '`', '{']))
}

/// A password may end at the first `@`, as in a list of URLs, or have one in it. Both readings are returned.
pub fn passwords_in_urls(text: &str) -> impl Iterator<Item = &str> {
    let up_to_the_first = pattern!(r#"(://[^\s:/@"']*:)([^\s"@]+)@"#);
    let forms = [up_to_the_first, url_password(), bare_login()];
    let logins = forms.into_iter().flat_map(|form| form.captures_iter(text));
    logins.filter_map(|login| Some(login.get(2)?.as_str()))
}

/// The parts of `clear` that the masks in `masked` stand for.
pub fn masked_parts(clear: &str, masked: &str) -> Option<Vec<Range<usize>>> {
    let pieces: Vec<&str> = masked.split(MASK).collect();
    let mut at = clear.starts_with(pieces[0]).then_some(pieces[0].len())?;
    let mut parts = Vec::new();
    for (n, piece) in pieces.iter().enumerate().skip(1) {
        let earliest = at + clear[at..].chars().next()?.len_utf8();
        let rest = &clear[earliest..];
        let end = earliest
            + if n + 1 == pieces.len() { rest.strip_suffix(piece)?.len() } else { rest.find(piece)? };
        parts.push(at..end);
        at = end + piece.len();
    }
    (at == clear.len()).then_some(parts)
}

/// The text with each part replaced. Parts that overlap or touch count as one.
pub fn replace_parts(
    text: &str,
    mut parts: Vec<Range<usize>>,
    by: impl Fn(Range<usize>) -> String,
) -> String {
    parts.sort_by_key(|part| part.start);
    let mut parts = parts.into_iter().peekable();
    let mut replaced = String::new();
    let mut copied = 0;
    while let Some(mut part) = parts.next() {
        while let Some(next) = parts.next_if(|next| next.start <= part.end) {
            part.end = part.end.max(next.end);
        }
        replaced += &text[copied..part.start];
        copied = part.end;
        replaced += &by(part);
    }
    replaced + &text[copied..]
}

/// Masks text by its shape, and by the secret values that the run has come across.
#[derive(Clone, Default)]
pub struct Redactor(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    secrets: Needles<Origin>,
    fragments: Fragments,
    scattered: Scattered,
    /// Secrets that are too short to be searched for but as whole words.
    codes: BTreeSet<String>,
    names: BTreeSet<String>,
    /// The same names, one a line, to be searched in one go.
    name_lines: String,
    /// The target's own names, which no shape masks either.
    target: BTreeSet<String>,
    identifiers: BTreeSet<String>,
    /// The start of each unchecked log line, with the reason.
    unchecked: Needles<String>,
    /// Values that a step changes in part, each with the parts that stay and are not to be shown.
    withheld: Needles<Vec<Range<usize>>>,
    /// Log lines that may have a secret. Few are ever quoted, so only those are searched.
    lines: Needles<Search>,
}

/// Finds the parts of a line that may be secrets.
type Search = fn(&str) -> Vec<Range<usize>>;

#[derive(PartialEq)]
enum Origin {
    Secret,
    /// The base64 of this secret.
    Encoding(String),
    /// Nothing says that it is a secret, and nothing that it is not.
    Suspect,
}

impl Known {
    fn is_in_a_name(&self, value: &str) -> bool {
        self.names.contains(value) || (!value.contains('\n') && self.name_lines.contains(value))
    }

    fn is_public(&self, word: &str) -> bool {
        self.identifiers.contains(word) || self.is_in_a_name(word)
    }

    fn withheld_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        for (value, withheld) in self.withheld.find(text) {
            parts.extend(withheld.iter().map(|part| value.start + part.start..value.start + part.end));
        }
        for (line, search) in self.lines.find(text) {
            for part in search(&text[line.clone()]) {
                let part = line.start + part.start..line.start + part.end;
                if !self.is_public(&text[part.clone()]) {
                    parts.push(part);
                }
            }
        }
        parts
    }

    fn secrets_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        for (part, origin) in self.secrets.find(text) {
            let value = &text[part.clone()];
            let is_public = match origin {
                Origin::Secret => self.is_in_a_name(value),
                Origin::Encoding(secret) => self.is_in_a_name(secret) || self.is_in_a_name(value),
                Origin::Suspect => self.is_public(value),
            };
            if !is_public {
                parts.push(part);
            }
        }
        for fragment in self.fragments.find(text) {
            let value = &text[fragment.range()];
            if fragment.is_telling() && !self.is_public(value) {
                parts.push(fragment.range());
            }
        }
        if !self.codes.is_empty() {
            // A number in an address, a name or a time is part of a longer word.
            let words = pattern!(r"\w+([.-]\w+|:[0-9]+)*").find_iter(text);
            parts.extend(words.filter(|word| self.codes.contains(word.as_str())).map(|word| word.range()));
        }
        for part in self.scattered.find(text) {
            if !self.is_public(&text[part.clone()]) {
                parts.push(part);
            }
        }
        parts
    }
}

impl Redactor {
    fn known(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Masks this value from now on, along with any password inside it and any line that is one word.
    pub fn learn(&self, secret: &str) {
        let is_token = |line: &&str| {
            pattern!(r"^[!-~]{10,}$").is_match(line) && line.contains(|c: char| c.is_ascii_digit())
        };
        self.learn_each(
            secret.lines().map(str::trim).filter(is_token).take(MOST_LINES).chain([secret.trim()]),
        );
        self.learn_each(passwords_in(secret).take(MOST_LINES));
        self.learn_within(secret);
    }

    /// Masks a PIN or the like from now on, wherever it is a word by itself.
    pub fn learn_code(&self, code: &str) {
        if pattern!("^[[:alnum:]]{4,5}$").is_match(code) && code.contains(|sign: char| sign.is_ascii_digit())
        {
            self.known().codes.insert(code.to_owned());
        }
    }

    /// Masks any telling part of this key from now on, and all of it with anything in place of its signs.
    pub fn learn_fragments(&self, key: &str) {
        let mut known = self.known();
        known.fragments.add(key);
        known.scattered.add(key);
    }

    /// Masks the passwords of the URLs in this text from now on.
    pub fn learn_within(&self, text: &str) {
        self.learn_each(passwords_in_urls(text).filter(|password| !password.starts_with(['$', '*', '{'])));
    }

    fn learn_each<'a>(&self, values: impl Iterator<Item = &'a str>) {
        let secrets = &mut self.known().secrets;
        for value in values {
            if secrets.get(value) == Some(&Origin::Secret) {
                continue;
            }
            secrets.insert(value, Origin::Secret);
            if (8..=LONGEST_ENCODED).contains(&value.len()) {
                for encoded in encodings(value) {
                    if secrets.get(&encoded).is_none() {
                        secrets.insert(&encoded, Origin::Encoding(value.to_owned()));
                    }
                }
            }
        }
    }

    /// Masks a word that may be a secret, unless it turns out to be an identifier or part of a name.
    pub fn suspect(&self, word: &str) {
        let secrets = &mut self.known().secrets;
        if secrets.get(word).is_none() {
            secrets.insert(word, Origin::Suspect);
        }
    }

    /// Masks these parts of a value wherever [`Self::text`] is given all of it.
    pub fn withhold(&self, value: &str, parts: Vec<Range<usize>>) {
        self.known().withheld.insert(value, parts);
    }

    /// Masks what `search` finds in this line wherever [`Self::text`] is given all of it, but for identifiers and names.
    pub fn search_if_quoted(&self, line: &str, search: Search) {
        self.known().lines.insert(line, search);
    }

    /// Declares a word that is no cause for suspicion, such as a UID or an image's tag.
    pub fn identify(&self, word: &str) {
        let identifiers = &mut self.known().identifiers;
        if !identifiers.contains(word) {
            identifiers.insert(word.to_owned());
        }
    }

    /// Whether the word is an identifier, or part of a name.
    pub fn is_public(&self, word: &str) -> bool {
        self.known().is_public(word)
    }

    /// Declares an object's name. A Secret often holds a host or a user that is also a name, and
    /// masking that would hide the object from the operator and the value from nobody.
    pub fn publish(&self, name: &str) {
        let mut known = self.known();
        if known.names.insert(name.to_owned()) {
            known.name_lines.extend([name, "\n"]);
        }
    }

    /// Declares what a run is about. The operator must see it, and the journal must know it again.
    pub fn publish_target(&self, target: &Target) {
        let fields = serde_json::json!(target);
        for name in fields.as_object().into_iter().flatten().filter_map(|(_, name)| name.as_str()) {
            // A server's address may have a login in it.
            if !pattern!("://[^/]*@").is_match(name) {
                self.publish(name);
                self.known().target.insert(name.to_owned());
            }
        }
    }

    /// Has `reason` said beside each line of this log, wherever one is quoted.
    pub fn distrust(&self, log: &str, reason: &str) {
        let unchecked = &mut self.known().unchecked;
        for line in log.lines() {
            for quoted in [line.trim(), &excerpt(line)] {
                unchecked.insert(&quoted[..quoted.floor_char_boundary(60)], reason.to_owned());
            }
        }
    }

    /// What to say beside a text that quotes an unchecked line.
    pub fn caveat(&self, text: &str) -> Option<String> {
        // A short line may be no more than a word that our own sentences have too.
        let is_quote = |part: &Range<usize>| {
            part.len() >= 24
                || part.start == 0 && part.end == text.len()
                || text[..part.start].ends_with(": ")
        };
        let known = self.known();
        let (_, reason) = known.unchecked.find(text).into_iter().find(|(part, _)| is_quote(part))?;
        (!text.contains(UNCHECKED)).then(|| format!("{UNCHECKED}, since {reason}"))
    }

    /// The text without secrets.
    pub fn mask(&self, text: &str) -> String {
        let known = self.known();
        if known.target.contains(text) {
            return text.to_owned();
        }
        let parts = known.secrets_in(text);
        drop(known);
        mask_by_shape(&replace_parts(text, parts, |_| MASK.to_owned()))
    }

    /// The learned secrets that occur in this data.
    pub fn secrets_in(&self, data: &impl Serialize) -> Vec<String> {
        let data = serde_json::json!(data);
        let known = self.known();
        let mut found = BTreeSet::new();
        let mut left = vec![&data];
        while let Some(value) = left.pop() {
            match value {
                Value::String(text) => {
                    found.extend(known.secrets_in(text).into_iter().map(|part| &text[part]))
                }
                Value::Array(items) => left.extend(items),
                Value::Object(fields) => left.extend(fields.values()),
                _ => {}
            }
        }
        found.into_iter().map(str::to_owned).collect()
    }

    /// The text without secrets, and safe to print on a terminal.
    pub fn text(&self, text: &str) -> String {
        let text = uncoloured(text);
        let mut masked = self.mask(&text);
        let mut parts = self.known().withheld_in(&text);
        if !parts.is_empty()
            && let Some(secrets) = masked_parts(&text, &masked)
        {
            parts.extend(secrets);
            masked = replace_parts(&text, parts, |_| MASK.to_owned());
        }
        inert(&masked)
    }

    /// Masks a Kubernetes object or a part of one: its strings by their shape, and whole where a key, a variable's
    /// name or a flag says so.
    pub fn mask_object(&self, value: &mut Value) {
        self.visit(value, false);
    }

    fn visit(&self, value: &mut Value, whole: bool) {
        let is_secret = value["kind"] == "Secret";
        // A variable, a header or one of a plan's fields.
        let label = value["name"].as_str().or_else(|| value["path"].as_array()?.last()?.as_str());
        let labelled = label.is_some_and(holds_a_secret);
        match value {
            Value::String(text) => {
                *text = if whole && !text.is_empty() { MASK.to_owned() } else { self.mask(text) };
            }
            Value::Number(_) if whole => *value = MASK.into(),
            Value::Array(items) => {
                let mut flagged = false;
                for item in items {
                    let word = item.as_str().unwrap_or_default();
                    let whole = flagged && !word.starts_with(['-', '$']);
                    flagged = word.starts_with('-') && !word.contains(['=', ' ']) && names_a_secret(word);
                    self.visit(item, whole);
                }
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let all = key == "binaryData" || (is_secret && (key == "data" || key == "stringData"));
                    match field {
                        Value::Object(data) if all => {
                            for entry in data.values_mut() {
                                self.visit(entry, true);
                            }
                        }
                        _ => {
                            let named = labelled && ["value", "from", "to"].contains(&key.as_str());
                            self.visit(
                                field,
                                named
                                    || holds_a_secret(key)
                                    || (whole && ["known", "value"].contains(&key.as_str())),
                            );
                        }
                    }
                }
            }
            _ => {}
        }
    }

    /// A copy in which every string has been through [`Self::text`], and has its [`Self::caveat`].
    pub fn clean<T: Serialize + DeserializeOwned>(&self, data: &T) -> T {
        fn walk(redactor: &Redactor, key: &str, value: &mut Value) {
            match value {
                // These are enums of this program's own, which must parse back.
                Value::String(_) if ["severity", "risk", "outcome", "kind", "mode"].contains(&key) => {}
                Value::String(text) => {
                    let is_prose = !["id", "name", "command", "diff", "flag", "value"].contains(&key);
                    *text = match redactor.caveat(text) {
                        Some(caveat) if is_prose => format!("{} ({})", redactor.text(text), inert(&caveat)),
                        _ => redactor.text(text),
                    };
                }
                Value::Array(items) => items.iter_mut().for_each(|item| walk(redactor, key, item)),
                Value::Object(fields) => {
                    fields.iter_mut().for_each(|(key, field)| walk(redactor, key, field))
                }
                _ => {}
            }
        }
        let mut value = serde_json::to_value(data).expect("report data serializes");
        walk(self, "", &mut value);
        serde_json::from_value(value).expect("only free text was changed")
    }
}

/// Shows control and direction-changing characters as escapes, so that they cannot act.
fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(c, '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers || (c.is_control() && c != '\n' && c != '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

#[cfg(test)]
mod tests;
