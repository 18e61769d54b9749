//! The metrics, and how each is worked out.

use lodgepole_group::{Group, GroupError, Solo};
use lodgepole_kernels::Backend;

use crate::curves::Curve;
use crate::pointwise::{self, Means};
use crate::{Scored, ranking};

/// A measure of predictions, weighted by row and averaged over targets. It is NaN where it is undefined.
#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    /// Minus the logarithm of the actual class's probability, which counts as at least 2^-52.
    LogLoss,
    /// The area under the ROC curve. Of several classes or labels, the mean over those for which it is defined,
    /// each against the rest.
    Auc,
    /// The mean precision at the positive rows' scores, averaged over classes as [`Self::Auc`] is.
    AveragePrecision,
    /// The share of labels that are the most probable class.
    Accuracy,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the labels' variance that is explained.
    R2,
    /// Half the squared error up to this error, and linear beyond.
    Huber(f64),
    /// The mean loss of these quantiles, one for each of a label's predictions.
    Pinball(Vec<f64>),
    /// Defined for positive predictions and labels of zero or more.
    PoissonDeviance,
    /// Defined for positive predictions and labels.
    GammaDeviance,
    /// The deviance for this power, from 1 (Poisson) to 2 (gamma).
    TweedieDeviance(f64),
    /// Normalised discounted cumulative gain of a query's first rows, or of all. A gain is 2^grade - 1.
    Ndcg(Option<usize>),
    /// Mean average precision of a query's first rows, or of all. Any grade above zero is relevant.
    Map(Option<usize>),
}

impl Metric {
    /// Whether a better model has a greater value.
    pub fn higher_is_better(&self) -> bool {
        matches!(self, Self::Auc | Self::AveragePrecision | Self::Accuracy | Self::R2 | Self::Ndcg(_) | Self::Map(_))
    }

    /// The metric over the rows of the whole group.
    ///
    /// AUC and average precision come from a histogram, which treats very close probabilities as tied.
    pub fn value(&self, scored: &Scored, group: &dyn Group, backend: Backend) -> Result<f64, GroupError> {
        let means = Means::new(scored, group, backend);
        match *self {
            Self::LogLoss => means.log_loss(),
            Self::Auc => Curve::Roc.binned(scored, group),
            Self::AveragePrecision => Curve::PrecisionRecall.binned(scored, group),
            Self::Accuracy => means.accuracy(),
            Self::Rmse => means.over_columns(|column| Ok(means.squared_error(column)?.sqrt())),
            Self::Mae => means.loss(|label, prediction| (label - prediction).abs()),
            Self::R2 => means.over_columns(|column| means.r2(column)),
            Self::Huber(delta) => means.loss(move |label, prediction| pointwise::huber(label - prediction, delta)),
            Self::Pinball(ref quantiles) => means.pinball(quantiles),
            Self::PoissonDeviance => means.deviance(1.0),
            Self::GammaDeviance => means.deviance(2.0),
            Self::TweedieDeviance(power) => means.deviance(power),
            Self::Ndcg(cutoff) => ranking::ndcg(scored, cutoff.unwrap_or(usize::MAX), group),
            Self::Map(cutoff) => ranking::map(scored, cutoff.unwrap_or(usize::MAX), group),
        }
    }

    /// The metric over rows that one process holds. AUC and average precision come from sorting them.
    pub fn exact(&self, scored: &Scored, backend: Backend) -> f64 {
        let value = match self {
            Self::Auc => Curve::Roc.sorted(scored),
            Self::AveragePrecision => Curve::PrecisionRecall.sorted(scored),
            _ => self.value(scored, &Solo, backend),
        };
        // A group of one has nobody to lose, so it never fails.
        value.unwrap_or(f64::NAN)
    }
}
