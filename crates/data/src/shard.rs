//! Which of a table's rows a participant holds, and how they are cut into blocks.

use std::ops::Range;

use lodgepole_group::GroupError;

use crate::Context;

/// Consecutive rows that are worked on together. A row in a block is named by a `u16`.
#[derive(Clone, Debug)]
pub struct RowBlock {
    /// The rows' positions among the participant's own.
    pub rows: Range<usize>,
    /// The first row's number in the whole table.
    pub first_global: u64,
}

/// A participant's rows.
#[derive(Clone, Debug)]
pub struct Shard {
    blocks: Vec<RowBlock>,
    total_rows: u64,
}

impl Shard {
    /// A block's scores, gradients and words stay in a core's own cache between passes.
    const MOST_BLOCK_ROWS: usize = 1 << 15;
    /// A block smaller than this is not worth handing to another thread.
    const LEAST_BLOCK_ROWS: usize = 1 << 12;

    /// The shard that holds these ascending ranges of global rows. Together, the participants' ranges must tile
    /// the table.
    pub fn new(ranges: &[Range<u64>], context: Context) -> Result<Self, GroupError> {
        let mut all = context.grid.across_rows.gather(ranges.to_vec())?.concat();
        all.retain(|range| !range.is_empty());
        all.sort_by_key(|range| range.start);
        let tiled = all.iter().try_fold(0, |end, range| (range.start == end).then_some(range.end));
        let total_rows = tiled.filter(|_| ranges.is_sorted_by_key(|range| range.start)).ok_or_else(|| {
            GroupError::OutOfStep("their ranges of rows overlap, leave a gap or are out of order".into())
        })?;

        let (mut blocks, mut held, threads) = (Vec::new(), 0, context.team.threads());
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            let rows = (range.end - range.start) as usize;
            let even = rows.div_ceil(Self::MOST_BLOCK_ROWS).next_multiple_of(threads);
            let size = rows.div_ceil(even.min(rows / Self::LEAST_BLOCK_ROWS).max(1));
            blocks.extend((0..rows).step_by(size).map(|start| RowBlock {
                rows: held + start..held + rows.min(start + size),
                first_global: range.start + start as u64,
            }));
            held += rows;
        }
        Ok(Self { blocks, total_rows })
    }

    /// The blocks, in order.
    pub fn blocks(&self) -> &[RowBlock] {
        &self.blocks
    }

    /// The number of rows that this participant holds.
    pub fn rows(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.rows.end)
    }

    /// The number of rows in the whole table.
    pub fn total_rows(&self) -> u64 {
        self.total_rows
    }

    /// Each held row's number in the whole table.
    pub fn global_rows(&self) -> impl Iterator<Item = u64> {
        self.blocks.iter().flat_map(|block| block.first_global..block.first_global + block.rows.len() as u64)
    }

    /// A held row's number in the whole table.
    pub fn global_row(&self, row: usize) -> u64 {
        let block = &self.blocks[self.blocks.partition_point(|block| block.rows.end <= row)];
        block.first_global + (row - block.rows.start) as u64
    }

    /// Cuts an array with the same number of values for each row into a slice for each block.
    pub fn split<'a, T>(&self, mut values: &'a mut [T]) -> impl Iterator<Item = (&RowBlock, &'a mut [T])> {
        let width = values.len() / self.rows().max(1);
        self.blocks.iter().map_while(move |block| Some((block, values.split_off_mut(..block.rows.len() * width)?)))
    }
}
