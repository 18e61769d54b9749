//! A small model that uses every part of the format, and helpers that the tests share.

use std::sync::Arc;

use lodgepole_model::*;

pub const NAN: f64 = f64::NAN;

pub fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

pub fn input(name: &str, kind: InputKind) -> Input {
    Input { name: Some(name.into()), kind }
}

pub fn category(levels: &[&str]) -> InputKind {
    InputKind::Category { levels: strings(levels) }
}

pub fn leaf(value: f64) -> Node {
    Node { split: None, value, rows: 10, hessian: 2.5 }
}

pub fn fork(feature: u32, condition: Condition, missing: Missing, left: u32, gain: f64) -> Node {
    Node { split: Some(Split { feature: FeatureId(feature), condition, missing, left, gain }), ..leaf(0.0) }
}

pub fn target(classes: Option<Classes>) -> Target {
    Target { name: None, classes, threshold: None }
}

/// The cells, with `None` for NaN so that they can be compared.
pub fn cells(values: &Arc<dyn Values + '_>) -> Vec<Option<f64>> {
    let column = Column { name: None, kind: Kind::Number, values: Arc::clone(values) };
    column.to_vec().into_iter().map(|cell| Some(cell).filter(|cell| !cell.is_nan())).collect()
}

/// The model in `tests/version-1.lpm`.
pub fn model() -> Model {
    let inputs = vec![
        input("age", InputKind::Number),
        input("city", category(&["Lima", "Oslo", "Pune"])),
        input("plan", category(&["1", "2"])),
        input("joined", InputKind::Instant { zone: Some("Asia/Tokyo".into()) }),
    ];
    let pairs = LevelTable {
        first: FeatureId(1),
        second: Some(FeatureId(2)),
        keys: vec![LevelTable::key(0.0, 1.0), LevelTable::key(2.0, NAN)],
        statistics: vec![(LevelStatistic::Count, vec![7.0, 3.0, 0.0]), (LevelStatistic::Mean, vec![0.9, 0.1, 0.5])],
    };
    let first = vec![
        fork(0, Condition::AtMost(30.0), Missing::RightWithZero, 1, 8.0),
        leaf(1.0),
        fork(1, Condition::OneOf(vec![0, 2]), Missing::Right, 3, 4.0),
        leaf(2.0),
        leaf(4.0),
    ];
    let second = vec![
        fork(4, Condition::AtMost(0.5), Missing::Left, 1, 2.0),
        leaf(8.0),
        fork(6, Condition::AtMost(0.6), Missing::LeftWithZero, 3, 2.0),
        leaf(16.0),
        leaf(32.0),
    ];
    let curves = vec![Curve { rows: "validation".into(), metric: "rmse".into(), values: vec![2.0, 1.5] }];
    let list = Value::List(vec![Value::Integer(-1), Value::Number(1.0), Value::Text("auto".into()), Value::None]);
    Model {
        schema: Schema { origin: None, inputs },
        derived: vec![Derived::Date(FeatureId(3), DatePart::Weekday), Derived::Levels(pairs)],
        targets: vec![Target { name: Some("spend".into()), ..target(None) }],
        objective: Objective::Huber { delta: 1.5 },
        offset_column: None,
        boosters: vec![
            Booster { weight: 0.5, base: vec![1.0], trees: [first, second].map(|nodes| Tree { nodes }).into(), curves },
            Booster { weight: 0.5, base: vec![3.0], trees: Vec::new(), curves: Vec::new() },
        ],
        parameters: vec![("example".into(), Value::Map(vec![("age".into(), list)]))],
        residuals: vec![Residuals { rows: 20, quantiles: vec![-1.0, 0.0, 2.0] }],
    }
}

/// Three rows for [`model`], whose margins are [`MARGINS`].
pub fn columns() -> Vec<Column<'static>> {
    vec![
        Column::numbers([30.0, 0.0, NAN]).named("age"),
        Column::text([Some("Oslo"), Some("Lima"), Some("Nice")]).named("city"),
        Column::numbers([1.0, 2.0, 2.0]).named("plan"),
        // A Monday, a Tuesday and a Wednesday in Tokyo.
        Column::text([Some("2024-01-01"), Some("2024-01-01T20:00:00Z"), Some("2024-01-03")]).named("joined"),
    ]
}

pub const MARGINS: [f64; 3] = [6.5, 19.0, 12.0];
