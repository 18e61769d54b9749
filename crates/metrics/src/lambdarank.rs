//! The gradients of LambdaRank.
//!
//! Each pair of rows with different grades has a logistic loss, weighted by the change in NDCG that swapping
//! them would make. As under LightGBM's `lambdarank_norm`, a pair's weight is divided by 0.01 plus the distance
//! between its margins, and a query whose pairs pull with a total force of `f` is scaled by `log2(1 + f) / f`.

use std::f64::consts::LOG2_E;

use lodgepole_kernels::Backend;
use lodgepole_kernels::math::{exp32, ln};

use crate::ranking::{discount, gain};

/// A pair counts if either of its rows is among this many at the top.
const TOP: usize = 30;

/// Sums run in this many lanes on every back end, which fixes the order of their terms.
const LANES: usize = 16;

/// Up to this many rows, comparing every pair in vectors is quicker than sorting.
const FEW: usize = 192;

/// Margins are held to this magnitude, so that their differences stay finite.
const LIMIT: f64 = 1e15;

/// How far a row may be below the base of the exponentials before they are taken afresh. They bottom out at
/// e^-80, so any ratio above e^-50 is right.
const REACH: f32 = 30.0;

type Lanes = [f32; LANES];

/// Rows at consecutive positions in the ranking.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Block {
    margin: Lanes,
    /// e to the power of the margin less a base, so that a pair's odds are a ratio.
    power: Lanes,
    gain: Lanes,
    discount: Lanes,
    sums: Sums,
}

#[derive(Clone, Copy, Default)]
struct Sums {
    gradient: Lanes,
    hessian: Lanes,
}

/// Working space, which is reused from one query to the next.
#[derive(Default)]
pub struct LambdaRank {
    margins: Vec<f64>,
    gains: Vec<f32>,
    positions: Vec<usize>,
    spare: Vec<usize>,
    discounts: Vec<f32>,
    blocks: Vec<Block>,
    /// For each row at the top, its sums over the rows below it, and the force of those pairs.
    leaders: Vec<(Sums, Lanes)>,
}

impl LambdaRank {
    /// Overwrites `out` with the gradient and hessian of each row of one query. A row that should rise gets a
    /// negative gradient. Grades are from 0 to 31, and of rows with equal margins the earlier ranks higher.
    pub fn derivatives(&mut self, backend: Backend, grades: &[f64], margins: &[f64], out: &mut [[f32; 2]]) {
        if grades.iter().all(|&grade| grade == grades[0]) {
            return out.fill([0.0; 2]);
        }
        self.discounts.extend((self.discounts.len()..grades.len()).map(|position| discount(position) as f32));
        backend.vectorize(
            #[inline(always)]
            || {
                self.gains.resize(grades.len(), 0.0);
                for (slot, &grade) in self.gains.iter_mut().zip(grades) {
                    *slot = gain(grade) as f32;
                }
                self.rank(margins);
                self.arrange();
                let force = self.compare();
                let scale = self.scale(force);
                for (out, position) in out.iter_mut().zip(&self.positions) {
                    let (sums, lane) = (&self.blocks[position / LANES].sums, position % LANES);
                    *out = [sums.gradient[lane] * scale, sums.hessian[lane] * scale];
                }
            },
        );
    }

    /// Finds each row's position in the ranking.
    #[inline(always)]
    fn rank(&mut self, given: &[f64]) {
        let rows = given.len();
        self.margins.resize(rows, 0.0);
        for (slot, &margin) in self.margins.iter_mut().zip(given) {
            // Adding zero makes the two zeros one.
            *slot = if margin.is_nan() { 0.0 } else { margin.clamp(-LIMIT, LIMIT) + 0.0 };
        }
        let margins = &self.margins[..];
        self.positions.resize(rows, 0);
        self.spare.clear();
        if rows > FEW {
            self.spare.extend(0..rows);
            self.spare.sort_by(|&a, &b| margins[b].total_cmp(&margins[a]));
            return self.spare.iter().enumerate().for_each(|(position, &row)| self.positions[row] = position);
        }
        self.spare.resize(rows, 0);
        for (positions, some) in self.positions.chunks_mut(LANES).zip(margins.chunks(LANES)) {
            let (mut own, mut above) = ([0.0; LANES], [0.0f64; LANES]);
            own[..some.len()].copy_from_slice(some);
            for &other in margins {
                for lane in 0..LANES {
                    above[lane] += if other > own[lane] { 1.0 } else { 0.0 };
                }
            }
            // Tied rows have the same number above them, and take the following positions in turn.
            for (position, &above) in positions.iter_mut().zip(&above) {
                let taken = &mut self.spare[above as u32 as usize];
                *position = above as u32 as usize + *taken;
                *taken += 1;
            }
        }
    }

    /// Puts the rows into blocks. Padding has the top position's discount, and so is below nothing.
    #[inline(always)]
    fn arrange(&mut self) {
        let rows = self.positions.len();
        self.blocks.clear();
        self.blocks.resize(rows.div_ceil(LANES), Block { discount: [self.discounts[0]; LANES], ..Block::default() });
        for (block, discounts) in self.blocks.iter_mut().zip(self.discounts[..rows].chunks(LANES)) {
            block.discount[..discounts.len()].copy_from_slice(discounts);
        }
        // Single precision is spent on the distance from a row amid the top, where the pairs that matter are.
        let centre = self.positions.iter().position(|&position| position == rows.min(TOP) / 2);
        let centre = centre.map_or(0.0, |row| self.margins[row]);
        for ((position, margin), &gain) in self.positions.iter().zip(&self.margins).zip(&self.gains) {
            let (block, lane) = (&mut self.blocks[position / LANES], position % LANES);
            (block.margin[lane], block.gain[lane]) = ((margin - centre) as f32, gain);
        }
    }

    /// Sums the derivatives of every pair into the blocks, and returns the total force on the rows.
    #[inline(always)]
    fn compare(&mut self) -> f32 {
        // Before the first tree there are no distances to divide by.
        let floor = if self.margins.iter().all(|&margin| margin == self.margins[0]) { 1.0 } else { 0.01 };
        self.leaders.resize(TOP.min(self.positions.len() - 1), Default::default());
        let mut base = f32::INFINITY;
        for (position, leader) in self.leaders.iter_mut().enumerate() {
            let (blocks, lane) = (&mut self.blocks[position / LANES..], position % LANES);
            if base - blocks[0].margin[lane] > REACH {
                base = blocks[0].margin[lane];
                for block in blocks.iter_mut() {
                    for lane in 0..LANES {
                        block.power[lane] = (block.margin[lane] - base).min(0.0);
                    }
                    exp32(&mut block.power);
                }
            }
            *leader = pairs(blocks, lane, floor);
        }
        let mut force = [0.0; LANES];
        for (position, (own, forces)) in self.leaders.iter().enumerate() {
            let (sums, lane) = (&mut self.blocks[position / LANES].sums, position % LANES);
            sums.gradient[lane] += total(&own.gradient);
            sums.hessian[lane] += total(&own.hessian);
            for lane in 0..LANES {
                force[lane] += forces[lane];
            }
        }
        2.0 * total(&force)
    }

    /// The factor that turns changes of DCG into changes of NDCG, and damps a query of great force.
    #[inline(always)]
    fn scale(&self, force: f32) -> f32 {
        // There are few distinct gains, so a pass for each beats sorting. Their bits sort as they do.
        let (mut best, mut filled, mut ceiling) = (0.0, 0, i32::MAX);
        while filled < TOP {
            let (mut next, mut through) = (0, 0u32);
            for bits in self.gains.iter().map(|gain| gain.to_bits() as i32) {
                next = next.max(if bits < ceiling { bits } else { 0 });
            }
            if next == 0 {
                break;
            }
            for gain in &self.gains {
                through = through.wrapping_add(u32::from(gain.to_bits() as i32 >= next));
            }
            let through = TOP.min(through as usize);
            best += f32::from_bits(next as u32) * self.discounts[filled..through].iter().sum::<f32>();
            (filled, ceiling) = (through, next);
        }
        if best == 0.0 {
            return 0.0;
        }
        let force = (f64::from(force) / f64::from(best)).max(1e-9);
        (LOG2_E * ln(1.0 + force) / (force * f64::from(best))) as f32
    }
}

/// Pairs the row in one lane of the first block with every row below it. Their derivatives go into the blocks,
/// and its own are returned, with the pairs' force.
#[inline(always)]
fn pairs(blocks: &mut [Block], lane: usize, floor: f32) -> (Sums, Lanes) {
    let first = &blocks[0];
    let (margin, gain, discount) = (first.margin[lane], first.gain[lane], first.discount[lane]);
    let inverse_power = 1.0 / first.power[lane];
    let (mut own, mut forces) = (Sums::default(), [0.0; LANES]);
    for block in blocks {
        for (lane, force) in forces.iter_mut().enumerate() {
            // A row that is not below this one has no smaller discount, so the pair gets no weight.
            let drop = discount - block.discount[lane];
            let change = (gain - block.gain[lane]) * if drop > 0.0 { drop } else { 0.0 };
            let odds = block.power[lane] * inverse_power;
            let distance = floor + (margin - block.margin[lane]).abs();
            // One division serves both the distance and the sigmoid.
            let shared = 1.0 / (distance * (1.0 + odds));
            let upward = change * shared;
            let downward = upward * odds;
            let pull = if change > 0.0 { downward } else { upward };
            let hessian = downward.abs() * (shared * distance);
            block.sums.gradient[lane] += pull;
            block.sums.hessian[lane] += hessian;
            own.gradient[lane] -= pull;
            own.hessian[lane] += hessian;
            *force += pull.abs();
        }
    }
    (own, forces)
}

#[inline(always)]
fn total(lanes: &Lanes) -> f32 {
    let four: [f32; 4] = std::array::from_fn(|at| (lanes[at] + lanes[at + 8]) + (lanes[at + 4] + lanes[at + 12]));
    (four[0] + four[2]) + (four[1] + four[3])
}
