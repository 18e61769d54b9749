//! Features in which one bin is far the commonest, stored as the exceptions to it.
//!
//! A histogram adds each row to the cells of its exceptions alone. A common bin then gets what the other bins of its
//! lane leave of the total, from [`crate::Strip::settle`].

use std::ops::Range;

use crate::codes::AHEAD;
use crate::memory::prefetch;
use crate::{Buffer, Code, Run, Team};

/// A row's cells are stored and added this many at a time, so that the loop's length is easier to predict.
pub const RUN: usize = 4;

/// Hears of some of one lane's exceptions: the lane's first cell, their rows within a block, and their bins.
pub type Exceptions<'a> = &'a mut dyn FnMut(usize, &[u16], &[u32]);

/// Rows, each as the histogram cells of its exceptions. The type proves that none reaches `cells`.
pub struct ExceptionRows<C> {
    /// For each block in turn, where each row's runs start within the block's, and where the last ends.
    starts: Buffer<u32>,
    runs: Buffer<C>,
    /// Where each block's runs start.
    blocks: Vec<usize>,
    cells: usize,
}

impl<C: Code> ExceptionRows<C> {
    /// From a function that lists a block's exceptions, which is called twice for each.
    ///
    /// A run's spare places name the `commons`, whose cells are settled anyway: various ones, so that adds do not queue.
    pub fn new(
        blocks: &[Range<usize>],
        commons: &[usize],
        team: &Team,
        list: impl Fn(Range<usize>, Exceptions) + Sync,
    ) -> Self {
        let mut starts = Buffer::<u32>::zeroed(blocks.iter().map(|rows| rows.len() + 1).sum());
        let mut rest = &mut starts[..];
        let of_blocks = blocks.iter().map_while(|rows| Some((rows, rest.split_off_mut(..rows.len() + 1)?)));
        let counted = team.map(of_blocks, |(rows, starts)| {
            list(rows.clone(), &mut |_, rows, _| rows.iter().for_each(|&row| starts[usize::from(row) + 1] += 1));
            (0..rows.len()).for_each(|row| starts[row + 1] = starts[row] + starts[row + 1].div_ceil(RUN as u32).max(1));
            (rows, &*starts, starts[rows.len()] as usize)
        });

        let firsts: Vec<usize> =
            counted.iter().scan(0, |next, (.., runs)| Some(std::mem::replace(next, *next + runs))).collect();
        let mut runs = Buffer::<C>::zeroed(RUN * counted.iter().map(|(.., runs)| runs).sum::<usize>());
        let mut rest = &mut runs[..];
        let of_blocks = counted.iter().map_while(|block| Some((block, rest.split_off_mut(..RUN * block.2)?)));
        let spares: Vec<C> = commons.iter().cycle().take(251).map(|&cell| C::truncate(cell as u32)).collect();
        let largest = team.map(of_blocks, |(&(rows, starts, _), places)| {
            places.chunks_mut(spares.len()).for_each(|places| places.copy_from_slice(&spares[..places.len()]));
            let mut next: Vec<usize> = starts.iter().map(|&start| start as usize * RUN).collect();
            list(rows.clone(), &mut |first, rows, bins| {
                for (&row, &bin) in rows.iter().zip(bins) {
                    let next = &mut next[usize::from(row)];
                    places[*next] = C::truncate(first as u32 + bin * crate::SCAN_LANES as u32);
                    *next += 1;
                }
            });
            places.iter().fold(C::zeroed(), |largest, &place| largest.max(place)).bin()
        });
        Self { starts, runs, blocks: firsts, cells: largest.into_iter().max().map_or(0, |last| last + 1) }
    }

    /// The memory that the rows take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.starts[..]) + size_of_val(&self.runs[..])
    }

    /// Moves the rows to disk.
    pub fn spill(&mut self) -> std::io::Result<()> {
        self.starts.spill()?;
        self.runs.spill()
    }

    /// Adds each row's word to the cells of its exceptions, and returns the sum of the words.
    #[inline(never)]
    pub fn accumulate(&self, Run { block, first, rows }: Run, words: &[i64], cells: &mut [i64]) -> i64 {
        const { assert!((RUN * size_of::<C>()).is_multiple_of(8)) };
        let words = &words[first..];
        assert!(cells.len() >= self.cells);
        let (starts, runs) = (&self.starts[first + block..], &self.runs.as_chunks::<RUN>().0[self.blocks[block]..]);
        let mut total = 0i64;
        for (at, &row) in rows.iter().enumerate() {
            let ahead = |by: usize| usize::from(rows[(at + by).min(rows.len() - 1)]);
            prefetch(starts.as_ptr().wrapping_add(ahead(AHEAD)));
            prefetch(words.as_ptr().wrapping_add(ahead(AHEAD)));
            let soon = runs.as_ptr().wrapping_add(starts[ahead(AHEAD / 2)] as usize);
            prefetch(soon);
            prefetch(soon.wrapping_byte_add(64));
            let (row, word) = (usize::from(row), words[usize::from(row)]);
            total = total.wrapping_add(word);
            for run in &runs[starts[row] as usize..starts[row + 1] as usize] {
                // The loop is bound by loads and stores, so it loads eight bytes of places at once.
                let (bits, run) = (8 * size_of::<C>(), bytemuck::cast_slice::<C, [u8; 8]>(run));
                for places in run.iter().map(|&bytes| u64::from_ne_bytes(bytes)) {
                    for at in 0..64 / bits {
                        // SAFETY: `new` found every place to be below `self.cells`, and `cells` has as many.
                        let cell =
                            unsafe { cells.get_unchecked_mut(C::truncate((places >> (at * bits)) as u32).bin()) };
                        *cell = cell.wrapping_add(word);
                    }
                }
            }
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Draw, Strip};

    #[test]
    fn histograms_match_a_plain_loop() {
        for (features, share) in [(1, 0.1), (3, 0.0), (37, 0.2), (16, 1.0)] {
            let strips = Strip::layout(&vec![5; features]);
            let cell = |lane: usize, bin: usize| Strip::cell(&strips, lane, bin);
            let bin = |lane: usize, row: usize| {
                let draw = Draw(lane as u64).with(row as u64);
                if draw.unit() < share { draw.with(0).below(5) } else { lane % 5 }
            };
            let commons: Vec<usize> = (0..features).map(|lane| cell(lane, lane % 5)).collect();
            let stored = ExceptionRows::<u16>::new(&[0..30, 30..120], &commons, &Team::new(2), |rows, hear| {
                for (lane, row) in (0..features).flat_map(|lane| rows.clone().map(move |row| (lane, row))) {
                    if bin(lane, row) != lane % 5 {
                        hear(cell(lane, 0), &[(row - rows.start) as u16], &[bin(lane, row) as u32]);
                    }
                }
            });
            let (rows, words): (Vec<u16>, Vec<i64>) = ((0..90).step_by(2).collect(), (-70..50).collect());
            let [mut expected, mut cells] = [(); 2].map(|()| vec![0; Strip::cells(&strips)]);
            for (lane, row) in (0..features).flat_map(|lane| rows.iter().map(move |&row| (lane, usize::from(row)))) {
                expected[cell(lane, bin(lane, 30 + row))] += words[30 + row];
            }
            let total = stored.accumulate(Run { block: 1, first: 30, rows: &rows }, &words, &mut cells);
            Strip::settle(&strips, &commons, total, &mut cells, crate::Backend::available()[0]);
            assert_eq!(cells, expected);
        }
    }
}
