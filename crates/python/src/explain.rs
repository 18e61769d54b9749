//! Explanations of a model, and its report.

use std::path::PathBuf;

use lodgepole::explain::{self, DependenceOptions, ExplainError, Grid, ScoreError, Shuffles};
use lodgepole::report::{self, ReportError};
use lodgepole_model::{PredictOptions, Predictor};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::error::{DataError, LodgepoleError, ParameterError, Raise};
use crate::job::PyExamples;
use crate::model::{PyModel, Request};
use crate::results::{Matrix, predictions};
use crate::{value, work};

/// A node's left child, its question and whether missing values go left; then its value and its cover.
type NodeFields = (Option<(u32, String, String, bool)>, f64, f64);

/// What can be asked of a model about its reasons.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Explainer {
    of: Py<PyModel>,
    threads: Option<usize>,
}

impl Explainer {
    fn model(&self) -> &lodgepole::Model {
        &self.of.get().model
    }

    fn run<T: Send, E: Raise>(
        &self,
        py: Python<'_>,
        request: Option<&Request>,
        visits: usize,
        explain: impl FnOnce(&Predictor, &PredictOptions<'static>) -> Result<T, E> + Send,
    ) -> PyResult<T> {
        let offsets = request.map_or(Vec::new(), |request| request.offsets.clone());
        let (predictor, rounds) = (&self.of.get().server(py)?.predictor, request.and_then(|request| request.rounds));
        let options = PredictOptions { offsets, rounds, threads: self.threads, ..PredictOptions::default() };
        let work = || explain(predictor, &options).map_err(Raise::raise);
        work::of_size(py, visits, &options.interrupt, work)
    }
}

#[pymethods]
impl Explainer {
    #[new]
    fn new(of: Py<PyModel>, n_jobs: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self { of, threads: value::threads(n_jobs)? })
    }

    fn column_names(&self) -> Vec<String> {
        self.model().feature_names()
    }

    fn margin_names(&self) -> Vec<String> {
        explain::margin_names(self.model())
    }

    fn find_column(&self, name: &str) -> PyResult<usize> {
        explain::find_column(self.model(), name).map_err(Raise::raise)
    }

    fn contributions<'py>(&self, py: Python<'py>, request: &Request) -> PyResult<Matrix<'py>> {
        // Every row visits every node, and the call costs as much as a few more rows.
        let nodes: usize = self.model().boosters.iter().flat_map(|it| &it.trees).map(|tree| tree.nodes.len()).sum();
        let visits = (request.table.rows() + 16).saturating_mul(nodes + self.model().features());
        let values = self.run(py, Some(request), visits, |predictor, options| {
            explain::contributions(predictor, &request.table, options)
        })?;
        predictions(py, values)
    }

    fn split_counts(&self) -> Vec<f64> {
        explain::split_counts(self.model())
    }

    /// By margin and then by column, what raises and what lowers.
    fn signed_importance(&self) -> Vec<Vec<[f64; 2]>> {
        let margins = explain::signed_importance(self.model()).into_iter();
        margins.map(|margin| margin.iter().map(|share| [share.raises, share.lowers]).collect()).collect()
    }

    fn permutation(
        &self,
        py: Python<'_>,
        examples: PyExamples,
        metric: Option<&str>,
        repeats: usize,
        seed: u64,
    ) -> PyResult<(String, Vec<Vec<f64>>)> {
        let found = self.run(py, None, usize::MAX, |predictor, options| {
            explain::permutation_importance(predictor, &examples.0, metric, Shuffles { repeats, seed }, options)
        })?;
        Ok((found.metric, found.losses))
    }

    /// The kind of values, the values, and a row of means for each.
    fn dependence<'py>(
        &self,
        py: Python<'py>,
        request: Option<&Request>,
        column: usize,
        points: usize,
        rows: usize,
        margins: bool,
    ) -> PyResult<(&'static str, Py<PyAny>, Matrix<'py>)> {
        let settings = DependenceOptions { points, rows, margins };
        let found = self.run(py, request, usize::MAX, |predictor, options| match request {
            Some(request) => explain::dependence(predictor, &request.table, column, settings, options),
            None => explain::dependence_in_trees(predictor.model(), column, settings, &options.interrupt),
        })?;
        let (kind, values) = match found.grid {
            Grid::Numbers(numbers) => ("number", numbers.into_py_any(py)?),
            Grid::Instants(seconds) => ("instant", seconds.into_py_any(py)?),
            Grid::Levels(levels) => ("level", levels.into_py_any(py)?),
        };
        Ok((kind, values, predictions(py, found.means)?))
    }

    fn tree(&self, booster: usize, tree: usize) -> PyResult<Vec<NodeFields>> {
        let absent = |what: &str, position, count| {
            ParameterError::new_err(format!("there is no {what} {position}: there are {count}, which count from 0"))
        };
        let boosters = &self.model().boosters;
        let trees = &boosters.get(booster).ok_or_else(|| absent("booster", booster, boosters.len()))?.trees;
        let tree = trees.get(tree).ok_or_else(|| absent("tree", tree, trees.len()))?;
        let nodes = tree.nodes.iter().zip(explain::questions(self.model(), tree)).map(|(node, question)| {
            let asked = node.split.as_ref().zip(question);
            (asked.map(|(split, it)| (split.left, it.subject, it.test, it.missing_left)), node.value, node.cover())
        });
        Ok(nodes.collect())
    }

    fn report(&self, py: Python<'_>, path: PathBuf, examples: Option<PyExamples>, title: Option<&str>) -> PyResult<()> {
        let examples = examples.as_ref().map(|examples| &examples.0);
        let page =
            self.run(py, None, usize::MAX, |predictor, options| report::page(predictor, examples, title, options))?;
        work::inline(py, || report::save(&path, &page).map_err(Raise::raise))
    }

    fn notebook(&self, py: Python<'_>) -> PyResult<String> {
        work::inline(py, || report::notebook(self.model()).map_err(Raise::raise))
    }
}

impl Raise for ExplainError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Predict(error) => error.exception(message),
            Self::NoRows | Self::TooLarge { .. } => DataError::new_err(message),
            Self::Name { .. } | Self::Position { .. } | Self::TooFew(..) => ParameterError::new_err(message),
        }
    }
}

impl Raise for ScoreError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Score(error) => error.exception(message),
            Self::Explain(error) => error.exception(message),
        }
    }
}

impl Raise for ReportError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Rows(error) => error.exception(message),
            Self::Write { source, .. } => source.exception(message),
            Self::Template(_) => LodgepoleError::new_err(message),
        }
    }
}
