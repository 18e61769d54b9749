//! Writing a model for other runtimes.
//!
//! JSON and LightGBM's text describe the model as it is. The other formats must compute all of it, from a level's text
//! to the predicted class, so the model is first lowered to one [`program::Program`] that each of them spells.

mod c;
mod json;
mod lightgbm;
mod onnx;
mod program;
mod python;
mod sql;

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use atomic_write_file::AtomicWriteFile;
use lodgepole_model::{FileError, Model};

use self::program::Program;

/// Fails with what a format cannot hold, in words.
type Exported<T> = Result<T, String>;

/// A model that cannot be exported.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ExportError {
    #[error("{0:?} is not a format: use one of {names}", names = Format::list(Format::name))]
    Format(String),
    #[error("the name {} does not say which format to write: end it with one of {}, or give the format",
        .0.display(), Format::list(Format::extension))]
    Extension(PathBuf),
    #[error("the {} format cannot hold this model: {obstacle}", format.name())]
    Obstacle { format: Format, obstacle: String },
    #[error(transparent)]
    Model(#[from] FileError),
    #[error("cannot write {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

/// What a model can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// An ONNX graph.
    Onnx,
    /// LightGBM's text model, which takes the features that [`transform`](crate::transform) gives.
    LightGbm,
    /// A description of the whole model.
    Json,
    /// One C99 file.
    C,
    /// One Python file that needs only the standard library.
    Python,
    /// One query for DuckDB and SQLite.
    Sql,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 6] = [Self::Onnx, Self::LightGbm, Self::Json, Self::C, Self::Python, Self::Sql];

    /// The name by which it is asked for.
    pub fn name(self) -> &'static str {
        match self {
            Self::LightGbm => "lightgbm",
            Self::Python => "python",
            _ => self.extension(),
        }
    }

    /// The extension of its files, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Onnx => "onnx",
            Self::LightGbm => "txt",
            Self::Json => "json",
            Self::C => "c",
            Self::Python => "py",
            Self::Sql => "sql",
        }
    }

    /// The format that a file's extension stands for.
    pub fn of_path(path: &Path) -> Result<Self, ExportError> {
        let fits = |format: &Self| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(format.extension()));
        Self::ALL.into_iter().find(fits).ok_or_else(|| ExportError::Extension(path.into()))
    }

    fn list(word: fn(Self) -> &'static str) -> String {
        Self::ALL.map(word).join(", ")
    }
}

impl FromStr for Format {
    type Err = ExportError;

    fn from_str(name: &str) -> Result<Self, ExportError> {
        let fits = |format: &Self| name.eq_ignore_ascii_case(format.name());
        Self::ALL.into_iter().find(fits).ok_or_else(|| ExportError::Format(name.into()))
    }
}

/// The contents of a file that predicts as the model does. Equal models give equal bytes.
pub fn export(model: &Model, format: Format) -> Result<Vec<u8>, ExportError> {
    model.validate()?;
    let text = |write: fn(&Program) -> Exported<String>| write(&Program::new(model)?).map(String::into_bytes);
    let contents = match format {
        Format::Onnx => Program::new(model).and_then(|program| onnx::write(&program)),
        Format::LightGbm => lightgbm::write(model).map(String::into_bytes),
        Format::Json => json::write(model).map_err(|error| error.to_string()),
        Format::C => text(c::write),
        Format::Python => text(python::write),
        Format::Sql => text(sql::write),
    };
    contents.map_err(|obstacle| ExportError::Obstacle { format, obstacle })
}

/// Exports to a file, in the format of its extension unless one is given. It is written whole or not at all.
pub fn export_to(model: &Model, path: impl AsRef<Path>, format: Option<Format>) -> Result<(), ExportError> {
    let path = path.as_ref();
    let contents = export(model, format.map_or_else(|| Format::of_path(path), Ok)?)?;
    let written =
        AtomicWriteFile::open(path).and_then(|mut file| file.write_all(&contents).and_then(|()| file.commit()));
    written.map_err(|source| ExportError::Io { path: path.into(), source })
}

/// The items' texts, with a separator between them.
fn join<T: Display>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    let mut text = String::new();
    for (at, item) in items.into_iter().enumerate() {
        text += if at > 0 { separator } else { "" };
        // Writing to a string cannot fail.
        let _ = write!(text, "{item}");
    }
    text
}

/// The items with commas between them, on lines of a readable length.
fn wrapped(items: impl IntoIterator<Item = String>) -> String {
    let (mut text, mut line_start) = (String::new(), 0);
    for item in items {
        if text.len() - line_start + item.len() > 112 && !text.is_empty() {
            text += ",\n    ";
            line_start = text.len();
        } else if !text.is_empty() {
            text += ", ";
        }
        text += &item;
    }
    text
}

/// The template with each `@NAME@` replaced. What is put in is not searched, so users' text cannot name a part.
fn fill(template: &str, parts: &[(&str, String)]) -> String {
    let part = |piece| parts.iter().find(|(name, _)| *name == piece).map_or(piece, |(_, text)| text.as_str());
    template.split('@').map(part).collect()
}

/// The text, in lower case, that exported code takes for a missing number.
fn missing_words() -> impl Iterator<Item = String> {
    lodgepole_model::missing::among_values().chain([""]).map(str::to_lowercase)
}
