//! The one place where Arrow data and files become a [`Table`].
//!
//! Equal values give equal cells whatever holds them, because model files are compared byte for byte. Where a
//! file can be read in two ways, the reader stops and names the flag that settles it.

mod arrow;
mod batches;
mod cells;
mod error;
mod levels;
mod options;
mod parquet;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use lodgepole_kernels::{Interrupt, Team};
use lodgepole_model::Table;

pub use arrow::{column_from_arrow, table_from_arrow};
pub use batches::Batches;
pub use error::ReadError;
pub use options::{ReadOptions, matches};

/// Formats that are not read, by their first bytes, with what to do about each.
const FOREIGN: [(&[u8], &str, &str); 7] = [
    (b"\x1f\x8b", "gzip", "decompress it first"),
    (b"\x28\xb5\x2f\xfd", "zstd", "decompress it first"),
    (b"\xfd7zXZ", "xz", "decompress it first"),
    (b"BZh91AY", "bzip2", "decompress it first"),
    (b"PK\x03\x04", "xlsx or zip", "save or unpack it as CSV"),
    (b"\xd0\xcf\x11\xe0", "xls", "save it as CSV"),
    (b"ARROW1\0", "Arrow IPC", "save it as Parquet"),
];

/// Reads Parquet or delimited text, told apart by content. The path `-` is standard input.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Table<'static>, ReadError> {
    let piped = path == Path::new("-");
    let table = || {
        let bytes = if piped { load(io::stdin().lock(), &options.interrupt)? } else { open(path, options)? };
        if let Some(&(_, format, advice)) = FOREIGN.iter().find(|(magic, ..)| bytes.starts_with(magic)) {
            return Err(ReadError::Format { format, advice });
        }
        let team = Team::new(options.threads.unwrap_or_else(Team::available_threads));
        // A header may begin with these four letters, but a page header's first byte is never printable.
        if bytes.starts_with(b"PAR1") && (bytes.ends_with(b"PAR1") || bytes.get(4) == Some(&0x15)) {
            parquet::read(bytes.into(), options, &team)
        } else {
            text::read(bytes, options, &team)
        }
    };
    table().map_err(|cause| match cause {
        ReadError::Interrupted(_) => cause,
        _ => {
            let file = if piped { "standard input".into() } else { path.display().to_string() };
            ReadError::File { file, cause: Box::new(cause) }
        }
    })
}

fn open(path: &Path, options: &ReadOptions) -> Result<Vec<u8>, ReadError> {
    if path.is_dir() || (!path.exists() && path.to_string_lossy().contains('*')) {
        return Err(ReadError::Format { format: "a folder or a pattern", advice: "name one file" });
    }
    load(File::open(path)?, &options.interrupt)
}

fn load(mut source: impl Read, interrupt: &Interrupt) -> Result<Vec<u8>, ReadError> {
    const STEP: u64 = 1 << 20;
    let mut bytes = Vec::new();
    while source.by_ref().take(STEP).read_to_end(&mut bytes)? > 0 {
        interrupt.check()?;
    }
    Ok(bytes)
}

/// One rounding for every unit and spelling, so that an instant or a duration has one value.
pub fn seconds(whole: i64, nanoseconds: u32) -> f64 {
    whole as f64 + f64::from(nanoseconds) / 1e9
}
