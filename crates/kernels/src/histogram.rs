//! One node's sums for each bin of a few features.

use bytemuck::{Pod, Zeroable};
use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use crate::{Backend, GradientSum, Packing, SCAN_LANES, Strip};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([i64; 8]);

/// Sums in cells that are laid out as [`Strip`]s, or as the bins of one feature.
///
/// A node within its packing's capacity keeps one packed word a cell. A larger one has three planes of cells: its
/// gradients, hessians and counts.
#[derive(Default)]
pub struct Histogram {
    lines: Vec<CacheLine>,
    /// The layout of the words, unless there are three planes.
    pub(crate) packing: Option<Packing>,
}

impl Histogram {
    /// Gives this that many cells, packed or not, keeping its memory. Planes start at zero, to be added to. Packed words
    /// are left as they were, to be filled.
    pub fn reset(&mut self, cells: usize, packing: Option<Packing>) {
        if packing.is_none() {
            self.lines.clear();
        }
        self.lines.resize(cells.div_ceil(8) * if packing.is_some() { 1 } else { 3 }, CacheLine([0; 8]));
        self.packing = packing;
    }

    /// Whether a cell is one word.
    pub fn is_packed(&self) -> bool {
        self.packing.is_some()
    }

    /// The packed words, or the three planes in turn. Histograms of one shape merge by adding these.
    #[inline]
    pub fn words(&self) -> &[i64] {
        bytemuck::cast_slice(&self.lines)
    }

    /// See [`Histogram::words`].
    #[inline]
    pub fn words_mut(&mut self) -> &mut [i64] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// One feature's bins, which are `stride` apart from cell `first` on.
    #[inline]
    pub fn lane(&self, (first, stride): (usize, usize)) -> Lane<'_> {
        Lane { words: &self.words()[first..], stride, plane: self.words().len() / 3, packing: self.packing }
    }

    /// Whether it is quick to see that each lane of a strip has more than `rows` rows in one bin, as most sparse
    /// features do in most nodes.
    #[inline]
    pub fn is_lopsided(&self, strip: Strip, rows: i64) -> bool {
        let Some(packing) = self.packing.filter(|_| strip.bins < 16) else { return false };
        // Only the signs are of use.
        let mut room = [0; SCAN_LANES];
        for bin in &self.words()[strip.first..].as_chunks::<SCAN_LANES>().0[..strip.bins] {
            room = std::array::from_fn(|lane| room[lane] | (rows - (bin[lane] & packing.masks().1)));
        }
        room.into_iter().fold(-1, |all, room| all & room) < 0
    }

    /// The words in a cell.
    pub fn planes(&self) -> usize {
        if self.is_packed() { 1 } else { 3 }
    }

    /// Copies out the first bins of a [`Histogram::lane`], plane by plane.
    pub fn copy_lane(&self, (first, stride): (usize, usize), out: &mut [i64]) {
        let (cells, bins) = (self.words().len() / self.planes(), out.len() / self.planes());
        for (plane, out) in self.words().chunks(cells).zip(out.chunks_mut(bins)) {
            out.iter_mut().enumerate().for_each(|(bin, word)| *word = plane[first + bin * stride]);
        }
    }

    /// The reverse of [`Histogram::copy_lane`].
    pub fn set_lane(&mut self, (first, stride): (usize, usize), words: &[i64]) {
        let (cells, bins) = (self.words().len() / self.planes(), words.len() / self.planes());
        for (plane, words) in self.words_mut().chunks_mut(cells).zip(words.chunks(bins)) {
            words.iter().enumerate().for_each(|(bin, &word)| plane[first + bin * stride] = word);
        }
    }

    /// Adds a histogram of the same shape, which must be packed if this one is.
    pub fn add(&mut self, other: &Self, backend: Backend) {
        self.combine(other, backend, i64::wrapping_add);
    }

    /// Takes away a histogram of some of this one's rows, which must be packed if this one is.
    pub fn subtract(&mut self, other: &Self, backend: Backend) {
        self.combine(other, backend, i64::wrapping_sub);
    }

    #[inline(always)]
    fn combine(&mut self, other: &Self, backend: Backend, combine: impl Fn(i64, i64) -> i64) {
        let unpacking = other.packing.filter(|_| !self.is_packed());
        let (ours, theirs) = (self.words_mut(), other.words());
        assert_eq!(ours.len(), theirs.len() * if unpacking.is_some() { 3 } else { 1 });
        backend.vectorize(
            #[inline(always)]
            || {
                let Some(packing) = unpacking else {
                    return ours.iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours = combine(*ours, theirs));
                };
                let (gradients, rest) = ours.split_at_mut(theirs.len());
                let (hessians, counts) = rest.split_at_mut(theirs.len());
                for (((gradient, hessian), rows), &word) in gradients.iter_mut().zip(hessians).zip(counts).zip(theirs) {
                    let sum = packing.unpack(word);
                    *gradient = combine(*gradient, sum.gradient);
                    *hessian = combine(*hessian, sum.hessian);
                    *rows = combine(*rows, sum.rows);
                }
            },
        );
    }
}

/// One lane of a [`Histogram`].
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    words: &'a [i64],
    stride: usize,
    plane: usize,
    packing: Option<Packing>,
}

impl Lane<'_> {
    /// The totals of some bins.
    #[inline(always)]
    pub fn sum(&self, bins: impl Iterator<Item = usize> + Clone) -> GradientSum {
        let sum = |plane: usize| bins.clone().map(|bin| self.words[plane * self.plane + bin * self.stride]).sum();
        match self.packing {
            Some(packing) => packing.unpack(sum(0)),
            None => GradientSum { gradient: sum(0), hessian: sum(1), rows: sum(2) },
        }
    }

    /// The totals of one bin.
    #[inline(always)]
    pub fn get(&self, bin: usize) -> GradientSum {
        self.sum(std::iter::once(bin))
    }

    /// Those of the first `bins` bins that have at least `rows` rows.
    pub fn crowded(&self, bins: usize, rows: i64, backend: Backend) -> Vec<usize> {
        let (counts, mask) =
            self.packing.map_or_else(|| (&self.words[2 * self.plane..], -1), |packing| (self.words, packing.masks().1));
        let (mut found, mut done) = (Vec::with_capacity(bins.min(256)), 0);
        if self.stride == 1 {
            // These are the many levels of one category, of which few are crowded.
            fearless_simd::dispatch!(backend.level, simd => for counts in counts[..bins].as_chunks::<64>().0 {
                let mut bits = 0;
                for (at, counts) in counts.as_chunks().0.iter().enumerate() {
                    bits |= (i64x8::load_array_ref(simd, counts) & mask).simd_ge(rows).to_bitmask() << (8 * at);
                }
                while bits != 0 {
                    found.push(done + bits.trailing_zeros() as usize);
                    bits &= bits - 1;
                }
                done += 64;
            });
        }
        let mut count = found.len();
        found.resize(count + bins - done, 0);
        for bin in done..bins {
            // With no branch, which would often be mispredicted.
            found[count] = bin;
            count += usize::from(counts[bin * self.stride] & mask >= rows);
        }
        found.truncate(count);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bound;

    #[test]
    fn a_strip_is_lopsided_only_if_every_lane_is() {
        let bound = Bound { each: 100, total: u64::MAX };
        let (packing, mut histogram) = (Packing::fitting(bound, bound), Histogram::default());
        histogram.reset(24, Some(packing));
        for lane in 0..SCAN_LANES {
            histogram.words_mut()[lane % 3 * SCAN_LANES + lane] = packing.pack(-7, 9) * (50 - lane as i64);
        }
        let strip = Strip { first: 0, bins: 3 };
        assert!(histogram.is_lopsided(strip, 42) && !histogram.is_lopsided(strip, 43));
    }

    #[test]
    fn crowded_bins_match_a_plain_filter() {
        let (bound, mut histogram) = (Bound { each: 100, total: u64::MAX }, Histogram::default());
        let (packing, rows) =
            (Packing::fitting(bound, bound), |cell: usize| crate::Draw(0).with(cell as u64).below(20) as i64);
        histogram.reset(1600, Some(packing));
        histogram.words_mut().iter_mut().enumerate().for_each(|(cell, word)| *word = packing.pack(-3, 5) * rows(cell));
        for (backend, stride) in Backend::available().into_iter().flat_map(|backend| [(backend, 1), (backend, 8)]) {
            let expected: Vec<usize> = (0..199).filter(|bin| rows(bin * stride) >= 10).collect();
            assert_eq!(histogram.lane((0, stride)).crowded(199, 10, backend), expected);
        }
    }

    #[test]
    fn counts_pass_two_to_the_thirty_one() {
        let bound = Bound { each: 100, total: u64::MAX };
        let packing = Packing::fitting(bound, bound);
        let (mut part, mut whole) = (Histogram::default(), Histogram::default());
        part.reset(16, Some(packing));
        whole.reset(16, None);
        part.words_mut()[11] = packing.pack(-100, 99) * packing.capacity() as i64;
        for backend in Backend::available().into_iter().cycle().take(200_001) {
            whole.add(&part, backend);
        }
        whole.subtract(&part, Backend::available()[0]);
        let rows = 200_000 * packing.capacity() as i64;
        assert!(rows > 1 << 32);
        assert_eq!(whole.lane((3, 8)).get(1), GradientSum { gradient: -100 * rows, hessian: 99 * rows, rows });
    }
}
