//! The charts and the confusion table of a classifier.

use lodgepole_train::Outcomes;
use serde::Serialize;

use super::axis::{Axis, Unit, percent};
use super::chart::{COLOURS, Case, Chart, Point, colour, group_means};
use super::quality::cases;
use crate::explain::margin_names;
use crate::text::grouped;
use crate::{Classes, Model};

const MOST_CLASSES_IN_THE_TABLE: usize = 12;

/// A point on a calibration curve is mostly noise with fewer rows than this.
const ROWS_FOR_A_POINT: usize = 30;

/// The ROC and calibration curves of the commonest classes, each against the rest.
pub fn charts(model: &Model, outcomes: &Outcomes) -> Vec<Chart> {
    let is_wide = outcomes.predictions.width > outcomes.targets;
    let actual = |at: usize, labels: &[f64]| if is_wide { f64::from(labels[0] == at as f64) } else { labels[at] };
    let rows_of = |at| outcomes.labels.chunks(outcomes.targets).map(|labels| actual(at, labels)).sum::<f64>() as u64;
    let names = margin_names(model);
    let shown = commonest((0..names.len()).map(rows_of).collect(), COLOURS);
    let series: Vec<_> = shown.iter().map(|&at| cases(outcomes, at, |labels| actual(at, labels))).collect();
    let groups = |cases: &Vec<Case>| group_means(cases, (cases.len() / ROWS_FOR_A_POINT).clamp(2, 10));
    let calibrations: Vec<_> = series.iter().map(groups).collect();

    let class = if let [only] = &names[..] { format!("“{only}”") } else { "the class".into() };
    let some = if shown.len() < names.len() { format!(" These are the {COLOURS} commonest.") } else { String::new() };
    let share = |label: String, most: f64| Axis::around(label, Unit::Share, [0.0, most]);
    let mut roc = Chart::new(
        "ROC curve",
        format!("Each point is a cut-off. The nearer the top left, the better; the dashed line is chance.{some}"),
        share("Other rows flagged by mistake".into(), 1.0),
        share(format!("Rows of {class} found"), 1.0),
    );
    let most = calibrations.iter().flatten().map(|point| point.0.max(point.1)).fold(0.0, f64::max);
    let mut calibration = Chart::new(
        "Calibration",
        "Rows are grouped by their probability. On the dashed line, probabilities can be taken at face value.",
        share(format!("Predicted probability of {class}"), most),
        share("How often it was so".into(), most),
    );
    roc.diagonal();
    calibration.diagonal();
    for (at, (cases, points)) in series.iter().zip(calibrations).enumerate() {
        let style = colour(if names.len() > COLOURS { at } else { shown[at] });
        roc.line(&style, roc_points(cases));
        calibration.line(&style, points.iter().copied());
        calibration.dots(&style, points);
        for chart in [&mut roc, &mut calibration].into_iter().filter(|_| names.len() > 1) {
            chart.key(&style, &names[shown[at]]);
        }
    }
    vec![roc, calibration]
}

/// The positions of the greatest counts, in their own order.
fn commonest(counts: Vec<u64>, most: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..counts.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(counts[at]));
    order.truncate(most);
    order.sort_unstable();
    order
}

/// The false and true positive rates as the cut-off falls, leaving out steps that are too small to see.
fn roc_points(cases: &[Case]) -> Vec<Point> {
    let add = |(others, hits): Point, case: &Case| {
        (others + case.weight * (1.0 - case.actual), hits + case.weight * case.actual)
    };
    let (all, mut seen, mut points) = (cases.iter().fold((0.0, 0.0), add), (0.0, 0.0), vec![(0.0, 0.0)]);
    if all.0 == 0.0 || all.1 == 0.0 {
        return Vec::new();
    }
    for tied in cases.chunk_by(|a, b| a.predicted == b.predicted).rev() {
        seen = tied.iter().fold(seen, add);
        let (point, last) = ((seen.0 / all.0, seen.1 / all.1), points[points.len() - 1]);
        points.extend((point.0 + point.1 - last.0 - last.1 >= 0.006).then_some(point));
    }
    points.push((1.0, 1.0));
    points
}

/// The accuracy that needs no model, as a sentence to follow another.
pub fn guessing(counts: &[Vec<u64>], classes: &Classes) -> String {
    let totals: Vec<u64> = counts.iter().map(|row| row.iter().sum()).collect();
    let best = commonest(totals.clone(), 1)[0];
    let share = Unit::Share.show(totals[best] as f64 / totals.iter().sum::<u64>() as f64);
    format!(" Always saying “{}” would get {share}.", classes.names()[best])
}

#[derive(Serialize)]
struct Cell {
    rows: String,
    /// The percentage of the actual class.
    share: f64,
}

/// Rows by actual class and then by predicted class.
#[derive(Serialize)]
pub struct Confusion {
    names: Vec<String>,
    cells: Vec<Vec<Cell>>,
    left_out: usize,
}

impl Confusion {
    pub fn new(counts: &[Vec<u64>], classes: &Classes) -> Self {
        let (names, totals) = (classes.names(), counts.iter().map(|row| row.iter().sum()).collect::<Vec<u64>>());
        let shown = commonest(totals.clone(), MOST_CLASSES_IN_THE_TABLE);
        let cell = |actual: usize, rows: u64| Cell {
            rows: grouped(rows),
            share: percent(rows as f64 / totals[actual] as f64),
        };
        let row = |&actual: &usize| shown.iter().map(|&predicted| cell(actual, counts[actual][predicted])).collect();
        Self {
            names: shown.iter().map(|&at| names[at].clone()).collect(),
            cells: shown.iter().map(row).collect(),
            left_out: names.len() - shown.len(),
        }
    }
}
