//! Batches give what the whole table gives, in every format and however the file is cut.

mod common;

use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, DictionaryArray, Float32Array, Int64Array, RecordBatch, StringArray};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use common::*;
use lodgepole_read::{Batches, ReadError, ReadOptions, Within, read, read_within};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const ROWS: usize = 1000;

fn batch() -> RecordBatch {
    let rows = || (0..ROWS as i64).map(|row| Some(row).filter(|row| row % 7 != 3));
    let kind: DictionaryArray<Int8Type> = rows().map(|row| Some(["u", "v"][row? as usize % 2])).collect();
    let columns: [(_, ArrayRef); 4] = [
        ("id", Arc::new(rows().map(|row| Some(row? + (1 << 60))).collect::<Int64Array>())),
        ("x", Arc::new(rows().map(|row| Some(row? as f32 / 4.0)).collect::<Float32Array>())),
        ("word", Arc::new(rows().map(|row| Some(format!("w{}", row? / 30))).collect::<StringArray>())),
        ("kind", Arc::new(kind)),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Files of four columns and [`ROWS`] rows.
fn files() -> Vec<Vec<u8>> {
    let (batch, mut files) = (batch(), Vec::new());
    for group in [ROWS, 130] {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group));
        let properties = properties.set_data_page_row_count_limit(50).set_write_batch_size(50).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        files.push(writer.into_inner().unwrap());
    }
    let mut file = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    let mut stream = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    for part in [0..0, 0..400, 400..400, 400..401, 401..ROWS].map(|rows| batch.slice(rows.start, rows.len())) {
        file.write(&part).unwrap();
        stream.write(&part).unwrap();
    }
    let lines = |line: fn(usize) -> String| (0..ROWS).map(line).collect::<String>();
    let text = lines(|row| format!("{};{row},5;\"w\n{}\";5\" pipe\n", row + (1 << 60), row / 30));
    let sparse = lines(|row| format!("{} qid:{} {}:{row}\n", row % 3, row / 9 + (1 << 60), 1 + row % 2));
    let text = format!("id;x;word;kind\n{text}").into_bytes();
    files.extend([file.into_inner().unwrap(), stream.into_inner().unwrap(), zstd::encode_all(&*text, 1).unwrap()]);
    files.extend([text, sparse.into_bytes()]);
    files
}

#[test]
fn any_rows_and_columns_of_any_format() {
    for (bytes, threads) in files().into_iter().zip([1, 2, 3].into_iter().cycle()) {
        let folder = folder([("file", bytes)]);
        let path = folder.path().join("file");
        let whole = read(&path, &ReadOptions::default()).unwrap();
        assert_eq!((whole.rows(), whole.columns().len()), (ROWS, 4));
        let options = with(|options| (options.batch_bytes, options.threads) = (Some(1 << 12), Some(threads)));
        let batches = Batches::open(&path, &options).unwrap();
        assert!((8_000..64_000).contains(&batches.decoded_bytes()));
        assert!(assert_scans_like(&batches, &whole, 0..1000, &[0, 1, 2, 3]) <= 100);
        for rows in [0..1, 129..131, 130..260, 333..777, 400..401, 999..2000, 500..500, 1000..1001] {
            assert_scans_like(&batches, &whole, rows.clone(), &[3, 0, 2]);
            assert_scans_like(&batches, &whole, rows, &[1]);
        }
    }
}

#[test]
fn a_table_is_whole_if_there_is_room() {
    for bytes in files() {
        let (folder, options) = (folder([("file", bytes)]), ReadOptions::default());
        let path = folder.path().join("file");
        let (whole, needed) = (read(&path, &options).unwrap(), Batches::open(&path, &options).unwrap().decoded_bytes());
        for room in [0, needed - 1, needed, u64::MAX] {
            match read_within(&path, &options, room).unwrap() {
                Within::Whole(table) => assert!(room >= needed && show_table(&table) == show_table(&whole)),
                Within::Batches(batches) => {
                    assert!(room < needed && assert_scans_like(&batches, &whole, 0..999, &[1]) > 0)
                }
            }
        }
    }
}

#[test]
fn rows_that_lack_a_needed_cell_are_left_out() {
    let has_label = |row: &u32| row % 7 > 1 && !(100..200).contains(row) && *row < 290;
    let line = |row| format!("{row},{}\n", if has_label(&row) { "yes" } else { "" });
    let folder = folder([("file", "x,Y\n".to_owned() + &(0..300).map(line).collect::<String>())]);
    let options = with(|options| (options.drop_missing, options.batch_bytes) = (vec!["y".into()], Some(1 << 10)));
    let whole = read(&folder.path().join("file"), &options).unwrap();
    assert_eq!(whole.columns()[0].to_vec(), (0..300).filter(has_label).map(f64::from).collect::<Vec<_>>());
    let batches = Batches::open(&folder.path().join("file"), &options).unwrap();
    for rows in [0..999, 0..1, 5..10, 69..71, 70..70, 100..135] {
        assert_scans_like(&batches, &whole, rows, &[0]);
    }
}

#[test]
fn the_last_row_decides_as_much_as_the_first() {
    let late = |early: &str, last: &str| {
        let file = format!("a;b\n{}{last};1\n", format!("{early};1\n").repeat(300));
        let shown = outcome_of(&file, &ReadOptions::default());
        assert_eq!(shown.is_ok(), outcome_of(&file, &with(|options| options.batch_bytes = Some(999))).is_ok());
        shown
    };
    for (early, last, start) in [
        ("1.234", "0,5", "a=1234 "),
        ("1.234", "0.5", "a=1.234 "),
        ("01/02/1970", "01/13/1970", "a@=86400 "),
        ("01/02/1970", "13/01/1970", "a@=2678400 "),
        ("10115", "01067", "a='10115' "),
        ("NA", "FR", "a='NA' "),
        ("", "true", "a:Boolean=_ "),
        ("1970-01-01 01:00+01:00", "1970-01-01 00:00Z", "a@UTC=0 "),
    ] {
        assert!(late(early, last).unwrap().starts_with(start), "{early} {last}");
    }
    assert_says(late("7", "seven"), &["line 302", "seven"]);
    assert_says(late("1970-01-01 00:00Z", "1970-01-01 00:00"), &["line 302"]);
    let unnamed = format!("a,\n{}2,5\n", "1,\n".repeat(300));
    assert!(outcome_of(unnamed, &ReadOptions::default()).unwrap().ends_with("_ 5"));
}

#[test]
fn a_scan_stops_at_the_visitor_s_error_or_a_changed_file() {
    let folder = folder([("file", "a,b\n".to_owned() + &"1,2\n".repeat(999))]);
    let path = folder.path().join("file");
    let batches = Batches::open(&path, &with(|options| options.batch_bytes = Some(1 << 10))).unwrap();
    let mut visits = 0;
    let stopped = batches.scan(0..999, &mut |_, _| {
        visits += 1;
        Err::<(), Box<dyn std::error::Error>>("enough".into())
    });
    assert_eq!((stopped.unwrap_err().to_string(), visits), ("enough".into(), 1));
    let scan = |columns| batches.scan_columns(0..999, columns, &mut |_, _| Ok::<_, ReadError>(())).unwrap_err();
    assert!(scan(&[2]).to_string().contains("position 2"));
    std::fs::write(&path, "a,b\n".to_owned() + &"3,4\n".repeat(1000)).unwrap();
    assert!(scan(&[0]).to_string().contains("changed"));
}

#[test]
fn damaged_arrow_is_an_error_and_not_a_panic() {
    let mut writer = FileWriter::try_new(Vec::new(), &batch().schema()).unwrap();
    writer.write(&batch().slice(0, 3)).unwrap();
    let (whole, options) = (writer.into_inner().unwrap(), with(|options| options.threads = Some(1)));
    refuses(&whole[..whole.len() - 3], &options, &["Arrow IPC", "damaged"]);
    for at in 8..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        assert!(read_bytes(bytes, &options).map_or(true, |table| table.rows() <= 3), "byte {at}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// The `csv` crate's writer is the truth, and a bare quote inside a cell misleads the cutting.
    #[test]
    fn words_come_back_however_they_are_quoted_and_cut(
        cells in prop::collection::vec("[p-r]([p-r,;\" é]{0,6}|[p\n\"]{0,40})[p-r]", 1..60),
        bare: bool,
        crlf: bool,
    ) {
        let end = if crlf { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
        let mut writer = csv::WriterBuilder::new().terminator(end).from_writer(Vec::new());
        writer.write_record(["a", "b"]).unwrap();
        cells.iter().for_each(|cell| writer.write_record([cell, "x~"]).unwrap());
        let mark = if bare { "\"" } else { "y" };
        let file = String::from_utf8(writer.into_inner().unwrap()).unwrap().replace('~', mark);
        let options = with(|options| (options.delimiter, options.header, options.threads) = (Some(b','), Some(true), Some(1)));
        let expected = format!("a='{}' | b={}", cells.join("' '"), vec![format!("'x{mark}'"); cells.len()].join(" "));
        prop_assert_eq!(outcome_of(file, &options), Ok(expected));
    }
}
