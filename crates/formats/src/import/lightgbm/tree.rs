//! One of LightGBM's trees as ours.

use lodgepole_model::{Condition, FeatureId, Missing, Node, Split, Tree};

use super::Fields;
use crate::import::draft::lay_out;
use crate::import::{Allowance, Imported, entry};
use crate::lightgbm::{CATEGORICAL, DEFAULT_LEFT, NAN_IS_MISSING, TINY, ZERO_IS_MISSING};

/// The tree, with its leaves' values multiplied by `scale`.
pub(super) fn convert(fields: &Fields, scale: f64, allowance: &mut Allowance) -> Imported<Tree> {
    if fields.words("is_linear").any(|word| word != "0") {
        return Err("it has linear_tree, and Lodgepole's leaves hold constants".into());
    }
    let (values, splits) = (fields.list::<f64>("leaf_value")?, Splits::read(fields)?);
    if values.is_empty() || values.len() != fields.count("num_leaves")? {
        return Err("it does not have a value for each leaf, so the file is damaged".into());
    }
    let inner = values.len() - 1;
    let rows = [fields.list::<u64>("internal_count")?, fields.list("leaf_count")?];
    let hessians = [fields.list::<f64>("internal_weight")?, fields.list("leaf_weight")?];
    // Leaves take the ids after the inner nodes'. The file gives a leaf's number with its bits inverted.
    let id = |child: i32| if child < 0 { inner + !child as usize } else { child as usize };
    lay_out(inner + values.len(), |node| {
        let (kind, at) = node.checked_sub(inner).map_or((0, node), |leaf| (1, leaf));
        let (rows, hessian) = (rows[kind].get(at).copied().unwrap_or(0), statistic(&hessians[kind], at));
        if node >= inner {
            return Ok((Node { split: None, value: scale * values[at], rows, hessian }, [0; 2]));
        }
        let children = [entry("left_child", &splits.left, at)?, entry("right_child", &splits.right, at)?];
        Ok((Node { split: Some(splits.split(at, allowance)?), value: 0.0, rows, hessian }, children.map(id)))
    })
}

/// A number that prediction does not need, and which older files lack.
fn statistic(numbers: &[f64], at: usize) -> f64 {
    numbers.get(at).copied().filter(|number| number.is_finite()).unwrap_or(0.0)
}

/// A tree's inner nodes.
struct Splits {
    features: Vec<u32>,
    gains: Vec<f64>,
    /// For a set, its position in `set_ends`.
    thresholds: Vec<f64>,
    decisions: Vec<u8>,
    left: Vec<i32>,
    right: Vec<i32>,
    set_ends: Vec<usize>,
    set_bits: Vec<u32>,
}

impl Splits {
    fn read(fields: &Fields) -> Imported<Self> {
        Ok(Self {
            features: fields.list("split_feature")?,
            gains: fields.list("split_gain")?,
            thresholds: fields.list("threshold")?,
            decisions: fields.list("decision_type")?,
            left: fields.list("left_child")?,
            right: fields.list("right_child")?,
            set_ends: fields.list("cat_boundaries")?,
            set_bits: fields.list("cat_threshold")?,
        })
    }

    fn split(&self, at: usize, allowance: &mut Allowance) -> Imported<Split> {
        let (decision, threshold) = (entry("decision_type", &self.decisions, at)?, self.thresholds.get(at));
        let threshold = *threshold.ok_or("a split has no threshold")?;
        let (condition, missing) = match decision & CATEGORICAL {
            0 => comparison(decision, threshold),
            _ => (Condition::OneOf(self.set(threshold as usize, allowance)?), Missing::Right),
        };
        let feature = FeatureId(entry("split_feature", &self.features, at)?);
        Ok(Split { feature, condition, missing, left: 0, gain: statistic(&self.gains, at) })
    }

    fn set(&self, at: usize, allowance: &mut Allowance) -> Imported<Vec<u32>> {
        let ends = self.set_ends.get(at..).and_then(<[usize]>::first_chunk);
        let words = ends.and_then(|&[start, end]| self.set_bits.get(start..end)).ok_or("a split lacks its set")?;
        allowance.spend(words.iter().map(|word| 1 + word.count_ones() as usize).sum())?;
        let words = words.iter().zip(0..=u32::MAX / 32).filter(|(word, _)| **word != 0);
        let codes =
            words.flat_map(|(word, at)| (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |b| at * 32 + b));
        Ok(codes.collect())
    }
}

fn comparison(decision: u8, threshold: f64) -> (Condition, Missing) {
    let missing = match (decision & (ZERO_IS_MISSING | NAN_IS_MISSING), decision & DEFAULT_LEFT != 0) {
        (ZERO_IS_MISSING, true) => Missing::LeftWithZero,
        (ZERO_IS_MISSING, false) => Missing::RightWithZero,
        (NAN_IS_MISSING, true) => Missing::Left,
        (NAN_IS_MISSING, false) => Missing::Right,
        // A column that had no missing values reads them as zero.
        _ if 0.0 <= threshold => Missing::Left,
        _ => Missing::Right,
    };
    // Tiny values are read as zero too, so they all go its way.
    let threshold = match threshold {
        _ if (0.0..=TINY).contains(&threshold) => TINY,
        _ if (-TINY..0.0).contains(&threshold) => (-TINY).next_down(),
        _ => threshold,
    };
    (Condition::AtMost(threshold), missing)
}
