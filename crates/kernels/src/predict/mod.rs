//! Sorting a tile of rows into at most 256 states, all rows at once, and adding a number for each state.
//!
//! A set of rows is a [`Mask`] with a bit for each, which fits one vector. Every row starts in state 0. A test moves
//! the rows that are in one state and pass it to a new one, so a split costs a few logical operations for the whole
//! tile, with no branch and no stack.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod mask;
mod ranks;
mod sets;
mod states;
mod tiers;
mod transpose;
mod values;

pub use mask::Mask;
pub use ranks::{Number, Ranks, Test, Thresholds};
pub use sets::{CodeSet, Codes};
pub use states::{Move, States, place};
pub use transpose::{BAND, prefetch_band, transpose};
pub use values::StateValues;

/// The rows in a tile: the bits of the widest vector.
pub const TILE: usize = 512;

/// The number of states that a byte can tell apart.
pub const STATES: usize = 256;

/// The bytes of table that one AVX-512 permutation chooses among.
const PAGE_BYTES: usize = 128;

/// A value for each row of a tile, starting on a cache line.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Lanes<T>(pub [T; TILE]);

impl<T: Copy + Default> Default for Lanes<T> {
    fn default() -> Self {
        Self([T::default(); TILE])
    }
}
