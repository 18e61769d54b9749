//! Why a table could not be read.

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
    #[error("this Parquet file is damaged or cut short ({0}): write or copy it again")]
    Parquet(String),
    #[error("{flag} {value:?} {problem}")]
    Flag { flag: &'static str, value: String, problem: String },
    #[error(
        "line {line} is not {encoding} text: name the file's encoding with --encoding, such as windows-1252, \
         or remove the stray bytes"
    )]
    Encoding { line: usize, encoding: &'static str },
    #[error("there is no table in it: give a file with at least one line of cells")]
    Empty,
    #[error("line {line} {problem}")]
    Line { line: usize, problem: String },
    #[error("line {line}, column {column:?}: {value:?} {problem}")]
    Cell { line: usize, column: String, value: String, problem: String },
}
