//! Puts together what a log has cut into rows or compressed, so that it can be searched as one line.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::{GzDecoder, ZlibDecoder};

use crate::plan::redact::{Fragments, dump_row};
use crate::words::pattern;

/// Each line that it returns starts as the first of its rows does, with the time.
pub fn unwrapped(log: &str, keys: &Fragments) -> Vec<String> {
    [dumps_in(log), wrapped_base64_in(log), wrapped_keys_in(log, keys), compressed_in(log), announced_in(log)]
        .concat()
}

/// A banner says that a password follows, and has it on a line of its own. Each becomes a setting.
fn announced_in(log: &str) -> Vec<String> {
    let announces = pattern!(
        r"(?i)\b(password|passphrase|api.?key|(root|admin|access) token)\b[^:]{0,60}:\s*([|>][-+]?\s*)?$"
    );
    let mut lines = Vec::new();
    let mut is_due = false;
    for row in log.lines() {
        let (time, text) = row.split_once(' ').unwrap_or((row, ""));
        if text.trim().is_empty() {
            continue;
        }
        if is_due && !text.trim().contains(' ') {
            lines.push(format!("{time} password={}", text.trim()));
        }
        is_due = announces.is_match(text);
    }
    lines
}

/// What each message says that was compressed with gzip or zlib, and logged as base64. One that is cut short gives its start.
fn compressed_in(log: &str) -> Vec<String> {
    // Text seldom shrinks to less, and so the cost stays in step with the log's size.
    const MOST_EXPANSION: u64 = 50;
    let mut lines = Vec::new();
    for row in log.lines() {
        for blob in pattern!(r"\b(H4sI|e[JNAF])[A-Za-z0-9+/_-]{18,}").find_iter(row) {
            let mut digits = blob.as_str().replace('-', "+").replace('_', "/");
            digits.extend(std::iter::repeat_n('A', digits.len().next_multiple_of(4) - digits.len()));
            let packed = STANDARD.decode(&digits).unwrap_or_default();
            let unpacker: Box<dyn Read> = if digits.starts_with("H4sI") {
                Box::new(GzDecoder::new(&packed[..]))
            } else {
                Box::new(ZlibDecoder::new(&packed[..]))
            };
            let mut message = Vec::new();
            // What came before an error is kept.
            let _ = unpacker.take(MOST_EXPANSION * digits.len() as u64).read_to_end(&mut message);
            let time = row.split(' ').next().unwrap_or_default();
            lines.push(format!("{time} {}", String::from_utf8_lossy(&message)));
        }
    }
    lines
}

/// Each key that rows in a run have nearly all of, whatever stands around its fragments.
fn wrapped_keys_in(log: &str, keys: &Fragments) -> Vec<String> {
    const MOST_UNFOUND: usize = 10;
    let mut lines = Vec::new();
    // For each key: the first row of its run, and the places in it that the run has shown.
    let mut runs = BTreeMap::<&str, (&str, BTreeSet<usize>)>::new();
    for row in log.lines() {
        let mut fragments = keys.find(row);
        fragments.retain(|fragment| fragment.length < fragment.key.len());
        runs.retain(|key, _| fragments.iter().any(|fragment| fragment.key == *key));
        for fragment in fragments {
            let (first_row, shown) = runs.entry(fragment.key).or_insert((row, BTreeSet::new()));
            shown.extend(fragment.in_key..fragment.in_key + fragment.length);
            // The first row and the last may each have less of it than can be found.
            let is_whole = fragment.key.len() - shown.len() <= MOST_UNFOUND.min(fragment.key.len() / 4);
            if is_whole && shown.len() > fragment.length {
                lines.push(format!("{} {}", first_row.split(' ').next().unwrap_or_default(), fragment.key));
                runs.remove(fragment.key);
            }
        }
    }
    lines
}

/// Each run of base64 that goes over several lines, as one line. `base64` and `openssl` wrap what they print.
fn wrapped_base64_in(log: &str) -> Vec<String> {
    const SHORTEST_FULL_ROW: usize = 60;
    let mut runs = Vec::new();
    let mut rows: Vec<&str> = Vec::new();
    for line in log.lines().chain([""]) {
        let last_word = line.rsplit([' ', '=']).find(|word| !word.is_empty()).unwrap_or_default();
        let is_base64 = pattern!("^[A-Za-z0-9+/]+$").is_match(last_word);
        let is_full = is_base64 && last_word.len() >= SHORTEST_FULL_ROW;
        if is_full && rows.is_empty() {
            // With its time.
            rows.push(line.trim_end());
        } else if is_base64 && !rows.is_empty() {
            rows.push(last_word);
        }
        if !is_full {
            if rows.len() > 1 {
                runs.push(rows.concat());
            }
            rows.clear();
        }
    }
    runs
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
