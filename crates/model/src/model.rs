//! The trained model, as a plain value.

use serde::{Deserialize, Serialize};

use crate::{Derived, Objective, Schema, Target, Tree};

/// A parameter's value, in the shapes that Python, the command line and the model file share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Value {
    None,
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

/// A metric's value after each round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// The rows that were scored: `validation` for the booster's held-out rows, or `eval_0`, `eval_1`, ...
    pub rows: String,
    /// The metric's name.
    pub metric: String,
    /// One for each round that was trained, which may be more than were kept.
    pub values: Vec<f64>,
}

/// One sequence of boosted trees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Booster {
    /// The booster's share of the model's margin. The shares add up to 1.
    pub weight: f64,
    /// Each margin before the first tree.
    pub base: Vec<f64>,
    /// The trees, round by round; a round has one for each margin.
    pub trees: Vec<Tree>,
    /// How training went.
    pub curves: Vec<Curve>,
}

impl Booster {
    /// The number of rounds that were kept.
    pub fn rounds(&self) -> usize {
        self.trees.len() / self.base.len()
    }
}

/// A summary of a regression's errors on rows that it was not trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Residuals {
    /// How many rows were scored.
    pub rows: u64,
    /// Evenly spaced quantiles of the label less the prediction, from the least to the greatest.
    pub quantiles: Vec<f64>,
}

/// A trained model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    /// The columns that it takes.
    pub schema: Schema,
    /// The features that it computes from them.
    pub derived: Vec<Derived>,
    /// The columns that it predicts. If there are several, each has one margin.
    pub targets: Vec<Target>,
    /// The loss that it was trained on.
    pub objective: Objective,
    /// The column of the training table that held offsets. A table to predict must have it too, unless offsets
    /// are given apart.
    pub offset_column: Option<String>,
    /// A margin is the weighted sum of these boosters' margins, plus the row's offset.
    pub boosters: Vec<Booster>,
    /// The learning parameters that were used, whether set or chosen, by name.
    pub parameters: Vec<(String, Value)>,
    /// A summary for each target, if this is a regression that held rows out.
    pub residuals: Vec<Residuals>,
}
