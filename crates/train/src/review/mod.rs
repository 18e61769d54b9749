//! What an expert would point out about a table before training on it. Notes never change the model.

mod leak;
mod unlabelled;

use std::fmt;

use lodgepole_model::{Column, Kind};

use self::leak::Sample;
pub use self::unlabelled::Unlabelled;
use crate::Examples;

/// In fewer rows, chance can make a column look like an id.
const FEWEST_ROWS: usize = 100;

/// Only so many columns are looked at, so that the review of a very wide table stays brief.
const MOST_COLUMNS: usize = 2000;

const TILE: usize = 1024;

/// Why a feature may not belong in the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    /// It alone predicts a target almost perfectly.
    Leak,
    /// It holds the queries of a LibSVM file, and the job has none.
    Query,
    /// It names rows rather than describing them.
    Identifier,
    /// It is the same, or missing, in every row.
    Constant,
}

/// The features that raise one concern. It prints as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    /// What is odd about them.
    pub concern: Concern,
    /// Their names, or their positions if they have none.
    pub columns: Vec<String>,
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 5;
        let shown: Vec<_> = self.columns.iter().take(SHOWN).map(|name| format!("{name:?}")).collect();
        match self.columns.len() {
            1 => write!(out, "column {} ", shown[0])?,
            ..=SHOWN => write!(out, "each of the columns {} ", shown.join(", "))?,
            count => write!(out, "each of the columns {} and {} more ", shown.join(", "), count - SHOWN)?,
        }
        out.write_str(match self.concern {
            Concern::Leak => "gives the target away by itself: exclude it unless it is known when you predict",
            Concern::Query => "looks like queries but is a feature: to rank, name it as the query",
            Concern::Identifier => "looks like an id, as no value comes twice: exclude it unless it means something",
            Concern::Constant => "is the same in every row, and so is of no use",
        })
    }
}

/// The notes on a table, the gravest first. Sparse columns, whose cells are mostly alike by design, get none.
pub fn review(examples: &Examples) -> Vec<Note> {
    let rows = examples.features.rows();
    if rows < 2 || examples.features.sparse().is_some() || examples.targets.iter().any(|target| target.rows() != rows) {
        return Vec::new();
    }
    let sample = Sample::new(rows, &examples.targets);
    let is_time = |column: &Column| examples.time.as_ref().is_some_and(|time| time.name == column.name);
    let concern = |column: &Column| match () {
        _ if column.values.entries().is_some() => None,
        _ if column.name.as_deref() == Some("qid") && examples.query.is_none() => Some(Concern::Query),
        _ if is_constant(column) => Some(Concern::Constant),
        _ if rows >= FEWEST_ROWS && !is_time(column) && is_identifier(column) => Some(Concern::Identifier),
        _ => sample.is_leak(column).then_some(Concern::Leak),
    };
    let columns = examples.features.columns().iter().take(MOST_COLUMNS).enumerate();
    let name = |at: usize, column: &Column| column.name.clone().unwrap_or_else(|| at.to_string());
    let found: Vec<_> = columns.filter_map(|(at, column)| Some((concern(column)?, name(at, column)))).collect();
    let note = |concern| {
        let columns: Vec<_> = found.iter().filter(|it| it.0 == concern).map(|it| it.1.clone()).collect();
        (!columns.is_empty()).then_some(Note { concern, columns })
    };
    [Concern::Leak, Concern::Query, Concern::Identifier, Concern::Constant].into_iter().filter_map(note).collect()
}

/// Whether every cell passes. The column is read only up to the first that fails, which is nearly always early.
fn all(column: &Column, mut test: impl FnMut(f64) -> bool) -> bool {
    let mut tile = [0.0; TILE];
    (0..column.rows()).step_by(TILE).all(|start| {
        let cells = &mut tile[..TILE.min(column.rows() - start)];
        column.values.read(start, cells);
        cells.iter().all(|&cell| test(cell))
    })
}

fn first(column: &Column) -> f64 {
    let mut cell = [0.0];
    column.values.read(0, &mut cell);
    cell[0]
}

fn is_constant(column: &Column) -> bool {
    let first = first(column);
    all(column, |cell| cell == first || (cell.is_nan() && first.is_nan()))
}

/// Whether the cells are distinct words, or whole numbers that rise with the rows or are too close together to be
/// distinct by chance.
fn is_identifier(column: &Column) -> bool {
    if matches!(column.kind, Kind::Instant { .. }) {
        return false;
    }
    let mut last = f64::NEG_INFINITY;
    if all(column, |cell| cell.fract() == 0.0 && std::mem::replace(&mut last, cell) < cell) {
        return true;
    }
    let reach = 2 * column.rows();
    let (least, mut seen) = (first(column) - reach as f64, Vec::new());
    all(column, |cell| {
        let at = cell - least;
        if at.fract() != 0.0 || !(0.0..2.0 * reach as f64).contains(&at) {
            return false;
        }
        if seen.is_empty() {
            seen = vec![0u8; reach / 4 + 1];
        }
        let (byte, bit) = (&mut seen[at as usize / 8], 1 << (at as usize % 8));
        std::mem::replace(byte, *byte | bit) & bit == 0
    })
}
