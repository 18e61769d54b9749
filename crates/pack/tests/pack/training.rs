//! A packed file gives the model of its source, or an error that says what to keep.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_kernels::Draw;
use lodgepole_model::{Model, PredictOptions, Predictor, Table, Value};
use lodgepole_train::{Examples, Job, Params, Roles, TrainError, cross_validate, fit};

use crate::tables::{from_bytes, mixed, options, to_bytes};

fn packed(table: &Table, keep: &[&str], max_bin: usize) -> Table<'static> {
    from_bytes(to_bytes(table, &options(table, keep, max_bin)))
}

/// A job from roles and parameters that are written as `name=value`.
fn job(table: &Table<'static>, settings: &str) -> Job<'static> {
    let (mut table, mut roles, mut params) = (table.clone(), Roles::default(), Params::default());
    for (name, value) in settings.split(' ').filter_map(|setting| setting.split_once('=')) {
        let column = Some(value.to_owned());
        match name {
            "target" => roles.targets.extend(column),
            "weight" => roles.weight = column,
            "offset" => roles.offset = column,
            "query" => roles.query = column,
            "fold" => roles.fold = column,
            "group" => roles.group = column,
            "time" => roles.time = column,
            "exclude" => drop(table.remove(value).unwrap()),
            _ => params.set(name, &Value::Text(value.into())).unwrap(),
        }
    }
    Job::new(Examples::from_table(table, &roles).unwrap(), params)
}

fn train(job: &Job) -> Result<Model, TrainError> {
    Ok(fit(job, &mut |_| ControlFlow::Continue(()))?.model)
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, impl ToString>, words: &[&str]) {
    let message = outcome.err().expect("it was accepted").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

const PLAIN: &str = "target=y exclude=label n_estimators=5";

#[test]
fn the_model_is_that_of_the_source() {
    let tasks = [
        "target=y exclude=label max_rounds=4",
        "target=label exclude=y max_rounds=4 group=query",
        "target=label exclude=y max_rounds=4 time=query categorical_features=weight,few",
        "target=y exclude=label n_estimators=6 subsample=0.7 offset=few",
        "target=y fold=id exclude=x max_rounds=2",
        "target=few query=query n_estimators=4",
    ];
    for (seed, task) in (0..18).zip(tasks.iter().cycle()) {
        let draw = Draw(seed).with(0);
        let (rows, max_bin) =
            (if seed < 2 { 20_000 } else { 200 + draw.below(2500) }, [255, 15, 700][seed as usize / 6]);
        let extra = ["", "exclude=city", "exclude=thick", "exclude=code"][draw.with(1).below(4)];
        let weight = if task.contains("weight") || draw.with(2).below(2) == 0 { "" } else { "weight=weight" };
        let (table, settings) = (mixed(seed, rows), format!("{task} {extra} {weight} random_state={seed}"));
        let expected = train(&job(&table, &format!("{settings} max_bin={max_bin}"))).unwrap();
        let found = train(&job(&packed(&table, &["y", "weight", "query"], max_bin), &settings)).unwrap();
        assert!(found.to_bytes() == expected.to_bytes(), "{settings} on {rows} rows");
    }
}

#[test]
fn a_column_that_lost_its_numbers_is_only_a_numeric_feature() {
    let table = packed(&mixed(1, 900), &[], 255);
    for role in ["target", "weight", "offset", "query", "fold", "group", "time"] {
        let job = job(&table, &format!("{role}=weight {}", if role == "target" { "" } else { "target=few" }));
        assert_refused(train(&job), &[role, "--keep weight"]);
        assert_refused(cross_validate(&job), &[role, "--keep weight"]);
    }
    assert_refused(train(&job(&table, "target=few categorical_features=weight")), &["\"weight\"", "--keep"]);
    let taken = table.take((0..500).collect());
    assert_refused(train(&job(&taken, "target=y")), &["--keep y"]);
    for table in [&table, &taken] {
        assert_refused(train(&job(table, "target=few max_bin=63")), &["max_bin", "63", "255"]);
    }
}

#[test]
fn bins_are_predicted_only_by_a_model_that_splits_on_their_edges() {
    let (table, other) = (mixed(2, 1500), mixed(3, 1500));
    let (ours, theirs) = (packed(&table, &["y"], 255), packed(&other, &["y"], 255));
    let predict = |model: &Arc<Model>, table: &Table| {
        Predictor::new(Arc::clone(model)).unwrap().predict(table, &PredictOptions::default()).map(|found| found.values)
    };
    // A model of some rows shares the file's bins, so it holds for the source's numbers too.
    for rows in [ours.clone(), ours.take((0..1500).step_by(2).collect())] {
        let model = Arc::new(train(&job(&rows, PLAIN)).unwrap());
        assert_eq!(predict(&model, &ours).unwrap(), predict(&model, &table).unwrap());
        assert_refused(predict(&model, &theirs), &["\"x\"", "--keep"]);
        assert_refused(model.schema.bind(&ours), &["--keep"]);
    }
}

#[test]
fn evaluation_sets_and_earlier_models_give_the_same_model_or_an_error() {
    let (table, other) = (mixed(4, 1500), mixed(5, 700));
    let (ours, theirs) = (packed(&table, &["y"], 255), packed(&other, &["y"], 255));
    let exact = packed(&other, &["y", "x", "weight", "thick"], 255);
    let scored = |table: &Table<'static>, set: &Table<'static>| {
        train(&Job { eval_sets: vec![job(set, PLAIN).examples], ..job(table, PLAIN) }).map(|model| model.to_bytes())
    };
    assert!(scored(&ours, &other).unwrap() == scored(&table, &other).unwrap());
    assert!(scored(&ours, &exact).unwrap() == scored(&table, &other).unwrap());
    let tail = |table: &Table<'static>| table.take((1000..1500).collect());
    assert!(scored(&ours, &tail(&ours)).unwrap() == scored(&table, &tail(&table)).unwrap());
    assert_refused(scored(&ours, &theirs), &["evaluation set 0", "--keep"]);
    assert_refused(scored(&table, &theirs), &["evaluation set 0", "--keep"]);

    let continued = |table: &Table<'static>, earlier: &Table<'static>| {
        let init = Some(Arc::new(train(&job(earlier, PLAIN))?));
        train(&Job { init, ..job(table, PLAIN) }).map(|model| model.to_bytes())
    };
    assert!(continued(&ours, &table).unwrap() == continued(&table, &table).unwrap());
    assert!(continued(&exact, &table).unwrap() == continued(&other, &table).unwrap());
    assert_refused(continued(&theirs, &table), &["--keep"]);
}

#[test]
fn cross_validation_is_that_of_the_source_where_nothing_was_lost() {
    let table = mixed(6, 900);
    let validate = |table, extra| cross_validate(&job(table, &format!("{PLAIN} n_folds=2 {extra}"))).unwrap();
    let (exact, lossy) =
        (packed(&table, &["x", "y", "weight", "thin", "thick", "query"], 31), packed(&table, &["y"], 31));
    let expected = validate(&table, "max_bin=31");
    assert_eq!(validate(&exact, "").predictions.values, expected.predictions.values);
    let ratio = validate(&lossy, "").folds[0].metrics[0].1 / expected.folds[0].metrics[0].1;
    assert!((ratio - 1.0).abs() < 0.03, "{ratio}");
}
