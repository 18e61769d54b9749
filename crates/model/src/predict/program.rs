//! The trees as sequences of tests on a tile of rows.
//!
//! A row's state is the node that it has reached. At a split, one child inherits its parent's state and the rows
//! of the other move to a new one, so 256 states serve 255 splits. A larger tree runs its first 255 splits in
//! this way, and its rows walk on from there.

use std::ops::Range;

use foldhash::HashMap;
use lodgepole_kernels::predict::{Move, PLANE_THRESHOLDS, Ranks, STATES, Thresholds};

use super::flat::{Flat, FlatNode};
use crate::{Model, Tree};

/// Where a tile's bytes for some of a reading's thresholds go.
pub(super) struct Plane {
    pub position: usize,
    pub segment: usize,
    pub missing_right: bool,
}

/// What is computed from a reading's cells, once for each tile.
#[derive(Default)]
pub(super) struct Encoding {
    pub thresholds: Option<Thresholds>,
    pub planes: Vec<Plane>,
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
    /// Its part of [`Program::ends`] and [`Program::values`].
    pub states: Range<usize>,
    /// Whether every state ends at a leaf.
    pub is_whole: bool,
}

#[derive(Default)]
pub(super) struct Program {
    /// One for each of [`Flat::readings`].
    pub encodings: Vec<Encoding>,
    pub planes: usize,
    pub coded: usize,
    pub moves: Vec<Move>,
    pub steps: Vec<Step>,
    /// The flat node at which each state ends.
    pub ends: Vec<u32>,
    /// The value of that node, then padding, so that a byte can index any tree's values with no check.
    pub values: Vec<f64>,
    /// For each booster, its trees.
    pub trees: Vec<Vec<TreeProgram>>,
    pub has_large_trees: bool,
}

impl Program {
    pub fn new(model: &Model, flat: &Flat) -> Self {
        let mut thresholds = vec![Vec::new(); flat.readings.len()];
        for node in flat.nodes.iter().filter(|node| node.set().is_none() && !node.threshold.is_nan()) {
            thresholds[node.slot() / 2].push(node.threshold);
        }
        let mut program = Self::default();
        for sorted in &mut thresholds {
            sorted.sort_unstable_by(f64::total_cmp);
            sorted.dedup();
            let thresholds = (!sorted.is_empty()).then(|| Thresholds::new(sorted));
            program.encodings.push(Encoding { thresholds, ..Encoding::default() });
        }
        let mut builder = Builder { program, flat, thresholds, planes: HashMap::default() };
        for (booster, roots) in model.boosters.iter().zip(&flat.roots) {
            let trees = booster.trees.iter().zip(roots).map(|(tree, &root)| builder.push_tree(tree, root)).collect();
            builder.program.trees.push(trees);
        }
        let mut program = builder.program;
        program.planes = builder.planes.len();
        program.values = program.ends.iter().map(|&end| flat.values[end as usize]).chain([0.0; STATES]).collect();
        program
    }
}

struct Builder<'a> {
    program: Program,
    flat: &'a Flat,
    /// Each reading's, ascending.
    thresholds: Vec<Vec<f64>>,
    /// The position of the plane for each slot and segment.
    planes: HashMap<(usize, usize), usize>,
}

impl Builder<'_> {
    fn push_tree(&mut self, tree: &Tree, root: u32) -> TreeProgram {
        let (first_step, first_state) = (self.program.steps.len(), self.program.ends.len());
        self.program.ends.push(root);
        let mut state_of = vec![0; tree.nodes.len()];
        // Parents come before their children, so the first splits are always a connected top of the tree.
        let splits = tree.nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.split.as_ref()?.left)));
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
        let is_whole = tree.nodes.len() < 2 * STATES;
        self.program.has_large_trees |= !is_whole;
        let (steps, states) = (first_step..self.program.steps.len(), first_state..self.program.ends.len());
        TreeProgram { steps, states, is_whole }
    }

    fn codes(&mut self, reading: usize) -> usize {
        *self.program.encodings[reading].codes.get_or_insert_with(|| {
            self.program.coded += 1;
            self.program.coded - 1
        })
    }

    fn push_move(&mut self, node: FlatNode, [from, to]: [u8; 2], first_step: usize) {
        let Program { encodings, moves, steps, .. } = &mut self.program;
        let (reading, missing_right) = (node.slot() / 2, node.slot() % 2 == 1);
        let rank = self.thresholds[reading].partition_point(|&threshold| threshold < node.threshold);
        let (segment, position) = (rank / PLANE_THRESHOLDS, self.planes.len());
        let plane = *self.planes.entry((node.slot(), segment)).or_insert_with(|| {
            encodings[reading].planes.push(Plane { position, segment, missing_right });
            position
        });
        match steps[first_step..].last_mut() {
            Some(Step::Thresholds(run)) => run.end += 1,
            _ => steps.push(Step::Thresholds(moves.len()..moves.len() + 1)),
        }
        moves.push(Move { plane: plane as u32, above: Ranks::above(rank), from, to });
    }
}
