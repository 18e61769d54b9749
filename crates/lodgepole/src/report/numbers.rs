//! The charts of a regression.

use lodgepole_train::Outcomes;

use super::axis::{Axis, Unit};
use super::chart::{COLOURS, Case, Chart, colour, group_means};
use super::quality::cases;
use crate::Model;
use crate::explain::sample_rows;

const MOST_TARGETS: usize = 4;
const MOST_DOTS: usize = 700;
const PILLARS: usize = 30;

/// This share of the rows at each end may lie outside a chart, so that a few cannot squeeze the rest.
const TAIL: f64 = 0.005;

/// Predictions against labels, and the spread of the errors, for each of the first targets.
pub fn charts(model: &Model, outcomes: &Outcomes) -> Vec<Chart> {
    let of_target = |at: usize| {
        let cases = cases(outcomes, at, |labels| labels[at]);
        let errors = cases.iter().map(|case| (case.actual - case.predicted, case.weight)).collect();
        [scatter(titled("Predicted and actual", model, at), &cases), histogram(titled("Errors", model, at), errors)]
    };
    (0..outcomes.targets.min(MOST_TARGETS)).flat_map(of_target).collect()
}

/// The spread of the errors that training saw on rows that it held out.
pub fn held_out_errors(model: &Model) -> Vec<Chart> {
    let chart = |(at, residuals): (usize, &crate::model::Residuals)| {
        histogram(titled("Errors", model, at), residuals.quantiles.iter().map(|&error| (error, 1.0)).collect())
    };
    model.residuals.iter().enumerate().take(MOST_TARGETS).map(chart).collect()
}

/// How many labels fall below each predicted quantile.
pub fn coverage(model: &Model, levels: &[f64], outcomes: &Outcomes) -> Chart {
    let axis = |label| Axis::around(label, Unit::Share, [0.0, 1.0]);
    let note = "On the dashed line, each quantile has as many rows below it as it should.";
    let mut chart = Chart::new("Coverage", note, axis("Quantile"), axis("Rows at or below it"));
    chart.diagonal();
    for target in 0..model.targets.len().min(COLOURS) {
        let below = |(at, &level): (usize, &f64)| {
            let cases = cases(outcomes, target * levels.len() + at, |labels| labels[target]);
            let covered = cases.iter().filter(|case| case.actual <= case.predicted).map(|case| case.weight);
            (level, covered.sum::<f64>() / cases.iter().map(|case| case.weight).sum::<f64>())
        };
        let points: Vec<_> = levels.iter().enumerate().map(below).collect();
        chart.line(&colour(target), points.iter().copied());
        chart.dots(&colour(target), points);
    }
    chart
}

fn titled(title: &str, model: &Model, target: usize) -> String {
    match &model.targets[..] {
        [_] => title.into(),
        targets => format!("{title}: {}", targets[target].name.clone().unwrap_or(format!("target {target}"))),
    }
}

/// The values below which these shares of the weight lie.
fn quantiles<const N: usize>(mut weighted: Vec<(f64, f64)>, shares: [f64; N]) -> [f64; N] {
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let total: f64 = weighted.iter().map(|(_, weight)| weight).sum();
    shares.map(|share| {
        let mut left = share * total;
        let reached = weighted.iter().find(|(_, weight)| {
            left -= weight;
            left <= 0.0
        });
        reached.or(weighted.last()).map_or(f64::NAN, |(value, _)| *value)
    })
}

fn scatter(title: String, cases: &[Case]) -> Chart {
    let ends = |value: fn(&Case) -> f64| {
        quantiles(cases.iter().map(|case| (value(case), case.weight)).collect(), [TAIL, 1.0 - TAIL])
    };
    let means = group_means(cases, (cases.len() / 30).clamp(2, 20));
    let predicted = ends(|case| case.predicted);
    let actual = ends(|case| case.actual).into_iter().chain(means.iter().map(|point| point.1));
    let x = Axis::around("Predicted", Unit::Plain, predicted);
    let y = Axis::around("Actual", Unit::Plain, actual.chain(x.ends()));
    let mut chart =
        Chart::new(title, "Each dot is a row of a sample. On the dashed line, a prediction is exact.", x, y);
    let sample = sample_rows(cases.len(), MOST_DOTS);
    chart.dots("c0 faint", sample.iter().map(|&at| (cases[at].predicted, cases[at].actual)));
    chart.diagonal();
    chart.line("c1", means);
    chart.key("c1", "Mean of rows with like predictions");
    chart
}

fn histogram(title: String, errors: Vec<(f64, f64)>) -> Chart {
    let [least, low, high, most] = quantiles(errors.clone(), [TAIL, 0.05, 0.95, 1.0 - TAIL]);
    let x = Axis::over("Actual less predicted", Unit::Plain, [least, 0.0, most]);
    let ([start, end], total) = (x.ends(), errors.iter().map(|(_, weight)| weight).sum::<f64>());
    let mut shares = vec![0.0; (errors.len() / 10).clamp(5, PILLARS)];
    let (width, last) = ((end - start) / shares.len() as f64, shares.len() - 1);
    for (error, weight) in errors.into_iter().filter(|(error, _)| x.holds(*error)) {
        shares[(((error - start) / width) as usize).min(last)] += weight / total;
    }
    let y = Axis::around("Share of rows", Unit::Share, shares.iter().copied().chain([0.0]));
    let [low, high] = [low, high].map(|error| Unit::Plain.show(error));
    let note = format!("Nine in ten errors lie between {low} and {high}. Right of zero, the prediction was too low.");
    let (zero, mut chart) = (y.ends().map(|height| (0.0, height)), Chart::new(title, note, x, y));
    for (at, share) in shares.into_iter().enumerate() {
        chart.pillar([at, at + 1].map(|edge| start + edge as f64 * width), share);
    }
    chart.line("guide", zero);
    chart
}
