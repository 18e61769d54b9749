//! Checkpoints, notices, and an engine's answer to a loss.

use std::path::PathBuf;
use std::time::Duration;

use lodgepole::cluster::{CheckpointError as Fault, Checkpoints, Engine, Notify, Recovery, Shortage};
use pyo3::import_exception;
use pyo3::prelude::*;

use crate::error::{ParameterError, Raise};

import_exception!(lodgepole._errors, CheckpointError);

impl Raise for Fault {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Train(error) => error.raise(),
            _ => CheckpointError::new_err(message),
        }
    }
}

fn seconds(name: &str, seconds: f64) -> PyResult<Duration> {
    let wrong = |_| ParameterError::new_err(format!("{name} must be a number of seconds from 0, not {seconds}"));
    Duration::try_from_secs_f64(seconds).map_err(wrong)
}

/// The attributes of `lodgepole.Checkpoint`.
#[derive(FromPyObject)]
pub struct PyCheckpoint {
    directory: PathBuf,
    every: Option<f64>,
}

impl PyCheckpoint {
    /// The same, for Rust.
    pub fn settings(self) -> PyResult<Checkpoints> {
        Ok(Checkpoints {
            directory: self.directory,
            every: self.every.map(|every| seconds("every", every)).transpose()?,
        })
    }
}

/// Passes notices to the logger named `lodgepole`.
pub fn logger() -> Notify {
    Notify::new(|notice| {
        Python::attach(|py| {
            let log = || {
                let logger = py.import("logging")?.call_method1("getLogger", ("lodgepole",))?;
                logger.call_method1(if notice.is_warning() { "warning" } else { "info" }, ("%s", notice.to_string()))
            };
            log().map(drop).unwrap_or_else(|error| error.write_unraisable(py, None));
        });
    })
}

/// What `lodgepole.cluster.Cluster` says about losing workers.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PyRecovery {
    retries: i64,
    patience: f64,
    spares: Vec<String>,
    joiners: Vec<String>,
    engine: Option<Py<PyAny>>,
    rescue: PathBuf,
}

impl PyRecovery {
    /// The same, for Rust.
    pub fn settings(self) -> PyResult<Recovery> {
        let wrong = |_| ParameterError::new_err(format!("retries must be a count from 0, not {}", self.retries));
        let engine = |replace: Py<PyAny>| {
            Engine::new(move |shortage| {
                let Shortage { partitions, workers, lost, round } = shortage.clone();
                let ask = |py: Python| replace.call1(py, (partitions, workers, lost, round))?.extract(py);
                Python::attach(ask).map_err(|error: PyErr| error.to_string())
            })
        };
        let recovery = Recovery {
            retries: self.retries.try_into().map_err(wrong)?,
            patience: seconds("patience", self.patience)?,
            // An engine's workers take free ports, and the engine says which to call.
            awaits_returns: self.engine.is_none(),
            spares: self.spares,
            engine: self.engine.map(engine),
            rescue: Some(self.rescue),
            ..Recovery::default()
        };
        self.joiners.into_iter().for_each(|address| recovery.joiners.add(address));
        Ok(recovery)
    }
}
