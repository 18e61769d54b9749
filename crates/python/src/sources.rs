//! Columns from Arrow streams and from files.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use lodgepole::{OpenError, Roles};
use lodgepole_read::{ReadOptions, column_from_arrow, expecting_like};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};

use crate::column::{PyColumn, wrap};
use crate::error::{DataError, DataTypeError, ParameterError, Raise};
use crate::job::PyExamples;
use crate::model::PyModel;
use crate::{value, work};

impl Raise for OpenError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Read(error) => error.exception(message),
            Self::Pack(error) => error.exception(message),
            Self::Temporary { source, .. } => source.exception(message),
            Self::NoMatch { .. } => DataError::new_err(message),
        }
    }
}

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

/// A path, with the options of a `lodgepole.File` if it came in one.
pub struct PyFile {
    pub path: PathBuf,
    pub options: ReadOptions,
}

impl<'py> FromPyObject<'_, 'py> for PyFile {
    type Error = PyErr;

    fn extract(file: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if !file.hasattr("_spellings")? {
            return Ok(Self { path: file.extract()?, options: ReadOptions::default() });
        }
        let delimiter = setting::<char>(&file, "delimiter")?.map(|mark| {
            u8::try_from(mark).map_err(|_| ParameterError::new_err(format!("delimiter must be ASCII, not {mark:?}")))
        });
        let options = ReadOptions {
            delimiter: delimiter.transpose()?,
            header: setting(&file, "header")?,
            decimal: setting(&file, "decimal")?,
            missing: file.getattr("_spellings")?.extract()?,
            encoding: setting(&file, "encoding")?,
            day_first: setting(&file, "day_first")?,
            sheet: setting(&file, "sheet")?,
            first_index: setting(&file, "first_index")?,
            ..ReadOptions::default()
        };
        Ok(Self { path: file.getattr("path")?.extract()?, options })
    }
}

fn setting<'py, T: FromPyObjectOwned<'py>>(file: &Bound<'py, PyAny>, name: &str) -> PyResult<Option<T>> {
    let value = file.getattr(name)?;
    let wrong = |_| ParameterError::new_err(format!("a File's {name} cannot be {value:?}: see help(lodgepole.File)"));
    value.extract().map_err(wrong)
}

/// The columns of a file, read as the command line would with these parameters. It is read as `model` needs, or with
/// the types of the training rows in `like`.
#[pyfunction]
#[pyo3(signature = (file, params, required, skip = Vec::new(), like = None, model = None))]
pub fn read(
    file: PyFile,
    params: &Bound<'_, PyDict>,
    required: Vec<String>,
    skip: Vec<String>,
    like: Option<PyExamples>,
    model: Option<&Bound<'_, PyModel>>,
) -> PyResult<Vec<PyColumn>> {
    let (py, params, PyFile { path, options }) = (params.py(), value::params(params)?, file);
    let like = like.map(|like| Arc::new(expecting_like(&like.0.features, &like.0.targets)));
    let model = model.map(|model| Arc::clone(&model.get().model)).or(like);
    let options = lodgepole::reading(ReadOptions { skip, required, model, ..options }, &params);
    let read = || lodgepole::open(&path, &options).map_err(Raise::raise);
    Ok(wrap(work::interruptible(py, &options.interrupt, read)?.columns()))
}

/// The columns of a path, opened as the command line would open it to train. The roles follow the targets in the
/// order of `Examples.from_table`.
#[pyfunction]
pub fn open_for_training(
    file: PyFile,
    params: &Bound<'_, PyDict>,
    targets: Vec<String>,
    others: [Option<String>; 6],
    skip: Vec<String>,
    init: Option<&Bound<'_, PyModel>>,
    drop_missing: Vec<String>,
) -> PyResult<Vec<PyColumn>> {
    let (py, params) = (params.py(), value::params(params)?);
    let (roles, options) = training_options(file.options, targets, others, skip, init, drop_missing);
    let interrupt = options.interrupt.clone();
    let open = || lodgepole::open_for_training(&file.path, options, &roles, &params).map_err(Raise::raise);
    Ok(wrap(work::interruptible(py, &interrupt, open)?.columns()))
}

/// The roles that Python names, and how to read a table that has them.
pub fn training_options(
    options: ReadOptions,
    targets: Vec<String>,
    others: [Option<String>; 6],
    skip: Vec<String>,
    init: Option<&Bound<'_, PyModel>>,
    drop_missing: Vec<String>,
) -> (Roles, ReadOptions) {
    let required = targets.iter().chain(others.iter().flatten()).cloned().collect();
    let [weight, offset, query, fold, group, time] = others;
    let roles = Roles { targets, weight, offset, query, fold, group, time };
    let options =
        ReadOptions { skip, required, drop_missing, model: init.map(|init| init.get().model.clone()), ..options };
    (roles, options)
}

/// Whether a path is one of the files that a source stands for.
#[pyfunction]
pub fn is_input(path: PathBuf, source: PathBuf) -> bool {
    lodgepole::is_input(&path, &source)
}

/// The positions of the names that a name, or a pattern with `*` and `?`, stands for.
#[pyfunction]
pub fn matching(pattern: &str, names: Vec<String>) -> Vec<usize> {
    lodgepole_read::matching(pattern, names.iter().map(|name| Some(&**name)))
}
