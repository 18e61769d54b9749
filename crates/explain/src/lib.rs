//! Why a model predicts what it does: SHAP values, importance and partial dependence.
//!
//! Every answer is about the user's own columns, whatever features the model derives from them.

mod cover;
mod dependence;
mod error;
mod importance;
mod inputs;
mod names;
mod players;
mod shap;

pub use dependence::{Dependence, DependenceOptions, Grid, dependence, dependence_in_trees};
pub use error::ExplainError;
pub use importance::{Direction, Shuffles, permutation_rises, signed_importance, split_counts};
pub use inputs::{sample, sample_rows};
pub use names::{DerivedFeature, derived_features, find_column, margin_names, prediction_names};
pub use shap::{contributions, contributions_on};
