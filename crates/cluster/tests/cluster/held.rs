//! Rows that an engine has placed with the workers.

use std::ops::Range;

use lodgepole_cluster::{ClusterError, Source, Summary};
use lodgepole_model::{Column, Table};
use lodgepole_train::{Examples, Job, Trained};

use crate::rig::{Rig, go_on, message};
use crate::tables::{examples, job, train};

fn rows_of(examples: &Examples<'static>, rows: Range<usize>) -> Examples<'static> {
    examples.take(rows.collect())
}

/// Trains on a table with this many partitions.
pub fn fit_held(rig: &Rig, job: &Job, partitions: u64, layout: &str) -> Result<(Trained, Summary), ClusterError> {
    let mut coordinator = rig.connect(layout)?;
    let rows = coordinator.find(Source::Held { name: "rows".into(), partitions })?;
    let scored = job.eval_sets.iter().map(|_| coordinator.find(Source::Held { name: "scored".into(), partitions: 1 }));
    let scored = scored.collect::<Result<Vec<_>, _>>()?;
    coordinator.fit_remote(
        &Job { examples: rows.outline()?, eval_sets: Vec::new(), ..job.clone() },
        &rows,
        &scored,
        &mut go_on,
    )
}

#[test]
fn uneven_empty_and_repeated_partitions_give_the_same_file_in_every_layout() {
    for (objective, settings) in
        [("lambdarank", "n_estimators=2 categorical_features=flag"), ("gamma", "max_rounds=2 n_folds=2 max_bin=300")]
    {
        let (rig, mut job) = (Rig::in_memory(4), job(objective, 2000, settings));
        job.eval_sets = vec![examples(objective, 200, 1)];
        let partitions = [
            (2, 0, 0..13),
            (0, 5, 13..13),
            (0, 6, 13..1204),
            (2, 7, 1204..1500),
            (3, 7, 1204..1500),
            (0, 90, 1500..2000),
        ];
        for (worker, order, rows) in partitions {
            rig.workers[worker].hold("rows", order, &rows_of(&job.examples, rows)).unwrap();
        }
        rig.workers[1].hold("scored", 0, &job.eval_sets[0]).unwrap();
        for layout in ["rows", "columns", "columns+", "2x2", "2x2+", "auto"] {
            let (trained, summary) = fit_held(&rig, &job, 5, layout).unwrap();
            assert!(trained.model.to_bytes() == train(&job).to_bytes(), "{objective} differs in {layout}");
            assert!(summary.workers[1].cells_fetched > 0 && summary.coordinator.bytes_sent < 20_000);
            assert_eq!(summary.workers.iter().any(|worker| worker.bins_fetched > 0), summary.layout.column_groups > 1);
        }
    }
}

#[test]
fn rows_that_are_evenly_placed_stay_where_they_are() {
    let (rig, job) = (Rig::in_memory(2), job("log_loss", 1000, "n_estimators=2"));
    for (order, rows) in [0..200, 200..500, 500..750, 750..1000].into_iter().enumerate() {
        rig.workers[order % 2].hold("rows", order as u64, &rows_of(&job.examples, rows)).unwrap();
    }
    let workers = fit_held(&rig, &job, 4, "rows").unwrap().1.workers;
    assert_eq!(
        workers.iter().map(|worker| (worker.rows, worker.cells_fetched)).collect::<Vec<_>>(),
        [(450, 0), (550, 0)]
    );
}

#[test]
fn a_partition_of_missing_cells_takes_the_others_kind_and_any_other_difference_is_refused() {
    let (rig, mut job) = (Rig::in_memory(2), job("log_loss", 400, "n_estimators=2"));
    let with = |rows: Range<usize>, column: Column<'static>| Examples {
        features: Table::new(vec![column.named("c")]).unwrap(),
        ..rows_of(&job.examples, rows)
    };
    let text = |rows: Range<usize>| Column::text(rows.map(|row| (row >= 100).then_some(["a", "b", "c"][row % 3])));
    rig.workers[0].hold("rows", 0, &with(0..100, Column::numbers([f64::NAN; 100]))).unwrap();
    rig.workers[1].hold("rows", 1, &with(100..400, text(100..400))).unwrap();
    let (numbers, whole) = (with(0..100, Column::numbers([1.0; 100])), with(0..400, text(0..400)));
    job.examples = whole;
    assert!(fit_held(&rig, &job, 2, "rows").unwrap().0.model == train(&job));

    assert!(message(fit_held(&rig, &job, 3, "rows")).starts_with("the workers hold 2 partitions of \"rows\", not 3"));
    rig.workers[0].hold("rows", 0, &numbers).unwrap();
    assert!(message(fit_held(&rig, &job, 2, "rows")).starts_with("column \"c\" has numbers in one part"));
    rig.workers[0].forget("rows");
    rig.workers[0].hold("rows", 1, &job.examples).unwrap();
    assert!(message(fit_held(&rig, &job, 1, "rows")).starts_with("two different partitions are tagged 1"));
}
