//! Finding the best split of one leaf, or the best that a level of leaves can share.

use lodgepole_data::FeatureBins;
use lodgepole_kernels::{Draw, GradientSum, Histogram, Lane, Limits, SCAN_LANES, Scan};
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
        let (table, used) = (self.seedling.table, &self.features.lanes[panel]);
        let mut best: Option<((f64, FeatureId), usize, Test)> = None;
        let features = &table.panels()[panel].features;
        for lanes in used.chunk_by(|a, b| a / SCAN_LANES == b / SCAN_LANES) {
            let first_lane = lanes[0] - lanes[0] % SCAN_LANES;
            let allowed = lanes.iter().map(|&lane| (lane, features[lane]));
            let allowed =
                allowed.filter(|(_, feature)| question.allowed.as_ref().is_none_or(|allowed| allowed[feature.index()]));
            let features = &features[first_lane..features.len().min(first_lane + SCAN_LANES)];
            let mut thresholds = None;
            for (lane, feature) in allowed {
                let (gain, test) = match &table.bins()[feature.index()] {
                    FeatureBins::Levels(levels) => {
                        self.best_levels(&question.leaves, histograms, lane, *levels as usize)
                    }
                    _ => {
                        let scan = || self.best_thresholds(&question.leaves, histograms, first_lane, features);
                        let (gain, bin) = thresholds.get_or_insert_with(scan)[lane - first_lane];
                        (gain, Test::UpTo(bin))
                    }
                };
                let rank = (self.rounded.noise.blur(gain, question.draw.with(2 + u64::from(feature.0))), feature);
                if gain > 0.0 && best.as_ref().is_none_or(|(best, ..)| beats(rank, *best)) {
                    best = Some((rank, lane, test));
                }
            }
        }

        let ((merit, feature), lane, test) = best?;
        let condition = match (&test, &table.bins()[feature.index()]) {
            (Test::UpTo(bin), FeatureBins::Edges(edges)) if *bin <= edges.len() => Condition::AtMost(edges[bin - 1]),
            (Test::UpTo(_), _) => Condition::AtMost(f64::INFINITY),
            (Test::Among(bins), _) => {
                Condition::OneOf(bins.iter().filter_map(|&bin| (bin as u32).checked_sub(1)).collect())
            }
        };
        let outcome =
            |(leaf, histogram): (&Leaf, &&Histogram)| self.outcome(leaf, histogram.lane(lane), feature, &test);
        Some(Choice {
            merit,
            feature,
            condition,
            outcomes: question.leaves.iter().zip(histograms).map(outcome).collect(),
        })
    }

    /// Each lane's best threshold, and what it gains beyond the leaves' hurdles.
    fn best_thresholds(
        &self,
        leaves: &[Leaf],
        histograms: &[&Histogram],
        first_lane: usize,
        features: &[FeatureId],
    ) -> [(f64, usize); SCAN_LANES] {
        let (constraints, backend) = (self.seedling.constraints, self.context.backend);
        let numbers = features.iter().map(|feature| &self.seedling.table.bins()[feature.index()]);
        let bins =
            numbers.filter(|bins| matches!(bins, FeatureBins::Edges(_))).map(FeatureBins::count).max().unwrap_or(0);
        let directions =
            std::array::from_fn(|lane| features.get(lane).map_or(0.0, |&feature| constraints.direction(feature)));
        let rules = self.seedling.rules;
        let constrained =
            !constraints.directions.is_empty() || rules.reg_alpha > 0.0 || rules.max_delta_step.is_finite();
        let scan = |leaf: &Leaf, histogram| Scan {
            histogram,
            first_lane,
            bins,
            total: leaf.sum,
            limits: leaf.limits,
            directions,
            constrained,
        };
        if let ([leaf], [histogram]) = (leaves, histograms) {
            return scan(leaf, histogram).best(backend).map(|(score, bin)| (score - leaf.hurdle, bin));
        }
        let mut gains = vec![[0.0; SCAN_LANES]; bins];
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
        best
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
