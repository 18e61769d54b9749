//! Dividing a list of rows in two.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use crate::Backend;

/// Moves the rows for which `goes_left` holds to the front, keeping their order, and says how many they are.
///
/// `goes_left` sees the rows in order, and `scratch` is at least as long as `rows`.
#[inline]
pub fn partition(
    rows: &mut [u16],
    scratch: &mut [u16],
    backend: Backend,
    mut goes_left: impl FnMut(u16) -> bool,
) -> usize {
    // Deciding many rows before any is moved lets their loads overlap, and leaves the moves to vectors.
    let (mut flags, mut left) = ([0; 256], 0);
    for done in (0..rows.len()).step_by(flags.len()) {
        let flags = &mut flags[..(rows.len() - done).min(256)];
        let whole_rows = flags.len() / 8 * 8;
        let ((whole, rest), (eights, last)) = (flags.as_chunks_mut::<8>(), rows[done..].split_at(whole_rows));
        for (flags, rows) in whole.iter_mut().zip(eights.as_chunks::<8>().0) {
            flags.iter_mut().zip(rows).for_each(|(flag, &row)| *flag = u8::from(goes_left(row)));
        }
        rest.iter_mut().zip(last).for_each(|(flag, &row)| *flag = u8::from(goes_left(row)));
        left = move_flagged(&mut rows[..done + flags.len()], scratch, (done, left), flags, backend);
    }
    join(rows, scratch, left)
}

/// [`advance`] by a flag for each row.
fn move_flagged(rows: &mut [u16], scratch: &mut [u16], from: (usize, usize), flags: &[u8], backend: Backend) -> usize {
    let reached = match backend.level {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) => avx512::flagged(token, rows, scratch, from, flags),
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx2(token) => avx2::flagged(token, rows, scratch, from, flags),
        _ => from,
    };
    let mut flags = flags[reached.0 - from.0..].iter();
    advance(rows, scratch, reached, |_| flags.next() == Some(&1))
}

/// Puts the rows that are in `scratch` after those that went left.
fn join(rows: &mut [u16], scratch: &[u16], left: usize) -> usize {
    let right = &mut rows[left..];
    // glibc makes a longer copy with an instruction that some AMD cores take a cycle a byte over.
    right.chunks_mut(1024).zip(scratch.chunks(1024)).for_each(|(to, from)| to.copy_from_slice(&from[..to.len()]));
    left
}

/// Goes on from where `left` of the first `done` rows are at the front and the others are in `scratch`.
#[inline]
fn advance(
    rows: &mut [u16],
    scratch: &mut [u16],
    (done, mut left): (usize, usize),
    mut goes_left: impl FnMut(u16) -> bool,
) -> usize {
    let scratch = &mut scratch[..rows.len()];
    assert!(left <= done);
    for at in done..rows.len() {
        let row = rows[at];
        // Writing to both sides and advancing one avoids a branch that could not be predicted.
        // SAFETY: `left` rises by at most one a turn, so `left <= at`, and both slices are longer than `at`.
        unsafe {
            *rows.get_unchecked_mut(left) = row;
            *scratch.get_unchecked_mut(at - left) = row;
        }
        left += usize::from(goes_left(row));
    }
    left
}

/// [`partition`] by whether each row's code is marked in `left`. The rows' codes are `stride` apart.
pub fn partition_bytes(
    rows: &mut [u16],
    scratch: &mut [u16],
    (codes, stride): (&[u8], usize),
    left: &[bool; 256],
    backend: Backend,
) -> usize {
    let reached = match backend.level {
        #[cfg(target_arch = "x86_64")]
        fearless_simd::Level::Avx512(token) if stride == 1 => avx512::begin(token, rows, scratch, codes, left),
        #[cfg(target_arch = "x86_64")]
        level if let Some(token) = level.as_avx2() => avx2::begin(token, rows, scratch, (codes, stride), left),
        _ => (0, 0),
    };
    let went_left = advance(rows, scratch, reached, |row| left[usize::from(codes[usize::from(row) * stride])]);
    join(rows, scratch, went_left)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn every_back_end_keeps_the_order() {
        let codes: Vec<u8> = (0..3000).map(|row| Draw(1).with(row).0 as u8).collect();
        let left = std::array::from_fn(|code| Draw(2).with(code as u64).unit() < 0.4);
        for (share, backend) in [0.0, 0.01, 0.05, 0.13, 0.5, 1.0]
            .into_iter()
            .flat_map(|share| Backend::available().into_iter().map(move |b| (share, b)))
        {
            let rows: Vec<u16> = (0..3000).filter(|&row| Draw(3).with(row.into()).unit() < share).collect();
            let expected: (Vec<u16>, Vec<u16>) =
                rows.iter().partition(|&&row| left[usize::from(codes[usize::from(row)])]);
            let (mut scratch, mut by_test) = (vec![0; rows.len()], rows.clone());
            let count =
                partition(&mut by_test, &mut scratch, backend, |row| left[usize::from(codes[usize::from(row)])]);
            assert_eq!((count, by_test), (expected.0.len(), [&expected.0[..], &expected.1].concat()));
            for stride in [1, 8] {
                let (mut rows, codes) =
                    (rows.clone(), Vec::from_iter(codes.iter().flat_map(|&code| vec![code; stride])));
                assert_eq!(partition_bytes(&mut rows, &mut scratch, (&codes, stride), &left, backend), count);
                assert_eq!(rows, [&expected.0[..], &expected.1].concat());
            }
        }
    }
}
