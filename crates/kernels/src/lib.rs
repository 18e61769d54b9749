//! Inner loops, and the threads that run them.
//!
//! Every kernel gives the same bits on every [`Backend`]: none uses a fused multiply-add, an approximate
//! reciprocal or the platform's maths library. Kernels know nothing of trees, tables or parameters.
#![allow(unsafe_code, reason = "this crate wraps the project's unchecked code in safe interfaces")]

mod backend;
mod codes;
mod exceptions;
mod histogram;
mod limits;
pub mod math;
mod memory;
mod packing;
mod partition;
pub mod predict;
mod quantize;
mod random;
mod scan;
mod search;
mod strip;
mod team;

pub use backend::{Backend, BackendError};
pub use codes::{Addends, Code, CodeRows, Run};
pub use exceptions::{ExceptionRows, Exceptions, RUN};
pub use histogram::{Histogram, Lane};
pub use limits::Limits;
pub use memory::{Buffer, warm};
pub use packing::{Bound, GradientSum, Packing};
pub use partition::{partition, partition_bytes};
pub use quantize::{Derivatives, Magnitudes, Quantizer, fine_sums};
pub use random::Draw;
pub use scan::{SCAN_LANES, Scan, Wanted};
pub use search::EdgeSearch;
pub use strip::Strip;
pub use team::{Interrupt, Interrupted, Team};
