//! Messages between participants: whole, once and in order, or else the news that the other end is lost.

mod channel;
pub(crate) mod frame;
mod ledger;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

pub use channel::Loss;
use channel::{Channel, Surroundings};
use frame::Route;
use lodgepole_kernels::Interrupt;

use crate::net::{Bell, Link, Network};
use crate::{Deadlines, Traffic, lock};

/// A peer's message is usually this near, and going to sleep for it would take longer.
const SPIN: Duration = Duration::from_micros(400);

/// The most bytes of rows that wait to be sent to one participant.
pub(crate) const WINDOW_BYTES: usize = 8 << 20;

/// Why a wait ended with nothing.
#[derive(Debug)]
pub(crate) enum Broken {
    Lost(usize, Loss),
    Interrupted,
}

#[derive(Default)]
struct Channels {
    open: BTreeMap<usize, Channel>,
    /// The addresses of those whom this participant dials when it first needs them. Any others dial it.
    directory: BTreeMap<usize, Vec<String>>,
}

/// One participant's channels. Any thread may send, and one at a time may wait.
pub(crate) struct Post {
    /// The target is a placeholder.
    route: Route,
    around: Surroundings,
    channels: Mutex<Channels>,
    pub interrupt: Interrupt,
}

impl Post {
    pub fn new(route: Route, network: Arc<dyn Network>, bell: Arc<Bell>, deadlines: Deadlines) -> Self {
        let around = Surroundings { network, bell, deadlines };
        Self { route, around, channels: Mutex::default(), interrupt: Interrupt::default() }
    }

    /// Gives it a thread that sends heartbeats and mends links while its owner is busy, and ends when it does.
    pub fn kept(self) -> io::Result<Arc<Self>> {
        let (tick, post) = (self.around.deadlines.tick(), Arc::new(self));
        let weak = Arc::downgrade(&post);
        thread::Builder::new().name("lodgepole-post".into()).spawn(move || {
            while weak.upgrade().map(|post| post.keep()).is_some() {
                thread::sleep(tick);
            }
        })?;
        Ok(post)
    }

    fn keep(&self) {
        // Whoever has the lock is doing the same.
        if let Ok(mut channels) = self.channels.try_lock() {
            channels.open.values_mut().for_each(|channel| channel.pump(&self.around));
            self.around.bell.ring();
        }
    }

    pub fn route(&self, target: usize) -> Route {
        Route { target, ..self.route }
    }

    /// Makes this participant the one that dials `peer`.
    pub fn list(&self, peer: usize, addresses: Vec<String>) {
        lock(&self.channels).directory.insert(peer, addresses);
    }

    fn with<T>(&self, peer: usize, work: impl FnOnce(&mut Channel) -> T) -> T {
        let Channels { open, directory } = &mut *lock(&self.channels);
        let new = || Channel::new(self.route(peer), directory.remove(&peer).unwrap_or_default());
        work(open.entry(peer).or_insert_with(new))
    }

    /// Takes over a link on which `peer` has said hello.
    pub fn attach(&self, peer: usize, link: Box<dyn Link>) {
        self.with(peer, |channel| {
            channel.attach(link, &self.around.bell);
            channel.pump(&self.around);
        });
        self.around.bell.ring();
    }

    /// Closes a channel, after which nothing is heard of it.
    pub fn forget(&self, peer: usize) {
        lock(&self.channels).open.remove(&peer);
    }

    pub fn is_linked(&self, peer: usize) -> bool {
        self.with(peer, |channel| channel.is_linked())
    }

    /// Sends a message without waiting. Those that cannot go at once are joined into frames when they can.
    pub fn send(&self, peer: usize, message: impl Into<Arc<Vec<u8>>>) {
        self.with(peer, |channel| {
            channel.ledger.queue(message.into());
            channel.pump(&self.around);
        });
    }

    /// Wakes the thread that waits, for which another's `send` may have read a message.
    pub fn wake(&self) {
        self.around.bell.ring();
    }

    /// A peer's next message, if it is here.
    pub fn poll(&self, peer: usize) -> Result<Option<Vec<u8>>, Loss> {
        self.with(peer, |channel| {
            if channel.ledger.inbox.is_empty() {
                channel.pump(&self.around);
            }
            next_of(channel).transpose()
        })
    }

    /// Waits for a peer's next message.
    pub fn receive(&self, peer: usize) -> Result<Vec<u8>, Broken> {
        let began = Instant::now();
        while began.elapsed() < SPIN {
            match self.poll(peer) {
                Ok(None) => thread::yield_now(),
                Ok(Some(message)) => return Ok(message),
                Err(loss) => return Err(Broken::Lost(peer, loss)),
            }
        }
        self.stalling(peer, |open| Some(next_of(open.get_mut(&peer)?)?.map_err(|loss| Broken::Lost(peer, loss))))
    }

    /// Waits for anyone's next message. There is none if `patience` runs out first.
    pub fn receive_any(&self, patience: Duration) -> Result<Option<(usize, Vec<u8>)>, Broken> {
        self.wait(patience, |open| {
            open.iter_mut().find_map(|(&peer, channel)| {
                Some(next_of(channel)?.map(|message| (peer, message)).map_err(|loss| Broken::Lost(peer, loss)))
            })
        })
    }

    /// The bytes that a peer has yet to acknowledge.
    pub fn queued(&self, peer: usize) -> usize {
        self.with(peer, |channel| channel.ledger.outbox_bytes)
    }

    /// Waits until something may have happened.
    pub fn pause(&self) {
        self.around.bell.wait(self.around.deadlines.tick());
    }

    /// Waits until no more than `bytes` are on their way to a peer, which bounds the queue of one that only sends.
    pub fn make_room(&self, peer: usize, bytes: usize) -> Result<(), Broken> {
        self.stalling(peer, |open| match open.get(&peer) {
            Some(Channel { loss: Some(loss), .. }) => Some(Err(Broken::Lost(peer, loss.clone()))),
            channel => channel.is_none_or(|channel| channel.ledger.outbox_bytes <= bytes).then_some(Ok(())),
        })
    }

    /// Waits until all that was sent has left this process, so that nobody waits for it while this one computes.
    pub fn settle(&self) -> Result<(), Broken> {
        let is_behind = |channel: &Channel| channel.ledger.has_unsent() || (channel.is_linked() && !channel.is_flushed);
        let behind = || lock(&self.channels).open.iter().find(|(_, channel)| is_behind(channel)).map(|(peer, _)| *peer);
        while let Some(peer) = behind() {
            self.stalling(peer, |open| match open.get(&peer) {
                Some(Channel { loss: Some(loss), .. }) => Some(Err(Broken::Lost(peer, loss.clone()))),
                channel => (!channel.is_some_and(is_behind)).then_some(Ok(())),
            })?;
        }
        Ok(())
    }

    fn stalling<T>(&self, peer: usize, found: impl FnMut(&mut Open) -> Found<T>) -> Result<T, Broken> {
        let stall = self.around.deadlines.stall;
        self.wait(stall, found)?.ok_or(Broken::Lost(peer, Loss::Stalled(stall)))
    }

    fn wait<T>(&self, patience: Duration, mut found: impl FnMut(&mut Open) -> Found<T>) -> Result<Option<T>, Broken> {
        let began = Instant::now();
        loop {
            self.interrupt.check().map_err(|_| Broken::Interrupted)?;
            let mut channels = lock(&self.channels);
            let outcome = found(&mut channels.open).or_else(|| {
                channels.open.values_mut().for_each(|channel| channel.pump(&self.around));
                found(&mut channels.open)
            });
            drop(channels);
            match (outcome, patience.checked_sub(began.elapsed())) {
                (None, Some(left)) => self.around.bell.wait(left.min(self.around.deadlines.tick())),
                (outcome, _) => return outcome.transpose(),
            }
        }
    }

    /// The totals over all channels.
    pub fn traffic(&self) -> Traffic {
        lock(&self.channels).open.values().fold(Traffic::default(), |total, channel| total + channel.traffic)
    }
}

type Open = BTreeMap<usize, Channel>;
type Found<T> = Option<Result<T, Broken>>;

/// What arrived before a loss is still delivered.
fn next_of(channel: &mut Channel) -> Option<Result<Vec<u8>, Loss>> {
    channel.ledger.inbox.pop_front().map(Ok).or_else(|| channel.loss.clone().map(Err))
}
