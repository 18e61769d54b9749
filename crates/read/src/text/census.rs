//! What sorts of level a column of words has, in a few bytes however many levels there are.

use serde::{Deserialize, Serialize};

use super::grid::{Cell, Grid, Placed};
use super::missing::{self, Missing};
use super::words::Words;
use super::{dates, header, numbers};
use crate::input::UNSAVED;
use crate::limits;

const MANY_LEVELS: usize = 10;

/// The rows and levels of one sort.
#[derive(Default, Clone, Serialize, Deserialize)]
struct Tally {
    rows: usize,
    /// The distinct levels, until there are more than [`MANY_LEVELS`].
    levels: Vec<String>,
    first: Option<Placed>,
}

impl Tally {
    fn add(&mut self, cell: Cell, rows: usize, grid: &Grid) {
        self.rows += rows;
        self.first.get_or_insert_with(|| grid.place(cell));
        self.name(cell.text);
    }

    fn name(&mut self, level: &str) {
        if self.levels.len() <= MANY_LEVELS && !self.levels.iter().any(|known| known == level) {
            self.levels.push(level.into());
        }
    }

    fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.first = self.first.iter().chain(&other.first).min().cloned();
        other.levels.iter().for_each(|level| self.name(level));
    }
}

#[derive(Default, Clone, Serialize, Deserialize)]
pub struct Census {
    all: Tally,
    /// Numbers, dates, booleans and durations.
    values: Tally,
    /// Numbers with signs, such as `$5`.
    decorated: Tally,
    /// Numbers with the unit of the cell that kept the column from being numbers, and those such as `<0.5`.
    measured: Tally,
    words: Tally,
    unusable: Option<Placed>,
    /// The rows that say "Total", and the last row if it is one.
    totals: (usize, Option<Placed>),
    has_code: bool,
    /// Whether a level is other than a float as Rust and Python print it.
    has_other_than_floats: bool,
    has_whole_float: bool,
    has_other_than_booleans: bool,
    /// The length of the longest level, or the greatest of all lengths if one is not a code of capital letters.
    longest_capitals: usize,
}

impl Census {
    pub fn of(words: &Words, grid: &Grid, unit: Option<&str>, missing: &Missing) -> Self {
        let mut census = Self::default();
        for (cell, rows) in words.levels() {
            let text = cell.text;
            census.all.add(cell, rows, grid);
            let is_capitals = text.len() != 1 && text.bytes().all(|byte| byte.is_ascii_uppercase());
            census.longest_capitals = census.longest_capitals.max(if is_capitals { text.len() } else { usize::MAX });
            if ["total", "totals", "grand total"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
                census.totals = (census.totals.0 + rows, (cell.row + 1 == grid.rows()).then(|| grid.place(cell)));
            }
            if text.len() > limits::CELL_BYTES || text == UNSAVED {
                census.unusable.get_or_insert_with(|| grid.place(cell));
            } else if !missing.has_level(text) && !missing::is_usual(text) {
                census.see_spelling(text);
                census.sort(text, unit).add(cell, rows, grid);
            }
        }
        census
    }

    fn see_spelling(&mut self, level: &str) {
        self.has_code |= numbers::is_code(level);
        self.has_other_than_booleans |= numbers::boolean(level).is_none();
        if !self.has_other_than_floats {
            let float = level.parse().ok().filter(|number: &f64| format!("{number:?}") == level);
            self.has_other_than_floats = float.is_none();
            self.has_whole_float |= float.is_some_and(|number| number.fract() == 0.0);
        }
    }

    fn sort(&mut self, level: &str, unit: Option<&str>) -> &mut Tally {
        match level {
            _ if header::is_value(level) => &mut self.values,
            _ if numbers::is_qualified(level) => &mut self.measured,
            _ if level.starts_with(|letter: char| letter.is_ascii_alphabetic()) => &mut self.words,
            _ if dates::duration(level).is_some() => &mut self.values,
            _ if numbers::is_decorated(level) => &mut self.decorated,
            _ if unit.is_some() && numbers::unit(level) == unit => &mut self.measured,
            _ => &mut self.words,
        }
    }

    pub fn merge(&mut self, later: Self) {
        self.all.merge(&later.all);
        self.values.merge(&later.values);
        self.decorated.merge(&later.decorated);
        self.measured.merge(&later.measured);
        self.words.merge(&later.words);
        self.unusable = self.unusable.take().or(later.unusable);
        self.totals.0 += later.totals.0;
        if later.all.rows > 0 {
            self.totals.1 = later.totals.1;
        }
        self.has_code |= later.has_code;
        self.has_other_than_floats |= later.has_other_than_floats;
        self.has_whole_float |= later.has_whole_float;
        self.has_other_than_booleans |= later.has_other_than_booleans;
        self.longest_capitals = self.longest_capitals.max(later.longest_capitals);
    }

    /// Whether every level is a value or missing.
    pub fn is_numeric(&self) -> bool {
        self.decorated.rows + self.measured.rows + self.words.rows == 0
    }

    /// Whether there are several levels, all of them codes of at most `longest` capital letters.
    pub fn is_capitals(&self, longest: usize) -> bool {
        self.all.levels.len() > 1 && self.longest_capitals <= longest
    }

    /// Whether the levels are as a frame writes booleans or floats. As text, `3.0` would be another level than the
    /// frame's 3.
    pub fn is_from_numbers(&self) -> bool {
        self.values.rows > 0 && ((!self.has_other_than_floats && self.has_whole_float) || !self.has_other_than_booleans)
    }

    /// A cell that cannot be used, or that alone keeps the column from being numbers or dates, and what to say of it.
    /// `stop` is the cell that ended the likeliest such form, if any was tried.
    pub fn flaw(&self, stop: Option<&Placed>) -> Option<(Placed, String)> {
        if let Some(cell) = &self.unusable {
            let limit = limits::CELL_BYTES >> 20;
            let problem = match cell.text == UNSAVED {
                true => "is a formula with no saved result: save the workbook from a spreadsheet, or".into(),
                false => format!("is longer than the limit of {limit} MiB:"),
            };
            return Some((cell.clone(), problem + " leave it out with --exclude"));
        }
        if let (Some(_), (1, Some(cell))) = (stop, &self.totals) {
            let problem = "ends the table as a row of totals does: remove that row, or give --categorical-features";
            return Some((cell.clone(), problem.into()));
        }
        let stop = stop.filter(|_| !self.has_code)?;
        let (mut decorated, mut words) = (self.decorated.clone(), self.words.clone());
        // A few levels such as "36 months" are good categories. Many with one unit are a measurement.
        if self.all.levels.len() > MANY_LEVELS { &mut decorated } else { &mut words }.merge(&self.measured);
        // Ticket numbers mix many words with many numbers. A flaw is rare, or is a word or two among many values.
        let typed = self.values.rows + decorated.rows;
        let few = words.rows * 20 <= typed || (words.rows == 1 && typed > 1);
        if !few && (words.levels.len() > 3 || self.values.levels.len() + decorated.levels.len() <= MANY_LEVELS) {
            return None;
        }
        let (cell, problem) = match (decorated.first, words.first) {
            (Some(cell), _) => (cell, "is a number with a sign or a unit: write plain numbers"),
            (_, Some(cell)) => (cell, "is among numbers, dates or booleans: correct it, name it with --missing"),
            _ if dates::is_date(&stop.text) => {
                let problem =
                    "is not a date in the same form as the rest: correct it, check --day-first or --month-first";
                (stop.clone(), problem)
            }
            _ => (stop.clone(), "is not written in the same form as the rest: correct it, check --decimal"),
        };
        Some((cell, format!("{problem}, or read the column as categories with --categorical-features")))
    }
}
