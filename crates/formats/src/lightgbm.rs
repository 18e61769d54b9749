//! The constants of LightGBM's text format, which is both read and written.

/// The bits of a split's `decision_type`.
pub const CATEGORICAL: u8 = 1;
pub const DEFAULT_LEFT: u8 = 2;
pub const ZERO_IS_MISSING: u8 = 4;
pub const NAN_IS_MISSING: u8 = 8;

/// LightGBM reads values up to this size as zero.
pub const TINY: f64 = 1e-35_f32 as f64;
