//! Each parameter's name, default, range and description, written once. The command line's flags, the Python
//! signatures and the reference page are generated from [`Params::specs`].

mod foreign;
mod kinds;

use std::time::Duration;

use kinds::{Choice, Duration as Time, Field, Integer, ListOf, MapOf, Number, OrUnset};
pub use kinds::{ColumnRef, Shape};
use lodgepole_model::Value;

/// A parameter that does not exist, or a value that it cannot take.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum ParamError {
    #[error("there is no parameter {name:?}: {advice}")]
    Unknown { name: String, advice: String },
    #[error("{name} must be {expected}, not {given}")]
    Invalid { name: &'static str, expected: String, given: String },
    #[error("{name} {problem}")]
    Unusable { name: &'static str, problem: String },
}

/// The description of one parameter.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The name in Python. The flag is the same with hyphens.
    pub name: &'static str,
    /// The type of its values.
    pub shape: Shape,
    /// The default. `Value::None` leaves it unset, which the description explains.
    pub default: Value,
    /// The values that it takes, in words.
    pub range: String,
    /// What it does.
    pub description: String,
}

macro_rules! parameters {
    ($($(#[doc = $doc:literal])+ $name:ident: $type:ty = $default:expr, $field:expr;)+) => {
        /// The settings of a job. Those left unset are chosen from the table.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Params {
            $($(#[doc = $doc])+ pub $name: $type,)+
        }

        impl Default for Params {
            fn default() -> Self {
                Self { $($name: $default,)+ }
            }
        }

        impl Params {
            /// Every parameter, in the order of the reference page.
            pub fn specs() -> Vec<Spec> {
                vec![$(Spec {
                    name: stringify!($name),
                    shape: $field.shape(),
                    default: $field.value(&$default),
                    range: $field.range(),
                    description: concat!($($doc),+).trim().to_owned(),
                },)+]
            }

            /// Sets a parameter by name. Any parameter takes `Value::Text` as it would be typed after its flag.
            pub fn set(&mut self, name: &str, value: &Value) -> Result<(), ParamError> {
                match name {
                    $(stringify!($name) => {
                        let invalid = || foreign::invalid(stringify!($name), $field.range(), value);
                        self.$name = $field.parse(value).ok_or_else(invalid)?;
                    })+
                    _ => return Err(foreign::unknown(name, &[$(stringify!($name)),+])),
                }
                Ok(())
            }

            /// Every parameter's value, by name.
            pub fn values(&self) -> Vec<(&'static str, Value)> {
                vec![$((stringify!($name), $field.value(&self.$name)),)+]
            }
        }
    };
}

const OBJECTIVES: Choice = Choice(&[
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
    "log_loss",
    "lambdarank",
]);
const SHARE: Number = Number::above(0.0).at_most(1.0);
const PENALTY: Number = Number::at_least(0.0);
const ROUNDS: Integer = Integer(1, 10_000_000);

parameters! {
    /// The loss to minimise. Unset, it is `log_loss` for classes, `lambdarank` with queries, and otherwise
    /// `squared_error`.
    objective: Option<String> = None, OrUnset::none(OBJECTIVES);
    /// A number trains one booster for that many rounds on all rows. `auto` holds rows out, stops each booster at
    /// its best round and averages them with one that learns from every row.
    n_estimators: Option<u64> = None, OrUnset::auto(ROUNDS);
    /// The share of each tree's step that is taken. Unset, it is 0.1 for a number of rounds, and otherwise chosen
    /// from the table's size.
    learning_rate: Option<f64> = None, OrUnset::none(Number::above(0.0).at_most(100.0));
    /// The most leaves in a tree. Unset, it is 31 for a number of rounds, and otherwise chosen from the table's size;
    /// symmetric trees alone fill a `max_depth` that is set.
    max_leaves: Option<u64> = None, OrUnset::none(Integer(2, 131_072));
    /// The most splits between a tree's root and a leaf. Unset, `max_leaves` alone limits a tree.
    max_depth: Option<u64> = None, OrUnset::none(Integer(1, 131_072));
    /// `best_first` splits the leaf that gains most; `symmetric` asks one question of a whole level; `blend` trains
    /// both and weighs them by the first metric on held-out rows. Unset, it is `best_first` for a number of rounds, and otherwise
    /// `blend`.
    grow_policy: Option<String> = None, OrUnset::none(Choice(&["best_first", "symmetric", "blend"]));
    /// The fewest training rows in a leaf, counted exactly. Unset, it is 20 for a number of rounds, fewer on tiny
    /// tables, and otherwise chosen.
    min_child_samples: Option<u64> = None, OrUnset::none(Integer(1, i64::MAX));
    /// The least sum of hessians in a leaf. Unset, it is a thousandth of what `reg_lambda` is when unset.
    min_child_weight: Option<f64> = None, OrUnset::none(PENALTY);
    /// The gain that a split must exceed, on the scale that XGBoost and LightGBM use.
    min_split_gain: f64 = 0.0, PENALTY;
    /// The L2 penalty on leaf values. Unset, it is a typical row's weight, times the labels' scale under a log link.
    reg_lambda: Option<f64> = None, OrUnset::none(PENALTY);
    /// The L1 penalty on leaf values.
    reg_alpha: f64 = 0.0, PENALTY;
    /// The largest leaf value, before the learning rate. Unset, it is 3 under a log link, and otherwise none.
    max_delta_step: Option<f64> = None, OrUnset::none(Number::above(0.0));
    /// The most bins for a numeric column's values. Unset, it is 255.
    max_bin: Option<u64> = None, OrUnset::none(Integer(2, 65_535));
    /// The chance that a row is used in a round. Unset, it is 1.
    subsample: Option<f64> = None, OrUnset::none(SHARE);
    /// The share of features that a tree may use. Unset, it is 1.
    colsample_bytree: Option<f64> = None, OrUnset::none(SHARE);
    /// The share of a tree's features that a split may use. Unset, it is 1.
    colsample_bynode: Option<f64> = None, OrUnset::none(SHARE);
    /// The seeded noise on each feature's gain when a split is chosen, relative both to that gain and to the gain
    /// that chance gives. Unset, it is 0 for a number of rounds, and otherwise 0.15.
    random_strength: Option<f64> = None, OrUnset::none(PENALTY);
    /// Columns with which the prediction may only rise (1) or only fall (-1): by name, as in `age=1,price=-1`, or
    /// as a list with a value for every column.
    monotone_constraints: Option<Vec<(ColumnRef, i8)>> = None, OrUnset::none(MapOf(kinds::Direction));
    /// Sets of columns, as in `a,b;c,d`. A path from a root to a leaf stays within one set; a column in no set is a
    /// set by itself.
    interaction_constraints: Option<Vec<Vec<ColumnRef>>> = None, OrUnset::none(ListOf(';', ListOf(',', kinds::Column)));
    /// Numeric columns to treat as categories, by name or position. Text and categorical columns always are.
    categorical_features: Option<Vec<ColumnRef>> = None, OrUnset::none(ListOf(',', kinds::Column));
    /// `dates` adds each date's parts; `all` also adds counts and target statistics for categories and their pairs.
    /// Unset, it is `dates` for a number of rounds, and otherwise `all`.
    derived_features: Option<String> = None, OrUnset::none(Choice(&["none", "dates", "all"]));
    /// `balanced`, which gives every class the same total weight, or a weight for each label named, as in
    /// `yes=5,no=1`.
    class_weight: Option<ClassWeight> = None, OrUnset::none(kinds::ClassWeights);
    /// The quantiles that the `quantile` objective predicts, ascending. Unset, it is 0.5.
    quantiles: Option<Vec<f64>> = None, OrUnset::none(ListOf(',', Number::above(0.0).below(1.0)));
    /// The error at which the `huber` objective turns linear. Unset, it is the labels' median absolute deviation.
    huber_delta: Option<f64> = None, OrUnset::none(Number::above(0.0));
    /// The variance power of the `tweedie` objective. Unset, it is 1.5.
    tweedie_variance_power: Option<f64> = None, OrUnset::none(Number::above(1.0).below(2.0));
    /// How many folds `auto` trains and averages; 1 is a single hold-out. Unset, it is 5, and 1 on large tables.
    n_folds: Option<u64> = None, OrUnset::none(Integer(1, 100));
    /// Metrics to record each round, of which the first decides when to stop. Unset, it is the objective's loss.
    eval_metric: Option<Vec<String>> = None, OrUnset::none(ListOf(',', kinds::Text));
    /// Stop after this many rounds with no improvement. Unset, `auto` chooses it from the learning rate, and a
    /// number of rounds never stops early.
    early_stopping_rounds: Option<u64> = None, OrUnset::none(ROUNDS);
    /// Stop when the metric's smoothed relative improvement, for each unit of learning rate spent, falls below this.
    /// Unset, `auto` chooses it unless `early_stopping_rounds` is set.
    min_improvement: Option<f64> = None, OrUnset::none(PENALTY);
    /// The most rounds that `auto` trains. Unset, it is 5,000.
    max_rounds: Option<u64> = None, OrUnset::none(ROUNDS);
    /// Start no round after this long, as in `90s`, `5m` or `2h`. A bare number is seconds.
    time_limit: Option<Duration> = None, OrUnset::none(Time);
    /// The most memory that the job may allocate, as in `512MB` or `4GiB`; a bare number is bytes. Binned columns
    /// that do not fit are kept on disk, which never changes the model. Unset, it is what the machine or container has.
    memory_limit: Option<u64> = None, OrUnset::none(kinds::Size);
    /// The number of threads, which never changes the model. Unset or -1, it is all that the process may use; -2 is
    /// all but one.
    n_jobs: Option<i64> = None, OrUnset::none(kinds::Jobs);
    /// The seed for folds and sampling. Unset, it is 0.
    random_state: Option<u64> = None, OrUnset::none(Integer(0, i64::MAX));
}

/// How much each class's rows weigh.
#[derive(Clone, Debug, PartialEq)]
pub enum ClassWeight {
    /// Every class has the same total weight.
    Balanced,
    /// These labels have these weights, and the others have 1.
    ByLabel(Vec<(String, f64)>),
}

impl Params {
    /// Checks the ranges of fields that were assigned directly.
    pub fn check(&self) -> Result<(), ParamError> {
        self.values().iter().try_for_each(|(name, value)| Self::default().set(name, value))
    }

    /// The bytes that `memory_limit` stands for.
    pub fn memory(&self) -> u64 {
        self.memory_limit.unwrap_or_else(|| {
            // On a platform that the library does not know, there is no limit to keep to.
            let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
            system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
            system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
        })
    }

    /// The number of threads that `n_jobs` stands for.
    pub fn threads(&self) -> usize {
        match self.n_jobs.unwrap_or(-1) {
            jobs @ 1.. => jobs as usize,
            jobs => (lodgepole_kernels::Team::available_threads() as i64 + 1 + jobs).max(1) as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(name: &str, text: &str) -> Result<Params, String> {
        let mut params = Params::default();
        params.set(name, &Value::Text(text.into())).map_err(|error| error.to_string())?;
        params.check().unwrap();
        Ok(params)
    }

    #[test]
    fn flags_parse_into_typed_values() {
        let name = |name: &str| ColumnRef::Name(name.into());
        assert_eq!(set("n_estimators", "auto").unwrap(), Params::default());
        assert_eq!(set("time_limit", "1.5h").unwrap().time_limit, Some(Duration::from_secs(5400)));
        assert_eq!(set("memory_limit", "1.5GB").unwrap().memory(), 1_500_000_000);
        assert_eq!(set("memory_limit", "2 MiB").unwrap().memory(), 2 << 20);
        assert_eq!(set("quantiles", "0.1, 0.9").unwrap().quantiles, Some(vec![0.1, 0.9]));
        let monotone = set("monotone_constraints", "a=1,b=-1").unwrap().monotone_constraints;
        assert_eq!(monotone, Some(vec![(name("a"), 1), (name("b"), -1)]));
        let sets = set("interaction_constraints", "a,b;c").unwrap().interaction_constraints;
        assert_eq!(sets, Some(vec![vec![name("a"), name("b")], vec![name("c")]]));
    }

    #[test]
    fn errors_give_the_range_or_our_name() {
        assert!(set("subsample", "0").unwrap_err().starts_with("subsample must be a number above 0 and at most 1"));
        assert!(set("learning_rate", "nan").is_err() && set("max_leaves", "2.5").is_err());
        for (theirs, ours) in [("num_leaves", "max_leaves"), ("eta", "learning_rate"), ("max_dept", "max_depth")] {
            assert!(set(theirs, "1").unwrap_err().ends_with(&format!("use {ours}")));
        }
    }
}
