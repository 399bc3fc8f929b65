//! Searches Pod logs for the values of Secrets. Neither a value nor a line is in the answer.

use std::collections::{BTreeMap, BTreeSet};

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use futures::StreamExt;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::kinds::{CONFIG_MAP, POD, SECRET};
use super::read::{self, Read};
use super::{Cluster, Json, Object, container, pod};
use crate::plan::redact::{dump_row, encodings, names_a_secret, passwords_in};
use crate::plan::{LeakSearch, ObjectRef};
use crate::systems::harmless::{is_mixed, is_plain};
use crate::systems::{Answer, List};
use crate::words::{hex, join, pattern};

const SHORTEST: usize = 8;
const CONCURRENT_LOGS: usize = 8;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Leaks {
    pub sightings: Vec<Sighting>,
    pub logs: usize,
    pub values: usize,
    /// What could not be read, and why.
    pub unread: Vec<(String, String)>,
}

/// One Secret's key in one log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    pub pod: String,
    pub container: String,
    pub previous: bool,
    /// `None` for a token, or for base64 that spells a credential, that matches no Secret that was read.
    pub secret: Option<(ObjectRef, String)>,
    pub encoded: bool,
    pub lines: usize,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
    /// The time of the oldest line that was read.
    pub log_from: Option<Timestamp>,
}

pub struct Needles {
    finder: AhoCorasick,
    /// For each pattern: the Secret, the key, and whether it is encoded.
    meanings: Vec<(ObjectRef, String, bool)>,
    /// For a pattern that is only a piece of a value, the value's pieces.
    pieces: BTreeMap<usize, Vec<String>>,
}

/// The runs of a value that no format escapes, if it has characters that some do.
fn unescaped_pieces(value: &str) -> Option<Vec<String>> {
    let pieces = value.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter));
    let pieces: Vec<String> = pieces.filter(|piece| !piece.is_empty()).map(str::to_owned).collect();
    let length: usize = pieces.iter().map(String::len).sum();
    (length < value.len() && length >= SHORTEST && pieces.iter().any(|piece| piece.len() >= 4))
        .then_some(pieces)
}

/// The pieces of a password that give most of it away. A parser that stumbles on its punctuation prints those, and
/// a table that cuts its columns prints the start.
pub fn telling_pieces(password: &str) -> impl Iterator<Item = &str> {
    let pieces = password.split(['#', '?', '/', '@', ':', '%', '&', ';', '$', '!', '\\', '"', '\'', ' ']);
    let start = &password[..password.floor_char_boundary(password.len() * 3 / 4)];
    let start = Some(start).filter(|start| start.len() >= 2 * SHORTEST && !is_plain(start));
    pieces.chain(start).filter(move |piece| {
        let is_most_of_it = piece.len() * 3 >= password.len() * 2 && !is_an_ordinary_word(piece);
        // A URL that is a secret as a whole has a host among its pieces.
        !password.contains("://")
            && (SHORTEST..password.len()).contains(&piece.len())
            && (is_most_of_it || !is_plain(piece))
    })
}

/// It would be found in every log.
fn is_an_ordinary_word(text: &str) -> bool {
    pattern!("^[A-Z]?[a-z]{1,11}$").is_match(text)
}

/// The ways in which programs print a list of bytes.
pub fn as_numbers(value: &str) -> Vec<String> {
    let digits = hex(value.as_bytes());
    let mut forms = vec![digits.to_uppercase(), digits];
    for separator in [" ", ",", ", "] {
        forms.push(join(value.bytes(), separator));
    }
    for separator in [" ", ":", ", 0x", r"\x"] {
        forms.push(join(value.bytes().map(|byte| format!("{byte:02x}")), separator));
    }
    forms
}

/// What each hex dump in the log spells, after the start of its first line. Its rows cut a value in pieces.
fn dumps_in(log: &str) -> Vec<String> {
    const BYTES_IN_A_ROW: usize = 16;
    let mut dumps = Vec::<String>::new();
    let mut is_in_a_dump = false;
    for line in log.lines() {
        let Some(row) = dump_row().captures(line) else {
            is_in_a_dump = false;
            continue;
        };
        if !is_in_a_dump {
            dumps.push(line[..row.get_match().start()].to_owned());
        }
        is_in_a_dump = true;
        let pairs = pattern!("[0-9a-fA-F]{2}").find_iter(&row[2]).take(BYTES_IN_A_ROW);
        let bytes = pairs.filter_map(|pair| u8::from_str_radix(pair.as_str(), 16).ok());
        if let Some(dump) = dumps.last_mut() {
            dump.extend(bytes.map(char::from));
        }
    }
    dumps
}

/// Whether the line has the pieces in their order, with what could be an escape between each two.
fn has_in_order(line: &str, pieces: &[String]) -> bool {
    const LONGEST_ESCAPES: usize = 24;
    let Some((first, others)) = pieces.split_first() else { return false };
    line.match_indices(first.as_str()).any(|(at, _)| {
        let mut rest = &line[at + first.len()..];
        for piece in others {
            match rest.find(piece.as_str()) {
                Some(gap @ 1..=LONGEST_ESCAPES) => rest = &rest[gap + piece.len()..],
                _ => return false,
            }
        }
        true
    })
}

impl Needles {
    /// The `holders` are Secrets, ConfigMaps and Pods. A value that is part of one of the `names` is no secret to anyone who can
    /// read a log.
    pub fn new(holders: &[&Object], names: &[&str]) -> Self {
        let (mut patterns, mut meanings) = (Vec::new(), Vec::new());
        let mut pieces = BTreeMap::new();
        let mut seen = BTreeSet::new();
        for secret in holders.iter().filter(|it| it.text("type") != "helm.sh/release.v1") {
            for (key, value) in entries(secret) {
                // Each replica has the same variables.
                if !seen.insert(value.clone()) && secret.kind != SECRET {
                    continue;
                }
                for part in
                    private(key, &value).into_iter().filter(|it| !names.iter().any(|name| name.contains(it)))
                {
                    const KEPT: &AsciiSet =
                        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
                    let in_a_url = Some(utf8_percent_encode(part, KEPT).to_string()).filter(|it| it != part);
                    if let Some(own) = unescaped_pieces(part).filter(|own| own.len() > 1) {
                        let longest = own.iter().max_by_key(|piece| piece.len()).cloned().unwrap_or_default();
                        pieces.insert(patterns.len(), own);
                        patterns.push(longest);
                        meanings.push((secret.reference(), key.to_owned(), true));
                    }
                    let forms = encodings(part)
                        .into_iter()
                        .chain(in_a_url)
                        .chain(as_numbers(part))
                        .chain(telling_pieces(part).map(str::to_owned))
                        .map(|form| (form, true));
                    for (form, encoded) in forms.chain([(part.to_owned(), false)]) {
                        patterns.push(form);
                        meanings.push((secret.reference(), key.to_owned(), encoded));
                    }
                }
            }
        }
        Self {
            finder: AhoCorasick::new(patterns).expect("Secrets are too small to overflow it"),
            meanings,
            pieces,
        }
    }

    pub fn values(&self) -> usize {
        self.meanings.iter().filter(|(_, _, encoded)| !encoded).count()
    }

    pub fn search(&self, pod: &str, container: &str, previous: bool, log: &str) -> Vec<Sighting> {
        let time = |line: &str| line.split(' ').next()?.parse::<Timestamp>().ok();
        let mut found = BTreeMap::<Option<(&ObjectRef, &String)>, Sighting>::new();
        let dumps = dumps_in(log);
        for line in log.lines().chain(dumps.iter().map(String::as_str)) {
            let mut hits = BTreeMap::new();
            for pattern in self.finder.find_overlapping_iter(line).map(|found| found.pattern().as_usize()) {
                if self.pieces.get(&pattern).is_none_or(|pieces| has_in_order(line, pieces)) {
                    let (secret, key, encoded) = &self.meanings[pattern];
                    *hits.entry(Some((secret, key))).or_insert(true) &= *encoded;
                }
            }
            if hits.is_empty() && (has_a_token(line) || has_a_login(line) || sets_a_password(line)) {
                hits.insert(None, false);
            } else if hits.is_empty() && spells_a_credential(line) {
                hits.insert(None, true);
            }
            for (secret, encoded) in hits {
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

/// A Secret's entries. Of a ConfigMap's keys and a Pod's literal variables, those that are named like a secret.
fn entries(holder: &Object) -> Vec<(&str, String)> {
    if holder.kind == SECRET {
        return holder.data().into_iter().collect();
    }
    let variables = container::all(holder.at("spec")).flat_map(|container| container.items("env"));
    let variables = variables.map(|variable| (variable.text("name"), variable.text("value")));
    let mut entries = Vec::new();
    for (name, value) in variables.chain(holder.map("data")) {
        // A path says where the secret is, and `$(NAME)` which variable has it.
        if names_a_secret(name) && !value.starts_with(['/', '$']) {
            entries.push((name, value.to_owned()));
        }
    }
    entries
}

/// The parts of a Secret's entry that must not be known. Secrets also hold hosts, users and log
/// levels, which programs rightly print.
pub fn private<'v>(key: &str, value: &'v str) -> Vec<&'v str> {
    let value = value.trim();
    let is_public = pattern!(
        r"(?i)(user(name)?|login|host(name)?|server|addr(ess)?|endpoint|port|db|database|name(space)?|region|bucket|[-_.]id|email|version|\.crt|\.pub)$"
    );
    let is_random = value.len() >= 16
        && pattern!("^[A-Za-z0-9+/=_-]+$").is_match(value)
        && pattern!("[0-9][A-Za-z]+[0-9]").is_match(value);
    let is_password = !value.contains([' ', '/', '{'])
        && pattern!("[0-9].*[A-Za-z]|[A-Za-z].*[0-9]").is_match(value)
        && pattern!("[#&!$%^*?]").is_match(value);
    // A passphrase, a card or an account's number, or a short password with digits in it.
    let is_no_setting = pattern!(r"^(\p{L}+[ ,]+){2,}\p{L}+$|^[0-9][0-9 -]{10,}$").is_match(value)
        || (pattern!(r"^[\w+@-]+$").is_match(value) && !is_plain(value));
    let is_whole = names_a_secret(key)
        || pattern!("(?i)key$|webhook|root$|admin$").is_match(key)
        || ((is_random || is_password || is_no_setting) && !is_public.is_match(key));
    let mut parts: Vec<&str> = passwords_in_urls(value).chain(passwords_in(value)).collect();
    // A login with no scheme, as in `user:password@tcp(host)` and `user/password@host`.
    let logins = pattern!(r"(?m)(?:^|[=\s])[\w.-]+[:/]([^\s/]\S*)@[\w(/]").captures_iter(value);
    parts.extend(logins.filter_map(|login| Some(login.get(1)?.as_str())));
    // As in .pgpass, in .netrc and redis.conf, and in XML.
    let entries = pattern!(
        r"(?mi)^[^:\s]+:[0-9*]+:[^:\s]+:[^:\s]+:(\S+)\s*$|\b(?:password|requirepass|masterauth)[ \t]+([^\s=:]\S*)|<password>([^<]+)<"
    );
    for entry in entries.captures_iter(value) {
        parts.extend(
            entry.iter().skip(1).flatten().map(|password| password.as_str().trim_matches(['"', '\''])),
        );
    }
    // Whatever the format, what reads like no word is a key, unless its own name or a domain says otherwise.
    if !is_public.is_match(key) && !value.contains("-----BEGIN") {
        let words = pattern!(r#"(?:([A-Za-z][\w.-]*)["']?\s*[:=]\s*["']?)?([A-Za-z0-9+_-]{12,})(\.[a-z])?"#);
        let passwords = parts.join("\n");
        for found in words.captures_iter(value) {
            let is_named_public = found.get(1).is_some_and(|name| is_public.is_match(name.as_str()));
            let word = found.get(2).map_or("", |word| word.as_str());
            if !is_named_public
                && found.get(3).is_none()
                && !is_plain(word)
                && !passwords.contains(word)
                && !is_whole
            {
                parts.push(word);
            }
        }
    }
    if value.contains("PRIVATE KEY-----") {
        // The first line is much the same in all keys of a type.
        parts.extend(value.lines().map(str::trim).filter(|line| line.len() >= 60).skip(1).take(2));
    } else if is_whole && !value.contains('\n') {
        parts.push(value);
    }
    parts.retain(|part| part.len() >= SHORTEST && !is_an_ordinary_word(part));
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// A ServiceAccount's token and a user's are in no Secret, and are known by their form.
fn has_a_token(line: &str) -> bool {
    pattern!(
        r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}|(?i:authorization\W{1,6}(bearer|basic)) [\w.~+/-]{20,}|-----BEGIN [A-Z ]*PRIVATE KEY|\b(gh[pousr]_|glpat-|xox[abp]-|sk_live_)[\w-]{20,}"
    )
    .is_match(line)
}

/// A URL with a password that no program has masked. It may be from a file that a vault's agent has written.
fn has_a_login(line: &str) -> bool {
    // With a slash, it may be a port and a path, as in an image's `registry:5000/app@sha256`.
    passwords_in_urls(line).any(|password| !password.contains('/') && is_random_and_unmasked(password))
}

/// The same for a setting that a program prints. A `token` may be for the next page, and a `secret` a Secret's name.
fn sets_a_password(line: &str) -> bool {
    let settings = pattern!(
        r#"(?i)(?:password|passwd|(?:api|secret|secret.?access).?key|client.?secret)\\?["']? ?[:=] ?\\?["']?([^\s"',;\\/][^\s"',;\\]*)"#
    );
    settings.captures_iter(line).any(|setting| is_random_and_unmasked(&setting[1]))
}

fn is_random_and_unmasked(word: &str) -> bool {
    (!is_plain(word) || (word.len() >= SHORTEST && is_mixed(word)))
        && !pattern!(r"(?i)[*$<{\[]|%2a|xxx|redact|hidden|masked").is_match(word)
}

fn passwords_in_urls(text: &str) -> impl Iterator<Item = &str> {
    let logins = pattern!(r#"://[^\s:/@"']*:([^\s"@]+)@"#).captures_iter(text);
    logins.filter_map(|login| Some(login.get(1)?.as_str()))
}

fn spells_a_credential(line: &str) -> bool {
    pattern!("[A-Za-z0-9+/]{24,}").find_iter(line).any(|word| {
        let whole = &word.as_str()[..word.len() - word.len() % 4];
        let text = STANDARD_NO_PAD.decode(whole).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.is_some_and(|text| {
            pattern!(r#"(?i)(secret|passw(or)?d|api[-_]?key)"?\s*[:=]|PRIVATE KEY"#).is_match(&text)
        })
    })
}

/// Each log that a Pod has: its container, and whether it is of the run before.
pub fn logs_of(pod: &Object) -> Vec<(&str, bool)> {
    let all =
        pod::statuses(pod).map(|(status, _)| status).chain(pod.items("status.ephemeralContainerStatuses"));
    let both = all.flat_map(|status| [(status, false), (status, true)]);
    let present = both.filter(|(status, previous)| !previous || status.has("lastState.terminated"));
    present.map(|(status, previous)| (status.text("name"), previous)).collect()
}

pub fn names<'a>(objects: impl Iterator<Item = &'a Object>) -> Vec<&'a str> {
    objects.flat_map(|it| [it.name(), it.namespace().unwrap_or_default()]).collect()
}

pub(in crate::systems) async fn find(cluster: &Cluster, search: &LeakSearch, lines: usize) -> Read {
    let objects = async |list: List| match read::list(cluster, &list).await? {
        Answer::Objects(objects) => Ok(objects.items.to_vec()),
        _ => Ok::<_, super::cluster::ApiError>(Vec::new()),
    };
    let pods =
        objects(List { labels: search.labels.clone(), ..List::of(POD, Some(&search.namespace)) }).await?;
    let (mut leaks, mut holders) = (Leaks::default(), Vec::new());
    for namespace in search.secrets_from.iter().chain([&search.namespace]) {
        match objects(List::of(SECRET, Some(namespace))).await {
            Ok(secrets) => holders.extend(secrets),
            Err(error) => leaks.unread.push((format!("list secrets in {namespace}"), error.brief())),
        }
    }
    match objects(List::of(CONFIG_MAP, Some(&search.namespace))).await {
        Ok(maps) => holders.extend(maps),
        Err(error) => leaks.unread.push((format!("list configmaps in {}", search.namespace), error.brief())),
    }
    let holders = Vec::from_iter(holders.iter().chain(&pods));
    let needles = Needles::new(&holders, &names(holders.iter().copied()));
    leaks.values = needles.values();
    let staying = pods.iter().filter(|pod| !pod.is_terminating());
    let wanted: Vec<_> =
        staying.flat_map(|pod| logs_of(pod).into_iter().map(move |log| (pod, log))).collect();
    let searched = futures::stream::iter(wanted).map(async |(pod, (container, previous))| {
        Ok(match read::log(cluster, &pod.address(), container, previous, lines, true).await {
            Ok(Answer::Text(log)) => {
                Some((needles.search(pod.name(), container, previous, &log), log.lines().count() >= lines))
            }
            Err(error) if error.code != Some(404) => return Err(error),
            _ => None,
        })
    });
    for result in searched.buffered(CONCURRENT_LOGS).collect::<Vec<_>>().await {
        match result {
            Ok(None) => {}
            Ok(Some((sightings, is_cut))) => {
                leaks.logs += 1;
                // Programs print their configuration when they start.
                if is_cut && sightings.is_empty() {
                    let what = format!("search the start of each log in {}", search.namespace);
                    leaks.unread.push((what, format!("only the last {lines} lines were read")));
                }
                leaks.sightings.extend(sightings);
            }
            Err(error) => leaks.unread.push((format!("get pods/log in {}", search.namespace), error.brief())),
        }
    }
    leaks.unread.dedup_by(|a, b| a.0 == b.0);
    Ok(Answer::Leaks(leaks))
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn found(key: &str, value: &str, log: &str) -> Vec<bool> {
        let secret =
            Object::new(SECRET, json!({"metadata": {"name": "s"}, "data": {key: STANDARD.encode(value)}}));
        let sightings = Needles::new(&[&secret], &["orders-db-0"]).search("p", "c", false, log);
        sightings.iter().filter(|it| it.secret.is_some()).map(|it| it.encoded).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_value_is_found_at_any_place_in_base64(value in "[0-9][!-~]{9,30}", before in "[a-z]{0,7}", after in "[a-z]{0,4}") {
            let text = format!("{before}{value}{after}");
            prop_assert_eq!(found("token", &value, &text), [false]);
            prop_assert_eq!(found("token", &value, &format!("x={}", STANDARD.encode(&text))), [true]);
            prop_assert_eq!(found("token", &value, &URL_SAFE_NO_PAD.encode(&text)), [true]);
        }
    }

    #[test]
    fn a_value_that_is_no_setting_is_found_under_any_key() {
        for value in ["ripple canyon velvet orbit maple", "4000 0566 5566 5556", "x7Kq2mZp9"] {
            assert_eq!(found("material", value, &format!("loaded {value}")), [false], "{value}");
        }
    }

    #[test]
    fn a_literal_variable_is_searched_for_once_if_it_is_named_like_a_secret() {
        let replica = |name: &str| {
            let env = json!([
                {"name": "DB_PASSWORD", "value": "mellow-otter-41"},
                {"name": "API_TOKEN", "value": "/run/secrets/token"},
                {"name": "GREETING", "value": "hello-world-41"},
            ]);
            Object::new(POD, json!({"metadata": {"name": name}, "spec": {"containers": [{"env": env}]}}))
        };
        let needles = Needles::new(&[&replica("feed-0"), &replica("feed-1")], &[]);
        assert_eq!(needles.values(), 1);
        let sightings = needles.search("feed-1", "app", false, "logging in with mellow-otter-41");
        assert_eq!(sightings[0].secret.as_ref().unwrap().1, "DB_PASSWORD");

        let map = Object::new(
            CONFIG_MAP,
            json!({"data": {"DB_PASSWORD": "mellow-otter", "BUILD": "vT7qLm29xKp4Rz"}}),
        );
        assert_eq!(Needles::new(&[&map], &[]).values(), 1);
    }

    #[test]
    fn a_value_is_found_as_a_list_of_bytes() {
        let value = "Vq7mZx91kT";
        let bytes = value.as_bytes();
        for line in [format!("{bytes:?}"), format!("{bytes:?}").replace(',', ""), hex(bytes).to_uppercase()] {
            assert_eq!(found("password", value, &line), [true], "{line}");
        }
    }

    #[test]
    fn a_value_is_found_across_the_rows_of_a_dump_and_they_are_masked() {
        let value = "Vq7mZx91kT4LmX2vTn7K";
        for (offset, between, width) in
            [("000000#0  ", " ", 1), ("000000#0: ", " ", 2), ("0x00#0:  ", " ", 2), ("|000000#0| ", " ", 1)]
        {
            let mut log = String::new();
            for (row, bytes) in format!("client_secret={value}").as_bytes().chunks(16).enumerate() {
                let (digits, text) =
                    (join(bytes.chunks(width).map(hex), between), String::from_utf8_lossy(bytes));
                log += &format!("DEBUG {}{digits:48}  |{text}|\n", offset.replace('#', &row.to_string()));
            }
            assert_eq!(found("password", value, &log), [false], "{log}");
            let masked = crate::plan::redact::Redactor::default().text(&log);
            assert!(masked.lines().all(|row| row.ends_with(" ***")), "{masked}");
        }
    }

    #[test]
    fn a_token_that_is_in_no_secret_is_known_by_its_form() {
        let part = |text: &str| URL_SAFE_NO_PAD.encode(text);
        let token =
            [r#"{"alg":"RS256"}"#, r#"{"sub":"reports"}"#, "a signature of some length"].map(part).join(".");
        for (line, is_there) in [
            (format!("token={token}"), true),
            (format!("> Authorization: Bearer {}", part("an opaque session token")), true),
            ("connecting to postgres://orders:vT7qLm29xKp4Rz@db:5432/orders".to_owned(), true),
            ("connecting to postgres://orders:********@db:5432/orders".to_owned(), false),
            ("DB_PASSWORD=vT7qLm29xKp4Rz".to_owned(), true),
            (r#"config {"apiKey": "vT7qLm29xKp4Rz"}"#.to_owned(), true),
            ("DB_PASSWORD=******** next_token=vT7qLm29xKp4Rz".to_owned(), false),
            ("cannot read password: /run/secrets/vT7qLm29xKp4Rz".to_owned(), false),
            ("> Authorization: Bearer [REDACTED]".to_owned(), false),
            ("Authorization: Bearer ************************".to_owned(), false),
        ] {
            let sightings = Needles::new(&[], &[]).search("web", "app", false, &line);
            assert_eq!(sightings.iter().any(|sighting| !sighting.encoded), is_there, "{line}");
        }
    }

    #[test]
    fn what_programs_rightly_print_is_not_searched_for() {
        for (key, value) in [
            ("username", "billing-writer"),
            ("password", "postgres"),
            ("password", "orders-db"),
            ("LOG_FORMAT", "structured-json"),
            ("client-id", "0a1b2c3d4e5f6a7b8c9d"),
            ("url", "https://api.example.com/v1/orders"),
        ] {
            assert_eq!(found(key, value, value), [false; 0], "{key}");
        }
        for (key, value) in [
            ("config", r#"{"client_id": "0a1b2c3d4e5f6a7b8c9d", "zone": "eu-west-1a"}"#),
            ("url", "postgres://orders-c9x2k7q4w8z1.db.example/orders"),
        ] {
            assert_eq!(found(key, value, value), [false; 0], "{value}");
        }
        for (value, password) in [
            ("orders:mellow-otter@tcp(mysql:3306)/orders", "mellow-otter"),
            ("db.internal:5432:shop:app:mellow-otter\n", "mellow-otter"),
            ("machine git.example login app password mellow-otter\n", "mellow-otter"),
            ("<server><password>mellow-otter</password></server>", "mellow-otter"),
            ("scott/mellow-otter@//oracle:1521/orders", "mellow-otter"),
            ("[billing]\npepper = vT7qLm29xKp4Rz\n", "vT7qLm29xKp4Rz"),
        ] {
            assert_eq!(found("settings", value, &format!("using {password}")), [false], "{value}");
        }
        assert_eq!(found("password", "kettle'7-drum", r#"+ PASSWORD='kettle'"'"'7-drum'"#), [true]);
        assert_eq!(found("password", "kettle'7-drum", "the kettle is on"), [false; 0]);
        assert_eq!(
            found("key", "9f86d081884c7d659a2feaa0c55ad015", "| 9f86d081884c7d659a2feaa0c55ad0 |"),
            [true]
        );
        assert_eq!(found("password", "mellow-otter#", r#"invalid port ":mellow-otter""#), [true]);
        assert_eq!(found("special", "Tr0ub4dor&3xyz", "u:Tr0ub4dor%263xyz@db"), [true]);
        assert_eq!(found("url", "amqp://app:t0p-s3cret@mq/", "login t0p-s3cret"), [false]);
    }
}

#[cfg(test)]
mod escapes {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_found_however_a_logger_escapes_it() {
        let encoded = base64::engine::general_purpose::STANDARD.encode(r#"k7&x<2"q/z 9"#);
        let secret = Object::new(SECRET, json!({"metadata": {"name": "db"}, "data": {"password": encoded}}));
        let needles = Needles::new(&[&secret], &[]);
        for line in [
            r#"{"password":"k7&x<2\"q/z 9"}"#,
            r#"{"password":"k7\u0026x\u003c2\"q/z 9"}"#,
            r#"{"password":"k7&x<2\"q\/z 9"}"#,
            "<td>k7&amp;x&lt;2&quot;q/z 9</td>",
            "password=k7%26x%3C2%22q%2Fz+9",
        ] {
            assert_eq!(needles.search("web", "app", false, line).len(), 1, "{line}");
        }
    }
}
