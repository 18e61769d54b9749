//! Prediction.
//!
//! A margin is the sum over the boosters, in order, of weight × (base + leaves in tree order), plus the offset.
//! A [`Row`] or a few walk the [`flat`] trees and more run the [`program`] a [`tile`] at a time. Both add in that order,
//! so a row's bits never depend on its neighbours, the back end or the threads.

mod features;
mod flat;
mod job;
mod program;
mod row;
mod tile;
mod walk;

use std::sync::Arc;

use lodgepole_kernels::{Backend, BackendError, Interrupt, Interrupted};

use self::features::Features;
use self::flat::Flat;
use self::job::Job;
use self::program::Program;
pub use self::row::{Row, RowOptions};
use crate::bind::bind_numbers;
use crate::derived::RowDeriver;
use crate::lazy::find_any;
use crate::{BindError, Column, FileError, InputKind, Link, Model, Table, Values};

/// A prediction that cannot be made.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum PredictError {
    #[error(transparent)]
    Model(#[from] FileError),
    #[error(transparent)]
    Backend(#[from] BackendError),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error("the model was trained with offsets from column {0:?}: add that column, or give the offsets apart")]
    OffsetAbsent(String),
    #[error("there are {found} columns of offsets: give one, or one for each of the model's {margins} margins")]
    OffsetCount { found: usize, margins: usize },
    #[error("there are {found} offsets for {rows} rows: give one for each row")]
    OffsetRows { found: usize, rows: usize },
    #[error("the offset in row {row} is {value}: every offset must be a finite number")]
    OffsetValue { row: usize, value: f64 },
}

impl PredictError {
    /// The same error in a table that has so many more rows before those that were predicted.
    pub fn after_rows(mut self, earlier: usize) -> Self {
        if let Self::OffsetValue { row, .. }
        | Self::Bind(BindError::Cell { row, .. } | BindError::Ambiguous { row, .. }) = &mut self
        {
            *row += earlier;
        }
        self
    }
}

/// What a prediction may be given besides its table.
#[derive(Clone, Default)]
pub struct PredictOptions<'a> {
    /// Finite numbers to add to the margins: one column for all margins, or one for each. If there are none and the
    /// model has an [`offset_column`](Model::offset_column), they are taken from the table.
    pub offsets: Vec<Column<'a>>,
    /// Use at most this many of each booster's rounds.
    pub rounds: Option<usize>,
    /// Use at most this many threads, rather than all that the process may. Small tables use the caller's alone.
    pub threads: Option<usize>,
    /// Stops the prediction when raised.
    pub interrupt: Interrupt,
}

/// Some numbers for each row.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    /// Row after row.
    pub values: Vec<f64>,
    /// How many a row has.
    pub width: usize,
}

/// The leaf that each row reaches in each tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    /// Row after row, the leaf's position among [`Tree::nodes`](crate::Tree::nodes). The trees are in the model's
    /// order: by booster, then by round, then by margin.
    pub nodes: Vec<u32>,
    /// How many trees there are.
    pub width: usize,
}

/// A model laid out for prediction. Any number of threads may use one at once.
pub struct Predictor {
    model: Arc<Model>,
    backend: Backend,
    flat: Flat,
    program: Program,
    inputs: Vec<usize>,
    /// Whether every input is a number, so that the features are the cells themselves.
    takes_numbers: bool,
}

impl Predictor {
    /// Validates a model and lays it out for the back end that [`Backend::from_env`] gives.
    pub fn new(model: Arc<Model>) -> Result<Self, PredictError> {
        Self::with_backend(model, Backend::from_env()?)
    }

    /// Validates a model and lays it out for this back end.
    pub fn with_backend(model: Arc<Model>, backend: Backend) -> Result<Self, PredictError> {
        model.validate()?;
        let flat = Flat::new(&model);
        let program = Program::new(&model, &flat, backend);
        let is_tested = |feature: usize| !flat.readings_of(feature).is_empty();
        let mut inputs: Vec<usize> = (0..model.schema.inputs.len()).filter(|&input| is_tested(input)).collect();
        inputs.extend(RowDeriver::new(&model, is_tested).sources().filter(|&input| !is_tested(input)));
        inputs.sort_unstable();
        let takes_numbers = model.schema.inputs.iter().all(|input| input.kind == InputKind::Number);
        Ok(Self { model, backend, flat, program, inputs, takes_numbers })
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// The positions of the input columns on which predictions depend, ascending.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// Each row's margins, before any link.
    pub fn margins(&self, table: &Table, options: &PredictOptions) -> Result<Predictions, PredictError> {
        self.run(table, options, Link::Identity)
    }

    /// Each row's predictions: a probability for each class if there is one target with classes, and otherwise the
    /// margins under [`Link::of`]. So several binary targets have the probability of each one's second class.
    pub fn predict(&self, table: &Table, options: &PredictOptions) -> Result<Predictions, PredictError> {
        self.run(table, options, Link::of(&self.model))
    }

    /// Each row's leaves. Offsets have no bearing on them.
    pub fn leaves(&self, table: &Table, options: &PredictOptions) -> Result<Leaves, PredictError> {
        Ok(self.job(table, options)?.leaves()?)
    }

    /// The position of the likeliest class for each row and target, from what [`Self::predict`] gave. A tie goes
    /// to the first class. A model with no classes has no labels.
    pub fn labels(&self, predictions: &Predictions) -> Vec<u32> {
        let rows = predictions.values.chunks(predictions.width.max(1));
        rows.flat_map(|row| self.row_labels(row)).collect()
    }

    /// As [`Self::labels`], from one row's predictions.
    pub fn row_labels(&self, row: &[f64]) -> impl ExactSizeIterator<Item = u32> {
        let targets = if self.model.classes().is_some() { self.model.targets.len() } else { 0 };
        (0..targets).map(move |target| match targets {
            1 => (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as u32,
            _ => u32::from(row[target] > 0.5),
        })
    }

    fn job<'a>(&'a self, table: &'a Table, options: &'a PredictOptions) -> Result<Job<'a>, BindError> {
        Ok(Job { predictor: self, options, features: Features::new(self, table)?, rows: table.rows() })
    }

    fn run(&self, table: &Table, options: &PredictOptions, link: Link) -> Result<Predictions, PredictError> {
        let offsets = self.offsets(table, options)?;
        Ok(self.job(table, options)?.values(link, &offsets)?)
    }

    /// Of a booster's trees, those in the rounds that were asked for.
    fn in_rounds<'t, T>(&self, trees: &'t [T], rounds: Option<usize>) -> &'t [T] {
        &trees[..self.model.trees_within(rounds).min(trees.len())]
    }

    /// The first flat node of every booster's trees in those rounds.
    fn roots(&self, rounds: Option<usize>) -> impl Iterator<Item = u32> {
        self.flat.roots.iter().flat_map(move |roots| self.in_rounds(roots, rounds)).copied()
    }

    fn offsets<'a>(
        &self,
        table: &Table<'a>,
        options: &PredictOptions<'a>,
    ) -> Result<Vec<Arc<dyn Values + 'a>>, PredictError> {
        let columns = match &self.model.offset_column {
            Some(name) if options.offsets.is_empty() => {
                let position = table.position(name).map_err(|_| PredictError::OffsetAbsent(name.clone()))?;
                &table.columns()[position..=position]
            }
            _ => &options.offsets[..],
        };
        check_offset_count(columns.len(), &self.model)?;
        let rows = table.rows();
        let check = |(position, column): (usize, &Column<'a>)| {
            if column.rows() != rows {
                return Err(PredictError::OffsetRows { found: column.rows(), rows });
            }
            let values = bind_numbers(column, position)?;
            find_any(&*values, |_, offset| !offset.is_finite())
                .map_or(Ok(()), |(row, value)| check_offset(row, value))?;
            Ok(values)
        };
        columns.iter().enumerate().map(check).collect()
    }
}

fn check_offset_count(found: usize, model: &Model) -> Result<(), PredictError> {
    let margins = model.outputs();
    if found <= 1 || found == margins { Ok(()) } else { Err(PredictError::OffsetCount { found, margins }) }
}

fn check_offset(row: usize, value: f64) -> Result<(), PredictError> {
    if value.is_finite() { Ok(()) } else { Err(PredictError::OffsetValue { row, value }) }
}
