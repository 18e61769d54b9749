//! The worth of every threshold of eight features at once.
//!
//! Bin 0 holds missing values. Threshold `t` sends bins `1..=t` left, and bin 0 to whichever side scores more.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, i64x8};

use crate::{Backend, GradientSum, Histogram, Strip};

/// The number of features that one scan covers.
pub const SCAN_LANES: usize = 8;

/// What a leaf must satisfy and what it pays, in the integer steps of one tree.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The L2 penalty.
    pub lambda: f64,
    /// The L1 penalty.
    pub alpha: f64,
    /// The fewest rows, at least 1.
    pub min_rows: f64,
    /// The least hessian, above 0.
    pub min_hessian: f64,
    /// The least and the greatest value.
    pub bounds: [f64; 2],
}

impl Limits {
    /// The value that minimises a leaf's penalised loss.
    #[inline]
    pub fn value(&self, gradient: f64, hessian: f64) -> f64 {
        let shrunk = gradient.clamp(-self.alpha, self.alpha) - gradient;
        (shrunk / (hessian + self.lambda).max(f64::MIN_POSITIVE)).clamp(self.bounds[0], self.bounds[1])
    }

    /// Twice the fall in a leaf's loss at that value: G²/(H + λ) where nothing else applies.
    #[inline]
    pub fn score(&self, sum: GradientSum) -> f64 {
        let (gradient, hessian) = (sum.gradient as f64, sum.hessian as f64);
        if self.alpha == 0.0 && self.bounds == [f64::NEG_INFINITY, f64::INFINITY] {
            return gradient * gradient / (hessian + self.lambda).max(f64::MIN_POSITIVE);
        }
        let value = self.value(gradient, hessian);
        -(value * (2.0 * gradient + (hessian + self.lambda) * value) + 2.0 * self.alpha * value.abs())
    }

    /// The scores of two sibling leaves together, if both are allowed. A positive `direction` forbids the right
    /// one's value to be the lower, and a negative one to be the higher. This is the scan's plain twin.
    #[inline]
    pub fn split_score(&self, left: GradientSum, right: GradientSum, direction: f64) -> Option<f64> {
        let allowed = |sum: GradientSum| sum.rows as f64 >= self.min_rows && sum.hessian as f64 >= self.min_hessian;
        let value = |sum: GradientSum| self.value(sum.gradient as f64, sum.hessian as f64);
        (allowed(left) && allowed(right) && (direction == 0.0 || direction * (value(right) - value(left)) >= 0.0))
            .then(|| self.score(left) + self.score(right))
    }
}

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

impl Scan<'_> {
    /// Each lane's greatest gain beyond `hurdle` and the first threshold that has it, unless none reaches `floor`.
    /// The gain is -∞ if no threshold is allowed.
    #[inline]
    pub fn best(&self, hurdle: f64, floor: f64, backend: Backend) -> Option<[(f64, usize); SCAN_LANES]> {
        dispatch!(backend.level, simd => {
            let (mut best, mut best_bin) = (f64x8::splat(simd, f64::NEG_INFINITY), i64x8::splat(simd, 0));
            self.each_threshold(simd, #[inline(always)] |bin, score| {
                best_bin = score.simd_gt(best).select(i64x8::splat(simd, bin as i64), best_bin);
                best = best.max(score);
            });
            let gains = best - hurdle;
            gains.simd_ge(floor).any_true().then(|| std::array::from_fn(|lane| (gains[lane], best_bin[lane] as usize)))
        })
    }

    /// Adds to `gains[threshold]` what that threshold scores beyond `hurdle`, if anything.
    pub fn add_gains(&self, hurdle: f64, gains: &mut [[f64; SCAN_LANES]], backend: Backend) {
        dispatch!(backend.level, simd => self.each_threshold(simd, #[inline(always)] |bin, score| {
            (f64x8::load_array_ref(simd, &gains[bin]) + (score - hurdle).max(0.0)).store_array(&mut gains[bin]);
        }));
    }

    /// Chooses the loop for the histogram's form.
    #[inline(always)]
    fn each_threshold<S: Simd>(&self, simd: S, visit: impl FnMut(usize, f64x8<S>)) {
        let cells = self.histogram.words().as_chunks::<SCAN_LANES>().0;
        let first = self.strip.first / SCAN_LANES;
        if let Some(packing) = self.histogram.packing {
            let (below_gradient, below_hessian) = packing.masks();
            self.sweep(
                simd,
                #[inline(always)]
                |bin| [i64x8::load_array_ref(simd, &cells[first + bin])],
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
        } else {
            let plane = cells.len() / 3;
            self.sweep(
                simd,
                #[inline(always)]
                |bin| {
                    let at = first + bin;
                    let [gradient, hessian, rows] = [&cells[at], &cells[plane + at], &cells[2 * plane + at]];
                    [
                        i64x8::load_array_ref(simd, gradient),
                        i64x8::load_array_ref(simd, hessian),
                        i64x8::load_array_ref(simd, rows),
                    ]
                },
                #[inline(always)]
                |[gradient, hessian, rows]| [gradient.to_float(), hessian.to_float(), rows.to_float()],
                visit,
            );
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const WORDS: usize>(
        &self,
        simd: S,
        load: impl Fn(usize) -> [i64x8<S>; WORDS],
        unpack: impl Fn([i64x8<S>; WORDS]) -> [f64x8<S>; 3],
        mut visit: impl FnMut(usize, f64x8<S>),
    ) {
        // Each case gets a loop of its own, as one for all would need more vectors than AVX2 has registers.
        macro_rules! sweep {
            ($constrained:expr, $any_missing:expr) => {{
                let this = Self { constrained: $constrained, ..*self };
                let (mut left, mut with_missing) = ([i64x8::splat(simd, 0); WORDS], load(0));
                for bin in 1..self.strip.bins {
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
mod tests {
    use super::*;
    use crate::{Bound, Draw, Packing};

    /// A packed and an unpacked histogram of the same rows, and their total.
    fn histograms(seed: u64) -> ([Histogram; 2], GradientSum) {
        let bound = Bound { each: 100, total: u64::MAX };
        let packing = Packing::fitting(bound, bound);
        let (mut packed, mut planes, mut total) = (Histogram::default(), Histogram::default(), 0);
        packed.reset(320, Some(packing));
        for row in (0..200).map(|row| Draw(seed).with(row)) {
            let word = packing.pack(row.below(200) as i32 - 100, row.with(99).below(100) as i32);
            total += word;
            for lane in 0..16 {
                let bin = row.with(lane as u64).below(20).max(seed as usize % 2);
                packed.words_mut()[Strip::cell(&Strip::layout(&[20; 16]), lane, bin)] += word;
            }
        }
        planes.reset(320, None);
        planes.add(&packed, Backend::available()[0]);
        ([packed, planes], packing.unpack(total))
    }

    fn plain(scan: &Scan, lane: usize, bin: usize) -> f64 {
        let cell = |bin| scan.histogram.lane((scan.strip.first + lane, SCAN_LANES)).get(bin);
        let left = (1..=bin).map(cell).fold(GradientSum::default(), |a, b| a + b);
        let score = |left| scan.limits.split_score(left, scan.total - left, scan.directions[lane]);
        [left, left + cell(0)].into_iter().filter_map(score).fold(f64::NEG_INFINITY, f64::max)
    }

    #[test]
    fn every_form_and_back_end_agrees_with_the_plain_formula() {
        for seed in 0..40 {
            let ((histograms, total), constrained) = (histograms(seed), seed % 4 < 2);
            let free = Limits {
                lambda: 50.0,
                alpha: 0.0,
                min_rows: 25.0,
                min_hessian: 900.0,
                bounds: [f64::NEG_INFINITY, f64::INFINITY],
            };
            let limits = if constrained { Limits { alpha: 30.0, bounds: [-0.1, 0.2], ..free } } else { free };
            let directions = std::array::from_fn(|lane| if constrained { (lane % 3) as f64 - 1.0 } else { 0.0 });
            let strip = Strip { first: 160, bins: 20 };
            let scan = |histogram| Scan { histogram, strip, total, limits, directions, constrained };
            let first = scan(&histograms[0]).best(0.0, 0.0, Backend::available()[0]).unwrap();
            for (scan, backend) in
                histograms.iter().map(scan).flat_map(|scan| Backend::available().into_iter().map(move |b| (scan, b)))
            {
                assert_eq!(scan.best(0.0, 0.0, backend), Some(first));
                assert_eq!(scan.best(0.0, 1e300, backend), None);
                let mut gains = [[0.0; SCAN_LANES]; 20];
                scan.add_gains(1.0, &mut gains, backend);
                for (lane, bin) in (0..SCAN_LANES).flat_map(|lane| (1..20).map(move |bin| (lane, bin))) {
                    let expected = plain(&scan, lane, bin);
                    assert!((gains[bin][lane] - (expected - 1.0).max(0.0)).abs() < 1e-9);
                    assert!(
                        expected <= first[lane].0 + 1e-9 && (bin != first[lane].1 || expected >= first[lane].0 - 1e-9)
                    );
                }
            }
        }
    }
}
