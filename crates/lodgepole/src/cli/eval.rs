//! `lodgepole eval`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::input::{self, Expected, ReadFlags};
use super::inspect::classes_json;
use super::{Failure, Result, levels, output};
use crate::text::{self, count, grid, grouped, heading};
use crate::{Classes, Evaluation, Model, PredictOptions, Roles, Task, evaluate, open};

/// A confusion table of more classes than this would not fit a screen.
const MOST_CLASSES_SHOWN: usize = 30;

/// Score a model on a table that has the target
#[derive(clap::Args)]
pub struct Eval {
    /// The model file
    model: PathBuf,
    /// A file, folder or pattern, or - for standard input
    data: PathBuf,
    #[command(flatten)]
    roles: RoleFlags,
    /// The metrics to print, instead of those that fit the task; may repeat
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    metric: Vec<String>,
    /// Leave out rows whose target is missing, which are otherwise an error
    #[arg(long)]
    drop_missing_target: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: ReadFlags,
}

/// The columns that a table needs in order to be scored.
#[derive(clap::Args)]
#[group(id = "roles")]
pub struct RoleFlags {
    /// The true values, if not in the column named in training; repeat it for each of the model's targets
    #[arg(long, value_name = "COLUMN")]
    pub target: Vec<String>,
    /// How much each row counts
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// The column to add to the margins, if it is not the one named in training
    #[arg(long, value_name = "COLUMN")]
    pub offset: Option<String>,
    /// Each row's query, for a ranking model
    #[arg(long, value_name = "COLUMN")]
    query: Option<String>,
}

impl Eval {
    pub fn run(&self) -> Result<()> {
        let predictor = input::load_predictor(&self.model)?;
        let model = predictor.model();
        let roles = self.roles.of(model, &self.model)?;
        let table = open(&self.data, &Expected::by_model(model).options(&roles, &self.reading))?;
        let examples =
            input::labelled(input::divide(table, &roles, &self.data)?, self.drop_missing_target, &self.data)?;
        let evaluation = evaluate(&predictor, &examples, &self.metric, &PredictOptions::default());
        let evaluation = evaluation.map_err(|error| Failure::learner(&self.data, error))?;
        levels::warn_of_unknown(model, &examples.features, &self.data);
        if self.json {
            return output::print_json(&to_json(&evaluation, model));
        }
        let title = format!("Quality on {} ({})", input::name(&self.data), count(evaluation.rows, "row"));
        output::print(&text::metrics(&title, evaluation.metrics.iter().map(|(name, value)| (name.as_str(), *value))))?;
        match evaluation.confusion.as_ref().zip(model.classes()) {
            Some((counts, classes)) => output::print(&format!("\n{}", confusion(counts, classes))),
            None => Ok(()),
        }
    }
}

impl RoleFlags {
    /// The roles for the model that was read from `path`.
    pub fn of(&self, model: &Model, path: &Path) -> Result<Roles> {
        let remembered = model.targets.iter().filter_map(|target| target.name.clone());
        let targets = if self.target.is_empty() { remembered.collect() } else { self.target.clone() };
        let usage = |problem: String| Failure::Usage(format!("{}: {problem}", path.display()));
        if targets.len() != model.targets.len() {
            let needed = count(model.targets.len(), "target");
            return Err(usage(format!("this model has {needed}: name the column of each with --target")));
        }
        if Task::of(model) == Task::Ranking && self.query.is_none() {
            return Err(usage("this model ranks: name the column of queries with --query".into()));
        }
        let offset = self.offset.clone().or_else(|| model.offset_column.clone());
        Ok(Roles { targets, offset, weight: self.weight.clone(), query: self.query.clone(), ..Roles::default() })
    }
}

fn confusion(counts: &[Vec<u64>], classes: &Classes) -> String {
    if classes.count() > MOST_CLASSES_SHOWN {
        return format!("For the confusion table of these {} classes, add --json.\n", classes.count());
    }
    let names = classes.names();
    let header = ["actual \\ predicted".to_owned()].into_iter().chain(names.clone()).collect();
    let rows = names.into_iter().zip(counts);
    let rows = rows.map(|(name, counts)| [name].into_iter().chain(counts.iter().copied().map(grouped)).collect());
    heading("Confusion") + &grid([header].into_iter().chain(rows), |at| at > 0)
}

fn to_json(evaluation: &Evaluation, model: &Model) -> serde_json::Value {
    let metrics: serde_json::Value = evaluation.metrics.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let mut json = json!({ "rows": evaluation.rows, "metrics": metrics });
    if let Some((counts, classes)) = evaluation.confusion.as_ref().zip(model.classes()) {
        json["classes"] = classes_json(classes);
        json["confusion"] = json!(counts);
    }
    json
}
