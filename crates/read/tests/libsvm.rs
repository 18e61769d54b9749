//! LibSVM files, for training and for prediction.

mod common;

use common::*;
use lodgepole_model::InputKind;
use lodgepole_read::{ReadOptions, read};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn trained_on(names: &[&str]) -> ReadOptions {
    predicting(&names.iter().map(|&name| (name, InputKind::Number)).collect::<Vec<_>>(), "label", None)
}

#[test]
fn a_feature_is_named_by_its_index() {
    let plain = ReadOptions::default();
    reads("+1 1:0.5 3:2\n-1\n0 3:nan 1:1e2\n", &plain, "label=1 -1 0 | f1=0.5 0 100 | f2=0 0 0 | f3=2 0 _");
    reads("# made today\r\n\r\n1\t0:5 # a: b\r\n2 1:7 \r\n", &plain, "label=1 2 | f0=5 0 | f1=0 7");
    reads("2 qid:7 1:1 #docid = 3\n0 qid:9 1:3", &plain, "label=2 0 | qid=7 9 | f1=1 3");
    let flags =
        with(|it| (it.skip, it.text_columns, it.missing) = (vec!["f1".into()], vec!["f2".into()], vec!["-9".into()]));
    reads("1 1:4 2:3\n0 2:-9\n", &flags, "label=1 0 | f2:Code=3 _");
    reads("1 1:4\n", &with(|options| options.first_index = Some(0)), "label=1 | f0=0 | f1=4");
    reads("5 10:30\n6 11:00\n", &plain, "x0=5 6 | x1='10:30' '11:00'");
}

#[test]
fn a_file_to_predict_may_have_fewer_or_more_columns() {
    reads("0 1:5\n", &trained_on(&["f0", "f1", "f2"]), "label=0 | f0=0 | f1=5 | f2=0");
    reads("1:5 3:1\n\n2:6\n", &trained_on(&["f1", "f2"]), "f1=5 0 0 | f2=0 0 6 | f3=1 0 0");
    refuses("0 0:5\n", &trained_on(&["f1", "f2"]), &["index 0", "--first-index"]);

    let by_position = trained_on(&["age", "pay"]);
    reads("0 0:5\n", &by_position, "label=0 | age=5 | pay=0");
    reads("0 2:5\n", &by_position, "label=0 | age=0 | pay=5");
    refuses("0 1:5\n", &by_position, &["--first-index 0 or"]);
    reads("0 1:5\n", &ReadOptions { first_index: Some(1), ..by_position.clone() }, "label=0 | age=5 | pay=0");
    refuses("0 0:5\n", &ReadOptions { first_index: Some(1), ..by_position }, &["--first-index", "index 0"]);
}

#[test]
fn a_side_file_gives_the_queries() {
    let (rows, plain) = ("1 1:1\n0 1:2\n2 1:3\n", ReadOptions::default());
    let both = folder([("a", rows), ("a.query", "2\n1\n"), ("b", rows), ("b.group", "3")]);
    assert_eq!(outcome(&both.path().join("a"), &plain).unwrap(), "label=1 0 2 | qid=0 0 1 | f1=1 2 3");
    assert!(outcome(both.path(), &plain).unwrap().contains("qid=0 0 1 2 2 2 |"));
    for (side, parts) in [("2\n2\n", ["a.query", "4 rows"]), ("2\nx\n", ["a.query", "line 2"])] {
        assert_says(outcome(folder([("a", rows), ("a.query", side)]).path(), &plain), &parts);
    }
}

#[test]
fn mistakes_are_refused_at_the_line() {
    for (line, part) in [
        ("1 2:x", "\"2:x\""),
        ("1 -2:1", "\"-2:1\""),
        ("1 2:1 3", "\"3\""),
        ("1 2:1 1:1 2:3", "index 2 twice"),
        ("1,2 2:1", "not a label"),
        ("2:1", "not a label"),
        ("1 qid:4 2:1", "qid:4"),
        ("1 4000001:1", "limit"),
    ] {
        refuses(format!("0 1:1\n\n{line}\n"), &ReadOptions::default(), &["line 3", part]);
    }
    refuses("0 qid:1 1:1\n0 1:1\n", &ReadOptions::default(), &["line 2", "qid"]);
}

#[test]
fn a_wide_file_stays_sparse() {
    let lines: String = (1..=50_000).map(|row| format!("1 {}:{row} 200000:1\n", row * 3)).collect();
    let table = read_bytes(lines, &ReadOptions::default()).unwrap();
    assert_eq!((table.rows(), table.columns().len()), (50_000, 200_001));
    let entries = table.columns()[table.position("f21").unwrap()].values.entries().unwrap();
    assert_eq!((entries.fill, entries.rows, entries.cells), (0.0, vec![6], vec![7.0]));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_a_table_or_a_message(text in "([-:# \r\n.é]|\n1 |[0-2]:[0-2] |qid:1 |nan){0,30}") {
        let folder = folder([("a.svm", &text)]);
        if let Ok(table) = read(&folder.path().join("a.svm"), &with(|options| options.threads = Some(1))) {
            prop_assert!(table.rows() <= text.split(['\r', '\n']).count());
        }
    }
}
