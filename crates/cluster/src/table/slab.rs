//! Columns as a series of messages of bounded size.

use std::collections::HashMap;

use lodgepole_model::{Column, Kind};
use serde::{Deserialize, Serialize};

use super::numbers::{Binning, Numbers, Prebinned};
use crate::ClusterError;
use crate::error::Result;

/// The rows in a run. Those of a row-major table stay in the cache from one column's turn to the next's.
const RUN_ROWS: usize = 1 << 15;
/// A slab takes no more runs once it has this many cells.
const SLAB_CELLS: usize = 1 << 18;

/// A column's next rows.
#[derive(Serialize, Deserialize)]
struct Run {
    column: usize,
    numbers: Numbers,
    /// For text, the levels that these rows use.
    levels: Vec<String>,
    /// The column's bins, where the cells had to be sent nonetheless.
    binning: Option<Binning>,
}

impl Run {
    /// A sparse column is sent whole, in its first run.
    fn new(position: usize, column: &Column, start: usize) -> Self {
        let (values, rows, mut levels) = (&*column.values, RUN_ROWS.min(column.rows() - start), Vec::new());
        let stored = values.stored_bins();
        let is_text = matches!(column.kind, Kind::Text(_));
        let entries = (start == 0 && !is_text).then(|| values.entries()).flatten();
        let numbers = match (entries, stored.filter(|stored| !stored.is_exact() && stored.edges().is_some())) {
            (Some(entries), _) => Numbers::sparse(values, entries),
            (_, Some(stored)) => {
                return Self { column: position, numbers: Numbers::bins(stored, start, rows), levels, binning: None };
            }
            _ => {
                let mut cells = vec![0.0; rows];
                values.read(start, &mut cells);
                if let Kind::Text(dictionary) = &column.kind {
                    levels = renumber(&mut cells, dictionary);
                }
                Numbers::exact(&cells, |at| values.integer(start + at))
            }
        };
        Self { column: position, numbers, levels, binning: stored.map(Binning::of) }
    }
}

/// The levels that the cells use, to which they then refer.
fn renumber(cells: &mut [f64], dictionary: &[String]) -> Vec<String> {
    let (mut levels, mut positions) = (Vec::new(), HashMap::new());
    for cell in cells.iter_mut().filter(|cell| !cell.is_nan()) {
        *cell = *positions.entry(*cell as u32).or_insert_with(|| {
            levels.push(dictionary[*cell as usize].clone());
            (levels.len() - 1) as f64
        });
    }
    levels
}

/// The messages that carry some columns of equal length. There is at least one.
pub(crate) struct Slabs<'a> {
    columns: Vec<Column<'a>>,
    /// Each column that is not all sent, with its next row, in turn.
    turns: std::collections::VecDeque<(usize, usize)>,
    is_done: bool,
}

impl<'a> Slabs<'a> {
    pub fn new(columns: Vec<Column<'a>>) -> Self {
        let turns = (0..columns.len()).filter(|&at| columns[at].rows() > 0).map(|at| (at, 0)).collect();
        Self { columns, turns, is_done: false }
    }
}

impl Iterator for Slabs<'_> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let (mut runs, mut cells) = (Vec::new(), 0);
        while let Some((at, start)) = self.turns.pop_front_if(|_| cells < SLAB_CELLS) {
            let run = Run::new(at, &self.columns[at], start);
            let rows = lodgepole_model::Values::rows(&run.numbers);
            self.turns.extend((start + rows < self.columns[at].rows()).then_some((at, start + rows)));
            cells += if let Numbers::Sparse { at, .. } = &run.numbers { at.len() + 1 } else { rows };
            runs.push(run);
        }
        self.is_done = self.turns.is_empty();
        Some(postcard::to_vec(&(runs, self.is_done)).map_err(Into::into))
    }
}

/// What a series of [`Slabs`] carried.
pub(crate) struct Arrived {
    /// Each column's runs. Only text is told from numbers, as joining them under a heading restores the rest.
    pub columns: Vec<Vec<Column<'static>>>,
    pub cells: u64,
    /// The cells that came as bins.
    pub bins: u64,
}

impl Arrived {
    pub fn receive(columns: usize, mut next: impl FnMut() -> Result<Vec<u8>>) -> Result<Self> {
        let mut arrived = Self { columns: vec![Vec::new(); columns], cells: 0, bins: 0 };
        loop {
            let (runs, is_last): (Vec<Run>, bool) = postcard::from_bytes(&next()?)?;
            for Run { column, numbers, levels, binning } in runs {
                if !numbers.is_sound(levels.len()) || binning.as_ref().is_some_and(|binning| !binning.is_sound()) {
                    return Err(ClusterError::Local("a slab has cells that contradict their own description".into()));
                }
                let is_bins = matches!(numbers, Numbers::Bins(..));
                let kind = if levels.is_empty() { Kind::Number } else { Kind::Text(levels.into()) };
                let run = Column { name: None, kind, values: Prebinned::arrived(numbers, binning) };
                arrived.cells += run.rows() as u64;
                arrived.bins += if is_bins { run.rows() as u64 } else { 0 };
                let unexpected = || ClusterError::Local("a slab has a column that was not asked for".into());
                arrived.columns.get_mut(column).ok_or_else(unexpected)?.push(run);
            }
            if is_last {
                return Ok(arrived);
            }
        }
    }
}
