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

/// The spellings that may mean missing in a column of words. "Nan" is a name and "Na" is sodium.
pub fn among_words() -> impl Iterator<Item = &'static str> {
    ANYWHERE.into_iter().chain(["n/a", "nan", "NULL"])
}

/// The spellings that the user named.
pub struct Missing {
    words: Vec<String>,
    numbers: Vec<f64>,
}

impl Missing {
    pub fn new(named: &[String]) -> Self {
        let words: Vec<_> = named.iter().map(|word| word.trim().to_owned()).collect();
        let number = |word: &String| numbers::parse(word, Mark::Point).or_else(|| numbers::parse(word, Mark::Comma));
        Self { numbers: words.iter().filter_map(number).collect(), words }
    }

    /// Whether a cell is empty or was named.
    #[inline]
    pub fn has_text(&self, cell: &str) -> bool {
        cell.is_empty() || self.words.iter().any(|word| word == cell)
    }

    #[inline]
    pub fn has_number(&self, number: f64) -> bool {
        !self.numbers.is_empty() && self.numbers.contains(&number)
    }

    /// Whether a category is empty or was named, by its text or by its value.
    pub fn has_level(&self, level: &str) -> bool {
        let by_value = || numbers::parse(level, Mark::Point).is_some_and(|number| self.has_number(number));
        self.has_text(level) || (!self.numbers.is_empty() && by_value())
    }
}
