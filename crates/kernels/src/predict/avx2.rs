//! The steps for which the portable form would cross the halves of a vector too often.

use std::arch::x86_64::*;

use bytemuck::cast;
use fearless_simd::kernel;

use super::{BAND, Lanes};

/// Defines the step that takes each row from its node to its place among that node's 16 thresholds. There is a power
/// of two of nodes. `$below` has minus one in 32-bit lanes, as many for each lesser threshold as it fills.
macro_rules! refine {
    ($name:ident, $number:ty, $rank:ty, |$node:ident, $cell:ident| $below:expr) => {
        kernel!(
            pub(super) fn $name(_token: Avx2, nodes: &[[$number; 16]], cells: &[$number], ranks: &mut [$rank]) {
                let Some(last) = nodes.len().checked_sub(1) else { return };
                for (ranks, cells) in ranks.as_chunks_mut::<8>().0.iter_mut().zip(cells.as_chunks::<8>().0) {
                    let below = |row: usize| {
                        // A volatile read keeps the compiler from picking each rank out of a vector, which is slower.
                        // SAFETY: it is a read through a reference.
                        let rank = unsafe { std::ptr::read_volatile(&ranks[row]) };
                        let ($node, $cell) = (nodes[rank as usize & last], cells[row]);
                        $below
                    };
                    // Eight sums of lanes are cheaper together than apart.
                    let two = |row: usize| _mm256_packs_epi32(below(row), below(row + 1));
                    let (first, second) = (_mm256_packs_epi16(two(0), two(2)), _mm256_packs_epi16(two(4), two(6)));
                    let crossed = _mm256_permute2x128_si256::<0x21>(first, second);
                    let fours = _mm256_add_epi8(_mm256_blend_epi32::<0xf0>(first, second), crossed);
                    let pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), fours);
                    let lanes: [u32; 8] = cast(_mm256_madd_epi16(pairs, _mm256_set1_epi16(-1)));
                    let count = |row: usize| <$rank>::from(lanes[row] / (size_of::<$number>() as u32 / 4));
                    *ranks = std::array::from_fn(|row| ranks[row] << 4 | count(row));
                }
            }
        );
    };
}

refine!(refine_singles, f32, u32, |node, cell| {
    let below = |thresholds| _mm256_castps_si256(_mm256_cmp_ps::<_CMP_GT_OQ>(_mm256_set1_ps(cell), thresholds));
    let [low, high] = cast(node);
    _mm256_add_epi32(below(low), below(high))
});

refine!(refine_doubles, f64, u64, |node, cell| {
    let below = |thresholds| _mm256_castpd_si256(_mm256_cmp_pd::<_CMP_GT_OQ>(_mm256_set1_pd(cell), thresholds));
    let [a, b, c, d] = cast(node);
    _mm256_add_epi32(_mm256_add_epi32(below(a), below(b)), _mm256_add_epi32(below(c), below(d)))
});

kernel!(
    /// See [`super::transpose`].
    pub(super) fn transpose(
        _token: Avx2,
        cells: &[f32],
        stride: usize,
        count: usize,
        columns: &mut [Lanes<f32>; BAND],
    ) {
        for first in (0..count).step_by(8) {
            let rows: [_; 8] = std::array::from_fn(|row| &cells[(first + row).min(count - 1) * stride..][..BAND]);
            for (four, columns) in columns.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                // Loads put rows in both halves, which leaves two shuffles within each.
                let part = |row: usize| cast(rows[row].as_chunks::<4>().0[four]);
                let [a, b, c, d] = [0, 1, 2, 3].map(|row| _mm256_set_m128(part(row + 4), part(row)));
                let zip = |even, odd| [_mm256_unpacklo_ps(even, odd), _mm256_unpackhi_ps(even, odd)];
                let (even, odd) = (zip(a, c), zip(b, d));
                let (low, high) = (zip(even[0], odd[0]), zip(even[1], odd[1]));
                for (column, cells) in columns.iter_mut().zip([low[0], low[1], high[0], high[1]]) {
                    column.0[first..first + 8].copy_from_slice(&cast::<_, [f32; 8]>(cells));
                }
            }
        }
    }
);
