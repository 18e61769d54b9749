//! Reading a column of codes for the sake of storing it in another way.

use std::fmt;
use std::ops::Range;

use lodgepole_kernels::{Buffer, Code};

use crate::codes::{bits_for, with_values};
use crate::{Codes, Encoding, TILE};

impl Codes {
    /// These rows' codes.
    pub(crate) fn gather(&self, rows: &[usize]) -> Vec<u32> {
        match self.encoding {
            Encoding::Dense => with_values!(self, value => rows.iter().map(|&row| value(row)).collect()),
            _ => rows.iter().map(|&row| self.get(row)).collect(),
        }
    }

    /// Lists, a few at a time, those of at most 2^16 rows whose code is not `common`, counted from the first.
    pub(crate) fn each_other(
        &self,
        rows: Range<usize>,
        common: u32,
        (found, codes): &mut ([u16; TILE], [u32; TILE]),
        mut hear: impl FnMut(&[u16], &[u32]),
    ) {
        let is_listed = self.sparsity().is_some_and(|(own, _)| own == common);
        let all = if is_listed { self.places_in(&rows) } else { rows.clone() };
        for start in all.clone().step_by(TILE) {
            let (length, mut count) = (TILE.min(all.end - start), 0);
            if is_listed {
                with_values!(self, value => for at in 0..length {
                    (found[at], codes[at]) = ((self.place(start + at) - rows.start) as u16, value(start + at));
                });
                count = length;
            } else {
                self.decode(start, &mut codes[..length]);
                for at in 0..length {
                    // With no branch, which would be mispredicted.
                    let code = codes[at];
                    (found[count % TILE], codes[count % TILE]) = ((start - rows.start + at) as u16, code);
                    count += usize::from(code != common);
                }
            }
            hear(&found[..count], &codes[..count]);
        }
    }

    /// The same codes in another encoding: as exceptions to `common`, or dense in at least `least_bits`.
    pub(crate) fn recode(&self, encoding: Encoding, common: u32, least_bits: u8) -> Self {
        fn through<C: Code>(codes: &Codes, encoding: Encoding, least_bits: u8) -> Codes {
            let mut plain = Buffer::<C>::zeroed(codes.rows());
            codes.decode(0, &mut plain);
            if encoding == Encoding::Dense && bits_for(codes.count()) < least_bits {
                return Codes::dense(bytes::Bytes::from_owner(plain), 8, codes.rows(), codes.count());
            }
            Codes::encode(&plain, codes.count(), encoding)
        }
        if encoding != Encoding::Exceptions {
            return if self.count() <= 256 { through::<u8> } else { through::<u32> }(self, encoding, least_bits);
        }
        let (mut places, mut others, mut found) = (Vec::new(), Vec::new(), ([0; TILE], [0; TILE]));
        for start in (0..self.rows()).step_by(1 << 16) {
            self.each_other(start..self.rows().min(start + (1 << 16)), common, &mut found, |rows, codes| {
                places.extend(rows.iter().map(|&row| start as u32 + u32::from(row)));
                others.extend_from_slice(codes);
            });
        }
        Self::exceptions(self.rows(), self.count(), common, &places, &others)
    }

    /// Whether runs of equal codes seem to be this long on average, judging by some pairs of neighbours.
    pub(crate) fn has_runs_of(&self, length: usize) -> bool {
        let seconds = (1..self.rows()).step_by((self.rows() / (8 * length)) | 1);
        seconds.clone().filter(|&row| self.get(row - 1) != self.get(row)).count() * length < seconds.count()
    }
}

impl fmt::Display for Codes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.encoding {
            Encoding::Constant => write!(f, "constant"),
            Encoding::Dense => write!(f, "dense, {} bits", self.bits),
            Encoding::Exceptions => write!(f, "exceptions"),
            Encoding::Runs => write!(f, "runs"),
        }
    }
}
