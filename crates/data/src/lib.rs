//! From a participant's share of a table to bins: category coding, bin edges, and the binned storage.
//!
//! Everything here that depends on more than one row is agreed through the group, so the bins are the same
//! however the table is divided.

mod binned;
mod builder;
mod cocoding;
mod codes;
mod edges;
mod levels;
mod panel;
mod plan;
mod recoding;
mod router;
mod shard;
mod staging;
mod store;
mod workload;

pub use binned::{Binned, FeatureBins, Source, Storage};
pub use builder::GroupSummary;
pub use codes::{Codes, Encoding};
pub use edges::{EdgeFinder, FoundEdges, Sample, find as find_edges};
pub use levels::{each_value, infer_input, levels_of, local_levels};
use lodgepole_group::{Grid, GroupError};
use lodgepole_kernels::{Backend, Interrupt, Interrupted, Team};
pub use panel::Panel;
pub use plan::{Costs, Strategy};
pub use router::Router;
pub use shard::{RowBlock, Shard};
pub use store::Store;
pub use workload::{Operation, Total, Workload};

/// What a job runs on. None of it changes the model.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The other participants.
    pub grid: Grid<'a>,
    /// This participant's threads.
    pub team: &'a Team,
    /// Its instruction set.
    pub backend: Backend,
    /// The request to stop.
    pub interrupt: &'a Interrupt,
}

/// Work that is shared among participants was cut short.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    /// The other participants could not be reached.
    #[error(transparent)]
    Group(#[from] GroupError),
    /// The job was asked to stop.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// Columns that do not fit in memory could not be put on disk.
    #[error(
        "the binned table does not fit memory_limit, and cannot be written to the temporary directory ({0}): \
         make room there, set TMPDIR to another, or raise the limit"
    )]
    Spill(std::io::Error),
}

/// The most bins for a column of numbers, unless the user says otherwise.
pub const DEFAULT_MAX_BIN: u64 = 255;

/// Cells are read this many at a time, which keeps a tile of a row-major table in the cache.
const TILE: usize = 512;
