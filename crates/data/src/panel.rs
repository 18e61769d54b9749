//! The storage of a few features' bins. Nothing outside this file knows how wide a cell is.

use lodgepole_kernels::{Addends, Buffer, Code, CodeRows, partition};
use lodgepole_model::FeatureId;

use crate::{RowBlock, Shard};

/// The codes twice over: side by side for histograms, which want every feature of a row, and block by block and
/// feature by feature for partitions, which want every row of a feature.
struct Dense<C> {
    rows: CodeRows<C>,
    columns: Buffer<C>,
    features: usize,
}

trait Encoding: Send + Sync {
    fn accumulate(&self, addends: Addends, used: u32, cells: &mut [i64]);
    fn partition(&self, block: &RowBlock, lane: usize, left: &[bool], rows: &mut [u16], scratch: &mut [u16]) -> usize;
}

impl<C: Code> Encoding for Dense<C> {
    fn accumulate(&self, addends: Addends, used: u32, cells: &mut [i64]) {
        self.rows.accumulate(addends, used, cells);
    }

    fn partition(&self, block: &RowBlock, lane: usize, left: &[bool], rows: &mut [u16], scratch: &mut [u16]) -> usize {
        let column = &self.columns[block.rows.start * self.features + lane * block.rows.len()..][..block.rows.len()];
        partition(rows, scratch, |row| left[column[usize::from(row)].into() as usize])
    }
}

/// Features that share a histogram, each in a lane of it.
pub struct Panel {
    /// The feature in each lane. There may be spare lanes after them.
    pub features: Vec<FeatureId>,
    /// The histogram's lanes.
    pub lanes: usize,
    /// The histogram's bins: the most that any of the features has.
    pub bins: usize,
    encoding: Box<dyn Encoding>,
}

impl Panel {
    /// Adds some of a block's rows to a histogram's cells, in the lanes whose bits are set in `used`.
    pub fn accumulate(&self, addends: Addends, used: u32, cells: &mut [i64]) {
        self.encoding.accumulate(addends, used, cells);
    }
}

/// A split, in terms of one panel's bins.
pub struct Router<'a> {
    pub(crate) panel: &'a Panel,
    pub(crate) lane: usize,
    /// Whether each bin goes left.
    pub(crate) left: Vec<bool>,
}

impl Router<'_> {
    /// Moves to the front those of a block's rows that go left, keeping their order, and counts them.
    pub fn partition(&self, block: &RowBlock, rows: &mut [u16], scratch: &mut [u16]) -> usize {
        self.panel.encoding.partition(block, self.lane, &self.left, rows, scratch)
    }
}

/// Takes one block of a panel, a tile of one lane at a time.
pub(crate) trait BlockWriter: Send {
    fn write(&mut self, lane: usize, first_row: usize, bins: &[u32]);
}

/// A panel that is being filled.
pub(crate) trait Draft: Send {
    fn writers<'a>(&'a mut self, shard: &'a Shard) -> Vec<Box<dyn BlockWriter + 'a>>;
    fn finish(self: Box<Self>) -> Panel;
}

/// An empty panel with cells just wide enough. One that is not `searched` can only partition.
pub(crate) fn draft(
    features: Vec<FeatureId>,
    lanes: usize,
    bins: usize,
    rows: usize,
    searched: bool,
) -> Box<dyn Draft> {
    let cells = [if searched { rows * lanes } else { 0 }, rows * features.len()];
    match bins {
        ..=0x100 => Box::new(DenseDraft::<u8> { features, lanes, bins, codes: cells.map(Buffer::zeroed) }),
        0x101..=0x1_0000 => Box::new(DenseDraft::<u16> { features, lanes, bins, codes: cells.map(Buffer::zeroed) }),
        _ => Box::new(DenseDraft::<u32> { features, lanes, bins, codes: cells.map(Buffer::zeroed) }),
    }
}

struct DenseDraft<C> {
    features: Vec<FeatureId>,
    lanes: usize,
    bins: usize,
    codes: [Buffer<C>; 2],
}

impl<C: Code> Draft for DenseDraft<C> {
    fn writers<'a>(&'a mut self, shard: &'a Shard) -> Vec<Box<dyn BlockWriter + 'a>> {
        let ([rows, columns], lanes) = (&mut self.codes, self.lanes);
        let blocks = shard.split(rows).zip(shard.split(columns));
        blocks
            .map(|((block, rows), (_, columns))| {
                Box::new(DenseWriter { rows, columns, lanes, height: block.rows.len() }) as _
            })
            .collect()
    }

    fn finish(self: Box<Self>) -> Panel {
        let Self { features, lanes, bins, codes: [rows, columns] } = *self;
        let encoding = Box::new(Dense { rows: CodeRows::new(rows, lanes), columns, features: features.len() });
        Panel { features, lanes, bins, encoding }
    }
}

struct DenseWriter<'a, C> {
    rows: &'a mut [C],
    columns: &'a mut [C],
    lanes: usize,
    height: usize,
}

impl<C: Code> BlockWriter for DenseWriter<'_, C> {
    fn write(&mut self, lane: usize, first_row: usize, bins: &[u32]) {
        let column = &mut self.columns[lane * self.height + first_row..][..bins.len()];
        column.iter_mut().zip(bins).for_each(|(code, &bin)| *code = C::truncate(bin));
        let rows = self.rows.get_mut(first_row * self.lanes..).unwrap_or_default();
        rows.chunks_exact_mut(self.lanes).zip(column).for_each(|(row, code)| row[lane] = *code);
    }
}
