//! What the targets share: the uses that anything which was parsed must survive.

use std::sync::Arc;

use lodgepole_formats::{Format, export, transform};
use lodgepole_model::{
    Cell, Column, Input, InputKind, Kind, Model, PredictOptions, Predictor, Row, RowOptions, Table, Value,
};
use lodgepole_train::{Examples, Job, Params};
use xxhash_rust::xxh3::xxh3_64;

/// The pieces between separators.
pub fn split<'a>(mut bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut pieces = Vec::new();
    while let Some(at) = bytes.windows(separator.len()).position(|window| window == separator) {
        pieces.push(&bytes[..at]);
        bytes = &bytes[at + separator.len()..];
    }
    pieces.push(bytes);
    pieces
}

/// The job that wrote `crates/cluster/tests/checkpoint-version-1`, on one thread.
pub fn job() -> Job<'static> {
    let examples = |rows: std::ops::Range<u32>| {
        let numbers = |number: fn(u32) -> u32| Column::numbers(rows.clone().map(number).map(f64::from));
        let colour = Column::text(rows.clone().map(|row| Some(["red", "green", "blue"][row as usize % 3])));
        let features = Table::new(vec![numbers(|row| row * 7 % 11).named("size"), colour.named("colour")]).unwrap();
        Examples::new(features, vec![numbers(|row| row * 7 % 11 + row % 3 * 4 + row % 2).named("price")])
    };
    let settings = "max_rounds=4 n_folds=2 grow_policy=best_first max_leaves=3 min_child_samples=2 \
                    derived_features=none n_jobs=1 memory_limit=1GB";
    let mut params = Params::default();
    for (name, value) in settings.split_whitespace().filter_map(|setting| setting.split_once('=')) {
        params.set(name, &Value::Text(value.into())).unwrap();
    }
    Job { eval_sets: vec![examples(40..46)], ..Job::new(examples(0..40), params) }
}

/// Reads a column's first and last rows in every way, and checks what the learner takes for granted.
pub fn use_column(column: &Column) {
    let (values, rows) = (&column.values, column.rows().min(300));
    for start in [0, column.rows() - rows] {
        let (mut cells, mut bins) = (vec![0.0; rows], vec![0; rows]);
        values.read(start, &mut cells);
        if let Kind::Text(levels) = &column.kind {
            assert!(cells.iter().all(|cell| cell.is_nan() || (0.0..levels.len() as f64).contains(cell)));
        } else if let Some((stored, edges)) = values.stored_bins().and_then(|stored| Some((stored, stored.edges()?))) {
            stored.read_bins(start, &mut bins);
            assert!(bins.iter().all(|&bin| (bin as usize) < edges.len() + 2));
        }
        let some: Vec<_> = (start..start + rows).step_by(37).collect();
        values.gather(&some, &mut cells[..some.len()]);
        some.iter().for_each(|&row| _ = values.integer(row));
    }
    let entries = values.entries().unwrap_or_default();
    assert!(entries.rows.len() == entries.cells.len() && entries.rows.is_sorted_by(|a, b| a < b));
    assert!(entries.rows.last().is_none_or(|&last| (last as usize) < column.rows()));
}

fn column_for(input: &Input, rows: usize) -> Column<'static> {
    let numbers = [0.0, 1.0, f64::NAN, -1.0, 2.5, 1.7e9, -1e30, f64::INFINITY].into_iter().cycle().take(rows);
    let column = match &input.kind {
        InputKind::Number => Column::numbers(numbers),
        InputKind::Instant { zone } => Column::new(Kind::Instant { zone: zone.clone() }, Vec::from_iter(numbers)),
        InputKind::Category { levels } => {
            Column::text(levels.iter().map(|level| Some(&**level)).chain([None, Some("7")]).cycle().take(rows))
        }
    };
    Column { name: input.name.clone(), ..column }
}

/// Saves, exports and predicts: a few rows by the scalar walk, more by the vector kernels, and one alone.
pub fn use_model(model: Model) {
    // A few bytes of an imported model can declare more than can be used many times a second.
    if model.features() + model.outputs() > 500 {
        return;
    }
    let bytes = model.to_bytes();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes() == bytes);
    assert_eq!(model.importance().len(), model.feature_names().len());
    let _ = export(&model, Format::ALL[xxh3_64(&bytes) as usize % Format::ALL.len()]);
    let Ok(predictor) = Predictor::new(Arc::new(model)) else { return };
    let (model, options) = (predictor.model(), PredictOptions { threads: Some(1), ..PredictOptions::default() });
    for rows in [3, 40] {
        let table = Table::new(model.schema.inputs.iter().map(|input| column_for(input, rows)).collect()).unwrap();
        if let Ok(predictions) = predictor.predict(&table, &options) {
            assert_eq!(predictions.values.len(), rows * predictions.width);
            predictor.labels(&predictions);
        }
        let _ = (predictor.leaves(&table, &options), transform(model, &table));
    }
    let mut row = Row::new(&predictor);
    predictor.inputs().iter().for_each(|&input| _ = row.set(input, Cell::Number(1.0)));
    let _ = row.predict(RowOptions::default());
}
