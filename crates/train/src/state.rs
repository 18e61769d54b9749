//! All that training has learned, and the part of it that one round adds.

use lodgepole_model::{self as model, Curve, Model};
use serde::{Deserialize, Serialize};

use crate::booster::Learned;
use crate::prepare::Prepared;

/// All that training has done so far. It is the same on every participant, and holds nothing for each row.
///
/// Checkpoints store it as postcard writes it, so a change to its fields needs a new version of their format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub(crate) round: u64,
    pub(crate) boosters: Vec<Learned>,
}

/// How far the updates so far have taken their reader: each booster's rate and rounds.
#[derive(Default)]
pub struct Mark(Vec<(f64, usize)>);

/// What has been learned since a [`Mark`]. Its size follows the rounds since then, and not all rounds.
#[derive(Serialize, Deserialize)]
pub struct Update {
    round: u64,
    /// Each with whether it goes on from the reader's booster, and does not replace it.
    boosters: Vec<(bool, Learned)>,
}

impl Learned {
    /// Whether this is what a booster with that rate and those rounds went on to learn. A restart changes the rate.
    pub(crate) fn continues(&self, (learning_rate, rounds): (f64, usize)) -> bool {
        self.learning_rate == learning_rate && self.progress.rounds() >= rounds
    }

    pub(crate) fn position(&self) -> (f64, usize) {
        (self.learning_rate, self.progress.rounds())
    }

    fn after(&self, rounds: usize, outputs: usize) -> Self {
        let tail = |Curve { rows, metric, values }: &Curve| Curve {
            rows: rows.clone(),
            metric: metric.clone(),
            values: values[rounds..].to_vec(),
        };
        let (trees, curves) = (self.trees[rounds * outputs..].to_vec(), self.curves.iter().map(tail).collect());
        Self { trees, curves, progress: self.progress.after(rounds), ..*self }
    }

    fn extend(&mut self, later: Self) {
        self.trees.extend(later.trees);
        self.curves.iter_mut().zip(later.curves).for_each(|(curve, later)| curve.values.extend(later.values));
        self.progress.extend(later.progress);
    }
}

impl Mark {
    /// What these boosters have learned since the mark, which moves on to where they are.
    pub(crate) fn advance<'a>(
        &mut self,
        round: u64,
        boosters: impl Iterator<Item = &'a Learned>,
        outputs: usize,
    ) -> Update {
        let mut earlier = std::mem::take(&mut self.0).into_iter();
        let news = |learned: &Learned| {
            self.0.push(learned.position());
            let known = earlier.next().filter(|&position| learned.continues(position));
            (known.is_some(), learned.after(known.map_or(0, |(_, rounds)| rounds), outputs))
        };
        Update { round, boosters: boosters.map(news).collect() }
    }
}

impl State {
    /// The rounds that are finished.
    pub fn round(&self) -> u64 {
        self.round
    }

    /// Takes in the next update from one [`Mark`]. The first from a new mark replaces everything.
    pub fn apply(&mut self, update: Update) {
        let mut earlier = std::mem::take(&mut self.boosters).into_iter();
        let joined = |(continues, news): (bool, Learned)| match earlier.next().filter(|_| continues) {
            Some(mut learned) => {
                learned.extend(news);
                learned
            }
            None => news,
        };
        *self = Self { round: update.round, boosters: update.boosters.into_iter().map(joined).collect() };
    }

    /// Checks all that training takes for granted, given a booster of this job in each place.
    pub(crate) fn check<'a>(
        &self,
        ours: impl ExactSizeIterator<Item = &'a Learned>,
        prepared: &Prepared,
    ) -> Result<(), String> {
        let fits = |(theirs, ours): (&Learned, &Learned)| {
            let (rounds, is_judged) =
                (theirs.progress.rounds(), prepared.folds.judges(ours.fold) || !prepared.folds.judges(0));
            let is_same_curve =
                |(a, b): (&Curve, &Curve)| (&a.rows, &a.metric, a.values.len()) == (&b.rows, &b.metric, rounds);
            (theirs.fold, theirs.shape, theirs.curves.len()) == (ours.fold, ours.shape, ours.curves.len())
                && theirs.curves.iter().zip(&ours.curves).all(is_same_curve)
                && theirs.learning_rate > 0.0
                && theirs.learning_rate <= prepared.settings.learning_rate
                && theirs.trees.len() == rounds * prepared.base.len()
                && (usize::from(is_judged && self.round > 0)..=rounds).contains(&theirs.progress.best_round)
                && rounds as u64 <= self.round
        };
        if self.round > u32::MAX.into()
            || self.boosters.len() != ours.len()
            || !self.boosters.iter().zip(ours).all(fits)
        {
            return Err("its boosters are not those of this job".into());
        }
        let booster = |learned: &Learned| model::Booster {
            weight: 1.0,
            base: prepared.base.clone(),
            trees: learned.trees.clone(),
            curves: Vec::new(),
        };
        let model = Model { boosters: self.boosters.iter().map(booster).collect(), ..prepared.model.clone() };
        model.validate().map_err(|error| error.to_string())
    }
}
