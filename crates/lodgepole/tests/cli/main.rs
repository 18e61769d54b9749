//! Runs the real `lodgepole` binary on temporary files.

mod eval;
mod explain;
mod files;
mod inspect;
mod pack;
mod predict;
mod reading;
mod report;
mod sandbox;
mod train;
mod usage;
