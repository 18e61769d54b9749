//! When a booster stops, and which round it keeps.

use serde::{Deserialize, Serialize};

/// The limits on a booster's rounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StoppingRule {
    pub most_rounds: usize,
    /// The rounds over which improvement is measured. With none, every round is trained and kept.
    pub patience: Option<usize>,
    /// The least relative improvement over those rounds, for each unit of learning rate spent in them.
    pub min_improvement: f64,
    /// Improvement is relative to at least this share of the first value. A classifier's loss can head for zero, and
    /// so improve in relative terms long after that matters.
    pub least_scale: f64,
}

/// A booster's record on the metric that stops it, turned so that lower is better.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The metric before the first round.
    pub initial: f64,
    /// Its lowest value so far, after each round.
    lowest: Vec<f64>,
    /// The number of rounds to keep.
    pub best_round: usize,
}

impl Progress {
    /// Records a round, and says whether it is now the one to keep. A metric that is undefined rules out no round.
    pub fn record(&mut self, value: f64, rule: &StoppingRule) -> bool {
        let before = self.lowest.last().copied().unwrap_or(f64::NAN);
        self.lowest.push(before.min(value));
        let keep = rule.patience.is_none() || before.is_nan() || value < before;
        if keep {
            self.best_round = self.lowest.len();
        }
        keep
    }

    /// The record without its first rounds, for [`Progress::extend`].
    pub fn after(&self, rounds: usize) -> Self {
        Self { lowest: self.lowest[rounds..].to_vec(), ..*self }
    }

    /// Adds the record of the rounds that came next.
    pub fn extend(&mut self, later: Self) {
        self.lowest.extend(later.lowest);
        self.best_round = later.best_round;
    }

    /// The number of rounds so far.
    pub fn rounds(&self) -> usize {
        self.lowest.len()
    }

    /// The metric's lowest value in this many rounds.
    pub fn lowest_after(&self, rounds: usize) -> f64 {
        self.lowest[..rounds].last().copied().unwrap_or(self.initial)
    }

    /// Whether a loss has grown by half in the first few rounds, which no useful rate does.
    pub fn has_diverged(&self, loss: f64) -> bool {
        self.initial > 0.0
            && self.best_round <= 3
            && self.lowest.len() <= 10
            && (loss.is_nan() || loss > 1.5 * self.initial)
    }

    pub fn is_done(&self, rule: &StoppingRule, learning_rate: f64) -> bool {
        let stalled = |patience: usize| match self.lowest[self.lowest.len().saturating_sub(patience + 1)..] {
            [then, .., now] if self.lowest.len() > patience => {
                let scale = now.abs().max(self.initial.abs() * rule.least_scale);
                now.is_nan() || then - now <= rule.min_improvement * scale * learning_rate * patience as f64
            }
            _ => false,
        };
        self.lowest.len() >= rule.most_rounds || rule.patience.is_some_and(stalled)
    }

    /// A guess at the rounds in all, for a progress bar. Improvement tends to fall off as a power of the round.
    pub fn expected_rounds(&self, rule: &StoppingRule) -> usize {
        let rounds = self.lowest.len();
        let guess = |patience: usize| {
            let recent = rounds
                .checked_sub(patience + 1)
                .map_or(1.0, |then| (self.lowest[then] / self.lowest[rounds - 1] - 1.0).abs());
            (self.best_round as f64 * (1.0 + (30.0 * recent.sqrt()).min(2.0))) as usize + patience
        };
        rule.patience.map_or(rule.most_rounds, |patience| guess(patience).max(rounds).min(rule.most_rounds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rounds trained and kept, given each round's metric.
    fn run(min_improvement: f64, metric: impl Fn(f64) -> f64) -> (usize, usize) {
        let (rule, mut progress) = (
            StoppingRule { most_rounds: 1000, patience: Some(10), min_improvement, least_scale: 0.0 },
            Progress::default(),
        );
        while !progress.is_done(&rule, 0.1) {
            progress.record(metric(progress.lowest.len() as f64 + 1.0), &rule);
        }
        (progress.lowest.len(), progress.best_round)
    }

    #[test]
    fn it_stops_on_patience_on_slow_gains_or_at_the_cap() {
        assert_eq!(run(0.0, |round| (round - 30.0).abs()), (40, 30));
        assert_eq!(run(0.0, |round| 1.0 + 1.0 / round), (1000, 1000));
        // 1/(n - 10) - 1/n <= 0.01 (1 + 1/n) first holds at 37.
        assert_eq!(run(0.01, |round| 1.0 + 1.0 / round), (37, 37));
        assert_eq!(run(0.0, |_| f64::NAN), (11, 11));
    }
}
