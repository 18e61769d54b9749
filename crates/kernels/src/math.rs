//! `exp` and `ln` from additions, multiplications and divisions alone, so that they give the same bits on
//! every platform. They have no branches, and vectorise inside [`crate::Backend::vectorize`].

use std::f64::consts::{LOG2_E, SQRT_2};

/// ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
const LN_2: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);

/// Adding this rounds a number under 2^51 to an integer, which is left in the sum's low bits.
const ROUNDER: f64 = 6_755_399_441_055_744.0;

/// 2 to the power of `exponent`, held to the range of normal numbers.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52)
}

/// The base-2 logarithm of a normal number's magnitude, rounded down.
#[inline(always)]
pub fn exponent(x: f64) -> i32 {
    ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023
}

/// The nearest integer to `x` if its magnitude is under 2^51, and otherwise some integer.
#[inline(always)]
pub fn round(x: f64) -> i64 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i64
}

/// e to the power of `x`, to a relative 1e-15. Arguments beyond ±700 count as ±700.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-700.0, 700.0);
    let shifted = x * LOG2_E + ROUNDER;
    let k = shifted - ROUNDER;
    let r = x - k * LN_2.0 - k * LN_2.1;
    // Taylor's series: |r| <= ln(2) / 2, so the first term left out is under 2e-16.
    let mut sum = 1.0 / 479_001_600.0;
    for factorial in [39_916_800.0, 3_628_800.0, 362_880.0, 40_320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        sum = sum * r + 1.0 / factorial;
    }
    sum * f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52)
}

/// e to the power of each value, to a relative 1e-6, for gradients. Arguments beyond ±80 count as ±80.
///
/// Each step waits for the last, so several vectors of values take little longer than one.
#[inline(always)]
pub fn exp32<const N: usize>(values: &mut [f32; N]) {
    const ROUNDER: f32 = 12_582_912.0;
    let (mut scales, mut sums) = ([0.0; N], [1.0 / 720.0; N]);
    for (x, scale) in values.iter_mut().zip(&mut scales) {
        let held = x.clamp(-80.0, 80.0);
        let shifted = held * std::f32::consts::LOG2_E + ROUNDER;
        let k = shifted - ROUNDER;
        *x = held - k * (355.0 / 512.0) + k * 2.121_944_4e-4;
        *scale = f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    }
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        for (sum, r) in sums.iter_mut().zip(&*values) {
            *sum = *sum * r + 1.0 / factorial;
        }
    }
    for ((x, sum), scale) in values.iter_mut().zip(sums).zip(scales) {
        *x = sum * scale;
    }
}

/// The natural logarithm of a positive, normal `x`, to a relative 1e-15. Zero gives about -709.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    // x = m 2^k with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
    let biased = x.to_bits().wrapping_add(1f64.to_bits() - (SQRT_2 / 2.0).to_bits()) >> 52;
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased.wrapping_sub(1023) << 52));
    let k = f64::from_bits(ROUNDER.to_bits() + biased) - (ROUNDER + 1023.0);
    let s = (m - 1.0) / (m + 1.0);
    let mut sum = 1.0 / 19.0;
    for odd in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        sum = sum * (s * s) + 1.0 / odd;
    }
    k * LN_2.0 + (2.0 * s * sum + k * LN_2.1)
}

/// A positive `x` to the power of `power`.
#[inline(always)]
pub fn pow(x: f64, power: f64) -> f64 {
    exp(power * ln(x))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_the_platform() {
        for step in -6900..=6900 {
            let x = f64::from(step) * 0.1013;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp({x})");
            assert!((ln(x.exp()) - x.exp().ln()).abs() <= 1e-15 * x.abs(), "ln(exp({x}))");
            let small = x as f32 / 9.0;
            let mut power = [small];
            exp32(&mut power);
            assert!((power[0] / small.exp() - 1.0).abs() < 1e-6, "exp32({small})");
        }
    }

    #[test]
    fn extremes_stay_finite() {
        assert!(exp(f64::INFINITY).is_finite() && exp(f64::NEG_INFINITY) > 0.0 && ln(0.0) < -700.0);
        assert_eq!([round(-2.5), round(2.6), round(-1e15)], [-2, 3, -1_000_000_000_000_000]);
    }
}
