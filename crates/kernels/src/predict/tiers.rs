//! A search with 16 thresholds in a node, for vectors that can compare but cannot look up a table.
//!
//! The lowest tier is all the thresholds in order, and each higher one is every 16th of the one below. They are stored
//! from the top down.

use super::{Lanes, Number};
use crate::Backend;

const NODE_BITS: usize = 4;
const NODE: usize = 1 << NODE_BITS;

/// The bits of a rank that each tier settles together with those above it, from the top down.
fn widths(depth: usize) -> impl Iterator<Item = usize> {
    (depth.saturating_sub(1) % NODE_BITS + 1..=depth).step_by(NODE_BITS)
}

/// The tiers of fewer than `2^depth` ascending thresholds. Nothing is greater than infinity, which pads them.
pub(super) fn arrange(sorted: &[f64], depth: usize) -> Vec<f64> {
    let tier = |bits: usize| (1..=1usize << bits).map(move |at| sorted.get((at << (depth - bits)) - 1));
    widths(depth).flat_map(tier).map(|threshold| threshold.copied().unwrap_or(f64::INFINITY)).collect()
}

/// Writes how many thresholds are less than each cell.
pub(super) fn search<T: Number>(
    backend: Backend,
    tiers: &[T],
    depth: usize,
    cells: &Lanes<T>,
    ranks: &mut [T::Position],
) {
    let mut widths = widths(depth);
    let Some(bits) = widths.next() else { return };
    let (top, mut rest) = tiers.split_at(1 << bits);
    fearless_simd::dispatch!(backend.level, simd => {
        // All rows meet the same top node, so there a vector holds rows. Below, it holds one row's thresholds.
        T::count_below_each(simd, &top[..top.len() - 1], cells, ranks);
        for bits in widths {
            let tier;
            (tier, rest) = rest.split_at(1 << bits);
            let nodes = tier.as_chunks::<NODE>().0;
            #[cfg(target_arch = "x86_64")]
            if let fearless_simd::Level::Avx2(token) = backend.level {
                use bytemuck::{cast_slice as cast, cast_slice_mut as cast_mut};
                match size_of::<T>() {
                    4 => super::avx2::refine_singles(token, cast(nodes), cast(&cells.0), cast_mut(ranks)),
                    _ => super::avx2::refine_doubles(token, cast(nodes), cast(&cells.0), cast_mut(ranks)),
                }
                continue;
            }
            for (rank, &cell) in ranks.iter_mut().zip(&cells.0) {
                let node: u64 = (*rank).into();
                *rank = ((node as u32) << NODE_BITS | cell.count_below(simd, &nodes[node as usize])).into();
            }
        }
    });
}
