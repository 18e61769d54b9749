//! SciPy's compressed matrices and pandas' sparse columns, read in place.

use std::ptr::NonNull;

use lodgepole_model::{Column, Kind, Position, SparseError, SparseMatrix};
use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::prelude::*;

use crate::column::PyColumn;
use crate::error::DataError;
use crate::work;

/// The memory of a contiguous array, which this keeps alive.
struct Positions<P> {
    slice: NonNull<[P]>,
    _array: Py<PyArray1<P>>,
}

// SAFETY: the memory is only read, and the caller must not write to an array during a call that reads it.
unsafe impl<P: Sync> Send for Positions<P> {}
// SAFETY: as for `Send`.
unsafe impl<P: Sync> Sync for Positions<P> {}

impl<P: Element> Positions<P> {
    fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let array = array.cast::<PyArray1<P>>()?;
        // SAFETY: as for `Send`.
        Ok(Self { slice: unsafe { array.as_slice() }?.into(), _array: array.clone().unbind() })
    }
}

impl<P> AsRef<[P]> for Positions<P> {
    fn as_ref(&self) -> &[P] {
        // SAFETY: the array is alive, and NumPy refuses to resize one that has other references.
        unsafe { self.slice.as_ref() }
    }
}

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
    let (py, starts, indices) = (starts.py(), Positions::<P>::new(starts)?, Positions::new(indices)?);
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
