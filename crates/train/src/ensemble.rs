//! How the boosters of a job depend on each other.
//!
//! They are laid out fold by fold, with one of each shape. A fold's booster never sees its held-out rows, and
//! averaging such boosters does not win all of that back. So a last fold may learn from every row. Having nothing
//! to be judged on, its boosters are followers: they go as far as those of their shape in the other folds did.

use crate::booster::{Booster, Learned};
use crate::shared::Shared;

/// A follower has a quarter more rows than its leaders, and so can usefully go about a quarter further.
const FOLLOWER_REACH: f64 = 1.25;
/// The follower's share of its shape's margin. The folds keep the rest, for their errors partly cancel.
const FOLLOWER_SHARE: f64 = 0.5;
/// A shape gives up if it has no hope of coming this close to one that has finished.
const OUTRUN: f64 = 0.03;

/// A job's boosters, seen together.
#[derive(Clone, Copy)]
pub(crate) struct Ensemble<'a> {
    pub shared: &'a Shared<'a>,
    pub boosters: &'a [Booster],
}

impl<'a> Ensemble<'a> {
    fn judged_folds(self) -> usize {
        self.shared.folds.iter().filter(|fold| fold.judged.is_some()).count()
    }

    /// The boosters of a shape whose held-out rows say how far to go: the latest fold's under forward validation.
    fn leaders(self, shape: usize) -> impl Iterator<Item = &'a Learned> + Clone {
        let (folds, forward) = (self.judged_folds(), self.shared.prepared.folds.forward);
        let leads = move |learned: &&Learned| {
            learned.shape == shape && learned.fold < folds && (!forward || learned.fold + 1 == folds)
        };
        self.boosters.iter().map(|booster| &booster.learned).filter(leads)
    }

    /// The rate for a follower: that of its slowest leader.
    pub fn follower_rate(self, shape: usize) -> f64 {
        self.leaders(shape).map(|leader| leader.learning_rate).fold(f64::INFINITY, f64::min)
    }

    /// The rounds that a booster would keep if training ended now, and for a follower, had it got that far.
    pub fn rounds_to_keep(self, learned: &Learned) -> usize {
        if !self.shared.is_follower(learned.fold) {
            return learned.progress.best_round;
        }
        let leaders = self.leaders(learned.shape);
        let distance =
            leaders.clone().map(|leader| leader.progress.best_round as f64 * leader.learning_rate).sum::<f64>()
                / leaders.count() as f64;
        let settings = &self.shared.prepared.settings;
        ((distance * FOLLOWER_REACH / self.follower_rate(learned.shape)).round() as usize)
            .clamp(1, settings.stopping.most_rounds)
    }

    fn has_stopped(self, learned: &Learned) -> bool {
        learned.progress.is_done(&self.shared.prepared.settings.stopping, learned.learning_rate)
    }

    /// Whether a shape is so far behind one that has finished that twice its rounds would not close the gap.
    fn is_outrun(self, shape: usize) -> bool {
        let cost = |shape, part: usize| {
            self.leaders(shape).map(|leader| leader.progress.lowest_after(leader.progress.rounds() / part)).sum::<f64>()
        };
        let hope = || cost(shape, 1) - (cost(shape, 2) - cost(shape, 1));
        let outruns = |other| {
            self.leaders(other).all(|leader| self.has_stopped(leader))
                && hope() - cost(other, 1) > OUTRUN * cost(other, 1).abs()
        };
        (0..self.shared.prepared.settings.shapes.len()).any(outruns)
    }

    /// Whether a booster has another round to grow.
    pub fn is_running(self, learned: &Learned) -> bool {
        let is_behind = || learned.progress.rounds() < self.rounds_to_keep(learned);
        (if self.shared.is_follower(learned.fold) { is_behind() } else { !self.has_stopped(learned) })
            && !self.is_outrun(learned.shape)
    }

    /// A booster's share of its shape's margin.
    pub fn weight(self, learned: &Learned) -> f64 {
        // Forward folds have not seen the latest rows, which matter most.
        let follower_share = if self.shared.prepared.folds.forward { 1.0 } else { FOLLOWER_SHARE };
        match self.judged_folds() {
            0 => 1.0,
            _ if self.shared.is_follower(learned.fold) => follower_share,
            folds => (1.0 - follower_share) / folds as f64,
        }
    }
}
