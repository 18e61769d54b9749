//! Keeping a job's work, so that it can go on after any of its processes has ended.
//!
//! Each participant has a `Scribe`, which stores and loads its rows' scores. One process has the `Journal`, which
//! follows the trees round by round and publishes checkpoints. One machine has both, and is a tree of one.

mod directory;
mod format;
mod journal;
mod scribe;
#[cfg(test)]
mod tests;
mod tree;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub(crate) use directory::{Folder, Shelf};
pub(crate) use format::{Entry, File, Name};
pub(crate) use journal::{Journal, Writing};
use lodgepole_group::GroupError;
use lodgepole_train::{Event, Job, Observer, Seat, TrainError, Trained, Trainer};
pub(crate) use scribe::{Branch, Desk, News, Origin, Scribe};

use crate::Notify;

/// Where checkpoints go, and how often.
#[derive(Clone, Debug)]
pub struct Checkpoints {
    /// It is made if need be. A job that finds its own checkpoint there goes on from it.
    pub directory: PathBuf,
    /// The time between checkpoints. Unset, it is 5 s, or 60 times as long as the last one took if that is more.
    pub every: Option<Duration>,
}

/// Why a job with checkpoints can fail.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum CheckpointError {
    #[error(transparent)]
    Train(#[from] TrainError),
    #[error("cannot {action} {} ({source}): give a checkpoint directory that can be written and has room", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("another job is using the checkpoints in {}: wait for it to end, or give another directory", .0.display())]
    Locked(PathBuf),
    #[error(
        "the checkpoint in {} is of another job ({difference}): give the same data and parameters, or a new directory",
        path.display()
    )]
    OtherJob { path: PathBuf, difference: String },
    #[error(
        "the rows that were loaded again are not those that training began with ({0}): \
         keep the table as it is, with its rows in the same order, until the job ends"
    )]
    OtherRows(String),
    #[error("{} has format version {version}, which is later than this Lodgepole reads: upgrade it", path.display())]
    Newer { path: PathBuf, version: u32 },
    /// A checkpoint that is being read is passed over for this, and one that is being written is not published.
    #[error("{0}")]
    Unsound(String),
}

type Result<T> = std::result::Result<T, CheckpointError>;

impl From<GroupError> for CheckpointError {
    fn from(error: GroupError) -> Self {
        Self::Train(error.into())
    }
}

/// The desk of a participant that keeps the journal itself.
struct Alone<'a, 'o> {
    journal: &'a mut Journal,
    observer: Observer<'o>,
}

impl Shelf for Alone<'_, '_> {
    fn write(&self, name: Name, file: File, bytes: Vec<u8>) -> Result<()> {
        self.journal.write(name, file, bytes)
    }

    fn read(&self, name: Name, file: File) -> Result<Option<Vec<u8>>> {
        self.journal.read(name, file)
    }
}

impl Desk for Alone<'_, '_> {
    fn report(&mut self, event: Event, news: News) -> Result<bool> {
        self.journal.record(news);
        Ok((self.observer)(event).is_break())
    }

    fn publish(&mut self, name: Name, root: Entry) -> Result<()> {
        self.journal.publish(name, root)
    }
}

impl Checkpoints {
    /// Trains in this process, from the newest sound checkpoint if there is one, to the model that an unbroken job
    /// gives. However it ends, by an interrupt too, the finished rounds are kept.
    pub fn fit(&self, job: &Job, observer: Observer, notify: Notify) -> Result<Trained> {
        let (began, mut journal) = (Instant::now(), Journal::open(Some(self), job, notify)?);
        let (origin, mut trainer) = (journal.origin(), Trainer::new(job, Seat::alone(job)?)?);
        let mut desk = Alone { journal: &mut journal, observer };
        match Scribe::new(&mut desk, None, &origin).train(&mut trainer, began) {
            Ok(()) => Ok(trainer.finish()?),
            Err(error) => {
                journal.rescue(None);
                Err(error)
            }
        }
    }
}
