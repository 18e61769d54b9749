//! Runs the real `lodgepole` binary on temporary files.

mod contributions;
mod eval;
mod files;
mod inspect;
mod pack;
mod plan;
mod predict;
mod reading;
mod report;
mod sandbox;
mod train;
mod usage;
