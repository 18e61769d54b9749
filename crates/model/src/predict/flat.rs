//! The trees as one array of small nodes, walked a row at a time.
//!
//! The rule for missing values is moved out of the nodes and into the row, which has two slots for each
//! [`Reading`]. In the first, a missing value is -∞, which is at most any threshold and so goes left. In the
//! second it is NaN, which is not, and goes right.

use std::ops::Range;

use foldhash::HashSet;
use lodgepole_kernels::predict::{CodeSet, Codes};

use crate::{Condition, Model, Split, Tree};

/// How many walks advance together, so that each one's wait for memory overlaps the others'.
pub(super) const WALKS: usize = 8;

/// Marks the slot of a node that tests a set.
const SET: u32 = 1 << 31;

/// A feature that some split tests, under one idea of what is missing.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Reading {
    pub feature: usize,
    pub zero_is_missing: bool,
}

impl Reading {
    fn of(split: &Split) -> Self {
        Self { feature: split.feature.index(), zero_is_missing: split.missing.takes_zero() }
    }

    /// The cell, or NaN if it counts as missing.
    pub fn clean(self, cell: f64) -> f64 {
        if self.zero_is_missing && cell == 0.0 { f64::NAN } else { cell }
    }
}

/// What a slot holds, given its reading's clean cell.
#[inline(always)]
pub(super) fn slot_value(slot: usize, cell: f64) -> f64 {
    if slot.is_multiple_of(2) && cell.is_nan() { f64::NEG_INFINITY } else { cell }
}

/// A node in 16 bytes. A leaf has a NaN threshold and is its own right child, so a finished walk stays put.
#[derive(Clone, Copy)]
pub(super) struct FlatNode {
    /// For a set, its position in [`Flat::sets`], as bits.
    pub threshold: f64,
    slot: u32,
    left: u32,
}

impl FlatNode {
    pub fn slot(self) -> usize {
        (self.slot & !SET) as usize
    }

    pub fn set(self) -> Option<usize> {
        (self.slot & SET != 0).then_some(self.threshold.to_bits() as usize)
    }
}

/// All of a model's trees.
#[derive(Default)]
pub(super) struct Flat {
    /// Ascending.
    pub readings: Vec<Reading>,
    /// For each feature, how many readings come before its own; then how many there are.
    readings_before: Vec<u32>,
    /// Each tree's nodes in their own order, one tree after another.
    pub nodes: Vec<FlatNode>,
    /// Each node's value.
    pub values: Vec<f64>,
    /// The codes that go left.
    pub sets: Vec<CodeSet>,
    /// For each booster, each tree's first node.
    pub roots: Vec<Vec<u32>>,
}

impl Flat {
    /// Flattens a valid model.
    pub fn new(model: &Model) -> Self {
        let mut readings = Vec::from_iter(model.splits().map(Reading::of).collect::<HashSet<_>>());
        readings.sort_unstable();
        let mut readings_before = vec![0; model.features() + 1];
        readings.iter().for_each(|reading| readings_before[reading.feature + 1] += 1);
        (1..readings_before.len()).for_each(|at| readings_before[at] += readings_before[at - 1]);
        let mut flat = Self { readings, readings_before, ..Self::default() };
        for booster in &model.boosters {
            let roots = booster.trees.iter().map(|tree| flat.push_tree(tree)).collect();
            flat.roots.push(roots);
        }
        flat
    }

    /// The positions of a feature's readings: none, one or two.
    #[inline(always)]
    pub fn readings_of(&self, feature: usize) -> Range<usize> {
        self.readings_before[feature] as usize..self.readings_before[feature + 1] as usize
    }

    fn push_tree(&mut self, tree: &Tree) -> u32 {
        let root = self.nodes.len() as u32;
        for (at, node) in (root..).zip(&tree.nodes) {
            let leaf = FlatNode { threshold: f64::NAN, slot: 0, left: at.wrapping_sub(1) };
            let flat = node.split.as_ref().map_or(leaf, |split| self.flatten(split, root));
            self.nodes.push(flat);
            self.values.push(node.value);
        }
        root
    }

    fn flatten(&mut self, split: &Split, root: u32) -> FlatNode {
        let (missing_left, first) = (split.goes_left(f64::NAN), self.readings_of(split.feature.index()).start);
        let reading = first as u32 + u32::from(self.readings[first] != Reading::of(split));
        let (slot, left) = (2 * reading + u32::from(!missing_left), root + split.left);
        match &split.condition {
            Condition::AtMost(threshold) => FlatNode { threshold: *threshold, slot, left },
            Condition::OneOf(levels) => {
                let members = missing_left.then_some(f64::NAN).into_iter().chain(levels.iter().map(|&at| at.into()));
                self.sets.push(CodeSet::new(members.map(Codes::of).collect()));
                FlatNode { threshold: f64::from_bits(self.sets.len() as u64 - 1), slot: slot | SET, left }
            }
        }
    }

    /// Takes each walk from its node to a leaf. `value(walk, slot)` is its row's value, and slot 0 must exist.
    #[inline(always)]
    pub fn walk(&self, mut walks: [u32; WALKS], value: impl Fn(usize, usize) -> f64) -> [u32; WALKS] {
        loop {
            let mut moved = 0;
            for (walk, at) in walks.iter_mut().enumerate() {
                let node = self.nodes[*at as usize];
                let value = value(walk, node.slot());
                let goes_left = match node.set() {
                    Some(set) => self.sets[set].contains(Codes::of(value)),
                    None => value <= node.threshold,
                };
                let next = node.left.wrapping_add(u32::from(!goes_left));
                moved |= next ^ std::mem::replace(at, next);
            }
            if moved == 0 {
                return walks;
            }
        }
    }
}
