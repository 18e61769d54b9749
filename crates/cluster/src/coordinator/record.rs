//! What a coordinator keeps of a job from one epoch to the next, and its answers to the learner's reports.

use std::time::{Duration, Instant};

use lodgepole_train::{Event, Observer};

use crate::checkpoint::{Journal, Shelf};
use crate::error::Result;
use crate::protocol::{Order, Report, SentScore};
use crate::{Notice, Notify};

pub(super) struct Record<'a> {
    pub journal: Journal,
    /// How often training has gone on with new roles.
    pub recoveries: u32,
    observer: Observer<'a>,
    notify: Notify,
    /// When training first started.
    started: Option<Instant>,
    /// When it last broke off, if it has not gone on since.
    pub halted: Option<Instant>,
    /// Whether the observer has said to stop, which it is not asked to say again.
    is_stopping: bool,
    is_last_round: bool,
}

impl<'a> Record<'a> {
    pub fn new(journal: Journal, observer: Observer<'a>, notify: Notify) -> Self {
        let (recoveries, started, halted, is_stopping, is_last_round) = Default::default();
        Self { journal, recoveries, observer, notify, started, halted, is_stopping, is_last_round }
    }

    /// What earlier epochs have used of the limit on time.
    pub fn elapsed(&self) -> Duration {
        self.started.map_or(Duration::ZERO, |started| started.elapsed())
    }

    /// Whether more rounds are expected.
    pub fn has_more(&self) -> bool {
        !self.is_stopping && !self.is_last_round
    }

    /// Takes in a report from one of so many workers, and returns the answer to it if it has one. The observer hears
    /// of the start once and of each round once, however many epochs there are.
    pub fn hear(&mut self, report: Report, workers: usize) -> Result<Option<Order>> {
        match report {
            Report::Started { model, rows, folds, news } => {
                self.journal.record(news);
                if let Some(halted) = self.halted.take() {
                    self.recoveries += 1;
                    let (round, seconds) = (self.journal.round(), halted.elapsed().as_secs_f64());
                    self.notify.tell(Notice::Continued { round, workers, seconds });
                }
                if self.started.is_none() {
                    self.started = Some(Instant::now());
                    self.tell(Event::Started { model: &model, rows, folds });
                }
            }
            Report::Round { round, expected, scores, news } => {
                self.journal.record(news);
                self.is_last_round = round >= expected;
                self.tell(Event::Round { round, expected, scores: &SentScore::restore(scores) });
            }
            Report::Put(name, file, bytes) => {
                self.journal.write(name, file, bytes.into_vec())?;
                return Ok(Some(Order::File(None)));
            }
            Report::Get(name, file) => return Ok(Some(Order::File(self.journal.read(name, file)?.map(Into::into)))),
            Report::Saved(name, root) => return Ok(self.journal.publish(name, root).map(|()| None)?),
            _ => return Ok(None),
        }
        Ok(Some(Order::Verdict { stop: self.is_stopping }))
    }

    fn tell(&mut self, event: Event) {
        self.is_stopping |= (self.observer)(event).is_break();
    }
}
