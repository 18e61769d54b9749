//! Seeded runs in which frames are dropped, repeated, delayed and cut, and any participant dies or freezes at any step.
//!
//! `LODGEPOLE_SEEDS` is how many to run, or a range such as `17..18`. A seed fixes the job and its troubles; how
//! threads are scheduled also decides where they strike. A deadline that a busy machine misses is one more loss, from
//! which the job must recover as from any other, so no outcome depends on the machine's speed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use lodgepole_cluster::net::{Faults, Memory};
use lodgepole_cluster::{
    ClusterError, Coordinator, Deadlines, Engine, Layout, Notice, Options, Recovery, Shortage, Source, Worker,
    WorkerOptions,
};
use lodgepole_kernels::{Draw, Interrupt};
use lodgepole_train::{Job, Trained};
use tempfile::{TempDir, tempdir};

use crate::checkpoints::{Heard, each_round, folders, listing};
use crate::rig::go_on;
use crate::tables::{examples, job, train};

const COORDINATOR: &str = "coordinator";
const PARTITIONS: [std::ops::Range<usize>; 5] = [0..43, 43..43, 43..95, 95..101, 101..160];
const SILENCE: Duration = Duration::from_millis(300);
/// A seed that takes longer has hung.
const LONGEST: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rows {
    Sent,
    Held,
    Recomputed,
}

/// What befalls a host: it dies after so many frames or freezes after so long, and perhaps recovers so much later.
#[derive(Debug)]
struct Trouble {
    host: String,
    dies_after: Option<u32>,
    freezes_after: Duration,
    lasts: Option<Duration>,
}

impl Trouble {
    fn new(draw: Draw, workers: usize) -> Self {
        let (victim, dies) = (draw.named("victim").below(workers + 1), draw.named("dies").unit() < 0.75);
        let host = if victim == workers { COORDINATOR.into() } else { format!("w{victim}") };
        let longest = if dies { Duration::from_millis(60) } else { 2 * SILENCE };
        let passes = victim == workers || draw.named("passes").unit() < 0.5;
        Self {
            host,
            dies_after: dies
                .then(|| 1 + draw.named("frames").below([30, 120, 120, 300][draw.named("late").below(4)]) as u32),
            freezes_after: Duration::from_millis(draw.named("when").below(150) as u64),
            lasts: passes.then(|| longest.mul_f64(draw.named("lasts").unit())),
        }
    }
}

struct World {
    draw: Draw,
    job: Job<'static>,
    rows: Rows,
    memory: Memory,
    names: Vec<String>,
    workers: Mutex<BTreeMap<String, Worker>>,
    disk: TempDir,
    /// Ends the current coordinator, as its death must.
    interrupt: Mutex<Interrupt>,
    is_over: AtomicBool,
}

impl World {
    fn new(draw: Draw, job: &Job<'static>) -> Self {
        let chance = |name| [0.0, 0.003, 0.02][draw.named(name).below(3)];
        let (drop, repeat, delay, cut) = (chance("drop"), chance("repeat"), chance("delay"), chance("cut") / 2.0);
        let memory =
            Memory::new(Faults { seed: draw.0, drop, repeat, delay, longest_delay: Duration::from_millis(8), cut });
        let names = (0..2 + draw.named("workers").below(3)).map(|at| format!("w{at}")).collect();
        let rows = [Rows::Sent, Rows::Held, Rows::Recomputed][draw.named("rows").below(3)];
        let (workers, interrupt, is_over) = Default::default();
        Self { draw, job: job.clone(), rows, memory, names, workers, disk: tempdir().unwrap(), interrupt, is_over }
    }

    fn hold(&self, worker: &Worker, tag: usize) {
        worker.hold("rows", tag as u64, &self.job.examples.take(PARTITIONS[tag].clone().collect())).unwrap();
    }

    /// Starts a worker, with what its disk has, unless it is running.
    fn start(&self, name: &str) {
        let mut workers = self.workers.lock().unwrap();
        if self.memory.is_dead(name) {
            let checkpoint_root = (self.draw.named(name).unit() < 0.5).then(|| self.disk.path().into());
            let options =
                WorkerOptions { listen: vec![name.into()], threads: Some(1), checkpoint_root, ..Default::default() };
            let worker = Worker::start(self.memory.host(name), options).unwrap();
            let tags = (0..PARTITIONS.len()).filter(|tag| self.names[tag % self.names.len()] == name);
            tags.for_each(|tag| self.hold(&worker, tag));
            workers.insert(name.into(), worker);
        }
    }

    fn recompute(&self, shortage: &Shortage) -> Vec<String> {
        let name =
            shortage.workers.first().cloned().unwrap_or_else(|| format!("new{}", self.workers.lock().unwrap().len()));
        self.start(&name);
        shortage.partitions.iter().for_each(|(_, tag)| self.hold(&self.workers.lock().unwrap()[&name], *tag as usize));
        vec![name]
    }

    /// Says whether the condition came true before the run ended.
    fn wait_until(&self, condition: impl Fn() -> bool) -> bool {
        while !condition() && !self.is_over.load(Relaxed) {
            sleep(Duration::from_millis(3));
        }
        condition()
    }

    fn inflict(&self, Trouble { host, dies_after, freezes_after, lasts }: &Trouble) {
        let pause = |time: Duration, began: Instant| self.wait_until(|| began.elapsed() >= time);
        let has_struck = match dies_after {
            Some(_) => self.wait_until(|| self.memory.is_dead(host)),
            None => pause(*freezes_after, Instant::now()).then(|| self.memory.isolate(host, true)).is_some(),
        };
        match (has_struck, dies_after, lasts) {
            (true, Some(_), _) if host == COORDINATOR => self.interrupt.lock().unwrap().raise(),
            (true, Some(_), Some(lasts)) if pause(*lasts, Instant::now()) => self.start(host),
            (true, None, Some(lasts)) if pause(*lasts, Instant::now()) => self.memory.isolate(host, false),
            _ => {}
        }
    }

    fn options(self: &Arc<Self>, may_fail: bool, freezes: bool, directory: &Option<PathBuf>) -> Options {
        let (world, silence) = (Arc::downgrade(self), if freezes { SILENCE } else { LONGEST });
        let engine = Engine::new(move |shortage| Ok(world.upgrade().unwrap().recompute(shortage)));
        let grid = if self.names.len() == 4 { Layout::Grid(2, 2) } else { Layout::Auto };
        Options {
            layout: [Layout::Rows, Layout::Columns, grid][self.draw.named("layout").below(3)],
            mirror: Some(self.draw.named("mirror").unit() < 0.3),
            fan_out: 2,
            deadlines: Deadlines {
                heartbeat: Duration::from_millis(8),
                silence,
                handshake: SILENCE,
                start: SILENCE,
                stall: LONGEST,
            },
            recovery: Recovery {
                retries: 1000,
                patience: if may_fail { SILENCE } else { LONGEST },
                engine: (self.rows == Rows::Recomputed).then_some(engine),
                rescue: Some(self.disk.path().join("rescue")),
                ..Recovery::default()
            },
            checkpoints: directory.as_deref().map(each_round),
            awaits_observer: self.draw.named("awaits").unit() < 0.5,
            interrupt: self.interrupt.lock().unwrap().clone(),
            ..Options::default()
        }
    }

    /// Runs the command once. The outer error is one from before the job could begin.
    fn command(
        &self,
        network: Arc<dyn lodgepole_cluster::net::Network>,
        options: Options,
    ) -> Result<Result<Trained, ClusterError>, ClusterError> {
        let job = Job { interrupt: options.interrupt.clone(), ..self.job.clone() };
        let mut coordinator = Coordinator::connect(network, &self.names, options)?;
        let outcome = if self.rows == Rows::Sent {
            coordinator.fit(&job, &mut go_on)
        } else {
            let rows = coordinator.find(Source::Held { name: "rows".into(), partitions: PARTITIONS.len() as u64 })?;
            coordinator.fit_remote(&Job { examples: rows.outline()?, ..job }, &rows, &[], &mut go_on)
        };
        Ok(outcome.map(|(trained, _)| trained))
    }

    /// A killed coordinator saves nothing on its way out, and may leave a file torn.
    fn crash(&self, directory: &Option<PathBuf>) {
        let all = directory.iter().filter(|directory| directory.exists()).flat_map(|directory| folders(directory));
        let (scored, unscored): (Vec<_>, Vec<_>) =
            all.filter(|it| it.join("head").exists()).partition(|it| listing(it).len() > 1);
        unscored.iter().for_each(|folder| fs::remove_dir_all(folder).unwrap());
        if let Some(files) =
            scored.last().filter(|_| self.draw.named("tears").unit() < 0.4).map(|folder| listing(folder))
        {
            fs::write(&files[self.draw.named("torn").below(files.len())], "torn").unwrap();
        }
    }

    /// Runs the command until it gives a model, as a user would who mends what each error names.
    fn live(self: &Arc<Self>, troubles: &[Trouble], heard: &Heard, note: &dyn Fn(&'static str)) -> Trained {
        let lasting = troubles.iter().filter(|trouble| trouble.lasts.is_none()).count();
        let may_fail =
            (self.rows == Rows::Held && lasting > 0) || (self.rows == Rows::Sent && lasting >= self.names.len());
        let freezes = troubles.iter().any(|trouble| trouble.dies_after.is_none());
        let mut directory = (self.draw.named("checkpoints").unit() < 0.6).then(|| self.disk.path().join("job"));
        let mut network = self.memory.host(COORDINATOR);
        troubles.iter().for_each(|it| _ = it.dies_after.map(|frames| self.memory.kill_after(&it.host, frames)));
        thread::scope(|scope| {
            let _ending = Ending(&self.is_over);
            troubles.iter().for_each(|trouble| _ = scope.spawn(|| self.inflict(trouble)));
            let began = Instant::now();
            scope.spawn(move || {
                self.wait_until(|| began.elapsed() > LONGEST).then(|| self.interrupt.lock().unwrap().raise())
            });
            loop {
                let options = Options { notify: heard.notify(), ..self.options(may_fail, freezes, &directory) };
                let outcome = self.command(Arc::clone(&network), options);
                assert!(began.elapsed() < LONGEST, "it hung");
                match outcome {
                    Ok(Ok(trained)) => return trained,
                    _ if self.memory.is_dead(COORDINATOR) => {
                        note("the coordinator died");
                        let interrupt = self.interrupt.lock().unwrap().clone();
                        self.wait_until(|| interrupt.check().is_err());
                        self.crash(&directory);
                        (*self.interrupt.lock().unwrap(), network) =
                            (Interrupt::default(), self.memory.host(COORDINATOR));
                    }
                    Err(ClusterError::Worker { .. }) => note("a worker did not answer at the start"),
                    Ok(Err(error))
                        if may_fail
                            && error.to_string().starts_with("worker w")
                            && error.to_string().contains(", and no worker ") =>
                    {
                        note("the faults exceeded the limits");
                        if let ClusterError::Abandoned { directory: kept, .. } = error {
                            directory = Some(kept);
                        }
                    }
                    Ok(Err(error)) | Err(error) => panic!("{error}"),
                }
                for name in &self.names {
                    self.memory.isolate(name, false);
                    self.start(name);
                }
                sleep(Duration::from_millis(20));
            }
        })
    }
}

/// Ends a run's troubles, even in a panic.
struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn simulate(seed: u64, jobs: &[(Job<'static>, Vec<u8>)], note: &dyn Fn(&'static str)) {
    let (draw, heard) = (Draw(seed).named("simulation"), Heard::default());
    let (job, expected) = &jobs[draw.named("job").below(jobs.len())];
    let world = Arc::new(World::new(draw, job));
    world.names.iter().for_each(|name| world.start(name));
    let mut troubles: Vec<_> =
        (0..=draw.named("troubles").below(4)).map(|at| Trouble::new(draw.with(at as u64), world.names.len())).collect();
    troubles.sort_by(|a, b| a.host.cmp(&b.host));
    troubles.dedup_by(|a, b| a.host == b.host);
    assert!(world.live(&troubles, &heard, note).model.to_bytes() == *expected, "the model differs");
    for notice in heard.take() {
        match notice {
            Notice::Continued { round: 0, .. } => note("it recovered during setup"),
            Notice::Continued { .. } => note("it recovered after a round"),
            Notice::Joined { .. } => note("a worker joined"),
            Notice::Resumed { .. } => note("it resumed"),
            _ => {}
        }
    }
}

#[test]
fn every_seed_ends_with_the_same_model_or_a_documented_error() {
    let asked = std::env::var("LODGEPOLE_SEEDS").unwrap_or("200".into());
    let [first, end] =
        <[&str; 2]>::from(asked.split_once("..").unwrap_or(("0", &asked))).map(|word| word.parse::<u64>().unwrap());
    let jobs = [
        ("log_loss", "n_estimators=6 max_leaves=3 subsample=0.8"),
        ("lambdarank", "n_estimators=4 max_leaves=3"),
        ("squared_error", "max_rounds=3 n_folds=1 max_leaves=2 grow_policy=best_first derived_features=none"),
    ];
    let jobs = jobs.map(|(objective, settings)| {
        let job = Job { eval_sets: vec![examples(objective, 30, 1)], ..job(objective, PARTITIONS[4].end, settings) };
        let expected = train(&job).to_bytes();
        (job, expected)
    });
    let (next, tally) = (AtomicU64::new(first), Mutex::new(BTreeMap::<_, u32>::new()));
    let note = |what| *tally.lock().unwrap().entry(what).or_default() += 1;
    // A seed mostly waits, so many run at once. Each has a thread whose name a panic gives.
    let run = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < end);
        let (jobs, note) = (&jobs, &note);
        let passes = |seed: u64| {
            let named = thread::Builder::new().name(format!("seed {seed}"));
            thread::scope(|scope| named.spawn_scoped(scope, move || simulate(seed, jobs, note)).unwrap().join().is_ok())
        };
        seeds.filter(|&seed| !passes(seed)).collect::<Vec<_>>()
    };
    let failed =
        thread::scope(|scope| [(); 12].map(|()| scope.spawn(run)).map(|thread| thread.join().unwrap())).concat();
    let tally = tally.into_inner().unwrap();
    println!("{tally:#?}");
    assert!(failed.is_empty(), "the seeds {failed:?} failed");
    assert!(end - first < 200 || tally.len() == 7, "some kind of trouble never struck: {tally:?}");
}
