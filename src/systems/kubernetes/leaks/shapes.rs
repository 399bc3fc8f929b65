//! Credentials that are in no Secret that was read, and are known by their form.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::plan::redact::{TOKEN_PREFIX, password_places, passwords_in_urls};
use crate::systems::harmless::private::{SHORTEST, mixed_logins};
use crate::words::{is_mixed, is_plain, pattern};

pub fn has_a_credential(line: &str) -> bool {
    has_a_token(line) || has_a_secret_url(line) || has_a_login(line) || sets_a_password(line)
}

/// Such as a ServiceAccount's token, or a user's.
fn has_a_token(line: &str) -> bool {
    pattern!(
        r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{16,}|(?i:authorization\W{1,6}(bearer|basic)) [\w.~+/-]{20,}|(?i:cookie\W.*(sess|sid|token|auth)[\w.-]*)=[\w%.+/-]{20,}|-----BEGIN [A-Z ]*PRIVATE KEY"
    )
    .is_match(line) || pattern!(&format!(r"\b{TOKEN_PREFIX}[\w-]{{20,}}")).is_match(line)
}

/// Whoever has a signed URL, or that of an incoming webhook, needs no login.
fn has_a_secret_url(line: &str) -> bool {
    let urls = pattern!(
        r"://\S*[?&](?i:sig|x-(?:amz|goog)-signature)=([\w%+/=-]{20,})|hooks\.slack\.com/services/\w+/\w+/(\w{20,})|discord\.com/api/webhooks/[0-9]+/([\w-]{20,})"
    );
    urls.captures_iter(line).any(|url| !is_plain(url.extract::<1>().1[0]))
}

/// A URL, a DSN or a command line with a password that no program has masked. It may be from a file that a vault's agent has written.
fn has_a_login(line: &str) -> bool {
    // With a slash, it may be a port and a path, as in an image's `registry:5000/app@sha256`.
    let is_a_password =
        |word: &str| !word.contains('/') && is_random_and_unmasked(word.trim_matches(['"', '\'']));
    let mut logins = password_places().into_iter().flat_map(|place| place.captures_iter(line));
    passwords_in_urls(line).chain(mixed_logins(line)).any(is_a_password)
        || logins.any(|login| is_a_password(&login[2]))
}

/// The same for a setting that a program prints. A `token` may be for the next page, and a `secret` a Secret's name.
fn sets_a_password(line: &str) -> bool {
    let settings = pattern!(
        r#"(?i)(?:password|passwd|passphrase|(?:\b|_|db)(?:pass|pwd)|(?:api|secret|secret.?access|account|shared.?access).?key|client.?secret|(?:auth|api|private|vault|security|access|refresh)[-_]token|[?&](?:secret|access_token))(?:\\?["'\]]{0,2}(?:\s*(?:=>|[:=|│])\s*|\s{2,}|\t)(?:[\[(]?[bu]?\\?["']|\[)?|\\?["'], ?[bu]?\\?["'])([^\s"',;\\/][^\s"',;\\]*)"#
    );
    // A call or a command as a client's trace prints it: a user and a password, or for `auth` the password alone.
    let pairs = pattern!(
        r#"(?i)(?:auth(?:enticate)?|login|credentials)[\\'"]{0,2}(?:\W{0,4}[(\[]|,)[(\[ ]{0,3}b?\\?['"][^'"]*['"], ?b?\\?['"]((?:[^'"\\]|\\[^'"])+)"#
    );
    let alone = pattern!(r#"(?i)\bauth[\\'"]{0,2}(?:[(\[]|,)[(\[ ]{0,3}b?\\?['"]([^'"\\]+)\\?['"] ?[)\]]"#);
    let command = pattern!(r"\bAUTH (?:[a-z][\w-]* )?([[:alnum:]]{12,})\b");
    let mut found = [settings, pairs, alone, command].into_iter().flat_map(|form| form.captures_iter(line));
    found.any(|setting| is_random_and_unmasked(&setting[1]))
}

fn is_random_and_unmasked(word: &str) -> bool {
    (!is_plain(word) || (word.len() >= SHORTEST && is_mixed(word)))
        && !pattern!(r"(?i)[*$<{\[]|%2a|xxx|redact|hidden|masked").is_match(word)
}

pub fn spells_a_credential(line: &str) -> bool {
    pattern!("[A-Za-z0-9+/]{24,}").find_iter(line).any(|word| {
        let whole = &word.as_str()[..word.len() - word.len() % 4];
        let text = STANDARD_NO_PAD.decode(whole).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        text.is_some_and(|text| {
            pattern!(r#"(?i)(secret|passw(or)?d|api[-_]?key)"?\s*[:=]|PRIVATE KEY"#).is_match(&text)
        })
    })
}
