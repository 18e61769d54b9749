//! Which rows are in which node.

use std::ops::Range;

use lodgepole_data::{Binned, Context, RowBlock, Shard};
use lodgepole_group::GroupError;
use lodgepole_kernels::{partition, warm};
use lodgepole_model::{Split, Tree};

use super::bits::{Bits, directions};

/// With fewer rows than this, handing blocks to other threads costs more than it saves.
const LEAST_SHARED_ROWS: usize = 2048;

/// It stops counting as soon as it can, since the lengths are in other threads' caches.
fn is_worth_sharing(mut lengths: impl Iterator<Item = usize>) -> bool {
    lengths.try_fold(LEAST_SHARED_ROWS, usize::checked_sub).is_none()
}

/// One block's rows, arranged so that each node's are contiguous, and ascend while it is a leaf.
#[derive(Default)]
struct BlockRows {
    rows: Vec<u16>,
    nodes: Vec<Range<usize>>,
}

impl BlockRows {
    fn of(&self, node: usize) -> &[u16] {
        &self.rows[self.nodes[node].clone()]
    }

    /// Room to divide any of these nodes. Kept with each block, it would take memory and be cold when needed.
    fn scratch(&self, splits: &[(usize, &Split)]) -> Vec<u16> {
        vec![0; splits.iter().map(|&(node, _)| self.nodes[node].len()).max().unwrap_or(0)]
    }

    /// Divides a node's rows by a function that moves the left child's to the front and counts them.
    fn divide(&mut self, node: usize, split: &Split, arrange: impl FnOnce(&mut [u16]) -> usize) {
        let (range, left) = (self.nodes[node].clone(), split.left as usize);
        let middle = range.start + arrange(&mut self.rows[range.clone()]);
        self.nodes.resize(self.nodes.len().max(left + 2), 0..0);
        (self.nodes[left], self.nodes[left + 1]) = (range.start..middle, middle..range.end);
    }
}

/// Some of a participant's rows, by node. Each block is divided by itself, so threads never merge their lists.
#[derive(Default)]
pub(crate) struct RowSets {
    blocks: Vec<BlockRows>,
}

impl RowSets {
    /// Puts each block's listed rows, which ascend, in node 0.
    pub fn reset<'a>(&mut self, lists: impl ExactSizeIterator<Item = &'a [u16]>, context: Context) {
        self.blocks.resize_with(lists.len(), BlockRows::default);
        let pairs = Vec::from_iter(self.blocks.iter_mut().zip(lists));
        let reset = |(block, list): (&mut BlockRows, &[u16])| {
            list.clone_into(&mut block.rows);
            block.nodes.clear();
            block.nodes.push(0..list.len());
        };
        if is_worth_sharing(pairs.iter().map(|(_, list)| list.len())) {
            context.team.map(pairs, reset);
        } else {
            pairs.into_iter().for_each(reset);
        }
    }

    /// A node's rows in one block.
    pub fn of(&self, block: usize, node: usize) -> &[u16] {
        self.blocks[block].of(node)
    }

    /// The number of rows that this participant has in a node.
    pub fn count(&self, node: usize) -> usize {
        self.blocks.iter().map(|block| block.nodes[node].len()).sum()
    }

    /// Renumbers the nodes: the new node `n` is the old `old[n]`.
    pub fn renumber(&mut self, old: &[usize]) {
        for block in &mut self.blocks {
            block.nodes = old.iter().map(|&node| block.nodes[node].clone()).collect();
        }
    }

    /// Divides each of these leaves between the children that its split names.
    pub fn split(&mut self, splits: &[(usize, &Split)], table: &Binned, context: Context) -> Result<(), GroupError> {
        let is_told = |split: &Split| table.must_tell(split.feature, context);
        let held: Vec<_> =
            splits.iter().filter_map(|&(node, split)| Some((node, split, table.router(split)?))).collect();
        let lengths = self.blocks.iter().flat_map(|block| splits.iter().map(|(node, _)| block.nodes[*node].len()));
        let is_large = is_worth_sharing(lengths);
        let told = self.each_block(table.shard(), is_large, context, |rows, _, block| {
            let (mut told, mut scratch) = (Vec::new(), rows.scratch(splits));
            for (node, split, router) in &held {
                let before = (is_told(split) && table.searches(split.feature)).then(|| rows.of(*node).to_vec());
                rows.divide(*node, split, |rows| router.partition(block, rows, &mut scratch, context.backend));
                told.extend(before.map(|before| directions(&before, rows.of(split.left as usize))));
            }
            told
        });
        if !splits.iter().any(|(_, split)| is_told(split)) {
            return Ok(());
        }

        // The participant that searches a split's column tells the others where each row went, in a bit.
        let tellers = held.iter().filter(|(_, split, _)| is_told(split) && table.searches(split.feature));
        let joined =
            |(at, (node, ..)): (usize, &(usize, _, _))| (*node, Bits::join(told.iter().map(|block| &block[at])));
        let heard = context.grid.across_columns.gather(tellers.enumerate().map(joined).collect::<Vec<_>>())?.concat();
        let mut unknown = Vec::new();
        for &(node, split) in splits.iter().filter(|(node, _)| held.iter().all(|(ours, ..)| ours != node)) {
            let bits = heard.iter().find(|(at, bits)| *at == node && bits.len() == self.count(node));
            let (_, bits) = bits.ok_or_else(|| GroupError::OutOfStep("nobody said how a node's rows divide".into()))?;
            let firsts =
                self.blocks.iter().scan(0, |next, block| Some(std::mem::replace(next, *next + block.of(node).len())));
            unknown.push((node, split, bits, firsts.collect::<Vec<_>>()));
        }
        self.each_block(table.shard(), is_large, context, |rows, at, _| {
            let mut scratch = rows.scratch(splits);
            for (node, split, bits, firsts) in &unknown {
                let mut places = firsts[at]..;
                rows.divide(*node, split, |rows| {
                    partition(rows, &mut scratch, context.backend, |_| places.next().is_some_and(|at| bits.get(at)))
                });
            }
        });
        Ok(())
    }

    /// Works on each block, with the other threads if there are enough rows to divide.
    fn each_block<R: Send>(
        &mut self,
        shard: &Shard,
        is_large: bool,
        context: Context,
        work: impl Fn(&mut BlockRows, usize, &RowBlock) -> R + Sync,
    ) -> Vec<R> {
        let blocks = self.blocks.iter_mut().zip(shard.blocks()).enumerate();
        let work = |(at, (rows, block)): (usize, (&mut BlockRows, &RowBlock))| work(rows, at, block);
        if is_large { context.team.map(blocks, work) } else { blocks.map(work).collect() }
    }

    /// Sends the rows of node 0 down a finished tree, a level at a time, and adds its leaves to their margins.
    pub fn add_tree(
        &mut self,
        tree: &Tree,
        table: &Binned,
        margins: &mut [f64],
        context: Context,
    ) -> Result<(), GroupError> {
        // The holders of the other columns have the same rows, so they leave together.
        if self.count(0) == 0 {
            return Ok(());
        }
        let inner = |node: usize| Some((node, tree.nodes[node].split.as_ref()?));
        let mut level: Vec<_> = inner(0).into_iter().collect();
        while !level.is_empty() {
            self.split(&level, table, context)?;
            level = level
                .iter()
                .flat_map(|(_, split)| [0, 1].map(|side| split.left as usize + side))
                .filter_map(inner)
                .collect();
        }
        self.add_leaves(tree, table.shard(), margins, context);
        Ok(())
    }

    /// Adds each leaf's value to its rows' margins.
    pub fn add_leaves(&self, tree: &Tree, shard: &Shard, margins: &mut [f64], context: Context) {
        context.team.map(shard.split(margins).enumerate(), |(block, (_, margins))| {
            warm(margins);
            for (at, leaf) in tree.nodes.iter().enumerate().filter(|(_, node)| node.split.is_none()) {
                let value = leaf.value;
                self.of(block, at).iter().for_each(|&row| margins[usize::from(row)] += value);
            }
        });
    }
}
