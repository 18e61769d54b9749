//! Python functions as objectives and metrics. Their exceptions travel through the learner and come back unchanged.

use lodgepole_train::{CallerError, CustomMetric, CustomObjective};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::results::matrix;

/// A function that is given a row for each row of labels.
pub struct Callable {
    pub name: String,
    pub function: Py<PyAny>,
    /// How many labels a row has.
    pub targets: usize,
}

impl Callable {
    /// Calls the function on copies, which it is free to keep or change.
    fn call<T>(
        &self,
        labels: &[f64],
        values: &[f64],
        weights: Option<&[f64]>,
        extract: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T, CallerError> {
        let width = (values.len() * self.targets).checked_div(labels.len()).unwrap_or(1);
        let result = Python::attach(|py| {
            let (labels, values) = (matrix(py, labels.to_vec(), self.targets)?, matrix(py, values.to_vec(), width)?);
            let function = self.function.bind(py);
            extract(&match weights {
                Some(weights) => function.call1((labels, values, PyArray1::from_slice(py, weights)))?,
                None => function.call1((labels, values))?,
            })
        });
        Ok(result?)
    }
}

impl CustomObjective for Callable {
    fn derivatives(&self, labels: &[f64], margins: &[f64]) -> Result<(Vec<f64>, Vec<f64>), CallerError> {
        self.call(labels, margins, None, |result| {
            let (gradients, hessians): (PyReadonlyArray1<f64>, PyReadonlyArray1<f64>) = result.extract()?;
            Ok((gradients.as_array().to_vec(), hessians.as_array().to_vec()))
        })
    }
}

impl CustomMetric for Callable {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn value(&self, labels: &[f64], predictions: &[f64], weights: Option<&[f64]>) -> Result<f64, CallerError> {
        self.call(labels, predictions, weights, |result| result.extract())
    }
}
