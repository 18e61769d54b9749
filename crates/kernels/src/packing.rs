//! A row's gradient, hessian and count as integers in one 64-bit word, so that a histogram takes one add a cell.

use std::ops::{Add, Sub};

/// Exact totals over some rows, in the integer steps of one tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct GradientSum {
    /// The sum of the gradients.
    pub gradient: i64,
    /// The sum of the hessians.
    pub hessian: i64,
    /// The number of rows.
    pub rows: i64,
}

impl Add for GradientSum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (gradient, hessian) = (self.gradient + other.gradient, self.hessian + other.hessian);
        Self { gradient, hessian, rows: self.rows + other.rows }
    }
}

impl Sub for GradientSum {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (gradient, hessian) = (self.gradient - other.gradient, self.hessian - other.hessian);
        Self { gradient, hessian, rows: self.rows - other.rows }
    }
}

/// Upper bounds on the magnitude of integer gradients, or of hessians.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    /// For any one row; at most 2^30 + 1.
    pub each: u64,
    /// For all rows together.
    pub total: u64,
}

impl Bound {
    /// The bits that hold the sum over any `rows` rows.
    fn bits(self, rows: u64) -> u32 {
        u64::BITS - self.each.saturating_mul(rows).min(self.total).leading_zeros()
    }
}

/// The layout of a word: the count in the low bits, then the hessian, then the signed gradient.
///
/// Words add without carrying from one field into the next for up to [`Packing::capacity`] rows. A packing never
/// changes a sum, only how fast it is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Packing {
    pub(crate) hessian_shift: u32,
    pub(crate) gradient_shift: u32,
    capacity: u64,
    wide: bool,
}

impl Packing {
    /// With less room than this, emptying the words into wide sums would cost more than a second add.
    const LEAST_CAPACITY_BITS: u32 = 9;

    /// The roomiest layout for gradients and hessians within these bounds.
    pub fn fitting(gradient: Bound, hessian: Bound) -> Self {
        let narrow = (Self::LEAST_CAPACITY_BITS..32).rev().find_map(|bits| {
            let capacity = (1 << bits) - 1;
            let gradient_shift = bits + hessian.bits(capacity);
            let packing = Self { hessian_shift: bits, gradient_shift, capacity, wide: false };
            (gradient_shift + gradient.bits(capacity) < 64).then_some(packing)
        });
        narrow.unwrap_or(Self { hessian_shift: 16, gradient_shift: 63, capacity: 0xffff, wide: true })
    }

    /// The most rows whose words can be added.
    pub fn capacity(self) -> u64 {
        self.capacity
    }

    /// Whether the gradient has no room in the word, and so takes a second one.
    pub fn is_wide(self) -> bool {
        self.wide
    }

    /// One row's word. The gradient must be 0 in a wide packing.
    #[inline(always)]
    pub fn pack(self, gradient: i32, hessian: i32) -> i64 {
        (i64::from(gradient) << self.gradient_shift) + (i64::from(hessian) << self.hessian_shift) + 1
    }

    /// The totals in a sum of words.
    #[inline(always)]
    pub fn unpack(self, word: i64) -> GradientSum {
        let (hessian, rows) = self.masks();
        GradientSum {
            gradient: word >> self.gradient_shift,
            hessian: (word & hessian) >> self.hessian_shift,
            rows: word & rows,
        }
    }

    /// The bits below the gradient, and those below the hessian.
    #[inline(always)]
    pub(crate) fn masks(self) -> (i64, i64) {
        (!(-1 << self.gradient_shift), !(-1 << self.hessian_shift))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_word_unpacks_to_the_sum_of_its_rows() {
        for (gradient, hessian) in [(1, 1), (255, 1), (4096, 1024), (1 << 20, 1 << 12), (1 << 30, 1)] {
            let bound = |each: i32| Bound { each: each as u64, total: u64::MAX };
            let packing = Packing::fitting(bound(gradient), bound(hessian));
            let rows = packing.capacity() as i64;
            for gradient in [gradient, -gradient] {
                let expected =
                    GradientSum { gradient: i64::from(gradient) * rows, hessian: i64::from(hessian) * rows, rows };
                assert_eq!(packing.unpack(packing.pack(gradient, hessian) * rows), expected);
            }
        }
    }

    #[test]
    fn a_few_outliers_cost_no_capacity_and_many_go_wide() {
        let few = Bound { each: 1 << 20, total: 1 << 23 };
        assert!(Packing::fitting(few, few).capacity() >= 1 << 14);
        let many = Bound { each: (1 << 30) + 1, total: u64::MAX };
        let wide = Packing::fitting(many, many);
        assert!(wide.is_wide());
        assert_eq!(wide.unpack(wide.pack(0, (1 << 30) + 1) * 0xffff).hessian, ((1 << 30) + 1) * 0xffff);
    }
}
