//! The value of each parameter that the user left unset. `docs/defaults.md` gives the rules and their reasons.

use lodgepole_data::Workload;
use lodgepole_group::Group;
use lodgepole_kernels::{Draw, math};
use lodgepole_model::{Objective, Target, Value};

use super::{Truth, strata};

use super::folds::FoldRequest;
use super::weights::WeightScale;
use super::workload::Extent;
use crate::error::{Result, unusable};
use crate::grow::{Shape, TreeRules};
use crate::stopping::StoppingRule;
use crate::{Examples, Job, Params};

/// With fewer rows than this, a held-out fold says nothing, and `auto` trains a fixed number of rounds on them all.
const LEAST_FOLDED_ROWS: u64 = 20;
/// From this many rows, each counted once for each of its margins, averaging folds gains less than it costs.
const LEAST_SINGLE_FOLD_ROWS: u64 = 200_000;
/// The folds of a smaller table.
const FOLDS: usize = 5;
/// The rounds of `auto` where nothing can judge them.
const UNJUDGED_ROUNDS: u64 = 100;

/// How to divide the rows into folds.
pub(crate) fn fold_request(params: &Params, examples: &Examples, rows: u64, strata: usize) -> FoldRequest {
    let trees = if strata > 2 { strata } else { examples.targets.len() };
    let single = rows * trees as u64 >= LEAST_SINGLE_FOLD_ROWS || examples.time.is_some();
    FoldRequest {
        folds: params.n_folds.map_or(if single { 1 } else { FOLDS }, |folds| folds as usize),
        insisted: params.n_folds.is_some(),
        single_parts: (rows / 20_000).clamp(5, 20) as usize,
        strata,
        draw: Draw(params.random_state.unwrap_or(0)).named("folds"),
    }
}

/// The workload that these parameters are likely to give, for one who knows only the size of the table.
pub fn expected_workload(params: &Params, rows: u64, outputs: usize) -> Workload {
    let judged = params.n_estimators.is_none();
    let weights = WeightScale { unit: 1.0, largest: 1.0, typical: 1.0, rows };
    let facts = Facts { bits: rows as f64, outputs, objective: &Objective::Custom, weights, hessian_unit: 1.0, judged };
    let usual = if rows * outputs as u64 >= LEAST_SINGLE_FOLD_ROWS { 1 } else { FOLDS };
    let folds = 1 + if judged { params.n_folds.map_or(usual, |folds| folds as usize) } else { 0 };
    let held_out = if judged { (1.0 / folds as f64).min(1.0 / 6.0) } else { 0.0 };
    Settings::choose(params.clone(), &facts).workload(Extent {
        rows,
        outputs,
        folds,
        held_out,
        evaluated: 0.0,
        derives: false,
    })
}

/// Whether the job holds rows out, with an error for a setting that would then have no effect.
pub(super) fn holds_rows_out(job: &Job, rows: u64) -> Result<bool> {
    let (params, examples) = (&job.params, &job.examples);
    let asked = [
        ("n_folds", params.n_folds.is_some()),
        ("fold", examples.fold.is_some()),
        ("group", examples.group.is_some()),
        ("time", examples.time.is_some()),
    ];
    let scoring = [
        ("early_stopping_rounds", params.early_stopping_rounds.is_some()),
        ("min_improvement", params.min_improvement.is_some()),
        ("eval_metric", params.eval_metric.is_some() || job.custom_metric.is_some()),
    ];
    if params.n_estimators.is_none() {
        let wants_scores = rows >= LEAST_FOLDED_ROWS || scoring.iter().any(|(_, given)| *given);
        return Ok(asked.iter().any(|(_, given)| *given) || (job.eval_sets.is_empty() && wants_scores));
    }
    let auto_only =
        [("max_rounds", params.max_rounds.is_some()), ("grow_policy", params.grow_policy.as_deref() == Some("blend"))];
    if let Some((name, _)) = asked.into_iter().chain(auto_only).find(|(_, given)| *given) {
        return Err(unusable(
            name,
            "as given has no effect when n_estimators is a number: leave it out, or use n_estimators=\"auto\"",
        ));
    }
    match scoring.into_iter().find(|(_, given)| *given && job.eval_sets.is_empty()) {
        Some((name, _)) => Err(unusable(
            name,
            "has no rows to score when n_estimators is a number: give an eval_set, or use n_estimators=\"auto\"",
        )),
        None => Ok(false),
    }
}

/// The job's parameters, with the constraints of the model to continue from. New ones could not hold in the sum of
/// the two models.
pub(super) fn given(job: &Job) -> Result<Params> {
    let (mut params, given) = (job.params.clone(), job.params.values());
    let Some(init) = &job.init else { return Ok(params) };
    if init.schema.origin.as_ref().is_some_and(|origin| !origin.codings.is_empty()) {
        let advice = "was imported with category codes, which new trees cannot share: give its margins as offsets";
        return Err(unusable("init_model", advice));
    }
    for (name, value) in given.iter().filter(|(name, _)| name.ends_with("_constraints")) {
        let earlier = init.parameters.iter().find(|(other, _)| other == name).map_or(&Value::None, |(_, value)| value);
        if *value != Value::None && value != earlier {
            return Err(unusable(
                name,
                "differs from that of the model to continue from: leave it out, or start afresh",
            ));
        }
        params.set(name, earlier)?;
    }
    Ok(params)
}

/// Roughly what a label tells: the entropy of its class, or for a number, that of whether it is zero and four bits
/// more if it is not. Rare positives and rare claims thus count as the small tables that they are.
pub(super) fn bits_a_row(truth: &Truth, targets: &[Target], group: &dyn Group) -> Result<f64> {
    let is_number = targets[0].classes.is_none();
    let mut counts = vec![0i64; strata(targets).max(2)];
    let weighed = truth.column(0).enumerate().filter(|(row, _)| truth.weight(*row) > 0.0);
    weighed.for_each(|(_, label)| counts[if is_number { usize::from(label != 0.0) } else { label as usize }] += 1);
    group.sum(&mut counts)?;
    let rows = counts.iter().sum::<i64>() as f64;
    let shares = counts.iter().map(|&count| count as f64 / rows);
    let entropy: f64 = shares.map(|share| -share * math::ln(share) / std::f64::consts::LN_2).sum();
    Ok(entropy + if is_number { 4.0 * counts[1] as f64 / rows } else { 0.0 })
}

/// What the defaults are chosen from.
pub(super) struct Facts<'a> {
    /// Roughly how much the labels have to tell.
    pub bits: f64,
    /// The margins of a row.
    pub outputs: usize,
    pub objective: &'a Objective,
    pub weights: WeightScale,
    /// The hessian of a row before the first tree, for objectives under which it follows the labels' scale.
    pub hessian_unit: f64,
    /// Whether any rows are scored after each round.
    pub judged: bool,
}

/// Every setting, whether given or chosen.
pub(crate) struct Settings {
    /// The rules of each shape of tree that is grown.
    pub shapes: Vec<TreeRules>,
    pub learning_rate: f64,
    pub subsample: f64,
    pub max_bin: usize,
    pub date_parts: bool,
    pub level_statistics: bool,
    pub stopping: StoppingRule,
    /// Whether a booster that diverges starts again at half the rate.
    pub restarts: bool,
    pub draw: Draw,
    /// The parameters as the model records them.
    pub recorded: Vec<(String, Value)>,
}

/// Keeps three significant digits, so that a chosen value reads well and can be typed again.
fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

fn nearest_power_of_two(value: f64) -> u64 {
    1 << math::exponent(value * std::f64::consts::SQRT_2)
}

/// The defaults that depend on whether the number of rounds is chosen.
struct Defaults {
    grow_policy: &'static str,
    learning_rate: f64,
    max_leaves: u64,
    min_child_samples: f64,

    random_strength: f64,
}

impl Defaults {
    /// For a number of rounds: what users of the other libraries expect.
    const FIXED: Self = Self {
        grow_policy: "best_first",
        learning_rate: 0.1,
        max_leaves: 31,
        min_child_samples: 20.0,

        random_strength: 0.0,
    };

    fn auto(facts: &Facts) -> Self {
        let by_size = |at_10_000_bits: f64, power: f64| at_10_000_bits * math::pow(facts.bits / 1e4, power);
        Self {
            grow_policy: if facts.judged { "blend" } else { "best_first" },
            learning_rate: tidy((by_size(0.05, 0.15) * math::pow(facts.outputs as f64, 0.3)).clamp(0.02, 0.2)),
            max_leaves: nearest_power_of_two(by_size(40.0, 0.4).clamp(8.0, 128.0)),
            min_child_samples: by_size(3.0, 0.3),

            random_strength: 0.15,
        }
    }
}

/// Fills in when to stop.
fn stopping_rule(params: &mut Params, learning_rate: f64, &Facts { judged, objective, .. }: &Facts) -> StoppingRule {
    if params.n_estimators.is_none() && judged && params.early_stopping_rounds.is_none() {
        params.min_improvement.get_or_insert(3e-4);
    }
    if params.min_improvement.is_some() {
        params.early_stopping_rounds.get_or_insert((4.0 / learning_rate).clamp(10.0, 1000.0) as u64);
    }
    let cap = if judged { 5000 } else { UNJUDGED_ROUNDS };
    StoppingRule {
        most_rounds: params.n_estimators.unwrap_or_else(|| *params.max_rounds.get_or_insert(cap)) as usize,
        patience: params.early_stopping_rounds.filter(|_| judged).map(|rounds| rounds as usize),
        min_improvement: params.min_improvement.unwrap_or(0.0),
        least_scale: if *objective == Objective::LogLoss { 0.1 } else { 0.0 },
    }
}

/// Fills in the settings of a tree, and gives them for each shape.
fn tree_rules(params: &mut Params, defaults: &Defaults, facts: &Facts) -> Vec<TreeRules> {
    let hessian_unit = facts.weights.typical * facts.hessian_unit;
    let (weight, hessian) = (facts.weights.unit, facts.weights.unit * hessian_unit);
    let shapes: &[Shape] = match params.grow_policy.get_or_insert(defaults.grow_policy.into()).as_str() {
        "best_first" => &[Shape::BestFirst],
        "symmetric" => &[Shape::Symmetric],
        _ => &[Shape::BestFirst, Shape::Symmetric],
    };
    let by_depth = params.max_depth.filter(|_| shapes == [Shape::Symmetric]).map(|depth| 1 << depth.min(17));
    let min_child_samples = defaults.min_child_samples.min(facts.weights.rows as f64 / 8.0).clamp(1.0, 50.0) as u64;
    if facts.objective.has_log_link() {
        params.max_delta_step.get_or_insert(3.0);
    }
    let bounded_gradients = matches!(facts.objective, Objective::LogLoss | Objective::LambdaRank);
    let rules = |&shape: &Shape| TreeRules {
        shape,
        max_leaves: *params.max_leaves.get_or_insert(by_depth.unwrap_or(defaults.max_leaves)) as usize,
        max_depth: params.max_depth.map_or(usize::MAX, |depth| depth as usize),
        min_child_samples: *params.min_child_samples.get_or_insert(min_child_samples),
        min_child_weight: *params.min_child_weight.get_or_insert(tidy(1e-3 * hessian)) / weight,
        min_split_gain: params.min_split_gain / weight,
        reg_lambda: *params.reg_lambda.get_or_insert(tidy(hessian)) / weight,
        reg_alpha: params.reg_alpha / weight,
        max_delta_step: params.max_delta_step.unwrap_or(f64::INFINITY),
        colsample_bytree: *params.colsample_bytree.get_or_insert(1.0),
        colsample_bynode: *params.colsample_bynode.get_or_insert(1.0),
        random_strength: *params.random_strength.get_or_insert(defaults.random_strength),
        hessian_unit,
        weight_unit: weight,
        // A row that is already well classified has a vanishing gradient, and matters as little.
        dynamic_range: if bounded_gradients {
            64.0 * facts.weights.largest / facts.weights.typical
        } else {
            f64::INFINITY
        },
    };
    shapes.iter().map(rules).collect()
}

impl Settings {
    pub(super) fn choose(mut params: Params, facts: &Facts) -> Self {
        let auto = params.n_estimators.is_none();
        let defaults = if auto { Defaults::auto(facts) } else { Defaults::FIXED };
        let derived = params.derived_features.get_or_insert(if auto { "all" } else { "dates" }.into());
        let (date_parts, level_statistics) = (derived != "none", derived == "all");
        let learning_rate = *params.learning_rate.get_or_insert(defaults.learning_rate);
        params.objective = (*facts.objective != Objective::Custom).then(|| facts.objective.name().into());
        match facts.objective {
            Objective::Huber { delta } => params.huber_delta = Some(*delta),
            Objective::Quantile(quantiles) => params.quantiles = Some(quantiles.clone()),
            Objective::Tweedie { power } => params.tweedie_variance_power = Some(*power),
            _ => {}
        }
        // The schema says which columns are categories, and the others do not belong to the model.
        (params.categorical_features, params.n_jobs) = (None, None);
        (params.time_limit, params.memory_limit) = (None, None);
        Self {
            shapes: tree_rules(&mut params, &defaults, facts),
            learning_rate,
            subsample: *params.subsample.get_or_insert(1.0),
            max_bin: *params.max_bin.get_or_insert(lodgepole_data::DEFAULT_MAX_BIN) as usize,
            stopping: stopping_rule(&mut params, learning_rate, facts),
            date_parts,
            level_statistics,
            restarts: auto,
            draw: Draw(*params.random_state.get_or_insert(0)),
            recorded: params
                .values()
                .into_iter()
                .filter(|(_, value)| *value != Value::None)
                .map(|(name, value)| (name.to_owned(), value))
                .collect(),
        }
    }
}
