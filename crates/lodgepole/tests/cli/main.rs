//! Runs the real `lodgepole` binary on temporary files.

mod eval;
mod files;
mod inspect;
mod pack;
mod predict;
mod reading;
mod sandbox;
mod train;
mod usage;
