//! One thread's buffers, and the running of a [`Program`] on a tile of rows.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_kernels::Backend;
use lodgepole_kernels::predict::{Codes, Lanes, Ranks, add_values, apply_moves};

use super::flat::{Flat, WALKS, slot_value};
use super::program::{Program, Step, TreeProgram};
use crate::Values;

/// Lanes beyond the last row keep earlier rows' cells. They are computed like the rest, and never read.
pub(super) struct Tile<'a> {
    backend: Backend,
    flat: &'a Flat,
    program: &'a Program,
    rows: usize,
    /// Every reading's cells if large trees need them, and otherwise only the latest.
    cells: Vec<Lanes<f64>>,
    ranks: Ranks,
    planes: Vec<Lanes<i8>>,
    codes: Vec<Codes>,
    states: Lanes<u8>,
}

impl<'a> Tile<'a> {
    pub fn new(backend: Backend, flat: &'a Flat, program: &'a Program) -> Self {
        Self {
            backend,
            flat,
            program,
            rows: 0,
            cells: vec![Lanes::default(); if program.has_large_trees { flat.readings.len() } else { 1 }],
            ranks: Ranks::default(),
            planes: vec![Lanes::default(); program.planes],
            codes: vec![Codes::default(); program.coded],
            states: Lanes::default(),
        }
    }

    /// Reads these rows of the features that the trees test, and turns them into bytes.
    pub fn load(&mut self, features: &[Arc<dyn Values + '_>], rows: Range<usize>) {
        self.rows = rows.len();
        for (position, (reading, encoding)) in self.flat.readings.iter().zip(&self.program.encodings).enumerate() {
            let cells = &mut self.cells[if self.program.has_large_trees { position } else { 0 }];
            features[reading.feature].read(rows.start, &mut cells.0[..rows.len()]);
            if reading.zero_is_missing {
                cells.0.iter_mut().for_each(|cell| *cell = reading.clean(*cell));
            }
            if let Some(thresholds) = &encoding.thresholds {
                self.ranks.find(self.backend, thresholds, cells);
            }
            for plane in &encoding.planes {
                let bytes = &mut self.planes[plane.position];
                self.ranks.write_plane(self.backend, plane.segment, plane.missing_right, bytes);
            }
            if let Some(codes) = encoding.codes {
                self.codes[codes].fill(self.backend, cells);
            }
        }
    }

    /// Adds each row's leaf to its sum.
    pub fn add_leaves(&mut self, tree: &TreeProgram, sums: &mut Lanes<f64>) {
        let Self { backend, flat, program, .. } = *self;
        self.states.0.fill(0);
        for step in &program.steps[tree.steps.clone()] {
            match step {
                Step::Thresholds(run) => {
                    apply_moves(backend, &program.moves[run.clone()], &self.planes, &mut self.states)
                }
                Step::Set { set, codes, states } => {
                    flat.sets[*set].move_members(backend, &self.codes[*codes], *states, &mut self.states);
                }
            }
        }
        match program.values[tree.states.start..].first_chunk() {
            Some(values) if tree.is_whole => add_values(backend, values, tree.states.len(), &self.states, sums),
            _ => self.walk_on(&program.ends[tree.states.clone()], sums),
        }
    }

    /// Adds the leaves that rows reach from the nodes at which their states end.
    fn walk_on(&self, ends: &[u32], sums: &mut Lanes<f64>) {
        for start in (0..self.rows).step_by(WALKS) {
            let nodes = std::array::from_fn(|walk| ends[usize::from(self.states.0[start + walk])]);
            let leaves = self.flat.walk(nodes, |walk, slot| slot_value(slot, self.cells[slot / 2].0[start + walk]));
            sums.0[start..].iter_mut().zip(leaves).for_each(|(sum, leaf)| *sum += self.flat.values[leaf as usize]);
        }
    }
}
