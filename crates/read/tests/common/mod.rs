//! Reading bytes as a file, and writing a table as one line that a test can compare.
#![allow(dead_code, reason = "each test file uses some of these")]

use std::sync::Arc;

use lodgepole_model::{Classes, Column, Input, InputKind, Kind, Model, Objective, Schema, Table, Target};
use lodgepole_read::{ReadError, ReadOptions, read};

pub fn read_bytes(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table<'static>, ReadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path(), options)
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
pub fn reads(bytes: impl AsRef<[u8]>, options: &ReadOptions, expected: &str) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let table = read_bytes(&bytes, options).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(table.columns().iter().map(show).collect::<Vec<_>>().join(" | "), expected, "{text:?}");
}

#[track_caller]
pub fn refuses(bytes: impl AsRef<[u8]>, options: &ReadOptions, parts: &[&str]) {
    let text = String::from_utf8_lossy(bytes.as_ref());
    let message = read_bytes(&bytes, options).err().unwrap_or_else(|| panic!("{text:?} was read")).to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{text:?}: {message}");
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
