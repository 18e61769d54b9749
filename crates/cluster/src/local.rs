//! Worker processes on this machine, for one job.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::channel;
use std::thread;
use std::time::Duration;

use lodgepole_kernels::Team;

use crate::ClusterError;
use crate::error::Result;
use crate::net::Secret;

/// Enough for an interpreter to start on a machine that is very busy.
const START: Duration = Duration::from_secs(120);

/// Workers on loopback with a secret of their own. They end when this is dropped or this process dies.
pub struct LocalWorkers {
    children: Vec<Child>,
    /// Where they listen.
    pub addresses: Vec<String>,
    /// What they were told through their standard input.
    pub secret: Secret,
}

impl LocalWorkers {
    /// The most that are started at once.
    pub const MOST: usize = 1024;

    /// Starts `program`, which is the words that run the `lodgepole` command, this many times. Each has `threads`, or
    /// else an equal share of the machine's.
    pub fn start(program: &[OsString], count: usize, threads: Option<usize>) -> Result<Self> {
        if !(1..=Self::MOST).contains(&count) {
            return Err(ClusterError::Parameter(format!("workers must be from 1 to {}, not {count}", Self::MOST)));
        }
        let threads = threads.unwrap_or(Team::available_threads() / count).max(1);
        let mut workers = Self { children: Vec::new(), addresses: Vec::new(), secret: Secret::random()? };
        let started =
            (0..count).try_for_each(|_| workers.spawn(program, threads)).and_then(|()| workers.hear_addresses());
        started.map_err(|error| ClusterError::Local(format!("a local worker did not start: {error}")))?;
        Ok(workers)
    }

    fn spawn(&mut self, program: &[OsString], threads: usize) -> io::Result<()> {
        let (name, words) = program.split_first().ok_or(io::ErrorKind::NotFound)?;
        let mut command = Command::new(name);
        command.args(words).args([
            "worker",
            "--supervised",
            "--listen",
            "127.0.0.1:0",
            "--n-jobs",
            &threads.to_string(),
        ]);
        // Ctrl-C is for the coordinator, which decides what becomes of them.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
        }
        let child = self.children.push_mut(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        child.stdin.as_mut().map_or(Ok(()), |stdin| stdin.write_all(&[self.secret.reveal(), b"\n"].concat()))
    }

    /// Each prints its address. A thread reads them, as a pipe has no timeout.
    fn hear_addresses(&mut self) -> io::Result<()> {
        let outputs: Vec<_> = self.children.iter_mut().filter_map(|child| child.stdout.take()).collect();
        let (heard, lines) = channel();
        let first_line = |output| BufReader::new(output).lines().next().unwrap_or(Err(io::Error::other("it ended")));
        thread::Builder::new()
            .spawn(move || heard.send(outputs.into_iter().map(first_line).collect::<io::Result<_>>()))?;
        self.addresses = lines.recv_timeout(START).map_err(io::Error::other)??;
        Ok(())
    }
}

impl Drop for LocalWorkers {
    fn drop(&mut self) {
        for child in &mut self.children {
            // One that has ended already needs neither.
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
