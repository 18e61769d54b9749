//! SciPy's compressed matrices and pandas' sparse columns, read in place.

use lodgepole_model::{Column, Kind, Position, SparseError, SparseMatrix};
use numpy::{Element, PyArray1};
use pyo3::prelude::*;

use crate::array::Contiguous;
use crate::column::PyColumn;
use crate::error::DataError;
use crate::work;

/// A sparse matrix, which keeps its arrays alive.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Sparse {
    pub matrix: SparseMatrix,
    kind: Kind,
}

fn compressed<P: Position + Element>(
    by_rows: bool,
    across: usize,
    [starts, indices]: [&Bound<'_, PyAny>; 2],
    cells: Column<'static>,
) -> PyResult<Result<SparseMatrix, SparseError>> {
    let (py, starts, indices) = (starts.py(), Contiguous::<P>::new(starts)?, Contiguous::new(indices)?);
    let make = if by_rows { SparseMatrix::from_rows } else { SparseMatrix::from_columns };
    work::inline(py, || Ok(make(across, starts, indices, cells.values)))
}

#[pymethods]
impl Sparse {
    /// Compressed lines that have `across` cells each, or None if their indices must be sorted and summed first.
    /// The offsets and indices are both `int32` or both `int64`.
    #[staticmethod]
    fn compressed(
        by_rows: bool,
        across: usize,
        starts: &Bound<'_, PyAny>,
        indices: &Bound<'_, PyAny>,
        cells: PyColumn,
        fill: f64,
    ) -> PyResult<Option<Self>> {
        let kind = cells.0.kind.clone();
        let make = if indices.is_instance_of::<PyArray1<i32>>() { compressed::<i32> } else { compressed::<i64> };
        match make(by_rows, across, [starts, indices], cells.0)? {
            Ok(matrix) => Ok(Some(Self { matrix: matrix.with_fill(fill), kind })),
            Err(SparseError::Repeated { .. } | SparseError::Unsorted(_)) => Ok(None),
            Err(error) => Err(DataError::new_err(error.to_string())),
        }
    }

    fn columns(&self, py: Python<'_>) -> PyResult<Vec<PyColumn>> {
        let typed = |column| PyColumn(Column { kind: self.kind.clone(), ..column });
        work::inline(py, || Ok(self.matrix.columns().into_iter().map(typed).collect()))
    }
}
