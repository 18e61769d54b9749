//! The workers that a coordinator has acquired, and its conversation with them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_kernels::Interrupt;

use crate::error::Result;
use crate::net::Network;
use crate::post::frame::{COORDINATOR, Route};
use crate::post::{Broken, Post};
use crate::protocol::{self, Failure, Order, Report};
use crate::status::resolve;
use crate::worker::fresh_id;
use crate::{ClusterError, Deadlines, Identity, Loss};

/// How long after one failure to listen for a more telling one.
const GRACE: Duration = Duration::from_millis(200);
/// How long to wait for workers to confirm their release. The lease of one that does not runs out by itself.
const FAREWELL: Duration = Duration::from_secs(1);

pub(super) struct Member {
    /// As the user gave it, and what that stands for.
    pub address: String,
    pub resolved: Vec<String>,
    pub identity: Option<Identity>,
}

/// Workers are known by their slot, which is their position in the user's list and outlasts any role.
pub(super) struct Crew {
    pub post: Arc<Post>,
    pub members: Vec<Member>,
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
            Ok(Member { address: address.clone(), resolved: resolve(&*network, address)?, identity: None })
        };
        let members = addresses.iter().map(member).collect::<Result<Vec<_>>>()?;
        let route = Route { job: fresh_id(), epoch: 0, origin: COORDINATOR, target: COORDINATOR };
        let post = Post::new(route, network, Arc::default(), deadlines).kept()?;
        members.iter().enumerate().for_each(|(slot, member)| post.list(slot, member.resolved.clone()));
        let mut crew = Self { post, roles: (0..members.len()).collect(), members, epoch: 0, deadlines, interrupt };

        let identities =
            crew.ask(|_| Order::Identify, |report| if let Report::Identity(it) = report { Some(it) } else { None })?;
        // One host's workers are neighbours on the ring, and tend to share subtrees and row groups.
        crew.roles.sort_by_cached_key(|&slot| identities.iter().position(|other| other.host == identities[slot].host));
        crew.members.iter_mut().zip(identities).for_each(|(member, identity)| member.identity = Some(identity));
        Ok(crew)
    }

    pub fn address(&self, role: usize) -> &str {
        &self.members[self.roles[role]].address
    }

    pub fn order(&self, role: usize, order: &Order) -> Result<()> {
        self.post.send(self.roles[role], protocol::write(self.epoch, order)?);
        Ok(())
    }

    /// Gives every role an order, and returns their answers.
    pub fn ask<T>(
        &self,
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
    pub fn next(&self, awaited: usize) -> Result<(usize, Report)> {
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
    pub fn listen(&self, patience: Duration) -> Result<Option<(usize, Report)>> {
        self.interrupt.check()?;
        match self.hear(patience)? {
            Some((role, Report::Failed(failure))) => Err(self.cause(role, failure)),
            heard => Ok(heard),
        }
    }

    fn hear(&self, patience: Duration) -> Result<Option<(usize, Report)>> {
        let heard = self.post.receive_any(patience).map_err(|broken| match broken {
            Broken::Lost(slot, loss) => ClusterError::Worker { address: self.members[slot].address.clone(), loss },
            Broken::Interrupted => ClusterError::Interrupted,
        })?;
        let Some((slot, message)) = heard else { return Ok(None) };
        let (epoch, report): (u32, Report) = postcard::from_bytes(&message)?;
        Ok(self
            .roles
            .iter()
            .position(|&other| other == slot)
            .filter(|_| epoch == self.epoch)
            .map(|role| (role, report)))
    }

    /// The most telling of the failures that come together: a fault in the job, from the earliest rows that have one,
    /// before a loss that the coordinator sees itself, before what workers say of their peers.
    fn cause(&self, role: usize, failure: Failure) -> ClusterError {
        let rank = |(role, failure): &(usize, Failure)| (matches!(failure, Failure::Other(..)), *role);
        let (mut best, began) = ((role, failure), Instant::now());
        while let Some(left) = GRACE.checked_sub(began.elapsed()).filter(|_| rank(&best) != (false, 0)) {
            match self.hear(left) {
                Ok(Some((role, Report::Failed(failure)))) => best = std::cmp::min_by_key(best, (role, failure), rank),
                Ok(_) => {}
                Err(loss) if rank(&best).0 => return loss,
                Err(_) => break,
            }
        }
        match best.1 {
            Failure::Parameter(message) => ClusterError::Parameter(message),
            Failure::Input(message) => ClusterError::Input(message),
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
        (0..self.members.len()).for_each(|slot| self.post.send(slot, Arc::clone(&release)));
        let (began, mut left) = (Instant::now(), self.members.len());
        while let Some(patience) = FAREWELL.checked_sub(began.elapsed()).filter(|_| left > 0) {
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
            left -= 1;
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
