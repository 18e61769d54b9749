//! From margins to the metrics that training records.

use std::sync::Arc;

use lodgepole_data::Context;
use lodgepole_kernels::{Backend, Buffer};
use lodgepole_metrics::{Metric, Problem};
use lodgepole_model::{Link, Model, Objective};

use crate::error::{Result, unusable};
use crate::prepare::Truth;
use crate::{CustomMetric, Job, Task, TrainError};

pub(crate) fn problem(task: Task, objective: &Objective) -> Problem<'_> {
    Problem { objective, classification: task == Task::Classification, ranking: task == Task::Ranking }
}

/// The metrics with these names, which must fit the problem.
pub(crate) fn named(names: &[String], problem: &Problem) -> Result<Vec<Metric>> {
    names
        .iter()
        .map(|name| Metric::parse(name, problem).map_err(|why| unusable("eval_metric", format!("is wrong: {why}"))))
        .collect()
}

/// Some rows' margins, row after row.
pub(crate) fn by_row(margins: &[Buffer<f64>], rows: impl ExactSizeIterator<Item = usize> + Clone) -> Vec<f64> {
    let mut values = vec![0.0; rows.len() * margins.len()];
    for (output, column) in margins.iter().map(|column| &column[..]).enumerate() {
        values.chunks_exact_mut(margins.len()).zip(rows.clone()).for_each(|(values, row)| values[output] = column[row]);
    }
    values
}

/// Turns rows of margins into the predictions that metrics take, in which two classes have one probability.
pub(crate) fn link(model: &Model, mut margins: Vec<f64>, width: usize, backend: Backend) -> Vec<f64> {
    let link = Link::of(model);
    let link = if link == Link::Binary { Link::Sigmoid } else { link };
    link.apply(&mut margins, width, backend);
    margins
}

/// The metrics of a job, of which the first decides when to stop.
pub(crate) struct Metrics<'a> {
    custom: Option<Arc<dyn CustomMetric + 'a>>,
    builtin: Vec<Metric>,
    /// The objective's own loss.
    pub loss: Metric,
    /// All that fit the task.
    pub fitting: Vec<Metric>,
}

impl<'a> Metrics<'a> {
    pub fn new(job: &Job<'a>, task: Task, objective: &Objective) -> Result<Self> {
        let problem = problem(task, objective);
        let (mut builtin, loss) =
            (named(job.params.eval_metric.as_deref().unwrap_or_default(), &problem)?, Metric::loss_of(&problem));
        if builtin.is_empty() {
            builtin.push(loss.clone());
        }
        Ok(Self { custom: job.custom_metric.clone(), builtin, loss, fitting: Metric::fitting(&problem) })
    }

    pub fn names(&self) -> Vec<String> {
        self.custom.iter().map(|custom| custom.name()).chain(self.builtin.iter().map(Metric::name)).collect()
    }

    /// Whether the first metric is the objective's loss, and is lower the better.
    pub fn stops_on_loss(&self) -> bool {
        self.custom.is_none() && self.builtin[0] == self.loss && !self.loss.higher_is_better()
    }

    /// The first metric's value, turned so that lower is better.
    pub fn cost(&self, first: f64) -> f64 {
        if self.custom.is_none() && self.builtin[0].higher_is_better() { -first } else { first }
    }

    pub fn values(&self, truth: &Truth, predictions: &[f64], width: usize, context: Context) -> Result<Vec<f64>> {
        let scored = truth.beside(predictions, width);
        let custom = self
            .custom
            .iter()
            .map(|custom| custom.value(scored.labels, predictions, scored.weights).map_err(TrainError::Caller));
        let builtin =
            self.builtin.iter().map(|metric| Ok(metric.value(&scored, context.grid.across_rows, context.backend)?));
        custom.chain(builtin).collect()
    }
}
