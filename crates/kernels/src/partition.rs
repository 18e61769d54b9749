//! Dividing a list of rows in two.

use crate::Backend;

/// Moves the rows for which `goes_left` holds to the front, keeping their order, and says how many they are.
///
/// `goes_left` sees the rows in order, and `scratch` is at least as long as `rows`.
#[inline]
pub fn partition(rows: &mut [u16], scratch: &mut [u16], goes_left: impl FnMut(u16) -> bool) -> usize {
    finish(rows, scratch, 0, 0, goes_left)
}

/// Goes on from where `left` of the first `done` rows are at the front and the others are in `scratch`.
#[inline]
fn finish(
    rows: &mut [u16],
    scratch: &mut [u16],
    done: usize,
    mut left: usize,
    mut goes_left: impl FnMut(u16) -> bool,
) -> usize {
    let scratch = &mut scratch[..rows.len()];
    assert!(left <= done);
    for at in done..rows.len() {
        let row = rows[at];
        // Writing to both sides and advancing one avoids a branch that could not be predicted.
        // SAFETY: `left` rises by at most one a turn, so `left <= at`, and both slices are longer than `at`.
        unsafe {
            *rows.get_unchecked_mut(left) = row;
            *scratch.get_unchecked_mut(at - left) = row;
        }
        left += usize::from(goes_left(row));
    }
    let right = &mut rows[left..];
    right.copy_from_slice(&scratch[..right.len()]);
    left
}

/// [`partition`] by whether each row's code is marked in `left`.
pub fn partition_bytes(
    rows: &mut [u16],
    scratch: &mut [u16],
    codes: &[u8],
    left: &[bool; 256],
    backend: Backend,
) -> usize {
    let (done, went_left) = match backend.level {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) => avx512::begin(token, rows, scratch, codes, left),
        _ => (0, 0),
    };
    finish(rows, scratch, done, went_left, |row| left[usize::from(codes[usize::from(row)])])
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    fearless_simd::kernel!(
        /// Divides whole runs of 32 rows, and says how many rows it did and how many went left.
        ///
        /// Rows ascend, so in a large node a run's codes lie within a few cache lines, which two permutes search
        /// faster than 32 loads.
        #[inline]
        pub(super) fn begin(
            token: Avx512,
            rows: &mut [u16],
            scratch: &mut [u16],
            codes: &[u8],
            left: &[bool; 256],
        ) -> (usize, usize) {
            let look_up = |bytes: &[u8; 256], at: __m512i| {
                let table: [__m512i; 4] = cast(*bytes);
                let (low, high) = (
                    _mm512_permutex2var_epi8(table[0], at, table[1]),
                    _mm512_permutex2var_epi8(table[2], at, table[3]),
                );
                _mm512_mask_blend_epi8(_mm512_movepi8_mask(at), low, high)
            };
            let (marks, mut done, mut went_left) = (left.map(u8::from), 0, 0);
            let Some(last_row) = codes.len().checked_sub(1) else { return (0, 0) };
            let last_row = _mm512_set1_epi16(last_row.min(u16::MAX.into()) as i16);
            while let Some(run) = rows[done..].first_chunk::<32>() {
                let numbers: __m512i = cast(*run);
                let offsets = _mm512_sub_epi16(numbers, _mm512_set1_epi16(run[0] as i16));
                let is_near = _mm512_cmpgt_epu16_mask(offsets, _mm512_set1_epi16(255)) == 0;
                // Each code is in the low byte of its row's lane.
                let found = match codes[usize::from(run[0])..].first_chunk() {
                    Some(near) if is_near => look_up(near, offsets),
                    _ => {
                        assert!(_mm512_cmpgt_epu16_mask(numbers, last_row) == 0);
                        // A volatile read keeps the compiler from picking each row out of the vector, which is slower.
                        // SAFETY: `row` is a reference, and every row of the run was just found to be within `codes`.
                        let code =
                            |row: &u16| unsafe { *codes.get_unchecked(usize::from(std::ptr::read_volatile(row))) };
                        let four = |at: usize| {
                            run[at..at + 4].iter().rev().fold(0, |bits, row| bits << 16 | i64::from(code(row)))
                        };
                        _mm512_setr_epi64(four(0), four(4), four(8), four(12), four(16), four(20), four(24), four(28))
                    }
                };
                let mask = _mm512_test_epi16_mask(look_up(&marks, found), _mm512_set1_epi16(1));
                // Whole vectors are stored, over rows that have been read already or over spare room.
                rows[went_left..][..32]
                    .copy_from_slice(&cast::<_, [u16; 32]>(_mm512_maskz_compress_epi16(mask, numbers)));
                scratch[done - went_left..][..32]
                    .copy_from_slice(&cast::<_, [u16; 32]>(_mm512_maskz_compress_epi16(!mask, numbers)));
                (done, went_left) = (done + 32, went_left + mask.count_ones() as usize);
            }
            (done, went_left)
        }
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn every_back_end_keeps_the_order() {
        let codes: Vec<u8> = (0..3000).map(|row| Draw(1).with(row).0 as u8).collect();
        let left = std::array::from_fn(|code| Draw(2).with(code as u64).unit() < 0.4);
        for (share, backend) in [0.0, 0.01, 0.05, 0.13, 0.5, 1.0]
            .into_iter()
            .flat_map(|share| Backend::available().into_iter().map(move |b| (share, b)))
        {
            let mut rows: Vec<u16> = (0..3000).filter(|&row| Draw(3).with(row.into()).unit() < share).collect();
            let expected: (Vec<u16>, Vec<u16>) =
                rows.iter().partition(|&&row| left[usize::from(codes[usize::from(row)])]);
            let mut scratch = vec![0; rows.len()];
            assert_eq!(partition_bytes(&mut rows, &mut scratch, &codes, &left, backend), expected.0.len());
            assert_eq!(rows, [expected.0, expected.1].concat());
        }
    }
}
