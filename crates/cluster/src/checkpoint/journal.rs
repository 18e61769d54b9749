//! The record of a job's finished rounds, and of its checkpoints.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lodgepole_train::{Fingerprint, Job, State};
use serde::{Deserialize, Serialize};

use super::directory::Directory;
use super::format::Head;
use super::scribe::Opening;
use super::{CheckpointError, Checkpoints, Entry, File, Name, News, Origin, Result, Shelf};
use crate::{Notice, Notify, fresh_id};

/// So many checkpoints with scores are kept: the latest, and one to fall back on.
const KEPT: usize = 2;

/// How one epoch's checkpoints are written.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Writing {
    /// The directory's absolute path, and the token by which a worker knows that it sees the same one.
    pub path: PathBuf,
    pub token: u64,
    pub writer: u64,
    pub every: Option<Duration>,
}

pub(crate) struct Journal {
    directory: Option<Directory>,
    every: Option<Duration>,
    fingerprint: Option<Fingerprint>,
    /// There is none until training has started.
    state: Option<State>,
    /// Those that are not known to be damaged, latest first, each with whether it has scores.
    published: Vec<(Name, bool)>,
    notify: Notify,
}

impl Journal {
    /// Finds what an earlier run of the job left. Other settings are refused here, before any row is binned.
    pub fn open(checkpoints: Option<&Checkpoints>, job: &Job, notify: Notify) -> Result<Self> {
        let every = checkpoints.and_then(|checkpoints| checkpoints.every);
        let mut journal =
            Self { directory: None, every, fingerprint: None, state: None, published: Vec::new(), notify };
        let Some(checkpoints) = checkpoints else { return Ok(journal) };
        let directory = Directory::open(&checkpoints.directory)?;
        for name in directory.names()? {
            let (Some(bytes), path) =
                (directory.folder.read(name, File::Head)?, directory.given.join(name.to_string()))
            else {
                continue;
            };
            match Head::from_bytes(name, &bytes) {
                Ok(Head { fingerprint, root, .. }) => {
                    let unlike = journal.fingerprint.as_ref().and_then(|latest| fingerprint.difference(latest));
                    if let Some(difference) = fingerprint.other_settings(job).or(unlike) {
                        return Err(CheckpointError::OtherJob { path: directory.given.clone(), difference });
                    }
                    journal.fingerprint = Some(fingerprint);
                    journal.published.push((name, root.is_some()));
                }
                Err(CheckpointError::Newer { version, .. }) => return Err(CheckpointError::Newer { path, version }),
                Err(fault) => journal.notify.tell(Notice::Damaged { path, fault: fault.to_string() }),
            }
        }
        journal.directory = Some(directory);
        Ok(journal)
    }

    /// The rounds that this run knows to be finished.
    pub fn round(&self) -> u64 {
        self.state.as_ref().map_or(0, State::round)
    }

    /// Where a new epoch goes on from.
    pub fn origin(&self) -> Origin {
        let writing = |directory: &Directory| Writing {
            path: directory.real().into(),
            token: directory.token,
            writer: fresh_id(),
            every: self.every,
        };
        Origin {
            fingerprint: self.fingerprint.clone(),
            found_in: self.directory.as_ref().filter(|_| self.state.is_none()).map(|directory| directory.given.clone()),
            latest: self.state.clone().filter(|state| state.round() > 0),
            published: self.published.iter().map(|(name, _)| *name).collect(),
            writing: self.directory.as_ref().map(writing),
        }
    }

    pub fn record(&mut self, News { update, opening }: News) {
        let is_first = self.state.is_none();
        self.state.get_or_insert_default().apply(update);
        let Some(Opening { fingerprint, damaged, loaded }) = opening else { return };
        self.fingerprint = Some(fingerprint);
        let Some(directory) = &self.directory else { return };
        for (name, fault) in damaged {
            self.published.retain(|(other, _)| *other != name);
            self.notify.tell(Notice::Damaged { path: directory.given.join(name.to_string()), fault });
        }
        if let round @ 1.. = self.round()
            && is_first
        {
            self.notify.tell(Notice::Resumed {
                path: directory.given.clone(),
                round,
                replayed: round.saturating_sub(loaded),
            });
        }
    }

    /// Publishes the scores of the round that was last recorded.
    pub fn publish(&mut self, name: Name, root: Entry) -> Result<()> {
        self.write_head(name, Some(&root))
    }

    fn write_head(&mut self, name: Name, root: Option<&Entry>) -> Result<()> {
        let state = self.state.as_ref().filter(|state| state.round() == name.round);
        let (Some(directory), Some(fingerprint), Some(state)) = (&self.directory, &self.fingerprint, state) else {
            return Err(CheckpointError::Unsound(format!("the scores of round {} came out of turn", name.round)));
        };
        directory.publish(name, Head::to_bytes(fingerprint, state, root)?)?;
        self.published.retain(|(_, has_scores)| *has_scores);
        self.published.truncate(KEPT - usize::from(root.is_some()));
        self.published.insert(0, (name, root.is_some()));
        // Workers may have begun the next one.
        let is_kept = |other: &Name| {
            self.published.iter().any(|(kept, _)| kept == other)
                || (other.writer == name.writer && other.round > name.round)
        };
        directory.names()?.into_iter().filter(|other| !is_kept(other)).for_each(|old| directory.remove(old));
        Ok(())
    }

    /// Saves the trees of a job that cannot go on, in its directory or else in `spare`, which must be new or empty.
    /// Returns where the latest round is kept, and that round, if one is.
    pub fn rescue(&mut self, spare: Option<&Path>) -> Option<(PathBuf, u64)> {
        let name = Name { round: self.round(), writer: fresh_id() };
        if name.round > self.published.first().map_or(0, |(latest, _)| latest.round) {
            let mut save = || {
                if let Some(spare) = spare.filter(|_| self.directory.is_none()) {
                    self.directory = Some(Directory::open(spare)?);
                }
                if self.directory.is_some() { self.write_head(name, None) } else { Ok(()) }
            };
            if let Err(error) = save() {
                self.notify.tell(Notice::Unsaved { round: name.round, reason: error.to_string() });
            }
        }
        Some((self.directory.as_ref()?.given.clone(), self.published.first()?.0.round))
    }

    fn shelf(&self) -> Result<&dyn Shelf> {
        let absent = || CheckpointError::Unsound("this job has no checkpoint directory".into());
        Ok(&self.directory.as_ref().ok_or_else(absent)?.folder)
    }
}

impl Shelf for Journal {
    fn write(&self, name: Name, file: File, bytes: Vec<u8>) -> Result<()> {
        self.shelf()?.write(name, file, bytes)
    }

    fn read(&self, name: Name, file: File) -> Result<Option<Vec<u8>>> {
        self.shelf()?.read(name, file)
    }
}
