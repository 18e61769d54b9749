//! Features in which one bin is far the commonest, stored as the exceptions to it.
//!
//! A histogram adds each row to the cells of its exceptions alone. A common bin then gets what the other bins of its
//! lane leave of the total.

use crate::codes::AHEAD;
use crate::memory::prefetch;
use crate::{Addends, Backend};

/// A row's cells are stored and added this many at a time, so that the loop's length is easier to predict.
const RUN: usize = 4;

/// One block's rows, each as the histogram cells of its exceptions. The type proves that none reaches `cells`.
pub struct ExceptionRows {
    /// Where each row's runs start, and where the last ends.
    starts: Vec<u32>,
    runs: Vec<[u16; RUN]>,
    cells: usize,
}

impl ExceptionRows {
    /// The most cells that a histogram of exceptions can have.
    pub const MOST_CELLS: usize = 1 << 16;

    /// From each feature's column of codes and its common bin, for a histogram with this many lanes.
    pub fn new(columns: &[(&[u8], u8)], lanes: usize) -> Self {
        let rows = columns.first().map_or(0, |(codes, _)| codes.len());
        let cell = |lane: usize, bin: u8| u16::try_from(usize::from(bin) * lanes + lane).expect("within MOST_CELLS");
        let mut counts = vec![0u16; rows];
        for (codes, common) in columns {
            counts.iter_mut().zip(*codes).for_each(|(count, code)| *count += u16::from(code != common));
        }
        let mut starts = vec![0; rows + 1];
        (0..rows).for_each(|row| starts[row + 1] = starts[row] + u32::from(counts[row]).div_ceil(RUN as u32).max(1));

        // Spare places name common bins, whose cells `settle` overwrites: various ones, so that adds do not queue.
        let commons = columns.iter().enumerate().map(|(lane, &(_, common))| cell(lane, common));
        let mut places: Vec<u16> = commons.cycle().take(starts[rows] as usize * RUN).collect();
        let (mut next, mut found): (Vec<usize>, _) =
            (starts.iter().map(|&start| start as usize * RUN).collect(), vec![0; rows]);
        for (lane, &(codes, common)) in columns.iter().enumerate() {
            let mut count = 0;
            for (row, &code) in codes.iter().enumerate() {
                found[count] = row as u32;
                count += usize::from(code != common);
            }
            for row in found[..count].iter().map(|&row| row as usize) {
                places[next[row]] = cell(lane, codes[row]);
                next[row] += 1;
            }
        }
        let cells = places.iter().max().map_or(0, |&last| usize::from(last) + 1);
        Self { starts, runs: places.as_chunks().0.to_vec(), cells }
    }

    /// Adds each row's word to the cells of its exceptions, and returns the sum of the words.
    pub fn accumulate(&self, addends: Addends, cells: &mut [i64]) -> i64 {
        let Addends { rows, words, .. } = addends;
        assert!(cells.len() >= self.cells);
        let mut total = 0i64;
        for (at, &row) in rows.iter().enumerate() {
            let ahead = |by: usize| usize::from(rows[(at + by).min(rows.len() - 1)]);
            prefetch(self.starts.as_ptr().wrapping_add(ahead(AHEAD)));
            prefetch(words.as_ptr().wrapping_add(ahead(AHEAD)));
            prefetch(self.runs.as_ptr().wrapping_add(self.starts[ahead(AHEAD / 2)] as usize));
            let (row, word) = (usize::from(row), words[usize::from(row)]);
            total = total.wrapping_add(word);
            for run in &self.runs[self.starts[row] as usize..self.starts[row + 1] as usize] {
                for &place in run {
                    // SAFETY: `new` found every place to be below `self.cells`, and `cells` has as many.
                    let cell = unsafe { cells.get_unchecked_mut(usize::from(place)) };
                    *cell = cell.wrapping_add(word);
                }
            }
        }
        total
    }

    /// Gives each lane's common bin its sum, once all rows are added and their words come to `total`.
    pub fn settle(cells: &mut [i64], lanes: usize, commons: &[u8], total: i64, backend: Backend) {
        let places = || commons.iter().enumerate().map(|(lane, &common)| usize::from(common) * lanes + lane);
        places().for_each(|place| cells[place] = 0);
        let mut left = vec![total; lanes];
        backend.vectorize(
            #[inline(always)]
            || {
                for bin in cells.chunks_exact(lanes) {
                    for (left, &cell) in left.iter_mut().zip(bin) {
                        *left = left.wrapping_sub(cell);
                    }
                }
            },
        );
        places().zip(left).for_each(|(place, left)| cells[place] = left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn histograms_match_a_plain_loop() {
        for (features, lanes, share) in [(1, 8, 0.1), (3, 8, 0.0), (37, 40, 0.2), (16, 16, 1.0)] {
            let commons: Vec<u8> = (0..features).map(|lane| lane % 5).collect();
            let code = |lane: u8, draw: Draw| if draw.unit() < share { draw.with(0).below(5) as u8 } else { lane % 5 };
            let codes: Vec<Vec<u8>> = (0..features)
                .map(|lane| (0..90).map(|row| code(lane, Draw(lane.into()).with(row))).collect())
                .collect();
            let (rows, words): (Vec<u16>, Vec<i64>) = ((0..90).step_by(2).collect(), (-40..50).collect());
            let mut expected = vec![0; 5 * lanes];
            for (lane, codes) in codes.iter().enumerate() {
                rows.iter()
                    .map(|&row| usize::from(row))
                    .for_each(|row| expected[usize::from(codes[row]) * lanes + lane] += words[row]);
            }
            let stored =
                ExceptionRows::new(&codes.iter().map(Vec::as_slice).zip(commons.clone()).collect::<Vec<_>>(), lanes);
            for backend in Backend::available() {
                let mut cells = vec![0; 5 * lanes];
                let total = stored.accumulate(Addends { first: 0, rows: &rows, words: &words }, &mut cells);
                ExceptionRows::settle(&mut cells, lanes, &commons, total, backend);
                assert_eq!(cells, expected);
            }
        }
    }
}
