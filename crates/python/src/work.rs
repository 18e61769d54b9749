//! Running Rust without the GIL, and stopping it when Python gets a signal.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use lodgepole_model::Interrupt;
use pyo3::prelude::*;

use crate::error::from_panic;

const POLL: Duration = Duration::from_millis(20);

/// That of a main thread, because the caller's own objective or callback runs on it.
const STACK: usize = 8 << 20;

/// Up to this many visits of a row to a tree or a column end too soon for Ctrl-C to be worth a thread.
const BRIEF: usize = 2_000_000;

/// Does work of so many visits [`inline`] if it is brief, and otherwise [`interruptible`].
pub fn of_size<T: Send>(
    py: Python<'_>,
    visits: usize,
    interrupt: &Interrupt,
    work: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    if visits <= BRIEF { inline(py, work) } else { interruptible(py, interrupt, work) }
}

/// Does brief work on the caller's thread.
pub fn inline<T: Send>(py: Python<'_>, work: impl FnOnce() -> PyResult<T> + Send) -> PyResult<T> {
    py.detach(|| guarded(work))
}

/// Does work with a panic as an ordinary exception.
pub fn guarded<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(from_panic)?
}

/// Does work that watches `interrupt`, and raises that if a signal's handler raises an exception.
///
/// Python runs handlers on its main thread alone, so the caller's thread waits for them and another does the work.
/// No thread outlives the call, which is what makes a later `fork` safe.
pub fn interruptible<T: Send>(
    py: Python<'_>,
    interrupt: &Interrupt,
    work: impl FnOnce() -> PyResult<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        thread::scope(|scope| {
            let (working, done) = channel::<()>();
            let worker = thread::Builder::new().name("lodgepole".into()).stack_size(STACK);
            let worker = worker.spawn_scoped(scope, move || {
                // Its drop wakes the caller, even in a panic.
                let _working = working;
                work()
            })?;
            let mut signals = Ok(());
            while signals.is_ok() && done.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
            }
            if signals.is_err() {
                interrupt.raise();
            }
            let result = worker.join();
            signals?;
            result.map_err(from_panic)?
        })
    })
}
