//! `lodgepole._native`: conversions between Python's values and Lodgepole's, and nothing that decides a model.
//!
//! The package in `python/lodgepole` is its only caller, and `_native.pyi` there gives its signatures.

#![allow(unsafe_code, reason = "NumPy's and Arrow's memory is reached through raw pointers")]

mod array;
mod callables;
mod cluster;
mod column;
mod dataset;
mod error;
mod explain;
mod formats;
mod job;
mod model;
mod plan;
mod recovery;
mod results;
mod row;
mod sources;
mod sparse;
mod value;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command line. The first argument is the program's name.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> PyResult<u8> {
    let program = cluster::program(py)?;
    work::inline(py, || Ok(lodgepole::cli::run_as(program, arguments)))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        array::from_array,
        cluster::{Coordinator, Remote, Worker},
        column::PyColumn,
        dataset::{PyPacked, take_rows},
        explain::Explainer,
        formats::{export, feature_names, transform},
        job::{PyExamples, cross_validate, fit},
        model::{Output, PyModel, Request, WholeTable},
        plan::plan,
        run_command,
        sources::{from_arrow, is_input, matching, open_for_training, read},
        sparse::Sparse,
        value::{check_names, parameter_specs},
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals, reason = "Python's name for it")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
