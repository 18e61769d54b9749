//! Which rows are in which node.

use std::ops::Range;

use lodgepole_data::{Binned, Context, RowBlock, Shard};
use lodgepole_group::GroupError;
use lodgepole_kernels::partition;
use lodgepole_model::{Split, Tree};

/// With fewer rows than this, handing blocks to other threads costs more than it saves.
const LEAST_SHARED_ROWS: usize = 2048;

/// One block's rows, arranged so that each node's are contiguous, and ascend while it is a leaf.
#[derive(Default)]
struct BlockRows {
    rows: Vec<u16>,
    scratch: Vec<u16>,
    nodes: Vec<Range<usize>>,
}

impl BlockRows {
    /// Divides a node's rows by a function that moves the left child's to the front and counts them.
    fn divide(&mut self, node: usize, split: &Split, arrange: impl FnOnce(&mut [u16], &mut [u16]) -> usize) {
        let (range, left) = (self.nodes[node].clone(), split.left as usize);
        let middle = range.start + arrange(&mut self.rows[range.clone()], &mut self.scratch);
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
    pub fn reset<'a>(&mut self, lists: impl ExactSizeIterator<Item = &'a [u16]>) {
        self.blocks.resize_with(lists.len(), BlockRows::default);
        for (block, list) in self.blocks.iter_mut().zip(lists) {
            list.clone_into(&mut block.rows);
            block.scratch.resize(block.scratch.len().max(list.len()), 0);
            block.nodes.clear();
            block.nodes.push(0..list.len());
        }
    }

    /// A node's rows in one block.
    pub fn of(&self, block: usize, node: usize) -> &[u16] {
        let block = &self.blocks[block];
        &block.rows[block.nodes[node].clone()]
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
        let held: Vec<_> =
            splits.iter().filter_map(|&(node, split)| Some((node, split, table.router(split)?))).collect();
        let divide = |(rows, block): (&mut BlockRows, &RowBlock)| {
            for (node, split, router) in &held {
                rows.divide(*node, split, |rows, scratch| router.partition(block, rows, scratch, context.backend));
            }
        };
        let work: usize = held.iter().map(|(node, ..)| self.count(*node)).sum();
        let blocks = self.blocks.iter_mut().zip(table.shard().blocks());
        if work < LEAST_SHARED_ROWS {
            blocks.for_each(divide);
        } else {
            context.team.map(blocks, divide);
        }
        if context.grid.across_columns.is_solo() {
            return Ok(());
        }

        // The holder of a split's column tells the others where each row went.
        let told: Vec<_> = held.iter().map(|(node, split, _)| (*node, self.directions(split))).collect();
        for (node, bits) in context.grid.across_columns.gather(told)?.into_iter().flatten() {
            if let Some((_, split)) = splits.iter().find(|(at, split)| *at == node && table.router(split).is_none()) {
                let mut bits = bits.into_iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 == 1));
                for block in &mut self.blocks {
                    block.divide(node, split, |rows, scratch| partition(rows, scratch, |_| bits.next() == Some(true)));
                }
            }
        }
        Ok(())
    }

    /// A bit for each row of a node that was just split, in the rows' order: whether it went left.
    fn directions(&self, split: &Split) -> Vec<u8> {
        let mut went_left = Vec::new();
        for block in 0..self.blocks.len() {
            let [mut left, mut right] = [0, 1].map(|side| self.of(block, split.left as usize + side));
            while !left.is_empty() || !right.is_empty() {
                let is_left = right.first().is_none_or(|other| left.first().is_some_and(|row| row < other));
                if is_left { &mut left } else { &mut right }.split_off_first();
                went_left.push(is_left);
            }
        }
        went_left.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, &bit| byte << 1 | u8::from(bit))).collect()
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
            for (at, leaf) in tree.nodes.iter().enumerate().filter(|(_, node)| node.split.is_none()) {
                let value = leaf.value;
                self.of(block, at).iter().for_each(|&row| margins[usize::from(row)] += value);
            }
        });
    }
}
