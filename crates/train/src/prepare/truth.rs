//! Labels, weights, offsets and queries, checked and turned into plain numbers.

use std::sync::Arc;

use lodgepole_data::{Context, Shard, levels_of};
use lodgepole_group::Group;
use lodgepole_kernels::Team;
use lodgepole_metrics::Scored;
use lodgepole_model::{BindError, Classes, Column, Input, InputKind, Kind, Objective, Schema, Table, Target, Values};

use crate::error::Result;
use crate::{Examples, TrainError};

/// Labels and weights beyond this would overflow a gradient.
const LARGEST: f64 = 1e30;

const UNLABELLED: &str = "give every row a label, or drop such rows, as drop_missing_target does";

/// What a column is called in messages.
pub(super) fn title(role: &str, column: &Column) -> String {
    column.name.as_ref().map_or(format!("the {role}"), |name| format!("the {role} {name:?}"))
}

/// A column's cells, read as a model reads an input of this kind.
fn read_as<'a>(role: &str, column: &Column<'a>, kind: InputKind) -> Result<Arc<dyn Values + 'a>> {
    let table = Table::new(vec![column.clone().named(column.name.as_deref().unwrap_or(role))])?;
    let schema = Schema { origin: None, inputs: vec![Input { name: table.columns()[0].name.clone(), kind }] };
    let explain = |error| {
        let fault = match error {
            BindError::Kind { found, expected, .. } => format!("holds {found}: convert it to {expected}"),
            BindError::Cell { row, value, expected, .. } => {
                let advice = "correct it, or choose another column or objective";
                format!("is {value:?} in row {row}, where this task needs {expected}: {advice}")
            }
            other => return other.into(),
        };
        TrainError::Input(format!("{} {fault}", title(role, column)))
    };
    Ok(schema.bind(&table).map_err(explain)?.remove(0))
}

/// A column's numbers, with an error for the first that fails a test.
pub(super) fn checked(
    role: &str,
    column: &Column,
    kind: InputKind,
    (shard, team): (&Shard, &Team),
    test: impl Fn(f64) -> bool + Sync,
    advice: &str,
) -> Result<Vec<f64>> {
    if column.rows() != shard.rows() {
        let (title, found, rows) = (title(role, column), column.rows(), shard.rows());
        return Err(TrainError::Input(format!(
            "{title} has {found} rows but the features have {rows}: give one for each row"
        )));
    }
    let (mut cells, values) = (vec![0.0; shard.rows()], read_as(role, column, kind)?);
    let failures = team.map(shard.split(&mut cells), |(block, cells)| {
        values.read(block.rows.start, cells);
        cells.iter().position(|&cell| !test(cell)).map(|at| block.rows.start + at)
    });
    let Some(row) = failures.into_iter().flatten().next() else { return Ok(cells) };
    let mut cell = [0.0];
    column.values.read(row, &mut cell);
    let shown = match &column.kind {
        _ if cell[0].is_nan() => "missing (NaN)".to_owned(),
        Kind::Text(dictionary) => format!("{:?}", dictionary[cell[0] as usize]),
        _ if cell[0].abs() > LARGEST => format!("{:e}", cell[0]),
        _ => cell[0].to_string(),
    };
    let is_unlabelled = role == "target" && cell[0].is_nan();
    let advice = if is_unlabelled { UNLABELLED } else { advice };
    Err(TrainError::Input(format!("{} is {shown} in row {}: {advice}", title(role, column), shard.global_row(row))))
}

/// Each row's position among a column's distinct values, and how many those are.
pub(super) fn identities(role: &str, column: &Column, shard: &Shard, context: Context) -> Result<(Vec<usize>, usize)> {
    let levels = levels_of(column, context)?;
    let (count, advice) = (levels.len(), format!("give every row a {role}"));
    // Dates name groups as well as numbers do.
    let is_instant = matches!(column.kind, Kind::Instant { .. });
    let column = if is_instant { &Column { kind: Kind::Code, ..column.clone() } } else { column };
    let positions =
        checked(role, column, InputKind::Category { levels }, (shard, context.team), |cell| !cell.is_nan(), &advice)?;
    Ok((positions.into_iter().map(|position| position as usize).collect(), count))
}

pub(super) fn require_rows(shard: &Shard) -> Result<()> {
    if shard.total_rows() == 0 {
        return Err(TrainError::Input("the table has no rows: give it at least one".into()));
    }
    Ok(())
}

/// Fails at the first missing cell of a target of any kind.
pub(super) fn require_labels(column: &Column, rows: (&Shard, &Team)) -> Result<()> {
    let raw = Column { kind: Kind::Number, ..column.clone() };
    checked("target", &raw, InputKind::Number, rows, |cell| !cell.is_nan(), UNLABELLED)?;
    Ok(())
}

/// The name of the class that stands for all but the positive one.
pub(super) fn rest_of(positive: &str) -> String {
    format!("not {positive}")
}

fn labels(column: &Column, target: &Target, objective: &Objective, rows: (&Shard, &Team)) -> Result<Vec<f64>> {
    let numbers = |test: fn(f64) -> bool, need: &str| {
        let advice = format!("{need}, so correct or drop that row");
        checked("target", column, InputKind::Number, rows, |label| label.abs() <= LARGEST && test(label), &advice)
    };
    let finite = || numbers(|_| true, "a label must be a finite number within ±1e30");
    match (&target.classes, target.threshold, objective) {
        (_, Some(threshold), _) => Ok(finite()?.into_iter().map(|label| f64::from(label > threshold)).collect()),
        (Some(classes), ..) => class_positions(column, classes, rows),
        (.., Objective::Gamma) => numbers(|label| label > 0.0, "the gamma objective needs finite labels above 0"),
        (.., Objective::Poisson | Objective::Tweedie { .. }) => numbers(
            |label| label >= 0.0,
            &format!("the {} objective needs finite labels of at least 0", objective.name()),
        ),
        (.., Objective::LambdaRank) => {
            numbers(|grade| (0.0..=31.0).contains(&grade), "ranking needs grades from 0 to 31")
        }
        _ => finite(),
    }
}

fn class_positions(column: &Column, classes: &Classes, rows: (&Shard, &Team)) -> Result<Vec<f64>> {
    let names = if *classes == Classes::Boolean { vec!["0".into(), "1".into()] } else { classes.names() };
    let mut sorted: Vec<_> = names.iter().cloned().zip(0u32..).collect();
    sorted.sort();
    let kind = InputKind::Category { levels: sorted.iter().map(|(name, _)| name.clone()).collect() };
    let one_against_rest = names[0] == rest_of(&names[1]);
    if one_against_rest {
        require_labels(column, rows)?;
    }
    let advice = "every label must be one of the classes that were trained on, so correct or drop that row";
    let mut positions = checked("target", column, kind, rows, |cell| one_against_rest || !cell.is_nan(), advice)?;
    rows.1.map(rows.0.split(&mut positions), |(_, positions)| {
        positions.iter_mut().for_each(|at| *at = if at.is_nan() { 0.0 } else { sorted[*at as usize].1.into() });
    });
    Ok(positions)
}

/// The boundaries of the queries in this participant's rows.
fn queries(column: &Column, shard: &Shard, context: Context) -> Result<Vec<usize>> {
    let (ids, count) = identities("query", column, shard, context)?;
    let mut boundaries: Vec<usize> = (0..ids.len()).filter(|&row| row == 0 || ids[row] != ids[row - 1]).collect();
    let mut seen = vec![false; count];
    if let Some(&row) = boundaries.iter().find(|&&row| std::mem::replace(&mut seen[ids[row]], true)) {
        let (title, row) = (title("query", column), shard.global_row(row));
        return Err(TrainError::Input(format!(
            "{title} returns to an earlier query in row {row}: sort the rows by query"
        )));
    }
    if context.grid.across_rows.reduce(boundaries.len(), |a, b| a + b)? != count {
        return Err(TrainError::Input("a query is divided among participants: give each whole queries".into()));
    }
    boundaries.push(ids.len());
    Ok(boundaries)
}

/// Each margin's offsets, or none.
pub(super) fn offsets(examples: &Examples, outputs: usize, shard: &Shard, team: &Team) -> Result<Vec<Vec<f64>>> {
    let found = examples.offsets.len();
    if found > 1 && found != outputs {
        return Err(TrainError::Input(format!(
            "there are {found} columns of offsets: give 1, or one for each of the {outputs} margins"
        )));
    }
    let read = |column| {
        checked("offset", column, InputKind::Number, (shard, team), f64::is_finite, "an offset must be a finite number")
    };
    examples.offsets.iter().cycle().take(outputs).map(read).collect()
}

/// What predictions are judged against.
#[derive(Clone, Default)]
pub(crate) struct Truth {
    /// Row-major, with a label for each target. A class is its position.
    pub labels: Vec<f64>,
    pub targets: usize,
    pub weights: Option<Vec<f64>>,
    /// For ranking, the first row of each query and then the number of rows.
    pub queries: Vec<usize>,
}

impl Truth {
    pub fn read(
        examples: &Examples,
        targets: &[Target],
        objective: &Objective,
        shard: &Shard,
        context: Context,
    ) -> Result<Self> {
        require_rows(shard)?;
        if examples.targets.len() != targets.len() {
            let (found, expected) = (examples.targets.len(), targets.len());
            return Err(TrainError::Input(format!(
                "there are {found} target columns but the model has {expected}: give as many"
            )));
        }
        let columns = examples
            .targets
            .iter()
            .zip(targets)
            .map(|(column, target)| labels(column, target, objective, (shard, context.team)));
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        let labels = match &mut columns[..] {
            [only] => std::mem::take(only),
            several => {
                (0..shard.rows()).flat_map(|row| several.iter().map(move |column| column[row])).collect::<Vec<_>>()
            }
        };
        let advice = "a weight must be a finite number of at least 0";
        let weigh = |column| {
            checked(
                "weight",
                column,
                InputKind::Number,
                (shard, context.team),
                |weight| (0.0..=LARGEST).contains(&weight),
                advice,
            )
        };
        let weights = examples.weights.as_ref().map(weigh).transpose()?;
        let queries = match (&examples.query, objective) {
            (Some(column), _) => queries(column, shard, context)?,
            (None, Objective::LambdaRank) => {
                return Err(TrainError::Input("ranking needs each row's query: give qid, or a query column".into()));
            }
            (None, _) => Vec::new(),
        };
        Ok(Self { labels, targets: targets.len(), weights, queries })
    }

    /// Refuses labels that are all so small that their gradients would vanish.
    pub fn check_scale(&self, group: &dyn Group) -> Result<()> {
        let largest = (0..self.targets).map(|target| self.column(target).map(f64::abs).fold(0.0, f64::max)).collect();
        match group
            .reduce_each(largest, f64::max)?
            .into_iter()
            .find(|&largest| largest > 0.0 && largest < 1.0 / LARGEST)
        {
            Some(largest) => Err(TrainError::Input(format!(
                "the largest label is {largest:e}: scale the target so that it is at least 1e-30"
            ))),
            None => Ok(()),
        }
    }

    pub fn rows(&self) -> usize {
        self.labels.len() / self.targets
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// One target's labels.
    pub fn column(&self, target: usize) -> impl Iterator<Item = f64> + Clone {
        self.labels.iter().copied().skip(target).step_by(self.targets)
    }

    /// The given rows, which include any query whole and in order.
    pub fn take(&self, rows: &[usize]) -> Self {
        let starts_query = |at: &usize| self.queries.binary_search(&rows[*at]).is_ok();
        let queries =
            (!self.queries.is_empty()).then(|| (0..rows.len()).filter(starts_query).chain([rows.len()]).collect());
        Self {
            labels: rows.iter().flat_map(|&row| &self.labels[row * self.targets..][..self.targets]).copied().collect(),
            targets: self.targets,
            weights: self.weights.as_ref().map(|weights| rows.iter().map(|&row| weights[row]).collect()),
            queries: queries.unwrap_or_default(),
        }
    }

    pub fn beside<'a>(&'a self, predictions: &'a [f64], width: usize) -> Scored<'a> {
        let Self { labels, targets, weights, queries } = self;
        Scored { labels, predictions, targets: *targets, width, weights: weights.as_deref(), queries }
    }
}
