//! Habits of a file's writer, which some columns show and others need.

use super::column::Draft;
use super::missing;
use super::numbers::Mark;

/// What all the columns of a file show together.
pub struct Dialect {
    /// The decimal mark of a column such as `1.234`, which reads both ways.
    shown: Option<Mark>,
    /// Whether a point is safely a decimal mark when no column shows anything.
    point_by_default: bool,
    /// Whether any cell is empty.
    has_empty: bool,
    /// Whether a number or a date is spelt as missing by a word.
    has_worded: bool,
}

impl Dialect {
    pub fn of(drafts: &[Draft], delimiter: u8) -> Self {
        let shows = |mark| drafts.iter().any(|draft| draft.mark() == Some(mark));
        let (point, comma) = (shows(Mark::Point), shows(Mark::Comma));
        Self {
            shown: match (point, comma) {
                (true, false) => Some(Mark::Point),
                // Between commas, a quoted "1,5" may as well be a list, and is too little to turn 1.234 into 1234.
                (false, true) if delimiter != b',' => Some(Mark::Comma),
                _ => None,
            },
            point_by_default: (delimiter == b',' && point) || (delimiter != b';' && !comma),
            has_empty: drafts.iter().any(Draft::has_empty),
            has_worded: drafts.iter().any(Draft::has_worded),
        }
    }

    /// The decimal mark of a cell that is a number with either, if the file settles it.
    pub fn mark(&self, cell: &str) -> Option<Mark> {
        self.shown.or((self.point_by_default && !cell.contains(',')).then_some(Mark::Point))
    }

    /// Whether a word means missing in a column with these levels.
    pub fn means_missing(&self, word: &str, levels: &[&str]) -> bool {
        if !missing::is_usual_among_words(word) {
            return false;
        }
        let among_capitals = |longest: usize| {
            let is_code =
                |level: &&str| (2..=longest).contains(&level.len()) && level.bytes().all(|b| b.is_ascii_uppercase());
            levels.len() > 1 && levels.iter().all(|level| level.is_empty() || is_code(level))
        };
        // NA is Namibia among countries, and North America among regions unless the file's numbers use it too.
        let is_place = word == "NA" && among_capitals(if self.has_worded { 2 } else { 5 });
        // A writer that leaves missing cells empty, as pandas and Polars do, means every word that it writes.
        !is_place && (self.has_worded || !self.has_empty)
    }
}
