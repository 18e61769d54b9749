//! Turning a tile's numbers into masks, from which the rows above any of some thresholds follow in one operation.
//!
//! A number's rank is how many thresholds are less than it. A mask for every threshold would outgrow the cache, so
//! a rank is cut into a high part and a low part, and each part has a table of the rows in which it is at least 0,
//! 1, 2, ... Then 255 thresholds need 33 masks, and a rank is at least (h, l) where its high part is at least
//! h + 1, or at least h with a low part of at least l.

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, f64x4, f64x8, u32x8, u64x4, u64x8};

use super::{Lanes, Mask, PAGE_BYTES, TILE, tiers};
use crate::Backend;

/// A type of cell that is ranked as it is. A vector holds twice as many `f32`.
pub trait Number: Pod + PartialOrd + Into<f64> {
    /// As wide as the number, so that a search keeps both in the same lanes.
    type Position: Pod + Into<u64> + From<u32>;

    /// The search tree for cells of this type.
    fn tree(thresholds: &Thresholds) -> &[Self];

    /// The position of a node's left or right child in the next level.
    fn child(position: Self::Position, right: bool) -> Self::Position;

    /// How many of these numbers are less than this one.
    fn count_below<S: Simd>(self, simd: S, numbers: &[Self; 16]) -> u32;

    /// How many of some numbers are less than each of a tile's cells.
    fn count_below_each<S: Simd>(simd: S, numbers: &[Self], cells: &Lanes<Self>, counts: &mut [Self::Position]);
}

macro_rules! number {
    ($type:ty, $position:ty, $tree:ident, $line:ident, $vector:ident, $positions:ident) => {
        impl Number for $type {
            type Position = $position;

            fn tree(thresholds: &Thresholds) -> &[Self] {
                &thresholds.$tree
            }

            #[inline(always)]
            fn child(position: $position, right: bool) -> $position {
                position << 1 | <$position>::from(right)
            }

            #[inline(always)]
            fn count_below<S: Simd>(self, simd: S, numbers: &[Self; 16]) -> u32 {
                let mut count = 0;
                for numbers in numbers.as_chunks().0 {
                    count += $line::load_array_ref(simd, numbers).simd_lt(self).to_bitmask().count_ones();
                }
                count
            }

            #[inline(always)]
            fn count_below_each<S: Simd>(simd: S, numbers: &[Self], cells: &Lanes<Self>, counts: &mut [$position]) {
                let (all, none) = ($positions::splat(simd, !0), $positions::splat(simd, 0));
                let (counts, cells) = (counts.as_chunks_mut().0, cells.0.as_chunks().0);
                for (counts, cells) in counts.as_chunks_mut::<4>().0.iter_mut().zip(cells.as_chunks::<4>().0) {
                    let mut found = [none; 4];
                    for &number in numbers {
                        for (found, cells) in found.iter_mut().zip(cells) {
                            *found -= $vector::load_array_ref(simd, cells).simd_gt(number).select(all, none);
                        }
                    }
                    found.iter().zip(counts).for_each(|(found, counts)| found.store_array(counts));
                }
            }
        }
    };
}
number!(f32, u32, singles, f32x16, f32x8, u32x8);
number!(f64, u64, doubles, f64x8, f64x4, u64x4);

/// Thresholds as a complete search tree. It is in [`tiers`] for AVX2, and otherwise binary, with level `k` at `2^k`.
#[derive(Clone, Debug)]
pub struct Thresholds {
    doubles: Vec<f64>,
    /// Rounded down, since an `f32` is above a threshold exactly when it is above that.
    singles: Vec<f32>,
    /// The bits of a rank, and those of its low part.
    depth: usize,
    low: usize,
    is_binary: bool,
}

impl Thresholds {
    /// Arranges thresholds that ascend and are not NaN.
    pub fn new(sorted: &[f64], backend: Backend) -> Self {
        let depth = (sorted.len() + 1).next_power_of_two().ilog2() as usize;
        let is_binary = backend.has_permutes() || backend.is_portable();
        let doubles = if is_binary { levels(sorted, depth) } else { tiers::arrange(sorted, depth) };
        let round_down = |&exact: &f64| match exact as f32 {
            near if f64::from(near) > exact => near.next_down(),
            near => near,
        };
        Self { singles: doubles.iter().map(round_down).collect(), doubles, depth, low: depth.div_ceil(2), is_binary }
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

fn levels(sorted: &[f64], depth: usize) -> Vec<f64> {
    // Nothing is greater than infinity, so the padding never raises a rank. A whole page can be read from
    // the start of any level.
    let mut levels = vec![f64::INFINITY; (1 << depth).max(2 * PAGE_BYTES / size_of::<f32>())];
    for (order, &threshold) in (1usize..).zip(sorted) {
        levels[((1 << depth) + order) >> (order.trailing_zeros() + 1)] = threshold;
    }
    levels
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
        let digits = &mut self.digits[..thresholds.depth];
        let (tree, positions) = (T::tree(thresholds), positions::<T>(&mut self.search));
        if !thresholds.is_binary {
            tiers::search(backend, tree, digits.len(), cells, positions);
            return Mask::digits(backend, positions, digits);
        }
        let Some((top, rest)) = digits.split_last_mut() else { return };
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
            super::avx512::descend(token, level, pages, cells, search, right);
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    fn check<T: Number>(sorted: &[f64], cells: &Lanes<T>) {
        for backend in Backend::available() {
            let (thresholds, mut ranks) = (Thresholds::new(sorted, backend), Ranks::default());
            ranks.find(backend, &thresholds, cells);
            for (row, &cell) in cells.0.iter().enumerate() {
                let digits = ranks.digits[..thresholds.depth].iter().rev();
                let rank = digits.fold(0, |rank, digit| rank << 1 | digit.0[row / 64] >> (row % 64) & 1);
                assert_eq!(rank as usize, sorted.partition_point(|&threshold| threshold < cell.into()));
            }
        }
    }

    #[test]
    fn a_rank_counts_the_lesser_thresholds() {
        for count in [0, 1, 2, 3, 14, 15, 16, 17, 100, 255, 256, 4095, 4096, 70_000] {
            let sorted: Vec<f64> = (0..count).map(|at| at as f64 / 10.0).collect();
            let mut cells =
                Lanes(std::array::from_fn(|row| Draw(0).with(row as u64).below(2 * count + 2) as f64 / 20.0));
            cells.0[..3].copy_from_slice(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
            check(&sorted, &cells);
            check(&sorted, &Lanes(cells.0.map(|cell| cell as f32)));
        }
    }
}
