//! Puts together what a log has cut into rows, so that it can be searched as one line.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::redact::{Fragments, dump_row};
use crate::words::pattern;

/// Each line that it returns starts as the first of its rows does, with the time.
pub fn unwrapped(log: &str, keys: &Fragments) -> Vec<String> {
    [dumps_in(log), wrapped_base64_in(log), wrapped_keys_in(log, keys)].concat()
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
