//! Going on from a checkpoint, on one machine and on many.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lodgepole_cluster::net::Memory;
use lodgepole_cluster::{CheckpointError, Checkpoints, Notice, Notify, Worker, WorkerOptions};
use lodgepole_model::{Column, Table};
use lodgepole_train::{Event, Job, Trained};
use tempfile::tempdir;

use crate::rig::{Rig, go_on, message};
use crate::tables::{OBJECTIVES, examples, job, params, train};

/// The notices of a job.
#[derive(Clone, Default)]
pub struct Heard(Arc<Mutex<Vec<Notice>>>);

impl Heard {
    pub fn notify(&self) -> Notify {
        let heard = self.clone();
        Notify::new(move |notice| heard.0.lock().unwrap().push(notice))
    }

    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// The round that the job went on from, and how many rounds it replayed.
    pub fn resumed(&self) -> Option<(u64, u64)> {
        let resumed =
            |notice| if let Notice::Resumed { round, replayed, .. } = notice { Some((round, replayed)) } else { None };
        self.take().into_iter().find_map(resumed)
    }
}

pub fn each_round(directory: &Path) -> Checkpoints {
    Checkpoints { directory: directory.into(), every: Some(Duration::ZERO) }
}

pub fn stop_at(last: u64) -> impl FnMut(Event) -> ControlFlow<()> {
    move |event| {
        if matches!(event, Event::Round { round, .. } if round >= last) { ControlFlow::Break(()) } else { go_on(event) }
    }
}

/// Trains in this process, up to a round.
pub fn alone(job: &Job, directory: &Path, last: u64, heard: &Heard) -> Result<Trained, CheckpointError> {
    each_round(directory).fit(job, &mut stop_at(last), heard.notify())
}

/// A folder's entries, in order.
pub fn listing(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn folders(directory: &Path) -> Vec<PathBuf> {
    listing(directory).into_iter().filter(|path| path.is_dir()).collect()
}

#[test]
fn a_job_that_is_resumed_after_every_round_gives_the_same_file_and_scores() {
    let settings = ["n_estimators=4 subsample=0.7", "max_rounds=7 n_folds=2 learning_rate=0.9 early_stopping_rounds=2"];
    let jobs = OBJECTIVES.into_iter().zip(settings.into_iter().cycle());
    // The last diverges and starts again.
    for (objective, settings) in jobs.chain([("squared_error", "max_rounds=6 n_folds=3 learning_rate=9")]) {
        let (directory, heard, mut job) = (tempdir().unwrap(), Heard::default(), job(objective, 400, settings));
        job.eval_sets = vec![examples(objective, 90, 1), examples(objective, 50, 2)];
        for last in 1..10 {
            alone(&job, directory.path(), last, &heard).unwrap();
            assert!(heard.resumed().is_none_or(|(_, replayed)| replayed == 0));
        }
        let (resumed, unbroken) =
            (alone(&job, directory.path(), 99, &heard).unwrap(), lodgepole_train::fit(&job, &mut go_on).unwrap());
        assert!(heard.resumed().is_some() && resumed.model.to_bytes() == unbroken.model.to_bytes(), "{objective}");
        assert_eq!(
            format!("{:?}", (resumed.scores, resumed.out_of_fold)),
            format!("{:?}", (unbroken.scores, unbroken.out_of_fold))
        );
        assert_eq!(folders(directory.path()).len(), 2);
    }
}

/// Workers that may write within `root`, if they are at even positions.
fn half_sharing(count: usize, root: &Path) -> Rig {
    let memory = Memory::default();
    let worker = |at: usize| {
        let (name, checkpoint_root) = (format!("w{at}"), at.is_multiple_of(2).then(|| root.into()));
        let options =
            WorkerOptions { listen: vec![name.clone()], threads: Some(1), checkpoint_root, ..Default::default() };
        Worker::start(memory.host(&name), options).unwrap()
    };
    Rig::new(memory.host("coordinator"), (0..count).map(worker).collect())
}

#[test]
fn any_number_of_workers_in_any_layout_go_on_from_any_other() {
    for (objective, settings) in
        [("lambdarank", "n_estimators=9 colsample_bynode=0.6"), ("multiclass", "max_rounds=9 n_folds=2")]
    {
        let (root, heard, mut job) = (tempdir().unwrap(), Heard::default(), job(objective, 700, settings));
        let directory = root.path().join("job");
        job.eval_sets = vec![examples(objective, 130, 1)];
        alone(&job, &directory, 1, &heard).unwrap();
        for (last, (count, layout)) in
            (2..).zip([(7, "rows"), (3, "columns"), (4, "2x2+"), (2, "rows"), (6, "3x2"), (1, "auto")])
        {
            let mut rig = half_sharing(count, root.path());
            (rig.options.checkpoints, rig.options.notify, rig.options.fan_out) =
                (Some(each_round(&directory)), heard.notify(), 2);
            let (_, summary) = rig.connect(layout).unwrap().fit(&job, &mut stop_at(last)).unwrap();
            assert_eq!(heard.take(), [Notice::Resumed { path: directory.clone(), round: last - 1, replayed: 0 }]);
            assert_eq!(summary.workers.iter().filter(|worker| worker.writes_checkpoints).count(), count.div_ceil(2));
        }
        assert!(alone(&job, &directory, 99, &heard).unwrap().model.to_bytes() == train(&job).to_bytes());
        assert_eq!(heard.resumed(), Some((7, 0)));
    }
}

#[test]
fn a_worker_writes_nowhere_outside_its_root() {
    let (root, elsewhere) = (tempdir().unwrap(), tempdir().unwrap());
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut paths = vec![elsewhere.path().into(), root.path().join("..").join(elsewhere.path().file_name().unwrap())];
    #[cfg(unix)]
    std::os::unix::fs::symlink(elsewhere.path(), paths.push_mut(root.path().join("link"))).unwrap();
    for path in paths {
        let mut rig = half_sharing(1, root.path());
        rig.options.checkpoints = Some(each_round(&path));
        assert!(!rig.assert_same(&job("log_loss", 200, "n_estimators=2"), "rows").workers[0].writes_checkpoints);
    }
}

#[test]
fn other_data_or_parameters_are_refused_by_name_and_nothing_is_changed() {
    let (directory, heard, mut base) =
        (tempdir().unwrap(), Heard::default(), job("squared_error", 300, "n_estimators=4"));
    base.eval_sets = vec![examples("squared_error", 50, 1)];
    alone(&base, directory.path(), 2, &heard).unwrap();
    let before = listing(directory.path());
    let swapped = |column: &Column<'static>| {
        column.take((0..column.rows()).map(|row| if row < 2 { 1 - row } else { row }).collect())
    };
    let with_swapped = |table: &Table<'static>, at: usize| {
        let mut columns = table.columns().to_vec();
        columns[at] = swapped(&columns[at]);
        Table::new(columns).unwrap()
    };
    type Change<'a> = &'a dyn Fn(&mut Job<'static>);
    let changes: [(Change, &str); 9] = [
        (&|job| job.params.n_estimators = Some(5), "(n_estimators was 4 and is now 5)"),
        (&|job| job.params.max_bin = Some(9), "(max_bin was unset and is now 9)"),
        (&|job| job.examples.features = with_swapped(&job.examples.features, 0), "(column \"a\" changed)"),
        (&|job| job.examples.features = with_swapped(&job.examples.features, 3), "(column \"many\" changed)"),
        (&|job| job.examples.features = with_swapped(&job.examples.features, 4), "(column \"when\" changed)"),
        (&|job| job.examples.targets[0] = swapped(&job.examples.targets[0]), "(the target changed)"),
        (&|job| job.examples.weights = Some(Column::numbers((1..=300).map(f64::from))), "(the weights changed)"),
        (
            &|job| job.eval_sets[0].features = with_swapped(&job.eval_sets[0].features, 0),
            "(column \"a\" of evaluation set 0 changed)",
        ),
        (&|job| job.examples = job.examples.take((0..299).collect()), "(the number of rows changed, "),
    ];
    let mut rig = Rig::in_memory(2);
    rig.options.checkpoints = Some(each_round(directory.path()));
    for (change, named) in changes {
        let mut other = base.clone();
        change(&mut other);
        let refusal = alone(&other, directory.path(), 9, &heard).unwrap_err().to_string();
        assert!(refusal.contains(named), "{refusal}");
        assert_eq!(message(rig.fit(&other, "columns")), refusal);
    }
    assert_eq!(listing(directory.path()), before);
    let params = params("objective=squared_error n_estimators=4 n_jobs=2 memory_limit=1GB time_limit=1h");
    assert!(alone(&Job { params, ..base.clone() }, directory.path(), 9, &heard).unwrap().model == train(&base));
}

#[test]
fn an_interrupt_keeps_the_rounds_since_the_last_scores() {
    let (directory, heard, job) =
        (tempdir().unwrap(), Heard::default(), job("log_loss", 400, "max_rounds=9 n_folds=2"));
    alone(&job, directory.path(), 2, &heard).unwrap();
    let interrupted = Job { interrupt: Default::default(), ..job.clone() };
    let mut observer = |event: Event| {
        stop_at(5)(event).break_value().inspect(|()| interrupted.interrupt.raise());
        ControlFlow::Continue(())
    };
    let seldom = Checkpoints { directory: directory.path().into(), every: Some(Duration::MAX) };
    assert_eq!(seldom.fit(&interrupted, &mut observer, Notify::default()).unwrap_err().to_string(), "interrupted");
    assert!(alone(&job, directory.path(), 99, &heard).unwrap().model == train(&job));
    assert_eq!(heard.resumed(), Some((5, 3)));
}

#[test]
fn one_job_at_a_time_uses_a_directory_and_others_files_stay() {
    let (directory, heard, job) = (tempdir().unwrap(), Heard::default(), job("log_loss", 200, "n_estimators=6"));
    alone(&job, directory.path(), 1, &heard).unwrap();
    fs::create_dir(directory.path().join("round-2")).unwrap();
    let theirs = [
        folders(directory.path())[0].join("notes"),
        directory.path().join("head"),
        directory.path().join("round-2/head"),
    ];
    theirs.iter().for_each(|path| fs::write(path, "theirs").unwrap());
    let mut second_job = |event: Event| {
        assert!(matches!(alone(&job, directory.path(), 9, &heard), Err(CheckpointError::Locked(_))));
        go_on(event)
    };
    each_round(directory.path()).fit(&job, &mut second_job, Notify::default()).unwrap();
    assert!(theirs.iter().all(|path| fs::read(path).unwrap() == b"theirs"));
    assert_eq!((listing(theirs[0].parent().unwrap()).len(), folders(directory.path()).len()), (1, 4));
}
