//! Errors as Python's exceptions. Those of one feature, such as workers or exports, are mapped in its own module.

use std::any::Any;
use std::fmt::Display;
use std::io;

use lodgepole_model::{FileError, PredictError, TableError};
use lodgepole_read::ReadError;
use lodgepole_train::{ParamError, TrainError};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::{PyErr, import_exception};

import_exception!(lodgepole._errors, LodgepoleError);
import_exception!(lodgepole._errors, ParameterError);
import_exception!(lodgepole._errors, DataError);
import_exception!(lodgepole._errors, DataTypeError);
import_exception!(lodgepole._errors, ModelFileError);

/// An error that can become an exception. The orphan rule forbids saying so with `From`.
pub trait Raise: Display {
    /// The exception for this kind of error, with a message that may be that of an error around it.
    fn exception(self, message: String) -> PyErr;

    /// The exception, with this error's own message.
    fn raise(self) -> PyErr
    where
        Self: Sized,
    {
        let message = self.to_string();
        self.exception(message)
    }
}

impl Raise for io::Error {
    fn exception(self, message: String) -> PyErr {
        Self::new(self.kind(), message).into()
    }
}

impl Raise for ParamError {
    fn exception(self, message: String) -> PyErr {
        ParameterError::new_err(message)
    }
}

impl Raise for TableError {
    fn exception(self, message: String) -> PyErr {
        DataError::new_err(message)
    }
}

impl Raise for FileError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Io { source, .. } => source.exception(message),
            _ => ModelFileError::new_err(message),
        }
    }
}

impl Raise for ReadError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::File { cause, .. } => cause.exception(message),
            Self::Io(error) => error.exception(message),
            Self::Interrupted(_) => PyKeyboardInterrupt::new_err(()),
            Self::Type { .. } => DataTypeError::new_err(message),
            // The reader's messages name the command line's flags.
            _ if message.contains(" --") => DataError::new_err(format!(
                "{message} (in Python, reading flags are arguments of lodgepole.File, and others are those of train)"
            )),
            _ => DataError::new_err(message),
        }
    }
}

impl Raise for PredictError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Model(error) => error.exception(message),
            Self::Backend(_) => ParameterError::new_err(message),
            Self::Interrupted(_) => PyKeyboardInterrupt::new_err(()),
            _ => DataError::new_err(message),
        }
    }
}

impl Raise for TrainError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Param(_) | Self::Backend(_) | Self::Diverged(_) => ParameterError::new_err(message),
            Self::Predict(error) => error.exception(message),
            Self::Interrupted(_) => PyKeyboardInterrupt::new_err(()),
            Self::Caller(error) => error.downcast().map_or_else(|_| LodgepoleError::new_err(message), |error| *error),
            Self::Group(_) => LodgepoleError::new_err(message),
            _ => DataError::new_err(message),
        }
    }
}

/// A panic as an ordinary exception. PyO3's own is a `BaseException`, which would pass a service's handlers.
pub fn from_panic(payload: Box<dyn Any + Send>) -> PyErr {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    LodgepoleError::new_err(format!("a fault in Lodgepole, which is worth reporting: {}", text.unwrap_or("a panic")))
}
