//! What a job says of its checkpoints and its workers while it runs.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// Something that a user would want to know, and that does not end the job. It prints as a sentence.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the sentences name the fields")]
pub enum Notice {
    /// Training goes on from an earlier run's checkpoint. `replayed` rounds had no stored scores.
    Resumed { path: PathBuf, round: u64, replayed: u64 },
    /// A checkpoint is passed over.
    Damaged { path: PathBuf, fault: String },
    /// A job that is ending could not save its last rounds.
    Unsaved { round: u64, reason: String },
    /// A worker is dead, frozen or cut off.
    Lost { address: String, how: String },
    /// A worker has answered, and is at the job's disposal.
    Joined { address: String },
    /// The job cannot go on with the workers that it has.
    Waiting { lack: String, seconds: f64 },
    /// Training is under way again.
    Continued { round: u64, workers: usize, seconds: f64 },
}

impl Notice {
    /// Whether something has gone wrong, although the job goes on.
    pub fn is_warning(&self) -> bool {
        !matches!(self, Self::Resumed { .. } | Self::Joined { .. } | Self::Continued { .. })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Resumed { path, round, replayed } => {
                write!(f, "going on from round {round} in {}", path.display())?;
                if *replayed > 0 { write!(f, ", replaying the trees after round {}", round - replayed) } else { Ok(()) }
            }
            Self::Damaged { path, fault } => write!(f, "the checkpoint {} is passed over, as {fault}", path.display()),
            Self::Unsaved { round, reason } => write!(f, "round {round} could not be saved: {reason}"),
            Self::Lost { address, how } => write!(f, "worker {address} {how}"),
            Self::Joined { address } => write!(f, "worker {address} has joined"),
            Self::Waiting { lack, seconds } => write!(f, "{lack}: waiting {seconds} s for a worker to come back"),
            Self::Continued { round, workers, seconds } => {
                let plural = if *workers == 1 { "" } else { "s" };
                write!(f, "going on from round {round} with {workers} worker{plural}, after {seconds:.1} s")
            }
        }
    }
}

/// Whoever hears of notices. By default, nobody does.
#[derive(Clone, Default)]
pub struct Notify(Option<Arc<dyn Fn(Notice) + Send + Sync>>);

impl Notify {
    /// It is called on the thread that runs the job.
    pub fn new(hear: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(hear)))
    }

    pub(crate) fn tell(&self, notice: Notice) {
        if let Some(hear) = &self.0 {
            hear(notice);
        }
    }
}

impl fmt::Debug for Notify {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Notify")
    }
}
