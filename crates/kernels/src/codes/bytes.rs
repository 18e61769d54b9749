//! The loop that fills a histogram from rows of one-byte codes, where most of a fit's time goes.
//!
//! It is bound by loads and stores, so it takes codes four at a time and adds into an array for each lane, which a code
//! indexes as it is. The arrays are then turned into strips.

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, i64x2, u8x32};

use super::{AHEAD, Addends, CodeRows};
use crate::memory::{prefetch, prefetch_far};
use crate::{Backend, SCAN_LANES};

/// A lane's cells. With no padding, every lane's commonest bin could fall in the same set of the cache.
type Plane = [i64; 256 + 8];

/// Up to 16 of a row's codes, and its word.
type Deferred = ([u8; 16], i64);

/// Enough rows to pay for bringing the other half of the planes into the nearest cache.
const CHUNK: usize = 2048;

/// Working memory that stays in a thread's cache from one histogram to the next. No value outlives a call.
#[repr(align(64))]
struct Scratch {
    planes: [Plane; 32],
    deferred: [Deferred; CHUNK],
    /// The rows of several blocks as one list, so that fetching runs on from one block into the next.
    rows: Vec<u32>,
}

thread_local! {
    static SCRATCH: RefCell<Box<Scratch>> =
        RefCell::new(Box::new(Scratch { planes: [[0; _]; _], deferred: [([0; _], 0); _], rows: Vec::new() }));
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

/// Rows that are about to be added, and the table that they are from.
#[derive(Clone, Copy)]
struct Rows<'a> {
    codes: &'a [u8],
    stride: usize,
    words: &'a [i64],
    /// The rows, and then enough repeats of the last for fetching to run ahead.
    list: &'a [u32],
    count: usize,
}

impl CodeRows<u8> {
    /// Makes each cell of the `used` lanes, which ascend, the sum of the words of the rows that have its code. The
    /// strips' other cells become zero.
    pub fn fill(&self, addends: Addends, used: &[usize], cells: &mut [i64], backend: Backend) {
        SCRATCH.with_borrow_mut(|scratch| {
            let Scratch { planes, deferred, rows: list } = &mut **scratch;
            let planes = &mut planes[..used.len()];
            planes.iter_mut().zip(used).for_each(|(plane, lane)| plane[..self.strips[lane / SCAN_LANES].bins].fill(0));
            addends.runs.iter().for_each(|run| prefetch(run.rows.as_ptr()));
            let mut pieces = addends.runs.iter().flat_map(|run| run.rows.chunks(CHUNK).map(|rows| (run.first, rows)));
            loop {
                list.clear();
                while list.len() < 4 * CHUNK
                    && let Some((first, rows)) = pieces.next()
                {
                    backend.vectorize(
                        #[inline(always)]
                        || list.extend(rows.iter().map(|&row| first as u32 + u32::from(row))),
                    );
                }
                let (count, Some(&last)) = (list.len(), list.last()) else { break };
                list.resize(count + count.clamp(AHEAD, CHUNK), last);
                let rows = Rows { codes: &self.codes, stride: self.lanes, words: addends.words, list, count };
                match used.len() {
                    0 => {}
                    lanes if used[lanes - 1] != lanes - 1 || lanes.next_power_of_two().max(8) != self.lanes => {
                        rows.add_listed(used, planes, deferred, backend)
                    }
                    // Cores without AVX-512 mostly have room for 16 lanes in their nearest cache.
                    lanes @ 19.. if self.is_spread && !backend.has_permutes() => {
                        unrolled!(HALF = lanes.div_ceil(2), in [10 11 12 13 14 15 16] => {
                            rows.add_in_halves::<HALF>(planes, deferred);
                        });
                    }
                    lanes => unrolled!(LANES = lanes, in [
                        1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32
                    ] => rows.add_first::<LANES>(planes)),
                }
            }
            let mut by_lane = [&[0; _]; 32];
            used.iter().zip(&*planes).for_each(|(&lane, plane)| by_lane[lane] = plane);
            for (strip, planes) in self.strips.iter().zip(by_lane.as_chunks().0) {
                interleave(*planes, &mut cells[strip.first..].as_chunks_mut().0[..strip.bins], backend);
            }
        });
    }
}

impl Rows<'_> {
    /// Visits these places in the list, counted from the first, with the row's `WIDTH` codes and its word.
    #[inline(always)]
    fn each<const WIDTH: usize>(self, places: Range<usize>, mut visit: impl FnMut(usize, &[u8; WIDTH], i64)) {
        let Self { words, list, .. } = self;
        let codes = &self.codes.as_chunks::<WIDTH>().0[..words.len()];
        let fetch = |&row: &u32| {
            prefetch(codes.as_ptr().wrapping_add(row as usize));
            prefetch(words.as_ptr().wrapping_add(row as usize));
        };
        list.iter().take(if places.start == 0 { AHEAD } else { 0 }).for_each(fetch);
        for (at, (&row, ahead)) in list[places.clone()].iter().zip(&list[places.start + AHEAD..]).enumerate() {
            fetch(ahead);
            visit(at, &codes[row as usize], words[row as usize]);
        }
    }

    fn chunks(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count).step_by(CHUNK).map(move |start| start..self.count.min(start + CHUNK))
    }

    #[inline(never)]
    fn add_first<const LANES: usize>(self, planes: &mut [Plane]) {
        let (planes, all) = (first::<LANES>(planes), 0..self.count);
        match LANES {
            ..=8 => self.each::<8>(
                all,
                #[inline(always)]
                |_, codes, word| add(planes, codes, word),
            ),
            9..=16 => self.each::<16>(
                all,
                #[inline(always)]
                |_, codes, word| add(planes, codes, word),
            ),
            _ => self.each::<32>(
                all,
                #[inline(always)]
                |_, codes, word| add(planes, codes, word),
            ),
        }
    }

    /// Adds to half of the lanes as rows arrive, and keeps the rest of each row for a pass of its own.
    #[inline(never)]
    fn add_in_halves<const HALF: usize>(self, planes: &mut [Plane], deferred: &mut [Deferred; CHUNK]) {
        let (earlier, later) = planes.split_at_mut(HALF);
        let earlier = first::<HALF>(earlier);
        for chunk in self.chunks() {
            self.each::<32>(
                chunk.clone(),
                #[inline(always)]
                |at, codes, word| {
                    deferred[at % CHUNK].0.copy_from_slice(&codes[HALF..HALF + 16]);
                    deferred[at % CHUNK].1 = word;
                    add(earlier, codes, word);
                },
            );
            self.add_deferred(later, &deferred[..chunk.len()], chunk.end);
        }
    }

    /// Brings the codes of any lanes together by a shuffle, so that they too are added by an unrolled loop.
    #[inline(never)]
    fn add_listed(self, used: &[usize], planes: &mut [Plane], deferred: &mut [Deferred; CHUNK], backend: Backend) {
        let size = used.len().div_ceil(used.len().div_ceil(16));
        for chunk in self.chunks() {
            for (used, planes) in used.chunks(size).zip(planes.chunks_mut(size)) {
                dispatch!(backend.level, simd => {
                    let lanes = u8x32::from_fn(simd, |at| used.get(at).map_or(0, |&lane| lane as u8));
                    unrolled!(WIDTH = self.stride, in [8 16 32] => {
                        self.each::<WIDTH>(chunk.clone(), #[inline(always)] |at, codes, word| {
                            let mut row = [0; 32];
                            row[..WIDTH].copy_from_slice(codes);
                            let chosen = u8x32::load_array(simd, row).swizzle_dyn(lanes).split().0;
                            deferred[at % CHUNK] = (chosen.to_array(), word);
                        });
                    });
                });
                self.add_deferred(planes, &deferred[..chunk.len()], chunk.end);
            }
        }
    }

    /// Adds to at most 16 planes. That needs nothing from memory, so meanwhile it fetches the rows from `next` on.
    #[inline(never)]
    fn add_deferred(self, planes: &mut [Plane], deferred: &[Deferred], next: usize) {
        let next = &self.list[next..][..deferred.len()];
        // The processor fetches rows that are close together by itself.
        let are_scattered = matches!(next, [first, .., last] if last.wrapping_sub(*first) as usize > 3 * next.len());
        unrolled!(LANES = planes.len(), in [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] => {
            let planes = first::<LANES>(planes);
            for (row, (codes, word)) in next.iter().zip(deferred) {
                if are_scattered {
                    prefetch_far(self.codes.as_ptr().wrapping_add(*row as usize * self.stride));
                }
                add(planes, codes, *word);
            }
        });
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
