//! Metrics in words that need no statistics.

use serde::Serialize;

use super::axis::Unit;

/// One figure, with what it means.
#[derive(Serialize)]
pub struct Tile {
    pub label: String,
    pub value: String,
    pub meaning: String,
}

impl Tile {
    pub fn new(metric: &str, value: f64) -> Self {
        Self { label: label(metric), value: unit(metric).show(value), meaning: words(metric).1.into() }
    }
}

pub fn label(metric: &str) -> String {
    let name = words(metric).0;
    metric
        .split_once('@')
        .filter(|_| name != metric)
        .map_or(name.into(), |(_, rows)| format!("{name} of the top {rows}"))
}

pub fn unit(metric: &str) -> Unit {
    if metric == "accuracy" { Unit::Share } else { Unit::Plain }
}

fn words(metric: &str) -> (&str, &'static str) {
    const LOSS: &str = "The loss that training minimised. Lower is better.";
    match metric.split('@').next().unwrap_or(metric) {
        "log_loss" => ("Log loss", "How far the probabilities are from what happened. Lower is better."),
        "auc" => ("AUC", "How well rows of a class are ranked above the rest. 0.5 is chance and 1 is perfect."),
        "average_precision" => ("Average precision", "How often the highest scores are right. 1 is perfect."),
        "accuracy" => ("Accuracy", "How often the likeliest class is the right one."),
        "rmse" => ("Root mean squared error", "The size of an error, with large ones counting for more."),
        "mae" => ("Mean absolute error", "How far off a prediction is on average."),
        "r2" => ("R²", "The share of the variation that is explained. 0 is no better than the mean, and 1 is perfect."),
        "huber" => ("Huber loss", LOSS),
        "pinball" => ("Pinball loss", LOSS),
        "poisson_deviance" => ("Poisson deviance", LOSS),
        "gamma_deviance" => ("Gamma deviance", LOSS),
        "tweedie_deviance" => ("Tweedie deviance", LOSS),
        "ndcg" => ("NDCG", "How close the order is to the best possible. 1 is perfect."),
        "map" => ("Mean average precision", "How early the relevant rows come. 1 is perfect."),
        _ => (metric, "A metric that was supplied in training."),
    }
}
