//! Metrics that are made of means over rows.

use lodgepole_group::{ExactSum, Group, GroupError};
use lodgepole_kernels::Backend;
use lodgepole_kernels::math::{ln, pow};

use crate::scored::{Scored, likeliest};

/// Rows whose terms are worked out together, in vectors, before they are added one by one.
const CHUNK: usize = 256;

type Figure = Result<f64, GroupError>;

/// Takes weighted means over the rows of a group.
pub(crate) struct Means<'a> {
    scored: &'a Scored<'a>,
    group: &'a dyn Group,
    backend: Backend,
}

impl<'a> Means<'a> {
    pub fn new(scored: &'a Scored, group: &'a dyn Group, backend: Backend) -> Self {
        Self { scored, group, backend }
    }

    /// The mean `term` of the label and prediction that `fetch` finds for each row. Fetching has a loop of its
    /// own, so that its strides and checks do not keep the arithmetic from vectorising.
    fn mean(&self, fetch: impl Fn(usize) -> (f64, f64), term: impl Fn(f64, f64) -> f64) -> Figure {
        let rows = self.scored.rows();
        let mut sum = ExactSum::default();
        let (mut terms, mut predictions) = ([0.0; CHUNK], [0.0; CHUNK]);
        for start in (0..rows).step_by(CHUNK) {
            let terms = &mut terms[..CHUNK.min(rows - start)];
            for (at, (label, prediction)) in terms.iter_mut().zip(&mut predictions).enumerate() {
                (*label, *prediction) = fetch(start + at);
            }
            self.backend.vectorize(
                #[inline(always)]
                || {
                    for (slot, &prediction) in terms.iter_mut().zip(&predictions) {
                        *slot = only_if(slot.is_finite() & prediction.is_finite(), term(*slot, prediction));
                    }
                    // A row of no weight is absent, even if its term is undefined.
                    for (slot, &weight) in
                        terms.iter_mut().zip(self.scored.weights.map_or(&[][..], |all| &all[start..]))
                    {
                        *slot = if weight == 0.0 { 0.0 } else { *slot * weight };
                    }
                },
            );
            terms.iter().for_each(|&term| sum.add(term));
        }
        let [sum, weight] = self.group.totals([sum, self.scored.total_weight()])?;
        Ok(ratio(sum, weight))
    }

    fn column(&self, column: usize, term: impl Fn(f64, f64) -> f64) -> Figure {
        self.mean(|row| self.scored.pair(row, column), term)
    }

    /// The plain mean of a figure for each column of predictions.
    pub fn over_columns(&self, figure: impl Fn(usize) -> Figure) -> Figure {
        Ok((0..self.scored.width).map(figure).sum::<Figure>()? / self.scored.width as f64)
    }

    /// The mean of a function of label and prediction, over rows and columns.
    pub fn loss(&self, term: impl Fn(f64, f64) -> f64 + Copy) -> Figure {
        self.over_columns(|column| self.column(column, term))
    }

    pub fn squared_error(&self, column: usize) -> Figure {
        self.column(column, |label, prediction| (label - prediction) * (label - prediction))
    }

    pub fn r2(&self, column: usize) -> Figure {
        let mean = self.column(column, |label, _| label)?;
        let variance = self.column(column, move |label, _| (label - mean) * (label - mean))?;
        // Equal labels can differ from their rounded mean, and that is no variance.
        let varies = variance.sqrt() > 4.0 * f64::EPSILON * mean.abs();
        Ok(only_if(varies, 1.0 - self.squared_error(column)? / variance))
    }

    pub fn pinball(&self, quantiles: &[f64]) -> Figure {
        self.over_columns(|column| {
            let at = if self.scored.is_wide() { column % (self.scored.width / self.scored.targets) } else { 0 };
            let quantile = *quantiles.get(at).unwrap_or(&f64::NAN);
            self.column(column, move |label, prediction| {
                (label - prediction) * if label > prediction { quantile } else { quantile - 1.0 }
            })
        })
    }

    pub fn log_loss(&self) -> Figure {
        let of_actual_class = |row| {
            let label = self.scored.labels[row];
            (label, *self.scored.predictions_of(row).get(label as usize).unwrap_or(&f64::NAN))
        };
        if self.scored.is_wide() {
            return self.mean(
                of_actual_class,
                #[inline(always)]
                |_, probability| surprise(probability),
            );
        }
        self.loss(
            #[inline(always)]
            |label, second| surprise(if label > 0.5 { second } else { 1.0 - second }),
        )
    }

    pub fn accuracy(&self) -> Figure {
        if !self.scored.is_wide() {
            return self.loss(|label, second| f64::from(likeliest(&[second]) == usize::from(label > 0.5)));
        }
        let classes = |row| {
            let probabilities = self.scored.predictions_of(row);
            let class = likeliest(probabilities);
            (self.scored.labels[row], only_if(probabilities[class].is_finite(), class as f64))
        };
        self.mean(classes, |actual, predicted| f64::from(actual == predicted))
    }

    /// Tweedie's deviance, whose formula has the other two as its limits.
    pub fn deviance(&self, power: f64) -> Figure {
        let half = match power {
            1.0 => self.loss(
                #[inline(always)]
                |label, mean| only_if((label >= 0.0) & (mean > 0.0), label * ln(label / mean) - label + mean),
            ),
            2.0 => self.loss(
                #[inline(always)]
                |label, mean| only_if((label > 0.0) & (mean > 0.0), label / mean - ln(label / mean) - 1.0),
            ),
            _ => {
                let (one, two) = (1.0 / (1.0 - power), 1.0 / (2.0 - power));
                self.loss(
                    #[inline(always)]
                    move |label, mean| {
                        let saturated = if label > 0.0 { pow(label, 2.0 - power) * one * two } else { 0.0 };
                        let fitted = pow(mean, 1.0 - power) * (mean * two - label * one);
                        only_if((label >= 0.0) & (mean > 0.0), saturated + fitted)
                    },
                )
            }
        };
        Ok(2.0 * half?)
    }
}

#[inline(always)]
fn only_if(defined: bool, value: f64) -> f64 {
    if defined { value } else { f64::NAN }
}

/// A total for each unit of weight. Unlike the NaN of 0 / 0, this one has the same sign on every platform.
pub(crate) fn ratio(total: f64, weight: f64) -> f64 {
    only_if(weight > 0.0, total / weight)
}

/// Whether a number is from 0 to 1, allowing for the rounding in a mean of probabilities.
#[inline(always)]
pub(crate) fn is_probability(number: f64) -> bool {
    (number - 0.5).abs() <= 0.500_001
}

#[inline(always)]
fn surprise(probability: f64) -> f64 {
    only_if(is_probability(probability), -ln(probability.clamp(f64::EPSILON, 1.0 - f64::EPSILON)))
}

#[inline(always)]
pub(crate) fn huber(error: f64, delta: f64) -> f64 {
    let near = error.abs().min(delta);
    near * (error.abs() - 0.5 * near)
}
