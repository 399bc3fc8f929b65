//! The places in a script where a password of plain words may stand.
//!
//! Each program has its own way to take one. So the arguments of a program that no check reads count as settings,
//! which a capture keeps only where it knows them to be harmless.

use std::ops::Range;

use super::Keep;
use super::needed::is_read;
use super::words::unknown_words;
use crate::words::{is_mixed, pattern};

/// The words of `code` that read like words, and may be passwords by their place or their form.
pub fn possible_passwords(code: &str, key: &str, is_known: &dyn Fn(&str) -> bool) -> Vec<Range<usize>> {
    let places = if key.ends_with(".sql") {
        [vec![], vec![], vec![]]
    } else {
        [arguments(code), piped(code), announced(code)]
    };
    let (mut parts, _) = unknown_words(code, key, Keep::Settings, is_known);
    parts.retain(|part| {
        let is_among = |places: &Vec<Range<usize>>| {
            let next = places.partition_point(|place| place.end <= part.start);
            places.get(next).is_some_and(|place| place.start <= part.start)
        };
        places.iter().any(is_among) || (is_mixed(&code[part.clone()]) && !is_a_file(&code[part.clone()]))
    });
    parts
}

pub(super) fn is_a_file(word: &str) -> bool {
    pattern!(r"\.(sh|py|js|rb|jar|sql|ya?ml|json|toml|conf)$").is_match(word)
}

/// What `echo` or `printf` feeds to another program, which takes a password that way to keep it off its command line.
fn piped(code: &str) -> Vec<Range<usize>> {
    let pipes = pattern!(r"\b(?:echo|printf) ([^\n;|]+)\| *([\w./-]+)").captures_iter(code);
    let unread = pipes.filter(|pipe| !pattern!("^((ba)?sh|psql|kubectl|grep)$").is_match(&pipe[2]));
    unread.filter_map(|pipe| Some(pipe.get(1)?.range())).collect()
}

/// The words after a protocol's command to log in.
fn announced(code: &str) -> Vec<Range<usize>> {
    let logins = pattern!(r"(?:AUTH|PASS|LOGIN|\b(?i:password|passwd|passphrase)) +([^\s;|]+(?: [^\s;|]+)?)");
    logins.captures_iter(code).filter_map(|login| Some(login.get(1)?.range())).collect()
}

/// A flag's value, and all that follows a URL or a word for a login, in the order of the text.
fn arguments(code: &str) -> Vec<Range<usize>> {
    let commands = pattern!(r"(?:\\\r?\n|[^\n;|&(`])+");
    let words = pattern!(r#"(?:"[^"\n]*"|'[^'\n]*'|[^\s\\])+"#);
    let leads_in =
        pattern!(r"^(if|then|else|elif|do|while|until|!|\{|exec|env|time|timeout|sudo|[0-9]+s?|\w+=.*)$");
    let speaks_of_a_login = pattern!("://|(?i:user|login|passw|auth|credential)");
    let mut places = Vec::new();
    for command in commands.find_iter(code) {
        let mut words = words.find_iter(command.as_str()).skip_while(|word| leads_in.is_match(word.as_str()));
        let Some(program) = words.next().map(|word| word.as_str()) else { continue };
        if !pattern!(r"^[0-9]?[a-z./][\w./-]*$").is_match(program) || is_read_by_checks(program) {
            continue;
        }
        let mut follows_a_login = program.contains("passw");
        let mut before = "";
        for word in words {
            let text = word.as_str();
            let flag = if text.starts_with('-') { text.split('=').next().unwrap_or(text) } else { before };
            let is_a_value = flag.starts_with('-') && !is_read(flag);
            if (is_a_value || follows_a_login) && !is_a_file(text) {
                places.push(command.start() + word.start()..command.start() + word.end());
            }
            follows_a_login |= speaks_of_a_login.is_match(text);
            before = if text.contains('=') { "" } else { text };
        }
    }
    places
}

/// Shells, their tools, and the clients whose calls the checks follow. The redactor knows where these take a password.
fn is_read_by_checks(program: &str) -> bool {
    pattern!(
        r"(?x) (^|/)((ba|da|a)?sh|busybox|echo|printf|test|set|for|trap|cat|grep|rm|find|python3?|node
        |psql|pg_isready|kubectl|helm|nc|ncat|curl|wget|nslookup|getent|ping|dig|wait-for[\w.-]*)$"
    )
    .is_match(program)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::redact::replace_parts;

    fn left(code: &str) -> String {
        replace_parts(code, possible_passwords(code, "run.sh", &|word| word == "orders"), |_| "#".into())
    }

    #[test]
    fn an_unknown_program_loses_what_may_be_its_password() {
        for (code, expected) in [
            ("report -S orders -P sunshine", "report -S orders -P #"),
            (
                "until report \\\n  -w 'open sesame'; do sleep 1; done",
                "until report \\\n  -w '# #'; do sleep 1; done",
            ),
            ("X=1 /opt/report --pin=sunshine --queue mail", "X=1 /opt/report --pin=# --queue mail"),
            ("store alias set http://files:9000 backup sunshine", "store alias set http://files:9000 # #"),
            ("brokerctl add_user app sunshine && echo done", "brokerctl add_user # # && echo done"),
            ("7z a -psunshine /tmp/a.7z", "7z a -p# /tmp/a.7z"),
            ("unpack -kotter31ridge -port 80", "unpack -k# -port 80"),
            ("echo sunshine | nc queue 6379", "echo # | nc queue 6379"),
            ("cat >f <<END\nAUTH app sunshine\nEND", "cat >f <<END\nAUTH # #\nEND"),
            ("connect('db', 'Granite.Fox77')", "connect('db', '#')"),
        ] {
            assert_eq!(left(code), expected);
        }
    }

    #[test]
    fn what_the_checks_follow_stays() {
        for code in [
            "until nc -z billing 5432; do echo waiting for login; done",
            "psql -h billing -d ledger -f V2__add_lines.sql",
            "exec bundle exec rake purge",
            "java -jar worker.jar",
        ] {
            assert_eq!(left(code), code);
        }
    }
}
