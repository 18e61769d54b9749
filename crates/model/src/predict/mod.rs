//! Prediction.
//!
//! A margin is the sum over the boosters, in order, of weight × (base + leaves in tree order), plus the offset.
//! A few rows walk the [`flat`] trees and more run the [`program`] a [`tile`] at a time. Both add in that order,
//! so a row's bits never depend on its neighbours, the back end or the threads.

mod flat;
mod job;
mod program;
mod tile;

use std::sync::Arc;

use lodgepole_kernels::{Backend, BackendError, Interrupt, Interrupted};

use self::flat::Flat;
use self::job::{Job, Link};
use self::program::Program;
use crate::bind::bind_numbers;
use crate::lazy::find_any;
use crate::{BindError, Column, FileError, Model, Objective, Table, Values};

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

/// A model laid out for prediction. Any number of threads may use one at once.
pub struct Predictor {
    model: Arc<Model>,
    backend: Backend,
    flat: Flat,
    program: Program,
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
        let program = Program::new(&model, &flat);
        Ok(Self { model, backend, flat, program })
    }

    /// The model.
    pub fn model(&self) -> &Arc<Model> {
        &self.model
    }

    /// Each row's margins, before any link.
    pub fn margins(&self, table: &Table, options: &PredictOptions) -> Result<Predictions, PredictError> {
        self.run(table, options, Link::Identity)
    }

    /// Each row's predictions: a probability for each class if there is one target with classes, and otherwise the
    /// margins under [`Objective::link`]. So several binary targets have the probability of each one's second class.
    pub fn predict(&self, table: &Table, options: &PredictOptions) -> Result<Predictions, PredictError> {
        let link = match (self.model.classes(), self.model.targets.len(), self.model.outputs()) {
            (Some(_), 1, 1) => Link::Binary,
            (Some(_), 1, _) => Link::Softmax,
            _ => Link::Objective,
        };
        self.run(table, options, link)
    }

    /// The position of the likeliest class for each row and target, from what [`Self::predict`] gave. A tie goes
    /// to the first class. A model with no classes has no labels.
    pub fn labels(&self, predictions: &Predictions) -> Vec<u32> {
        let likeliest = |row: &[f64]| (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best });
        match (self.model.classes(), self.model.targets.len()) {
            (None, _) => Vec::new(),
            (_, 1) => predictions.values.chunks(predictions.width.max(1)).map(|row| likeliest(row) as u32).collect(),
            _ => {
                let even = if self.model.objective == Objective::LogLoss { 0.5 } else { 0.0 };
                predictions.values.iter().map(|&value| u32::from(value > even)).collect()
            }
        }
    }

    fn run(&self, table: &Table, options: &PredictOptions, link: Link) -> Result<Predictions, PredictError> {
        let Model { schema, derived, .. } = &*self.model;
        let offsets = self.offsets(table, options)?;
        let mut features = schema.bind(table)?;
        for derived in derived {
            features.extend(derived.values(&features, schema));
        }
        Ok(Job { predictor: self, options, features: &features, offsets: &offsets, link }.run(table.rows())?)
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
        let (margins, rows) = (self.model.outputs(), table.rows());
        if columns.len() > 1 && columns.len() != margins {
            return Err(PredictError::OffsetCount { found: columns.len(), margins });
        }
        let check = |(position, column): (usize, &Column<'a>)| {
            if column.rows() != rows {
                return Err(PredictError::OffsetRows { found: column.rows(), rows });
            }
            let values = bind_numbers(column, position)?;
            match find_any(&*values, |_, offset| !offset.is_finite()) {
                Some((row, value)) => Err(PredictError::OffsetValue { row, value }),
                None => Ok(values),
            }
        };
        columns.iter().enumerate().map(check).collect()
    }
}
