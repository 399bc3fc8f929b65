//! Whether two names can be meant for one thing. That alone settles nothing: it only rules candidates out.

use crate::words::{is_variant, pattern};

/// Each is another program or protocol than the word without its `s`: a router, or the same over TLS.
const PROGRAMS_LIKE_PLURALS: [&str; 3] = ["mongos", "rediss", "stomps"];

/// The names have the same words, but for a typing error or an ending in one of them.
///
/// A word more is another instance (`orders-db-archive`), and so is another number or short code (`rates-dk`).
pub fn is_misspelling(wanted: &str, present: &str) -> bool {
    let marks = ['-', '_', '.'];
    if wanted.replace(marks, "") == present.replace(marks, "") {
        return wanted != present && !is_variant(wanted, present);
    }
    if wanted.split(marks).count() != present.split(marks).count() || is_variant(wanted, present) {
        return false;
    }
    let pairs = wanted.split(marks).zip(present.split(marks));
    let differing: Vec<(&str, &str)> = pairs.filter(|(one, other)| one != other).collect();
    let [(one, other)] = differing[..] else { return false };
    let shorter = one.len().min(other.len());
    let longer = one.len().max(other.len());
    let is_ending = shorter >= 5
        && !PROGRAMS_LIKE_PLURALS.iter().any(|program| [one, other].contains(program))
        && [(one, other), (other, one)]
            .iter()
            .any(|(long, short)| matches!(long.strip_prefix(short), Some("s" | "db" | "ql" | "mq")));
    // A letter that is left out, added or swapped is a slip. One in place of another makes `iceland` of `ireland`.
    let is_other_letter = one.len() == other.len() && strsim::levenshtein(one, other) == 1;
    // A letter in front or at the end is a part of the word: `mtls`, `https`.
    let is_affix = one.len() != other.len()
        && [(one, other), (other, one)]
            .iter()
            .any(|(long, short)| long.starts_with(short) || long.ends_with(short));
    let is_slip = !is_other_letter && !is_affix && strsim::damerau_levenshtein(one, other) == 1;
    is_ending || (longer >= 4 && is_slip)
}

/// Whether the `owner` has the word in which the names differ as `wanted` spells it. Then that is no slip.
pub fn is_spelt_as_meant(wanted: &str, present: &str, owner: &str) -> bool {
    let marks = ['-', '_', '.'];
    let mut own_words = wanted.split(marks).filter(|word| !present.split(marks).any(|other| other == *word));
    own_words.any(|word| owner.split(marks).any(|other| other == word))
}

/// One name is the other with a version after it.
pub fn is_other_version(wanted: &str, present: &str) -> bool {
    pattern!("-(v[0-9]+|new|old)$").replace(wanted, "") == present
}

/// `LOG_LEVEL` and `log-level` are one name.
pub fn is_the_same_key(one: &str, other: &str) -> bool {
    bare_key(one) == bare_key(other)
}

pub fn bare_key(key: &str) -> String {
    key.to_lowercase().replace(['-', '_', '.'], "")
}

#[cfg(test)]
mod tests {
    use super::is_misspelling;

    #[test]
    fn a_misspelling_is_told_from_a_sibling() {
        for (wanted, present) in [
            ("mongo", "mongodb"),
            ("rabitmq", "rabbitmq"),
            ("app-cnofig", "app-config"),
            ("webapp", "web-app"),
        ] {
            assert!(is_misspelling(wanted, present), "{wanted}");
        }
        for (wanted, present) in [
            ("orders-db", "orders-db-archive"),
            ("redis-sessions", "redis"),
            ("rates-de", "rates-dk"),
            ("rates-iran", "rates-iraq"),
            ("pricing-iceland", "pricing-ireland"),
            ("gateway-mtls", "gateway-tls"),
            ("rates-niger", "rates-nigeria"),
            ("shard1", "shard2"),
            ("shop-mongos", "shop-mongo"),
            ("shop-rediss", "shop-redis"),
            ("payments", "paymentsmock"),
            ("cart", "card"),
        ] {
            assert!(!is_misspelling(wanted, present), "{wanted}");
        }
    }
}
