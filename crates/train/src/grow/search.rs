//! Finding the best split of one leaf, or the best that a level of leaves can share.

use lodgepole_data::{FeatureBins, Panel};
use lodgepole_kernels::{Draw, GradientSum, Histogram, Lane, Limits, SCAN_LANES, Scan, Strip, Wanted};
use lodgepole_model::{Condition, FeatureId, Missing, Split};
use serde::{Deserialize, Serialize};

use super::{Grower, Reach};

/// Rounding at random gives a pure leaf's best split a few times the gain of one step's noise. A split must gain
/// this many times that, which is still a five-hundredth of what chance gives a leaf that is not pure.
const ROUNDING_NOISE: f64 = 8.0;

/// What is known of a leaf before its histograms are read.
pub(super) struct Leaf {
    pub sum: GradientSum,
    pub limits: Limits,
    /// The score that a split must beat.
    pub hurdle: f64,
}

/// A request for the one split that does most for some leaves.
pub(super) struct Question {
    pub nodes: Vec<usize>,
    pub leaves: Vec<Leaf>,
    allowed: Option<Vec<bool>>,
    draw: Draw,
}

/// The best way to split on one feature.
pub(super) enum Test {
    /// Bins from 1 to this go left.
    UpTo(usize),
    /// These bins go left.
    Among(Vec<usize>),
}

/// The best feature so far: its merit and number, its lane, and its test.
type Leader = ((f64, FeatureId), usize, Test);

/// What a shared split does to one leaf.
#[derive(Clone, Serialize, Deserialize)]
struct Outcome {
    left: GradientSum,
    missing: Missing,
    gain: f64,
}

/// An answer to a [`Question`].
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Choice {
    merit: f64,
    feature: FeatureId,
    condition: Condition,
    /// For each leaf, unless the split is of no use to it.
    outcomes: Vec<Option<Outcome>>,
}

fn beats(ours: (f64, FeatureId), theirs: (f64, FeatureId)) -> bool {
    ours.0 > theirs.0 || (ours.0 == theirs.0 && ours.1 < theirs.1)
}

impl Choice {
    /// The choice with more merit, or else with the earlier feature.
    pub fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some(if beats((a.merit, a.feature), (b.merit, b.feature)) { a } else { b }),
            (a, b) => a.or(b),
        }
    }

    /// The split of the question's leaf at this position, and the sums that go left.
    pub fn split(&self, position: usize) -> Option<(Split, GradientSum)> {
        let Outcome { left, missing, gain } = self.outcomes[position].clone()?;
        Some((Split { feature: self.feature, condition: self.condition.clone(), missing, left: 0, gain }, left))
    }
}

impl Grower<'_> {
    pub(super) fn question(&self, nodes: Vec<usize>, draw: Draw, reach: &Reach) -> Question {
        let leaf = |&node: &usize| {
            let (sum, limits) = (self.nodes[node].sum, self.limits(&self.nodes[node]));
            let value =
                if self.rounded.exact_hessians { 0.0 } else { limits.value(sum.gradient as f64, sum.hessian as f64) };
            let noise = (1.0 + value * value) * sum.rows as f64 / (sum.hessian as f64 + limits.lambda);
            let least_gain =
                (self.seedling.rules.min_split_gain / self.rounded.gain_unit()).max(ROUNDING_NOISE * noise);
            Leaf { sum, limits, hurdle: limits.score(sum) + least_gain }
        };
        let allowed = self.features.for_node(&self.seedling, draw, reach);
        Question { leaves: nodes.iter().map(leaf).collect(), nodes, allowed, draw }
    }

    /// The best answer among one panel's features, given each leaf's histogram of that panel.
    pub(super) fn search(&self, question: &Question, panel: usize, histograms: &[&Histogram]) -> Option<Choice> {
        let (table, owned) = (self.seedling.table, &self.features.owned[panel]);
        let (panel, mut best) = (&*table.panels()[panel], None::<Leader>);
        let is_allowed =
            |&lane: &usize| question.allowed.as_ref().is_none_or(|allowed| allowed[panel.features[lane].index()]);
        let consider = |best: &mut Option<Leader>, lane: usize, (gain, test): (f64, Test)| {
            if gain > 0.0 {
                let feature = panel.features[lane];
                let rank = (self.rounded.noise.blur(gain, question.draw.with(2 + u64::from(feature.0))), feature);
                if best.as_ref().is_none_or(|(best, ..)| beats(rank, *best)) {
                    *best = Some((rank, lane, test));
                }
            }
        };
        let cannot_split = |strip: usize| {
            question.leaves.iter().zip(histograms).all(|(leaf, histogram)| {
                histogram.is_lopsided(panel.strips[strip], leaf.sum.rows - leaf.limits.min_rows as i64)
            })
        };
        for &(strip, bits) in owned.numbers.iter().filter(|(strip, _)| !cannot_split(*strip)) {
            let lanes = (0..SCAN_LANES).filter(|at| bits >> at & 1 == 1).map(|at| strip * SCAN_LANES + at);
            // Without noise, a lane is of no interest unless it matches the best so far.
            let (lanes, runners_up) = (lanes.filter(is_allowed), !self.rounded.noise.is_silent());
            let wanted = Wanted {
                lanes: lanes.clone().fold(0, |bits, lane| bits | 1 << (lane % SCAN_LANES)),
                floor: best.as_ref().filter(|_| !runners_up).map_or(0.0, |((gain, _), ..)| *gain),
                runners_up,
            };
            if wanted.lanes != 0
                && let Some(found) = self.best_thresholds(&question.leaves, histograms, panel, strip, wanted)
            {
                for lane in lanes {
                    let (gain, bin) = found[lane % SCAN_LANES];
                    consider(&mut best, lane, (gain, Test::UpTo(bin)));
                }
            }
        }
        for lane in owned.categories.iter().copied().filter(is_allowed) {
            let levels = table.bins()[panel.features[lane].index()].count() - 1;
            consider(&mut best, lane, self.best_levels(&question.leaves, histograms, panel.lane(lane), levels));
        }

        let ((merit, feature), lane, test) = best?;
        let condition = match (&test, &table.bins()[feature.index()]) {
            (Test::UpTo(bin), FeatureBins::Edges(edges)) if *bin <= edges.len() => Condition::AtMost(edges[bin - 1]),
            (Test::UpTo(_), _) => Condition::AtMost(f64::INFINITY),
            (Test::Among(bins), _) => {
                Condition::OneOf(bins.iter().filter_map(|&bin| (bin as u32).checked_sub(1)).collect())
            }
        };
        let outcome = |(leaf, histogram): (&Leaf, &&Histogram)| {
            self.outcome(leaf, histogram.lane(panel.lane(lane)), feature, &test)
        };
        Some(Choice {
            merit,
            feature,
            condition,
            outcomes: question.leaves.iter().zip(histograms).map(outcome).collect(),
        })
    }

    /// The best threshold of each lane of a strip and what it gains beyond the leaves' hurdles, unless it is known
    /// that none is wanted.
    #[inline]
    fn best_thresholds(
        &self,
        leaves: &[Leaf],
        histograms: &[&Histogram],
        panel: &Panel,
        strip: usize,
        wanted: Wanted,
    ) -> Option<[(f64, usize); SCAN_LANES]> {
        let (constraints, backend) = (self.seedling.constraints, self.context.backend);
        let (numbers, mut strip) = (&panel.features[strip * SCAN_LANES..panel.numbers], panel.strips[strip]);
        if numbers.len() < SCAN_LANES {
            // The first number is the tallest, and any categories after them may be taller.
            strip = Strip { bins: self.seedling.table.bins()[numbers[0].index()].count(), ..strip };
        }
        let mut directions = [0.0; SCAN_LANES];
        if !constraints.directions.is_empty() {
            directions
                .iter_mut()
                .zip(numbers)
                .for_each(|(direction, &feature)| *direction = constraints.direction(feature));
        }
        let rules = self.seedling.rules;
        let constrained =
            !constraints.directions.is_empty() || rules.reg_alpha > 0.0 || rules.max_delta_step.is_finite();
        let scan = |leaf: &Leaf, histogram| Scan {
            histogram,
            strip,
            total: leaf.sum,
            limits: leaf.limits,
            directions,
            constrained,
        };
        if let ([leaf], [histogram]) = (leaves, histograms) {
            return scan(leaf, histogram).best(leaf.hurdle, wanted, backend);
        }
        let mut gains = vec![[0.0; SCAN_LANES]; strip.bins];
        leaves
            .iter()
            .zip(histograms)
            .for_each(|(leaf, histogram)| scan(leaf, histogram).add_gains(leaf.hurdle, &mut gains, backend));
        let mut best = [(0.0, 0); SCAN_LANES];
        for (bin, gains) in gains.iter().enumerate() {
            for (best, &gain) in best.iter_mut().zip(gains) {
                *best = std::hint::select_unpredictable(gain > best.0, (gain, bin), *best);
            }
        }
        Some(best)
    }

    fn outcome(&self, leaf: &Leaf, lane: Lane, feature: FeatureId, test: &Test) -> Option<Outcome> {
        let direction = self.seedling.constraints.direction(feature);
        let scored = |left, missing| Some((leaf.limits.split_score(left, leaf.sum - left, direction)?, left, missing));
        let (score, left, missing) = match test {
            Test::Among(bins) => {
                let missing = if bins.contains(&0) { Missing::Left } else { Missing::Right };
                scored(lane.sum(bins.iter().copied()), missing)
            }
            Test::UpTo(bin) => {
                let (missing, end) = (lane.get(0), self.seedling.table.bins()[feature.index()].count());
                let left =
                    if 2 * bin < end { lane.sum(1..bin + 1) } else { leaf.sum - missing - lane.sum(bin + 1..end) };
                let mut sides = [scored(left, Missing::Right), scored(left + missing, Missing::Left)];
                // Where it makes no difference here, missing values will follow most of the rows.
                if 2 * left.rows > leaf.sum.rows {
                    sides.reverse();
                }
                sides.into_iter().flatten().reduce(|best, other| if other.0 > best.0 { other } else { best })
            }
        }?;
        let gain = (score - leaf.limits.score(leaf.sum)) * self.rounded.gain_unit() * self.seedling.rules.weight_unit;
        (score > leaf.hurdle).then_some(Outcome { left, missing, gain })
    }
}
