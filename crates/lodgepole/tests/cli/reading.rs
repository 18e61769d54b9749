use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use parquet::arrow::ArrowWriter;

use crate::sandbox::{Sandbox, table};

/// A table whose dates could be day first or month first, written by `line` from a day, a month and a number.
fn dated(header: &str, line: impl Fn(usize, usize, usize) -> String) -> String {
    table(header, |row| line(1 + row % 12, 1 + row / 20, row % 7))
}

#[test]
fn each_flag_gives_the_model_and_predictions_of_the_plain_file() {
    let sandbox = Sandbox::new();
    let blank = |n: usize, missing: &str| if n == 0 { missing.into() } else { format!("{n}.125") };
    let plain = dated("x0,x1,x2", |d, m, n| format!("2024-{m:02}-{d:02},{},{}.5", blank(n, ""), d + n));
    let slashed = |first: fn(usize, usize) -> [usize; 2]| {
        dated("x0,x1,x2", |d, m, n| {
            let [a, b] = first(d, m);
            format!("{a:02}/{b:02}/2024,{},{}.5", blank(n, ""), d + n)
        })
    };
    sandbox.write("t.csv", &plain);
    let model = sandbox.train("t.csv --target x2 --n-estimators 5");
    let predictions = sandbox.ok("predict m.lpm t.csv").stdout;
    for (flags, content) in [
        ("--header", plain.clone()),
        ("--no-header", plain.split_once('\n').unwrap().1.into()),
        ("--delimiter ~", plain.replace(',', "~")),
        ("--delimiter tab", plain.replace(',', "\t")),
        ("--delimiter ; --decimal ,", plain.replace(',', ";").replace('.', ",")),
        ("--missing -999 --missing gone", plain.replacen(",,", ",gone,", 5).replace(",,", ",-999,")),
        ("--day-first", slashed(|d, m| [d, m])),
        ("--month-first", slashed(|d, m| [m, d])),
    ] {
        sandbox.write("t.csv", content);
        assert_eq!(sandbox.train(&format!("t.csv --target x2 --n-estimators 5 {flags}")), model, "{flags}");
        assert_eq!(sandbox.ok(&format!("predict m.lpm t.csv {flags}")).stdout, predictions, "{flags}");
    }
    sandbox.fails("train t.csv --target x2 -o m.lpm", 1, &["t.csv", "--day-first"]);
}

#[test]
fn another_encoding_must_be_named() {
    let sandbox = Sandbox::new();
    let text = table("x,y", |row| ["0,café", "1,thé"][row % 2].into());
    sandbox.write("t.csv", text.chars().map(|letter| letter as u8).collect::<Vec<_>>());
    sandbox.fails("train t.csv --target y -o m.lpm", 1, &["t.csv", "--encoding"]);
    let model = sandbox.train("t.csv --target y --encoding windows-1252 --n-estimators 2");
    assert_eq!(model.classes().unwrap().names(), ["café", "thé"]);
}

#[test]
fn parquet_and_standard_input_give_the_model_of_the_csv_file() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table("x,y", |row| format!("{},{}", row % 9, (row % 9) as f64 * 0.25)));
    let model = sandbox.train("t.csv --target y --n-estimators 3");

    let scaled = |by| Arc::new(Float64Array::from_iter_values((0..240).map(|row| f64::from(row % 9) * by))) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("x", scaled(1.0)), ("y", scaled(0.25))]).unwrap();
    let mut writer =
        ArrowWriter::try_new(File::create(sandbox.path("t.parquet")).unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    assert_eq!(sandbox.train("t.parquet --target y --n-estimators 3"), model);

    let mut piped = sandbox.command("train - --target y --n-estimators 3 -o piped.lpm");
    assert!(piped.stdin(File::open(sandbox.path("t.csv")).unwrap()).output().unwrap().status.success());
    assert_eq!(sandbox.model("piped.lpm"), model);
}
