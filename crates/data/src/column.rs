//! One feature's bins, row after row, which is the form that partitions want.

use lodgepole_kernels::{Backend, Buffer, Code, partition, partition_bytes};

use crate::{RowBlock, Shard};

/// Evaluates an expression with a type named for the narrowest code that holds this many bins.
macro_rules! with_code {
    ($bins:expr, $code:ident => $body:expr) => {
        match $bins {
            ..=0x100 => {
                type $code = u8;
                $body
            }
            0x101..=0x1_0000 => {
                type $code = u16;
                $body
            }
            _ => {
                type $code = u32;
                $body
            }
        }
    };
}
pub(crate) use with_code;

/// A feature's bin in each of a participant's rows.
pub(crate) struct BinColumn {
    /// Words, so that codes of any width are aligned.
    storage: Buffer<u32>,
    rows: usize,
    pub bins: usize,
}

/// One block's part of a column that is being filled.
pub(crate) struct BlockWriter<'a> {
    bytes: &'a mut [u8],
    bins: usize,
}

impl BlockWriter<'_> {
    pub fn write(&mut self, first_row: usize, bins: &[u32]) {
        with_code!(self.bins, C => {
            let codes = &mut bytemuck::cast_slice_mut::<u8, C>(self.bytes)[first_row..];
            codes.iter_mut().zip(bins).for_each(|(code, &bin)| *code = C::truncate(bin));
        });
    }
}

impl BinColumn {
    pub fn zeroed(rows: usize, bins: usize) -> Self {
        Self { storage: Buffer::zeroed(with_code!(bins, C => rows * size_of::<C>()).div_ceil(4)), rows, bins }
    }

    /// The codes, as the type that `with_code` names for this column's bins.
    pub fn codes<C: Code>(&self) -> &[C] {
        &bytemuck::cast_slice(&self.storage)[..self.rows]
    }

    pub fn writers<'a>(&'a mut self, shard: &'a Shard) -> impl Iterator<Item = BlockWriter<'a>> {
        let (bins, length) = (self.bins, with_code!(self.bins, C => self.rows * size_of::<C>()));
        shard
            .split(&mut bytemuck::cast_slice_mut(&mut self.storage)[..length])
            .map(move |(_, bytes)| BlockWriter { bytes, bins })
    }
}

/// A split, in terms of one column's bins.
pub struct Router<'a> {
    pub(crate) column: &'a BinColumn,
    /// Whether each bin goes left. There are at least 256.
    pub(crate) left: Vec<bool>,
}

impl Router<'_> {
    /// Moves to the front those of a block's rows that go left, keeping their order, and counts them.
    pub fn partition(&self, block: &RowBlock, rows: &mut [u16], scratch: &mut [u16], backend: Backend) -> usize {
        if let Ok(left) = self.left[..].try_into() {
            return partition_bytes(rows, scratch, &self.column.codes()[block.rows.clone()], left, backend);
        }
        with_code!(self.column.bins, C => {
            let codes = &self.column.codes::<C>()[block.rows.clone()];
            partition(rows, scratch, |row| self.left[codes[usize::from(row)].bin()])
        })
    }
}
