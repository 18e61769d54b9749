//! One participant's part in keeping a job's work, and in going on from it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lodgepole_train::{Companion, Event, Fingerprint, Mark, State, TrainError, Trainer, Update, Wishes};
use serde::{Deserialize, Serialize};

use super::format::{Chunk, Head, Manifest, decode, digest, encode, unsound};
use super::tree::{verified, within};
use super::{CheckpointError, Entry, File, Name, Result, Shelf, Writing};
use crate::collective::Mesh;
use crate::topology::Node;

/// A file has about this many scores at most, which bounds the memory that a checkpoint takes.
const CHUNK_SCORES: usize = 1 << 21;
/// By default, checkpoints are at least this far apart, and training runs this many times as long as one takes.
const LEAST_INTERVAL: Duration = Duration::from_secs(5);
const TRAINING_RATIO: u32 = 60;

/// Where training goes on from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    /// The job that has been trained so far, if any has.
    pub fingerprint: Option<Fingerprint>,
    /// The directory in which that was found, unless it was this run that trained it.
    pub found_in: Option<PathBuf>,
    /// The last round that this run finished.
    pub latest: Option<State>,
    /// The published checkpoints, latest first.
    pub published: Vec<Name>,
    pub writing: Option<Writing>,
}

/// What the first participant tells the journal with each event.
#[derive(Serialize, Deserialize)]
pub(crate) struct News {
    pub(super) update: Update,
    /// With the first event.
    pub(super) opening: Option<Opening>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub fingerprint: Fingerprint,
    /// The checkpoints that were passed over, and why.
    pub damaged: Vec<(Name, String)>,
    /// The round whose stored scores were loaded, or 0.
    pub loaded: u64,
}

/// The way to the journal. Only the first participant reports and publishes.
pub(crate) trait Desk: Shelf {
    /// Notes the rounds that this participant has finished.
    fn reach(&mut self, _round: u64) {}

    /// Says whether to stop.
    fn report(&mut self, event: Event, news: News) -> Result<bool>;

    fn publish(&mut self, name: Name, root: Entry) -> Result<()>;
}

/// A participant's place in the tree of manifests, whose nodes are the row groups.
pub(crate) struct Branch<'a> {
    pub mesh: &'a Mesh,
    pub node: Node,
    /// A node's role in the mesh is its number times this.
    pub column_groups: usize,
}

impl Branch<'_> {
    fn collect(&self, child: Node) -> Result<Entry> {
        decode(File::Manifest(child.role()), &self.mesh.receive(child.role() * self.column_groups)?)
    }

    fn pass_up(&self, parent: usize, entry: &Entry) -> Result<()> {
        self.mesh.post.send(parent * self.column_groups, encode(entry)?);
        Ok(self.mesh.settle()?)
    }
}

pub(crate) struct Scribe<'a, D> {
    desk: &'a mut D,
    /// One machine has none.
    branch: Option<Branch<'a>>,
    origin: &'a Origin,
    opening: Option<Opening>,
    mark: Mark,
    /// The round whose scores were last stored or loaded, when that ended, and how long it took.
    stored: (u64, Instant, Duration),
}

fn totals(trainer: &Trainer) -> Vec<u64> {
    trainer.set_sizes().into_iter().map(|(rows, _)| rows).collect()
}

/// What the trainer refuses to take is damage, and no fault of the job's.
fn refused(error: TrainError) -> CheckpointError {
    if let TrainError::Input(fault) = error { CheckpointError::Unsound(fault) } else { error.into() }
}

impl<'a, D: Desk> Scribe<'a, D> {
    pub fn new(desk: &'a mut D, branch: Option<Branch<'a>>, origin: &'a Origin) -> Self {
        Self { desk, branch, origin, opening: None, mark: Mark::default(), stored: (0, Instant::now(), Duration::ZERO) }
    }

    /// Takes a new trainer to the origin, and on until it stops.
    pub fn train(mut self, trainer: &mut Trainer, began: Instant) -> Result<()> {
        let fingerprint = trainer.fingerprint()?;
        if let Some(difference) = self.origin.fingerprint.as_ref().and_then(|known| known.difference(&fingerprint)) {
            return Err(match self.origin.found_in.clone() {
                Some(path) => CheckpointError::OtherJob { path, difference },
                None => CheckpointError::OtherRows(difference),
            });
        }
        let mut opening = Opening { fingerprint, damaged: Vec::new(), loaded: 0 };
        self.resume(trainer, &mut opening)?;
        (self.stored.0, self.stored.1, self.opening) = (opening.loaded, Instant::now(), Some(opening));
        trainer.run_with(began, &mut self)?;
        if trainer.round() > self.stored.0 { self.save(trainer) } else { Ok(()) }
    }

    /// Loads the latest scores that are sound for everyone, and replays any trees that came after them.
    fn resume(&self, trainer: &mut Trainer, opening: &mut Opening) -> Result<()> {
        let (blank, grid, mut latest) = (trainer.state(), trainer.grid(), self.origin.latest.clone());
        for &name in &self.origin.published {
            let (trees, fault) = match self.load(trainer, name) {
                Err(CheckpointError::Unsound(fault)) => (None, Some(fault)),
                loaded => (loaded?, None),
            };
            match (grid.reduce(fault, Option::or)?, trees) {
                (Some(fault), _) => {
                    opening.damaged.push((name, fault));
                    trainer.restore(blank.clone())?;
                }
                (None, Some(trees)) => latest = latest.or(Some(trees)),
                (None, None) => {
                    opening.loaded = name.round;
                    break;
                }
            }
        }
        Ok(latest.map_or(Ok(()), |latest| trainer.catch_up(latest))?)
    }

    /// Gives the trainer a checkpoint, or returns the trees of one that has no scores.
    fn load(&self, trainer: &mut Trainer, name: Name) -> Result<Option<State>> {
        let head = self.desk.read(name, File::Head)?.ok_or_else(|| unsound(File::Head, "is missing"))?;
        let Head { state, root, .. } = Head::from_bytes(name, &head)?;
        let Some(root) = root else { return trainer.check(&state).map(|()| Some(state)).map_err(refused) };
        root.check_whole(&totals(trainer))?;
        trainer.assume(state).map_err(refused)?;
        let (held, sizes) = (trainer.held_rows(), trainer.set_sizes());
        for (file, Chunk { set, rows, digest }) in root.find(&*self.desk, name, &held)? {
            let (bytes, row_bytes) = (verified(&*self.desk, name, file, digest)?, sizes[set].1 * size_of::<f64>());
            let at = |row: u64| (row - rows.start) as usize * row_bytes;
            if bytes.len() != at(rows.end) {
                return Err(unsound(file, "does not have the scores of its rows"));
            }
            for ours in within(&held[set], &rows) {
                let scores =
                    bytes[at(ours.start)..at(ours.end)].as_chunks().0.iter().map(|&score| f64::from_le_bytes(score));
                trainer.set_scores(set, ours, &scores.collect::<Vec<_>>()).map_err(refused)?;
            }
        }
        Ok(None)
    }

    fn write_scores(&self, trainer: &Trainer, name: Name, role: usize) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for (set, (held, (_, width))) in trainer.held_rows().into_iter().zip(trainer.set_sizes()).enumerate() {
            let most = CHUNK_SCORES.div_ceil(width);
            let cut = |all: std::ops::Range<u64>| {
                all.clone().step_by(most).map(move |start| start..all.end.min(start + most as u64))
            };
            for rows in held.into_iter().flat_map(cut) {
                let scores: Vec<_> = trainer.scores_of(set, rows.clone())?.into_iter().map(f64::to_le_bytes).collect();
                let (file, bytes) = (File::Scores(role, chunks.len()), scores.into_flattened());
                chunks.push(Chunk { set, rows, digest: digest(&bytes) });
                self.desk.write(name, file, bytes)?;
            }
        }
        Ok(chunks)
    }

    fn is_due(&self) -> bool {
        let (_, ended, took) = self.stored;
        let interval = |writing: &Writing| writing.every.unwrap_or(LEAST_INTERVAL.max(took * TRAINING_RATIO));
        self.origin.writing.as_ref().is_some_and(|writing| ended.elapsed() >= interval(writing))
    }
}

impl<D: Desk> Companion for Scribe<'_, D> {
    type Error = CheckpointError;

    fn hear(&mut self, trainer: &Trainer, event: Event) -> Result<Wishes> {
        let grid = trainer.grid();
        self.desk.reach(trainer.round());
        if grid.across_rows.rank() + grid.across_columns.rank() > 0 {
            return Ok(Wishes::default());
        }
        let news = News { update: trainer.update(&mut self.mark), opening: self.opening.take() };
        Ok(Wishes { stop: self.desk.report(event, news)?, save: trainer.round() > self.stored.0 && self.is_due() })
    }

    /// The holders of the other columns have the same scores, so only the first of them writes.
    fn save(&mut self, trainer: &Trainer) -> Result<()> {
        let writing = self.origin.writing.as_ref().filter(|_| trainer.grid().across_columns.rank() == 0);
        let Some(&Writing { writer, .. }) = writing else { return Ok(()) };
        let (began, name, totals) = (Instant::now(), Name { round: trainer.round(), writer }, totals(trainer));
        let role = trainer.grid().across_rows.rank();
        let chunks = self.write_scores(trainer, name, role)?;
        let children = self.branch.iter().flat_map(|branch| branch.node.children().map(|child| branch.collect(child)));
        let manifest = Manifest { chunks, children: children.collect::<Result<_>>()? };
        let entry = manifest.seal(&*self.desk, name, role, totals.len())?;
        match self.branch.as_ref().and_then(|branch| Some((branch, branch.node.parent()?))) {
            Some((branch, parent)) => branch.pass_up(parent, &entry)?,
            None => entry.check_whole(&totals).and_then(|()| self.desk.publish(name, entry))?,
        }
        self.stored = (name.round, Instant::now(), began.elapsed());
        Ok(())
    }
}
