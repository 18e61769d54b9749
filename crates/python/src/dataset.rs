//! Packed tables, behind `lodgepole.Dataset`.

use std::fs::File;
use std::path::PathBuf;

use lodgepole::pack::{PackError, Packed};
use lodgepole::{Interrupt, ReadOptions};
use lodgepole_train::params::ColumnRef;
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyIndexError, PyKeyboardInterrupt};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::column::{PyColumn, table, wrap};
use crate::error::{DataError, Raise};
use crate::sources::PyFile;
use crate::{value, work};

impl Raise for PackError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::InFile { error, .. } => error.exception(message),
            Self::Io { source, .. } => source.exception(message),
            Self::Interrupted(_) => PyKeyboardInterrupt::new_err(()),
            _ => DataError::new_err(message),
        }
    }
}

/// A column to keep, by name, pattern or position.
#[derive(FromPyObject)]
enum Keep {
    Name(String),
    Position(usize),
}

fn references(keep: Vec<Keep>) -> Vec<ColumnRef> {
    let reference = |keep| match keep {
        Keep::Name(name) => ColumnRef::Name(name),
        Keep::Position(position) => ColumnRef::Position(position),
    };
    keep.into_iter().map(reference).collect()
}

/// A packed file, on disk or in memory.
#[pyclass(frozen, name = "Packed", module = "lodgepole._native")]
pub struct PyPacked(Packed);

#[pymethods]
impl PyPacked {
    #[new]
    fn new(contents: &[u8]) -> PyResult<Self> {
        Packed::from_bytes(contents.to_vec()).map(Self).map_err(Raise::raise)
    }

    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        work::inline(py, || Packed::open(&path).map(Self).map_err(Raise::raise))
    }

    /// Packs files into a temporary one.
    #[staticmethod]
    fn from_path(file: PyFile, skip: Vec<String>, keep: Vec<Keep>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, params) = (params.py(), value::params(params)?);
        let (path, options) = (file.path, ReadOptions { skip, ..file.options });
        work::interruptible(py, &options.interrupt.clone(), || {
            let write = |file: &mut File| lodgepole::pack_path(&path, options, &references(keep), &params, file);
            lodgepole::in_temporary_file(write).map(Self).map_err(Raise::raise)
        })
    }

    /// Packs columns into memory.
    #[staticmethod]
    fn from_columns(columns: Vec<PyColumn>, keep: Vec<Keep>, params: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (py, params, table, interrupt) =
            (params.py(), value::params(params)?, table(columns)?, Interrupt::default());
        work::interruptible(py, &interrupt, || {
            let mut bytes = Vec::new();
            lodgepole::pack_table(&table, &references(keep), &params, &interrupt, &mut bytes).map_err(Raise::raise)?;
            bytes.shrink_to_fit();
            Packed::from_bytes(bytes).map(Self).map_err(Raise::raise)
        })
    }

    #[getter]
    fn max_bin(&self) -> usize {
        self.0.max_bin()
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.0.rows()
    }

    /// Checks every byte, and gives the columns.
    fn columns(&self, params: &Bound<'_, PyDict>) -> PyResult<Vec<PyColumn>> {
        let options = lodgepole::reading(ReadOptions::default(), &value::params(params)?);
        let unpack = || lodgepole::unpack(&self.0, &options).map_err(Raise::raise);
        Ok(wrap(work::interruptible(params.py(), &options.interrupt, unpack)?.columns()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        work::inline(py, || self.0.save(&path).map_err(Raise::raise))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.0.bytes() as usize, |mut bytes| self.0.write(&mut bytes).map_err(Raise::raise))
    }
}

/// The given rows of some columns, with no copy of the cells.
#[pyfunction]
pub fn take_rows(columns: Vec<PyColumn>, rows: PyReadonlyArray1<'_, usize>) -> PyResult<Vec<PyColumn>> {
    let (table, rows) = (table(columns)?, rows.as_array());
    if let Some(row) = rows.iter().find(|&&row| row >= table.rows()) {
        return Err(PyIndexError::new_err(format!("row {row} is not one of the table's {}", table.rows())));
    }
    Ok(wrap(table.take(rows.iter().copied().collect()).columns()))
}
