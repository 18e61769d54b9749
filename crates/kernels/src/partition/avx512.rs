//! Dividing rows with AVX-512, which can compress a vector by a mask.

use std::arch::x86_64::*;

use bytemuck::cast;

fearless_simd::kernel!(
    /// Moves the next 32 rows, of which those in the mask go left.
    #[inline(always)]
    fn store(token: Avx512, rows: &mut [u16], scratch: &mut [u16], from: (usize, usize), mask: u32) -> (usize, usize) {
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
            let (low, high) =
                (_mm512_permutex2var_epi8(table[0], at, table[1]), _mm512_permutex2var_epi8(table[2], at, table[3]));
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
                    let code = |row: &u16| unsafe { *codes.get_unchecked(usize::from(std::ptr::read_volatile(row))) };
                    let four =
                        |at: usize| run[at..at + 4].iter().rev().fold(0, |bits, row| bits << 16 | i64::from(code(row)));
                    _mm512_setr_epi64(four(0), four(4), four(8), four(12), four(16), four(20), four(24), four(28))
                }
            };
            let mask = _mm512_test_epi16_mask(look_up(&marks, found), _mm512_set1_epi16(1));
            (done, went_left) = store(token, rows, scratch, (done, went_left), mask);
        }
        (done, went_left)
    }
);
