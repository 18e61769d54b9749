//! One role's training, from loading its rows to reporting its model.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lodgepole_data::Context;
use lodgepole_group::Grid;
use lodgepole_kernels::Team;
use lodgepole_train::{Job, Seat, Trained, Trainer};

use super::lease::Reporter;
use super::line::Line;
use super::load::Loader;
use super::stock::Stock;
use crate::checkpoint::{Branch, Scribe};
use crate::collective::{Collective, Mesh};
use crate::error::Result;
use crate::protocol::{Assignment, Order, Outcome, Report, SentScore, threads};
use crate::table::Store;
use crate::topology::Node;
use crate::{Activity, ClusterError, Loss, WorkerSummary, lock};

pub(super) struct Learner {
    pub assignment: Assignment,
    pub mesh: Arc<Mesh>,
    pub reporter: Reporter,
    pub orders: Receiver<Order>,
    pub stores: HashMap<usize, Arc<Store>>,
    pub stock: Arc<Stock>,
    pub checkpoint_root: Option<PathBuf>,
    pub progress: Arc<Mutex<(Activity, u64)>>,
    pub threads: usize,
    pub stall: Duration,
}

impl Learner {
    pub fn run(self) -> Result<Report> {
        let (began, Assignment { role, layout, returns_out_of_fold, .. }) = (Instant::now(), &self.assignment);
        let mut job = Job { interrupt: self.mesh.post.interrupt.clone(), ..self.assignment.task.job()? };
        job.params.n_jobs = Some(threads(&job.params, self.threads) as i64);

        let (row_group, column_group) = layout.place(*role);
        let same_columns = (column_group..layout.workers()).step_by(layout.column_groups);
        let across_rows = self.group(same_columns.collect(), row_group)?;
        let across_columns = self.group(layout.row_group(row_group).collect(), column_group)?;
        let grid = Grid { across_rows: &across_rows, across_columns: &across_columns };

        let mut summary = WorkerSummary::default();
        let seat = self.load(&mut job, grid, &mut summary)?;
        let (loaded, waited, rows) = (Instant::now(), lock(&self.mesh.tally).1, seat.rows.clone());
        let Trained { model, out_of_fold, scores } = self.fit(&job, seat, &mut summary)?;

        let waiting = lock(&self.mesh.tally).1 - waited;
        summary.loading_seconds = (loaded - began).as_secs_f64();
        summary.computing_seconds = loaded.elapsed().saturating_sub(waiting).as_secs_f64();
        (summary.waiting_seconds, summary.traffic) = (waiting.as_secs_f64(), self.mesh.traffic());
        let out_of_fold = out_of_fold.filter(|_| *returns_out_of_fold && column_group == 0);
        Ok(Report::Done(Box::new(Outcome {
            summary,
            model: (*role == 0).then(|| (model.to_bytes().into(), SentScore::all(&scores))),
            out_of_fold: out_of_fold.map(|predictions| (rows, predictions.width, predictions.values)),
        })))
    }

    fn group(&self, members: Vec<usize>, rank: usize) -> Result<Collective<'_>> {
        Collective::new(&self.mesh, members, rank, self.assignment.fan_out)
            .map_err(|error| ClusterError::Parameter(error.to_string()))
    }

    /// Gives the job this role's rows.
    fn load<'a>(&self, job: &mut Job<'static>, grid: Grid<'a>, summary: &mut WorkerSummary) -> Result<Seat<'a>> {
        let Assignment { role, layout, sets, task, .. } = &self.assignment;
        let mut seat = Seat { grid, workload: Some(task.workload.clone()), ..Seat::alone(job)? };
        let (team, backend) = (Team::new(job.params.threads()), seat.backend);
        let everyone = self.group((0..layout.workers()).collect(), *role)?;
        let context = Context { grid, team: &team, backend, interrupt: &self.mesh.post.interrupt };
        let mut loader = Loader { learner: self, everyone: &everyone, context, summary };
        for (at, plan) in sets.iter().enumerate() {
            let share = loader.load(plan, (at == 0).then_some(&*job))?;
            if at == 0 {
                seat.rows = share.ranges();
                seat.columns = layout.features(layout.place(*role).1, share.features()).collect();
                seat.mirrored =
                    layout.mirrored(*role).flat_map(|group| layout.features(group, share.features())).collect();
                job.examples = share.examples(plan)?;
            } else {
                seat.eval_rows.push(share.ranges());
                job.eval_sets.push(share.examples(plan)?);
            }
        }
        summary.rows = seat.rows.iter().map(|rows| rows.end - rows.start).sum();
        (summary.columns, summary.mirrored_columns) = (seat.columns.len(), seat.mirrored.len());
        Ok(seat)
    }

    fn fit<'a>(&self, job: &'a Job<'a>, seat: Seat<'a>, summary: &mut WorkerSummary) -> Result<Trained> {
        *lock(&self.progress) = (Activity::Learning, 0);
        let Assignment { role, layout, fan_out, origin, elapsed, .. } = &self.assignment;
        let began = Instant::now().checked_sub(*elapsed).unwrap_or_else(Instant::now);
        let mut trainer = Trainer::new(job, seat)?;
        for group in trainer.storage() {
            *summary.encodings.entry(group.encoding.clone()).or_default() += group.features.len();
            summary.bin_bytes += group.bytes as u64;
        }
        let node = Node::new(*fan_out, layout.row_groups, layout.place(*role).0);
        let node = node.map_err(|error| ClusterError::Parameter(error.to_string()))?;
        let (branch, mut line) =
            (Branch { mesh: &self.mesh, node, column_groups: layout.column_groups }, Line::new(self));
        Scribe::new(&mut line, Some(branch), origin).train(&mut trainer, began)?;
        summary.in_rounds = self.mesh.traffic() - line.before_rounds.unwrap_or_default();
        summary.writes_checkpoints = line.folder.is_some();
        Ok(trainer.finish()?)
    }

    /// The end of the epoch ends this wait too.
    pub fn next_order(&self) -> Result<Order> {
        self.orders.recv_timeout(self.stall).map_err(|error| match error {
            RecvTimeoutError::Timeout => ClusterError::Local(format!("its coordinator {}", Loss::Stalled(self.stall))),
            RecvTimeoutError::Disconnected => ClusterError::Interrupted,
        })
    }
}
