//! One thread's wait for sockets and for other threads at once.

use std::io;
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::Duration;

use mio::event::Source;
use mio::{Events, Interest, Poll, Registry, Token, Waker};

use crate::lock;

struct Sockets {
    poll: Mutex<(Poll, Events)>,
    registry: Registry,
    waker: Waker,
}

/// Wakes the one thread that waits on it. It takes no file descriptor until it watches a socket.
#[derive(Default)]
pub struct Bell {
    rung: Mutex<bool>,
    heard: Condvar,
    sockets: OnceLock<Sockets>,
}

impl Bell {
    /// Ends the present wait, or else the next.
    pub fn ring(&self) {
        *lock(&self.rung) = true;
        self.heard.notify_all();
        if let Some(sockets) = self.sockets.get() {
            // The waiter's timeout stands in for a wake-up that fails.
            let _ = sockets.waker.wake();
        }
    }

    /// Returns once something may have happened, and at the latest after `timeout`.
    pub fn wait(&self, timeout: Duration) {
        let mut rung = lock(&self.rung);
        if std::mem::take(&mut *rung) {
            return;
        }
        let Some(sockets) = self.sockets.get() else { return drop(self.heard.wait_timeout(rung, timeout)) };
        drop(rung);
        let (poll, events) = &mut *lock(&sockets.poll);
        // It fails when a signal arrives, and the caller looks again in any case.
        let _ = poll.poll(events, Some(timeout));
    }

    pub(super) fn watch(&self, socket: &mut impl Source, interest: Interest) -> io::Result<()> {
        let sockets = match self.sockets.get() {
            Some(sockets) => sockets,
            None => {
                let poll = Poll::new()?;
                let (registry, waker) = (poll.registry().try_clone()?, Waker::new(poll.registry(), Token(0))?);
                self.sockets.get_or_init(|| Sockets { poll: (poll, Events::with_capacity(64)).into(), registry, waker })
            }
        };
        sockets.registry.register(socket, Token(1), interest)?;
        self.ring();
        Ok(())
    }

    pub(super) fn forget(&self, socket: &mut impl Source) -> io::Result<()> {
        self.sockets.get().map_or(Ok(()), |sockets| sockets.registry.deregister(socket))
    }
}
