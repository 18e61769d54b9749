//! Inner loops, and the threads that run them.
//!
//! Every kernel gives the same bits on every [`Backend`]: none uses a fused multiply-add, an approximate
//! reciprocal or the platform's maths library. Kernels know nothing of trees, tables or parameters.
#![allow(unsafe_code, reason = "this crate wraps the project's unchecked code in safe interfaces")]

mod backend;
pub mod math;
mod team;

pub use backend::{Backend, BackendError};
pub use team::{Interrupt, Interrupted, Team};
