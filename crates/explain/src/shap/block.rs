//! One thread's work on a block of rows: reading them, sending them down each tree, and writing their credits.

use std::sync::Arc;

use lodgepole_kernels::{Backend, Interrupt, Interrupted};
use lodgepole_model::{Condition, Values};

use super::plan::{Fork, Margin, Plan, TreePlan};
use super::walk::{LANES, Lanes, POINTS_AT_ONCE, Rows, Walk};

/// The rows are in groups of [`LANES`]. Lanes beyond the last row are computed like the rest, and never read.
pub(super) struct Block<'a> {
    backend: Backend,
    plan: &'a Plan<'a>,
    interrupt: &'a Interrupt,
    groups: usize,
    /// By feature, then by row.
    cells: Vec<f64>,
    /// By feature, then by group: the rows that are missing and those that are zero, which have rules of their own.
    special: Vec<[Rows; 2]>,
    /// By group, then by edge: the rows that take the edge and its player's earlier ones.
    passed: Vec<Rows>,
    /// By group, then by player.
    credits: Vec<Lanes>,
    walk: Walk,
}

impl<'a> Block<'a> {
    pub fn new(backend: Backend, plan: &'a Plan, interrupt: &'a Interrupt) -> Self {
        let (cells, special, passed, credits, walk) = Default::default();
        Self { backend, plan, interrupt, groups: 0, cells, special, passed, credits, walk }
    }

    pub fn load(&mut self, features: &[Arc<dyn Values + '_>], start: usize, rows: usize) {
        let used = &self.plan.features.in_order;
        self.groups = rows.div_ceil(LANES);
        self.cells.resize(used.len() * self.groups * LANES, 0.0);
        for (&feature, cells) in used.iter().zip(self.cells.chunks_mut(self.groups * LANES)) {
            features[feature].read(start, &mut cells[..rows]);
        }
        let special = |cells| [rows_where(cells, f64::is_nan), rows_where(cells, |cell| cell == 0.0)];
        self.special = self.cells.as_chunks().0.iter().map(special).collect();
    }

    /// Adds one margin's credits to the columns of each row.
    pub fn explain<'o>(
        &mut self,
        margin: &Margin,
        out: impl Iterator<Item = &'o mut [f64]>,
    ) -> Result<(), Interrupted> {
        let credited = &self.plan.credited.in_order;
        self.credits.clear();
        self.credits.resize(self.groups * credited.len(), Lanes::default());
        for tree in margin.trees.iter().filter(|tree| !tree.forks.is_empty()) {
            self.backend.vectorize(
                #[inline(always)]
                || self.add_tree(tree),
            )?;
        }
        for (row, columns) in out.enumerate() {
            for (&player, credit) in credited.iter().zip(&self.credits[row / LANES * credited.len()..]) {
                self.plan.players.credit(player, credit.0[row % LANES], columns);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_tree(&mut self, tree: &TreePlan) -> Result<(), Interrupted> {
        self.passed.clear();
        self.passed.resize(self.groups * tree.edges.len(), Rows::MAX);
        for fork in &tree.forks {
            self.divide(tree, fork);
        }
        let players = self.plan.credited.in_order.len();
        for points in self.plan.rules[&tree.points].chunks(POINTS_AT_ONCE) {
            self.interrupt.check()?;
            self.walk.prepare(tree, points);
            for (passed, credits) in self.passed.chunks(tree.edges.len()).zip(self.credits.chunks_mut(players)) {
                self.walk.run(tree, passed, credits);
            }
        }
        Ok(())
    }

    /// Finds the rows that pass each of a fork's edges. It is `Split::goes_left`, for many rows at once.
    #[inline(always)]
    fn divide(&mut self, tree: &TreePlan, fork: &Fork) {
        let groups = self.cells.as_chunks().0.iter().zip(&self.special).skip(fork.feature * self.groups);
        let every = |holds: bool| if holds { Rows::MAX } else { 0 };
        let (missing_left, zero_left) = (every(fork.split.goes_left(f64::NAN)), every(fork.split.goes_left(0.0)));
        let earlier = tree.edges[fork.edges[0]].earlier;
        for (passed, (cells, &[missing, zero])) in self.passed.chunks_mut(tree.edges.len()).zip(groups) {
            let plain = match fork.split.condition {
                Condition::AtMost(threshold) => rows_where(cells, |cell| cell <= threshold),
                Condition::OneOf(_) if fork.members.is_empty() => rows_where(cells, |cell| fork.split.goes_left(cell)),
                Condition::OneOf(_) => rows_where(cells, |cell| {
                    let level = cell as u32 as usize;
                    fork.members[(level / 64).min(fork.members.len() - 1)] >> (level % 64) & 1 == 1
                }),
            };
            let left = plain & !(missing | zero) | missing & missing_left | zero & zero_left;
            passed[fork.edges[0]] = passed[earlier] & left;
            passed[fork.edges[1]] = passed[earlier] & !left;
        }
    }
}

#[inline(always)]
fn rows_where(cells: &[f64; LANES], holds: impl Fn(f64) -> bool) -> Rows {
    let mut bytes = [0; LANES];
    for (byte, &cell) in bytes.iter_mut().zip(cells) {
        *byte = u8::from(holds(cell));
    }
    // The product gathers the lowest bit of each of eight bytes in its top byte.
    let bits = |half: u128| ((half as u64).wrapping_mul(0x0102_0408_1020_4080) >> 56) as Rows;
    bits(u128::from_le_bytes(bytes)) | bits(u128::from_le_bytes(bytes) >> 64) << 8
}
