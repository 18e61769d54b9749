//! What a checkpoint's files are called and what they hold, as `docs/recovery.md` describes.
//!
//! The head has a checksum of its own. It has the root manifest's digest, and each manifest has those of its scores
//! and of its children's manifests.

use std::fmt;
use std::ops::Range;

use lodgepole_train::{Fingerprint, State};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub(super) use xxhash_rust::xxh3::xxh3_64 as digest;

use super::{CheckpointError, Result};

const MAGIC: [u8; 8] = *b"\x89LPC\r\n\x1a\n";
const VERSION: u32 = 1;

/// One checkpoint, and its folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Name {
    pub round: u64,
    /// New in each epoch, so that a worker that wakes from an old one writes where nobody reads.
    pub writer: u64,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "round-{:08}-{:016x}", self.round, self.writer)
    }
}

impl Name {
    /// Only the very text that a name prints as is one.
    pub fn parse(text: &str) -> Option<Self> {
        let (round, writer) = text.strip_prefix("round-")?.split_once('-')?;
        let name = Self { round: round.parse().ok()?, writer: u64::from_str_radix(writer, 16).ok()? };
        (name.to_string() == text).then_some(name)
    }
}

/// A file of a checkpoint. Paths are made from these alone, so no message or manifest can name another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum File {
    Head,
    /// The head while it is written.
    Draft,
    /// A role's manifest.
    Manifest(usize),
    /// A role's nth chunk.
    Scores(usize, usize),
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Head => f.write_str("head"),
            Self::Draft => f.write_str("head.draft"),
            Self::Manifest(role) => write!(f, "manifest-{role}"),
            Self::Scores(role, chunk) => write!(f, "scores-{role}-{chunk}"),
        }
    }
}

impl File {
    pub fn parse(text: &str) -> Option<Self> {
        let number = |at| text.split('-').nth(at).and_then(|word| word.parse().ok()).unwrap_or(0);
        let all = [Self::Head, Self::Draft, Self::Manifest(number(1)), Self::Scores(number(1), number(2))];
        all.into_iter().find(|file| file.to_string() == text)
    }
}

/// For each set, ascending ranges of rows.
pub(super) type Rows = Vec<Vec<Range<u64>>>;

/// What a parent knows of a subtree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(super) role: usize,
    pub(super) rows: Rows,
    /// That of the role's manifest.
    pub(super) digest: u64,
}

/// Consecutive rows, whose scores are a file of little-endian `f64`s.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Chunk {
    pub set: usize,
    pub rows: Range<u64>,
    pub digest: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    pub chunks: Vec<Chunk>,
    pub children: Vec<Entry>,
}

/// The file whose arrival publishes a checkpoint.
#[derive(Deserialize)]
pub(super) struct Head {
    pub fingerprint: Fingerprint,
    pub state: State,
    /// There is none where a job could save only its trees.
    pub root: Option<Entry>,
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_vec(value).map_err(|error| CheckpointError::Unsound(error.to_string()))
}

pub(super) fn decode<T: DeserializeOwned>(file: File, bytes: &[u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(unsound(file, "cannot be decoded")),
    }
}

pub(super) fn unsound(file: File, fault: &str) -> CheckpointError {
    CheckpointError::Unsound(format!("its file {file} {fault}"))
}

impl Head {
    pub fn to_bytes(fingerprint: &Fingerprint, state: &State, root: Option<&Entry>) -> Result<Vec<u8>> {
        let mut bytes = [&MAGIC[..], &VERSION.to_le_bytes(), &encode(&(fingerprint, state, root))?].concat();
        bytes.extend(digest(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Every version has this envelope, so damage to the version's bytes is never mistaken for a later format.
    pub fn from_bytes(name: Name, bytes: &[u8]) -> Result<Self> {
        let intact = bytes.split_last_chunk().filter(|(rest, checksum)| digest(rest).to_le_bytes() == **checksum);
        let opened = intact.and_then(|(rest, _)| rest.strip_prefix(&MAGIC)?.split_first_chunk());
        let (version, body) = opened.ok_or_else(|| unsound(File::Head, "does not match its checksum"))?;
        let head: Self = match u32::from_le_bytes(*version) {
            ..=VERSION => decode(File::Head, body)?,
            version => return Err(CheckpointError::Newer { path: name.to_string().into(), version }),
        };
        if head.state.round() != name.round || name.round == 0 {
            return Err(unsound(File::Head, "is of another round"));
        }
        Ok(head)
    }
}
