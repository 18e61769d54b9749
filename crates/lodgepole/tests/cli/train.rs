use lodgepole::model::InputKind;
use lodgepole::{Examples, Job, Params, ReadOptions, Roles, Task, Value};

use crate::sandbox::{LOANS, Sandbox, assert_has, column, numbers, table};

#[test]
fn the_example_trains_a_good_model_and_says_how_it_was_understood() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", LOANS);
    let outcome = sandbox.ok("train loans.csv --target default -o m.lpm");
    assert_has(&outcome.stderr, &["2,000 rows", "branch (80 levels)", "Dates      issued", "2 classes (no, yes)"]);
    assert_has(&outcome.stderr, &["log_loss (inferred", "--objective", "round 10, validation log_loss", "m.lpm"]);
    assert!(outcome.stderr.lines().count() < 20 && !outcome.stderr.contains(['\r', '\x1b']), "{}", outcome.stderr);
    let loss = outcome.stdout.lines().find_map(|line| line.trim().strip_prefix("log_loss")).unwrap();
    // Predicting the share of defaults for every row scores 0.55.
    assert!(loss.trim().parse::<f64>().unwrap() < 0.44, "{}", outcome.stdout);
}

#[test]
fn the_command_and_the_library_give_the_same_file() {
    let sandbox = Sandbox::new();
    sandbox.train("loans.csv --target default --n-estimators 8 --subsample 0.7 --random_state=3 --n-jobs -1");
    let table = lodgepole::read(&sandbox.path("loans.csv"), &ReadOptions::default()).unwrap();
    let examples = Examples::from_table(table, &Roles { targets: vec!["default".into()], ..Roles::default() }).unwrap();
    let params = Params { n_estimators: Some(8), subsample: Some(0.7), random_state: Some(3), ..Params::default() };
    assert_eq!(sandbox.bytes("m.lpm"), lodgepole::train(&Job::new(examples, params)).unwrap().model.to_bytes());
}

#[test]
fn a_role_may_be_named_in_another_case() {
    let sandbox = Sandbox::new();
    let model = |roles: &str| sandbox.train(&format!("n.csv --n-estimators 2 {roles}"));
    assert_eq!(model("--target Y --offset Z"), model("--target y --offset z"));
}

#[test]
fn a_blank_line_in_one_column_is_a_row_to_predict_even_among_quotes() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --exclude z,part --n-estimators 2");
    sandbox.write("one.csv", "x\n1\n\n3\n\"\"\nNA\n5\n");
    assert_eq!(sandbox.ok("predict m.lpm one.csv").stdout.lines().count(), 7);
}

#[test]
fn quiet_prints_the_quality_alone() {
    let outcome = Sandbox::new().ok("train n.csv --target y --max-rounds 5 -o m.lpm --quiet");
    assert_eq!(outcome.stderr, "");
    assert_has(&outcome.stdout, &["Quality on held-out rows", "rmse"]);
}

#[test]
fn a_model_that_held_nothing_out_claims_no_quality() {
    let outcome = Sandbox::new().ok("train n.csv --target y --n-estimators 3 --objective huber -o m.lpm");
    assert_eq!(outcome.stdout, "");
    assert_has(&outcome.stderr, &["Objective  huber\n", "not measured", "--eval-set"]);
}

#[test]
fn excluded_columns_and_roles_are_not_features() {
    let sandbox = Sandbox::new();
    let features = |flags: &str| sandbox.train(&format!("n.csv --target y --max-rounds 3 {flags}")).feature_names();
    assert_eq!(features("--exclude z,p*"), ["x"]);
    assert_eq!(features("--exclude z --exclude p?rt"), ["x"]);
    assert_eq!(features("--weight z --group part"), ["x"]);
    assert_eq!(features("--offset z --time part"), ["x", "part"]);
    assert_eq!(sandbox.model("m.lpm").offset_column.unwrap(), "z");
}

#[test]
fn a_fold_column_gives_a_booster_for_each_value_and_one_for_all() {
    let model = Sandbox::new().train("n.csv --target y --fold z --max-rounds 3 --grow-policy best_first");
    assert_eq!(model.boosters.len(), 4);
}

#[test]
fn weights_move_the_prediction_to_the_weighted_mean() {
    let sandbox = Sandbox::new();
    sandbox.write("w.csv", table("x,w,y", |row| format!("{},{}", row / 120, ["1,0.5", "3,10.5"][row % 2])));
    sandbox.train("w.csv --target y --weight w --n-estimators 2");
    assert!(column(&sandbox.csv("predict m.lpm w.csv").1, 0).iter().all(|mean| (mean - 8.0).abs() < 1e-3));
}

#[test]
fn queries_make_a_ranker() {
    let sandbox = Sandbox::new();
    assert_eq!(Task::of(&sandbox.train("n.csv --target z --query part --n-estimators 3")), Task::Ranking);
}

#[test]
fn the_positive_class_comes_second_and_a_threshold_makes_classes() {
    let sandbox = Sandbox::new();
    let model = sandbox.train("loans.csv --target default --positive-class no --n-estimators 2");
    assert_eq!(model.classes().unwrap().names(), ["yes", "no"]);
    sandbox.train("n.csv --target y --threshold 10 --n-estimators 20");
    let rows = sandbox.csv("predict m.lpm n.csv").1;
    assert_eq!([&rows[0][0], &rows[2][0]], ["false", "true"]);
}

#[test]
fn categorical_features_keep_their_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("c.csv", table("code,y", |row| ["1.1,0.5", "1.10,3.5"][row % 2].into()));
    let model = sandbox.train("c.csv --target y --categorical-features code --n-estimators 2");
    assert_eq!(model.schema.inputs[0].kind, InputKind::Category { levels: vec!["1.1".into(), "1.10".into()] });
}

#[test]
fn parameters_may_begin_with_a_minus() {
    let model = Sandbox::new().train("n.csv --target y --n-estimators 2 --monotone-constraints -1,0,0 --max-leaves 4");
    assert!(model.parameters.contains(&("max_leaves".into(), Value::Integer(4))));
    assert!(model.importance()[0] < 0.9, "x only rises with y, so a falling constraint leaves it little to give");
}

#[test]
fn an_eval_set_is_read_with_the_training_types() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", table("id,code,y", |row| format!("{row},{}", ["1.1,0.5", "1.10,9.5", "B,5.5"][row % 3])));
    // On its own this file's codes would be one number. Its columns are in another order, and it has no id.
    sandbox.write("b.csv", "y,code\n0.5,1.1\n9.5,1.10\n");
    let flags = "--target y --exclude id --n-estimators 30 --learning-rate 0.5 --eval-set a.csv --eval-set b.csv";
    let printed = sandbox.ok(&format!("train a.csv {flags} -o m.lpm")).stdout;
    let on_b = printed.split_once("Quality on b.csv").unwrap().1;
    let rmse = on_b.lines().find_map(|line| line.trim().strip_prefix("rmse")).unwrap();
    assert!(rmse.trim().parse::<f64>().unwrap() < 0.01, "{printed}");
}

#[test]
fn a_fault_in_an_eval_set_names_that_file() {
    let sandbox = Sandbox::new();
    let line = "train n.csv --target y --n-estimators 2 --eval-set e.csv -o m.lpm";
    for (content, word) in [
        ("x,z,y\n1,1,2.5\n", "part"),
        ("x,z,part\n1,1,2\n", "\"y\""),
        ("x,z,part,y\n1,1,2,2.5\nmany,1,2,2.5\n", "line 3"),
        ("x,z,part,y\n1,1,2,2.5\n1,1,2,\n", "row 1"),
    ] {
        sandbox.write("e.csv", content);
        sandbox.fails(line, 1, &["e.csv", word]);
    }
}

#[test]
fn training_continues_from_a_model() {
    let sandbox = Sandbox::new();
    sandbox.ok("train loans.csv --target default --n-estimators 4 -o first.lpm");
    let model = sandbox.train("loans.csv --target default --n-estimators 3 --init-model first.lpm");
    assert_eq!(model.boosters[0].rounds(), 7);
    assert_eq!(model.boosters[0].trees[..4], sandbox.model("first.lpm").boosters[0].trees);
}

#[test]
fn bad_tables_are_named_and_leave_no_model() {
    let sandbox = Sandbox::new();
    sandbox.fails("train absent.csv --target y -o m.lpm", 1, &["absent.csv"]);
    sandbox.fails("train n.csv --target price -o m.lpm", 1, &["n.csv", "\"price\"", "\"part\""]);
    sandbox.fails("train n.csv --target y --exclude nothing* -o m.lpm", 1, &["n.csv", "nothing*"]);
    for (content, word) in [
        (String::new(), "no table"),
        ("x,y\n".into(), "no rows"),
        (numbers() + "1,1,1,\n", "row 240"),
        (numbers() + "1,1,1,1,1,1\n", "line 242"),
    ] {
        sandbox.write("bad.csv", content);
        sandbox.fails("train bad.csv --target y -o m.lpm", 1, &["bad.csv", word]);
    }
    assert!(!sandbox.path("m.lpm").exists());
}

#[test]
fn levels_that_look_alike_get_a_warning() {
    let sandbox = Sandbox::new();
    let line = |row: usize| format!("{},{},{row}.5", ["rent", "RENT", "own"][row % 3], ["A+", "A-"][row % 2]);
    sandbox.write("k.csv", table("kind,grade,y", line));
    let said = sandbox.ok("train k.csv --target y --n-estimators 1 -o m.lpm").stderr;
    assert_has(&said, &["warning: column \"kind\" has both \"RENT\" and \"rent\""]);
    assert_eq!(said.matches("warning").count(), 1);
}
