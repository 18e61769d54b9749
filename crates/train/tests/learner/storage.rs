//! Encodings, plans and limits on memory: how they are chosen, and that none changes a model.

use std::ops::ControlFlow;

use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Entries, Kind, Table, Values};
use lodgepole_train::{Examples, Job, Seat, Strategy, fit_at, plan};

use crate::tables::{drawn, params, train};

/// A column that lists its cells other than 0.
struct Listed(Vec<f64>);

impl Values for Listed {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, _: usize, _: &mut [f64]) {
        panic!("a sparse column was read in full");
    }

    fn entries(&self) -> Option<Entries> {
        let (rows, cells) = (0..).zip(&self.0).filter(|(_, cell)| **cell != 0.0).unzip();
        Some(Entries { fill: 0.0, rows, cells })
    }
}

/// A column of a kind that one encoding or another suits.
fn column(rows: usize, seed: Draw) -> Column<'static> {
    let (values, share) = (2 + seed.with(0).below(12), seed.with(1).unit().powi(4));
    let category = |levels: usize, level: &dyn Fn(usize, Draw) -> usize| Column {
        kind: Kind::Text((0..levels).map(|level| level.to_string()).collect()),
        ..drawn(rows, seed, |row, draw| level(row, draw) as f64)
    };
    let rare = |draw: Draw| draw.with(7).unit() < share;
    match seed.with(2).below(9) {
        0 => drawn(rows, seed, |_, draw| draw.normal()),
        1 => drawn(rows, seed, |_, draw| draw.below(values) as f64),
        2 => drawn(rows, seed, |_, draw| if rare(draw) { draw.normal() } else { 0.0 }),
        3 => drawn(rows, seed, |_, draw| if rare(draw) { draw.below(values) as f64 } else { f64::NAN }),
        // These follow from one hidden column, and so have few combinations.
        4 => drawn(rows, Draw(0), |_, draw| seed.with(draw.below(90) as u64).below(values) as f64),
        5 => drawn(rows, seed, |row, _| (row * values / rows) as f64),
        6 => category(values * 40, &|_, draw| if rare(draw) { draw.below(values * 40) } else { 3 }),
        7 => category(values * 30, &|row, _| row * values * 30 / rows),
        _ => category(values, &|_, draw| draw.below(values)),
    }
}

fn job(columns: Vec<Column<'static>>, settings: &str) -> Job<'static> {
    let cells: Vec<Vec<f64>> = columns.iter().map(Column::to_vec).collect();
    let effect = |at: usize, cell: f64| Draw(at as u64).with((cell * 2.0) as i64 as u64).normal();
    let label =
        |row: usize, draw: Draw| draw.normal() + (0..cells.len()).map(|at| effect(at, cells[at][row])).sum::<f64>();
    let labels = drawn(cells[0].len(), Draw(1), label);
    Job::new(Examples::new(Table::new(columns).unwrap(), vec![labels]), params(settings))
}

fn random_job(seed: u64, rows: usize, columns: u64, settings: &str) -> Job<'static> {
    job((0..columns).map(|at| column(rows, Draw(seed).with(at))).collect(), settings)
}

const SETTINGS: [&str; 5] = [
    "n_estimators=3",
    "n_estimators=3 max_bin=600 colsample_bytree=0.6 subsample=0.7 min_child_samples=2",
    "max_rounds=2 n_folds=2 max_leaves=40",
    "n_estimators=2 colsample_bynode=0.5 reg_alpha=0.1 random_strength=1",
    "n_estimators=2 grow_policy=symmetric max_depth=6",
];

#[test]
fn no_encoding_or_plan_changes_a_model() {
    for seed in 0..15 {
        let (most_rows, columns) = [(3000, 45), (40_000, 3), (9000, 20)][seed as usize % 3];
        let rows = [40_000, 300, 5000, 2000][seed as usize % 4].min(most_rows);
        let mut job = random_job(seed, rows, columns, SETTINGS[seed as usize % 5]);
        job.examples.weights =
            (seed % 7 == 2).then(|| drawn(rows, Draw(2), |_, draw| 1e8f64.powf(draw.unit().round())));
        // Planned for a far longer job, so that the planner co-codes.
        let workload = plan(&Job { params: params("n_estimators=2000"), ..job.clone() }).unwrap().workload;
        let expected = train(&job).to_bytes();
        for (name, strategy) in Strategy::NAMED {
            let seat = Seat { strategy, workload: Some(workload.clone()), ..Seat::alone(&job).unwrap() };
            let model = fit_at(&job, seat, &mut |_| ControlFlow::Continue(())).unwrap().model;
            assert!(model.to_bytes() == expected, "seed {seed} differs under {name}");
        }
    }
}

#[test]
fn unsampled_and_held_out_rows_follow_a_tree_through_runs() {
    let sorted = drawn(2000, Draw(0), |row, _| (row / 100) as f64);
    let job = job(vec![sorted], "max_rounds=3 n_folds=2 subsample=0.7");
    let expected = train(&job).to_bytes();
    for (name, strategy) in Strategy::NAMED {
        let seat = Seat { strategy, ..Seat::alone(&job).unwrap() };
        let model = fit_at(&job, seat, &mut |_| ControlFlow::Continue(())).unwrap().model;
        assert!(model.to_bytes() == expected, "the model differs under {name}");
    }
}

#[test]
fn sparse_columns_give_the_dense_model_without_being_read_in_full() {
    for (seed, settings) in (0..).zip(SETTINGS) {
        let cell =
            |at: u64, draw: Draw| if draw.unit() * at as f64 <= 0.7 { draw.with(0).below(9) as f64 - 2.0 } else { 0.0 };
        let columns = (0..400).map(|at| drawn(3000, Draw(seed).with(at), |_, draw| cell(at, draw)));
        let dense = job(columns.collect(), settings);
        let mut sparse = dense.clone();
        let listed =
            dense.examples.features.columns().iter().map(|column| Column::new(Kind::Number, Listed(column.to_vec())));
        sparse.examples.features = Table::new(listed.collect()).unwrap();
        assert!(train(&sparse).to_bytes() == train(&dense).to_bytes(), "{settings}");
    }
}

/// The least limit that a job accepts, found by doing as its refusals say.
fn least_limit(job: &mut Job) -> u64 {
    job.params.memory_limit = Some(1000);
    while let Err(refusal) = plan(job) {
        let message = refusal.to_string();
        let needed: u64 = message.split_once("needs ").unwrap().1.split_once(" MB").unwrap().0.parse().unwrap();
        assert!(message.starts_with("memory_limit") && needed * 1_000_000 > job.params.memory(), "{message}");
        job.params.memory_limit = Some(needed * 1_000_000);
    }
    job.params.memory()
}

#[test]
fn no_limit_on_memory_changes_a_model() {
    for (seed, settings) in (0..).zip(SETTINGS) {
        let mut job = random_job(seed, 40_000, 100, settings);
        let (expected, free) = (train(&job).to_bytes(), plan(&job).unwrap());
        let least = least_limit(&mut job);
        let tight = plan(&job).unwrap();
        assert!(free.bins_on_disk == 0 && tight.bins_on_disk > 0, "{tight}");
        assert!(tight.memory.histograms <= free.memory.histograms);
        for limit in [least, least + 4_000_000] {
            job.params.memory_limit = Some(limit);
            assert!(train(&job).to_bytes() == expected, "{settings} differs within {limit} bytes");
        }
    }
}

#[test]
fn the_same_table_is_planned_harder_for_a_longer_job() {
    let columns = (0..24).map(|at| drawn(30_000, Draw(at), |_, draw| draw.below(3) as f64));
    let brief = job(columns.collect(), "n_estimators=1 max_leaves=4");
    let long = Job { params: params("n_folds=5 learning_rate=0.01"), ..brief.clone() };
    let (brief, long) = (plan(&brief).unwrap(), plan(&long).unwrap());
    assert!(brief.groups.iter().all(|group| group.encoding == "dense, 8 bits"), "{brief}");
    assert!(long.groups.iter().all(|group| group.encoding.starts_with("co-coded")), "{long}");
    assert!(long.groups.len() <= 8 && long.relative_cost < 0.95, "{long}");
    assert!(long.to_string().contains("2500 x best-first rounds"), "{long}");
}
