//! Small pieces of English and formatting that every layer needs.

mod plain;

use std::borrow::Cow;
use std::fmt::Display;

use jiff::SignedDuration;
pub use plain::{is_mixed, is_plain, oddness};

/// "1 Pod", "3 Pods".
pub fn count(n: usize, noun: &str) -> String {
    format!("{} {noun}{}", figure(n as f64), if n == 1 { "" } else { "s" })
}

/// How the operator starts this program.
pub fn program() -> &'static str {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    if path.file_name().is_some_and(|name| name == "kubectl-triage") { "kubectl triage" } else { "triage" }
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// The first few items, and how many more there are.
pub fn sample<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 4;
    let items: Vec<T> = items.into_iter().collect();
    match items.len().saturating_sub(SHOWN) {
        0 | 1 => join(items, ", "),
        more => format!("{} and {more} more", join(&items[..SHOWN], ", ")),
    }
}

/// To the nearest whole number, with its thousands marked: "1,060".
pub fn figure(number: f64) -> String {
    let digits = format!("{:.0}", number.abs().round());
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    format!("{}{}", if number.round() < 0.0 { "-" } else { "" }, join(groups, ","))
}

/// "$10,317", and with cents where they matter: "$4.20".
pub fn dollars(amount: f64) -> String {
    if (0.005..9.995).contains(&amount) { format!("${amount:.2}") } else { format!("${}", figure(amount)) }
}

/// "40.9%", "100%".
pub fn percent(share: f64) -> String {
    format!("{}%", format!("{:.1}", share.max(0.0)).trim_end_matches(".0"))
}

/// A new file's name, from a name that may have any character: "shop-20260511T021407Z.dump".
pub fn file_name(name: &str, at: jiff::Timestamp, extension: &str) -> String {
    format!(
        "{}-{}.{extension}",
        pattern!(r"^[.-]|[^\w.-]").replace_all(name, "_"),
        at.strftime("%Y%m%dT%H%M%SZ")
    )
}

pub fn hex(bytes: &[u8]) -> String {
    join(bytes.iter().map(|byte| format!("{byte:02x}")), "")
}

/// A duration in its largest unit that keeps two significant digits or so: "45s", "12m", "3h", "41d".
pub fn age(duration: SignedDuration) -> String {
    match duration.as_secs().max(0) {
        s @ 0..120 => format!("{s}s"),
        s @ 120..7200 => format!("{}m", s / 60),
        s @ 7200..172_800 => format!("{}h", s / 3600),
        s => format!("{}d", s / 86_400),
    }
}

/// As [`age`], for a number of seconds.
pub fn seconds(n: u64) -> String {
    age(SignedDuration::from_secs(n.cast_signed()))
}

/// One line of at most about 300 characters. It is cut between words, so that redaction still
/// sees a secret whole or not at all.
pub fn excerpt(text: &str) -> String {
    let mut line = String::new();
    for word in text.split_whitespace() {
        if line.len() + word.len() > 300 {
            return line + "…";
        }
        line += word;
        line.push(' ');
    }
    line.trim_end().to_owned()
}

/// The text without a terminal's colours, which split its words. A JSON log has them escaped.
pub fn uncoloured(text: &str) -> Cow<'_, str> {
    pattern!(r"(\x1b|\\u001[bB])\[[0-9;]*[mK]").replace_all(text, "")
}

/// The candidate that `typed` most likely stands for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    scored.filter(|(distance, _)| *distance <= 2).min().map(|(_, name)| name)
}

/// Whether one name may be written for the other: it starts with it, or is a slip or two away.
pub fn resembles(one: &str, other: &str) -> bool {
    let shorter = one.len().min(other.len());
    one != other
        && ((shorter >= 3 && (one.starts_with(other) || other.starts_with(one)))
            || strsim::damerau_levenshtein(one, other) <= (shorter / 4).min(2))
}

/// Whether names that resemble each other may well be two things: they differ in a number, in a
/// last letter, or in a word such as `staging` or `replica`.
pub fn is_variant(one: &str, other: &str) -> bool {
    let marks = pattern!(
        r"[0-9]+|(^|[-_.])([a-z]|prod\w*|stag\w*|dev|test|qa|uat|canary|preview|blue|green|old|new|ro|rw|read\w*|replicas?|primary|master|headless|metrics|exporter|system)\b"
    );
    let of = |name| Vec::from_iter(marks.find_iter(name).map(|mark| mark.as_str()));
    of(one) != of(other)
}

/// A word as a POSIX shell reads it back.
pub fn quote(word: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=@,+".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A regular expression that is written in the source, compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"));
        &*COMPILED
    }};
}
pub(crate) use pattern;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_quoted_word_reads_back_as_one_word(word in "[ -~\n]{0,20}") {
            prop_assert_eq!(shlex::split(&quote(&word)), Some(vec![word]));
        }
    }

    #[test]
    fn a_slip_is_told_from_a_sibling() {
        let is_slip = |one, other| resembles(one, other) && !is_variant(one, other);
        assert!(
            is_slip("mongo", "mongodb") && is_slip("loki-server", "loki") && is_slip("rabitmq", "rabbitmq")
        );
        for (one, other) in
            [("db", "mq"), ("shard-1", "shard-2"), ("orders-replica", "orders"), ("zone-a", "zone-b")]
        {
            assert!(!is_slip(one, other), "{one}");
        }
    }

    #[test]
    fn an_excerpt_never_ends_inside_a_word() {
        let text = format!("{}postgres://app:hunter2-hunter2@db/x", "word ".repeat(56));
        assert!(excerpt(&text).ends_with("word …"));
    }
}
