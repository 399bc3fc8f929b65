//! Finds a secret whose spaces or signs are spelt in some other way: escaped, or as the commas of a list.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// With less in all, or in the longest piece, the pieces would be found in any text.
const SHORTEST: usize = 8;
const SHORTEST_ANCHOR: usize = 4;

const LONGEST_GAP: usize = 24;

/// The runs of a value that no format escapes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Pieces(Vec<String>);

fn is_never_escaped(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "-_.".contains(letter)
}

impl Pieces {
    pub fn of(value: &str) -> Option<Self> {
        let runs = value.split(|letter| !is_never_escaped(letter)).filter(|run| !run.is_empty());
        let pieces = Self(runs.map(str::to_owned).collect());
        let length: usize = pieces.0.iter().map(String::len).sum();
        let is_telling = length >= SHORTEST && pieces.longest().len() >= SHORTEST_ANCHOR;
        (pieces.0.len() > 1 && is_telling).then_some(pieces)
    }

    pub fn longest(&self) -> &str {
        self.0.iter().max_by_key(|piece| piece.len()).map_or("", String::as_str)
    }

    pub fn are_in(&self, line: &str) -> bool {
        line.match_indices(self.0[0].as_str()).any(|(start, _)| self.end(line, start).is_some())
    }

    /// Where they end, if the others follow the first one at `start` in their order, with a short gap before each.
    fn end(&self, text: &str, start: usize) -> Option<usize> {
        let mut end = start + self.0[0].len();
        for piece in &self.0[1..] {
            let reach = text.floor_char_boundary(end + LONGEST_GAP + piece.len());
            let gap = text[end..reach].find(piece.as_str()).filter(|gap| *gap > 0)?;
            end += gap + piece.len();
        }
        Some(end)
    }
}

/// The pieces of many secrets, by the first piece of each.
#[derive(Default)]
pub(super) struct Scattered(BTreeMap<String, BTreeSet<Pieces>>);

impl Scattered {
    pub fn add(&mut self, secret: &str) {
        // A URL starts like every other, and its password is learned by itself.
        if let Some(pieces) = Pieces::of(secret).filter(|_| !secret.contains("://")) {
            self.0.entry(pieces.0[0].clone()).or_default().insert(pieces);
        }
    }

    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        if self.0.is_empty() {
            return found;
        }
        let mut start = 0;
        for run in text.split_inclusive(|letter| !is_never_escaped(letter)) {
            let word = run.trim_end_matches(|letter| !is_never_escaped(letter));
            for pieces in self.0.get(word).into_iter().flatten() {
                found.extend(pieces.end(text, start).map(|end| start..end));
            }
            start += run.len();
        }
        found
    }
}
