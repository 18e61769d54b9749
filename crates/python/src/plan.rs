//! A job's plan.

use pyo3::prelude::*;

use crate::error::Raise;
use crate::job::PyJob;
use crate::work;

/// The plan as a page of text, and as JSON.
#[pyfunction]
pub fn plan(py: Python<'_>, job: PyJob<'_>) -> PyResult<(String, String)> {
    let job = job.into_job()?;
    let plan = work::interruptible(py, &job.interrupt, || lodgepole_train::plan(&job).map_err(Raise::raise))?;
    Ok((plan.to_string(), serde_json::json!(plan).to_string()))
}
