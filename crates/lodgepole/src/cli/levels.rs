//! Warnings about categories. Levels are matched exactly, so a slip of spelling changes a result without failing.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{input, output};
use crate::model::{InputKind, level_text};
use crate::text::count;
use crate::{Kind, Model, Table};

/// Names the first two levels of each column that differ only in case, spacing or a final point.
pub fn warn_of_lookalikes(model: &Model) {
    for (input, name) in model.schema.inputs.iter().zip(model.feature_names()) {
        let plain = |level: &str| level.trim_end_matches('.').to_lowercase().split_whitespace().collect::<String>();
        let mut seen = HashMap::new();
        let mut pairs = input.kind.levels().iter().filter_map(|level| Some((seen.insert(plain(level), level)?, level)));
        if let Some((first, second)) = pairs.next() {
            let advice = "if they mean the same, spell them alike";
            output::warn(&format!("column {name:?} has both {first:?} and {second:?} as levels: {advice}"));
        }
    }
}

/// Says how many rows of each column have a level that the model never saw.
pub fn warn_of_unknown(model: &Model, table: &Table, path: &Path) {
    let mut unknown = UnknownLevels::default();
    unknown.count(model, table);
    unknown.warn(model, path);
}

/// For each input that has had a level that the model never saw, the first one and the number of such rows.
#[derive(Default)]
pub struct UnknownLevels(BTreeMap<usize, (String, usize)>);

impl UnknownLevels {
    /// Takes in more rows.
    pub fn count(&mut self, model: &Model, table: &Table) {
        let (schema, columns) = (&model.schema, table.columns());
        let is_category = |input: &usize| matches!(schema.inputs[*input].kind, InputKind::Category { .. });
        let names = Vec::from_iter(columns.iter().map(|column| column.name.as_deref()));
        // A table that does not fit the model is reported when it is predicted.
        let (Ok(bound), Ok(positions)) = (schema.bind_binned(table, |_, _| true), schema.positions(&names)) else {
            return;
        };
        for input in (0..schema.inputs.len()).filter(is_category) {
            let column = &columns[positions[input]];
            let (cells, mut known) = (column.to_vec(), vec![0.0; table.rows()]);
            bound[input].read(0, &mut known);
            let mut unknown = (0..cells.len()).filter(|&row| known[row].is_nan() && !cells[row].is_nan());
            let Some(first) = unknown.next() else { continue };
            let example = match &column.kind {
                Kind::Text(words) => words[cells[first] as usize].clone(),
                _ => level_text(cells[first], column.values.integer(first)),
            };
            self.0.entry(input).or_insert((example, 0)).1 += 1 + unknown.count();
        }
    }

    pub fn warn(&self, model: &Model, path: &Path) {
        let (file, names) = (input::name(path), model.feature_names());
        for (&input, (example, rows)) in &self.0 {
            let (name, rows) = (&names[input], count(*rows, "row"));
            output::warn(&format!(
                "{file}: column {name:?} has an unknown level, such as {example:?}, in {rows}: read as missing"
            ));
        }
    }
}
