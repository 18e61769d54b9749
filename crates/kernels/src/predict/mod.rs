//! Sorting a tile of rows into at most 256 states, a vector of rows at a time, and adding a number for each state.
//!
//! Every row starts in state 0. A test moves the rows that are in one state and pass it to another, so a
//! sequence of tests needs no branch, no stack and no memory but the bytes that it compares.

mod moves;
mod ranks;
mod sets;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use moves::{Move, add_values, apply_moves};
pub use ranks::{PLANE_THRESHOLDS, Ranks, Thresholds};
pub use sets::{CodeSet, Codes};

/// The rows in a tile: eight of the widest vectors, enough to hide the latency from one test to the next.
pub const TILE: usize = 512;

/// The number of states that a byte can tell apart.
pub const STATES: usize = 256;

/// A value for each row of a tile, starting on a cache line.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Lanes<T>(pub [T; TILE]);

impl<T: Copy + Default> Default for Lanes<T> {
    fn default() -> Self {
        Self([T::default(); TILE])
    }
}
