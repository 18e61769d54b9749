//! Who a worker is and what it is doing.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::net::{Bell, Network};
use crate::post::frame::{Frame, Purpose};
use crate::{ClusterError, Deadlines, Loss};

/// Who a worker is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// A random number that lasts as long as the worker does.
    pub id: String,
    /// The name of its machine.
    pub host: String,
    /// Who started it.
    pub user: String,
    /// Its release and protocol.
    pub version: String,
    /// Where it listens.
    pub addresses: Vec<String>,
    /// The most threads that it gives a job.
    pub threads: usize,
}

/// A worker's state. It passes through these in order, and is idle again when its lease ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Any coordinator may acquire it.
    Idle,
    /// It belongs to one.
    Acquired,
    /// It has a role, and is waiting for its peers or its rows.
    Configured,
    /// It is training.
    Learning,
}

/// A worker's answer to [`ask_status`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// Who it is.
    pub identity: Identity,
    /// What it is doing.
    pub activity: Activity,
    /// The job that it serves.
    pub job: Option<String>,
    /// The rounds that it has finished in that job.
    pub round: u64,
    /// How many jobs have acquired it.
    pub jobs_served: u64,
}

/// Asks a worker, without disturbing its job.
pub fn ask_status(network: &dyn Network, address: &str, deadlines: Deadlines) -> Result<Status> {
    let ask = |resolved: &String| {
        let (mut link, bell, began) = (network.connect(resolved)?, Arc::<Bell>::default(), Instant::now());
        link.watch(&bell)?;
        Frame::hello(&Purpose::Status)?.send(&mut *link)?;
        while began.elapsed() < deadlines.handshake {
            link.flush()?;
            match link.receive()?.as_deref().map(Frame::read).transpose()? {
                Some(Frame::Status(status)) => return Ok(status),
                Some(Frame::Refusal(refusal)) => return Err(Loss::Refused(refusal)),
                _ => bell.wait(deadlines.tick()),
            }
        }
        Err(Loss::Silent(deadlines.handshake))
    };
    let mut answer = Err(std::io::Error::from(ErrorKind::NotFound).into());
    for resolved in &resolve(network, address)? {
        if matches!(answer, Err(Loss::Unreachable(_) | Loss::Silent(_))) {
            answer = ask(resolved);
        }
    }
    answer.map_err(|loss| ClusterError::Worker { address: address.into(), loss })
}

pub(crate) fn resolve(network: &dyn Network, address: &str) -> Result<Vec<String>> {
    let problem = |error| format!("{address:?} is not the address of a worker ({error}): give HOST:PORT");
    network.resolve(address).map_err(|error| ClusterError::Parameter(problem(error)))
}
