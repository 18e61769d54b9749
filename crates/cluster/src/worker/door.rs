//! Whom a worker lets in.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use super::Premises;
use super::lease::Lease;
use crate::net::{Link, Listener};
use crate::post::frame::{COORDINATOR, Frame, Purpose, Route, invalid, version};
use crate::{Activity, Deadlines, Refusal, Status};

/// Beyond this many connections that have not said hello, the oldest is closed.
const MOST_CALLERS: usize = 256;

pub(super) struct Door {
    premises: Arc<Premises>,
    listeners: Vec<Box<dyn Listener>>,
    callers: VecDeque<(Instant, Box<dyn Link>)>,
    lease: Option<Lease>,
    jobs_served: u64,
    /// The last job that was served and this worker's slot in it. Late hellos must not start that lease again, but the
    /// job may take the worker back in a later slot.
    last_job: Option<(u64, usize)>,
}

/// A caller's purpose, or nothing yet. An error ends the connection.
fn hear(link: &mut dyn Link) -> io::Result<Option<Result<Purpose, Refusal>>> {
    link.flush()?;
    let Some(bytes) = link.receive()? else { return Ok(None) };
    match Frame::read(&bytes)? {
        Frame::Hello { version: theirs, .. } if theirs != version() => Ok(Some(Err(Refusal::Version(version())))),
        Frame::Hello { purpose, .. } => Ok(Some(Ok(postcard::from_bytes(&purpose).map_err(invalid)?))),
        _ => Err(invalid("no hello")),
    }
}

impl Door {
    pub fn new(premises: Arc<Premises>, listeners: Vec<Box<dyn Listener>>) -> Self {
        Self { premises, listeners, callers: VecDeque::new(), lease: None, jobs_served: 0, last_job: None }
    }

    pub fn serve(mut self) {
        while self.premises.closing.check().is_ok() && self.accept().is_ok() {
            self.obey();
            for (arrived, mut link) in std::mem::take(&mut self.callers) {
                let is_late = arrived.elapsed() > Deadlines::default().handshake;
                match hear(&mut *link) {
                    Ok(Some(purpose)) => self.answer(purpose, link),
                    Ok(None) if !is_late => self.callers.push_back((arrived, link)),
                    _ => {}
                }
            }
            self.premises
                .bell
                .wait(self.lease.as_ref().map_or_else(Deadlines::default, |lease| lease.deadlines).tick());
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        for listener in &mut self.listeners {
            while let Some(mut link) = listener.accept()? {
                self.callers.extend(link.watch(&self.premises.bell).ok().map(|()| (Instant::now(), link)));
                self.callers.drain(..self.callers.len().saturating_sub(MOST_CALLERS));
            }
        }
        Ok(())
    }

    fn obey(&mut self) {
        if let Some(lease) = &mut self.lease
            && let Some(why) = lease.obey()
        {
            (self.premises.options.log)(&format!("job {:016x} ended: {why}", lease.route.job));
            self.lease = None;
        }
    }

    fn answer(&mut self, purpose: Result<Purpose, Refusal>, mut link: Box<dyn Link>) {
        let reply = match purpose {
            Ok(Purpose::Status) => Frame::Status(self.status()),
            Ok(Purpose::Join { route, again, deadlines }) => match self.admit(route, again, deadlines) {
                Ok(post) => return post.attach(route.origin, link),
                Err(refusal) => Frame::Refusal(refusal),
            },
            Err(refusal) => Frame::Refusal(refusal),
        };
        // A caller that has gone needs no answer.
        let _ = reply.send(&mut *link);
    }

    /// The post to which a caller's link belongs.
    fn admit(&mut self, route: Route, again: bool, deadlines: Deadlines) -> Result<&crate::post::Post, Refusal> {
        let is_late = self.last_job.is_some_and(|(job, slot)| job == route.job && route.target <= slot);
        if self.lease.is_none() && route.origin == COORDINATOR && !again && !is_late {
            (self.premises.options.log)(&format!("job {:016x} began", route.job));
            self.lease = Some(Lease::new(Arc::clone(&self.premises), route, deadlines));
            (self.jobs_served, self.last_job) = (self.jobs_served + 1, Some((route.job, route.target)));
        }
        match &self.lease {
            Some(lease) if lease.route == route => Ok(&lease.control),
            Some(lease) if route.origin != COORDINATOR => lease.post_for(route).ok_or(Refusal::Stale),
            Some(lease) if lease.route.job == route.job => Err(Refusal::Twice),
            Some(lease) if !again && lease.control.is_linked(COORDINATOR) => Err(Refusal::Busy),
            Some(_) if !again => Err(Refusal::Vacating),
            _ => Err(Refusal::Stale),
        }
    }

    fn status(&self) -> Status {
        let (activity, round) = self.lease.as_ref().map_or((Activity::Idle, 0), Lease::progress);
        let job = self.lease.as_ref().map(|lease| format!("{:016x}", lease.route.job));
        Status { identity: self.premises.identity.clone(), activity, job, round, jobs_served: self.jobs_served }
    }
}
