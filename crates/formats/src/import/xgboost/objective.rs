//! What an XGBoost objective predicts, and the margin from which it starts.

use std::collections::BTreeMap;

use lodgepole_kernels::math::ln;
use lodgepole_model::Objective;

use super::VERSION_3_4;
use super::document::{Learner, Loss, numbers};
use crate::import::Imported;
use crate::import::draft::Outcome;

/// XGBoost keeps a base probability this far from 0 and 1.
const LEAST_PROBABILITY: f32 = 1e-6;

/// The outcome and the base margins. The file has the base as a prediction, except under a softmax.
pub(super) fn read(learner: &Learner, margins: usize, version: [u32; 2]) -> Imported<(Outcome, Vec<f64>)> {
    let outcome = outcome(&learner.objective, margins, version)?;
    let margin = |score: f32| match &outcome {
        Outcome::Binary | Outcome::Numbers(Objective::LogLoss) => {
            let clamped = score.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY);
            -logarithm(1.0 / if version >= [3, 1] { clamped } else { score } - 1.0)
        }
        Outcome::Numbers(objective) if objective.has_log_link() => logarithm(score),
        _ => score.into(),
    };
    let base = match &numbers(&learner.learner_model_param.base_score)?[..] {
        &[score] => vec![margin(score); margins],
        scores if scores.len() == margins => scores.iter().copied().map(margin).collect(),
        scores => return Err(format!("it has {} base scores for {margins} outputs", scores.len())),
    };
    Ok((outcome, base))
}

/// NaN outside the domain, which validation then refuses.
fn logarithm(number: f32) -> f64 {
    if number > 0.0 && number.is_finite() { ln(number.into()) } else { f64::NAN }
}

/// A loss that we lack becomes one of ours with the same link, since only the link matters to prediction.
fn outcome(loss: &Loss, margins: usize, version: [u32; 2]) -> Imported<Outcome> {
    let setting = |settings: &BTreeMap<String, String>, name: &str| {
        let found = numbers(settings.get(name).ok_or_else(|| format!("it lacks {name}"))?)?;
        // By way of its shortest text, 0.1 in 32 bits becomes 0.1 in 64.
        Imported::Ok(found.iter().filter_map(|number| number.to_string().parse().ok()).collect::<Vec<f64>>())
    };
    Ok(Outcome::Numbers(match loss.name.as_str() {
        "binary:logistic" => return Ok(Outcome::Binary),
        "multi:softprob" | "multi:softmax" => return Ok(Outcome::Softmax),
        "reg:quantileerror" if margins > 1 && version < VERSION_3_4 => Objective::Custom,
        "reg:quantileerror" => {
            return setting(&loss.quantile_loss_param, "quantile_alpha").map(Outcome::Quantiles);
        }
        "reg:squarederror" | "reg:linear" => Objective::SquaredError,
        "reg:absoluteerror" => Objective::AbsoluteError,
        "reg:squaredlogerror" | "reg:pseudohubererror" => Objective::Custom,
        "reg:expectileerror" if margins == 1 => Objective::Custom,
        "binary:logitraw" if version >= [1, 4] => Objective::Custom,
        "reg:logistic" => Objective::LogLoss,
        "count:poisson" | "survival:cox" => Objective::Poisson,
        "reg:gamma" | "survival:aft" => Objective::Gamma,
        "reg:tweedie" => {
            let power = setting(&loss.tweedie_regression_param, "tweedie_variance_power")?;
            Objective::Tweedie { power: power.first().copied().unwrap_or(f64::NAN) }
        }
        "rank:ndcg" | "rank:map" | "rank:pairwise" => Objective::LambdaRank,
        name => return Err(format!("Lodgepole cannot reproduce the predictions of its objective, {name:?}")),
    }))
}
