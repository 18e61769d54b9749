//! What a coordinator gets from its workers is what one machine gives.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_cluster::ClusterError;
use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Entries, Kind, Table, Values};
use lodgepole_train::{Event, Examples, Job, fit};

use crate::rig::{Rig, go_on, message};
use crate::tables::{drawn, examples, job, params, train};

#[test]
fn sixty_four_workers_give_the_same_file() {
    let (rig, job) = (Rig::in_memory(64), job("log_loss", 3000, "n_estimators=2 max_leaves=8 subsample=0.8"));
    for layout in ["rows", "columns", "16x4"] {
        assert_eq!(rig.assert_same(&job, layout).workers.len(), 64);
    }
}

#[test]
fn any_fan_out_will_do_and_workers_may_have_no_rows_or_columns() {
    let mut rig = Rig::in_memory(9);
    for (fan_out, layout) in [(1, "rows"), (2, "columns+"), (100, "3x3+")] {
        rig.options.fan_out = fan_out;
        rig.assert_same(&job("multiclass", 900, "n_estimators=2"), layout);
    }
    let summary = rig.assert_same(&job("squared_error", 6, "n_estimators=2 min_child_samples=1"), "rows");
    assert_eq!(summary.workers.iter().filter(|worker| worker.rows == 0).count(), 3);
}

#[test]
fn a_query_moves_to_the_holder_of_its_first_row() {
    // The second query spans all of two workers' shares and parts of two more.
    let names: Vec<_> =
        (0..1000).map(|row| format!("q{}", if (7..650).contains(&row) { 1 } else { row / 7 })).collect();
    let mut job = job("lambdarank", 1000, "n_estimators=2");
    job.examples.query = Some(Column::text(names.iter().map(|name| Some(name.as_str()))));
    job.eval_sets = vec![examples("lambdarank", 333, 1)];
    let rows: Vec<_> = Rig::in_memory(5).assert_same(&job, "rows").workers.iter().map(|worker| worker.rows).collect();
    assert_eq!(rows, [650, 0, 0, 155, 195]);
    Rig::in_memory(6).assert_same(&job, "3x2+");
}

#[test]
fn events_scores_and_held_out_predictions_are_the_same_and_a_break_is_heard_at_its_round() {
    let job = job("multiclass", 900, "max_rounds=50 n_folds=2");
    fn observe(heard: &mut Vec<String>) -> impl FnMut(Event) -> ControlFlow<()> {
        |event| {
            heard.push(format!("{event:?}"));
            if heard.len() > 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
    }
    let (mut rig, mut theirs, mut ours) = (Rig::in_memory(4), Vec::new(), Vec::new());
    rig.options.out_of_fold = true;
    let (remote, summary) = rig.connect("2x2").unwrap().fit(&job, &mut observe(&mut theirs)).unwrap();
    let local = fit(&job, &mut observe(&mut ours)).unwrap();
    assert!(theirs == ours && remote.model == local.model);
    // The areas under curves that follow are exact only where one participant has every row.
    assert_eq!((&remote.scores[0], summary.rounds), (&local.scores[0], 3));
    let [remote, local] =
        [remote.out_of_fold, local.out_of_fold].map(|predictions| format!("{:?}", predictions.unwrap()));
    assert!(remote == local);
}

struct Sparse(Vec<f64>);

impl Values for Sparse {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.0.read(start, out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        Some(self.0[row] as i128 + row as i128 % 3)
    }

    fn entries(&self) -> Option<Entries> {
        let (rows, cells) = (0..).zip(&self.0).filter(|(_, cell)| **cell != 0.0).unzip();
        Some(Entries { fill: 0.0, rows, cells })
    }
}

#[test]
fn every_kind_of_cell_arrives_as_it_was() {
    // More rows than one run has.
    const ROWS: usize = 70_000;
    let sparse = |kind, scale: f64| {
        Column::new(kind, Sparse(drawn(ROWS, Draw(1), |_, draw| scale * (draw.below(40) / 37) as f64).to_vec()))
    };
    let columns = vec![
        sparse(Kind::Number, -0.3),
        sparse(Kind::Code, (1u64 << 60) as f64),
        drawn(ROWS, Draw(2), |_, draw| [-0.0, 254.0, 255.0, 65_534.0, f64::NAN][draw.below(5)]),
        drawn(ROWS, Draw(3), |row, draw| if row < 40_000 { draw.below(3) as f64 } else { 65_535.0 }),
        drawn(ROWS, Draw(4), |_, draw| [f64::INFINITY, 0.5, f64::NEG_INFINITY][draw.below(3)]),
        drawn(ROWS, Draw(5), |_, draw| 1.7e12 + draw.below(60) as f64),
    ];
    let cells: Vec<_> = columns.iter().map(Column::to_vec).collect();
    let label =
        drawn(ROWS, Draw(6), |row, _| cells.iter().map(|cells| Draw(7).with(cells[row].to_bits()).unit()).sum());
    let job = Job::new(Examples::new(Table::new(columns).unwrap(), vec![label]), params("n_estimators=2"));
    Rig::in_memory(2).assert_same(&job, "rows");
    Rig::in_memory(2).assert_same(&job, "columns+");
}

#[test]
fn columns_are_matched_by_name_in_evaluation_sets_and_in_a_model_to_continue_from() {
    let (rig, mut job) = (Rig::in_memory(3), job("log_loss", 600, "n_estimators=2"));
    let reverse =
        |set: &mut Examples| set.features = Table::new(set.features.columns().iter().rev().cloned().collect()).unwrap();
    job.eval_sets = vec![examples("log_loss", 100, 1)];
    job.init = Some(Arc::new(train(&job)));
    reverse(&mut job.examples);
    rig.assert_same(&job, "columns+");
    job.eval_sets[0].features.remove("few").unwrap();
    assert!(message(rig.fit(&job, "columns")).starts_with("in evaluation set 0, there is no column named \"few\""));
}

#[test]
fn a_fault_that_one_worker_sees_is_reported_as_one_machine_would() {
    let (rig, mut job) = (Rig::in_memory(4), job("squared_error", 1000, "n_estimators=2"));
    job.examples.targets = vec![drawn(1000, Draw(0), |row, _| if row == 777 { f64::NAN } else { 1.0 })];
    let expected = fit(&job, &mut go_on).unwrap_err().to_string();
    assert!(expected.contains("row 777"));
    for layout in ["rows", "2x2"] {
        assert!(matches!(rig.fit(&job, layout), Err(ClusterError::Input(message)) if message == expected));
    }
    assert!(matches!(
        rig.fit(&crate::tables::job("huber", 99, "n_estimators=2 n_folds=2"), "auto"),
        Err(ClusterError::Parameter(_))
    ));
    assert!(message(rig.fit(&job, "3x2")).contains("does not have 4 workers"));
    job.examples.weights = Some(Column::numbers([1.0]));
    assert!(message(rig.fit(&job, "rows")).starts_with("the weight has 1 rows"));
}
