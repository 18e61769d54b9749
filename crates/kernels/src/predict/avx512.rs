//! Table look-ups by permuting registers, which is several times faster than gathering from memory.

use std::arch::x86_64::*;
use std::slice;

use bytemuck::Pod;
use fearless_simd::{Avx512, SimdFrom, kernel, u64x8};

use super::{Codes, Lanes, Mask, Number, PAGE_BYTES, TILE};

/// A type that is nothing but bytes.
///
/// # Safety
/// It has no padding, and every bit pattern is one of its values.
unsafe trait Vector: Copy {}
// SAFETY: a register is plain bytes.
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
fn load_pages<T: Pod, const PAGES: usize>(table: &[T]) -> [[__m512i; 2]; PAGES] {
    std::array::from_fn(|page| load(&table[page * PAGE_BYTES / size_of::<T>()..]))
}

/// The entries at a vector of positions in a table of a power of two of pages. Both are as wide as `T`.
#[inline]
#[target_feature(enable = "avx512f")]
fn look_up<T, const PAGES: usize>(pages: &[[__m512i; 2]; PAGES], positions: __m512i) -> __m512i {
    let mut found = [_mm512_setzero_si512(); PAGES];
    for (found, &[low, high]) in found.iter_mut().zip(pages) {
        *found = match size_of::<T>() {
            4 => _mm512_permutex2var_epi32(low, positions, high),
            _ => _mm512_permutex2var_epi64(low, positions, high),
        };
    }
    for bit in 0..PAGES.ilog2() {
        for pair in 0..PAGES >> (bit + 1) {
            let (even, odd) = (found[2 * pair], found[2 * pair + 1]);
            found[pair] = match size_of::<T>() {
                4 => {
                    _mm512_mask_blend_epi32(_mm512_test_epi32_mask(positions, _mm512_set1_epi32(32 << bit)), even, odd)
                }
                _ => {
                    _mm512_mask_blend_epi64(_mm512_test_epi64_mask(positions, _mm512_set1_epi64(16 << bit)), even, odd)
                }
            };
        }
    }
    found[0]
}

/// A vector's worth of a table.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(super) struct Bytes(pub [u8; 64]);

/// For each byte of a vector, the row that must be there for [`join`] to give the rows in order. Its vector `v` takes
/// bytes `2v` and `2v + 1` of every 16.
const JOINED: [u8; 64] = {
    let (mut rows, mut at) = ([0; 64], 0);
    while at < 64 {
        rows[at] = (at % 16 / 2 * 8 + at / 16 * 2 + at % 2) as u8;
        at += 1;
    }
    rows
};

/// 64 numbers, from the vectors of their first bytes, their second bytes and so on.
#[inline]
#[target_feature(enable = "avx512bw")]
fn join(bytes: [__m512i; 8]) -> [__m512i; 8] {
    let (mut pairs, mut fours, mut eights) = (bytes, bytes, bytes);
    for at in 0..4 {
        let (low, high) = (bytes[2 * at], bytes[2 * at + 1]);
        (pairs[at], pairs[at + 4]) = (_mm512_unpacklo_epi8(low, high), _mm512_unpackhi_epi8(low, high));
    }
    for at in 0..4 {
        let (low, high, to) = (pairs[2 * at], pairs[2 * at + 1], at / 2 * 4 + at % 2);
        (fours[to], fours[to + 2]) = (_mm512_unpacklo_epi16(low, high), _mm512_unpackhi_epi16(low, high));
    }
    for at in 0..4 {
        let (low, high) = (fours[2 * at], fours[2 * at + 1]);
        (eights[2 * at], eights[2 * at + 1]) = (_mm512_unpacklo_epi32(low, high), _mm512_unpackhi_epi32(low, high));
    }
    eights
}

kernel!(
    /// Each of the eight planes has `VECTORS` vectors: 1, 2 or 4.
    pub(super) fn add_values<const VECTORS: usize>(
        _token: Avx512,
        planes: &[Bytes],
        states: &Lanes<u8>,
        sums: &mut Lanes<f64>,
    ) {
        let planes = &planes[..8 * VECTORS];
        for (sums, &states) in vectors_mut::<_, __m512d>(sums).as_chunks_mut::<8>().0.iter_mut().zip(vectors(states)) {
            let states = _mm512_permutexvar_epi8(load(&JOINED), states);
            let mut bytes = [states; 8];
            for (found, plane) in bytes.iter_mut().zip(planes.as_chunks::<VECTORS>().0) {
                let page = |at: usize| _mm512_permutex2var_epi8(load(&plane[at].0), states, load(&plane[at + 1].0));
                *found = match VECTORS {
                    1 => _mm512_permutexvar_epi8(states, load(&plane[0].0)),
                    2 => page(0),
                    _ => _mm512_mask_blend_epi8(_mm512_movepi8_mask(states), page(0), page(2)),
                };
            }
            for (sum, values) in sums.iter_mut().zip(join(bytes)) {
                *sum = _mm512_add_pd(*sum, _mm512_castsi512_pd(values));
            }
        }
    }
);

/// One step of every row's search, in a level of 1, 2, 4 or 8 pages.
pub(super) fn descend<T: Number>(
    _token: Avx512,
    level: &[T],
    pages: usize,
    cells: &Lanes<T>,
    search: &mut Lanes<u64>,
    right: &mut Mask,
) {
    let step = match pages {
        1 => descend_in::<T, 1>,
        2 => descend_in::<T, 2>,
        4 => descend_in::<T, 4>,
        _ => descend_in::<T, 8>,
    };
    // SAFETY: the token proves that this CPU has AVX-512.
    unsafe { step(level, cells, search, right) }
}

#[target_feature(enable = "avx512f,avx512dq")]
fn descend_in<T: Number, const PAGES: usize>(level: &[T], cells: &Lanes<T>, search: &mut Lanes<u64>, right: &mut Mask) {
    let pages = load_pages::<_, PAGES>(level);
    let lanes = vectors_mut::<_, __m512i>(search).iter_mut().zip(vectors::<_, __m512i>(cells));
    if size_of::<T>() == 4 {
        for ((at, &cells), right) in lanes.zip(bytemuck::cast_slice_mut(&mut right.0)) {
            let (thresholds, left) = (look_up::<T, _>(&pages, *at), _mm512_add_epi32(*at, *at));
            *right = _mm512_cmp_ps_mask::<_CMP_GT_OQ>(_mm512_castsi512_ps(cells), _mm512_castsi512_ps(thresholds));
            *at = _mm512_mask_add_epi32(left, *right, left, _mm512_set1_epi32(1));
        }
    } else {
        for ((at, &cells), right) in lanes.zip(bytemuck::cast_slice_mut(&mut right.0)) {
            let (thresholds, left) = (look_up::<T, _>(&pages, *at), _mm512_add_epi64(*at, *at));
            *right = _mm512_cmp_pd_mask::<_CMP_GT_OQ>(_mm512_castsi512_pd(cells), _mm512_castsi512_pd(thresholds));
            *at = _mm512_mask_add_epi64(left, *right, left, _mm512_set1_epi64(1));
        }
    }
}

kernel!(
    pub(super) fn members(token: Avx512, bits: &[u8], codes: &Codes, rows: &Mask) -> Mask {
        let (pages, bytes, masks) = (vectors(&codes.page), vectors(&codes.byte), vectors(&codes.bit));
        let mut found = [_mm512_setzero_si512(); TILE / 64];
        for (number, page) in bits.as_chunks::<PAGE_BYTES>().0.iter().enumerate() {
            let [low, high]: [__m512i; 2] = load(page);
            for (vector, found) in found.iter_mut().enumerate() {
                let here = _mm512_cmpeq_epi8_mask(pages[vector], _mm512_set1_epi8(number as i8));
                *found = _mm512_mask_mov_epi8(*found, here, _mm512_permutex2var_epi8(low, bytes[vector], high));
            }
        }
        let mut words = [0; TILE / 64];
        for (vector, word) in words.iter_mut().enumerate() {
            *word = _mm512_test_epi8_mask(found[vector], masks[vector]) as i64;
        }
        // The words are joined in registers, because a vector load of several recent stores would stall.
        let [a, b, c, d, e, f, g, h] = words;
        let mut members = Mask::NONE;
        members.store(rows.load(token) & u64x8::simd_from(token, _mm512_setr_epi64(a, b, c, d, e, f, g, h)));
        members
    }
);
