//! The whole model as JSON, laid out as `docs/import-export.md` describes.

use lodgepole_model::{Booster, Classes, Condition, Derived, InputKind, LevelTable, Model, Node, Target, Tree, Value};
use serde_json::{Value as Json, json};

use super::join;
use super::program::Link;
use crate::features::{feature_names, part_name, statistic_name};

pub(super) fn write(model: &Model) -> String {
    let (link, run) = match Link::of(model) {
        Link::Identity => ("identity", None),
        Link::Exp => ("exp", None),
        Link::Sigmoid | Link::Binary => ("sigmoid", None),
        Link::Softmax => ("softmax", None),
        Link::Sorted(run) => ("sort", Some(run)),
    };
    let head = [
        ("format", json!("lodgepole")),
        ("version", json!(1)),
        ("columns", (0..model.schema.inputs.len()).map(|at| column(model, at)).collect()),
        ("offset_column", json!(model.offset_column)),
        ("derived", model.derived.iter().map(derived).collect()),
        ("features", json!(feature_names(model))),
        ("targets", model.targets.iter().map(target).collect()),
        ("objective", json!(model.objective.name())),
        ("link", json!(link)),
        ("sorted_run", json!(run)),
        ("parameters", entries(&model.parameters)),
    ];
    let head = join(head.map(|(key, value)| format!("\"{key}\": {value}")), ",\n");
    let text = format!("{{\n{head},\n\"boosters\": [{}]\n}}\n", join(model.boosters.iter().map(booster), ",\n"));
    // Only a string can hold these, and escaping them lets the document be put in a web page as it is.
    text.replace('<', "\\u003c").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029")
}

fn column(model: &Model, at: usize) -> Json {
    let input = &model.schema.inputs[at];
    let mut column = match &input.kind {
        InputKind::Number => json!({"name": input.name, "kind": "number"}),
        InputKind::Category { levels } => json!({"name": input.name, "kind": "category", "levels": levels}),
        InputKind::Instant { zone } => json!({"name": input.name, "kind": "date", "zone": zone}),
    };
    if let Some(coding) = model.schema.origin.as_ref().and_then(|origin| origin.coding(at)) {
        column["codes"] = json!({"named": coding.named, "positions": coding.positions, "other": coding.other});
    }
    column
}

fn derived(derived: &Derived) -> Json {
    let columns: Vec<_> = derived.sources().map(|source| source.0).collect();
    match derived {
        Derived::Date(_, part) => json!({"kind": "date", "columns": columns, "part": part_name(*part)}),
        Derived::Levels(LevelTable { keys, statistics, .. }) => {
            let levels = |key: &u64| [key >> 32, key & u64::from(u32::MAX)].map(|half| half.checked_sub(1));
            let keys: Vec<_> = keys.iter().map(|key| levels(key)[..columns.len()].to_vec()).collect();
            let statistics = statistics.iter().map(|(statistic, numbers)| {
                let (values, other) = (&numbers[..keys.len()], numbers[keys.len()]);
                json!({"kind": statistic_name(*statistic), "values": values, "other": other})
            });
            json!({"kind": "levels", "columns": columns, "keys": keys, "statistics": statistics.collect::<Json>()})
        }
    }
}

fn target(target: &Target) -> Json {
    let classes = target.classes.as_ref().map(|classes| match classes {
        Classes::Boolean => json!([false, true]),
        Classes::Integer(labels) => json!(labels),
        Classes::Text(labels) => json!(labels),
    });
    json!({"name": target.name, "classes": classes, "threshold": target.threshold})
}

fn entries(entries: &[(String, Value)]) -> Json {
    entries.iter().map(|(name, item)| (name.clone(), value(item))).collect()
}

fn value(item: &Value) -> Json {
    match item {
        Value::None => Json::Null,
        Value::Integer(integer) => json!(integer),
        Value::Number(number) => json!(number),
        Value::Text(text) => json!(text),
        Value::List(items) => items.iter().map(value).collect(),
        Value::Map(map) => entries(map),
    }
}

/// A line for each tree, so that the document is never all in memory as values.
fn booster(booster: &Booster) -> String {
    let trees = join(booster.trees.iter().map(|Tree { nodes }| nodes.iter().map(node).collect::<Json>()), ",\n");
    format!("{{\"weight\": {}, \"base\": {}, \"trees\": [\n{trees}\n]}}", json!(booster.weight), json!(booster.base))
}

fn node(node: &Node) -> Json {
    let mut json = json!({"value": node.value, "rows": node.rows, "hessian": node.hessian});
    let Some(split) = &node.split else { return json };
    json["feature"] = json!(split.feature.0);
    match &split.condition {
        Condition::AtMost(threshold) if threshold.is_finite() => json["at_most"] = json!(threshold),
        Condition::AtMost(threshold) => json["at_most"] = json!(threshold.to_string().replace("inf", "Infinity")),
        Condition::OneOf(levels) => json["one_of"] = json!(levels),
    }
    json["missing"] = json!(if split.goes_left(f64::NAN) { "left" } else { "right" });
    if split.missing.takes_zero() {
        json["zero_is_missing"] = json!(true);
    }
    (json["left"], json["right"], json["gain"]) = (json!(split.left), json!(split.left + 1), json!(split.gain));
    json
}
