//! Table look-ups by permuting registers, which is several times faster than gathering from memory.

use std::arch::x86_64::*;
use std::slice;

use bytemuck::Pod;
use fearless_simd::kernel;

use super::ranks::PAGE;
use super::sets::PAGE_BYTES;
use super::{Codes, Lanes, TILE};

/// A type that is nothing but bytes.
///
/// # Safety
/// It has no padding, and every bit pattern is one of its values.
unsafe trait Vector: Copy {}
// SAFETY: an integer is plain bytes.
unsafe impl Vector for i64 {}
// SAFETY: a register is plain bytes.
unsafe impl Vector for __m128i {}
// SAFETY: as above.
unsafe impl Vector for __m256i {}
// SAFETY: as above.
unsafe impl Vector for __m512i {}
// SAFETY: as above.
unsafe impl Vector for __m512d {}
// SAFETY: an array adds no padding.
unsafe impl<V: Vector> Vector for [V; 2] {}

/// A tile's lanes as vectors.
#[inline(always)]
fn vectors<T: Pod, V: Vector>(lanes: &Lanes<T>) -> &[V] {
    // SAFETY: both types are plain bytes, `Lanes` is aligned for the widest vector, and the length rounds down.
    unsafe { slice::from_raw_parts(lanes.0.as_ptr().cast(), size_of_val(&lanes.0) / size_of::<V>()) }
}

#[inline(always)]
fn vectors_mut<T: Pod, V: Vector>(lanes: &mut Lanes<T>) -> &mut [V] {
    let count = size_of_val(&lanes.0) / size_of::<V>();
    // SAFETY: as in `vectors`, and the borrow is exclusive.
    unsafe { slice::from_raw_parts_mut(lanes.0.as_mut_ptr().cast(), count) }
}

/// The vector at the start of a slice.
#[inline(always)]
fn load<T: Pod, V: Vector>(items: &[T]) -> V {
    assert!(size_of_val(items) >= size_of::<V>());
    // SAFETY: both types are plain bytes, there are enough of them, and the read needs no alignment.
    unsafe { items.as_ptr().cast::<V>().read_unaligned() }
}

#[inline(always)]
fn load_pages<const PAGES: usize>(table: &[f64]) -> [[__m512d; 2]; PAGES] {
    std::array::from_fn(|page| load(&table[page * PAGE..]))
}

/// The entries at eight positions in a table of a power of two of pages.
#[inline]
#[target_feature(enable = "avx512f")]
fn look_up<const PAGES: usize>(pages: &[[__m512d; 2]; PAGES], positions: __m512i) -> __m512d {
    let mut found = [_mm512_setzero_pd(); PAGES];
    for (found, page) in found.iter_mut().zip(pages) {
        *found = _mm512_permutex2var_pd(page[0], positions, page[1]);
    }
    for bit in 0..PAGES.ilog2() {
        let odd = _mm512_test_epi64_mask(positions, _mm512_set1_epi64((PAGE as i64) << bit));
        for pair in 0..PAGES >> (bit + 1) {
            found[pair] = _mm512_mask_blend_pd(odd, found[2 * pair], found[2 * pair + 1]);
        }
    }
    found[0]
}

kernel!(
    pub(super) fn add_values<const PAGES: usize>(
        _token: Avx512,
        values: &[f64],
        states: &Lanes<u8>,
        sums: &mut Lanes<f64>,
    ) {
        let pages = load_pages::<PAGES>(values);
        for (sum, &eight) in vectors_mut(sums).iter_mut().zip(vectors::<_, i64>(states)) {
            *sum = _mm512_add_pd(*sum, look_up(&pages, _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(eight))));
        }
    }
);

kernel!(
    pub(super) fn descend<const PAGES: usize>(
        _token: Avx512,
        level: &[f64],
        cells: &Lanes<f64>,
        search: &mut Lanes<u64>,
    ) {
        let pages = load_pages::<PAGES>(level);
        for (at, &cell) in vectors_mut(search).iter_mut().zip(vectors(cells)) {
            let greater = _mm512_cmp_pd_mask::<_CMP_GT_OQ>(cell, look_up(&pages, *at));
            let left = _mm512_add_epi64(*at, *at);
            *at = _mm512_mask_add_epi64(left, greater, left, _mm512_set1_epi64(1));
        }
    }
);

kernel!(
    pub(super) fn move_members_512(_token: Avx512, bits: &[u8], codes: &Codes, step: [u8; 2], states: &mut Lanes<u8>) {
        let (pages, bytes, masks) = (vectors(&codes.page), vectors(&codes.byte), vectors(&codes.bit));
        let mut found = [_mm512_setzero_si512(); TILE / 64];
        for (number, page) in bits.chunks_exact(PAGE_BYTES).enumerate() {
            let [low, high]: [__m512i; 2] = load(page);
            for (vector, found) in found.iter_mut().enumerate() {
                let here = _mm512_cmpeq_epi8_mask(pages[vector], _mm512_set1_epi8(number as i8));
                *found = _mm512_mask_mov_epi8(*found, here, _mm512_permutex2var_epi8(low, bytes[vector], high));
            }
        }
        let (from, to) = (load(&[step[0]; 64]), load(&[step[1]; 64]));
        for (vector, state) in vectors_mut(states).iter_mut().enumerate() {
            let moves = _mm512_mask_test_epi8_mask(_mm512_cmpeq_epi8_mask(*state, from), found[vector], masks[vector]);
            *state = _mm512_mask_mov_epi8(*state, moves, to);
        }
    }
);

kernel!(
    /// For a bitmap of at most one page, in whole blocks of 16 bytes.
    pub(super) fn move_members_256(_token: Avx2, bits: &[u8], codes: &Codes, step: [u8; 2], states: &mut Lanes<u8>) {
        let (pages, bytes, masks) = (vectors(&codes.page), vectors(&codes.byte), vectors(&codes.bit));
        let (from, to, zero) = (load(&[step[0]; 32]), load(&[step[1]; 32]), _mm256_setzero_si256());
        for (vector, state) in vectors_mut(states).iter_mut().enumerate() {
            let (mut found, mut byte) = (zero, bytes[vector]);
            for block in bits.chunks_exact(16) {
                // The addition sets the top bit of a position outside the block, which the shuffle reads as zero.
                let within = _mm256_adds_epu8(byte, _mm256_set1_epi8(0x70));
                let block = _mm256_broadcastsi128_si256(load(block));
                found = _mm256_or_si256(found, _mm256_shuffle_epi8(block, within));
                byte = _mm256_sub_epi8(byte, _mm256_set1_epi8(16));
            }
            let absent = _mm256_cmpeq_epi8(_mm256_and_si256(found, masks[vector]), zero);
            let tested = _mm256_and_si256(_mm256_cmpeq_epi8(*state, from), _mm256_cmpeq_epi8(pages[vector], zero));
            *state = _mm256_blendv_epi8(*state, to, _mm256_andnot_si256(absent, tested));
        }
    }
);
