//! One job, through as many epochs as it takes.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use lodgepole_train::{Job, Observer, Trained};

use super::crew::Crew;
use super::epoch::{Epoch, Set};
use super::record::Record;
use crate::checkpoint::Journal;
use crate::error::Result;
use crate::protocol::{Order, Report};
use crate::table::PartKey;
use crate::{ClusterError, Engine, Loss, Notice, Options, Shortage, Summary};

/// A part of a table that no worker has, with the table's name.
type Missing = (String, PartKey);

/// How an epoch ended, if nobody failed.
enum Ending {
    Done(Box<(Trained, Summary)>),
    /// Another worker is ready to join.
    Outgrown,
    /// It could not begin, for want of these parts or of any worker.
    Short(Vec<Missing>),
}

pub(super) struct Campaign<'a, 'j> {
    crew: &'a mut Crew,
    options: &'a Options,
    job: &'a Job<'j>,
    sets: Vec<Set<'j>>,
    record: Record<'a>,
    /// The latest loss, which is what to report if the job cannot go on.
    cause: Option<ClusterError>,
    /// The round at which the latest setbacks came, how many did, and how many of them were between live workers.
    stuck: (u64, u32, u32),
    /// Since when the job has been unable to begin an epoch.
    short_since: Option<Instant>,
}

/// Whether another epoch could fare better.
fn is_passing(error: &ClusterError) -> bool {
    match error {
        ClusterError::Worker { loss, .. } => !matches!(loss, Loss::Stalled(_)),
        ClusterError::Failed { peer, .. } => peer.is_some(),
        _ => false,
    }
}

fn lack(missing: &[Missing]) -> String {
    let more = if missing.len() > 1 { format!(" and {} more", missing.len() - 1) } else { String::new() };
    match missing.first() {
        None => "no worker is left".into(),
        Some((table, PartKey::Partition(tag))) => format!("no worker has partition {tag} of {table:?}{more}"),
        Some((_, PartKey::File(file))) => format!("no worker has {}{more}", file.display()),
    }
}

impl<'a, 'j> Campaign<'a, 'j> {
    pub fn new(
        crew: &'a mut Crew,
        options: &'a Options,
        job: &'a Job<'j>,
        sets: Vec<Set<'j>>,
        observer: Observer<'a>,
    ) -> Result<Self> {
        job.params.check()?;
        let journal = Journal::open(options.checkpoints.as_ref(), job, options.notify.clone())?;
        let record = Record::new(journal, observer, options.notify.clone());
        Ok(Self { crew, options, job, sets, record, cause: None, stuck: (0, 0, 0), short_since: None })
    }

    pub fn run(mut self) -> Result<(Trained, Summary)> {
        loop {
            let recovered = match self.attempt() {
                Ok(Ending::Done(done)) => return Ok(*done),
                Ok(Ending::Outgrown) => self.halt(),
                Ok(Ending::Short(missing)) => self.make_good(&missing),
                Err(error) if is_passing(&error) && self.options.recovery.retries > 0 => self.recover(error),
                Err(error) => Err(error),
            };
            if let Err(error) = recovered {
                return Err(self.abandon(error));
            }
        }
    }

    fn attempt(&mut self) -> Result<Ending> {
        self.crew.begin(&self.job.interrupt);
        let mut missing = Vec::new();
        for set in &mut self.sets {
            missing.extend(set.locate(self.crew)?);
        }
        if !missing.is_empty() || self.crew.roles.is_empty() {
            return Ok(Ending::Short(missing));
        }
        self.short_since = None;
        let epoch = Epoch::plan(self.crew, self.options, self.job, &self.sets)?;
        Ok(epoch.run(self.crew, &mut self.record)?.map_or(Ending::Outgrown, |done| Ending::Done(done.into())))
    }

    /// Ends the epoch everywhere. Once it returns, every role has answered or is lost, and the journal has every round
    /// that was reported.
    fn halt(&mut self) -> Result<()> {
        self.record.halted.get_or_insert_with(Instant::now);
        let workers = self.crew.roles.len();
        (0..workers).try_for_each(|role| self.crew.order(role, &Order::Halt))?;
        let (began, mut awaited) = (Instant::now(), Vec::from_iter(0..workers));
        while let Some(&first) = awaited.first() {
            match self.crew.overhear()? {
                Some((role, Report::Halted)) => awaited.retain(|&other| other != role),
                Some((_, report)) => drop(self.record.hear(report, workers)?),
                None if began.elapsed() > self.crew.deadlines.stall => return Err(self.crew.stalled(first)),
                None => {}
            }
            awaited.retain(|&role| !self.crew.member(role).is_lost);
        }
        Ok(())
    }

    /// Counts a setback against the retries, which each finished round renews.
    fn count(&mut self) -> Result<()> {
        let (round, retries) = (self.record.journal.round(), self.options.recovery.retries);
        if round > self.stuck.0 {
            self.stuck = (round, 0, 0);
        }
        self.stuck.1 += 1;
        if self.stuck.1 > retries {
            return Err(self.hopeless(format!("the job has started again {retries} times without finishing a round")));
        }
        Ok(())
    }

    fn recover(&mut self, error: ClusterError) -> Result<()> {
        let accused = if let ClusterError::Failed { peer, .. } = &error { peer.clone() } else { None };
        let how = format!("answers here, but {error}");
        self.cause = Some(error);
        self.halt()?;
        self.count()?;
        // Workers that all answer the coordinator get one more chance to reach each other.
        if let Some(accused) =
            accused.filter(|_| (0..self.crew.roles.len()).all(|role| !self.crew.member(role).is_lost))
        {
            self.options.notify.tell(Notice::Lost { address: accused.clone(), how });
            self.stuck.2 += 1;
            if self.stuck.2 > 1 {
                self.crew.bench(&accused);
            }
        }
        Ok(())
    }

    /// Finds workers that may have what is missing: spares, the engine's, or those that come back in time.
    fn make_good(&mut self, missing: &[Missing]) -> Result<()> {
        self.record.halted.get_or_insert_with(Instant::now);
        if self.crew.ready().count() == self.crew.roles.len() {
            match &self.options.recovery.engine {
                Some(engine) => self.ask(engine, missing)?,
                None => self.wait(missing)?,
            }
        }
        self.crew.roster.wanted = self.crew.roster.wanted.max(self.crew.ready().count());
        Ok(())
    }

    fn ask(&mut self, engine: &Engine, missing: &[Missing]) -> Result<()> {
        // The loss that caused a shortage has been counted, so only an answer that did not end it is.
        if self.short_since.replace(Instant::now()).is_some() {
            self.count().map_err(|error| ClusterError::Local(format!("{error}, and {}", lack(missing))))?;
        }
        let tagged =
            |(table, key): &Missing| if let PartKey::Partition(tag) = key { Some((table.clone(), *tag)) } else { None };
        let shortage = Shortage {
            partitions: missing.iter().filter_map(tagged).collect(),
            workers: self.crew.ready().map(|slot| self.crew.members[&slot].address.clone()).collect(),
            lost: std::mem::take(&mut self.crew.roster.lost),
            round: self.record.journal.round(),
        };
        let added =
            engine.0(&shortage).map_err(|error| self.hopeless(format!("the engine could not replace it ({error})")))?;
        added.iter().try_for_each(|address| self.crew.call(address))?;
        let began = Instant::now();
        while added.iter().any(|address| self.crew.is_calling(address))
            && began.elapsed() < self.options.recovery.patience
        {
            self.crew.overhear()?;
        }
        Ok(())
    }

    /// Waits until a worker with no role is ready.
    fn wait(&mut self, missing: &[Missing]) -> Result<()> {
        let (recovery, is_new) = (&self.options.recovery, self.short_since.is_none());
        let began = *self.short_since.get_or_insert_with(Instant::now);
        if is_new && recovery.awaits_returns {
            self.options.notify.tell(Notice::Waiting { lack: lack(missing), seconds: recovery.patience.as_secs_f64() });
        }
        while self.crew.ready().all(|slot| self.crew.roles.contains(&slot)) {
            if began.elapsed() >= recovery.patience || !recovery.awaits_returns || recovery.is_impatient.load(SeqCst) {
                return Err(self.hopeless(lack(missing)));
            }
            self.crew.overhear()?;
        }
        Ok(())
    }

    fn hopeless(&self, why: String) -> ClusterError {
        ClusterError::Local(self.cause.as_ref().map_or(why.clone(), |cause| format!("{cause}, and {why}")))
    }

    /// Keeps the finished rounds, and says how to go on from them.
    fn abandon(&mut self, error: ClusterError) -> ClusterError {
        let is_plain = matches!(error, ClusterError::Interrupted | ClusterError::Parameter(_));
        let spare = self.options.recovery.rescue.as_deref().filter(|_| !is_plain);
        match self.record.journal.rescue(spare).filter(|_| !is_plain && self.record.journal.round() > 0) {
            Some((directory, round)) => ClusterError::Abandoned { cause: error.into(), directory, round },
            None => error,
        }
    }
}
