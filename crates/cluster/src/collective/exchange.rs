//! The algorithms, over the tree and the ring.

use std::sync::Arc;

use lodgepole_group::{Group, GroupError};
use serde_bytes::ByteBuf;

use super::{Collective, RING_BYTES, Result, Step};
use crate::{Traffic, narrow};

fn garbled(what: &str) -> GroupError {
    GroupError::OutOfStep(format!("a peer sent {what}"))
}

pub(super) fn add(encoded: &[u8], words: &mut [i64]) -> Result<()> {
    narrow::add(encoded, words).ok_or_else(|| garbled("a sum of another length"))
}

fn replace(encoded: &[u8], words: &mut [i64]) -> Result<()> {
    words.fill(0);
    add(encoded, words)
}

/// Messages by rank. Nothing stands for one that will come by the ring.
type List = Vec<Option<ByteBuf>>;

fn write(list: &List) -> Result<Vec<u8>> {
    postcard::to_vec(list).map_err(|error| GroupError::OutOfStep(error.to_string()))
}

fn read(bytes: &[u8], length: usize) -> Result<List> {
    postcard::from_bytes(bytes).ok().filter(|list: &List| list.len() == length).ok_or_else(|| garbled("a bad list"))
}

fn if_small(message: &[u8]) -> Option<ByteBuf> {
    (message.len() < RING_BYTES).then(|| ByteBuf::from(message))
}

/// One collective call.
pub(super) struct Exchange<'a> {
    pub group: &'a Collective<'a>,
    pub step: Step,
    pub traffic: Traffic,
}

impl Exchange<'_> {
    fn send(&self, ranks: impl IntoIterator<Item = usize>, mut message: Vec<u8>) {
        message.push(self.step as u8);
        let message = Arc::new(message);
        ranks.into_iter().for_each(|rank| self.group.mesh.post.send(self.group.members[rank], Arc::clone(&message)));
    }

    fn receive(&self, rank: usize) -> Result<Vec<u8>> {
        let mut message = self.group.mesh.receive(self.group.members[rank])?;
        let is_expected = message.pop() == Some(self.step as u8);
        if is_expected { Ok(message) } else { Err(garbled(&format!("something else during {:?}", self.step))) }
    }

    /// One hop of the ring, which for two members is a swap.
    pub fn pass(&mut self, message: Vec<u8>) -> Result<Vec<u8>> {
        self.traffic.by_ring = u64::from(self.group.size() > 2);
        self.send([self.group.node.next()], message);
        self.receive(self.group.node.previous())
    }

    /// The ranks whose messages arrive at each hop of a turn of the ring.
    fn turn(&self) -> impl Iterator<Item = usize> + use<> {
        let (rank, size) = (self.group.rank(), self.group.size());
        (1..size).map(move |hop| (rank + size - hop) % size)
    }

    /// Spreads `root`'s message along the tree's links, in whichever direction leads away from it.
    fn flood(&mut self, root: usize, mut message: Vec<u8>) -> Result<Vec<u8>> {
        let node = &self.group.node;
        let below = node.children().find(|child| child.subtree().contains(&root)).map(|child| child.role());
        let source = below.or(node.parent()).filter(|_| root != node.role());
        if let Some(source) = source {
            message = self.receive(source)?;
        }
        let neighbours = node.parent().into_iter().chain(node.children().map(|child| child.role()));
        self.send(neighbours.filter(|&rank| Some(rank) != source), message.clone());
        self.traffic.by_tree = 1;
        Ok(message)
    }

    /// Sends a subtree's message up, and returns the root's.
    fn climb(&mut self, message: Vec<u8>) -> Result<Vec<u8>> {
        let Some(parent) = self.group.node.parent() else { return self.flood(0, message) };
        self.send([parent], message);
        self.flood(0, Vec::new())
    }

    pub fn ring_gather(&mut self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let (mut all, mut latest) = (vec![Vec::new(); self.group.size()], self.group.rank());
        all[latest] = message;
        for rank in self.turn() {
            (all[rank], latest) = (self.pass(all[latest].clone())?, rank);
        }
        Ok(all)
    }

    /// No member knows the others' sizes, so the tree carries the small messages and says which are large.
    pub fn gather(&mut self, message: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let mut list = vec![if_small(&message)];
        for child in self.group.node.children() {
            list.extend(read(&self.receive(child.role())?, child.subtree().len())?);
        }
        let list = read(&self.climb(write(&list)?)?, self.group.size())?;
        let mut all = vec![Vec::new(); list.len()];
        if list.contains(&None) {
            all = self.ring_gather(if list[self.group.rank()].is_none() { message } else { Vec::new() })?;
        }
        Ok(list.into_iter().zip(all).map(|(small, large)| small.map_or(large, ByteBuf::into_vec)).collect())
    }

    /// A large message goes round in pieces, so that all links carry it at once. An empty piece ends it.
    pub fn broadcast(&mut self, root: usize, message: Vec<u8>) -> Result<Vec<u8>> {
        if let Some(Some(small)) = read(&self.flood(root, write(&vec![if_small(&message)])?)?, 1)?.pop() {
            return Ok(small.into_vec());
        }
        self.traffic.by_ring = 1;
        let next = Some(self.group.node.next()).filter(|&next| next != root);
        if self.group.rank() == root {
            message.chunks(4 * RING_BYTES).chain([&[][..]]).for_each(|piece| self.send(next, piece.to_vec()));
            return Ok(message);
        }
        let mut whole = Vec::new();
        loop {
            let piece = self.receive(self.group.node.previous())?;
            self.send(next, piece.clone());
            if piece.is_empty() {
                return Ok(whole);
            }
            whole.extend(piece);
        }
    }

    pub fn tree_sum(&mut self, words: &mut [i64]) -> Result<()> {
        self.group.node.children().try_for_each(|child| add(&self.receive(child.role())?, words))?;
        replace(&self.climb(narrow::encode(words))?, words)
    }

    /// Each slice starts after its owner and gains a member's words at each hop.
    pub fn ring_slices(&mut self, words: &mut [i64], bounds: &[usize]) -> Result<()> {
        let (size, slice) = (self.group.size(), |rank: usize| bounds[rank]..bounds[rank + 1]);
        for leaving in self.turn() {
            let arriving = self.pass(narrow::encode(&words[slice(leaving)]))?;
            add(&arriving, &mut words[slice((leaving + size - 1) % size)])?;
        }
        Ok(())
    }

    pub fn ring_sum(&mut self, words: &mut [i64]) -> Result<()> {
        let (rank, size) = (self.group.rank(), self.group.size());
        let bounds: Vec<_> = (0..=size).map(|rank| rank * words.len() / size).collect();
        self.ring_slices(words, &bounds)?;
        let slices = self.ring_gather(narrow::encode(&words[bounds[rank]..bounds[rank + 1]]))?;
        slices.iter().zip(bounds.windows(2)).try_for_each(|(slice, ends)| replace(slice, &mut words[ends[0]..ends[1]]))
    }
}
