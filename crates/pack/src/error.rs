//! Why a table cannot be packed, or a packed file read.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use lodgepole_data::Halt;
use lodgepole_group::GroupError;
use lodgepole_kernels::Interrupted;
use lodgepole_model::TableError;

use crate::directory::VERSION;

/// Why a table cannot be packed, or a packed file read.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PackError {
    #[error(
        "this is not a packed file, or its start is damaged: give one that `lodgepole pack` or `Dataset.save` wrote"
    )]
    NotPacked,
    #[error("the packed file has format version {0}, and this Lodgepole reads up to {VERSION}: upgrade Lodgepole")]
    Newer(u32),
    #[error("the packed file is damaged or cut short, as {0}: copy or pack it again")]
    Damaged(&'static str),
    #[error("rows {} to {} were asked for, and the packed file does not hold them all", .0.start, .0.end - 1)]
    Rows(Range<u64>),
    #[error("column {asked} was asked for, and the packed file has {columns} columns, which count from 0")]
    Column { asked: usize, columns: usize },
    #[error("these packed parts overlap or were not packed together, so they cannot be joined")]
    Unrelated,
    #[error("max_bin must be from 2 to 65535, not {0}")]
    MaxBin(usize),
    #[error("column {0} is already packed as bins, so it cannot be kept or take another max_bin: pack its source")]
    Binned(String),
    #[error("the table changed while it was being packed: pack it again once it is complete")]
    Changed,
    #[error("no column is left to pack: exclude fewer")]
    NoColumns,
    #[error("cannot {action} the packed file: {source}")]
    Io { action: &'static str, source: io::Error },
    #[error("{}: {error}", path.display())]
    InFile { path: PathBuf, error: Box<PackError> },
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    Group(#[from] GroupError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
}

impl From<Halt> for PackError {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Group(error) => error.into(),
            Halt::Interrupted(error) => error.into(),
            Halt::Spill(error) => Self::unwritable(error),
        }
    }
}

impl PackError {
    /// A failure to write.
    pub fn unwritable(source: io::Error) -> Self {
        Self::Io { action: "write", source }
    }

    /// The same error, with the name of the file that it is about.
    pub fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Interrupted(_) | Self::InFile { .. } => self,
            error => Self::InFile { path: path.to_owned(), error: Box::new(error) },
        }
    }
}

pub(crate) type Result<T, E = PackError> = std::result::Result<T, E>;
