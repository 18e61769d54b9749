//! Every objective and option gives one file on 1, 2, 3 and 7 processes in each layout, and on a 2 x 2 grid.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole::cluster::{Layout, LocalWorkers, Options, Workers};
use lodgepole::{Column, Job};
use lodgepole_kernels::Draw;

use crate::tables::{OBJECTIVES, drawn, examples, job, train};

const ROWS: usize = 700;

/// The same processes serve job after job.
fn assert_same_everywhere(jobs: &[Job]) {
    let local = LocalWorkers::start(&[env!("CARGO_BIN_EXE_lodgepole").into()], 7, Some(1)).unwrap();
    let expected: Vec<_> = jobs.iter().map(train).collect();
    assert!(expected.iter().all(|model| model.boosters[0].trees.iter().any(|tree| tree.nodes.len() > 3)));
    let plain = [2, 3, 7].into_iter().flat_map(|count| [(count, Layout::Rows, None), (count, Layout::Columns, None)]);
    let others = [(1, Layout::Auto, None), (3, Layout::Columns, Some(true)), (4, Layout::Grid(2, 2), None)];
    for (count, layout, mirror) in plain.chain(others) {
        let workers = Workers::At(local.addresses[..count].to_vec(), local.secret.clone());
        let mut coordinator = workers.acquire(Options { layout, mirror, ..Options::default() }).unwrap();
        for (at, (job, expected)) in jobs.iter().zip(&expected).enumerate() {
            let (trained, _) = coordinator.fit(job, &mut |_| ControlFlow::Continue(())).unwrap();
            assert!(trained.model.to_bytes() == expected.to_bytes(), "job {at} differs on {count} in {layout:?}");
        }
    }
}

#[test]
fn every_objective() {
    let jobs = OBJECTIVES.map(|objective| {
        let mut job = job(objective, ROWS, "n_estimators=2 max_leaves=5 subsample=0.8");
        job.params.quantiles = (objective == "quantile").then(|| vec![0.2, 0.7]);
        job.examples.weights = Some(drawn(ROWS, Draw(1), |_, draw| draw.below(4) as f64 * 0.3));
        job.examples.offsets = vec![drawn(ROWS, Draw(2), |_, draw| draw.unit() - 0.5)];
        job
    });
    assert_same_everywhere(&jobs);
}

#[test]
fn every_option() {
    let ids = |count| drawn(ROWS, Draw(3), move |_, draw| draw.below(count) as f64);
    let names: Vec<_> = ids(40).to_vec().iter().map(|id| format!("group {id}")).collect();
    type Change<'a> = &'a dyn Fn(&mut Job);
    let options: [(&str, Change); 11] = [
        (
            "n_estimators=2 colsample_bytree=0.8 colsample_bynode=0.7 random_strength=1 random_state=5 max_bin=400",
            &|job| {
                job.positive_class = Some("0".into());
            },
        ),
        ("n_estimators=2 monotone_constraints=a=1,b=-1 reg_alpha=0.5 reg_lambda=2 max_delta_step=0.7", &|job| {
            (job.threshold, job.examples.targets) = (Some(0.3), examples("huber", ROWS, 0).targets);
        }),
        ("n_estimators=2 interaction_constraints=a,few,some;b,many min_child_samples=9 memory_limit=1GB", &|_| ()),
        ("n_estimators=2 grow_policy=symmetric max_depth=3 class_weight=balanced time_limit=1h", &|_| ()),
        (
            "n_estimators=2 categorical_features=flag derived_features=all min_split_gain=0.1 min_child_weight=3",
            &|_| (),
        ),
        ("learning_rate=1 n_folds=1 early_stopping_rounds=1 eval_metric=auc,accuracy grow_policy=best_first", &|_| ()),
        ("max_rounds=1 min_improvement=0.01", &|job| job.examples.fold = Some(ids(2))),
        ("max_rounds=1 n_folds=2", &|job| {
            job.examples.group = Some(Column::text(names.iter().map(|name| Some(&**name))))
        }),
        ("max_rounds=1", &|job| job.examples.time = Some(ids(1000))),
        ("max_rounds=2", &|job| job.eval_sets = vec![examples("log_loss", 200, 1), examples("log_loss", 5, 2)]),
        ("n_estimators=2", &|job| job.init = Some(Arc::new(train(&self::job("log_loss", 200, "max_rounds=2"))))),
    ];
    let jobs = options.map(|(settings, change)| {
        let mut job = job("log_loss", ROWS, &format!("max_leaves=5 {settings}"));
        change(&mut job);
        job
    });
    assert_same_everywhere(&jobs);
}
