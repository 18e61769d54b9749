//! The flags that put training on workers, and what is said of the workers afterwards.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::{Failure, Result, worker};
use crate::Params;
use crate::cluster::{ClusterError, Coordinator, Deadlines, Layout, Options, Summary, WorkerSummary, Workers};
use crate::text::{count, grouped, printable, size, table};

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines (none of these changes the model)")]
pub struct ClusterFlags {
    /// The addresses of running workers, or a number of local ones to start
    #[arg(long, value_name = "HOST:PORT,...|N", value_delimiter = ',')]
    workers: Vec<String>,
    /// The file that holds the workers' secret
    #[arg(long, value_name = "FILE", requires = "workers")]
    pub token_file: Option<PathBuf>,
    /// How to divide the table: auto, rows, columns, or a grid such as 4x2
    #[arg(long, value_name = "LAYOUT", requires = "workers")]
    layout: Option<Layout>,
    /// Whether workers also hold each other's columns, which saves exchanges; unset, auto decides
    #[arg(long, value_name = "BOOL", requires = "workers")]
    mirror: Option<bool>,
    /// DATA is a path in the workers' --data-dir, and each reads its own share
    #[arg(long, requires = "workers")]
    pub data_on_workers: bool,
    /// How long a participant may be silent before it counts as lost; by default, 15
    #[arg(long, value_name = "SECONDS", requires = "workers", value_parser = clap::value_parser!(u32).range(1..))]
    silence: Option<u32>,
}

impl ClusterFlags {
    /// Acquires the workers, if there are any. `program` is the words that start a local one.
    pub fn acquire(&self, program: Vec<OsString>, params: &Params, options: Options) -> Result<Option<Coordinator>> {
        if self.workers.is_empty() {
            return Ok(None);
        }
        if self.data_on_workers && self.token_file.is_none() {
            let needs = "the addresses of workers that were started with --data-dir, and their --token-file";
            return Err(Failure::Usage(format!("--data-on-workers needs {needs}")));
        }
        let secret = self.token_file.as_deref().map(worker::secret).transpose()?;
        let silence = self.silence.map(|seconds| Duration::from_secs(seconds.into()));
        let options = Options {
            layout: self.layout.unwrap_or_default(),
            mirror: self.mirror,
            deadlines: silence.map_or_else(Deadlines::default, Deadlines::with_silence),
            awaits_observer: false,
            ..options
        };
        Ok(Some(Workers::parse(&self.workers, secret, program, params.n_jobs)?.acquire(options)?))
    }
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Parameter(message) => Self::Usage(message),
            other => Self::Named(other.to_string()),
        }
    }
}

/// Each worker's times and traffic, or those of the first few.
pub fn summary(summary: &Summary) -> String {
    const SHOWN: usize = 16;
    let row = |worker: &WorkerSummary| {
        let [loading, computing, waiting] = [worker.loading_seconds, worker.computing_seconds, worker.waiting_seconds]
            .map(|time| format!("{time:.2} s"));
        let (rows, columns) = (grouped(worker.rows), grouped(worker.columns as u64));
        let (sent, exchanges) = (size(worker.traffic.bytes_sent), grouped(worker.traffic.exchanges));
        [printable(&worker.address), rows, columns, loading, computing, waiting, sent, exchanges]
    };
    let title = format!("{} in the layout {}", count(summary.workers.len(), "worker"), summary.layout);
    let titles = ["Worker", "Rows", "Columns", "Loading", "Computing", "Waiting", "Sent", "Exchanges"];
    let mut text = table(&title, titles, summary.workers.iter().take(SHOWN).map(row));
    if let Some(more @ 1..) = summary.workers.len().checked_sub(SHOWN) {
        text += &format!("  and {more} more\n");
    }
    let (all, own) = (size(summary.traffic().bytes_sent), size(summary.coordinator.bytes_sent));
    text + &format!("  {all} sent in all, {own} of it by the coordinator\n")
}
