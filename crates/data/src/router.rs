//! Dividing rows by one feature, in whatever encoding holds it.

use std::sync::Arc;

use lodgepole_kernels::{Backend, CodeRows, partition, partition_bytes};

use crate::codes::with_values;
use crate::{Codes, Encoding, RowBlock};

/// Where a feature's codes are.
#[derive(Clone)]
pub(crate) enum Holder {
    Column(Codes),
    /// A lane of a panel. That saves a copy, but fetches a cache line for every other row.
    Lane(Arc<CodeRows<u8>>, usize),
}

/// A feature's cells, as partitions read them.
#[derive(Clone)]
pub(crate) struct Cells {
    pub holder: Holder,
    /// The feature's bin for each code, if it shares its codes with others.
    pub dictionary: Option<Vec<u8>>,
    /// See [`crate::Source::is_mirror`].
    pub is_mirror: bool,
}

impl Cells {
    pub fn new(holder: Holder, dictionary: Option<Vec<u8>>) -> Self {
        Self { holder, dictionary, is_mirror: false }
    }

    pub fn column(codes: Codes) -> Self {
        Self::new(Holder::Column(codes), None)
    }

    /// Fills `out` with the bins from row `start` on.
    pub fn read(&self, start: usize, out: &mut [u32]) {
        match &self.holder {
            Holder::Column(codes) => codes.decode(start, out),
            Holder::Lane(panel, lane) => {
                let (codes, lanes) = panel.codes();
                out.iter_mut()
                    .zip(codes[start * lanes..].chunks(lanes))
                    .for_each(|(bin, row)| *bin = row[*lane].into());
            }
        }
        if let Some(bins) = &self.dictionary {
            out.iter_mut().for_each(|code| *code = bins[*code as usize].into());
        }
    }
}

/// A split, in terms of one column's codes.
pub struct Router<'a> {
    holder: &'a Holder,
    /// Whether each code goes left. Their number is a power of two, and at least 256.
    left: Vec<bool>,
}

impl<'a> Router<'a> {
    /// From whether each bin goes left, for at least 256 of them.
    pub(crate) fn new(cells: &'a Cells, mut left: Vec<bool>) -> Self {
        if let Some(bins) = &cells.dictionary {
            left = (0..256).map(|code| bins.get(code).is_some_and(|&bin| left[usize::from(bin)])).collect();
        }
        left.resize(left.len().next_power_of_two(), false);
        Self { holder: &cells.holder, left }
    }

    /// Moves to the front those of a block's rows that go left, and counts them. The rows ascend, and keep their order.
    pub fn partition(&self, block: &RowBlock, rows: &mut [u16], scratch: &mut [u16], backend: Backend) -> usize {
        let (left, first) = (&self.left[..], block.rows.start);
        let codes = match self.holder {
            _ if rows.is_empty() => return 0,
            Holder::Column(codes) => codes,
            Holder::Lane(panel, lane) => {
                let (codes, lanes) = panel.codes();
                let left = left.first_chunk().expect("a router has at least 256 codes");
                return partition_bytes(rows, scratch, (&codes[first * lanes + lane..], lanes), left, backend);
            }
        };
        match (codes.encoding, left.try_into()) {
            (Encoding::Dense, Ok(left)) if codes.bits == 8 => {
                partition_bytes(rows, scratch, (&codes.values[block.rows.clone()], 1), left, backend)
            }
            (Encoding::Dense, _) if codes.bits == 16 => {
                // A mask spares each row a check.
                let (pairs, mask) = (&codes.values.as_chunks().0[block.rows.clone()], left.len() - 1);
                let left = &left[..=mask];
                partition(rows, scratch, backend, move |row| {
                    left[usize::from(u16::from_le_bytes(pairs[usize::from(row)])) & mask]
                })
            }
            (Encoding::Constant, _) => rows.len() * usize::from(left[codes.common as usize]),
            (Encoding::Exceptions, _) => {
                // Marking the exceptions that part from the common code spares each row a search and a branch.
                let (usual, mut parts) = (left[codes.common as usize], vec![0; block.rows.len()]);
                with_values!(codes, value => for at in codes.places_in(&block.rows) {
                    parts[codes.place(at) - first] = u8::from(left[value(at) as usize] != usual);
                });
                partition_bytes(rows, scratch, (&parts, 1), &std::array::from_fn(|parts| usual != (parts > 0)), backend)
            }
            _ => with_reader!(codes, first, code => partition(rows, scratch, backend, |row| left[code(row) as usize])),
        }
    }
}

/// Evaluates an expression with a function that gives the codes of ascending rows, counted from `$first`.
macro_rules! with_reader {
    ($codes:expr, $first:expr, $code:ident => $body:expr) => {{
        let (codes, first): (&Codes, usize) = ($codes, $first);
        with_values!(codes, value => if codes.encoding == Encoding::Dense {
            let $code = |row: u16| value(first + usize::from(row));
            $body
        } else {
            // A run ends after its rows, and an exception is at its own.
            let (is_runs, listed) = (codes.encoding == Encoding::Runs, codes.places().len());
            let mut at = codes.places_before(first);
            let mut $code = |row: u16| {
                let row = first + usize::from(row);
                while at < listed && codes.place(at) < row + usize::from(is_runs) {
                    at += 1;
                }
                if is_runs || (at < listed && codes.place(at) == row) { value(at) } else { codes.common }
            };
            $body
        })
    }};
}
pub(crate) use with_reader;

#[cfg(test)]
mod tests {
    use lodgepole_kernels::Draw;

    use super::*;

    #[test]
    fn every_encoding_divides_rows_as_a_plain_filter_does() {
        for (plain, codes) in crate::codes::tests::samples() {
            let left: Vec<bool> =
                (0..codes.count().max(256)).map(|code| Draw(5).with(code as u64).unit() < 0.5).collect();
            let block = RowBlock { rows: plain.len() / 4..plain.len(), first_global: 0 };
            let mut rows: Vec<u16> = (0..block.rows.len() as u16).filter(|row| row % 5 != 3).collect();
            let expected: (Vec<u16>, Vec<u16>) =
                rows.iter().partition(|&&row| left[plain[block.rows.start + usize::from(row)] as usize]);
            let (cells, mut scratch) = (Cells::column(codes), rows.clone());
            let count = Router::new(&cells, left).partition(&block, &mut rows, &mut scratch, Backend::available()[0]);
            assert_eq!((count, rows), (expected.0.len(), [expected.0, expected.1].concat()));
        }
    }
}
