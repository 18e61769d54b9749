//! Results as NumPy arrays.

use lodgepole_model::Predictions;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyArrayMethods};
use pyo3::prelude::*;

use crate::model::Output;

/// Results as an array that takes over their memory.
pub fn shaped<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [usize; 2],
    output: Output,
) -> PyResult<Bound<'_, PyAny>> {
    let values = PyArray1::from_vec(py, values);
    Ok(if output.is_vector(shape[1]) { values.into_any() } else { values.reshape(shape)?.into_any() })
}

/// What [`shaped`] would make of one row's results, in a new array.
pub fn one_row<'py, T: Element>(
    py: Python<'py>,
    values: impl ExactSizeIterator<Item = T>,
    output: Output,
) -> Bound<'py, PyAny> {
    let shape = [1, values.len()];
    let array = PyArrayDyn::<T>::zeros(py, &shape[usize::from(output.is_vector(shape[1]))..], false);
    // SAFETY: nothing else has seen the array yet.
    unsafe { array.as_slice_mut() }.into_iter().flatten().zip(values).for_each(|(cell, value)| *cell = value);
    array.into_any()
}

/// Rows of `width` values as an array that takes over their memory.
pub fn matrix<T: Element>(py: Python<'_>, values: Vec<T>, width: usize) -> PyResult<Bound<'_, PyArray2<T>>> {
    let rows = values.len().checked_div(width).unwrap_or(0);
    PyArray1::from_vec(py, values).reshape([rows, width])
}

/// An array of floats with a row for each row of a table.
pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// Predictions as an array, with no copy.
pub fn predictions(py: Python<'_>, predictions: Predictions) -> PyResult<Matrix<'_>> {
    matrix(py, predictions.values, predictions.width)
}
