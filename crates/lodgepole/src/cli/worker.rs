//! `lodgepole worker` and `lodgepole status`

use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use serde_json::json;

use super::{Failure, Result, output};
use crate::cluster::net::{Secret, Tcp};
use crate::cluster::{self, Activity, ClusterError, Deadlines, WorkerOptions, ask_status};
use crate::text::{grid, printable};

/// Serve training jobs, one after another, to coordinators that hold the same secret
#[derive(clap::Args)]
pub struct Worker {
    /// Where to listen, which is printed once it does; port 0 takes a free one; may repeat
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7467", value_delimiter = ',')]
    listen: Vec<String>,
    /// A file that holds the secret: at least 16 random characters
    #[arg(long, value_name = "FILE", required_unless_present = "supervised")]
    token_file: Option<PathBuf>,
    /// The only directory from which a job may read
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The only directory within which a job may write checkpoints; without one, the coordinator writes for this worker
    #[arg(long, value_name = "DIR")]
    checkpoint_root: Option<PathBuf>,
    /// The most threads for a job; by default, all
    #[arg(long, value_name = "N")]
    n_jobs: Option<NonZeroUsize>,
    /// Take the secret from the first line of standard input, log nothing, and end when that input does
    #[arg(long, conflicts_with = "token_file")]
    supervised: bool,
}

pub fn secret(path: &Path) -> Result<Secret> {
    Ok(Secret::from_file(path).map_err(ClusterError::from)?)
}

fn network(secret: &Secret) -> Result<Tcp> {
    Ok(Tcp::new(secret).map_err(ClusterError::from)?)
}

impl Worker {
    pub fn run(self) -> Result<()> {
        let secret = match &self.token_file {
            Some(path) => secret(path)?,
            None => {
                let line = io::stdin().lines().next().and_then(io::Result::ok).unwrap_or_default();
                Secret::new(line).map_err(ClusterError::from)?
            }
        };
        let (threads, data_directory) = (self.n_jobs.map(NonZeroUsize::get), self.data_dir);
        let mut options = WorkerOptions {
            listen: self.listen,
            data_directory,
            checkpoint_root: self.checkpoint_root,
            threads,
            ..WorkerOptions::default()
        };
        if !self.supervised {
            options.log = Arc::new(|line| output::note(printable(line)));
        }
        let worker = cluster::Worker::start(Arc::new(network(&secret)?), options)?;
        output::print(&(worker.addresses().join("\n") + "\n"))?;
        if self.supervised {
            io::stdin().lines().map_while(io::Result::ok).for_each(drop);
        } else {
            worker.wait();
        }
        Ok(())
    }
}

/// Ask workers who they are and what they are doing
#[derive(clap::Args)]
pub struct Status {
    /// The workers to ask
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true)]
    workers: Vec<String>,
    /// The file that holds their secret
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn row(address: &str, status: &cluster::Status) -> Vec<String> {
    let (who, job) = (&status.identity, status.job.as_deref().unwrap_or_default());
    let doing = match status.activity {
        Activity::Idle => "idle".into(),
        Activity::Acquired => format!("acquired by job {job}"),
        Activity::Configured => format!("configured for job {job}"),
        Activity::Learning => format!("learning in job {job}, after round {}", status.round),
    };
    let (user, threads) = (format!("{}@{}", who.user, who.host), who.threads.to_string());
    [address, &who.id, &user, &who.version, &threads, &status.jobs_served.to_string(), &doing].map(printable).into()
}

impl Status {
    /// So many are asked at once, so that silent ones cost one deadline between them.
    const AT_ONCE: usize = 128;

    pub fn run(self) -> Result<()> {
        let (network, mut answers) = (&network(&secret(&self.token_file)?)?, Vec::new());
        for addresses in self.workers.chunks(Self::AT_ONCE) {
            thread::scope(|scope| {
                let ask = |address| scope.spawn(move || (address, ask_status(network, address, Deadlines::default())));
                let asking: Vec<_> = addresses.iter().map(String::as_str).map(ask).collect();
                answers.extend(asking.into_iter().filter_map(|thread| thread.join().ok()));
            });
        }
        if self.json {
            let entry = |(address, answer): &(&str, std::result::Result<_, ClusterError>)| match answer {
                Ok(status) => json!({"address": address, "status": status}),
                Err(error) => json!({"address": address, "error": error.to_string()}),
            };
            output::print_json(&answers.iter().map(entry).collect())?;
        } else if answers.iter().any(|(_, answer)| answer.is_ok()) {
            let titles = ["Worker", "Id", "User", "Version", "Threads", "Jobs", "State"].map(String::from).into();
            let rows = answers.iter().filter_map(|(address, answer)| Some(row(address, answer.as_ref().ok()?)));
            output::print(&grid([titles].into_iter().chain(rows), |column| (4..6).contains(&column)))?;
        }
        let mut failures: Vec<_> =
            answers.into_iter().filter_map(|(_, answer)| answer.err().map(Failure::from)).collect();
        let last = failures.pop();
        failures.iter().for_each(Failure::report);
        last.map_or(Ok(()), Err)
    }
}
