//! How a row's margins become its predictions.

use lodgepole_kernels::math::exp;

use crate::{Backend, Model, Objective};

/// What is done to a row's margins. Prediction, metrics, explanations and exports all follow [`Link::of`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// The margins are the predictions.
    Identity,
    /// Each margin is a logarithm.
    Exp,
    /// Each margin is the log odds of its own target.
    Sigmoid,
    /// One margin, the log odds of the second class, becomes two probabilities.
    Binary,
    /// A margin for each class becomes a probability for each.
    Softmax,
    /// Each run of this many quantiles is sorted, so that they never cross.
    Sorted(usize),
}

impl Link {
    /// The link that gives a model's predictions.
    pub fn of(model: &Model) -> Self {
        match (model.classes(), &model.objective) {
            (Some(classes), _) if classes.count() > 2 => Self::Softmax,
            (Some(_), _) if model.targets.len() == 1 => Self::Binary,
            (Some(_), _) | (_, Objective::LogLoss) => Self::Sigmoid,
            (_, Objective::Quantile(quantiles)) if quantiles.len() > 1 => Self::Sorted(quantiles.len()),
            (_, objective) if objective.has_log_link() => Self::Exp,
            _ => Self::Identity,
        }
    }

    /// How many predictions a row with this many margins has.
    pub fn width(self, margins: usize) -> usize {
        if self == Self::Binary { 2 } else { margins }
    }

    /// Links rows of [`Link::width`] values, each of which starts with its margins.
    pub fn apply(self, rows: &mut [f64], width: usize, backend: Backend) {
        match self {
            Self::Identity => {}
            Self::Exp => each(rows, backend, exp),
            Self::Sigmoid => each(rows, backend, sigmoid),
            Self::Binary => {
                // Each class has a sigmoid of its own, because 1 - p would round a small probability to zero.
                rows.as_chunks_mut().0.iter_mut().for_each(|row: &mut [f64; 2]| *row = [-row[0], row[0]]);
                each(rows, backend, sigmoid);
            }
            Self::Softmax => {
                for row in rows.chunks_mut(width) {
                    let greatest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                    row.iter_mut().for_each(|margin| *margin -= greatest);
                }
                each(rows, backend, exp);
                for row in rows.chunks_mut(width) {
                    let total: f64 = row.iter().sum();
                    row.iter_mut().for_each(|power| *power /= total);
                }
            }
            Self::Sorted(run) => rows.chunks_mut(run).for_each(|run| run.sort_unstable_by(f64::total_cmp)),
        }
    }
}

#[inline(always)]
fn each(values: &mut [f64], backend: Backend, map: impl Fn(f64) -> f64) {
    backend.vectorize(
        #[inline(always)]
        || {
            for value in values {
                *value = map(*value);
            }
        },
    );
}

/// The probability that has these log odds.
#[inline(always)]
pub fn sigmoid(margin: f64) -> f64 {
    1.0 / (1.0 + exp(-margin))
}
