//! A model's features as a matrix, for the formats and tools that cannot compute them from a table.

use std::collections::HashSet;

use lodgepole_model::{BindError, Derived, FeatureId, LevelStatistic, Model, Predictions, Table};

/// The rows that are read from each column at a time, so that the part of the matrix being filled stays in cache.
const TILE: usize = 256;

/// Each row's features: the columns, with a category as its level's code and a date as seconds since 1970, and then
/// the derived features. A missing cell or an unknown level is NaN.
pub fn transform(model: &Model, table: &Table) -> Result<Predictions, BindError> {
    let features = model.with_derived(model.schema.bind(table)?);
    let width = features.len();
    let codes: Vec<_> = (0..width).map(|feature| codes(model, feature)).collect();
    let (mut values, mut buffer) = (vec![0.0; table.rows() * width], [0.0; TILE]);
    for (tile, rows) in values.chunks_mut(TILE * width).enumerate() {
        let cells = &mut buffer[..rows.len() / width];
        for (at, (feature, codes)) in features.iter().zip(&codes).enumerate() {
            feature.read(tile * TILE, cells);
            for (row, &cell) in rows.chunks_mut(width).zip(&*cells) {
                row[at] = codes.get(cell as usize).filter(|_| !cell.is_nan()).map_or(cell, |&code| code.into());
            }
        }
    }
    Ok(Predictions { values, width })
}

/// The code of each of a feature's levels: its position or, in an imported model, the code that its maker used.
pub(crate) fn codes(model: &Model, feature: usize) -> Vec<u32> {
    let levels = model.schema.inputs.get(feature).map_or(0, |input| input.kind.levels().len());
    let Some(coding) = model.schema.origin.as_ref().and_then(|origin| origin.coding(feature)) else {
        return (0..levels as u32).collect();
    };
    let mut codes = vec![coding.positions.last().map_or(0, |last| last.0.saturating_add(1)); levels];
    coding.positions.iter().for_each(|&(code, position)| codes[position as usize] = code);
    codes
}

/// A distinct name for each column of [`transform`].
pub fn feature_names(model: &Model) -> Vec<String> {
    let columns = model.feature_names();
    let name = |column: FeatureId| columns[column.index()].as_str();
    let derived = model.derived.iter().flat_map(|derived| match derived {
        Derived::Date(column, part) => vec![format!("{}_{}", name(*column), part.name())],
        Derived::Levels(table) => {
            let sources = derived.sources().map(name).collect::<Vec<_>>().join("_");
            table.statistics.iter().map(|(statistic, _)| format!("{sources}_{}", statistic_name(*statistic))).collect()
        }
    });
    distinct(columns.iter().cloned().chain(derived))
}

pub(crate) fn statistic_name(statistic: LevelStatistic) -> &'static str {
    match statistic {
        LevelStatistic::Count => "count",
        LevelStatistic::Mean => "mean",
    }
}

/// The names, with a number after any that is empty or has come before.
pub(crate) fn distinct(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut taken = HashSet::from([String::new()]);
    let free = |name: String| {
        let (mut candidate, mut count) = (name.clone(), 1);
        while !taken.insert(candidate.clone()) {
            count += 1;
            candidate = format!("{name}_{count}");
        }
        candidate
    };
    names.into_iter().map(free).collect()
}
