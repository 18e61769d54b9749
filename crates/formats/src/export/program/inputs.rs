//! What an exported model is given.

use std::collections::BTreeSet;

use lodgepole_model::{Column, InputKind, Model, Schema, Table, level_text};

use crate::export::Exported;

pub struct Input {
    pub name: String,
    pub reading: Reading,
}

/// How a cell becomes the value in its slot.
pub enum Reading {
    Number,
    /// As seconds since 1970.
    Instant,
    /// As the position that goes with its text in this list, which is in byte order. Other text is missing.
    Level(Vec<(String, u32)>),
}

pub(super) fn of(model: &Model) -> Exported<Vec<Input>> {
    let input = |(at, name): (usize, String)| {
        let reading = match &model.schema.inputs[at].kind {
            InputKind::Instant { .. } => Reading::Instant,
            InputKind::Category { levels } if model.schema.bare_codes(at).is_none() => {
                Reading::Level(spellings(levels)?)
            }
            _ => Reading::Number,
        };
        Ok(Input { name, reading })
    };
    let offset = model.offset_column.iter().map(|name| Ok(Input { name: name.clone(), reading: Reading::Number }));
    model.feature_names().into_iter().enumerate().map(input).chain(offset).collect()
}

/// The levels, and the other ways in which a database or a language prints those that are numbers or booleans. The
/// model's own matching decides which of these find a level.
fn spellings(levels: &[String]) -> Exported<Vec<(String, u32)>> {
    let numbers = levels.iter().filter_map(|level| level.parse::<f64>().ok());
    let printed = numbers.flat_map(|number| [level_text(number, None), format!("{number:?}")]);
    let truths = ["0", "1", "0.0", "1.0", "false", "true", "False", "True"].map(String::from);
    let texts: BTreeSet<String> = levels.iter().cloned().chain(printed).chain(truths).collect();

    let kind = InputKind::Category { levels: levels.to_vec() };
    let schema = Schema { inputs: vec![lodgepole_model::Input { name: None, kind }], origin: None };
    let table = Table::new(vec![Column::text(texts.iter().map(|text| Some(text.as_str())))]);
    let bound = schema.bind(&table.map_err(|error| error.to_string())?).map_err(|error| error.to_string())?;
    let mut positions = vec![0.0; texts.len()];
    bound[0].read(0, &mut positions);
    Ok(texts.into_iter().zip(positions).filter(|(_, at)| !at.is_nan()).map(|(text, at)| (text, at as u32)).collect())
}
