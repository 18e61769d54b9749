//! Bin numbers side by side, and the loop that fills a histogram from them.

use bytemuck::Pod;

use crate::Buffer;
use crate::memory::prefetch;

/// How many rows ahead of its use a row is fetched.
pub(crate) const AHEAD: usize = 24;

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

/// The codes of several features, side by side in each row. The type proves that none reaches `bins`.
pub struct CodeRows<C> {
    codes: Buffer<C>,
    lanes: usize,
    bins: usize,
}

/// Some rows of a block, and what each row of that block adds to a histogram.
#[derive(Clone, Copy)]
pub struct Addends<'a> {
    /// The position of the block's first row.
    pub first: usize,
    /// The rows, counted from `first`.
    pub rows: &'a [u16],
    /// A word for each row of the block.
    pub words: &'a [i64],
}

impl<C: Code> CodeRows<C> {
    /// Rows of `lanes` codes, which is 1, 8, 16 or 32.
    pub fn new(codes: Buffer<C>, lanes: usize) -> Self {
        assert!(matches!(lanes, 1 | 8 | 16 | 32));
        let largest: u32 = codes.iter().fold(C::zeroed(), |largest, &code| largest.max(code)).into();
        Self { codes, lanes, bins: largest as usize + 1 }
    }

    /// Adds each row's word to `cells[code * lanes + lane]`, for the `used` lanes, which ascend.
    pub fn accumulate(&self, addends: Addends, used: &[usize], cells: &mut [i64]) {
        // A loop that is unrolled over the first few lanes takes a cycle a cell, and one over a list takes more.
        macro_rules! unrolled {
            ($($lanes:literal: $($count:literal)+;)+) => {
                match (self.lanes, used.last().map(|last| last + 1).filter(|&count| count == used.len())) {
                    $($(($lanes, Some($count)) => self.add_rows::<$lanes>(addends, cells, First::<$count>),)+)+
                    $(($lanes, _) => self.add_rows::<$lanes>(addends, cells, used),)+
                    _ => unreachable!("`new` checked the lanes"),
                }
            };
        }
        unrolled! {
            1: 1;
            8: 1 2 3 4 5 6 7 8;
            16: 9 10 11 12 13 14 15 16;
            32: 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32;
        }
    }

    #[inline(never)]
    fn add_rows<const LANES: usize>(&self, addends: Addends, cells: &mut [i64], lanes: impl Lanes) {
        let Addends { first, rows, words } = addends;
        assert!(cells.len() >= self.bins * LANES);
        let codes = &self.codes.as_chunks::<LANES>().0[first..first + words.len()];
        let fetch = |row: u16| {
            prefetch(codes.as_ptr().wrapping_add(row.into()));
            prefetch(words.as_ptr().wrapping_add(row.into()));
        };
        rows.iter().take(AHEAD).copied().for_each(fetch);
        for (at, &row) in rows.iter().enumerate() {
            fetch(rows[(at + AHEAD).min(rows.len() - 1)]);
            let (word, codes) = (words[usize::from(row)], &codes[usize::from(row)]);
            for lane in lanes.each().map(|lane| lane % LANES) {
                // SAFETY: `new` found every code to be below `bins`, and `cells` has `bins` rows of `LANES`.
                let cell = unsafe { cells.get_unchecked_mut(codes[lane].bin() * LANES + lane) };
                *cell = cell.wrapping_add(word);
            }
        }
    }
}

/// The lanes that a histogram uses.
trait Lanes {
    fn each(&self) -> impl Iterator<Item = usize>;
}

struct First<const COUNT: usize>;

impl<const COUNT: usize> Lanes for First<COUNT> {
    #[inline(always)]
    fn each(&self) -> impl Iterator<Item = usize> {
        0..COUNT
    }
}

impl Lanes for &[usize] {
    #[inline(always)]
    fn each(&self) -> impl Iterator<Item = usize> {
        self.iter().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn histograms_match_a_plain_loop() {
        for (lanes, used) in [(1, 1), (8, 0xff), (8, 0b101), (16, 0x3fff), (32, u32::MAX), (32, 0x8000_f00f)] {
            let mut codes = Buffer::<u16>::zeroed(200 * lanes);
            (0..).zip(codes.iter_mut()).for_each(|(at, code)| *code = Draw(0).with(at).below(300) as u16);
            let (rows, words): (Vec<u16>, Vec<i64>) = ((0..150).step_by(3).collect(), (-70..80).collect());
            let mut expected = vec![0; 300 * lanes];
            for (row, lane) in rows.iter().flat_map(|&row| (0..lanes).map(move |lane| (usize::from(row), lane))) {
                expected[usize::from(codes[(50 + row) * lanes + lane]) * lanes + lane] +=
                    words[row] * i64::from(used >> lane & 1);
            }
            let mut cells = vec![0; 300 * lanes];
            let used: Vec<usize> = (0..lanes).filter(|lane| used >> lane & 1 == 1).collect();
            CodeRows::new(codes, lanes).accumulate(
                Addends { first: 50, rows: &rows, words: &words },
                &used,
                &mut cells,
            );
            assert_eq!(cells, expected);
        }
    }
}
