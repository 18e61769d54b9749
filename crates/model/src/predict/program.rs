//! The trees as sequences of tests on a tile of rows.
//!
//! A row's state is the node that it has reached. At a split, one child inherits its parent's state and the rows
//! of the other move to a new one, so 256 states serve 255 splits. A larger tree runs its first 255 splits in
//! this way, and its rows walk on from there.
//!
//! A tip is a threshold between two leaves. Nothing comes after it, so its rows need not move: those that go right are
//! only marked, and a row's end is found from its state and its mark.

use std::ops::Range;

use lodgepole_kernels::predict::{Move, STATES, StateValues, Test, Thresholds};

use super::flat::{Flat, FlatNode};
use crate::{Backend, Condition, Model, Tree};

/// What is computed from a reading's cells, once for each tile.
#[derive(Default)]
pub(super) struct Encoding {
    pub thresholds: Option<Thresholds>,
    /// Where its tables are among a tile's masks. Splits that send missing values left and right each have a table
    /// of high parts, if there are any.
    pub low_table: usize,
    pub high_tables: [Option<usize>; 2],
    /// The position of its codes, if a set tests it.
    pub codes: Option<usize>,
}

pub(super) enum Step {
    /// These of [`Program::moves`], which take rows to right children.
    Thresholds(Range<usize>),
    /// One of [`Flat::sets`], which takes its members from one state to the left child's.
    Set { set: usize, codes: usize, states: [u8; 2] },
}

pub(super) struct TreeProgram {
    /// Its part of [`Program::steps`].
    pub steps: Range<usize>,
    /// How many states those make.
    pub states: usize,
    /// Its parts of [`Program::tips`] and [`Program::ends`].
    pub tips: Range<usize>,
    pub ends: Range<usize>,
    /// Each end's value, if all are leaves.
    pub values: Option<StateValues>,
}

#[derive(Default)]
pub(super) struct Program {
    /// One for each of [`Flat::readings`].
    pub encodings: Vec<Encoding>,
    /// How many masks a tile has, and how many readings have codes.
    pub masks: usize,
    pub coded: usize,
    pub moves: Vec<Move>,
    pub steps: Vec<Step>,
    /// Each with the state whose rows it tests.
    pub tips: Vec<(u8, Test)>,
    /// The flat node at which each state ends and, from the next power of two on, at which its marked rows do.
    pub ends: Vec<u32>,
    /// For each booster, its trees.
    pub trees: Vec<Vec<TreeProgram>>,
    pub has_large_trees: bool,
}

impl Program {
    pub fn new(model: &Model, flat: &Flat, backend: Backend) -> Self {
        let mut thresholds = vec![Vec::new(); flat.readings.len()];
        let mut sides = vec![[false; 2]; flat.readings.len()];
        for node in flat.nodes.iter().filter(|node| node.set().is_none() && !node.threshold.is_nan()) {
            thresholds[node.slot() / 2].push(node.threshold);
            sides.as_flattened_mut()[node.slot()] = true;
        }
        let mut program = Self::default();
        for (sorted, sides) in thresholds.iter_mut().zip(sides) {
            sorted.sort_unstable_by(f64::total_cmp);
            sorted.dedup();
            let encoding =
                if sorted.is_empty() { Encoding::default() } else { program.lay_out(sorted, sides, backend) };
            program.encodings.push(encoding);
        }
        let mut builder = Builder { program, flat, backend, thresholds };
        for (booster, roots) in model.boosters.iter().zip(&flat.roots) {
            let trees = booster.trees.iter().zip(roots).map(|(tree, &root)| builder.push_tree(tree, root)).collect();
            builder.program.trees.push(trees);
        }
        builder.program
    }

    /// Makes room for a reading's tables, given the sides to which its splits send missing values.
    fn lay_out(&mut self, sorted: &[f64], sides: [bool; 2], backend: Backend) -> Encoding {
        let thresholds = Thresholds::new(sorted, backend);
        let mut table = |masks: usize| {
            self.masks += masks;
            self.masks - masks
        };
        let low_table = table(thresholds.low_masks());
        let high_tables = sides.map(|is_used| is_used.then(|| table(thresholds.high_masks())));
        Encoding { thresholds: Some(thresholds), low_table, high_tables, codes: None }
    }
}

struct Builder<'a> {
    program: Program,
    flat: &'a Flat,
    backend: Backend,
    /// Each reading's, ascending.
    thresholds: Vec<Vec<f64>>,
}

impl Builder<'_> {
    fn push_tree(&mut self, tree: &Tree, root: u32) -> TreeProgram {
        let Program { steps, tips, ends, .. } = &self.program;
        let (first_step, first_tip, first_state) = (steps.len(), tips.len(), ends.len());
        self.program.ends.push(root);
        let (mut state_of, (splits, tips)) = (vec![0; tree.nodes.len()], splits_and_tips(tree));
        // Parents come before their children, so the first splits are always a connected top of the tree.
        for (to, (at, left)) in (1..=u8::MAX).zip(splits) {
            let (node, from) = (self.flat.nodes[root as usize + at], state_of[at]);
            let [stays, moves] = match node.set() {
                Some(set) => {
                    let codes = self.codes(node.slot() / 2);
                    self.program.steps.push(Step::Set { set, codes, states: [from, to] });
                    [left + 1, left]
                }
                None => {
                    self.push_move(node, [from, to], first_step);
                    [left, left + 1]
                }
            };
            (state_of[stays as usize], state_of[moves as usize]) = (from, to);
            self.program.ends[first_state + usize::from(from)] = root + stays;
            self.program.ends.push(root + moves);
        }
        let states = self.program.ends.len() - first_state;
        let marked = first_state + states.next_power_of_two();
        if !tips.is_empty() {
            self.program.ends.resize(marked + states, root);
        }
        for (at, left) in tips {
            let (state, test) = (state_of[at], self.test(self.flat.nodes[root as usize + at]));
            self.program.tips.push((state, test));
            self.program.ends[first_state + usize::from(state)] = root + left;
            self.program.ends[marked + usize::from(state)] = root + left + 1;
        }
        let is_whole = tree.nodes.len() < 2 * STATES;
        self.program.has_large_trees |= !is_whole;
        let Program { steps, tips, ends, .. } = &self.program;
        let values = Vec::from_iter(ends[first_state..].iter().map(|&end| self.flat.values[end as usize]));
        TreeProgram {
            steps: first_step..steps.len(),
            states,
            tips: first_tip..tips.len(),
            ends: first_state..ends.len(),
            values: is_whole.then(|| StateValues::new(self.backend, &values)),
        }
    }

    fn codes(&mut self, reading: usize) -> usize {
        *self.program.encodings[reading].codes.get_or_insert_with(|| {
            self.program.coded += 1;
            self.program.coded - 1
        })
    }

    fn test(&self, node: FlatNode) -> Test {
        let Encoding { thresholds, low_table, high_tables, .. } = &self.program.encodings[node.slot() / 2];
        let (thresholds, high_table) =
            thresholds.as_ref().zip(high_tables[node.slot() % 2]).expect("every threshold was laid out");
        let position = self.thresholds[node.slot() / 2].partition_point(|&threshold| threshold < node.threshold);
        thresholds.above(position, *low_table, high_table)
    }

    fn push_move(&mut self, node: FlatNode, [from, to]: [u8; 2], first_step: usize) {
        let test = self.test(node);
        let Program { moves, steps, .. } = &mut self.program;
        match steps[first_step..].last_mut() {
            Some(Step::Thresholds(run)) => run.end += 1,
            _ => steps.push(Step::Thresholds(moves.len()..moves.len() + 1)),
        }
        moves.push(Move { test, from, to });
    }
}

/// Inner nodes, each with its left child.
type Forks = Vec<(usize, u32)>;

/// The splits that move rows, and the tips. A tree has no tips where they would make its table of values longer, since
/// that is then slower to look up.
fn splits_and_tips(tree: &Tree) -> (Forks, Forks) {
    let all = tree.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split.as_ref()?.left)));
    let is_tip = |&(at, left): &(usize, u32)| {
        tree.nodes[at].split.as_ref().is_some_and(|split| matches!(split.condition, Condition::AtMost(_)))
            && tree.nodes[left as usize..][..2].iter().all(|child| child.split.is_none())
    };
    let (tips, splits): (Forks, Forks) = all.clone().partition(is_tip);
    let room = tree.nodes.len().div_ceil(2).next_power_of_two();
    if room <= STATES && splits.len() < room / 2 { (splits, tips) } else { (all.collect(), Vec::new()) }
}
