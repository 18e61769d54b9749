//! The integer steps of one tree's gradients and hessians, which all participants agree.

use lodgepole_data::{Context, RowBlock};
use lodgepole_kernels::{Bound, Buffer, Draw, GradientSum, Limits, Magnitudes, Packing, Quantizer, math};

use super::{RowSets, Seedling};
use crate::error::Result;

/// A typical gradient spans at least 2^6 steps and a typical hessian 2^5, so that rounding adds under a ten
/// thousandth to the variance of a sum of gradients. Outliers take as many more bits as they need, up to 30.
const TYPICAL_BITS: [i32; 2] = [6, 5];

/// Room for a word a row, and for a second under a wide packing.
#[derive(Default)]
pub(super) struct Words([Buffer<i64>; 2]);

/// One tree's derivatives as integers, and its settings in their units.
pub(super) struct Rounded<'a> {
    pub words: &'a [i64],
    /// Empty unless the packing is wide.
    pub gradients: &'a [i64],
    pub packing: Packing,
    /// The steps in a unit of gradient and of hessian.
    pub steps: [f64; 2],
    /// Likewise for the finer sums that leaf values come from.
    pub fine_steps: [f64; 2],
    /// Whether no hessian was rounded.
    pub exact_hessians: bool,
    /// The sums over the rows that the tree learns from.
    pub total: GradientSum,
    pub limits: Limits,
    pub noise: Noise,
}

/// What blurs the features' gains, so that trees differ where the choice is close and agree where it is clear.
#[derive(Default)]
pub(super) struct Noise {
    strength: f64,
    /// The gain of a split that is made at random.
    chance: f64,
}

impl Noise {
    pub fn is_silent(&self) -> bool {
        self.strength == 0.0
    }

    pub fn blur(&self, gain: f64, draw: Draw) -> f64 {
        if self.is_silent() {
            return gain;
        }
        gain * math::exp(self.strength * draw.normal()) + self.strength * self.chance * draw.with(0).normal()
    }
}

impl Rounded<'_> {
    /// The leaf value that one integer step of gradient over one of hessian stands for.
    pub fn value_unit(&self) -> f64 {
        self.steps[1] / self.steps[0]
    }

    /// Likewise for a gain.
    pub fn gain_unit(&self) -> f64 {
        self.value_unit() / self.steps[0]
    }
}

fn steps(magnitudes: Magnitudes, typical_bits: i32, dynamic_range: f64) -> f64 {
    let largest = magnitudes.largest();
    let typical = magnitudes.typical().max(largest / dynamic_range);
    let exponent = (typical_bits - math::exponent(typical)).min(29 - math::exponent(largest));
    math::power_of_two(exponent.clamp(-120, 120))
}

impl Words {
    /// Rounds the derivatives, unless some are not finite.
    pub fn round(&mut self, seedling: &Seedling, rows: &RowSets, context: Context) -> Result<Option<Rounded<'_>>> {
        let Context { team, backend, grid, .. } = context;
        let (shard, rules) = (seedling.table.shard(), seedling.rules);
        let derivatives = |block: &RowBlock| &seedling.derivatives[block.rows.clone()];
        let merge = |a: [Magnitudes; 2], b: [Magnitudes; 2]| [0, 1].map(|which| a[which].merge(b[which]));
        let local = team.map(shard.blocks(), |block| Magnitudes::of(derivatives(block), backend));
        let magnitudes = grid.across_rows.reduce(local.into_iter().fold(Default::default(), merge), merge)?;
        if magnitudes.iter().any(|magnitudes| !magnitudes.largest().is_finite()) {
            return Ok(None);
        }

        let exact_hessians = magnitudes[1].is_one_power_of_two();
        let bits = [TYPICAL_BITS[0], if exact_hessians { 0 } else { TYPICAL_BITS[1] }];
        let steps = [0, 1].map(|which| steps(magnitudes[which], bits[which], rules.dynamic_range));
        // Rounding up adds less than a step to each row.
        let [gradient, hessian] = [0, 1].map(|which| Bound {
            each: (magnitudes[which].largest() * steps[which]).ceil() as u64,
            total: ((magnitudes[which].total_bound() * steps[which]) as u64).saturating_add(shard.total_rows() + 1),
        });
        let packing = Packing::fitting(gradient, hessian);
        let quantizer =
            Quantizer { steps: steps.map(|steps| steps as f32), packing, draw: seedling.draw.named("rounding") };

        let [words, gradients] = &mut self.0;
        let gradient_rows = if packing.is_wide() { shard.rows() } else { 0 };
        let (words, gradients) = (words.at_least(shard.rows()), gradients.at_least(gradient_rows));
        let blocks = shard.split(words).zip(shard.split(gradients)).enumerate();
        let sums = team.map(blocks, |(at, ((block, words), (_, gradients)))| {
            quantizer.write(derivatives(block), block.first_global, words, gradients, backend);
            let (rows, capacity) = (rows.of(at, 0), packing.capacity() as usize);
            let sum = |words: &[i64], run: &[u16]| match *run {
                [first, .., last] if usize::from(last - first) + 1 == run.len() => {
                    words[first.into()..=last.into()].iter().sum::<i64>()
                }
                _ => run.iter().map(|&row| words[usize::from(row)]).sum(),
            };
            let gradient = if packing.is_wide() { sum(gradients, rows) } else { 0 };
            rows.chunks(capacity).fold(GradientSum { gradient, ..GradientSum::default() }, |total, run| {
                total + packing.unpack(sum(words, run))
            })
        });
        let total =
            grid.across_rows.reduce(sums.into_iter().fold(GradientSum::default(), |a, b| a + b), |a, b| a + b)?;

        let fine_steps =
            magnitudes.map(|magnitudes| math::power_of_two(45 - math::exponent(magnitudes.largest()).max(-200)));
        let limits = Limits {
            lambda: rules.reg_lambda * steps[1],
            alpha: rules.reg_alpha * steps[0],
            min_rows: rules.min_child_samples as f64,
            min_hessian: (rules.min_child_weight * steps[1]).max(1.0),
            bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        let mut rounded = Rounded {
            words,
            gradients,
            packing,
            steps,
            fine_steps,
            exact_hessians,
            total,
            limits,
            noise: Noise::default(),
        };
        if rules.random_strength > 0.0 {
            rounded.noise = Noise { strength: rules.random_strength, chance: rounded.chance_gain(seedling, context)? };
        }
        Ok(Some(rounded))
    }
}

impl Rounded<'_> {
    /// The mean gain of a split that is made at random, Σg² / Σh, in integer steps.
    fn chance_gain(&self, seedling: &Seedling, context: Context) -> Result<f64> {
        const ROOM: f64 = (1u64 << 46) as f64;
        let [gradient_steps, hessian_steps] = self.fine_steps;
        let add = |a: [i128; 2], b: [i128; 2]| [a[0] + b[0], a[1] + b[1]];
        let blocks = context.team.map(seedling.table.shard().blocks(), |block| {
            context.backend.vectorize(
                #[inline(always)]
                || {
                    let mut sums = [0; 2];
                    for &[gradient, hessian] in &seedling.derivatives[block.rows.clone()] {
                        let gradient = f64::from(gradient) * gradient_steps;
                        sums[0] += math::round(gradient * gradient / ROOM);
                        sums[1] += math::round(f64::from(hessian) * hessian_steps);
                    }
                    sums.map(i128::from)
                },
            )
        });
        let [squares, hessians] = context.grid.across_rows.reduce(blocks.into_iter().fold([0; 2], add), add)?;
        let chance = squares as f64 * ROOM / gradient_steps / gradient_steps * hessian_steps / hessians.max(1) as f64;
        Ok(chance / self.gain_unit())
    }
}
