//! Arrow's buffers as [`Values`], read in place.

use std::sync::Arc;

use arrow_array::{Array, ArrowPrimitiveType, BooleanArray, PrimitiveArray};
use lodgepole_model::Values;

/// An array of fixed-width values, and how one becomes a cell.
pub struct Primitive<T: ArrowPrimitiveType, F> {
    pub array: PrimitiveArray<T>,
    pub convert: F,
    pub integer: fn(T::Native) -> Option<i128>,
}

impl<T: ArrowPrimitiveType, F: Fn(T::Native) -> f64 + Send + Sync> Values for Primitive<T, F> {
    fn rows(&self) -> usize {
        self.array.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        // Nulls are blanked afterwards, so that this loop has no branch and can be vectorised.
        out.iter_mut().zip(&self.array.values()[start..]).for_each(|(cell, &value)| *cell = (self.convert)(value));
        if let Some(nulls) = self.array.nulls().filter(|nulls| nulls.null_count() > 0) {
            let valid = nulls.inner().slice(start, out.len());
            for (cells, word) in out.chunks_mut(64).zip(valid.bit_chunks().iter_padded()) {
                let mut absent = !word & (u64::MAX >> (64 - cells.len()));
                while absent != 0 {
                    cells[absent.trailing_zeros() as usize] = f64::NAN;
                    absent &= absent - 1;
                }
            }
        }
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        let values: &[T::Native] = self.array.values();
        out.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = (self.convert)(values[row]));
        if let Some(nulls) = self.array.nulls() {
            out.iter_mut().zip(rows).filter(|&(_, &row)| nulls.is_null(row)).for_each(|(cell, _)| *cell = f64::NAN);
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        (self.integer)(self.array.value(row)).filter(|_| self.array.is_valid(row))
    }
}

/// An array of bits.
pub struct Booleans(pub BooleanArray);

impl Values for Booleans {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        for (row, cell) in (start..).zip(out) {
            *cell = if self.0.is_valid(row) { self.0.value(row).into() } else { f64::NAN };
        }
    }
}

/// So many missing cells.
pub struct Nulls(pub usize);

impl Values for Nulls {
    fn rows(&self) -> usize {
        self.0
    }

    fn read(&self, _start: usize, out: &mut [f64]) {
        out.fill(f64::NAN);
    }
}

/// A dictionary, and its cells as a table.
pub type Entries = Arc<(Box<dyn Values>, Vec<f64>)>;

/// Keys into a dictionary of cells.
pub struct Keyed {
    pub keys: Box<dyn Values>,
    pub entries: Entries,
}

impl Keyed {
    fn look_up(&self, keys: &mut [f64]) {
        for key in keys.iter_mut().filter(|key| !key.is_nan()) {
            *key = self.entries.1.get(*key as usize).copied().unwrap_or(f64::NAN);
        }
    }
}

impl Values for Keyed {
    fn rows(&self) -> usize {
        self.keys.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.keys.read(start, out);
        self.look_up(out);
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.keys.gather(rows, out);
        self.look_up(out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        let key = usize::try_from(self.keys.integer(row)?).ok().filter(|&key| key < self.entries.1.len())?;
        self.entries.0.integer(key)
    }
}

/// Cells of which some stand for missing ones.
pub struct Masked {
    pub values: Arc<dyn Values>,
    pub is_missing: Box<dyn Fn(f64) -> bool + Send + Sync>,
}

impl Values for Masked {
    fn rows(&self) -> usize {
        self.values.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.values.read(start, out);
        out.iter_mut().filter(|cell| (self.is_missing)(**cell)).for_each(|cell| *cell = f64::NAN);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.values.integer(row).filter(|&integer| !(self.is_missing)(integer as f64))
    }
}

/// Arrays end to end.
pub struct Chunks {
    chunks: Vec<Box<dyn Values>>,
    /// Each chunk's first row, and then the number of rows.
    starts: Vec<usize>,
}

impl Chunks {
    pub fn new(chunks: Vec<Box<dyn Values>>) -> Self {
        let mut starts = vec![0];
        chunks.iter().for_each(|chunk| starts.push(starts[starts.len() - 1] + chunk.rows()));
        Self { chunks, starts }
    }

    /// The chunk that holds a row, and that chunk's rows.
    fn find(&self, row: usize) -> (&dyn Values, std::ops::Range<usize>) {
        let index = self.starts.partition_point(|&start| start <= row) - 1;
        (&*self.chunks[index], self.starts[index]..self.starts[index + 1])
    }
}

impl Values for Chunks {
    fn rows(&self) -> usize {
        self.starts[self.chunks.len()]
    }

    fn read(&self, mut start: usize, mut out: &mut [f64]) {
        while !out.is_empty() {
            let (chunk, span) = self.find(start);
            let (now, later) = out.split_at_mut(out.len().min(span.end - start));
            chunk.read(start - span.start, now);
            (start, out) = (span.end, later);
        }
    }

    fn gather(&self, mut rows: &[usize], mut out: &mut [f64]) {
        let mut local = Vec::new();
        while let Some(&first) = rows.first() {
            let (chunk, span) = self.find(first);
            let (inside, beyond) = rows.split_at(rows.partition_point(|&row| row < span.end));
            let (now, later) = out.split_at_mut(inside.len());
            if span.start == 0 {
                chunk.gather(inside, now);
            } else {
                local.clear();
                local.extend(inside.iter().map(|row| row - span.start));
                chunk.gather(&local, now);
            }
            (rows, out) = (beyond, later);
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        let (chunk, span) = self.find(row);
        chunk.integer(row - span.start)
    }
}
