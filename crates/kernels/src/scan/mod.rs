//! The worth of every threshold of eight features at once.
//!
//! Bin 0 holds missing values. Threshold `t` sends bins `1..=t` left, and bin 0 to whichever side scores more.

mod sieve;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, i64x8};

use crate::{Backend, GradientSum, Histogram, Limits, Packing, Strip};

/// The number of features that one scan covers.
pub const SCAN_LANES: usize = 8;

/// One scan: eight lanes of one node's histogram.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// The node's histogram.
    pub histogram: &'a Histogram,
    /// The lanes.
    pub strip: Strip,
    /// The node's totals.
    pub total: GradientSum,
    /// What its children must satisfy.
    pub limits: Limits,
    /// Each lane's monotone direction, or 0.
    pub directions: [f64; SCAN_LANES],
    /// Whether the tree has any constraint on its values, or an L1 penalty. This must not depend on the lanes, as
    /// the formula for a tree without them rounds differently.
    pub constrained: bool,
}

/// Which lanes' best thresholds are of interest.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// A bit for each lane that may be split on.
    pub lanes: u8,
    /// The least gain that is of use.
    pub floor: f64,
    /// Whether the lanes that gain less than another are of use.
    pub runners_up: bool,
}

impl Scan<'_> {
    /// Each lane's greatest gain beyond `hurdle` and the first threshold that has it, or nothing if no lane's is wanted.
    /// A gain that is not wanted may be understated, and it is -∞ if no threshold is allowed.
    #[inline]
    pub fn best(&self, hurdle: f64, wanted: Wanted, backend: Backend) -> Option<[(f64, usize); SCAN_LANES]> {
        dispatch!(backend.level, simd => {
            let mut leader = (f64x8::splat(simd, f64::NEG_INFINITY), i64x8::splat(simd, 0));
            // With AVX-512 a bin is one vector in either precision, and a sieve would save nothing.
            match self.sieve(hurdle).filter(|_| !backend.has_permutes()) {
                Some(sieve) => sieve.each_span(simd, wanted, #[inline(always)] |bins, below| {
                    self.sweep_packed(simd, sieve.packing, bins, below, #[inline(always)] |bin, score| {
                        challenge(&mut leader, bin, score);
                    });
                }),
                None => self.each_threshold(simd, #[inline(always)] |bin, score| challenge(&mut leader, bin, score)),
            }
            let (best, best_bin) = leader;
            let gains = best - hurdle;
            gains.simd_ge(wanted.floor).any_true().then(|| std::array::from_fn(|lane| (gains[lane], best_bin[lane] as usize)))
        })
    }

    /// Adds to `gains[threshold]` what that threshold scores beyond `hurdle`, if anything.
    pub fn add_gains(&self, hurdle: f64, gains: &mut [[f64; SCAN_LANES]], backend: Backend) {
        dispatch!(backend.level, simd => self.each_threshold(simd, #[inline(always)] |bin, score| {
            (f64x8::load_array_ref(simd, &gains[bin]) + (score - hurdle).max(0.0)).store_array(&mut gains[bin]);
        }));
    }

    /// The strip's bins in one plane of the histogram.
    #[inline(always)]
    fn bins(&self, plane: usize) -> &[[i64; SCAN_LANES]] {
        let words = self.histogram.words();
        &words[plane * (words.len() / 3) + self.strip.first..].as_chunks().0[..self.strip.bins]
    }

    /// Chooses the loop for the histogram's form.
    #[inline(always)]
    fn each_threshold<S: Simd>(&self, simd: S, visit: impl FnMut(usize, f64x8<S>)) {
        let (bins, none) = (1..self.strip.bins, i64x8::splat(simd, 0));
        if let Some(packing) = self.histogram.packing {
            return self.sweep_packed(simd, packing, bins, none, visit);
        }
        let [gradients, hessians, rows] = [self.bins(0), self.bins(1), self.bins(2)];
        self.sweep(
            simd,
            (bins, [none; 3]),
            #[inline(always)]
            |bin| {
                [
                    i64x8::load_array_ref(simd, &gradients[bin]),
                    i64x8::load_array_ref(simd, &hessians[bin]),
                    i64x8::load_array_ref(simd, &rows[bin]),
                ]
            },
            #[inline(always)]
            |[gradient, hessian, rows]| [gradient.to_float(), hessian.to_float(), rows.to_float()],
            visit,
        );
    }

    #[inline(always)]
    fn sweep_packed<S: Simd>(
        &self,
        simd: S,
        packing: Packing,
        bins: Range<usize>,
        below: i64x8<S>,
        visit: impl FnMut(usize, f64x8<S>),
    ) {
        let ((below_gradient, below_hessian), cells) = (packing.masks(), self.bins(0));
        self.sweep(
            simd,
            (bins, [below]),
            #[inline(always)]
            |bin| [i64x8::load_array_ref(simd, &cells[bin])],
            #[inline(always)]
            |[word]| {
                let hessian = (word & below_gradient).cast_unsigned() >> packing.hessian_shift;
                [
                    field_to_float(word >> packing.gradient_shift),
                    field_to_float(hessian.cast_signed()),
                    field_to_float(word & below_hessian),
                ]
            },
            visit,
        );
    }

    /// Visits the scores of some thresholds, given the sums of the bins from 1 up to those.
    #[inline(always)]
    fn sweep<S: Simd, const WORDS: usize>(
        &self,
        simd: S,
        (bins, mut left): (Range<usize>, [i64x8<S>; WORDS]),
        load: impl Fn(usize) -> [i64x8<S>; WORDS],
        unpack: impl Fn([i64x8<S>; WORDS]) -> [f64x8<S>; 3],
        mut visit: impl FnMut(usize, f64x8<S>),
    ) {
        // Each case gets a loop of its own, as one for all would need more vectors than AVX2 has registers.
        macro_rules! sweep {
            ($constrained:expr, $any_missing:expr) => {{
                let (this, mut with_missing) = (Self { constrained: $constrained, ..*self }, load(0));
                for word in 0..WORDS {
                    with_missing[word] += left[word];
                }
                for bin in bins {
                    let cell = load(bin);
                    for word in 0..WORDS {
                        left[word] += cell[word];
                        with_missing[word] += cell[word];
                    }
                    let mut score = this.score(simd, unpack(left));
                    if $any_missing {
                        score = score.max(this.score(simd, unpack(with_missing)));
                    }
                    visit(bin, score);
                }
            }};
        }
        match (self.constrained, unpack(load(0))[2].simd_gt(0.0).any_true()) {
            (false, false) => sweep!(false, false),
            (false, true) => sweep!(false, true),
            (true, any_missing) => sweep!(true, any_missing),
        }
    }

    #[inline(always)]
    fn score<S: Simd>(&self, simd: S, [left_g, left_h, left_rows]: [f64x8<S>; 3]) -> f64x8<S> {
        let Self { total, limits, .. } = self;
        let right_g = f64x8::splat(simd, total.gradient as f64) - left_g;
        let right_h = f64x8::splat(simd, total.hessian as f64) - left_h;
        let right_rows = f64x8::splat(simd, total.rows as f64) - left_rows;
        let mut allowed =
            left_rows.min(right_rows).simd_ge(limits.min_rows) & left_h.min(right_h).simd_ge(limits.min_hessian);
        let (left_h, right_h) = (left_h + limits.lambda, right_h + limits.lambda);
        let score = if self.constrained {
            let (left, right) = (self.leaf(left_g, left_h), self.leaf(right_g, right_h));
            allowed &= (f64x8::load_array(simd, self.directions) * (right.0 - left.0)).simd_ge(0.0);
            left.1 + right.1
        } else {
            (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h)
        };
        allowed.select(score, f64x8::splat(simd, f64::NEG_INFINITY))
    }

    /// [`Limits::value`] and [`Limits::score`], given a hessian that includes the penalty.
    #[inline(always)]
    fn leaf<S: Simd>(&self, gradient: f64x8<S>, hessian: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
        let Limits { alpha, bounds, .. } = self.limits;
        let value = ((gradient.max(-alpha).min(alpha) - gradient) / hessian).max(bounds[0]).min(bounds[1]);
        (value, -(value * (gradient * 2.0 + hessian * value) + value.abs() * (2.0 * alpha)))
    }
}

/// Makes a threshold the leader of each lane in which it scores more.
#[inline(always)]
fn challenge<S: Simd>((best, best_bin): &mut (f64x8<S>, i64x8<S>), bin: usize, score: f64x8<S>) {
    *best_bin = score.simd_gt(*best).select(i64x8::splat(score.simd, bin as i64), *best_bin);
    *best = best.max(score);
}

/// Converts a field of a packed word exactly. A packing for `2^b` rows gives a field at most `31 + b` bits and at most
/// `63 - b`, so it fits the mantissa of a float, and two operations do what would take five without AVX-512.
#[inline(always)]
fn field_to_float<S: Simd>(field: i64x8<S>) -> f64x8<S> {
    /// Floats near this are one apart.
    const BIAS: f64 = (3u64 << 51) as f64;
    match field.simd.level() {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(_) => field.to_float(),
        _ => (field + BIAS.to_bits().cast_signed()).bitcast::<f64x8<S>>() - BIAS,
    }
}

#[cfg(test)]
mod tests;
