//! What a model was trained to minimise, and so what its margins mean.

use lodgepole_kernels::math::exp;
use serde::{Deserialize, Serialize};

/// A loss. Each target has one margin, except where noted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Objective {
    /// The margin is the mean.
    SquaredError,
    /// The margin is the median.
    AbsoluteError,
    /// Squared error up to `delta`, and absolute error beyond.
    Huber {
        /// The error at which the loss turns linear.
        delta: f64,
    },
    /// A margin for each of these ascending quantiles. A row's predictions are sorted, so they never cross.
    Quantile(Vec<f64>),
    /// The margin is the logarithm of the mean.
    Poisson,
    /// The margin is the logarithm of the mean.
    Gamma,
    /// The margin is the logarithm of the mean.
    Tweedie {
        /// The power of the mean to which the variance is proportional, between 1 and 2.
        power: f64,
    },
    /// Two classes have one margin, the log odds of the second. More have one each, under a softmax.
    LogLoss,
    /// The margin orders the rows of a query.
    LambdaRank,
    /// The caller supplied the gradients, and the margin is the prediction.
    Custom,
}

impl Objective {
    /// The name that the `objective` parameter uses.
    pub fn name(&self) -> &'static str {
        match self {
            Self::SquaredError => "squared_error",
            Self::AbsoluteError => "absolute_error",
            Self::Huber { .. } => "huber",
            Self::Quantile(_) => "quantile",
            Self::Poisson => "poisson",
            Self::Gamma => "gamma",
            Self::Tweedie { .. } => "tweedie",
            Self::LogLoss => "log_loss",
            Self::LambdaRank => "lambdarank",
            Self::Custom => "custom",
        }
    }

    /// Whether the margin is the logarithm of the prediction.
    pub fn has_log_link(&self) -> bool {
        matches!(self, Self::Poisson | Self::Gamma | Self::Tweedie { .. })
    }

    /// Turns one row's margins into predictions. Under [`Self::LogLoss`] each margin is taken as log odds: the
    /// margins of three or more classes need [`softmax`] instead.
    pub fn link(&self, margins: &mut [f64]) {
        match self {
            Self::Poisson | Self::Gamma | Self::Tweedie { .. } => margins.iter_mut().for_each(|m| *m = exp(*m)),
            Self::LogLoss => margins.iter_mut().for_each(|margin| *margin = sigmoid(*margin)),
            Self::Quantile(quantiles) => {
                margins.chunks_mut(quantiles.len().max(1)).for_each(|target| target.sort_unstable_by(f64::total_cmp))
            }
            Self::SquaredError | Self::AbsoluteError | Self::Huber { .. } | Self::LambdaRank | Self::Custom => {}
        }
    }
}

/// The probability that has these log odds.
#[inline(always)]
pub fn sigmoid(margin: f64) -> f64 {
    1.0 / (1.0 + exp(-margin))
}

/// Turns one row's margins, one for each class, into probabilities.
pub fn softmax(margins: &mut [f64]) {
    let greatest = margins.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    margins.iter_mut().for_each(|margin| *margin = exp(*margin - greatest));
    let total: f64 = margins.iter().sum();
    margins.iter_mut().for_each(|margin| *margin /= total);
}
