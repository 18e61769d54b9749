//! Where each feature's bins are in a histogram.

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use crate::{Backend, SCAN_LANES};

/// The cells of eight neighbouring lanes, a lane being a feature. Each bin is a cache line with a cell for each lane,
/// so that the search for a split runs across lanes, and a strip has only as many bins as its tallest lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Strip {
    /// The position of the first cell.
    pub first: usize,
    /// The number of bins.
    pub bins: usize,
}

impl Strip {
    /// The strips of lanes that have these numbers of bins.
    pub fn layout(heights: &[usize]) -> Vec<Self> {
        let mut next = 0;
        let strip = |heights: &[usize]| {
            let strip = Self { first: next, bins: heights.iter().copied().fold(0, usize::max) };
            next += strip.bins * SCAN_LANES;
            strip
        };
        heights.chunks(SCAN_LANES).map(strip).collect()
    }

    /// The cells that a layout takes.
    pub fn cells(strips: &[Self]) -> usize {
        strips.last().map_or(0, |last| last.first + last.bins * SCAN_LANES)
    }

    /// The position of one lane's cell for one bin.
    #[inline]
    pub fn cell(strips: &[Self], lane: usize, bin: usize) -> usize {
        strips[lane / SCAN_LANES].first + bin * SCAN_LANES + lane % SCAN_LANES
    }

    /// Makes each lane add up to `total`, by changing its cell among `commons`.
    pub fn settle(strips: &[Self], commons: &[usize], total: i64, cells: &mut [i64], backend: Backend) {
        // Left to itself, the compiler would gather across the bins with AVX-512.
        fearless_simd::dispatch!(backend.level, simd => {
            for (strip, commons) in strips.iter().zip(commons.chunks(SCAN_LANES)) {
                let mut lacking = i64x8::splat(simd, total);
                for bin in &cells[strip.first..].as_chunks().0[..strip.bins] {
                    lacking -= i64x8::load_array_ref(simd, bin);
                }
                for (&common, lacking) in commons.iter().zip(lacking.to_array()) {
                    cells[common] = cells[common].wrapping_add(lacking);
                }
            }
        });
    }
}
