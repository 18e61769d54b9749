//! Compressed files, workbooks, folders and patterns.

mod common;

use std::io::{Cursor, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, LargeStringArray, NullArray, RecordBatch, StringArray};
use common::*;
use lodgepole_model::InputKind;
use lodgepole_read::ReadOptions;
use parquet::arrow::ArrowWriter;
use zip::write::SimpleFileOptions;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(text.as_bytes()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn parquet<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, cells)| (name, cells, true))).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn numbers(cells: &[i64]) -> ArrayRef {
    Arc::new(Int64Array::from(cells.to_vec()))
}

/// A workbook whose sheets have these rows. Style 1 is a date and style 2 a time of day.
fn workbook(sheets: [&str; 2]) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id, kind, target| format!(r#"<Relationship Id="{id}" Type="{RELATION}/{kind}" Target="{target}"/>"#);
    let links = link("r1", "worksheet", "worksheets/1.xml") + &link("r2", "worksheet", "worksheets/2.xml");
    let names = r#"<sheet name="One" sheetId="1" r:id="r1"/><sheet name="Two" sheetId="2" r:id="r2"/>"#;
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="21"/></cellXfs></styleSheet>"#;
    let [one, two] = sheets.map(|rows| format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    zip(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &format!("<Relationships>{}</Relationships>", link("r", "officeDocument", "xl/workbook.xml"))),
        ("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>")),
        ("xl/workbook.xml", &format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{names}</sheets></workbook>"#)),
        ("xl/styles.xml", styles),
        ("xl/worksheets/1.xml", &one),
        ("xl/worksheets/2.xml", &two),
    ])
}

/// A row from column B on. A cell is a word, or attributes and a value on either side of `>`.
fn row(number: usize, cells: &[&str]) -> String {
    let cell = |(cell, column): (&&str, char)| match cell.split_once('>') {
        Some((attributes, value)) => format!(r#"<c r="{column}{number}" {attributes}><v>{value}</v></c>"#),
        None => format!(r#"<c r="{column}{number}" t="inlineStr"><is><t>{cell}</t></is></c>"#),
    };
    format!(r#"<row r="{number}">{}</row>"#, cells.iter().zip('B'..).map(cell).collect::<String>())
}

#[test]
fn compressed_files_read_like_plain_ones() {
    let (text, plain) = ("a,b\n1,x\n2,y\n", ReadOptions::default());
    let (start, end) = text.as_bytes().split_at(6);
    let frames = [zstd::encode_all(start, 1).unwrap(), zstd::encode_all(end, 1).unwrap()].concat();
    for whole in [[gzip(start), gzip(end)].concat(), frames, zip(&[("a.csv", text), ("__MACOSX/a", "")])] {
        reads(&whole, &plain, "a=1 2 | b='x' 'y'");
        refuses(&whole[..whole.len() - 5], &plain, &["damaged or cut short"]);
    }
    reads(gzip(b"1 2:5\n"), &plain, "label=1 | f1=0 | f2=5");
    reads(gzip(&parquet([("a", numbers(&[4]))])), &plain, "a=4");
    refuses(zip(&[("a.csv", text), ("b.csv", text)]), &plain, &["several files"]);
}

#[test]
fn other_formats_are_named() {
    let plain = ReadOptions::default();
    refuses(b"\xfd7zXZ\0", &plain, &["xz", "decompress"]);
    refuses("{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}\n", &plain, &["JSON", "CSV or Parquet"]);
    refuses("[{\"a\":1,\"b\":2}]", &plain, &["JSON"]);
    let mut tar = vec![0; 1024];
    tar[..5].copy_from_slice(b"a.csv");
    tar[257..262].copy_from_slice(b"ustar");
    refuses(gzip(&tar), &plain, &["tar archive"]);
    let unmarked: Vec<u8> = "a,b\n1,x\n2,y\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    refuses(&unmarked, &plain, &["--encoding", "utf-16le"]);
    reads(&unmarked, &with(|options| options.encoding = Some("utf-16le".into())), "a=1 2 | b='x' 'y'");
}

#[test]
fn a_formula_needs_its_saved_result() {
    let sheet = |last: &str| {
        let formula = format!(r#"<row r="3"><c r="B3"><v>2</v></c><c r="C3" {last}</c></row>"#);
        workbook([&(row(1, &["a", "b"]) + &row(2, &[">1", ">5"]) + &formula), ""])
    };
    let plain = ReadOptions::default();
    reads(sheet("><f>B3*3</f><v>6</v>"), &plain, "a=1 2 | b=5 6");
    reads(sheet(r#"t="str"><f>""</f><v></v>"#), &plain, "a=1 2 | b=5 _");
    for unsaved in ["><f>B3*3</f><v/>", "><f>B3*3</f>"] {
        refuses(sheet(unsaved), &plain, &["line 3", "\"b\"", "no saved result"]);
        reads(sheet(unsaved), &with(|options| options.skip = vec!["b".into()]), "a=1 2");
    }
}

#[test]
fn a_sheet_keeps_its_types() {
    let table = row(1, &["Sales"])
        + &row(3, &["when", "at", "cost", "zip", "paid"])
        + &row(4, &["s='1'>25570.5", "s='2'>0.25", ">1.234", "01067", "t='b'>1"])
        + &row(6, &["s='1'>25569", "", "t='e'>#N/A", "a, \"b\"", "t='b'>0"]);
    let expected = "when@=129600 0 | at=21600 _ | cost=1.234 _ | zip='01067' 'a, \"b\"' | paid:Boolean=1 0";
    let (plain, notes) = (ReadOptions::default(), row(1, &["Read me"]));
    reads(workbook(["", &table]), &plain, expected);
    reads(workbook(["", &table]), &with(|options| options.decimal = Some(',')), expected);
    reads(workbook([&notes, &table]), &plain, expected);
    let one_input = predicting(&[("cost", lodgepole_model::InputKind::Number)], "paid", None);
    for (sheets, options) in [([&table, &table], &plain), ([&notes, &notes], &plain), ([&notes, &table], &one_input)] {
        refuses(workbook(sheets.map(|sheet| &**sheet)), options, &["\"One\", \"Two\"", "--sheet"]);
    }
    reads(workbook([&row(1, &["a", "b"]), &table]), &with(|options| options.sheet = Some("Two".into())), expected);
    refuses(workbook([&notes, &table]), &with(|options| options.sheet = Some("Six".into())), &["--sheet", "Two"]);
    let broken = row(1, &["a"]) + &row(2, &[">1"]) + &row(3, &[">2"]) + &row(9, &["t='e'>#DIV/0!"]);
    refuses(workbook([&broken, ""]), &plain, &["line 9", "#DIV/0!"]);
}

#[test]
fn text_files_are_one_table_with_one_set_of_types() {
    let files = [("b.csv", &b"Zip;n\n01067;3\n"[..]), ("a.csv.gz", &gzip(b"n,zip\n1,10115\n")), ("c.csv", b"n,zip\n")];
    let all = folder(files.into_iter().chain([("_SUCCESS", &b"done"[..]), (".a.crc", b"\0"), ("d.csv", b"")]));
    let plain = ReadOptions::default();
    for path in [all.path().to_owned(), all.path().join("*"), all.path().join("**/[ab].c*")] {
        assert_eq!(outcome(&path, &plain).unwrap(), "n=1 3 | zip='10115' '01067'");
    }
    assert_says(outcome(&all.path().join("*.tsv"), &plain), &["*.tsv", "no files"]);
    for (odd, parts) in [
        (&b"n,town\n1,x\n"[..], &["b.csv", "a.csv", "no column \"zip\""][..]),
        (b"n\n1\n", &["b.csv", "1 columns, not 2"]),
        (b"n,zip\n2,x\nthree,y\n", &["b.csv", "line 3", "three"]),
        (&parquet([("n", numbers(&[1]))]), &["b.csv", "is Parquet"]),
    ] {
        assert_says(outcome(folder([("a.csv", &b"n,zip\n1,x\n"[..]), ("b.csv", odd)]).path(), &plain), parts);
    }
}

#[test]
fn a_pattern_may_follow_a_canonical_path() {
    let all = folder([("_old/year=2024/a.csv", "n,m\n1,2\n")]);
    let pattern = all.path().join("_old").join("year=2024").canonicalize().unwrap().join("*.csv");
    assert_eq!(outcome(&pattern, &ReadOptions::default()).unwrap(), "n=1 | m=2");
}

#[test]
fn a_folder_that_exists_is_no_pattern() {
    let all = folder([("sales [ab]/x.csv", "n,m\n1,2\n"), ("sales a/x.csv", "n,m\n3,4\n")]);
    let read = |pattern| outcome(&all.path().join(pattern), &ReadOptions::default());
    assert_eq!(read("sales [ab]/*.csv").unwrap(), "n=1 | m=2");
    assert_eq!(read("sales [ac]/*.csv").unwrap(), "n=3 | m=4");
}

#[test]
fn parquet_files_may_differ_in_width_and_order_but_not_in_kind() {
    let plain = ReadOptions::default();
    let beside = |second| {
        let first = parquet([("n", numbers(&[1])), ("w", Arc::new(StringArray::from(vec!["x"])))]);
        outcome(folder([("a", first), ("b", second)]).path(), &plain)
    };
    let (narrow, large) = (Arc::new(Int32Array::from(vec![2, 3])), Arc::new(LargeStringArray::from(vec!["y", "x"])));
    assert_eq!(beside(parquet([("w", large), ("n", narrow)])).unwrap(), "n=1 2 3 | w='x' 'y' 'x'");
    let null = || Arc::new(NullArray::new(1));
    assert_eq!(beside(parquet([("n", numbers(&[2])), ("w", null())])).unwrap(), "n=1 2 | w='x' _");
    assert_says(beside(parquet([("n", numbers(&[2])), ("w", numbers(&[2]))])), &["\"w\" is Int64, not Utf8"]);
    assert_says(beside(parquet([("n", numbers(&[2]))])), &["no column \"w\""]);
    assert_says(beside(parquet([("n", null()), ("w", null()), ("z", null())])), &["also has a column \"z\""]);
}

#[test]
fn named_spellings_of_missing_apply_to_parquet() {
    let file = parquet([("n", numbers(&[-200, 5])), ("w", Arc::new(StringArray::from(vec!["", "gone"])))]);
    reads(file, &with(|options| options.missing = vec!["-200.0".into(), "gone".into()]), "n=_ 5 | w='' _");
}

#[test]
fn folders_names_are_columns() {
    let table = folder([
        ("year=2024/city=S%C3%A3o%2FP/0.parquet", parquet([("n", numbers(&[3]))])),
        ("year=2023/city=__HIVE_DEFAULT_PARTITION__/0.parquet", parquet([("n", numbers(&[1, 2]))])),
        ("year=2024/_temporary/0.parquet", parquet([("n", numbers(&[9]))])),
    ]);
    let plain = ReadOptions::default();
    for path in [table.path().to_owned(), table.path().join("**/*.parquet")] {
        assert_eq!(outcome(&path, &plain).unwrap(), "n=1 2 3 | year=2023 2023 2024 | city=_ _ 'São/P'");
    }
    let skipping = with(|options| options.skip = vec!["city".into()]);
    assert_eq!(outcome(table.path(), &skipping).unwrap(), "n=1 2 3 | year=2023 2023 2024");
    let model = predicting(&[("year", InputKind::Category { levels: vec!["2023".into()] })], "n", None);
    assert!(outcome(table.path(), &model).unwrap().contains("year='2023' '2023' '2024'"));
    let twice = folder([("n=5/0", parquet([("n", numbers(&[5]))]))]);
    assert_eq!(outcome(twice.path(), &plain).unwrap(), "n=5");
    assert_says(outcome(folder([("_delta_log/0.json", "{}"), ("a", "a\n1\n")]).path(), &plain), &["Delta"]);
}
