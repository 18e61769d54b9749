//! `lodgepole report`

use std::path::{Path, PathBuf};

use super::eval::RoleFlags;
use super::input::{self, Expected, ReadFlags};
use super::output::Destination;
use super::{Failure, Result, levels};
use crate::{Examples, Model, PredictOptions, Roles, open, report};

/// Write one HTML page that says how good a model is and what it relies on
#[derive(clap::Args)]
#[command(mut_group("roles", |group| group.requires("data")))]
pub struct Report {
    /// The model file
    model: PathBuf,
    /// A table to score and explain, best one that the model was not trained on
    data: Option<PathBuf>,
    /// The page to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The page's heading
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The table has no true values: explain its predictions, and do not score them
    #[arg(long, requires = "data", conflicts_with_all = ["target", "weight", "query"])]
    no_target: bool,
    /// Leave out rows whose target is missing, instead of stopping
    #[arg(long, requires = "data", conflicts_with = "no_target")]
    drop_missing_target: bool,
    #[command(flatten)]
    roles: RoleFlags,
    #[command(flatten)]
    reading: ReadFlags,
}

impl Report {
    pub fn run(&self) -> Result<()> {
        let destination = Destination::check(&self.output, self.data.iter().chain([&self.model]))?;
        let predictor = input::load_predictor(&self.model)?;
        let examples = self.data.as_ref().map(|path| self.examples(predictor.model(), path)).transpose()?;
        let page = report::page(&predictor, examples.as_ref(), self.title.as_deref(), &PredictOptions::default());
        let page = page.map_err(|error| Failure::table(self.data.as_ref().unwrap_or(&self.model), error))?;
        if let Some((examples, path)) = examples.zip(self.data.as_ref()) {
            levels::warn_of_unknown(predictor.model(), &examples.features, path);
        }
        destination.write(|out| out.write_all(page.as_bytes()))
    }

    fn examples(&self, model: &Model, path: &Path) -> Result<Examples<'static>> {
        let roles = match self.no_target {
            true => Roles { offset: self.roles.offset.clone().or(model.offset_column.clone()), ..Roles::default() },
            false => self.roles.of(model, &self.model)?,
        };
        let table = open(path, &Expected::by_model(model).options(&roles, &self.reading))?;
        input::labelled(input::divide(table, &roles, path)?, self.drop_missing_target, path)
    }
}
