//! The model crate, tested through its public interface.

mod bind;
mod derived;
mod file;
mod predict;
mod random;
mod sample;
mod sparse;
