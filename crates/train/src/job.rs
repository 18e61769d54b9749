//! What a caller asks for, what it hears while training runs, and what it gets back.

use std::ops::ControlFlow;
use std::sync::Arc;

use lodgepole_kernels::Interrupt;
use lodgepole_model::{Column, Model, Objective, Table, TableError};

use crate::Params;

/// Rows to learn from or to be scored on: features, and the columns that play other roles.
#[derive(Clone)]
pub struct Examples<'a> {
    /// The features.
    pub features: Table<'a>,
    /// What is to be predicted: one column, or several numbers or yes-or-no labels.
    pub targets: Vec<Column<'a>>,
    /// How much each row counts.
    pub weights: Option<Column<'a>>,
    /// Added to the margins: none, one for all, or one each.
    pub offsets: Vec<Column<'a>>,
    /// The name of the table's column that held the offsets, which predictions will then look for.
    pub offset_column: Option<String>,
    /// For ranking, each row's query. A query's rows are contiguous.
    pub query: Option<Column<'a>>,
    /// Each distinct value is a fold.
    pub fold: Option<Column<'a>>,
    /// Rows with the same value stay in the same fold.
    pub group: Option<Column<'a>>,
    /// Validation is on rows that are later than those trained on.
    pub time: Option<Column<'a>>,
}

/// The names of the columns of one table that are not features. Each field is that of [`Examples`].
#[derive(Clone, Debug, Default)]
#[allow(missing_docs, reason = "`Examples` describes each")]
pub struct Roles {
    pub targets: Vec<String>,
    pub weight: Option<String>,
    pub offset: Option<String>,
    pub query: Option<String>,
    pub fold: Option<String>,
    pub group: Option<String>,
    /// This column stays a feature too.
    pub time: Option<String>,
}

impl<'a> Examples<'a> {
    /// Features and their targets, with no other roles.
    pub fn new(features: Table<'a>, targets: Vec<Column<'a>>) -> Self {
        let (weights, query, fold, group, time) = (None, None, None, None, None);
        Self { features, targets, weights, offsets: Vec::new(), offset_column: None, query, fold, group, time }
    }

    /// Divides one table into features and the named roles. A name that no column has may differ from just one
    /// column's in case.
    pub fn from_table(table: Table<'a>, roles: &Roles) -> Result<Self, TableError> {
        let position = |name: &String| {
            let is_alike = |at: &usize| {
                table.columns()[*at].name.as_ref().is_some_and(|other| other.to_lowercase() == name.to_lowercase())
            };
            table.position(name).or_else(|absent| {
                match (0..table.columns().len()).filter(is_alike).collect::<Vec<_>>()[..] {
                    [only] => Ok(only),
                    _ => Err(absent),
                }
            })
        };
        let column = |name: &String| position(name).map(|at| table.columns()[at].clone());
        let optional = |name: &Option<String>| name.as_ref().map(column).transpose();
        let others = [&roles.weight, &roles.offset, &roles.query, &roles.fold, &roles.group];
        let taken =
            roles.targets.iter().chain(others.into_iter().flatten()).map(position).collect::<Result<Vec<_>, _>>()?;
        let features =
            table.columns().iter().enumerate().filter(|(at, _)| !taken.contains(at)).map(|(_, column)| column);
        let offset = optional(&roles.offset)?;
        Ok(Self {
            targets: roles.targets.iter().map(column).collect::<Result<_, _>>()?,
            weights: optional(&roles.weight)?,
            offset_column: offset.as_ref().and_then(|offset| offset.name.clone()),
            offsets: offset.into_iter().collect(),
            query: optional(&roles.query)?,
            fold: optional(&roles.fold)?,
            group: optional(&roles.group)?,
            time: optional(&roles.time)?,
            features: Table::new(features.cloned().collect())?,
        })
    }

    /// The given rows, in the given order, with no copy of the cells.
    pub fn take(&self, rows: Arc<[usize]>) -> Self {
        let take = |column: &Column<'a>| column.take(Arc::clone(&rows));
        Self {
            features: self.features.take(Arc::clone(&rows)),
            targets: self.targets.iter().map(take).collect(),
            weights: self.weights.as_ref().map(take),
            offsets: self.offsets.iter().map(take).collect(),
            offset_column: self.offset_column.clone(),
            query: self.query.as_ref().map(take),
            fold: self.fold.as_ref().map(take),
            group: self.group.as_ref().map(take),
            time: self.time.as_ref().map(take),
        }
    }
}

/// The kind of thing that is predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// Classes.
    Classification,
    /// Numbers.
    Regression,
    /// An order within each query.
    Ranking,
}

impl Task {
    /// What a model does.
    pub fn of(model: &Model) -> Self {
        match (&model.objective, model.targets.iter().any(|target| target.classes.is_some())) {
            (Objective::LambdaRank, _) => Self::Ranking,
            (_, true) => Self::Classification,
            _ => Self::Regression,
        }
    }
}

/// An error from the caller's own code, which is handed back as it was.
pub type CallerError = Box<dyn std::error::Error + Send + Sync>;

/// A loss that the caller supplies. It works in one process only.
pub trait CustomObjective: Send + Sync {
    /// The gradient and hessian of each margin, before weights. Labels are row-major, with a value for each target,
    /// a class being its position. Margins and both results are row-major too.
    fn derivatives(&self, labels: &[f64], margins: &[f64]) -> Result<(Vec<f64>, Vec<f64>), CallerError>;
}

/// A metric that the caller supplies, for which lower is better. It works in one process only.
pub trait CustomMetric: Send + Sync {
    /// The name in curves and events.
    fn name(&self) -> String;

    /// The metric, given row-major labels and predictions. Two classes have one prediction, the second's probability.
    fn value(&self, labels: &[f64], predictions: &[f64], weights: Option<&[f64]>) -> Result<f64, CallerError>;
}

/// Everything that decides a model.
#[derive(Clone)]
pub struct Job<'a> {
    /// The rows to learn from.
    pub examples: Examples<'a>,
    /// The settings.
    pub params: Params,
    /// Unset, it follows from the objective, or else from the target and whether there are queries.
    pub task: Option<Task>,
    /// Rows to score after each round. Where nothing is held out, the last set decides when to stop.
    pub eval_sets: Vec<Examples<'a>>,
    /// The label that comes second of two classes. Any others count as one class, the first.
    pub positive_class: Option<String>,
    /// Makes a numeric target binary: true where it is greater than this.
    pub threshold: Option<f64>,
    /// A model to continue from.
    pub init: Option<Arc<Model>>,
    /// Replaces the `objective` parameter.
    pub custom_objective: Option<Arc<dyn CustomObjective + 'a>>,
    /// Is recorded before the `eval_metric` parameter's metrics, and so decides when to stop.
    pub custom_metric: Option<Arc<dyn CustomMetric + 'a>>,
    /// Ends the job with [`crate::TrainError::Interrupted`].
    pub interrupt: Interrupt,
}

impl<'a> Job<'a> {
    /// A job with nothing but its rows and settings.
    pub fn new(examples: Examples<'a>, params: Params) -> Self {
        Self {
            examples,
            params,
            task: None,
            eval_sets: Vec::new(),
            positive_class: None,
            threshold: None,
            init: None,
            custom_objective: None,
            custom_metric: None,
            interrupt: Interrupt::default(),
        }
    }
}

/// A metric's value on some rows.
#[derive(Clone, Debug, PartialEq)]
pub struct Score {
    /// `validation`, or `eval_0`, `eval_1`, ...
    pub rows: String,
    /// The metric's name.
    pub metric: String,
    /// The mean over the boosters.
    pub value: f64,
}

/// What training reports as it goes.
#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// The table is understood and binned.
    Started {
        /// The model so far: its columns, targets, objective and parameters, with no boosters.
        model: &'a Model,
        /// The number of rows.
        rows: u64,
        /// How many sets of rows are held out in turn, which may be none.
        folds: usize,
    },
    /// Every booster that has not stopped has grown one more round.
    Round {
        /// The rounds so far, from 1.
        round: u64,
        /// An estimate of the rounds in all, which is exact where their number is fixed.
        expected: u64,
        /// The metrics, of which the first decides when to stop. There are none if no rows are scored.
        scores: &'a [Score],
    },
}

/// Hears of events on the thread that trains. `Break` ends training and keeps what is finished.
pub type Observer<'a> = &'a mut dyn FnMut(Event<'_>) -> ControlFlow<()>;

/// The result of a job.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The model.
    pub model: Model,
    /// Each row's predictions, in the layout of `Predictor::predict`, from the boosters that did not train on it.
    /// They are NaN for a row that was never held out.
    pub out_of_fold: Option<lodgepole_model::Predictions>,
    /// The metrics of those predictions, or else of the model on the last evaluation set.
    pub scores: Vec<Score>,
}
