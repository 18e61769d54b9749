//! Intervals around a model's predictions, from its errors on held-out rows.

use lodgepole_model::{PredictOptions, Predictions, Predictor, Residuals, Table};

use crate::TrainError;
use crate::error::{Result, unusable};

/// For each row and target, the lower and upper ends of an interval that holds about `coverage` of new labels.
///
/// It is the prediction plus two quantiles of the errors on held-out rows, so the coverage holds over all rows and
/// not for each kind of row.
pub fn predict_interval(
    predictor: &Predictor,
    table: &Table,
    coverage: f64,
    options: &PredictOptions,
) -> Result<Predictions> {
    let model = predictor.model();
    if !(coverage > 0.0 && coverage < 1.0) {
        return Err(unusable("coverage", format!("must be above 0 and below 1, not {coverage}")));
    }
    if model.residuals.is_empty() {
        let advice = "train a regression with one prediction a target, with n_estimators=\"auto\" or an eval_set";
        return Err(TrainError::Input(format!("this model has no held-out errors to make intervals from: {advice}")));
    }
    let ends = |residuals: &Residuals| {
        // A new error falls in any of the rows + 1 gaps between those seen with equal chance.
        let (rows, quantiles) = (residuals.rows as f64, &residuals.quantiles);
        let tail = (((rows + 1.0) * (1.0 - coverage) / 2.0 - 1.0) / (rows - 1.0).max(1.0)).clamp(0.0, 0.5);
        [tail, 1.0 - tail].map(|share| {
            let at = share * (quantiles.len() - 1) as f64;
            quantiles[at as usize] + at.fract() * (quantiles[at.ceil() as usize] - quantiles[at as usize])
        })
    };
    let ends: Vec<[f64; 2]> = model.residuals.iter().map(ends).collect();
    let least = if model.objective.has_log_link() { 0.0 } else { f64::NEG_INFINITY };
    let Predictions { values, width } = predictor.predict(table, options)?;
    let values = values
        .iter()
        .zip(ends.iter().cycle())
        .flat_map(|(value, ends)| ends.map(|end| (value + end).max(least)))
        .collect();
    Ok(Predictions { values, width: 2 * width })
}
