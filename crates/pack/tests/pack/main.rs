//! Packed files against the tables that they were made from.

mod cells;
mod damage;
mod tables;
mod training;
