//! Each objective's gradient and hessian.

use lodgepole_data::{Context, RowBlock, Shard};
use lodgepole_kernels::math::{exp, exp32};
use lodgepole_kernels::{Buffer, Derivatives};
use lodgepole_metrics::LambdaRank;
use lodgepole_model::Objective;

use super::Loss;
use crate::error::Result;
use crate::prepare::Truth;
use crate::scoring::by_row;
use crate::{CustomObjective, TrainError};

/// A Poisson hessian is too small wherever the mean is about to rise. XGBoost and LightGBM scale it by e^0.7, and so
/// do we, so that a learning rate means the same here.
const POISSON_DAMPING: f64 = 2.013_752_707_470_476_6;

impl Loss<'_> {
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
            Objective::LogLoss if self.width == 1 => logistic_derivatives(labels, margins, out),
            Objective::LogLoss | Objective::LambdaRank | Objective::Custom => {}
        }
    }
}

/// Rows are taken this many at a time, in short loops that each fill whole vectors.
const TILE: usize = 256;

#[inline(always)]
fn exponentials(values: &mut [f32; TILE], count: usize) {
    for values in &mut values.as_chunks_mut::<32>().0[..count.div_ceil(32)] {
        exp32(values);
    }
}

/// From the odds of the wrong class, which keeps a tiny gradient accurate.
#[inline(always)]
fn logistic_derivatives(labels: &[f64], margins: &[f64], out: &mut [Derivatives]) {
    let [mut signs, mut odds] = [[0f32; TILE]; 2];
    for ((labels, margins), out) in labels.chunks(TILE).zip(margins.chunks(TILE)).zip(out.chunks_mut(TILE)) {
        for ((sign, odds), (label, &margin)) in signs.iter_mut().zip(&mut odds).zip(labels.iter().zip(margins)) {
            *sign = (1.0 - 2.0 * label) as f32;
            *odds = (*sign * margin as f32).clamp(-40.0, 40.0);
        }
        exponentials(&mut odds, out.len());
        for ((out, sign), odds) in out.iter_mut().zip(&signs).zip(&odds) {
            let right = 1.0 / (1.0 + odds);
            *out = [sign * odds * right, odds * right * right];
        }
    }
}

#[inline(always)]
fn softmax_derivatives(labels: &[f64], margins: &[&[f64]], out: &mut [&mut [Derivatives]]) {
    // Every class steps at once, each as if the others stood still, which overshoots most where they are fewest.
    let damping = margins.len() as f32 / (margins.len() - 1) as f32;
    let (mut powers, mut classes) = (vec![[0f32; TILE]; margins.len()], [0f32; TILE]);
    for (start, labels) in (0..).step_by(TILE).zip(labels.chunks(TILE)) {
        let rows = start..start + labels.len();
        let (mut greatest, mut total) = ([f64::NEG_INFINITY; TILE], [0f32; TILE]);
        for margins in margins {
            for (greatest, &margin) in greatest.iter_mut().zip(&margins[rows.clone()]) {
                *greatest = std::hint::select_unpredictable(margin > *greatest, margin, *greatest);
            }
        }
        for (margins, powers) in margins.iter().zip(&mut powers) {
            for ((power, margin), greatest) in powers.iter_mut().zip(&margins[rows.clone()]).zip(&greatest) {
                *power = ((margin - greatest) as f32).max(-40.0);
            }
            exponentials(powers, rows.len());
            for (total, power) in total.iter_mut().zip(powers) {
                *total += *power;
            }
        }
        for (class, &label) in classes.iter_mut().zip(labels) {
            *class = label as f32;
        }
        for (class, (out, powers)) in out.iter_mut().zip(&powers).enumerate() {
            for ((out, power), (total, &label)) in
                out[rows.clone()].iter_mut().zip(powers).zip(total.iter().zip(&classes))
            {
                let chance = power / total;
                *out = [chance - f32::from(label == class as f32), damping * chance * (1.0 - chance)];
            }
        }
    }
}

fn rank_derivatives(truth: &Truth, margins: &[f64], mut out: &mut [Derivatives], context: Context) {
    const QUERIES_A_TASK: usize = 32;
    let mut queries: Vec<_> = truth
        .queries
        .array_windows()
        .map_while(|&[start, end]| Some((start..end, out.split_off_mut(..end - start)?)))
        .collect();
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
    let (width, by_row) = (margins.len(), by_row(margins, 0..truth.rows()));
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
