//! What a job does when it loses a worker, as its caller sets it.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::lock;

/// How a job goes on without some of its workers. None of it changes the model.
#[derive(Clone, Debug)]
pub struct Recovery {
    /// How often in a row the job may start again without finishing a round, and how often one address may come back.
    /// With 0, the first loss ends the job.
    pub retries: u32,
    /// How long to wait for a worker to come back when the job cannot go on without it.
    pub patience: Duration,
    /// Once this is set, as by a signal, the job waits for no lost worker.
    pub is_impatient: Arc<AtomicBool>,
    /// Whether to keep calling at a lost worker's address. That is of no use where it had taken a free port.
    pub awaits_returns: bool,
    /// Workers that only stand in for lost ones. They need not be running yet.
    pub spares: Vec<String>,
    /// Workers that take a share of the job as soon as they answer.
    pub joiners: Joiners,
    /// Whoever placed the partitions, and can place them again. With one, workers keep no copies of each other's.
    pub engine: Option<Engine>,
    /// Where a job with no checkpoint directory saves its trees if it cannot go on. It is made only then, and must be
    /// new.
    pub rescue: Option<PathBuf>,
}

impl Default for Recovery {
    fn default() -> Self {
        let (is_impatient, spares, joiners, engine, rescue) = Default::default();
        Self {
            retries: 5,
            patience: Duration::from_secs(30),
            is_impatient,
            awaits_returns: true,
            spares,
            joiners,
            engine,
            rescue,
        }
    }
}

/// A way to add workers from any thread, before a job or while it runs. Clones are the same list.
#[derive(Clone, Debug, Default)]
pub struct Joiners(Arc<Mutex<Vec<String>>>);

impl Joiners {
    /// The worker at this address joins after the first round in which it answers.
    pub fn add(&self, address: impl Into<String>) {
        lock(&self.0).push(address.into());
    }

    pub(crate) fn take(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// Why a job cannot go on with the workers that it has left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    /// The partitions that none of them holds, each as its table's name and its tag.
    pub partitions: Vec<(String, u64)>,
    /// Their addresses. There may be none.
    pub workers: Vec<String>,
    /// The workers that were lost since the engine was last called.
    pub lost: Vec<String>,
    /// The rounds that are finished, and will not be repeated.
    pub round: u64,
}

type Replace = dyn Fn(&Shortage) -> Result<Vec<String>, String> + Send + Sync;

/// What makes good a [`Shortage`].
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Replace>);

impl Engine {
    /// `replace` has the missing partitions computed again and given to [`Worker::hold`](crate::Worker::hold), on any
    /// workers, and then returns the addresses of those that are new. An error ends the job.
    ///
    /// It is called on the thread that runs the job, and may take as long as it needs.
    pub fn new(replace: impl Fn(&Shortage) -> Result<Vec<String>, String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(replace))
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Engine")
    }
}
