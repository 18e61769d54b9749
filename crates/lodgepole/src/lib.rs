#![doc = include_str!("../../../docs/rust.md")]

#[cfg(feature = "cli")]
pub mod cli;
pub mod explain;
#[cfg(feature = "read")]
mod open;
#[cfg(feature = "read")]
mod packing;
#[cfg(feature = "cli")]
pub mod planning;
#[cfg(feature = "cli")]
pub mod report;
#[cfg(feature = "cli")]
mod text;

use std::ops::ControlFlow;

/// Workers and their coordinator, for training on many machines.
#[cfg(feature = "cluster")]
pub use lodgepole_cluster as cluster;
/// Opening XGBoost's and LightGBM's models, and exporting ours.
pub use lodgepole_formats as formats;
/// The parts of a [`Model`], and the errors of using one.
pub use lodgepole_model as model;
pub use lodgepole_model::{
    Cell, Classes, Column, DenseMatrix, Interrupt, Kind, Leaves, Model, PredictOptions, Predictions, Predictor, Row,
    RowOptions, SparseMatrix, Table, Value, Values,
};
/// Packed files, and any of their rows and columns as a table.
#[cfg(feature = "read")]
pub use lodgepole_pack as pack;
#[cfg(feature = "read")]
pub use lodgepole_read::{Batches, ReadError, ReadOptions, column_from_arrow, read, table_from_arrow};
pub use lodgepole_train::{
    CallerError, CrossValidation, CustomMetric, CustomObjective, Evaluation, Event, Examples, Job, Observer,
    ParamError, Params, Roles, Score, Task, TrainError, Trained, cross_validate, evaluate, fit, params,
    predict_interval,
};
pub use lodgepole_train::{Concern, Note, Unlabelled, review};
#[cfg(feature = "read")]
pub use open::{in_temporary_file, is_input, open, open_for_training, reading, unpack};
#[cfg(feature = "read")]
pub use packing::{OpenError, pack_path, pack_table};

/// Trains a model. To follow its progress or end it early, call [`fit`] instead.
pub fn train(job: &Job) -> Result<Trained, TrainError> {
    fit(job, &mut |_| ControlFlow::Continue(()))
}
