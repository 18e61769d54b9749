//! Seeded tables and jobs.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Kind, Model, PredictOptions, Predictor, Table, Value};
use lodgepole_train::{Examples, Job, Params, fit};

/// Parameters as they would be typed: `name=value`, separated by spaces.
pub fn params(settings: &str) -> Params {
    let mut params = Params::default();
    for (name, value) in settings.split_whitespace().map(|setting| setting.split_once('=').unwrap()) {
        params.set(name, &Value::Text(value.into())).unwrap();
    }
    params
}

pub fn train(job: &Job) -> Model {
    fit(job, &mut |_| ControlFlow::Continue(())).unwrap().model
}

pub fn margins(model: Model, table: &Table) -> Vec<f64> {
    Predictor::new(Arc::new(model)).unwrap().margins(table, &PredictOptions::default()).unwrap().values
}

/// A column with a value for each row's draw.
pub fn drawn(rows: usize, draw: Draw, value: impl Fn(usize, Draw) -> f64) -> Column<'static> {
    Column::numbers((0..rows).map(|row| value(row, draw.with(row as u64))))
}

/// A table with every kind of column, and a noisy score that depends on all of them.
pub fn mixed(rows: usize, seed: u64) -> (Table<'static>, Vec<f64>) {
    let draw = |name| Draw(seed).named(name);
    let category = |name, levels: usize| {
        let level = |_, draw: Draw| if draw.with(0).unit() < 0.05 { f64::NAN } else { draw.below(levels) as f64 };
        let dictionary = (0..levels).map(|level| format!("{name}{level}")).collect();
        Column { kind: Kind::Text(dictionary), ..drawn(rows, draw(name), level) }.named(name)
    };
    let columns = vec![
        drawn(rows, draw("a"), |_, draw| draw.normal()).named("a"),
        category("few", 5),
        drawn(rows, draw("b"), |_, draw| if draw.unit() < 0.2 { f64::NAN } else { draw.with(0).unit() }).named("b"),
        category("many", 300),
        Column {
            kind: Kind::Instant { zone: None },
            ..drawn(rows, draw("when"), |row, _| 1.7e9 + 9000.0 * row as f64)
        }
        .named("when"),
        category("some", 9),
        drawn(rows, draw("flag"), |_, draw| f64::from(draw.unit() < 0.01)).named("flag"),
    ];
    let cells: Vec<Vec<f64>> = columns.iter().map(Column::to_vec).collect();
    let score = |row: usize| {
        let [a, few, b, many, when, some, flag] = std::array::from_fn(|column| cells[column][row]);
        let effect = |level: f64| Draw(1).with(level as u64).normal();
        let weekend = f64::from((when / 86_400.0 + 3.0) % 7.0 >= 5.0);
        let noise = draw("noise").with(row as u64).normal();
        a + if b.is_nan() { 1.0 } else { -b }
            + 0.5 * effect(many)
            + effect(few * 9.0 + some + 400.0)
            + weekend
            + 2.0 * flag
            + 0.5 * noise
    };
    (Table::new(columns).unwrap(), (0..rows).map(score).collect())
}

/// That table with labels that suit an objective. `multiclass` and `multilabel` stand for kinds of log loss.
pub fn examples(objective: &str, rows: usize, seed: u64) -> Examples<'static> {
    let (table, scores) = mixed(rows, seed);
    let labels = |label: &dyn Fn(f64) -> f64| Column::numbers(scores.iter().map(|&score| label(score)));
    let targets = match objective {
        "log_loss" => vec![labels(&|score| f64::from(score > 0.0))],
        "multilabel" => vec![labels(&|score| f64::from(score > 0.0)), labels(&|score| f64::from(score.abs() > 1.0))],
        "multiclass" | "lambdarank" => vec![labels(&|score| (score + 1.0).round().clamp(0.0, 3.0))],
        "poisson" | "tweedie" => vec![labels(&|score| (score / 2.0).exp().floor())],
        "gamma" => vec![labels(&|score| (score / 2.0).exp())],
        _ => vec![labels(&|score| score)],
    };
    let query = (objective == "lambdarank").then(|| drawn(rows, Draw(0), |row, _| (row / 10) as f64));
    Examples { query, ..Examples::new(table, targets) }
}

pub fn job(objective: &str, rows: usize, settings: &str) -> Job<'static> {
    let name = if objective.starts_with("multi") { "log_loss" } else { objective };
    Job::new(examples(objective, rows, 0), params(&format!("objective={name} {settings}")))
}

pub const OBJECTIVES: [&str; 11] = [
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
    "log_loss",
    "multiclass",
    "multilabel",
    "lambdarank",
];
