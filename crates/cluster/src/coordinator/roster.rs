//! Who belongs to a crew: calling at the addresses of absent workers, letting lost ones go, and giving out roles.

use std::collections::HashMap;
use std::time::Instant;

use super::crew::{Crew, Member};
use crate::error::Result;
use crate::protocol::{self, Order};
use crate::status::resolve;
use crate::{Identity, Loss, Notice, Notify, Recovery, Refusal};

/// What a crew knows of the workers that it does not have.
#[derive(Default)]
pub(super) struct Roster {
    pub recovery: Recovery,
    pub notify: Notify,
    /// How many roles to give out, if there are workers for them.
    pub wanted: usize,
    /// The addresses to call at, each with when.
    absent: Vec<(Instant, String)>,
    /// How often each address has been lost.
    losses: HashMap<String, u32>,
    /// Those that have been lost since someone last took the list.
    pub lost: Vec<String>,
    next_slot: usize,
}

impl Roster {
    pub fn new(recovery: Recovery, notify: Notify, workers: usize) -> Self {
        let absent = recovery.spares.iter().map(|address| (Instant::now(), address.clone())).collect();
        Self { recovery, notify, wanted: workers, absent, next_slot: workers, ..Self::default() }
    }
}

impl Crew {
    /// The slots of the workers that have answered and are not lost.
    pub fn ready(&self) -> impl Iterator<Item = usize> {
        self.members.iter().filter(|(_, member)| member.identity.is_some() && !member.is_lost).map(|(slot, _)| *slot)
    }

    /// Whether a worker that has been called has yet to answer.
    pub fn is_calling(&self, address: &str) -> bool {
        self.members.values().any(|member| member.address == address && member.identity.is_none())
    }

    /// Asks the worker at an address who it is, unless it belongs already. A slot is never used twice, so nothing that
    /// the same worker said in an earlier one can be mistaken for news.
    pub fn call(&mut self, address: &str) -> Result<()> {
        if self.members.values().any(|member| member.address == address && !member.is_lost) {
            return Ok(());
        }
        let (resolved, slot) = (resolve(&*self.network, address)?, self.roster.next_slot);
        self.roster.next_slot += 1;
        self.post.list(slot, resolved.clone());
        self.members.insert(slot, Member { address: address.into(), resolved, identity: None, is_lost: false });
        self.post.send(slot, protocol::write(self.epoch, &Order::Identify)?);
        Ok(())
    }

    /// Calls at each address whose time has come.
    pub fn call_absent(&mut self) {
        let (now, joiners) = (Instant::now(), self.roster.recovery.joiners.take());
        self.roster.wanted += joiners.len();
        let due = self.roster.absent.extract_if(.., |(due, _)| *due <= now).map(|(_, address)| address);
        for address in due.chain(joiners).collect::<Vec<_>>() {
            // A name may resolve once its machine is up.
            if self.call(&address).is_err() {
                self.call_later(address);
            }
        }
    }

    fn call_later(&mut self, address: String) {
        self.roster.absent.push((Instant::now() + self.deadlines.heartbeat, address));
    }

    pub fn welcome(&mut self, slot: usize, identity: Identity) {
        if let Some(member) = self.members.get_mut(&slot).filter(|member| member.identity.is_none()) {
            member.identity = Some(identity);
            self.roster.notify.tell(Notice::Joined { address: member.address.clone() });
        }
    }

    /// Closes a worker's channel, so that nothing more is heard of it. Its role stays its own until roles are given out.
    pub fn dismiss(&mut self, slot: usize, loss: &Loss) {
        self.post.forget(slot);
        let Some(member) = self.members.get_mut(&slot) else { return };
        let (address, had_answered) = (member.address.clone(), member.identity.is_some());
        member.is_lost = true;
        self.members.retain(|slot, member| !member.is_lost || self.roles.contains(slot));

        let is_hopeless = matches!(loss, Loss::Secret | Loss::Garbled(_) | Loss::Refused(Refusal::Version(_)));
        let Roster { recovery, notify, losses, lost, .. } = &mut self.roster;
        let losses = losses.entry(address.clone()).or_default();
        if had_answered || is_hopeless {
            *losses += 1;
            lost.push(address.clone());
            notify.tell(Notice::Lost { address: address.clone(), how: loss.to_string() });
        }
        if recovery.awaits_returns && !is_hopeless && *losses <= recovery.retries {
            self.call_later(address);
        }
    }

    /// Takes away the role of a worker that its peers cannot reach. It stays as a spare.
    pub fn bench(&mut self, address: &str) {
        self.roles.retain(|slot| self.members[slot].address != address);
        self.roster.wanted = self.roles.len().max(1);
    }

    /// Whether there are workers for more roles than there are.
    pub fn can_grow(&self) -> bool {
        self.roles.len() < self.roster.wanted && self.roles.len() < self.ready().count()
    }

    /// Gives roles to those who have them and are left, and then to others.
    pub fn assign(&mut self) {
        self.members.retain(|_, member| !member.is_lost);
        self.roles.retain(|slot| self.members.contains_key(slot));
        let idle = self.ready().filter(|slot| !self.roles.contains(slot));
        self.roles.extend(idle.take(self.roster.wanted.saturating_sub(self.roles.len())).collect::<Vec<_>>());
        // One host's workers are neighbours on the ring, and tend to share subtrees and row groups.
        let hosts = self.hosts();
        let mut roles: Vec<_> = hosts.into_iter().zip(&self.roles).collect();
        roles.sort_by_key(|(host, _)| *host);
        self.roles = roles.into_iter().map(|(_, slot)| *slot).collect();
    }

    /// Each role's machine, as the first role on it.
    pub fn hosts(&self) -> Vec<usize> {
        let mut first = HashMap::new();
        let host = |slot| self.members[slot].identity.as_ref().map(|identity| &identity.host);
        self.roles.iter().enumerate().map(|(role, slot)| *first.entry(host(slot)).or_insert(role)).collect()
    }
}
