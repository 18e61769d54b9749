//! Random models and tables, on which every path must give the bits of [`Tree::leaf`].

use std::sync::Arc;

use lodgepole_model::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::sample::{self, NAN, fork, input, leaf};
use crate::{allocations, sparse};

/// Enough levels to reach each way of testing a set.
const LEVELS: [usize; 4] = [5, 700, 5000, 20_000];
const NUMBERS: usize = 2;
const INSTANT: usize = NUMBERS + LEVELS.len();
const FEATURES: usize = INSTANT + 4;

struct Random(u64);

impl Random {
    fn below(&mut self, count: usize) -> usize {
        self.0 += 1;
        xxh3_64(&self.0.to_le_bytes()) as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn fraction(&mut self) -> f64 {
        self.below(1_000_003) as f64 / 1_000_003.0
    }

    /// A cell or threshold, from so few that the two are often equal.
    fn value(&mut self, feature: usize) -> f64 {
        match feature {
            0..NUMBERS if self.below(8) == 0 => self.pick(&[0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, 5e-324]),
            0 => self.below(1500) as f64 - 750.0,
            1 => 1.7e12 + self.below(60) as f64,
            NUMBERS..INSTANT => {
                let levels = self.pick(&[5, LEVELS[feature - NUMBERS]]);
                self.below(levels) as f64
            }
            INSTANT => self.below(1000) as f64 * 1e5,
            _ => self.below(24) as f64,
        }
    }

    fn condition(&mut self, feature: usize) -> Condition {
        if !(NUMBERS..INSTANT).contains(&feature) || self.below(4) == 0 {
            return Condition::AtMost(self.value(feature));
        }
        let mut levels: Vec<_> = (0..self.pick(&[0, 3, 400])).map(|_| self.value(feature) as u32).collect();
        levels.sort_unstable();
        levels.dedup();
        Condition::OneOf(levels)
    }

    fn tree(&mut self, leaves: usize) -> Tree {
        let (mut nodes, mut open) = (vec![leaf(self.fraction())], vec![0]);
        let by_levels = self.pick(&[false, true]);
        for _ in 1..leaves {
            let (at, left) = (open.remove(if by_levels { 0 } else { self.below(open.len()) }), nodes.len());
            let feature =
                self.below(if by_levels && leaves > 32 { NUMBERS + 6 } else { FEATURES + 6 }).saturating_sub(6);
            let missing = self.pick(&[Missing::Left, Missing::Right, Missing::LeftWithZero, Missing::RightWithZero]);
            nodes[at] = fork(feature as u32, self.condition(feature), missing, left as u32, 1.0);
            nodes.extend([leaf(self.fraction()), leaf(-self.fraction())]);
            open.extend([left, left + 1]);
        }
        Tree { nodes }
    }

    fn table(&mut self, first: usize, second: Option<usize>) -> LevelTable {
        let mut key = || LevelTable::key(self.cell(first), second.map_or(NAN, |second| self.cell(second)));
        let mut keys: Vec<_> = (0..400).map(|_| key()).collect();
        keys.sort_unstable();
        keys.dedup();
        let numbers = (0..=keys.len()).map(|_| self.below(24) as f32).collect();
        let id = |feature| FeatureId(feature as u32);
        LevelTable { first: id(first), second: second.map(id), keys, statistics: vec![(LevelStatistic::Mean, numbers)] }
    }

    fn cell(&mut self, feature: usize) -> f64 {
        if self.below(10) == 0 { NAN } else { self.value(feature) }
    }

    fn model(&mut self) -> Model {
        let levels = |count| InputKind::Category { levels: (0..count).map(|level| format!("{level:05}")).collect() };
        let kinds = [InputKind::Number, InputKind::Number].into_iter().chain(LEVELS.map(levels));
        let kinds = kinds.chain([InputKind::Instant { zone: None }]).enumerate();
        let outputs = self.pick(&[1, 1, 3]);
        let booster = |random: &mut Self| {
            let leaves = |random: &mut Self| random.pick(&[1, 2, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 700]);
            let sizes: Vec<_> = (0..outputs * random.pick(&[0, 1, 4, 10])).map(|_| leaves(random)).collect();
            let trees = sizes.into_iter().map(|leaves| random.tree(leaves)).collect();
            let base = (0..outputs).map(|_| random.fraction()).collect();
            Booster { weight: random.fraction(), base, trees, curves: Vec::new() }
        };
        Model {
            schema: Schema { origin: None, inputs: kinds.map(|(at, kind)| input(&at.to_string(), kind)).collect() },
            derived: vec![
                Derived::Date(FeatureId(INSTANT as u32), DatePart::Hour),
                Derived::Levels(self.table(NUMBERS + 1, None)),
                Derived::Levels(self.table(NUMBERS, Some(NUMBERS + 2))),
            ],
            targets: vec![sample::target(None); outputs],
            boosters: (0..self.pick(&[1, 2])).map(|_| booster(self)).collect(),
            residuals: Vec::new(),
            ..sample::model()
        }
    }
}

/// A row's inputs and derived features.
fn features(model: &Model, row: &[f64]) -> Vec<f64> {
    let mut features = row.to_vec();
    features.extend(model.derived.iter().map(|derived| match derived {
        Derived::Date(column, _) => row[column.index()] % 86400.0 / 3600.0,
        Derived::Levels(table) => {
            let key = LevelTable::key(row[table.first.index()], table.second.map_or(NAN, |second| row[second.index()]));
            table.statistics[0].1[table.keys.iter().position(|&known| known == key).unwrap_or(table.keys.len())].into()
        }
    }));
    features
}

fn reference_leaves(model: &Model, row: &[f64], rounds: usize) -> Vec<u32> {
    let features = features(model, row);
    let trees = model.boosters.iter().flat_map(|booster| booster.trees.chunks(model.outputs()).take(rounds).flatten());
    trees.map(|tree| tree.leaf(|feature| features[feature.index()]) as u32).collect()
}

fn bits(values: &[f64]) -> Vec<u64> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn reference(model: &Model, row: &[f64], rounds: usize, offset: f64) -> Vec<u64> {
    let (features, mut totals) = (features(model, row), vec![0.0; model.outputs()]);
    for booster in &model.boosters {
        let mut sums = booster.base.clone();
        for round in booster.trees.chunks(sums.len()).take(rounds) {
            for (sum, tree) in sums.iter_mut().zip(round) {
                *sum += tree.nodes[tree.leaf(|feature| features[feature.index()])].value;
            }
        }
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += booster.weight * sum);
    }
    totals.iter().map(|total| (total + offset).to_bits()).collect()
}

#[test]
fn every_path_agrees_with_the_plain_walk() {
    for seed in 0..24 {
        let mut random = Random(seed << 32);
        let model = Arc::new(random.model());
        let count = if seed % 4 == 0 { 6000 } else { 600 };
        let rows: Vec<Vec<f64>> = (0..count).map(|_| (0..=INSTANT).map(|at| random.cell(at)).collect()).collect();
        let column = |(at, input): (usize, &Input)| {
            let kind = match &input.kind {
                InputKind::Number => Kind::Number,
                InputKind::Category { levels } => Kind::Text(levels[..].into()),
                InputKind::Instant { .. } => Kind::Instant { zone: None },
            };
            Column::new(kind, rows.iter().map(|row| row[at]).collect::<Vec<_>>())
        };
        let table = Table::new(model.schema.inputs.iter().enumerate().map(column).collect()).unwrap();
        let (rounds, offsets) =
            (random.pick(&[None, None, Some(3)]), Column::numbers((0..count).map(|row| row as f64)));
        let margins = |(at, row): (usize, &Vec<f64>)| reference(&model, row, rounds.unwrap_or(usize::MAX), at as f64);
        let expected: Vec<_> = rows.iter().enumerate().flat_map(margins).collect();
        let leaves: Vec<_> =
            rows.iter().flat_map(|row| reference_leaves(&model, row, rounds.unwrap_or(usize::MAX))).collect();
        for backend in Backend::available() {
            let predictor = Predictor::with_backend(Arc::clone(&model), backend).unwrap();
            for (part, threads) in [(0..count, 1), (0..count, 3), (0..0, 1), (5..6, 1), (20..32, 1), (40..53, 8)] {
                let taken: Arc<[usize]> = part.clone().collect();
                let offsets = vec![offsets.take(Arc::clone(&taken))];
                let options = PredictOptions { offsets, rounds, threads: Some(threads), ..PredictOptions::default() };
                let (table, case) = (table.take(taken), format!("{seed} {} {part:?}", backend.name()));
                let Predictions { values, width } = predictor.margins(&table, &options).unwrap();
                assert!(bits(&values) == expected[part.start * width..part.end * width], "{case}");
                let Leaves { nodes, width } = predictor.leaves(&table, &options).unwrap();
                assert!(nodes == leaves[part.start * width..part.end * width], "{case}");
            }
        }
    }
}

#[test]
fn single_rows_agree_with_the_plain_walk_and_allocate_nothing() {
    let check = |predictor: &Predictor, mut random: Random| {
        let (model, mut row) = (predictor.model(), Row::new(predictor));
        for _ in 0..40 {
            let (cells, rounds) = (Vec::from_iter((0..=INSTANT).map(|at| random.cell(at))), random.below(12));
            let (margins, leaves) = (reference(model, &cells, rounds, 0.5), reference_leaves(model, &cells, rounds));
            let spelt = random.below(2) == 0;
            let cell = |at: usize| match &model.schema.inputs[at].kind {
                _ if cells[at].is_nan() => Cell::Missing,
                InputKind::Category { levels } if spelt => Cell::Text(&levels[cells[at] as usize]),
                InputKind::Instant { .. } => Cell::Instant { seconds: cells[at], has_zone: false },
                _ => Cell::Number(cells[at]),
            };
            let work = || {
                predictor.inputs().iter().for_each(|&at| row.set(at, cell(at)).unwrap());
                let found = row.margins(RowOptions { offsets: &[0.5], rounds: Some(rounds) }).unwrap();
                assert!(found.iter().map(|margin| margin.to_bits()).eq(margins.iter().copied()));
                assert_eq!(row.leaves(Some(rounds)), leaves);
            };
            assert_eq!(allocations::during(work), 0);
        }
    };
    for seed in 0..10 {
        let predictor = &Predictor::new(Arc::new(Random(seed << 32).model())).unwrap();
        std::thread::scope(|scope| {
            (1..3).for_each(|thread| drop(scope.spawn(move || check(predictor, Random(thread << 20)))))
        });
    }
}

/// Thresholds that `f32` holds, thresholds between two of its values, and some beyond its range.
fn awkward(random: &mut Random) -> f64 {
    let near = f64::from(random.below(3000) as f32 / 7.0 - 200.0);
    let far = random.pick(&[0.0, 1e300, -1e300, 1e-60, -1e-60, f64::INFINITY, f64::NEG_INFINITY]);
    random.pick(&[near, near, near, near.next_up(), near.next_down(), far])
}

#[test]
fn matrices_agree_with_the_plain_walk() {
    for (seed, columns) in (0..).zip([1, 3, 15, 16, 17, 40, 40, 90]) {
        let mut random = Random(seed << 32);
        let leaves = [2, 9, 31, 65, 256, if seed % 2 == 0 { 256 } else { 300 }];
        let mut trees = Vec::from_iter(leaves.map(|leaves| random.tree(leaves)));
        for split in trees.iter_mut().flat_map(|tree| &mut tree.nodes).filter_map(|node| node.split.as_mut()) {
            split.feature = FeatureId((random.below(columns) * random.below(columns + 1) / columns) as u32);
            split.condition = Condition::AtMost(awkward(&mut random));
            split.missing = if seed % 4 == 0 { split.missing } else { random.pick(&[Missing::Left, Missing::Right]) };
        }
        let inputs = vec![Input { name: None, kind: InputKind::Number }; columns];
        let boosters = vec![Booster { weight: 1.0, base: vec![0.25], trees, curves: Vec::new() }];
        let model = Model { schema: Schema { inputs, origin: None }, derived: Vec::new(), boosters, ..sample::model() };
        for rows in [3, 13, 1030] {
            let cell = |random: &mut Random| [awkward(random) as f32, 0.0, f32::NAN][random.pick(&[0, 0, 0, 1, 1, 2])];
            assert_matrices_agree(&model, Vec::from_iter((0..rows * columns).map(|_| cell(&mut random))));
        }
    }
}

fn assert_matrices_agree(model: &Model, singles: Vec<f32>) {
    let (width, doubles) = (model.schema.inputs.len(), Vec::from_iter(singles.iter().map(|&cell| f64::from(cell))));
    let expected = Vec::from_iter(doubles.chunks(width).flat_map(|row| reference(model, row, usize::MAX, 0.0)));
    let stored = |at| doubles[at..].iter().step_by(width).map(|&cell| (cell != 0.0).then_some(cell)).collect();
    let sparse = sparse::both_ways(&Vec::from_iter((0..width).map(stored))).map(Table::from);
    let dense = [DenseMatrix::from_f32(width, singles), DenseMatrix::from_f64(width, doubles.clone())];
    let dense = dense.map(|matrix| Table::from(matrix.unwrap()));
    let apart = Table::new(dense[0].columns().to_vec()).unwrap();
    for backend in Backend::available() {
        let predictor = Predictor::with_backend(Arc::new(model.clone()), backend).unwrap();
        for (form, table) in dense.iter().chain(&sparse).chain([&apart]).enumerate() {
            let found = predictor.margins(table, &PredictOptions::default()).unwrap();
            assert!(bits(&found.values) == expected, "{width} columns, form {form}, {}", backend.name());
        }
    }
}
