//! A trained model: its file, what it says about itself, and its predictions.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use lodgepole_model::{Column, Model, PredictOptions, Predictor, Table};
use lodgepole_train::Task;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};

use crate::array::dense;
use crate::column::{PyColumn, table, unwrap};
use crate::error::{ParameterError, Raise};
use crate::job::{EvaluationFields, PyExamples, TASKS, evaluation};
use crate::results::{Matrix, predictions, shaped};
use crate::row::Server;
use crate::sparse::Sparse;
use crate::{value, work};

/// What is wanted for each row.
#[pyclass(frozen, eq, from_py_object, module = "lodgepole._native")]
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    Predictions,
    Margins,
    /// The position of the likeliest class, for each target.
    Labels,
    Leaves,
}

impl Output {
    /// Rows of one value are a vector, which is how scikit-learn gives them, but not rows of one leaf.
    pub fn is_vector(self, width: usize) -> bool {
        width == 1 && self != Self::Leaves
    }
}

/// Rows to predict.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Request {
    pub table: Table<'static>,
    pub offsets: Vec<Column<'static>>,
    threads: Option<usize>,
    pub rounds: Option<usize>,
}

#[pymethods]
impl Request {
    #[new]
    fn new(rows: Rows, offsets: Vec<PyColumn>, n_jobs: &Bound<'_, PyAny>, rounds: Option<i64>) -> PyResult<Self> {
        let table = match rows {
            Rows::Matrix(matrix) => matrix.get().0.clone(),
            Rows::Columns(columns) => table(columns)?,
        };
        Ok(Self { table, offsets: unwrap(offsets), threads: value::threads(n_jobs)?, rounds: limit(rounds)? })
    }
}

#[derive(FromPyObject)]
enum Rows {
    Matrix(Py<WholeTable>),
    Columns(Vec<PyColumn>),
}

/// A table that is one matrix, and so needs no object for each column.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct WholeTable(Table<'static>);

#[pymethods]
impl WholeTable {
    /// That of a sparse matrix or a plain array of floats in row order, if it has so many columns.
    #[staticmethod]
    fn of(data: &Bound<'_, PyAny>, columns: usize) -> Option<Self> {
        let table: Table = match data.cast::<Sparse>() {
            Ok(sparse) => sparse.get().matrix.clone().into(),
            Err(_) => dense(data, columns)?.into(),
        };
        (table.width() == columns).then_some(Self(table))
    }
}

fn limit(rounds: Option<i64>) -> PyResult<Option<usize>> {
    let negative = |rounds| ParameterError::new_err(format!("rounds is {rounds}: give a count, or None for all"));
    rounds.map(|rounds| usize::try_from(rounds).map_err(|_| negative(rounds))).transpose()
}

/// A booster's position and the rounds that it kept; then the rows that were scored, the metric and its values.
type CurveFields<'m> = (usize, usize, &'m str, &'m str, &'m [f64]);

/// A model, which is laid out for prediction when it first predicts.
#[pyclass(frozen, name = "Model", module = "lodgepole._native")]
pub struct PyModel {
    pub model: Arc<Model>,
    server: OnceLock<Server>,
}

impl From<Model> for PyModel {
    fn from(model: Model) -> Self {
        Self { model: Arc::new(model), server: OnceLock::new() }
    }
}

impl PyModel {
    pub fn server(&self, py: Python<'_>) -> PyResult<&Server> {
        if let Some(server) = self.server.get() {
            return Ok(server);
        }
        let predictor = work::inline(py, || Predictor::new(Arc::clone(&self.model)).map_err(Raise::raise))?;
        let server = Server::new(py, predictor);
        Ok(self.server.get_or_init(|| server))
    }

    fn run<T: Send, E: Raise>(
        &self,
        py: Python<'_>,
        request: &Request,
        predict: impl FnOnce(&Predictor, &PredictOptions<'static>) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let (offsets, threads, rounds) = (request.offsets.clone(), request.threads, request.rounds);
        let options = PredictOptions { offsets, threads, rounds, ..PredictOptions::default() };
        let Server { predictor, trees, .. } = self.server(py)?;
        let work = || predict(predictor, &options).map_err(Raise::raise);
        work::of_size(
            py,
            request.table.rows().saturating_mul(trees + predictor.inputs().len()),
            &options.interrupt,
            work,
        )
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

    #[getter]
    fn absent_entry(&self) -> f64 {
        self.model.schema.absent_entry()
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

    fn curves(&self) -> Vec<CurveFields<'_>> {
        let boosters = self.model.boosters.iter().enumerate();
        let each = boosters.flat_map(|(at, booster)| booster.curves.iter().map(move |curve| (at, booster, curve)));
        each.map(|(at, booster, curve)| (at, booster.rounds(), &*curve.rows, &*curve.metric, &*curve.values)).collect()
    }

    fn compute<'py>(&self, py: Python<'py>, output: Output, request: &Request) -> PyResult<Bound<'py, PyAny>> {
        let (table, rows) = (&request.table, request.table.rows());
        let found = match output {
            Output::Predictions => self.run(py, request, |predictor, options| predictor.predict(table, options))?,
            Output::Margins => self.run(py, request, |predictor, options| predictor.margins(table, options))?,
            Output::Labels => {
                let labels = self.run(py, request, |predictor, options| {
                    predictor.predict(table, options).map(|predictions| predictor.labels(&predictions))
                })?;
                return shaped(py, labels, [rows, self.model.targets.len()], output);
            }
            Output::Leaves => {
                let leaves = self.run(py, request, |predictor, options| predictor.leaves(table, options))?;
                return shaped(py, leaves.nodes, [rows, leaves.width], output);
            }
        };
        shaped(py, found.values, [rows, found.width], output)
    }

    /// What `compute` would give, if the data is one plain row, and otherwise None.
    fn compute_row<'py>(
        &self,
        output: Output,
        data: &Bound<'py, PyAny>,
        rounds: Option<i64>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        work::guarded(|| self.server(data.py())?.compute(output, data, limit(rounds)?))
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
        let (table, threads) = (examples.0.features.clone(), value::threads(n_jobs)?);
        let request = Request { table, offsets: Vec::new(), threads, rounds: None };
        self.run(py, &request, |predictor, options| {
            lodgepole_train::evaluate(predictor, &examples.0, &metrics, options)
        })
        .map(evaluation)
    }
}
