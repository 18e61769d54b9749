//! A table as the model sees it, so that one column at a time can be replaced.

use std::sync::Arc;

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Input, InputKind, Kind, Model, Table, Values};

use crate::ExplainError;

/// The bound input columns, followed by the features that are derived from them.
pub(crate) fn all_features<'a>(model: &'a Model, mut features: Vec<Arc<dyn Values + 'a>>) -> Vec<Arc<dyn Values + 'a>> {
    for derived in &model.derived {
        features.extend(derived.values(&features, &model.schema));
    }
    features
}

/// The model's input columns in its order and with its levels, and then its column of offsets if the table has that.
pub(crate) fn in_model_order<'a>(model: &Model, table: &Table<'a>) -> Result<Vec<Column<'a>>, ExplainError> {
    if table.rows() == 0 {
        return Err(ExplainError::NoRows);
    }
    let column = |(input, values): (&Input, _)| {
        let kind = match &input.kind {
            InputKind::Number => Kind::Number,
            InputKind::Category { levels } => Kind::Text(levels[..].into()),
            InputKind::Instant { zone } => Kind::Instant { zone: zone.clone() },
        };
        Column { name: input.name.clone(), kind, values }
    };
    let mut columns: Vec<_> = model.schema.inputs.iter().zip(model.schema.bind(table)?).map(column).collect();
    let offsets = model.offset_column.as_ref().and_then(|name| table.position(name).ok());
    let offsets = offsets.map(|at| table.columns()[at].clone());
    columns.extend(offsets.filter(|offsets| model.schema.inputs.iter().all(|input| input.name != offsets.name)));
    Ok(columns)
}

/// A table of these columns, with other cells in one of them.
pub(crate) fn replaced<'a>(columns: &[Column<'a>], at: usize, cells: Vec<f64>) -> Result<Table<'a>, ExplainError> {
    let mut columns = columns.to_vec();
    columns[at].values = Arc::new(cells);
    Ok(Table::new(columns)?)
}

/// At most `most` of a table's rows, ascending, and always the same ones. One is drawn from each of that many equal
/// stretches, so neither a sorted table nor a periodic one biases them.
pub fn sample_rows(rows: usize, most: usize) -> Arc<[usize]> {
    let (count, draw) = (rows.min(most), Draw::default().named("explanation"));
    let start = |stretch: usize| (stretch as u128 * rows as u128 / count as u128) as usize;
    (0..count).map(|at| start(at) + draw.with(at as u64).below(start(at + 1) - start(at))).collect()
}
