//! The words of a text that are not known to be harmless.

use std::ops::Range;

use super::Keep;
use super::needed::{is_read, names_a_host};
use crate::plan::redact::names_a_secret;
use crate::systems::kubernetes::{intent, stage};
use crate::words::{is_plain, oddness, pattern};

/// The parts of `text`, which stands under `key`, that `keep` does not cover. `is_known` says which
/// words can be read elsewhere in any case.
pub fn unknown_parts(
    text: &str,
    key: &str,
    keep: Keep,
    is_known: &dyn Fn(&str) -> bool,
) -> Vec<Range<usize>> {
    let whole = Vec::from_iter((!text.is_empty()).then_some(0..text.len()));
    match keep {
        Keep::All => Vec::new(),
        Keep::Nothing => whole,
        Keep::Words | Keep::Settings => {
            let (parts, is_useful) = unknown_words(text, key, keep, is_known);
            if parts.is_empty() || is_useful { parts } else { whole }
        }
    }
}

/// The same word by word, and whether a check could make anything of what is left.
pub fn unknown_words(
    text: &str,
    key: &str,
    keep: Keep,
    is_known: &dyn Fn(&str) -> bool,
) -> (Vec<Range<usize>>, bool) {
    let token = pattern!(
        r#"(?x) -----BEGIN\ CERTIFICATE-----[A-Za-z0-9+/=\s]*-----END\ CERTIFICATE-----
        | [0-9]{4}-[0-9]{2}-[0-9]{2}[T\ ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,9})?)?(Z|[+-][0-9]{2}:?[0-9]{2})?
        | [a-zA-Z][a-zA-Z0-9+.-]*://([^\s/"']*@)?[A-Za-z0-9_.-]*(:[0-9]+)?  # A URL up to its path.
        | [^\s"'`,;()\[\]{}<>=:@|&?\\]+"#
    );
    if let Some(start) = after_the_user(text, key) {
        return (Vec::from_iter(std::iter::once(start..text.len())), true);
    }
    let mut parts = Vec::new();
    // That an annotation is a sentence makes a step ask, whatever its words.
    let mut is_useful = keep == Keep::Words || intent::is_prose(text);
    let is_file = text.trim_end().contains('\n');
    let mut key = if is_file { "" } else { key };
    let mut place = "";
    let mut end = 0;
    for found in token.find_iter(text) {
        let word = found.as_str();
        let gap = &text[end..found.start()];
        let before = &text[..found.start()];
        let url = if gap.is_empty() { place } else { "" };
        end = found.end();
        place = "";
        // A key holds to the end of its line, and for the list under it.
        if gap.contains('\n') && word != "-" {
            key = "";
        }
        if let Some((scheme, rest)) = word.split_once("://") {
            // The redactor knows a password here by its shape.
            let user =
                rest.rsplit_once('@').map_or("", |(login, _)| login.split(':').next().unwrap_or(login));
            if !is_plain(user) && !user.starts_with('$') {
                let start = found.start() + scheme.len() + 3;
                parts.push(start..start + user.len());
            }
            place = word;
            is_useful = true;
        } else if let Some(start) = password_of_a_login(gap, word, &text[end..]) {
            parts.push(found.start() + start..end);
            is_useful = true;
        } else if word.contains([' ', ':'])
            || is_known(word)
            || is_address(word, key)
            || is_a_stage(word, key)
        {
            is_useful = true;
        } else if is_figure(word, key) {
            is_useful |= gap == ":" || is_read(key);
        } else if pattern!(r"^\$[A-Z_][A-Z0-9_]*$").is_match(word) {
            is_useful = true;
        } else if has_a_value_attached(word) && keep == Keep::Settings && !text[end..].starts_with('=') {
            parts.push(found.start() + 2..end);
            is_useful = true;
        } else {
            let is_key = pattern!(r#"^\\?["']?(:| *=)"#).is_match(&text[end..]);
            let is_syntax = word.starts_with('-') || before.ends_with("${") || before.ends_with("$(");
            // After a host that is put together from variables, the port and the path are one word.
            let follows_a_port = gap == ":" && pattern!("^[0-9]{2,5}/").is_match(word);
            let is_path =
                follows_a_port || word.starts_with('/') || word.starts_with("./") || word.starts_with("../");
            // The path on somebody else's server may be all that it takes to get in.
            let is_foreign = is_path && is_outside(url) && !pattern!(r"(?i)(\.|%2e){2}").is_match(word);
            let is_needed = !is_foreign && (is_syntax || is_path || (is_read(key) && !is_key));
            let is_variable = found.start() == 0 && is_key && pattern!("^[A-Z_]+$").is_match(word);
            let start = match keep == Keep::Words || is_key || is_needed {
                true => opaque_from(word, is_path),
                false => Some(usize::from(is_foreign)),
            };
            is_useful |= start != Some(0) && (is_needed || is_variable);
            if let Some(start) = start {
                // Where a path climbs is what `config-leak` looks for.
                let climb = word[start..].find("/..").filter(|at| is_plain(&word[start + at..]));
                parts.push(found.start() + start..climb.map_or(end, |at| found.start() + start + at));
            }
        }
        if place.is_empty() && pattern!(r#"^\\?["']?(:| *=)"#).is_match(&text[end..]) {
            key = word;
        }
    }
    (parts, is_useful)
}

/// Whether a flag of one letter seems to run on into a value, as in `-pPASSWORD`. Java's options are known.
fn has_a_value_attached(word: &str) -> bool {
    let runs_on = pattern!(r"^-([pP].{6,}|[a-zA-Z].{4,}[0-9].+|[a-zA-Z].{5,}[0-9])$");
    runs_on.is_match(word) && !pattern!("^-[DX]").is_match(word) && !is_read(word) && !names_a_secret(word)
}

/// A setting for a user may hold a whole login, as `user:password:uid` or `user%password`.
fn after_the_user(text: &str, key: &str) -> Option<usize> {
    let is_for_users = pattern!("(?i)(user(name)?|login|account)s?$").is_match(key);
    let is_a_name = pattern!(r"^(system|arn):|://|\n").is_match(text);
    let user = pattern!(r"^[\w.@\\-]+[:%]").find(text)?;
    (is_for_users && !is_a_name && user.end() < text.len()).then_some(user.end())
}

/// Where the password begins, if `word` ends the login of `user:password@host` or `user/password@alias`.
fn password_of_a_login(gap: &str, word: &str, rest: &str) -> Option<usize> {
    let host = rest.strip_prefix('@')?;
    // An image, a package or an action has its version in the same place.
    let is_a_version = pattern!(r"^(sha[0-9]+:|v?[0-9]+(\.[0-9x]+){0,2}($|[^.\w])|(latest|main|master)\b)");
    if !host.starts_with(char::is_alphanumeric) || is_a_version.is_match(host) {
        return None;
    }
    let start = if gap == ":" { 0 } else { pattern!(r"^\w+/").find(word)?.end() };
    let is_elsewhere = pattern!(r"^($|\$[A-Z_]|\*\*\*|__[0-9a-f]{16})").is_match(&word[start..]);
    (!is_elsewhere).then_some(start)
}

fn is_outside(url: &str) -> bool {
    pattern!(r"^(https?|wss?)://.*\.(com|net|org|io|dev|app|cloud|co|ai|me|[a-z]{2}|example|test)(:[0-9]+)?$")
        .is_match(url)
}

/// An IP address, or a name that can only be a host's.
fn is_address(word: &str, key: &str) -> bool {
    let host = pattern!(
        r"^([0-9]{1,3}\.){3}[0-9]{1,3}(/[0-9]+)?$|^localhost$|^\.?(svc|(svc\.)?cluster\.local)$|^([a-z0-9-]+\.)+(svc|local|internal|com|net|org|io|dev|cloud|example)\.?$"
    );
    host.is_match(word)
        || (pattern!("^[a-z][a-z0-9.-]*$").is_match(word)
            && names_a_host(key)
            && (word.contains('.') || word.len() < 16))
}

/// Such as the `staging` of `APP_ENV`.
fn is_a_stage(word: &str, key: &str) -> bool {
    stage::is_said_by(key)
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && stage::named_in(word).is_some()
}

/// Punctuation, a switch, a small or round number with its unit, a version, a date, or what its key calls an ID or a time.
fn is_figure(word: &str, key: &str) -> bool {
    let figure = pattern!(
        r"(?x) ^[^\w]{1,3}$ | ^[-=\#*/]+$ | ^(?i:true|false|yes|no|on|off|null|none)$
        | ^-?[0-9]{1,5}(0*|\.[0-9]{1,3})(ms|[smhd%]|[kKMGT]i?[Bb]?)?$ | ^v?[0-9]{1,4}(\.[0-9]{1,4}){1,2}$
        | ^20[2-9][0-9]-[01][0-9]-[0-3][0-9]$"
    );
    // The code for a door or a voucher is a small number too.
    if pattern!("(?i)(code|combination)$").is_match(key) && pattern!("^[0-9]{4,}$").is_match(word) {
        return false;
    }
    if figure.is_match(word) {
        return true;
    }
    if !word.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
        return false;
    }
    let is_id = pattern!(
        r"(?i:(^|[-_./])(u?u?id|sha|sha1|sha256|hash|digest|checksum|commit|revision|version|tag|at|time|timestamp|since|heartbeat|bytes|size)s?)$|[a-z](Id|ID|UID|Revision|Version|Hash|At|Time|Bytes)$|^checksum/"
    );
    let is_size = word.parse::<u64>().is_ok_and(|number| number % 1024 == 0);
    is_size || (is_id.is_match(key) && !pattern!("(?i)secret|token|session|key|pass|auth").is_match(key))
}

/// Where a word stops being plain. A path keeps the folders that lead there.
fn opaque_from(word: &str, is_path: bool) -> Option<usize> {
    let mut at = 0;
    for segment in word.split('/') {
        if !is_plain(segment) {
            // Base64 has slashes too, and a short piece of it can pass for a folder.
            return Some(if is_path || word[..at].contains(['.', '$']) { at } else { 0 });
        }
        at += segment.len() + 1;
    }
    let is_packed = word.len() >= 20 && !is_path && oddness(word) >= 6;
    is_packed.then_some(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::redact::replace_parts;

    fn left(key: &str, text: &str, keep: Keep) -> String {
        replace_parts(text, unknown_parts(text, key, keep, &|word| word == "orders"), |_| "#".into())
    }

    #[test]
    fn a_setting_keeps_only_what_leads_somewhere() {
        for (key, text, expected) in [
            ("ANYTHING", "correct-horse", "#"),
            ("ANYTHING", "two words: and more", "#"),
            ("ANYTHING", "48151623", "#"),
            ("ANYTHING", "orders", "orders"),
            ("ANYTHING", "kafka-a:9092", "kafka-a:9092"),
            ("WORKERS", "16", "16"),
            ("DB_HOST", "ordres", "ordres"),
            ("DB_NAME", "shop", "shop"),
            ("SFTP_USERS", "partner:otter-ridge:1001", "partner:#"),
            ("RPCUSER", "svc%otter-ridge", "svc%#"),
            ("DB_USER", "reports", "reports"),
            ("DB_NAME", "x8Kq2mZp0aLw", "#"),
            ("DSN", "postgres://db:5432/shop?other=word", "postgres://db:5432/shop?other=#"),
            ("ALERT_URL", "https://chat.example.com/in/open-sesame", "https://chat.example.com/#"),
            ("REPO", "http://git/x8Kq2mZp0aLw/../other", "http://git/#/../other"),
            ("DOOR_CODE", "48213", "#"),
            ("", "--licence=open-sesame", "--licence=#"),
            ("a.yaml", "url: http://db:80\nmotto: open sesame\n", "url: http://db:80\nmotto: # #\n"),
            ("a.yaml", "names:\n- one\n- two\nmore:\n- three\n", "names:\n- one\n- two\nmore:\n- #\n"),
        ] {
            assert_eq!(left(key, text, Keep::Settings), expected, "{key}");
        }
    }

    #[test]
    fn a_login_loses_its_password_whatever_the_program() {
        for (code, expected) in [
            ("erp/otterridge@ledger", "erp/#@ledger"),
            ("connect erp:otterridge@ledger now", "connect erp:#@ledger now"),
            ("erp/otterridge@10.0.0.4", "erp/#@10.0.0.4"),
            ("erp/$PASSWORD@ledger", "erp/$PASSWORD@ledger"),
            (
                "go install tools/lint@v1.2.3 tools/fmt@latest",
                "go install tools/lint@v1.2.3 tools/fmt@latest",
            ),
            ("ssh deploy@bastion", "ssh deploy@bastion"),
        ] {
            assert_eq!(left("", code, Keep::Words), expected);
        }
    }

    #[test]
    fn code_keeps_its_words_and_loses_its_keys() {
        for code in [
            "until pg_isready -h $DB_HOST -t 2; do sleep 1; done",
            "kubectl get validatingwebhookconfigurations.v1beta1 web-7d9f8b6c5d-x2k4q | sha256sum",
            "CREATE TABLE IF NOT EXISTS order_lines_2024 (id bigint); -- 20240131120000_add_lines.sql",
            "curl --cacert /var/run/secrets/kubernetes.io/serviceaccount/ca.crt $(date +%Y%m%d)",
            "java -XX:MaxRAMPercentage=75 -Xmx512m org.example.HttpServerMain m5.2xlarge eu-west-1a",
        ] {
            assert_eq!(left("", code, Keep::Words), code);
        }
        for key in [
            "Sup3rSecret",
            "Summer2024!",
            "saffronbridge77",
            "9f86d081884c7d65",
            "5f0c1a52-9d1e-4c57-8a7b-0e6d3c2b1a90",
            "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzEXAMPLEKEY",
            "qzkvtrwplmxbdfgh",
        ] {
            assert_eq!(left("", &format!("login {key} now"), Keep::Words), "login # now");
        }
    }
}
