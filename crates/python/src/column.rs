//! A column as Python holds it, and the views that Python builds from columns.

use std::sync::Arc;

use lodgepole_model::{Column, Kind, Table, Values};
use pyo3::prelude::*;

use crate::error::Raise;

/// Each row's cell, whether those are booleans, and the levels if they are text.
type Cells<'a> = (Vec<f64>, bool, Option<&'a [String]>);

/// A column, which keeps its source alive.
#[pyclass(frozen, from_py_object, name = "Column", module = "lodgepole._native")]
#[derive(Clone)]
pub struct PyColumn(pub Column<'static>);

#[pymethods]
impl PyColumn {
    /// A column with a row for each of these levels.
    #[staticmethod]
    fn text(levels: Vec<String>) -> Self {
        let positions: Vec<u32> = (0..).take(levels.len()).collect();
        Self(Column::new(Kind::Text(levels.into()), positions))
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// The values, unless they are bins or dates.
    fn cells(&self) -> Option<Cells<'_>> {
        let levels = if let Kind::Text(levels) = &self.0.kind { Some(&levels[..]) } else { None };
        let is_exact = self.0.values.stored_bins().is_none_or(|bins| bins.is_exact());
        (is_exact && !matches!(self.0.kind, Kind::Instant { .. }))
            .then(|| (self.0.to_vec(), self.0.kind == Kind::Boolean, levels))
    }

    /// The same cells under another name.
    fn named(&self, name: Option<String>) -> Self {
        Self(Column { name, ..self.0.clone() })
    }

    /// A categorical column, whose levels are this one's rows. A negative code is missing.
    fn select(&self, codes: Self) -> Self {
        let kind = if self.0.kind == Kind::Number { Kind::Code } else { self.0.kind.clone() };
        let coded = Coded { codes: codes.0.values, table: self.0.to_vec(), levels: Arc::clone(&self.0.values) };
        Self(Column::new(kind, coded))
    }
}

/// The columns inside the wrappers.
pub fn unwrap(columns: Vec<PyColumn>) -> Vec<Column<'static>> {
    columns.into_iter().map(|column| column.0).collect()
}

/// A table of the columns.
pub fn table(columns: Vec<PyColumn>) -> PyResult<Table<'static>> {
    Table::new(unwrap(columns)).map_err(Raise::raise)
}

/// A table's columns, wrapped.
pub fn wrap(columns: &[Column<'static>]) -> Vec<PyColumn> {
    columns.iter().cloned().map(PyColumn).collect()
}

struct Coded {
    codes: Arc<dyn Values>,
    /// Each level's cell.
    table: Vec<f64>,
    levels: Arc<dyn Values>,
}

impl Coded {
    fn look_up(&self, cells: &mut [f64]) {
        // A negative code wraps to a position past any table's end.
        cells.iter_mut().for_each(|cell| *cell = self.table.get(*cell as isize as usize).copied().unwrap_or(f64::NAN));
    }
}

impl Values for Coded {
    fn rows(&self) -> usize {
        self.codes.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.codes.read(start, out);
        self.look_up(out);
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.codes.gather(rows, out);
        self.look_up(out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        let mut code = [0.0];
        self.codes.read(row, &mut code);
        self.levels.integer(usize::try_from(code[0] as isize).ok().filter(|&code| code < self.table.len())?)
    }
}

/// Cells that are missing wherever the mask is not 0.
pub struct Masked {
    pub values: Arc<dyn Values>,
    pub mask: Arc<dyn Values>,
}

impl Masked {
    const STEP: usize = 256;

    /// Hides cells a few at a time, with `flags` reading the mask from an offset into `out`.
    fn hide(out: &mut [f64], flags: impl Fn(usize, &mut [f64])) {
        let mut hidden = [0.0; Self::STEP];
        for (step, cells) in out.chunks_mut(Self::STEP).enumerate() {
            flags(step * Self::STEP, &mut hidden[..cells.len()]);
            cells.iter_mut().zip(&hidden).for_each(|(cell, &flag)| *cell = if flag == 0.0 { *cell } else { f64::NAN });
        }
    }
}

impl Values for Masked {
    fn rows(&self) -> usize {
        self.values.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.values.read(start, out);
        Self::hide(out, |at, flags| self.mask.read(start + at, flags));
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.values.gather(rows, out);
        Self::hide(&mut out[..rows.len()], |at, flags| self.mask.gather(&rows[at..at + flags.len()], flags));
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.values.integer(row)
    }
}
