//! One model from many machines.
//!
//! A [`Worker`] listens on a port and serves one job at a time. A [`Coordinator`] acquires workers, tells each which
//! rows and columns are its own, and hears how training goes. The workers run the one learner, and talk to each other
//! directly. Both run over any [`net::Network`]: TLS over TCP, or memory with faults.
//!
//! An engine that has placed the rows already needs only this:
//!
//! ```
//! use std::ops::ControlFlow;
//! use std::sync::Arc;
//!
//! use lodgepole_cluster::net::{Secret, Tcp};
//! use lodgepole_cluster::{Coordinator, Options, Source, Worker, WorkerOptions};
//! use lodgepole_model::{Column, Table};
//! use lodgepole_train::{Examples, Job, Params};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let network = Arc::new(Tcp::new(&Secret::random()?)?);
//!
//! // In each process that has rows:
//! let worker = Worker::start(network.clone(), WorkerOptions::default())?;
//! let x = || Column::numbers((0..100).map(f64::from));
//! worker.hold("training", 0, &Examples::new(Table::new(vec![x()])?, vec![x()]))?;
//!
//! // In the one that coordinates:
//! let mut coordinator = Coordinator::connect(network, worker.addresses(), Options::default())?;
//! let rows = coordinator.find(Source::Held { name: "training".into(), partitions: 1 })?;
//! let job = Job::new(rows.outline()?, Params { n_estimators: Some(3), ..Params::default() });
//! let (trained, _summary) = coordinator.fit_remote(&job, &rows, &[], &mut |_| ControlFlow::Continue(()))?;
//! assert_eq!(trained.model.boosters[0].trees.len(), 3);
//! # Ok(())
//! # }
//! ```

mod checkpoint;
mod collective;
mod coordinator;
mod cost;
mod deadlines;
mod error;
#[doc(hidden)]
pub mod fuzzing;
mod launch;
mod layout;
mod local;
pub mod narrow;
mod nesting;
pub mod net;
mod notice;
mod post;
mod protocol;
mod recovery;
mod status;
mod summary;
mod table;
pub mod topology;
mod worker;

use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use checkpoint::{CheckpointError, Checkpoints};
pub use coordinator::{Coordinator, Options, Remote};
pub use cost::{Estimate, Problem};
pub use deadlines::Deadlines;
pub use error::ClusterError;
pub use launch::Workers;
pub use layout::{Arrangement, Layout};
pub use local::LocalWorkers;
pub use notice::{Notice, Notify};
pub use post::Loss;
pub use post::frame::Refusal;
pub use recovery::{Engine, Joiners, Recovery, Shortage};
pub use status::{Activity, Identity, Status, ask_status};
pub use summary::{Summary, Traffic, WorkerSummary};
pub use table::{Files, Source};
pub use worker::{Worker, WorkerOptions};

/// A panic elsewhere is reported by itself, and is no reason for another.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A number that no other worker or job is likely to have. It is no secret.
fn fresh_id() -> u64 {
    RandomState::new().hash_one((std::process::id(), std::time::SystemTime::now()))
}
