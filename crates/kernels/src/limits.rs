//! The value and the score of a leaf.

use crate::GradientSum;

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
