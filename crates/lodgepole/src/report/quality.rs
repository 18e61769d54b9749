//! How well a model predicts the rows that the report was given.

use lodgepole_train::{Outcomes, outcomes};
use serde::Serialize;

use super::axis::{Axis, Unit};
use super::chart::{Case, Chart, Point};
use super::classes::{self, Confusion};
use super::metrics::Tile;
use super::numbers;
use crate::model::Objective;
use crate::text::count;
use crate::{Examples, PredictOptions, Predictor, TrainError, evaluate};

/// How far down a query's rows the chart of a ranking goes.
const PLACES: usize = 20;

#[derive(Serialize)]
pub struct Quality {
    rows: String,
    is_weighted: bool,
    tiles: Vec<Tile>,
    charts: Vec<Chart>,
    confusion: Option<Confusion>,
}

impl Quality {
    pub fn new(predictor: &Predictor, examples: &Examples, options: &PredictOptions) -> Result<Self, TrainError> {
        let (model, evaluation) = (predictor.model(), evaluate(predictor, examples, &[], options)?);
        let outcomes = outcomes(predictor, examples, options)?;
        let ranks =
            !outcomes.queries.is_empty() && matches!(model.objective, Objective::LambdaRank | Objective::Custom);
        let charts = match (model.classes(), &model.objective) {
            _ if ranks => vec![grades_by_place(&outcomes)],
            (Some(_), _) => classes::charts(model, &outcomes),
            (_, Objective::Quantile(levels)) if levels.len() > 1 => vec![numbers::coverage(model, levels, &outcomes)],
            _ => numbers::charts(model, &outcomes),
        };
        let mut rows = count(evaluation.rows, "row");
        if ranks {
            rows = format!("{rows} in {}", count(outcomes.queries.len() - 1, "query"));
        }
        let (counts, is_weighted) = (evaluation.confusion.as_deref().zip(model.classes()), examples.weights.is_some());
        let tile = |(metric, value): &(String, f64)| {
            let mut tile = Tile::new(metric, *value);
            if let Some((counts, classes)) = counts.filter(|_| metric == "accuracy" && !is_weighted) {
                tile.meaning += &classes::guessing(counts, classes);
            }
            tile
        };
        let confusion = counts.map(|(counts, classes)| Confusion::new(counts, classes));
        Ok(Self { rows, is_weighted, tiles: evaluation.metrics.iter().map(tile).collect(), charts, confusion })
    }
}

/// One column of predictions for the rows that have weight, in ascending order. `actual` is given a row's labels.
pub fn cases(outcomes: &Outcomes, column: usize, actual: impl Fn(&[f64]) -> f64) -> Vec<Case> {
    let predictions = outcomes.predictions.values.chunks(outcomes.predictions.width);
    let case = |(row, (predictions, labels)): (usize, (&[f64], _))| Case {
        predicted: predictions[column],
        actual: actual(labels),
        weight: outcomes.weights.as_ref().map_or(1.0, |weights| weights[row]),
    };
    let rows = predictions.zip(outcomes.labels.chunks(outcomes.targets)).enumerate();
    let mut cases: Vec<_> = rows.map(case).filter(|case| case.weight > 0.0).collect();
    cases.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    cases
}

/// The share of all the grades that lie in each query's first rows: in the model's order, the best, and a random one.
fn grades_by_place(outcomes: &Outcomes) -> Chart {
    let (scores, grades) = (&outcomes.predictions.values, &outcomes.labels);
    let longest = outcomes.queries.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0);
    let found_by = |key: &dyn Fn(usize) -> f64| -> Vec<Point> {
        let mut places = vec![0.0; longest];
        for ends in outcomes.queries.windows(2) {
            let weight = outcomes.weights.as_ref().map_or(1.0, |weights| weights[ends[0]]);
            let mut rows: Vec<_> = (ends[0]..ends[1]).collect();
            rows.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
            // Rows with equal keys come in no particular order, so each has their mean grade.
            let mean = |tied: &[usize]| tied.iter().map(|&row| grades[row]).sum::<f64>() / tied.len() as f64;
            let in_order = rows.chunk_by(|&a, &b| key(a) == key(b)).flat_map(|tied| vec![mean(tied); tied.len()]);
            places.iter_mut().zip(in_order).for_each(|(sum, grade)| *sum += weight * grade);
        }
        let share = |top: usize| places[..top].iter().sum::<f64>() / places.iter().sum::<f64>();
        (0..=longest.min(PLACES)).map(|top| (top as f64, share(top))).collect()
    };
    let lines = [
        ("c0", "This model", found_by(&|row| scores[row])),
        ("c2", "Best possible", found_by(&|row| grades[row])),
        ("guide", "Random", found_by(&|_| 0.0)),
    ];
    let x = Axis::over("Rows read from the top of each query", Unit::Whole, lines[1].2.iter().map(|point| point.0));
    let y = Axis::around("Share of the relevance found", Unit::Share, lines[1].2.iter().map(|point| point.1));
    let note = "A good ranking puts the most relevant rows first. The nearer the best possible order, the better.";
    let mut chart = Chart::new("What comes first", note, x, y);
    for (style, name, points) in lines {
        chart.line(style, points);
        chart.key(style, name);
    }
    chart
}
