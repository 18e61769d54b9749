//! One assignment of roles, from the plan to the model.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lodgepole_model::{Column, Predictions};
use lodgepole_train::{Event, Examples, Job, Observer, Trained};

use super::crew::{Crew, Member};
use super::placement::{Catalogue, Part};
use crate::error::Result;
use crate::post::frame::COORDINATOR;
use crate::protocol::{Assignment, Brief, Order, Outcome, Report, SentScore, SetPlan, read_model, threads};
use crate::table::{Slabs, flatten, window};
use crate::worker::WINDOW_BYTES;
use crate::{Arrangement, ClusterError, Options, Problem, Remote, Summary, WorkerSummary};

/// The training rows or an evaluation set, with its cells if the coordinator has them.
pub(super) struct Set<'a> {
    catalogue: Catalogue,
    columns: Vec<Column<'a>>,
}

impl<'a> Set<'a> {
    pub fn sent(examples: &Examples<'a>) -> Result<Self> {
        let (headings, columns) = flatten(examples)?;
        let parts = vec![Part { rows: columns.first().map_or(0, Column::rows) as u64, holders: Vec::new() }];
        let offset_column = examples.offset_column.clone();
        Ok(Self { catalogue: Catalogue { headings: headings.into(), offset_column, found: None, parts }, columns })
    }

    pub fn remote(remote: &Remote) -> Self {
        Self { catalogue: remote.0.clone(), columns: Vec::new() }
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
    crew: &'a Crew,
    options: &'a Options,
    sets: &'a [Set<'a>],
    brief: Arc<Brief>,
    layout: Arrangement,
    /// By set, then by role.
    plans: Vec<Vec<SetPlan>>,
}

impl<'a> Epoch<'a> {
    pub fn plan(crew: &'a Crew, options: &'a Options, job: &Job, sets: &'a [Set<'a>]) -> Result<Self> {
        job.params.check()?;
        let (training, workers) = (&sets[0].catalogue, crew.roles.len());
        let identities = crew.roles.iter().filter_map(|&slot| crew.members[slot].identity.as_ref());
        let problem = Problem {
            is_placed: !training.is_anywhere(workers),
            fan_out: options.fan_out,
            threads: identities.map(|identity| threads(&job.params, identity.threads)).min().unwrap_or(1),
            ..Problem::new(job, training.rows(), training.features().len())
        };
        let layout = problem.rank(&options.layout.candidates(workers, options.mirror)?)[0].layout;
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
        Ok(Self {
            crew,
            options,
            sets,
            brief,
            layout,
            plans: sets.iter().enumerate().map(place).collect::<Result<_>>()?,
        })
    }

    pub fn run(&self, observer: Observer) -> Result<(Trained, Summary)> {
        let (began, before) = (Instant::now(), self.crew.post.traffic());
        self.configure()?;
        (0..self.layout.workers()).try_for_each(|role| self.crew.order(role, &Order::Start))?;
        self.feed()?;
        let (mut outcomes, rounds) = self.follow(observer)?;

        let (model, scores) = outcomes[0].model.take().ok_or_else(|| self.crew.out_of_turn(0))?;
        let out_of_fold = self.out_of_fold(&outcomes);
        let trained = Trained { model: read_model(&model)?, out_of_fold, scores: SentScore::restore(scores) };
        let named = |(role, outcome): (usize, Outcome)| WorkerSummary {
            address: self.crew.address(role).into(),
            ..outcome.summary
        };
        let workers = outcomes.into_iter().enumerate().map(named).collect();
        let (seconds, coordinator) = (began.elapsed().as_secs_f64(), self.crew.post.traffic() - before);
        Ok((trained, Summary { layout: self.layout, rounds, seconds, coordinator, workers }))
    }

    fn configure(&self) -> Result<()> {
        let members = self.crew.roles.iter().map(|&slot| &self.crew.members[slot]);
        let peers: Arc<[_]> = members.map(|member| (member.address.clone(), addresses(member))).collect();
        let order = |role: usize| {
            Order::Configure(Box::new(Assignment {
                role,
                layout: self.layout,
                fan_out: self.options.fan_out,
                peers: Arc::clone(&peers),
                task: Arc::clone(&self.brief),
                sets: self.plans.iter().map(|plans| plans[role].clone()).collect(),
                awaits_verdicts: self.options.awaits_observer,
                returns_out_of_fold: self.options.out_of_fold,
            }))
        };
        self.crew.ask(order, |report| matches!(report, Report::Configured).then_some(())).map(drop)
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
    fn feed(&self) -> Result<()> {
        let (crew, workers) = (self.crew, self.layout.workers());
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

    /// Passes events on until every role is done. Returns their outcomes and the number of rounds.
    fn follow(&self, observer: Observer) -> Result<(Vec<Outcome>, u64)> {
        let (mut outcomes, mut rounds): (Vec<_>, _) = (self.crew.roles.iter().map(|_| None).collect(), 0);
        while let Some(awaited) = outcomes.iter().position(Option::is_none) {
            let flow = match self.crew.next(awaited)? {
                (0, Report::Started { model, rows, folds }) => observer(Event::Started { model: &model, rows, folds }),
                (0, Report::Round { round, expected, scores }) => {
                    rounds = round;
                    observer(Event::Round { round, expected, scores: &SentScore::restore(scores) })
                }
                (role, Report::Done(outcome)) => {
                    outcomes[role] = Some(*outcome);
                    continue;
                }
                (role, _) => return Err(self.crew.out_of_turn(role)),
            };
            self.crew.interrupt.check()?;
            if self.options.awaits_observer || flow.is_break() {
                self.crew.order(0, &Order::Verdict { stop: flow.is_break() })?;
            }
        }
        Ok((outcomes.into_iter().flatten().collect(), rounds))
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
