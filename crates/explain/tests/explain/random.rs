//! Small random models with every kind of column, feature and split, and the plain meaning of their trees.

use std::sync::Arc;

use lodgepole_kernels::Draw;
use lodgepole_model::*;

/// Two numbers, two categories and a date.
pub const INPUTS: usize = 5;
/// Each feature's player. After the inputs come an hour, a weekday, a category's count, and two tables of one pair.
pub const PLAYER: [usize; 10] = [0, 1, 2, 3, 4, 4, 4, 2, 5, 5];
const LEVELS: usize = 6;
const HOUR: f64 = 3600.0;

pub struct Random(pub Draw);

pub fn leaf(value: f64, rows: u64) -> Node {
    Node { split: None, value, rows, hessian: rows as f64 / 4.0 }
}

pub fn split(feature: usize, condition: Condition, left: usize) -> Option<Split> {
    Some(Split { feature: FeatureId(feature as u32), condition, missing: Missing::Left, left: left as u32, gain: 1.0 })
}

/// A regression on columns of these kinds, with one booster.
pub fn model_of(kinds: Vec<InputKind>, trees: Vec<Tree>) -> Model {
    let inputs = kinds.into_iter().enumerate().map(|(at, kind)| Input { name: Some(format!("c{at}")), kind });
    Model {
        schema: Schema { inputs: inputs.collect(), origin: None },
        derived: Vec::new(),
        targets: vec![Target { name: None, classes: None, threshold: None }],
        objective: Objective::SquaredError,
        offset_column: None,
        boosters: vec![Booster { weight: 1.0, base: vec![0.0], trees, curves: Vec::new() }],
        parameters: Vec::new(),
        residuals: Vec::new(),
    }
}

pub fn predictor(model: &Model) -> Predictor {
    Predictor::new(Arc::new(model.clone())).unwrap()
}

pub fn table(model: &Model, rows: &[Vec<f64>]) -> Table<'static> {
    let column = |(at, input): (usize, &Input)| {
        let kind = match &input.kind {
            InputKind::Number => Kind::Number,
            InputKind::Category { levels } => Kind::Text(levels[..].into()),
            InputKind::Instant { .. } => Kind::Instant { zone: None },
        };
        Column::new(kind, rows.iter().map(|row| row[at]).collect::<Vec<_>>()).named(format!("c{at}"))
    };
    // In another order than the model's, so that nothing can rely on positions.
    Table::new(model.schema.inputs.iter().enumerate().rev().map(column).collect()).unwrap()
}

impl Random {
    pub fn below(&mut self, count: usize) -> usize {
        self.0 = self.0.with(1);
        self.0.below(count)
    }

    pub fn fraction(&mut self) -> f64 {
        self.below(2001) as f64 / 1000.0 - 1.0
    }

    /// A cell or a threshold, from so few that the two are often equal.
    fn value(&mut self, feature: usize) -> f64 {
        match feature {
            0 | 1 => self.below(7) as f64 - 3.0,
            4 => self.below(24 * 14) as f64 * HOUR,
            5 => self.below(24) as f64,
            _ => self.below(LEVELS) as f64,
        }
    }

    pub fn rows(&mut self, count: usize) -> Vec<Vec<f64>> {
        let mut cell = |column| if self.below(8) == 0 { f64::NAN } else { self.value(column) };
        (0..count).map(|_| (0..INPUTS).map(&mut cell).collect()).collect()
    }

    fn tree(&mut self, leaves: usize) -> Tree {
        let (mut nodes, mut open) = (vec![leaf(self.fraction(), 300)], vec![0]);
        for _ in 1..leaves {
            let (at, feature) = (open.swap_remove(self.below(open.len())), self.below(PLAYER.len()));
            let condition = match feature {
                2 | 3 => Condition::OneOf((0..LEVELS as u32).filter(|_| self.below(2) == 0).collect()),
                _ => Condition::AtMost(self.value(feature)),
            };
            let missing = [Missing::Left, Missing::Right, Missing::LeftWithZero, Missing::RightWithZero][self.below(4)];
            let gain = self.fraction() + 0.9;
            nodes[at].split = split(feature, condition, nodes.len()).map(|split| Split { missing, gain, ..split });
            // Some children get no rows, as in symmetric trees.
            let left = if self.below(10) == 0 { 0 } else { self.below(nodes[at].rows as usize + 1) as u64 };
            open.extend([nodes.len(), nodes.len() + 1]);
            nodes.extend([leaf(self.fraction(), left), leaf(self.fraction(), nodes[at].rows - left)]);
        }
        Tree { nodes }
    }

    fn levels(&mut self, first: u32, second: Option<u32>) -> Derived {
        let seconds = second.map_or(vec![f64::NAN], |_| (0..LEVELS).map(|level| level as f64).collect());
        let keys: Vec<_> =
            (0..LEVELS).flat_map(|a| seconds.iter().map(move |&b| LevelTable::key(a as f64, b))).collect();
        let statistics = vec![(LevelStatistic::Count, (0..=keys.len()).map(|_| self.below(LEVELS) as f32).collect())];
        Derived::Levels(LevelTable { first: FeatureId(first), second: second.map(FeatureId), keys, statistics })
    }

    pub fn model(&mut self) -> Model {
        let category = InputKind::Category { levels: (0..LEVELS).map(|level| format!("level {level}")).collect() };
        let date = InputKind::Instant { zone: None };
        let mut model = model_of(vec![InputKind::Number, InputKind::Number, category.clone(), category, date], vec![]);
        let parts = [DatePart::Hour, DatePart::Weekday].map(|part| Derived::Date(FeatureId(4), part));
        model.derived =
            [&parts[..], &[self.levels(2, None), self.levels(2, Some(3)), self.levels(3, Some(2))]].concat();
        let outputs = [1, 1, 3][self.below(3)];
        model.targets = vec![model.targets[0].clone(); outputs];
        let booster = |weight| {
            let trees = [1, 2, 5, 40, 12].repeat(outputs).into_iter().map(|leaves| self.tree(leaves)).collect();
            Booster { weight, base: (0..outputs).map(|_| self.fraction()).collect(), trees, curves: Vec::new() }
        };
        model.boosters = [0.3, 0.7].map(booster).into();
        model
    }
}

/// A row's inputs and derived features.
pub fn features(model: &Model, row: &[f64]) -> Vec<f64> {
    let inputs: Vec<Arc<dyn Values>> = row.iter().map(|&cell| Arc::new(vec![cell]) as _).collect();
    let derived = model.derived.iter().flat_map(|derived| derived.values(&inputs, &model.schema));
    let cell = |values| Column { name: None, kind: Kind::Number, values }.to_vec()[0];
    row.iter().copied().chain(derived.map(cell)).collect()
}

/// The margin that is expected when only the features of the players in the bit set `known` are.
pub fn expected(model: &Model, margin: usize, features: &[f64], known: usize) -> f64 {
    fn below(tree: &Tree, at: usize, features: &[f64], known: usize) -> f64 {
        let Some(split) = &tree.nodes[at].split else { return tree.nodes[at].value };
        let (left, feature) = (split.left as usize, split.feature.index());
        let share = match tree.nodes[at].rows {
            _ if known >> PLAYER[feature] & 1 == 1 => f64::from(split.goes_left(features[feature])),
            0 => 0.5,
            rows => tree.nodes[left].rows as f64 / rows as f64,
        };
        share * below(tree, left, features, known) + (1.0 - share) * below(tree, left + 1, features, known)
    }
    let of_booster = |booster: &Booster| {
        let trees = booster.trees.chunks(model.outputs()).map(|round| below(&round[margin], 0, features, known));
        booster.weight * (booster.base[margin] + trees.sum::<f64>())
    };
    model.boosters.iter().map(of_booster).sum()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "at {at}: {found} is not {expected}");
    }
}
