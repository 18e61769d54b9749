//! Judging a model on rows with labels, and a job by cross-validation.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_data::Context;
use lodgepole_group::Grid;
use lodgepole_kernels::{Backend, Interrupt, Team};
use lodgepole_metrics::{Metric, confusion};
use lodgepole_model::{Classes, Objective, PredictOptions, Predictions, Predictor};

use crate::error::Result;
use crate::prepare::{Folds, Role, Truth, fold_request, strata, understand, unordered_shard};
use crate::scoring::{link, named, problem};
use crate::{Examples, Job, Task, TrainError, fit};

/// How a model did on some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Evaluation {
    /// The number of rows.
    pub rows: usize,
    /// Each metric's name and value, which is NaN if these rows leave it undefined.
    pub metrics: Vec<(String, f64)>,
    /// For one target with classes, the rows of each actual class that were predicted to be of each.
    pub confusion: Option<Vec<Vec<u64>>>,
}

fn alone<R>(interrupt: &Interrupt, work: impl FnOnce(Context) -> Result<R>) -> Result<R> {
    work(Context { grid: Grid::SOLO, team: &Team::new(1), backend: Backend::from_env()?, interrupt })
}

/// Scores a model by the named metrics or, if none is named, by all that fit its task. The offsets are those of the
/// examples, and not of the options.
pub fn evaluate(
    predictor: &Predictor,
    examples: &Examples,
    metrics: &[String],
    options: &PredictOptions,
) -> Result<Evaluation> {
    let model = predictor.model();
    let task =
        if model.objective == Objective::Custom && examples.query.is_some() { Task::Ranking } else { Task::of(model) };
    let problem = problem(task, &model.objective);
    let metrics = if metrics.is_empty() { Metric::fitting(&problem) } else { named(metrics, &problem)? };
    let Outcomes { labels, targets, predictions, weights, queries } = outcomes(predictor, examples, options)?;
    let (truth, backend) = (Truth { labels, targets, weights, queries }, Backend::from_env()?);
    let scored = truth.beside(&predictions.values, predictions.width);
    Ok(Evaluation {
        rows: truth.rows(),
        metrics: metrics.iter().map(|metric| (metric.name(), metric.exact(&scored, backend))).collect(),
        confusion: (task == Task::Classification && model.targets.len() == 1).then(|| confusion(&scored)),
    })
}

/// Labels beside the predictions that are scored against them.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcomes {
    /// Row after row, with one for each target. A class is its position.
    pub labels: Vec<f64>,
    /// How many labels a row has.
    pub targets: usize,
    /// One for each margin, so two classes have the probability of the second alone.
    pub predictions: Predictions,
    /// How much each row counts.
    pub weights: Option<Vec<f64>>,
    /// For ranking, the first row of each query and then the number of rows.
    pub queries: Vec<usize>,
}

/// What [`evaluate`] works from, for plots and for measures of the caller's own.
pub fn outcomes(predictor: &Predictor, examples: &Examples, options: &PredictOptions) -> Result<Outcomes> {
    let (model, options) = (predictor.model(), PredictOptions { offsets: examples.offsets.clone(), ..options.clone() });
    alone(&options.interrupt, |context| {
        let shard = unordered_shard(examples.features.rows(), context)?;
        let Truth { labels, targets, weights, queries } =
            Truth::read(examples, &model.targets, &model.objective, &shard, context)?;
        let Predictions { values, width } = predictor.margins(&examples.features, &options)?;
        let predictions = Predictions { values: link(model, values, width, context.backend), width };
        Ok(Outcomes { labels, targets, predictions, weights, queries })
    })
}

/// How a job's models did on rows that played no part in making them.
#[derive(Clone, Debug)]
pub struct CrossValidation {
    /// Each fold's scores.
    pub folds: Vec<Evaluation>,
    /// Each row's predictions, which are NaN if it was never held out.
    pub predictions: Predictions,
    /// The fold that held each row out.
    pub fold_of_row: Vec<Option<u32>>,
    /// The classes of the first target.
    pub classes: Option<Classes>,
}

/// Runs the whole job once for each of `n_folds` folds, 5 by default, without that fold's rows. Any stopping uses
/// inner folds, so the scores have none of the optimism of choosing a round.
pub fn cross_validate(job: &Job) -> Result<CrossValidation> {
    job.params.check()?;
    let (examples, rows) = (&job.examples, job.examples.features.rows());
    let (shard, folds, task, targets) = alone(&job.interrupt, |context| {
        let shard = unordered_shard(rows, context)?;
        let (task, targets, objective) = understand(job, &shard, context)?;
        let truth = Truth::read(examples, &targets, &objective, &shard, context)?;
        let mut request = fold_request(&job.params, examples, rows as u64, strata(&targets));
        request.folds = job.params.n_folds.unwrap_or(5) as usize;
        let folds = Folds::new(examples, &truth, request, &shard, context)?;
        Ok((shard, folds, task, targets))
    })?;
    if !folds.judges(0) {
        return Err(TrainError::Input("there are too few rows or groups to hold any out: give at least two".into()));
    }

    let (predictions, classes) = (Predictions { values: Vec::new(), width: 0 }, targets[0].classes.clone());
    let mut result = CrossValidation { folds: Vec::new(), predictions, fold_of_row: vec![None; rows], classes };
    for fold in 0..folds.count() {
        let learning = examples.take(folds.rows(fold, Role::Learn, &shard).into());
        let mut inner = Job { examples: learning, task: Some(task), ..job.clone() };
        inner.params.n_folds = None;
        // The other folds serve as the inner ones, if there are enough of them.
        inner.examples.fold.take_if(|_| folds.count() <= 2);
        if job.params.n_estimators.is_some() {
            (inner.examples.fold, inner.examples.group, inner.examples.time) = (None, None, None);
            if job.eval_sets.is_empty() {
                inner.params.eval_metric = None;
            }
        }
        let model = fit(&inner, &mut |_| ControlFlow::Continue(()))?.model;
        if model.targets != targets {
            return Err(TrainError::Input(format!(
                "a class has all its rows in fold {fold}: drop or merge the rarest classes"
            )));
        }
        let held_out: Arc<[usize]> = folds.rows(fold, Role::Judge, &shard).into();
        let (predictor, judged) = (Predictor::new(Arc::new(model))?, examples.take(Arc::clone(&held_out)));
        let (offsets, threads, interrupt) = (judged.offsets.clone(), Some(job.params.threads()), job.interrupt.clone());
        let options = PredictOptions { offsets, threads, interrupt, rounds: None };
        result.folds.push(evaluate(
            &predictor,
            &judged,
            job.params.eval_metric.as_deref().unwrap_or_default(),
            &options,
        )?);
        let Predictions { values, width } = predictor.predict(&judged.features, &options)?;
        result.predictions.width = width;
        result.predictions.values.resize(rows * width, f64::NAN);
        for (&row, predicted) in held_out.iter().zip(values.chunks(width)) {
            result.predictions.values[row * width..][..width].copy_from_slice(predicted);
            result.fold_of_row[row] = Some(fold as u32);
        }
    }
    Ok(result)
}
