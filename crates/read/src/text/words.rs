//! Columns of categories.

use foldhash::HashMap;
use lodgepole_model::{Column, Kind};

use super::census::Census;
use super::dialect::Dialect;
use super::grid::Cell;
use super::missing::{self, Missing};
use super::numbers;
use crate::levels::Levels;
use crate::options::Reading;

/// A piece of a column as its distinct cells.
pub struct Words {
    /// The levels, end to end.
    text: String,
    levels: Vec<Level>,
    positions: Vec<u32>,
}

struct Level {
    /// Where its text ends.
    end: u32,
    first_row: u32,
    rows: u32,
}

impl Words {
    pub fn of<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>>) -> Self {
        let mut words = Self { text: String::new(), levels: Vec::new(), positions: Vec::with_capacity(cells.len()) };
        let mut seen = Levels::default();
        for cell in cells {
            let position = seen.position(cell.text);
            if position == words.levels.len() {
                words.text.push_str(cell.text);
                words.levels.push(Level { end: words.text.len() as u32, first_row: cell.row as u32, rows: 0 });
            }
            words.levels[position].rows += 1;
            words.positions.push(position as u32);
        }
        words
    }

    /// Each level's first cell, and its number of rows.
    pub fn levels(&self) -> impl Iterator<Item = (Cell<'_>, usize)> {
        let mut start = 0;
        self.levels.iter().map(move |level| {
            let text = &self.text[std::mem::replace(&mut start, level.end as usize)..level.end as usize];
            (Cell { row: level.first_row as usize, text }, level.rows as usize)
        })
    }
}

/// What the words of a column mean, as the whole column and the model show.
pub struct Lexicon {
    /// The model's levels that have padding, by the trimmed cells that stand for them.
    spellings: HashMap<String, String>,
    /// The usual spellings of missing that are that here, and not levels.
    missing_words: Vec<&'static str>,
    /// Whether the levels are all values, so that every usual spelling is missing.
    is_numeric: bool,
    /// Whether the levels stand for the numbers that they spell.
    is_codes: bool,
}

impl Lexicon {
    pub fn new(reading: Reading, census: &Census, dialect: &Dialect) -> Self {
        let words = lodgepole_model::missing::among_words();
        let Reading::Category(Some(known)) = reading else {
            return Self {
                spellings: HashMap::default(),
                missing_words: words.filter(|word| dialect.means_missing(word, census)).collect(),
                is_numeric: census.is_numeric(),
                is_codes: reading == Reading::Category(None) && census.is_from_numbers(),
            };
        };
        // Cells are trimmed, but a model that was trained on a frame may have levels that are not.
        let padded = known.iter().rev().filter(|level| level.trim() != *level);
        let mut spellings: HashMap<_, _> = padded.map(|level| (level.trim().to_owned(), level.clone())).collect();
        known.iter().for_each(|level| drop(spellings.remove(level)));
        let missing_words = words.filter(|&word| !known.iter().any(|level| level.trim() == word)).collect();
        Self { spellings, missing_words, is_numeric: false, is_codes: false }
    }

    /// The pieces, end to end, with one dictionary.
    pub fn column(&self, parts: &[Words], missing: &Missing) -> Column<'static> {
        let (mut seen, mut meanings, mut kept) = (Levels::default(), Vec::new(), Vec::new());
        let mut cells = Vec::with_capacity(parts.iter().map(|part| part.positions.len()).sum());
        for part in parts {
            let mut own = Vec::with_capacity(part.levels.len());
            for (level, _) in part.levels() {
                let position = seen.position(level.text);
                if position == meanings.len() {
                    meanings.push(self.cell(level.text, missing, &mut kept));
                }
                own.push(meanings[position]);
            }
            cells.extend(part.positions.iter().map(|&position| own[position as usize]));
        }
        Column::new(if self.is_codes { Kind::Code } else { Kind::Text(kept.into()) }, cells)
    }

    /// The cell for a level that is seen for the first time, which joins `kept` if it is text.
    fn cell(&self, level: &str, missing: &Missing, kept: &mut Vec<String>) -> f64 {
        if missing.has_level(level)
            || self.missing_words.contains(&level)
            || (self.is_numeric && missing::is_usual(level))
        {
            f64::NAN
        } else if self.is_codes {
            numbers::boolean(level).or_else(|| level.parse().ok()).unwrap_or(f64::NAN)
        } else {
            kept.push(self.spellings.get(level).map_or(level, |spelling| spelling).to_owned());
            (kept.len() - 1) as f64
        }
    }
}
