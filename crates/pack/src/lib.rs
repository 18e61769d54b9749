//! Packed files: a table that is binned once, in two streaming passes, and then read through a memory map.
//!
//! [`pack`] writes one to anything that takes bytes, and [`Packed`] reads one from a file or from memory. What it
//! gives is an ordinary [`Table`](lodgepole_model::Table), so the learner has no second path.
//! `docs/packed-files.md` describes the format.

mod cocode;
mod column;
mod describe;
mod directory;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod pending;
mod piece;
mod reader;
mod source;
mod stream;
mod survey;
mod writer;

use std::io::Write;

pub use describe::{ColumnSummary, Precision};
pub use directory::is_packed;
pub use error::PackError;
use lodgepole_data::Context;
use lodgepole_group::Grid;
use lodgepole_kernels::{Backend, Interrupt, Team};
pub use reader::Packed;
pub use source::{Share, Source, Visit};

/// What to keep of a table, and in how much memory.
#[derive(Clone, Debug)]
pub struct PackOptions {
    /// The most bins for a column of numbers, from 2 to 65,535. Training from the file uses the same.
    pub max_bin: usize,
    /// The positions of columns whose exact numbers are stored even if their bins would lose something.
    pub keep: Vec<usize>,
    /// Packing holds about a quarter of this many bytes, besides the source's batch and the categories' levels.
    pub memory: u64,
}

impl Default for PackOptions {
    fn default() -> Self {
        Self { max_bin: lodgepole_data::DEFAULT_MAX_BIN as usize, keep: Vec::new(), memory: 1 << 30 }
    }
}

/// Writes a participant's rows as a packed file, in bins that are agreed with the holders of the other rows.
pub fn pack<S: Source>(
    source: &S,
    options: &PackOptions,
    out: &mut dyn Write,
    context: Context,
) -> Result<(), S::Error> {
    let plan = survey::survey(source, options, context)?;
    let (total_rows, written) = (source.total_rows(), writer::write(source, plan, out, context)?);
    let written = context.grid.across_rows.reduce(written, |a, b| a + b).map_err(PackError::from)?;
    if written == total_rows { Ok(()) } else { Err(PackError::Changed.into()) }
}

/// Does some work with no other participants.
pub fn alone<T>(threads: usize, interrupt: &Interrupt, work: impl FnOnce(Context) -> T) -> T {
    work(Context { grid: Grid::SOLO, team: &Team::new(threads), backend: Backend::available()[0], interrupt })
}
