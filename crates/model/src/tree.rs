//! One decision tree.

use serde::{Deserialize, Serialize};

use crate::FeatureId;

/// Which rows a split sends left, of those that are not missing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Condition {
    /// Values that are at most this. It may be infinite, but not NaN.
    AtMost(f64),
    /// These levels of a category, as ascending positions.
    OneOf(Vec<u32>),
}

/// Where a split sends missing values and unknown levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missing {
    /// To the left child.
    Left,
    /// To the right child.
    Right,
    /// To the left child, and zeros with them, as some other libraries' models do.
    LeftWithZero,
    /// To the right child, and zeros with them.
    RightWithZero,
}

impl Missing {
    /// Whether zeros go where missing values do.
    pub fn takes_zero(self) -> bool {
        matches!(self, Self::LeftWithZero | Self::RightWithZero)
    }
}

/// The question that an inner node asks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    /// The feature that is tested.
    pub feature: FeatureId,
    /// The test.
    pub condition: Condition,
    /// The rule for missing values.
    pub missing: Missing,
    /// The left child's position, which is after its parent's. The right child is the next node.
    pub left: u32,
    /// G²/(H + λ) of the children, less that of the node: twice the estimated fall in training loss.
    pub gain: f64,
}

impl Split {
    /// Whether a row with this value of the feature goes left.
    pub fn goes_left(&self, value: f64) -> bool {
        let zero_is_missing = self.missing.takes_zero();
        if value.is_nan() || (zero_is_missing && value == 0.0) {
            return matches!(self.missing, Missing::Left | Missing::LeftWithZero);
        }
        match &self.condition {
            Condition::AtMost(threshold) => value <= *threshold,
            Condition::OneOf(levels) => levels.binary_search(&(value as u32)).is_ok(),
        }
    }
}

/// A leaf or an inner node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The question, unless this is a leaf.
    pub split: Option<Split>,
    /// What a leaf adds to the margin. An inner node has the mean of its leaves, weighted by their cover.
    pub value: f64,
    /// The training rows that reached the node.
    pub rows: u64,
    /// The sum of their hessians.
    pub hessian: f64,
}

impl Node {
    /// How much of the training data reached the node: its rows, or its hessian in a model that counted no rows, as
    /// XGBoost's do not.
    pub fn cover(&self) -> f64 {
        if self.rows > 0 { self.rows as f64 } else { self.hessian.max(0.0) }
    }
}

/// A tree, with its root first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    /// The nodes, in the order in which they were grown.
    pub nodes: Vec<Node>,
}

impl Tree {
    /// The inner nodes' questions.
    pub fn splits(&self) -> impl Iterator<Item = &Split> {
        self.nodes.iter().filter_map(|node| node.split.as_ref())
    }

    /// The position of the leaf that a row reaches, given its value of each feature.
    pub fn leaf(&self, value: impl Fn(FeatureId) -> f64) -> usize {
        let mut at = 0;
        while let Some(split) = &self.nodes[at].split {
            at = split.left as usize + usize::from(!split.goes_left(value(split.feature)));
        }
        at
    }
}
