//! Turning rows of `f32` into a tile's columns, a square at a time.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::Lanes;
use crate::Backend;
use crate::memory::prefetch;

/// The adjacent columns that are turned at once: a cache line of each row.
pub const BAND: usize = 16;

/// Fills `columns` with the first [`BAND`] cells of `rows` rows, which are `stride` cells apart.
pub fn transpose(backend: Backend, cells: &[f32], stride: usize, rows: usize, columns: &mut [Lanes<f32>; BAND]) {
    #[cfg(target_arch = "x86_64")]
    if let fearless_simd::Level::Avx2(token) = backend.level {
        return super::avx2::transpose(token, cells, stride, rows, columns);
    }
    fearless_simd::dispatch!(backend.level, simd => {
        for first in (0..rows).step_by(BAND) {
            let mut square = [f32x16::splat(simd, 0.0); BAND];
            for (row, vector) in (first..).zip(&mut square) {
                *vector = f32x16::from_slice(simd, &cells[row.min(rows - 1) * stride..][..BAND]);
            }
            // Each shuffle rotates the eight bits of a cell's place by one, so four exchange row and column.
            for (vector, column) in shuffle(shuffle(shuffle(shuffle(square)))).iter().zip(columns.iter_mut()) {
                vector.store_slice(&mut column.0[first..first + BAND]);
            }
        }
    });
}

/// Asks for what [`transpose`] will read of these rows, if they exist.
#[inline]
pub fn prefetch_band(cells: &[f32], stride: usize, rows: Range<usize>) {
    // The line with a band's start came with the band before it.
    rows.for_each(|row| prefetch(cells.as_ptr().wrapping_add(row * stride + BAND - 1)));
}

/// Interleaves the first half of the cells with the second.
#[inline(always)]
fn shuffle<S: Simd>(square: [f32x16<S>; BAND]) -> [f32x16<S>; BAND] {
    let mut shuffled = square;
    for at in 0..BAND / 2 {
        (shuffled[2 * at], shuffled[2 * at + 1]) = square[at].interleave(square[at + BAND / 2]);
    }
    shuffled
}
