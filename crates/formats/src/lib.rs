//! Models from XGBoost and LightGBM, and models for other runtimes.

mod import;
mod lightgbm;

pub use import::{from_bytes, load};
