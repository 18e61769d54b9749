//! The columns that a model takes and the target that it predicts, as logical types.

use serde::{Deserialize, Serialize};

use crate::Origin;

/// A feature's position: the input columns come first, then the derived features.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FeatureId(pub u32);

impl FeatureId {
    /// The position, for indexing.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The logical type of an input column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputKind {
    /// Numbers or booleans.
    Number,
    /// Categories. A cell's value is its level's position; an unknown level is missing.
    Category {
        /// The levels seen in training, in byte order.
        levels: Vec<String>,
    },
    /// Dates and times, as seconds since 1970 began in UTC.
    Instant {
        /// The zone in which the date's parts are read; UTC if there is none.
        zone: Option<String>,
    },
}

impl InputKind {
    /// A category's levels. Other kinds have none.
    pub fn levels(&self) -> &[String] {
        match self {
            Self::Category { levels } => levels,
            _ => &[],
        }
    }
}

/// A column that the model takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    /// The name, if the training table had one.
    pub name: Option<String>,
    /// The logical type.
    pub kind: InputKind,
}

/// The columns that a model takes, in the training table's order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// One for each column.
    pub inputs: Vec<Input>,
    /// The rules of the library that trained the model, if it was imported. The model file keeps them last.
    #[serde(skip)]
    pub origin: Option<Origin>,
}

/// A classifier's labels, in the order of its probability columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Classes {
    /// False, then true.
    Boolean,
    /// Whole numbers.
    Integer(Vec<i64>),
    /// Text.
    Text(Vec<String>),
}

impl Classes {
    /// The number of classes.
    pub fn count(&self) -> usize {
        match self {
            Self::Boolean => 2,
            Self::Integer(labels) => labels.len(),
            Self::Text(labels) => labels.len(),
        }
    }

    /// Each class as text.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Boolean => vec!["false".into(), "true".into()],
            Self::Integer(labels) => labels.iter().map(i64::to_string).collect(),
            Self::Text(labels) => labels.clone(),
        }
    }
}

/// A column that the model predicts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    /// The name, if it had one.
    pub name: Option<String>,
    /// The labels, for a classifier.
    pub classes: Option<Classes>,
    /// If set, the target was a number, and its class is whether it is greater than this.
    pub threshold: Option<f64>,
}
