//! The learner, through its public interface.

mod accuracy;
mod one_model;
mod reference;
mod review;
mod rules;
mod storage;
mod tables;
