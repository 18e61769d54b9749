//! Broadcast, all-gather, all-reduce and reduce-scatter among some of a job's workers.
//!
//! Two members swap their messages in one hop. More send small messages by the tree, which takes few hops, and large
//! ones by the ring, on which nobody sends more than the others.

mod exchange;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use exchange::{Exchange, add};
use lodgepole_group::{Group, GroupError};

use crate::post::{Broken, Post};
use crate::topology::{Node, TopologyError};
use crate::{Traffic, lock, narrow};

/// The ring is used once each of its hops would carry this much, which takes about as long as a hop does.
pub(crate) const RING_BYTES: usize = 1 << 14;

type Result<T> = std::result::Result<T, GroupError>;

/// A worker's links to its peers in one epoch.
pub(crate) struct Mesh {
    pub post: Arc<Post>,
    /// Each role's address, for messages.
    pub names: Vec<String>,
    /// The exchanges so far, and the time that they took.
    pub tally: Mutex<(Traffic, Duration)>,
    /// The first role that was lost.
    pub lost: Mutex<Option<usize>>,
}

impl Mesh {
    pub fn traffic(&self) -> Traffic {
        lock(&self.tally).0 + self.post.traffic()
    }

    /// Waits for a role's next message.
    pub fn receive(&self, role: usize) -> Result<Vec<u8>> {
        self.post.receive(role).map_err(|broken| self.failure(broken))
    }

    /// Waits until all that was sent has left this process.
    pub fn settle(&self) -> Result<()> {
        self.post.settle().map_err(|broken| self.failure(broken))
    }

    /// Waits until no more than `bytes` are on their way to a role.
    pub fn make_room(&self, role: usize, bytes: usize) -> Result<()> {
        self.post.make_room(role, bytes).map_err(|broken| self.failure(broken))
    }

    fn failure(&self, broken: Broken) -> GroupError {
        match broken {
            Broken::Interrupted => GroupError::Cancelled,
            Broken::Lost(role, loss) => {
                lock(&self.lost).get_or_insert(role);
                GroupError::Lost(format!("its peer {} {loss}", self.names[role]))
            }
        }
    }
}

/// Ends every message, so that members who disagree about the step find out.
#[derive(Clone, Copy, Debug)]
enum Step {
    Gather,
    Broadcast,
    Sum,
    Slices,
}

/// Workers that make up a [`Group`].
pub(crate) struct Collective<'a> {
    mesh: &'a Mesh,
    /// The members' roles, by rank.
    members: Vec<usize>,
    node: Node,
}

impl<'a> Collective<'a> {
    pub fn new(
        mesh: &'a Mesh,
        members: Vec<usize>,
        rank: usize,
        fan_out: usize,
    ) -> std::result::Result<Self, TopologyError> {
        Ok(Self { mesh, node: Node::new(fan_out, members.len(), rank)?, members })
    }

    fn exchange<T>(&self, step: Step, work: impl FnOnce(&mut Exchange) -> Result<T>) -> Result<T> {
        let began = Instant::now();
        let mut exchange = Exchange { group: self, step, traffic: Traffic { exchanges: 1, ..Traffic::default() } };
        let result = work(&mut exchange)?;
        self.mesh.settle()?;
        let mut tally = lock(&self.mesh.tally);
        *tally = (tally.0 + exchange.traffic, tally.1 + began.elapsed());
        Ok(result)
    }

    fn suits_ring(&self, words: &[i64]) -> bool {
        size_of_val(words) >= RING_BYTES * self.size()
    }
}

impl Group for Collective<'_> {
    fn size(&self) -> usize {
        self.members.len()
    }

    fn rank(&self) -> usize {
        self.node.role()
    }

    fn gather_bytes(&self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        match self.size() {
            1 => Ok(vec![message]),
            2 => self.exchange(Step::Gather, |exchange| exchange.ring_gather(message)),
            _ => self.exchange(Step::Gather, |exchange| exchange.gather(message)),
        }
    }

    fn broadcast(&self, root: usize, message: Vec<u8>) -> Result<Vec<u8>> {
        match self.size() {
            size if root >= size => Err(GroupError::OutOfStep(format!("there is no participant {root}"))),
            1 => Ok(message),
            _ => self.exchange(Step::Broadcast, |exchange| exchange.broadcast(root, message)),
        }
    }

    fn sum(&self, words: &mut [i64]) -> Result<()> {
        match self.size() {
            1 => Ok(()),
            2 => self.exchange(Step::Sum, |exchange| add(&exchange.pass(narrow::encode(words))?, words)),
            _ if self.suits_ring(words) => self.exchange(Step::Sum, |exchange| exchange.ring_sum(words)),
            _ => self.exchange(Step::Sum, |exchange| exchange.tree_sum(words)),
        }
    }

    fn sum_slices(&self, words: &mut [i64], bounds: &[usize]) -> Result<()> {
        if bounds.len() != self.size() + 1 || !bounds.is_sorted() || bounds[self.size()] > words.len() {
            return Err(GroupError::OutOfStep("the slices do not divide the words".into()));
        }
        if self.size() == 2 || (self.size() > 2 && self.suits_ring(words)) {
            return self.exchange(Step::Slices, |exchange| exchange.ring_slices(words, bounds));
        }
        self.sum(words)
    }
}
