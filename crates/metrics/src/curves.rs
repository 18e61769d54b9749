//! Areas under the curves that a falling threshold traces.

use lodgepole_group::{Group, GroupError, Solo};
use lodgepole_kernels::math::{exponent, power_of_two, round};

use crate::Scored;
use crate::pointwise::{is_probability, ratio};

const BINS: usize = 4096;

/// The weights of the negative and the positive rows that share a score.
type Step = [i64; 2];

#[derive(Clone, Copy)]
pub(crate) enum Curve {
    Roc,
    PrecisionRecall,
}

impl Curve {
    /// The area from a histogram whose bins divide the range of the log odds about evenly. It thus tells rows
    /// apart near 0 and 1, and also in the first rounds, when all probabilities are close to the prior.
    pub fn binned(self, scored: &Scored, group: &dyn Group) -> Result<f64, GroupError> {
        self.mean_area(scored, group, |class| {
            let (mut least, mut most, mut valid) = (f64::INFINITY, f64::NEG_INFINITY, true);
            for (score, _) in class.rows() {
                (least, most, valid) = (least.min(score), most.max(score), valid & is_probability(score));
            }
            let (least, most, valid) =
                group.reduce((least, most, valid), |a, b| (a.0.min(b.0), a.1.max(b.1), a.2 & b.2))?;
            if !valid {
                return Ok(None);
            }
            let top = log_odds(most);
            let scale = BINS as f64 / (top - log_odds(least)).max(1) as f64;
            let mut steps = vec![[0; 2]; BINS];
            for (score, step) in class.rows() {
                let bin = &mut steps[(((top - log_odds(score)) as f64 * scale) as usize).min(BINS - 1)];
                *bin = add(*bin, step);
            }
            group.sum(steps.as_flattened_mut())?;
            Ok(Some(steps))
        })
    }

    /// The area from every distinct score.
    pub fn sorted(self, scored: &Scored) -> Result<f64, GroupError> {
        self.mean_area(scored, &Solo, |class| {
            let mut rows: Vec<_> = class.rows().collect();
            rows.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let steps = rows.chunk_by(|a, b| a.0 == b.0).map(|tied| tied.iter().map(|row| row.1).fold([0; 2], add));
            Ok(rows.iter().all(|row| !row.0.is_nan()).then(|| steps.collect()))
        })
    }

    /// The mean over the columns that have an area, or NaN if `steps` refuses the scores of any.
    fn mean_area(
        self,
        scored: &Scored,
        group: &dyn Group,
        steps: impl Fn(Class) -> Result<Option<Vec<Step>>, GroupError>,
    ) -> Result<f64, GroupError> {
        let [weight] = group.totals([scored.total_weight()])?;
        if !weight.is_normal() {
            return Ok(f64::NAN);
        }
        let unit = power_of_two(49 - exponent(weight));
        let mut areas = Vec::new();
        for column in 0..scored.width {
            let Some(steps) = steps(Class { scored, column, unit })? else { return Ok(f64::NAN) };
            areas.extend(self.area(&steps));
        }
        Ok(ratio(areas.iter().sum(), areas.len() as f64))
    }

    /// The area under steps in order of falling score, unless a class that it needs is absent.
    fn area(self, steps: &[Step]) -> Option<f64> {
        let (mut negatives, mut positives, mut area) = (0.0, 0.0, 0.0);
        for [negative, positive] in steps.iter().map(|step| step.map(|weight| weight as f64)) {
            (negatives, positives) = (negatives + negative, positives + positive);
            area += match self {
                Self::Roc => negative * (positives - 0.5 * positive),
                Self::PrecisionRecall if positive > 0.0 => positive * (positives / (positives + negatives)),
                Self::PrecisionRecall => 0.0,
            };
        }
        let whole = match self {
            Self::Roc => positives * negatives,
            Self::PrecisionRecall => positives,
        };
        (whole > 0.0).then(|| area / whole)
    }
}

/// One class against the rest.
struct Class<'a> {
    scored: &'a Scored<'a>,
    column: usize,
    /// The integer that stands for a weight of 1. It brings the total weight near 2^50, where sums are exact.
    unit: f64,
}

impl Class<'_> {
    /// The score and step of each row that has weight.
    fn rows(&self) -> impl Iterator<Item = (f64, Step)> {
        let positive = if self.scored.is_wide() { self.column as f64 } else { 1.0 };
        (0..self.scored.rows()).filter_map(move |row| {
            let (label, score) = self.scored.pair(row, self.column);
            let weight = round(self.scored.weight(row) * self.unit);
            let hit = weight * i64::from(label == positive);
            (weight > 0).then_some((score, [weight - hit, hit]))
        })
    }
}

fn add(a: Step, b: Step) -> Step {
    [a[0] + b[0], a[1] + b[1]]
}

/// Roughly proportional to the log odds, and never falling: a float's bits are a piecewise linear logarithm.
fn log_odds(probability: f64) -> i64 {
    let log = |share: f64| share.clamp(f64::EPSILON, 1.0).to_bits() as i64;
    log(probability) - log(1.0 - probability)
}
