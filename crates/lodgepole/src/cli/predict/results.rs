//! What is computed for each row, and the names of its columns.
//!
//! Every name begins with a word of ours, so that scripts can find the columns whatever the labels are.

use super::{Field, Numbers};
use crate::explain::{ExplainError, contributions, prediction_names};
use crate::{
    Classes, Column, Examples, Kind, Leaves, Model, PredictOptions, Predictions, Predictor, TrainError, Values,
    predict_interval,
};

#[derive(clap::Args)]
pub struct Results {
    /// Write margins, such as log odds, instead of predictions
    #[arg(long)]
    margins: bool,
    /// Write the leaf that each tree gives the row instead of predictions
    #[arg(long, conflicts_with_all = ["margins", "offset"])]
    leaves: bool,
    /// Write each column's contribution to the margin (SHAP values) instead of predictions
    #[arg(long, conflicts_with_all = ["margins", "leaves", "interval"])]
    contributions: bool,
    /// Use only each booster's first rounds
    #[arg(long, value_name = "COUNT")]
    rounds: Option<usize>,
    /// Add the bounds within which this share of a regression's true values fall, such as 0.9
    #[arg(long, value_name = "COVERAGE", value_parser = coverage, conflicts_with_all = ["margins", "leaves", "rounds"])]
    interval: Option<f64>,
}

fn coverage(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&share| share > 0.0 && share < 1.0).ok_or("give a share between 0 and 1, such as 0.9")
}

impl Results {
    pub fn check(&self, model: &Model) -> Result<(), &'static str> {
        if self.interval.is_some() && model.residuals.is_empty() {
            return Err(
                "--interval needs a regression that held rows out: train with --n-estimators auto or an --eval-set",
            );
        }
        if self.leaves && (self.rounds == Some(0) || model.boosters.iter().all(|booster| booster.trees.is_empty())) {
            return Err("there are no trees, and so no leaves to write: leave out --leaves");
        }
        Ok(())
    }

    /// Whether offsets have a bearing on these results.
    pub fn need_offsets(&self) -> bool {
        !self.leaves
    }

    pub fn fields(&self, predictor: &Predictor, rows: &Examples) -> Result<Vec<Field>, TrainError> {
        let (model, table) = (predictor.model(), &rows.features);
        let options = PredictOptions { offsets: rows.offsets.clone(), rounds: self.rounds, ..Default::default() };
        let (targets, values) = (target_suffixes(model), value_suffixes(model));
        if self.leaves {
            let Leaves { nodes, width } = predictor.leaves(table, &options)?;
            return Ok(spread(&nodes, (0..width).map(|tree| format!("leaf_{tree}")).collect(), Numbers::Signed));
        }
        let margins = if model.outputs() == 1 { &targets } else { &values };
        if self.contributions {
            let values = contributions(predictor, table, &options).map_err(|error| match error {
                ExplainError::Predict(error) => error.into(),
                error => TrainError::Input(error.to_string()),
            })?;
            return Ok(spread(&values.values, contribution_names(model, margins), Numbers::Real));
        }
        if self.margins {
            let names = named("margin", margins);
            return Ok(spread(&predictor.margins(table, &options)?.values, names, Numbers::Real));
        }
        let predictions = predictor.predict(table, &options)?;
        let word = if model.classes().is_some() { "probability" } else { "prediction" };
        let mut fields = labels(predictor, &predictions, named("prediction", &targets));
        fields.extend(spread(&predictions.values, named(word, &values), Numbers::Real));
        if let Some(coverage) = self.interval {
            let names = targets.iter().flat_map(|target| [format!("lower{target}"), format!("upper{target}")]);
            let bounds = predict_interval(predictor, table, coverage, &options)?;
            fields.extend(spread(&bounds.values, names.collect(), Numbers::Real));
        }
        Ok(fields)
    }
}

/// The cells at one position of each row of `width`.
fn column_of<T: Copy>(rows: &[T], position: usize, width: usize) -> Vec<T> {
    rows.chunks(width).map(|row| row[position]).collect()
}

/// Rows that have a number for each name, as columns.
fn spread<T: Copy + Into<f64> + Send + Sync + 'static>(rows: &[T], names: Vec<String>, numbers: Numbers) -> Vec<Field> {
    let width = names.len();
    let field = |(at, name)| Field { name, numbers, column: Column::new(Kind::Number, column_of(rows, at, width)) };
    names.into_iter().enumerate().map(field).collect()
}

/// The likeliest class of each target that has classes.
fn labels(predictor: &Predictor, predictions: &Predictions, names: Vec<String>) -> Vec<Field> {
    let (targets, all) = (&predictor.model().targets, predictor.labels(predictions));
    let field = |(at, name): (usize, String)| {
        let (classes, positions) = (targets[at].classes.as_ref()?, column_of(&all, at, targets.len()));
        let column = match classes {
            Classes::Boolean => Column::new(Kind::Boolean, positions),
            Classes::Text(labels) => Column::new(Kind::Text(labels[..].into()), positions),
            Classes::Integer(labels) => {
                Column::new(Kind::Number, Integers(positions.iter().map(|&class| labels[class as usize]).collect()))
            }
        };
        Some(Field { name, numbers: Numbers::Signed, column })
    };
    names.into_iter().enumerate().filter_map(field).collect()
}

struct Integers(Vec<i64>);

impl Values for Integers {
    fn rows(&self) -> usize {
        self.0.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self.0[start..]).for_each(|(cell, &integer)| *cell = integer as f64);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        Some(self.0[row].into())
    }
}

fn named(word: &str, suffixes: &[String]) -> Vec<String> {
    suffixes.iter().map(|suffix| format!("{word}{suffix}")).collect()
}

/// For each margin, a name for each input column and then one for the base value.
fn contribution_names(model: &Model, margins: &[String]) -> Vec<String> {
    let columns = model.feature_names();
    let of_margin =
        |margin| [named(&format!("contribution{margin}_"), &columns), vec![format!("base{margin}")]].concat();
    margins.iter().flat_map(of_margin).collect()
}

/// What tells one target's columns from another's.
fn target_suffixes(model: &Model) -> Vec<String> {
    let names = model.targets.iter().enumerate().map(|(at, target)| target.name.clone().unwrap_or(at.to_string()));
    if model.targets.len() == 1 { vec![String::new()] } else { named("_", &names.collect::<Vec<_>>()) }
}

/// What tells each of a row's predictions from the others.
fn value_suffixes(model: &Model) -> Vec<String> {
    let names = prediction_names(model);
    if names.len() == 1 { vec![String::new()] } else { named("_", &names) }
}
