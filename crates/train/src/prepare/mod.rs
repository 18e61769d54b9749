//! From a job to everything that stays fixed while it trains.

mod columns;
mod digest;
mod features;
mod folds;
mod memory;
mod packed;
mod settings;
mod statistics;
mod targets;
mod truth;
mod weights;
mod workload;

use std::sync::Arc;

use columns::Inputs;
pub(crate) use digest::Digest;
use features::Features;
pub(crate) use folds::{Folds, Role};
use lodgepole_data::{Binned, Context, Costs, Shard, Storage, Store, Workload};
use lodgepole_kernels::Team;
use lodgepole_model::{Booster, Column, Hold, Model, PredictOptions, Predictor, Table, Target};
pub use memory::Budget;
use memory::RowBytes;
use settings::Facts;
pub use settings::expected_workload;
pub(crate) use settings::{Settings, fold_request};
use statistics::Evidence;
pub(crate) use targets::understand;
pub(crate) use truth::Truth;
pub(crate) use weights::class_totals;
use workload::Extent;

use crate::error::Result;
use crate::grow::Constraints;
use crate::loss::Loss;
use crate::scoring::Metrics;
use crate::{Examples, Job, Seat, Task, TrainError};

/// Works on independent items, a thread each. In a group they go in turn, as everyone's exchanges must line up.
pub(crate) fn apart<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    context: Context,
    work: impl Fn(T, Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if !context.grid.is_solo() {
        return items.into_iter().map(|item| work(item, context)).collect();
    }
    let alone = Team::new(1);
    context.team.map(items, |item| work(item, Context { team: &alone, ..context })).into_iter().collect()
}

/// Rows that boosters keep margins for: the training rows, or an evaluation set.
pub(crate) struct RowSet {
    /// Their bins, for each fold.
    pub tables: Vec<Binned>,
    pub truth: Truth,
    /// What each margin has before the base is added, if anything.
    pub offsets: Vec<Vec<f64>>,
}

impl RowSet {
    pub fn shard(&self) -> &Shard {
        self.tables[0].shard()
    }
}

/// A job, understood and binned.
pub(crate) struct Prepared<'a> {
    /// The model, with no boosters yet.
    pub model: Model,
    pub training: RowSet,
    pub eval_sets: Vec<RowSet>,
    /// The rows' own weights, where class weights have replaced them.
    pub row_weights: Option<Vec<f64>>,
    /// The rounds of the model to continue from.
    pub earlier_rounds: usize,
    pub folds: Folds,
    pub loss: Loss<'a>,
    pub base: Vec<f64>,
    pub metrics: Metrics<'a>,
    pub constraints: Constraints,
    pub settings: Settings,
    pub workload: Workload,
    pub budget: Budget,
    /// The bytes of bins in memory and on disk.
    pub stored: [u64; 2],
}

/// The number of classes to stratify folds by.
pub(crate) fn strata(targets: &[Target]) -> usize {
    targets[0].classes.as_ref().map_or(1, |classes| classes.count())
}

/// A shard of rows that have no global order, such as an evaluation set's.
pub(crate) fn unordered_shard(rows: usize, context: Context) -> Result<Shard> {
    let before: u64 = context.grid.across_rows.gather(rows as u64)?.iter().take(context.grid.across_rows.rank()).sum();
    Ok(Shard::new(std::slice::from_ref(&(before..before + rows as u64)), context)?)
}

/// Keeps any copy that a table's cells are read from until the result is dropped. With no hold, it is kept for good.
fn hold(table: &Table, context: Context) -> Vec<Hold> {
    table.columns().iter().filter_map(|column| column.values.hold(context.team)).collect()
}

/// What is needed to read a set of rows as the model will.
#[derive(Clone, Copy)]
struct Reader<'r, 'a> {
    job: &'r Job<'a>,
    model: &'r Model,
    seat: &'r Seat<'r>,
    outputs: usize,
    context: Context<'r>,
}

impl Reader<'_, '_> {
    /// The cells, with any that level statistics or a model to continue from need of other participants.
    fn inputs<'t>(self, table: &Table<'t>, with_statistics: bool) -> Result<Inputs<'t>> {
        let mut inputs = Inputs::bind(table, self.seat, &self.model.schema)?;
        let is_category = |at: usize| !self.model.schema.inputs[at].kind.levels().is_empty();
        inputs.fetch(|at| self.job.init.is_some() || (with_statistics && is_category(at)), self.context)?;
        Ok(inputs)
    }

    /// The offsets of each margin, with the margins of the model to continue from.
    fn offsets(self, examples: &Examples, inputs: &Inputs, shard: &Shard) -> Result<Vec<Vec<f64>>> {
        let Self { job, model, outputs, context, .. } = self;
        if examples.offsets.is_empty() && !job.examples.offsets.is_empty() {
            return Err(TrainError::Input("there are no offsets, but the training rows have them: give both".into()));
        }
        let offsets = truth::offsets(examples, outputs, shard, context.team)?;
        let Some(init) = &job.init else { return Ok(offsets) };
        let (threads, interrupt) = (Some(context.team.threads()), context.interrupt.clone());
        let options = PredictOptions { offsets: examples.offsets.clone(), rounds: None, threads, interrupt };
        let predictor = Predictor::with_backend(Arc::clone(init), context.backend)?;
        let margins = predictor.margins(&inputs.table(&model.schema)?, &options)?.values;
        Ok((0..outputs).map(|output| margins.iter().copied().skip(output).step_by(outputs).collect()).collect())
    }

    fn eval_set(self, examples: &Examples, features: &Features, leaders: &[Binned]) -> Result<RowSet> {
        let rows = examples.features.columns().iter().chain(&examples.targets).next().map_or(0, Column::rows);
        let shard = unordered_shard(rows, self.context)?;
        let truth = Truth::read(examples, &self.model.targets, &self.model.objective, &shard, self.context)?;
        let _held = hold(&examples.features, self.context);
        let inputs = self.inputs(&examples.features, !features.statistics.is_empty())?;
        let offsets = self.offsets(examples, &inputs, &shard)?;
        Ok(RowSet { tables: features.follow(&inputs, leaders, shard, self.context)?, truth, offsets })
    }
}

/// The held features, in the order of the model to continue from if both have names.
fn features_in_order<'a>(job: &Job<'a>, seat: &Seat) -> Result<Table<'a>> {
    let table = &job.examples.features;
    let names = job.init.as_ref().and_then(|init| {
        seat.columns
            .iter()
            .chain(&seat.mirrored)
            .map(|&at| init.schema.inputs.get(at)?.name.as_ref())
            .collect::<Option<Vec<_>>>()
    });
    let Some(names) = names.filter(|_| table.columns().iter().any(|column| column.name.is_some())) else {
        return Ok(table.clone());
    };
    let columns = names.into_iter().map(|name| Ok(table.columns()[table.position(name)?].clone()));
    Ok(Table::new(columns.collect::<Result<_>>()?)?)
}

/// Understands the columns and targets, and returns them as a model with no boosters.
fn outline(job: &Job, table: &Table, shard: &Shard, seat: &Seat, context: Context) -> Result<(Task, Model)> {
    if !context.grid.is_solo() && (job.custom_objective.is_some() || job.custom_metric.is_some()) {
        return Err(TrainError::Input(
            "a custom objective or metric works in one process only: use a built-in one".into(),
        ));
    }
    let columns = table.columns();
    if columns.len() != seat.columns.len() + seat.mirrored.len()
        || columns.iter().any(|column| column.rows() != shard.rows())
    {
        return Err(TrainError::Input("the table does not have the rows and columns of its seat in the group".into()));
    }
    let schema =
        columns::schema(&columns[..seat.columns.len()], &seat.columns, &job.params, job.init.as_deref(), context)?;
    let (task, targets, objective) = understand(job, shard, context)?;
    let offset_column = job.examples.offset_column.clone();
    let (derived, boosters, parameters, residuals) = Default::default();
    Ok((task, Model { schema, derived, targets, objective, offset_column, boosters, parameters, residuals }))
}

impl<'a> Prepared<'a> {
    pub fn new(job: &Job<'a>, seat: &Seat, context: Context) -> Result<Self> {
        let (mut params, examples, group) = (settings::given(job)?, &job.examples, context.grid.across_rows);
        let (table, shard) = (features_in_order(job, seat)?, Arc::new(Shard::new(&seat.rows, context)?));
        if u32::try_from(shard.rows()).is_err() {
            return Err(TrainError::Input(
                "one machine or worker holds fewer than 2^32 rows: share the table among more workers".into(),
            ));
        }
        let _held = hold(&table, context);
        let (task, mut model) = outline(job, &table, &shard, seat, context)?;
        let Model { schema, targets, objective, .. } = &model;
        params.max_bin = packed::max_bin(job, context)?;
        packed::require_shared_bins(job, &table, seat, schema)?;
        let metrics = Metrics::new(job, task, objective)?;
        let directions = columns::directions(schema, &params, strata(targets))?;

        context.interrupt.check()?;
        let mut truth = Truth::read(examples, targets, objective, &shard, context)?;
        truth.check_scale(group)?;
        let row_weights = params.class_weight.as_ref().and_then(|_| truth.weights.clone());
        let weights = weights::normalise(&mut truth, targets, params.class_weight.as_ref(), group)?;
        let loss = Loss::new(objective, targets, &truth, weights.largest, job.custom_objective.clone());

        context.interrupt.check()?;
        let mut folds = Folds::whole();
        if settings::holds_rows_out(job, weights.rows)? {
            let request = fold_request(&params, examples, shard.total_rows(), strata(targets));
            folds = Folds::new(examples, &truth, request, &shard, context)?;
        }
        if folds.judges(0) {
            params.n_folds = Some(folds.count() as u64);
            folds.add_whole();
        }
        let (hessian_unit, judged) = (loss.hessian_unit(&truth, group)?, folds.judges(0) || !job.eval_sets.is_empty());
        let bits = settings::bits_a_row(&truth, targets, group)? * weights.rows as f64;
        let facts = Facts { bits, outputs: loss.outputs(), objective, weights, hessian_unit, judged };
        let settings = Settings::choose(params.clone(), &facts);

        let level_tables = if settings.level_statistics { statistics::expected_tables(schema) } else { 0 };
        let with_statistics = level_tables > 0;
        let extent = Extent::of(job, &shard, &folds, loss.outputs(), with_statistics);
        let workload = seat.workload.clone().unwrap_or_else(|| settings.workload(extent));
        let truths = truth.targets + usize::from(truth.weights.is_some()) + examples.offsets.len();
        let row_bytes = RowBytes::new(extent, settings.shapes.len(), truths, level_tables);
        let trees = extent.folds * settings.shapes.len() * extent.outputs;
        let mut budget = Budget::new(
            job.params.memory(),
            [shard.rows(), examples.features.columns().len()],
            row_bytes,
            trees,
            context,
        )?;
        let (store, rules) = (Store::new(budget.cells), &settings.shapes[settings.shapes.len() - 1]);
        let costs = Costs::new(&workload, shard.rows(), rules.colsample_bytree);
        let storage = Storage { costs, strategy: seat.strategy, least_rows: rules.min_child_samples, store: &store };

        let reader = Reader { job, model: &model, seat, outputs: loss.outputs(), context };

        let inputs = reader.inputs(&table, with_statistics)?;
        let offsets = reader.offsets(examples, &inputs, &shard)?;
        let base = if job.init.is_some() { vec![0.0; loss.outputs()] } else { loss.base(&truth, &offsets, context)? };

        let evidence = with_statistics.then(|| Evidence::new(&truth, targets, &shard, context)).transpose()?;
        let choose = |evidence: &Evidence| evidence.choose(schema, &inputs.values, context);
        let features = Features {
            schema,
            dates: if settings.date_parts { columns::date_parts(schema, &directions) } else { Vec::new() },
            statistics: evidence.as_ref().map_or(Ok(Vec::new()), choose)?,
            max_bin: settings.max_bin,
            rows: weights.rows,
            storage,
        };
        let (derived, draw) = (features.derived(), settings.draw.named("statistics"));
        let constraints = Constraints {
            withheld: features.withheld(),
            ..columns::constraints(schema, &derived, directions, &params)?
        };
        let tables = features.bin(&inputs, evidence.as_ref(), &folds, draw, &shard, context)?;
        let eval_set = |(at, set)| {
            reader.eval_set(set, &features, &tables).map_err(|error| error.within(&format!("evaluation set {at}")))
        };
        let eval_sets = job.eval_sets.iter().enumerate().map(eval_set).collect::<Result<_>>()?;

        budget.cache(&tables, (rules.max_leaves, rules.shape), trees, context)?;

        (model.derived, model.parameters) = (derived, settings.recorded.clone());
        let earlier_rounds = job.init.iter().flat_map(|init| &init.boosters).map(Booster::rounds).max().unwrap_or(0);
        let training = RowSet { tables, truth, offsets };
        Ok(Self {
            model,
            row_weights,
            earlier_rounds,
            training,
            eval_sets,
            folds,
            loss,
            base,
            metrics,
            constraints,
            settings,
            workload,
            budget,
            stored: store.bytes(),
        })
    }
}
