//! Training as a state that is advanced a round at a time.

mod resume;

use std::ops::{BitOr, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_data::{Context, GroupSummary, Strategy, Workload};
use lodgepole_group::Grid;
use lodgepole_kernels::{Backend, Team};
use lodgepole_model::Curve;
use serde::{Deserialize, Serialize};

use crate::booster::{Booster, Learned};
use crate::ensemble::Ensemble;
use crate::error::Result;
use crate::prepare::Prepared;
use crate::shared::Shared;
use crate::{Event, Job, Observer, Score, TrainError, Trained, assemble};

/// A booster whose rate has been halved this often is not going to settle.
const MOST_RESTARTS: u32 = 12;

/// Where a participant sits in a job, and how it works. None of this changes the model.
#[derive(Clone)]
pub struct Seat<'a> {
    /// The other participants.
    pub grid: Grid<'a>,
    /// The rows of the whole table that the job's examples are, ascending.
    pub rows: Vec<Range<u64>>,
    /// The same for each evaluation set. Left empty, the participants' shares follow each other by rank.
    pub eval_rows: Vec<Vec<Range<u64>>>,
    /// The columns of the whole table that the job's features are, and that this participant searches.
    pub columns: Vec<usize>,
    /// More columns, which come after those in the job's features. Others search them, and this participant only
    /// divides rows by them. A split on a column that everyone has needs no exchange of rows' directions.
    pub mirrored: Vec<usize>,
    /// The workload to plan this shard's encodings for, or else the job's own.
    pub workload: Option<Workload>,
    /// How its encodings are chosen.
    pub strategy: Strategy,
    /// The instruction set.
    pub backend: Backend,
    /// The most leaves to expand in a step. It must be the same for all participants.
    pub leaf_batch: Option<usize>,
}

/// The strategy that `LODGEPOLE_PLAN` names, or else the planner.
fn strategy_from_env() -> Result<Strategy> {
    let asked = std::env::var("LODGEPOLE_PLAN").unwrap_or_default();
    let found = Strategy::NAMED.into_iter().find(|(name, _)| asked.is_empty() || *name == asked);
    let names = Strategy::NAMED.map(|(name, _)| name).join(", ");
    let unknown = || TrainError::Input(format!("LODGEPOLE_PLAN is {asked:?}: unset it, or use one of {names}"));
    found.map(|(_, strategy)| strategy).ok_or_else(unknown)
}

impl Seat<'_> {
    /// The seat of a participant that has the whole table.
    pub fn alone(job: &Job) -> Result<Seat<'static>> {
        let features = &job.examples.features;
        let rows = std::iter::once(0..features.rows() as u64).collect();
        Ok(Seat {
            grid: Grid::SOLO,
            rows,
            eval_rows: Vec::new(),
            columns: (0..features.columns().len()).collect(),
            mirrored: Vec::new(),
            workload: None,
            strategy: strategy_from_env()?,
            backend: Backend::from_env()?,
            leaf_batch: None,
        })
    }
}

/// What a participant wants between two rounds. Whatever any of them wants, all do.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Wishes {
    /// To start no more rounds.
    pub stop: bool,
    /// To have [`Companion::save`] called before the next.
    pub save: bool,
}

impl BitOr for Wishes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { stop: self.stop | other.stop, save: self.save | other.save }
    }
}

/// An observer that can see the trainer, and so can keep its work.
pub trait Companion {
    /// Why it, or training, can fail.
    type Error: From<TrainError>;

    /// Hears of an event.
    fn hear(&mut self, trainer: &Trainer, event: Event) -> std::result::Result<Wishes, Self::Error>;

    /// Is called on every participant after the same round, if any of them wished it.
    fn save(&mut self, _trainer: &Trainer) -> std::result::Result<(), Self::Error> {
        Ok(())
    }
}

impl Companion for Observer<'_> {
    type Error = TrainError;

    fn hear(&mut self, _: &Trainer, event: Event) -> Result<Wishes> {
        Ok(Wishes { stop: self(event).is_break(), save: false })
    }
}

/// One participant's part in training.
pub struct Trainer<'a> {
    job: &'a Job<'a>,
    seat: Seat<'a>,
    team: Team,
    shared: Shared<'a>,
    /// Fold by fold, with one of each shape.
    boosters: Vec<Booster>,
    round: u64,
}

fn context<'a>(job: &'a Job, seat: &'a Seat, team: &'a Team) -> Context<'a> {
    Context { grid: seat.grid, team, backend: seat.backend, interrupt: &job.interrupt }
}

impl<'a> Trainer<'a> {
    /// Understands and bins the job's table.
    pub fn new(job: &'a Job<'a>, seat: Seat<'a>) -> Result<Self> {
        job.params.check()?;
        let team = Team::new(job.params.threads());
        let context = context(job, &seat, &team);
        let shared = Shared::new(Prepared::new(job, &seat, context)?, seat.leaf_batch, context);
        let settings = &shared.prepared.settings;
        let plans = (0..shared.folds.len()).flat_map(|fold| (0..settings.shapes.len()).map(move |shape| (fold, shape)));
        let boosters = plans
            .map(|(fold, shape)| Booster::new(fold, shape, settings.learning_rate, &shared, context))
            .collect::<Result<_>>()?;
        Ok(Self { job, seat, team, shared, boosters, round: 0 })
    }

    /// How this participant stores its share of the first fold's table.
    pub fn storage(&self) -> &[Arc<GroupSummary>] {
        self.shared.prepared.training.tables[0].summary().0
    }

    /// How much of the time so far went on work that this participant's threads shared.
    pub fn time_shared(&self) -> Duration {
        self.team.time_shared()
    }

    fn ensemble(&self) -> Ensemble<'_> {
        Ensemble { shared: &self.shared, boosters: &self.boosters }
    }

    fn running(&self) -> impl Iterator<Item = bool> {
        self.boosters.iter().map(|booster| self.ensemble().is_running(&booster.learned))
    }

    /// Whether every booster has stopped.
    pub fn is_done(&self) -> bool {
        !self.running().any(|running| running)
    }

    /// Grows a round in each booster that has not stopped. One that diverges starts again at half its rate.
    pub fn step(&mut self) -> Result<()> {
        let running: Vec<bool> = self.running().collect();
        let (shared, context, round) = (&self.shared, context(self.job, &self.seat, &self.team), self.round + 1);
        let settings = &shared.prepared.settings;
        let boosters =
            self.boosters.iter_mut().zip(running).filter(|(_, running)| *running).map(|(booster, _)| booster);
        shared.each(boosters.collect(), context, |booster, context| {
            while !booster.advance(shared, context)? {
                let Learned { fold, shape, learning_rate, .. } = booster.learned;
                if !settings.restarts || learning_rate * f64::from(1 << MOST_RESTARTS) <= settings.learning_rate {
                    return Err(TrainError::Diverged(round));
                }
                *booster = Booster::new(fold, shape, learning_rate / 2.0, shared, context)?;
            }
            Ok(())
        })?;
        for at in 0..self.boosters.len() {
            let Learned { fold, shape, learning_rate, .. } = self.boosters[at].learned;
            let slower = self.ensemble().follower_rate(shape);
            if shared.is_follower(fold) && slower < learning_rate {
                self.boosters[at] = Booster::new(fold, shape, slower, shared, context)?;
                self.boosters[at].advance(shared, context)?;
            }
        }
        self.round = round;
        Ok(())
    }

    /// Each curve's mean over the boosters that have it: the latest value of one that is running, and the kept
    /// round's of one that has stopped.
    fn scores(&self) -> Vec<Score> {
        let judged = self
            .boosters
            .iter()
            .map(|booster| &booster.learned)
            .filter(|learned| !self.shared.is_follower(learned.fold));
        let shown = |learned: &Learned| {
            let (progress, is_current) = (&learned.progress, learned.progress.rounds() as u64 == self.round);
            if is_current || self.ensemble().is_running(learned) { progress.rounds() } else { progress.best_round }
        };
        let judged: Vec<_> = judged.map(|learned| (&learned.curves, shown(learned) - 1)).collect();
        let score = |(at, curve): (usize, &Curve)| {
            let total: f64 = judged.iter().map(|(curves, round)| curves[at].values[*round]).sum();
            Score { rows: curve.rows.clone(), metric: curve.metric.clone(), value: total / judged.len() as f64 }
        };
        let mut scores: Vec<_> = judged[0].0.iter().enumerate().map(score).collect();
        scores.rotate_left(self.boosters[0].deciding_curve(&self.shared));
        scores
    }

    /// Steps until every booster has stopped, the time is up or the observer says so.
    pub fn run(&mut self, started: Instant, mut observer: Observer) -> Result<()> {
        self.run_with(started, &mut observer)
    }

    /// [`Trainer::run`], with a companion for an observer.
    pub fn run_with<C: Companion>(&mut self, started: Instant, companion: &mut C) -> std::result::Result<(), C::Error> {
        let (model, rows) = (&self.shared.prepared.model, self.shared.prepared.training.shard().total_rows());
        let folds = self.shared.folds.iter().filter(|fold| fold.judged.is_some()).count();
        let mut wishes = companion.hear(self, Event::Started { model, rows, folds })?;
        while !self.is_done() {
            wishes.stop |= self.job.params.time_limit.is_some_and(|limit| started.elapsed() >= limit);
            match if self.round > 0 {
                self.seat.grid.reduce(wishes, Wishes::bitor).map_err(TrainError::from)?
            } else {
                Wishes::default()
            } {
                Wishes { stop: true, .. } => break,
                Wishes { save: true, .. } => companion.save(self)?,
                _ => {}
            }
            self.step()?;
            let event = Event::Round { round: self.round, expected: self.expected_rounds(), scores: &self.scores() };
            wishes = Wishes { save: false, ..wishes } | companion.hear(self, event)?;
        }
        Ok(())
    }

    fn expected_rounds(&self) -> u64 {
        let leaders =
            self.boosters.iter().map(|booster| &booster.learned).filter(|it| !self.shared.is_follower(it.fold));
        let running = leaders.filter(|learned| self.ensemble().is_running(learned));
        let stopping = &self.shared.prepared.settings.stopping;
        running.map(|learned| learned.progress.expected_rounds(stopping) as u64).fold(self.round, u64::max)
    }

    /// The model so far, which needs at least one step.
    pub fn finish(self) -> Result<Trained> {
        if self.round == 0 {
            return Err(TrainError::Input("there is no model before the first round".into()));
        }
        assemble::assemble(self.job, &self.shared, self.boosters, context(self.job, &self.seat, &self.team))
    }
}

/// Trains a model in this process.
pub fn fit(job: &Job, observer: Observer) -> Result<Trained> {
    fit_at(job, Seat::alone(job)?, observer)
}

/// Takes one participant's part in training a model, which is the same for every participant and every seating.
pub fn fit_at(job: &Job, seat: Seat, observer: Observer) -> Result<Trained> {
    let started = Instant::now();
    let mut trainer = Trainer::new(job, seat)?;
    trainer.run(started, observer)?;
    trainer.finish()
}
