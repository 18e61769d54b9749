use std::sync::Arc;

use lodgepole_model::*;

use crate::sample::{self, MARGINS, NAN, fork, leaf, target};

/// The predictions and labels of a model whose margins are always these.
fn linked(objective: Objective, targets: Vec<Target>, margins: &[f64]) -> (Vec<f64>, Vec<u32>) {
    let boosters = vec![Booster { weight: 1.0, base: margins.to_vec(), trees: Vec::new(), curves: Vec::new() }];
    let model = Model { objective, targets, boosters, residuals: Vec::new(), ..sample::model() };
    let (predictor, table) = (Predictor::new(Arc::new(model)).unwrap(), Table::new(sample::columns()).unwrap());
    let predict = |rows| predictor.predict(&table.take(vec![0; rows].into()), &PredictOptions::default()).unwrap();
    let one = predict(1);
    assert_eq!(predict(700).values, one.values.repeat(700));
    (one.values.clone(), predictor.labels(&one))
}

fn assert_near((values, labels): (Vec<f64>, Vec<u32>), expected: &[f64], expected_labels: &[u32]) {
    assert_eq!((values.len(), &labels[..]), (expected.len(), expected_labels));
    assert!(values.iter().zip(expected).all(|(value, expected)| (value / expected - 1.0).abs() < 1e-14), "{values:?}");
}

#[test]
fn margins_are_linked_by_the_objective() {
    let (number, flag) = (|| vec![target(None)], |count| vec![target(Some(Classes::Boolean)); count]);
    let ln_3 = 3f64.ln();
    assert_near(linked(Objective::Poisson, number(), &[ln_3]), &[3.0], &[]);
    assert_near(linked(Objective::Quantile(vec![0.1, 0.9]), number(), &[2.0, 1.0]), &[1.0, 2.0], &[]);
    assert_near(linked(Objective::LogLoss, flag(1), &[0.0]), &[0.5, 0.5], &[0]);
    assert_near(linked(Objective::LogLoss, flag(1), &[50.0]), &[(-50f64).exp(), 1.0], &[1]);
    assert_near(linked(Objective::Custom, flag(1), &[ln_3]), &[0.25, 0.75], &[1]);
    assert_near(linked(Objective::LogLoss, flag(3), &[ln_3, -ln_3, 0.0]), &[0.75, 0.25, 0.5], &[1, 0, 0]);
    assert_near(linked(Objective::Custom, flag(2), &[ln_3, -ln_3]), &[0.75, 0.25], &[1, 0]);
    let three = vec![target(Some(Classes::Integer(vec![4, 5, 6])))];
    assert_near(linked(Objective::LogLoss, three, &[0.0, ln_3, ln_3]), &[1.0 / 7.0, 3.0 / 7.0, 3.0 / 7.0], &[1]);
}

#[test]
fn offsets_come_from_the_options_or_else_the_table() {
    let predictor = Predictor::new(Arc::new(Model { offset_column: Some("log".into()), ..sample::model() })).unwrap();
    let margins = |extra: Option<Column<'static>>, offsets| {
        let table = Table::new(sample::columns().into_iter().chain(extra).collect()).unwrap();
        let found = predictor.margins(&table, &PredictOptions { offsets, ..PredictOptions::default() });
        found.map(|found| found.values).map_err(|error| error.to_string())
    };
    let constant = |offset| Column::numbers([offset; 3]).named("log");
    assert_eq!(margins(Some(constant(1.0)), vec![]).unwrap(), MARGINS.map(|margin| margin + 1.0));
    assert_eq!(margins(Some(constant(1.0)), vec![constant(2.0)]).unwrap(), MARGINS.map(|margin| margin + 2.0));
    assert!(margins(None, vec![]).unwrap_err().contains("column \"log\""));
    assert!(margins(None, vec![constant(1.0); 2]).unwrap_err().contains("2 columns of offsets"));
    assert!(margins(None, vec![Column::numbers([1.0])]).unwrap_err().contains("1 offsets for 3 rows"));
    assert!(margins(None, vec![Column::numbers([1.0, NAN, 1.0])]).unwrap_err().contains("row 1 is NaN"));
}

#[test]
fn a_very_deep_tree_needs_no_recursion() {
    const DEPTH: u32 = 100_000;
    let step = |at: u32| [fork(0, Condition::AtMost(at.into()), Missing::Right, 2 * at + 1, 1.0), leaf(at.into())];
    let trees = vec![Tree { nodes: (0..DEPTH).flat_map(step).chain([leaf(DEPTH.into())]).collect() }];
    let boosters = vec![Booster { weight: 1.0, base: vec![0.0], trees, curves: Vec::new() }];
    let schema = Schema { origin: None, inputs: vec![sample::input("x", InputKind::Number)] };
    let predictor =
        Predictor::new(Arc::new(Model { schema, derived: Vec::new(), boosters, ..sample::model() })).unwrap();
    let cells: Vec<f64> = (0..=DEPTH).step_by(5000).chain(250..260).map(f64::from).collect();
    let table = Table::new(vec![Column::numbers(cells.clone())]).unwrap();
    assert_eq!(predictor.predict(&table, &PredictOptions::default()).unwrap().values, cells);
}

#[test]
fn a_raised_interrupt_stops_a_prediction() {
    let (predictor, options) = (Predictor::new(Arc::new(sample::model())).unwrap(), PredictOptions::default());
    options.interrupt.raise();
    for rows in [1, 1000] {
        let table = Table::new(sample::columns()).unwrap().take(vec![0; rows].into());
        let result = std::thread::scope(|scope| scope.spawn(|| predictor.predict(&table, &options)).join().unwrap());
        assert!(matches!(result, Err(PredictError::Interrupted(_))));
    }
}
