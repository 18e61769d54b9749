//! Finding each value's bin.

use crate::Backend;
use crate::predict::{Lanes, Number, Ranks, TILE, Thresholds};

/// Past this many edges, a level of the search no longer fits in registers.
const MOST_TILED_EDGES: usize = 255;

/// Ascending bin edges, arranged so that every search takes the same steps.
pub struct EdgeSearch {
    /// The edges, and then infinities up to a power of two.
    padded: Vec<f64>,
    /// The same as prediction searches them, a tile at a time, where that is faster.
    tree: Option<Box<(Thresholds, Backend)>>,
}

impl EdgeSearch {
    /// A search among these edges, which ascend.
    pub fn new(edges: &[f64]) -> Self {
        let mut padded = edges.to_vec();
        padded.resize((edges.len() + 1).next_power_of_two(), f64::INFINITY);
        Self { padded, tree: None }
    }

    /// The same search, for long runs of values. It takes longer to set up.
    pub fn in_bulk(edges: &[f64], backend: Backend) -> Self {
        let pays = !backend.is_portable() && (1..=MOST_TILED_EDGES).contains(&edges.len());
        Self { tree: pays.then(|| Box::new((Thresholds::new(edges, backend), backend))), ..Self::new(edges) }
    }

    /// Writes 0 for NaN, and otherwise one more than the number of edges below the value.
    pub fn bins(&self, values: &[f64], bins: &mut [u32]) {
        let (mut values, mut bins) = (values, &mut bins[..values.len()]);
        if let Some((tree, backend)) = self.tree.as_deref().filter(|_| values.len() >= TILE) {
            let (tiles, tile_bins);
            ((tiles, values), (tile_bins, bins)) = (values.as_chunks(), bins.as_chunks_mut());
            by_tiles(tree, *backend, tiles, tile_bins);
        }
        let ((whole, rest), (whole_bins, rest_bins)) = (values.as_chunks::<8>(), bins.as_chunks_mut::<8>());
        whole_bins.iter_mut().zip(whole).for_each(|(bins, values)| *bins = self.together(values));
        rest_bins.iter_mut().zip(rest).for_each(|(bin, &value)| [*bin] = self.together(&[value]));
    }

    /// Several binary searches in step, which hides the wait for each one's loads.
    #[inline(always)]
    fn together<const N: usize>(&self, values: &[f64; N]) -> [u32; N] {
        let mut below = [0; N];
        let mut step = self.padded.len() / 2;
        while step > 0 {
            for (below, &value) in below.iter_mut().zip(values) {
                // SAFETY: `below` is a sum of larger powers of two than `step`, each under the length, which is a
                // power of two; so `below + step` is under the length too.
                let edge = unsafe { *self.padded.get_unchecked(*below + step - 1) };
                *below = std::hint::select_unpredictable(edge < value, *below + step, *below);
            }
            step /= 2;
        }
        std::array::from_fn(|at| below[at] as u32 + u32::from(!values[at].is_nan()))
    }
}

/// Values that are all exactly `f32`, as most are, go twice as many to a vector and through half as many registers.
fn by_tiles(tree: &Thresholds, backend: Backend, tiles: &[[f64; TILE]], bins: &mut [[u32; TILE]]) {
    #[inline(always)]
    fn write<T: Number>(ranks: &mut Ranks, tree: &Thresholds, backend: Backend, cells: &Lanes<T>, bins: &mut [u32]) {
        ranks.find(backend, tree, cells);
        for ((bin, &rank), &cell) in bins.iter_mut().zip(ranks.numbers::<T>()).zip(&cells.0) {
            *bin = rank.into() as u32 + u32::from(cell.partial_cmp(&cell).is_some());
        }
    }
    let (mut ranks, mut singles) = (Ranks::default(), Lanes::<f32>::default());
    backend.vectorize(
        #[inline(always)]
        || {
            for (values, bins) in tiles.iter().zip(bins) {
                let mut rounded = 0;
                for (single, &value) in singles.0.iter_mut().zip(values) {
                    *single = value as f32;
                    rounded |= f64::from(*single).to_bits() ^ value.to_bits();
                }
                match rounded {
                    0 => write(&mut ranks, tree, backend, &singles, bins),
                    _ => write(&mut ranks, tree, backend, &Lanes(*values), bins),
                }
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_match_a_count_of_edges() {
        for (count, unit) in [0, 1, 2, 7, 8, 100, 254, 255, 256].into_iter().flat_map(|n| [(n, 1.0), (n, 0.1)]) {
            let edges: Vec<f64> = (0..count).map(|edge| f64::from(edge) * unit).collect();
            let exact = || (-3..600).map(|value| f64::from(value) / 2.0 * unit);
            let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0];
            let singles = odd.into_iter().chain(exact()).map(|value| f64::from(value as f32));
            let values: Vec<f64> = singles.chain(odd).chain([1e300, -1e300, 1e-300]).chain(exact()).collect();
            let bulk = Backend::available().into_iter().map(|backend| EdgeSearch::in_bulk(&edges, backend));
            for search in bulk.chain([EdgeSearch::new(&edges)]) {
                let mut bins = vec![0; values.len()];
                search.bins(&values, &mut bins);
                for (value, bin) in values.iter().zip(bins) {
                    let below = edges.iter().filter(|&edge| edge < value).count();
                    assert_eq!(bin as usize, if value.is_nan() { 0 } else { 1 + below });
                }
            }
        }
    }
}
