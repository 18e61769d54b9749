use std::fs::File;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use parquet::arrow::ArrowWriter;

use crate::sandbox::{Sandbox, assert_has, table};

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

#[test]
fn libsvm_ranks_as_the_csv_file_does() {
    let sandbox = Sandbox::new();
    let cells = |row: usize| (row % 3, row / 8, row % 5, row * 7 % 3 + row % 2);
    sandbox.write("t.csv", table("label,qid,f1,f2", |row| format!("{:?}", cells(row)).replace(['(', ')'], "")));
    let line = |(label, query, one, two)| format!("{label} qid:{query} 1:{one} 2:{two}").replace(" 1:0", "");
    sandbox.write("t.svm", table("# ranks", |row| line(cells(row))));
    let model = sandbox.train("t.csv --target label --query qid --n-estimators 3");
    assert_eq!(sandbox.train("t.svm --target label --query qid --n-estimators 3"), model);
    sandbox.write("short.svm", "1:4\n");
    sandbox.write("short.csv", "f1,f2\n4,0\n");
    assert_eq!(sandbox.csv("predict m.lpm short.svm"), sandbox.csv("predict m.lpm short.csv"));
}

#[test]
fn an_output_replaces_no_file_of_a_pattern() {
    let sandbox = Sandbox::new();
    sandbox.fails("train n*.csv --target y -o n.csv", 1, &["n.csv", "this is an input"]);
}

#[test]
fn odd_columns_get_notes_and_rows_with_no_label_need_a_flag() {
    let sandbox = Sandbox::new();
    let line = |row: usize, label: &str| format!("{row},1,{},{},{label}", row % 7, row % 2);
    let label = |row: usize| ["no", "yes"][row % 2];
    sandbox.write("t.csv", table("id,one,x,paid,y", |row| line(row, label(row))));
    let said = sandbox.ok("train t.csv --target y --n-estimators 3 -o clean.lpm").stderr;
    assert_has(&said, &["\"id\" looks like an id", "\"one\" is the same", "\"paid\" gives the target away"]);
    assert!(!said.contains("\"x\""));

    sandbox.write("t.csv", [sandbox.bytes("t.csv"), (line(240, "") + "\n" + &line(241, "")).into()].concat());
    sandbox.fails("train t.csv --target y -o m.lpm", 1, &["t.csv", "row 240 and 1 more", "--drop-missing-target"]);
    assert_eq!(sandbox.train("t.csv --target y --n-estimators 3 --drop-missing-target"), sandbox.model("clean.lpm"));
}

#[test]
fn only_the_last_extension_marks_libsvm() {
    let sandbox = Sandbox::new();
    sandbox.write("results.svm.csv", sandbox.bytes("n.csv"));
    let job = "--target y --n-estimators 2";
    assert!(sandbox.train(&format!("results.svm.csv {job}")) == sandbox.train(&format!("n.csv {job}")));
}
