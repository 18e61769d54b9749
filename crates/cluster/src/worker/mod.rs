//! A worker: a port, a lease, and the learner when a coordinator asks for it.
//!
//! One thread answers the door and the coordinator, and never does anything slow. Opening files and training have
//! threads of their own, so a busy worker still beats, answers `status` and obeys an order to stop.

mod door;
mod learn;
mod lease;
mod line;
mod load;
mod queries;
mod share;
mod stock;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use door::Door;
use lodgepole_kernels::{Interrupt, Team};
use lodgepole_train::Examples;

use crate::error::Result;
use crate::net::{Bell, Network};
use crate::post::frame::version;
use crate::table::Partition;
use crate::{ClusterError, Identity, fresh_id, lock};

/// How a worker is started. No coordinator can change any of it.
#[derive(Clone)]
pub struct WorkerOptions {
    /// Where to listen. Port 0 takes a free one. By default, that is on loopback.
    pub listen: Vec<String>,
    /// The only directory from which a job may read. Without one, it may read nothing.
    pub data_directory: Option<PathBuf>,
    /// The only directory within which a job may write, and then only checkpoints. Without one, or for checkpoints that
    /// are elsewhere, the coordinator writes for this worker.
    pub checkpoint_root: Option<PathBuf>,
    /// The most threads for a job. By default, all that the process may use.
    pub threads: Option<usize>,
    /// Is told of each job's start and end, in a line of text.
    pub log: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Default for WorkerOptions {
    fn default() -> Self {
        Self {
            listen: vec!["127.0.0.1:0".into()],
            data_directory: None,
            checkpoint_root: None,
            threads: None,
            log: Arc::new(|_| ()),
        }
    }
}

/// What outlasts jobs.
struct Premises {
    identity: Identity,
    options: WorkerOptions,
    network: Arc<dyn Network>,
    bell: Arc<Bell>,
    held: Mutex<BTreeMap<(String, u64), Arc<Partition>>>,
    closing: Interrupt,
}

/// A worker within this process, which serves one job after another until it is dropped.
pub struct Worker {
    premises: Arc<Premises>,
    thread: Option<JoinHandle<()>>,
}

impl Worker {
    /// Starts listening.
    pub fn start(network: Arc<dyn Network>, mut options: WorkerOptions) -> Result<Self> {
        for directory in options.data_directory.iter_mut().chain(&mut options.checkpoint_root) {
            let real = directory.canonicalize().ok().filter(|real| real.is_dir());
            let problem = || format!("{} is not a directory: give one that exists", directory.display());
            *directory = real.ok_or_else(|| ClusterError::Parameter(problem()))?;
        }
        let bell = Arc::default();
        let listen = |address: &String| {
            network.listen(address, &bell).map_err(|source| ClusterError::Listen { address: address.clone(), source })
        };
        let listeners = options.listen.iter().map(listen).collect::<Result<Vec<_>>>()?;
        let identity = Identity {
            id: format!("{:016x}", fresh_id()),
            host: gethostname::gethostname().to_string_lossy().into(),
            user: std::env::var("USER").or_else(|_| std::env::var("USERNAME")).unwrap_or_else(|_| "unknown".into()),
            version: version(),
            addresses: listeners.iter().map(|listener| listener.address()).collect(),
            threads: options.threads.unwrap_or_else(Team::available_threads).max(1),
        };
        let (held, closing) = Default::default();
        let premises = Arc::new(Premises { identity, options, network, bell, held, closing });
        let door = Door::new(Arc::clone(&premises), listeners);
        let thread = thread::Builder::new().name("lodgepole-door".into()).spawn(move || door.serve())?;
        Ok(Self { premises, thread: Some(thread) })
    }

    /// Where it listens, with the ports that it was given.
    pub fn addresses(&self) -> &[String] {
        &self.premises.identity.addresses
    }

    /// Takes rows that are in this process's memory, with no copy, as a partition of the table called `name`.
    ///
    /// The table is all workers' partitions by ascending `order`. Two workers may hold the same one.
    pub fn hold(&self, name: &str, order: u64, examples: &Examples<'static>) -> Result<()> {
        let partition = Partition::new(examples)?;
        lock(&self.premises.held).insert((name.into(), order), partition.into());
        Ok(())
    }

    /// Lets go of a table's partitions.
    pub fn forget(&self, name: &str) {
        lock(&self.premises.held).retain(|(table, _), _| table != name);
    }

    /// Serves until its network goes away, which a real one never does.
    pub fn wait(mut self) {
        // A panic there has been reported by the hook.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.premises.closing.raise();
        self.premises.bell.ring();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
