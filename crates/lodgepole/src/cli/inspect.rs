//! `lodgepole inspect`

use std::path::PathBuf;

use serde_json::json;

use super::text::{count, grid, grouped, heading, some_of};
use super::{Result, input, output};
use crate::model::{Booster, DatePart, Derived, InputKind, LevelStatistic, Target};
use crate::{Classes, Model, Task, Value};

/// The characters in the bar of the most important column.
const BAR_WIDTH: f64 = 24.0;

/// Describe a model (its target, columns, trees and parameters) or a packed file's columns
#[derive(clap::Args)]
pub struct Inspect {
    /// The model file, or a packed file
    #[arg(value_name = "MODEL|DATA.lpd")]
    model: PathBuf,
    /// Of a packed file, the column whose bins to list
    #[arg(long, value_name = "COLUMN")]
    column: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(&self) -> Result<()> {
        if self.column.is_some() || crate::pack::is_packed(&self.model) {
            return super::inspect_packed::run(&self.model, self.column.as_deref(), self.json);
        }
        let model = input::load_model(&self.model)?;
        if self.json {
            return output::print_json(&to_json(&model));
        }
        let parts = [summary(&model), columns(&model), derived(&model), boosters(&model), parameters(&model)];
        output::print(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"))
    }
}

fn summary(model: &Model) -> String {
    let mut lines = vec![("task", task(model).to_owned()), ("objective", model.objective.name().to_owned())];
    for target in &model.targets {
        lines.extend(target.name.clone().map(|name| ("target", name)));
        lines.extend(target.threshold.map(|threshold| ("threshold", threshold.to_string())));
        lines.extend(target.classes.as_ref().map(|classes| ("classes", some_of(&classes.names()))));
    }
    lines.extend(model.offset_column.clone().map(|name| ("offset", name)));
    heading("Model") + &grid(lines.into_iter().map(|(label, text)| vec![label.into(), text]), |_| false)
}

fn columns(model: &Model) -> String {
    let (names, importance) = (model.feature_names(), model.importance());
    let mut order: Vec<_> = (0..names.len()).collect();
    order.sort_by(|&a, &b| importance[b].total_cmp(&importance[a]));
    let line = |&at: &usize| {
        let kind = match &model.schema.inputs[at].kind {
            InputKind::Category { levels } => format!("category, {}", count(levels.len(), "level")),
            kind => type_name(kind).into(),
        };
        let bar = "■".repeat((BAR_WIDTH * importance[at] / importance[order[0]]).round() as usize);
        vec![names[at].clone(), kind, format!("{:.1}%", 100.0 * importance[at]), bar]
    };
    heading("Columns, by share of gain") + &grid(order.iter().map(line), |at| at == 2)
}

fn derived(model: &Model) -> String {
    let features = derived_features(model);
    let lines = features.chunk_by(|a, b| a.0 == b.0).map(|same| {
        vec![same[0].0.join(" and "), some_of(&same.iter().map(|(_, kind)| kind.to_string()).collect::<Vec<_>>())]
    });
    if features.is_empty() { String::new() } else { heading("Derived features") + &grid(lines, |_| false) }
}

fn boosters(model: &Model) -> String {
    let header = ["weight", "rounds", "trees", "leaves"].map(String::from).to_vec();
    let lines = model.boosters.iter().map(|booster| {
        let counts = [booster.rounds(), booster.trees.len(), leaves(booster)].map(|number| grouped(number as u64));
        [format!("{:.3}", booster.weight)].into_iter().chain(counts).collect()
    });
    heading("Boosters") + &grid([header].into_iter().chain(lines), |_| true)
}

fn parameters(model: &Model) -> String {
    let shown = |value: &Value| match value {
        // Chosen values have sixteen digits, which JSON gives in full.
        Value::Number(number) => format!("{number:.5e}").parse().map_or(value.clone(), Value::Number).to_string(),
        _ => value.to_string(),
    };
    let set = model.parameters.iter().filter(|(_, value)| *value != Value::None);
    heading("Parameters") + &grid(set.map(|(name, value)| vec![name.clone(), shown(value)]), |_| false)
}

fn to_json(model: &Model) -> serde_json::Value {
    let target = |target: &Target| {
        let classes = target.classes.as_ref().map(classes_json);
        json!({ "name": target.name, "classes": classes, "threshold": target.threshold })
    };
    let inputs = model.schema.inputs.iter().zip(model.feature_names()).zip(model.importance());
    let columns = inputs.map(|((input, name), importance)| {
        let levels = matches!(input.kind, InputKind::Category { .. }).then(|| input.kind.levels());
        json!({ "name": name, "type": type_name(&input.kind), "levels": levels, "importance": importance })
    });
    let derived =
        derived_features(model).into_iter().map(|(columns, kind)| json!({ "columns": columns, "kind": kind }));
    let boosters = model.boosters.iter().map(|booster| {
        let (rounds, trees) = (booster.rounds(), booster.trees.len());
        json!({ "weight": booster.weight, "rounds": rounds, "trees": trees, "leaves": leaves(booster) })
    });
    json!({
        "task": task(model),
        "objective": model.objective.name(),
        "targets": model.targets.iter().map(target).collect::<Vec<_>>(),
        "offset": model.offset_column,
        "columns": columns.collect::<Vec<_>>(),
        "derived_features": derived.collect::<Vec<_>>(),
        "boosters": boosters.collect::<Vec<_>>(),
        "parameters": map_json(&model.parameters),
    })
}

/// Labels, in the type that they had in training.
pub fn classes_json(classes: &Classes) -> serde_json::Value {
    match classes {
        Classes::Boolean => json!([false, true]),
        Classes::Integer(labels) => json!(labels),
        Classes::Text(labels) => json!(labels),
    }
}

fn map_json(entries: &[(String, Value)]) -> serde_json::Value {
    entries.iter().map(|(name, value)| (name.as_str(), value_json(value))).collect()
}

fn value_json(value: &Value) -> serde_json::Value {
    match value {
        Value::None => json!(null),
        Value::Integer(integer) => json!(integer),
        Value::Number(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::List(items) => items.iter().map(value_json).collect(),
        Value::Map(entries) => map_json(entries),
    }
}

fn task(model: &Model) -> &'static str {
    match Task::of(model) {
        Task::Classification => "classification",
        Task::Regression => "regression",
        Task::Ranking => "ranking",
    }
}

fn type_name(kind: &InputKind) -> &'static str {
    match kind {
        InputKind::Number => "number",
        InputKind::Category { .. } => "category",
        InputKind::Instant { .. } => "date",
    }
}

fn leaves(booster: &Booster) -> usize {
    booster.trees.iter().flat_map(|tree| &tree.nodes).filter(|node| node.split.is_none()).count()
}

/// Each derived feature's source columns, and what it is.
fn derived_features(model: &Model) -> Vec<(Vec<String>, &'static str)> {
    let names = model.feature_names();
    let statistic = |(statistic, _): &(LevelStatistic, _)| match statistic {
        LevelStatistic::Count => "count",
        LevelStatistic::Mean => "target mean",
    };
    let features = |derived: &Derived| {
        let kinds = match derived {
            Derived::Date(_, DatePart::Month) => vec!["month"],
            Derived::Date(_, DatePart::Day) => vec!["day"],
            Derived::Date(_, DatePart::Weekday) => vec!["weekday"],
            Derived::Date(_, DatePart::Hour) => vec!["hour"],
            Derived::Levels(table) => table.statistics.iter().map(statistic).collect(),
        };
        let sources: Vec<_> = derived.sources().map(|source| names[source.index()].clone()).collect();
        kinds.into_iter().map(move |kind| (sources.clone(), kind))
    };
    model.derived.iter().flat_map(features).collect()
}
