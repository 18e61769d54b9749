//! What a coordinator and a worker say to each other. Each message is its epoch and then one of these.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lodgepole_model::{Model, Value};
use lodgepole_train::{Examples, Job, Params, Score, Task, Workload};
use serde::{Deserialize, Serialize};

use crate::checkpoint::{Entry, File, Name, News, Origin};
use crate::error::Result;
use crate::post::frame::COORDINATOR;
use crate::table::{Heading, Holding, PartKey, Use};
use crate::{Arrangement, ClusterError, Identity, Source, WorkerSummary};

/// From the coordinator.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Asks who the worker is.
    Identify,
    /// Asks what it has of a table, which later orders call by this number.
    Find(usize, Box<Source>),
    /// Gives it a role in a new epoch, and ends any work of an earlier one.
    Configure(Box<Assignment>),
    /// Says that every peer is configured too.
    Start,
    /// The next slab of the pieces that come from the coordinator.
    Slab(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Tells role 0 whether to go on after an event.
    Verdict { stop: bool },
    /// Answers `Get` with the file if there is one, and `Put` with none once it is written.
    File(Option<serde_bytes::ByteBuf>),
    /// Ends any role, and asks for a sign of life.
    Halt,
    /// Ends the lease.
    Release,
}

/// From a worker.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Identity(Identity),
    Found(Holding),
    Configured,
    /// Role 0 alone passes on the learner's events.
    Started {
        model: Box<Model>,
        rows: u64,
        folds: usize,
        news: News,
    },
    Round {
        round: u64,
        expected: u64,
        scores: Vec<SentScore>,
        news: News,
    },
    /// Has the coordinator write or read a checkpoint's file.
    Put(Name, File, serde_bytes::ByteBuf),
    Get(Name, File),
    /// From role 0: all files under this entry are written, and have every row once.
    Saved(Name, Entry),
    Halted,
    Done(Box<Outcome>),
    Failed(Failure),
    Released,
}

pub(crate) fn write(epoch: u32, message: &impl Serialize) -> Result<Vec<u8>> {
    Ok(postcard::to_vec(&(epoch, message))?)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SentScore(String, String, f64);

impl SentScore {
    pub fn all(scores: &[Score]) -> Vec<Self> {
        scores.iter().cloned().map(|Score { rows, metric, value }| Self(rows, metric, value)).collect()
    }

    pub fn restore(scores: Vec<Self>) -> Vec<Score> {
        scores.into_iter().map(|Self(rows, metric, value)| Score { rows, metric, value }).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub summary: WorkerSummary,
    /// From role 0: the model's file and its scores.
    pub model: Option<(serde_bytes::ByteBuf, Vec<SentScore>)>,
    /// From the first of each row group, if asked for: its rows, how many predictions each has, and those.
    pub out_of_fold: Option<(Vec<Range<u64>>, usize, Vec<f64>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Failure {
    Parameter(String),
    Input(String),
    Checkpoint(String),
    /// With the role that was lost, if one was.
    Other(String, Option<usize>),
}

impl Failure {
    pub fn new(error: ClusterError, lost: Option<usize>) -> Self {
        match error {
            ClusterError::Parameter(message) => Self::Parameter(message),
            ClusterError::Input(message) => Self::Input(message),
            ClusterError::Checkpoint(message) => Self::Checkpoint(message),
            other => Self::Other(other.to_string(), lost),
        }
    }
}

/// A worker's part in one epoch.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub role: usize,
    pub layout: Arrangement,
    pub fan_out: usize,
    /// Each role's name, and its addresses in the order in which to try them.
    pub peers: Arc<[(String, Vec<String>)]>,
    pub task: Arc<Brief>,
    /// The training rows, and then each evaluation set.
    pub sets: Vec<SetPlan>,
    pub origin: Arc<Origin>,
    /// What earlier epochs have used of the limit on time.
    pub elapsed: Duration,
    pub awaits_verdicts: bool,
    pub returns_out_of_fold: bool,
}

impl Assignment {
    /// Checks the roles and positions that a worker will take for granted.
    pub fn check(&self) -> Result<()> {
        let (Arrangement { row_groups, column_groups, .. }, workers) = (self.layout, self.peers.len());
        let is_piece = |Piece { first, holder, rows, .. }: &Piece| {
            let has_end = rows.end.checked_sub(rows.start).and_then(|rows| first.checked_add(rows)).is_some();
            has_end && (*holder < workers || *holder == COORDINATOR)
        };
        let is_plan = |plan: &SetPlan| {
            plan.features.len() == column_groups
                && plan.features.iter().flatten().all(|&at| at < plan.headings.len())
                && plan.pieces.iter().all(is_piece)
                && plan.deliveries.iter().all(|(peer, piece)| *peer < workers && is_piece(piece))
                && plan.copies_out.iter().all(|(keeper, ..)| *keeper < workers)
                && plan.copies_in.iter().all(|(holder, ..)| *holder < workers)
        };
        if row_groups.checked_mul(column_groups) == Some(workers)
            && self.role < workers
            && self.sets.iter().all(is_plan)
        {
            return Ok(());
        }
        Err(ClusterError::Local("it was given a role that contradicts itself".into()))
    }
}

/// How a worker comes by its share of one table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SetPlan {
    pub headings: Arc<[Heading]>,
    pub offset_column: Option<String>,
    /// The table's number in `Order::Find`, if workers hold it.
    pub found: Option<usize>,
    /// The positions of each column group's features.
    pub features: Arc<[Vec<usize>]>,
    /// Whether the pieces have every column, and their row group then deals those out.
    pub is_staged: bool,
    pub pieces: Vec<Piece>,
    /// Pieces that others fetch from this worker, in the order in which each expects them.
    pub deliveries: Vec<(usize, Piece)>,
    /// Parts to send whole before those: the role that keeps the copy, the part's position here, and its rows.
    pub copies_out: Vec<(usize, usize, u64)>,
    /// Parts to keep a copy of: the role that sends it, its key, and the size of its file.
    pub copies_in: Vec<(usize, PartKey, u64)>,
}

impl SetPlan {
    /// The columns of a role's pieces.
    pub fn loaded(&self, layout: Arrangement, role: usize) -> Vec<usize> {
        if self.is_staged { (0..self.headings.len()).collect() } else { self.of_groups([layout.place(role).1]) }
    }

    /// The columns that a role ends up with.
    pub fn held(&self, layout: Arrangement, role: usize) -> Vec<usize> {
        self.of_groups([layout.place(role).1].into_iter().chain(layout.mirrored(role)))
    }

    fn of_groups(&self, groups: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let roles = (0..self.headings.len()).filter(|&at| self.headings[at].usage != Use::Feature);
        groups.into_iter().flat_map(|group| &self.features[group]).copied().chain(roles).collect()
    }
}

/// Consecutive rows of one part of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Piece {
    /// The first one's number in the whole table.
    pub first: u64,
    /// The role that has them, or the coordinator.
    pub holder: usize,
    /// The part's position among the holder's, and the rows' within it.
    pub part: usize,
    pub rows: Range<u64>,
}

/// A [`Job`] without its rows.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    /// From this each worker plans the encodings of its own shard.
    #[serde(deserialize_with = "crate::nesting::workload")]
    pub workload: Workload,
    params: Vec<(String, Value)>,
    task: Option<usize>,
    positive_class: Option<String>,
    threshold: Option<f64>,
    init: Option<serde_bytes::ByteBuf>,
}

const TASKS: [Task; 3] = [Task::Classification, Task::Regression, Task::Ranking];

impl Brief {
    pub fn new(job: &Job, workload: Workload) -> Result<Self> {
        if job.custom_objective.is_some() || job.custom_metric.is_some() {
            let problem = "a custom objective or metric cannot be sent to workers: use a built-in one, or no workers";
            return Err(ClusterError::Parameter(problem.into()));
        }
        Ok(Self {
            workload,
            params: job.params.values().into_iter().map(|(name, value)| (name.into(), value)).collect(),
            task: TASKS.iter().position(|&task| Some(task) == job.task),
            positive_class: job.positive_class.clone(),
            threshold: job.threshold,
            init: job.init.as_ref().map(|model| model.to_bytes().into()),
        })
    }

    /// The job, as yet with no rows.
    pub fn job(&self) -> Result<Job<'static>> {
        let mut params = Params::default();
        self.params.iter().try_for_each(|(name, value)| params.set(name, value))?;
        Ok(Job {
            task: self.task.and_then(|at| TASKS.get(at).copied()),
            positive_class: self.positive_class.clone(),
            threshold: self.threshold,
            init: self.init.as_ref().map(|bytes| read_model(bytes).map(Arc::new)).transpose()?,
            ..Job::new(Examples::new(lodgepole_model::Table::new(Vec::new())?, Vec::new()), params)
        })
    }
}

/// The threads of a worker that allows `most`. A negative `n_jobs` counts back from that.
pub(crate) fn threads(params: &Params, most: usize) -> usize {
    let jobs = params.n_jobs.unwrap_or(-1);
    (if jobs < 0 { most as i64 + 1 + jobs } else { jobs }).clamp(1, most.max(1) as i64) as usize
}

pub(crate) fn read_model(bytes: &[u8]) -> Result<Model> {
    Model::from_bytes(bytes).map_err(|error| ClusterError::Local(error.to_string()))
}
