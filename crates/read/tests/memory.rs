//! The heap stays small while a large file is scanned or an outsize one is refused.
//!
//! The allocator counts for the whole process, so this file has one test.

mod common;

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use common::*;
use lodgepole_read::{Batches, ReadError, ReadOptions, limits, read};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const MIB: usize = 1 << 20;
const ROWS: usize = 1 << 19;

/// What `work` gives for a file of these bytes, and the most that it added to the heap.
fn measured<T>(bytes: Vec<u8>, work: impl FnOnce(&std::path::Path) -> T) -> (T, usize) {
    let folder = folder([("file", bytes)]);
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    (work(&folder.path().join("file")), HEAP.peak_usage().saturating_sub(before))
}

fn one_row_group() -> Vec<u8> {
    let column = || Arc::new(Float64Array::from_iter_values((0..ROWS).map(|row| row as f64))) as ArrayRef;
    let batch = RecordBatch::try_from_iter(["a", "b", "c", "d"].map(|name| (name, column()))).unwrap();
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn scans_are_bounded() {
    let lines = |line: fn(usize) -> String| (0..ROWS).map(line).collect::<String>();
    let text = ("id,x,y\n".to_owned() + &lines(|row| format!("customer-{row},{row}.5,1\n"))).into_bytes();
    let sparse = lines(|row| format!("1 {}:{row} 99:0.123456\n", row % 50)).into_bytes();
    for bytes in [zstd::encode_all(&*text, 1).unwrap(), text, sparse, one_row_group()] {
        let ((rows, whole), peak) = measured(bytes, |path| {
            let options = with(|options| (options.batch_bytes, options.threads) = (Some(MIB), Some(2)));
            let (batches, mut rows) = (Batches::open(path, &options).unwrap(), 0);
            let mut count = |_, batch: lodgepole_model::Table| {
                rows += batch.rows();
                Ok::<_, ReadError>(())
            };
            batches.scan(0..u64::MAX, &mut count).unwrap();
            (rows, batches.decoded_bytes() as usize)
        });
        assert!(rows == ROWS && whole >= 12 * MIB && peak < 4 * MIB, "{rows} rows of {whole} bytes took {peak}");
    }
}

fn refusals_are_bounded() {
    let long_cell = format!("a,b\n1,x\n2,{}\n", "y".repeat(limits::CELL_BYTES + 1));
    let bomb = zstd::encode_all(&*vec![b'\n'; 16 * MIB], 1).unwrap().repeat(1000);
    for (bytes, parts, most) in [
        ("1,".repeat(4 * limits::COLUMNS).into(), &["more than 250000 columns"][..], 8 * MIB),
        (vec![b'x'; limits::LINE_BYTES + 1], &["line 1 ", "64 MiB"], 2 * limits::LINE_BYTES),
        (long_cell.into(), &["line 3", "1 MiB", "--exclude"], 32 * MIB),
        ("1 1:1 999999999:1\n".into(), &["line 1", "limit"], MIB),
        (bomb, &["expands past"], 256 * MIB),
    ] {
        let (error, peak) = measured(bytes, |path| read(path, &ReadOptions::default()).err().unwrap().to_string());
        assert!(peak < most, "{error} took {peak}");
        assert_says(Err(error), parts);
    }
}

#[test]
fn memory_is_bounded() {
    scans_are_bounded();
    refusals_are_bounded();
}
