//! The rows in each state, the tests that move them, and the sums that follow.

use fearless_simd::prelude::*;
use fearless_simd::u64x8;

use super::{CodeSet, Codes, Lanes, Mask, STATES, TILE, Test};
use crate::Backend;

/// Moves the rows in state `from` that pass a test to state `to`, which must be new.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the type's description says it")]
pub struct Move {
    pub test: Test,
    pub from: u8,
    pub to: u8,
}

/// The rows that are in each state.
pub struct States([Mask; STATES]);

impl Default for States {
    fn default() -> Self {
        Self([Mask::NONE; STATES])
    }
}

impl States {
    /// Puts every row in state 0, and makes every other state new.
    #[inline]
    pub fn reset(&mut self) {
        self.0[0] = Mask::ALL;
    }

    /// Makes the moves, in order. Their tests point into `masks`.
    pub fn apply(&mut self, backend: Backend, moves: &[Move], masks: &[Mask]) {
        fearless_simd::dispatch!(backend.level, simd => {
            for step in moves {
                let (from, to) = (usize::from(step.from), usize::from(step.to));
                let (rows, passing) = (self.0[from].load(simd), step.test.passing(simd, masks));
                self.0[from].store(rows & !passing);
                self.0[to].store(rows & passing);
            }
        });
    }

    /// Moves the rows in state `from` whose codes are in the set to state `to`, which must be new.
    pub fn move_members(&mut self, backend: Backend, set: &CodeSet, codes: &Codes, [from, to]: [u8; 2]) {
        let (from, to) = (usize::from(from), usize::from(to));
        let members = set.members(backend, codes, &self.0[from]);
        fearless_simd::dispatch!(backend.level, simd => {
            let (rows, members) = (self.0[from].load(simd), members.load(simd));
            self.0[from].store(rows & !members);
            self.0[to].store(members);
        });
    }

    /// The rows that pass their own state's test, if it has one among these. That takes no stores, which are what
    /// limits [`States::apply`].
    pub fn passing(&self, backend: Backend, tests: &[(u8, Test)], masks: &[Mask]) -> Mask {
        fearless_simd::dispatch!(backend.level, simd => {
            let (mut any, mut found) = (Mask::NONE.load(simd), Mask::NONE);
            for &(state, test) in tests {
                any |= self.0[usize::from(state)].load(simd) & test.passing(simd, masks);
            }
            found.store(any);
            found
        })
    }

    /// Writes each row's state, of the first `used`, as a byte at the row's [`place`]. The `raised` rows get the next
    /// power of two added. The states must be reset after this.
    pub fn number(&mut self, backend: Backend, used: usize, raised: &Mask, numbers: &mut Lanes<u8>) {
        fearless_simd::dispatch!(backend.level, simd => {
            let (mut digits, mut found, mut left) = ([Mask::NONE; 9], 0, used);
            while left > 1 {
                self.fold(simd, left, &mut digits[found..found + 3]);
                (found, left) = (found + 3, left.div_ceil(8));
            }
            digits[used.next_power_of_two().ilog2() as usize] = *raised;
            spell(simd, &digits, numbers);
        });
    }

    /// Finds the rows that have each of the three lowest bits in their state's number, and drops those bits by
    /// merging the states in eights.
    #[inline(always)]
    fn fold<S: Simd>(&mut self, simd: S, used: usize, digits: &mut [Mask]) {
        let none = Mask::NONE.load(simd);
        let [mut ones, mut twos, mut fours] = [none; 3];
        (used..used.next_multiple_of(8)).for_each(|unused| self.0[unused].store(none));
        for group in 0..used.div_ceil(8).min(STATES / 8) {
            let [a, b, c, d, e, f, g, h] = std::array::from_fn(
                #[inline(always)]
                |at| self.0[8 * group + at].load(simd),
            );
            (ones, twos, fours) = (ones | b | d | f | h, twos | c | d | g | h, fours | e | f | g | h);
            self.0[group].store(a | b | c | d | e | f | g | h);
        }
        digits[0].store(ones);
        digits[1].store(twos);
        digits[2].store(fours);
    }
}

/// Where [`States::number`] puts a row: with the others that have the same bit in their byte of a [`Mask`].
#[inline(always)]
pub fn place(row: usize) -> usize {
    row % 8 * (TILE / 8) + row / 8
}

/// Writes each row's number, given the rows that have each bit, lowest first. The same byte of eight masks is a square
/// of bits, which three rounds of exchanges transpose.
#[inline(always)]
fn spell<S: Simd>(simd: S, digits: &[Mask; 9], numbers: &mut Lanes<u8>) {
    let mut square: [_; 8] = std::array::from_fn(
        #[inline(always)]
        |at| digits[at].load(simd),
    );
    exchange::<S, 1>(&mut square, u64x8::splat(simd, 0x5555_5555_5555_5555));
    exchange::<S, 2>(&mut square, u64x8::splat(simd, 0x3333_3333_3333_3333));
    exchange::<S, 4>(&mut square, u64x8::splat(simd, 0x0f0f_0f0f_0f0f_0f0f));
    for (words, bytes) in square.iter().zip(numbers.0.as_chunks_mut::<64>().0) {
        *bytes = bytemuck::cast(words.to_array().map(u64::to_le));
    }
}

/// In each pair of vectors that are this far apart, exchanges the second's `lower` bits with the first's others.
#[inline(always)]
fn exchange<S: Simd, const APART: usize>(square: &mut [u64x8<S>; 8], lower: u64x8<S>) {
    for pair in 0..4 {
        let first = pair / APART * 2 * APART + pair % APART;
        let differ = (square[first] >> APART as u32 ^ square[first + APART]) & lower;
        square[first] ^= differ << APART as u32;
        square[first + APART] ^= differ;
    }
}
