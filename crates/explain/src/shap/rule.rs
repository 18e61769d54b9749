//! Gauss-Legendre rules on [0, 1].

use std::f64::consts::PI;

/// From a guess that is right to two digits, Newton's method has doubled them enough by now.
const NEWTON_STEPS: usize = 6;

/// Where an integrand is sampled, and what the sample weighs.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub at: f64,
    pub weight: f64,
}

/// The rule that integrates every polynomial of a degree below twice `points`.
pub(super) fn gauss_legendre(points: usize) -> Vec<Point> {
    let point = |root: usize| {
        let mut x = cosine(PI * (root as f64 + 0.75) / (points as f64 + 0.5));
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = legendre(points, x);
            x -= value / slope;
        }
        let (_, slope) = legendre(points, x);
        Point { at: (1.0 - x) / 2.0, weight: 1.0 / ((1.0 - x) * (1.0 + x) * slope * slope) }
    };
    (0..points).map(point).collect()
}

/// The value and the slope of a Legendre polynomial, by Bonnet's recurrence.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut lower, mut value) = (0.0, 1.0);
    for n in (1..=degree).map(|n| n as f64) {
        (lower, value) = (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n);
    }
    (value, degree as f64 * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
}

/// Taylor's series, for angles up to π. The platform's cosine could differ in its last bit, and then so might a root.
fn cosine(angle: f64) -> f64 {
    (1..=16).rev().map(f64::from).fold(1.0, |rest, n| 1.0 - rest * angle * angle / (2.0 * n * (2.0 * n - 1.0)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_are_integrated_up_to_the_promised_degree() {
        for points in (1..=20).chain([101, 600]) {
            let rule = gauss_legendre(points);
            for degree in [0, 1, points, 2 * points - 1] {
                let integral: f64 = rule.iter().map(|point| point.weight * point.at.powi(degree as i32)).sum();
                assert!((integral * (degree + 1) as f64 - 1.0).abs() < 1e-11, "{points} points, degree {degree}");
            }
        }
    }
}
