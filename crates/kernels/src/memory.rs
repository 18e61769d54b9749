//! Large arrays, in memory or on disk.

use std::io::{self, Write};
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use memmap2::MmapMut;

/// From this size an array has pages of its own, which go back to the system as soon as it is dropped.
const LEAST_MAPPED: usize = 32 << 10;

/// A zeroed array that asks for huge pages if it is large, since rows are fetched from all over it.
pub struct Buffer<T>(Storage<T>);

enum Storage<T> {
    Heap(Vec<T>),
    Mapped(MmapMut),
}

impl<T: Pod> Buffer<T> {
    /// An array of `len` zeros.
    pub fn zeroed(len: usize) -> Self {
        let bytes = len * size_of::<T>();
        if bytes >= LEAST_MAPPED
            && let Ok(map) = MmapMut::map_anon(bytes)
        {
            // This is only advice, and the memory serves without it.
            #[cfg(target_os = "linux")]
            if bytes >= 2 << 20 {
                let _ = map.advise(memmap2::Advice::HugePage);
            }
            return Self(Storage::Mapped(map));
        }
        Self(Storage::Heap(vec![T::zeroed(); len]))
    }

    /// Moves the values to an unnamed temporary file, whose pages the system keeps in memory only while it has room.
    /// They are written and not stored through the map, so that a full disk is an error and not a signal.
    pub fn spill(&mut self) -> io::Result<()> {
        if size_of_val(&self[..]) >= LEAST_MAPPED {
            let mut file = tempfile::tempfile()?;
            file.write_all(bytemuck::cast_slice(self))?;
            // SAFETY: the file has no name and its one handle is closed here, so only this map can change it.
            self.0 = Storage::Mapped(unsafe { MmapMut::map_mut(&file) }?);
        }
        Ok(())
    }

    /// Room for `len` values, whatever they now are.
    pub fn at_least(&mut self, len: usize) -> &mut [T] {
        if self.len() < len {
            *self = Self::zeroed(len);
        }
        &mut self[..len]
    }
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self(Storage::Heap(Vec::new()))
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.0 {
            Storage::Heap(values) => values,
            Storage::Mapped(bytes) => bytemuck::cast_slice_mut(bytes),
        }
    }
}

impl<T: Pod> AsRef<[u8]> for Buffer<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }
}

/// Asks for the item that a list of rows will need a little after its `at`th, where each row has `stride` items.
#[inline(always)]
pub(crate) fn fetch_ahead<T>(items: &[T], stride: usize, rows: &[u16], at: usize) {
    let row = rows.get(at + crate::codes::AHEAD).map_or(0, |&row| usize::from(row));
    prefetch(items.as_ptr().wrapping_add(row * stride));
}

/// Brings a block's items into the cache in order, which is several times faster than missing each line at random.
#[inline]
pub fn warm<T: Pod>(items: &[T]) {
    let bytes: &[u8] = bytemuck::cast_slice(items);
    std::hint::black_box(bytes.iter().step_by(64).fold(0, |all, byte| all | byte));
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    prefetch_to::<3, T>(address);
}

/// The same, for a line that is not needed for a while and should stay out of the nearest cache.
#[inline(always)]
pub(crate) fn prefetch_far<T>(address: *const T) {
    prefetch_to::<2, T>(address);
}

#[inline(always)]
fn prefetch_to<const LOCALITY: i32, T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<LOCALITY>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
