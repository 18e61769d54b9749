//! What the parameters promise of a tree holds in the model.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_model::{Column, FeatureId, Model, Table, Tree};
use lodgepole_train::{Examples, Job, fit};

use crate::tables::{OBJECTIVES, examples, job, margins, params, train};

fn trees(model: &Model) -> impl Iterator<Item = &Tree> {
    model.boosters.iter().flat_map(|booster| &booster.trees)
}

/// The features on the path to each leaf.
fn paths(tree: &Tree) -> Vec<Vec<FeatureId>> {
    let mut paths = vec![Vec::new(); tree.nodes.len()];
    for (at, split) in tree.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split.as_ref()?))) {
        let path = [&paths[at][..], &[split.feature]].concat();
        paths[split.left as usize..][..2].fill(path);
    }
    paths.into_iter().zip(&tree.nodes).filter(|(_, node)| node.split.is_none()).map(|(path, _)| path).collect()
}

#[test]
fn leaves_have_the_rows_and_means_that_they_claim() {
    for policy in ["best_first", "symmetric"] {
        let settings = "n_estimators=1 learning_rate=1 reg_lambda=0 min_child_samples=37 max_leaves=25 max_depth=6";
        let job = job("squared_error", 5000, &format!("{settings} derived_features=none grow_policy={policy}"));
        let (model, labels) = (train(&job), job.examples.targets[0].to_vec());
        let inputs = model.schema.bind(&job.examples.features).unwrap();
        let (tree, mut reached) = (&model.boosters[0].trees[0], std::collections::BTreeMap::<_, Vec<f64>>::new());
        for (row, &label) in labels.iter().enumerate() {
            let cell = |feature: FeatureId| {
                let mut cell = [0.0];
                inputs[feature.index()].read(row, &mut cell);
                cell[0]
            };
            reached.entry(tree.leaf(cell)).or_default().push(label);
        }
        assert!(reached.len() == 25 || policy == "symmetric" && (8..25).contains(&reached.len()));
        assert!(paths(tree).iter().all(|path| path.len() <= 6));
        for (leaf, labels) in reached {
            let mean = labels.iter().sum::<f64>() / labels.len() as f64;
            assert!(labels.len() >= 37 && tree.nodes[leaf].rows == labels.len() as u64);
            assert!((model.boosters[0].base[0] + tree.nodes[leaf].value - mean).abs() < 1e-6);
        }
    }
}

#[test]
fn rounding_does_not_split_a_pure_leaf() {
    let columns = [7, 101, 997].map(|period| Column::numbers((0..20_000).map(|row| f64::from(row % period))));
    for (objective, high) in [("squared_error", 0.37), ("log_loss", 1.0)] {
        let labels = Column::numbers((0..20_000).map(|row| if row % 7 < 2 { high } else { 0.0 }));
        let examples = Examples::new(Table::new(columns.to_vec()).unwrap(), vec![labels]);
        let model = train(&Job::new(examples, params(&format!("objective={objective} n_estimators=20 reg_lambda=0"))));
        assert!(trees(&model).all(|tree| tree.nodes.len() == 3), "{objective}");
    }
}

#[test]
fn penalties_and_floors_take_effect() {
    let model = |settings: &str| train(&job("squared_error", 2000, &format!("n_estimators=3 {settings}")));
    assert!(
        trees(&model("min_split_gain=60")).flat_map(Tree::splits).map(|split| split.gain).fold(f64::INFINITY, f64::min)
            > 60.0
    );
    assert!(trees(&model("min_child_weight=150")).flat_map(|tree| &tree.nodes).all(|node| node.hessian >= 150.0));
    assert!(trees(&model("max_delta_step=0.5")).flat_map(|tree| &tree.nodes).all(|node| node.value.abs() <= 0.05));
    assert!(trees(&model("reg_alpha=1e9")).all(|tree| tree.nodes.len() == 1 && tree.nodes[0].value == 0.0));
    assert!(trees(&model("subsample=0.3")).all(|tree| (500..700).contains(&tree.nodes[0].rows)));
    assert!(
        trees(&model("colsample_bytree=0.01"))
            .all(|tree| paths(tree).concat().windows(2).all(|pair| pair[0] == pair[1]))
    );
}

#[test]
fn a_symmetric_tree_asks_one_question_a_level() {
    let model = train(&job("squared_error", 4000, "n_estimators=5 grow_policy=symmetric max_depth=4"));
    for tree in trees(&model) {
        let mut questions: Vec<_> = tree.splits().map(|split| (split.feature, &split.condition)).collect();
        questions.dedup();
        assert!(questions.len() <= 4 && tree.splits().count() > 7);
    }
}

#[test]
fn constraints_hold_under_every_objective() {
    for objective in OBJECTIVES.into_iter().filter(|&objective| objective != "multiclass") {
        // The label rises with `a`, so only the noise can make it fall.
        let settings = "max_rounds=15 n_folds=2 max_leaves=100 min_child_samples=2 learning_rate=0.3";
        let job = job(
            objective,
            1500,
            &format!("{settings} monotone_constraints=a=1 interaction_constraints=a,b,few;few,some"),
        );
        let model = train(&job);
        let columns = |feature: &FeatureId| match feature.index().checked_sub(7) {
            None => vec![feature.index()],
            Some(at) => model
                .derived
                .iter()
                .flat_map(|derived| vec![derived; derived.features()])
                .nth(at)
                .unwrap()
                .sources()
                .map(FeatureId::index)
                .collect(),
        };
        for path in trees(&model).flat_map(paths) {
            let sets: [&[usize]; 5] = [&[0, 1, 2], &[1, 5], &[3], &[4], &[6]];
            assert!(
                sets.iter().any(|set| path.iter().flat_map(columns).all(|column| set.contains(&column))),
                "{objective}: {path:?}"
            );
        }
        let at = |a: i32| {
            let mut columns = job.examples.features.take((0..100).collect()).columns().to_vec();
            columns[0] = Column::numbers([f64::from(a) / 8.0; 100]).named("a");
            margins(model.clone(), &Table::new(columns).unwrap())
        };
        let sweep: Vec<_> = (-24..24).map(at).collect();
        assert!(
            sweep.windows(2).all(|pair| pair[0].iter().zip(&pair[1]).all(|(low, high)| low <= high)),
            "{objective}"
        );
        assert_ne!(sweep[0], sweep[47]);
    }
}

#[test]
fn a_continued_model_predicts_what_training_saw() {
    // The first model knows fewer levels, so its sets and tables have to move.
    for (first, second) in [("max_rounds=8", "max_rounds=4"), ("n_estimators=8", "n_estimators=4")] {
        let (mut job, test) = (job("squared_error", 2000, second), examples("squared_error", 500, 7));
        job.init = Some(Arc::new(train(&self::job("squared_error", 300, first))));
        job.eval_sets = vec![test.clone()];
        let trained = fit(&job, &mut |_| ControlFlow::Continue(())).unwrap();
        let errors = margins(trained.model, &test.features)
            .into_iter()
            .zip(test.targets[0].to_vec())
            .map(|(margin, label)| margin - label);
        let rmse = (errors.map(|error| error * error).sum::<f64>() / 500.0).sqrt();
        assert!((rmse - trained.scores[0].value).abs() < 1e-9, "{first}");
    }
}

#[test]
fn a_rate_that_diverges_is_halved() {
    let trained =
        fit(&job("squared_error", 1000, "learning_rate=16 n_folds=2"), &mut |_| ControlFlow::Continue(())).unwrap();
    // A constant scores about 1.6, and a rate of 16 would multiply that by 15 in each round.
    assert!(trained.scores[0].value < 1.6, "{:?}", trained.scores);
    assert!(trees(&trained.model).flat_map(|tree| &tree.nodes).all(|node| node.value.abs() < 30.0));
}
