//! The whole model as JSON, laid out as `docs/import-export.md` describes.

use lodgepole_model::{
    Booster, Classes, Condition, Derived, InputKind, LevelTable, Link, Model, Node, Target, Tree, Value,
};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value as Json, json};

use super::join;
use crate::features::{feature_names, statistic_name};

pub(super) fn write(model: &Model) -> serde_json::Result<Vec<u8>> {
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
    // Only a string can hold these, and escaping them lets the document be put in a web page as it is.
    let head = head.replace('<', "\\u003c").replace('\u{2028}', "\\u2028").replace('\u{2029}', "\\u2029");
    let mut text = format!("{{\n{head},\n\"boosters\": [").into_bytes();
    for (at, Booster { weight, base, trees, .. }) in model.boosters.iter().enumerate() {
        let comma = if at > 0 { ",\n" } else { "" };
        text.extend(format!("{comma}{{\"weight\": {}, \"base\": {}, \"trees\": [", json!(weight), json!(base)).bytes());
        for (at, Tree { nodes }) in trees.iter().enumerate() {
            text.extend(if at > 0 { ",\n" } else { "\n" }.bytes());
            serde_json::to_writer(&mut text, &Vec::from_iter(nodes.iter().map(Described)))?;
        }
        text.extend(b"\n]}");
    }
    text.extend(b"]\n}\n");
    Ok(text)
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
        Derived::Date(_, part) => json!({"kind": "date", "columns": columns, "part": part.name()}),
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

/// A node, which is written as it is read: a model has too many to make a value of each.
struct Described<'a>(&'a Node);

impl Serialize for Described<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Node { split, value, rows, hessian }, mut map) = (self.0, serializer.serialize_map(None)?);
        map.serialize_entry("value", value)?;
        map.serialize_entry("rows", rows)?;
        map.serialize_entry("hessian", hessian)?;
        let Some(split) = split else { return map.end() };
        map.serialize_entry("feature", &split.feature.0)?;
        match &split.condition {
            Condition::AtMost(threshold) if threshold.is_finite() => map.serialize_entry("at_most", threshold),
            Condition::AtMost(end) => map.serialize_entry("at_most", &end.to_string().replace("inf", "Infinity")),
            Condition::OneOf(levels) => map.serialize_entry("one_of", levels),
        }?;
        map.serialize_entry("missing", if split.goes_left(f64::NAN) { "left" } else { "right" })?;
        if split.missing.takes_zero() {
            map.serialize_entry("zero_is_missing", &true)?;
        }
        map.serialize_entry("left", &split.left)?;
        map.serialize_entry("right", &(split.left + 1))?;
        map.serialize_entry("gain", &split.gain)?;
        map.end()
    }
}
