//! What the boosters of a job share: each fold's rows, working memory, and the threads.

use std::sync::{Mutex, PoisonError};

use lodgepole_data::{Context, RowBlock, Shard};
use lodgepole_kernels::{Buffer, Derivatives, Draw, partition};

use crate::error::Result;
use crate::grow::Workspace;
use crate::prepare::{Prepared, Role, Truth, apart};

/// Values that are lent to one task at a time, and kept for the next.
#[derive(Default)]
pub(crate) struct Pool<T>(Mutex<Vec<T>>);

impl<T: Default> Pool<T> {
    pub fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let free = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut value = free().pop().unwrap_or_default();
        let result = work(&mut value);
        free().push(value);
        result
    }
}

/// A block's rows, with those that a tree learns from first.
pub(crate) struct Lists {
    rows: Vec<u16>,
    learning: usize,
}

impl Lists {
    pub fn learning(&self) -> &[u16] {
        &self.rows[..self.learning]
    }

    pub fn others(&self) -> &[u16] {
        &self.rows[self.learning..]
    }
}

/// A fold's rows.
pub(crate) struct FoldRows {
    pub blocks: Vec<Lists>,
    /// The rows that are held out, and their truth, unless the fold holds none out.
    pub judged: Option<(Vec<usize>, Truth)>,
}

impl FoldRows {
    fn new(fold: usize, prepared: &Prepared, context: Context) -> Self {
        let (truth, shard, folds) = (&prepared.training.truth, prepared.training.shard(), &prepared.folds);
        let lists = |block: &RowBlock| {
            let mut rows: Vec<u16> = (0..=u16::MAX).take(block.rows.len()).collect();
            let learns = |row: u16| {
                let row = block.rows.start + usize::from(row);
                folds.role(fold, row) == Role::Learn && truth.weight(row) > 0.0
            };
            Lists { learning: partition(&mut rows, &mut vec![0; block.rows.len()], context.backend, learns), rows }
        };
        let judged = folds.judges(fold).then(|| {
            let rows = folds.rows(fold, Role::Judge, shard);
            let truth = truth.take(&rows);
            (rows, truth)
        });
        Self { blocks: context.team.map(shard.blocks(), lists), judged }
    }

    /// The lists in which each row that learns stays with the chance `share`.
    pub fn sample(&self, share: f64, draw: Draw, shard: &Shard, context: Context) -> Vec<Lists> {
        let below = (share * f64::from(u32::MAX)) as u32;
        context.team.map(shard.blocks().iter().zip(&self.blocks), |(block, lists)| {
            let (mut rows, first) = (lists.rows.clone(), block.first_global as u32);
            let is_drawn = |row: u16| draw.row_bits(first.wrapping_add(row.into())) < below;
            let learning =
                partition(&mut rows[..lists.learning], &mut vec![0; lists.learning], context.backend, is_drawn);
            // The others are now two ascending runs, which this merges. Routers and directions need the rows in order.
            rows[learning..].sort();
            Lists { learning, rows }
        })
    }
}

/// What the boosters of a job share.
pub(crate) struct Shared<'a> {
    pub prepared: Prepared<'a>,
    pub folds: Vec<FoldRows>,
    pub leaf_batch: Option<usize>,
    /// 0, 1, 2, ...: every row of any block.
    every_row: Vec<u16>,
    pub derivatives: Pool<Vec<Buffer<Derivatives>>>,
    pub workspaces: Pool<Workspace>,
}

impl<'a> Shared<'a> {
    pub fn new(prepared: Prepared<'a>, leaf_batch: Option<usize>, context: Context) -> Self {
        let folds = (0..prepared.folds.count()).map(|fold| FoldRows::new(fold, &prepared, context)).collect();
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

    pub fn every_row(&self, shard: &Shard) -> impl ExactSizeIterator<Item = &[u16]> {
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
            _ if count == 1 || !self.prepared.budget.side_by_side => 0,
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
