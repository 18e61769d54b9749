//! Dividing rows with AVX2, which compresses eight at a time by a table of shuffles.

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

/// For each set of eight rows, the shuffle of bytes that brings its members to the front.
static TO_FRONT: [[u8; 16]; 256] = {
    let (mut shuffles, mut at) = ([[0; 16]; 256], 0);
    while at < 256 * 16 {
        let (set, byte) = (at / 16, at % 16);
        if set >> (byte / 2) & 1 == 1 {
            let earlier = (set & ((1usize << (byte / 2)) - 1)).count_ones() as usize;
            shuffles[set][2 * earlier + byte % 2] = byte as u8;
        }
        at += 1;
    }
    shuffles
};

fearless_simd::kernel!(
    /// Moves the next eight rows, which are `numbers`, and of which those in the set go left.
    #[inline(always)]
    fn store(_token: Avx2, lists: [&mut [u16]; 2], from: (usize, usize), numbers: __m128i, set: u8) -> (usize, usize) {
        let ([rows, scratch], (done, left)) = (lists, from);
        let members = |set: u8| _mm_shuffle_epi8(numbers, cast(TO_FRONT[usize::from(set)]));
        assert!(left <= done && rows[done..].len() >= 8 && scratch.len() >= rows.len());
        // Whole vectors are stored, over rows that have been read already or over spare room.
        // SAFETY: both places are at most `done`, and both lists have eight rows from there.
        unsafe {
            _mm_storeu_si128(rows.as_mut_ptr().add(left).cast(), members(set));
            _mm_storeu_si128(scratch.as_mut_ptr().add(done - left).cast(), members(!set));
        }
        (done + 8, left + set.count_ones() as usize)
    }
);

fearless_simd::kernel!(
    /// Divides whole runs of eight rows by their flags.
    #[inline]
    pub(super) fn flagged(
        token: Avx2,
        rows: &mut [u16],
        scratch: &mut [u16],
        from: (usize, usize),
        flags: &[u8],
    ) -> (usize, usize) {
        let mut reached = from;
        for &flags in flags.as_chunks::<8>().0 {
            // The product has each flag's bit in its top byte.
            let set = (u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            let numbers = pod_read_unaligned(cast_slice(&rows[reached.0..reached.0 + 8]));
            reached = store(token, [rows, scratch], reached, numbers, set);
        }
        reached
    }
);

fearless_simd::kernel!(
    /// Divides whole runs of 16 rows, and says how many rows it did and how many went left.
    ///
    /// Rows ascend, so in a large node eight rows' codes lie within 32 bytes, which two shuffles search faster than
    /// eight loads.
    #[inline]
    pub(super) fn begin(
        token: Avx2,
        rows: &mut [u16],
        scratch: &mut [u16],
        cells: (&[u8], usize),
        left: &[bool; 256],
    ) -> (usize, usize) {
        let ((codes, stride), mut reached) = (cells, (0, 0));
        let mut bits = [0; 8];
        for (bits, marks) in bits.iter_mut().zip(cast_slice::<_, [u8; 32]>(cast_slice::<_, u8>(left))) {
            *bits = _mm256_movemask_epi8(_mm256_slli_epi16::<7>(cast(*marks)));
        }
        let [low, high]: [__m128i; 2] = cast::<[i32; 8], _>(bits);
        let look_up = |table: [__m128i; 2], at: __m128i| {
            _mm_blendv_epi8(_mm_shuffle_epi8(table[0], at), _mm_shuffle_epi8(table[1], at), _mm_slli_epi16::<3>(at))
        };
        let Some(last_row) = codes.len().checked_sub(1) else { return reached };
        let last_row = _mm256_set1_epi16((last_row / stride).min(u16::MAX.into()) as i16);
        let is_dense = stride == 1 && 3 * rows.len() > codes.len();
        while let Some(run) = rows[reached.0..].first_chunk::<16>() {
            let numbers: __m256i = pod_read_unaligned(cast_slice(run));
            // Each half of the vector is counted from its own first row.
            let offsets = _mm256_sub_epi16(numbers, _mm256_shuffle_epi8(numbers, _mm256_set1_epi16(0x0100)));
            let near = |first: u16| codes.get(usize::from(first)..usize::from(first) + 32).map(pod_read_unaligned);
            let found = if is_dense
                && _mm256_testz_si256(offsets, _mm256_set1_epi16(!31)) == 1
                && let (Some(first), Some(second)) = (near(run[0]), near(run[8]))
            {
                let offsets: [__m128i; 2] = cast(offsets);
                let offsets = _mm_packus_epi16(offsets[0], offsets[1]);
                _mm_blend_epi32::<0b1100>(look_up(first, offsets), look_up(second, offsets))
            } else {
                let excess = _mm256_subs_epu16(numbers, last_row);
                assert!(_mm256_testz_si256(excess, excess) == 1);
                let mut found = [0; 16];
                for (found, row) in found.iter_mut().zip(run) {
                    // A volatile read keeps the compiler from picking each row out of the vector, which is slower.
                    // SAFETY: `row` is a reference, and every row of the run was just found to be within `codes`.
                    *found = unsafe { *codes.get_unchecked(usize::from(std::ptr::read_volatile(row)) * stride) };
                }
                cast::<[u8; 16], _>(found)
            };
            let byte = look_up([low, high], _mm_and_si128(_mm_srli_epi16::<3>(found), _mm_set1_epi8(31)));
            let bit = _mm_shuffle_epi8(
                _mm_set1_epi64x(0x8040_2010_0804_0201_u64 as i64),
                _mm_and_si128(found, _mm_set1_epi8(7)),
            );
            let set = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_and_si128(byte, bit), bit));
            let [first, second] = cast(numbers);
            reached = store(token, [rows, scratch], reached, first, set as u8);
            reached = store(token, [rows, scratch], reached, second, (set >> 8) as u8);
        }
        reached
    }
);
