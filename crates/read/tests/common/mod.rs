//! Reading bytes as a file, and writing a table as one line that a test can compare.
#![allow(dead_code, reason = "each test file uses some of these")]

use std::path::Path;
use std::sync::Arc;

use lodgepole_model::{Classes, Column, Input, InputKind, Kind, Model, Objective, Schema, Table, Target};
use lodgepole_read::{Batches, ReadError, ReadOptions, read};

pub fn read_bytes(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table<'static>, ReadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), options)
}

/// A folder with these files, whose names may have folders in them.
pub fn folder<'a>(files: impl IntoIterator<Item = (&'a str, impl AsRef<[u8]>)>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

pub fn show_table(table: &Table) -> String {
    table.columns().iter().map(show).collect::<Vec<_>>().join(" | ")
}

/// The table or the error at a path, which batches of a few rows must give too.
#[track_caller]
pub fn outcome(path: &Path, options: &ReadOptions) -> Result<String, String> {
    let small = ReadOptions { batch_bytes: Some(1 << 10), threads: Some(1), ..options.clone() };
    match read(path, options) {
        Ok(table) => {
            let batches = Batches::open(path, &small).unwrap();
            let all: Vec<_> = (0..table.columns().len()).collect();
            assert_scans_like(&batches, &table, 0..u64::MAX, &all);
            Ok(show_table(&table))
        }
        Err(error) => {
            let streamed = Batches::open(path, &small).and_then(|it| it.scan(0..u64::MAX, &mut |_, _| Ok(())));
            assert!(streamed.is_err(), "{error}");
            Err(error.to_string())
        }
    }
}

/// Returns the most rows in a batch.
#[track_caller]
pub fn assert_scans_like(batches: &Batches, whole: &Table, rows: std::ops::Range<u64>, columns: &[usize]) -> usize {
    assert_eq!(batches.rows(), whole.rows() as u64);
    assert_eq!(show_table(&batches.outline()), show_table(&whole.take([].into())));
    let (mut next, mut most) = (rows.start, 0);
    let mut visit = |first: u64, batch: Table<'static>| {
        assert!(first == next && batch.rows() > 0);
        let rows: Arc<[usize]> = (first as usize..first as usize + batch.rows()).collect();
        let expected = Table::new(columns.iter().map(|&at| whole.columns()[at].take(rows.clone())).collect()).unwrap();
        assert_eq!(show_table(&batch), show_table(&expected));
        for (column, expected) in batch.columns().iter().zip(expected.columns()) {
            assert!((0..batch.rows()).all(|row| column.values.integer(row) == expected.values.integer(row)));
        }
        (next, most) = (first + batch.rows() as u64, most.max(batch.rows()));
        Ok::<_, ReadError>(())
    };
    batches.scan_columns(rows.clone(), columns, &mut visit).unwrap();
    assert_eq!(next, rows.end.min(batches.rows()).max(rows.start));
    most
}

#[track_caller]
pub fn assert_says(outcome: Result<String, String>, parts: &[&str]) {
    let message = outcome.expect_err("it was read");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

/// Such as `a=1 _`: text is quoted, a missing cell is `_`, and kinds other than numbers and text are named.
pub fn show(column: &Column) -> String {
    let cell = |value: f64| match &column.kind {
        _ if value.is_nan() => "_".into(),
        Kind::Text(levels) => format!("'{}'", levels[value as usize]),
        _ => value.to_string(),
    };
    let kind = match &column.kind {
        Kind::Number | Kind::Text(_) => String::new(),
        Kind::Instant { zone } => format!("@{}", zone.as_deref().unwrap_or("")),
        other => format!(":{other:?}"),
    };
    let cells: Vec<_> = column.to_vec().into_iter().map(cell).collect();
    format!("{}{kind}={}", column.name.as_deref().unwrap(), cells.join(" "))
}

#[track_caller]
pub fn outcome_of(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<String, String> {
    outcome(&folder([("file", bytes)]).path().join("file"), options)
}

#[track_caller]
pub fn reads(bytes: impl AsRef<[u8]>, options: &ReadOptions, expected: &str) {
    assert_eq!(outcome_of(&bytes, options).as_deref(), Ok(expected), "{:?}", String::from_utf8_lossy(bytes.as_ref()));
}

#[track_caller]
pub fn refuses(bytes: impl AsRef<[u8]>, options: &ReadOptions, parts: &[&str]) {
    assert_says(outcome_of(bytes, options), parts);
}

pub fn with(change: impl FnOnce(&mut ReadOptions)) -> ReadOptions {
    let mut options = ReadOptions::default();
    change(&mut options);
    options
}

pub fn predicting(inputs: &[(&str, InputKind)], target: &str, classes: Option<Classes>) -> ReadOptions {
    let inputs = inputs.iter().map(|(name, kind)| Input { name: Some(name.to_string()), kind: kind.clone() });
    let model = Model {
        schema: Schema { origin: None, inputs: inputs.collect() },
        derived: Vec::new(),
        targets: vec![Target { name: Some(target.into()), classes, threshold: None }],
        objective: Objective::SquaredError,
        offset_column: None,
        boosters: Vec::new(),
        parameters: Vec::new(),
        residuals: Vec::new(),
    };
    with(|options| options.model = Some(Arc::new(model)))
}
