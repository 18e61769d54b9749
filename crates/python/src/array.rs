//! NumPy arrays, read in place whatever their type, byte order, alignment and strides.

use std::ptr::NonNull;
use std::sync::Arc;

use half::f16;
use lodgepole_model::{Column, DenseMatrix, Kind, Values};
use numpy::{Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::column::{Masked, PyColumn};
use crate::error::DataTypeError;

/// Where one column's cells are.
struct Lane {
    first: *const u8,
    stride: isize,
    rows: usize,
    /// Keeps the memory alive. NumPy also refuses to resize an array that has other references.
    _array: Py<PyUntypedArray>,
}

// SAFETY: the cells are only read, and every bit pattern is a valid cell. As with NumPy's own functions that
// release the GIL, the caller must not write to an array during a call that reads it.
unsafe impl Send for Lane {}
// SAFETY: as for `Send`.
unsafe impl Sync for Lane {}

/// A lane of cells that are `N` bytes wide. Each type of cell gets its own copy of the loops.
struct Strided<const N: usize, F> {
    lane: Lane,
    convert: F,
    integer: fn([u8; N]) -> Option<i128>,
}

impl<const N: usize, F: Fn([u8; N]) -> f64 + Send + Sync + 'static> Strided<N, F> {
    fn values(lane: Lane, convert: F, integer: fn([u8; N]) -> Option<i128>) -> Arc<dyn Values> {
        Arc::new(Self { lane, convert, integer })
    }

    /// # Safety
    /// `row` must be less than the number of rows.
    #[inline(always)]
    unsafe fn cell(&self, row: usize, stride: isize) -> [u8; N] {
        // SAFETY: NumPy's shape and strides put `N` readable bytes at each row, and bytes need no alignment.
        unsafe { self.lane.first.offset(row as isize * stride).cast::<[u8; N]>().read() }
    }

    #[inline(always)]
    fn fill(&self, start: usize, stride: isize, out: &mut [f64]) {
        assert!(start <= self.lane.rows && out.len() <= self.lane.rows - start);
        for (at, cell) in out.iter_mut().enumerate() {
            // SAFETY: the assertion keeps every row in range.
            *cell = (self.convert)(unsafe { self.cell(start + at, stride) });
        }
    }

    #[inline(always)]
    fn checked(&self, row: usize) -> [u8; N] {
        assert!(row < self.lane.rows);
        // SAFETY: the row was just checked.
        unsafe { self.cell(row, self.lane.stride) }
    }
}

impl<const N: usize, F: Fn([u8; N]) -> f64 + Send + Sync + 'static> Values for Strided<N, F> {
    fn rows(&self) -> usize {
        self.lane.rows
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        // With a constant stride, the loop over contiguous cells becomes a vector one.
        if self.lane.stride == N as isize {
            self.fill(start, N as isize, out);
        } else {
            self.fill(start, self.lane.stride, out);
        }
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        out.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = (self.convert)(self.checked(row)));
    }

    fn integer(&self, row: usize) -> Option<i128> {
        (self.integer)(self.checked(row))
    }
}

/// Seconds from a count of ticks. The least count is NaT.
fn seconds(ticks: i64, ticks_a_second: i64) -> f64 {
    if ticks == i64::MIN {
        return f64::NAN;
    }
    let nanoseconds = ticks.rem_euclid(ticks_a_second) * (1_000_000_000 / ticks_a_second);
    lodgepole_read::seconds(ticks.div_euclid(ticks_a_second), nanoseconds as u32)
}

/// Each column of an array of one or two dimensions.
fn columns(array: &Bound<'_, PyUntypedArray>, ticks_a_second: i64) -> PyResult<Vec<Arc<dyn Values>>> {
    let dtype = array.dtype();
    let unusable = || DataTypeError::new_err(format!("an array of {dtype} with shape {:?} is no table", array.shape()));
    let (rows, stride, count, step) = match (array.shape(), array.strides()) {
        (&[rows], &[stride]) => (rows, stride, 1, 0),
        (&[rows, count], &[stride, step]) => (rows, stride, count, step),
        _ => return Err(unusable()),
    };
    // SAFETY: the pointer is to a live array, and the GIL is held.
    let data = unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.cast::<u8>();
    let big_endian = dtype.is_native_byteorder().unwrap_or(true) == cfg!(target_endian = "big");
    let (kind, width) = (dtype.kind(), dtype.itemsize());

    let column = |position: usize| {
        let first = data.wrapping_offset(position as isize * step);
        let lane = Lane { first, stride, rows, _array: array.clone().unbind() };
        macro_rules! cells {
            ($type:ty, |$cell:ident| $number:expr, $integer:expr) => {
                if big_endian {
                    cells!(<$type>::from_be_bytes => $cell, $number, $integer)
                } else {
                    cells!(<$type>::from_le_bytes => $cell, $number, $integer)
                }
            };
            ($decode:expr => $cell:ident, $number:expr, $integer:expr) => {
                Strided::values(
                    lane,
                    move |bytes| { let $cell = $decode(bytes); $number },
                    |bytes| { let $cell = $decode(bytes); let _ = $cell; $integer },
                )
            };
        }
        Ok(match (kind, width) {
            (b'b', 1) => Strided::values(lane, |[byte]| f64::from(byte != 0), |_| None),
            (b'i', 1) => Strided::values(lane, |[byte]| f64::from(byte as i8), |_| None),
            (b'u', 1) => Strided::values(lane, |[byte]| f64::from(byte), |_| None),
            (b'i', 2) => cells!(i16, |cell| cell.into(), None),
            (b'u', 2) => cells!(u16, |cell| cell.into(), None),
            (b'i', 4) => cells!(i32, |cell| cell.into(), None),
            (b'u', 4) => cells!(u32, |cell| cell.into(), None),
            (b'i', 8) => cells!(i64, |cell| cell as f64, Some(cell.into())),
            (b'u', 8) => cells!(u64, |cell| cell as f64, Some(cell.into())),
            (b'f', 2) => cells!(f16, |cell| cell.into(), None),
            (b'f', 4) => cells!(f32, |cell| cell.into(), None),
            (b'f', 8) => cells!(f64, |cell| cell, None),
            (b'M' | b'm', 8) if ticks_a_second > 0 => cells!(i64, |cell| seconds(cell, ticks_a_second), None),
            _ => return Err(unusable()),
        })
    };
    (0..count).map(column).collect()
}

/// The columns of an array of numbers, booleans, instants or durations. A cell is missing where `mask` is true.
#[pyfunction]
pub fn from_array(
    array: &Bound<'_, PyUntypedArray>,
    mask: Option<&Bound<'_, PyUntypedArray>>,
    ticks_a_second: i64,
    zone: Option<String>,
) -> PyResult<Vec<PyColumn>> {
    let kind = match array.dtype().kind() {
        b'b' => Kind::Boolean,
        b'M' => Kind::Instant { zone },
        _ => Kind::Number,
    };
    let mut all = columns(array, ticks_a_second)?;
    if let Some(mask) = mask {
        let masked = |(values, mask)| Arc::new(Masked { values, mask }) as Arc<dyn Values>;
        all = all.into_iter().zip(columns(mask, 1)?).map(masked).collect();
    }
    Ok(all.into_iter().map(|values| PyColumn(Column { name: None, kind: kind.clone(), values })).collect())
}

/// The memory of an aligned array in row order, which this keeps alive.
pub struct Contiguous<T> {
    slice: NonNull<[T]>,
    _array: Py<PyAny>,
}

// SAFETY: as for `Lane`.
unsafe impl<T: Sync> Send for Contiguous<T> {}
// SAFETY: as for `Lane`.
unsafe impl<T: Sync> Sync for Contiguous<T> {}

impl<T: Element> Contiguous<T> {
    pub fn new(array: &Bound<'_, PyAny>) -> PyResult<Self> {
        let typed = array.cast::<PyArrayDyn<T>>()?;
        if !typed.is_c_contiguous() {
            return Err(DataTypeError::new_err("the array is not in row order"));
        }
        // SAFETY: as for `Lane`.
        Ok(Self { slice: unsafe { typed.as_slice() }?.into(), _array: array.clone().unbind() })
    }
}

impl<T> AsRef<[T]> for Contiguous<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: the array is alive, and NumPy refuses to resize one that has other references.
        unsafe { self.slice.as_ref() }
    }
}

/// A plain array of `float32` or `float64` in row order, if it is one and has so many columns.
pub fn dense(data: &Bound<'_, PyAny>, columns: usize) -> Option<DenseMatrix> {
    data.cast_exact::<PyUntypedArray>().ok().filter(|array| array.ndim() == 2 && array.shape()[1] == columns)?;
    match Contiguous::new(data) {
        Ok(cells) => DenseMatrix::from_f32(columns, cells).ok(),
        Err(_) => DenseMatrix::from_f64(columns, Contiguous::new(data).ok()?).ok(),
    }
}
