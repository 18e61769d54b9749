//! The distinct strings of a column.

use foldhash::HashMap;

/// Distinct strings, numbered in the order in which they first appear.
#[derive(Default)]
pub struct Levels<'a> {
    pub texts: Vec<&'a str>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Levels<'a> {
    /// The string's number.
    pub fn position(&mut self, text: &'a str) -> usize {
        *self.positions.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len() - 1
        })
    }
}
