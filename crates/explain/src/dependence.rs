//! Partial dependence: how predictions move as one column does.

use std::sync::Arc;

use lodgepole_model::{
    Backend, Condition, Derived, InputKind, Interrupt, LevelStatistic, LevelTable, Link, Model, PredictOptions,
    Predictions, Predictor, Split, Table, Tree, Values,
};

use crate::ExplainError;
use crate::cover::{means, shares, trees_of};
use crate::inputs::{replaced, sample, sample_rows, separable, sources};
use crate::players::Players;

/// The grid is chosen from at most this many of a column's cells.
const CELLS_FOR_THE_GRID: usize = 100_000;

/// How much work a dependence takes, and its scale.
#[derive(Clone, Copy, Debug)]
pub struct DependenceOptions {
    /// The most values of the column to try.
    pub points: usize,
    /// The most rows to average over.
    pub rows: usize,
    /// Whether to give margins rather than predictions.
    pub margins: bool,
}

impl Default for DependenceOptions {
    fn default() -> Self {
        Self { points: 40, rows: 2000, margins: false }
    }
}

/// The values that a column was given.
#[derive(Clone, Debug, PartialEq)]
pub enum Grid {
    /// Ascending.
    Numbers(Vec<f64>),
    /// Seconds since 1970 began in UTC, ascending.
    Instants(Vec<f64>),
    /// The commonest first, if that is known.
    Levels(Vec<String>),
}

/// What a model predicts for each value of one column.
#[derive(Clone, Debug, PartialEq)]
pub struct Dependence {
    /// The values.
    pub grid: Grid,
    /// A row for each.
    pub means: Predictions,
}

/// The mean prediction for a sample of a table's rows, when all are given each value of one input column in turn.
/// The values are evenly spaced quantiles of the column, or its commonest levels.
pub fn dependence<'a>(
    predictor: &Predictor,
    table: &Table<'a>,
    column: usize,
    settings: DependenceOptions,
    options: &PredictOptions<'a>,
) -> Result<Dependence, ExplainError> {
    let model = predictor.model();
    let kind = check(model, column, settings)?;
    let (sample, options) = sample(predictor, table, settings.rows, options)?;
    let (table, rows) = (&separable(model, table), sample_rows(table.rows(), CELLS_FOR_THE_GRID));
    let mut seen = vec![0.0; rows.len()];
    model.schema.bind(table)?[column].gather(&rows, &mut seen);
    let cells = match kind {
        InputKind::Category { levels } => {
            let mut counts = vec![0.0; levels.len()];
            seen.iter().filter(|cell| !cell.is_nan()).for_each(|&level| counts[level as usize] += 1.0);
            commonest(&counts, settings.points)
        }
        _ => spread(seen.clone(), settings.points),
    };

    let width = link(model, settings).width(model.outputs());
    let (source, mut values) = (sources(model, table)?[column], Vec::new());
    for at in cells.iter().filter_map(|cell| seen.iter().position(|seen| seen == cell)) {
        let constant = table.columns()[source].take(vec![rows[at]; sample.rows()].into());
        let table = replaced(&sample, source, constant)?;
        let predict = if settings.margins { Predictor::margins } else { Predictor::predict };
        let each = predict(predictor, &table, &options)?.values;
        values.extend((0..width).map(|at| each[at..].iter().step_by(width).sum::<f64>() / sample.rows() as f64));
    }
    Ok(Dependence { grid: grid(kind, cells), means: Predictions { values, width } })
}

/// The same with no table. Splits on the column follow its value, and others divide as the training rows did. That
/// gives a mean margin with no offset, and the prediction is the one for that margin. The values are taken from the
/// trees' thresholds, so a number or date that no split tests directly has none.
pub fn dependence_in_trees(
    model: &Model,
    column: usize,
    settings: DependenceOptions,
    interrupt: &Interrupt,
) -> Result<Dependence, ExplainError> {
    let kind = check(model, column, settings)?;
    let cells = match kind {
        InputKind::Category { levels } => commonest(&level_counts(model, column, levels.len()), settings.points),
        _ => around_thresholds(model, column, settings.points),
    };
    let unknown: Arc<dyn Values> = Arc::new(vec![f64::NAN; cells.len()]);
    let mut inputs = vec![unknown; model.schema.inputs.len()];
    inputs[column] = Arc::new(cells.clone());
    let (features, players) = (model.with_derived(inputs), Players::new(model));
    let link = link(model, settings);
    let (width, mut values) = (link.width(model.outputs()), Vec::new());
    for point in 0..cells.len() {
        interrupt.check()?;
        let divide = |tree: &Tree, split: &Split| {
            if players.of(split.feature) != column {
                return shares(tree, split);
            }
            let mut value = [0.0];
            features[split.feature.index()].read(point, &mut value);
            if split.goes_left(value[0]) { [1.0, 0.0] } else { [0.0, 1.0] }
        };
        let margin = |margin: usize| {
            let base: f64 = model.boosters.iter().map(|booster| booster.weight * booster.base[margin]).sum();
            let trees = trees_of(model, margin, None);
            trees.fold(base, |sum, (weight, tree)| sum + weight * means(tree, |split| divide(tree, split))[0])
        };
        values.extend((0..model.outputs()).map(margin));
        values.resize((point + 1) * width, 0.0);
    }
    link.apply(&mut values, width, Backend::available()[0]);
    Ok(Dependence { grid: grid(kind, cells), means: Predictions { values, width } })
}

fn check(model: &Model, position: usize, settings: DependenceOptions) -> Result<&InputKind, ExplainError> {
    match model.schema.inputs.get(position) {
        None => Err(ExplainError::Position { position, columns: model.schema.inputs.len() }),
        Some(_) if settings.points < 2 => Err(ExplainError::TooFew("points", 2)),
        Some(_) if settings.rows == 0 => Err(ExplainError::TooFew("rows", 1)),
        Some(input) => Ok(&input.kind),
    }
}

fn link(model: &Model, settings: DependenceOptions) -> Link {
    if settings.margins { Link::Identity } else { Link::of(model) }
}

fn grid(kind: &InputKind, cells: Vec<f64>) -> Grid {
    match kind {
        InputKind::Number => Grid::Numbers(cells),
        InputKind::Instant { .. } => Grid::Instants(cells),
        InputKind::Category { levels } => Grid::Levels(cells.iter().map(|&at| levels[at as usize].clone()).collect()),
    }
}

/// The positions of the levels that have the greatest counts.
fn commonest(counts: &[f64], most: usize) -> Vec<f64> {
    let mut order: Vec<_> = (0..counts.len()).filter(|&level| counts[level] > 0.0).collect();
    order.sort_by(|&a, &b| counts[b].total_cmp(&counts[a]));
    order.into_iter().take(most).map(|level| level as f64).collect()
}

/// Every distinct finite cell or, of more than `most`, those at the middles of that many equal parts. The extremes
/// are thus left out, where few rows say anything and one stray cell could squeeze the rest of a plot.
fn spread(mut cells: Vec<f64>, most: usize) -> Vec<f64> {
    cells.retain(|cell| cell.is_finite());
    cells.sort_unstable_by(f64::total_cmp);
    if cells.chunk_by(|a, b| a == b).count() > most {
        // Where one value fills nearly all the rows, as zero often does, the others would otherwise go unseen.
        let tie = cells.len().div_ceil(most);
        cells = cells.chunk_by(|a, b| a == b).flat_map(|same| same.iter().take(tie)).copied().collect();
        cells = (0..most).map(|part| cells[(2 * part + 1) * cells.len() / (2 * most)]).collect();
    }
    cells.dedup();
    cells
}

/// Values among the column's thresholds, and one beyond each end so that the outermost splits show.
fn around_thresholds(model: &Model, column: usize, most: usize) -> Vec<f64> {
    let splits = model.splits().filter(|split| split.feature.index() == column);
    let thresholds = splits.filter_map(|split| match split.condition {
        // Other libraries part missing values from the rest with a huge threshold.
        Condition::AtMost(threshold) => Some(threshold).filter(|threshold| threshold.abs() < 1e30),
        Condition::OneOf(_) => None,
    });
    let cuts = spread(thresholds.collect(), most - 1);
    let (&[first, ..], &[.., last]) = (&cuts[..], &cuts[..]) else { return cuts };
    let mut gaps: Vec<_> = cuts.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let reach = gaps.first().map_or(first.abs().clamp(f64::EPSILON, 0.5), |gap| gap / 2.0);
    let between = cuts.windows(2).map(|pair| pair[0].midpoint(pair[1]));
    [first - reach].into_iter().chain(between).chain([(last + reach).max(last.next_up())]).collect()
}

/// How many training rows had each level, if the model keeps that, and otherwise one.
fn level_counts(model: &Model, column: usize, levels: usize) -> Vec<f64> {
    let mut counts = vec![1.0; levels];
    for derived in &model.derived {
        let Derived::Levels(table) = derived else { continue };
        let counted = table.statistics.iter().find(|(statistic, _)| *statistic == LevelStatistic::Count);
        if let Some((_, numbers)) = counted.filter(|_| table.first.index() == column && table.second.is_none()) {
            for (level, count) in counts.iter_mut().enumerate() {
                let slot = table.keys.binary_search(&LevelTable::key(level as f64, f64::NAN));
                *count += slot.map_or(0.0, |slot| numbers[slot].into());
            }
        }
    }
    counts
}
