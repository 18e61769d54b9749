//! The trained model, as a plain value.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Classes, Derived, Objective, Schema, Split, Target, Tree};

/// A parameter's value, in the shapes that Python, the command line and the model file share.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[allow(missing_docs, reason = "the variants are their types")]
pub enum Value {
    None,
    Integer(i64),
    Number(f64),
    Text(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.pad("none"),
            Self::Integer(integer) => integer.fmt(f),
            // The debug form keeps the point of 1.0, and writes 1e-30 with an exponent.
            Self::Number(number) => fmt::Debug::fmt(number, f),
            Self::Text(text) => f.pad(text),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                f.pad(&format!("[{}]", items.join(", ")))
            }
            Self::Map(entries) => {
                let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}: {value}")).collect();
                f.pad(&format!("{{{}}}", entries.join(", ")))
            }
        }
    }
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
    /// The booster's share of the model's margin. The shares of one job's boosters add up to 1.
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

impl Model {
    /// The most trees that a booster has in its first rounds, or in all.
    pub fn trees_within(&self, rounds: Option<usize>) -> usize {
        let round_size = self.schema.origin.as_ref().map_or(1, |origin| origin.round_size as usize);
        rounds.map_or(usize::MAX, |rounds| rounds.saturating_mul(round_size).saturating_mul(self.outputs()))
    }

    /// How many margins a row has.
    pub fn outputs(&self) -> usize {
        self.boosters.first().map_or(0, |booster| booster.base.len())
    }

    /// The first target's classes, if this is a classifier.
    pub fn classes(&self) -> Option<&Classes> {
        self.targets.first()?.classes.as_ref()
    }

    /// The name of each input column. Those that have none are `x0`, `x1`, ... by position.
    pub fn feature_names(&self) -> Vec<String> {
        let names = self.schema.inputs.iter().map(|input| input.name.clone());
        names.enumerate().map(|(position, name)| name.unwrap_or_else(|| format!("x{position}"))).collect()
    }

    /// How many features there are, inputs and derived together.
    pub fn features(&self) -> usize {
        self.schema.inputs.len() + self.derived.iter().map(Derived::features).sum::<usize>()
    }

    /// The splits of every tree, in the model's order.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.boosters.iter().flat_map(|booster| &booster.trees).flat_map(Tree::splits)
    }

    /// Each input column's share of the splits' gain, or all zeros if there is no gain.
    ///
    /// A derived feature is credited to its column, or by halves to its two.
    pub fn importance(&self) -> Vec<f64> {
        let mut gains = vec![0.0; self.features()];
        for booster in &self.boosters {
            for split in booster.trees.iter().flat_map(Tree::splits) {
                // A split that a constraint or a symmetric tree forced can lose a little.
                gains[split.feature.index()] += booster.weight * split.gain.max(0.0);
            }
        }
        let mut derived_gains = gains.split_off(self.schema.inputs.len()).into_iter();
        for derived in &self.derived {
            let gain = derived_gains.by_ref().take(derived.features()).sum::<f64>() / derived.sources().count() as f64;
            derived.sources().for_each(|source| gains[source.index()] += gain);
        }
        let total: f64 = gains.iter().sum();
        gains.iter().map(|gain| if total > 0.0 { gain / total } else { 0.0 }).collect()
    }
}
