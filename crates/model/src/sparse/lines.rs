//! The caller's three arrays, and the checks that let everything else trust them.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::SparseError;
use crate::Values;

/// How many entries are read at a time into buffers on the stack.
const CHUNK: usize = 256;

/// An integer type that holds offsets or indices.
pub trait Position: Copy + Ord + Send + Sync + 'static {
    /// The position. A negative one becomes too large for any matrix.
    fn get(self) -> usize;
}

macro_rules! positions {
    ($($type:ty),*) => {$(
        impl Position for $type {
            #[inline(always)]
            fn get(self) -> usize {
                usize::try_from(self).unwrap_or(usize::MAX)
            }
        }
    )*};
}
positions!(i32, u32, i64, u64, usize);

/// Rows or columns whose entries lie one line after another. An entry is an index across the line, and a cell.
pub(super) trait Lines: Send + Sync {
    /// The first entry of a line, or the end of the last line.
    fn start(&self, line: usize) -> usize;

    /// Fills both slices, which are as long as each other, with the entries from `first` on.
    fn read(&self, first: usize, indices: &mut [u32], cells: &mut [f64]);

    /// The first of these entries, whose indices ascend, that has at least this index.
    fn search(&self, entries: Range<usize>, index: usize) -> usize;

    /// As [`Values::integer`].
    fn integer(&self, _entry: usize) -> Option<i128> {
        None
    }
}

impl dyn Lines + '_ {
    /// Visits the indices and cells of these entries, some at a time.
    #[inline(always)]
    pub(super) fn chunks(&self, entries: Range<usize>, mut visit: impl FnMut(&[u32], &[f64])) {
        let (mut indices, mut cells) = ([0; CHUNK], [0.0; CHUNK]);
        for first in entries.clone().step_by(CHUNK) {
            let count = CHUNK.min(entries.end - first);
            self.read(first, &mut indices[..count], &mut cells[..count]);
            visit(&indices[..count], &cells[..count]);
        }
    }

    /// Visits the line, index and cell of each entry of these lines, in order.
    #[inline(always)]
    pub(super) fn each(&self, lines: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        let entries = self.start(lines.start)..self.start(lines.end);
        let (mut next, mut left) = (lines.start, 0);
        self.chunks(entries, |mut indices, mut cells| {
            while !indices.is_empty() {
                if left == 0 {
                    (left, next) = (self.start(next + 1) - self.start(next), next + 1);
                }
                let count = left.min(indices.len());
                indices[..count].iter().zip(cells).for_each(|(&index, &cell)| visit(next - 1, index as usize, cell));
                (indices, cells, left) = (&indices[count..], &cells[count..], left - count);
            }
        });
    }
}

pub(super) struct Compressed<P, S, I> {
    starts: S,
    indices: I,
    cells: Arc<dyn Values>,
    position: PhantomData<P>,
}

impl<P: Position, S: AsRef<[P]>, I: AsRef<[P]>> Compressed<P, S, I> {
    pub fn new(starts: S, indices: I, cells: Arc<dyn Values>) -> Self {
        Self { starts, indices, cells, position: PhantomData }
    }

    /// Checks compressed rows, and counts them.
    pub fn check_rows(&self, columns: usize) -> Result<usize, SparseError> {
        let mut seen = Vec::new();
        self.check("row", columns, |row, indices| {
            seen.resize(columns.div_ceil(64), 0u64);
            for column in indices.iter().map(|index| index.get()) {
                if seen[column / 64] >> (column % 64) & 1 == 1 {
                    return Err(SparseError::Repeated { row, column });
                }
                seen[column / 64] |= 1 << (column % 64);
            }
            indices.iter().for_each(|index| seen[index.get() / 64] = 0);
            Ok(())
        })
    }

    /// Checks compressed columns, and counts them.
    pub fn check_columns(&self, rows: usize) -> Result<usize, SparseError> {
        self.check("column", rows, |column, _| Err(SparseError::Unsorted(column)))
    }

    /// `unsorted` judges each line whose indices are all below `limit` but do not ascend.
    fn check(
        &self,
        line: &'static str,
        limit: usize,
        mut unsorted: impl FnMut(usize, &[P]) -> Result<(), SparseError>,
    ) -> Result<usize, SparseError> {
        let (starts, indices, cells) = (self.starts.as_ref(), self.indices.as_ref(), self.cells.rows());
        if indices.len() != cells {
            return Err(SparseError::Lengths { indices: indices.len(), cells });
        }
        if starts.first().is_none_or(|first| first.get() != 0) {
            return Err(SparseError::Starts { at: 0, cells });
        }
        let (count, largest) = (starts.len() - 1, limit.max(starts.len() - 1));
        u32::try_from(largest).map_err(|_| SparseError::Size(largest))?;
        for (at, ends) in starts.windows(2).enumerate() {
            let own = indices.get(ends[0].get()..ends[1].get()).ok_or(SparseError::Starts { at: at + 1, cells })?;
            let (Some(first), Some(last)) = (own.first(), own.last()) else { continue };
            // With no early exit, this is a vector loop.
            let ascends = own.iter().zip(&own[1..]).fold(true, |so_far, (a, b)| so_far & (a < b));
            if ascends && first.get() < limit && last.get() < limit {
                continue;
            }
            if own.iter().any(|index| index.get() >= limit) {
                return Err(SparseError::Index { line, at, limit });
            }
            unsorted(at, own)?;
        }
        Ok(count)
    }
}

impl<P: Position, S: AsRef<[P]> + Send + Sync, I: AsRef<[P]> + Send + Sync> Lines for Compressed<P, S, I> {
    fn start(&self, line: usize) -> usize {
        self.starts.as_ref()[line].get()
    }

    fn read(&self, first: usize, indices: &mut [u32], cells: &mut [f64]) {
        indices.iter_mut().zip(&self.indices.as_ref()[first..]).for_each(|(out, index)| *out = index.get() as u32);
        self.cells.read(first, cells);
    }

    fn search(&self, entries: Range<usize>, index: usize) -> usize {
        entries.start + self.indices.as_ref()[entries].partition_point(|other| other.get() < index)
    }

    fn integer(&self, entry: usize) -> Option<i128> {
        self.cells.integer(entry)
    }
}
