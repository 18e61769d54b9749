//! A row's cells are read, and refused, as a table's are.

use std::sync::Arc;

use lodgepole_model::*;

use crate::allocations;
use crate::sample::{self, category, fork, input, leaf};

/// A model of one input whose margin is 1 where the input's value is at most 0, 2 at most 1, and so on up to 4.
/// A missing value has 5.
fn ladder(kind: InputKind) -> Predictor {
    let rung =
        |at: u32, limit| [fork(0, Condition::AtMost(limit), Missing::Right, 2 * at + 1, 1.0), leaf((at + 1).into())];
    let rungs = (0..).zip([0.0, 1.0, 2.0, f64::INFINITY]).flat_map(|(at, limit)| rung(at, limit));
    let trees = vec![Tree { nodes: rungs.chain([leaf(5.0)]).collect() }];
    let boosters = vec![Booster { weight: 1.0, base: vec![0.0], trees, curves: Vec::new() }];
    let schema = Schema { inputs: vec![input("x", kind)], origin: None };
    Predictor::new(Arc::new(Model { schema, derived: Vec::new(), boosters, ..sample::model() })).unwrap()
}

fn margin(kind: InputKind, cell: Cell) -> Result<f64, String> {
    let predictor = ladder(kind);
    let mut row = Row::new(&predictor);
    row.set(0, cell).map_err(|error| error.to_string())?;
    Ok(row.margins(RowOptions::default()).unwrap()[0])
}

#[test]
fn levels_are_found_by_value() {
    let codes = || category(&["007", "1", "9007199254740993"]);
    assert_eq!(margin(codes(), Cell::Text("7.0")), Ok(1.0));
    assert_eq!(margin(codes(), Cell::Number(1.0)), Ok(2.0));
    assert_eq!(margin(codes(), Cell::Integer((1 << 53) + 1)), Ok(3.0));
    assert_eq!(margin(codes(), Cell::Integer(1 << 53)), Ok(5.0));
    assert_eq!(margin(category(&["007", "a"]), Cell::Text("7")), Ok(5.0));
    assert_eq!(margin(InputKind::Number, Cell::Text(" 2 ")), Ok(3.0));
    assert_eq!(margin(InputKind::Number, Cell::Text("")), Ok(5.0));
}

#[test]
fn a_cell_of_the_wrong_kind_gets_the_message_of_its_column() {
    let (zoned, naive) =
        (InputKind::Instant { zone: Some("UTC".into()) }, Cell::Instant { seconds: 0.0, has_zone: false });
    for (kind, cell, words) in [
        (InputKind::Number, Cell::Text("n/a"), "column \"x\" has \"n/a\" in row 0"),
        (InputKind::Number, naive, "holds dates"),
        (category(&["01", "1.0"]), Cell::Integer(1), "several of the model's levels"),
        (zoned.clone(), Cell::Number(3.0), "holds numbers"),
        (zoned, naive, "times with no zone"),
    ] {
        let message = margin(kind, cell).unwrap_err();
        assert!(message.contains(words), "{message}");
    }
    assert!(Row::new(&ladder(InputKind::Number)).set(1, Cell::Missing).is_err());
}

#[test]
fn offsets_are_checked() {
    let predictor = Predictor::new(Arc::new(Model { offset_column: Some("log".into()), ..sample::model() })).unwrap();
    let mut row = Row::new(&predictor);
    let mut error = |offsets| row.predict(RowOptions { offsets, rounds: None }).err();
    assert!(matches!(error(&[]), Some(PredictError::OffsetAbsent(_))));
    assert!(matches!(error(&[1.0, 2.0]), Some(PredictError::OffsetCount { .. })));
    assert!(matches!(error(&[f64::NAN]), Some(PredictError::OffsetValue { .. })));
    assert!(error(&[1.0]).is_none());
}

#[test]
fn text_and_zoned_dates_allocate_nothing() {
    let predictor = Predictor::new(Arc::new(sample::model())).unwrap();
    assert!(allocations::during(|| drop(Row::new(&predictor))) > 0);
    let mut row = Row::new(&predictor);
    let cells = ["41.5", "Pune", "2.0", "2024-03-10T09:30:00Z"].map(Cell::Text);
    let work = || {
        cells.iter().enumerate().for_each(|(input, &cell)| row.set(input, cell).unwrap());
        row.predict(RowOptions::default()).unwrap();
    };
    assert_eq!(allocations::during(work), 0);
}
