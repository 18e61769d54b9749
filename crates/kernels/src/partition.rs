//! Dividing a list of rows in two.

use crate::Backend;

/// Moves the rows for which `goes_left` holds to the front, keeping their order, and says how many they are.
///
/// `goes_left` sees the rows in order, and `scratch` is at least as long as `rows`.
#[inline]
pub fn partition(
    rows: &mut [u16],
    scratch: &mut [u16],
    backend: Backend,
    mut goes_left: impl FnMut(u16) -> bool,
) -> usize {
    // Deciding many rows before any is moved lets their loads overlap, and leaves the moves to vectors.
    let (mut flags, mut left) = ([0; 256], 0);
    for done in (0..rows.len()).step_by(flags.len()) {
        let flags = &mut flags[..(rows.len() - done).min(256)];
        flags.iter_mut().zip(&rows[done..]).for_each(|(flag, &row)| *flag = u8::from(goes_left(row)));
        left = move_flagged(&mut rows[..done + flags.len()], scratch, (done, left), flags, backend);
    }
    join(rows, scratch, left)
}

/// [`advance`] by a flag for each row.
fn move_flagged(rows: &mut [u16], scratch: &mut [u16], from: (usize, usize), flags: &[u8], backend: Backend) -> usize {
    let reached = match backend.level {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) => avx512::flagged(token, rows, scratch, from, flags),
        _ => from,
    };
    let mut flags = flags[reached.0 - from.0..].iter();
    advance(rows, scratch, reached, |_| flags.next() == Some(&1))
}

/// Puts the rows that are in `scratch` after those that went left.
fn join(rows: &mut [u16], scratch: &[u16], left: usize) -> usize {
    let right = &mut rows[left..];
    right.copy_from_slice(&scratch[..right.len()]);
    left
}

/// Goes on from where `left` of the first `done` rows are at the front and the others are in `scratch`.
#[inline]
fn advance(
    rows: &mut [u16],
    scratch: &mut [u16],
    (done, mut left): (usize, usize),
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
    let reached = match backend.level {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) => avx512::begin(token, rows, scratch, codes, left),
        _ => (0, 0),
    };
    let went_left = advance(rows, scratch, reached, |row| left[usize::from(codes[usize::from(row)])]);
    join(rows, scratch, went_left)
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    fearless_simd::kernel!(
        /// Moves the next 32 rows, of which those in the mask go left.
        #[inline(always)]
        fn store(
            token: Avx512,
            rows: &mut [u16],
            scratch: &mut [u16],
            from: (usize, usize),
            mask: u32,
        ) -> (usize, usize) {
            let (done, left) = from;
            let numbers: __m512i = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&rows[done..][..32]));
            // Whole vectors are stored, over rows that have been read already or over spare room.
            rows[left..][..32].copy_from_slice(&cast::<_, [u16; 32]>(_mm512_maskz_compress_epi16(mask, numbers)));
            let others = cast::<_, [u16; 32]>(_mm512_maskz_compress_epi16(!mask, numbers));
            scratch[done - left..][..32].copy_from_slice(&others);
            (done + 32, left + mask.count_ones() as usize)
        }
    );

    fearless_simd::kernel!(
        /// Divides whole runs of 32 rows by their flags.
        #[inline]
        pub(super) fn flagged(
            token: Avx512,
            rows: &mut [u16],
            scratch: &mut [u16],
            from: (usize, usize),
            flags: &[u8],
        ) -> (usize, usize) {
            let mut reached = from;
            for &flags in flags.as_chunks::<32>().0 {
                reached = store(token, rows, scratch, reached, _mm256_test_epi8_mask(cast(flags), cast(flags)));
            }
            reached
        }
    );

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
                (done, went_left) = store(token, rows, scratch, (done, went_left), mask);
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
            let (mut scratch, mut by_test) = (vec![0; rows.len()], rows.clone());
            let count =
                partition(&mut by_test, &mut scratch, backend, |row| left[usize::from(codes[usize::from(row)])]);
            assert_eq!((count, by_test), (expected.0.len(), [&expected.0[..], &expected.1].concat()));
            assert_eq!(partition_bytes(&mut rows, &mut scratch, &codes, &left, backend), expected.0.len());
            assert_eq!(rows, [expected.0, expected.1].concat());
        }
    }
}
