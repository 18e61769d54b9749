//! From a job to everything that stays fixed while it trains.

mod columns;
mod features;
mod folds;
mod settings;
mod statistics;
mod targets;
mod truth;
mod weights;

use std::sync::Arc;

use columns::Inputs;
use features::Features;
pub(crate) use folds::{Folds, Role};
use lodgepole_data::{Binned, Context, Shard};
use lodgepole_kernels::Team;
use lodgepole_model::{Model, PredictOptions, Predictor, Schema, Table, Target};
use settings::Facts;
pub(crate) use settings::{Settings, fold_request};
use statistics::Evidence;
pub(crate) use targets::understand;
pub(crate) use truth::Truth;
pub(crate) use weights::class_totals;

use crate::error::{Result, unusable};
use crate::grow::Constraints;
use crate::loss::Loss;
use crate::scoring::Metrics;
use crate::{Examples, Job, Seat, TrainError};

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

/// The offsets of each margin, with the margins of the model to continue from.
fn offsets(
    job: &Job,
    examples: &Examples,
    inputs: &mut Inputs,
    schema: &Schema,
    outputs: usize,
    shard: &Shard,
    context: Context,
) -> Result<Vec<Vec<f64>>> {
    let offsets = truth::offsets(examples, outputs, shard)?;
    let Some(init) = &job.init else { return Ok(offsets) };
    inputs.fetch(|_| true, context)?;
    let options = PredictOptions {
        offsets: examples.offsets.clone(),
        rounds: None,
        threads: Some(context.team.threads()),
        interrupt: context.interrupt.clone(),
    };
    let margins =
        Predictor::with_backend(Arc::clone(init), context.backend)?.margins(&inputs.table(schema)?, &options)?;
    Ok((0..outputs).map(|output| margins.values.iter().copied().skip(output).step_by(outputs).collect()).collect())
}

/// The held features, in the order of the model to continue from if both have names.
fn features_in_order<'a>(job: &Job<'a>, held: &[usize]) -> Result<Table<'a>> {
    let table = &job.examples.features;
    let names = job
        .init
        .as_ref()
        .and_then(|init| held.iter().map(|&at| init.schema.inputs.get(at)?.name.as_ref()).collect::<Option<Vec<_>>>());
    let Some(names) = names.filter(|_| table.columns().iter().any(|column| column.name.is_some())) else {
        return Ok(table.clone());
    };
    let columns = names.into_iter().map(|name| Ok(table.columns()[table.position(name)?].clone()));
    Ok(Table::new(columns.collect::<Result<_>>()?)?)
}

impl<'a> Prepared<'a> {
    pub fn new(job: &Job<'a>, seat: &Seat, context: Context) -> Result<Self> {
        let (params, examples, group) = (&settings::given(job)?, &job.examples, context.grid.across_rows);
        if !context.grid.is_solo() && (job.custom_objective.is_some() || job.custom_metric.is_some()) {
            return Err(TrainError::Input(
                "a custom objective or metric works in one process only: use a built-in one".into(),
            ));
        }
        let table = features_in_order(job, &seat.columns)?;
        let schema = columns::schema(&table, &seat.columns, params, job.init.as_deref(), context)?;
        let shard = Arc::new(Shard::new(&seat.rows, context)?);
        if table.columns().len() != seat.columns.len()
            || table.columns().iter().any(|column| column.rows() != shard.rows())
        {
            return Err(TrainError::Input(
                "the table does not have the rows and columns of its seat in the group".into(),
            ));
        }
        let rows = shard.total_rows();

        let (task, targets, objective) = understand(job, &shard, context)?;
        let mut truth = Truth::read(examples, &targets, &objective, &shard, context)?;
        truth.check_scale(group)?;
        let row_weights = params.class_weight.as_ref().and_then(|_| truth.weights.clone());
        let weights = weights::normalise(&mut truth, &targets, params.class_weight.as_ref(), group)?;
        let loss = Loss::new(&objective, &targets, &truth, weights.largest, job.custom_objective.clone());
        let mut inputs = Inputs::bind(&table, &seat.columns, &schema)?;
        let offsets = offsets(job, examples, &mut inputs, &schema, loss.outputs(), &shard, context)?;
        let base = if job.init.is_some() { vec![0.0; loss.outputs()] } else { loss.base(&truth, &offsets, context)? };

        let mut folds = Folds::whole();
        if settings::holds_rows_out(job, weights.rows)? {
            folds =
                Folds::new(examples, &truth, fold_request(params, examples, rows, strata(&targets)), &shard, context)?;
        }
        let mut chosen = params.clone();
        chosen.n_folds = folds.judges(0).then_some(folds.count() as u64);
        if folds.judges(0) {
            folds.add_whole();
        }

        let directions = columns::directions(&schema, params)?;
        if !directions.is_empty() && strata(&targets) > 2 {
            return Err(unusable(
                "monotone_constraints",
                "has no meaning for more than two classes, whose probabilities cannot all rise",
            ));
        }
        let derive = chosen
            .derived_features
            .get_or_insert_with(|| if params.n_estimators.is_none() { "all" } else { "dates" }.into())
            .clone();
        let dates = if derive == "none" { Vec::new() } else { columns::date_parts(&schema, &directions) };
        let is_category = |at: usize| derive == "all" && !schema.inputs[at].kind.levels().is_empty();
        inputs.fetch(is_category, context)?;
        let evidence = (0..schema.inputs.len())
            .any(is_category)
            .then(|| Evidence::new(&truth, &targets, &shard, group))
            .transpose()?;
        let statistics = evidence
            .as_ref()
            .map(|evidence| evidence.choose(&schema, &inputs.values, context))
            .transpose()?
            .unwrap_or_default();

        let (hessian_unit, judged) = (loss.hessian_unit(&truth, group)?, folds.judges(0) || !job.eval_sets.is_empty());
        let bits = settings::bits_a_row(&truth, &targets, group)? * weights.rows as f64;
        let facts = Facts { bits, outputs: loss.outputs(), objective: &objective, weights, hessian_unit, judged };
        let settings = Settings::choose(chosen, &facts);
        let features = Features { schema: &schema, dates, statistics, max_bin: settings.max_bin, rows: weights.rows };
        let derived = features.derived();
        let constraints = columns::constraints(&schema, &derived, directions, params)?;
        let metrics = Metrics::new(job, task, &objective)?;
        let tables =
            features.bin(&inputs, evidence.as_ref(), &folds, settings.draw.named("statistics"), &shard, context)?;

        let eval_set = |examples: &Examples| {
            if examples.offsets.is_empty() && !job.examples.offsets.is_empty() {
                return Err(TrainError::Input(
                    "there are no offsets, but the training rows have them: give both".into(),
                ));
            }
            let rows =
                examples.features.columns().iter().chain(&examples.targets).next().map_or(0, |column| column.rows());
            let shard = unordered_shard(rows, context)?;
            let truth = Truth::read(examples, &targets, &objective, &shard, context)?;
            let mut inputs = Inputs::bind(&examples.features, &seat.columns, &schema)?;
            inputs.fetch(is_category, context)?;
            let offsets = self::offsets(job, examples, &mut inputs, &schema, loss.outputs(), &shard, context)?;
            Ok(RowSet { tables: features.follow(&inputs, &tables, shard, context)?, truth, offsets })
        };
        let named = |(at, examples)| {
            eval_set(examples).map_err(|error: TrainError| error.within(&format!("evaluation set {at}")))
        };
        let eval_sets = job.eval_sets.iter().enumerate().map(named).collect::<Result<_>>()?;

        let (offset_column, parameters) = (examples.offset_column.clone(), settings.recorded.clone());
        let model = Model {
            schema,
            derived,
            targets,
            objective,
            offset_column,
            boosters: Vec::new(),
            parameters,
            residuals: Vec::new(),
        };
        let earlier_rounds =
            job.init.iter().flat_map(|init| &init.boosters).map(|booster| booster.rounds()).max().unwrap_or(0);
        Ok(Self {
            model,
            row_weights,
            earlier_rounds,
            training: RowSet { tables, truth, offsets },
            eval_sets,
            folds,
            loss,
            base,
            metrics,
            constraints,
            settings,
        })
    }
}
