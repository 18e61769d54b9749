use lodgepole_explain::{ExplainError, contributions, contributions_on};
use lodgepole_kernels::Draw;
use lodgepole_model::*;

use crate::random::*;

/// Shapley's own formula, over every coalition of the five columns and the pair.
fn by_brute_force(model: &Model, margin: usize, row: &[f64]) -> Vec<f64> {
    const PLAYERS: usize = INPUTS + 1;
    let features = features(model, row);
    let worth: Vec<_> = (0..1 << PLAYERS).map(|known| expected(model, margin, &features, known)).collect();
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    let value = |player: usize| {
        let gain = |others: usize| {
            let size = others.count_ones() as usize;
            (worth[others | 1 << player] - worth[others]) * factorial(size) * factorial(PLAYERS - 1 - size)
        };
        (0..worth.len()).filter(|others| others >> player & 1 == 0).map(gain).sum::<f64>() / factorial(PLAYERS)
    };
    let half_of_the_pair = value(INPUTS) / 2.0;
    vec![value(0), value(1), value(2) + half_of_the_pair, value(3) + half_of_the_pair, value(4), worth[0]]
}

fn explain(model: &Model, rows: &[Vec<f64>]) -> Vec<f64> {
    contributions(&predictor(model), &table(model, rows), &PredictOptions::default()).unwrap().values
}

#[test]
fn values_are_those_of_brute_force() {
    for seed in 0..30 {
        let mut random = Random(Draw(seed));
        let (model, rows) = (random.model(), random.rows(19));
        let margins = rows.iter().flat_map(|row| (0..model.outputs()).map(move |margin| (row, margin)));
        let expected: Vec<_> = margins.flat_map(|(row, margin)| by_brute_force(&model, margin, row)).collect();
        assert_close(&explain(&model, &rows), &expected, 1e-13);
    }
}

#[test]
fn hessians_stand_in_where_a_model_has_no_counts() {
    let mut random = Random(Draw(1));
    let (mut model, rows) = (random.model(), random.rows(20));
    let counted = explain(&model, &rows);
    let trees = model.boosters.iter_mut().flat_map(|booster| &mut booster.trees);
    trees.flat_map(|tree| &mut tree.nodes).for_each(|node| node.rows = 0);
    assert_eq!(explain(&model, &rows), counted);
}

#[test]
fn they_add_up_to_the_margin_with_offsets_and_fewer_rounds() {
    for (seed, rounds) in (0..).zip([None, Some(0), Some(1), Some(3), Some(99)]) {
        let mut random = Random(Draw(seed));
        let (model, rows) = (random.model(), random.rows(300));
        let offsets = vec![Column::numbers(rows.iter().map(|_| random.fraction()))];
        let (predictor, table) = (predictor(&model), table(&model, &rows));
        let options = PredictOptions { offsets, rounds, ..PredictOptions::default() };
        let values = contributions(&predictor, &table, &options).unwrap().values;
        let sums: Vec<f64> = values.chunks(INPUTS + 1).map(|margin| margin.iter().sum()).collect();
        assert_close(&sums, &predictor.margins(&table, &options).unwrap().values, 1e-13);
    }
}

#[test]
fn a_row_has_the_same_bits_on_any_back_end_and_threads_and_among_any_rows() {
    let mut random = Random(Draw(7));
    let (model, rows) = (random.model(), random.rows(9000));
    let bits = |values: &[f64]| values.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    let (all, width) = (bits(&explain(&model, &rows)), model.outputs() * (INPUTS + 1));
    for backend in Backend::available() {
        for (part, threads) in [(0..9000, 1), (3..9000, 3), (0..0, 2), (77..78, 1), (250..291, 8)] {
            let options = PredictOptions { threads: Some(threads), ..PredictOptions::default() };
            let found = contributions_on(backend, &predictor(&model), &table(&model, &rows[part.clone()]), &options);
            let expected = &all[part.start * width..part.end * width];
            assert!(bits(&found.unwrap().values) == expected, "{} {part:?}", backend.name());
        }
    }
}

#[test]
fn sets_of_any_size_and_spread_are_followed() {
    let category = InputKind::Category { levels: (0..20_000).map(|level| format!("{level:05}")).collect() };
    let stump = |(levels, value): (Vec<u32>, f64)| Tree {
        nodes: vec![
            Node { split: split(0, Condition::OneOf(levels), 1), ..leaf(0.0, 2) },
            leaf(value, 1),
            leaf(-value, 1),
        ],
    };
    let sets = [vec![], vec![63, 64], vec![0, 19_999], (0..15_000).step_by(3).collect()];
    let model = model_of(vec![category], sets.into_iter().zip([1.0, 2.0, 4.0, 8.0]).map(stump).collect());
    let rows: Vec<_> = (0..20_000).map(f64::from).chain([f64::NAN]).map(|level| vec![level]).collect();
    let margins = predictor(&model).margins(&table(&model, &rows), &PredictOptions::default()).unwrap().values;
    assert_close(&explain(&model, &rows), &margins.iter().flat_map(|&margin| [margin, 0.0]).collect::<Vec<_>>(), 1e-13);
}

/// A tree that is 1 if every split's column is positive, and otherwise 0. A thousandth of the rows leave at each.
fn chain(depth: usize, columns: usize) -> Model {
    let mut nodes = vec![leaf(0.0, 1)];
    for level in 0..depth {
        nodes[2 * level].split = split(level % columns, Condition::AtMost(0.0), 2 * level + 1);
        nodes.extend([leaf(0.0, 1), leaf(1.0, 999)]);
    }
    model_of(vec![InputKind::Number; columns], vec![Tree { nodes }])
}

#[test]
fn very_deep_trees_lose_no_accuracy_and_need_no_stack() {
    for (depth, columns) in [(600, 600), (100_000, 4)] {
        // By symmetry, a row that passes every split has equal credits.
        let base = 0.999f64.powi(depth as i32);
        let expected = [vec![(1.0 - base) / columns as f64; columns], vec![base]].concat();
        assert_close(&explain(&chain(depth, columns), &[vec![1.0; columns]]), &expected, 1e-12);
    }
}

#[test]
fn an_interrupt_is_heard() {
    let (model, options) = (chain(3, 3), PredictOptions::default());
    options.interrupt.raise();
    let outcome = contributions(&predictor(&model), &table(&model, &[vec![1.0; 3]]), &options);
    assert!(matches!(outcome, Err(ExplainError::Predict(PredictError::Interrupted(_)))));
}
