//! What each way of storing a table costs a job, in cycles. The constants are fixed, so a plan is the same everywhere.

use std::sync::Arc;

use lodgepole_kernels::RUN;

use crate::{Operation, Panel, Workload};

/// A row of a dense panel, beyond the cycle that each lane takes.
const DENSE_ROW: f64 = 8.0;
/// A row of exceptions, beyond its cells: mostly the branch that ends it.
const EXCEPTION_ROW: f64 = 11.0;
/// One exception.
const EXCEPTION: f64 = 1.4;
/// A co-coded row over a dense one with as many lanes. Its codes are uneven, so adds queue for the commonest.
const COCODED: f64 = 1.3;
/// Spreading one co-code's sum over its features' bins.
const SPREAD: f64 = 26.0;
/// Clearing, subtracting and searching one cell of a node's histogram and of its sibling's.
const SEARCH: f64 = 3.0;
/// Handing a node's panel to a thread, and the like.
const PANEL: f64 = 1500.0;
/// Co-coding one cell, or turning one into an exception.
const ENCODE: f64 = 3.0;
/// Dividing one row by a column of bytes, and by anything more compact.
const PARTITION: [f64; 2] = [1.0, 4.0];
/// Binning one cell.
const BIN: f64 = 10.0;
/// One row's derivatives, rounding and margin, or its scores.
const ROW: f64 = 12.0;

/// A workload's totals on one shard.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub(crate) rows: f64,
    /// The histograms that are built from rows.
    nodes: f64,
    /// The rows that are added to those, and that are partitioned.
    added: f64,
    partitioned: f64,
    /// The share of the features that a tree uses.
    sampled: f64,
}

impl Costs {
    /// For a shard of this many rows, where each tree uses this share of the features.
    pub fn new(workload: &Workload, rows: usize, sampled: f64) -> Self {
        let (rows, histograms) = (rows as f64, workload.total(Operation::Histogram));
        let partitioned = rows * workload.total(Operation::Partition).passes;
        Self { rows, nodes: histograms.calls, added: rows * histograms.passes, partitioned, sampled }
    }

    /// The costs of features that only one in this many of the job's trees has.
    pub fn among(self, parts: usize) -> Self {
        let [nodes, added, partitioned] = [self.nodes, self.added, self.partitioned].map(|all| all / parts as f64);
        Self { nodes, added, partitioned, ..self }
    }

    /// One of an operation on a share of the rows, given the cycles that a row and a node take in histograms.
    pub fn operation(&self, operation: Operation, share: f64, features: usize, [row, node]: [f64; 2]) -> f64 {
        share
            * self.rows
            * match operation {
                Operation::Bin | Operation::Derive => BIN * features as f64,
                Operation::Gradients | Operation::Validate => ROW,
                Operation::Histogram => row,
                Operation::Partition => PARTITION[0],
                Operation::Exchange => 0.0,
            }
            + if operation == Operation::Histogram { node } else { 0.0 }
    }

    /// The cycles that a row and a node would take in histograms if these panels' features had a lane each.
    pub fn plain(panels: &[Arc<Panel>]) -> [f64; 2] {
        let (alone, shared): (Vec<_>, Vec<_>) = panels.iter().partition(|panel| panel.strips.is_empty());
        let lanes: usize = shared.iter().map(|panel| panel.features.len()).sum();
        let row = Self::dense_row(lanes as f64) + alone.len() as f64 * Self::dense_row(1.0);
        [row, panels.iter().map(|panel| Self::node(panel.cells, 0)).sum()]
    }

    /// Likewise for this many features of this many bins, before there are any panels.
    pub fn expected(features: usize, bins: usize) -> [f64; 2] {
        [Self::dense_row(features as f64), PANEL * features.div_ceil(32) as f64 + SEARCH * (features * bins) as f64]
    }

    /// The cycles that a node takes in a panel with this many cells and co-codes, whatever its rows.
    pub(crate) fn node(cells: usize, codes: usize) -> f64 {
        PANEL + SEARCH * cells as f64 + SPREAD * codes as f64
    }

    /// The cycles that a row takes in dense panels with this many lanes in all.
    pub(crate) fn dense_row(lanes: f64) -> f64 {
        DENSE_ROW * (lanes / 32.0).ceil() + lanes
    }

    /// Likewise in co-coded panels.
    pub(crate) fn cocoded_row(groups: usize) -> f64 {
        COCODED * Self::dense_row(groups as f64)
    }

    /// Likewise in a panel with this many exceptions in a row.
    pub(crate) fn exception_row(exceptions: f64) -> f64 {
        EXCEPTION_ROW + EXCEPTION * (exceptions + RUN as f64 / 2.0).max(RUN as f64)
    }

    /// The job's histograms of this many features in dense panels. A tree that uses only some skips the others, but
    /// must first bring its own codes together.
    pub(crate) fn dense(&self, features: usize) -> f64 {
        let (all, share) = (features as f64, if self.sampled < 1.0 { 1.4 * self.sampled } else { 1.0 });
        self.added * (Self::dense_row(all) + all * (share - 1.0)) + self.nodes * PANEL * (all / 32.0).ceil()
    }

    /// Those of co-coded groups that have this many features and codes in all.
    pub(crate) fn cocoded(&self, groups: usize, features: usize, codes: usize) -> f64 {
        let panels = groups.div_ceil(32) as f64;
        self.added * Self::cocoded_row(groups)
            + self.nodes * PANEL * panels
            + self.spread(codes as f64)
            + self.encode(features)
    }

    /// Those of a panel of features that have this many exceptions in a row between them.
    pub(crate) fn exceptions(&self, features: usize, exceptions: f64) -> f64 {
        self.added * Self::exception_row(exceptions) + self.nodes * PANEL + self.encode(features)
    }

    /// One more lane, and one more exception in each row.
    pub(crate) fn margins(&self) -> [f64; 2] {
        [self.added, self.added * EXCEPTION]
    }

    pub(crate) fn spread(&self, codes: f64) -> f64 {
        self.nodes * SPREAD * codes
    }

    pub(crate) fn encode(&self, features: usize) -> f64 {
        self.rows * ENCODE * features as f64
    }

    /// What partitions lose without a column of bytes for each feature.
    pub(crate) fn compact_partitions(&self) -> f64 {
        self.partitioned * (PARTITION[1] - PARTITION[0])
    }

    /// The work that no plan changes.
    pub(crate) fn search(&self, cells: usize) -> f64 {
        self.nodes * SEARCH * cells as f64
    }
}
