//! Finds any of a growing set of strings, in a time that hardly depends on how many there are.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Range};

/// Shorter strings are too likely to be ordinary words or numbers, and are never looked for.
pub const SHORTEST: usize = 6;

/// An automaton would have to be built again each time that a namespace adds its secrets.
pub struct Needles<T> {
    /// The first [`SHORTEST`] bytes of each.
    starts: BTreeSet<u64>,
    all: BTreeMap<String, T>,
}

impl<T> Default for Needles<T> {
    fn default() -> Self {
        Self { starts: BTreeSet::new(), all: BTreeMap::new() }
    }
}

fn shifted(window: u64, byte: u8) -> u64 {
    (window << 8 | u64::from(byte)) & ((1 << (8 * SHORTEST)) - 1)
}

impl<T> Needles<T> {
    pub fn get(&self, needle: &str) -> Option<&T> {
        self.all.get(needle)
    }

    pub fn insert(&mut self, needle: &str, meaning: T) {
        if needle.len() >= SHORTEST {
            self.starts.insert(needle.bytes().take(SHORTEST).fold(0, shifted));
            self.all.insert(needle.to_owned(), meaning);
        }
    }

    /// Every occurrence, from left to right. They may overlap.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, &T)> {
        let mut found = Vec::new();
        if self.all.is_empty() {
            return found;
        }
        let mut window = 0;
        for (at, byte) in text.bytes().enumerate() {
            window = shifted(window, byte);
            if at + 1 < SHORTEST || !self.starts.contains(&window) {
                continue;
            }
            let start = at + 1 - SHORTEST;
            // Each needle that `rest` starts with sorts before it. So does any that lies between them,
            // and what that one has in common with `rest` is the most that is left to find.
            let mut rest = &text[start..];
            while rest.len() >= SHORTEST
                && let Some((needle, meaning)) =
                    self.all.range::<str, _>((Bound::Unbounded, Bound::Included(rest))).next_back()
            {
                let mut common =
                    needle.bytes().zip(rest.bytes()).take_while(|(one, other)| one == other).count();
                if common == needle.len() {
                    found.push((start..start + common, meaning));
                    common -= 1;
                }
                rest = &rest[..rest.floor_char_boundary(common)];
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_finds_what_trying_each_at_each_place_finds(
            all in prop::collection::btree_set("[aé]{6,9}", 0..20),
            text in "[aéè]{0,5}[aé]{0,30}",
        ) {
            let mut needles = Needles::default();
            let mut expected = BTreeSet::new();
            for needle in &all {
                needles.insert(needle, ());
                let starts = text.char_indices().map(|(at, _)| at).filter(|at| text[*at..].starts_with(needle));
                expected.extend(starts.map(|at| (at, at + needle.len())));
            }
            let found = needles.find(&text).into_iter().map(|(range, ())| (range.start, range.end));
            prop_assert_eq!(BTreeSet::from_iter(found), expected);
        }
    }
}
