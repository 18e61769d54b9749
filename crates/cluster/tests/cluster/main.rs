//! Workers as threads, over memory with faults and over real sockets. `crates/lodgepole/tests` has real processes.

mod checkpoints;
mod damage;
mod faults;
mod files;
mod held;
mod recovery;
mod rig;
mod same_model;
mod simulation;
mod strangers;
#[allow(dead_code, reason = "the learner's tests use the rest")]
#[path = "../../../train/tests/learner/tables.rs"]
mod tables;
mod traffic;
