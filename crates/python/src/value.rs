//! Parameters and labels, to and from Python.

use lodgepole_model::{Classes, Value, level_text};
use lodgepole_train::params::Shape;
use lodgepole_train::{ParamError, Params};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyMapping, PyString};

use crate::error::Raise;

/// No parameter nests deeper, so this only ends the descent into a list that holds itself.
const DEPTH: usize = 4;

/// A label or a column's name as the model spells it.
pub fn label(object: &Bound<'_, PyAny>) -> PyResult<String> {
    Ok(match value(object, 0)? {
        Value::Number(number) => level_text(number, None),
        other => other.to_string(),
    })
}

/// What has no `Value` becomes its text, for the parameter to refuse in its own words.
fn value(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    Ok(if object.is_none() {
        Value::None
    } else if let Ok(text) = object.cast::<PyString>() {
        Value::Text(text.to_str()?.to_owned())
    } else if let Ok(truth) = object.extract::<bool>() {
        Value::Text(truth.to_string())
    } else if let Ok(integer) = object.extract() {
        Value::Integer(integer)
    } else if let (Ok(map), 1..) = (object.cast::<PyMapping>(), depth) {
        let entry = |item: Bound<'_, PyAny>| Ok((label(&item.get_item(0)?)?, value(&item.get_item(1)?, depth - 1)?));
        Value::Map(map.items()?.iter().map(entry).collect::<PyResult<_>>()?)
    } else if let (Ok(items), 1.., false) = (object.try_iter(), depth, object.is_instance_of::<PyBytes>()) {
        Value::List(items.map(|item| value(&item?, depth - 1)).collect::<PyResult<_>>()?)
    } else if let Ok(number) = object.extract() {
        Value::Number(number)
    } else {
        Value::Text(object.repr()?.to_string())
    })
}

/// A value as Python's `None`, `int`, `float`, `str`, `list` or `dict`.
pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::None => Ok(py.None().into_bound(py)),
        Value::Integer(integer) => integer.into_bound_py_any(py),
        Value::Number(number) => number.into_bound_py_any(py),
        Value::Text(text) => text.into_bound_py_any(py),
        Value::List(items) => {
            items.iter().map(|item| to_python(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Map(entries) => Ok(to_dict(py, entries)?.into_any()),
    }
}

/// Named values as a `dict`.
pub fn to_dict<'py>(py: Python<'py>, entries: &[(String, Value)]) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    entries.iter().try_for_each(|(name, item)| dict.set_item(name, to_python(py, item)?))?;
    Ok(dict)
}

/// A list of booleans, integers or strings.
pub fn classes<'py>(py: Python<'py>, classes: &Classes) -> PyResult<Bound<'py, PyAny>> {
    match classes {
        Classes::Boolean => [false, true].into_bound_py_any(py),
        Classes::Integer(labels) => labels.into_bound_py_any(py),
        Classes::Text(labels) => labels.into_bound_py_any(py),
    }
}

/// The settings in a `dict` of keywords.
pub fn params(keywords: &Bound<'_, PyDict>) -> PyResult<Params> {
    let mut params = Params::default();
    for (name, given) in keywords {
        params.set(name.extract()?, &value(&given, DEPTH)?).map_err(Raise::raise)?;
    }
    Ok(params)
}

/// The limit on threads that `n_jobs` stands for, if it is set.
pub fn threads(n_jobs: &Bound<'_, PyAny>) -> PyResult<Option<usize>> {
    if n_jobs.is_none() {
        return Ok(None);
    }
    let mut params = Params::default();
    params.set("n_jobs", &value(n_jobs, DEPTH)?).map_err(Raise::raise)?;
    Ok(Some(params.threads()))
}

/// Fails, with advice, at the first name that is no parameter's.
#[pyfunction]
pub fn check_names(names: Vec<String>) -> PyResult<()> {
    names.iter().try_for_each(|name| match Params::default().set(name, &Value::None) {
        Err(error @ ParamError::Unknown { .. }) => Err(error.raise()),
        _ => Ok(()),
    })
}

/// A shape as its kind and its contents.
fn shape<'py>(py: Python<'py>, of: &Shape) -> PyResult<Bound<'py, PyAny>> {
    match of {
        Shape::Integer => ("integer", py.None()).into_bound_py_any(py),
        Shape::Number => ("number", py.None()).into_bound_py_any(py),
        Shape::Text => ("text", py.None()).into_bound_py_any(py),
        Shape::Words(words) => ("words", words.to_vec()).into_bound_py_any(py),
        Shape::List(item) => ("list", shape(py, item)?).into_bound_py_any(py),
        Shape::Map(item) => ("map", shape(py, item)?).into_bound_py_any(py),
        Shape::Either(all) => {
            ("either", all.iter().map(|each| shape(py, each)).collect::<PyResult<Vec<_>>>()?).into_bound_py_any(py)
        }
    }
}

/// Each parameter's name, shape, default, range and description.
#[pyfunction]
pub fn parameter_specs(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let specs = Params::specs().into_iter().map(|spec| {
        let (shape, default) = (shape(py, &spec.shape)?, to_python(py, &spec.default)?);
        (spec.name, shape, default, spec.range, spec.description).into_bound_py_any(py)
    });
    specs.collect()
}
