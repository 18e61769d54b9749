//! Integer gradients lose under 1% to the plain learner on the cases that are hardest for them.

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Table};
use lodgepole_train::{Examples, Job};

use crate::reference::{self, Row, Settings, VALUES};
use crate::tables::{margins, params, train};

const SEEDS: u64 = 5;

#[derive(Clone, Copy)]
struct Case {
    objective: &'static str,
    rows: usize,
    rounds: usize,
    /// From a row, its true score and a draw.
    label: fn(&Row, f64, Draw) -> f64,
    weight: fn(usize) -> f64,
    /// The test rows that count.
    scored: fn(&Row) -> bool,
}

const PLAIN: Case = Case {
    objective: "squared_error",
    rows: 4000,
    rounds: 60,
    label: |_, score, draw| score + draw.normal(),
    weight: |_| 1.0,
    scored: |_| true,
};

fn sigmoid(margin: f64) -> f64 {
    1.0 / (1.0 + (-margin).exp())
}

/// The loss, gradient and hessian.
fn calculus(objective: &str, label: f64, margin: f64) -> [f64; 3] {
    let (pull, push, chance) = (label * (-margin / 2.0).exp(), (margin / 2.0).exp(), sigmoid(margin));
    match objective {
        "log_loss" => [-sigmoid((2.0 * label - 1.0) * margin).ln(), chance - label, chance * (1.0 - chance)],
        "tweedie" => [4.0 * (pull + push - 2.0 * label.sqrt()), push - pull, (push + pull) / 2.0],
        _ => [(margin - label).powi(2), margin - label, 1.0],
    }
}

/// Our test loss and the reference's.
fn losses(case: Case, seed: u64) -> [f64; 2] {
    let draw = |row: usize| Draw(seed).with(row as u64);
    let x: Vec<Row> =
        (0..2 * case.rows).map(|row| [0, 1, 2, 3].map(|feature| draw(row).with(feature).below(VALUES))).collect();
    let score = |row: &Row| (row[0] as f64 / 5.0).sin() + (row[1] as f64 - 16.0) * (row[2] as f64 - 16.0) / 128.0;
    let labels: Vec<f64> =
        x.iter().enumerate().map(|(at, row)| (case.label)(row, score(row), draw(at).with(9))).collect();
    let weights: Vec<f64> = (0..case.rows).map(case.weight).collect();
    let mean =
        weights.iter().zip(&labels).map(|(weight, label)| weight * label).sum::<f64>() / weights.iter().sum::<f64>();
    let (base, cap) = match case.objective {
        "log_loss" => ((mean / (1.0 - mean)).ln(), f64::INFINITY),
        "tweedie" => (mean.ln(), 3.0),
        _ => (mean, f64::INFINITY),
    };
    let settings =
        Settings { rounds: case.rounds, rate: 0.1, leaves: 12, min_rows: 20, min_hessian: 1e-3, lambda: 1.0, cap };
    let derivatives = |row: usize, margin| {
        let [_, gradient, hessian] = calculus(case.objective, labels[row], margin);
        (gradient * weights[row], hessian * weights[row])
    };
    let plain = reference::margins(&x, case.rows, base, derivatives, &settings);

    let table = |rows: &[Row]| {
        Table::new((0..4).map(|feature| Column::numbers(rows.iter().map(|row| row[feature] as f64))).collect()).unwrap()
    };
    let mut examples = Examples::new(table(&x[..case.rows]), vec![Column::numbers(labels[..case.rows].to_vec())]);
    examples.weights = Some(Column::numbers(weights));
    let settings = format!(
        "objective={} n_estimators={} max_leaves=12 min_child_weight=0.001 reg_lambda=1",
        case.objective, case.rounds
    );
    let ours = margins(train(&Job::new(examples, params(&settings))), &table(&x[case.rows..]));
    [ours, plain].map(|margins| {
        let scored = (case.rows..).zip(margins).filter(|(row, _)| (case.scored)(&x[*row]));
        scored.map(|(row, margin)| calculus(case.objective, labels[row], margin)[0]).sum()
    })
}

fn assert_close(case: Case) {
    let ratio = (0..SEEDS).map(|seed| losses(case, seed)).map(|[ours, plain]| ours / plain).sum::<f64>() / SEEDS as f64;
    println!("{} loses {ratio:.4} of what the reference does", case.objective);
    assert!((ratio - 1.0).abs() < 0.01, "{ratio}");
}

const BINARY: Case =
    Case { objective: "log_loss", label: |_, score, draw| f64::from(draw.unit() < sigmoid(2.0 * score)), ..PLAIN };

#[test]
fn ordinary_rows() {
    assert_close(PLAIN);
    assert_close(BINARY);
}

#[test]
fn a_few_huge_weights() {
    assert_close(Case { weight: |row| if row < 5 { 1e5 } else { 1.0 }, ..PLAIN });
    assert_close(Case { weight: |row| if row < 5 { 1e5 } else { 1.0 }, ..BINARY });
    assert_close(Case { weight: |row| if row < 5 { 1e7 } else { 1.0 }, ..BINARY });
}

#[test]
fn a_segment_with_labels_a_million_times_the_rest() {
    let scaled =
        Case { label: |row, score, draw| (score + draw.normal()) * if row[3] == 0 { 1e6 } else { 1.0 }, ..PLAIN };
    assert_close(scaled);
    // The small labels are learned too, in the leaves that the large ones cannot use.
    assert_close(Case { rounds: 200, rows: 2000, scored: |row| row[3] != 0, ..scaled });
}

#[test]
fn one_positive_in_a_thousand() {
    assert_close(Case {
        rows: 40_000,
        rounds: 30,
        label: |_, score, draw| f64::from(draw.unit() < sigmoid(1.5 * score - 8.0)),
        ..BINARY
    });
}

#[test]
fn tweedie_labels() {
    let claims =
        |_: &Row, score: f64, draw: Draw| f64::from(draw.unit() < 0.15) * (7.0 + score + draw.with(0).normal()).exp();
    assert_close(Case { objective: "tweedie", rows: 10_000, rounds: 30, label: claims, ..PLAIN });
}

#[test]
fn late_rounds() {
    assert_close(Case {
        rows: 3000,
        rounds: 500,
        label: |_, score, draw| f64::from(draw.unit() < sigmoid(12.0 * score)),
        ..BINARY
    });
}
