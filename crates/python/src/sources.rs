//! Columns from Arrow streams and from files.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use lodgepole_read::{ReadOptions, column_from_arrow};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::column::{PyColumn, wrap};
use crate::error::{DataTypeError, Raise};
use crate::model::PyModel;
use crate::{value, work};

fn unreadable(error: impl Display) -> PyErr {
    DataTypeError::new_err(format!("this table cannot be read as Arrow ({error}): cast or drop that column"))
}

/// The columns of an Arrow stream, or those at the positions that `select` returns for their names.
#[pyfunction]
#[pyo3(signature = (stream, select = None))]
pub fn from_arrow(stream: &Bound<'_, PyCapsule>, select: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<PyColumn>> {
    let py = stream.py();
    let pointer = stream.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds an `ArrowArrayStream`. It is moved out, and a released one is left for
    // the capsule's destructor, as the Arrow PyCapsule interface asks.
    let reader = unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) }.map_err(unreadable)?;
    let schema = reader.schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
    let chosen: Vec<usize> = match select {
        Some(select) => select.call1((names,))?.extract()?,
        None => (0..names.len()).collect(),
    };
    let batches: Vec<RecordBatch> = work::inline(py, || reader.collect::<Result<_, _>>().map_err(unreadable))?;
    let column = |position: usize| {
        py.check_signals()?;
        work::inline(py, || {
            let chunks: Vec<_> = batches.iter().map(|batch| Arc::clone(batch.column(position))).collect();
            column_from_arrow(schema.field(position), &chunks).map(PyColumn).map_err(Raise::raise)
        })
    };
    chosen.into_iter().map(column).collect()
}

/// The columns of a CSV or Parquet file, read as the command line would with these parameters.
#[pyfunction]
#[pyo3(signature = (path, params, required, skip = Vec::new(), text_columns = Vec::new(), model = None))]
pub fn read(
    path: PathBuf,
    params: &Bound<'_, PyDict>,
    required: Vec<String>,
    skip: Vec<String>,
    text_columns: Vec<String>,
    model: Option<&Bound<'_, PyModel>>,
) -> PyResult<Vec<PyColumn>> {
    let (py, params) = (params.py(), value::params(params)?);
    let model = model.map(|model| Arc::clone(&model.get().model));
    let options = ReadOptions { skip, text_columns, required, model, ..ReadOptions::default() };
    let options = lodgepole::reading(options, &params);
    let read = || lodgepole::open(&path, &options).map_err(Raise::raise);
    Ok(wrap(work::interruptible(py, &options.interrupt, read)?.columns()))
}

/// Whether a name fits a pattern with `*` and `?`.
#[pyfunction]
pub fn matches(pattern: &str, name: &str) -> bool {
    lodgepole_read::matches(pattern, name)
}
