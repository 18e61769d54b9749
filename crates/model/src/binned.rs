//! Columns of a packed file that hold only their bins, and where those can stand for the numbers that were lost.

use std::cell::LazyCell;
use std::sync::Arc;

use crate::{Column, Condition, Missing, Model, Split};

impl Column<'_> {
    /// The edges of the column's bins, if it has lost its numbers and reads only as some number in each cell's bin.
    pub fn lossy_edges(&self) -> Option<Arc<[f64]>> {
        self.values.stored_bins().filter(|stored| !stored.is_exact()).map(|stored| stored.edges().unwrap_or_default())
    }
}

/// Whether a split sends all the numbers of each bin the same way.
fn follows_edges(split: &Split, edges: &[f64]) -> bool {
    let is_edge = |threshold: f64| edges.get(edges.partition_point(|&edge| edge < threshold)) == Some(&threshold);
    matches!(split.missing, Missing::Left | Missing::Right)
        && matches!(split.condition, Condition::AtMost(threshold) if threshold == f64::INFINITY || is_edge(threshold))
}

impl Model {
    /// A test of whether bins with some edges, in place of an input's numbers, leave every prediction as it is.
    /// They do for a model that was trained on those bins.
    pub fn bins_suffice(&self) -> impl Fn(usize, &[f64]) -> bool {
        let by_input = LazyCell::new(|| {
            let mut by_input = vec![Vec::new(); self.schema.inputs.len()];
            for split in self.splits() {
                if let Some(splits) = by_input.get_mut(split.feature.index()) {
                    splits.push(split);
                }
            }
            by_input
        });
        move |input, edges| {
            self.schema.origin.is_none()
                && by_input.get(input).is_some_and(|splits| splits.iter().all(|split| follows_edges(split, edges)))
        }
    }
}
