//! Turning a tile's numbers into masks, from which the rows above any of some thresholds follow in one operation.
//!
//! A number's rank is how many thresholds are less than it. A mask for every threshold would outgrow the cache, so
//! a rank is cut into a high part and a low part, and each part has a table of the rows in which it is at least 0,
//! 1, 2, ... Then 255 thresholds need 33 masks, and a rank is at least (h, l) where its high part is at least
//! h + 1, or at least h with a low part of at least l.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::{Lanes, Mask, PAGE_BYTES, TILE};
use crate::Backend;

/// A type of cell that is ranked as it is. A vector holds twice as many `f32`.
pub trait Number: Pod + PartialOrd + Into<f64> {
    /// As wide as the number, so that a search keeps both in the same lanes.
    type Position: Pod + Into<u64>;

    /// The search tree for cells of this type.
    fn tree(thresholds: &Thresholds) -> &[Self];

    /// The position of a node's left or right child in the next level.
    fn child(position: Self::Position, right: bool) -> Self::Position;
}

macro_rules! number {
    ($type:ty, $position:ty, $tree:ident) => {
        impl Number for $type {
            type Position = $position;

            fn tree(thresholds: &Thresholds) -> &[Self] {
                &thresholds.$tree
            }

            #[inline(always)]
            fn child(position: $position, right: bool) -> $position {
                position << 1 | <$position>::from(right)
            }
        }
    };
}
number!(f32, u32, singles);
number!(f64, u64, doubles);

/// Thresholds as a complete search tree, stored level by level: level `k` starts at `2^k`.
#[derive(Clone, Debug)]
pub struct Thresholds {
    doubles: Vec<f64>,
    /// Rounded down, since an `f32` is above a threshold exactly when it is above that.
    singles: Vec<f32>,
    /// The bits of a rank, and those of its low part.
    depth: usize,
    low: usize,
}

impl Thresholds {
    /// Arranges thresholds that ascend and are not NaN.
    pub fn new(sorted: &[f64]) -> Self {
        let depth = (sorted.len() + 1).next_power_of_two().ilog2() as usize;
        // Nothing is greater than infinity, so the padding never raises a rank. A whole page can be read from
        // the start of any level.
        let mut doubles = vec![f64::INFINITY; (1 << depth).max(2 * PAGE_BYTES / size_of::<f32>())];
        for (order, &threshold) in (1usize..).zip(sorted) {
            doubles[((1 << depth) + order) >> (order.trailing_zeros() + 1)] = threshold;
        }
        let round_down = |&exact: &f64| match exact as f32 {
            near if f64::from(near) > exact => near.next_down(),
            near => near,
        };
        Self { singles: doubles.iter().map(round_down).collect(), doubles, depth, low: depth.div_ceil(2) }
    }

    /// The number of masks in the table of low parts.
    pub fn low_masks(&self) -> usize {
        1 << self.low
    }

    /// The number of masks in a table of high parts.
    pub fn high_masks(&self) -> usize {
        (1 << (self.depth - self.low)) + 1
    }

    /// The test of being above the threshold at this position, given where the two tables start.
    pub fn above(&self, position: usize, low_table: usize, high_table: usize) -> Test {
        let rank = position + 1;
        Test { low: (low_table + rank % self.low_masks()) as u32, high: (high_table + (rank >> self.low)) as u32 }
    }
}

/// A comparison with one threshold, as positions among masks.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    low: u32,
    high: u32,
}

impl Test {
    #[inline(always)]
    pub(super) fn passing<S: Simd>(self, simd: S, masks: &[Mask]) -> u64x8<S> {
        let high = self.high as usize;
        masks[high + 1].load(simd) | masks[high].load(simd) & masks[self.low as usize].load(simd)
    }
}

/// The rank of each row of a tile. That of NaN is 0.
#[derive(Default)]
pub struct Ranks {
    search: Lanes<u64>,
    /// The rows that have each bit, lowest first.
    digits: [Mask; 32],
}

impl Ranks {
    /// Ranks the cells. All rows descend one level at a time, so that no search waits for its own last step, and
    /// the rows that go right at a level are those that have its bit.
    pub fn find<T: Number>(&mut self, backend: Backend, thresholds: &Thresholds, cells: &Lanes<T>) {
        let Some((top, rest)) = self.digits[..thresholds.depth].split_last_mut() else { return };
        let (tree, positions) = (T::tree(thresholds), positions::<T>(&mut self.search));
        backend.vectorize(
            #[inline(always)]
            || {
                let (root, start) = (tree[1], bytemuck::Zeroable::zeroed());
                for (at, &cell) in positions.iter_mut().zip(&cells.0) {
                    *at = T::child(start, cell > root);
                }
            },
        );
        *top = Mask::of(backend, positions, is_odd::<T>);
        for (depth, digit) in (1..).zip(rest.iter_mut().rev()) {
            descend(backend, &tree[1 << depth..], 1 << depth, cells, &mut self.search, digit);
        }
    }

    /// Each row's rank, after [`Ranks::find`] with cells of this type and at least one threshold.
    #[inline(always)]
    pub(crate) fn numbers<T: Number>(&mut self) -> &[T::Position] {
        positions::<T>(&mut self.search)
    }

    /// Writes the table of low parts at the start of `masks`.
    pub fn write_low(&self, backend: Backend, thresholds: &Thresholds, masks: &mut [Mask]) {
        at_least(backend, &self.digits[..thresholds.low], &Mask::NONE, masks);
    }

    /// Writes a table of high parts at the start of `masks`, under which the rows in `passing` pass every test.
    pub fn write_high(&self, backend: Backend, thresholds: &Thresholds, passing: &Mask, masks: &mut [Mask]) {
        at_least(backend, &self.digits[thresholds.low..thresholds.depth], passing, masks);
        masks[thresholds.high_masks() - 1] = *passing;
    }

    /// The rows whose cells are NaN.
    pub fn missing<T: Number>(backend: Backend, cells: &Lanes<T>) -> Mask {
        Mask::of(backend, &cells.0, |cell| cell.partial_cmp(&cell).is_none())
    }
}

#[inline(always)]
fn positions<T: Number>(search: &mut Lanes<u64>) -> &mut [T::Position] {
    &mut bytemuck::cast_slice_mut(&mut search.0)[..TILE]
}

#[inline(always)]
fn is_odd<T: Number>(position: T::Position) -> bool {
    position.into() & 1 == 1
}

/// Writes, for each number that has so many digits, the rows that have at least it or are in `always`.
fn at_least(backend: Backend, digits: &[Mask], always: &Mask, masks: &mut [Mask]) {
    fearless_simd::dispatch!(backend.level, simd => {
        masks[0] = Mask::ALL;
        for (place, digit) in digits.iter().enumerate() {
            let digit = digit.load(simd) | always.load(simd);
            let (without, with) = masks.split_at_mut(1 << place);
            for (without, with) in without.iter_mut().zip(with) {
                let lower = without.load(simd);
                without.store(lower | digit);
                with.store(lower & digit);
            }
        }
    });
}

/// Takes each row from its position in a level of `width` thresholds to its position in the next.
fn descend<T: Number>(
    backend: Backend,
    level: &[T],
    width: usize,
    cells: &Lanes<T>,
    search: &mut Lanes<u64>,
    right: &mut Mask,
) {
    match (backend.level, (width * size_of::<T>()).div_ceil(PAGE_BYTES)) {
        #[cfg(target_arch = "x86_64")]
        (fearless_simd::Level::Avx512(token), pages @ ..=8) => {
            super::x86::descend(token, level, pages, cells, search, right);
        }
        _ => {
            let positions = positions::<T>(search);
            for (at, &cell) in positions.iter_mut().zip(&cells.0) {
                *at = T::child(*at, cell > level[(*at).into() as usize]);
            }
            *right = Mask::of(backend, positions, is_odd::<T>);
        }
    }
}
