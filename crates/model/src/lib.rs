//! What a trained model is, how it is stored, and how it predicts.
//!
//! A model is input columns, then derived features, then boosters whose margins are averaged. This crate and
//! the kernels are all that a service needs in order to predict.

mod bind;
mod binned;
mod cell;
mod dates;
mod dense;
mod derived;
mod file;
mod lazy;
mod levels;
mod link;
pub mod missing;
mod model;
mod nesting;
mod objective;
mod origin;
mod predict;
mod schema;
mod sparse;
mod table;
mod taken;
mod tree;
mod validate;

pub use bind::BindError;
pub use cell::Cell;
pub use dates::{check_zone, find_zone};
pub use dense::DenseMatrix;
pub use derived::{DatePart, Derived, LevelStatistic, LevelTable};
pub use file::FileError;
pub use levels::{is_coarse, level_text};
pub use link::{Link, sigmoid};
pub use lodgepole_kernels::{Backend, Interrupt};
pub use model::{Booster, Curve, Model, Residuals, Value};
pub use objective::Objective;
pub use origin::{Coding, Maker, Origin};
pub use predict::{Leaves, PredictError, PredictOptions, Predictions, Predictor, Row, RowOptions};
pub use schema::{Classes, FeatureId, Input, InputKind, Schema, Target};
pub use sparse::{Position, SparseError, SparseMatrix};
pub use table::{Column, Entries, Hold, Kind, StoredBins, Table, TableError, Values};
pub use tree::{Condition, Missing, Node, Split, Tree};
