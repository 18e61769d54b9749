//! What a frame holds, as postcard writes it. `docs/protocol.md` describes the same.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::net::Link;
use crate::{Deadlines, Status};

/// Changes whenever a frame or a message does. The release must match as well, since it decides the model.
const PROTOCOL: u32 = 2;

pub(crate) fn version() -> String {
    format!("{} (protocol {PROTOCOL})", env!("CARGO_PKG_VERSION"))
}

/// The coordinator, as an origin or a target.
pub(crate) const COORDINATOR: usize = u32::MAX as usize;

/// Whose messages these are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    pub job: u64,
    /// Counts the times that roles were assigned. The coordinator's own links outlast epochs, and have 0.
    pub epoch: u32,
    pub origin: usize,
    pub target: usize,
}

impl Route {
    pub fn back(self) -> Self {
        Self { origin: self.target, target: self.origin, ..self }
    }
}

/// Why a worker will not talk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Refusal {
    #[error("runs Lodgepole {0}, but this is {ours}: install one version everywhere", ours = version())]
    Version(String),
    #[error("is serving another job: wait for it to end, or use other workers")]
    Busy,
    #[error("is still waiting for the coordinator of its last job: try again")]
    Vacating,
    #[error("is listed twice: give each worker once")]
    Twice,
    #[error("is no longer in this job: it was restarted, or its lease ran out")]
    Stale,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Status,
    /// To take part in a job. `again` says that this connection replaces one that broke.
    Join {
        route: Route,
        again: bool,
        deadlines: Deadlines,
    },
}

/// A message, or a stretch of a long one.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part<'a> {
    pub sequence: u64,
    pub is_last: bool,
    #[serde(with = "serde_bytes")]
    pub bytes: &'a [u8],
}

/// Any number of parts. With none it is a greeting, a receipt or a heartbeat.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mail<'a> {
    pub route: Route,
    /// The origin has every part below this number.
    pub received: u64,
    /// The origin has sent every part below this number.
    pub sent: u64,
    /// The origin wants the parts from `received` on again.
    pub is_missing: bool,
    #[serde(borrow)]
    pub parts: Vec<Part<'a>>,
}

/// `Hello` and `Refusal::Version` keep their form for ever, so that any two versions can say that they differ.
#[derive(Serialize, Deserialize)]
pub(crate) enum Frame<'a> {
    Hello {
        version: String,
        #[serde(with = "serde_bytes")]
        purpose: Vec<u8>,
    },
    Refusal(Refusal),
    Status(Status),
    #[serde(borrow)]
    Mail(Mail<'a>),
}

pub(crate) fn invalid(error: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

impl<'a> Frame<'a> {
    pub fn hello(purpose: &Purpose) -> io::Result<Self> {
        Ok(Self::Hello { version: version(), purpose: postcard::to_vec(purpose).map_err(invalid)? })
    }

    pub fn read(bytes: &'a [u8]) -> io::Result<Self> {
        postcard::from_bytes(bytes).map_err(invalid)
    }

    /// Returns the bytes that it took, with its length.
    pub fn send(&self, link: &mut dyn Link) -> io::Result<u64> {
        let bytes = postcard::to_vec(self).map_err(invalid)?;
        link.send(&bytes).map(|()| bytes.len() as u64 + 4)
    }
}
