//! Exporting a model, and its features as a matrix.

use std::path::PathBuf;

use lodgepole::formats::{self, ExportError};
use lodgepole_model::PredictError;
use pyo3::prelude::*;

use crate::error::{ModelFileError, ParameterError, Raise};
use crate::model::{PyModel, Request};
use crate::results::{Matrix, predictions};
use crate::work;

impl Raise for ExportError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Format(_) | Self::Extension(_) => ParameterError::new_err(message),
            Self::Obstacle { .. } | Self::Model(_) => ModelFileError::new_err(message),
            Self::Io { source, .. } => source.exception(message),
        }
    }
}

#[pyfunction]
pub fn export(py: Python<'_>, model: &PyModel, path: PathBuf, format: Option<&str>) -> PyResult<()> {
    let write = || formats::export_to(&model.model, path, format.map(str::parse).transpose()?);
    work::inline(py, || write().map_err(Raise::raise))
}

#[pyfunction]
pub fn transform<'py>(py: Python<'py>, model: &PyModel, request: &Request) -> PyResult<Matrix<'py>> {
    let features =
        || formats::transform(&model.model, &request.table).map_err(|error| PredictError::from(error).raise());
    predictions(py, work::inline(py, features)?)
}

#[pyfunction]
pub fn feature_names(model: &PyModel) -> Vec<String> {
    formats::feature_names(&model.model)
}
