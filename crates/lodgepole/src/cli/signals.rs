//! Ctrl-C and SIGTERM while a model trains. The first ends training after its round, and a second ends the process.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::recovery::beside;
use super::{Failure, Result};
use crate::cluster::Checkpoints;
use crate::{Event, Model};

#[derive(Default)]
pub struct Signals {
    /// Whether a signal does what it would with no handler.
    is_fatal: Arc<AtomicBool>,
    caught: Arc<AtomicUsize>,
    /// The signal that training was stopped for, and the last round that it finished.
    heeded: Option<(u8, u64)>,
}

impl Signals {
    /// Until training starts there is no work to keep, so the handlers are set only then.
    pub fn hear(&mut self, event: &Event) -> ControlFlow<()> {
        match (event, self.caught.load(SeqCst)) {
            // If they cannot be set, signals go on doing what they did.
            (Event::Started { .. }, _) => _ = [SIGINT, SIGTERM].into_iter().try_for_each(|signal| self.catch(signal)),
            (Event::Round { round, .. }, signal @ 1..) => self.heeded = Some((signal as u8, *round)),
            _ => {}
        }
        if self.heeded.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// The actions run in this order, so a signal is fatal only if one came before it.
    fn catch(&self, signal: i32) -> std::io::Result<()> {
        flag::register_conditional_default(signal, Arc::clone(&self.is_fatal))?;
        flag::register(signal, Arc::clone(&self.is_fatal))?;
        flag::register_usize(signal, Arc::clone(&self.caught), signal as usize).map(drop)
    }

    /// A flag that the first signal sets.
    pub fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_fatal)
    }

    /// A job that fails after a signal, as one that was waiting for a worker does, ends with that signal's status.
    pub fn explain(&self, failure: Failure) -> Failure {
        match (self.caught.load(SeqCst) as u8, failure) {
            (signal @ 1.., Failure::Named(why)) => {
                Failure::Stopped { signal, message: format!("stopped by {}: {why}", name(signal)) }
            }
            (_, failure) => failure,
        }
    }

    /// Fails if training was cut short, once its work is safe. A partial model never takes the name of a finished one.
    pub fn check(self, model: &Model, output: &Path, checkpoints: Option<Checkpoints>) -> Result<()> {
        let Some((signal, round)) = self.heeded else { return Ok(()) };
        let kept = match checkpoints {
            Some(Checkpoints { directory, .. }) => format!("the same command goes on from {}", directory.display()),
            None => {
                let partial = beside(output, "partial", output.extension());
                model.save(&partial).map_err(|error| Failure::Named(error.to_string()))?;
                format!("the model so far is in {}", partial.display())
            }
        };
        Err(Failure::Stopped { signal, message: format!("stopped by {} after round {round}: {kept}", name(signal)) })
    }
}

fn name(signal: u8) -> &'static str {
    if i32::from(signal) == SIGINT { "Ctrl-C" } else { "SIGTERM" }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.is_fatal.store(true, SeqCst);
    }
}
