//! Where results go. A file appears whole or not at all, and never takes the place of an input.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use super::{Failure, Result, input};
use crate::text;

/// A place that has been checked for writing.
pub enum Destination {
    StandardOutput,
    /// A device or a named pipe, which must be written to rather than replaced.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Finds out now, before any long work, whether `path` can be written. The path `-` is standard output.
    pub fn check<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        if input::is_standard_stream(path) {
            return Ok(Self::StandardOutput);
        }
        if path.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(Failure::file(path, "this is a folder: give -o the name of a file"));
        }
        if path.exists() && !path.is_file() {
            return Ok(Self::Stream(path.into()));
        }
        if let Some(output) = identity(path)
            && inputs.into_iter().any(|input| identity(input).as_ref() == Some(&output) || crate::is_input(path, input))
        {
            return Err(Failure::file(path, "this is an input, which the output would replace: give -o another name"));
        }
        // Through a symbolic link, it is the file that is replaced and not the link.
        let resolved = if path.is_symlink() { fs::canonicalize(path) } else { Ok(path.into()) };
        let resolved = resolved.map_err(|error| unwritable(path, error))?;
        AtomicWriteFile::open(&resolved).and_then(AtomicWriteFile::discard).map_err(|error| unwritable(path, error))?;
        Ok(Self::File(resolved))
    }

    pub fn is_terminal(&self) -> bool {
        matches!(self, Self::StandardOutput) && io::IsTerminal::is_terminal(&io::stdout())
    }

    /// The content may fail for a reason of its own, with an error that holds a [`Failure`].
    pub fn write(&self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match self {
            Self::StandardOutput => {
                let mut out = io::stdout().lock();
                unless_closed(content(&mut out).and_then(|()| out.flush()))
            }
            Self::Stream(path) => {
                let written = File::options().write(true).open(path).and_then(|mut stream| content(&mut stream));
                written.map_err(|error| unwritable(path, error))
            }
            Self::File(path) => {
                let replace = |mut file| content(&mut file).and_then(|()| AtomicWriteFile::commit(file));
                AtomicWriteFile::open(path).and_then(replace).map_err(|error| unwritable(path, error))
            }
        }
    }
}

/// What tells a file from others, whatever path leads to it. A pipe has none, as opening it could wait for ever.
fn identity(path: &Path) -> Option<Handle> {
    match input::is_standard_stream(path) {
        true => Handle::stdin().ok(),
        false => path.is_file().then(|| Handle::from_path(path).ok())?,
    }
}

fn unwritable(path: &Path, error: io::Error) -> Failure {
    let error = match error.downcast::<Failure>() {
        Ok(failure) => return failure,
        Err(error) => error,
    };
    match error.kind() {
        io::ErrorKind::NotFound => Failure::file(path, "cannot be written, as its folder does not exist: create it"),
        _ => Failure::file(path, format_args!("cannot be written: {error}")),
    }
}

/// The outcome of writing to standard output. A reader such as `head` may leave once it has seen enough.
pub fn unless_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(unwritable("standard output".as_ref(), error)),
        _ => Ok(()),
    }
}

pub fn print(text: &str) -> Result<()> {
    Destination::StandardOutput.write(|out| out.write_all(text.as_bytes()))
}

pub fn print_json(json: &serde_json::Value) -> Result<()> {
    let mut shown = String::new();
    for letter in format!("{json:#}\n").chars() {
        // JSON's own escapes stop at U+001F, and a terminal obeys some later characters too.
        match letter != '\n' && text::is_control(letter) {
            true => shown += &format!("\\u{:04x}", u32::from(letter)),
            false => shown.push(letter),
        }
    }
    print(&shown)
}

/// Tells of something that is allowed, but may not be meant.
pub fn warn(message: &str) {
    note(format_args!("{} {}", console::style("warning:").for_stderr().yellow().bold(), text::printable(message)));
}

/// Writes a line to standard error. If that fails there is nowhere to say so, and the work can go on.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}
