//! Bin numbers side by side, from which histograms are filled.

mod bytes;

use bytemuck::Pod;

use crate::memory::fetch_ahead;
use crate::{Buffer, SCAN_LANES, Strip};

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

/// The codes of several features, side by side in each row.
pub struct CodeRows<C> {
    codes: Buffer<C>,
    lanes: usize,
    strips: Vec<Strip>,
    /// Whether rows touch more of a histogram than a small cache holds. If codes often repeat, they do not.
    is_spread: bool,
}

/// Some rows of one block.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    /// The block's number.
    pub block: usize,
    /// The position of its first row.
    pub first: usize,
    /// The rows, counted from `first`.
    pub rows: &'a [u16],
}

/// The rows to add to a histogram.
#[derive(Clone, Copy)]
pub struct Addends<'a> {
    /// What each row of the table would add.
    pub words: &'a [i64],
    /// The rows, block by block.
    pub runs: &'a [Run<'a>],
}

impl<C: Code> CodeRows<C> {
    /// Rows of `lanes` codes, which is 8, 16 or 32, for a histogram of these strips. Lanes past them are never used.
    pub fn new(codes: Buffer<C>, lanes: usize, strips: &[Strip]) -> Self {
        assert!(matches!(lanes, 8 | 16 | 32) && strips.len() <= lanes / SCAN_LANES);
        let often_change = || {
            let pairs = codes.iter().zip(codes.iter().skip(lanes)).take(1 << 14);
            3 * pairs.filter(|(above, below)| above != below).count() > 2 * codes.len().min(1 << 14)
        };
        let is_spread = 8 * Strip::cells(strips) > SMALL_CACHE_BYTES && often_change();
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
}

impl CodeRows<u16> {
    /// As for bytes. These features have too many bins for the nearest cache, so a plain loop serves.
    pub fn fill(&self, addends: Addends, used: &[usize], cells: &mut [i64]) {
        cells.fill(0);
        let firsts: Vec<_> = used.iter().map(|&lane| (lane, Strip::cell(&self.strips, lane, 0))).collect();
        for &Run { first, rows, .. } in addends.runs {
            let (codes, words) = (&self.codes[first * self.lanes..], &addends.words[first..]);
            for (at, row) in rows.iter().map(|&row| usize::from(row)).enumerate() {
                fetch_ahead(codes, self.lanes, rows, at);
                fetch_ahead(words, 1, rows, at);
                let (codes, word) = (&codes[row * self.lanes..], words[row]);
                for &(lane, first) in &firsts {
                    let cell = &mut cells[first + codes[lane].bin() * SCAN_LANES];
                    *cell = cell.wrapping_add(word);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Backend, Draw};

    /// Compares `fill` with a plain loop, on blocks of every length around those that the kernels treat differently.
    fn check<C: Code>(tallest: usize, fill: impl Fn(&CodeRows<C>, Addends, &[usize], &mut [i64], Backend)) {
        let firsts = (1..=32).map(|count: usize| (count.next_power_of_two().max(8), u32::MAX >> (32 - count)));
        for (lanes, used) in firsts.chain([(8, 0), (8, 0b101), (16, 0x0f0e), (32, 0b11), (32, 0x8000_f00f), (32, !1)]) {
            let heights: Vec<usize> = (0..lanes).map(|lane| tallest - 3 * lane - lane / 8).collect();
            let (strips, mut codes) = (Strip::layout(&heights), Buffer::<C>::zeroed(5000 * lanes));
            let code = |at: usize| Draw(0).with(at as u64).below(heights[at % lanes]);
            codes.iter_mut().enumerate().for_each(|(at, stored)| *stored = C::truncate(code(at) as u32));
            let (rows, words): (Vec<u16>, Vec<i64>) = ((0..4500).step_by(2).collect(), (-2000..3000).collect());
            let block = |(block, count)| Run { block, first: 50 * block, rows: &rows[..count] };
            let batch: Vec<_> =
                [3, 0, 2250, 24, 25, 7, 2250, 2250, 2250, 60].into_iter().enumerate().map(block).collect();
            let used: Vec<usize> = (0..lanes).filter(|lane| used >> lane & 1 == 1).collect();
            let mut expected = vec![0; Strip::cells(&strips)];
            for (first, row) in batch.iter().flat_map(|block| block.rows.iter().map(|&row| (block.first, row.bin()))) {
                for &lane in &used {
                    expected[Strip::cell(&strips, lane, code((first + row) * lanes + lane))] += words[first + row];
                }
            }
            let codes = CodeRows::new(codes, lanes, &strips);
            for backend in Backend::available() {
                let mut cells = vec![7; expected.len()];
                fill(&codes, Addends { words: &words, runs: &batch }, &used, &mut cells, backend);
                assert_eq!(cells, expected);
            }
        }
    }

    #[test]
    fn histograms_match_a_plain_loop() {
        check(256, CodeRows::<u8>::fill);
        check(100, CodeRows::<u8>::fill);
        check::<u16>(300, |codes, batch, used, cells, _| codes.fill(batch, used, cells));
    }
}
