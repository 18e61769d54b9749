//! What training says on standard error while it runs.

use std::time::{Duration, Instant};

use console::Term;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use super::levels::warn_of_lookalikes;
use super::output::note;
use crate::model::InputKind;
use crate::text::{count, figure, grouped, printable, some_of, wrap};
use crate::{Event, Job, Model, Score, Task, review};

/// The longest silence in a log.
const LOG_INTERVAL: Duration = Duration::from_secs(30);

const LABEL_WIDTH: usize = "Categories ".len();

/// A bar on a terminal, and elsewhere a line at rounds 1, 10, 100, ... and after each long silence.
pub struct Progress<'a> {
    job: &'a Job<'a>,
    bar: ProgressBar,
    last_line: Instant,
}

impl<'a> Progress<'a> {
    pub fn new(job: &'a Job<'a>) -> Self {
        let style = ProgressStyle::with_template("{prefix:.bold} {bar:20.green/dim} {wide_msg}")
            .map_or_else(|_| ProgressStyle::default_bar(), |style| style.progress_chars("━╸─"));
        let bar = ProgressBar::no_length().with_style(style).with_prefix("Training  ");
        Self { job, bar, last_line: Instant::now() }
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Started { model, folds, .. } => {
                say_columns(model);
                say_target(model, self.job);
                say_validation(folds, self.job);
                review(&self.job.examples).iter().for_each(|note| say("Note", &note.to_string()));
                warn_of_lookalikes(model);
                self.bar.reset_eta();
            }
            Event::Round { round, expected, scores } => self.advance(round, expected.max(round), scores.first()),
        }
    }

    fn advance(&mut self, round: u64, expected: u64, score: Option<&Score>) {
        self.bar.update(|state| {
            state.set_len(expected);
            state.set_pos(round);
        });
        let limit = self.job.params.time_limit.map_or(Duration::MAX, |limit| limit.saturating_sub(self.bar.elapsed()));
        let left = HumanDuration(self.bar.eta().min(limit));
        let score = score.map(|score| format!(", {} {} {}", score.rows, score.metric, figure(score.value)));
        let status = format!("round {}{}, {left:#} left", grouped(round), score.unwrap_or_default());
        if !self.bar.is_hidden() {
            self.bar.set_message(status);
        } else if round.checked_ilog10().is_some_and(|power| 10u64.pow(power) == round)
            || self.last_line.elapsed() >= LOG_INTERVAL
        {
            say("Training", &status);
            self.last_line = Instant::now();
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// One labelled line. Where it is too long for the terminal, it goes on below with the label's space left blank.
pub fn say(label: &str, text: &str) {
    let room = Term::stderr().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
    let lines = wrap(&printable(text), room.saturating_sub(LABEL_WIDTH));
    let text = lines.join(&format!("\n{:LABEL_WIDTH$}", ""));
    note(format_args!("{:LABEL_WIDTH$}{text}", console::style(label).for_stderr().bold()));
}

fn say_columns(model: &Model) {
    let (mut numbers, mut categories, mut dates) = (Vec::new(), Vec::new(), Vec::new());
    for (input, name) in model.schema.inputs.iter().zip(model.feature_names()) {
        match &input.kind {
            InputKind::Number => numbers.push(name),
            InputKind::Category { levels } => categories.push(format!("{name} ({})", count(levels.len(), "level"))),
            InputKind::Instant { .. } => dates.push(name),
        }
    }
    for (label, names) in [("Numbers", numbers), ("Categories", categories), ("Dates", dates)] {
        if !names.is_empty() {
            say(label, &some_of(&names));
        }
    }
}

fn say_target(model: &Model, job: &Job) {
    for target in &model.targets {
        let meaning = match (target.threshold, &target.classes, Task::of(model)) {
            (Some(threshold), ..) => format!("whether it is above {threshold}"),
            (_, Some(classes), _) => format!("{} classes ({})", classes.count(), some_of(&classes.names())),
            (.., Task::Ranking) => "relevance within each query".into(),
            _ => "a number".into(),
        };
        say("Target", &format!("{}: {meaning}", target.name.as_deref().unwrap_or_default()));
    }
    let inferred = if job.params.objective.is_none() { " (inferred; choose another with --objective)" } else { "" };
    say("Objective", &format!("{}{inferred}", model.objective.name()));
}

fn say_validation(folds: usize, job: &Job) {
    let roles = [("from", &job.examples.fold), ("grouped by", &job.examples.group), ("ordered by", &job.examples.time)];
    let roles = roles.iter().filter_map(|(how, column)| Some(format!(", {how} {}", column.as_ref()?.name.as_ref()?)));
    match folds {
        0 => {}
        1 => say("Validation", &format!("one set of rows held out{}", roles.collect::<String>())),
        _ => say("Validation", &format!("{folds} folds{}", roles.collect::<String>())),
    }
}
