//! Notes before training name the odd columns and no others.

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Kind, Table};
use lodgepole_train::{Concern, Examples, review};

const ROWS: usize = 5000;

fn noise(stream: u64, row: usize) -> f64 {
    Draw(stream).with(row as u64).unit()
}

fn numbers(name: &str, cell: impl Fn(usize) -> f64) -> Column<'static> {
    Column::numbers((0..ROWS).map(cell)).named(name)
}

fn words(name: &str, cell: impl Fn(usize) -> String) -> Column<'static> {
    let cells: Vec<_> = (0..ROWS).map(cell).collect();
    Column::text(cells.iter().map(|cell| Some(&**cell))).named(name)
}

fn notes(features: Vec<Column>, target: Column) -> Vec<(Concern, String)> {
    let notes = review(&Examples::new(Table::new(features).unwrap(), vec![target]));
    notes.into_iter().map(|note| (note.concern, note.columns.join(" "))).collect()
}

#[test]
fn ids_and_constants_are_named() {
    let features = vec![
        numbers("rising", |row| (row * 1000) as f64),
        numbers("shuffled", |row| (70_000 + row * 37 % ROWS) as f64),
        words("name", |row| format!("p{row}")),
        numbers("one", |_| 1.0),
        numbers("none", |_| f64::NAN),
        numbers("rare", |row| f64::from(row == ROWS - 1)),
        numbers("income", |row| (noise(1, row) * 1e9).round()),
        words("town", |row| format!("t{}", row / 2)),
        Column { kind: Kind::Instant { zone: None }, ..numbers("day", |row| (row * 86_400) as f64) },
    ];
    let expected = [(Concern::Identifier, "rising shuffled name".into()), (Concern::Constant, "one none".into())];
    assert_eq!(notes(features, numbers("y", |row| noise(2, row))), expected);
}

#[test]
fn a_leak_is_told_from_a_strong_feature() {
    let rain = |row| (noise(1, row) * 10.0 - 7.0).max(0.0);
    let features = vec![
        numbers("rain", rain),
        words("sky", |row| format!("{}{}", rain(row) > 1.0, row % 20)),
        numbers("paid", |row| if rain(row) > 1.0 { noise(2, row) } else { f64::NAN }),
        numbers("forecast", |row| rain(row) + noise(3, row)),
        words("ticket", |row| format!("{}", row % 4000)),
    ];
    let wet = |row| rain(row) > 1.0;
    for target in [words("y", |row| wet(row).to_string()), numbers("y", |row| wet(row).into())] {
        assert_eq!(notes(features.clone(), target), [(Concern::Leak, "rain sky paid".into())]);
    }
    assert_eq!(notes(features, numbers("y", |row| rain(row) * rain(row))), [(Concern::Leak, "rain".into())]);
    // The table is sorted by its target, so adjacent rows agree whatever the feature.
    let sorted = numbers("y", |row| f64::from(row > ROWS / 2));
    assert_eq!(notes(vec![numbers("coin", |row| noise(4, row).round())], sorted), []);
}

#[test]
fn rows_with_no_label_can_be_left_out() {
    let targets = [("a", 7), ("b", 3)].map(|(name, gap)| numbers(name, |row| if row == gap { f64::NAN } else { 1.0 }));
    let examples = Examples::new(Table::new(vec![numbers("x", |row| row as f64)]).unwrap(), targets.into());
    let (kept, unlabelled) = examples.labelled();
    assert_eq!(unlabelled.unwrap().to_string(), "the target \"b\" is missing in row 3 and 1 more");
    assert_eq!(kept.features.columns()[0].to_vec()[..7], [0.0, 1.0, 2.0, 4.0, 5.0, 6.0, 8.0]);
    assert!(kept.labelled().1.is_none());
}
