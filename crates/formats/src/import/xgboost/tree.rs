//! One of XGBoost's trees as ours.

use lodgepole_model::{Condition, FeatureId, Missing, Node, Split, Tree};

use super::document::{Arrays, Flag, count};
use crate::import::draft::lay_out;
use crate::import::{Allowance, Imported, entry};

/// A tree for each value that a leaf holds, with those values multiplied by `scale`.
pub(super) fn convert(arrays: &Arrays, scale: f64, allowance: &mut Allowance) -> Imported<Vec<Tree>> {
    let (width, ids) = (count(&arrays.tree_param.size_leaf_vector)?.max(1), arrays.left_children.len());
    allowance.spend(width.saturating_mul(ids.max(1) * Allowance::NODE))?;
    let tree = |margin| {
        lay_out(ids, |id| {
            let hessian = statistic(&arrays.sum_hessian, id);
            if arrays.left_children[id] == -1 {
                let value = scale * f64::from(leaf_value(arrays, id, margin, width)?);
                return Ok((Node { split: None, value, rows: 0, hessian }, [0; 2]));
            }
            let (split, children) = split(arrays, id, allowance)?;
            Ok((Node { split: Some(split), value: 0.0, rows: 0, hessian }, children))
        })
    };
    (0..width).map(tree).collect()
}

/// A number that prediction does not need, and which some trees lack.
fn statistic(numbers: &[Option<f32>], id: usize) -> f64 {
    numbers.get(id).copied().flatten().filter(|number| number.is_finite()).unwrap_or(0.0).into()
}

fn leaf_value(arrays: &Arrays, id: usize, margin: usize, width: usize) -> Imported<f32> {
    let place = |leaf: usize| leaf.saturating_mul(width).saturating_add(margin);
    let value = match &arrays.leaf_weights {
        _ if width == 1 => entry("split_conditions", &arrays.split_conditions, id)?,
        // A leaf has no children, so the place of its right one holds its number among the leaves.
        Some(weights) => {
            entry("leaf_weights", weights, place(entry("right_children", &arrays.right_children, id)? as usize))?
        }
        None => entry("base_weights", &arrays.base_weights, place(id))?,
    };
    Ok(value.unwrap_or(f32::NAN))
}

/// A node's split, and its children in the order that we need.
fn split(arrays: &Arrays, id: usize, allowance: &mut Allowance) -> Imported<(Split, [usize; 2])> {
    let mut children = [arrays.left_children[id], entry("right_children", &arrays.right_children, id)?];
    let default = entry("default_left", &arrays.default_left, id)?;
    let mut missing_left = matches!(default, Flag::Integer(1..) | Flag::Boolean(true));
    let condition = if arrays.split_type.get(id).is_some_and(|&kind| kind != 0) {
        // XGBoost's sets go right and ours go left.
        children.reverse();
        missing_left = !missing_left;
        let codes = set(arrays, id).ok_or_else(|| format!("node {id} lacks its categories"))?;
        allowance.spend(codes.len())?;
        Condition::OneOf(codes.to_vec())
    } else {
        Condition::AtMost(greatest_below(entry("split_conditions", &arrays.split_conditions, id)?.unwrap_or(f32::NAN)))
    };
    let feature = FeatureId(entry("split_indices", &arrays.split_indices, id)?);
    let missing = if missing_left { Missing::Left } else { Missing::Right };
    let split = Split { feature, condition, missing, left: 0, gain: statistic(&arrays.loss_changes, id) };
    Ok((split, children.map(|child| child as usize)))
}

fn set(arrays: &Arrays, id: usize) -> Option<&[u32]> {
    let at = arrays.categories_nodes.binary_search(&id).ok()?;
    arrays.categories.get(*arrays.categories_segments.get(at)?..)?.get(..*arrays.categories_sizes.get(at)?)
}

/// The greatest `f64` that is less than `limit` once it is rounded to 32 bits, which is how XGBoost compares.
fn greatest_below(limit: f32) -> f64 {
    if limit == f32::NEG_INFINITY {
        return f64::NEG_INFINITY;
    }
    // Rounding treats infinity as the power of two that follows the greatest finite number.
    let beyond = 2.0 * f64::from(f32::MAX) - f64::from(f32::MAX.next_down());
    let [below, at] = [limit.next_down(), limit].map(|end| f64::from(end).clamp(-beyond, beyond));
    let halfway = (below + at) / 2.0;
    if (halfway as f32) < limit { halfway } else { halfway.next_down() }
}

#[cfg(test)]
mod tests {
    use super::greatest_below;

    #[test]
    fn a_threshold_divides_doubles_as_rounding_them_would() {
        let spread = (0..=u32::MAX).step_by(65_521).map(f32::from_bits).filter(|limit| limit.is_finite());
        for limit in spread.chain([0.0, -0.0, 1.0, 1e-45, f32::MAX, f32::MIN, f32::INFINITY]) {
            let threshold = greatest_below(limit);
            assert!((threshold as f32) < limit && threshold.next_up() as f32 >= limit, "{limit:e}");
        }
    }
}
