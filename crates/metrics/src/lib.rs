//! Figures that depend on many rows at once: metrics, quantiles, and the gradients of a ranking.
//!
//! Each has the same bits whatever the back end, the number of threads, or the way that rows are divided among
//! the participants of a group, so that all of them take one decision to stop and build one model.

mod curves;
mod lambdarank;
mod metric;
mod names;
mod pointwise;
mod ranking;
mod scored;
mod select;

pub use lambdarank::LambdaRank;
pub use metric::Metric;
pub use names::Problem;
pub use scored::{Scored, confusion};
pub use select::{Sample, order_statistics, quantiles};
