//! One booster, and its round: derivatives, a tree for each margin, and the metrics.

use std::sync::{Mutex, PoisonError};

use lodgepole_data::{Context, RowBlock, Shard};
use lodgepole_kernels::{Buffer, Derivatives, Draw, partition};
use lodgepole_model::{Curve, Tree};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::grow::{self, RowSets, Seedling, Workspace};
use crate::prepare::{Prepared, Role, RowSet, Truth, apart};
use crate::scoring::{by_row, link};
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

/// Values that are lent to one task at a time, and kept for the next.
#[derive(Default)]
struct Pool<T>(Mutex<Vec<T>>);

impl<T: Default> Pool<T> {
    fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let free = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut value = free().pop().unwrap_or_default();
        let result = work(&mut value);
        free().push(value);
        result
    }
}

/// A block's rows, with those that a tree learns from first.
#[derive(Clone, Default)]
struct Lists {
    rows: Vec<u16>,
    learning: usize,
}

/// A fold's rows.
pub(crate) struct FoldRows {
    blocks: Vec<Lists>,
    /// The rows that are held out, and their truth, unless the fold holds none out.
    pub judged: Option<(Vec<usize>, Truth)>,
}

/// What the boosters of a job share.
pub(crate) struct Shared<'a> {
    pub prepared: Prepared<'a>,
    pub folds: Vec<FoldRows>,
    leaf_batch: Option<usize>,
    /// 0, 1, 2, ...: every row of any block.
    every_row: Vec<u16>,
    derivatives: Pool<Vec<Buffer<Derivatives>>>,
    workspaces: Pool<Workspace>,
}

impl<'a> Shared<'a> {
    pub fn new(prepared: Prepared<'a>, leaf_batch: Option<usize>) -> Self {
        let (RowSet { truth, .. }, shard, folds) = (&prepared.training, prepared.training.shard(), &prepared.folds);
        let fold_rows = |fold| {
            let lists = |block: &RowBlock| {
                let mut rows: Vec<u16> = (0..=u16::MAX).take(block.rows.len()).collect();
                let learns = |row| folds.role(fold, row) == Role::Learn && truth.weight(row) > 0.0;
                let learning = partition(&mut rows, &mut vec![0; block.rows.len()], |row| {
                    learns(block.rows.start + usize::from(row))
                });
                Lists { rows, learning }
            };
            let judged = folds
                .judges(fold)
                .then(|| folds.rows(fold, Role::Judge, shard))
                .map(|rows| (rows.clone(), truth.take(&rows)));
            FoldRows { blocks: shard.blocks().iter().map(lists).collect(), judged }
        };
        let folds = (0..folds.count()).map(fold_rows).collect();
        Self {
            prepared,
            folds,
            leaf_batch,
            every_row: (0..=u16::MAX).collect(),
            derivatives: Pool::default(),
            workspaces: Pool::default(),
        }
    }

    /// Whether a fold learns from every row while others are judged.
    pub fn is_follower(&self, fold: usize) -> bool {
        self.folds[fold].judged.is_none() && self.folds[0].judged.is_some()
    }

    fn every_row(&self, shard: &Shard) -> impl ExactSizeIterator<Item = &[u16]> {
        shard.blocks().iter().map(|block| &self.every_row[..block.rows.len()])
    }

    /// Works on independent trees or boosters. A thread each is fastest, as nothing passes between cores, but takes
    /// memory for each and needs enough of them to go round; the rest take all the threads in turn.
    pub fn each<T: Send, R: Send>(
        &self,
        items: Vec<T>,
        context: Context,
        work: impl Fn(T, Context) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (rows, count) = (self.prepared.training.shard().rows(), items.len());
        let side_by_side = match rows {
            _ if count == 1 => 0,
            ..4096 => count,
            4096..1_000_000 => count - count % context.team.threads(),
            _ => 0,
        };
        let mut items = items.into_iter();
        let mut results = apart(items.by_ref().take(side_by_side), context, &work)?;
        for item in items {
            results.push(work(item, context)?);
        }
        Ok(results)
    }
}

/// A booster in training.
pub(crate) struct Booster {
    pub learned: Learned,
    /// For the training rows and then each evaluation set, each margin's value in each row.
    margins: Vec<Vec<Buffer<f64>>>,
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
        let values = booster.score(&booster.watched(shared), shared, context)?;
        booster.learned.progress.initial = booster.deciding(&values, shared);
        Ok(booster)
    }

    /// The booster that has learned this.
    pub fn replay(learned: Learned, shared: &Shared, context: Context) -> Result<Self> {
        let prepared = &shared.prepared;
        let start = |set: &RowSet| {
            let margin = |(output, &base): (usize, &f64)| {
                let mut margins = Buffer::zeroed(set.shard().rows());
                margins.fill(base);
                margins
                    .iter_mut()
                    .zip(set.offsets.get(output).into_iter().flatten())
                    .for_each(|(margin, offset)| *margin += offset);
                margins
            };
            prepared.base.iter().enumerate().map(margin).collect()
        };
        let sets = || [&prepared.training].into_iter().chain(&prepared.eval_sets);
        let mut booster = Self { learned, margins: sets().map(start).collect(), kept: Vec::new() };
        let mut rows = RowSets::default();
        for (round, trees) in (1..).zip(booster.learned.trees.chunks(prepared.base.len())) {
            for (set, margins) in sets().zip(&mut booster.margins) {
                for (tree, margins) in trees.iter().zip(margins) {
                    rows.reset(shared.every_row(set.shard()));
                    rows.add_tree(tree, &set.tables[booster.learned.fold], margins, context)?;
                }
            }
            if round == booster.learned.progress.best_round {
                booster.kept = booster.watched(shared);
            }
        }
        Ok(booster)
    }

    /// Grows a tree for each margin and records the metrics. Says whether training is still on course.
    pub fn advance(&mut self, shared: &Shared, context: Context) -> Result<bool> {
        let prepared = &shared.prepared;
        let (training, outputs) = (&prepared.training, prepared.base.len());
        let Learned { fold, shape, learning_rate, .. } = self.learned;
        let round = prepared.earlier_rounds + self.learned.trees.len() / outputs;
        let draw = prepared.settings.draw.with(fold as u64).with(shape as u64).with(round as u64);
        let sampled = self.sample(draw.named("subsample"), shared, context);
        let lists = sampled.as_ref().unwrap_or(&shared.folds[fold].blocks);

        let trees = shared.derivatives.lend(|derivatives| {
            derivatives.resize_with(outputs, || Buffer::zeroed(training.shard().rows()));
            prepared.loss.derivatives(&training.truth, &self.margins[0], derivatives, training.shard(), context)?;
            let mut by_output: Vec<(usize, Vec<&mut Buffer<f64>>)> =
                (0..outputs).map(|output| (output, Vec::new())).collect();
            self.margins
                .iter_mut()
                .for_each(|set| by_output.iter_mut().zip(set).for_each(|((_, sets), margins)| sets.push(margins)));
            shared.each(by_output, context, |(output, mut margins), context| {
                shared.workspaces.lend(|workspace| {
                    let seedling = Seedling {
                        table: &training.tables[fold],
                        derivatives: &derivatives[output],
                        rules: &prepared.settings.shapes[shape],
                        constraints: &prepared.constraints,
                        renewal: prepared.loss.renewal(&training.truth, output, margins[0]),
                        learning_rate,
                        draw: draw.with(output as u64),
                        leaf_batch: shared.leaf_batch,
                    };
                    workspace.learning.reset(lists.iter().map(|lists| &lists.rows[..lists.learning]));
                    let Some(tree) = grow::grow(seedling, workspace, context)? else { return Ok(None) };
                    workspace.learning.add_leaves(&tree, training.shard(), margins[0], context);
                    workspace.following.reset(lists.iter().map(|lists| &lists.rows[lists.learning..]));
                    workspace.following.add_tree(&tree, &training.tables[fold], margins[0], context)?;
                    for (set, margins) in prepared.eval_sets.iter().zip(&mut margins[1..]) {
                        workspace.following.reset(shared.every_row(set.shard()));
                        workspace.following.add_tree(&tree, &set.tables[fold], margins, context)?;
                    }
                    Ok(Some(tree).filter(|tree| tree.nodes[0].value.is_finite()))
                })
            })
        })?;
        let Some(trees) = trees.into_iter().collect::<Option<Vec<_>>>() else { return Ok(false) };
        self.learned.trees.extend(trees);

        let watched = self.watched(shared);
        let values = self.score(&watched, shared, context)?;
        self.learned.curves.iter_mut().zip(&values).for_each(|(curve, &value)| curve.values.push(value));
        let cost = self.deciding(&values, shared);
        if self.learned.progress.record(cost, &prepared.settings.stopping) {
            self.kept = watched;
        }
        Ok(!(prepared.settings.restarts
            && prepared.metrics.stops_on_loss()
            && self.learned.progress.has_diverged(cost)))
    }

    /// This round's rows, if they are a sample of the fold's.
    fn sample(&self, draw: Draw, shared: &Shared, context: Context) -> Option<Vec<Lists>> {
        let share = Some(shared.prepared.settings.subsample).filter(|&share| share < 1.0)?;
        let below = (share * f64::from(u32::MAX)) as u32;
        let blocks = shared.prepared.training.shard().blocks().iter().zip(&shared.folds[self.learned.fold].blocks);
        Some(context.team.map(blocks, |(block, lists)| {
            let (mut rows, first) = (lists.rows.clone(), block.first_global as u32);
            let is_drawn = |row: u16| draw.row_bits(first.wrapping_add(row.into())) < below;
            let learning = partition(&mut rows[..lists.learning], &mut vec![0; lists.learning], is_drawn);
            Lists { rows, learning }
        }))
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
