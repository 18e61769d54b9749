//! The frame of a packed file, and the directory at its end, which says what the columns are and where they lie.

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use lodgepole_model::Kind;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::PackError;
use crate::error::Result;

/// The high byte and the line ending do not survive a transfer in text mode.
const MAGIC: [u8; 8] = *b"\x89LPD\r\n\x1a\n";
pub(crate) const VERSION: u32 = 1;
const HEADER: usize = MAGIC.len() + size_of::<u32>();

/// No chunk has more rows than this.
pub(crate) const MOST_CHUNK_ROWS: usize = 1 << 20;

/// What a file's `max_bin` may be.
pub(crate) const MAX_BINS: RangeInclusive<usize> = 2..=65_535;

/// Whether this is a regular file that begins as a packed file does, or is named as one and so is damaged if it
/// does not. A pipe is left unread.
pub fn is_packed(path: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let mut has_magic = || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == MAGIC;
    path.is_file() && (path.extension().is_some_and(|ending| ending == "lpd") || has_magic())
}

/// A column's [`Kind`], in a form that is fixed for the file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum StoredKind {
    Number,
    Boolean,
    Code,
    Text(Arc<[String]>),
    Instant(Option<String>),
}

impl StoredKind {
    pub fn new(kind: Kind) -> Self {
        match kind {
            Kind::Number => Self::Number,
            Kind::Boolean => Self::Boolean,
            Kind::Code => Self::Code,
            Kind::Text(levels) => Self::Text(levels),
            Kind::Instant { zone } => Self::Instant(zone),
        }
    }

    pub fn kind(&self) -> Kind {
        match self.clone() {
            Self::Number => Kind::Number,
            Self::Boolean => Kind::Boolean,
            Self::Code => Kind::Code,
            Self::Text(levels) => Kind::Text(levels),
            Self::Instant(zone) => Kind::Instant { zone },
        }
    }
}

/// What a column's codes stand for. In all but the last, code 0 is a missing cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Coding {
    /// The text level before each code.
    Levels,
    /// Bins, each of which holds just the listed number.
    Listed(Vec<f64>),
    /// Bins, whose numbers are lost.
    Binned,
    /// Positions in a list of exact cells that each chunk has for itself.
    Kept,
}

/// What holds for a column in every chunk.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnInfo {
    pub name: Option<String>,
    pub kind: StoredKind,
    pub coding: Coding,
    /// There are none for text, or for a column that is the same in every row.
    pub edges: Option<Arc<[f64]>>,
    /// For a sparse column, the bits of the cells that the source did not store. A chunk with no others omits it.
    pub fill: Option<u64>,
}

impl ColumnInfo {
    pub fn edges(&self) -> &[f64] {
        self.edges.as_deref().unwrap_or_default()
    }

    pub fn levels(&self) -> &[String] {
        if let StoredKind::Text(levels) = &self.kind { levels } else { &[] }
    }

    pub fn fill(&self) -> Option<f64> {
        self.fill.map(f64::from_bits)
    }

    /// What every code is below, unless the column is kept.
    pub fn codes(&self) -> usize {
        match &self.coding {
            Coding::Levels => self.levels().len() + 1,
            Coding::Listed(numbers) => numbers.len() + 1,
            Coding::Binned | Coding::Kept => self.edges().len() + 2,
        }
    }

    pub fn bin(&self, number: f64) -> u32 {
        if number.is_nan() { 0 } else { 1 + self.edges().partition_point(|&edge| edge < number) as u32 }
    }

    /// Writes the cell that each code stands for, unless the column is kept. For a bin that lost its numbers, that
    /// is its upper edge, or the least number that the last bin can hold.
    pub fn cells(&self, codes: &[u32], out: &mut [f64]) {
        let (listed, beyond) = match &self.coding {
            Coding::Listed(numbers) => (&numbers[..], f64::NAN),
            Coding::Binned => (self.edges(), self.edges().last().map_or(0.0, |last| last.next_up())),
            Coding::Levels | Coding::Kept => {
                let position = |code: u32| code.checked_sub(1).map_or(f64::NAN, f64::from);
                return out.iter_mut().zip(codes).for_each(|(cell, &code)| *cell = position(code));
            }
        };
        for (cell, &code) in out.iter_mut().zip(codes) {
            *cell = if code == 0 { f64::NAN } else { listed.get(code as usize - 1).copied().unwrap_or(beyond) };
        }
    }

    fn is_sound(&self, max_bin: usize) -> bool {
        let edges = self.edges();
        let ascends = edges.is_sorted_by(|a, b| a < b) && edges.iter().all(|&edge| edge < f64::INFINITY);
        let fits = match (&self.kind, &self.coding) {
            (StoredKind::Text(_), Coding::Levels) => self.edges.is_none() && self.fill.is_none(),
            (StoredKind::Text(_), _) | (_, Coding::Levels) => false,
            (kind, Coding::Listed(numbers)) => {
                let is_truth = |number: &f64| *number == 0.0 || *number == 1.0;
                (1..).zip(numbers).all(|(bin, &number)| self.bin(number) == bin)
                    && edges.len() == numbers.len().saturating_sub(1)
                    && self.fill().is_none_or(|fill| fill.is_nan() || numbers.contains(&fill))
                    && (*kind != StoredKind::Boolean || numbers.iter().all(is_truth))
            }
            (kind, Coding::Binned) => *kind == StoredKind::Number && !edges.is_empty(),
            (kind, Coding::Kept) => *kind != StoredKind::Boolean,
        };
        ascends && edges.len() < max_bin && fits
    }
}

/// Some columns' cells in one chunk, which are checked and decoded together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GroupInfo {
    pub columns: Vec<u32>,
    pub length: u64,
    pub checksum: [u8; 8],
}

/// Consecutive rows. Their groups follow each other in the file, after those of the chunk before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ChunkInfo {
    pub first_row: u64,
    pub rows: u32,
    pub groups: Vec<GroupInfo>,
}

impl ChunkInfo {
    pub fn end(&self) -> u64 {
        self.first_row + u64::from(self.rows)
    }

    pub fn length(&self) -> u64 {
        self.groups.iter().fold(0, |length, group| length.saturating_add(group.length))
    }
}

/// What the participants that pack a table agree on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    pub max_bin: usize,
    /// The rows of the whole table, of which a file may hold a part.
    pub total_rows: u64,
    pub columns: Vec<ColumnInfo>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Directory {
    pub heading: Heading,
    pub chunks: Vec<ChunkInfo>,
}

/// The first bytes of a file.
pub(crate) fn header() -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes()].concat()
}

fn checksum(header: &[u8], directory_and_length: &[u8]) -> [u8; 8] {
    let mut hash = Xxh3Default::new();
    hash.update(header);
    hash.update(directory_and_length);
    hash.digest().to_le_bytes()
}

impl Directory {
    /// The last bytes of a file: the directory, its length and a checksum.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = postcard::to_vec(self).expect("every sequence in a directory has a known length");
        bytes.extend((bytes.len() as u64).to_le_bytes());
        bytes.extend(checksum(&header(), &bytes));
        bytes
    }

    /// A file's directory, and the bytes of its chunks, which are yet to be checked. Every version has this frame,
    /// so damage to the version's bytes is never mistaken for a newer format.
    pub fn read(file: &Bytes) -> Result<(Self, Bytes)> {
        let cut = || PackError::Damaged("it does not end with its directory");
        let (version, rest) =
            file.strip_prefix(&MAGIC).ok_or(PackError::NotPacked)?.split_first_chunk().ok_or_else(cut)?;
        let (checked, sum) = rest.split_last_chunk().ok_or_else(cut)?;
        let (before, length) = checked.split_last_chunk().ok_or_else(cut)?;
        let start = (before.len() as u64).checked_sub(u64::from_le_bytes(*length)).ok_or_else(cut)? as usize;
        if checksum(&file[..HEADER], &checked[start..]) != *sum {
            return Err(PackError::Damaged("its directory does not match its checksum"));
        }
        match u32::from_le_bytes(*version) {
            VERSION => {}
            0 => return Err(PackError::NotPacked),
            newer => return Err(PackError::Newer(newer)),
        }
        match postcard::take_from_bytes::<Self>(&before[start..]) {
            Ok((directory, [])) if directory.is_sound(start as u64) => {
                Ok((directory, file.slice(HEADER..HEADER + start)))
            }
            _ => Err(PackError::Damaged("its directory makes no sense")),
        }
    }

    fn is_sound(&self, chunk_bytes: u64) -> bool {
        let Heading { max_bin, total_rows, columns } = &self.heading;
        let dense = columns.iter().filter(|column| column.fill.is_none()).count();
        let is_sound = |chunk: &ChunkInfo| {
            let mut held: Vec<_> =
                chunk.groups.iter().flat_map(|group| &group.columns).map(|&at| at as usize).collect();
            held.sort_unstable();
            (1..=MOST_CHUNK_ROWS).contains(&(chunk.rows as usize))
                && chunk.first_row.checked_add(chunk.rows.into()).is_some_and(|end| end <= *total_rows)
                && chunk.groups.iter().all(|group| !group.columns.is_empty())
                && held.is_sorted_by(|a, b| a < b)
                && held.last().is_none_or(|&last| last < columns.len())
                && held.iter().filter(|&&at| columns[at].fill.is_none()).count() == dense
        };
        MAX_BINS.contains(max_bin)
            && columns.iter().all(|column| column.is_sound(*max_bin))
            && self.chunks.iter().all(is_sound)
            && self.chunks.is_sorted_by(|a, b| a.end() <= b.first_row)
            && self.chunks.iter().map(ChunkInfo::length).fold(0, u64::saturating_add) == chunk_bytes
    }
}
