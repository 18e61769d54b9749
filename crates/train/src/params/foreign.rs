//! Advice for a parameter's name or value that is another library's, or misspelt.

use lodgepole_model::Value;

use super::ParamError;

/// Our name, and what XGBoost, LightGBM, CatBoost and scikit-learn call it.
const ELSEWHERE: &[(&str, &[&str])] = &[
    ("objective", &["loss", "loss_function", "application"]),
    ("n_estimators", &["num_boost_round", "num_round", "num_iterations", "num_trees", "iterations", "max_iter"]),
    ("learning_rate", &["eta", "shrinkage_rate"]),
    ("max_leaves", &["num_leaves", "max_leaf_nodes"]),
    ("max_depth", &["depth"]),
    ("min_child_samples", &["min_data_in_leaf", "min_samples_leaf", "min_data"]),
    ("min_child_weight", &["min_sum_hessian_in_leaf"]),
    ("min_split_gain", &["gamma", "min_split_loss", "min_gain_to_split"]),
    ("reg_lambda", &["lambda", "lambda_l2", "l2_leaf_reg", "l2_regularization"]),
    ("reg_alpha", &["alpha", "lambda_l1"]),
    ("max_bin", &["max_bins", "border_count"]),
    ("subsample", &["bagging_fraction", "bagging_freq", "subsample_freq"]),
    ("colsample_bytree", &["feature_fraction"]),
    ("colsample_bynode", &["feature_fraction_bynode", "colsample_bylevel", "rsm", "max_features"]),
    ("monotone_constraints", &["monotonic_cst"]),
    ("interaction_constraints", &["interaction_cst"]),
    ("categorical_features", &["cat_features", "categorical_feature", "enable_categorical", "feature_types"]),
    ("class_weight", &["scale_pos_weight", "is_unbalance", "class_weights", "auto_class_weights"]),
    ("quantiles", &["quantile", "quantile_alpha"]),
    ("huber_delta", &["huber_slope"]),
    ("n_folds", &["nfold", "cv", "validation_fraction"]),
    ("eval_metric", &["metric", "scoring"]),
    ("early_stopping_rounds", &["early_stopping_round", "early_stopping", "n_iter_no_change", "od_wait"]),
    ("n_jobs", &["nthread", "num_threads", "thread_count", "threads"]),
    ("random_state", &["seed", "random_seed"]),
];

/// Parameters that have no counterpart.
const NEEDLESS: &[&str] =
    &["verbose", "verbosity", "silent", "boosting_type", "booster", "tree_method", "importance_type"];

/// Our objective, and what the others call it.
const OBJECTIVES: &[(&str, &[&str])] = &[
    ("squared_error", &["regression", "regression_l2", "l2", "reg:squarederror", "RMSE"]),
    ("absolute_error", &["regression_l1", "l1", "reg:absoluteerror", "MAE"]),
    ("quantile", &["reg:quantileerror"]),
    ("poisson", &["count:poisson"]),
    ("gamma", &["reg:gamma"]),
    ("tweedie", &["reg:tweedie"]),
    (
        "log_loss",
        &["binary", "multiclass", "binary:logistic", "multi:softprob", "multi:softmax", "Logloss", "MultiClass"],
    ),
    ("lambdarank", &["rank:ndcg", "LambdaMart"]),
];

/// The error for a value that a parameter does not take.
pub(super) fn invalid(name: &'static str, expected: String, value: &Value) -> ParamError {
    let given = value.to_string();
    let objective = OBJECTIVES.iter().find(|(_, theirs)| theirs.contains(&&*given));
    let advice = match (name, &*given, objective) {
        ("objective", _, Some((ours, _))) => format!(": use {ours}"),
        ("max_depth", "-1" | "0", _) => ": leave it unset for no limit".into(),
        ("max_delta_step", "0" | "0.0", _) => ": leave it unset".into(),
        _ => String::new(),
    };
    ParamError::Invalid { name, expected, given: given + &advice }
}

pub(super) fn unknown(name: &str, ours: &[&'static str]) -> ParamError {
    let foreign = ELSEWHERE.iter().find(|(_, theirs)| theirs.contains(&name)).map(|(ours, _)| *ours);
    let distances = ours.iter().map(|&known| (strsim::damerau_levenshtein(name, known), known));
    let near = distances.min().filter(|(distance, _)| *distance <= name.len() / 3).map(|(_, known)| known);
    let advice = match foreign.or(near) {
        _ if NEEDLESS.contains(&name) => "leave it out, as nothing here corresponds to it".into(),
        // It is a penalty to XGBoost, and part of two objectives to LightGBM.
        Some(known) if name == "alpha" => format!("use {known}, or else quantiles or huber_delta"),
        Some(known) => format!("use {known}"),
        None => format!("the parameters are {}", ours.join(", ")),
    };
    ParamError::Unknown { name: name.to_owned(), advice }
}
