//! The rows that a worker has of one table, while they are still being moved about.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_model::Column;
use lodgepole_train::Examples;

use crate::error::Result;
use crate::protocol::SetPlan;
use crate::table::{self, Heading, Use, join};

/// Consecutive rows.
#[derive(Clone)]
pub(super) struct Block {
    pub rows: Range<u64>,
    pub columns: Vec<Column<'static>>,
}

pub(super) struct Share {
    /// Those of the whole table.
    pub headings: Arc<[Heading]>,
    /// Which of them each block has.
    pub columns: Vec<usize>,
    /// Ascending, and none empty.
    pub blocks: Vec<Block>,
}

impl Share {
    /// Joins the runs that each of these columns arrived in.
    pub fn joined(&self, columns: &[usize], runs: &[Vec<Column<'static>>]) -> Vec<Column<'static>> {
        columns.iter().zip(runs).map(|(&at, runs)| join(&self.headings[at], runs)).collect()
    }

    /// Adds rows, given the runs of each of the share's columns.
    pub fn add(&mut self, rows: Range<u64>, runs: &[Vec<Column<'static>>]) {
        let at = self.blocks.partition_point(|block| block.rows.start < rows.start);
        self.blocks.insert(at, Block { rows, columns: self.joined(&self.columns, runs) });
    }

    /// How many features the whole table has.
    pub fn features(&self) -> usize {
        self.headings.iter().filter(|heading| heading.usage == Use::Feature).count()
    }

    /// Its rows, in as few ranges as they make.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let touching = self.blocks.chunk_by(|a, b| a.rows.end == b.rows.start);
        touching.map(|blocks| blocks[0].rows.start..blocks[blocks.len() - 1].rows.end).collect()
    }

    /// All its rows of the column at this position among its own.
    pub fn whole(&self, position: usize) -> Column<'static> {
        let parts: Vec<_> = self.blocks.iter().map(|block| block.columns[position].clone()).collect();
        join(&self.headings[self.columns[position]], &parts)
    }

    pub fn examples(&self, plan: &SetPlan) -> Result<Examples<'static>> {
        let columns = self.columns.iter().enumerate().map(|(own, &at)| (self.headings[at].usage, self.whole(own)));
        table::examples(columns.collect(), plan.offset_column.clone())
    }
}
