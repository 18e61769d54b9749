//! One booster, and its round: derivatives, a tree for each margin, and the metrics.

use lodgepole_data::Context;
use lodgepole_kernels::{Buffer, Derivatives};
use lodgepole_model::{Curve, Tree};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::grow::{RowSets, Seedling, grow};
use crate::prepare::{Prepared, RowSet};
use crate::scoring::{by_row, link};
use crate::shared::{Lists, Shared};
use crate::stopping::Progress;

/// All that a booster has learned. Its margins can be rebuilt from this and the data, bit for bit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Learned {
    pub fold: usize,
    /// A position among the settings' shapes.
    pub shape: usize,
    pub learning_rate: f64,
    pub trees: Vec<Tree>,
    pub curves: Vec<Curve>,
    pub progress: Progress,
}

/// A booster in training.
pub(crate) struct Booster {
    pub learned: Learned,
    /// For the training rows and then each evaluation set, each margin's value in each row.
    pub margins: Vec<Vec<Buffer<f64>>>,
    /// The margins of the held-out rows, if any, and of each evaluation set, row-major, in the round that is kept.
    pub kept: Vec<Vec<f64>>,
}

impl Booster {
    /// A booster with no trees.
    pub fn new(fold: usize, shape: usize, learning_rate: f64, shared: &Shared, context: Context) -> Result<Self> {
        let prepared = &shared.prepared;
        let mut names: Vec<_> = shared.folds[fold].judged.iter().map(|_| "validation".to_owned()).collect();
        names.extend((0..prepared.eval_sets.len()).map(|set| format!("eval_{set}")));
        let curves = |rows: String| {
            prepared.metrics.names().into_iter().map(move |metric| Curve {
                rows: rows.clone(),
                metric,
                values: Vec::new(),
            })
        };
        let curves = names.into_iter().flat_map(curves).collect();
        let learned = Learned { fold, shape, learning_rate, trees: Vec::new(), curves, progress: Progress::default() };
        let mut booster = Self::replay(learned, shared, context)?;
        let values = booster.score(&booster.kept, shared, context)?;
        booster.learned.progress.initial = booster.deciding(&values, shared);
        Ok(booster)
    }

    /// The booster that has learned this.
    pub fn replay(learned: Learned, shared: &Shared, context: Context) -> Result<Self> {
        let mut booster = Self::unscored(learned, shared, context);
        booster.replay_after(0, shared, context)?;
        Ok(booster)
    }

    /// Becomes the booster that has learned this, replaying only what it lacks.
    pub fn catch_up(&mut self, learned: Learned, shared: &Shared, context: Context) -> Result<()> {
        if !learned.continues(self.learned.position()) {
            *self = Self::replay(learned, shared, context)?;
            return Ok(());
        }
        let earlier = std::mem::replace(&mut self.learned, learned);
        self.replay_after(earlier.progress.rounds(), shared, context)
    }

    /// A booster whose margins are still those from before its first round.
    pub fn unscored(learned: Learned, shared: &Shared, context: Context) -> Self {
        let prepared = &shared.prepared;
        let start = |set: &RowSet| {
            let margin = |(output, &base): (usize, &f64)| {
                let mut margins = Buffer::zeroed(set.shard().rows());
                context.team.map(set.shard().split(&mut margins), |(_, margins)| margins.fill(base));
                margins
                    .iter_mut()
                    .zip(set.offsets.get(output).into_iter().flatten())
                    .for_each(|(margin, offset)| *margin += offset);
                margins
            };
            prepared.base.iter().enumerate().map(margin).collect()
        };
        let mut booster = Self { learned, margins: prepared.sets().map(start).collect(), kept: Vec::new() };
        booster.kept = booster.watched(shared);
        booster
    }

    /// Adds the trees that come after this many rounds to the margins.
    fn replay_after(&mut self, rounds: usize, shared: &Shared, context: Context) -> Result<()> {
        context.interrupt.check()?;
        let (prepared, mut rows) = (&shared.prepared, RowSets::default());
        for (round, trees) in (1..).zip(self.learned.trees.chunks(prepared.base.len())).skip(rounds) {
            context.interrupt.check()?;
            for (set, margins) in prepared.sets().zip(&mut self.margins) {
                for (tree, margins) in trees.iter().zip(margins) {
                    rows.reset(shared.every_row(set.shard()), context);
                    rows.add_tree(tree, &set.tables[self.learned.fold], margins, context)?;
                }
            }
            if round == self.learned.progress.best_round {
                self.kept = self.watched(shared);
            }
        }
        Ok(())
    }

    /// Grows a tree for each margin and records the metrics. Says whether training is still on course.
    pub fn advance(&mut self, shared: &Shared, context: Context) -> Result<bool> {
        let Prepared { training, loss, settings, metrics, .. } = &shared.prepared;
        let trees = shared.derivatives.lend(|derivatives| {
            derivatives.resize_with(loss.outputs(), || Buffer::zeroed(training.shard().rows()));
            loss.derivatives(&training.truth, &self.margins[0], derivatives, training.shard(), context)?;
            self.grow_trees(derivatives, shared, context)
        })?;
        let Some(trees) = trees else { return Ok(false) };
        self.learned.trees.extend(trees);

        let watched = self.watched(shared);
        let values = self.score(&watched, shared, context)?;
        self.learned.curves.iter_mut().zip(&values).for_each(|(curve, &value)| curve.values.push(value));
        let cost = self.deciding(&values, shared);
        if self.learned.progress.record(cost, &settings.stopping) {
            self.kept = watched;
        }
        Ok(!(settings.restarts && metrics.stops_on_loss() && self.learned.progress.has_diverged(cost)))
    }

    /// Grows a tree from each margin's derivatives and adds it to that margin, unless some are not finite.
    fn grow_trees(
        &mut self,
        derivatives: &[Buffer<Derivatives>],
        shared: &Shared,
        context: Context,
    ) -> Result<Option<Vec<Tree>>> {
        let Prepared { training, loss, settings, constraints, earlier_rounds, .. } = &shared.prepared;
        let Learned { fold, shape, learning_rate, .. } = self.learned;
        let round = earlier_rounds + self.learned.progress.rounds();
        let draw = settings.draw.with(fold as u64).with(shape as u64).with(round as u64);
        let sample =
            || shared.folds[fold].sample(settings.subsample, draw.named("subsample"), training.shard(), context);
        let lists = if settings.subsample < 1.0 { &sample() } else { &shared.folds[fold].blocks };

        let mut by_output: Vec<(usize, Vec<_>)> = (0..derivatives.len()).map(|output| (output, Vec::new())).collect();
        for set in &mut self.margins {
            by_output.iter_mut().zip(set).for_each(|((_, sets), margins)| sets.push(margins));
        }
        let trees = shared.each(by_output, context, |(output, mut margins), context| {
            shared.workspaces.lend(|workspace| {
                let seedling = Seedling {
                    table: &training.tables[fold],
                    derivatives: &derivatives[output],
                    rules: &settings.shapes[shape],
                    constraints,
                    renewal: loss.renewal(&training.truth, output, margins[0]),
                    learning_rate,
                    draw: draw.with(output as u64),
                    leaf_batch: shared.leaf_batch,
                    cached_nodes: shared.prepared.budget.cached_nodes,
                };
                workspace.learning.reset(lists.iter().map(Lists::learning), context);
                let Some(tree) = grow(seedling, workspace, context)? else { return Ok(None) };
                workspace.learning.add_leaves(&tree, training.shard(), margins[0], context);
                workspace.following.reset(lists.iter().map(Lists::others), context);
                workspace.following.add_tree(&tree, &training.tables[fold], margins[0], context)?;
                for (set, margins) in shared.prepared.eval_sets.iter().zip(&mut margins[1..]) {
                    workspace.following.reset(shared.every_row(set.shard()), context);
                    workspace.following.add_tree(&tree, &set.tables[fold], margins, context)?;
                }
                Ok(Some(tree).filter(|tree| tree.nodes[0].value.is_finite()))
            })
        })?;
        Ok(trees.into_iter().collect())
    }

    /// The margins of the rows that are scored.
    fn watched(&self, shared: &Shared) -> Vec<Vec<f64>> {
        let judged = shared.folds[self.learned.fold]
            .judged
            .iter()
            .map(|(rows, _)| by_row(&self.margins[0], rows.iter().copied()));
        judged.chain(self.margins[1..].iter().map(|set| by_row(set, 0..set[0].len()))).collect()
    }

    /// The value of each curve.
    fn score(&self, watched: &[Vec<f64>], shared: &Shared, context: Context) -> Result<Vec<f64>> {
        let (prepared, mut values) = (&shared.prepared, Vec::new());
        let judged = shared.folds[self.learned.fold].judged.iter().map(|(_, truth)| truth);
        for (truth, margins) in judged.chain(prepared.eval_sets.iter().map(|set| &set.truth)).zip(watched) {
            let predictions = link(&prepared.model, margins.clone(), prepared.base.len(), context.backend);
            values.extend(prepared.metrics.values(truth, &predictions, prepared.base.len(), context)?);
        }
        Ok(values)
    }

    /// The curve that decides when to stop: the first metric on the held-out rows, or else on the last set.
    pub fn deciding_curve(&self, shared: &Shared) -> usize {
        let holds_out = shared.folds[self.learned.fold].judged.is_some();
        if holds_out { 0 } else { self.learned.curves.len().saturating_sub(shared.prepared.metrics.names().len()) }
    }

    fn deciding(&self, values: &[f64], shared: &Shared) -> f64 {
        let follows = shared.is_follower(self.learned.fold);
        values
            .get(self.deciding_curve(shared))
            .filter(|_| !follows)
            .map_or(f64::NAN, |&value| shared.prepared.metrics.cost(value))
    }
}
