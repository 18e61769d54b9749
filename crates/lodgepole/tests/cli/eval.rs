use serde_json::json;

use crate::sandbox::{LOANS, Sandbox, assert_has, column, numbers};

#[test]
fn metrics_and_confusion_agree_with_the_predictions() {
    let sandbox = Sandbox::new();
    sandbox.train("loans.csv --target default --n-estimators 10");
    let (mut confusion, mut loss) = ([[0; 2]; 2], 0.0);
    for (row, line) in sandbox.csv("predict m.lpm loans.csv").1.iter().zip(LOANS.lines().skip(1)) {
        let actual = usize::from(line.ends_with("yes"));
        confusion[actual][usize::from(row[0] == "yes")] += 1;
        loss -= row[1 + actual].parse::<f64>().unwrap().ln() / 300.0;
    }
    let report = sandbox.json("eval m.lpm loans.csv --json");
    assert_eq!([&report["rows"], &report["classes"]], [&json!(300), &json!(["no", "yes"])]);
    assert_eq!(report["confusion"], json!(confusion));
    assert!((report["metrics"]["log_loss"].as_f64().unwrap() - loss).abs() < 1e-6);

    let printed = sandbox.ok("eval m.lpm loans.csv").stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    let [[a, b], [c, d]] = confusion;
    assert_has(&printed, &["300 rows", &format!("log_loss {loss:.4}"), &format!("no yes no {a} {b} yes {c} {d}")]);
}

#[test]
fn the_target_weights_offsets_and_metrics_can_be_named() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 5");
    sandbox.write("e.csv", "x,truth,w,base\n1,100,1,10\n9,200,3,20\n");
    let predicted = column(&sandbox.csv("predict m.lpm e.csv").1, 0);
    let report = sandbox.json("eval m.lpm e.csv --target truth --weight w --offset base --metric mae,rmse --json");
    let mae = ((90.0 - predicted[0]) + 3.0 * (180.0 - predicted[1])) / 4.0;
    assert!((report["metrics"]["mae"].as_f64().unwrap() - mae).abs() < 1e-6, "{report}");
    assert_eq!(report["metrics"].as_object().unwrap().keys().collect::<Vec<_>>(), ["mae", "rmse"]);
    assert!(report.get("confusion").is_none());
}

#[test]
fn a_ranker_needs_its_queries() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target z --query part --n-estimators 3");
    assert_has(&sandbox.ok("eval m.lpm n.csv --query part").stdout, &["ndcg"]);
    sandbox.fails("eval m.lpm n.csv", 2, &["m.lpm", "--query"]);
}

#[test]
fn what_cannot_be_scored_is_explained() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --n-estimators 2");
    sandbox.fails("eval m.lpm n.csv --metric goodness", 2, &["goodness", "rmse"]);
    sandbox.fails("eval m.lpm n.csv --target y --target z", 2, &["m.lpm", "1 target"]);
    sandbox.write("e.csv", "x,z,part\n1,1,1\n");
    sandbox.fails("eval m.lpm e.csv", 1, &["e.csv", "\"y\""]);
    sandbox.write("e.csv", numbers() + "1,1,1,lots\n");
    sandbox.fails("eval m.lpm e.csv", 1, &["e.csv", "line 242", "lots"]);
}

#[test]
fn rows_with_no_label_are_scored_only_once_they_are_dropped() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 5");
    sandbox.write("whole.csv", "x,y\n1,100\n9,200\n");
    sandbox.write("gap.csv", "x,y\n1,100\n5,\n9,200\n");
    sandbox.fails("eval m.lpm gap.csv", 1, &["gap.csv", "--drop-missing-target"]);
    sandbox.fails("report m.lpm gap.csv -o -", 1, &["gap.csv", "--drop-missing-target"]);
    assert!(
        sandbox.ok("report m.lpm gap.csv -o - --drop-missing-target").stdout
            == sandbox.ok("report m.lpm whole.csv -o -").stdout
    );
    assert_eq!(
        sandbox.json("eval m.lpm gap.csv --json --drop-missing-target"),
        sandbox.json("eval m.lpm whole.csv --json")
    );
}
