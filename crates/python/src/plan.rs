//! A job's plan.

use lodgepole::planning::JobPlan;
use pyo3::prelude::*;

use crate::error::Raise;
use crate::job::PyJob;
use crate::work;

/// The plan as a page of text, and as JSON.
#[pyfunction]
pub fn plan(
    py: Python<'_>,
    job: PyJob<'_>,
    workers: Vec<String>,
    layout: &str,
    mirror: Option<bool>,
) -> PyResult<(String, String)> {
    let layouts = layout.parse().and_then(|layout| JobPlan::layouts(&workers, layout, mirror)).map_err(Raise::raise)?;
    let job = job.into_job()?;
    let plan = work::interruptible(py, &job.interrupt, || JobPlan::new(&job, &layouts).map_err(Raise::raise))?;
    Ok((plan.to_string(), serde_json::json!(plan).to_string()))
}
