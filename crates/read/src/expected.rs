//! What a reader expects of a file that must go with another table.

use std::collections::BTreeSet;

use lodgepole_model::{Classes, Column, Input, InputKind, Kind, Model, Objective, Schema, Table, Target};

/// A model with these columns and no trees, to be the `model` of [`ReadOptions`](crate::ReadOptions).
pub fn expecting(schema: Schema, targets: Vec<Target>) -> Model {
    Model {
        schema,
        derived: Vec::new(),
        targets,
        objective: Objective::Custom,
        offset_column: None,
        boosters: Vec::new(),
        parameters: Vec::new(),
        residuals: Vec::new(),
    }
}

/// The same with the types of a training table, so that a few rows whose postcodes happen to be all digits, or a
/// LibSVM file that lacks the last index, are still read as that table was.
pub fn expecting_like(features: &Table, targets: &[Column]) -> Model {
    let levels = |words: &[String]| words.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    let input = |column: &Column| {
        let kind = match &column.kind {
            Kind::Number | Kind::Boolean | Kind::Code => InputKind::Number,
            Kind::Instant { zone } => InputKind::Instant { zone: zone.clone() },
            Kind::Text(words) => InputKind::Category { levels: levels(words) },
        };
        Input { name: column.name.clone(), kind }
    };
    let target = |column: &Column| {
        let classes = if let Kind::Text(words) = &column.kind { Some(Classes::Text(levels(words))) } else { None };
        Target { name: column.name.clone(), classes, threshold: None }
    };
    let inputs = features.columns().iter().map(input).collect();
    expecting(Schema { origin: None, inputs }, targets.iter().map(target).collect())
}
