//! Each way in which a job goes on after a loss, and each limit to that.

use std::fs;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lodgepole_cluster::net::Memory;
use lodgepole_cluster::{
    Activity, ClusterError, Deadlines, Engine, Files, Notice, Shortage, Source, Summary, Worker, WorkerOptions,
    ask_status,
};
use lodgepole_train::{Event, Job, Roles, Trained};
use tempfile::tempdir;

use crate::checkpoints::{Heard, alone};
use crate::rig::{Rig, go_on, message, worker_in};
use crate::tables::{examples, job, params, train};

type Outcome = Result<(Trained, Summary), ClusterError>;

/// Trains on the job's rows or on the workers', does something after each round, and checks that each is heard once.
fn run(rig: &Rig, job: &Job, layout: &str, source: Option<Source>, mut after: impl FnMut(u64)) -> Outcome {
    let (mut coordinator, mut heard) = (rig.connect(layout)?, 0);
    let mut observer = |event: Event| {
        assert_eq!(if let Event::Round { round, .. } = event { round } else { 0 }, heard);
        after(heard);
        heard += 1;
        go_on(event)
    };
    match source {
        Some(source) => coordinator.find(source).and_then(|rows| {
            coordinator.fit_remote(&Job { examples: rows.outline()?, ..job.clone() }, &rows, &[], &mut observer)
        }),
        None => coordinator.fit(job, &mut observer),
    }
}

/// The addresses of the workers that finished, once the model is known to be the one that a single machine makes.
fn finishers(outcome: Outcome, job: &Job) -> Vec<String> {
    let (trained, summary) = outcome.unwrap();
    assert!(trained.model.to_bytes() == train(job).to_bytes());
    summary.workers.into_iter().map(|worker| worker.address).collect()
}

fn killing<'a>(memory: &'a Memory, plan: &'a [(u64, &str)]) -> impl FnMut(u64) + 'a {
    move |round| plan.iter().filter(|(when, _)| *when == round).for_each(|(_, name)| memory.kill(name))
}

/// Waits until a worker is in a job, so that the coordinator will hear of it before the job can end.
fn await_acquired(rig: &Rig, name: &str) {
    let began = Instant::now();
    while !ask_status(&*rig.network, name, Deadlines::default()).is_ok_and(|status| status.activity != Activity::Idle) {
        assert!(began.elapsed() < Duration::from_secs(60), "{name} is not acquired");
    }
}

#[test]
fn survivors_share_the_rows_or_columns_and_repeat_no_finished_round() {
    let mut job = job("multiclass", 500, "max_rounds=7 n_folds=2 subsample=0.8");
    job.eval_sets = vec![examples("multiclass", 80, 1)];
    for layout in ["rows", "columns+", "2x2"] {
        let (memory, heard) = (Memory::default(), Heard::default());
        let mut rig = Rig::on(&memory, 4);
        rig.options.notify = heard.notify();
        assert_eq!(
            finishers(run(&rig, &job, layout, None, killing(&memory, &[(2, "w0"), (4, "w2"), (4, "w3")])), &job),
            ["w1"]
        );
        let continued =
            |notice| if let Notice::Continued { round, workers, .. } = notice { Some((round, workers)) } else { None };
        assert_eq!(heard.take().into_iter().filter_map(continued).collect::<Vec<_>>(), [(2, 3), (4, 1)]);
    }
}

#[test]
fn a_spare_stands_in_only_when_it_is_needed() {
    let (memory, job) = (Memory::default(), job("log_loss", 300, "n_estimators=40 max_leaves=3"));
    let (mut rig, _spare) = (Rig::on(&memory, 2), worker_in(&memory, "spare"));
    rig.options.recovery.spares = vec!["never started".into(), "spare".into()];
    assert_eq!(finishers(run(&rig, &job, "rows", None, drop), &job), ["w0", "w1"]);
    let outcome = run(&rig, &job, "rows", None, |round| {
        await_acquired(&rig, "spare");
        killing(&memory, &[(3, "w0")])(round);
    });
    assert_eq!(finishers(outcome, &job), ["w1", "spare"]);
}

#[test]
fn a_new_worker_joins_and_a_restarted_or_thawed_one_comes_back() {
    let (memory, heard) = (Memory::default(), Heard::default());
    let (mut rig, mut job, mut started) =
        (Rig::on(&memory, 3), job("log_loss", 300, "n_estimators=1000000 max_leaves=3"), Vec::new());
    rig.options.notify = heard.notify();
    rig.options.deadlines = Deadlines::with_silence(Duration::from_secs(1));
    rig.options.recovery.retries = 100;
    let mut workers = 3;
    let mut observer = |event: Event| {
        for notice in heard.take() {
            match notice {
                Notice::Continued { workers: now, .. } => workers = now,
                Notice::Lost { address, .. } => memory.isolate(&address, false),
                _ => {}
            }
        }
        match event {
            Event::Round { round: 2, .. } => started.push(worker_in(&memory, "w0")),
            Event::Round { round: 4, .. } => memory.isolate("w1", true),
            Event::Round { round: 6, .. } => {
                rig.options.recovery.joiners.add("new");
                started.push(worker_in(&memory, "new"));
            }
            _ if workers == 4 => return std::ops::ControlFlow::Break(()),
            _ => {}
        }
        go_on(event)
    };
    let (trained, summary) = rig.connect("rows").unwrap().fit(&job, &mut observer).unwrap();
    job.params.n_estimators = Some(summary.rounds);
    assert!(summary.recoveries >= 3 && trained.model.boosters == train(&job).boosters);
}

#[test]
fn files_that_only_a_lost_worker_had_come_from_its_neighbours_copy() {
    let (memory, disks) = (Memory::default(), [(); 4].map(|()| tempdir().unwrap()));
    for part in 0..3 {
        let rows = (part * 100..part * 100 + 100)
            .map(|row| format!("{},c{},{}\n", row * 37 % 101, row % 7, row * 37 % 101 + row % 7 * 9));
        let text = "x,kind,y\n".to_owned() + &rows.collect::<String>();
        [part, 3].iter().for_each(|&at| fs::write(disks[at].path().join(format!("{part}.csv")), &text).unwrap());
    }
    let worker = |at: usize| {
        let (name, data_directory) = (format!("w{at}"), Some(disks[at].path().into()));
        Worker::start(memory.host(&name), WorkerOptions { listen: vec![name], data_directory, ..Default::default() })
            .unwrap()
    };
    let roles = Roles { targets: vec!["y".into()], ..Roles::default() };
    let whole = lodgepole_read::read(&disks[3].path().join("*.csv"), &Default::default()).unwrap();
    let job = Job::new(lodgepole_train::Examples::from_table(whole, &roles).unwrap(), params("n_estimators=6"));
    let source = Source::Files(Files { path: "*.csv".into(), roles, options: Default::default() }.into());
    for layout in ["rows", "columns"] {
        let mut rig = Rig::new(memory.host("coordinator"), (0..3).map(worker).collect());
        rig.options.recovery.patience = Duration::ZERO;
        let (_, summary) = run(&rig, &job, layout, Some(source.clone()), drop).unwrap();
        assert!(summary.workers.iter().all(|worker| worker.cells_copied == 300));
        // The second loss takes a copy that had become the only one.
        let outcome = run(&rig, &job, layout, Some(source.clone()), killing(&memory, &[(2, "w0"), (4, "w1")]));
        assert_eq!(finishers(outcome, &job), ["w2"]);
    }
}

/// Gives a worker one of a job's three partitions.
fn hold(worker: &Worker, job: &Job<'static>, tag: u64) {
    worker.hold("rows", tag, &job.examples.take((tag as usize * 100..tag as usize * 100 + 100).collect())).unwrap();
}

fn holding(memory: &Memory, job: &Job<'static>) -> (Rig, Option<Source>) {
    let rig = Rig::on(memory, 3);
    rig.workers.iter().zip(0..).for_each(|(worker, tag)| hold(worker, job, tag));
    (rig, Some(Source::Held { name: "rows".into(), partitions: 3 }))
}

#[test]
fn a_job_that_cannot_go_on_names_the_worker_and_keeps_its_rounds() {
    let (memory, scratch, job) = (Memory::default(), tempdir().unwrap(), job("log_loss", 300, "n_estimators=6"));
    let ((mut rig, source), rescue) = (holding(&memory, &job), scratch.path().join("rescue"));
    (rig.options.recovery.patience, rig.options.recovery.rescue) = (Duration::from_millis(50), Some(rescue.clone()));
    let error = message(run(&rig, &job, "rows", source, killing(&memory, &[(3, "w0"), (3, "w1")])));
    let advice = format!(
        "the rounds up to 3 are kept: to go on from them, run the same job with {} as its checkpoint",
        rescue.display()
    );
    assert!(
        error.starts_with("worker w") && error.contains("closed its connection") && error.ends_with(&advice),
        "{error}"
    );
    assert!(error.contains("no worker has partition 0 of \"rows\""), "{error}");
    let heard = Heard::default();
    assert!(alone(&job, &rescue, 9, &heard).unwrap().model == train(&job) && heard.resumed() == Some((3, 3)));
}

type Calls = Arc<Mutex<Vec<(Shortage, Worker)>>>;

/// An engine that starts a new worker with the missing partitions of `job`, and the shortages that it was told of.
fn engine(memory: &Memory, job: &Job<'static>, frames: u32) -> (Engine, Calls) {
    let (memory, job, calls) = (memory.clone(), job.clone(), Calls::default());
    let noted = Arc::clone(&calls);
    let engine = Engine::new(move |shortage| {
        let name = format!("new{}", noted.lock().unwrap().len());
        let worker = worker_in(&memory, &name);
        memory.kill_after(&name, frames);
        shortage.partitions.iter().for_each(|(_, tag)| hold(&worker, &job, *tag));
        noted.lock().unwrap().push((shortage.clone(), worker));
        Ok(vec![name])
    });
    (engine, calls)
}

#[test]
fn an_engine_replaces_one_workers_partitions_or_every_worker() {
    let (memory, job) = (Memory::default(), job("lambdarank", 300, "n_estimators=6"));
    let ((mut rig, source), (engine, calls)) = (holding(&memory, &job), engine(&memory, &job, u32::MAX));
    rig.options.recovery.engine = Some(engine);
    let outcome = run(&rig, &job, "rows", source, killing(&memory, &[(2, "w1"), (4, "w0"), (4, "w2"), (4, "new0")]));
    assert_eq!(finishers(outcome, &job), ["new1"]);
    let [(first, _), (second, _)] = &calls.lock().unwrap()[..] else { panic!("the engine is to be asked twice") };
    let (partitions, workers) = (vec![("rows".into(), 1)], vec!["w0".into(), "w2".into()]);
    assert_eq!(*first, Shortage { partitions, workers, lost: vec!["w1".into()], round: 2 });
    assert_eq!((second.partitions.len(), second.workers.len(), second.lost.len(), second.round), (3, 0, 3, 4));
}

#[test]
fn partitions_that_come_back_changed_are_refused_and_retries_are_bounded() {
    let job = job("log_loss", 300, "n_estimators=6");
    let shuffled = Job { examples: job.examples.take((0..300).map(|row| row ^ 1).collect()), ..job.clone() };
    for (recomputed, frames, said) in [
        (&shuffled, u32::MAX, "not those that training began with (column \"a\" changed"),
        (&job, 5, "the job has started again 2 times without finishing a round"),
    ] {
        let memory = Memory::default();
        let ((mut rig, source), (engine, calls)) = (holding(&memory, &job), engine(&memory, recomputed, frames));
        (rig.options.recovery.engine, rig.options.recovery.retries) = (Some(engine), 2);
        let error = message(run(&rig, &job, "rows", source, killing(&memory, &[(2, "w1")])));
        assert!(error.contains(said), "{error}");
        assert!(calls.lock().unwrap().len() <= 3);
    }
}
