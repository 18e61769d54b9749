//! From a path to the bytes of its tables: listed, decompressed, and decoded to UTF-8 if they are text.

mod folders;
mod listing;
mod sheet;
mod store;
mod unpack;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use folders::{Folders, Keys};
pub use listing::files_of;
pub use sheet::UNSAVED;
use store::Spool;
pub use store::{Cursor, Stored};
use unpack::Unpacker;

use crate::{ReadError, ReadOptions, libsvm};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    /// A spreadsheet, written out as text with commas between its cells.
    Sheet,
    LibSvm,
    Parquet,
    Arrow,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Text => "delimited text",
            Self::Sheet => "xlsx",
            Self::LibSvm => "LibSVM",
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow IPC",
        }
    }
}

/// One file of a table.
pub struct Input {
    pub path: PathBuf,
    pub format: Format,
    pub bytes: Stored,
}

impl Input {
    /// Names this file in an error.
    pub fn blame(&self, error: ReadError) -> ReadError {
        error.in_file(&name(&self.path))
    }

    /// The error for a file that does not go with the table's first.
    pub fn unlike(&self, first: &Input, difference: String) -> ReadError {
        self.blame(ReadError::Unlike { first: name(&first.path), difference })
    }
}

/// Whether a path is `-`, which stands for standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file, as messages call it.
pub fn name(path: &Path) -> String {
    if is_standard_stream(path) { "standard input".into() } else { path.display().to_string() }
}

/// The files of a table. There is at least one, and all have one format. Up to `memory` bytes are unpacked in memory.
pub fn open(path: &Path, options: &ReadOptions, memory: usize) -> Result<Vec<Input>, ReadError> {
    open_all(path, &Unpacker { spool: Spool::new(memory), options }).map_err(|error| error.in_file(&name(path)))
}

fn open_all(path: &Path, unpacker: &Unpacker) -> Result<Vec<Input>, ReadError> {
    let mut inputs = Vec::new();
    for path in listing::tables_of(path)? {
        let (format, bytes) = open_one(&path, unpacker).map_err(|error| error.in_file(&name(&path)))?;
        // Spark writes an empty file for a partition with no rows.
        if bytes.len > 0 {
            inputs.push(Input { path, format, bytes });
        }
    }
    let first = inputs.first().ok_or(ReadError::Empty)?;
    match inputs.iter().find(|input| input.format != first.format) {
        Some(odd) => Err(odd.unlike(first, format!("it is {}, not {}", odd.format.name(), first.format.name()))),
        None => Ok(inputs),
    }
}

fn open_one(path: &Path, unpacker: &Unpacker) -> Result<(Format, Stored), ReadError> {
    let bytes = match (!is_standard_stream(path)).then(|| fs::metadata(path)).transpose()? {
        None => unpacker.copy(io::stdin().lock())?,
        Some(metadata) if metadata.is_file() => Stored::file(path, metadata),
        Some(_) => unpacker.copy(File::open(path)?)?,
    };
    let (format, bytes) = unpacker.unpack(bytes)?;
    let is_libsvm = format == Format::Text && unpacker.options.delimiter.is_none() && libsvm::is_libsvm(path, &bytes)?;
    Ok((if is_libsvm { Format::LibSvm } else { format }, bytes))
}
