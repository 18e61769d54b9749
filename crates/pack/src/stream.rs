//! A code for each row of a chunk, in whichever form is smallest.

use bytes::{Buf, BufMut, Bytes};
use lodgepole_data::{Codes, Encoding};

/// Codes as the digits of fractions, as many to a 64-bit word as fit, so that ten values take 3.4 bits and not 4.
///
/// Multiplying a word by the base carries its next digit out of the top. So decoding needs no division, and any word
/// at all decodes to digits below the base.
#[derive(Clone)]
pub(crate) struct Digits {
    words: Bytes,
    /// The code of digit 0.
    least: u32,
    base: u32,
    each_word: u32,
}

/// How many digits of a base, which is at least 2, fit in a word.
pub(crate) fn digits_a_word(base: u32) -> usize {
    (1u128 << 64).ilog(base.into()) as usize
}

impl Digits {
    fn new(words: Bytes, least: u32, base: u32) -> Self {
        Self { words, least, base, each_word: digits_a_word(base) as u32 }
    }

    fn length(rows: usize, base: u32) -> usize {
        8 * rows.div_ceil(digits_a_word(base))
    }

    fn encode(codes: &[u32], least: u32, base: u32) -> Self {
        let word = |codes: &[u32]| {
            let number = codes.iter().fold(0, |number, code| number * u64::from(base) + u64::from(code - least));
            // Rounded up, the fraction is at least the number's and below the next one's.
            ((u128::from(number) << 64).div_ceil(u128::from(base).pow(codes.len() as u32)) as u64).to_le_bytes()
        };
        let words: Vec<u8> = codes.chunks(digits_a_word(base)).flat_map(word).collect();
        Self::new(words.into(), least, base)
    }

    fn decode(&self, start: usize, out: &mut [u32]) {
        let (base, each_word) = (u64::from(self.base), self.each_word as usize);
        let spell = |mut fraction: u64, codes: &mut [u32]| {
            for code in codes {
                let product = u128::from(fraction) * u128::from(base);
                (*code, fraction) = (self.least + (product >> 64) as u32, product as u64);
            }
        };
        let mut words = self.words.as_chunks().0[start / each_word..].iter().map(|word| u64::from_le_bytes(*word));
        let skipped = start % each_word;
        let (first, rest) = out.split_at_mut(out.len().min(each_word - skipped));
        spell(words.next().unwrap_or(0).wrapping_mul(base.wrapping_pow(skipped as u32)), first);
        rest.chunks_mut(each_word).zip(words).for_each(|(codes, word)| spell(word, codes));
    }
}

/// The smallest form for some codes.
#[derive(Clone, Copy)]
pub(crate) struct Choice {
    /// Unset for digits.
    encoding: Option<Encoding>,
    pub least: u32,
    /// Every code is less than this much above the least.
    pub span: u32,
    pub bytes: usize,
}

impl Choice {
    pub fn new(codes: &[u32]) -> Self {
        let (least, most) = codes.iter().fold((u32::MAX, 0), |(least, most), &code| (least.min(code), most.max(code)));
        let (encoding, bytes) = Codes::smallest(codes, most as usize + 1);
        let span = most.saturating_sub(least) + 1;
        match Digits::length(codes.len(), span.max(2)) {
            // Whole bytes are quicker to read, so digits must save something worth having.
            digits if digits < bytes - bytes / 32 => Self { encoding: None, least, span, bytes: digits },
            _ => Self { encoding: Some(encoding), least, span, bytes },
        }
    }

    pub fn encode(self, codes: &[u32]) -> Stream {
        match self.encoding {
            Some(encoding) => Stream::Codes(Codes::encode(codes, (self.least + self.span) as usize, encoding)),
            None => Stream::Digits(Digits::encode(codes, self.least, self.span)),
        }
    }
}

/// A code for each row of a chunk.
#[derive(Clone)]
pub(crate) enum Stream {
    Codes(Codes),
    Digits(Digits),
    /// Each of this many rows has its own number as its code.
    Counting(u32),
}

impl Stream {
    /// What every code is below.
    pub fn count(&self) -> usize {
        match self {
            Self::Codes(codes) => codes.count(),
            Self::Digits(digits) => (digits.least + digits.base) as usize,
            Self::Counting(rows) => *rows as usize,
        }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Codes(codes) => match codes.encoding() {
                Encoding::Constant => "constant",
                Encoding::Dense => "dense",
                Encoding::Exceptions => "exceptions",
                Encoding::Runs => "runs",
            },
            Self::Digits(_) => "digits",
            Self::Counting(_) => "plain",
        }
    }

    /// Fills `out` with the codes from row `start` on.
    pub fn decode(&self, start: usize, out: &mut [u32]) {
        match self {
            Self::Codes(codes) => codes.decode(start, out),
            Self::Digits(digits) => digits.decode(start, out),
            Self::Counting(_) => out.iter_mut().zip(start as u32..).for_each(|(code, row)| *code = row),
        }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Codes(codes) => {
                out.push(0);
                codes.write(out);
            }
            Self::Digits(Digits { words, least, base, .. }) => {
                out.push(1);
                out.put_u32_le(*least);
                out.put_u32_le(*base);
                out.extend_from_slice(words);
            }
            Self::Counting(_) => out.push(2),
        }
    }

    /// Takes the codes of this many rows from the front of these bytes, with no copy, if they are sound.
    pub fn read(bytes: &mut Bytes, rows: u32) -> Option<Self> {
        match bytes.try_get_u8().ok()? {
            0 => Codes::read(bytes).filter(|codes| codes.rows() == rows as usize).map(Self::Codes),
            1 => {
                let (least, base) = (bytes.try_get_u32_le().ok()?, bytes.try_get_u32_le().ok()?);
                least.checked_add(base).filter(|_| base >= 2)?;
                Some(Self::Digits(Digits::new(take(bytes, Digits::length(rows as usize, base))?, least, base)))
            }
            2 => Some(Self::Counting(rows)),
            _ => None,
        }
    }
}

/// Takes this many bytes from the front, if there are as many.
pub(crate) fn take(bytes: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

#[cfg(test)]
mod tests {
    use lodgepole_kernels::Draw;

    use super::*;

    #[test]
    fn digits_of_any_base_give_back_any_range() {
        for base in (2..40).chain([255, 256, 257, 7131, 7132, 65_536, 1 << 31]) {
            let random = (0..200).map(|row| Draw(base.into()).with(row).below(base as usize) as u32);
            let codes: Vec<u32> = random.chain([base - 1; 130]).chain([0; 131]).map(|digit| digit + 3).collect();
            let digits = Digits::encode(&codes, 3, base);
            for rows in [0..codes.len(), 1..2, 63..300, codes.len()..codes.len()] {
                let mut decoded = vec![0; rows.len()];
                digits.decode(rows.start, &mut decoded);
                assert_eq!(decoded, codes[rows], "base {base}");
            }
        }
    }
}
