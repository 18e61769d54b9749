//! Columns of categories, and columns that only a mistake keeps from being numbers or dates.

use foldhash::HashMap;
use lodgepole_model::{Column, Kind};

use super::column::{Cell, Source};
use super::dialect::Dialect;
use super::numbers::{self, Mark};
use super::{dates, header, missing};
use crate::ReadError;
use crate::levels::Levels;
use crate::options::Reading;

const MANY_LEVELS: usize = 10;

/// A column as its distinct cells.
pub struct Words<'a> {
    levels: Vec<&'a str>,
    /// Each level's first row and its number of rows.
    uses: Vec<(usize, usize)>,
    positions: Vec<f64>,
}

/// How many rows and levels are of some sort, and the first of them.
#[derive(Default)]
struct Tally<'a> {
    rows: usize,
    levels: usize,
    first: Option<Cell<'a>>,
}

impl<'a> Words<'a> {
    pub fn of(source: &Source<'a>) -> Result<Self, ReadError> {
        let (mut levels, mut uses, mut positions) =
            (Levels::default(), Vec::new(), Vec::with_capacity(source.grid.rows()));
        source.each(|cell| {
            let position = levels.position(cell.text);
            uses.resize(levels.texts.len(), (cell.row, 0));
            uses[position].1 += 1;
            positions.push(position as f64);
            true
        })?;
        Ok(Self { levels: levels.texts, uses, positions })
    }

    pub fn has_empty(&self) -> bool {
        self.levels.contains(&"")
    }

    /// Fails if the column looks like numbers or dates with a flaw. `stop` is the cell that kept it from being so.
    pub fn refuse_strays(&self, source: &Source<'a>, stop: Cell<'a>) -> Result<(), ReadError> {
        let [mut values, mut decorated, mut words] = <[Tally; 3]>::default();
        // A few levels such as "36 months" are good categories. Many with one unit are a measurement.
        let unit = numbers::unit(stop.text).filter(|_| self.levels.len() > MANY_LEVELS);
        for (&text, &(row, rows)) in self.levels.iter().zip(&self.uses) {
            source.options.interrupt.check()?;
            let tally = match text {
                _ if source.missing.has_text(text) || missing::is_usual(text) => continue,
                _ if numbers::is_code(text) => return Ok(()),
                _ if header::is_value(text) || dates::duration(text).is_some() => &mut values,
                _ if numbers::is_decorated(text) || (unit.is_some() && numbers::unit(text) == unit) => &mut decorated,
                _ => &mut words,
            };
            let first = tally.first.or(Some(Cell { row, text }));
            *tally = Tally { rows: tally.rows + rows, levels: tally.levels + 1, first };
        }
        // Ticket numbers mix many words with many numbers. A flaw is rare, or is a word or two among many values.
        let typed = values.rows + decorated.rows;
        let few = words.rows * 20 <= typed || (words.rows == 1 && typed > 1);
        let flawed = few || (words.levels <= 3 && values.levels + decorated.levels > MANY_LEVELS);
        if !flawed {
            return Ok(());
        }
        let (cell, problem) = match (decorated.first, words.first) {
            (Some(cell), _) => (cell, "is a number with a sign or a unit: write plain numbers"),
            (_, Some(cell)) => (cell, "is among numbers, dates or booleans: correct it, name it with --missing"),
            _ if dates::is_date(stop.text) => {
                (stop, "is not a date in the same form as the rest: correct it, check --day-first or --month-first")
            }
            _ => (stop, "is not written in the same form as the rest: correct it, check --decimal"),
        };
        Err(source.refuse(cell, &format!("{problem}, or read the column as categories with --categorical-features")))
    }

    pub fn column(mut self, source: &Source, dialect: &Dialect) -> Column<'static> {
        let known = if let Reading::Category(Some(levels)) = source.wanted.reading { Some(levels) } else { None };
        // Cells are trimmed, but a model that was trained on a frame may have levels that are not.
        let mut spellings = HashMap::default();
        for level in known.unwrap_or_default() {
            let spelling = spellings.entry(level.trim()).or_insert(&**level);
            if level.trim() == level {
                *spelling = level;
            }
        }
        let numeric =
            self.levels.iter().all(|level| missing::is_usual(level) || level.is_empty() || header::is_value(level));
        let is_missing = |level: &str| {
            let named = || numbers::parse(level, Mark::Point).is_some_and(|number| source.missing.has_number(number));
            let usual = || match known {
                Some(_) => missing::is_usual_among_words(level) && !spellings.contains_key(level),
                None => (numeric && missing::is_usual(level)) || dialect.means_missing(level, &self.levels),
            };
            source.missing.has_text(level) || (!source.options.missing.is_empty() && named()) || usual()
        };
        let mut kept = Vec::new();
        let mut keep = |level: &str| {
            kept.push(spellings.get(level).map_or(level, |spelling| spelling).to_owned());
            (kept.len() - 1) as f64
        };
        let mut cells: Vec<_> =
            self.levels.iter().map(|level| if is_missing(level) { f64::NAN } else { keep(level) }).collect();
        let kind = match codes(&kept).filter(|_| source.wanted.reading == Reading::Category(None)) {
            Some(codes) => {
                cells.iter_mut().filter(|cell| !cell.is_nan()).for_each(|cell| *cell = codes[*cell as usize]);
                Kind::Code
            }
            None => Kind::Text(kept.into()),
        };
        self.positions.iter_mut().for_each(|position| *position = cells[*position as usize]);
        Column::new(kind, self.positions)
    }
}

/// The numbers behind levels that a frame wrote from booleans or floats. As text, `3.0` would be another level
/// than the frame's 3.
fn codes(levels: &[String]) -> Option<Vec<f64>> {
    let float = |level: &String| level.parse().ok().filter(|number: &f64| format!("{number:?}") == *level);
    let floats: Option<Vec<_>> = levels.iter().map(float).collect();
    let whole = floats.filter(|floats| floats.iter().any(|number| number.fract() == 0.0));
    whole.or_else(|| levels.iter().map(|level| numbers::boolean(level)).collect()).filter(|codes| !codes.is_empty())
}
