//! Histogram words as they travel.
//!
//! A word holds up to three fields, the top one signed, each sized for the largest node. In a small node most words
//! are zero and the rest use only the low bits of each field. So a block spends a bit on each word to say whether it
//! is zero, and stores the others without their sign extension and without the two widest runs of bits that no word
//! of the block uses. That needs no knowledge of where the fields are.

const BLOCK: usize = 512;

/// The bits that a block keeps: those below `top`, less two gaps, each a start and a length.
#[derive(Clone, Copy)]
struct Squeeze {
    top: u32,
    gaps: [(u32, u32); 2],
}

fn low(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - bits)
}

impl Squeeze {
    fn fitting(words: &[i64]) -> Self {
        let (used, magnitudes) = words.iter().fold((0, 0), |(a, b), word| (a | word, b | (word ^ word >> 63)));
        let top = 65 - magnitudes.leading_zeros();
        let (mut unused, mut gaps) = (!used as u64 & low(top - 1), [(0, 0); 2]);
        while unused != 0 {
            let start = unused.trailing_zeros();
            let length = (unused >> start).trailing_ones();
            unused &= !low(start + length);
            let shorter = usize::from(gaps[1].1 < gaps[0].1);
            if length > gaps[shorter].1 {
                gaps[shorter] = (start, length);
            }
        }
        gaps.sort_unstable();
        Self { top, gaps }
    }

    fn header(self) -> [u8; 5] {
        [self.top, self.gaps[0].0, self.gaps[0].1, self.gaps[1].0, self.gaps[1].1].map(|bits| bits as u8)
    }

    fn from_header(header: [u8; 5]) -> Option<Self> {
        let [top, a, first, b, second] = header.map(u32::from);
        (a + first <= b && b + second < top && top <= 64).then_some(Self { top, gaps: [(a, first), (b, second)] })
    }

    /// Each kept run, as its mask in a squeezed word and how far it has moved down.
    fn runs(self) -> [(u64, u32); 3] {
        let [(a, first), (b, second)] = self.gaps;
        let ends = [a, b - first, self.top - first - second].map(low);
        [(ends[0], 0), (ends[1] & !ends[0], first), (ends[2] & !ends[1], first + second)]
    }

    /// The bits stored for a word. It must fit one 8-byte access after up to 7 bits of the word before.
    fn width(self) -> usize {
        match self.top - self.gaps[0].1 - self.gaps[1].1 {
            bits @ ..=56 => bits as usize,
            _ => 64,
        }
    }
}

/// The words, in few bytes.
pub fn encode(words: &[i64]) -> Vec<u8> {
    let mut out = Vec::with_capacity(2 * words.len() + 64);
    let (mut kept, mut bytes) = ([0; BLOCK], [0; 8 * BLOCK + 8]);
    for block in words.chunks(BLOCK) {
        let (mut count, mut occupied) = (0, [[0; 8]; BLOCK / 64]);
        for (words, occupied) in block.chunks(64).zip(&mut occupied) {
            let mut bits = 0u64;
            for &word in words {
                kept[count % BLOCK] = word;
                count += usize::from(word != 0);
                bits = bits >> 1 | u64::from(word != 0) << 63;
            }
            *occupied = (bits >> (64 - words.len())).to_le_bytes();
        }
        if count == 0 {
            out.push(0);
            continue;
        }
        let squeeze = Squeeze::fitting(&kept[..count]);
        let ([(bottom, _), (middle, by), (upper, further)], width) = (squeeze.runs(), squeeze.width());
        let (mut pending, mut at) = (0, 0);
        for word in kept[..count].iter().map(|&word| word as u64) {
            pending |= (word & bottom | word >> by & middle | word >> further & upper) << (at % 8);
            bytes[at / 8..at / 8 + 8].copy_from_slice(&pending.to_le_bytes());
            pending = pending.unbounded_shr((at % 8 + width) as u32 & !7);
            at += width;
        }
        out.extend_from_slice(&squeeze.header());
        out.extend_from_slice(&occupied.as_flattened()[..block.len().div_ceil(8)]);
        out.extend_from_slice(&bytes[..at.div_ceil(8)]);
    }
    out
}

/// Adds encoded words to these, wrapping. There is nothing if the bytes are not that many words.
pub fn add(mut encoded: &[u8], words: &mut [i64]) -> Option<()> {
    let mut bytes = [0; 8 * BLOCK + 8];
    for block in words.chunks_mut(BLOCK) {
        if let [0, rest @ ..] = encoded {
            encoded = rest;
            continue;
        }
        let squeeze = Squeeze::from_header(encoded.split_off(..5)?.try_into().ok()?)?;
        let ([(bottom, _), (middle, by), (upper, further)], width) = (squeeze.runs(), squeeze.width());
        let (mut occupied, length) = ([[0; 8]; BLOCK / 64], block.len().div_ceil(8));
        occupied.as_flattened_mut()[..length].copy_from_slice(encoded.split_off(..length)?);
        let occupied = occupied.map(u64::from_le_bytes);
        let length = (occupied.iter().map(|bits| bits.count_ones() as usize).sum::<usize>() * width).div_ceil(8);
        bytes[..length].copy_from_slice(encoded.split_off(..length)?);

        let (mut at, spare) = (0, 64 - squeeze.top);
        for (words, mut bits) in block.chunks_mut(64).zip(occupied) {
            while bits != 0 {
                let stored = u64::from_le_bytes(*bytes[at / 8..].first_chunk()?) >> (at % 8);
                let word = stored & bottom | (stored & middle) << by | (stored & upper) << further;
                let sum = words.get_mut(bits.trailing_zeros() as usize)?;
                *sum = sum.wrapping_add((word << spare) as i64 >> spare);
                (at, bits) = (at + width, bits & (bits - 1));
            }
        }
    }
    encoded.is_empty().then_some(())
}

#[cfg(test)]
mod tests {
    use lodgepole_kernels::Draw;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_small_nodes_words_take_the_bits_that_they_use() {
        let word = |draw: Draw| (draw.below(256) as i64 - 128) << 41 | (draw.with(0).below(128) as i64) << 17 | 1;
        let words: Vec<_> = (0..51_200).map(|at| if at % 4 == 0 { word(Draw(0).with(at)) } else { 0 }).collect();
        // Two bytes for each word in four, a bit for all, and the headers.
        assert_eq!(encode(&words).len(), 51_200 / 2 + 51_200 / 8 + 500);
        assert_eq!(encode(&[0; 51_200]).len(), 100);
    }

    proptest! {
        #[test]
        fn any_words_come_back(seed: u64, mask: u64, shift in 0..64u32, zeros in 0.0..1.0, count in 0..1300u64) {
            let word = |draw: Draw| if draw.unit() < zeros { 0 } else { (draw.with(0).0 & mask) as i64 >> shift };
            let words: Vec<_> = (0..count).map(|at| word(Draw(seed).with(at))).chain([-1, i64::MIN >> shift]).collect();
            let mut sums = vec![-1; words.len()];
            prop_assert!(add(&encode(&words), &mut sums).is_some());
            prop_assert!(sums.iter().zip(&words).all(|(sum, word)| sum.wrapping_add(1) == *word));
        }

        #[test]
        fn damaged_bytes_cause_no_panic(words: Vec<i64>, at: prop::sample::Index, byte: u8) {
            let (mut bytes, mut sums) = (encode(&words), words.clone());
            bytes.push(byte);
            prop_assert!(add(&bytes, &mut sums).is_none());
            bytes.swap_remove(at.index(bytes.len()));
            add(&bytes, &mut sums);
        }
    }
}
