//! The model crate, tested through its public interface.

mod allocations;
mod bind;
mod derived;
mod file;
mod predict;
mod random;
mod row;
mod sample;
mod sparse;
