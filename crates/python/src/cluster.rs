//! Workers within this process, and a coordinator.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lodgepole::cluster::net::{Secret, Tcp};
use lodgepole::cluster::{self, ClusterError, Deadlines, Files, Options, Source, WorkerOptions, Workers};
use lodgepole::{Examples, Interrupt};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::column::PyColumn;
use crate::error::{DataError, LodgepoleError, ParameterError, Raise};
use crate::job::{Fitted, PyExamples, PyJob, train_with};
use crate::model::PyModel;
use crate::recovery::{CheckpointError, PyRecovery, logger};
use crate::sources::{PyFile, training_options};
use crate::{value, work};

import_exception!(lodgepole._errors, WorkerError);

impl Raise for ClusterError {
    fn exception(self, message: String) -> PyErr {
        match self {
            Self::Parameter(_) | Self::Secret(_) => ParameterError::new_err(message),
            Self::Input(_) => DataError::new_err(message),
            Self::Checkpoint(_) => CheckpointError::new_err(message),
            Self::Listen { source, .. } => source.exception(message),
            Self::Interrupted => PyKeyboardInterrupt::new_err(()),
            _ => WorkerError::new_err(message),
        }
    }
}

/// The words that run the command line. With `-P`, no module in the working directory can stand in for this package.
pub fn program(py: Python<'_>) -> PyResult<Vec<OsString>> {
    let python: Option<OsString> = py.import("sys")?.getattr("executable")?.extract()?;
    Ok([python.unwrap_or_default()].into_iter().chain(["-P", "-m", "lodgepole"].map(Into::into)).collect())
}

fn secret(token: Option<&str>, file: Option<PathBuf>) -> Result<Option<Secret>, ClusterError> {
    match (token, file) {
        (Some(_), Some(_)) => Err(ClusterError::Parameter("give token or token_file, not both".into())),
        (token, file) => Ok(token.map(Secret::new).or(file.as_deref().map(Secret::from_file)).transpose()?),
    }
}

/// A value that Python can close before it is collected.
struct Closable<T>(Mutex<Option<T>>);

impl<T: Send> Closable<T> {
    fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R, ClusterError>) -> PyResult<R> {
        let mut value = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        work(value.as_mut().ok_or_else(|| WorkerError::new_err("this has been closed"))?).map_err(Raise::raise)
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(self.0.lock().unwrap_or_else(PoisonError::into_inner).take()));
    }
}

/// A worker whose threads need no GIL.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Worker {
    worker: Closable<cluster::Worker>,
    #[pyo3(get)]
    address: String,
}

#[pymethods]
impl Worker {
    #[new]
    fn new(
        listen: String,
        token: &str,
        data_directory: Option<PathBuf>,
        checkpoint_root: Option<PathBuf>,
        n_jobs: &Bound<'_, PyAny>,
    ) -> PyResult<Self> {
        let options = WorkerOptions {
            listen: vec![listen],
            data_directory,
            checkpoint_root,
            threads: crate::value::threads(n_jobs)?,
            ..WorkerOptions::default()
        };
        let start = || cluster::Worker::start(Arc::new(Tcp::new(&Secret::new(token)?)?), options);
        let worker = start().map_err(Raise::raise)?;
        Ok(Self { address: worker.addresses()[0].clone(), worker: Closable(Some(worker).into()) })
    }

    fn hold(&self, py: Python<'_>, name: &str, order: u64, examples: PyExamples) -> PyResult<()> {
        work::inline(py, || self.worker.with(|worker| worker.hold(name, order, &examples.0)))
    }

    fn forget(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        work::inline(py, || {
            self.worker.with(|worker| {
                worker.forget(name);
                Ok(())
            })
        })
    }

    fn close(&self, py: Python<'_>) {
        self.worker.close(py);
    }
}

/// A table that workers have.
#[pyclass(frozen, from_py_object, module = "lodgepole._native")]
#[derive(Clone)]
pub struct Remote(cluster::Remote);

#[pymethods]
impl Remote {
    /// Its columns in their roles, with no rows.
    fn examples(&self) -> PyResult<PyExamples> {
        self.0.outline().map(PyExamples).map_err(Raise::raise)
    }

    /// The same as one table.
    fn columns(&self) -> PyResult<Vec<PyColumn>> {
        let (Examples { features, targets, weights, offsets, query, fold, group, time, .. }, mut seen) =
            (self.examples()?.0, HashSet::new());
        let roles = targets.into_iter().chain(offsets).chain([weights, query, fold, group, time].into_iter().flatten());
        let all = features.columns().iter().cloned().chain(roles);
        Ok(all.filter(|column| seen.insert(column.name.clone())).map(PyColumn).collect())
    }
}

/// The attributes of `lodgepole.cluster.Cluster`.
#[derive(FromPyObject)]
struct Wanted {
    #[pyo3(attribute("_words"))]
    words: Vec<String>,
    token: Option<String>,
    token_file: Option<PathBuf>,
    layout: String,
    mirror: Option<bool>,
    silence: f64,
    #[pyo3(attribute("_recovery"))]
    recovery: PyRecovery,
}

impl Wanted {
    fn options(&self) -> Result<Options, ClusterError> {
        let silence = Duration::try_from_secs_f64(self.silence).ok().filter(|_| (0.1..1e9).contains(&self.silence));
        let silence = silence.ok_or_else(|| ClusterError::Parameter("silence must be at least 0.1 seconds".into()))?;
        let deadlines = Deadlines::with_silence(silence);
        Ok(Options { layout: self.layout.parse()?, mirror: self.mirror, deadlines, ..Options::default() })
    }
}

/// The lease on some workers.
#[pyclass(frozen, module = "lodgepole._native")]
pub struct Coordinator {
    coordinator: Closable<cluster::Coordinator>,
    interrupt: Interrupt,
}

#[pymethods]
impl Coordinator {
    #[new]
    fn new(params: &Bound<'_, PyDict>, wanted: Wanted, awaits: bool, out_of_fold: bool) -> PyResult<Self> {
        let (usual, recovery) = (wanted.options().map_err(Raise::raise)?, wanted.recovery.settings()?);
        let options = Options { awaits_observer: awaits, out_of_fold, recovery, notify: logger(), ..usual };
        let (interrupt, program, jobs) =
            (options.interrupt.clone(), program(params.py())?, value::params(params)?.n_jobs);
        let acquire = || {
            let secret = secret(wanted.token.as_deref(), wanted.token_file)?;
            Workers::parse(&wanted.words, secret, program, jobs)?.acquire(options)
        };
        let coordinator = work::interruptible(params.py(), &interrupt, || acquire().map_err(Raise::raise))?;
        Ok(Self { coordinator: Closable(Some(coordinator).into()), interrupt })
    }

    fn find_held(&self, py: Python<'_>, name: String, partitions: u64) -> PyResult<Remote> {
        self.find(py, Source::Held { name, partitions })
    }

    #[allow(clippy::too_many_arguments, reason = "those of `open_for_training`")]
    fn find_files(
        &self,
        file: PyFile,
        params: &Bound<'_, PyDict>,
        targets: Vec<String>,
        others: [Option<String>; 6],
        skip: Vec<String>,
        init: Option<&Bound<'_, PyModel>>,
        drop_missing: Vec<String>,
    ) -> PyResult<Remote> {
        let (roles, options) = training_options(file.options, targets, others, skip, init, drop_missing);
        let options = lodgepole::reading(options, &value::params(params)?);
        self.find(params.py(), Source::Files(Files { path: file.path, roles, options }.into()))
    }

    /// Trains as `fit` does, and gives the summary as JSON too. The first of any `remote` tables is the one to learn
    /// from, and the rest are scored.
    fn fit<'py>(&self, py: Python<'py>, job: PyJob<'py>, remote: Vec<Remote>) -> PyResult<(Fitted<'py>, String)> {
        let remote: Vec<_> = remote.into_iter().map(|table| table.0).collect();
        let (fitted, summary) = train_with(py, job, |job, checkpoints, observer| {
            self.coordinator.with(|coordinator| {
                coordinator.set_checkpoints(checkpoints);
                match remote.split_first() {
                    Some((rows, eval_sets)) => coordinator.fit_remote(job, rows, eval_sets, observer),
                    None => coordinator.fit(job, observer),
                }
            })
        })?;
        Ok((fitted, serde_json::to_string(&summary).map_err(|error| LodgepoleError::new_err(error.to_string()))?))
    }

    fn close(&self, py: Python<'_>) {
        self.coordinator.close(py);
    }
}

impl Coordinator {
    fn find(&self, py: Python<'_>, source: Source) -> PyResult<Remote> {
        work::interruptible(py, &self.interrupt, || self.coordinator.with(|coordinator| coordinator.find(source)))
            .map(Remote)
    }
}
