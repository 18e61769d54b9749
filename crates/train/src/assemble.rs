//! From finished boosters to one model: the blend of the shapes, and what the held-out rows say of it.

use lodgepole_data::Context;
use lodgepole_metrics::{Metric, order_statistics};
use lodgepole_model::{self as model, Model, Predictions, Residuals};

use crate::booster::{Booster, Learned};
use crate::ensemble::Ensemble;
use crate::error::Result;
use crate::prepare::Truth;
use crate::scoring::link;
use crate::shared::Shared;
use crate::{Job, Score, Task, Trained, editing};

/// The first shape's shares that are tried. A tie goes to the earlier, and so to the more even.
const SHARES: [f64; 5] = [0.5, 0.75, 0.25, 1.0, 0.0];
/// A summary of residuals has at most this many spans, with at least four rows in each.
const MOST_RESIDUAL_SPANS: u64 = 400;

/// Rows that no booster which scored them had learned from: all that were held out, or else the last evaluation set.
struct Unseen {
    /// Their positions among the training rows, if that is where they are from.
    rows: Option<Vec<usize>>,
    truth: Truth,
    /// Each shape's margins.
    margins: Vec<Vec<f64>>,
}

impl Unseen {
    fn find(shared: &Shared, boosters: &[Booster]) -> Option<Self> {
        let judged: Vec<_> = shared.folds.iter().filter_map(|fold| fold.judged.as_ref()).collect();
        let shapes = shared.prepared.settings.shapes.len();
        if judged.is_empty() {
            let margins = boosters.iter().map(|booster| booster.kept.last().cloned()).collect::<Option<_>>()?;
            return Some(Self { rows: None, truth: shared.prepared.eval_sets.last()?.truth.clone(), margins });
        }
        let rows: Vec<usize> = judged.iter().flat_map(|(rows, _)| rows).copied().collect();
        let of_shape = |shape| {
            boosters
                .iter()
                .skip(shape)
                .step_by(shapes)
                .take(judged.len())
                .flat_map(|booster| &booster.kept[0])
                .copied()
                .collect()
        };
        Some(Self {
            truth: shared.prepared.training.truth.take(&rows),
            rows: Some(rows),
            margins: (0..shapes).map(of_shape).collect(),
        })
    }

    fn predictions(&self, share: f64, shared: &Shared, context: Context) -> Vec<f64> {
        let (first, last) = (&self.margins[0], &self.margins[self.margins.len() - 1]);
        let blended = first.iter().zip(last).map(|(first, last)| share * first + (1.0 - share) * last).collect();
        link(&shared.prepared.model, blended, shared.prepared.base.len(), context.backend)
    }

    /// The first shape's share of the model.
    fn best_share(&self, shared: &Shared, context: Context) -> Result<f64> {
        let (metrics, mut best) = (&shared.prepared.metrics, (f64::INFINITY, SHARES[0]));
        for share in SHARES {
            let cost = metrics.cost(
                metrics.values(
                    &self.truth,
                    &self.predictions(share, shared, context),
                    shared.prepared.base.len(),
                    context,
                )?[0],
            );
            if cost < best.0 {
                best = (cost, share);
            }
        }
        Ok(best.1)
    }

    fn residuals(&self, predictions: &[f64], context: Context) -> Result<Vec<Residuals>> {
        let (group, truth) = (context.grid.across_rows, &self.truth);
        let counted: Vec<usize> = (0..truth.rows()).filter(|&row| truth.weight(row) > 0.0).collect();
        let rows = group.reduce(counted.len() as u64, |a, b| a + b)?;
        let spans = (rows / 4).clamp(1, MOST_RESIDUAL_SPANS);
        let shares: Vec<f64> = (0..=spans).map(|span| span as f64 / spans as f64).collect();
        let summary = |target| {
            let errors =
                counted.iter().map(|row| row * truth.targets + target).map(|at| truth.labels[at] - predictions[at]);
            Ok(Residuals { rows, quantiles: order_statistics(errors.collect(), &shares, group)? })
        };
        (0..truth.targets).filter(|_| rows > 0).map(summary).collect()
    }
}

/// Spreads held-out rows' predictions over all rows, with two columns for two classes.
fn out_of_fold(model: &Model, held_out: &[usize], predictions: &[f64], outputs: usize, rows: usize) -> Predictions {
    let binary = model.classes().is_some() && outputs == 1;
    let width = if binary { 2 } else { outputs };
    let mut values = vec![f64::NAN; rows * width];
    for (&row, predicted) in held_out.iter().zip(predictions.chunks(outputs)) {
        let both = [1.0 - predicted[0], predicted[0]];
        values[row * width..][..width].copy_from_slice(if binary { &both } else { predicted });
    }
    Predictions { values, width }
}

pub(crate) fn assemble(job: &Job, shared: &Shared, boosters: Vec<Booster>, context: Context) -> Result<Trained> {
    let prepared = &shared.prepared;
    let (outputs, shapes) = (prepared.base.len(), prepared.settings.shapes.len());
    let mut trained = Trained { model: prepared.model.clone(), out_of_fold: None, scores: Vec::new() };
    let mut share = 1.0 / shapes as f64;
    let unseen = Unseen::find(shared, &boosters);
    if let Some(unseen) = unseen.as_ref().filter(|_| shapes > 1) {
        share = unseen.best_share(shared, context)?;
    }
    // A model that was continued from may have learned from the held-out rows, which would flatter the new one.
    if let Some(mut unseen) = unseen.filter(|unseen| job.init.is_none() || unseen.rows.is_none()) {
        if let (Some(rows), Some(_)) = (&unseen.rows, &job.params.class_weight) {
            // Class weights steer training, but are no part of how good the model is.
            unseen.truth.weights =
                prepared.row_weights.as_ref().map(|weights| rows.iter().map(|&row| weights[row]).collect());
        }
        let predictions = unseen.predictions(share, shared, context);
        if Task::of(&trained.model) == Task::Regression && outputs == unseen.truth.targets {
            trained.model.residuals = unseen.residuals(&predictions, context)?;
        }
        let (scored, group) = (unseen.truth.beside(&predictions, outputs), context.grid.across_rows);
        let rows =
            if unseen.rows.is_some() { "validation".into() } else { format!("eval_{}", prepared.eval_sets.len() - 1) };
        let score = |metric: &Metric| {
            let value = if group.is_solo() {
                metric.exact(&scored, context.backend)
            } else {
                metric.value(&scored, group, context.backend)?
            };
            Ok(Score { rows: rows.clone(), metric: metric.name(), value })
        };
        trained.scores = prepared.metrics.fitting.iter().map(score).collect::<Result<_>>()?;
        trained.out_of_fold = unseen
            .rows
            .map(|rows| out_of_fold(&trained.model, &rows, &predictions, outputs, prepared.training.shard().rows()));
    }

    let ensemble = Ensemble { shared, boosters: &boosters };
    let plans: Vec<_> = boosters
        .iter()
        .map(|booster| (ensemble.weight(&booster.learned), ensemble.rounds_to_keep(&booster.learned)))
        .collect();
    for (Booster { learned, .. }, (weight, rounds)) in boosters.into_iter().zip(plans) {
        let Learned { shape, mut trees, curves, .. } = learned;
        let weight = weight * if shape == 0 { share } else { 1.0 - share };
        trees.truncate(rounds * outputs);
        if weight > 0.0 {
            trained.model.boosters.push(model::Booster { weight, base: prepared.base.clone(), trees, curves });
        }
    }
    if let Some(init) = &job.init {
        editing::join(init, &mut trained.model);
    }
    editing::drop_unused_features(&mut trained.model);
    Ok(trained)
}
