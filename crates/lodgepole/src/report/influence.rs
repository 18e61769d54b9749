//! Which columns matter, and how.

use serde::Serialize;

use super::axis::{Axis, Unit, percent};
use super::chart::{COLOURS, Chart, Key, colour};
use super::describe::{capitalised, descending, margin_unit, outcome};
use crate::explain::{self, Dependence, DependenceOptions, ExplainError, Grid, dependence_in_trees, signed_importance};
use crate::{Model, PredictOptions, Predictor, Table};

const ROWS_FOR_SHAP: usize = 2000;
/// Very many columns or classes get fewer rows, so that there are no more SHAP values than this.
const MOST_SHAP_VALUES: usize = 1 << 24;
const DEPENDENCE_CHARTS: usize = 6;
const MOST_LEVELS: usize = 10;

#[derive(Serialize)]
struct Bar {
    name: String,
    value: String,
    /// Each stretch's style, and its percentage of the longest bar.
    parts: Vec<(&'static str, f64)>,
}

/// The columns with the greatest values.
#[derive(Serialize)]
pub struct Bars {
    bars: Vec<Bar>,
    /// How many more have any.
    left_out: usize,
    /// What the values are measured in, or what their direction speaks of.
    subject: Option<String>,
}

impl Bars {
    fn new(model: &Model, parts: Vec<Vec<(&'static str, f64)>>, unit: Unit, most: usize) -> Self {
        let totals: Vec<f64> = parts.iter().map(|parts| parts.iter().map(|part| part.1).sum()).collect();
        let (names, mut order) = (model.feature_names(), descending(&totals));
        order.retain(|&at| totals[at] > 0.0);
        let bar = |&at: &usize| Bar {
            name: names[at].clone(),
            value: unit.show_beside(totals[at], totals[order[0]]),
            parts: parts[at].iter().map(|&(style, value)| (style, percent(value / totals[order[0]]))).collect(),
        };
        Self {
            bars: order.iter().take(most).map(bar).collect(),
            left_out: order.len().saturating_sub(most),
            subject: None,
        }
    }
}

/// Shares of the gain. They have a direction if there is one margin, as what raises one class lowers another.
pub fn gain(model: &Model, most: usize) -> Bars {
    if let [only] = &signed_importance(model)[..] {
        let parts = only.iter().map(|share| vec![("c1", share.raises), ("c0", share.lowers)]).collect();
        return Bars { subject: Some(outcome(model)), ..Bars::new(model, parts, Unit::Share, most) };
    }
    Bars::new(model, model.importance().into_iter().map(|share| vec![("plain", share)]).collect(), Unit::Share, most)
}

/// The mean size of each column's SHAP values, over a sample of rows and all margins.
pub fn effects<'a>(
    predictor: &Predictor,
    table: &Table<'a>,
    options: &PredictOptions<'a>,
) -> Result<Vec<f64>, ExplainError> {
    let model = predictor.model();
    let rows = MOST_SHAP_VALUES.div_ceil(model.outputs() * model.schema.inputs.len()).min(ROWS_FOR_SHAP);
    let (table, options) = explain::sample(predictor, table, rows, options)?;
    let values = explain::contributions(predictor, &table, &options)?;
    let margins = values.values.chunks(model.schema.inputs.len() + 1);
    let mean = |at: usize| margins.clone().map(|margin| margin[at].abs()).sum::<f64>() / margins.len() as f64;
    Ok((0..model.schema.inputs.len()).map(mean).collect())
}

pub fn effect_bars(model: &Model, effects: &[f64], most: usize) -> Bars {
    let parts = effects.iter().map(|&effect| vec![("plain", effect)]).collect();
    Bars { subject: Some(margin_unit(model).into()), ..Bars::new(model, parts, Unit::Plain, most) }
}

#[derive(Serialize)]
struct Level {
    name: String,
    /// Shown if there is one series.
    value: Option<String>,
    /// Each series' style and place.
    dots: Vec<(String, f64)>,
}

/// A category's levels, one above another, along a scale of predictions.
#[derive(Serialize)]
pub struct Ladder {
    title: String,
    levels: Vec<Level>,
    /// Whether levels were left out.
    is_partial: bool,
    label: String,
    ends: [String; 2],
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Panel {
    Chart(Chart),
    Ladder(Ladder),
}

/// The dependence on each of the most important columns, on one scale.
#[derive(Serialize)]
pub struct Panels {
    panels: Vec<Panel>,
    legend: Vec<Key>,
    /// How many more classes, quantiles or targets there are than the legend has.
    left_out: usize,
}

pub fn dependence_charts(
    predictor: &Predictor,
    table: Option<&Table>,
    importance: &[f64],
    options: &PredictOptions,
) -> Result<Panels, ExplainError> {
    let (model, settings) = (predictor.model(), DependenceOptions::default());
    let names = model.feature_names();
    let mut found = Vec::new();
    for column in descending(importance).into_iter().filter(|&at| importance[at] > 0.0).take(DEPENDENCE_CHARTS) {
        let dependence = match table {
            Some(table) => explain::dependence(predictor, table, column, settings, options)?,
            None => dependence_in_trees(model, column, settings, &options.interrupt)?,
        };
        found.extend((dependence.means.values.len() > dependence.means.width).then_some((column, dependence)));
    }

    // The first of two classes has no margin, and its line would only mirror the second's.
    let (series, outputs) = (explain::margin_names(model), model.outputs());
    let shown = outputs.min(COLOURS);
    let rows_of = |dependence: &Dependence| -> Vec<Vec<f64>> {
        let rows = dependence.means.values.chunks(dependence.means.width);
        rows.map(|row| row[row.len() - outputs..][..shown].to_vec()).collect()
    };
    let unit = if model.classes().is_some() { Unit::Share } else { Unit::Plain };
    let label = capitalised(outcome(model).trim_start_matches("the "));
    let scale = Axis::around(label, unit, found.iter().flat_map(|(_, dependence)| rows_of(dependence)).flatten());
    let panel = |(column, dependence): &(usize, Dependence)| {
        let (title, rows) = (names[*column].clone(), rows_of(dependence));
        match &dependence.grid {
            Grid::Numbers(cells) => Panel::Chart(lines(title, cells, Unit::Plain, &rows, &scale)),
            Grid::Instants(cells) => Panel::Chart(lines(title, cells, Unit::Instant, &rows, &scale)),
            Grid::Levels(levels) => {
                let is_partial = model.schema.inputs[*column].kind.levels().len() > levels.len().min(MOST_LEVELS);
                // Rows say which levels are common. With none, any may be.
                let known = if table.is_some() { rows.len().min(MOST_LEVELS) } else { rows.len() };
                let levels = rungs(levels, &rows[..known], unit, &scale);
                Panel::Ladder(Ladder { title, levels, is_partial, label: scale.label.clone(), ends: scale.end_ticks() })
            }
        }
    };
    let legend = series.into_iter().take(shown).enumerate().map(|(at, name)| Key { style: colour(at), name });
    Ok(Panels {
        panels: found.iter().map(panel).collect(),
        legend: legend.filter(|_| outputs > 1).collect(),
        left_out: outputs - shown,
    })
}

fn lines(title: String, cells: &[f64], unit: Unit, rows: &[Vec<f64>], scale: &Axis) -> Chart {
    let unit = if unit == Unit::Plain && cells.iter().all(|cell| cell.fract() == 0.0) { Unit::Whole } else { unit };
    let mut chart = Chart::new(title, "", Axis::over("", unit, cells.iter().copied()), scale.clone());
    for series in 0..rows[0].len() {
        let points = cells.iter().copied().zip(rows.iter().map(|row| row[series]));
        chart.line(&colour(series), points.clone());
        chart.dots(&colour(series), points.filter(|_| cells.len() <= MOST_LEVELS));
    }
    chart
}

/// The levels from the highest prediction down, without the middle ones if there are too many.
fn rungs(levels: &[String], rows: &[Vec<f64>], unit: Unit, scale: &Axis) -> Vec<Level> {
    let firsts: Vec<_> = rows.iter().map(|row| row[0]).collect();
    let level = |at: usize| Level {
        name: levels[at].clone(),
        value: (rows[at].len() == 1).then(|| unit.show(rows[at][0])),
        dots: rows[at].iter().enumerate().map(|(series, &value)| (colour(series), scale.place(value))).collect(),
    };
    let mut order = descending(&firsts);
    if order.len() > MOST_LEVELS {
        order.drain(MOST_LEVELS / 2..order.len() - MOST_LEVELS / 2);
    }
    order.into_iter().map(level).collect()
}
