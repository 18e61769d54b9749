//! `lodgepole inspect`

use std::path::PathBuf;

use serde_json::json;

use super::{Result, input, output};
use crate::explain::{self, Direction, margin_names, signed_importance, split_counts};
use crate::model::{InputKind, Target};
use crate::report::describe::{self, descending, leaves, task, type_and_size, type_name};
use crate::text::{grid, grouped, heading, printable, some_of};
use crate::{Classes, Model, Value};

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
        let parts = [
            summary(&model),
            columns(&model),
            directions(&model),
            derived(&model),
            boosters(&model),
            parameters(&model),
        ];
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
    let (names, importance, signed) = (model.feature_names(), model.importance(), signed_importance(model));
    let order = descending(&importance);
    let bar = |mark: &str, share: f64| mark.repeat((BAR_WIDTH * share / importance[order[0]]).round() as usize);
    let line = |&at: &usize| {
        let mut cells = vec![names[at].clone(), type_and_size(&model.schema.inputs[at].kind), percent(importance[at])];
        match &signed[..] {
            [only] => {
                let Direction { raises, lowers } = only[at];
                let (up, down) = (format!("+{}", percent(raises)), format!("-{}", percent(lowers)));
                cells.extend([up, down, bar("+", raises) + &bar("-", lowers)]);
            }
            _ => cells.push(bar("■", importance[at])),
        }
        cells
    };
    let numbers = if signed.len() == 1 { 2..5 } else { 2..3 };
    let mut text = heading("Columns, by share of gain") + &grid(order.iter().map(line), |at| numbers.contains(&at));
    if signed.len() == 1 {
        let outcome = printable(&describe::outcome(model));
        text += &format!("  + raises {outcome} and - lowers it, as a number grows or by a category's level\n");
    }
    text
}

/// The columns that most raise and lower each of several margins.
fn directions(model: &Model) -> String {
    const SHOWN: usize = 3;
    let (names, signed) = (model.feature_names(), signed_importance(model));
    let leaders = |margin: &[Direction], way: fn(&Direction) -> f64| {
        let shares: Vec<_> = margin.iter().map(way).collect();
        let top = descending(&shares).into_iter().take(SHOWN).filter(|&at| shares[at] > 0.0);
        top.map(|at| format!("{} {}", names[at], percent(shares[at]))).collect::<Vec<_>>().join(", ")
    };
    let lines = margin_names(model).into_iter().zip(&signed).flat_map(|(name, margin)| {
        let raised = vec![name, "raised by".into(), leaders(margin, |share| share.raises)];
        [raised, vec![String::new(), "lowered by".into(), leaders(margin, |share| share.lowers)]]
    });
    let title = "Directions, as a number grows or by a category's level";
    if signed.len() == 1 { String::new() } else { heading(title) + &grid(lines, |_| false) }
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

fn derived(model: &Model) -> String {
    let features = derived_features(model);
    let lines = features.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let mut kinds: Vec<_> = same.iter().map(|(_, kind)| kind.to_string()).collect();
        kinds.dedup();
        vec![same[0].0.join(" and "), some_of(&kinds)]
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
    heading("Parameters")
        + &grid(describe::parameters(model).into_iter().map(|(name, value)| vec![name, value]), |_| false)
}

fn to_json(model: &Model) -> serde_json::Value {
    let target = |target: &Target| {
        let classes = target.classes.as_ref().map(classes_json);
        json!({ "name": target.name, "classes": classes, "threshold": target.threshold })
    };
    let inputs = model.schema.inputs.iter().zip(model.feature_names()).zip(model.importance());
    let (signed, splits) = (signed_importance(model), split_counts(model));
    let columns = inputs.enumerate().map(|(at, ((input, name), importance))| {
        json!({
            "name": name,
            "type": type_name(&input.kind),
            "levels": matches!(input.kind, InputKind::Category { .. }).then(|| input.kind.levels()),
            "importance": importance,
            "raises": signed.iter().map(|margin| margin[at].raises).collect::<Vec<_>>(),
            "lowers": signed.iter().map(|margin| margin[at].lowers).collect::<Vec<_>>(),
            "splits": splits[at],
        })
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

/// Each derived feature's source columns, and what it is.
fn derived_features(model: &Model) -> Vec<(Vec<String>, &'static str)> {
    let names = model.feature_names();
    let named = |columns: Vec<usize>| columns.into_iter().map(|at| names[at].clone()).collect();
    explain::derived_features(model).into_iter().map(|feature| (named(feature.columns), feature.kind)).collect()
}
