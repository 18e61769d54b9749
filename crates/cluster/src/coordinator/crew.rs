//! The workers that a coordinator has acquired, and its conversation with them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_kernels::Interrupt;

use super::roster::Roster;
use crate::error::Result;
use crate::net::Network;
use crate::post::frame::{COORDINATOR, Route};
use crate::post::{Broken, Post};
use crate::protocol::{self, Failure, Order, Report};
use crate::status::resolve;
use crate::table::Holding;
use crate::{ClusterError, Deadlines, Identity, Loss, Source, fresh_id};

/// How long after one failure to listen for a more telling one.
const GRACE: Duration = Duration::from_millis(200);
/// How long to wait for workers to confirm their release. The lease of one that does not runs out by itself.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Member {
    /// As the user gave it, and what that stands for.
    pub address: String,
    pub resolved: Vec<String>,
    /// There is none until it has answered.
    pub identity: Option<Identity>,
    pub is_lost: bool,
}

/// Workers are known by their slot, which outlasts any role. The first slots are those of the user's list.
pub(super) struct Crew {
    pub post: Arc<Post>,
    pub network: Arc<dyn Network>,
    pub members: BTreeMap<usize, Member>,
    pub roster: Roster,
    /// Reports that came while the cause of a failure was sought, each with its role.
    backlog: VecDeque<(usize, Report)>,
    /// Each role's slot.
    pub roles: Vec<usize>,
    pub epoch: u32,
    pub deadlines: Deadlines,
    pub interrupt: Interrupt,
}

impl Crew {
    pub fn acquire(
        network: Arc<dyn Network>,
        addresses: &[String],
        deadlines: Deadlines,
        interrupt: Interrupt,
    ) -> Result<Self> {
        if addresses.is_empty() {
            return Err(ClusterError::Parameter("there are no workers: give at least one".into()));
        }
        let member = |address: &String| {
            Ok(Member {
                address: address.clone(),
                resolved: resolve(&*network, address)?,
                identity: None,
                is_lost: false,
            })
        };
        let members = addresses.iter().map(member).collect::<Result<Vec<_>>>()?;
        let route = Route { job: fresh_id(), epoch: 0, origin: COORDINATOR, target: COORDINATOR };
        let post = Post::new(route, Arc::clone(&network), Arc::default(), deadlines).kept()?;
        members.iter().enumerate().for_each(|(slot, member)| post.list(slot, member.resolved.clone()));
        let (roles, members) = ((0..members.len()).collect(), members.into_iter().enumerate().collect());
        let (roster, backlog) = Default::default();
        let mut crew = Self { post, network, members, roster, backlog, roles, epoch: 0, deadlines, interrupt };

        let identities =
            crew.ask(|_| Order::Identify, |report| if let Report::Identity(it) = report { Some(it) } else { None })?;
        crew.members.values_mut().zip(identities).for_each(|(member, identity)| member.identity = Some(identity));
        Ok(crew)
    }

    /// Starts an epoch, after which whatever workers still say of earlier ones is dropped.
    pub fn begin(&mut self, interrupt: &Interrupt) {
        (self.epoch, self.interrupt) = (self.epoch + 1, interrupt.clone());
        self.backlog.clear();
        self.assign();
    }

    pub fn member(&self, role: usize) -> &Member {
        &self.members[&self.roles[role]]
    }

    pub fn address(&self, role: usize) -> &str {
        &self.member(role).address
    }

    /// What each role has of a table.
    pub fn find(&mut self, number: usize, source: &Source) -> Result<Vec<Holding>> {
        let order = |_| Order::Find(number, source.clone().into());
        self.ask(order, |report| if let Report::Found(it) = report { Some(it) } else { None })
    }

    pub fn order(&self, role: usize, order: &Order) -> Result<()> {
        if !self.member(role).is_lost {
            self.post.send(self.roles[role], protocol::write(self.epoch, order)?);
        }
        Ok(())
    }

    /// Gives every role an order, and returns their answers.
    pub fn ask<T>(
        &mut self,
        mut order: impl FnMut(usize) -> Order,
        answer: impl Fn(Report) -> Option<T>,
    ) -> Result<Vec<T>> {
        (0..self.roles.len()).try_for_each(|role| self.order(role, &order(role)))?;
        let mut answers: Vec<Option<T>> = self.roles.iter().map(|_| None).collect();
        while let Some(awaited) = answers.iter().position(Option::is_none) {
            let (role, report) = self.next(awaited)?;
            answers[role] = Some(answer(report).ok_or_else(|| self.out_of_turn(role))?);
        }
        Ok(answers.into_iter().flatten().collect())
    }

    pub fn out_of_turn(&self, role: usize) -> ClusterError {
        ClusterError::Failed {
            address: self.address(role).into(),
            message: "it answered out of turn".into(),
            peer: None,
        }
    }

    /// Waits for anyone's next report. `awaited` is blamed if none comes.
    pub fn next(&mut self, awaited: usize) -> Result<(usize, Report)> {
        let began = Instant::now();
        while began.elapsed() < self.deadlines.stall {
            if let Some(heard) = self.listen(self.deadlines.tick())? {
                return Ok(heard);
            }
        }
        Err(self.stalled(awaited))
    }

    pub fn stalled(&self, role: usize) -> ClusterError {
        ClusterError::Worker { address: self.address(role).into(), loss: Loss::Stalled(self.deadlines.stall) }
    }

    /// A report of this epoch, if one comes in time. A failure or a loss is an error.
    pub fn listen(&mut self, patience: Duration) -> Result<Option<(usize, Report)>> {
        self.interrupt.check()?;
        match self.hear(patience)? {
            Some((role, Report::Failed(failure))) => Err(self.cause(role, failure)),
            heard => Ok(heard),
        }
    }

    /// The same between epochs, when a failure is old news and a loss only marks the member.
    pub fn overhear(&mut self) -> Result<Option<(usize, Report)>> {
        self.interrupt.check()?;
        match self.backlog.pop_front().map_or_else(|| self.hear(self.deadlines.tick()), |heard| Ok(Some(heard))) {
            Err(ClusterError::Worker { .. }) => Ok(None),
            heard => heard,
        }
    }

    /// Only roles are heard, and only their loss is an error. Others come and go meanwhile.
    fn hear(&mut self, patience: Duration) -> Result<Option<(usize, Report)>> {
        self.call_absent();
        let role_of = |crew: &Self, slot| crew.roles.iter().position(|&other| other == slot);
        let (slot, message) = match self.post.receive_any(patience) {
            Ok(Some(heard)) => heard,
            Ok(None) => return Ok(None),
            Err(Broken::Interrupted) => return Err(ClusterError::Interrupted),
            Err(Broken::Lost(slot, loss)) => {
                self.dismiss(slot, &loss);
                let lost = |role| Err(ClusterError::Worker { address: self.address(role).into(), loss });
                return role_of(self, slot).map_or(Ok(None), lost);
            }
        };
        match (role_of(self, slot), postcard::from_bytes::<(u32, Report)>(&message)?) {
            (Some(role), (epoch, report)) if epoch == self.epoch => return Ok(Some((role, report))),
            (None, (_, Report::Identity(identity))) => self.welcome(slot, identity),
            _ => {}
        }
        Ok(None)
    }

    /// The most telling of the failures that come together: a fault in the job, from the earliest rows that have one,
    /// before a loss that the coordinator sees itself, before what workers say of their peers.
    fn cause(&mut self, role: usize, failure: Failure) -> ClusterError {
        let rank = |(role, failure): &(usize, Failure)| (matches!(failure, Failure::Other(..)), *role);
        let (mut best, began) = ((role, failure), Instant::now());
        while let Some(left) = GRACE.checked_sub(began.elapsed()).filter(|_| rank(&best) != (false, 0)) {
            match self.hear(left) {
                Ok(Some((role, Report::Failed(failure)))) => best = std::cmp::min_by_key(best, (role, failure), rank),
                Ok(other) => self.backlog.extend(other),
                Err(loss) if rank(&best).0 => return loss,
                Err(_) => break,
            }
        }
        match best.1 {
            Failure::Parameter(message) => ClusterError::Parameter(message),
            Failure::Input(message) => ClusterError::Input(message),
            Failure::Checkpoint(message) => ClusterError::Checkpoint(message),
            Failure::Other(message, peer) => {
                let peer = peer.filter(|&peer| peer < self.roles.len()).map(|peer| self.address(peer).into());
                ClusterError::Failed { address: self.address(best.0).into(), message, peer }
            }
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        let Ok(release) = protocol::write(self.epoch, &Order::Release).map(Arc::new) else { return };
        self.members.retain(|_, member| !member.is_lost);
        self.members.keys().for_each(|&slot| self.post.send(slot, Arc::clone(&release)));
        // Nobody waits for one that was only being called.
        self.members.retain(|slot, member| member.identity.is_some() || self.roles.contains(slot));
        let began = Instant::now();
        while let Some(patience) = FAREWELL.checked_sub(began.elapsed()).filter(|_| !self.members.is_empty()) {
            let gone = match self.post.receive_any(patience) {
                Ok(Some((slot, message)))
                    if matches!(postcard::from_bytes(&message), Ok((0u32.., Report::Released))) =>
                {
                    slot
                }
                Err(Broken::Lost(slot, _)) => slot,
                _ => continue,
            };
            self.post.forget(gone);
            self.members.remove(&gone);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Memory;
    use crate::{Worker, WorkerOptions};

    #[test]
    fn an_order_out_of_place_gets_an_error_and_an_old_epochs_report_is_dropped() {
        let (memory, listen) = (Memory::default(), vec!["worker".to_owned()]);
        let _worker =
            Worker::start(memory.host("worker"), WorkerOptions { listen: listen.clone(), ..Default::default() });
        let mut crew = Crew::acquire(memory.host("us"), &listen, Deadlines::default(), Interrupt::default()).unwrap();
        for order in [Order::Start, Order::Slab(vec![1]), Order::Verdict { stop: true }] {
            crew.order(0, &order).unwrap();
            assert!(crew.next(0).is_err_and(|error| error.to_string().ends_with("does not fit its state, Acquired")));
        }
        crew.order(0, &Order::Start).unwrap();
        crew.epoch += 1;
        assert!(crew.ask(|_| Order::Identify, |report| matches!(report, Report::Identity(_)).then_some(())).is_ok());
    }
}
