//! `lodgepole plan`

use serde_json::Value;

use crate::sandbox::Sandbox;

const JOB: &str = "loans.csv --target default --n-estimators 7 --max-leaves 5 -q";

fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.ok(line).stdout).unwrap()
}

#[test]
fn the_page_names_each_loop_s_parameter_and_each_column() {
    let page = Sandbox::new().ok(&format!("plan {JOB}")).stdout;
    assert!(page.lines().any(|line| line.contains("7 x") && line.contains("n_estimators")), "{page}");
    for part in ["300 rows", "max_leaves", "Storage", "amount", "Memory: at most", "Expected cost"] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

#[test]
fn the_layout_is_the_one_that_training_takes() {
    let sandbox = Sandbox::new();
    let plan = json(&sandbox, &format!("plan {JOB} --n-jobs 1 --workers 2 --json"));
    let run = json(&sandbox, &format!("train {JOB} --n-jobs 1 --workers 2 --json -o m.lpm"));
    assert_eq!(plan["layouts"].as_array().unwrap().len(), 3);
    assert_eq!(plan["layouts"][0]["layout"], run["cluster"]["layout"]);
    assert!(
        sandbox.ok(&format!("plan {JOB} --workers 4 --layout 2x2")).stdout.contains("On 4 workers, the layout is 2x2")
    );
}

#[test]
fn mistakes_are_those_of_train() {
    let sandbox = Sandbox::new();
    for (flags, advice) in
        [("--eta 0.1", "--learning-rate"), ("--workers 0", "at least 1"), ("--workers 3 --layout 2x2", "3 workers")]
    {
        let outcome = sandbox.run(&format!("plan {JOB} {flags}"));
        assert!(outcome.code == Some(2) && outcome.stderr.contains(advice), "{}", outcome.stderr);
    }
}
