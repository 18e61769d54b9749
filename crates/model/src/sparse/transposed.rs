//! Compressed columns made from compressed rows, in the narrowest entries that lose nothing.
//!
//! A row and its cell lie side by side, so that filling a column touches one cache line at a time.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use lodgepole_kernels::Team;

use super::lines::Lines;

trait Entry: Copy + Zeroable + Send + Sync + 'static {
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
#[derive(Clone, Copy, Zeroable)]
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

/// Some rows, which one thread transposes.
struct Band {
    rows: Range<usize>,
    /// The entries that they have in each column.
    counts: Vec<u32>,
    are_counts: bool,
    are_single: bool,
}

impl Band {
    fn survey(source: &dyn Lines, rows: Range<usize>, columns: usize) -> Self {
        let (mut counts, mut are_counts, mut are_single) = (vec![0; columns], rows.end <= Count::ROWS, true);
        source.chunks(source.start(rows.start)..source.start(rows.end), |indices, cells| {
            indices.iter().for_each(|&column| counts[column as usize] += 1);
            are_counts = are_counts && cells.iter().all(|&cell| Count::holds(cell));
            are_single = are_counts || are_single && cells.iter().all(|&cell| <(u32, f32)>::holds(cell));
        });
        Self { rows, counts, are_counts, are_single }
    }
}

impl<E: Entry> Transposed<E> {
    fn fill(source: &dyn Lines, [rows, columns]: [usize; 2], bands: &[Band], team: &Team) -> Arc<dyn Lines> {
        let (mut entries, mut starts) = (bytemuck::zeroed_vec::<E>(source.start(rows)), vec![0; columns + 1]);
        let (mut rest, mut rooms) =
            (&mut entries[..], Vec::from_iter(bands.iter().map(|_| Vec::with_capacity(columns))));
        for column in 0..columns {
            for (band, rooms) in bands.iter().zip(&mut rooms) {
                rooms.push(rest.split_off_mut(..band.counts[column] as usize).unwrap_or_default().iter_mut());
            }
            starts[column + 1] = source.start(rows) - rest.len();
        }
        team.map(bands.iter().zip(rooms), |(band, mut rooms)| {
            source.each(band.rows.clone(), |row, column, cell| {
                rooms[column].next().into_iter().for_each(|entry| *entry = E::new(row as u32, cell));
            });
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
pub(super) fn transpose(source: &dyn Lines, shape @ [rows, columns]: [usize; 2], team: &Team) -> Arc<dyn Lines> {
    // A band takes 20 bytes for each column, which must be little beside its entries.
    let count = team.threads().min(source.start(rows) / (32 * columns.max(1))).max(1);
    let bands = team.map(0..count, |at| Band::survey(source, rows * at / count..rows * (at + 1) / count, columns));
    match (bands.iter().all(|band| band.are_counts), bands.iter().all(|band| band.are_single)) {
        (true, _) => Transposed::<Count>::fill(source, shape, &bands, team),
        (_, true) => Transposed::<(u32, f32)>::fill(source, shape, &bands, team),
        _ => Transposed::<(u32, [u8; 8])>::fill(source, shape, &bands, team),
    }
}
