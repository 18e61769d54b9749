//! A trained model: its file, what it says about itself, and its predictions.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use lodgepole_model::{Column, Model, PredictOptions, Predictor, Table};
use lodgepole_train::Task;
use numpy::PyArray2;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use crate::array::{Matrix, matrix, predictions};
use crate::column::{PyColumn, table, unwrap};
use crate::error::Raise;
use crate::job::{EvaluationFields, PyExamples, TASKS, evaluation};
use crate::{value, work};

/// Up to this many visits of a row to a tree or a column end too soon for Ctrl-C to be worth a thread.
const BRIEF: usize = 2_000_000;

/// Rows to predict.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Request {
    table: Table<'static>,
    offsets: Vec<Column<'static>>,
    threads: Option<usize>,
}

#[pymethods]
impl Request {
    #[new]
    fn new(columns: Vec<PyColumn>, offsets: Vec<PyColumn>, n_jobs: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self { table: table(columns)?, offsets: unwrap(offsets), threads: value::threads(n_jobs)? })
    }
}

/// A model, which is laid out for prediction when it first predicts.
#[pyclass(frozen, name = "Model", module = "lodgepole._native")]
pub struct PyModel {
    pub model: Arc<Model>,
    predictor: OnceLock<Predictor>,
}

impl From<Model> for PyModel {
    fn from(model: Model) -> Self {
        Self { model: Arc::new(model), predictor: OnceLock::new() }
    }
}

impl PyModel {
    fn predictor(&self) -> PyResult<&Predictor> {
        if let Some(predictor) = self.predictor.get() {
            return Ok(predictor);
        }
        let predictor = Predictor::new(Arc::clone(&self.model)).map_err(Raise::raise)?;
        Ok(self.predictor.get_or_init(|| predictor))
    }

    fn run<T: Send, E: Raise>(
        &self,
        py: Python<'_>,
        request: &Request,
        predict: impl FnOnce(&Predictor, &PredictOptions<'static>) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let (offsets, threads) = (request.offsets.clone(), request.threads);
        let options = PredictOptions { offsets, threads, ..PredictOptions::default() };
        let work = || predict(self.predictor()?, &options).map_err(Raise::raise);
        let trees: usize = self.model.boosters.iter().map(|booster| booster.trees.len()).sum();
        if request.table.rows().saturating_mul(trees + self.inputs()) <= BRIEF {
            work::inline(py, work)
        } else {
            work::interruptible(py, &options.interrupt, work)
        }
    }
}

#[pymethods]
impl PyModel {
    #[new]
    fn from_bytes(py: Python<'_>, contents: &[u8]) -> PyResult<Self> {
        work::inline(py, || lodgepole::formats::from_bytes(contents).map(Self::from).map_err(Raise::raise))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        work::inline(py, || lodgepole::formats::load(path).map(Self::from).map_err(Raise::raise))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        work::inline(py, || self.model.save(path).map_err(Raise::raise))
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        work::inline(py, || Ok(self.model.to_bytes()))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Vec<u8>,))> {
        Ok((py.get_type::<Self>(), (self.to_bytes(py)?,)))
    }

    #[getter]
    fn task(&self) -> Option<&'static str> {
        TASKS.iter().find(|task| task.1 == Task::of(&self.model)).map(|task| task.0)
    }

    #[getter]
    fn inputs(&self) -> usize {
        self.model.schema.inputs.len()
    }

    #[getter]
    fn input_names(&self) -> Option<Vec<&str>> {
        self.model.schema.inputs.iter().map(|input| input.name.as_deref()).collect()
    }

    #[getter]
    fn target_names(&self) -> Vec<Option<&str>> {
        self.model.targets.iter().map(|target| target.name.as_deref()).collect()
    }

    #[getter]
    fn offset_column(&self) -> Option<&str> {
        self.model.offset_column.as_deref()
    }

    /// Each target's labels.
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.model.targets.iter().filter_map(|target| Some(value::classes(py, target.classes.as_ref()?))).collect()
    }

    fn importance(&self) -> Vec<f64> {
        self.model.importance()
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        value::to_dict(py, &self.model.parameters)
    }

    /// The rounds that each booster kept.
    fn rounds(&self) -> Vec<usize> {
        self.model.boosters.iter().map(|booster| booster.rounds()).collect()
    }

    /// Every booster's curves, as the rows that were scored, the metric and its values.
    fn curves(&self) -> Vec<(&str, &str, &[f64])> {
        let curves = self.model.boosters.iter().flat_map(|booster| &booster.curves);
        curves.map(|curve| (&*curve.rows, &*curve.metric, &*curve.values)).collect()
    }

    fn margins<'py>(&self, py: Python<'py>, request: &Request) -> PyResult<Matrix<'py>> {
        predictions(py, self.run(py, request, |predictor, options| predictor.margins(&request.table, options))?)
    }

    fn predict<'py>(&self, py: Python<'py>, request: &Request) -> PyResult<Matrix<'py>> {
        predictions(py, self.run(py, request, |predictor, options| predictor.predict(&request.table, options))?)
    }

    /// The position of the likeliest class, for each row and target.
    fn labels<'py>(&self, py: Python<'py>, request: &Request) -> PyResult<Bound<'py, PyArray2<u32>>> {
        let labels = self.run(py, request, |predictor, options| {
            predictor.predict(&request.table, options).map(|predictions| predictor.labels(&predictions))
        })?;
        matrix(py, labels, self.model.targets.len())
    }

    fn interval<'py>(&self, py: Python<'py>, request: &Request, coverage: f64) -> PyResult<Matrix<'py>> {
        let bounds = self.run(py, request, |predictor, options| {
            lodgepole_train::predict_interval(predictor, &request.table, coverage, options)
        })?;
        predictions(py, bounds)
    }

    fn evaluate(
        &self,
        py: Python<'_>,
        examples: PyExamples,
        metrics: Vec<String>,
        n_jobs: &Bound<'_, PyAny>,
    ) -> PyResult<EvaluationFields> {
        let request =
            Request { table: examples.0.features.clone(), offsets: Vec::new(), threads: value::threads(n_jobs)? };
        self.run(py, &request, |predictor, options| {
            lodgepole_train::evaluate(predictor, &examples.0, &metrics, options)
        })
        .map(evaluation)
    }
}
