//! The order in which leaves are split.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use lodgepole_kernels::Histogram;

use super::{Choice, Family, Grower};
use crate::error::Result;

impl Grower<'_> {
    /// Grows best first, and returns the inner nodes in the order of their splits.
    pub(super) fn best_first(&mut self) -> Result<Vec<usize>> {
        self.search_each(vec![Family::root()])?;
        // The leaves that can be split, by gain and then by age. A positive float's bits sort as it does.
        let mut frontier = BinaryHeap::new();
        let entry = |this: &Self, node: usize, age: usize| {
            Some((this.nodes[node].best.as_ref()?.0.gain.to_bits(), Reverse(age), node))
        };
        frontier.extend(entry(self, 0, 0));
        let mut kept = Vec::new();
        while let splits_left @ 1.. = self.seedling.rules.max_leaves - 1 - kept.len()
            && let Some(&(_, _, node)) = frontier.peek()
        {
            if let Some(children) = self.nodes[node].children() {
                frontier.pop();
                kept.push(node);
                frontier
                    .extend([0, 1].into_iter().filter_map(|side| entry(self, children[side], 2 * kept.len() + side)));
                continue;
            }
            if frontier.len() > splits_left {
                // A leaf with more ahead of it than there are splits left will never be split, and needs no histograms.
                let mut leaves = frontier.into_vec();
                leaves.select_nth_unstable_by_key(splits_left, |&leaf| Reverse(leaf));
                leaves.drain(splits_left..).for_each(|(_, _, leaf)| self.release(leaf));
                frontier = leaves.into();
            }
            let mut waiting: Vec<_> = frontier.iter().filter(|leaf| self.nodes[leaf.2].children().is_none()).collect();
            let size = self.batch_size(splits_left).min(waiting.len());
            waiting.select_nth_unstable_by_key(size - 1, |&&leaf| Reverse(leaf));
            let batch: Vec<usize> = waiting[..size].iter().map(|leaf| leaf.2).collect();
            self.expand(&batch)?;
            if splits_left > 1 {
                let families = self.families(&batch);
                self.search_each(families)?;
            }
        }
        Ok(kept)
    }

    /// A larger batch takes fewer steps, but wastes its work on any leaf that better ones overtake.
    fn batch_size(&self, splits_left: usize) -> usize {
        let rules = self.seedling.rules;
        let depth_binds = rules.max_depth < 32 && 1 << rules.max_depth <= rules.max_leaves;
        self.seedling.leaf_batch.unwrap_or(if depth_binds { splits_left } else { splits_left.div_ceil(8) }).max(1)
    }

    /// Builds these families' histograms and finds each member's best split.
    fn search_each(&mut self, families: Vec<Family>) -> Result<()> {
        let members = families.iter().flat_map(Family::members);
        let (searched, finished): (Vec<_>, Vec<_>) = members.partition(|&node| self.can_split(node));
        let ask = |node: usize| self.question(vec![node], self.nodes[node].draw, &self.nodes[node].reach);
        let questions: Vec<_> = searched.into_iter().map(ask).collect();
        let asked = |node| questions.iter().position(|question| question.nodes == [node]);
        let answers = self.build(families, |this, panel, node, histogram| {
            let at = asked(node)?;
            Some((at, this.search(&questions[at], panel, &[histogram])?))
        })?;
        let mut choices = vec![None; questions.len()];
        for (at, choice) in answers {
            choices[at] = Choice::better(choices[at].take(), Some(choice));
        }
        self.adopt(&questions, choices)?;
        let barren = questions.iter().map(|question| question.nodes[0]).filter(|&node| self.nodes[node].best.is_none());
        barren.chain(finished).collect::<Vec<_>>().into_iter().for_each(|node| self.release(node));
        Ok(())
    }

    /// Grows level by level, asking one question of all the leaves, and returns the inner nodes in order. A leaf
    /// that the question does not suit stays whole, and is asked the next.
    pub(super) fn symmetric(&mut self) -> Result<Vec<usize>> {
        let rules = self.seedling.rules;
        let (mut families, mut leaves, mut kept) = (vec![Family::root()], vec![0], Vec::new());
        let (mut reach, mut draw) = (self.nodes[0].reach.clone(), self.seedling.draw);
        let levels = rules.max_depth.min(rules.max_leaves.next_power_of_two().ilog2() as usize);
        for _ in 0..levels {
            self.build(std::mem::take(&mut families), |_, _, _, _| None::<()>)?;
            leaves.retain(|&node| self.can_split(node));
            draw = draw.with(0);
            let question = self.question(leaves.clone(), draw, &reach);
            let choices = self.context.team.map(0..self.seedling.table.panels().len(), |panel| {
                let histograms: Vec<&Histogram> =
                    leaves.iter().map(|&node| &self.nodes[node].histograms[panel]).collect();
                self.search(&question, panel, &histograms)
            });
            self.adopt(&[question], vec![choices.into_iter().fold(None, Choice::better)])?;

            let split = |node: &usize| self.nodes[*node].best.as_ref().map(|(split, _)| split);
            let mut batch: Vec<usize> = leaves.iter().copied().filter(|node| split(node).is_some()).collect();
            batch.sort_by_key(|node| Reverse(split(node).map(|split| split.gain.to_bits())));
            batch.truncate(rules.max_leaves - 1 - kept.len());
            let Some(first) = batch.first().and_then(split) else { break };
            reach = self.seedling.constraints.after(&reach, first.feature);
            self.expand(&batch)?;
            leaves.retain(|&node| self.nodes[node].children().is_none());
            leaves.extend(batch.iter().filter_map(|&node| self.nodes[node].children()).flatten());
            families = self.families(&batch);
            kept.extend(batch);
        }
        families.into_iter().for_each(|family| self.spares.give(family.inherited));
        Ok(kept)
    }
}
