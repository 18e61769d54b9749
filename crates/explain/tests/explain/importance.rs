use lodgepole_explain::{Direction, ExplainError, Shuffles, permutation_rises, signed_importance, split_counts};
use lodgepole_kernels::Draw;
use lodgepole_model::*;

use crate::random::*;

/// A split that sends 30 rows left to 0, and 10 right to `right`.
fn stump(feature: usize, condition: Condition, right: f64) -> Tree {
    Tree { nodes: vec![Node { split: split(feature, condition, 1), ..leaf(0.0, 40) }, leaf(0.0, 30), leaf(right, 10)] }
}

#[test]
fn both_directions_add_up_to_the_share_of_gain() {
    for seed in 0..10 {
        let model = Random(Draw(seed)).model();
        let signed = signed_importance(&model);
        let total = |at: usize| signed.iter().map(|margin| margin[at].raises + margin[at].lowers).sum();
        assert_close(&(0..INPUTS).map(total).collect::<Vec<_>>(), &model.importance(), 1e-14);
    }
}

#[test]
fn numbers_go_by_their_order_and_the_rest_by_each_side_s_gain() {
    let category = InputKind::Category { levels: vec!["a".into(), "b".into()] };
    let trees = vec![
        stump(0, Condition::AtMost(0.0), 1.0),
        stump(1, Condition::AtMost(0.0), -1.0),
        stump(2, Condition::AtMost(f64::INFINITY), -1.0),
        stump(3, Condition::OneOf(vec![0]), 1.0),
    ];
    let model = model_of(vec![InputKind::Number, InputKind::Number, InputKind::Number, category], trees);
    // Around the mean of 0.25, the 10 rows have 10 × 0.75² and the 30 have 30 × 0.25², which is a third as much.
    let expected = [1.0, 0.0, 0.25, 0.75].map(|up| Direction { raises: up / 4.0, lowers: (1.0 - up) / 4.0 });
    assert_eq!(signed_importance(&model), [expected]);
}

#[test]
fn splits_are_counted_for_the_columns_behind_them() {
    let mut model = Random(Draw(0)).model();
    let trees = [0, 4, 5, 6, 7, 8].map(|feature| stump(feature, Condition::AtMost(1.0), 1.0));
    model.boosters = model_of(vec![], trees.into()).boosters;
    assert_eq!(split_counts(&model), [1.0, 0.0, 1.5, 0.5, 3.0]);
}

#[test]
fn shuffling_costs_what_theory_says() {
    let trees = vec![stump(0, Condition::AtMost(0.0), 2.0), stump(2, Condition::AtMost(0.0), 1.0)];
    let (model, mut random) = (model_of(vec![InputKind::Number; 3], trees), Random(Draw(0)));
    let rows: Vec<_> = (0..4000).map(|_| vec![random.fraction(), random.fraction(), random.fraction()]).collect();
    let (predictor, table) = (predictor(&model), table(&model, &rows));
    let predict = |table: &Table| predictor.predict(table, &PredictOptions::default()).unwrap().values;
    let labels = predict(&table);
    let squared_error = |table: Table| {
        Ok::<_, ExplainError>(predict(&table).iter().zip(&labels).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 4000.0)
    };
    let rises =
        |seed| permutation_rises(&model, &table, Shuffles { repeats: 2, seed }, squared_error).unwrap().concat();
    // Half of the rows change sides, and are then wrong by the whole step.
    assert_close(&rises(0), &[2.0, 2.0, 0.0, 0.0, 0.5, 0.5], 0.1);
    assert!(rises(0) == rises(0) && rises(0) != rises(1) && rises(0)[0] != rises(0)[1]);
}
