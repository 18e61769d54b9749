//! The order in which leaves are split.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use lodgepole_kernels::Histogram;

use super::{Choice, Family, Grower, Question};
use crate::error::Result;

/// The most planes that two siblings' histograms have.
const FAMILY_PLANES: usize = 6;
/// A leaf with this many rows on each participant takes longer to split than an exchange does.
const LARGE_LEAF_ROWS: usize = 4096;

impl Grower<'_> {
    /// Grows best first, and returns the inner nodes in the order of their splits.
    pub(super) fn best_first(&mut self) -> Result<Vec<usize>> {
        self.search_each(vec![Family::of(0)])?;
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
            // In a group, the leaves below an expansion that is not yet kept are candidates too. Otherwise every leaf
            // that overtakes the frontier would cost a step of its own.
            let (size, mut ahead, mut batch) = (self.batch_size(splits_left), frontier.clone(), Vec::new());
            for _ in 0..splits_left {
                let Some((_, _, leaf)) = ahead.pop().filter(|_| batch.len() < size) else { break };
                match self.nodes[leaf].children() {
                    None => batch.push(leaf),
                    Some(_) if self.context.grid.is_solo() => {}
                    Some(children) => {
                        ahead.extend(children.into_iter().filter_map(|child| entry(self, child, usize::MAX)))
                    }
                }
            }
            self.expand(&batch)?;
            if splits_left > 1 {
                let families = self.families(&batch);
                self.make_room(&families);
                self.search_each(families)?;
            }
        }
        Ok(kept)
    }

    /// A larger batch takes fewer steps, but wastes its work on any leaf that better ones overtake. In a group each
    /// step waits for the network, so unless leaves are large, fewer steps are worth more waste.
    fn batch_size(&self, splits_left: usize) -> usize {
        let (rules, grid) = (self.seedling.rules, self.context.grid);
        let depth_binds = rules.max_depth < 32 && 1 << rules.max_depth <= rules.max_leaves;
        let leaf_rows = self.nodes[0].sum.rows as usize / rules.max_leaves / grid.across_rows.size();
        let parts = match grid.is_solo() || leaf_rows >= LARGE_LEAF_ROWS {
            _ if depth_binds => 1,
            true if grid.is_solo() && self.context.team.threads() <= 2 => 16,
            true => 8,
            false => 3,
        };
        // Without a floor, a tree's last few splits would take a step each.
        let least = if parts == 3 { rules.max_leaves / 5 } else { 1 };
        let size = self.seedling.leaf_batch.unwrap_or(splits_left.div_ceil(parts).max(least));
        size.min(self.seedling.cached_nodes / FAMILY_PLANES).max(1)
    }

    /// Drops the histograms of the least promising leaves until those of these families fit in the cache. If such a
    /// leaf is split after all, both of its children are built from their rows.
    fn make_room(&mut self, families: &[Family]) {
        let mut room = self.seedling.cached_nodes.saturating_sub(FAMILY_PLANES * families.len());
        if room < 3 * self.nodes.len() {
            let mut cached: Vec<usize> =
                (0..self.nodes.len()).filter(|&at| !self.nodes[at].histograms.is_empty()).collect();
            cached.sort_by_key(|&at| Reverse(self.nodes[at].best.as_ref().map(|(split, _)| split.gain.to_bits())));
            for node in cached {
                match room.checked_sub(self.nodes[node].histograms[0].planes()) {
                    Some(left) => room = left,
                    None => self.release(node),
                }
            }
        }
    }

    /// Builds these families' histograms and finds each member's best split.
    fn search_each(&mut self, families: Vec<Family>) -> Result<()> {
        let members = families.iter().flat_map(Family::members);
        let (searched, finished): (Vec<_>, Vec<_>) = members.partition(|&node| self.can_split(node));
        let ask = |node: usize| self.question(vec![node], self.nodes[node].draw, &self.nodes[node].reach);
        let questions: Vec<_> = searched.into_iter().map(ask).collect();
        let asked = |node| questions.iter().position(|question| question.nodes == [node]);
        let answers = self.build(families, 0..self.seedling.table.panels().len(), |this, panel, node, histogram| {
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

    /// Builds these families' histograms of some panels, and finds the best split there for a whole level.
    fn search_level(
        &mut self,
        question: &Question,
        families: Vec<Family>,
        panels: Range<usize>,
    ) -> Result<Option<Choice>> {
        self.build(families, panels.clone(), |_, _, _, _| None::<()>)?;
        let choices = self.context.team.map(panels, |panel| {
            let histograms: Vec<&Histogram> =
                question.nodes.iter().map(|&node| &self.nodes[node].histograms[panel]).collect();
            self.search(question, panel, &histograms)
        });
        Ok(choices.into_iter().fold(None, Choice::better))
    }

    /// Searches a level whose histograms do not fit in the cache, a few panels at a time, and keeps none of them.
    fn search_level_piecemeal(&mut self, question: &Question, unused: Vec<Family>) -> Result<Option<Choice>> {
        unused.into_iter().for_each(|family| self.spares.give(family.inherited));
        (0..self.nodes.len()).for_each(|node| self.release(node));
        let (panels, step, mut best) = (self.seedling.table.panels().len(), self.context.team.threads(), None);
        for first in (0..panels).step_by(step) {
            self.spares.clear();
            let families = question.nodes.iter().copied().map(Family::of).collect();
            best = Choice::better(best, self.search_level(question, families, first..panels.min(first + step))?);
            question.nodes.iter().for_each(|&node| self.nodes[node].histograms.clear());
        }
        Ok(best)
    }

    /// Grows level by level, asking one question of all the leaves, and returns the inner nodes in order. A leaf
    /// that the question does not suit stays whole, and is asked the next.
    pub(super) fn symmetric(&mut self) -> Result<Vec<usize>> {
        let rules = self.seedling.rules;
        let (mut families, mut leaves, mut kept) = (vec![Family::of(0)], vec![0], Vec::new());
        let (mut reach, mut draw) = (self.nodes[0].reach.clone(), self.seedling.draw);
        let levels = rules.max_depth.min(rules.max_leaves.next_power_of_two().ilog2() as usize);
        let mut overflows = false;
        for _ in 0..levels {
            leaves.retain(|&node| self.can_split(node));
            draw = draw.with(0);
            let question = self.question(leaves.clone(), draw, &reach);
            overflows |= leaves.len() > self.seedling.cached_nodes && self.context.grid.across_rows.is_solo();
            let choice = match std::mem::take(&mut families) {
                families if overflows => self.search_level_piecemeal(&question, families)?,
                families => self.search_level(&question, families, 0..self.seedling.table.panels().len())?,
            };
            self.adopt(&[question], vec![choice])?;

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
