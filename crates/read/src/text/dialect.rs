//! Habits of a file's writer, which some columns show and others need.

use super::census::Census;
use super::form::{Form, Signs};
use super::grid::Placed;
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
    /// Takes each column's form and signs, and whether it is needed.
    pub fn of<'a>(columns: impl Iterator<Item = (Form, &'a Signs<Placed>, bool)> + Clone, delimiter: u8) -> Self {
        let showing = |mark| {
            let telling = columns.clone().filter(|(_, signs, is_needed)| signs.has_fraction || *is_needed);
            telling.filter(move |(form, signs, _)| *form == Form::Numbers(mark) && signs.decided)
        };
        let [point, comma] = [Mark::Point, Mark::Comma].map(|mark| showing(mark).next().is_some());
        let is_plain = delimiter == b';' || showing(Mark::Comma).any(|(_, signs, _)| signs.has_fraction);
        Self {
            shown: match (point, comma) {
                (true, false) => Some(Mark::Point),
                // Between commas, a quoted "1,5" may as well be a list, and is too little to turn 1.234 into 1234.
                (false, true) if delimiter != b',' && is_plain => Some(Mark::Comma),
                _ => None,
            },
            point_by_default: (delimiter == b',' && point) || (delimiter != b';' && !comma),
            has_empty: columns.clone().any(|(_, signs, _)| signs.has_empty),
            has_worded: columns.clone().any(|(_, signs, _)| signs.has_worded),
        }
    }

    /// The decimal mark of a cell that is a number with either, if the file settles it.
    pub fn mark(&self, cell: &str) -> Option<Mark> {
        self.shown.or((self.point_by_default && !cell.contains(',')).then_some(Mark::Point))
    }

    /// Whether a usual spelling of missing is that in a column of words.
    pub fn means_missing(&self, word: &str, census: &Census) -> bool {
        // NA is Namibia among countries, and North America among regions unless the file's numbers use it too.
        let is_place = word == "NA" && census.is_capitals(if self.has_worded { 2 } else { 5 });
        // A writer that leaves missing cells empty, as pandas and Polars do, means every word that it writes.
        !is_place && (self.has_worded || !self.has_empty)
    }
}
