//! What a model is, in words. `inspect` says the same things on a terminal.

use serde::Serialize;

use super::axis::Unit;
use super::chart::colour;
use crate::explain::{derived_features, split_counts};
use crate::model::{Booster, InputKind, Objective};
use crate::text::{count, grouped, some_of};
use crate::{Model, Task, Value};

/// A table longer than this would be scrolled past, not read.
const MOST_COLUMNS: usize = 300;

pub fn task(model: &Model) -> &'static str {
    match Task::of(model) {
        Task::Classification => "classification",
        Task::Regression => "regression",
        Task::Ranking => "ranking",
    }
}

pub fn type_name(kind: &InputKind) -> &'static str {
    match kind {
        InputKind::Number => "number",
        InputKind::Category { .. } => "category",
        InputKind::Instant { .. } => "date",
    }
}

/// The type, with a category's size.
pub fn type_and_size(kind: &InputKind) -> String {
    match kind {
        InputKind::Category { levels } => format!("category, {}", count(levels.len(), "level")),
        kind => type_name(kind).into(),
    }
}

pub fn leaves(booster: &Booster) -> usize {
    booster.trees.iter().flat_map(|tree| &tree.nodes).filter(|node| node.split.is_none()).count()
}

/// Positions, from that of the greatest value down.
pub fn descending(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

pub fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The parameters that have values, by name.
pub fn parameters(model: &Model) -> Vec<(String, String)> {
    let shown = |value: &Value| match value {
        // Chosen values have sixteen digits, which JSON gives in full.
        Value::Number(number) => format!("{number:.5e}").parse().map_or(value.clone(), Value::Number).to_string(),
        _ => value.to_string(),
    };
    let set = model.parameters.iter().filter(|(_, value)| *value != Value::None);
    set.map(|(name, value)| (name.clone(), shown(value))).collect()
}

pub fn title(model: &Model) -> String {
    let names: Option<Vec<_>> = model.targets.iter().map(|target| target.name.clone()).collect();
    match (names, Task::of(model)) {
        (Some(names), Task::Ranking) => format!("Ranking by {}", some_of(&names)),
        (Some(names), _) => format!("Predicting {}", some_of(&names)),
        (None, _) => format!("A {} model", task(model)),
    }
}

/// What goes up when a margin does.
pub fn outcome(model: &Model) -> String {
    match (model.classes(), model.outputs(), Task::of(model)) {
        (Some(classes), 1, _) => format!("the probability of “{}”", classes.names()[1]),
        (Some(_), ..) => "the probability".into(),
        (.., Task::Ranking) => "the score".into(),
        _ => "the prediction".into(),
    }
}

/// What a margin is measured in.
pub fn margin_unit(model: &Model) -> &'static str {
    match Task::of(model) {
        Task::Classification => "log odds",
        Task::Ranking => "points of score",
        Task::Regression if model.objective.has_log_link() => "the logarithm of the prediction",
        Task::Regression => "the target's own units",
    }
}

/// The first things to say.
#[derive(Serialize)]
pub struct Overview {
    purpose: String,
    /// The columns that matter most.
    leaders: Vec<String>,
    facts: Vec<String>,
}

impl Overview {
    pub fn new(model: &Model, importance: &[f64]) -> Self {
        let names = model.feature_names();
        let leaders = descending(importance).into_iter().take(3).filter(|&at| importance[at] > 0.0);
        let trees = model.boosters.iter().map(|booster| booster.trees.len()).sum();
        let mut facts =
            vec![capitalised(task(model)), format!("Objective: {}", model.objective.name()), count(trees, "tree")];
        facts.extend(model.offset_column.as_ref().map(|name| format!("Offset by {name}")));
        Self {
            purpose: format!("From {}, this model {}.", count(names.len(), "column"), purpose(model)),
            leaders: leaders.filter(|_| names.len() > 3).map(|at| names[at].clone()).collect(),
            facts,
        }
    }
}

fn purpose(model: &Model) -> String {
    let target = &model.targets[0];
    let name = target.name.as_ref().map_or("the target".into(), |name| format!("“{name}”"));
    match (&target.classes, &model.objective, model.targets.len()) {
        (_, Objective::LambdaRank, _) => "puts the rows of each query in order, the most relevant first".into(),
        (Some(_), _, targets @ 2..) => format!("gives the probability of each of {targets} labels"),
        (None, _, targets @ 2..) => format!("estimates {targets} numbers"),
        (Some(classes), ..) => match (target.threshold, &classes.names()[..]) {
            (Some(threshold), _) => format!("gives the probability that {name} is above {threshold}"),
            (_, [no, yes]) => format!("gives the probability that {name} is “{yes}” rather than “{no}”"),
            (_, names) => format!("gives the probability of each of {} classes: {}", names.len(), some_of(names)),
        },
        (None, Objective::Quantile(levels), _) => {
            let levels: Vec<_> = levels.iter().map(f64::to_string).collect();
            format!("estimates these quantiles of {name}: {}", some_of(&levels))
        }
        (None, Objective::AbsoluteError, _) => format!("estimates the median of {name}"),
        (None, ..) => format!("estimates {name}"),
    }
}

#[derive(Serialize)]
struct Column {
    name: String,
    kind: String,
    /// A category's first levels, or a date's zone.
    detail: String,
    derived: String,
    gain: String,
    splits: String,
}

/// The columns as they were understood, the most important first.
#[derive(Serialize)]
pub struct Columns {
    shown: Vec<Column>,
    left_out: usize,
}

pub fn columns(model: &Model) -> Columns {
    let (names, importance, splits) = (model.feature_names(), model.importance(), split_counts(model));
    let mut uses = vec![Vec::new(); names.len()];
    for feature in derived_features(model) {
        for &column in &feature.columns {
            let partner = feature.columns.iter().find(|&&other| other != column);
            let words = partner.map_or(feature.kind.into(), |&other| format!("paired with {}", names[other]));
            if !uses[column].contains(&words) {
                uses[column].push(words);
            }
        }
    }
    let column = |at: usize| Column {
        name: names[at].clone(),
        kind: type_and_size(&model.schema.inputs[at].kind),
        detail: match &model.schema.inputs[at].kind {
            InputKind::Instant { zone } => zone.clone().unwrap_or_default(),
            kind => some_of(kind.levels()),
        },
        derived: some_of(&uses[at]),
        gain: format!("{:.1}%", 100.0 * importance[at]),
        splits: grouped(splits[at].ceil() as u64),
    };
    let shown = descending(&importance).into_iter().take(MOST_COLUMNS).map(column).collect();
    Columns { shown, left_out: names.len().saturating_sub(MOST_COLUMNS) }
}

/// Each booster's colour, if it has a curve, and then its weight, rounds and leaves.
pub fn boosters(model: &Model) -> Vec<(Option<String>, [String; 3])> {
    let row = |(at, booster): (usize, &Booster)| {
        let [rounds, leaves] = [booster.rounds(), leaves(booster)].map(|number| grouped(number as u64));
        let has_curve = booster.curves.iter().any(|curve| !curve.values.is_empty());
        (has_curve.then(|| colour(at)), [Unit::Share.show(booster.weight), rounds, leaves])
    };
    model.boosters.iter().enumerate().map(row).collect()
}
