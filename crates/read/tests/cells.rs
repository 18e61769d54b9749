//! What cells mean, with and without a model.

mod common;

use common::*;
use lodgepole_model::{Classes, InputKind};
use lodgepole_read::ReadOptions;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A file whose one column has these cells.
fn file(cells: &[&str]) -> String {
    cells.iter().fold("a\n".into(), |file, cell| file + &format!("\"{cell}\"\n"))
}

#[test]
fn a_column_has_the_type_of_all_its_cells() {
    for (cells, expected) in [
        (&["1e3", "-inf", "+.5", "NA", "null", "-", "\u{2212}2"][..], "a=1000 -inf 0.5 _ _ _ -2"),
        (&["1,234.5", "12,34,567", "1 000"], "a=1234.5 1234567 1000"),
        (&["1.234,5", "-0,25", "7"], "a=1234.5 -0.25 7"),
        (&["1.234", "5.678"], "a=1.234 5.678"),
        (&["True", "FALSE", "N/A"], "a:Boolean=1 0 _"),
        (&["10115", "01067", "NA"], "a='10115' '01067' _"),
        (&["FR", "NA", "DE"], "a='FR' 'NA' 'DE'"),
        (&["EMEA", "NA", "APAC"], "a='EMEA' 'NA' 'APAC'"),
        (&["red", "NA", "None", "?"], "a='red' _ 'None' _"),
        (&["05/01/24", "17/01/24"], "a@=1704412800 1705449600"),
        (&["Total", "Shell", "Total"], "a='Total' 'Shell' 'Total'"),
        (&["<30", ">30"], "a='<30' '>30'"),
        (&["17", "A/5", "PC 1", "33"], "a='17' 'A/5' 'PC 1' '33'"),
        (&["2024-02-29", "29 Feb 2024", "February 29, 2024"], "a@=1709164800 1709164800 1709164800"),
        (&["01/02/1970", "13/01/70"], "a@=2678400 1036800"),
        (&["01/02/1970", "1/13/1970 12:00 PM"], "a@=86400 1080000"),
        (&["1969-12-31 23:59:59.75", "1970-01-01T00:01"], "a@=-0.25 60"),
        (&["1970-01-01 01:00:00+01:00"], "a@+01:00=0"),
        (&["1970-01-01T00:00:00Z", "1970-01-01T00:00:00-0130"], "a@UTC=0 5400"),
        (&["01:00:00.5", "-1 days +23:00:00", "2 days"], "a=3600.5 -3600 172800"),
    ] {
        reads(file(cells), &ReadOptions::default(), expected);
    }
}

#[test]
fn other_columns_settle_a_mark_or_a_word() {
    let plain = ReadOptions::default();
    reads("a;b\n1.234;0,5\n", &plain, "a=1234 | b=0.5");
    reads("a;b\n1.234;0.5\n", &plain, "a=1.234 | b=0.5");
    refuses("a;b\n1.234;5\n", &plain, &["line 2", "\"a\"", "1.234", "--decimal"]);
    reads("a;b\n1.234;5\n", &with(|options| options.decimal = Some(',')), "a=1234 | b=5");
    refuses("a\tb\n192.168.100.200\t1.234\n", &plain, &["\"b\"", "--decimal"]);
    reads("1,5 2,25 0\n2,5 3,25 1\n", &plain, "x0=1.5 2.5 | x1=2.25 3.25 | x2=0 1");
    reads("a,b\n1,null\n,x\n", &plain, "a=1 _ | b='null' 'x'");
    reads("a,b\n1,NA\nNA,WNW\n", &plain, "a=1 _ | b=_ 'WNW'");
}

#[test]
fn doubt_stops_the_reading() {
    for (cells, parts) in [
        (&["1", "2", "tow", "4"][..], &["line 4", "\"a\"", "tow", "--missing", "--categorical-features"][..]),
        (&["2024-01-31", "2024-02-30", "2024-03-01"], &["line 3", "2024-02-30"]),
        (&["01/01/2024", "01/02/2024"], &["line 3", "--day-first", "--month-first"]),
        (&["13/01/2024", "01/13/2024"], &["line 3", "01/13/2024"]),
        (&["2024-01-01 10:00Z", "2024-01-01 10:00"], &["line 3"]),
        (&["24-01-05", "24-02-17", "25-03-30"], &["line 2", "year first", "--day-first"]),
        (&["north", "south", "Total"], &["line 4", "totals"]),
        (&["1,234", "5"], &["line 2", "--decimal"]),
        (&["1.5", "2,5"], &["line 3", "--decimal"]),
        (&["$5", "$6"], &["line 2", "plain numbers"]),
        (&["5", "6.5-", "7-"], &["line 3", "plain numbers"]),
    ] {
        refuses(file(cells), &ReadOptions::default(), parts);
    }
    let weights: String = (0..20).map(|weight| format!("{weight} kg,1\n")).collect();
    refuses(format!("a,b\n{weights}"), &ReadOptions::default(), &["line 2", "0 kg"]);
    for prefix in ["USD ", "R$ ", "<"] {
        let amounts: String = (0..20).map(|amount| format!("{prefix}{amount}.50,1\n")).collect();
        refuses(format!("a,b\n{amounts}"), &ReadOptions::default(), &["line 2", "plain numbers"]);
    }
}

#[test]
fn flags_settle_it() {
    reads(file(&["01/02/1970"]), &with(|options| options.day_first = Some(true)), "a@=2678400");
    reads(file(&["01/02/1970"]), &with(|options| options.day_first = Some(false)), "a@=86400");
    let missing = with(|options| options.missing = vec!["-200".into(), "tow".into()]);
    reads(file(&["1,5", "-200,0", "tow"]), &missing, "a=1.5 _ _");
    let categories = with(|options| options.text_columns = vec!["a".into()]);
    reads(file(&["1.1", "1.10", "tow"]), &categories, "a='1.1' '1.10' 'tow'");
    reads(file(&["1.0", "3.0"]), &categories, "a:Code=1 3");
}

#[test]
fn large_integers_stay_exact() {
    let table = read_bytes(file(&["1", "9007199254740993", "18446744073709551615"]), &ReadOptions::default()).unwrap();
    let values = &table.columns()[0].values;
    assert_eq!([values.integer(1), values.integer(2)], [Some((1 << 53) + 1), Some(u64::MAX.into())]);
}

#[test]
fn the_model_decides_at_predict() {
    let levels = InputKind::Category { levels: vec![" x".into(), "7".into(), "NA".into()] };
    let classes = Classes::Text(vec!["1".into(), "b".into()]);
    let options = predicting(&[("unit_price", InputKind::Number), ("k", levels)], "y", Some(classes));
    reads("Unit Price,K,y\n007,7,1\n2,NA,1\n3, x,1\n", &options, "unit_price=7 2 3 | k='7' 'NA' ' x' | y='1' '1' '1'");
    reads("unit_price,k,z,z\n1,7,01/02/2024,1\n", &options, "unit_price=1 | k='7' | z='01/02/2024'");
    reads("unit_price,k\n1,7\n,\n2,7\n", &options, "unit_price=1 _ 2 | k='7' _ '7'");
    refuses("unit_price,k\ncheap,7\n", &options, &["line 2", "unit_price", "cheap"]);
    reads("a\n1\n\n2\n", &predicting(&[("a", InputKind::Number)], "y", None), "a=1 _ 2");
}

#[test]
fn a_file_with_no_header_may_lack_the_target() {
    let options = predicting(&[("x1", InputKind::Number), ("x2", InputKind::Number)], "x0", None);
    reads("0,5,6\n", &options, "x0=0 | x1=5 | x2=6");
    reads("5,6\n", &options, "x1=5 | x2=6");
    refuses("5\n", &options, &["line 1", "3 columns"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_float_comes_back_bit_for_bit(value in any::<f64>()) {
        for text in [format!("a,b\n{value:?},0.5\n"), format!("a;b\n{value:e};0.5\n").replace('.', ",")] {
            let table = read_bytes(text, &ReadOptions::default()).unwrap();
            prop_assert_eq!(table.columns()[0].to_vec()[0].to_bits(), value.to_bits());
        }
    }
}
