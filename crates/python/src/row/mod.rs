//! One row from Python, read cell by cell with no column or table in between.
//!
//! This path only ever succeeds or declines. Whatever it declines, errors included, is then read as a table.

mod cells;
mod frame;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lodgepole_model::{Model, Predictor, RowOptions};
use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use self::cells::{Block, is_cell, set_object};
use self::frame::{Frame, Positions};
use crate::model::Output;
use crate::results::one_row;

/// A row of more trees than this takes long enough to be worth letting other threads run.
const MANY_TREES: usize = 2000;

type Row = lodgepole_model::Row<Arc<Predictor>>;

/// Why a row is left to the general path.
enum Declined {
    Unusual,
    Raised(PyErr),
}

impl From<PyErr> for Declined {
    fn from(error: PyErr) -> Self {
        Self::Raised(error)
    }
}

type Direct<T> = Result<T, Declined>;

fn require(condition: bool) -> Direct<()> {
    if condition { Ok(()) } else { Err(Declined::Unusual) }
}

fn usual<T, E>(result: Result<T, E>) -> Direct<T> {
    result.map_err(|_| Declined::Unusual)
}

/// No Python runs while one of these locks is held, so none can wait for the GIL.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A predictor, and what it keeps from one row to the next.
pub struct Server {
    pub predictor: Arc<Predictor>,
    pub trees: usize,
    /// Each input's name, if all have one.
    names: Option<Vec<Py<PyString>>>,
    /// One for each call that has ever been under way at once.
    idle: Mutex<Vec<Row>>,
    positions: Positions,
}

impl Server {
    pub fn new(py: Python<'_>, predictor: Predictor) -> Self {
        let Model { schema, boosters, .. } = &**predictor.model();
        let names = schema.inputs.iter().map(|input| Some(PyString::new(py, input.name.as_ref()?).unbind())).collect();
        let trees = boosters.iter().map(|booster| booster.trees.len()).sum();
        Self { predictor: Arc::new(predictor), trees, names, idle: Mutex::default(), positions: Positions::default() }
    }

    /// The results for an array, a dict or a pandas frame of one plain row.
    pub fn compute<'py>(
        &self,
        output: Output,
        data: &Bound<'py, PyAny>,
        rounds: Option<usize>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let results = if let Ok(array) = data.cast_exact::<PyUntypedArray>() {
            let is_row = array.shape() == [1, self.predictor.model().schema.inputs.len()];
            require(is_row).and_then(|()| self.with_row(data.py(), output, rounds, |row| self.load_array(array, row)))
        } else if let Ok(dict) = data.cast_exact::<PyDict>() {
            self.with_row(data.py(), output, rounds, |row| self.load_dict(dict, row))
        } else {
            let frame = Frame::of_one_row(data);
            frame.and_then(|frame| self.with_row(data.py(), output, rounds, |row| self.load_frame(&frame, row)))
        };
        match results {
            // Ctrl-C and the like must not be lost.
            Err(Declined::Raised(error)) if !error.is_instance_of::<pyo3::exceptions::PyException>(data.py()) => {
                Err(error)
            }
            results => Ok(results.ok()),
        }
    }

    fn with_row<'py>(
        &self,
        py: Python<'py>,
        output: Output,
        rounds: Option<usize>,
        load: impl FnOnce(&mut Row) -> Direct<()>,
    ) -> Direct<Bound<'py, PyAny>> {
        let idle = lock(&self.idle).pop();
        let mut row = idle.unwrap_or_else(|| Row::new(Arc::clone(&self.predictor)));
        let results = load(&mut row).and_then(|()| self.results(py, output, rounds, &mut row));
        lock(&self.idle).push(row);
        results
    }

    fn results<'py>(
        &self,
        py: Python<'py>,
        output: Output,
        rounds: Option<usize>,
        row: &mut Row,
    ) -> Direct<Bound<'py, PyAny>> {
        let options = RowOptions { rounds, ..RowOptions::default() };
        let values = match output {
            Output::Leaves => return Ok(one_row(py, self.walk(py, || row.leaves(rounds)).iter().copied(), output)),
            Output::Margins => usual(self.walk(py, || row.margins(options)))?,
            Output::Predictions | Output::Labels => usual(self.walk(py, || row.predict(options)))?,
        };
        Ok(match output {
            Output::Labels => one_row(py, self.predictor.row_labels(values), output),
            _ => one_row(py, values.iter().copied(), output),
        })
    }

    fn walk<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> T + Send) -> T {
        if self.trees > MANY_TREES { py.detach(work) } else { work() }
    }

    fn load_array(&self, array: &Bound<'_, PyUntypedArray>, row: &mut Row) -> Direct<()> {
        Block::new(array.clone().into_any(), 1)?.set_all(row, self.predictor.inputs(), |input| input)
    }

    /// What a named column means to an imported model with categories depends on the column's type, not on its cell.
    fn reads_named_cells(&self) -> Direct<()> {
        require(self.predictor.model().schema.origin.as_ref().is_none_or(|origin| origin.codings.is_empty()))
    }

    /// Each value is a cell or a list of one. Every input must be there, but only those that matter are read.
    fn load_dict(&self, dict: &Bound<'_, PyDict>, row: &mut Row) -> Direct<()> {
        self.reads_named_cells()?;
        let mut used = self.predictor.inputs().iter().peekable();
        for (input, name) in self.names.as_ref().ok_or(Declined::Unusual)?.iter().enumerate() {
            let mut value = dict.get_item(name)?.ok_or(Declined::Unusual)?;
            if let Ok(list) = value.cast_exact::<PyList>() {
                require(list.len() == 1)?;
                value = list.get_item(0)?;
            }
            match used.next_if_eq(&&input) {
                Some(_) => set_object(row, input, &value)?,
                None => require(is_cell(&value)?)?,
            }
        }
        Ok(())
    }

    fn load_frame(&self, frame: &Frame<'_>, row: &mut Row) -> Direct<()> {
        self.reads_named_cells()?;
        let schema = &self.predictor.model().schema;
        require(schema.origin.is_none() || frame.has_only_arrays())?;
        frame.load(&self.positions.of(frame, schema)?.positions, self.predictor.inputs(), row)
    }
}
