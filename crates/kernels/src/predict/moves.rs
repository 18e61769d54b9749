//! Threshold tests on planes of bytes, and the sums that follow them.

use fearless_simd::prelude::*;

use super::{Lanes, STATES, TILE};
use crate::Backend;

/// Moves the rows in state `from` whose byte in a plane is greater than `above` to state `to`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the type's description says it")]
pub struct Move {
    pub plane: u32,
    /// Signed, because AVX2 and SSE2 have no unsigned comparison.
    pub above: i8,
    pub from: u8,
    pub to: u8,
}

/// Makes the moves, in order.
pub fn apply_moves(backend: Backend, moves: &[Move], planes: &[Lanes<i8>], states: &mut Lanes<u8>) {
    fearless_simd::dispatch!(backend.level, simd => apply(simd, moves, planes, bytemuck::cast_mut(&mut states.0)));
}

#[inline(always)]
fn apply<S: Simd>(simd: S, moves: &[Move], planes: &[Lanes<i8>], states: &mut [i8; TILE]) {
    /// The vectors of states that stay in registers through all the moves.
    const HELD: usize = 8;
    let width = size_of::<S::i8s>();
    for start in (0..TILE).step_by(HELD * width) {
        let lanes = |vector: usize| start + vector * width..start + (vector + 1) * width;
        let mut held = [S::i8s::splat(simd, 0); HELD];
        for (vector, state) in held.iter_mut().enumerate() {
            *state = S::i8s::from_slice(simd, &states[lanes(vector)]);
        }
        for step in moves {
            let plane = &planes[step.plane as usize].0;
            let above = S::i8s::splat(simd, step.above);
            let (from, to) = (S::i8s::splat(simd, step.from as i8), S::i8s::splat(simd, step.to as i8));
            for (vector, state) in held.iter_mut().enumerate() {
                let passes = S::i8s::from_slice(simd, &plane[lanes(vector)]).simd_gt(above);
                *state = (passes & state.simd_eq(from)).select(to, *state);
            }
        }
        for (vector, state) in held.iter().enumerate() {
            state.store_slice(&mut states[lanes(vector)]);
        }
    }
}

/// Adds the value of each row's state to its sum. Every state must be below `used`.
pub fn add_values(backend: Backend, values: &[f64; STATES], used: usize, states: &Lanes<u8>, sums: &mut Lanes<f64>) {
    match (backend.level, used) {
        #[cfg(target_arch = "x86_64")]
        (fearless_simd::Level::Avx512(token), ..=128) => match used {
            ..=16 => super::x86::add_values::<1>(token, values, states, sums),
            17..=32 => super::x86::add_values::<2>(token, values, states, sums),
            33..=64 => super::x86::add_values::<4>(token, values, states, sums),
            _ => super::x86::add_values::<8>(token, values, states, sums),
        },
        _ => sums.0.iter_mut().zip(&states.0).for_each(|(sum, &state)| *sum += values[usize::from(state)]),
    }
}
