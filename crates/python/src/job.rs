//! Training and cross-validation.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole::cluster::Checkpoints;
use lodgepole_train::{Evaluation, Event, Examples, Job, Observer, Roles, Score, Task, Trained};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::callables::Callable;
use crate::column::{PyColumn, table, unwrap};
use crate::error::{DataError, ParameterError, Raise};
use crate::model::PyModel;
use crate::recovery::{PyCheckpoint, logger};
use crate::results::{Matrix, predictions};
use crate::{value, work};

/// Python's name for each task.
pub const TASKS: [(&str, Task); 3] =
    [("classification", Task::Classification), ("regression", Task::Regression), ("ranking", Task::Ranking)];

/// Rows to learn from or to be scored on.
#[pyclass(frozen, from_py_object, name = "Examples", module = "lodgepole._native")]
#[derive(Clone)]
pub struct PyExamples(pub Examples<'static>);

#[pymethods]
#[allow(clippy::too_many_arguments, reason = "these are Python's keywords")]
impl PyExamples {
    #[new]
    fn new(
        features: Vec<PyColumn>,
        targets: Vec<PyColumn>,
        offsets: Vec<PyColumn>,
        weights: Option<PyColumn>,
        query: Option<PyColumn>,
        fold: Option<PyColumn>,
        group: Option<PyColumn>,
        time: Option<PyColumn>,
    ) -> PyResult<Self> {
        let [weights, query, fold, group, time] = [weights, query, fold, group, time].map(|role| Some(role?.0));
        let plain = Examples::new(table(features)?, unwrap(targets));
        Ok(Self(Examples { offsets: unwrap(offsets), weights, query, fold, group, time, ..plain }))
    }

    #[staticmethod]
    fn from_table(
        columns: Vec<PyColumn>,
        targets: Vec<String>,
        weight: Option<String>,
        offset: Option<String>,
        query: Option<String>,
        fold: Option<String>,
        group: Option<String>,
        time: Option<String>,
    ) -> PyResult<Self> {
        let roles = Roles { targets, weight, offset, query, fold, group, time };
        Examples::from_table(table(columns)?, &roles).map(Self).map_err(Raise::raise)
    }

    /// The rows that have labels. Any others are an error unless they are to be dropped.
    fn labelled(&self, drop: bool) -> PyResult<Self> {
        match self.0.clone().labelled() {
            (_, Some(unlabelled)) if !drop => Err(DataError::new_err(format!(
                "{unlabelled}: give every row a label, or leave such rows out with drop_missing_target=True"
            ))),
            (examples, _) => Ok(Self(examples)),
        }
    }

    /// What an expert would point out before training.
    fn notes(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        work::inline(py, || Ok(lodgepole_train::review(&self.0).iter().map(ToString::to_string).collect()))
    }
}

/// The attributes of `lodgepole._job.Job`.
#[derive(FromPyObject)]
pub struct PyJob<'py> {
    examples: PyExamples,
    params: Bound<'py, PyDict>,
    task: Option<String>,
    eval_sets: Vec<PyExamples>,
    positive_class: Option<Bound<'py, PyAny>>,
    threshold: Option<f64>,
    init: Option<Py<PyModel>>,
    objective: Option<Py<PyAny>>,
    metric: Option<(String, Py<PyAny>)>,
    on_round: Option<Py<PyAny>>,
    checkpoint: Option<PyCheckpoint>,
}

impl PyJob<'_> {
    pub fn into_job(self) -> PyResult<Job<'static>> {
        let targets = self.examples.0.targets.len();
        let callable = |name, function| Arc::new(Callable { name, function, targets });
        Ok(Job {
            task: self.task.as_deref().map(task).transpose()?,
            eval_sets: self.eval_sets.into_iter().map(|set| set.0).collect(),
            positive_class: self.positive_class.as_ref().map(value::label).transpose()?,
            threshold: self.threshold,
            init: self.init.map(|init| Arc::clone(&init.get().model)),
            custom_objective: self.objective.map(|function| callable(String::new(), function) as _),
            custom_metric: self.metric.map(|(name, function)| callable(name, function) as _),
            ..Job::new(self.examples.0, value::params(&self.params)?)
        })
    }
}

fn task(name: &str) -> PyResult<Task> {
    TASKS.iter().find(|task| task.0 == name).map(|task| task.1).ok_or_else(|| {
        ParameterError::new_err(format!("task must be one of {}, not {name}", TASKS.map(|task| task.0).join(", ")))
    })
}

/// The rows that were scored, the metric and its value.
type Scores = Vec<(String, String, f64)>;

fn scores(scores: &[Score]) -> Scores {
    scores.iter().map(|score| (score.rows.clone(), score.metric.clone(), score.value)).collect()
}

/// The number of rows, the metrics and the confusion table.
pub type EvaluationFields = (usize, Vec<(String, f64)>, Option<Vec<Vec<u64>>>);

/// An evaluation as a tuple.
pub fn evaluation(evaluation: Evaluation) -> EvaluationFields {
    (evaluation.rows, evaluation.metrics, evaluation.confusion)
}

/// A model, with its out-of-fold predictions and their scores.
pub type Fitted<'py> = (PyModel, Option<Matrix<'py>>, Scores);

/// Trains a model in this process.
#[pyfunction]
pub fn fit<'py>(py: Python<'py>, job: PyJob<'py>) -> PyResult<Fitted<'py>> {
    let (fitted, ()) = train_with(py, job, |job, checkpoints, observer| match checkpoints {
        Some(checkpoints) => Ok((checkpoints.fit(job, observer, logger()).map_err(Raise::raise)?, ())),
        None => Ok((lodgepole_train::fit(job, observer).map_err(Raise::raise)?, ())),
    })?;
    Ok(fitted)
}

/// Runs `train` with the job's callbacks, and passes on whatever else it returns.
pub fn train_with<'py, T: Send>(
    py: Python<'py>,
    mut job: PyJob<'py>,
    train: impl FnOnce(&Job, Option<Checkpoints>, Observer) -> PyResult<(Trained, T)> + Send,
) -> PyResult<(Fitted<'py>, T)> {
    let (on_round, checkpoints) = (job.on_round.take(), job.checkpoint.take().map(PyCheckpoint::settings).transpose()?);
    let job = job.into_job()?;
    let (trained, more) = work::interruptible(py, &job.interrupt, || {
        let mut failure = None;
        let trained = train(&job, checkpoints, &mut |event| {
            let (Some(on_round), Event::Round { round, expected, scores: heard }) = (&on_round, event) else {
                return ControlFlow::Continue(());
            };
            match Python::attach(|py| on_round.call1(py, (round, expected, scores(heard)))?.is_truthy(py)) {
                Ok(false) => return ControlFlow::Continue(()),
                Ok(true) => {}
                Err(error) => {
                    failure = Some(error);
                    job.interrupt.raise();
                }
            }
            ControlFlow::Break(())
        });
        failure.map_or(trained, Err)
    })?;
    let out_of_fold = trained.out_of_fold.map(|each| predictions(py, each)).transpose()?;
    Ok(((PyModel::from(trained.model), out_of_fold, scores(&trained.scores)), more))
}

/// Each fold's evaluation, each row's predictions and fold, and the classes.
type Validated<'py> = (Vec<EvaluationFields>, Matrix<'py>, Bound<'py, PyArray1<i64>>, Option<Bound<'py, PyAny>>);

/// Trains and scores a model for each fold.
#[pyfunction]
pub fn cross_validate<'py>(py: Python<'py>, job: PyJob<'py>) -> PyResult<Validated<'py>> {
    let job = job.into_job()?;
    let found =
        work::interruptible(py, &job.interrupt, || lodgepole_train::cross_validate(&job).map_err(Raise::raise))?;
    Ok((
        found.folds.into_iter().map(evaluation).collect(),
        predictions(py, found.predictions)?,
        PyArray1::from_iter(py, found.fold_of_row.iter().map(|fold| fold.map_or(-1, i64::from))),
        found.classes.map(|classes| value::classes(py, &classes)).transpose()?,
    ))
}
