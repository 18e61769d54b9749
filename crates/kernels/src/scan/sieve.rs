//! A quick pass in single precision that finds the few thresholds whose exact scores can matter.
//!
//! With `a` and `b` for the two sides' penalised hessians, `T = a + b`, and `m` for the node's gradient `G` over `T`, a
//! threshold scores `G²/T + T·r²`, where `r = |left gradient - m·a| / √(a·b)`. Single precision gets `r` to within a
//! known error, so the sieve never drops a threshold that could win, and has no effect on a model.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, i64x8, mask32x8};

use super::{Scan, Wanted};
use crate::{Packing, SCAN_LANES};

/// A shorter strip is scored exactly in the time that sifting it would take.
const LEAST_BINS: usize = 16;
/// The thresholds are judged in at most this many spans.
const SPANS: usize = 16;
/// A generous bound on the error of a few roundings, each of which is 6e-8 at most.
const ERROR: f64 = 1e-6;

/// One node's terms.
pub(super) struct Sieve<'a> {
    scan: &'a Scan<'a>,
    pub packing: Packing,
    hurdle: f64,
}

impl Scan<'_> {
    /// The sieve for this scan, if there is a use for one and every sum fits in 32 bits.
    #[inline(always)]
    pub(super) fn sieve(&self, hurdle: f64) -> Option<Sieve<'_>> {
        let packing = self.histogram.packing.filter(|packing| packing.gradient_shift >= 32)?;
        let fits = self.total.hessian as f64 + self.limits.lambda + self.limits.min_hessian < f64::from(i32::MAX);
        (fits && !self.constrained && self.strip.bins >= LEAST_BINS).then_some(Sieve { scan: self, packing, hurdle })
    }
}

/// The lane at each place in a vector of [`halves`].
const LANE_AT: [usize; SCAN_LANES] = [0, 4, 1, 5, 2, 6, 3, 7];

/// The 32 bits of each word from bit `shift` up. The lanes are in the order that needs no shuffle.
#[inline(always)]
fn halves<S: Simd>(words: i64x8<S>, shift: u32) -> i32x8<S> {
    let (first, second) = words.cast_unsigned().split();
    let is_even = mask32x8::from_bitmask(words.simd, 0b0101_0101);
    is_even.select((first >> shift).bitcast::<i32x8<S>>(), (second << (32 - shift)).bitcast())
}

impl Sieve<'_> {
    /// Visits each span of thresholds that may hold a wanted one, with the sum of the bins from 1 up to it.
    #[inline(always)]
    pub fn each_span<S: Simd>(&self, simd: S, wanted: Wanted, mut visit: impl FnMut(Range<usize>, i64x8<S>)) {
        let Scan { total, limits, .. } = self.scan;
        let whole = total.hessian as f64 + 2.0 * limits.lambda;
        let mean = total.gradient as f64 / whole;
        let bins = self.scan.bins(0);
        let (missing, length) = (i64x8::load_array_ref(simd, &bins[0]), (bins.len() - 1).div_ceil(SPANS).max(8));

        let (mut left, mut greatest) = (i64x8::splat(simd, 0), f32x8::splat(simd, 0.0));
        let (mut spans, any_missing) = ([(left, greatest); SPANS], missing.simd_eq(0).any_false());
        for ((below, most), bins) in spans.iter_mut().zip(bins[1..].chunks(length)) {
            *below = left;
            if any_missing {
                (_, *most) = self.most_in(bins, left + missing, mean as f32);
            }
            let without;
            (left, without) = self.most_in(bins, left, mean as f32);
            *most = most.max(without);
            greatest = greatest.max(*most);
        }

        // The error of `r` is relative, but for the part that comes from subtracting `m·a`.
        let slack = ERROR * (mean.abs() * (whole / (limits.min_hessian + limits.lambda)).sqrt() + 1e-9);
        let floor = ((wanted.floor + self.hurdle) / whole - mean * mean).max(0.0) as f32;
        let is_wanted = i32x8::splat(simd, wanted.lanes.into()) & i32x8::from_fn(simd, |at| 1 << LANE_AT[at]);
        let (is_wanted, none) = (is_wanted.simd_gt(0), f32x8::splat(simd, 0.0));
        if !wanted.runners_up {
            greatest = f32x8::splat(simd, is_wanted.select(greatest, none).reduce_max());
        }
        let least = (greatest.max(floor).sqrt() * (1.0 - 4.0 * ERROR as f32) - 2.0 * slack as f32).max(none);
        for (start, (below, most)) in (1..bins.len()).step_by(length).zip(spans) {
            if (most.simd_ge(least * least) & is_wanted).any_true() {
                visit(start..bins.len().min(start + length), below);
            }
        }
    }

    /// The sum after these bins, and each lane's greatest `r²` among them.
    #[inline(always)]
    fn most_in<S: Simd>(&self, bins: &[[i64; SCAN_LANES]], mut left: i64x8<S>, mean: f32) -> (i64x8<S>, f32x8<S>) {
        let (Scan { total, limits, .. }, simd) = (self.scan, left.simd);
        let Packing { hessian_shift, gradient_shift, .. } = self.packing;
        let mask = |bits: u32| ((1u64 << bits.min(31)) - 1) as i32;
        let (min_rows, min_hessian) = (limits.min_rows.ceil() as i32, limits.min_hessian.ceil() as i32);
        let (lambda, mut most) = (limits.lambda as f32, f32x8::splat(simd, 0.0));
        for bin in bins {
            left += i64x8::load_array_ref(simd, bin);
            let rows = halves(left, 0) & mask(hessian_shift);
            let hessian = halves(left, hessian_shift) & mask(gradient_shift - hessian_shift);
            let gradient: f32x8<S> = (halves(left, 32) >> (gradient_shift - 32)).to_float();
            let other = i32x8::splat(simd, total.hessian as i32) - hessian;
            let is_allowed = rows.min(i32x8::splat(simd, total.rows as i32) - rows).simd_gt(min_rows - 1)
                & hessian.min(other).simd_gt(min_hessian - 1);
            let (a, b) = (hessian.to_float::<f32x8<S>>() + lambda, other.to_float::<f32x8<S>>() + lambda);
            let excess = gradient - a * mean;
            most = most.max(is_allowed.select(excess * excess / (a * b), f32x8::splat(simd, 0.0)));
        }
        (left, most)
    }
}
