//! One thread's buffers, and the running of a [`Program`] on a tile of rows.

use lodgepole_kernels::Backend;
use lodgepole_kernels::predict::{Codes, Lanes, Mask, Number, Ranks, States, place};

use super::Predictor;
use super::flat::{Flat, WALKS, slot_value};
use super::program::{Encoding, Program, Step, TreeProgram};

/// Lanes beyond the last row keep earlier rows' cells. They are computed like the rest, and never read.
pub(super) struct Tile<'a> {
    backend: Backend,
    flat: &'a Flat,
    program: &'a Program,
    /// Every reading's clean cells if large trees need them, and otherwise room for one's.
    cells: Vec<Lanes<f64>>,
    ranks: Ranks,
    masks: Vec<Mask>,
    codes: Vec<Codes>,
    states: States,
    /// Each row's state at the end of the latest tree, at its [`place`].
    ends: Lanes<u8>,
}

impl<'a> Tile<'a> {
    pub fn new(Predictor { backend, flat, program, .. }: &'a Predictor) -> Box<Self> {
        Box::new(Self {
            backend: *backend,
            flat,
            program,
            cells: vec![Lanes::default(); if program.has_large_trees { flat.readings.len() } else { 1 }],
            ranks: Ranks::default(),
            masks: vec![Mask::default(); program.masks],
            codes: vec![Codes::default(); program.coded],
            states: States::default(),
            ends: Lanes::default(),
        })
    }

    /// Takes the cells of the reading at this position, and turns them into what the tests need.
    pub fn encode<T: Number>(&mut self, position: usize, cells: &Lanes<T>) {
        let Self { backend, flat, program, .. } = *self;
        let (reading, encoding) = (flat.readings[position], &program.encodings[position]);
        if !(reading.zero_is_missing || program.has_large_trees || encoding.codes.is_some()) {
            return rank(backend, encoding, cells, &mut self.ranks, &mut self.masks);
        }
        let clean = &mut self.cells[if program.has_large_trees { position } else { 0 }];
        clean.0.iter_mut().zip(&cells.0).for_each(|(clean, &cell)| *clean = reading.clean(cell.into()));
        rank(backend, encoding, clean, &mut self.ranks, &mut self.masks);
        if let Some(codes) = encoding.codes {
            self.codes[codes].fill(backend, clean);
        }
    }

    /// Adds each row's leaf to the sum at its [`place`].
    pub fn add_leaves(&mut self, tree: &TreeProgram, rows: usize, sums: &mut Lanes<f64>) {
        let flat = self.flat;
        let Some(values) = &tree.values else {
            return self.find_leaves(tree, rows, |row, leaf| sums.0[place(row)] += flat.values[leaf as usize]);
        };
        self.run(tree);
        values.add(&self.ends, sums);
    }

    /// Visits each row with the flat node of its leaf. In a large tree it walks there from where its state ends.
    pub fn find_leaves(&mut self, tree: &TreeProgram, rows: usize, mut visit: impl FnMut(usize, u32)) {
        self.run(tree);
        let ends = &self.program.ends[tree.ends.clone()];
        for start in (0..rows).step_by(WALKS) {
            let mut nodes = std::array::from_fn(|walk| ends[usize::from(self.ends.0[place(start + walk)])]);
            if tree.values.is_none() {
                nodes = self.flat.walk(nodes, |walk, slot| slot_value(slot, self.cells[slot / 2].0[start + walk]));
            }
            (start..rows).zip(nodes).for_each(|(row, leaf)| visit(row, leaf));
        }
    }

    fn run(&mut self, tree: &TreeProgram) {
        let Self { backend, flat, program, .. } = *self;
        self.states.reset();
        for step in &program.steps[tree.steps.clone()] {
            match step {
                Step::Thresholds(run) => self.states.apply(backend, &program.moves[run.clone()], &self.masks),
                Step::Set { set, codes, states } => {
                    self.states.move_members(backend, &flat.sets[*set], &self.codes[*codes], *states);
                }
            }
        }
        let raised = self.states.passing(backend, &program.tips[tree.tips.clone()], &self.masks);
        self.states.number(backend, tree.states, &raised, &mut self.ends);
    }
}

/// Writes a reading's tables of masks, if any threshold tests it.
fn rank<T: Number>(backend: Backend, encoding: &Encoding, cells: &Lanes<T>, ranks: &mut Ranks, masks: &mut [Mask]) {
    let Some(thresholds) = &encoding.thresholds else { return };
    ranks.find(backend, thresholds, cells);
    ranks.write_low(backend, thresholds, &mut masks[encoding.low_table..]);
    let [missing_left, missing_right] = encoding.high_tables;
    if let Some(table) = missing_left {
        ranks.write_high(backend, thresholds, &Mask::default(), &mut masks[table..]);
    }
    if let Some(table) = missing_right {
        ranks.write_high(backend, thresholds, &Ranks::missing(backend, cells), &mut masks[table..]);
    }
}
