//! The loop that fills a histogram from rows of one-byte codes, where most of a fit's time goes.
//!
//! It is bound by loads and stores, so it takes codes four at a time and adds into an array for each lane, which a code
//! indexes as it is. The arrays are then turned into strips.

use std::cell::RefCell;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i64x2, u8x32};

use super::{AHEAD, Addends, CodeRows};
use crate::memory::prefetch;
use crate::{Backend, SCAN_LANES};

/// A lane's cells. With no padding, every lane's commonest bin could fall in the same set of the cache.
type Plane = [i64; 256 + 8];

/// Up to 16 of a row's codes, and its word.
type Deferred = ([u8; 16], i64);

/// Enough rows to pay for bringing the other half of the planes into the nearest cache.
const DEFERRED_ROWS: usize = 2048;
type Waiting = [Deferred; DEFERRED_ROWS];

/// Working memory that stays in a thread's cache from one histogram to the next. No value outlives a call.
#[repr(align(64))]
struct Scratch {
    planes: [Plane; 32],
    deferred: Waiting,
}

thread_local! {
    static SCRATCH: RefCell<Box<Scratch>> =
        RefCell::new(Box::new(Scratch { planes: [[0; _]; _], deferred: [([0; _], 0); _] }));
}

/// Evaluates an expression with `$name` as a constant that is equal to `$count`, so that a loop is unrolled for it.
macro_rules! unrolled {
    ($name:ident = $count:expr, in [$($value:literal)+] => $body:expr) => {
        match $count {
            $($value => { const $name: usize = $value; $body })+
            _ => unreachable!("a row has at most 32 lanes"),
        }
    };
}

/// Adds a word to the first `LANES` planes. There are codes for a multiple of four.
#[inline(always)]
fn add<const LANES: usize>(planes: &mut [Plane; LANES], codes: &[u8], word: i64) {
    let fours = &codes.as_chunks::<4>().0[..LANES.div_ceil(4)];
    // The compiler gives up on unrolling the longest of these loops.
    macro_rules! each {
        ($($four:literal)+) => {$(
            for lane in 4 * $four..LANES.min(4 * $four + 4) {
                let cell = &mut planes[lane][(u32::from_le_bytes(fours[$four]) >> (lane % 4 * 8) & 0xff) as usize];
                *cell = cell.wrapping_add(word);
            }
        )+};
    }
    each!(0 1 2 3 4 5 6 7);
}

#[inline(always)]
fn first<const LANES: usize>(planes: &mut [Plane]) -> &mut [Plane; LANES] {
    planes.first_chunk_mut().expect("there is a plane for each lane")
}

/// Adds to these planes, of which there are at most 16.
#[inline(never)]
fn add_deferred(planes: &mut [Plane], rows: &[Deferred]) {
    unrolled!(LANES = planes.len(), in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] => {
        let planes = first::<LANES>(planes);
        for (codes, word) in rows {
            add(planes, codes, *word);
        }
    });
}

impl CodeRows<u8> {
    /// Makes each cell of the `used` lanes, which ascend, the sum of the words of the rows that have its code. The
    /// strips' other cells become zero.
    pub fn fill(&self, batch: &[Addends], used: &[usize], cells: &mut [i64], backend: Backend) {
        SCRATCH.with_borrow_mut(|scratch| {
            let Scratch { planes, deferred } = &mut **scratch;
            let planes = &mut planes[..used.len()];
            planes.iter_mut().zip(used).for_each(|(plane, lane)| plane[..self.strips[lane / SCAN_LANES].bins].fill(0));
            match used.len() {
                0 => {}
                lanes if used[lanes - 1] != lanes - 1 => self.add_listed(batch, used, planes, deferred, backend),
                // Cores without AVX-512 mostly have room for 16 lanes in their nearest cache.
                lanes @ 19.. if self.is_spread && !backend.has_permutes() => {
                    unrolled!(HALF = lanes.div_ceil(2), in [10 11 12 13 14 15 16] => {
                        self.add_in_halves::<HALF>(batch, planes, deferred);
                    });
                }
                lanes => unrolled!(LANES = lanes, in [
                    1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                ] => self.add_first::<LANES>(batch, planes)),
            }
            let mut by_lane = [&[0; _]; 32];
            used.iter().zip(&*planes).for_each(|(&lane, plane)| by_lane[lane] = plane);
            for (strip, planes) in self.strips.iter().zip(by_lane.as_chunks().0) {
                interleave(*planes, &mut cells[strip.first..].as_chunks_mut().0[..strip.bins], backend);
            }
        });
    }

    /// Visits each row's codes, of which there are at least `WIDTH`, and its word.
    #[inline(always)]
    fn each_row<const WIDTH: usize>(&self, batch: &[Addends], mut visit: impl FnMut(&[u8; WIDTH], i64)) {
        assert!(WIDTH <= self.lanes);
        let (all, stride) = (&self.codes[..], self.lanes);
        let fetch = |addends: &Addends, row: u16| {
            prefetch(all.as_ptr().wrapping_add((addends.first + usize::from(row)) * stride));
            prefetch(addends.words.as_ptr().wrapping_add(row.into()));
        };
        batch.iter().for_each(|addends| prefetch(addends.rows.as_ptr()));
        batch.iter().take(1).for_each(|addends| addends.rows.iter().take(AHEAD).for_each(|&row| fetch(addends, row)));
        for (at, addends) in batch.iter().enumerate() {
            let Addends { first, rows, words, .. } = *addends;
            let codes = &all[first * stride..][..words.len() * stride];
            // The last rows of a block fetch the first of the next.
            let next = batch.get(at + 1).copied().unwrap_or(Addends { rows: &[], ..*addends });
            let (body, tail) = rows.split_at(rows.len().saturating_sub(AHEAD));
            next.rows.iter().take(AHEAD).skip(tail.len()).for_each(|&row| fetch(&next, row));
            let fetching = &next.rows[..next.rows.len().min(tail.len())];
            let (tail, rest) = tail.split_at(fetching.len());
            for (rows, ahead, of) in
                [(body, &rows[rows.len() - body.len()..], *addends), (tail, fetching, next), (rest, rest, *addends)]
            {
                for (&row, &ahead) in rows.iter().zip(ahead) {
                    fetch(&of, ahead);
                    let word = words[usize::from(row)];
                    // SAFETY: the row has a word, so `codes` has `stride` codes for it, which is at least `WIDTH`.
                    visit(unsafe { &*codes.as_ptr().add(usize::from(row) * stride).cast() }, word);
                }
            }
        }
    }

    #[inline(never)]
    fn add_first<const LANES: usize>(&self, batch: &[Addends], planes: &mut [Plane]) {
        let planes = first::<LANES>(planes);
        match LANES {
            ..=8 => self.each_row::<8>(
                batch,
                #[inline(always)]
                |codes, word| add(planes, codes, word),
            ),
            9..=16 => self.each_row::<16>(
                batch,
                #[inline(always)]
                |codes, word| add(planes, codes, word),
            ),
            _ => self.each_row::<32>(
                batch,
                #[inline(always)]
                |codes, word| add(planes, codes, word),
            ),
        }
    }

    /// Adds to half of the lanes as rows arrive, and keeps the rest of each row for a pass of its own.
    #[inline(never)]
    fn add_in_halves<const HALF: usize>(&self, batch: &[Addends], planes: &mut [Plane], deferred: &mut Waiting) {
        let ((earlier, later), mut waiting) = (planes.split_at_mut(HALF), 0);
        let earlier = first::<HALF>(earlier);
        self.each_row::<32>(
            batch,
            #[inline(always)]
            |codes, word| {
                if waiting >= DEFERRED_ROWS {
                    std::hint::cold_path();
                    add_deferred(later, deferred);
                    waiting = 0;
                }
                deferred[waiting].0.copy_from_slice(&codes[HALF..HALF + 16]);
                deferred[waiting].1 = word;
                waiting += 1;
                add(earlier, codes, word);
            },
        );
        add_deferred(later, &deferred[..waiting]);
    }

    /// Brings the codes of any lanes together by a shuffle, so that they too are added by an unrolled loop.
    #[inline(never)]
    fn add_listed(
        &self,
        batch: &[Addends],
        used: &[usize],
        planes: &mut [Plane],
        deferred: &mut Waiting,
        backend: Backend,
    ) {
        let size = used.len().div_ceil(used.len().div_ceil(16));
        for (used, planes) in used.chunks(size).zip(planes.chunks_mut(size)) {
            dispatch!(backend.level, simd => {
                let (lanes, mut waiting) = (u8x32::from_fn(simd, |at| used.get(at).map_or(0, |&lane| lane as u8)), 0);
                unrolled!(WIDTH = self.lanes, in [8 16 32] => self.each_row::<WIDTH>(batch, #[inline(always)] |codes, word| {
                    if waiting >= DEFERRED_ROWS {
                        add_deferred(planes, deferred);
                        waiting = 0;
                    }
                    let mut row = [0; 32];
                    row[..WIDTH].copy_from_slice(codes);
                    deferred[waiting] = (u8x32::load_array(simd, row).swizzle_dyn(lanes).split().0.to_array(), word);
                    waiting += 1;
                }));
                add_deferred(planes, &deferred[..waiting]);
            });
        }
    }
}

/// Puts eight planes side by side.
fn interleave(planes: [&Plane; SCAN_LANES], bins: &mut [[i64; SCAN_LANES]], backend: Backend) {
    let height = bins.len();
    let (pairs, last) = bins.as_chunks_mut::<2>();
    dispatch!(backend.level, simd => {
        for (at, pair) in pairs.iter_mut().enumerate().take(128) {
            for lane in (0..SCAN_LANES).step_by(4) {
                let two = |lane: usize| i64x2::from_slice(simd, &planes[lane][2 * at..2 * at + 2]);
                let (even, odd) = (two(lane).combine(two(lane + 2)), two(lane + 1).combine(two(lane + 3)));
                let (e, o) = (even.to_array(), odd.to_array());
                pair[0][lane..lane + 4].copy_from_slice(&[e[0], o[0], e[2], o[2]]);
                pair[1][lane..lane + 4].copy_from_slice(&[e[1], o[1], e[3], o[3]]);
            }
        }
    });
    last.iter_mut().for_each(|bin| *bin = std::array::from_fn(|lane| planes[lane][height - 1]));
}
