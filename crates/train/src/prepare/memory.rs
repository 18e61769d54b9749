//! Sharing out `memory_limit`. It decides where cells are kept and how much is cached, and never a parameter.

use bytesize::ByteSize;
use lodgepole_data::{Binned, Context};
use serde::Serialize;

use super::workload::Extent;
use crate::error::{Result, unusable};
use crate::grow::Shape;

/// Threads' stacks and buffers, the trees, and the allocator's slack.
const FIXED: u64 = 32 << 20;
/// What describes a column to the reader, the schema and the planner, even if it has no cells.
const COLUMN: u64 = 640;
/// A larger cache of histograms saves too little time to be worth its room.
const MOST_CACHE: u64 = 1 << 30;
/// A node with histograms of this size has panels enough for the threads to share, which saves a cache for each.
const LARGE_NODE: u64 = 1 << 20;
/// A parent and two children, each with three planes, and a packed histogram to fill them from.
const LEAST_CACHED_NODES: u64 = 10;

/// The bytes that a job keeps for each of a participant's rows, beside its bins.
#[derive(Clone, Copy)]
pub(crate) struct RowBytes {
    /// Whatever else it does.
    kept: u64,
    /// For each tree that is being grown: its derivatives, words and lists of rows.
    growing: u64,
    /// For a while, as the table is binned.
    passing: u64,
}

impl RowBytes {
    /// `truths` counts the columns of labels, weights and offsets, and `categories` the tables of statistics.
    pub fn new(extent: Extent, shapes: usize, truths: usize, categories: usize) -> Self {
        let (boosters, outputs) = ((extent.folds * shapes) as f64, extent.outputs as f64);
        let scored = extent.held_out + extent.evaluated;
        // Rows that are scored have their own copy of the truth, and the margins of the latest and the best round.
        let margins = 8.0 * outputs * (boosters * (1.0 + extent.evaluated + scored) + 3.0 * scored);
        let folds = extent.folds as f64 * (2.0 + scored * 8.0 * (1 + truths) as f64);
        // A panel of 32 lanes and the columns that it is made from; or each category's cells, levels and means.
        let passing = 64 + categories as u64 * (16 + 4 * extent.outputs.min(8) as u64);
        Self { kept: (margins + folds) as u64 + 8 * truths as u64, growing: 8 * extent.outputs as u64 + 24, passing }
    }
}

/// How a job's memory is shared out, in bytes.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Budget {
    /// The limit.
    pub limit: u64,
    /// Scores, gradients and lists of rows, which stay in memory.
    pub rows: u64,
    /// The most that binned cells may take. The rest go to disk.
    #[serde(skip)]
    pub(crate) cells: u64,
    /// The most that histograms will take.
    pub histograms: u64,
    /// Whether there is room to grow a tree on each thread.
    #[serde(skip)]
    pub(crate) side_by_side: bool,
    /// How many nodes' packed histograms a tree may keep, which all participants agree.
    #[serde(skip)]
    pub(crate) cached_nodes: usize,
}

fn require(needed: u64, limit: u64) -> Result<()> {
    // Rounded up, so that the figure can be typed in as it stands.
    let (megabytes, limit_text) = (needed.div_ceil(1_000_000), ByteSize(limit).display().si());
    let problem = format!(
        "allows {limit_text}, but this job needs {megabytes} MB for what cannot be kept on disk: raise it, or use \
         fewer rows, columns, folds or classes"
    );
    if needed > limit { Err(unusable("memory_limit", problem)) } else { Ok(()) }
}

impl Budget {
    /// The budget before the table is binned, unless the job cannot fit.
    pub(crate) fn new(
        limit: u64,
        [rows, columns]: [usize; 2],
        each: RowBytes,
        trees: usize,
        context: Context,
    ) -> Result<Self> {
        let needs = |trees: u64| {
            FIXED + COLUMN * columns as u64 + rows as u64 * (each.kept + each.passing.max(trees * each.growing))
        };
        require(needs(1), limit)?;
        let trees = trees.min(context.team.threads()) as u64;
        let side_by_side = needs(trees) <= limit / 2;
        let rows = needs(if side_by_side { trees } else { 1 });
        Ok(Self { limit, rows, cells: (limit - rows) / 2, histograms: 0, side_by_side, cached_nodes: 0 })
    }

    /// Sizes the cache of histograms, now that their size is known.
    pub(crate) fn cache(
        &mut self,
        tables: &[Binned],
        (leaves, shape): (usize, Shape),
        trees: usize,
        context: Context,
    ) -> Result<()> {
        let sizes = |table: &Binned| table.panels().iter().map(|panel| 8 * panel.cells as u64).collect::<Vec<_>>();
        let node = tables.iter().map(|table| sizes(table).iter().sum()).fold(1, u64::max);
        let threads = context.team.threads() as u64;
        // A level of a symmetric tree is searched as a whole: a few panels at a time, or in a group all at once.
        let level = match shape {
            Shape::BestFirst => 0,
            _ if context.grid.across_rows.is_solo() => {
                node.min(threads * tables.iter().flat_map(sizes).fold(0, u64::max))
            }
            _ => node,
        };
        let least = (LEAST_CACHED_NODES * node).max(level * leaves as u64);
        require(self.rows + least, self.limit)?;
        let room = (self.cells / 2).min(MOST_CACHE);
        self.side_by_side &= least * threads <= self.cells && node < LARGE_NODE;
        let trees = if self.side_by_side { threads.min(trees as u64) } else { 1 };
        let nodes = (room / trees / node).max(LEAST_CACHED_NODES);
        let agreed = context.grid.reduce(nodes, u64::min)?;
        self.cached_nodes = agreed as usize;
        self.histograms = trees * least.max(node * agreed.min(leaves as u64));
        Ok(())
    }
}
