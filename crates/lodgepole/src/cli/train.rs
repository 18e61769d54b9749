//! `lodgepole train`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use serde_json::json;

use super::cluster::{self, ClusterFlags};
use super::input::{self, Expected, ReadFlags};
use super::output::{self, Destination};
use super::params::ParamFlags;
use super::progress::{Progress, say};
use super::recovery::RecoveryFlags;
use super::signals::Signals;
use super::text::{self, count};
use super::{Failure, Result};
use crate::cluster::{CheckpointError, ClusterError, Coordinator, Files, Remote, Source, Summary};
use crate::pack::is_packed;
use crate::{
    Event, Examples, Job, Params, ReadOptions, Roles, Score, TrainError, Trained, fit, open, open_for_training,
};

/// Train a model on a table, and print its quality
#[derive(clap::Args)]
pub struct Train {
    /// A CSV, Parquet, LibSVM or packed file, a pattern such as 'parts/*.parquet', or - for standard input
    data: PathBuf,
    /// The column to predict; may repeat
    #[arg(long, value_name = "COLUMN", required = true)]
    target: Vec<String>,
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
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
    eval_set: Vec<PathBuf>,
    /// A model to continue from
    #[arg(long, value_name = "MODEL")]
    init_model: Option<PathBuf>,
    /// Print only the model's quality, and errors
    #[arg(short, long)]
    quiet: bool,
    /// Print the model's quality, and any workers' times and traffic, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    columns: ColumnFlags,
    #[command(flatten)]
    reading: ReadFlags,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    recovery: RecoveryFlags,
}

/// The workers, and the training rows if they have them.
struct Crew {
    coordinator: Coordinator,
    rows: Option<Remote>,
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

impl Train {
    pub fn run(&self, program: Vec<OsString>) -> Result<()> {
        let began = Instant::now();
        let params = self.params.parse()?;
        let roles = self.roles()?;
        if input::is_standard_stream(&self.output) {
            return Err(Failure::Usage("a model is not written to standard output: give -o the name of a file".into()));
        }
        let inputs = self.eval_set.iter().chain(&self.init_model).chain(&self.cluster.token_file).chain([&self.data]);
        let destination = Destination::check(&self.output, inputs)?;

        let (options, mut signals) = (self.recovery.options(&self.output, self.quiet), Signals::default());
        let mut crew =
            self.cluster.acquire(program, &params, options)?.map(|coordinator| Crew { coordinator, rows: None });
        let job = self.job(params, &roles, crew.as_mut())?;
        let (trained, summary) = self.fit(&job, crew, &mut signals)?;
        trained.model.validate().map_err(|error| Failure::Bug(error.to_string()))?;
        signals.check(&trained.model, &self.output, self.recovery.checkpoints())?;
        destination.write(|out| out.write_all(&trained.model.to_bytes()))?;

        let trees = count(trained.model.boosters.iter().map(|booster| booster.trees.len()).sum(), "tree");
        let (file, seconds) = (self.output.display(), began.elapsed().as_secs_f64());
        let boosters = count(trained.model.boosters.len(), "booster");
        self.say("Saved", &format!("{file}: {trees} in {boosters}, after {seconds:.1} s"));
        if self.json {
            let score = |score: &Score| json!({"rows": score.rows, "metric": score.metric, "value": score.value});
            let scores: Vec<_> = trained.scores.iter().map(score).collect();
            return output::print_json(&json!({"scores": scores, "seconds": seconds, "cluster": summary}));
        }
        if let Some(summary) = summary.filter(|_| !self.quiet) {
            output::note(format_args!("\n{}", cluster::summary(&summary).trim_end()));
        }
        self.print_quality(&trained.scores)
    }

    fn say(&self, label: &str, text: &str) {
        if !self.quiet {
            say(label, text);
        }
    }

    fn roles(&self) -> Result<Roles> {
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

    fn job(&self, params: Params, roles: &Roles, crew: Option<&mut Crew>) -> Result<Job<'static>> {
        let init = self.init_model.as_deref().map(input::load_model).transpose()?;
        let options = ReadOptions {
            skip: self.columns.exclude.clone(),
            model: init.clone(),
            required: input::named(roles).cloned().collect(),
            // The reader drops them, so that a table that is packed on the way gets the same bins.
            drop_missing: if self.drop_missing_target { roles.targets.clone() } else { Vec::new() },
            ..self.reading.options()
        };
        let examples = match crew.filter(|_| self.cluster.data_on_workers) {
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

    fn fit(&self, job: &Job, crew: Option<Crew>, signals: &mut Signals) -> Result<(Trained, Option<Summary>)> {
        let mut progress = (!self.quiet).then(|| Progress::new(job));
        let observer = &mut |event: Event| {
            let flow = signals.hear(&event);
            if let Some(progress) = &mut progress {
                progress.hear(event);
            }
            flow
        };
        let outcome = match crew {
            None => return Ok((self.fit_here(job, observer)?, None)),
            Some(Crew { mut coordinator, rows: None }) => coordinator.fit(job, observer),
            Some(Crew { mut coordinator, rows: Some(rows) }) => coordinator.fit_remote(job, &rows, &[], observer),
        };
        outcome.map(|(trained, summary)| (trained, Some(summary))).map_err(|error| match error {
            ClusterError::Input(message) => self.blame(TrainError::Input(message)),
            other => other.into(),
        })
    }

    fn fit_here(&self, job: &Job, observer: crate::Observer) -> Result<Trained> {
        let Some(checkpoints) = self.recovery.checkpoints() else {
            return fit(job, observer).map_err(|error| self.blame(error));
        };
        checkpoints.fit(job, observer, RecoveryFlags::notify(self.quiet)).map_err(|error| match error {
            CheckpointError::Train(error) => self.blame(error),
            other => Failure::Named(other.to_string()),
        })
    }

    /// The learner knows an evaluation set by its position, and the user by its file.
    fn blame(&self, error: TrainError) -> Failure {
        let message = error.to_string();
        let in_set = |(at, path): (usize, &PathBuf)| {
            Some(Failure::table(path, message.strip_prefix(&format!("in evaluation set {at}, "))?))
        };
        self.eval_set.iter().enumerate().find_map(in_set).unwrap_or_else(|| Failure::learner(&self.data, error))
    }

    fn print_quality(&self, scores: &[Score]) -> Result<()> {
        if scores.is_empty() {
            self.say("Quality", "not measured, as every row was trained on: add --eval-set, or run `lodgepole eval`");
        } else if !self.quiet {
            output::note("");
        }
        for scores in scores.chunk_by(|a, b| a.rows == b.rows) {
            let file = scores[0].rows.strip_prefix("eval_").and_then(|at| self.eval_set.get(at.parse::<usize>().ok()?));
            let title = format!("Quality on {}", file.map_or("held-out rows".into(), |path| input::name(path)));
            output::print(&text::metrics(&title, scores.iter().map(|score| (score.metric.as_str(), score.value))))?;
        }
        Ok(())
    }
}
