//! Bin numbers side by side, and the loop that fills a histogram from them.

use bytemuck::Pod;

use crate::memory::prefetch;
use crate::{Backend, Buffer, SCAN_LANES, Strip};

/// How many rows ahead of its use a row is fetched.
pub(crate) const AHEAD: usize = 24;

/// The first level of cache in most cores that lack AVX-512.
const SMALL_CACHE_BYTES: usize = 32 << 10;

/// An unsigned integer that holds a bin number.
pub trait Code: Pod + Ord + Into<u32> + Send + Sync {
    /// The low bits of a bin number.
    fn truncate(bin: u32) -> Self;

    /// The bin number.
    #[inline(always)]
    fn bin(self) -> usize {
        self.into() as usize
    }
}

macro_rules! code {
    ($($type:ty),+) => {$(
        impl Code for $type {
            #[inline(always)]
            fn truncate(bin: u32) -> Self {
                bin as Self
            }
        }
    )+};
}
code!(u8, u16, u32);

/// The codes of several features, side by side in each row. The type proves that none leaves its strip.
pub struct CodeRows<C> {
    codes: Buffer<C>,
    lanes: usize,
    strips: Vec<Strip>,
    /// Whether rows touch more of a histogram than a small cache holds. If codes often repeat, they do not.
    is_spread: bool,
}

/// Some rows of a block, and what each row of that block adds to a histogram.
#[derive(Clone, Copy)]
pub struct Addends<'a> {
    /// The block's number.
    pub block: usize,
    /// The position of its first row.
    pub first: usize,
    /// The rows, counted from `first`.
    pub rows: &'a [u16],
    /// A word for each row of the block.
    pub words: &'a [i64],
}

impl<C: Code> CodeRows<C> {
    /// Rows of `lanes` codes, which is 8, 16 or 32, for a histogram of these strips. Lanes past them are never used.
    pub fn new(codes: Buffer<C>, lanes: usize, strips: &[Strip]) -> Self {
        assert!(matches!(lanes, 8 | 16 | 32) && strips.len() <= lanes / SCAN_LANES);
        let (mut largest, (lines, rest)) = ([C::zeroed(); 64], codes.as_chunks::<64>());
        lines.iter().for_each(|line| largest = std::array::from_fn(|at| largest[at].max(line[at])));
        let fits = |(at, code): (usize, &C)| strips.get(at % lanes / SCAN_LANES).is_none_or(|s| code.bin() < s.bins);
        assert!(largest.iter().chain(rest).enumerate().all(fits));
        let pairs = codes.iter().zip(codes.iter().skip(lanes)).take(1 << 14);
        let changes = pairs.filter(|(above, below)| above != below).count();
        let is_spread = 8 * Strip::cells(strips) > SMALL_CACHE_BYTES && 3 * changes > 2 * codes.len().min(1 << 14);
        Self { codes, lanes, strips: strips.to_vec(), is_spread }
    }

    /// Every row's codes in turn, and how many a row has.
    pub fn codes(&self) -> (&[C], usize) {
        (&self.codes, self.lanes)
    }

    /// The strips of the histogram.
    pub fn strips(&self) -> &[Strip] {
        &self.strips
    }

    /// Moves the rows to disk.
    pub fn spill(&mut self) -> std::io::Result<()> {
        self.codes.spill()
    }

    /// Adds each row's word to the cell of its code, in each of the `used` lanes, which ascend.
    pub fn accumulate(&self, addends: Addends, used: &[usize], cells: &mut [i64], backend: Backend) {
        assert!(used.iter().all(|lane| lane / SCAN_LANES < self.strips.len()));
        // A loop that is unrolled over the first few lanes takes a cycle a cell, and one over a list takes more.
        let Some(count) = used.last().map(|last| last + 1).filter(|&count| used.iter().copied().eq(0..count)) else {
            return self.add_rows(addends, cells, 0, used);
        };
        // Older cores have less cache and fill it more slowly, and are a sixth faster with half the strips at a time.
        let pass = if self.is_spread && count > 18 && !backend.has_permutes() { 16 } else { 32 };
        for skipped in (0..count).step_by(pass) {
            macro_rules! unrolled {
                ($($count:literal)+) => {
                    match pass.min(count - skipped) {
                        $($count => self.add_rows(addends, cells, skipped / SCAN_LANES, First::<$count>),)+
                        _ => unreachable!("`new` checked the lanes"),
                    }
                };
            }
            unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
        }
    }

    /// The lanes are counted from the first of `strip`.
    #[inline(never)]
    fn add_rows(&self, addends: Addends, cells: &mut [i64], strip: usize, lanes: impl Lanes) {
        let Addends { first, rows, words, .. } = addends;
        assert!(self.strips.iter().all(|strip| strip.first + strip.bins * SCAN_LANES <= cells.len()));
        let firsts: [usize; 4] = std::array::from_fn(|at| self.strips.get(strip + at).map_or(0, |strip| strip.first));
        let cells = cells.as_mut_ptr();
        let strips = firsts.map(|first| cells.wrapping_add(first));
        let (stride, codes) = (self.lanes, &self.codes[first * self.lanes..][..words.len() * self.lanes]);
        let codes = codes.as_ptr().wrapping_add(strip * SCAN_LANES);
        let fetch = |row: u16| {
            prefetch(codes.wrapping_add(usize::from(row) * stride));
            prefetch(words.as_ptr().wrapping_add(row.into()));
        };
        rows.iter().take(AHEAD).copied().for_each(fetch);
        for (at, &row) in rows.iter().enumerate() {
            fetch(rows[(at + AHEAD).min(rows.len() - 1)]);
            let (word, codes) = (words[usize::from(row)], codes.wrapping_add(usize::from(row) * stride));
            lanes.each(
                #[inline(always)]
                |lane| {
                    // SAFETY: the row has a word, and so has codes. `accumulate` found the lane to have a strip, so it
                    // is among those codes. `new` found each to be within its strip, and the strip is within `cells`.
                    let cell = unsafe {
                        let place = (*codes.add(lane)).bin() * SCAN_LANES + lane % SCAN_LANES;
                        &mut *strips[lane / SCAN_LANES % 4].add(place)
                    };
                    *cell = cell.wrapping_add(word);
                },
            );
        }
    }
}

/// The lanes that a histogram uses.
trait Lanes {
    fn each(&self, visit: impl FnMut(usize));
}

struct First<const COUNT: usize>;

impl<const COUNT: usize> Lanes for First<COUNT> {
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut(usize)) {
        // The compiler gives up on unrolling the longest of these loops.
        macro_rules! unrolled {
            ($($lane:literal)+) => { $(if $lane < COUNT { visit($lane) })+ };
        }
        unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    }
}

impl Lanes for &[usize] {
    #[inline(always)]
    fn each(&self, visit: impl FnMut(usize)) {
        self.iter().copied().for_each(visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn histograms_match_a_plain_loop() {
        let firsts = (1..=32).map(|count: usize| (count.next_power_of_two().max(8), u32::MAX >> (32 - count)));
        for (lanes, used) in firsts.chain([(8, 0b101), (32, 0b11), (32, 0x8000_f00f)]) {
            let heights: Vec<usize> = (0..lanes).map(|lane| 300 - 9 * lane).collect();
            let (strips, mut codes) = (Strip::layout(&heights), Buffer::<u16>::zeroed(201 * lanes));
            let code = |at: usize| Draw(0).with(at as u64).below(heights[at % lanes]) as u16;
            codes.iter_mut().enumerate().for_each(|(at, stored)| *stored = code(at));
            let (rows, words): (Vec<u16>, Vec<i64>) = ((0..150).step_by(3).collect(), (-70..80).collect());
            let used: Vec<usize> = (0..lanes).filter(|lane| used >> lane & 1 == 1).collect();
            let mut expected = vec![0; Strip::cells(&strips)];
            for (row, lane) in rows.iter().flat_map(|&row| used.iter().map(move |&lane| (usize::from(row), lane))) {
                expected[Strip::cell(&strips, lane, code((50 + row) * lanes + lane).into())] += words[row];
            }
            let addends = Addends { block: 0, first: 50, rows: &rows, words: &words };
            let codes = CodeRows::new(codes, lanes, &strips);
            for backend in Backend::available() {
                let mut cells = vec![0; expected.len()];
                codes.accumulate(addends, &used, &mut cells, backend);
                assert_eq!(cells, expected);
            }
        }
    }
}
