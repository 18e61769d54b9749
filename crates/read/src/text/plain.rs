//! The fast way to split a piece: in place, where every line is one full row and quotes hold no quote or line end.

const BLOCK: usize = 64;

/// The offset at which each cell begins, and then the text's length; or nothing if the text is not so plain.
/// The text ends with a line feed.
pub fn starts(text: &[u8], delimiter: u8, width: usize) -> Option<Vec<u32>> {
    if delimiter == b' ' || memchr::memchr_iter(b'\r', text).any(|at| text[at + 1] != b'\n') {
        return None;
    }
    let mut starts = Vec::with_capacity(text.len() / 4 + 1);
    starts.push(0);
    let (mut row_end, mut quoted) = (width + 1, false);
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut last = [0; BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    for (index, block) in blocks.iter().chain([&last]).enumerate() {
        let mut marks = marks(block, delimiter);
        while marks != 0 {
            let within = marks.trailing_zeros() as usize;
            let at = index * BLOCK + within;
            marks &= marks - 1;
            match block[within % BLOCK] {
                b'"' if quoted && [delimiter, b'\n', b'\r'].contains(&text[at + 1]) => quoted = false,
                b'"' if !quoted && starts.last() == Some(&(at as u32)) => quoted = true,
                b'\n' if !quoted && starts.len() + 1 == row_end => {
                    starts.push(at as u32 + 1);
                    row_end += width;
                }
                b'"' | b'\n' => return None,
                _ if quoted => {}
                _ => starts.push(at as u32 + 1),
            }
        }
    }
    Some(starts)
}

/// A bit for each delimiter, line feed and quote. The comparisons compile to vector instructions.
fn marks(block: &[u8; BLOCK], delimiter: u8) -> u64 {
    let mut flags = [0; BLOCK];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == delimiter) | (byte == b'\n') | (byte == b'"'));
    }
    // The product moves the low bit of byte i to bit 56 + i, and no two of its terms meet.
    let gathered = |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().enumerate().fold(0, |marks, (index, eight)| marks | gathered(eight) << (8 * index))
}
