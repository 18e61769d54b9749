//! Where a node's rows went, in a bit each, for the participants that lack the column that it was split on.

use serde::{Deserialize, Serialize};

/// A list of bits. Blocks differ among participants, so a node's bits run on from block to block with no padding.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Bits {
    /// Arrays of bytes, as integers would be sent with a length each.
    words: Vec<[u8; 8]>,
    len: usize,
}

impl Bits {
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, at: usize) -> bool {
        self.words.as_flattened().get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1)
    }

    /// Appends the `count` low bits of a word that has no others.
    fn push(&mut self, word: u64, count: usize) {
        let used = self.len % 64;
        if let Some(last) = self.words.last_mut().filter(|_| used > 0) {
            *last = (u64::from_le_bytes(*last) | word << used).to_le_bytes();
        }
        self.len += count;
        if self.len > 64 * self.words.len() {
            self.words.push((word >> ((64 - used) % 64)).to_le_bytes());
        }
    }

    pub fn join<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            let words = part.words.iter().map(|&word| u64::from_le_bytes(word));
            words.zip((0..).step_by(64)).for_each(|(word, first)| all.push(word, (part.len - first).min(64)));
        }
        all
    }
}

/// Whether each of some ascending rows is among those that went left.
pub(super) fn directions(rows: &[u16], left: &[u16]) -> Bits {
    let mut went_left = vec![false; rows.last().map_or(0, |&last| usize::from(last) + 1)];
    left.iter().for_each(|&row| went_left[usize::from(row)] = true);
    let word =
        |rows: &[u16]| rows.iter().rev().fold(0, |word, &row| word << 1 | u64::from(went_left[usize::from(row)]));
    Bits { words: rows.chunks(64).map(|rows| word(rows).to_le_bytes()).collect(), len: rows.len() }
}
