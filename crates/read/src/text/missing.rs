//! The spellings of a missing cell.

use super::numbers::{self, Mark};

/// Spellings that may mean missing among words too.
const ANYWHERE: [&str; 9] = ["NA", "N/A", "NaN", "null", "?", "#N/A", "<NA>", "NaT", "\\N"];
/// Spellings that mean missing among numbers and dates, but are ordinary levels among words.
const AMONG_VALUES: [&str; 8] = ["None", "-", "--", "\u{2013}", "\u{2014}", ".", "n.a.", "-nan"];

/// Whether a cell is a usual spelling of missing in a column of numbers, dates or booleans.
pub fn is_usual(cell: &str) -> bool {
    ANYWHERE.iter().chain(&AMONG_VALUES).any(|word| word.eq_ignore_ascii_case(cell))
}

/// Whether a cell may mean missing in a column of words. "Nan" is a name and "Na" is sodium.
pub fn is_usual_among_words(cell: &str) -> bool {
    ANYWHERE.contains(&cell) || ["n/a", "nan", "NULL"].contains(&cell)
}

/// The spellings that the user named.
pub struct Missing<'a> {
    words: Vec<&'a str>,
    numbers: Vec<f64>,
}

impl<'a> Missing<'a> {
    pub fn new(named: &'a [String]) -> Self {
        let words: Vec<_> = named.iter().map(|word| word.trim()).collect();
        let number = |word: &&str| numbers::parse(word, Mark::Point).or_else(|| numbers::parse(word, Mark::Comma));
        Self { numbers: words.iter().filter_map(number).collect(), words }
    }

    /// Whether a cell is empty or was named.
    pub fn has_text(&self, cell: &str) -> bool {
        cell.is_empty() || self.words.contains(&cell)
    }

    pub fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }
}
