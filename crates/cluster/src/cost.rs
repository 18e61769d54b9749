//! What each layout is expected to cost. The constants are fixed, so the same job gets the same layout everywhere.

use lodgepole_data::{Costs, Operation, Workload};
use lodgepole_train::{Job, expected_workload};
use serde::Serialize;

use crate::Arrangement;
use crate::collective::RING_BYTES;
use crate::topology::Node;

/// A core's cycles and a link's bytes in a second, and the seconds that a hop takes. The link is between the
/// 1 and 10 Gbit/s that are common.
const CYCLES: f64 = 3e9;
const LINK_BYTES: f64 = 3e8;
const HOP: f64 = 5e-5;
/// The cycles to encode, encrypt, decrypt and add one histogram word.
const WORD: f64 = 5.0;
/// The cycles to pass one row's direction on, or to follow it.
const DIRECTION: f64 = 1.5;
/// The bits of an occupied word with one row in it, and how many more it takes each time that its rows double.
const WORD_BITS: [f64; 2] = [18.0, 2.4];
/// The bytes of a node's best split, and those of a message's frame.
const SPLIT_BYTES: f64 = 30.0;
const FRAME_BYTES: f64 = 32.0;
/// The nodes that are built for each that is kept, since a step expands leaves that better ones may overtake.
const WASTE: f64 = 1.15;
/// A tree's exchanges across row groups besides those of its steps: its scales, totals and leaf values.
const TOTALS: f64 = 5.0;
/// A worker mirrors its row group's columns only if they have no more cells than this.
const MOST_MIRRORED_CELLS: f64 = 1e9;

/// What the choice of a layout depends on.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The job.
    pub workload: Workload,
    /// The table's rows.
    pub rows: u64,
    /// Its features.
    pub features: usize,
    /// The bins of a feature.
    pub bins: usize,
    /// Whether its rows are with particular workers, so that dividing it by columns means moving it.
    pub is_placed: bool,
    /// The most children of a role in the tree.
    pub fan_out: usize,
    /// Each worker's threads.
    pub threads: usize,
}

/// What one layout is expected to cost.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    /// The layout.
    pub layout: Arrangement,
    /// The bytes that all workers together send for a tree.
    pub bytes_a_tree: f64,
    /// The exchanges that each takes part in for a tree.
    pub exchanges_a_tree: f64,
    /// The bytes of bins that move between workers before the first tree.
    pub bytes_moved: f64,
    /// The whole job's time on a nominal machine, which is good only for comparing layouts.
    pub seconds: f64,
}

/// A tree's exchanges, for one worker.
#[derive(Default)]
struct Talk {
    exchanges: f64,
    hops: f64,
    bytes: f64,
}

impl Talk {
    /// Adds exchanges in a group, in which this worker sends so many bytes in all.
    fn add(&mut self, exchanges: f64, bytes: f64, members: usize, fan_out: usize) {
        let by_ring = members == 2 || bytes / exchanges >= (RING_BYTES * members) as f64 / 8.0;
        let height = Node::new(fan_out, members, 0).map_or(0, |root| root.height());
        let (hops, frames) = if by_ring { (members - 1, members - 1) } else { (2 * height, 2) };
        if members > 1 {
            self.exchanges += exchanges;
            self.hops += exchanges * hops as f64;
            self.bytes += bytes + exchanges * frames as f64 * FRAME_BYTES;
        }
    }
}

impl Problem {
    /// That of a job on a table of this size, all of whose features are taken to fill their bins.
    pub fn new(job: &Job, rows: u64, features: usize) -> Self {
        let outputs = job.examples.targets.len().max(job.params.quantiles.as_ref().map_or(1, Vec::len));
        let workload = expected_workload(&job.params, rows.max(1), outputs);
        let bins = 1 + job.params.max_bin.unwrap_or(lodgepole_data::DEFAULT_MAX_BIN).min(rows) as usize;
        Self { workload, rows, features, bins, is_placed: false, fan_out: 4, threads: job.params.threads() }
    }

    /// The estimates for these layouts, the fastest first.
    pub fn rank(&self, layouts: &[Arrangement]) -> Vec<Estimate> {
        let is_heavy = |layout: Arrangement| {
            layout.mirror && self.rows as f64 * self.features as f64 > MOST_MIRRORED_CELLS * layout.row_groups as f64
        };
        let mut estimates: Vec<_> = layouts.iter().map(|&layout| self.estimate(layout)).collect();
        estimates.sort_by(|a, b| is_heavy(a.layout).cmp(&is_heavy(b.layout)).then(a.seconds.total_cmp(&b.seconds)));
        estimates
    }

    /// An operation's calls and passes over the table, for each tree.
    fn a_tree(&self, operation: Operation) -> (f64, f64) {
        let total = self.workload.total(operation);
        (total.calls / self.trees(), total.passes / self.trees())
    }

    fn trees(&self) -> f64 {
        self.workload.total(Operation::Gradients).calls.max(1.0)
    }

    /// The bytes of one feature's histograms in one tree, made from this many of the table's rows. After the root, the
    /// kth node that is built tends to have rows in proportion to 1 / k.
    fn histogram_bytes(&self, rows: f64) -> f64 {
        let ((nodes, passes), bins) = (self.a_tree(Operation::Histogram), self.bins as f64);
        let node = |share: f64| {
            let load = share * rows / bins;
            bins * (1.0 + (1.0 - (-load).exp()) * (WORD_BITS[0] + WORD_BITS[1] * (1.0 + load).log2())) / 8.0
        };
        let later = || (1..(nodes * WASTE) as u32).map(|k| 1.0 / f64::from(k));
        let scale = (passes - 1.0).max(0.1) / later().sum::<f64>();
        node(1.0) + later().map(|share| node(share * scale)).sum::<f64>()
    }

    fn talk(&self, layout: Arrangement) -> Talk {
        let (down, across) = (layout.row_groups as f64, layout.column_groups as f64);
        let (rows, nodes) = (self.rows as f64 / down, self.a_tree(Operation::Histogram).0 * WASTE);
        let (steps, mut talk) = (3.0 * nodes.log2(), Talk::default());
        let mut add = |exchanges, bytes, members| talk.add(exchanges, bytes, members, self.fan_out);
        // On its way round the ring, a slice holds the rows of half the members on average.
        let histograms = self.histogram_bytes(rows * down / 2.0) * self.features as f64 / across;
        add(steps, histograms * (down - 1.0) / down, layout.row_groups);
        add(steps + TOTALS, 3.0 * nodes * SPLIT_BYTES * (down - 1.0), layout.row_groups);
        add(steps + 1.0, 2.0 * nodes * SPLIT_BYTES * (across - 1.0), layout.column_groups);
        if !layout.mirror {
            let directions = self.a_tree(Operation::Partition).1 * rows / 8.0;
            add(steps - 1.0, directions * (across - 1.0) / across, layout.column_groups);
        }
        talk
    }

    /// What one layout is expected to cost.
    pub fn estimate(&self, layout: Arrangement) -> Estimate {
        let (down, across) = (layout.row_groups as f64, layout.column_groups as f64);
        let (rows, features) = (self.rows as f64 / down, self.features.div_ceil(layout.column_groups));
        let held = if layout.mirror { self.features } else { features };
        let costs = Costs::new(&self.workload, rows as usize, 1.0);
        let [row, node] = Costs::expected(features, self.bins);
        let cycles = |operation| {
            let total = self.workload.total(operation);
            costs.operation(operation, total.passes, held, [row, 0.0])
        };
        let operations =
            [Operation::Bin, Operation::Gradients, Operation::Histogram, Operation::Partition, Operation::Validate];
        let nodes = self.workload.total(Operation::Histogram).calls * WASTE;
        let shared = operations.map(cycles).iter().sum::<f64>() + nodes * node / down;

        let words = if down > 1.0 { nodes * (features * self.bins) as f64 } else { 0.0 };
        let follows = across > 1.0 && !layout.mirror;
        let directions = if follows { self.workload.total(Operation::Partition).passes * rows } else { 0.0 };
        let computing = (shared / self.threads.max(1) as f64 + words * WORD + directions * DIRECTION) / CYCLES;

        let fetched = if layout.mirror || self.is_placed { rows * held as f64 * (across - 1.0) / across } else { 0.0 };
        let (talk, workers) = (self.talk(layout), layout.workers() as f64);
        Estimate {
            layout,
            bytes_a_tree: talk.bytes * workers,
            exchanges_a_tree: talk.exchanges,
            bytes_moved: fetched * workers,
            seconds: computing + fetched / LINK_BYTES + self.trees() * (talk.bytes / LINK_BYTES + talk.hops * HOP),
        }
    }
}
