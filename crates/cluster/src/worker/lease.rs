//! A worker's service of one coordinator.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use lodgepole_kernels::Interrupt;

use super::Premises;
use super::learn::Learner;
use super::stock::Stock;
use crate::collective::Mesh;
use crate::error::Result;
use crate::post::Post;
use crate::post::frame::{COORDINATOR, Route};
use crate::protocol::{self, Assignment, Failure, Order, Report};
use crate::{Activity, ClusterError, Deadlines, Source, lock};

/// Speaks to the coordinator from any thread, in one epoch.
#[derive(Clone)]
pub(super) struct Reporter {
    control: Arc<Post>,
    epoch: u32,
}

impl Reporter {
    pub fn report(&self, report: &Report) -> Result<()> {
        self.control.send(COORDINATOR, protocol::write(self.epoch, report)?);
        self.control.wake();
        Ok(())
    }

    fn fail(&self, error: ClusterError, lost: Option<usize>) {
        // Writing a failure cannot itself fail.
        let _ = self.report(&Report::Failed(Failure::new(error, lost)));
    }

    /// Does slow work on a thread of its own, and reports how it ended, even if that is in a panic.
    fn spawn(self, mesh: Option<Arc<Mesh>>, work: impl FnOnce() -> Result<Report> + Send + 'static) -> Result<()> {
        thread::Builder::new().name("lodgepole".into()).stack_size(8 << 20).spawn(move || {
            let bug =
                || ClusterError::Local("it met a bug in Lodgepole, which its log describes: please report it".into());
            let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(bug()));
            if let Err(error) = outcome.and_then(|report| self.report(&report)) {
                self.fail(error, mesh.and_then(|mesh| *lock(&mesh.lost)));
            }
        })?;
        Ok(())
    }
}

/// A role. Its mesh stays open after the learner has ended, so that no peer mistakes that for a death.
struct Epoch {
    number: u32,
    mesh: Arc<Mesh>,
    progress: Arc<Mutex<(Activity, u64)>>,
    /// Slabs, files and verdicts, for the learner's thread.
    orders: Sender<Order>,
    unstarted: Option<Learner>,
}

impl Drop for Epoch {
    fn drop(&mut self) {
        self.mesh.post.interrupt.raise();
        self.mesh.post.wake();
    }
}

pub(super) struct Lease {
    premises: Arc<Premises>,
    /// From the coordinator to this worker.
    pub route: Route,
    pub deadlines: Deadlines,
    pub control: Arc<Post>,
    stock: Arc<Stock>,
    epoch: Option<Epoch>,
    ended: Interrupt,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.ended.raise();
        self.control.forget(COORDINATOR);
    }
}

impl Lease {
    pub fn new(premises: Arc<Premises>, route: Route, deadlines: Deadlines) -> Self {
        let control = Post::new(route.back(), Arc::clone(&premises.network), Arc::clone(&premises.bell), deadlines);
        let (stock, epoch, ended) = Default::default();
        Self { premises, route, deadlines, control: control.into(), stock, epoch, ended }
    }

    pub fn progress(&self) -> (Activity, u64) {
        self.epoch.as_ref().map_or((Activity::Acquired, 0), |epoch| *lock(&epoch.progress))
    }

    /// The mesh, if a peer on this route belongs in it.
    pub fn post_for(&self, route: Route) -> Option<&Post> {
        let post = &self.epoch.as_ref()?.mesh.post;
        (post.route(route.origin) == route.back() && route.origin < route.target).then_some(post)
    }

    /// Follows the orders that have come, and says why if the lease is over.
    pub fn obey(&mut self) -> Option<String> {
        loop {
            let message = match self.control.poll(COORDINATOR) {
                Ok(message) => message?,
                Err(loss) => return Some(format!("its coordinator {loss}")),
            };
            let Ok((epoch, order)) = postcard::from_bytes(&message) else {
                return Some("its coordinator sent something that is not an order".into());
            };
            let (reporter, is_last) =
                (Reporter { control: Arc::clone(&self.control), epoch }, matches!(order, Order::Release));
            if let Err(error) = self.follow(order, reporter.clone()) {
                reporter.fail(error, None);
            }
            if is_last {
                return Some("released".into());
            }
        }
    }

    fn follow(&mut self, order: Order, reporter: Reporter) -> Result<()> {
        let is_newer = self.epoch.as_ref().is_none_or(|epoch| epoch.number < reporter.epoch);
        let activity = self.progress().0;
        let misfit = || ClusterError::Local(format!("it was sent an order that does not fit its state, {activity:?}"));
        match (order, self.epoch.as_mut().filter(|epoch| epoch.number == reporter.epoch)) {
            (Order::Identify, _) => reporter.report(&Report::Identity(self.premises.identity.clone())),
            (Order::Release, _) => reporter.report(&Report::Released),
            (Order::Halt, _) => {
                self.epoch = None;
                reporter.report(&Report::Halted)
            }
            (Order::Find(number, source), _) => self.find(number, *source, reporter),
            (Order::Configure(assignment), _) if is_newer => self.configure(*assignment, &reporter),
            (Order::Start, Some(epoch)) => {
                let learner = epoch.unstarted.take().ok_or_else(misfit)?;
                reporter.spawn(Some(Arc::clone(&epoch.mesh)), move || learner.run())
            }
            (order @ (Order::Slab(_) | Order::File(_) | Order::Verdict { .. }), Some(epoch)) => {
                // A learner that has ended has said why.
                let _ = epoch.orders.send(order);
                Ok(())
            }
            _ => Err(misfit()),
        }
    }

    fn find(&self, number: usize, source: Source, reporter: Reporter) -> Result<()> {
        let (premises, stock, ended) = (Arc::clone(&self.premises), Arc::clone(&self.stock), self.ended.clone());
        let epoch = reporter.epoch;
        reporter.spawn(None, move || stock.find(epoch, number, source, &premises, ended).map(Report::Found))
    }

    fn configure(&mut self, assignment: Assignment, reporter: &Reporter) -> Result<()> {
        assignment.check()?;
        let route = Route { epoch: reporter.epoch, origin: assignment.role, ..self.route };
        let post = Post::new(route, Arc::clone(&self.premises.network), Arc::default(), self.deadlines).kept()?;
        for (role, (_, addresses)) in assignment.peers.iter().enumerate().filter(|(role, _)| *role > assignment.role) {
            post.list(role, addresses.clone());
        }
        let names = assignment.peers.iter().map(|(name, _)| name.clone()).collect();
        let mesh = Arc::new(Mesh { post, names, tally: Mutex::default(), lost: Mutex::default() });
        let (progress, (orders, inbox)) = (Arc::new(Mutex::new((Activity::Configured, 0))), channel());
        let learner = Learner {
            assignment,
            mesh: Arc::clone(&mesh),
            reporter: reporter.clone(),
            orders: inbox,
            stores: self.stock.take(reporter.epoch),
            stock: Arc::clone(&self.stock),
            checkpoint_root: self.premises.options.checkpoint_root.clone(),
            progress: Arc::clone(&progress),
            threads: self.premises.identity.threads,
            stall: self.deadlines.stall,
        };
        self.epoch = Some(Epoch { number: reporter.epoch, mesh, progress, orders, unstarted: Some(learner) });
        reporter.report(&Report::Configured)
    }
}
