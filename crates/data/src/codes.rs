//! One column of small integers, in one of a few encodings, none of which is ever expanded to be worked on.
//!
//! The bytes are little-endian and need no alignment, so they serve as they are in memory and in a mapped file.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use lodgepole_kernels::Code;
use serde::{Deserialize, Serialize};

/// How a column's codes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// One code for all rows.
    Constant,
    /// A code for each row, in 4, 8, 16 or 32 bits.
    Dense,
    /// A common code, and the rows that have another.
    Exceptions,
    /// Each run of equal codes, and where it ends.
    Runs,
}

/// With fewer exceptions than this, listing them serves partitions as well as a column of bytes would.
pub(crate) const MOST_LISTED_SHARE: f64 = 1.0 / 32.0;

const ENCODINGS: [Encoding; 4] = [Encoding::Constant, Encoding::Dense, Encoding::Exceptions, Encoding::Runs];

/// A code for each of fewer than 2^32 rows. Clones share their bytes.
#[derive(Clone, Debug)]
pub struct Codes {
    pub(crate) encoding: Encoding,
    rows: u32,
    /// Every code is below this.
    count: u32,
    /// The code of a constant, or the one that exceptions differ from.
    pub(crate) common: u32,
    /// The width of each of `values`.
    pub(crate) bits: u8,
    /// The row of each exception, or the end of each run: ascending 32-bit numbers.
    pub(crate) places: Bytes,
    /// The code of each row, exception or run.
    pub(crate) values: Bytes,
}

/// Evaluates an expression with a function that gives the `at`th of a column's stored values.
macro_rules! with_values {
    ($codes:expr, $value:ident => $body:expr) => {{
        let bytes = &$codes.values[..];
        match $codes.bits {
            4 => {
                let $value = |at: usize| u32::from(bytes[at / 2] >> (at % 2 * 4) & 15);
                $body
            }
            8 => {
                let $value = |at: usize| u32::from(bytes[at]);
                $body
            }
            16 => {
                let pairs = bytes.as_chunks().0;
                let $value = |at: usize| u32::from(u16::from_le_bytes(pairs[at]));
                $body
            }
            _ => {
                let quads = bytes.as_chunks().0;
                let $value = |at: usize| u32::from_le_bytes(quads[at]);
                $body
            }
        }
    }};
}

pub(crate) use with_values;

/// The narrowest width that holds codes below `count`.
pub(crate) fn bits_for(count: usize) -> u8 {
    match count {
        ..=0x10 => 4,
        0x11..=0x100 => 8,
        0x101..=0x1_0000 => 16,
        _ => 32,
    }
}

fn pack<C: Code>(codes: &[C], bits: u8) -> Bytes {
    let each = codes.iter().map(|code| code.bin() as u32);
    let nibbles = |pair: &[C]| pair.iter().rev().fold(0, |byte, code| byte << 4 | code.bin() as u8);
    Bytes::from(match bits {
        4 => codes.chunks(2).map(nibbles).collect::<Vec<_>>(),
        8 => each.map(|code| code as u8).collect(),
        16 => each.flat_map(|code| (code as u16).to_le_bytes()).collect(),
        _ => each.flat_map(u32::to_le_bytes).collect(),
    })
}

/// The code that more than half of these have, if any does, and otherwise one of them (Boyer and Moore, 1981).
fn majority<C: Code>(codes: impl Iterator<Item = C>) -> C {
    let vote = |(leader, lead): (C, usize), code: C| match lead {
        0 => (code, 1),
        _ => (leader, lead + 2 * usize::from(code == leader) - 1),
    };
    codes.fold((C::truncate(0), 0), vote).0
}

impl Codes {
    /// These codes, which are all below `count`, in this encoding. Codes that differ cannot be constant, and are
    /// stored as exceptions instead.
    pub fn encode<C: Code>(codes: &[C], count: usize, encoding: Encoding) -> Self {
        let rows = 0..codes.len() as u32;
        let listed = |rows: &[u32], back: u32| rows.iter().map(|&row| codes[(row - back) as usize]).collect::<Vec<_>>();
        match encoding {
            Encoding::Dense => Self::dense(pack(codes, bits_for(count)), bits_for(count), codes.len(), count),
            Encoding::Constant | Encoding::Exceptions => {
                let common = majority(codes.iter().copied());
                let others: Vec<u32> = rows.filter(|&row| codes[row as usize] != common).collect();
                Self::exceptions(codes.len(), count, common.into(), &others, &listed(&others, 0))
            }
            Encoding::Runs => {
                let ends_run = |&end: &u32| codes.get(end as usize) != Some(&codes[end as usize - 1]);
                let ends: Vec<u32> = rows.map(|row| row + 1).filter(ends_run).collect();
                Self { encoding, ..Self::exceptions(codes.len(), count, 0, &ends, &listed(&ends, 1)) }
            }
        }
    }

    /// The encoding in which these codes take the fewest bytes, and about how many those are.
    pub fn smallest<C: Code>(codes: &[C], count: usize) -> (Encoding, usize) {
        let (runs, bits) = (1 + codes.array_windows().filter(|[a, b]| a != b).count(), usize::from(bits_for(count)));
        // An exception starts two runs at most, so this many rule both out and spare the slow search for a majority.
        if runs / 2 * (32 + bits) > codes.len() * bits {
            return (Encoding::Dense, (codes.len() * bits).div_ceil(8));
        }
        let common = majority(codes.iter().copied());
        let others = codes.iter().filter(|&&code| code != common).count();
        let sizes = [usize::from(others > 0) << 62, codes.len() * bits, others * (32 + bits), runs * (32 + bits)];
        let best = ENCODINGS.into_iter().zip(sizes).min_by_key(|(_, bits)| *bits);
        best.map_or((Encoding::Dense, 0), |(encoding, bits)| (encoding, bits.div_ceil(8)))
    }

    /// A column in which these rows, which ascend, have these codes, and all others have `common`.
    pub fn exceptions<C: Code>(rows: usize, count: usize, common: u32, places: &[u32], codes: &[C]) -> Self {
        let encoding = if places.is_empty() { Encoding::Constant } else { Encoding::Exceptions };
        let values = Self::dense(pack(codes, bits_for(count)), bits_for(count), rows, count);
        Self { encoding, common, places: pack(places, 32), ..values }
    }

    /// A column of codes that are already side by side.
    pub(crate) fn dense(values: Bytes, bits: u8, rows: usize, count: usize) -> Self {
        let (rows, count) = (rows as u32, count as u32);
        Self { encoding: Encoding::Dense, rows, count, common: 0, bits, places: Bytes::new(), values }
    }

    /// How the codes are stored.
    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows as usize
    }

    /// What every code is below.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// The memory that the codes take.
    pub fn bytes(&self) -> usize {
        self.places.len() + self.values.len()
    }

    /// The common code and the number of rows that have another, if the encoding knows them.
    pub fn sparsity(&self) -> Option<(u32, usize)> {
        matches!(self.encoding, Encoding::Constant | Encoding::Exceptions).then(|| (self.common, self.places().len()))
    }

    pub(crate) fn places(&self) -> &[[u8; 4]] {
        self.places.as_chunks().0
    }

    #[inline]
    pub(crate) fn place(&self, at: usize) -> usize {
        u32::from_le_bytes(self.places()[at]) as usize
    }

    /// How many places are before this row.
    pub(crate) fn places_before(&self, row: usize) -> usize {
        self.places().partition_point(|&place| (u32::from_le_bytes(place) as usize) < row)
    }

    /// The exceptions among these rows, by their positions in the list.
    pub(crate) fn places_in(&self, rows: &Range<usize>) -> Range<usize> {
        self.places_before(rows.start)..self.places_before(rows.end)
    }

    /// Fills `out` with the codes from row `start` on.
    pub fn decode<C: Code>(&self, start: usize, out: &mut [C]) {
        let rows = start..start + out.len();
        with_values!(self, value => match self.encoding {
            Encoding::Dense if self.bits == 8 => {
                out.iter_mut().zip(&self.values[rows]).for_each(|(code, &byte)| *code = C::truncate(byte.into()));
            }
            Encoding::Dense => out.iter_mut().zip(rows).for_each(|(code, row)| *code = C::truncate(value(row))),
            Encoding::Constant | Encoding::Exceptions => {
                out.fill(C::truncate(self.common));
                self.places_in(&rows).for_each(|at| out[self.place(at) - start] = C::truncate(value(at)));
            }
            Encoding::Runs => {
                let (mut run, mut row) = (self.places_before(start + 1), start);
                while row < rows.end {
                    let end = self.place(run).min(rows.end);
                    out[row - start..end - start].fill(C::truncate(value(run)));
                    (run, row) = (run + 1, end);
                }
            }
        })
    }

    /// Visits the row and code of each exception among these rows, if the codes are stored as exceptions.
    pub fn each_exception(&self, rows: Range<usize>, mut visit: impl FnMut(usize, u32)) {
        if self.encoding == Encoding::Exceptions {
            with_values!(self, value => self.places_in(&rows).for_each(|at| visit(self.place(at), value(at))));
        }
    }

    /// One row's code.
    pub fn get(&self, row: usize) -> u32 {
        let mut code = [0];
        self.decode(row, &mut code);
        code[0]
    }

    /// Appends the byte form: the encoding and width as bytes; the rows, count, common code and number of places
    /// in 32 bits each; the places; and the values.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.encoding as u8, self.bits]);
        [self.rows, self.count, self.common, self.places().len() as u32].iter().for_each(|&n| out.put_u32_le(n));
        out.extend_from_slice(&self.places);
        out.extend_from_slice(&self.values);
    }

    /// Takes a column from the front of these bytes, with no copy, unless they are not a sound one.
    pub fn read(bytes: &mut Bytes) -> Option<Self> {
        let (encoding, bits) = (*ENCODINGS.get(usize::from(bytes.try_get_u8().ok()?))?, bytes.try_get_u8().ok()?);
        let [rows, count, common, listed] = [(); 4].map(|()| bytes.try_get_u32_le().ok());
        let (rows, count, common, listed) = (rows?, count?, common?, listed? as usize);
        let stored = if encoding == Encoding::Dense { rows as usize } else { listed };
        let mut take = |length: usize| (length <= bytes.len()).then(|| bytes.split_to(length));
        let (places, values) = (take(4 * listed)?, take((stored * usize::from(bits)).div_ceil(8))?);
        let codes = Self { encoding, rows, count, common, bits, places, values };
        let last = listed.checked_sub(1).map(|last| codes.place(last));
        let placed = match encoding {
            Encoding::Constant | Encoding::Dense => listed == 0,
            Encoding::Exceptions => last.is_some_and(|last| last < codes.rows()),
            Encoding::Runs => last.unwrap_or(0) == codes.rows(),
        };
        let ascends = codes.places().is_sorted_by(|a, b| u32::from_le_bytes(*a) < u32::from_le_bytes(*b));
        let largest = || with_values!(codes, value => (0..stored).map(value).fold(common, u32::max));
        (matches!(bits, 4 | 8 | 16 | 32) && placed && ascends && largest() < count).then_some(codes)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use lodgepole_kernels::Draw;

    use super::*;

    /// Columns of every shape and width in every encoding, each with its plain codes.
    pub fn samples() -> impl Iterator<Item = (Vec<u32>, Codes)> {
        (0..60).flat_map(|seed| {
            let (draw, count) = (Draw(seed), [1, 3, 16, 17, 256, 257, 70_000][seed as usize % 7]);
            let (run, share) = (1 + draw.with(1).below(40) * (seed as usize % 2), draw.with(2).unit());
            let code = |draw: Draw| if draw.unit() < share { draw.with(0).below(count) } else { count / 2 } as u32;
            let plain: Vec<u32> = (0..seed as usize * 9).map(|row| code(draw.with(9 + (row / run) as u64))).collect();
            ENCODINGS.map(|encoding| (plain.clone(), Codes::encode(&plain, count, encoding)))
        })
    }

    #[test]
    fn every_encoding_gives_back_any_range_and_survives_its_bytes() {
        for (plain, codes) in samples() {
            let mut bytes = Vec::new();
            codes.write(&mut bytes);
            let codes = Codes::read(&mut bytes.into()).unwrap();
            for rows in [0..plain.len(), plain.len() / 3..plain.len() / 2, plain.len()..plain.len()] {
                let mut decoded = vec![0; rows.len()];
                codes.decode(rows.start, &mut decoded);
                assert_eq!(decoded, plain[rows]);
            }
            assert!(Codes::smallest(&plain, codes.count()).1 <= codes.bytes());
        }
    }

    #[test]
    fn changed_bytes_are_refused_or_decode_to_codes_in_range() {
        for (_, codes) in samples().take(40) {
            let mut bytes = Vec::new();
            codes.write(&mut bytes);
            assert!(Codes::read(&mut Bytes::copy_from_slice(&bytes[..bytes.len() - 1])).is_none());
            for (at, flip) in (0..bytes.len()).flat_map(|at| [(at, 1), (at, 12)]) {
                let mut changed = bytes.clone();
                changed[at] ^= flip;
                let Some(codes) = Codes::read(&mut changed.into()) else { continue };
                assert!((0..codes.rows().min(200)).all(|row| codes.get(row) < codes.count));
            }
        }
    }
}
