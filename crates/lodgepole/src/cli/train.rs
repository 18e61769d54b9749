//! `lodgepole train`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::json;

use super::cluster::{self, ClusterFlags};
use super::input;
use super::job::{Crew, JobFlags};
use super::output::{self, Destination};
use super::progress::Progress;
use super::recovery::RecoveryFlags;
use super::signals::Signals;
use super::{Failure, Result};
use crate::cluster::{CheckpointError, ClusterError, Summary};
use crate::text::{self, count};
use crate::{Event, Job, Score, TrainError, Trained, fit};

/// Train a model on a table, and print its quality
#[derive(clap::Args)]
pub struct Train {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Print the model's quality, and any workers' times and traffic, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: JobFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    recovery: RecoveryFlags,
}

impl Train {
    pub fn run(&self, program: Vec<OsString>) -> Result<()> {
        let began = Instant::now();
        let params = self.job.params.parse()?;
        let roles = self.job.roles()?;
        if input::is_standard_stream(&self.output) {
            return Err(Failure::Usage("a model is not written to standard output: give -o the name of a file".into()));
        }
        let inputs = self.job.inputs().chain(&self.cluster.token_file);
        let destination = Destination::check(&self.output, inputs)?;

        let (mut options, mut signals) = (self.recovery.options(&self.output, self.job.quiet), Signals::default());
        options.recovery.is_impatient = signals.flag();
        let mut crew =
            self.cluster.acquire(program, &params, options)?.map(|coordinator| Crew { coordinator, rows: None });
        let job = self.job.job(params, &roles, crew.as_mut().filter(|_| self.cluster.data_on_workers))?;
        let (trained, summary) = self.fit(&job, crew, &mut signals).map_err(|failure| signals.explain(failure))?;
        trained.model.validate().map_err(|error| Failure::Bug(error.to_string()))?;
        signals.check(&trained.model, &self.output, self.recovery.checkpoints())?;
        destination.write(|out| out.write_all(&trained.model.to_bytes()))?;

        let trees = count(trained.model.boosters.iter().map(|booster| booster.trees.len()).sum(), "tree");
        let (file, seconds) = (self.output.display(), began.elapsed().as_secs_f64());
        let boosters = count(trained.model.boosters.len(), "booster");
        self.job.say("Saved", &format!("{file}: {trees} in {boosters}, after {seconds:.1} s"));
        if self.json {
            let score = |score: &Score| json!({"rows": score.rows, "metric": score.metric, "value": score.value});
            let scores: Vec<_> = trained.scores.iter().map(score).collect();
            return output::print_json(&json!({"scores": scores, "seconds": seconds, "cluster": summary}));
        }
        if let Some(summary) = summary.filter(|_| !self.job.quiet) {
            output::note(format_args!("\n{}", cluster::summary(&summary).trim_end()));
        }
        self.print_quality(&trained.scores)
    }

    fn fit(&self, job: &Job, crew: Option<Crew>, signals: &mut Signals) -> Result<(Trained, Option<Summary>)> {
        let mut progress = (!self.job.quiet).then(|| Progress::new(job));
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
            ClusterError::Input(message) => self.job.blame(TrainError::Input(message)),
            other => other.into(),
        })
    }

    fn fit_here(&self, job: &Job, observer: crate::Observer) -> Result<Trained> {
        let Some(checkpoints) = self.recovery.checkpoints() else {
            return fit(job, observer).map_err(|error| self.job.blame(error));
        };
        checkpoints.fit(job, observer, RecoveryFlags::notify(self.job.quiet)).map_err(|error| match error {
            CheckpointError::Train(error) => self.job.blame(error),
            other => Failure::Named(other.to_string()),
        })
    }

    fn print_quality(&self, scores: &[Score]) -> Result<()> {
        if scores.is_empty() {
            self.job
                .say("Quality", "not measured, as every row was trained on: add --eval-set, or run `lodgepole eval`");
        } else if !self.job.quiet {
            output::note("");
        }
        for scores in scores.chunk_by(|a, b| a.rows == b.rows) {
            let file =
                scores[0].rows.strip_prefix("eval_").and_then(|at| self.job.eval_set.get(at.parse::<usize>().ok()?));
            let title = format!("Quality on {}", file.map_or("held-out rows".into(), |path| input::name(path)));
            output::print(&text::metrics(&title, scores.iter().map(|score| (score.metric.as_str(), score.value))))?;
        }
        Ok(())
    }
}
