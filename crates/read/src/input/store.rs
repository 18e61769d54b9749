//! Bytes that can be read at any offset and from any thread, without being held in memory.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::SpooledTempFile;

/// A stretch of a file or of a spool.
#[derive(Clone)]
pub struct Stored {
    place: Place,
    start: u64,
    pub len: u64,
}

#[derive(Clone)]
enum Place {
    /// The file is opened for each read, as a table may have more files than a process may hold open.
    File(Arc<(PathBuf, Metadata)>),
    Spool(Spool),
}

impl Stored {
    pub fn file(path: &Path, metadata: Metadata) -> Self {
        Self { start: 0, len: metadata.len(), place: Place::File(Arc::new((path.to_owned(), metadata))) }
    }

    /// The same bytes without the first `count`.
    pub fn skip(self, count: u64) -> Self {
        Self { start: self.start + count, len: self.len - count, ..self }
    }

    /// The `count` bytes from `offset` on, or as many as there are.
    pub fn read(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        let count = self.len.saturating_sub(offset).min(count as u64);
        let mut bytes = Vec::with_capacity(count as usize + 1);
        let from = SeekFrom::Start(self.start + offset.min(self.len));
        let unchanged = match &self.place {
            Place::File(seen) => {
                let mut file = File::open(&seen.0)?;
                file.seek(from)?;
                (&file).take(count).read_to_end(&mut bytes)?;
                let now = file.metadata()?;
                now.len() == seen.1.len() && now.modified().ok() == seen.1.modified().ok()
            }
            Place::Spool(spool) => {
                spool.at(from, |file| file.take(count).read_to_end(&mut bytes))?;
                true
            }
        };
        if !unchanged || bytes.len() as u64 != count {
            return Err(io::Error::other("it changed while it was being read: try again once it is written"));
        }
        Ok(bytes)
    }

    /// A reader that begins at `position` and fetches `buffer` bytes at a time.
    pub fn reader(&self, position: u64, buffer: usize) -> BufReader<Cursor> {
        BufReader::with_capacity(buffer, Cursor { bytes: self.clone(), position })
    }
}

/// A position in stored bytes.
pub struct Cursor {
    bytes: Stored,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let bytes = self.bytes.read(self.position, out.len())?;
        out[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.bytes.len.checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.position)
    }
}

/// Where bytes go that no file holds as they are needed: memory at first, and then a temporary file.
#[derive(Clone)]
pub struct Spool(Arc<Mutex<SpooledTempFile>>);

impl Spool {
    pub fn new(memory: usize) -> Self {
        Self(Arc::new(Mutex::new(SpooledTempFile::new(memory))))
    }

    /// Begins a new stretch. The last one must be complete.
    pub fn begin(&self) -> io::Result<Appender> {
        let start = self.at(SeekFrom::End(0), Seek::stream_position)?;
        Ok(Appender { spool: self.clone(), start, len: 0 })
    }

    fn at<T>(&self, position: SeekFrom, act: impl FnOnce(&mut SpooledTempFile) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(position).and_then(|_| act(&mut file)).map_err(|error| {
            let advice = "point TMPDIR at a folder with room for the unpacked table";
            io::Error::new(error.kind(), format!("a temporary copy failed ({error}): {advice}"))
        })
    }
}

/// A stretch of a spool that is being written.
pub struct Appender {
    spool: Spool,
    start: u64,
    pub len: u64,
}

impl Appender {
    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.len += bytes.len() as u64;
        self.spool.at(SeekFrom::End(0), |file| file.write_all(bytes))
    }

    pub fn finish(self) -> Stored {
        Stored { place: Place::Spool(self.spool), start: self.start, len: self.len }
    }
}
