//! Samples of a table's rows, and tables in which one column is disturbed.

use std::sync::Arc;

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Model, PredictOptions, Predictor, Table};

use crate::ExplainError;

/// The position in a table of the column that the model takes as each input.
pub(crate) fn sources(model: &Model, table: &Table) -> Result<Vec<usize>, ExplainError> {
    Ok(model.schema.positions(&Vec::from_iter(table.columns().iter().map(|column| column.name.as_deref())))?)
}

/// A table that can be taken apart. A sparse one's columns no longer know which of their entries were absent, so
/// those are first given the value that the model reads them as.
pub(crate) fn separable<'a>(model: &Model, table: &Table<'a>) -> Table<'a> {
    model.schema.sparse_matrix(table).map_or_else(|| table.clone(), Table::from)
}

/// The table with another column in one place. Callers make it from the table's own cells, which the model is sure
/// to read as it reads the originals.
pub(crate) fn replaced<'a>(table: &Table<'a>, at: usize, column: Column<'a>) -> Result<Table<'a>, ExplainError> {
    let mut columns = table.columns().to_vec();
    columns[at] = column;
    Ok(Table::new(columns)?)
}

/// The [`sample_rows`] of a table and of its offsets.
pub fn sample<'a>(
    predictor: &Predictor,
    table: &Table<'a>,
    most: usize,
    options: &PredictOptions<'a>,
) -> Result<(Table<'a>, PredictOptions<'a>), ExplainError> {
    if table.rows() == 0 {
        return Err(ExplainError::NoRows);
    }
    // A table that does not fit is refused now, while its rows are numbered as the caller has them.
    predictor.margins(table, &PredictOptions { rounds: Some(0), ..options.clone() })?;
    let rows = sample_rows(table.rows(), most);
    let offsets = options.offsets.iter().map(|offsets| offsets.take(Arc::clone(&rows))).collect();
    Ok((separable(predictor.model(), table).take(rows), PredictOptions { offsets, ..options.clone() }))
}

/// At most `most` of a table's rows, ascending, and always the same ones. One is drawn from each of that many equal
/// stretches, so neither a sorted table nor a periodic one biases them.
pub fn sample_rows(rows: usize, most: usize) -> Arc<[usize]> {
    let (count, draw) = (rows.min(most), Draw::default().named("explanation"));
    let start = |stretch: usize| (stretch as u128 * rows as u128 / count as u128) as usize;
    (0..count).map(|at| start(at) + draw.with(at as u64).below(start(at + 1) - start(at))).collect()
}
