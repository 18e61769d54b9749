//! Dividing rows with AVX2, which compresses eight at a time by a table of shuffles.

use std::arch::x86_64::*;

use bytemuck::cast;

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
    /// Divides whole runs of eight rows by their flags.
    #[inline]
    pub(super) fn flagged(
        _token: Avx2,
        rows: &mut [u16],
        scratch: &mut [u16],
        from: (usize, usize),
        flags: &[u8],
    ) -> (usize, usize) {
        let (mut done, mut left) = from;
        for &flags in flags.as_chunks::<8>().0 {
            // The product has each flag's bit in its top byte.
            let set = (u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
            let numbers: __m128i = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&rows[done..done + 8]));
            let members = |set: u8| cast::<_, [u16; 8]>(_mm_shuffle_epi8(numbers, cast(TO_FRONT[usize::from(set)])));
            // Whole vectors are stored, over rows that have been read already or over spare room.
            rows[left..left + 8].copy_from_slice(&members(set));
            scratch[done - left..done - left + 8].copy_from_slice(&members(!set));
            (done, left) = (done + 8, left + set.count_ones() as usize);
        }
        (done, left)
    }
);
