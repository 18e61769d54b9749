//! Why a table could not be read.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use lodgepole_kernels::Interrupted;
use lodgepole_model::TableError;

/// Why a table could not be read. Lines count from 1.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ReadError {
    /// Wraps every failure of [`read`](crate::read) but an interruption.
    #[error("{file}: {cause}")]
    File { file: String, cause: Box<ReadError> },
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error(transparent)]
    Table(#[from] TableError),
    #[error("column {column:?} has the type {kind}, which cannot be used: convert the column or leave it out")]
    Type { column: String, kind: String },
    #[error("the parts of column {column:?} do not all have the type {kind}: cast them to one type")]
    Chunks { column: String, kind: String },
    #[error("this is {format}, which is not supported: {advice}")]
    Format { format: &'static str, advice: &'static str },
    #[error("this {format} file is damaged or cut short ({cause}): write or copy it again")]
    Damaged { format: &'static str, cause: String },
    #[error("there are no files there: check the folder or the pattern")]
    NoFiles,
    #[error("this is not a file or a valid pattern ({0}): check it")]
    Pattern(String),
    #[error("it does not go with {first}, as {difference}: make the files alike, or give a pattern that omits one")]
    Unlike { first: String, difference: String },
    #[error("the sheets {0:?} could each be the table: choose one with --sheet")]
    Sheets(Vec<String>),
    /// One of the [`limits`](crate::limits) is passed.
    #[error("{0}")]
    Limit(String),
    /// A LibSVM file's indices or groups do not fit what they go with.
    #[error("{0}")]
    Sparse(String),
    #[error("there is no column at position {position}: the table has {columns}")]
    Position { position: usize, columns: usize },
    #[error("{flag} {value:?} {problem}")]
    Flag { flag: &'static str, value: String, problem: String },
    #[error(
        "line {line} is not {encoding} text: name the file's encoding with --encoding, such as windows-1252 \
         or utf-16le, or remove the stray bytes"
    )]
    Encoding { line: usize, encoding: &'static str },
    #[error("there is no table in it: give a file with at least one line of cells")]
    Empty,
    #[error("line {line} {problem}")]
    Line { line: usize, problem: String },
    #[error("line {line}, column {column:?}: {value:?} {problem}")]
    Cell { line: usize, column: String, value: String, problem: String },
}

impl ReadError {
    /// Names the file, unless one is named already.
    pub(crate) fn in_file(self, file: &str) -> Self {
        match self {
            Self::File { .. } | Self::Interrupted(_) => self,
            cause => Self::File { file: file.into(), cause: Box::new(cause) },
        }
    }

    pub(crate) fn damaged(format: &'static str, cause: impl ToString) -> Self {
        Self::Damaged { format, cause: cause.to_string() }
    }
}

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread is about to be reported as a damaged file, so that a panic hook need say nothing.
pub fn expects_panic() -> bool {
    IS_GUARDED.get()
}

/// Runs another crate's decoder, which may panic on a damaged file.
pub(crate) fn guarded<T>(format: &'static str, decode: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(ReadError::damaged(format, "it cannot be decoded")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decoders_panic_is_expected_and_becomes_an_error() {
        let outcome = guarded("Parquet", || if expects_panic() { panic!("out of bounds") } else { Ok(()) });
        assert!(matches!(outcome, Err(ReadError::Damaged { .. })) && !expects_panic());
    }
}
