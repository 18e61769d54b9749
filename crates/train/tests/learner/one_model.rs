//! The same job gives the same file on any threads, back end, group or batch of leaves.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use lodgepole_group::{Grid, InMemory};
use lodgepole_kernels::{Backend, Draw};
use lodgepole_model::{Column, Table};
use lodgepole_train::{CallerError, CustomMetric, Examples, Job, Seat, Strategy, TrainError, Trainer, fit_at};

use crate::tables::{OBJECTIVES, drawn, examples, job, train};

fn share<'a>(examples: &Examples<'a>, rows: &[Range<u64>], columns: &[usize]) -> Examples<'a> {
    let mut share = examples.take(rows.iter().cloned().flatten().map(|row| row as usize).collect());
    share.features = Table::new(columns.iter().map(|&at| share.features.columns()[at].clone()).collect()).unwrap();
    share
}

/// Uneven, interleaved ranges of rows, cut between queries. With three or more holders, the second has none.
fn ranges(rows: usize, holders: usize, holder: usize) -> Vec<Range<u64>> {
    let cuts = [0, 3, 4, 20, 45, 47, 71, 90, 100].map(|percent| (rows * percent / 1000 * 10) as u64);
    let owners: Vec<usize> = (0..holders).filter(|&holder| holders < 3 || holder != 1).collect();
    let owned = cuts.windows(2).zip(owners.iter().rev().cycle()).filter(|(_, owner)| **owner == holder);
    owned.map(|(cut, _)| cut[0]..cut[1]).collect()
}

/// Each participant's file, from a grid of `down` holders of rows by `across` holders of columns.
fn in_grid(job: &Job, down: usize, across: usize, leaf_batch: Option<usize>) -> Vec<Result<Vec<u8>, TrainError>> {
    let mut by_column: Vec<_> = (0..across).map(|_| InMemory::group(down).into_iter()).collect();
    let backends = Backend::available();
    std::thread::scope(|scope| {
        let mut participants = Vec::new();
        for row in 0..down {
            for (column, across_columns) in InMemory::group(across).into_iter().enumerate() {
                let (across_rows, backend) =
                    (by_column[column].next().unwrap(), backends[(row + column) % backends.len()]);
                participants.push(scope.spawn(move || {
                    let columns: Vec<usize> = (column..job.examples.features.columns().len()).step_by(across).collect();
                    let rows = ranges(job.examples.features.rows(), down, row);
                    // Everyone can divide rows by the first column, and some by the third.
                    let mirrored: Vec<usize> = [0, 2 * (column % 2)]
                        .into_iter()
                        .take(1 + column % 2)
                        .filter(|at| !columns.contains(at))
                        .collect();
                    let held = [&columns[..], &mirrored].concat();
                    let mut job = Job { examples: share(&job.examples, &rows, &held), ..job.clone() };
                    job.eval_sets
                        .iter_mut()
                        .for_each(|set| *set = share(set, &ranges(set.features.rows(), down, row), &held));
                    job.params.n_jobs = Some(1 + (row + column) as i64 % 2);
                    let grid = Grid { across_rows: &across_rows, across_columns: &across_columns };
                    let strategy = Strategy::NAMED[(3 * row + column) % Strategy::NAMED.len()].1;
                    let (eval_rows, workload) = (Vec::new(), None);
                    let seat =
                        Seat { grid, rows, eval_rows, columns, mirrored, workload, strategy, backend, leaf_batch };
                    let trained = fit_at(&job, seat, &mut |_| ControlFlow::Continue(()))?;
                    Ok(trained.model.to_bytes())
                }));
            }
        }
        participants.into_iter().map(|participant| participant.join().unwrap()).collect()
    })
}

fn assert_same_in(job: &Job, grids: &[(usize, usize, Option<usize>)], what: &str) {
    let expected = train(job);
    assert!(
        expected.boosters.iter().all(|booster| booster.trees.iter().any(|tree| tree.nodes.len() > 3)),
        "{what} grew nothing"
    );
    for &(down, across, batch) in grids {
        for file in in_grid(job, down, across, batch) {
            assert!(
                file.unwrap() == expected.to_bytes(),
                "{what} differs on {down} x {across} with batches of {batch:?}"
            );
        }
    }
}

const SAMPLING: &str = "subsample=0.7 colsample_bytree=0.8 colsample_bynode=0.7 random_strength=1 random_state=5";

#[test]
fn threads_back_ends_and_batches_do_not_matter() {
    // Enough rows for several blocks, a sample of the edges, and nodes past a packed word's capacity.
    for (objective, rows, settings) in [
        ("log_loss", 70_000, "n_estimators=3"),
        ("multiclass", 9000, "max_rounds=2"),
        ("gamma", 9000, "n_estimators=3 max_bin=1000"),
    ] {
        let mut job = job(objective, rows, &format!("{settings} {SAMPLING}"));
        let expected = train(&job).to_bytes();
        let backends = Backend::available().into_iter().cycle();
        for ((threads, leaf_batch), backend) in [(1, 1), (2, 2), (3, 7), (8, 1000)].into_iter().zip(backends) {
            job.params.n_jobs = Some(threads);
            let seat = Seat { backend, leaf_batch: Some(leaf_batch), ..Seat::alone(&job).unwrap() };
            let model = fit_at(&job, seat, &mut |_| ControlFlow::Continue(())).unwrap().model;
            assert!(model.to_bytes() == expected, "{objective} differs on {threads} threads with {}", backend.name());
        }
    }
}

#[test]
fn groups_of_one_to_five_do_not_matter() {
    let by_rows = (1..=5).map(|size| (size, 1, Some(size * size)));
    let grids: Vec<_> = by_rows.chain((2..=5).map(|size| (1, size, Some(7 - size)))).chain([(2, 2, None)]).collect();
    assert_same_in(&job("log_loss", 20_000, &format!("n_estimators=3 {SAMPLING}")), &grids, "one booster");
    assert_same_in(&job("squared_error", 1500, "max_rounds=3 n_folds=2"), &grids, "folds");
}

#[test]
fn every_objective_is_the_same_in_a_group() {
    for objective in OBJECTIVES {
        let mut job = job(objective, 1200, "max_rounds=3 n_folds=2");
        job.params.quantiles = (objective == "quantile").then(|| vec![0.2, 0.7]);
        assert_same_in(&job, &[(3, 2, Some(3))], objective);
        job.examples.weights = Some(drawn(1200, Draw(1), |_, draw| draw.below(4) as f64 * 0.3));
        job.examples.offsets = vec![drawn(1200, Draw(2), |_, draw| draw.unit() - 0.5)];
        assert_same_in(&job, &[(4, 1, None)], objective);
    }
}

#[test]
fn every_option_is_the_same_in_a_group() {
    let ids = |count| Some(drawn(1200, Draw(3), move |_, draw| draw.below(count) as f64));
    type Change<'a> = &'a dyn Fn(&mut Job);
    let options: [(&str, Change); 14] = [
        ("n_estimators=4 monotone_constraints=a=1,b=-1 reg_alpha=0.5 max_delta_step=0.7", &|_| ()),
        ("max_rounds=3 interaction_constraints=a,few,some;b,many", &|_| ()),
        ("n_estimators=4 grow_policy=symmetric max_depth=4 class_weight=balanced", &|_| ()),
        (
            "n_estimators=4 categorical_features=flag derived_features=all min_split_gain=0.1 min_child_weight=3",
            &|_| (),
        ),
        ("learning_rate=0.7 n_folds=1 early_stopping_rounds=2 eval_metric=auc,average_precision,accuracy", &|_| ()),
        ("learning_rate=30 max_rounds=4 n_folds=2", &|_| ()),
        ("max_rounds=3", &|job| job.examples.fold = ids(3)),
        ("max_rounds=3 n_folds=3", &|job| job.examples.group = ids(40)),
        ("max_rounds=3 n_folds=2", &|job| job.examples.time = ids(1000)),
        ("max_rounds=3", &|job| job.eval_sets = vec![examples("log_loss", 300, 1), examples("log_loss", 200, 2)]),
        ("max_rounds=3 n_folds=2", &|job| job.eval_sets = vec![examples("log_loss", 300, 1)]),
        ("n_estimators=3", &|job| job.init = Some(Arc::new(train(&self::job("log_loss", 200, "max_rounds=3"))))),
        ("n_estimators=3", &|job| job.positive_class = Some("0".into())),
        ("n_estimators=3", &|job| {
            (job.threshold, job.examples.targets) = (Some(0.3), examples("huber", 1200, 0).targets)
        }),
    ];
    for (settings, change) in options {
        let mut job = job("log_loss", 1200, settings);
        change(&mut job);
        assert_same_in(&job, &[(3, 2, Some(4))], settings);
    }
}

#[test]
fn gradients_that_need_two_words_are_the_same_in_a_group() {
    let mut job = job("log_loss", 3000, "n_estimators=3");
    job.examples.weights = Some(drawn(3000, Draw(1), |_, draw| if draw.unit() < 0.1 { 1e8 } else { 1.0 }));
    assert_same_in(&job, &[(3, 1, None), (1, 2, None)], "huge weights");
}

#[test]
fn mostly_constant_columns_are_the_same_in_a_group() {
    let cell = |column: u64, draw: Draw| {
        if draw.unit() < 0.1 {
            draw.with(0).below(6) as f64
        } else if column.is_multiple_of(3) {
            f64::NAN
        } else {
            2.0
        }
    };
    for heavy in [1.0, 1e8] {
        let mut job = job("squared_error", 20_000, &format!("n_estimators=3 {SAMPLING}"));
        let columns = (0..30).map(|column| drawn(20_000, Draw(column), |_, draw| cell(column, draw)));
        job.examples.features = Table::new(columns.collect()).unwrap();
        job.examples.weights = Some(drawn(20_000, Draw(99), |_, draw| if draw.unit() < 0.1 { heavy } else { 1.0 }));
        assert_same_in(&job, &[(1, 5, None), (3, 1, None)], "sparse columns");
    }
}

#[test]
fn one_participants_bad_row_fails_all_and_is_named() {
    let mut job = job("squared_error", 1000, "n_estimators=2");
    job.examples.targets = vec![Column::numbers((0..1000).map(|row| if row == 777 { f64::NAN } else { 1.0 }))];
    let errors: Vec<String> = in_grid(&job, 4, 1, None).into_iter().map(|file| file.unwrap_err().to_string()).collect();
    assert_eq!(errors.iter().filter(|error| error.contains("row 777")).count(), 1, "{errors:?}");
}

#[test]
fn a_callers_own_metric_is_refused_in_a_group() {
    struct Constant;
    impl CustomMetric for Constant {
        fn name(&self) -> String {
            "constant".into()
        }

        fn value(&self, _: &[f64], _: &[f64], _: Option<&[f64]>) -> Result<f64, CallerError> {
            Ok(1.0)
        }
    }
    let job = Job { custom_metric: Some(Arc::new(Constant)), ..job("squared_error", 1000, "") };
    assert!(
        in_grid(&job, 2, 1, None).into_iter().all(|file| file.unwrap_err().to_string().contains("one process only"))
    );
}

#[test]
fn a_stored_state_resumes_to_the_same_file() {
    for settings in ["n_estimators=6", "learning_rate=0.8 early_stopping_rounds=3 n_folds=2"] {
        let job = job("squared_error", 1500, &format!("{settings} {SAMPLING}"));
        let trainer = || Trainer::new(&job, Seat::alone(&job).unwrap()).unwrap();
        let mut current = trainer();
        while !current.is_done() {
            current.step().unwrap();
            let stored = postcard::to_vec(&current.state()).unwrap();
            current = trainer();
            current.restore(postcard::from_bytes(&stored).unwrap()).unwrap();
        }
        assert!(current.finish().unwrap().model.to_bytes() == train(&job).to_bytes(), "{settings}");
    }
}
