//! Python's objects and the items of arrays, as cells.

use lodgepole_model::Cell;
use numpy::{Element, PyArray2, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyString};

use super::{Declined, Direct, Row, require, usual};
use crate::column::PyColumn;

/// The cell of `None`, a `float`, an `int`, a `bool` or a `str`.
fn builtin<'a>(value: &'a Bound<'_, PyAny>) -> Option<Cell<'a>> {
    if let Ok(number) = value.cast_exact::<PyFloat>() {
        Some(Cell::Number(number.value()))
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str().ok().map(Cell::Text)
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>().ok().map(|integer| Cell::Integer(integer.into()))
    } else {
        value.is_none().then_some(Cell::Missing)
    }
}

/// What the package makes of any other object: a builtin, a column of one row, or `NotImplemented`.
fn simplified<'py>(value: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    static SIMPLIFY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    SIMPLIFY.import(value.py(), "lodgepole._columns", "simplified")?.call1((value,))
}

/// Whether an object is one cell, and not a column of them.
pub(super) fn is_cell(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(builtin(value).is_some() || !simplified(value)?.is(value.py().NotImplemented()))
}

pub(super) fn set_object(row: &mut Row, input: usize, value: &Bound<'_, PyAny>) -> Direct<()> {
    if let Some(cell) = builtin(value) {
        return usual(row.set(input, cell));
    }
    let simple = simplified(value)?;
    usual(match builtin(&simple) {
        Some(cell) => row.set(input, cell),
        None => row.set_from(input, &usual(simple.cast::<PyColumn>())?.get().0),
    })
}

/// The items along one axis of an array of two dimensions, whose other axis has the length 1.
pub(super) struct Items<'py, T> {
    first: *const T,
    stride: isize,
    count: usize,
    _array: Bound<'py, PyArray2<T>>,
}

impl<'py, T: Element + Copy> Items<'py, T> {
    fn new(array: &Bound<'py, PyUntypedArray>, axis: usize) -> Option<Self> {
        let array = array.cast::<PyArray2<T>>().ok().filter(|array| array.shape()[1 - axis] == 1)?;
        let (stride, count) = (array.strides()[axis], array.shape()[axis]);
        Some(Self { first: array.data(), stride, count, _array: array.clone() })
    }

    #[inline(always)]
    fn get(&self, at: usize) -> T {
        assert!(at < self.count);
        // SAFETY: the array is alive, its shape and strides put an item there, and the read needs no alignment.
        unsafe { self.first.byte_offset(at as isize * self.stride).read_unaligned() }
    }
}

/// One row's cells of some columns that have the same type.
pub(super) enum Block<'py> {
    Singles(Items<'py, f32>),
    Doubles(Items<'py, f64>),
    Integers(Items<'py, i64>),
    /// Anything else with two dimensions, and the axis along which its columns lie.
    Objects(Bound<'py, PyAny>, usize),
    /// One column, such as a categorical.
    Column(Bound<'py, PyAny>),
}

impl<'py> Block<'py> {
    /// The cells in a NumPy or pandas array whose columns lie along `axis`.
    pub fn new(values: Bound<'py, PyAny>, axis: usize) -> Direct<Self> {
        let py = values.py();
        let Ok(array) = values.cast_exact::<PyUntypedArray>() else {
            let is_flat = values.getattr(intern!(py, "ndim"))?.extract::<usize>()? == 1;
            return Ok(if is_flat { Self::Column(values) } else { Self::Objects(values, axis) });
        };
        let dtype = array.dtype();
        require(array.ndim() == 2)?;
        let block = match (dtype.kind(), dtype.itemsize()) {
            (b'f', 4) => Items::new(array, axis).map(Self::Singles),
            (b'f', 8) => Items::new(array, axis).map(Self::Doubles),
            (b'i', 8) => Items::new(array, axis).map(Self::Integers),
            (b'b' | b'i' | b'u' | b'f', ..8) => {
                return Self::new(values.call_method1(intern!(py, "astype"), (numpy::dtype::<f64>(py),))?, axis);
            }
            (b'O' | b'U' | b'u', _) => Some(Self::Objects(values, axis)),
            _ => None,
        };
        block.ok_or(Declined::Unusual)
    }

    /// Sets an input to the cell of one of these columns.
    #[inline]
    pub fn set(&self, row: &mut Row, input: usize, at: usize) -> Direct<()> {
        match self {
            Self::Singles(items) => usual(row.set(input, Cell::Number(items.get(at).into()))),
            Self::Doubles(items) => usual(row.set(input, Cell::Number(items.get(at)))),
            Self::Integers(items) => usual(row.set(input, Cell::Integer(items.get(at).into()))),
            Self::Objects(values, 0) => set_object(row, input, &values.get_item((at, 0))?),
            Self::Objects(values, _) => set_object(row, input, &values.get_item((0, at))?),
            Self::Column(values) => set_object(row, input, &values.get_item(0)?),
        }
    }

    /// Sets each of the inputs that matter to the cell of the column at `column(input)`.
    #[inline]
    pub fn set_all(&self, row: &mut Row, inputs: &[usize], column: impl Fn(usize) -> usize) -> Direct<()> {
        match self {
            Self::Singles(items) => usual(row.set_numbers(|input| items.get(column(input)).into())),
            Self::Doubles(items) => usual(row.set_numbers(|input| items.get(column(input)))),
            _ => inputs.iter().try_for_each(|&input| self.set(row, input, column(input))),
        }
    }
}
