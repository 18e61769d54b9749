use std::io::{BufRead, BufReader};
use std::process::Stdio;

use lodgepole::{PredictOptions, Predictor, ReadOptions};

use crate::sandbox::{Sandbox, assert_has, column, numbers, table};

#[test]
fn probabilities_are_the_librarys_to_the_last_bit() {
    let sandbox = Sandbox::new();
    let model = sandbox.train("loans.csv --target default --n-estimators 20");
    let (header, rows) = sandbox.csv("predict m.lpm loans.csv");
    assert_eq!(header, "prediction,probability_no,probability_yes");
    let table = lodgepole::read(&sandbox.path("loans.csv"), &ReadOptions::default()).unwrap();
    let expected = Predictor::new(model.into()).unwrap().predict(&table, &PredictOptions::default()).unwrap();
    assert_eq!(rows.len(), 300);
    for (row, expected) in rows.iter().zip(expected.values.chunks(2)) {
        assert_eq!([row[1].parse::<f64>().unwrap(), row[2].parse().unwrap()], expected);
        assert_eq!(row[0], if expected[1] > expected[0] { "yes" } else { "no" });
    }
}

#[test]
fn margins_are_log_odds() {
    let sandbox = Sandbox::new();
    sandbox.train("loans.csv --target default --n-estimators 5");
    let (header, margins) = sandbox.csv("predict m.lpm loans.csv --margins");
    assert_eq!(header, "margin");
    let chances = column(&sandbox.csv("predict m.lpm loans.csv").1, 2);
    assert!(column(&margins, 0).iter().zip(chances).all(|(margin, p)| (margin - (p / (1.0 - p)).ln()).abs() < 1e-9));
}

#[test]
fn every_kind_of_model_names_its_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("l.csv", table("x,a,b", |row| format!("{},{},{}", row % 4, row % 4 < 2, ["no", "yes"][row % 2])));
    for (data, flags, predictions, margins) in [
        ("n.csv", "--target y", "prediction", "margin"),
        ("n.csv", "--target y --target x", "prediction_y,prediction_x", "margin_y,margin_x"),
        (
            "n.csv",
            "--target y --objective quantile --quantiles 0.1,0.9",
            "prediction_q0.1,prediction_q0.9",
            "margin_q0.1,margin_q0.9",
        ),
        (
            "n.csv",
            "--target z --objective log_loss",
            "prediction,probability_1,probability_2,probability_3",
            "margin_1,margin_2,margin_3",
        ),
        (
            "l.csv",
            "--target a --target b",
            "prediction_a,prediction_b,probability_a,probability_b",
            "margin_a,margin_b",
        ),
    ] {
        sandbox.train(&format!("{data} {flags} --n-estimators 5"));
        assert_eq!(sandbox.csv(&format!("predict m.lpm {data}")).0, predictions);
        assert_eq!(sandbox.csv(&format!("predict m.lpm {data} --margins")).0, margins);
    }
    let rows = sandbox.csv("predict m.lpm l.csv").1;
    assert_eq!([&rows[0][..2], &rows[3][..2]], [["true", "no"], ["false", "yes"]]);
}

#[test]
fn columns_are_matched_by_name() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --n-estimators 5");
    sandbox.write("other.csv", "note,part,z,x\nhello,0,2,3.7\n");
    assert_eq!(sandbox.csv("predict m.lpm other.csv").1, sandbox.csv("predict m.lpm n.csv").1[1..2]);
    sandbox.write("other.csv", "part,z,x\n");
    assert_eq!(sandbox.ok("predict m.lpm other.csv").stdout, "prediction\n");
    sandbox.write("other.csv", "z,x\n2,3.7\n");
    sandbox.fails("predict m.lpm other.csv", 1, &["other.csv", "\"part\""]);
    sandbox.write("other.csv", "part,z,x\n0,2,3.7\n0,2,much\n");
    sandbox.fails("predict m.lpm other.csv", 1, &["other.csv", "line 3", "\"x\"", "much"]);
}

#[test]
fn offsets_come_from_the_training_column_or_another() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --offset z --n-estimators 5");
    sandbox.write("o.csv", "x,part,z,base\n3,1,2,102\n");
    let predict = |flags: &str| column(&sandbox.csv(&format!("predict m.lpm o.csv {flags}")).1, 0)[0];
    assert!((predict("--offset base") - predict("") - 100.0).abs() < 1e-9);
    sandbox.write("o.csv", "x,part\n3,1\n");
    sandbox.fails("predict m.lpm o.csv", 1, &["o.csv", "\"z\"", "--offset"]);
}

#[test]
fn an_interval_holds_most_true_values() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --max-rounds 60");
    let (header, rows) = sandbox.csv("predict m.lpm n.csv --interval 0.9");
    assert_eq!(header, "prediction,lower,upper");
    let truth: Vec<f64> = numbers().lines().skip(1).map(|l| l.rsplit(',').next().unwrap().parse().unwrap()).collect();
    let (lower, upper) = (column(&rows, 1), column(&rows, 2));
    assert!((0..240).filter(|&row| (lower[row]..upper[row]).contains(&truth[row])).count() >= 200);

    sandbox.fails("predict m.lpm n.csv --interval 90", 2, &["--interval", "between 0 and 1"]);
    sandbox.train("n.csv --target y --n-estimators 2");
    sandbox.fails("predict m.lpm n.csv --interval 0.9", 1, &["m.lpm", "held rows out"]);
}

#[test]
fn labels_that_a_spreadsheet_would_run_are_escaped_unless_raw() {
    let sandbox = Sandbox::new();
    let labels = ["=1+1", "@home", "+a", "-1", "-", "a,b"];
    sandbox.write("f.csv", table("x,y", |row| format!("{},\"{}\"", row % 6, labels[row % 6])));
    sandbox.train("f.csv --target y --n-estimators 10");
    let first = |line| sandbox.csv(line).1[..6].iter().map(|row| row[0].clone()).collect::<Vec<_>>();
    assert_eq!(first("predict m.lpm f.csv"), ["'=1+1", "'@home", "'+a", "-1", "-", "a,b"]);
    assert_eq!(first("predict m.lpm f.csv --raw"), labels);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 2");
    sandbox.write("long.csv", format!("x\n{}", "1.5\n".repeat(100_000)));
    let mut command = sandbox.command("predict m.lpm long.csv");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "prediction");
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn unknown_levels_are_missing_and_counted_in_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("k.csv", table("kind,y", |row| ["own,0.5", "rent,5.5", ",9.5"][row % 3].into()));
    sandbox.train("k.csv --target y --n-estimators 5");
    assert_eq!(sandbox.ok("predict m.lpm k.csv").stderr, "");
    sandbox.write("k.csv", "kind,y\nrent,1\nRENT,1\n,1\nlease,1\n");
    for line in ["predict m.lpm k.csv", "eval m.lpm k.csv"] {
        assert_has(&sandbox.ok(line).stderr, &["warning: k.csv", "\"kind\"", "\"RENT\"", "in 2 rows"]);
    }
    let rows = sandbox.csv("predict m.lpm k.csv").1;
    assert!(rows[1] == rows[2] && rows[1] != rows[0]);
}

#[test]
fn rounds_are_limited_and_leaves_are_the_trees_own() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 2 --learning-rate 0.3");
    let short = sandbox.ok("predict m.lpm n.csv").stdout;
    let model = sandbox.train("n.csv --target y --exclude z,part --n-estimators 5 --learning-rate 0.3");
    assert_eq!(sandbox.ok("predict m.lpm n.csv --rounds 2").stdout, short);
    let (header, rows) = sandbox.csv("predict m.lpm n.csv --leaves --rounds 2 --keep x");
    assert_eq!((header.as_str(), rows.len()), ("x,leaf_0,leaf_1", 240));
    for row in rows {
        let leaves = model.boosters[0].trees[..2].iter().map(|tree| tree.leaf(|_| row[0].parse().unwrap()).to_string());
        assert_eq!(row[1..], leaves.collect::<Vec<_>>());
    }
    sandbox.fails("predict m.lpm n.csv --leaves --rounds 0", 1, &["no trees"]);
}

#[test]
fn kept_columns_are_written_as_they_were() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 2");
    sandbox.write("k.csv", "x,id,y,prediction\n1,007,1.50,a\n2,NA,-3,a\n3,,=A1,a\n4,9007199254740993,1e3,a\n");
    let (header, rows) = sandbox.csv("predict m.lpm k.csv --keep id --keep y");
    assert_eq!(header, "id,y,prediction");
    let kept: Vec<_> = rows.iter().map(|row| row[..2].join(" ")).collect();
    assert_eq!(kept, ["007 1.50", "NA -3", " '=A1", "9007199254740993 1e3"]);
    assert_eq!(sandbox.csv("predict m.lpm k.csv --keep y --raw").1[2][0], "=A1");
    sandbox.fails("predict m.lpm k.csv --keep key", 1, &["k.csv", "--keep", "\"key\""]);
    sandbox.fails("predict m.lpm k.csv --keep prediction", 2, &["two columns", "\"prediction\""]);
}

#[test]
fn a_kept_column_that_the_model_takes_may_have_the_files_spelling() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --offset z --n-estimators 2");
    sandbox.write("k.csv", "x,Z,Part_\n3.7,2,0\n");
    let (header, rows) = sandbox.csv("predict m.lpm k.csv --keep Part_ --keep Z");
    assert_eq!(header, "Part_,Z,prediction");
    assert_eq!(rows[0], ["0", "2", sandbox.csv("predict m.lpm n.csv").1[1][0].as_str()]);
}

#[test]
fn a_long_output_comes_in_parts_and_a_late_failure_spares_the_old_file() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude part --offset z --n-estimators 700 --max-leaves 2");
    sandbox.write("long.csv", format!("x,z\n{}", "1,0\n9,0\n".repeat(1600)));
    let printed = sandbox.ok("predict m.lpm long.csv --leaves").stdout;
    let lines: Vec<_> = printed.lines().skip(1).collect();
    assert!(lines[0] != lines[1] && lines == lines[..2].repeat(1600));

    sandbox.write("long.csv", format!("x,z\n{}2,\n", "1,0\n".repeat(3000)));
    sandbox.write("out.csv", "old");
    sandbox.fails("predict m.lpm long.csv -o out.csv", 1, &["long.csv", "row 3000"]);
    assert_eq!(sandbox.bytes("out.csv"), b"old");
}

#[test]
fn an_ending_that_promises_another_format_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --n-estimators 2");
    sandbox.fails("predict m.lpm n.csv -o out.csv.gz", 2, &[".gz", "--format"]);
    assert!(!sandbox.path("out.csv.gz").exists());
    sandbox.ok("predict m.lpm n.csv -o out.tsv --format csv");
    assert!(sandbox.bytes("out.tsv").starts_with(b"prediction\n"));
}
