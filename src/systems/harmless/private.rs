//! What is secret in a Secret, and what else gives it away.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::Value;

use crate::plan::redact::{names_a_secret, passwords_by_place, passwords_in, passwords_in_urls};
use crate::systems::kubernetes::Json;
use crate::words::{hex, is_mixed, is_plain, join, oddness, pattern};

/// A shorter value would be found in any log.
pub const SHORTEST: usize = 8;
const SHORTEST_MIXED: usize = 6;

/// Such a Secret is packed, and has no end of words that read like keys.
pub fn is_a_helm_release(secret: &Value) -> bool {
    secret["type"] == "helm.sh/release.v1"
}

/// A Secret that maps API keys to their owners has the secret in the name of each entry.
pub fn secret_names(object: &Value) -> impl Iterator<Item = &str> {
    let is_a_key = |name: &&str| pattern!(r"^[\w-]{20,}$").is_match(name) && oddness(name) >= 6;
    let entries = if object["kind"] == "Secret" { object.map("data") } else { BTreeMap::new() };
    entries.into_keys().filter(is_a_key)
}

/// The parts of a Secret's entry that must not be known. Secrets also hold hosts, users and log
/// levels, which programs rightly print.
pub fn parts<'v>(key: &str, value: &'v str) -> Vec<&'v str> {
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
    let names_a_thing = pattern!(
        r"(?i)(queue|topic|exchange|group|role|profile|cluster|index|class|service|zone|project|realm|schema|table|prefix|policy|mode|type|format|app|instance|tenant|org|team|env|environment|workspace|repo|image|model|channel)s?$"
    );
    let is_no_setting = pattern!(r"^(\p{L}+[ ,]+){2,}\p{L}+$|^[0-9][0-9 -]{10,}$").is_match(value)
        || (pattern!(r"^(\p{L}{2,}[0-9]*[-_+]){2,}\p{L}{2,}[0-9]*$").is_match(value)
            && !names_a_thing.is_match(key))
        || (pattern!(r"^[\w+@-]+$").is_match(value) && !is_plain(value));
    let is_whole = names_a_secret(key)
        || pattern!("(?i)key$|seed$|webhook|root$|admin$").is_match(key)
        || ((is_random || is_password || is_no_setting) && !is_public.is_match(key));
    let mut parts: Vec<&str> = passwords_in_urls(value).chain(passwords_in(value)).collect();
    parts.extend(passwords_by_place(value));
    // In quotes, or as all the rest of its line, a password goes on past any punctuation.
    let quoted = pattern!(r#"([\w.-]+)"? *[:=] *"([^"\\\n]+)""#).captures_iter(value);
    let alone =
        pattern!(r#"(?m)^[ \t-]*(?:export )?([\w.-]+) *[:=] *'?([^\s"']+)'?[ \r]*$"#).captures_iter(value);
    for entry in quoted.chain(alone) {
        let password = entry.get(2).map(|password| password.as_str());
        parts.extend(
            password.filter(|password| names_a_secret(&entry[1]) && !password.starts_with(['/', '$', '{'])),
        );
    }
    // A user and a password, with no host after them.
    let pair = pattern!(r"^[\w.@-]+:([^\s/:@]*[^\s/:@0-9][^\s/:@]*)$").captures(value);
    if pattern!("(?i)login|user|account|auth|basic").is_match(key) {
        parts.extend(pair.and_then(|pair| Some(pair.get(1)?.as_str())));
    }
    // A table of accounts has the password after the name, as passwd has. A key that says so allows other separators.
    let records = if pattern!("(?i)users|accounts|logins|passwd").is_match(key) {
        pattern!(r"(?m)^[\w.@-]+(?:[:,;|=]|[ \t]+)([^\s:,;|]+)")
    } else {
        pattern!(r"(?m)^[\w.@-]+:([^\s:/]+):[^\s/]")
    };
    let passwords = records.captures_iter(value).filter_map(|record| Some(record.get(1)?.as_str()));
    parts.extend(
        passwords.filter(|password| !is_public.is_match(key) && password.contains(char::is_alphabetic)),
    );
    // YAML may have the value on the lines under its key.
    let blocks = pattern!(r"(?m)([\w.-]+): *(?:[|>][-+0-9]*)? *\r?\n +([^\s:#-][^\s:]*)[ \r]*$");
    for entry in blocks.captures_iter(value).filter(|entry| names_a_secret(&entry[1])) {
        parts.extend(entry.get(2).map(|password| password.as_str().trim_matches(['"', '\''])));
    }
    // A login with no scheme, as in `user:password@tcp(host)` and `user/password@host`.
    let logins = pattern!(r"(?m)(?:^|[=\s])[\w.-]+[:/]([^\s/]\S*)@[\w(/]").captures_iter(value);
    // As all of a setting's value, it may have spaces.
    let phrases =
        pattern!(r#"(?m)(?:^|[=:] ?)["']?[\w.-]+[:/]([^\s/][^\n]*)@[\w(/]\S*$"#).captures_iter(value);
    let logins = logins.chain(phrases);
    parts.extend(logins.filter_map(|login| Some(login.get(1)?.as_str())));
    // As in .pgpass, in .netrc and redis.conf, in XML, and in PgBouncer's list of users.
    let entries = pattern!(
        r"(?mi)^[^:\s]+:[0-9*]+:[^:\s]+:[^:\s]+:(\S+)\s*$|\b(?:password|requirepass|masterauth)[ \t]+([^\s=:]\S*)|<password>([^<]+)<|^\x22[\w.@-]+\x22 +\x22([^\x22\n]+)"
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
    if !is_public.is_match(key) {
        // The search above ends a word at punctuation, which a password has in its midst.
        parts.extend(words(value).filter(|word| is_punctuated(word) && !is_whole && !word.contains('/')));
    }
    if value.contains("PRIVATE KEY-----") {
        // The first line is much the same in all keys of a type.
        parts.extend(value.lines().map(str::trim).filter(|line| line.len() >= 60).skip(1).take(2));
    } else if is_whole && !value.contains('\n') {
        parts.push(value);
    }
    let is_telling = |part: &str| part.len() >= SHORTEST || (part.len() >= SHORTEST_MIXED && is_mixed(part));
    parts.retain(|part| is_telling(part) && !is_an_ordinary_word(part));
    parts.sort_unstable();
    parts.dedup();
    parts
}

/// The passwords of logins that have no scheme and no port, as Oracle's `user/password@alias`. With no mix of
/// capitals, small letters and digits, such a word may be a path or an image. With a domain, it may be a mail address.
pub fn mixed_logins(text: &str) -> impl Iterator<Item = &str> {
    let logins = pattern!(r#"(?m)(?:^|[=\s"'(])[\w.-]+[:/]([^\s/"']{6,})@[A-Za-z][\w-]*(?:$|[^\w.-])"#)
        .captures_iter(text);
    logins.filter_map(|login| Some(login.get(1)?.as_str())).filter(|password| is_mixed(password))
}

/// Whether it reads like a password by the usual rules: mixed, and with a sign.
pub fn is_punctuated(word: &str) -> bool {
    is_mixed(word) && pattern!("[#&!$%^*?]").is_match(word)
}

/// The words of a file in any format, but for its keys.
pub fn words(file: &str) -> impl Iterator<Item = &str> {
    let found = pattern!(r#"([^\s"'`,;:=<>(){}\[\]]+)(["']? *[=:])?"#).captures_iter(file);
    found.filter(|word| word.get(2).is_none()).filter_map(|word| Some(word.get(1)?.as_str()))
}

/// What a parser's error may quote from a file in a Secret: any line with several values, and any word that is not
/// plain. Programs may rightly print these, so they are masked and not searched for.
pub fn quotable(file: &str) -> impl Iterator<Item = &str> {
    let has_several_values =
        |line: &&str| words(line).filter(|word| word.contains(char::is_alphanumeric)).count() > 1;
    // A Secret may hold manifests, whose kinds and names must stay readable everywhere else.
    let may_be_a_password = |word: &&str| {
        !is_plain(word) || is_mixed(word) || pattern!(r"\w[#&!%^*?]|^[a-z]{10,}[0-9]+$").is_match(word)
    };
    let lines = file.lines().map(str::trim).filter(has_several_values);
    lines.chain(words(file).filter(may_be_a_password)).filter(|text| text.len() >= SHORTEST)
}

/// What a program may print in place of a private part: most of it, or its form in a URL or in JSON.
pub fn disguises(part: &str) -> Vec<String> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    let mut forms: Vec<String> = telling_pieces(part).map(str::to_owned).collect();
    let in_a_url = utf8_percent_encode(part, ESCAPED).to_string();
    if in_a_url != part {
        forms.push(in_a_url);
    }
    // A password in a URL is escaped there, and not where the program uses it.
    let decoded = percent_decode_str(part).decode_utf8().ok();
    forms.extend(decoded.filter(|form| form != part && form.len() >= SHORTEST).map(String::from));
    // Python escapes what is not ASCII, and Go what HTML would.
    let in_python = with_unicode_escapes(part, |letter| !letter.is_ascii());
    let in_go = with_unicode_escapes(part, |letter| "<>&".contains(letter));
    forms.extend([in_python, in_go].into_iter().filter(|form| form != part));
    forms
}

fn with_unicode_escapes(text: &str, is_escaped: fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if is_escaped(letter) {
            escaped.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\u{unit:04x}")));
        } else {
            escaped.push(letter);
        }
    }
    escaped
}

/// The entries of a Secret that are keys of raw bytes, each with the forms in which programs print it.
pub fn binary_keys(secret: &Value) -> Vec<(&str, Vec<String>)> {
    const LONGEST: usize = 256;
    let mut keys = Vec::new();
    for (key, stored) in secret.map("data") {
        let Ok(bytes) = STANDARD.decode(stored) else { continue };
        if str::from_utf8(&bytes).is_ok() || !(SHORTEST..=LONGEST).contains(&bytes.len()) {
            continue;
        }
        let mut forms = byte_lists(&bytes);
        forms.extend([STANDARD_NO_PAD.encode(&bytes), URL_SAFE_NO_PAD.encode(&bytes)]);
        // Python escapes a single quote only if there is a double one too.
        let escaped = bytes.escape_ascii().to_string().replace(r#"\""#, "\"");
        forms.push(if bytes.contains(&b'"') { escaped } else { escaped.replace(r"\'", "'") });
        keys.push((key, forms));
    }
    keys
}

/// The pieces of a password that give most of it away. A parser that stumbles on its punctuation prints those, and
/// a table that cuts its columns prints the start.
fn telling_pieces(password: &str) -> impl Iterator<Item = &str> {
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

/// A default password, or a word that has the ending of a common one. It would be found in many a log.
fn is_an_ordinary_word(text: &str) -> bool {
    let is_common = pattern!(
        r"(?xi) ^(password|changeme|changeit|postgres(ql)?|rabbitmq|keycloak|wordpress|nextcloud|prometheus|minioadmin|localhost
        |database|standard|redacted|disabled|customer|username|kubernetes|plaintext|anonymous|insecure|defaults?)$
        | (tion|sion|ing|ment|[^e]ed|[ai]ble|ive|ity|[ae]nce|[ae]nt|al|ary|ory|ate|ally)s?$"
    );
    pattern!("^[A-Z]?[a-z]{1,11}$").is_match(text) && (text.len() < SHORTEST || is_common.is_match(text))
}

/// The ways in which programs print a list of bytes or of characters.
pub fn as_lists(value: &str) -> Vec<String> {
    let mut forms = byte_lists(value.as_bytes());
    // The last four are what UTF-16 has between letters.
    for separator in [" ", ",", ", ", "', '", r#"",""#, r#"", ""#, "\0", r"\x00", r"\u0000", r"\0"] {
        forms.push(join(value.chars(), separator));
    }
    // A key that people type or compare is shown in groups.
    if value.len() >= 2 * SHORTEST && value.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        for spelling in BTreeSet::from([value.to_owned(), value.to_uppercase(), value.to_lowercase()]) {
            for (size, separator) in [(2, ":"), (2, " "), (4, " "), (4, "-"), (5, " "), (5, "-"), (8, " ")] {
                forms.push(join(spelling.as_bytes().chunks(size).map(String::from_utf8_lossy), separator));
            }
        }
    }
    forms
}

/// A value of several words, with something else between them or with nothing.
pub fn rejoined(value: &str) -> Vec<String> {
    let words: Vec<&str> = value.split(['-', '_', '.', ' ']).collect();
    if !(3..=24).contains(&words.len()) || !words.iter().all(|word| pattern!(r"^\w+$").is_match(word)) {
        return Vec::new();
    }
    ["", " ", "-", "_", ".", "+", ",", ", ", "', '", r#"",""#, r#"", ""#].map(|sign| words.join(sign)).into()
}

fn byte_lists(bytes: &[u8]) -> Vec<String> {
    let digits = hex(bytes);
    let mut forms = vec![digits.to_uppercase(), digits];
    for separator in [" ", ",", ", "] {
        forms.push(join(bytes, separator));
    }
    for separator in [" ", ":", ", 0x", r"\x"] {
        forms.push(join(bytes.iter().map(|byte| format!("{byte:02x}")), separator));
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_of_small_letters_is_private_unless_it_is_a_common_word() {
        assert_eq!(parts("settings.xml", "<password>falconridge</password>"), ["falconridge"]);
        assert_eq!(parts("mail.yaml", "user: mailer\npass: orchardlamp\n"), ["orchardlamp"]);
        for common in ["postgres", "changeme", "production", "required"] {
            assert_eq!(parts("DB_PASSWORD", common), [""; 0]);
        }
    }

    #[test]
    fn a_password_from_a_url_is_known_without_its_escapes() {
        assert!(disguises("tin%40kettle%2Fsong").contains(&"tin@kettle/song".to_owned()));
    }
}
