//! Why a job can fail.

use lodgepole_data::Halt;
use lodgepole_group::GroupError;
use lodgepole_kernels::{BackendError, Interrupted};
use lodgepole_model::{BindError, PredictError, TableError};

use crate::{CallerError, ParamError};

/// Why training or scoring failed. Each message names the column, row or parameter, and says what to do.
#[derive(Debug, thiserror::Error)]
pub enum TrainError {
    /// A parameter is unknown, out of range, or would have no effect.
    #[error(transparent)]
    Param(#[from] ParamError),
    /// The rows cannot be learned from or scored as they are.
    #[error("{0}")]
    Input(String),
    /// A table lacks a column, or is malformed.
    #[error(transparent)]
    Table(#[from] TableError),
    /// A table does not fit the model's columns.
    #[error(transparent)]
    Bind(#[from] BindError),
    /// A model could not predict.
    #[error(transparent)]
    Predict(#[from] PredictError),
    /// The back end that was asked for is not there.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The other participants could not be reached.
    #[error(transparent)]
    Group(#[from] GroupError),
    /// The job was asked to stop.
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    /// The margins grew without bound.
    #[error("training diverged in round {0}: lower learning_rate, or set max_delta_step")]
    Diverged(u64),
    /// The caller's objective or metric failed.
    #[error("{0}")]
    Caller(CallerError),
}

pub(crate) type Result<T> = std::result::Result<T, TrainError>;

impl From<Halt> for TrainError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Group(error) => error.into(),
            Halt::Interrupted(error) => error.into(),
            Halt::Spill(_) => Self::Input(halt.to_string()),
        }
    }
}

impl TrainError {
    /// Says which rows an error about rows is about.
    pub(crate) fn within(self, rows: &str) -> Self {
        match self {
            Self::Input(_) | Self::Table(_) | Self::Bind(_) => Self::Input(format!("in {rows}, {self}")),
            other => other,
        }
    }
}

/// A parameter that is in range, but makes no sense in this job.
pub(crate) fn unusable(name: &'static str, problem: impl Into<String>) -> TrainError {
    ParamError::Unusable { name, problem: problem.into() }.into()
}
