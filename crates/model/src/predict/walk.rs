//! One row's way through the flat trees.

use super::Predictor;
use super::flat::{Flat, WALKS, slot_value};

/// The buffers for walking one row after another.
pub(super) struct Walker {
    /// Two for each reading. Leaves read slot 0, so that exists even if there is no reading.
    slots: Vec<[f64; 2]>,
    /// One booster's sum for each margin.
    sums: Vec<f64>,
}

#[inline(always)]
fn pair(clean: f64) -> [f64; 2] {
    [slot_value(0, clean), slot_value(1, clean)]
}

impl Walker {
    /// A row in which everything is missing.
    pub fn new(Predictor { model, flat, .. }: &Predictor) -> Self {
        Self { slots: vec![pair(f64::NAN); flat.readings.len().max(1)], sums: vec![0.0; model.outputs()] }
    }

    /// Takes `cell(feature)` for every feature that is tested.
    #[inline(always)]
    pub fn fill(&mut self, flat: &Flat, cell: impl Fn(usize) -> f64) {
        for (slots, reading) in self.slots.iter_mut().zip(&flat.readings) {
            *slots = pair(reading.clean(cell(reading.feature)));
        }
    }

    /// Takes one feature's cell, if it is tested.
    #[inline]
    pub fn set(&mut self, flat: &Flat, feature: usize, cell: f64) {
        flat.readings_of(feature).for_each(|at| self.slots[at] = pair(flat.readings[at].clean(cell)));
    }

    /// Writes the margins, without offsets.
    pub fn margins(&mut self, predictor: &Predictor, rounds: Option<usize>, margins: &mut [f64]) {
        let (Predictor { model, flat, .. }, Self { slots, sums }) = (predictor, self);
        margins.fill(0.0);
        for (booster, roots) in model.boosters.iter().zip(&flat.roots) {
            sums.copy_from_slice(&booster.base);
            let mut margin = 0;
            each_leaf(flat, slots, predictor.in_rounds(roots, rounds), |_, leaf| {
                sums[margin] += flat.values[leaf as usize];
                margin = if margin + 1 == sums.len() { 0 } else { margin + 1 };
            });
            margins.iter_mut().zip(&*sums).for_each(|(total, sum)| *total += booster.weight * sum);
        }
    }

    /// Writes each tree's leaf.
    pub fn leaves(&self, predictor: &Predictor, rounds: Option<usize>, leaves: &mut [u32]) {
        let mut at = 0;
        for roots in &predictor.flat.roots {
            each_leaf(&predictor.flat, &self.slots, predictor.in_rounds(roots, rounds), |root, leaf| {
                leaves[at] = leaf - root;
                at += 1;
            });
        }
    }
}

/// Visits each root, in order, with the leaf that the row reaches from it.
#[inline(always)]
fn each_leaf(flat: &Flat, slots: &[[f64; 2]], roots: &[u32], mut visit: impl FnMut(u32, u32)) {
    let slots = slots.as_flattened();
    for roots in roots.chunks(WALKS) {
        let leaves = flat.walk(std::array::from_fn(|walk| roots[walk.min(roots.len() - 1)]), |_, slot| slots[slot]);
        roots.iter().zip(leaves).for_each(|(&root, leaf)| visit(root, leaf));
    }
}
