//! Why an explanation can fail.

use lodgepole_kernels::Interrupted;
use lodgepole_model::{BindError, PredictError, TableError};

/// An explanation that cannot be given.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ExplainError {
    #[error(transparent)]
    Predict(#[from] PredictError),
    #[error("the model has no column named {name:?}; its columns begin {known:?}")]
    Name { name: String, known: Vec<String> },
    #[error("the model has no column {position}: its {columns} columns count from 0")]
    Position { position: usize, columns: usize },
    #[error("{0} must be at least {1}")]
    TooFew(&'static str, usize),
    #[error("the table has no rows: give at least one")]
    NoRows,
    #[error("{rows} rows of {width} contributions do not fit in memory: explain fewer rows at a time")]
    TooLarge { rows: usize, width: usize },
}

impl From<BindError> for ExplainError {
    fn from(error: BindError) -> Self {
        Self::Predict(error.into())
    }
}

impl From<TableError> for ExplainError {
    fn from(error: TableError) -> Self {
        BindError::from(error).into()
    }
}

impl From<Interrupted> for ExplainError {
    fn from(error: Interrupted) -> Self {
        Self::Predict(error.into())
    }
}
