//! One assignment of roles, from the plan to the model.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_model::{Column, Predictions};
use lodgepole_train::{Examples, Job, Trained};

use super::crew::{Crew, Member};
use super::placement::{Catalogue, Part};
use super::record::Record;
use crate::error::Result;
use crate::post::WINDOW_BYTES;
use crate::post::frame::COORDINATOR;
use crate::protocol::{Assignment, Brief, Order, Outcome, Report, SentScore, SetPlan, read_model, threads};
use crate::table::{PartKey, Slabs, flatten, window};
use crate::{Arrangement, ClusterError, Layout, Options, Problem, Remote, Source, Summary, WorkerSummary};

/// The training rows or an evaluation set, with its cells if the coordinator has them.
pub(super) struct Set<'a> {
    catalogue: Catalogue,
    columns: Vec<Column<'a>>,
    /// What to ask the workers for, if they have them.
    source: Option<Source>,
}

impl<'a> Set<'a> {
    pub fn sent(examples: &Examples<'a>) -> Result<Self> {
        let (headings, columns) = flatten(examples)?;
        let parts =
            vec![Part { rows: columns.first().map_or(0, Column::rows) as u64, label: None, holders: Vec::new() }];
        let offset_column = examples.offset_column.clone();
        Ok(Self {
            catalogue: Catalogue { headings: headings.into(), offset_column, found: None, parts },
            columns,
            source: None,
        })
    }

    pub fn remote(remote: &Remote) -> Self {
        Self { catalogue: remote.0.clone(), columns: Vec::new(), source: Some(remote.1.clone()) }
    }

    /// Asks this epoch's roles what they have of it. Returns the parts that none has, with the table's name.
    pub fn locate(&mut self, crew: &mut Crew) -> Result<Vec<(String, PartKey)>> {
        let (Some(number), Some(source)) = (self.catalogue.found, &self.source) else { return Ok(Vec::new()) };
        let name = if let Source::Held { name, .. } = source { name.clone() } else { String::new() };
        let missing = self.catalogue.relocate(crew.find(number, source)?)?;
        Ok(missing.into_iter().map(|key| (name.clone(), key)).collect())
    }
}

/// Where peers can reach a worker: where the coordinator did, and at its other addresses. Loopback comes last, as
/// from another machine it leads elsewhere.
fn addresses(member: &Member) -> Vec<String> {
    let ip = |address: &String| address.parse::<SocketAddr>().ok().map(|address| address.ip());
    let own = member.identity.iter().flat_map(|identity| &identity.addresses);
    let more = own.filter(|own| !member.resolved.contains(own) && !ip(own).is_some_and(|ip| ip.is_unspecified()));
    let mut all: Vec<_> = member.resolved.iter().chain(more).cloned().collect();
    all.sort_by_key(|address| ip(address).is_some_and(|ip| ip.is_loopback()));
    all
}

pub(super) struct Epoch<'a> {
    options: &'a Options,
    sets: &'a [Set<'a>],
    brief: Arc<Brief>,
    layout: Arrangement,
    /// By set, then by role.
    plans: Vec<Vec<SetPlan>>,
}

impl<'a> Epoch<'a> {
    pub fn plan(crew: &Crew, options: &'a Options, job: &Job, sets: &'a [Set<'a>]) -> Result<Self> {
        let (training, workers) = (&sets[0].catalogue, crew.roles.len());
        let identities = (0..workers).filter_map(|role| crew.member(role).identity.as_ref());
        let problem = Problem {
            is_placed: !training.is_anywhere(workers),
            fan_out: options.fan_out,
            threads: identities.map(|identity| threads(&job.params, identity.threads)).min().unwrap_or(1),
            ..Problem::new(job, training.rows(), training.features().len())
        };
        // A grid that was asked for no longer fits once a worker has gone or come.
        let candidates = |layout: Layout| layout.candidates(workers, options.mirror);
        let layout = problem.rank(&candidates(options.layout).or_else(|_| candidates(Layout::Auto))?)[0].layout;
        let brief = Brief::new(job, problem.workload)?.into();

        // A model to continue from fixes the order of the features.
        let known = |at: usize| job.init.as_ref()?.schema.inputs.get(at)?.name.clone();
        let name =
            |(at, own): (usize, &crate::table::Heading)| own.name.as_ref().and(known(at).or_else(|| own.name.clone()));
        let names: Vec<_> = training.features().iter().enumerate().map(name).collect();
        let place = |(at, set): (usize, &Set)| {
            set.catalogue.place(layout, &names).map_err(|error| match at.checked_sub(1) {
                Some(at) => ClusterError::Input(format!("in evaluation set {at}, {error}")),
                None => error,
            })
        };
        let mut plans: Vec<_> = sets.iter().enumerate().map(place).collect::<Result<_>>()?;
        if options.recovery.retries > 0 && options.recovery.engine.is_none() {
            sets.iter().zip(&mut plans).for_each(|(set, plans)| set.catalogue.plan_copies(&crew.hosts(), plans));
        }
        Ok(Self { options, sets, brief, layout, plans })
    }

    /// Trains to the end, or until another worker is ready to join.
    pub fn run(&self, crew: &mut Crew, record: &mut Record) -> Result<Option<(Trained, Summary)>> {
        let (began, before) = (Instant::now(), crew.post.traffic());
        self.configure(crew, record)?;
        (0..self.layout.workers()).try_for_each(|role| crew.order(role, &Order::Start))?;
        self.feed(crew)?;
        let Some(mut outcomes) = self.follow(crew, record)? else { return Ok(None) };

        let (model, scores) = outcomes[0].model.take().ok_or_else(|| crew.out_of_turn(0))?;
        let out_of_fold = self.out_of_fold(&outcomes);
        let trained = Trained { model: read_model(&model)?, out_of_fold, scores: SentScore::restore(scores) };
        let named =
            |(role, outcome): (usize, Outcome)| WorkerSummary { address: crew.address(role).into(), ..outcome.summary };
        let workers = outcomes.into_iter().enumerate().map(named).collect();
        let (seconds, coordinator) = (began.elapsed().as_secs_f64(), crew.post.traffic() - before);
        let (rounds, recoveries) = (record.journal.round(), record.recoveries);
        Ok(Some((trained, Summary { layout: self.layout, rounds, recoveries, seconds, coordinator, workers })))
    }

    fn configure(&self, crew: &mut Crew, record: &Record) -> Result<()> {
        let (members, origin) =
            ((0..crew.roles.len()).map(|role| crew.member(role)), Arc::new(record.journal.origin()));
        let peers: Arc<[_]> = members.map(|member| (member.address.clone(), addresses(member))).collect();
        let order = |role: usize| {
            Order::Configure(Box::new(Assignment {
                role,
                layout: self.layout,
                fan_out: self.options.fan_out,
                peers: Arc::clone(&peers),
                task: Arc::clone(&self.brief),
                sets: self.plans.iter().map(|plans| plans[role].clone()).collect(),
                origin: Arc::clone(&origin),
                elapsed: record.elapsed(),
                awaits_verdicts: self.options.awaits_observer,
                returns_out_of_fold: self.options.out_of_fold,
            }))
        };
        crew.ask(order, |report| matches!(report, Report::Configured).then_some(())).map(drop)
    }

    /// The slabs of the pieces that a role expects from the coordinator.
    fn slabs(&self, role: usize) -> impl Iterator<Item = Result<Vec<u8>>> {
        self.sets.iter().zip(&self.plans).flat_map(move |(set, plans)| {
            let columns = plans[role].loaded(self.layout, role);
            plans[role].pieces.iter().filter(|piece| piece.holder == COORDINATOR).flat_map(move |piece| {
                let rows = piece.rows.start as usize..piece.rows.end as usize;
                Slabs::new(columns.iter().map(|&at| window(&set.columns[at], rows.clone())).collect())
            })
        })
    }

    /// Sends each worker its next slab in turn, while there is room on its link.
    fn feed(&self, crew: &mut Crew) -> Result<()> {
        let workers = self.layout.workers();
        let mut hungry: Vec<_> = (0..workers).map(|role| (role, self.slabs(role).peekable())).collect();
        let mut last_sent = Instant::now();
        loop {
            hungry.retain_mut(|(_, slabs)| slabs.peek().is_some());
            let Some(&(first, _)) = hungry.first() else { return Ok(()) };
            // Nobody can start before all have their rows, so only a failure can be heard.
            if let Some((role, _)) = crew.listen(Duration::ZERO)? {
                return Err(crew.out_of_turn(role));
            }
            let has_room = |role: usize| {
                crew.post.queued(crew.roles[role]) < (WINDOW_BYTES * 8 / workers).clamp(2 << 20, WINDOW_BYTES)
            };
            let mut ready = hungry.iter_mut().filter(|(role, _)| has_room(*role)).peekable();
            match ready.peek() {
                Some(_) => last_sent = Instant::now(),
                None if last_sent.elapsed() > crew.deadlines.stall => return Err(crew.stalled(first)),
                None => crew.post.pause(),
            }
            for (role, slabs) in ready {
                slabs.next().map(|slab| crew.order(*role, &Order::Slab(slab?))).transpose()?;
            }
        }
    }

    /// Answers reports until every role is done, and returns their outcomes. A worker can join only after a round, so
    /// one that comes and goes cannot keep the job from advancing.
    fn follow(&self, crew: &mut Crew, record: &mut Record) -> Result<Option<Vec<Outcome>>> {
        let mut outcomes: Vec<_> = crew.roles.iter().map(|_| None).collect();
        while let Some(awaited) = outcomes.iter().position(Option::is_none) {
            match crew.next(awaited)? {
                (role, Report::Done(outcome)) => outcomes[role] = Some(*outcome),
                (role, report) => {
                    let (is_round, answer) =
                        (matches!(report, Report::Round { .. }), record.hear(report, outcomes.len())?);
                    crew.interrupt.check()?;
                    if is_round && record.has_more() && crew.can_grow() {
                        return Ok(None);
                    }
                    answer.map(|answer| crew.order(role, &answer)).transpose()?;
                }
            }
        }
        Ok(Some(outcomes.into_iter().flatten().collect()))
    }

    fn out_of_fold(&self, outcomes: &[Outcome]) -> Option<Predictions> {
        let shares = || outcomes.iter().filter_map(|outcome| outcome.out_of_fold.as_ref());
        let width = shares().map(|(_, width, _)| *width).max()?;
        let mut all = vec![f64::NAN; self.sets[0].catalogue.rows() as usize * width];
        for (ranges, _, values) in shares() {
            let cells = ranges.iter().flat_map(|rows| rows.start as usize * width..rows.end as usize * width);
            cells.zip(values).for_each(|(at, value)| all[at] = *value);
        }
        Some(Predictions { values: all, width })
    }
}
