//! Why a model predicts what it does: SHAP values, importance, partial dependence, and its trees in words.

pub use lodgepole_explain::*;
use lodgepole_metrics::{Metric, Problem};

use crate::model::{Condition, InputKind, Objective, Split, Tree};
use crate::{Examples, Model, PredictOptions, Predictor, TrainError, evaluate};

/// An explanation that needs labels and cannot be given.
#[derive(Debug, thiserror::Error)]
pub enum ScoreError {
    /// The rows cannot be scored.
    #[error(transparent)]
    Score(#[from] TrainError),
    /// They cannot be explained.
    #[error(transparent)]
    Explain(#[from] ExplainError),
}

/// How much worse a metric gets when each column is shuffled.
#[derive(Clone, Debug, PartialEq)]
pub struct Permutation {
    /// The metric's name.
    pub metric: String,
    /// For each input column and each shuffle. It is positive for a worse score, whichever way the metric runs.
    pub losses: Vec<Vec<f64>>,
}

/// Importance by permutation, judged by the named metric or else by the objective's own.
pub fn permutation_importance(
    predictor: &Predictor,
    examples: &Examples,
    metric: Option<&str>,
    shuffles: Shuffles,
    options: &PredictOptions,
) -> Result<Permutation, ScoreError> {
    let named: Vec<_> = metric.map(String::from).into_iter().collect();
    let (metric, value) = evaluate(predictor, examples, &named, options)?.metrics.swap_remove(0);
    if value.is_nan() {
        return Err(TrainError::Input(format!("{metric} is not defined on these rows: name another metric")).into());
    }
    let sign = if higher_is_better(&metric) == Some(true) { -1.0 } else { 1.0 };
    let cost = |features| {
        let shuffled = Examples { features, ..examples.clone() };
        Ok::<_, ScoreError>(sign * evaluate(predictor, &shuffled, std::slice::from_ref(&metric), options)?.metrics[0].1)
    };
    Ok(Permutation { losses: permutation_rises(predictor.model(), &examples.features, shuffles, cost)?, metric })
}

/// Which way a metric runs, if it is one of ours.
pub(crate) fn higher_is_better(metric: &str) -> Option<bool> {
    let problems = [(true, false), (false, true), (false, false)];
    problems.into_iter().find_map(|(classification, ranking)| {
        let problem = Problem { objective: &Objective::Custom, classification, ranking };
        Metric::parse(metric, &problem).ok().map(|metric| metric.higher_is_better())
    })
}

/// A split in words.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// The feature, such as `income` or `opened: weekday`.
    pub subject: String,
    /// What sends a row left, such as `≤ 2.5` or `in {east, west}`.
    pub test: String,
    /// Whether missing values go left too.
    pub missing_left: bool,
}

/// The question that each of a tree's nodes asks, or none for a leaf.
pub fn questions(model: &Model, tree: &Tree) -> Vec<Option<Question>> {
    let mut subjects = model.feature_names();
    for DerivedFeature { columns, kind } in derived_features(model) {
        let columns: Vec<_> = columns.iter().map(|&at| subjects[at].as_str()).collect();
        subjects.push(format!("{}: {kind}", columns.join(" and ")));
    }
    let question = |split: &Split| Question {
        subject: subjects[split.feature.index()].clone(),
        test: test(model, split),
        missing_left: split.goes_left(f64::NAN),
    };
    tree.nodes.iter().map(|node| node.split.as_ref().map(question)).collect()
}

fn test(model: &Model, split: &Split) -> String {
    const LEVELS_SHOWN: usize = 3;
    let kind = model.schema.inputs.get(split.feature.index()).map_or(&InputKind::Number, |input| &input.kind);
    match (&split.condition, kind) {
        (Condition::OneOf(levels), _) => {
            let mut shown: Vec<_> = levels.iter().map(|&at| kind.levels()[at as usize].clone()).collect();
            if shown.len() > LEVELS_SHOWN + 1 {
                shown.splice(LEVELS_SHOWN.., [format!("{} more", levels.len() - LEVELS_SHOWN)]);
            }
            format!("in {{{}}}", shown.join(", "))
        }
        (&Condition::AtMost(threshold), _) if threshold >= f64::MAX => "has a value".into(),
        (&Condition::AtMost(seconds), InputKind::Instant { .. }) => format!("≤ {}", instant(seconds, "%F %R")),
        (&Condition::AtMost(threshold), _) => format!("≤ {}", shortened(threshold)),
    }
}

/// Six significant digits, or all that come before the point and one more.
fn shortened(number: f64) -> String {
    let rounded = if number.abs() < 1e5 { format!("{number:.5e}") } else { format!("{number:.1}") };
    format!("{:?}", rounded.parse().unwrap_or(number)).trim_end_matches(".0").into()
}

/// Seconds since 1970 as a time in UTC, unless they are beyond the calendar.
pub(crate) fn instant(seconds: f64, format: &str) -> String {
    let time = jiff::Timestamp::from_second(seconds.floor() as i64);
    time.map_or_else(|_| format!("{seconds:e} s"), |time| time.strftime(format).to_string())
}
