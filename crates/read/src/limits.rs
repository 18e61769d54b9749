//! Sizes beyond any real table. Past one, a file is refused before it can use up memory or time.

use crate::ReadError;

/// The most columns in delimited text, a sheet, Parquet or Arrow IPC.
pub const COLUMNS: usize = 250_000;

/// The greatest index in a LibSVM file.
pub const INDEX: u32 = 4_000_000;

/// The most bytes in a line, or in a row whose quoted cells span lines.
pub const LINE_BYTES: usize = 64 << 20;

/// The most bytes in a cell that is read as a category.
pub const CELL_BYTES: usize = 1 << 20;

/// Compressed data may always expand to this many bytes.
pub const EXPANDED_BYTES: u64 = 256 << 20;

/// Beyond [`EXPANDED_BYTES`], compressed data may expand to this many times its size.
pub const EXPANSION: u64 = 1000;

pub(crate) fn check_columns(columns: usize) -> Result<(), ReadError> {
    if columns <= COLUMNS {
        return Ok(());
    }
    Err(ReadError::Limit(format!("it has more than {COLUMNS} columns: leave some out, or write it as LibSVM")))
}

pub(crate) fn check_expansion(compressed: u64, expanded: u64) -> Result<(), ReadError> {
    if expanded <= EXPANDED_BYTES.max(compressed.saturating_mul(EXPANSION)) {
        return Ok(());
    }
    Err(ReadError::Limit(format!(
        "it expands past {} MiB and {EXPANSION} times its size: if it is a real table, decompress it first",
        EXPANDED_BYTES >> 20
    )))
}

pub(crate) fn long_line(line: usize) -> ReadError {
    let problem = format!("is longer than the limit of {} MiB: check its line ends and quotes", LINE_BYTES >> 20);
    ReadError::Line { line, problem }
}
