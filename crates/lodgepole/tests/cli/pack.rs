use std::fs;

use crate::sandbox::{Sandbox, assert_has, table};

#[test]
fn a_packed_file_trains_predicts_and_scores_as_its_source_does() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.ok("pack loans.csv -o loans.lpd --max-bin 31").stderr, &["loans.lpd", "300 rows"]);
    for flags in ["--n-estimators 5 --exclude i*e", "--max-rounds 5 --random-state 3"] {
        let expected = sandbox.train(&format!("loans.csv --target default --max-bin 31 {flags}"));
        assert!(sandbox.train(&format!("loans.lpd --target default {flags}")) == expected);
    }
    for command in ["predict", "eval --json"] {
        let run = |data| sandbox.ok(&format!("{command} m.lpm {data}")).stdout;
        assert_eq!(run("loans.lpd"), run("loans.csv"));
    }
    sandbox.fails("train loans.lpd --target default --max-bin 63 -o m.lpm", 2, &["max_bin", "31"]);
    sandbox.fails("train loans.lpd --target default --exclude nothing -o m.lpm", 1, &["loans.lpd", "nothing"]);
    sandbox.fails("train loans.lpd --target default --missing 0 -o m.lpm", 2, &["--missing"]);
}

#[test]
fn a_target_of_many_values_must_be_kept() {
    let sandbox = Sandbox::new();
    sandbox.ok("pack n.csv -o n.lpd --max-bin 16");
    sandbox.fails("train n.lpd --target y -o m.lpm", 1, &["n.lpd", "--keep y"]);
    sandbox.fails("pack n.lpd -o again.lpd --keep y", 1, &["n.lpd", "\"y\"", "source"]);
    sandbox.fails("pack n.csv -o n.lpd --keep w", 1, &["--keep", "\"w\""]);
    sandbox.ok("pack n.csv -o n.lpd --max-bin 16 --keep y");
    let flags = "--target y --weight z --n-estimators 4 --max-bin 16";
    assert!(sandbox.train(&format!("n.lpd {flags}")) == sandbox.train(&format!("n.csv {flags}")));
}

#[test]
fn patterns_and_libsvm_files_are_packed() {
    let sandbox = Sandbox::new();
    let line = |row: usize| format!("{} qid:{} {}:{} 40:{}.5", row % 3, row / 10, 1 + row % 30, 1 + row % 3, row);
    let text = table("", line).trim_start().to_owned();
    let (first, second) = text.split_at(text.find("\n0 qid:12 ").unwrap() + 1);
    for (name, text) in [("all.svm", &text[..]), ("part1.svm", first), ("part2.svm", second)] {
        sandbox.write(name, text);
    }
    sandbox.ok("pack part*.svm -o parts.lpd");
    let names = &sandbox.json("inspect parts.lpd --json")["columns"];
    let (target, query) = (names[0]["name"].as_str().unwrap(), "qid");
    let flags = format!("--target {target} --query {query} --n-estimators 4 --min-child-samples 2");
    assert!(sandbox.train(&format!("parts.lpd {flags}")) == sandbox.train(&format!("all.svm {flags}")));
    sandbox.fails("pack part*.svm -o part2.svm", 1, &["is an input"]);
}

#[test]
fn inspect_lists_the_columns_or_one_columns_bins() {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", table("x,word", |row| format!("{row},{}", ["a", "b", "b", ""][row % 4])));
    sandbox.ok("pack t.csv -o t.lpd --max-bin 4");
    let listed = sandbox.ok("inspect t.lpd").stdout;
    assert_has(&listed, &["240", "bytes a cell", "number", "binned", "category", "25.0%", "exact"]);
    assert_has(&sandbox.ok("inspect t.lpd --column x").stdout, &["up to 59.5", "above 179.5", "60"]);
    let json = sandbox.json("inspect t.lpd --column word --json");
    assert_eq!(json["bytes"], sandbox.bytes("t.lpd").len());
    let counts = serde_json::json!([{"holds": "a", "rows": 60}, {"holds": "b", "rows": 120}]);
    assert_eq!((&json["columns"][0]["counts"], json["columns"][0]["missing"].as_f64()), (&counts, Some(0.25)));
    sandbox.fails("inspect t.lpd --column y", 1, &["t.lpd", "\"y\""]);
}

#[test]
fn a_damaged_or_half_written_file_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.ok("pack n.csv -o n.lpd");
    let bytes = sandbox.bytes("n.lpd");
    let changed = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
    for damaged in [changed(2), changed(40), bytes[..bytes.len() / 2].to_vec(), bytes[..3].to_vec(), Vec::new()] {
        sandbox.write("bad.lpd", damaged);
        sandbox.fails("train bad.lpd --target y -o m.lpm", 1, &["bad.lpd", "packed file"]);
        sandbox.fails("inspect bad.lpd", 1, &["bad.lpd", "packed file"]);
    }
}

#[cfg(unix)]
#[test]
fn a_failed_pack_leaves_the_old_file_whole() {
    let sandbox = Sandbox::new();
    sandbox.ok("pack n.csv -o old.lpd");
    let files = || fs::read_dir(sandbox.path("")).unwrap().count();
    let (before, count) = (sandbox.bytes("old.lpd"), files());
    // A limit on the size of files fails a write as a full disk does.
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" pack loans.csv -o old.lpd";
    let output = sandbox.in_shell(script).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stderr), &["old.lpd", "cannot be written"]);
    sandbox.fails("pack absent.csv -o old.lpd", 1, &["absent.csv"]);
    assert!(sandbox.bytes("old.lpd") == before && files() == count);
}

#[test]
fn a_table_too_large_for_the_limit_gives_the_same_model() {
    let sandbox = Sandbox::new();
    let header = (0..40).map(|column| format!("x{column},")).collect::<String>() + "w,Y\n";
    let cell = |row: u64, column: u64| (row * (7919 + 2 * column) + row * row * column) % (300 + 97 * column);
    let line = |row| (0..42).map(|column| format!("{}.1", cell(row, column))).collect::<Vec<_>>().join(",") + "\n";
    sandbox.write("big.csv", header + &(0..30_000).map(line).collect::<String>());
    sandbox.train("big.csv --target y --n-estimators 2 --max-bin 20");
    fs::rename(sandbox.path("m.lpm"), sandbox.path("first.lpm")).unwrap();
    for flags in ["--weight w --categorical-features 3 --exclude x7 --max-bin 63", "--init-model first.lpm"] {
        let line = format!("big.csv --target y --n-estimators 2 {flags}");
        assert!(sandbox.train(&format!("{line} --memory-limit 39MB")) == sandbox.train(&line));
    }
    let mut command = sandbox.command("train big.csv --target y -o m.lpm --memory-limit 39MB");
    let variable = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let output = command.env(variable, sandbox.path("absent")).output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stderr), &["cannot pack the table", "TMPDIR"]);
}

#[test]
fn a_packed_file_needs_a_column_and_a_path_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.fails("pack n.csv -o n.lpd --exclude *", 1, &["no column"]);
    sandbox.ok("pack n.csv -o n.lpd");
    sandbox.fails("train *.lpd --target y -o m.lpm", 1, &["a packed file", "its own path"]);
}

#[test]
fn a_column_of_dates_is_shown_as_dates() {
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", table("day,y", |row| format!("2024-03-{:02},{}", 1 + row % 3, row % 2)));
    sandbox.ok("pack days.csv -o days.lpd");
    assert_has(&sandbox.ok("inspect days.lpd --column day").stdout, &["2024-03-01"]);
}
