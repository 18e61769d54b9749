use lodgepole_explain::{Dependence, DependenceOptions, Grid, dependence, dependence_in_trees, sample_rows};
use lodgepole_kernels::Draw;
use lodgepole_model::*;

use crate::random::*;

/// The grid as the model's own cells.
fn cells(model: &Model, column: usize, found: &Dependence) -> Vec<f64> {
    let known = model.schema.inputs[column].kind.levels();
    match &found.grid {
        Grid::Numbers(cells) | Grid::Instants(cells) => cells.clone(),
        Grid::Levels(levels) => levels.iter().map(|level| known.binary_search(level).unwrap() as f64).collect(),
    }
}

#[test]
fn each_point_is_the_mean_prediction_with_the_column_replaced() {
    let (mut random, options) = (Random(Draw(3)), PredictOptions::default());
    let (model, rows) = (random.model(), random.rows(90));
    let predictor = predictor(&model);
    for column in 0..INPUTS {
        let found = dependence(&predictor, &table(&model, &rows), column, Default::default(), &options).unwrap();
        let cells = cells(&model, column, &found);
        assert_eq!(cells.len(), [7, 7, 6, 6, 40][column]);
        for (&cell, means) in cells.iter().zip(found.means.values.chunks(found.means.width)) {
            let mut rows = rows.clone();
            rows.iter_mut().for_each(|row| row[column] = cell);
            let each = predictor.predict(&table(&model, &rows), &options).unwrap();
            let mean = |at: usize| each.values.chunks(each.width).map(|row| row[at] / 90.0).sum();
            assert_close(means, &(0..each.width).map(mean).collect::<Vec<_>>(), 1e-13);
        }
    }
}

#[test]
fn with_no_table_only_that_column_is_known() {
    let model = Random(Draw(4)).model();
    for column in 0..INPUTS {
        let found = dependence_in_trees(&model, column, DependenceOptions::default(), &Interrupt::default()).unwrap();
        let cells = cells(&model, column, &found);
        assert!(cells.len() > 2);
        for (&cell, means) in cells.iter().zip(found.means.values.chunks(found.means.width)) {
            let row: Vec<_> = (0..INPUTS).map(|at| if at == column { cell } else { f64::NAN }).collect();
            let margin = |margin| expected(&model, margin, &features(&model, &row), 1 << column);
            assert_close(means, &(0..model.outputs()).map(margin).collect::<Vec<_>>(), 1e-13);
        }
    }
}

#[test]
fn a_column_that_is_nearly_all_zeros_shows_its_other_values() {
    let model = model_of(vec![InputKind::Number], vec![]);
    let rows: Vec<_> = (0..5000).map(|row| vec![f64::from(row - 4950).max(0.0)]).collect();
    let found = dependence(&predictor(&model), &table(&model, &rows), 0, Default::default(), &Default::default());
    assert!(cells(&model, 0, &found.unwrap()).len() > 10);
}

#[test]
fn samples_ascend_and_are_whole_when_they_can_be() {
    assert_eq!(sample_rows(4, 9)[..], [0, 1, 2, 3]);
    assert!(sample_rows(0, 9).is_empty());
    let rows = sample_rows(1000, 500);
    assert!(rows.len() == 500 && rows.is_sorted_by(|a, b| a < b) && rows[499] < 1000);
    assert!((200..300).contains(&rows.iter().filter(|&row| row % 2 == 0).count()));
}
