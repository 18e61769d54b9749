//! Features that share a histogram, stored a row at a time, which is the form that histograms want.

use lodgepole_kernels::{Addends, Buffer, Code, CodeRows, ExceptionRows};
use lodgepole_model::FeatureId;

use crate::column::{BinColumn, with_code};
use crate::layout::Plan;
use crate::{Context, Shard, TILE};

trait Encoding: Send + Sync {
    /// Adds some rows of a block, and returns what `settle` needs to know of them.
    fn accumulate(&self, block: usize, addends: Addends, used: &[usize], cells: &mut [i64]) -> i64;
}

impl<C: Code> Encoding for CodeRows<C> {
    fn accumulate(&self, _block: usize, addends: Addends, used: &[usize], cells: &mut [i64]) -> i64 {
        self.accumulate(addends, used, cells);
        0
    }
}

impl Encoding for Vec<ExceptionRows> {
    fn accumulate(&self, block: usize, addends: Addends, _used: &[usize], cells: &mut [i64]) -> i64 {
        self[block].accumulate(addends, cells)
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
    /// Each lane's common bin, if the encoding leaves those out.
    commons: Option<Vec<u8>>,
}

fn side_by_side<C: Code>(columns: &[&BinColumn], lanes: usize, shard: &Shard, context: Context) -> CodeRows<C> {
    let mut codes = Buffer::<C>::zeroed(shard.rows() * lanes);
    context.team.map(shard.split(&mut codes), |(block, codes)| {
        for (first, tile) in block.rows.clone().step_by(TILE).zip(codes.chunks_mut(TILE * lanes)) {
            for (lane, column) in columns.iter().enumerate() {
                tile.chunks_exact_mut(lanes).zip(&column.codes()[first..]).for_each(|(row, &code)| row[lane] = code);
            }
        }
    });
    CodeRows::new(codes, lanes)
}

impl Panel {
    /// Encodes the columns of a plan's features.
    pub(crate) fn new(plan: Plan, columns: &[&BinColumn], shard: &Shard, context: Context) -> Self {
        let Plan { features, lanes, commons } = plan;
        let bins = columns.iter().map(|column| column.bins).max().unwrap_or(0);
        let encoding: Box<dyn Encoding> = if let Some(commons) = &commons {
            let blocks = context.team.map(shard.blocks(), |block| {
                let codes = columns.iter().map(|column| &column.codes()[block.rows.clone()]);
                ExceptionRows::new(&codes.zip(commons.iter().copied()).collect::<Vec<_>>(), lanes)
            });
            Box::new(blocks)
        } else {
            with_code!(bins, C => Box::new(side_by_side::<C>(columns, lanes, shard, context)))
        };
        Self { features, lanes, bins, encoding, commons }
    }

    /// Adds the words of some rows of some blocks to a histogram's cells, which must start at zero. Lanes other than
    /// the `used` ones, which ascend, may be left out.
    pub fn fill<'a>(
        &self,
        blocks: impl Iterator<Item = (usize, Addends<'a>)>,
        used: &[usize],
        cells: &mut [i64],
        context: Context,
    ) {
        let added = blocks.map(|(block, addends)| self.encoding.accumulate(block, addends, used, cells));
        let total = added.fold(0, i64::wrapping_add);
        if let Some(commons) = &self.commons {
            ExceptionRows::settle(&mut cells[..self.bins * self.lanes], self.lanes, commons, total, context.backend);
        }
    }
}
