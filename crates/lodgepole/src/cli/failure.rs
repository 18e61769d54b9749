//! Why a command failed, as one line and an exit code.

use std::fmt::Display;
use std::path::Path;

use super::{input, output};
use crate::pack::PackError;
use crate::text::printable;
use crate::{OpenError, ReadError, TrainError};

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The command line is wrong, whatever the files hold.
    #[error("{0}")]
    Usage(String),
    /// A failure whose message names its file already.
    #[error("{0}")]
    Named(String),
    #[error("{file}: {problem}")]
    File { file: String, problem: String },
    /// A signal ended the command, and its work is kept.
    #[error("{message}")]
    Stopped { signal: u8, message: String },
    #[error("this is a bug in Lodgepole, please report it: {0}")]
    Bug(String),
}

impl Failure {
    pub fn file(path: &Path, problem: impl Display) -> Self {
        Self::File { file: input::name(path), problem: problem.to_string() }
    }

    /// A failure on a table that was read from `path`. Such a table has rows, which are not the file's lines.
    pub fn table(path: &Path, problem: impl Display) -> Self {
        let problem = problem.to_string();
        let names_a_row = problem.split("row ").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        Self::file(path, problem + if names_a_row { " (rows count from 0, below the header)" } else { "" })
    }

    /// Blames the parameters or the table at `path`, whichever the learner did.
    pub fn learner(path: &Path, error: TrainError) -> Self {
        match error {
            TrainError::Param(error) => Self::Usage(error.to_string()),
            TrainError::Backend(error) => Self::Usage(error.to_string()),
            error => Self::table(path, error),
        }
    }

    /// A failure to open or pack `path`, which is named unless the error has a file of its own.
    pub fn opening(path: &Path, error: OpenError) -> Self {
        match error {
            OpenError::Read(ReadError::File { .. }) | OpenError::Pack(PackError::InFile { .. }) => {
                Self::Named(error.to_string())
            }
            error => Self::file(path, error),
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Stopped { signal, .. } => 128 + signal,
            _ => 1,
        }
    }

    pub fn report(&self) {
        let label = console::style("error:").for_stderr().red().bold();
        output::note(format_args!("{label} {}", printable(&self.to_string())));
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self::Named(error.to_string())
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        Self::Named(error.to_string())
    }
}

impl From<clap::Error> for Failure {
    /// Keeps clap's message and tips, and drops the paragraphs of usage below them.
    fn from(error: clap::Error) -> Self {
        let rendered = error.to_string();
        let paragraphs = rendered.trim_start_matches("error: ").split("\n\n");
        let said = paragraphs.take_while(|text| !text.starts_with("Usage:") && !text.starts_with("For more"));
        let lines: Vec<_> = said.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        Self::Usage(format!("{} (see --help)", lines.join("; ")))
    }
}
