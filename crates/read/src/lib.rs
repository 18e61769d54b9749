//! The one place where Arrow data and files become a [`Table`].
//!
//! Equal values give equal cells whatever holds them, because model files are compared byte for byte. Where a
//! file can be read in two ways, the reader stops and names the flag that settles it.
//!
//! `input` finds the files and undoes their compression and encoding. `text`, `libsvm` and `columnar` each make a
//! `Source` of them, which [`read`] takes whole and [`Batches`] takes a batch at a time.

mod arrow;
mod batches;
mod cells;
mod columnar;
mod error;
mod expected;
mod gaps;
mod input;
mod levels;
mod libsvm;
pub mod limits;
mod options;
mod pieces;
mod source;
mod text;

use std::path::Path;

use lodgepole_model::Table;

pub use arrow::{column_from_arrow, table_from_arrow};
pub use batches::{Batches, Within};
pub use error::{ReadError, expects_panic};
pub use expected::{expecting, expecting_like};
pub use input::{files_of, is_standard_stream, name as input_name};
pub use libsvm::side_files;
pub use options::{ReadOptions, folded, matches, matching};
pub use text::{Accord, Testimony};

/// Reads delimited text, LibSVM, Parquet, Arrow IPC or xlsx, told apart by content and perhaps compressed.
///
/// A folder or a pattern gives its files as one table. The path `-` is standard input.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Table<'static>, ReadError> {
    batches::whole(path, options)
}

/// Reads a table whole if it takes at most about `room` bytes, and otherwise opens it as [`Batches`].
///
/// Either way its files are unpacked once, so the path may be a pipe.
pub fn read_within(path: &Path, options: &ReadOptions, room: u64) -> Result<Within, ReadError> {
    batches::within(path, options, room)
}

/// One rounding for every unit and spelling, so that an instant or a duration has one value.
pub fn seconds(whole: i64, nanoseconds: u32) -> f64 {
    whole as f64 + f64::from(nanoseconds) / 1e9
}
