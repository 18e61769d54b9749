//! Workers as real processes on real sockets.

mod command;
mod every_job;
#[allow(dead_code, reason = "the command line's tests use the rest")]
#[path = "../cli/sandbox.rs"]
mod sandbox;
#[allow(dead_code, reason = "the learner's tests use the rest")]
#[path = "../../../train/tests/learner/tables.rs"]
mod tables;
