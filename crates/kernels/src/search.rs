//! Finding each value's bin.

/// Ascending bin edges, padded with infinities so that every search takes the same steps.
pub struct EdgeSearch(Vec<f64>);

impl EdgeSearch {
    /// A search among these edges, which ascend.
    pub fn new(edges: &[f64]) -> Self {
        let mut padded = edges.to_vec();
        padded.resize((edges.len() + 1).next_power_of_two(), f64::INFINITY);
        Self(padded)
    }

    /// Writes 0 for NaN, and otherwise one more than the number of edges below the value.
    pub fn bins(&self, values: &[f64], bins: &mut [u32]) {
        let (whole, rest) = values.as_chunks::<8>();
        let (whole_bins, rest_bins) = bins[..values.len()].as_chunks_mut::<8>();
        whole_bins.iter_mut().zip(whole).for_each(|(bins, values)| *bins = self.together(values));
        rest_bins.iter_mut().zip(rest).for_each(|(bin, &value)| [*bin] = self.together(&[value]));
    }

    /// Several binary searches in step, which hides the wait for each one's loads.
    #[inline(always)]
    fn together<const N: usize>(&self, values: &[f64; N]) -> [u32; N] {
        let mut below = [0; N];
        let mut step = self.0.len() / 2;
        while step > 0 {
            for (below, &value) in below.iter_mut().zip(values) {
                // SAFETY: `below` is a sum of larger powers of two than `step`, each under the length, which is a
                // power of two; so `below + step` is under the length too.
                let edge = unsafe { *self.0.get_unchecked(*below + step - 1) };
                *below = std::hint::select_unpredictable(edge < value, *below + step, *below);
            }
            step /= 2;
        }
        std::array::from_fn(|at| below[at] as u32 + u32::from(!values[at].is_nan()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_match_a_count_of_edges() {
        let mut values: Vec<f64> = (-3..600).map(|value| f64::from(value) / 2.0).collect();
        values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
        for count in [0, 1, 2, 7, 8, 254, 255, 256] {
            let edges: Vec<f64> = (0..count).map(f64::from).collect();
            let mut bins = vec![0; values.len()];
            EdgeSearch::new(&edges).bins(&values, &mut bins);
            for (value, bin) in values.iter().zip(bins) {
                let expected = if value.is_nan() { 0 } else { 1 + edges.iter().filter(|&edge| edge < value).count() };
                assert_eq!(bin as usize, expected);
            }
        }
    }
}
