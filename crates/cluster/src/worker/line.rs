//! A learner's line to its coordinator: events, verdicts, and the files of checkpoints that it cannot reach itself.

use std::cell::Cell;

use lodgepole_group::GroupError;
use lodgepole_train::Event;
use serde_bytes::ByteBuf;

use super::learn::Learner;
use crate::checkpoint::{CheckpointError, Desk, Entry, File, Folder, Name, News, Shelf};
use crate::protocol::{Order, Report, SentScore};
use crate::{ClusterError, Traffic, lock};

type Result<T> = std::result::Result<T, CheckpointError>;

pub(super) struct Line<'a> {
    learner: &'a Learner,
    /// The checkpoint directory, if this worker shares it and was started with leave to write there.
    pub folder: Option<Folder>,
    /// The events that the coordinator has yet to answer, and whether it has said to stop.
    unanswered: Cell<usize>,
    is_stopping: Cell<bool>,
    /// The traffic before the first round.
    pub before_rounds: Option<Traffic>,
}

fn broken(error: ClusterError) -> CheckpointError {
    if matches!(error, ClusterError::Interrupted) { GroupError::Cancelled } else { GroupError::Lost(error.to_string()) }
        .into()
}

impl<'a> Line<'a> {
    pub fn new(learner: &'a Learner) -> Self {
        let place = learner.assignment.origin.writing.as_ref().zip(learner.checkpoint_root.as_ref());
        let folder = place.and_then(|(writing, root)| Folder::shared(&writing.path, writing.token, root));
        let (unanswered, is_stopping, before_rounds) = Default::default();
        Self { learner, folder, unanswered, is_stopping, before_rounds }
    }

    fn send(&self, report: &Report) -> Result<()> {
        self.learner.reporter.report(report).map_err(broken)
    }

    /// The next order, after it is noted if it is a verdict.
    fn next(&self) -> Result<Order> {
        let order = self.learner.next_order().map_err(broken)?;
        if let Order::Verdict { stop } = order {
            self.unanswered.update(|count| count.saturating_sub(1));
            self.is_stopping.update(|was| was | stop);
        }
        Ok(order)
    }

    fn request(&self, report: &Report) -> Result<Option<Vec<u8>>> {
        self.send(report)?;
        loop {
            if let Order::File(bytes) = self.next()? {
                return Ok(bytes.map(ByteBuf::into_vec));
            }
        }
    }
}

impl Shelf for Line<'_> {
    fn write(&self, name: Name, file: File, bytes: Vec<u8>) -> Result<()> {
        match &self.folder {
            Some(folder) => folder.write(name, file, bytes),
            None => self.request(&Report::Put(name, file, bytes.into())).map(drop),
        }
    }

    fn read(&self, name: Name, file: File) -> Result<Option<Vec<u8>>> {
        self.folder.as_ref().map_or_else(|| self.request(&Report::Get(name, file)), |folder| folder.read(name, file))
    }
}

impl Desk for Line<'_> {
    fn reach(&mut self, round: u64) {
        lock(&self.learner.progress).1 = round;
        self.before_rounds.get_or_insert_with(|| self.learner.mesh.traffic());
    }

    /// Training runs at most one round ahead of the coordinator's journal, so a cut between them loses no more.
    fn report(&mut self, event: Event, news: News) -> Result<bool> {
        let ahead = usize::from(matches!(event, Event::Round { .. }) && !self.learner.assignment.awaits_verdicts);
        self.send(&match event {
            Event::Started { model, rows, folds } => Report::Started { model: model.clone().into(), rows, folds, news },
            Event::Round { round, expected, scores } => {
                Report::Round { round, expected, scores: SentScore::all(scores), news }
            }
        })?;
        self.unanswered.update(|count| count + 1);
        while self.unanswered.get() > ahead {
            self.next()?;
        }
        Ok(self.is_stopping.get())
    }

    fn publish(&mut self, name: Name, root: Entry) -> Result<()> {
        self.send(&Report::Saved(name, root))
    }
}
