//! The flags that describe a job, which `train` and `plan` share, and the reading of its tables.

use std::path::{Path, PathBuf};

use super::input::{self, Expected, ReadFlags};
use super::params::ParamFlags;
use super::progress::say;
use super::{Failure, Result};
use crate::cluster::{Coordinator, Files, Remote, Source};
use crate::pack::is_packed;
use crate::text::count;
use crate::{Examples, Job, Params, ReadOptions, Roles, TrainError, open, open_for_training};

#[derive(clap::Args)]
pub struct JobFlags {
    /// A table's file, a packed file, a folder, a pattern such as 'parts/*.parquet', or - for standard input
    data: PathBuf,
    /// The column to predict; may repeat
    #[arg(long, value_name = "COLUMN", required = true)]
    target: Vec<String>,
    /// Of two classes, the one whose probability is modelled; any others count as one class
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    positive_class: Option<String>,
    /// Predict whether a numeric target is greater than this
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    threshold: Option<f64>,
    /// Leave out rows whose target is missing, instead of stopping
    #[arg(long)]
    drop_missing_target: bool,
    /// A table to score after each round; may repeat
    #[arg(long, value_name = "FILE")]
    pub eval_set: Vec<PathBuf>,
    /// A model to continue from
    #[arg(long, value_name = "MODEL")]
    init_model: Option<PathBuf>,
    /// Print only the result, and errors
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    pub params: ParamFlags,
}

/// The workers, and the training rows if they have them.
pub struct Crew {
    pub coordinator: Coordinator,
    pub rows: Option<Remote>,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Columns")]
struct ColumnFlags {
    /// Columns to leave out: names or patterns such as 'id,note_*'; may repeat
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    exclude: Vec<String>,
    /// How much each row counts
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
    /// Added to each row's margin, here and when predicting
    #[arg(long, value_name = "COLUMN")]
    offset: Option<String>,
    /// Each of its values is a fold
    #[arg(long, value_name = "COLUMN")]
    fold: Option<String>,
    /// Rows with the same value stay in the same fold
    #[arg(long, value_name = "COLUMN")]
    group: Option<String>,
    /// Validate only on rows that are later than those trained on
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Rank the rows of each query, which must be contiguous
    #[arg(long, value_name = "COLUMN")]
    query: Option<String>,
}

impl JobFlags {
    /// The files that the job reads.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.eval_set.iter().chain(&self.init_model).chain([&self.data])
    }

    pub fn say(&self, label: &str, text: &str) {
        if !self.quiet {
            say(label, text);
        }
    }

    pub fn roles(&self) -> Result<Roles> {
        let ColumnFlags { exclude, weight, offset, fold, group, time, query } = self.columns.clone();
        let roles = Roles { targets: self.target.clone(), weight, offset, query, fold, group, time };
        let is_repeated = |target: &&String| input::named(&roles).filter(|name| name == target).count() > 1;
        if let Some(name) = self.target.iter().find(is_repeated) {
            return Err(Failure::Usage(format!("the target {name:?} is named twice: a target can have no other role")));
        }
        let is_excluded = |name: &&String| exclude.iter().any(|pattern| lodgepole_read::matches(pattern, name));
        if let Some(name) = input::named(&roles).find(is_excluded) {
            return Err(Failure::Usage(format!("--exclude leaves out {name:?}, which another flag needs: keep it in")));
        }
        Ok(roles)
    }

    /// Reads the tables, or has the crew open the training table if there is one.
    pub fn job(&self, params: Params, roles: &Roles, crew: Option<&mut Crew>) -> Result<Job<'static>> {
        let init = self.init_model.as_deref().map(input::load_model).transpose()?;
        let options = ReadOptions {
            skip: self.columns.exclude.clone(),
            model: init.clone(),
            required: input::named(roles).cloned().collect(),
            // The reader drops them, so that a table that is packed on the way gets the same bins.
            drop_missing: if self.drop_missing_target { roles.targets.clone() } else { Vec::new() },
            ..self.reading.options()
        };
        let examples = match crew {
            Some(crew) => self.find(crate::reading(options, &params), roles, crew)?,
            None => self.read(options, roles, &params)?,
        };

        let eval_sets = self.eval_set.iter().map(|path| self.read_eval_set(path, &examples, roles, params.threads()));
        Ok(Job {
            eval_sets: eval_sets.collect::<Result<_>>()?,
            positive_class: self.positive_class.clone(),
            threshold: self.threshold,
            init,
            ..Job::new(examples, params)
        })
    }

    fn read(&self, options: ReadOptions, roles: &Roles, params: &Params) -> Result<Examples<'static>> {
        if is_packed(&self.data) && self.eval_set.is_empty() && !options.missing.is_empty() {
            return Err(Failure::Usage("--missing cannot change a packed file: give it to `lodgepole pack`".into()));
        }
        let table = open_for_training(&self.data, options, roles, params);
        let table = table.map_err(|error| Failure::opening(&self.data, error))?;
        let columns = count(table.columns().len(), "column");
        let examples = input::divide(table, roles, &self.data)?;
        let examples = input::labelled(examples, self.drop_missing_target, &self.data)?;
        let rows = count(examples.features.rows(), "row") + if self.drop_missing_target { " with labels" } else { "" };
        self.say("Read", &format!("{}: {rows}, {columns}", input::name(&self.data)));
        Ok(examples)
    }

    /// Has the workers open the table, and returns its columns with no rows.
    fn find(&self, options: ReadOptions, roles: &Roles, crew: &mut Crew) -> Result<Examples<'static>> {
        let files = Files { path: self.data.clone(), roles: roles.clone(), options };
        let rows = crew.rows.insert(crew.coordinator.find(Source::Files(files.into()))?);
        self.say(
            "Found",
            &format!("{}: {} on the workers", input::name(&self.data), count(rows.rows() as usize, "row")),
        );
        Ok(rows.outline()?)
    }

    /// Reads a table with the training table's types. It needs no weights, and none of the columns that make folds.
    fn read_eval_set(&self, path: &Path, like: &Examples, roles: &Roles, threads: usize) -> Result<Examples<'static>> {
        let mut roles = Roles { fold: None, group: None, time: None, ..roles.clone() };
        let options = ReadOptions { threads: Some(threads), ..Expected::like(like).options(&roles, &self.reading) };
        let table = open(path, &options)?;
        let mut features = like.features.columns().iter().filter_map(|column| column.name.as_deref());
        features.try_for_each(|name| table.position(name).map(drop)).map_err(|error| Failure::file(path, error))?;

        let unweighted = roles.weight.take_if(|name| table.position(name).is_err()).map_or("", |_| ", with no weights");
        self.say("Read", &format!("{}: {} to score{unweighted}", input::name(path), count(table.rows(), "row")));
        input::labelled(input::divide(table, &roles, path)?, self.drop_missing_target, path)
    }

    /// The learner knows an evaluation set by its position, and the user by its file.
    pub fn blame(&self, error: TrainError) -> Failure {
        let message = error.to_string();
        let in_set = |(at, path): (usize, &PathBuf)| {
            Some(Failure::table(path, message.strip_prefix(&format!("in evaluation set {at}, "))?))
        };
        self.eval_set.iter().enumerate().find_map(in_set).unwrap_or_else(|| Failure::learner(&self.data, error))
    }
}
