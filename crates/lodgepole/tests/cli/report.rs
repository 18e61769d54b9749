use crate::sandbox::{Sandbox, assert_has};

#[test]
fn the_page_says_what_its_rows_allow() {
    let sandbox = Sandbox::new();
    sandbox.train("loans.csv --target default --n-folds 2 --max-rounds 20");
    let page = |arguments: &str| sandbox.ok(&format!("report m.lpm {arguments} -o -")).stdout;
    let (scored, explained, bare) = (page("loans.csv"), page("loans.csv --no-target"), page("--title Loans"));
    let auc = sandbox.json("eval m.lpm loans.csv --json")["metrics"]["auc"].as_f64().unwrap();
    assert_has(&scored, &["<h1>Predicting default</h1>", "300 rows", &format!(">{auc:.3}<"), "ROC curve", "SHAP"]);
    assert!(explained.contains("SHAP") && !explained.contains("ROC curve"));
    assert_has(&bare, &["<h1>Loans</h1>", "Learning curves on held-out rows", "How they act", "credit_score"]);
    assert!(!bare.contains("SHAP"));

    sandbox.ok("report m.lpm loans.csv -o page.html");
    assert_eq!(sandbox.bytes("page.html"), scored.as_bytes());
}

#[test]
fn mistakes_are_named_and_lose_nothing() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --n-estimators 3");
    sandbox.write("page.html", "old");
    sandbox.write("new.csv", "x,z,part\n1,2,3\n");
    sandbox.fails("report m.lpm n.csv -o n.csv", 1, &["n.csv", "an input"]);
    sandbox.fails("report m.lpm -o m.lpm", 1, &["m.lpm", "an input"]);
    sandbox.fails("report m.lpm new.csv -o page.html", 1, &["new.csv", "\"y\""]);
    sandbox.fails("report m.lpm --weight z -o page.html", 2, &["DATA"]);
    assert_eq!(sandbox.bytes("page.html"), b"old");

    sandbox.train("n.csv --target z --query part --n-estimators 3");
    sandbox.fails("report m.lpm n.csv -o page.html", 2, &["--query"]);
    assert_has(&sandbox.ok("report m.lpm n.csv --query part -o -").stdout, &["12 queries", "What comes first"]);
}
