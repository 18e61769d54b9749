//! The spellings of a missing cell.

use lodgepole_model::missing;

use super::numbers::{self, Mark};

/// Whether a cell is a usual spelling of missing in a column of numbers, dates or booleans.
pub fn is_usual(cell: &str) -> bool {
    missing::among_values().any(|word| word.eq_ignore_ascii_case(cell))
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
