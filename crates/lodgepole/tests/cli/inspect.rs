use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, table};

#[test]
fn json_describes_the_model() {
    let sandbox = Sandbox::new();
    sandbox.train("loans.csv --target default --n-estimators 6 --max-leaves 2");
    let report = sandbox.json("inspect m.lpm --json");
    assert_eq!([&report["task"], &report["objective"]], ["classification", "log_loss"]);
    assert_eq!(report["targets"], json!([{ "name": "default", "classes": ["no", "yes"], "threshold": null }]));
    assert_eq!(report["boosters"], json!([{ "weight": 1.0, "rounds": 6, "trees": 6, "leaves": 12 }]));
    assert_eq!(report["parameters"]["max_leaves"], 2);
    let columns = report["columns"].as_array().unwrap();
    assert_eq!([&columns[0]["name"], &columns[0]["type"], &columns[1]["type"]], ["issued", "date", "number"]);
    assert_eq!(columns[8]["levels"], json!(["mortgage", "own", "rent"]));
    assert!((columns.iter().map(|column| column["importance"].as_f64().unwrap()).sum::<f64>() - 1.0).abs() < 1e-9);
}

#[test]
fn text_lists_the_most_important_column_first() {
    let sandbox = Sandbox::new();
    let day = |row: usize| 1 + row * 5 % 28;
    let line = |row| format!("{},2024-{:02}-{:02},{}.5", ["a", "b"][row % 2], 1 + row % 9, day(row), day(row) % 7);
    sandbox.write("d.csv", table("kind,when,y", line));
    sandbox.train("d.csv --target y --n-estimators 6");
    let printed = sandbox.ok("inspect m.lpm").stdout;
    assert_has(&printed, &["regression", "squared_error", "gain\n  when  date", "category, 2 levels"]);
    assert_has(&printed, &["Derived features\n  when ", "day", "rounds", "learning_rate"]);
}

#[test]
fn importance_is_split_into_what_raises_and_what_lowers() {
    let sandbox = Sandbox::new();
    let line = |row: usize| (row % 8, row / 8 % 6);
    sandbox.write(
        "d.csv",
        table("up,down,y", |row| format!("{},{},{}.5", line(row).0, line(row).1, 9 + line(row).0 - line(row).1)),
    );
    sandbox.train("d.csv --target y --n-estimators 8 --max-leaves 2");
    let [up, down] = [0, 1].map(|at| sandbox.json("inspect m.lpm --json")["columns"][at].clone());
    assert_eq!([&up["lowers"], &down["raises"]], [&json!([0.0]); 2]);
    assert!(up["raises"][0].as_f64() > Some(0.5) && down["lowers"][0].as_f64() > Some(0.05));
    assert_eq!(up["splits"].as_f64().unwrap() + down["splits"].as_f64().unwrap(), 8.0);
    assert_has(&sandbox.ok("inspect m.lpm").stdout, &["-0.0%  ++++", "+0.0%", "+ raises the prediction"]);

    sandbox.write("c.csv", table("x,y", |row| format!("{},{}", row % 3, ["low", "mid", "top"][row % 3])));
    sandbox.train("c.csv --target y --n-estimators 2");
    assert_has(&sandbox.ok("inspect m.lpm").stdout, &["low  raised by\n       lowered by  x", "top  raised by   x"]);
}

#[test]
fn control_characters_are_never_shown_as_they_are() {
    let sandbox = Sandbox::new();
    let labels = ["red\x1b[31m", "csi\u{9b}"];
    sandbox.write("c.csv", table("x\x1b[1m,y", |row| format!("{},{}", row % 2, labels[row % 2])));
    let trained = sandbox.ok("train c.csv --target y --n-estimators 2 -o m.lpm").stderr;
    let printed = ["inspect m.lpm", "inspect m.lpm --json", "eval m.lpm c.csv"].map(|line| sandbox.ok(line).stdout);
    for shown in printed.iter().chain([&trained]) {
        assert!(shown.contains("red\\u") && !shown.contains(['\x1b', '\u{9b}']), "{shown:?}");
    }
    assert_eq!(sandbox.json("inspect m.lpm --json")["targets"][0]["classes"], json!([labels[1], labels[0]]));
}
