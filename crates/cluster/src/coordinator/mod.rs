//! The coordinator: it assigns roles, sees that rows reach them, and listens. It takes no part in any exchange.

mod crew;
mod epoch;
mod placement;
mod remote;

use std::sync::Arc;

use crew::Crew;
use epoch::{Epoch, Set};
use lodgepole_kernels::Interrupt;
use lodgepole_train::{Job, Observer, Trained};
pub use remote::Remote;

use crate::error::Result;
use crate::net::Network;
use crate::protocol::{Order, Report};
use crate::{ClusterError, Deadlines, Layout, LocalWorkers, Source, Summary};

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
    /// Whether each round waits for the observer, so that `Break` ends training at that round and not a later one.
    pub awaits_observer: bool,
    /// Whether to collect [`Trained::out_of_fold`], which has a prediction for every row.
    pub out_of_fold: bool,
    /// Ends `connect` and `find`. While a job trains, its own interrupt is the one that counts.
    pub interrupt: Interrupt,
}

impl Default for Options {
    fn default() -> Self {
        let (layout, mirror, deadlines, interrupt) = Default::default();
        Self { layout, mirror, fan_out: 4, deadlines, awaits_observer: true, out_of_fold: false, interrupt }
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
    /// Acquires the workers at these addresses.
    pub fn connect(network: Arc<dyn Network>, workers: &[String], options: Options) -> Result<Self> {
        if options.fan_out == 0 {
            return Err(ClusterError::Parameter(crate::topology::TopologyError::FanOut.to_string()));
        }
        options.layout.candidates(workers.len().max(1), options.mirror)?;
        let crew = Crew::acquire(network, workers, options.deadlines, options.interrupt.clone())?;
        Ok(Self { crew, options, tables_found: 0, _local: None })
    }

    /// Asks the workers what they have of a table.
    pub fn find(&mut self, source: Source) -> Result<Remote> {
        self.begin(&self.options.interrupt.clone());
        self.tables_found += 1;
        let order = |_| Order::Find(self.tables_found, source.clone().into());
        let holdings = self.crew.ask(order, |report| if let Report::Found(it) = report { Some(it) } else { None })?;
        Remote::new(self.tables_found, &source, holdings)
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

    /// Starts an epoch, after which whatever workers still say of earlier ones is dropped.
    fn begin(&mut self, interrupt: &Interrupt) {
        self.crew.epoch += 1;
        self.crew.interrupt = interrupt.clone();
    }

    fn run(&mut self, job: &Job, sets: Vec<Set>, observer: Observer) -> Result<(Trained, Summary)> {
        self.begin(&job.interrupt);
        Epoch::plan(&self.crew, &self.options, job, &sets)?.run(observer)
    }
}
