//! The parts of XGBoost's document that prediction needs, under their own names. It writes settings as text.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::import::Imported;

#[derive(Deserialize)]
pub(super) struct Document {
    pub learner: Learner,
    pub version: [u32; 3],
}

#[derive(Deserialize)]
pub(super) struct Learner {
    #[serde(default)]
    pub attributes: Attributes,
    #[serde(default)]
    pub feature_names: Vec<String>,
    #[serde(default)]
    pub feature_types: Vec<String>,
    pub gradient_booster: Booster,
    pub learner_model_param: Shape,
    pub objective: Loss,
}

#[derive(Default, Deserialize)]
pub(super) struct Attributes {
    pub best_iteration: Option<String>,
    pub scikit_learn: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Shape {
    pub base_score: String,
    pub num_class: String,
    pub num_feature: String,
    pub num_target: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Loss {
    pub name: String,
    #[serde(default)]
    pub tweedie_regression_param: BTreeMap<String, String>,
    #[serde(default)]
    pub quantile_loss_param: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub(super) struct Booster {
    name: String,
    model: Option<Trees>,
    /// The booster that an older `dart` wraps.
    gbtree: Option<Box<Booster>>,
    #[serde(default)]
    weight_drop: Vec<f32>,
}

impl Booster {
    /// The trees and, if some were dropped in training, a weight for each.
    pub fn trees(&self) -> Imported<(&Trees, &[f32])> {
        let model = self.gbtree.as_deref().unwrap_or(self).model.as_ref();
        match (self.name.as_str(), model) {
            ("gbtree", Some(model)) => Ok((model, &model.weight_drop)),
            ("dart", Some(model)) => Ok((model, &self.weight_drop)),
            (name, _) => Err(format!("its booster is {name:?}, which has no trees")),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Trees {
    pub cats: Option<Encodings>,
    pub gbtree_model_param: Forest,
    pub tree_info: Vec<usize>,
    pub trees: Vec<Arrays>,
    weight_drop: Vec<f32>,
}

#[derive(Default, Deserialize)]
pub(super) struct Forest {
    pub num_parallel_tree: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Encodings {
    pub enc: Vec<Encoding>,
}

/// A column's levels: integers, or text as its bytes and the offsets between names.
#[derive(Deserialize)]
pub(super) struct Encoding {
    pub offsets: Option<Vec<usize>>,
    pub values: Vec<i64>,
}

/// One tree, as arrays with an entry for each node. A number that is `None` was NaN.
#[derive(Deserialize)]
pub(super) struct Arrays {
    pub left_children: Vec<i32>,
    pub right_children: Vec<i32>,
    pub split_indices: Vec<u32>,
    pub split_conditions: Vec<Option<f32>>,
    pub default_left: Vec<Flag>,
    pub tree_param: TreeShape,
    pub base_weights: Vec<Option<f32>>,
    pub leaf_weights: Option<Vec<Option<f32>>>,
    #[serde(default)]
    pub loss_changes: Vec<Option<f32>>,
    #[serde(default)]
    pub sum_hessian: Vec<Option<f32>>,
    #[serde(default)]
    pub split_type: Vec<u8>,
    #[serde(default)]
    pub categories: Vec<u32>,
    #[serde(default)]
    pub categories_nodes: Vec<usize>,
    #[serde(default)]
    pub categories_segments: Vec<usize>,
    #[serde(default)]
    pub categories_sizes: Vec<usize>,
}

#[derive(Deserialize)]
pub(super) struct TreeShape {
    pub size_leaf_vector: String,
}

/// Older versions write booleans, and newer ones integers.
#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Flag {
    Integer(u8),
    Boolean(bool),
}

pub(super) fn count(text: &str) -> Imported<usize> {
    text.parse().map_err(|_| format!("it has {text:?} where a count belongs"))
}

/// A setting that is one number, or several in brackets.
pub(super) fn numbers(text: &str) -> Imported<Vec<f32>> {
    let items = text.trim_matches(['[', ']', '(', ')']).split(',');
    items.map(|item| item.trim().parse().map_err(|_| format!("it has {item:?} where a number belongs"))).collect()
}

/// Parses JSON in which, as XGBoost writes it, a number may be `NaN` or `Infinity`.
pub(super) fn parse_json<T: DeserializeOwned>(mut bytes: &[u8]) -> Imported<T> {
    let (mut standard, mut quoted) = (Vec::with_capacity(bytes.len()), false);
    loop {
        let (taken, written): (usize, &[u8]) = match bytes {
            [] => return serde_json::from_slice(&standard).map_err(|error| error.to_string()),
            [b'\\', _, ..] => (2, &bytes[..2]),
            [b'N', b'a', b'N', ..] if !quoted => (3, b"null"),
            // The least power of ten that is infinite in 32 bits.
            [b'I', ..] if !quoted && bytes.starts_with(b"Infinity") => (8, b"1e39"),
            _ => (1, &bytes[..1]),
        };
        quoted ^= bytes[0] == b'"';
        standard.extend_from_slice(written);
        bytes = &bytes[taken..];
    }
}
