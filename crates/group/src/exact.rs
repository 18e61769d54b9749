//! Sums of floating-point numbers that do not depend on the order of their terms.

use serde::{Deserialize, Serialize};

/// A sum with no rounding until it is read, for up to 2^42 terms.
///
/// A term's 53-bit significand is shifted by the low five bits of its exponent, and added to the integer that
/// the other six bits choose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExactSum {
    buckets: [[i128; 32]; 2],
    not_finite: bool,
}

impl ExactSum {
    /// Adds a term. One that is infinite or NaN makes the sum NaN.
    #[inline]
    pub fn add(&mut self, term: f64) {
        let biased = (term.to_bits() >> 52) as usize & 0x7ff;
        let magnitude = (term.to_bits() & ((1 << 52) - 1) | u64::from(biased > 0) << 52) as i64;
        let significand = if term.is_sign_negative() { -magnitude } else { magnitude };
        self.not_finite |= biased == 0x7ff;
        let exponent = biased.max(1);
        self.buckets.as_flattened_mut()[exponent / 32] += i128::from(significand) * i128::from(1i64 << (exponent % 32));
    }

    /// The sum of both sums' terms.
    pub fn merge(mut self, other: Self) -> Self {
        self.buckets.as_flattened_mut().iter_mut().zip(other.buckets.as_flattened()).for_each(|(a, b)| *a += b);
        self.not_finite |= other.not_finite;
        self
    }

    /// The sum, rounded.
    pub fn value(&self) -> f64 {
        if self.not_finite {
            return f64::NAN;
        }
        // A bucket's unit is 2^(32 bucket - 1075), which takes two factors to stay in range.
        let unit = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
        let buckets = self.buckets.as_flattened().iter().zip(0..).filter(|(sum, _)| **sum != 0);
        buckets.fold(0.0, |total, (&sum, at)| total + sum as f64 * unit(16 * at - 537) * unit(16 * at - 538))
    }
}

impl FromIterator<f64> for ExactSum {
    fn from_iter<I: IntoIterator<Item = f64>>(terms: I) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> ExactSum {
        terms.iter().copied().collect()
    }

    #[test]
    fn small_terms_survive_large_ones_in_any_order() {
        let terms = [1e300, 0.25, -1e300, 3.0, 1e16, 1.0, -1e16];
        for cut in 0..terms.len() {
            assert_eq!(sum(&terms[cut..]).merge(sum(&terms[..cut])).value(), 4.25);
        }
    }

    #[test]
    fn every_magnitude_comes_back() {
        for term in [0.0, 5e-324, -1e-310, 1e-30, -0.1, 7.0, f64::MAX] {
            assert_eq!(sum(&[term]).value(), term);
        }
        assert!(sum(&[1.0, f64::INFINITY]).value().is_nan());
    }
}
