//! Splitting a category into two sets of levels.
//!
//! The best division of levels is a cut in their order by gradient over hessian (Fisher, 1958). Left unchecked
//! it fits noise, as there are so many divisions to choose from. So a level needs some rows before it is ordered,
//! its ratio is shrunk towards the leaf's, a split names a bounded number of levels from one end of the order, and
//! it pays an extra L2 penalty. Levels that are not named go right. Missing values are one more level.

use lodgepole_kernels::{GradientSum, Histogram, Lane, Limits};

use super::Grower;
use super::search::{Leaf, Test};

/// The most levels that one split names.
const MOST_NAMED: usize = 32;
/// The rows that a level needs, and the rows' worth of shrinkage and of penalty, unless leaves may be tiny.
const CAUTION_ROWS: u64 = 10;
/// With no more levels than this in play there are few divisions, and no need for the penalty.
const FEW_LEVELS: usize = 4;

/// Where a category has more levels than a split can name, each side needs this many times the rows that a level
/// does, or a split would pick out a few lucky levels.
const LEVELS_A_SIDE: i64 = 10;

impl Grower<'_> {
    /// The best set of one lane's bins, and what it gains beyond the leaves' hurdles.
    pub(super) fn best_levels(
        &self,
        leaves: &[Leaf],
        histograms: &[&Histogram],
        lane: (usize, usize),
        levels: usize,
    ) -> (f64, Test) {
        let rules = self.seedling.rules;
        let least_rows = CAUTION_ROWS.min(rules.min_child_samples.div_ceil(2)) as i64;
        let caution = least_rows as f64 * rules.hessian_unit * self.rounded.steps[1];

        // A level whose rows are already predicted with confidence has little hessian, and counts for as little.
        let all = leaves.iter().fold(GradientSum::default(), |all, leaf| all + leaf.sum);
        let floor = if levels > MOST_NAMED { least_rows } else { 0 };
        let least_hessian = floor as f64 * all.hessian as f64 / all.rows as f64;
        let lanes: Vec<Lane> = histograms.iter().map(|histogram| histogram.lane(lane)).collect();
        let bins = if let [only] = lanes[..] {
            only.crowded(levels + 1, least_rows, self.context.backend)
        } else {
            Vec::from_iter(0..=levels)
        };
        // A level's gradient is taken beyond what its leaves' own values account for.
        let mut pooled = vec![(0.0, GradientSum::default()); bins.len()];
        for (leaf, lane) in leaves.iter().zip(&lanes) {
            let mean = leaf.sum.gradient as f64 / leaf.sum.hessian as f64;
            for ((excess, total), cell) in pooled.iter_mut().zip(bins.iter().map(|&bin| lane.get(bin))) {
                (*excess, *total) = (*excess + (cell.gradient as f64 - cell.hessian as f64 * mean), *total + cell);
            }
        }
        // The ratio's bits, made to sort as it does, above the bin's.
        let key = |(bin, (excess, total)): (usize, (f64, GradientSum))| {
            let bits = ((excess / (total.hessian as f64 + caution)) as f32).to_bits() as i32;
            i64::from(bits ^ (bits >> 31 & i32::MAX)) << 32 | bin as i64
        };
        let mut order: Vec<i64> = bins
            .into_iter()
            .zip(pooled)
            .filter(|(_, (_, total))| total.rows >= least_rows && total.hessian as f64 >= least_hessian)
            .map(key)
            .collect();
        if let Some(middle @ 1..) = order.len().checked_sub(2 * MOST_NAMED) {
            order.select_nth_unstable(MOST_NAMED);
            order[MOST_NAMED..].select_nth_unstable(middle);
            order.drain(MOST_NAMED..MOST_NAMED + middle);
        }
        order.sort_unstable();

        let penalty = if order.len() > FEW_LEVELS { caution } else { 0.0 };
        let min_rows = self.rounded.limits.min_rows.max((LEVELS_A_SIDE * floor) as f64);
        let min_hessian = self.rounded.limits.min_hessian.max(LEVELS_A_SIDE as f64 * least_hessian);
        let named = order.len().div_ceil(2);
        let end = |from_top: bool, at: usize| order[if from_top { order.len() - 1 - at } else { at }] as u32 as usize;
        let mut best = (0.0, false, 0);
        for from_top in [false, true] {
            let mut gains = [0.0; MOST_NAMED];
            for (leaf, lane) in leaves.iter().zip(&lanes) {
                let (limits, mut left) = (
                    Limits { lambda: leaf.limits.lambda + penalty, min_rows, min_hessian, ..leaf.limits },
                    GradientSum::default(),
                );
                for (at, gain) in gains[..named].iter_mut().enumerate() {
                    left = left + lane.get(end(from_top, at));
                    *gain += limits
                        .split_score(left, leaf.sum - left, 0.0)
                        .map_or(0.0, |score| (score - leaf.hurdle).max(0.0));
                }
            }
            best = (1..=named)
                .zip(gains)
                .fold(best, |best, (count, gain)| if gain > best.0 { (gain, from_top, count) } else { best });
        }
        let mut bins: Vec<usize> = (0..best.2).map(|at| end(best.1, at)).collect();
        bins.sort_unstable();
        (best.0, Test::Among(bins))
    }
}
