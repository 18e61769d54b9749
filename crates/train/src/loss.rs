//! Each objective's starting margin, gradient and hessian.

use std::sync::Arc;

use lodgepole_data::{Context, RowBlock, Shard};
use lodgepole_group::Group;
use lodgepole_kernels::math::{exp, exp32, ln, pow};
use lodgepole_kernels::{Buffer, Derivatives};
use lodgepole_metrics::{LambdaRank, Sample, quantiles};
use lodgepole_model::{Objective, Target};

use crate::error::Result;
use crate::grow::Renewal;
use crate::prepare::{Truth, class_totals, strata};
use crate::{CustomObjective, TrainError};

/// A Poisson hessian is too small wherever the mean is about to rise. XGBoost and LightGBM scale it by e^0.7, and so
/// do we, so that a learning rate means the same here.
const POISSON_DAMPING: f64 = 2.013_752_707_470_476_6;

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

    /// Writes each margin's weighted derivatives.
    pub fn derivatives(
        &self,
        truth: &Truth,
        margins: &[Buffer<f64>],
        out: &mut [Buffer<Derivatives>],
        shard: &Shard,
        context: Context,
    ) -> Result<()> {
        if let Some(custom) = &self.custom {
            custom_derivatives(&**custom, truth, margins, out)?;
        } else if self.objective == Objective::LambdaRank {
            rank_derivatives(truth, &margins[0], &mut out[0], context);
        }
        let mut blocks: Vec<(&RowBlock, Vec<&mut [Derivatives]>)> =
            shard.blocks().iter().map(|block| (block, Vec::new())).collect();
        for output in out {
            blocks.iter_mut().zip(shard.split(output)).for_each(|((_, outputs), (_, part))| outputs.push(part));
        }
        context.team.map(blocks, |(block, mut out)| {
            let margins: Vec<&[f64]> = margins.iter().map(|margins| &margins[block.rows.clone()]).collect();
            let labels = |output| &self.labels(truth, output)[block.rows.clone()];
            context.backend.vectorize(
                #[inline(always)]
                || {
                    if self.objective == Objective::LogLoss && self.width > 1 {
                        softmax_derivatives(labels(0), &margins, &mut out);
                    }
                    for (output, out) in out.iter_mut().enumerate() {
                        self.pointwise(output, labels(output), margins[output], out);
                        for (pair, &weight) in
                            out.iter_mut().zip(truth.weights.as_ref().map_or(&[][..], |all| &all[block.rows.clone()]))
                        {
                            *pair = [pair[0] * weight as f32, pair[1] * weight as f32];
                        }
                    }
                },
            );
        });
        Ok(())
    }

    /// The derivatives of the objectives under which each margin stands alone.
    #[inline(always)]
    fn pointwise(&self, output: usize, labels: &[f64], margins: &[f64], out: &mut [Derivatives]) {
        macro_rules! each_row {
            (|$label:ident, $margin:ident| $pair:expr) => {
                for ((out, &$label), &$margin) in out.iter_mut().zip(labels).zip(margins) {
                    let (gradient, hessian) = $pair;
                    *out = [gradient as f32, hessian as f32];
                }
            };
        }
        match self.objective {
            Objective::SquaredError => each_row!(|label, margin| (margin - label, 1.0)),
            Objective::Huber { delta } => each_row!(|label, margin| ((margin - label).max(-delta).min(delta), 1.0)),
            Objective::AbsoluteError | Objective::Quantile(_) => {
                let quantile = self.quantile(output).unwrap_or(0.5);
                each_row!(|label, margin| (
                    f64::from(margin > label) * (1.0 - quantile) - f64::from(margin < label) * quantile,
                    1.0
                ));
            }
            Objective::Poisson => each_row!(|label, margin| (exp(margin) - label, exp(margin) * POISSON_DAMPING)),
            Objective::Gamma => each_row!(|label, margin| (1.0 - label * exp(-margin), label * exp(-margin))),
            Objective::Tweedie { power } => each_row!(|label, margin| {
                let (pull, push) = (label * exp((1.0 - power) * margin), exp((2.0 - power) * margin));
                (push - pull, (2.0 - power) * push + (power - 1.0) * pull)
            }),
            Objective::LogLoss if self.width == 1 => each_row!(|label, margin| {
                // From the odds of the wrong class, which keeps a tiny gradient accurate.
                let sign = (1.0 - 2.0 * label) as f32;
                let odds = exp32((sign * margin as f32).clamp(-40.0, 40.0));
                let right = 1.0 / (1.0 + odds);
                (sign * odds * right, odds * right * right)
            }),
            Objective::LogLoss | Objective::LambdaRank | Objective::Custom => {}
        }
    }
}

/// The ratio of two weighted sums over all rows.
fn ratio(truth: &Truth, terms: impl Fn(usize) -> (f64, f64), group: &dyn Group) -> Result<f64> {
    let mut sums = <[lodgepole_group::ExactSum; 2]>::default();
    for row in 0..truth.rows() {
        let (above, below) = terms(row);
        sums[0].add(truth.weight(row) * above);
        sums[1].add(truth.weight(row) * below);
    }
    let [above, below] = group.totals(sums)?;
    Ok(above / below)
}

#[inline(always)]
fn softmax_derivatives(labels: &[f64], margins: &[&[f64]], out: &mut [&mut [Derivatives]]) {
    const TILE: usize = 256;
    // Every class steps at once, each as if the others stood still, which overshoots most where they are fewest.
    let damping = margins.len() as f32 / (margins.len() - 1) as f32;
    for (start, labels) in (0..).step_by(TILE).zip(labels.chunks(TILE)) {
        let rows = start..start + labels.len();
        let (mut greatest, mut total) = ([f64::NEG_INFINITY; TILE], [0f32; TILE]);
        for margins in margins {
            for (greatest, &margin) in greatest.iter_mut().zip(&margins[rows.clone()]) {
                *greatest = greatest.max(margin);
            }
        }
        for (margins, out) in margins.iter().zip(&mut *out) {
            for ((out, &margin), (total, &greatest)) in
                out[rows.clone()].iter_mut().zip(&margins[rows.clone()]).zip(total.iter_mut().zip(&greatest))
            {
                *out = [exp32(((margin - greatest) as f32).max(-40.0)); 2];
                *total += out[0];
            }
        }
        for (class, out) in out.iter_mut().enumerate() {
            for ((out, &total), &label) in out[rows.clone()].iter_mut().zip(&total).zip(labels) {
                let chance = out[0] / total;
                *out = [chance - f32::from(label == class as f64), damping * chance * (1.0 - chance)];
            }
        }
    }
}

fn rank_derivatives(truth: &Truth, margins: &[f64], mut out: &mut [Derivatives], context: Context) {
    const QUERIES_A_TASK: usize = 32;
    let queries: Vec<_> = truth
        .queries
        .array_windows()
        .map_while(|&[start, end]| Some((start..end, out.split_off_mut(..end - start)?)))
        .collect();
    let mut queries = queries;
    context.team.map(queries.chunks_mut(QUERIES_A_TASK), |queries| {
        let mut ranker = LambdaRank::default();
        for (rows, out) in queries {
            ranker.derivatives(context.backend, &truth.labels[rows.clone()], &margins[rows.clone()], out);
        }
    });
}

fn custom_derivatives(
    custom: &dyn CustomObjective,
    truth: &Truth,
    margins: &[Buffer<f64>],
    out: &mut [Buffer<Derivatives>],
) -> Result<()> {
    let (width, by_row) = (margins.len(), crate::scoring::by_row(margins, 0..truth.rows()));
    let (gradients, hessians) = custom.derivatives(&truth.labels, &by_row).map_err(TrainError::Caller)?;
    if gradients.len() != by_row.len() || hessians.len() != by_row.len() {
        let (found, expected) = ((gradients.len(), hessians.len()), by_row.len());
        return Err(TrainError::Input(format!(
            "the objective gave {found:?} gradients and hessians: give {expected} of each"
        )));
    }
    for (at, (gradient, hessian)) in gradients.into_iter().zip(hessians).enumerate() {
        let (row, pair) = (at / width, [gradient as f32, hessian as f32]);
        if !pair.iter().all(|value| value.is_finite()) || hessian < 0.0 {
            let advice = "both must be finite, and the hessian at least 0";
            return Err(TrainError::Input(format!(
                "the objective gave gradient {gradient} and hessian {hessian} in row {row}: {advice}"
            )));
        }
        out[at % width][row] = pair;
    }
    Ok(())
}
