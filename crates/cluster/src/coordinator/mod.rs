//! The coordinator: it assigns roles, sees that rows reach them, and listens. It takes no part in any exchange.

mod campaign;
mod copies;
mod crew;
mod epoch;
mod placement;
mod record;
mod remote;
mod roster;

use std::sync::Arc;

use campaign::Campaign;
use crew::Crew;
use epoch::Set;
use lodgepole_kernels::Interrupt;
use lodgepole_train::{Job, Observer, Trained};
pub use remote::Remote;
use roster::Roster;

use crate::error::Result;
use crate::net::Network;
use crate::{Checkpoints, ClusterError, Deadlines, Layout, LocalWorkers, Notify, Recovery, Source, Summary};

/// How a job is run. None of it changes the model.
#[derive(Clone, Debug)]
pub struct Options {
    /// How the table is divided.
    pub layout: Layout,
    /// Whether workers also hold their row group's other columns. Unset, they do only if `auto` finds that it pays.
    pub mirror: Option<bool>,
    /// The most children of a role in the tree.
    pub fan_out: usize,
    /// The limits on waits.
    pub deadlines: Deadlines,
    /// What to do when a worker is lost.
    pub recovery: Recovery,
    /// Where to keep checkpoints, and to look for one to go on from.
    pub checkpoints: Option<Checkpoints>,
    /// Hears of checkpoints, and of workers that are lost or join.
    pub notify: Notify,
    /// Whether each round waits for the observer, so that `Break` ends training at that round and not a later one.
    pub awaits_observer: bool,
    /// Whether to collect [`Trained::out_of_fold`], which has a prediction for every row.
    pub out_of_fold: bool,
    /// Ends `connect` and `find`. While a job trains, its own interrupt is the one that counts.
    pub interrupt: Interrupt,
}

impl Default for Options {
    fn default() -> Self {
        let (layout, mirror, deadlines, recovery, checkpoints, notify, interrupt) = Default::default();
        Self {
            layout,
            mirror,
            fan_out: 4,
            deadlines,
            recovery,
            checkpoints,
            notify,
            awaits_observer: true,
            out_of_fold: false,
            interrupt,
        }
    }
}

/// Holds the lease on some workers, and releases them when it is dropped.
pub struct Coordinator {
    crew: Crew,
    options: Options,
    tables_found: usize,
    /// Processes that were started for it alone, and end after they are released.
    pub(crate) _local: Option<LocalWorkers>,
}

impl Coordinator {
    /// Acquires the workers at these addresses, all of which must answer.
    pub fn connect(network: Arc<dyn Network>, workers: &[String], options: Options) -> Result<Self> {
        if options.fan_out == 0 {
            return Err(ClusterError::Parameter(crate::topology::TopologyError::FanOut.to_string()));
        }
        options.layout.candidates(workers.len().max(1), options.mirror)?;
        let mut crew = Crew::acquire(network, workers, options.deadlines, options.interrupt.clone())?;
        crew.roster = Roster::new(options.recovery.clone(), options.notify.clone(), workers.len());
        Ok(Self { crew, options, tables_found: 0, _local: None })
    }

    /// Changes [`Options::checkpoints`] for the jobs that follow.
    pub fn set_checkpoints(&mut self, checkpoints: Option<Checkpoints>) {
        self.options.checkpoints = checkpoints;
    }

    /// Asks the workers what they have of a table. All must answer, as nobody else knows what a lost one had.
    pub fn find(&mut self, mut source: Source) -> Result<Remote> {
        self.crew.begin(&self.options.interrupt);
        if let Source::Files(files) = &mut source {
            files.options.accord = Some(Default::default());
        }
        // Each turn but the first and last two rules out a form for every column in dispute, and there are seven.
        for _ in 0..10 {
            self.tables_found += 1;
            let holdings = self.crew.find(self.tables_found, &source)?;
            if !remote::reconsider(&mut source, &holdings) {
                return Remote::new(self.tables_found, &source, holdings);
            }
        }
        Err(ClusterError::Input("the workers cannot agree how to read their files: are those still changing?".into()))
    }

    /// Sends the job's rows to the workers, a slab at a time, and trains the model that one machine would.
    pub fn fit(&mut self, job: &Job, observer: Observer) -> Result<(Trained, Summary)> {
        let sets = [&job.examples].into_iter().chain(&job.eval_sets).map(Set::sent);
        self.run(job, sets.collect::<Result<_>>()?, observer)
    }

    /// Trains on rows that the workers have, in place of `job.examples`. `eval_sets` follow the job's own.
    pub fn fit_remote(
        &mut self,
        job: &Job,
        rows: &Remote,
        eval_sets: &[Remote],
        observer: Observer,
    ) -> Result<(Trained, Summary)> {
        let sent = job.eval_sets.iter().map(Set::sent);
        let sets = [Ok(Set::remote(rows))].into_iter().chain(sent).chain(eval_sets.iter().map(Set::remote).map(Ok));
        self.run(job, sets.collect::<Result<_>>()?, observer)
    }

    fn run<'j>(&mut self, job: &Job<'j>, sets: Vec<Set<'j>>, observer: Observer) -> Result<(Trained, Summary)> {
        Campaign::new(&mut self.crew, &self.options, job, sets, observer)?.run()
    }
}
