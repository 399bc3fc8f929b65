//! Finds parts of a key. A terminal wraps it, a table cuts it, and an error quotes its middle.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use super::needles::{Needles, SHORTEST};
use crate::words::is_plain;

/// A shorter key has no part that tells, and a longer text is no key.
const KEY_LENGTHS: RangeInclusive<usize> = 16..=2000;

#[derive(Default)]
pub struct Fragments {
    keys: Vec<String>,
    /// Each key, cut into blocks: the keys that have the block, and where. A fragment is grown from a block.
    blocks: Needles<Vec<(usize, usize)>>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fragment<'k> {
    pub key: &'k str,
    pub in_key: usize,
    pub in_text: usize,
    pub length: usize,
}

impl Fragment<'_> {
    pub fn range(&self) -> Range<usize> {
        self.in_text..self.in_text + self.length
    }

    /// A key may have words in it, which other texts have too.
    pub fn is_telling(&self) -> bool {
        !is_plain(&self.key[self.in_key..self.in_key + self.length])
    }
}

impl Fragments {
    /// Takes the value if it is one word that reads like a key.
    pub fn add(&mut self, key: &str) {
        /// Many tokens start alike. Each has other blocks that are its own.
        const MOST_KEYS_OF_A_BLOCK: usize = 8;
        let is_one_word = key.bytes().all(|byte| byte.is_ascii_graphic()) && !key.contains("://");
        if !KEY_LENGTHS.contains(&key.len()) || !is_one_word || is_plain(key) {
            return;
        }
        let last = key.len() - SHORTEST;
        if self.blocks.get(&key[last..]).into_iter().flatten().any(|(index, _)| self.keys[*index] == key) {
            return;
        }
        for at in (0..last).step_by(SHORTEST).chain([last]) {
            let block = &key[at..at + SHORTEST];
            let mut places = self.blocks.get(block).cloned().unwrap_or_default();
            if places.len() < MOST_KEYS_OF_A_BLOCK {
                places.push((self.keys.len(), at));
                self.blocks.insert(block, places);
            }
        }
        self.keys.push(key.to_owned());
    }

    /// A fragment is found if it has the key's first or last six characters, or any eleven.
    pub fn find(&self, text: &str) -> BTreeSet<Fragment<'_>> {
        let is_same = |(one, other): &(&u8, &u8)| one == other;
        let mut found = BTreeSet::new();
        // For each key and each way to lay it over the text, where the last fragment ends. Its blocks are not grown again.
        let mut ends = BTreeMap::new();
        for (block, places) in self.blocks.find(text) {
            for &(index, at) in places {
                let end = ends.entry((index, block.start.wrapping_sub(at))).or_insert(0);
                if block.end <= *end {
                    continue;
                }
                let key = self.keys[index].as_str();
                let (key_before, key_after) = key.as_bytes().split_at(at);
                let (text_before, text_after) = text.as_bytes().split_at(block.start);
                let before =
                    key_before.iter().rev().zip(text_before.iter().rev()).take_while(is_same).count();
                let after = key_after.iter().zip(text_after).take_while(is_same).count();
                *end = block.start + after;
                found.insert(Fragment {
                    key,
                    in_key: at - before,
                    in_text: block.start - before,
                    length: before + after,
                });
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
        fn any_eleven_characters_of_a_key_are_found(key in "([a-z][0-9][A-Z]){8,20}", start in 0..13usize) {
            let mut fragments = Fragments::default();
            fragments.add(&key);
            let text = format!("é {} é", &key[start..start + 11]);
            prop_assert!(fragments.find(&text).iter().any(|fragment| fragment.range() == (3..14)));
        }
    }
}
