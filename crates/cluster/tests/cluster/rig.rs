//! Some workers, and a way to run jobs on them.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_cluster::net::{Faults, Memory, Network, Secret, Tcp};
use lodgepole_cluster::{
    Activity, ClusterError, Coordinator, Deadlines, Options, Summary, Worker, WorkerOptions, ask_status,
};
use lodgepole_train::{Event, Job, Trained};

use crate::tables::train;

pub struct Rig {
    pub network: Arc<dyn Network>,
    pub workers: Vec<Worker>,
    pub addresses: Vec<String>,
    pub options: Options,
}

pub fn go_on(_: Event) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

pub fn tcp(secret: &str) -> Arc<dyn Network> {
    Arc::new(Tcp::new(&Secret::new(format!("{secret} is long enough")).unwrap()).unwrap())
}

pub fn worker_in(memory: &Memory, name: &str) -> Worker {
    let options = WorkerOptions { listen: vec![name.into()], threads: Some(1), ..WorkerOptions::default() };
    Worker::start(memory.host(name), options).unwrap()
}

impl Rig {
    /// The tests share a machine, so nobody is hurried unless that is the point.
    pub fn new(network: Arc<dyn Network>, workers: Vec<Worker>) -> Self {
        let addresses = workers.iter().map(|worker| worker.addresses()[0].clone()).collect();
        let options = Options { deadlines: Deadlines::with_silence(Duration::from_secs(60)), ..Options::default() };
        Self { network, workers, addresses, options }
    }

    /// The workers are `w0`, `w1`, ...
    pub fn on(memory: &Memory, count: usize) -> Self {
        Self::new(memory.host("coordinator"), (0..count).map(|at| worker_in(memory, &format!("w{at}"))).collect())
    }

    pub fn in_memory(count: usize) -> Self {
        Self::on(&Memory::new(Faults::default()), count)
    }

    pub fn on_loopback(count: usize) -> Self {
        let options = WorkerOptions { threads: Some(1), ..WorkerOptions::default() };
        Self::new(tcp("ours"), (0..count).map(|_| Worker::start(tcp("ours"), options.clone()).unwrap()).collect())
    }

    /// A layout that ends in `+` is mirrored.
    pub fn connect(&self, layout: &str) -> Result<Coordinator, ClusterError> {
        let (mirror, layout) = (layout.ends_with('+').then_some(true), layout.trim_end_matches('+').parse()?);
        Coordinator::connect(self.network.clone(), &self.addresses, Options { layout, mirror, ..self.options.clone() })
    }

    pub fn fit(&self, job: &Job, layout: &str) -> Result<(Trained, Summary), ClusterError> {
        self.connect(layout)?.fit(job, &mut go_on)
    }

    /// Trains, and checks that the file is the one that a single machine writes.
    pub fn assert_same(&self, job: &Job, layout: &str) -> Summary {
        let (trained, summary) = self.fit(job, layout).unwrap();
        assert!(trained.model.to_bytes() == train(job).to_bytes(), "{layout} differs with {:?}", job.params);
        summary
    }

    pub fn await_idle(&self, worker: usize) {
        let (began, ask) =
            (Instant::now(), || ask_status(&*self.network, &self.addresses[worker], Deadlines::default()));
        while !ask().is_ok_and(|status| status.activity == Activity::Idle) {
            assert!(began.elapsed() < Duration::from_secs(60), "worker {worker} is not released");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

pub fn message<T>(result: Result<T, ClusterError>) -> String {
    result.map(drop).unwrap_err().to_string()
}
