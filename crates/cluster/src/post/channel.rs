//! The messages between two participants, over one connection after another.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::frame::{Frame, Purpose, Refusal, Route};
use super::ledger::Ledger;
use crate::net::{Bell, Link, Network};
use crate::{Deadlines, Traffic};

/// How often the same parts are sent again over new connections.
const MOST_RESENDS: u32 = 20;

/// What became of a participant. Each message follows its name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Loss {
    #[error("cannot be reached ({0}): check the address, and that `lodgepole worker` listens there")]
    Unreachable(String),
    #[error("has another secret: give every worker and the coordinator the same token")]
    Secret,
    #[error("does not speak Lodgepole's protocol ({0}): check the address")]
    Garbled(String),
    #[error(transparent)]
    Refused(Refusal),
    #[error("closed its connection and did not come back")]
    Closed,
    #[error("was silent for {0:?}: it is frozen or cut off")]
    Silent(Duration),
    #[error("is alive, but sent nothing that was awaited for {0:?}")]
    Stalled(Duration),
    #[error("lost its connection {MOST_RESENDS} times with no message getting through")]
    Flapping,
}

impl From<io::Error> for Loss {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::PermissionDenied => Self::Secret,
            ErrorKind::InvalidData => Self::Garbled(error.to_string()),
            _ => Self::Unreachable(error.to_string()),
        }
    }
}

/// What all of a participant's channels use.
pub(super) struct Surroundings {
    pub network: Arc<dyn Network>,
    pub bell: Arc<Bell>,
    pub deadlines: Deadlines,
}

/// The end with addresses dials, and dials again. The other is handed links as they arrive.
pub(super) struct Channel {
    route: Route,
    addresses: Vec<String>,
    link: Option<Box<dyn Link>>,
    /// Whether the other end has been heard on this link, and on any.
    is_greeted: bool,
    has_met: bool,
    /// When the link last came or went, and when a frame last did.
    changed: Instant,
    heard: Instant,
    spoke: Option<Instant>,
    /// The links that failed before a greeting, which says what address is next, and how many in a row were refused.
    failures: usize,
    refused: usize,
    resends: u32,
    pub is_flushed: bool,
    pub ledger: Ledger,
    pub loss: Option<Loss>,
    pub traffic: Traffic,
}

impl Channel {
    pub fn new(route: Route, addresses: Vec<String>) -> Self {
        let now = Instant::now();
        let (link, is_greeted, has_met, spoke, failures, refused, resends) = Default::default();
        let (is_flushed, ledger, loss, traffic) = Default::default();
        Self {
            route,
            addresses,
            link,
            is_greeted,
            has_met,
            changed: now,
            heard: now,
            spoke,
            failures,
            refused,
            resends,
            is_flushed,
            ledger,
            loss,
            traffic,
        }
    }

    pub fn is_linked(&self) -> bool {
        self.link.is_some()
    }

    fn dials(&self) -> bool {
        !self.addresses.is_empty()
    }

    pub fn attach(&mut self, mut link: Box<dyn Link>, bell: &Arc<Bell>) {
        self.traffic.reconnections += u64::from(self.has_met);
        if !self.dials() {
            (self.has_met, self.heard) = (true, Instant::now());
        }
        self.link = (self.loss.is_none() && link.watch(bell).is_ok()).then_some(link);
        (self.is_greeted, self.changed, self.spoke) = (false, Instant::now(), None);
        self.ledger.rewind();
    }

    /// Does all that can be done without waiting.
    pub fn pump(&mut self, around: &Surroundings) {
        if self.loss.is_none() {
            self.loss = self.advance(around).err();
        }
        if self.loss.is_some() {
            self.link = None;
        }
    }

    fn advance(&mut self, around: &Surroundings) -> Result<(), Loss> {
        let Deadlines { silence, handshake, .. } = around.deadlines;
        // The clock is read first, so that a pause of this process is not taken for another's silence.
        let now = Instant::now();
        let is_due = self.failures < self.addresses.len() || now >= self.changed + around.deadlines.tick();
        if self.link.is_none() && self.dials() && is_due {
            match around.network.connect(&self.addresses[self.failures % self.addresses.len()]) {
                Ok(link) => self.attach(link, &around.bell),
                Err(error) => self.fail(error, around)?,
            }
        }
        if let Some(mut link) = self.link.take() {
            match self
                .write(&mut *link, now, around)
                .and(self.read(&mut *link))
                .and_then(|()| self.write(&mut *link, now, around))
            {
                _ if self.loss.is_some() => return self.loss.clone().map_or(Ok(()), Err),
                Err(error) => self.fail(error, around)?,
                Ok(()) if !self.is_greeted && now > self.changed + handshake => {
                    self.fail(ErrorKind::TimedOut.into(), around)?;
                }
                Ok(()) => self.link = Some(link),
            }
        }
        // One that has not dialled yet may be busy. If it is dead instead, the coordinator will know.
        if self.has_met && now > self.heard + silence {
            return Err(Loss::Silent(silence));
        }
        let is_abandoned = self.has_met && !self.dials() && !self.is_linked() && now > self.changed + handshake;
        if is_abandoned { Err(Loss::Closed) } else { Ok(()) }
    }

    /// Decides whether a broken link is the end.
    fn fail(&mut self, error: io::Error, around: &Surroundings) -> Result<(), Loss> {
        let was_greeted = std::mem::take(&mut self.is_greeted);
        self.changed = Instant::now();
        self.failures = if was_greeted { 0 } else { self.failures + 1 };
        self.refused = if error.kind() == ErrorKind::ConnectionRefused { self.refused + 1 } else { 0 };
        self.resends += u32::from(was_greeted && self.ledger.outbox_bytes > 0);
        around.bell.ring();
        let is_late = self.heard.elapsed() > around.deadlines.start;
        match Loss::from(error) {
            _ if self.resends > MOST_RESENDS => Err(Loss::Flapping),
            _ if !self.dials() => Ok(()),
            _ if self.has_met && self.refused >= self.addresses.len() => Err(Loss::Closed),
            Loss::Unreachable(_) if !is_late => Ok(()),
            _ if self.has_met => Ok(()),
            loss => Err(loss),
        }
    }

    fn read(&mut self, link: &mut dyn Link) -> io::Result<()> {
        while let Some(bytes) = link.receive()? {
            match Frame::read(&bytes)? {
                Frame::Mail(mail) if mail.route == self.route.back() => {
                    let acknowledged = self.ledger.acknowledged;
                    self.ledger.take(&mail, &mut self.traffic);
                    if self.ledger.acknowledged > acknowledged {
                        self.resends = 0;
                    }
                    if !std::mem::replace(&mut self.is_greeted, true) && self.dials() {
                        let working = std::mem::take(&mut self.failures) % self.addresses.len();
                        self.addresses.rotate_left(working);
                        self.spoke = None;
                    }
                    (self.has_met, self.heard) = (true, Instant::now());
                }
                Frame::Refusal(Refusal::Vacating) => return Err(io::Error::other(Refusal::Vacating)),
                Frame::Refusal(refusal) => self.loss = Some(Loss::Refused(refusal)),
                // Mail of another epoch, or a second hello.
                _ => {}
            }
        }
        Ok(())
    }

    fn write(&mut self, link: &mut dyn Link, now: Instant, around: &Surroundings) -> io::Result<()> {
        loop {
            self.is_flushed = link.flush()?;
            let has_news = self.is_greeted && (self.ledger.has_unsent() || self.ledger.owes_word());
            let is_quiet =
                self.spoke.is_none_or(|spoke| now >= spoke + around.deadlines.tick().max(around.deadlines.heartbeat));
            if !self.is_flushed || !(has_news || is_quiet) {
                return Ok(());
            }
            let frame = if self.dials() && !self.is_greeted {
                Frame::hello(&Purpose::Join { route: self.route, again: self.has_met, deadlines: around.deadlines })?
            } else {
                Frame::Mail(self.ledger.mail(self.route, !has_news, &mut self.traffic))
            };
            self.traffic.bytes_sent += frame.send(link)?;
            self.spoke = Some(now);
        }
    }
}
