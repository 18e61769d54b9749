//! Models from XGBoost and LightGBM, and models for other runtimes.

mod export;
mod features;
mod import;
mod lightgbm;

pub use export::{ExportError, Format, export, export_to};
pub use features::{feature_names, transform};
pub use import::{from_bytes, load};
