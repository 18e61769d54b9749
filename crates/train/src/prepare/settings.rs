//! The value of each parameter that the user left unset. `docs/defaults.md` gives the rules and their reasons.

use lodgepole_kernels::{Draw, math};
use lodgepole_model::{Objective, Value};

use super::folds::FoldRequest;
use super::weights::WeightScale;
use crate::error::{Result, unusable};
use crate::grow::{Shape, TreeRules};
use crate::stopping::StoppingRule;
use crate::{Examples, Job, Params, knob};

/// With fewer rows than this, a held-out fold says nothing, and `auto` trains a fixed number of rounds on them all.
const LEAST_FOLDED_ROWS: u64 = 20;
/// From this many rows, averaging folds gains less than it costs.
const LEAST_SINGLE_FOLD_ROWS: u64 = 200_000;
/// The rounds of `auto` where nothing can judge them.
const UNJUDGED_ROUNDS: u64 = 100;

/// How to divide the rows into folds.
pub(crate) fn fold_request(params: &Params, examples: &Examples, rows: u64, strata: usize) -> FoldRequest {
    let trees = if strata > 2 { strata } else { examples.targets.len() };
 let single = rows * trees as u64 >= knob("SF", 200_000.0) as u64 || examples.time.is_some();
    FoldRequest {
        folds: params.n_folds.map_or(if single { 1 } else { 5 }, |folds| folds as usize),
        insisted: params.n_folds.is_some(),
        single_parts: (rows / 20_000).clamp(5, 20) as usize,
        strata,
        draw: Draw(params.random_state.unwrap_or(0)).named("folds"),
    }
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
    if params.n_estimators.is_none() {
        return Ok(asked.iter().any(|(_, given)| *given) || (job.eval_sets.is_empty() && rows >= LEAST_FOLDED_ROWS));
    }
    let auto_only =
        [("max_rounds", params.max_rounds.is_some()), ("grow_policy", params.grow_policy.as_deref() == Some("blend"))];
    if let Some((name, _)) = asked.into_iter().chain(auto_only).find(|(_, given)| *given) {
        return Err(unusable(
            name,
            "as given has no effect when n_estimators is a number: leave it out, or use n_estimators=\"auto\"",
        ));
    }
    let scoring = [
        ("early_stopping_rounds", params.early_stopping_rounds.is_some()),
        ("min_improvement", params.min_improvement.is_some()),
        ("eval_metric", params.eval_metric.is_some() || job.custom_metric.is_some()),
    ];
    match scoring.into_iter().find(|(_, given)| *given && job.eval_sets.is_empty()) {
        Some((name, _)) => Err(unusable(
            name,
            "has no rows to score when n_estimators is a number: give an eval_set, or use n_estimators=\"auto\"",
        )),
        None => Ok(false),
    }
}

/// What the defaults are chosen from.
pub(super) struct Facts<'a> {
    pub rows: u64,
    pub objective: &'a Objective,
    pub weights: WeightScale,
    /// The hessian of a row before the first tree, for objectives under which it follows the labels' scale.
    pub hessian_unit: f64,
    /// Whether any rows are scored after each round.
    pub judged: bool,
 pub forward: bool, pub outputs: usize,
}

/// Every setting, whether given or chosen.
pub(crate) struct Settings {
    /// The rules of each shape of tree that is grown.
    pub shapes: Vec<TreeRules>,
    pub subsample: f64,
    pub max_bin: usize,
    pub stopping: StoppingRule,
    /// Whether a booster that diverges starts again at half the rate.
    pub restarts: bool,
    pub follower_share: f64, pub follower_reach: f64, pub outrun: f64,
 pub draw: Draw,
    /// The parameters as the model records them.
    pub recorded: Vec<(String, Value)>,
}

/// Keeps three significant digits, so that a chosen value reads well and can be typed again.
fn tidy(value: f64) -> f64 {
    format!("{value:.2e}").parse().unwrap_or(value)
}

impl Settings {
    pub(super) fn choose(given: &Params, facts: &Facts) -> Self {
        let (mut params, auto, rows) = (given.clone(), given.n_estimators.is_none(), facts.rows as f64);
        let by_size = |at_10_000: f64, power: f64| tidy(at_10_000 * math::pow(rows / 1e4, power));
        let pick = |chosen: f64, fixed: f64| if auto { chosen } else { fixed };
        let is_exponential =
            matches!(facts.objective, Objective::Poisson | Objective::Gamma | Objective::Tweedie { .. });
        let (weight, hessian) = (facts.weights.unit, facts.weights.unit * facts.hessian_unit);

        let learning_rate = *params
            .learning_rate
            .get_or_insert(pick(by_size(knob("LR", 0.07) * math::pow(facts.outputs as f64, knob("LRK", 0.3)), knob("LRP", 0.15)).clamp(0.02, 0.2), 0.1));
        let policy = params
            .grow_policy
            .get_or_insert_with(|| if auto && facts.judged { "blend" } else { "best_first" }.into())
            .clone();
        let by_depth = params.max_depth.filter(|_| policy == "symmetric").map(|depth| 1 << depth.min(17));
        let max_leaves = *params.max_leaves.get_or_insert(
            by_depth.unwrap_or(pick(by_size(knob("LV", 32.0), knob("LVP", 0.4)).clamp(8.0, 255.0), 31.0) as u64),
        );
        let min_child_samples = *params
            .min_child_samples
            .get_or_insert(pick(by_size(knob("MC", 8.0), 0.3), 20.0).min(rows / 8.0).clamp(1.0, 50.0) as u64);
        let min_child_weight = *params.min_child_weight.get_or_insert(tidy(1e-3 * hessian));
        let reg_lambda = *params.reg_lambda.get_or_insert(tidy(pick(knob("L2", 1.0), 1.0) * hessian));
        let subsample = *params.subsample.get_or_insert(pick(knob("SS", 0.9), 1.0));
        let max_bin = *params.max_bin.get_or_insert(pick(knob("MB", 255.0), 255.0) as u64);
        params.max_delta_step = params.max_delta_step.or(is_exponential.then_some(3.0));
        params.random_state.get_or_insert(0);
        let bounded_gradients = matches!(facts.objective, Objective::LogLoss | Objective::LambdaRank);
        let rules = TreeRules {
            shape: Shape::BestFirst, learning_rate,
            max_leaves: max_leaves as usize,
            max_depth: params.max_depth.map_or(usize::MAX, |depth| depth as usize),
            min_child_samples,
            min_child_weight: min_child_weight / weight,
            min_split_gain: params.min_split_gain / weight,
            reg_lambda: reg_lambda / weight,
            reg_alpha: params.reg_alpha / weight,
            max_delta_step: params.max_delta_step.unwrap_or(f64::INFINITY),
            colsample_bytree: *params.colsample_bytree.get_or_insert(pick(knob("CT", 1.0), 1.0)),
            colsample_bynode: *params.colsample_bynode.get_or_insert(pick(knob("CN", 0.7), 1.0)),
            random_strength: *params.random_strength.get_or_insert(pick(knob("RS", 0.5), 0.0)),
            hessian_unit: facts.hessian_unit,
            weight_unit: weight,
            // A row that is already well classified has a vanishing gradient, and matters as little.
            dynamic_range: if bounded_gradients { 64.0 * facts.weights.spread } else { f64::INFINITY },
        };
        let symmetric = TreeRules {
            shape: Shape::Symmetric, learning_rate: given.learning_rate.unwrap_or(learning_rate * pick(knob("SLR", 1.6), 1.0)), reg_lambda: given.reg_lambda.map_or(rules.reg_lambda * knob("SL2", 1.0), |_| rules.reg_lambda), colsample_bynode: given.colsample_bynode.unwrap_or(knob("SCN", rules.colsample_bynode)), min_child_samples: given.min_child_samples.unwrap_or(knob("SMC", 1.0) as u64),
            max_leaves: if given.max_leaves.is_none() && auto {
                1 << knob("SD", 6.0) as usize
            } else {
                rules.max_leaves
            },
            random_strength: given.random_strength.unwrap_or(pick(knob("SRS", 0.5), 0.0)),
            ..rules.clone()
        };
        let shapes = match policy.as_str() {
            "best_first" => vec![rules],
            "symmetric" => vec![symmetric],
            _ => vec![rules, symmetric],
        };

        if auto && facts.judged && params.early_stopping_rounds.is_none() {
            params.min_improvement.get_or_insert(knob("MI", 1e-3));
        }
        if params.min_improvement.is_some() {
            params.early_stopping_rounds.get_or_insert((knob("PAT", 4.0) / learning_rate).clamp(10.0, 1000.0) as u64);
        }
        let most = params
            .n_estimators
            .unwrap_or_else(|| *params.max_rounds.get_or_insert(if facts.judged { 5000 } else { UNJUDGED_ROUNDS }));
        let stopping = StoppingRule {
            most_rounds: most as usize,
            patience: params.early_stopping_rounds.filter(|_| facts.judged).map(|rounds| rounds as usize),
            min_improvement: params.min_improvement.unwrap_or(0.0),
        };

        params.objective = Some(facts.objective.name().into());
        // The schema says which columns are categories, and the other two do not belong to the model.
        let is_recorded = |(name, value): &(&str, Value)| {
            *value != Value::None && !["categorical_features", "n_jobs", "time_limit"].contains(name)
        };
        let recorded =
            params.values().into_iter().filter(is_recorded).map(|(name, value)| (name.to_owned(), value)).collect();
        let draw = Draw(params.random_state.unwrap_or(0));
        Self { follower_share: if facts.forward { 1.0 } else { knob("W", 0.5) }, follower_reach: knob("R", 1.5), outrun: knob("OUT", 0.05), shapes, subsample, max_bin: max_bin as usize, stopping, restarts: auto, draw, recorded }
    }
}
