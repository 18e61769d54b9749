//! Turning numbers into bytes that compare with some thresholds just as the numbers do.

use super::Lanes;
use crate::Backend;

/// The thresholds that one plane of bytes serves. They part the numbers into 256 ranges.
pub const PLANE_THRESHOLDS: usize = 255;

/// The doubles that one AVX-512 permutation chooses among.
pub(super) const PAGE: usize = 16;

/// Thresholds as a complete search tree, stored level by level: level `k` starts at `2^k`.
#[derive(Clone, Debug)]
pub struct Thresholds {
    tree: Vec<f64>,
    depth: u32,
}

impl Thresholds {
    /// Arranges thresholds that ascend and are not NaN.
    pub fn new(sorted: &[f64]) -> Self {
        let depth = (sorted.len() + 1).next_power_of_two().ilog2();
        // Nothing is greater than infinity, so the padding never raises a rank. A whole page can be read from
        // the start of any level.
        let mut tree = vec![f64::INFINITY; (1 << depth).max(2 * PAGE)];
        for (order, &threshold) in (1usize..).zip(sorted) {
            tree[((1 << depth) + order) >> (order.trailing_zeros() + 1)] = threshold;
        }
        Self { tree, depth }
    }
}

/// For each row of a tile, how many thresholds are less than its number.
#[derive(Default)]
pub struct Ranks {
    /// As wide as the numbers, so that a search keeps both in the same lanes.
    search: Lanes<u64>,
    /// Negative for NaN.
    ranks: Lanes<i32>,
}

impl Ranks {
    /// Ranks the cells. All rows descend one level at a time, so that no search waits for its own last step.
    pub fn find(&mut self, backend: Backend, thresholds: &Thresholds, cells: &Lanes<f64>) {
        self.search.0.fill(0);
        for depth in 0..thresholds.depth {
            descend(backend, &thresholds.tree[1 << depth..], 1 << depth, cells, &mut self.search);
        }
        backend.vectorize(
            #[inline(always)]
            || {
                for ((rank, &found), cell) in self.ranks.0.iter_mut().zip(&self.search.0).zip(&cells.0) {
                    *rank = if cell.is_nan() { -1 } else { found as i32 };
                }
            },
        );
    }

    /// The [`super::Move::above`] that a row passes if its number is greater than the threshold at this position.
    /// It applies to the plane of segment `position / PLANE_THRESHOLDS`.
    pub fn above(position: usize) -> i8 {
        ((position % PLANE_THRESHOLDS) as i32 - 128) as i8
    }

    /// Writes the plane for one segment of the thresholds, in which NaN passes every test or none.
    pub fn write_plane(&self, backend: Backend, segment: usize, nan_passes: bool, plane: &mut Lanes<i8>) {
        let first = (segment * PLANE_THRESHOLDS) as i32;
        let nan = if nan_passes { i8::MAX } else { i8::MIN };
        backend.vectorize(
            #[inline(always)]
            || {
                for (byte, &rank) in plane.0.iter_mut().zip(&self.ranks.0) {
                    *byte = if rank < 0 { nan } else { (rank.wrapping_sub(first).clamp(0, 255) - 128) as i8 };
                }
            },
        );
    }
}

/// Takes each row from its position in a level of `width` thresholds to its position in the next.
fn descend(backend: Backend, level: &[f64], width: usize, cells: &Lanes<f64>, search: &mut Lanes<u64>) {
    match (backend.level, width) {
        #[cfg(target_arch = "x86_64")]
        (fearless_simd::Level::Avx512(token), ..=128) => match width {
            ..=16 => super::x86::descend::<1>(token, level, cells, search),
            32 => super::x86::descend::<2>(token, level, cells, search),
            64 => super::x86::descend::<4>(token, level, cells, search),
            _ => super::x86::descend::<8>(token, level, cells, search),
        },
        _ => {
            for (at, &cell) in search.0.iter_mut().zip(&cells.0) {
                *at = *at << 1 | u64::from(cell > level[*at as usize]);
            }
        }
    }
}
