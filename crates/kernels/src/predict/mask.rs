//! Sets of a tile's rows.

use fearless_simd::prelude::*;
use fearless_simd::{u8x64, u64x8};

use super::{Lanes, TILE};
use crate::Backend;

/// Row `r` is a member if bit `r % 64` of word `r / 64` is set.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Mask(pub(super) [u64; TILE / 64]);

impl Mask {
    pub(super) const NONE: Self = Self([0; TILE / 64]);
    pub(super) const ALL: Self = Self([u64::MAX; TILE / 64]);

    /// The rows whose items pass a test, which must be simple enough for the compiler to vectorise.
    #[inline(always)]
    pub(super) fn of<T: Copy>(backend: Backend, items: &[T], test: impl Fn(T) -> bool) -> Self {
        fearless_simd::dispatch!(backend.level, simd => {
            let (mut passes, mut mask) = (Lanes::<u8>::default(), Self::NONE);
            for (passes, &item) in passes.0.iter_mut().zip(&items[..TILE]) {
                *passes = u8::from(test(item)).wrapping_neg();
            }
            for (word, bytes) in mask.0.iter_mut().zip(passes.0.as_chunks::<64>().0) {
                *word = u8x64::from_slice(simd, bytes).simd_eq(u8::MAX).to_bitmask();
            }
            mask
        })
    }

    /// Writes the rows whose numbers have each bit, lowest first.
    pub(super) fn digits<T: Copy + Into<u64>>(backend: Backend, numbers: &[T], digits: &mut [Self]) {
        fearless_simd::dispatch!(backend.level, simd => {
            let mut bytes = Lanes::<u8>::default();
            for (shift, digits) in (0u32..).step_by(8).zip(digits.chunks_mut(8)) {
                for (byte, &number) in bytes.0.iter_mut().zip(&numbers[..TILE]) {
                    *byte = (number.into() as u32 >> shift) as u8;
                }
                for (place, digit) in digits.iter_mut().enumerate() {
                    let bit = u8x64::splat(simd, 1 << place);
                    for (word, bytes) in digit.0.iter_mut().zip(bytes.0.as_chunks::<64>().0) {
                        *word = (u8x64::load_array_ref(simd, bytes) & bit).simd_eq(bit).to_bitmask();
                    }
                }
            }
        });
    }

    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> u64x8<S> {
        u64x8::from_slice(simd, &self.0)
    }

    #[inline(always)]
    pub(super) fn store<S: Simd>(&mut self, rows: u64x8<S>) {
        rows.store_slice(&mut self.0);
    }
}
