//! A number for each state, and the adding of each row's to its sum.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::Lanes;
use crate::Backend;

#[derive(Clone, Debug)]
enum Layout {
    /// Padded to a power of two, so that a mask stands in for a check of bounds.
    Plain(Backend, Box<[f64]>),
    /// The first byte of every number, then the second, and so on, each padded to 1, 2 or 4 vectors. One
    /// permutation of bytes then serves 64 rows, where one of whole numbers would serve 8.
    #[cfg(target_arch = "x86_64")]
    Planes(fearless_simd::Avx512, Box<[super::avx512::Bytes]>),
}

/// The numbers of up to 256 states, laid out for a back end.
#[derive(Clone, Debug)]
pub struct StateValues(Layout);

impl StateValues {
    /// The states' numbers, in order.
    pub fn new(backend: Backend, values: &[f64]) -> Self {
        match backend.level {
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx512(token) => {
                let length = values.len().next_power_of_two().max(64);
                let mut planes = vec![super::avx512::Bytes([0; 64]); 8 * length / 64];
                for (state, value) in values.iter().enumerate() {
                    for (plane, byte) in value.to_le_bytes().into_iter().enumerate() {
                        planes[(plane * length + state) / 64].0[state % 64] = byte;
                    }
                }
                Self(Layout::Planes(token, planes.into()))
            }
            _ => {
                let mut padded = values.to_vec();
                padded.resize(values.len().next_power_of_two(), 0.0);
                Self(Layout::Plain(backend, padded.into()))
            }
        }
    }

    /// Adds the number of each row's state to its sum.
    pub fn add(&self, states: &Lanes<u8>, sums: &mut Lanes<f64>) {
        match &self.0 {
            #[cfg(target_arch = "x86_64")]
            Layout::Planes(token, planes) => match planes.len() / 8 {
                1 => super::avx512::add_values::<1>(*token, planes, states, sums),
                2 => super::avx512::add_values::<2>(*token, planes, states, sums),
                _ => super::avx512::add_values::<4>(*token, planes, states, sums),
            },
            Layout::Plain(backend, values) => fearless_simd::dispatch!(backend.level, simd => {
                let Some(last) = values.len().checked_sub(1) else { return };
                let each_last = u64::from_ne_bytes([last as u8; 8]);
                for (sums, &states) in sums.0.as_chunks_mut::<8>().0.iter_mut().zip(states.0.as_chunks::<8>().0) {
                    // The loop is bound by loads, so it takes eight states in one.
                    let states = u64::from_le_bytes(states) & each_last;
                    // SAFETY: each byte has only bits that `last` has, and so is at most that.
                    let value = |at: usize| unsafe { *values.get_unchecked((states >> (8 * at) & 0xff) as usize) };
                    let found = f64x8::from_fn(simd, value);
                    (f64x8::load_array_ref(simd, sums) + found).store_array(sums);
                }
            }),
        }
    }
}
