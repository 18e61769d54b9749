//! Handing out a trainer's work and taking it back, on any seats.
//!
//! Sets are numbered from 0 for the training rows, and rows by their place in the whole set. A row's scores are its
//! margins in each booster, and then those that were kept from the best rounds.

use std::ops::Range;

use lodgepole_data::Context;
use lodgepole_group::Grid;
use lodgepole_kernels::Draw;

use super::{Trainer, context};
use crate::booster::{Booster, Learned};
use crate::error::Result;
use crate::shared::Shared;
use crate::{Fingerprint, Mark, State, TrainError, Update};

/// Where one booster's scores are, among those of some consecutive rows.
struct Lanes {
    /// The first of a row's margins, and the first of its kept ones.
    margins: usize,
    kept: usize,
    /// Which of the booster's lists of kept margins is this set's.
    list: usize,
    /// For each row in that list, its position there and among the consecutive rows.
    watched: Vec<(usize, usize)>,
}

impl<'a> Trainer<'a> {
    /// The other participants.
    pub fn grid(&self) -> Grid<'a> {
        self.seat.grid
    }

    /// The rounds that are finished.
    pub fn round(&self) -> u64 {
        self.round
    }

    /// What has been learned so far.
    pub fn state(&self) -> State {
        State { round: self.round, boosters: self.boosters.iter().map(|booster| booster.learned.clone()).collect() }
    }

    /// What has been learned since the mark, which moves on to now.
    pub fn update(&self, mark: &mut Mark) -> Update {
        mark.advance(self.round, self.boosters.iter().map(|booster| &booster.learned), self.outputs())
    }

    /// What this job is. Every participant must ask at once.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let (prepared, context) = (&self.shared.prepared, context(self.job, &self.seat, &self.team));
        let mut columns = prepared.digests(self.job, &self.seat, &self.held_rows(), context)?;
        let targets =
            prepared.model.targets.iter().map(|target| target.classes.as_ref().map(|classes| classes.names()));
        let labels = targets.flatten().flatten().fold(Draw(0), |all, name| all.named(&name).with(u64::MAX));
        columns.push(("the classes".into(), labels.0));
        columns.push((format!("the objective {}", prepared.model.objective.name()), 0));
        Ok(Fingerprint::new(self.job, columns))
    }

    /// Goes on from a state that this same job reached, on any seats, by replaying its trees. A failed step is
    /// recovered from in this way.
    pub fn restore(&mut self, state: State) -> Result<()> {
        self.adopt(state, Booster::replay)
    }

    /// [`Trainer::restore`] for a trainer whose scores are sound. Only the trees that it lacks are replayed.
    pub fn catch_up(&mut self, state: State) -> Result<()> {
        self.check(&state)?;
        let context = context(self.job, &self.seat, &self.team);
        for (booster, learned) in self.boosters.iter_mut().zip(state.boosters) {
            booster.catch_up(learned, &self.shared, context)?;
        }
        self.round = state.round;
        Ok(())
    }

    /// Takes a state with no replay. Every held row's scores must then be given to [`Trainer::set_scores`].
    pub fn assume(&mut self, state: State) -> Result<()> {
        self.adopt(state, |learned, shared, context| Ok(Booster::unscored(learned, shared, context)))
    }

    fn adopt(&mut self, state: State, make: impl Fn(Learned, &Shared, Context) -> Result<Booster>) -> Result<()> {
        self.check(&state)?;
        let context = context(self.job, &self.seat, &self.team);
        for (booster, learned) in self.boosters.iter_mut().zip(state.boosters) {
            *booster = make(learned, &self.shared, context)?;
        }
        self.round = state.round;
        Ok(())
    }

    /// Fails unless this job could have reached the state. Every participant gives the same answer.
    pub fn check(&self, state: &State) -> Result<()> {
        state
            .check(self.boosters.iter().map(|booster| &booster.learned), &self.shared.prepared)
            .map_err(TrainError::Input)
    }

    fn outputs(&self) -> usize {
        self.shared.prepared.base.len()
    }

    /// For each set, the rows that this participant holds, ascending.
    pub fn held_rows(&self) -> Vec<Vec<Range<u64>>> {
        let evaluated = self.shared.prepared.eval_sets.iter().enumerate().map(|(at, set)| {
            let first = set.shard().global_rows().next().unwrap_or(0);
            let by_rank = || std::iter::once(first..first + set.shard().rows() as u64).collect();
            self.seat.eval_rows.get(at).cloned().unwrap_or_else(by_rank)
        });
        let filled = |ranges: Vec<Range<u64>>| ranges.into_iter().filter(|rows| !rows.is_empty()).collect();
        [self.seat.rows.clone()].into_iter().chain(evaluated).map(filled).collect()
    }

    /// For each set, how many rows it has in all, and how many scores each of them has.
    pub fn set_sizes(&self) -> Vec<(u64, usize)> {
        self.shared.prepared.sets().enumerate().map(|(at, set)| (set.shard().total_rows(), self.width(at))).collect()
    }

    /// A training row is held out by one fold at most, so one kept margin for each shape serves all folds.
    fn width(&self, set: usize) -> usize {
        let shapes = if self.shared.folds[0].judged.is_some() { self.shared.prepared.settings.shapes.len() } else { 0 };
        (self.boosters.len() + if set == 0 { shapes } else { self.boosters.len() }) * self.outputs()
    }

    /// The positions among this participant's own of rows that lie within one of its ranges.
    fn own(&self, set: usize, rows: Range<u64>) -> Result<Range<usize>> {
        let mut before = 0;
        for held in self.held_rows().get(set).into_iter().flatten() {
            if held.start <= rows.start && rows.start <= rows.end && rows.end <= held.end {
                return Ok((before + rows.start - held.start) as usize..(before + rows.end - held.start) as usize);
            }
            before += held.end - held.start;
        }
        Err(TrainError::Input(format!("this participant does not hold the rows {rows:?} of set {set}")))
    }

    fn lanes(&self, at: usize, set: usize, own: &Range<usize>) -> Lanes {
        let learned = &self.boosters[at].learned;
        let judged = self.shared.folds[learned.fold].judged.as_ref().map(|(rows, _)| &rows[..]);
        let (lane, list, watched) = match set.checked_sub(1) {
            Some(set) => (at, usize::from(judged.is_some()) + set, own.clone().zip(0..).collect()),
            None => {
                let judged = judged.unwrap_or_default();
                let [from, to] = [own.start, own.end].map(|end| judged.partition_point(|&row| row < end));
                (learned.shape, 0, (from..to).map(|place| (place, judged[place] - own.start)).collect())
            }
        };
        Lanes { margins: at * self.outputs(), kept: (self.boosters.len() + lane) * self.outputs(), list, watched }
    }

    /// The scores of rows that lie within one of the held ranges, row after row.
    pub fn scores_of(&self, set: usize, rows: Range<u64>) -> Result<Vec<f64>> {
        let (own, width, outputs) = (self.own(set, rows)?, self.width(set), self.outputs());
        let mut scores = vec![0.0; own.len() * width];
        for (at, booster) in self.boosters.iter().enumerate() {
            let Lanes { margins, kept, list, watched } = self.lanes(at, set, &own);
            for (lane, column) in (margins..).zip(&booster.margins[set]) {
                scores.chunks_exact_mut(width).zip(&column[own.clone()]).for_each(|(row, &margin)| row[lane] = margin);
            }
            for (place, row) in watched {
                scores[row * width + kept..][..outputs]
                    .copy_from_slice(&booster.kept[list][place * outputs..][..outputs]);
            }
        }
        Ok(scores)
    }

    /// Takes back what [`Trainer::scores_of`] gave for these rows, on whichever participant held them then.
    pub fn set_scores(&mut self, set: usize, rows: Range<u64>, scores: &[f64]) -> Result<()> {
        let (own, width, outputs) = (self.own(set, rows)?, self.width(set), self.outputs());
        if scores.len() != own.len() * width || !scores.iter().all(|score| score.is_finite()) {
            return Err(TrainError::Input(format!("each row needs {width} finite scores")));
        }
        for at in 0..self.boosters.len() {
            let (Lanes { margins, kept, list, watched }, booster) = (self.lanes(at, set, &own), &mut self.boosters[at]);
            for (lane, column) in (margins..).zip(&mut booster.margins[set]) {
                column[own.clone()]
                    .iter_mut()
                    .zip(scores.chunks_exact(width))
                    .for_each(|(margin, row)| *margin = row[lane]);
            }
            for (place, row) in watched {
                booster.kept[list][place * outputs..][..outputs]
                    .copy_from_slice(&scores[row * width + kept..][..outputs]);
            }
        }
        Ok(())
    }
}
