//! What a model was trained to minimise, and so what its margins mean.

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
}
