//! Randomness with no state: every draw is a hash of what it is for.

/// A hash of a seed and of everything that a draw depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Draw(pub u64);

impl Draw {
    /// The draw that also depends on `value`. Distinct values give distinct draws.
    #[inline(always)]
    pub fn with(self, value: u64) -> Self {
        // The finaliser of SplitMix64.
        let mut x = (self.0.rotate_left(23) ^ value).wrapping_add(0x9e37_79b9_7f4a_7c15);
        x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(x ^ x >> 31)
    }

    /// The draw for a purpose, such as `"subsample"`.
    pub fn named(self, purpose: &str) -> Self {
        purpose.bytes().fold(self, |draw, byte| draw.with(byte.into()))
    }

    /// Uniform in [0, 1).
    #[inline(always)]
    pub fn unit(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform below `bound`.
    #[inline(always)]
    pub fn below(self, bound: usize) -> usize {
        ((u128::from(self.0) * bound as u128) >> 64) as usize
    }

    /// Nearly normal, with mean 0 and variance 1: the sum of four uniform parts.
    pub fn normal(self) -> f64 {
        let sum: u64 = (0..4).map(|part| self.0 >> (16 * part) & 0xffff).sum();
        (sum as f64 / 65_535.0 - 2.0) * 3f64.sqrt()
    }

    /// 32 bits for a row, by arithmetic that is cheap in vector lanes. It repeats every 2^32 rows.
    #[inline(always)]
    pub fn row_bits(self, row: u32) -> u32 {
        let mut x = row.wrapping_add(self.0 as u32).wrapping_mul(0x9e37_79b1);
        x = (x ^ x >> 15 ^ (self.0 >> 32) as u32).wrapping_mul(0x85eb_ca6b);
        x = (x ^ x >> 13).wrapping_mul(0xc2b2_ae35);
        x ^ x >> 16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn draws_have_the_moments_that_they_claim() {
        let mean = |value: &dyn Fn(u32) -> f64| (0..100_000).map(value).sum::<f64>() / 1e5;
        let draw = |at: u32| Draw(1).with(at.into());
        let bits = |seed, row| f64::from(draw(seed).row_bits(row)) / 2f64.powi(32) - 0.5;
        assert!((mean(&|at| draw(at).unit()) - 0.5).abs() < 0.005);
        assert!((mean(&|at| draw(at).normal().powi(2)) - 1.0).abs() < 0.02);
        assert!(mean(&|row| bits(0, row)).abs() < 0.005);
        assert!(mean(&|row| bits(0, row) * bits(0, row + 1)).abs() < 0.002);
        assert!(mean(&|row| bits(0, row) * bits(1, row)).abs() < 0.002);
    }
}
