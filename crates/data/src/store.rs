//! Where binned cells are kept: in memory while a budget lasts, and then on disk.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use lodgepole_kernels::Buffer;

use crate::{Codes, Halt};

/// A budget of memory that all of a job's tables share. Where cells are kept affects speed alone.
pub struct Store {
    budget: u64,
    in_memory: AtomicU64,
    on_disk: AtomicU64,
}

impl Store {
    /// A store that may keep this many bytes in memory.
    pub fn new(budget: u64) -> Self {
        Self { budget, in_memory: 0.into(), on_disk: 0.into() }
    }

    /// The bytes that are kept in memory, and those on disk.
    pub fn bytes(&self) -> [u64; 2] {
        [self.in_memory.load(Relaxed), self.on_disk.load(Relaxed)]
    }

    /// Whether this many more bytes would be kept in memory.
    pub(crate) fn has_room(&self, bytes: usize) -> bool {
        self.in_memory.load(Relaxed) + bytes as u64 <= self.budget
    }

    /// A store for cells that will soon be dropped, with half of the room that this one has left.
    pub(crate) fn scratch(&self) -> Self {
        Self::new(self.budget.saturating_sub(self.in_memory.load(Relaxed)) / 2)
    }

    /// Counts some bytes against the budget, or else calls `spill` to move them to disk.
    pub(crate) fn keep(&self, bytes: usize, spill: impl FnOnce() -> std::io::Result<()>) -> Result<(), Halt> {
        let fits = self.has_room(bytes);
        if fits { &self.in_memory } else { &self.on_disk }.fetch_add(bytes as u64, Relaxed);
        if fits { Ok(()) } else { spill().map_err(Halt::Spill) }
    }

    /// [`Store::keep`] for a column.
    pub(crate) fn keep_column(&self, mut codes: Codes) -> Result<Codes, Halt> {
        self.keep(codes.bytes(), || {
            for bytes in [&mut codes.places, &mut codes.values] {
                let mut buffer = Buffer::<u8>::zeroed(bytes.len());
                buffer.copy_from_slice(bytes);
                buffer.spill()?;
                *bytes = Bytes::from_owner(buffer);
            }
            Ok(())
        })?;
        Ok(codes)
    }
}
