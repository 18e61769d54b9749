//! Compressed columns made from compressed rows, in the narrowest entries that lose nothing.
//!
//! A row and its cell lie side by side, so that filling a column touches one cache line at a time.

use std::ops::Range;
use std::sync::Arc;

use super::lines::Lines;

trait Entry: Copy + Send + Sync + 'static {
    fn new(row: u32, cell: f64) -> Self;
    fn row(self) -> u32;
    fn cell(self) -> f64;

    /// Whether the cell comes back with the same bits.
    #[inline(always)]
    fn holds(cell: f64) -> bool {
        Self::new(0, cell).cell().to_bits() == cell.to_bits()
    }
}

/// A row in 24 bits and a count in 8.
#[derive(Clone, Copy)]
struct Count(u32);

impl Count {
    const ROWS: usize = 1 << 24;
}

impl Entry for Count {
    fn new(row: u32, cell: f64) -> Self {
        Self(row << 8 | u32::from(cell as u8))
    }

    fn row(self) -> u32 {
        self.0 >> 8
    }

    fn cell(self) -> f64 {
        (self.0 as u8).into()
    }
}

impl Entry for (u32, f32) {
    fn new(row: u32, cell: f64) -> Self {
        (row, cell as f32)
    }

    fn row(self) -> u32 {
        self.0
    }

    fn cell(self) -> f64 {
        self.1.into()
    }
}

/// The cell is bytes so that it needs no padding.
impl Entry for (u32, [u8; 8]) {
    fn new(row: u32, cell: f64) -> Self {
        (row, cell.to_ne_bytes())
    }

    fn row(self) -> u32 {
        self.0
    }

    fn cell(self) -> f64 {
        f64::from_ne_bytes(self.1)
    }
}

struct Transposed<E> {
    starts: Vec<usize>,
    entries: Vec<E>,
}

impl<E: Entry> Transposed<E> {
    /// `starts[c + 1]` comes in as the start of column `c`, and is its end once the column is full.
    fn fill(source: &dyn Lines, rows: usize, mut starts: Vec<usize>) -> Arc<dyn Lines> {
        let mut entries = vec![E::new(0, 0.0); source.start(rows)];
        source.each(0..rows, |row, column, cell| {
            entries[starts[column + 1]] = E::new(row as u32, cell);
            starts[column + 1] += 1;
        });
        Arc::new(Self { starts, entries })
    }
}

impl<E: Entry> Lines for Transposed<E> {
    fn start(&self, line: usize) -> usize {
        self.starts[line]
    }

    fn read(&self, first: usize, indices: &mut [u32], cells: &mut [f64]) {
        for ((row, cell), entry) in indices.iter_mut().zip(cells).zip(&self.entries[first..]) {
            (*row, *cell) = (entry.row(), entry.cell());
        }
    }

    fn search(&self, entries: Range<usize>, index: usize) -> usize {
        entries.start + self.entries[entries].partition_point(|entry| (entry.row() as usize) < index)
    }
}

/// The columns of compressed rows.
pub(super) fn transpose(source: &dyn Lines, [rows, columns]: [usize; 2]) -> Arc<dyn Lines> {
    let mut starts = vec![0; columns + 2];
    let (mut are_counts, mut are_single) = (rows <= Count::ROWS, true);
    source.chunks(0..source.start(rows), |indices, cells| {
        indices.iter().for_each(|&column| starts[column as usize + 2] += 1);
        are_counts = are_counts && cells.iter().all(|&cell| Count::holds(cell));
        are_single = are_counts || are_single && cells.iter().all(|&cell| <(u32, f32)>::holds(cell));
    });
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    match (are_counts, are_single) {
        (true, _) => Transposed::<Count>::fill(source, rows, starts),
        (_, true) => Transposed::<(u32, f32)>::fill(source, rows, starts),
        _ => Transposed::<(u32, [u8; 8])>::fill(source, rows, starts),
    }
}
