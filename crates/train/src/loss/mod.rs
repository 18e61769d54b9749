//! What the learner needs of each objective: its margins, their starting values, and their derivatives.

mod derivatives;

use std::sync::Arc;

use lodgepole_data::Context;
use lodgepole_group::{ExactSum, Group};
use lodgepole_kernels::math::{exp, ln, pow};
use lodgepole_metrics::{Sample, quantiles};
use lodgepole_model::{Objective, Target};

use crate::CustomObjective;
use crate::error::Result;
use crate::grow::Renewal;
use crate::prepare::{Truth, class_totals, strata};

/// An objective, ready for one set of rows.
pub(crate) struct Loss<'a> {
    objective: Objective,
    /// The margins of each target.
    width: usize,
    targets: usize,
    /// Each target's labels, if there are several. A single target's are contiguous in the truth already.
    columns: Vec<Vec<f64>>,
    /// The weights as integers, for objectives that take quantiles.
    whole_weights: Option<Vec<u32>>,
    custom: Option<Arc<dyn CustomObjective + 'a>>,
}

impl<'a> Loss<'a> {
    pub fn new(
        objective: &Objective,
        targets: &[Target],
        truth: &Truth,
        largest_weight: f64,
        custom: Option<Arc<dyn CustomObjective + 'a>>,
    ) -> Self {
        let width = match (objective, strata(targets)) {
            (Objective::Quantile(quantiles), _) => quantiles.len(),
            (_, classes @ 3..) => classes,
            _ => 1,
        };
        let columns =
            (0..targets.len()).filter(|_| targets.len() > 1).map(|target| truth.column(target).collect()).collect();
        let whole = |weights: &Vec<f64>| {
            weights.iter().map(|weight| (weight / largest_weight * f64::from(1 << 30)).ceil() as u32).collect()
        };
        let takes_quantiles =
            matches!(objective, Objective::AbsoluteError | Objective::Quantile(_) | Objective::Huber { .. });
        let whole_weights = truth.weights.as_ref().filter(|_| takes_quantiles).map(whole);
        Self { objective: objective.clone(), width, targets: targets.len(), columns, whole_weights, custom }
    }

    /// The number of margins a row has.
    pub fn outputs(&self) -> usize {
        self.width * self.targets
    }

    fn labels<'t>(&'t self, truth: &'t Truth, output: usize) -> &'t [f64] {
        self.columns.get(output / self.width).unwrap_or(&truth.labels)
    }

    fn quantile(&self, output: usize) -> Option<f64> {
        match &self.objective {
            Objective::AbsoluteError => Some(0.5),
            Objective::Quantile(quantiles) => Some(quantiles[output % self.width]),
            _ => None,
        }
    }

    /// The power of the mean that the variance follows, for the objectives with a log link.
    fn variance_power(&self) -> Option<f64> {
        match self.objective {
            Objective::Poisson => Some(1.0),
            Objective::Tweedie { power } => Some(power),
            Objective::Gamma => Some(2.0),
            _ => None,
        }
    }

    /// How the leaves of a margin's trees get their values, if not from the derivatives.
    pub fn renewal<'t>(&'t self, truth: &'t Truth, output: usize, margins: &'t [f64]) -> Option<Renewal<'t>> {
        Some(Renewal {
            quantile: self.quantile(output)?,
            labels: self.labels(truth, output),
            margins,
            weights: self.whole_weights.as_deref(),
        })
    }

    /// The size of a hessian where that follows the labels' scale, and otherwise 1.
    pub fn hessian_unit(&self, truth: &Truth, group: &dyn Group) -> Result<f64> {
        let Some(power) = self.variance_power() else { return Ok(1.0) };
        let mean = ratio(truth, |row| (truth.labels[row * truth.targets], 1.0), group)?;
        Ok(if mean > 0.0 { pow(mean, 2.0 - power) } else { 1.0 })
    }

    /// The best constant for each margin.
    pub fn base(&self, truth: &Truth, offsets: &[Vec<f64>], context: Context) -> Result<Vec<f64>> {
        let group = context.grid.across_rows;
        let log_shares = |target, classes| {
            let totals = class_totals(truth, target, classes, group)?;
            let all: f64 = totals.iter().sum();
            Result::Ok(totals.iter().map(|total| ln((total / all).max(1e-12))).collect::<Vec<_>>())
        };
        let base = |output: usize| {
            let (labels, offset) =
                (self.labels(truth, output), |row: usize| offsets.get(output).map_or(0.0, |offsets| offsets[row]));
            match (&self.objective, self.variance_power()) {
                (Objective::SquaredError, _) => ratio(truth, |row| (labels[row] - offset(row), 1.0), group),
                (Objective::LogLoss, _) if offsets.is_empty() => {
                    log_shares(output, 2).map(|shares| shares[1] - shares[0])
                }
                // Offsets to a classifier are taken to include the base.
                (Objective::LogLoss | Objective::LambdaRank | Objective::Custom, _) => Ok(0.0),
                (_, Some(power)) => {
                    let terms =
                        |row: usize| (labels[row] * exp((1.0 - power) * offset(row)), exp((2.0 - power) * offset(row)));
                    Ok(ln(ratio(truth, terms, group)?.max(1e-30)))
                }
                _ => {
                    let values = labels.iter().enumerate().map(|(row, label)| label - offset(row)).collect();
                    let sample = Sample { values, weights: self.whole_weights.clone() };
                    Ok(quantiles(vec![sample], self.quantile(output).unwrap_or(0.5), group, context.team)?[0])
                }
            }
        };
        match self.objective {
            Objective::LogLoss if self.width > 1 && offsets.is_empty() => log_shares(0, self.width),
            _ => (0..self.outputs()).map(base).collect(),
        }
    }
}

/// The ratio of two weighted sums over all rows.
fn ratio(truth: &Truth, terms: impl Fn(usize) -> (f64, f64), group: &dyn Group) -> Result<f64> {
    let mut sums = <[ExactSum; 2]>::default();
    for row in 0..truth.rows() {
        let (above, below) = terms(row);
        sums[0].add(truth.weight(row) * above);
        sums[1].add(truth.weight(row) * below);
    }
    let [above, below] = group.totals(sums)?;
    Ok(above / below)
}
