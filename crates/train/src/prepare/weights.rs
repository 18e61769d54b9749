//! Row weights as the learner uses them: with class weights applied, and a mean of 1.

use lodgepole_group::{ExactSum, Group};
use lodgepole_kernels::math;
use lodgepole_model::Target;

use super::Truth;
use super::targets::names_class;
use crate::TrainError;
use crate::error::{Result, unusable};
use crate::params::ClassWeight;

/// How the weights were changed, and how unequal they are.
#[derive(Clone, Copy)]
pub(crate) struct WeightScale {
    /// The mean of the user's positive weights, by which all were divided.
    pub unit: f64,
    /// The largest weight.
    pub largest: f64,
    /// The geometric mean of the positive weights, which a few huge ones hardly move.
    pub typical: f64,
    /// The number of rows with a positive weight.
    pub rows: u64,
}

/// The total weight of each class of one target.
pub(crate) fn class_totals(truth: &Truth, target: usize, classes: usize, group: &dyn Group) -> Result<Vec<f64>> {
    if truth.weights.is_none() {
        let mut counts = vec![0; classes];
        truth.column(target).for_each(|class| counts[class as usize] += 1);
        group.sum(&mut counts)?;
        return Ok(counts.into_iter().map(|count| count as f64).collect());
    }
    let mut totals = vec![ExactSum::default(); classes];
    truth.column(target).enumerate().for_each(|(row, class)| totals[class as usize].add(truth.weight(row)));
    Ok(group.reduce_each(totals, ExactSum::merge)?.iter().map(ExactSum::value).collect())
}

fn class_factors(truth: &Truth, targets: &[Target], class_weight: &ClassWeight, group: &dyn Group) -> Result<Vec<f64>> {
    let [Target { classes: Some(classes), .. }] = targets else {
        return Err(unusable("class_weight", "needs a single target: give row weights instead"));
    };
    let names = classes.names();
    match class_weight {
        ClassWeight::Balanced => {
            let totals = class_totals(truth, 0, names.len(), group)?;
            let even = totals.iter().sum::<f64>() / names.len() as f64;
            Ok(totals.iter().map(|&total| if total > 0.0 { even / total } else { 0.0 }).collect())
        }
        ClassWeight::ByLabel(weights) => {
            weights.iter().try_fold(vec![1.0; names.len()], |mut factors, (label, weight)| {
                let at = names.iter().position(|name| names_class(label, name, classes));
                factors[at.ok_or_else(|| {
                    unusable("class_weight", format!("names {label:?}, but the classes are {names:?}"))
                })?] = *weight;
                Ok(factors)
            })
        }
    }
}

/// Applies class weights and brings the mean weight to 1. Weights that are all equal become none at all.
pub(super) fn normalise(
    truth: &mut Truth,
    targets: &[Target],
    class_weight: Option<&ClassWeight>,
    group: &dyn Group,
) -> Result<WeightScale> {
    if let Some(class_weight) = class_weight {
        let factors = class_factors(truth, targets, class_weight, group)?;
        truth.weights =
            Some(truth.column(0).enumerate().map(|(row, class)| truth.weight(row) * factors[class as usize]).collect());
    }
    let even =
        WeightScale { unit: 1.0, largest: 1.0, typical: 1.0, rows: group.reduce(truth.rows() as u64, |a, b| a + b)? };
    let Some(weights) = &mut truth.weights else { return Ok(even) };
    let widen = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    let (least, largest) =
        group.reduce(weights.iter().map(|&weight| (weight, weight)).fold((f64::INFINITY, 0.0), widen), widen)?;
    if largest == 0.0 {
        return Err(TrainError::Input("every weight is zero, from row 0 on: give some rows a positive weight".into()));
    }
    if least == largest {
        truth.weights = None;
        return Ok(WeightScale { unit: largest, ..even });
    }
    let positive = |term: fn(f64) -> f64| weights.iter().copied().filter(|&weight| weight > 0.0).map(term).collect();
    let [count, total, logs] = group.totals([positive(|_| 1.0), positive(|weight| weight), positive(math::ln)])?;
    let unit = total / count;
    weights.iter_mut().for_each(|weight| *weight /= unit);
    Ok(WeightScale { unit, largest: largest / unit, typical: math::exp(logs / count) / unit, rows: count as u64 })
}
