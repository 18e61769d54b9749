//! One node's sums for each bin of a few features.

use bytemuck::{Pod, Zeroable};

use crate::{Backend, GradientSum, Packing};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([i64; 8]);

/// Sums in cells that are laid out as [`crate::Strip`]s, or as the bins of one feature.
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
    pub fn crowded(&self, bins: usize, rows: i64) -> Vec<usize> {
        let (counts, mask) =
            self.packing.map_or_else(|| (&self.words[2 * self.plane..], -1), |packing| (self.words, packing.masks().1));
        let (mut found, mut count) = (vec![0; bins], 0);
        for bin in 0..bins {
            // With no branch, which would be mispredicted wherever the bins are sparse.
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
