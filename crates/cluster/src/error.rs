//! Why a job on many machines can fail.

use std::convert::Infallible;
use std::io;
use std::path::PathBuf;

use lodgepole_data::Halt;
use lodgepole_group::GroupError;
use lodgepole_model::TableError;
use lodgepole_read::ReadError;
use lodgepole_train::TrainError;

use crate::net::SecretError;
use crate::{CheckpointError, Loss};

/// Why a worker could not start, or a job could not end with a model.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the fields are named in the messages")]
pub enum ClusterError {
    /// A parameter or an option is wrong, whatever the rows are.
    #[error("{0}")]
    Parameter(String),
    /// The rows cannot be learned from. The message is the one that a single machine gives.
    #[error("{0}")]
    Input(String),
    /// The secret cannot be used.
    #[error(transparent)]
    Secret(#[from] SecretError),
    /// A worker cannot have its address.
    #[error("cannot listen on {address} ({source}): give HOST:PORT with an address of this machine and a free port")]
    Listen { address: String, source: io::Error },
    /// A worker cannot be talked to, or can be no longer.
    #[error("worker {address} {loss}")]
    Worker { address: String, loss: Loss },
    /// A worker gave up. `peer` is the one that it lost, if that is why.
    #[error("worker {address} failed: {message}")]
    Failed { address: String, message: String, peer: Option<String> },
    /// A checkpoint cannot be written or is of another job, or rows that were loaded again have changed.
    #[error("{0}")]
    Checkpoint(String),
    /// The job cannot go on, and its finished rounds are kept.
    #[error(
        "{cause}; the rounds up to {round} are kept: to go on from them, run the same job with {} as its checkpoint",
        directory.display()
    )]
    Abandoned { cause: Box<ClusterError>, directory: PathBuf, round: u64 },
    /// This process could not do its part.
    #[error("{0}")]
    Local(String),
    /// The job was asked to stop.
    #[error("interrupted")]
    Interrupted,
}

pub(crate) type Result<T> = std::result::Result<T, ClusterError>;

impl From<TrainError> for ClusterError {
    fn from(error: TrainError) -> Self {
        match error {
            TrainError::Param(_) | TrainError::Diverged(_) => Self::Parameter(error.to_string()),
            TrainError::Interrupted(_) | TrainError::Group(GroupError::Cancelled) => Self::Interrupted,
            TrainError::Group(_) | TrainError::Backend(_) => Self::Local(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}

impl From<CheckpointError> for ClusterError {
    fn from(error: CheckpointError) -> Self {
        if let CheckpointError::Train(error) = error { error.into() } else { Self::Checkpoint(error.to_string()) }
    }
}

macro_rules! as_training_does {
    ($($error:ty),+) => {$(
        impl From<$error> for ClusterError {
            fn from(error: $error) -> Self {
                TrainError::from(error).into()
            }
        }
    )+};
}

as_training_does!(GroupError, Halt, TableError, lodgepole_train::ParamError, lodgepole_kernels::Interrupted);

impl From<ReadError> for ClusterError {
    fn from(error: ReadError) -> Self {
        if matches!(error, ReadError::Interrupted(_)) { Self::Interrupted } else { Self::Input(error.to_string()) }
    }
}

impl From<postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>> for ClusterError {
    fn from(error: postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>) -> Self {
        Self::Local(format!("a message is malformed ({error:?})"))
    }
}

impl From<postcard::SerializerError<Infallible, Infallible>> for ClusterError {
    fn from(error: postcard::SerializerError<Infallible, Infallible>) -> Self {
        Self::Local(format!("a message cannot be encoded ({error:?})"))
    }
}

impl From<io::Error> for ClusterError {
    fn from(error: io::Error) -> Self {
        Self::Local(error.to_string())
    }
}
