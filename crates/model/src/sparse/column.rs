//! One of a matrix's compressed columns.

use std::ops::{Deref, Range};

use super::lines::Lines;
use crate::{Entries, Values};

pub(super) struct SparseColumn<L> {
    lines: L,
    entries: Range<usize>,
    rows: usize,
    fill: f64,
}

impl<L: Deref<Target = dyn Lines>> SparseColumn<L> {
    pub fn new(lines: L, column: usize, rows: usize, fill: f64) -> Self {
        Self { entries: lines.start(column)..lines.start(column + 1), lines, rows, fill }
    }

    /// The entries in these rows.
    fn within(&self, rows: Range<usize>) -> Range<usize> {
        let first = self.lines.search(self.entries.clone(), rows.start);
        first..self.lines.search(first..self.entries.end.min(first + rows.len()), rows.end)
    }
}

impl<L: Deref<Target = dyn Lines> + Send + Sync> Values for SparseColumn<L> {
    fn rows(&self) -> usize {
        self.rows
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        out.fill(self.fill);
        self.lines.chunks(self.within(start..start + out.len()), |rows, cells| {
            rows.iter().zip(cells).for_each(|(&row, &cell)| out[row as usize - start] = cell);
        });
    }

    fn gather(&self, wanted: &[usize], out: &mut [f64]) {
        let (Some(&first), Some(&last)) = (wanted.first(), wanted.last()) else { return };
        out.fill(self.fill);
        let mut at = 0;
        self.lines.chunks(self.within(first..last + 1), |rows, cells| {
            for (&row, &cell) in rows.iter().zip(cells) {
                while let Some(&next) = wanted.get(at).filter(|&&next| next <= row as usize) {
                    out[at] = if next == row as usize { cell } else { self.fill };
                    at += 1;
                }
            }
        });
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.lines.integer(self.within(row..row + 1).next()?)
    }

    fn entries(&self) -> Option<Entries> {
        let (mut rows, mut cells) = (vec![0; self.entries.len()], vec![0.0; self.entries.len()]);
        self.lines.read(self.entries.start, &mut rows, &mut cells);
        Some(Entries { fill: self.fill, rows, cells })
    }
}
