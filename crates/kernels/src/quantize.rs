//! From a row's floating-point gradient and hessian to integers.

use fearless_simd::i64x8;
use fearless_simd::prelude::*;

use crate::{Backend, Draw, Packing, math};

/// A row's gradient and hessian. The hessian is not negative.
pub type Derivatives = [f32; 2];

/// How large some gradients, or some hessians, are.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Magnitudes {
    largest_bits: u32,
    /// A float's bits are nearly its logarithm, and unlike logarithms they add exactly.
    coarse_bits: u64,
    nonzero: u64,
    rounded_total: f64,
}

impl Magnitudes {
    /// The low bits that are dropped, so that a lane can add 2^16 values in 32 bits.
    const DROPPED: u32 = 16;
    const LANES: usize = 16;

    /// Those of the gradients and of the hessians of up to 2^16 rows.
    pub fn of(rows: &[Derivatives], backend: Backend) -> [Self; 2] {
        assert!(rows.len() <= 1 << 16);
        let (whole, rest) = rows.as_flattened().as_chunks::<{ Self::LANES }>();
        let mut last = [0.0; Self::LANES];
        last[..rest.len()].copy_from_slice(rest);
        let [mut largest, mut coarse, mut nonzero] = [[0u32; Self::LANES]; 3];
        let mut total = [0f32; Self::LANES];
        backend.vectorize(
            #[inline(always)]
            || {
                for chunks in [whole, &[last]] {
                    for chunk in chunks {
                        for lane in 0..Self::LANES {
                            let magnitude = chunk[lane].abs();
                            largest[lane] = largest[lane].max(magnitude.to_bits());
                            coarse[lane] += magnitude.to_bits() >> Self::DROPPED;
                            nonzero[lane] += magnitude.to_bits().min(1);
                            total[lane] += magnitude;
                        }
                    }
                }
            },
        );
        let lane = |lane: usize| Self {
            largest_bits: largest[lane],
            coarse_bits: coarse[lane].into(),
            nonzero: nonzero[lane].into(),
            rounded_total: total[lane].into(),
        };
        [0, 1].map(|first| (first..Self::LANES).step_by(2).map(lane).fold(Self::default(), Self::merge))
    }

    /// Those of both sets of rows.
    pub fn merge(self, other: Self) -> Self {
        Self {
            largest_bits: self.largest_bits.max(other.largest_bits),
            coarse_bits: self.coarse_bits + other.coarse_bits,
            nonzero: self.nonzero + other.nonzero,
            rounded_total: self.rounded_total + other.rounded_total,
        }
    }

    /// The largest magnitude, which is NaN if any is.
    pub fn largest(self) -> f64 {
        f32::from_bits(self.largest_bits).into()
    }

    /// Roughly the geometric mean of those that are not zero, and the same however the rows were divided.
    pub fn typical(self) -> f64 {
        f32::from_bits(((self.coarse_bits / self.nonzero.max(1)) as u32) << Self::DROPPED).into()
    }

    /// Whether all that are not zero are the same power of two, as unweighted hessians often are.
    pub fn is_one_power_of_two(self) -> bool {
        self.largest_bits.trailing_zeros() >= 23 && self.typical() == self.largest()
    }

    /// An upper bound on the sum of the magnitudes. It depends on how the rows were divided, so it may steer a
    /// [`Packing`] and nothing else.
    pub fn total_bound(self) -> f64 {
        self.rounded_total * 1.001
    }
}

/// Rows are rounded this many at a time.
const TILE: usize = 256;

/// Rounds one tree's derivatives to integers, up or down at random, so that those far below a step are right on
/// average.
#[derive(Clone, Copy, Debug)]
pub struct Quantizer {
    /// The steps in a unit of gradient and of hessian: powers of two that take no row past 2^30.
    pub steps: [f32; 2],
    /// The layout of the words.
    pub packing: Packing,
    /// The tree's draw.
    pub draw: Draw,
}

impl Quantizer {
    /// Rounds some rows, of which the first has this number. It takes `self` by value, so that the compiler knows that
    /// the writes cannot change it.
    #[inline(always)]
    fn round(self, rows: &[Derivatives], first_row: u32, [gradients, hessians]: &mut [[i32; TILE]; 2]) {
        let round = |value: f32, bits: i32| {
            // SAFETY: the value is finite and within ±2^30, as each comparison also replaces a NaN.
            let (value, toward_zero): (f32, i32) = unsafe {
                let value = if value > -1_073_741_824.0 { value } else { -1_073_741_824.0 };
                let value = if value < 1_073_741_824.0 { value } else { 1_073_741_824.0 };
                (value, value.to_int_unchecked())
            };
            let (fraction, chance) = ((value - toward_zero as f32) * 65_536.0, bits as f32 + 0.5);
            toward_zero + i32::from(fraction > chance) - i32::from(-fraction > chance)
        };
        // Short loops over values of one width use whole vectors, and leave room for many turns in flight.
        for (at, bits) in hessians[..rows.len()].iter_mut().enumerate() {
            *bits = self.draw.row_bits(first_row.wrapping_add(at as u32)).cast_signed();
        }
        for ((gradient, hessian), pair) in gradients.iter_mut().zip(hessians).zip(rows) {
            *gradient = round(pair[0] * self.steps[0], *hessian >> 16 & 0xffff);
            *hessian = round(pair[1] * self.steps[1], *hessian & 0xffff);
        }
    }

    /// Writes each row's word, and under a wide packing its gradient. `first_row` is a global row number.
    pub fn write(
        &self,
        rows: &[Derivatives],
        first_row: u64,
        words: &mut [i64],
        gradients: &mut [i64],
        backend: Backend,
    ) {
        backend.vectorize(
            #[inline(always)]
            || {
                let (packing, mut tile) = (self.packing, [[0; TILE]; 2]);
                let in_word = if packing.is_wide() { 0 } else { -1 };
                for (start, rows) in (0..).step_by(TILE).zip(rows.chunks(TILE)) {
                    self.round(rows, (first_row as u32).wrapping_add(start as u32), &mut tile);
                    for ((word, gradient), &hessian) in words[start..].iter_mut().zip(&tile[0]).zip(&tile[1]) {
                        *word = packing.pack(gradient & in_word, hessian);
                    }
                    for (out, &gradient) in gradients.get_mut(start..).unwrap_or_default().iter_mut().zip(&tile[0]) {
                        *out = gradient.into();
                    }
                }
            },
        );
    }
}

/// The sums of the listed rows' gradients and hessians, each rounded to a multiple of `1 / steps`.
///
/// `steps` must take no row past 2^46, so that a block's sum fits.
pub fn fine_sums(derivatives: &[Derivatives], rows: &[u16], steps: [f64; 2], backend: Backend) -> [i64; 2] {
    const LANES: usize = 8;
    // Rows are first put side by side, so that the rounding is done in vectors. Zeros pad them, and add nothing.
    let (mut sums, mut found) = ([0; LANES], [[0.0; 2]; 16 * LANES]);
    let steps: [f64; LANES] = std::array::from_fn(|lane| steps[lane % 2]);
    for rows in rows.chunks(found.len()) {
        let found = &mut found[..rows.len().next_multiple_of(LANES / 2)];
        found.iter_mut().zip(rows).for_each(|(pair, &row)| *pair = derivatives[usize::from(row)]);
        found[rows.len()..].fill([0.0; 2]);
        // Left to itself, the compiler would gather across the chunks with AVX-512.
        fearless_simd::dispatch!(backend.level, simd => {
            let mut lanes = i64x8::load_array(simd, sums);
            for values in found.as_flattened().as_chunks::<LANES>().0 {
                lanes += i64x8::from_fn(simd, #[inline(always)] |lane| math::round(f64::from(values[lane]) * steps[lane]));
            }
            sums = lanes.to_array();
        });
    }
    [0, 1].map(|which| sums.iter().skip(which).step_by(2).sum())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Bound;

    #[test]
    fn rounding_is_unbiased_and_the_same_on_every_back_end() {
        let bound = Bound { each: 8, total: u64::MAX };
        let quantizer = Quantizer { steps: [2.0, 4.0], packing: Packing::fitting(bound, bound), draw: Draw(7) };
        let rows = vec![[-1.35, 0.005]; 50_001];
        let words = |backend| {
            let mut words = vec![0; rows.len()];
            quantizer.write(&rows, 1 << 33, &mut words, &mut [], backend);
            words
        };
        let all: Vec<_> = Backend::available().into_iter().map(words).collect();
        assert!(all.iter().all(|words| *words == all[0]));
        let sum = quantizer.packing.unpack(all[0].iter().sum());
        assert!((sum.gradient + 135_003).abs() < 400 && (sum.hessian - 1000).abs() < 120, "{sum:?}");
    }

    #[test]
    fn fine_sums_match_a_plain_loop() {
        let derivatives: Vec<_> = (0..900).map(|row| [Draw(row).normal() as f32, Draw(row).unit() as f32]).collect();
        let steps = [1e9, 4096.0];
        for (count, backend) in [0, 1, 8, 127, 129, 300].into_iter().zip(Backend::available().into_iter().cycle()) {
            let rows: Vec<u16> = (0..count).map(|at| 3 * at).collect();
            let plain = |row: u16, which: usize| f64::from(derivatives[usize::from(row)][which]) * steps[which];
            let expected = [0, 1].map(|which| rows.iter().map(|&row| plain(row, which).round_ties_even() as i64).sum());
            assert_eq!(fine_sums(&derivatives, &rows, steps, backend), expected);
        }
    }

    #[test]
    fn magnitudes_ignore_zeros_and_outliers() {
        let mut rows = vec![[-3.0, 1.0]; 999];
        rows.extend([[0.0, 0.0], [1e9, 1.0]]);
        for backend in Backend::available() {
            let [gradients, hessians] = Magnitudes::of(&rows, backend);
            assert_eq!(gradients.largest(), 1e9);
            assert!((3.0..3.1).contains(&gradients.typical()));
            assert!(hessians.is_one_power_of_two() && !gradients.is_one_power_of_two());
            assert!((1000.0..1002.0).contains(&hessians.total_bound()));
        }
    }
}
