//! The bookkeeping by which each message arrives once and in order, whatever becomes of frames and connections.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::frame::{Mail, Part, Route};
use crate::Traffic;

/// A longer message is cut into parts, so that one is decrypted while the next is on its way.
const PART_BYTES: usize = 1 << 17;
/// A frame takes no more parts than this, however small.
const MOST_PARTS: usize = 256;
/// A receipt goes by itself once it would free this much at the sender.
const RECEIPT_BYTES: usize = 1 << 20;

/// One direction's parts that are not yet acknowledged, and the other's messages that are not yet taken.
#[derive(Default)]
pub(super) struct Ledger {
    /// The parts from number `acknowledged` on.
    outbox: VecDeque<(Arc<Vec<u8>>, Range<usize>)>,
    pub outbox_bytes: usize,
    pub acknowledged: u64,
    /// The next part to send, and the first that has never been sent.
    next: u64,
    fresh: u64,

    pub inbox: VecDeque<Vec<u8>>,
    partial: Vec<u8>,
    received: u64,
    unreceipted_bytes: usize,
    has_gap: bool,
    /// The gap that was last reported, so that the frames behind it do not each report it.
    reported: Option<u64>,
}

impl Ledger {
    pub fn queue(&mut self, message: Arc<Vec<u8>>) {
        self.outbox_bytes += message.len();
        let starts = (0..message.len().max(1)).step_by(PART_BYTES);
        self.outbox.extend(starts.map(|start| (Arc::clone(&message), start..message.len().min(start + PART_BYTES))));
    }

    pub fn has_unsent(&self) -> bool {
        self.next < self.acknowledged + self.outbox.len() as u64
    }

    /// Whether the other end needs to hear from this one, though there may be no part for it.
    pub fn owes_word(&self) -> bool {
        self.unreceipted_bytes >= RECEIPT_BYTES || (self.has_gap && self.reported != Some(self.received))
    }

    /// Goes back to the first part that is not acknowledged.
    pub fn rewind(&mut self) {
        self.next = self.acknowledged;
    }

    /// The next frame's contents. A heartbeat has no parts, and reports a gap afresh.
    pub fn mail(&mut self, route: Route, is_heartbeat: bool, traffic: &mut Traffic) -> Mail<'_> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        let unsent = self.outbox.range((self.next - self.acknowledged) as usize..);
        for (message, range) in unsent.take(if is_heartbeat { 0 } else { MOST_PARTS }) {
            if bytes >= PART_BYTES {
                break;
            }
            parts.push(Part {
                sequence: self.next,
                is_last: range.end == message.len(),
                bytes: &message[range.clone()],
            });
            traffic.resent += u64::from(self.next < self.fresh);
            (bytes, self.next) = (bytes + range.len(), self.next + 1);
        }
        let is_missing = self.has_gap && (self.reported.replace(self.received) != Some(self.received) || is_heartbeat);
        (self.fresh, self.unreceipted_bytes) = (self.fresh.max(self.next), 0);
        Mail { route, received: self.received, sent: self.next, is_missing, parts }
    }

    /// Takes in a frame. A part that is ahead of its turn is dropped, and comes again with those before it.
    pub fn take(&mut self, mail: &Mail, traffic: &mut Traffic) {
        while self.acknowledged < mail.received.min(self.fresh) {
            self.outbox_bytes -= self.outbox.pop_front().map_or(0, |(_, range)| range.len());
            self.acknowledged += 1;
        }
        if mail.is_missing || self.next < self.acknowledged {
            self.rewind();
        }
        for part in &mail.parts {
            traffic.repeats += u64::from(part.sequence < self.received);
            if part.sequence == self.received {
                self.partial.extend_from_slice(part.bytes);
                self.inbox.extend(part.is_last.then(|| std::mem::take(&mut self.partial)));
                self.received += 1;
                self.unreceipted_bytes += part.bytes.len();
            }
        }
        self.has_gap = mail.sent > self.received;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUTE: Route = Route { job: 1, epoch: 1, origin: 0, target: 1 };

    #[test]
    fn small_messages_share_a_frame_and_a_repeat_counts_once() {
        let (mut sender, mut receiver, mut traffic) = (Ledger::default(), Ledger::default(), Traffic::default());
        let messages = [vec![1], vec![], vec![2, 3]];
        messages.iter().for_each(|message| sender.queue(message.clone().into()));
        let mail = sender.mail(ROUTE, false, &mut traffic);
        (0..2).for_each(|_| receiver.take(&mail, &mut traffic));
        assert_eq!((receiver.inbox, traffic.repeats), (messages.into(), 3));
    }

    #[test]
    fn a_lost_part_of_a_long_message_is_asked_for_again() {
        let (mut sender, mut receiver, mut traffic) = (Ledger::default(), Ledger::default(), Traffic::default());
        let message: Vec<u8> = (0..=250).cycle().take(2 * PART_BYTES + 1).collect();
        sender.queue(message.clone().into());
        for frame in 0..5 {
            let mail = sender.mail(ROUTE, false, &mut traffic);
            if frame != 1 {
                receiver.take(&mail, &mut traffic);
            }
            sender.take(&receiver.mail(ROUTE.back(), false, &mut traffic), &mut traffic);
        }
        assert!(receiver.inbox == [message]);
        assert_eq!((traffic.resent, sender.outbox_bytes), (2, 0));
    }
}
