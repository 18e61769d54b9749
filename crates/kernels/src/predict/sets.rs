//! Tests of whether a row's code is in a set.

use super::{Lanes, Mask, PAGE_BYTES, TILE};
use crate::Backend;

const PAGE_CODES: u32 = 8 * PAGE_BYTES as u32;
/// The codes below this have their rows listed.
const LISTED_CODES: u32 = 1 << 16;

/// A code for each row of a tile, in the form that a back end needs, worked out once for all the sets that test it.
///
/// Where vectors can permute a bitmap, that is each code's place in one. Elsewhere it is the rows that have each code,
/// so that a set costs an operation for each of its members and not for each row.
#[derive(Clone, Default)]
pub struct Codes {
    whole: Lanes<u32>,
    /// 255 for that page and all later ones, which the vector tests never reach.
    pub(super) page: Lanes<u8>,
    pub(super) byte: Lanes<u8>,
    /// A mask with one bit set.
    pub(super) bit: Lanes<u8>,
    /// Each code's position in `rows`, where the first is that of the codes that no row has.
    listed: Vec<u16>,
    rows: Vec<Mask>,
}

impl Codes {
    /// The code of a level's position: 0 if that is NaN or negative, and otherwise one more.
    #[inline(always)]
    pub fn of(position: f64) -> u32 {
        (position + 1.0) as u32
    }

    /// Takes the codes of these positions.
    pub fn fill(&mut self, backend: Backend, positions: &Lanes<f64>) {
        if !backend.has_permutes() {
            return self.list(positions);
        }
        backend.vectorize(
            #[inline(always)]
            || {
                self.whole.0.iter_mut().zip(&positions.0).for_each(|(code, &position)| *code = Self::of(position));
                for (row, &code) in self.whole.0.iter().enumerate() {
                    self.page.0[row] = (code / PAGE_CODES).min(255) as u8;
                    self.byte.0[row] = (code % PAGE_CODES / 8) as u8;
                    self.bit.0[row] = (1u32 << (code % 8)) as u8;
                }
            },
        );
    }

    fn list(&mut self, positions: &Lanes<f64>) {
        for (code, &position) in self.whole.0.iter_mut().zip(&positions.0) {
            self.listed.get_mut(*code as usize).into_iter().for_each(|at| *at = 0);
            *code = Self::of(position);
        }
        let largest = self.whole.0.iter().copied().max().unwrap_or(0).min(LISTED_CODES - 1);
        self.listed.resize(self.listed.len().max(largest as usize + 1), 0);
        self.rows.clear();
        self.rows.push(Mask::NONE);
        for (row, &code) in self.whole.0.iter().enumerate() {
            let Some(at) = self.listed.get_mut(code as usize) else { continue };
            if *at == 0 {
                *at = self.rows.len() as u16;
                self.rows.push(Mask::NONE);
            }
            self.rows[usize::from(*at)].0[row / 64] |= 1 << (row % 64);
        }
    }

    /// Those of the rows that have any of these codes, which are all below [`LISTED_CODES`].
    fn having(&self, backend: Backend, codes: &[u16], rows: &Mask) -> Mask {
        fearless_simd::dispatch!(backend.level, simd => {
            let (mut any, mut found) = (Mask::NONE.load(simd), Mask::NONE);
            for &code in codes {
                any |= self.rows[self.listed.get(usize::from(code)).map_or(0, |&at| at.into())].load(simd);
            }
            found.store(any & rows.load(simd));
            found
        })
    }
}

#[derive(Clone, Debug)]
enum Members {
    /// Whole pages, of which the first `bytes` bytes have every member.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only AVX-512 asks how many they are"))]
    Bitmap { bits: Box<[u8]>, bytes: usize },
    /// For a few members among very many codes, whose bitmap would dwarf them.
    Sorted(Box<[u32]>),
}

/// A set of codes, in memory proportional to its members.
#[derive(Clone, Debug)]
pub struct CodeSet {
    members: Members,
    /// The same, if they are fewer than a tile's rows and all have their rows listed.
    few: Option<Box<[u16]>>,
}

impl CodeSet {
    /// The set of these ascending codes.
    pub fn new(sorted: Vec<u32>) -> Self {
        let bytes = sorted.last().map_or(0, |&last| last as usize / 8 + 1);
        let few = (sorted.len() < TILE).then(|| sorted.iter().map(|&code| code.try_into().ok()).collect()).flatten();
        if bytes > 8 * PAGE_BYTES + 64 * sorted.len() {
            return Self { members: Members::Sorted(sorted.into()), few };
        }
        let mut bits = vec![0; bytes.next_multiple_of(PAGE_BYTES)];
        sorted.iter().for_each(|&code| bits[code as usize / 8] |= 1 << (code % 8));
        Self { members: Members::Bitmap { bits: bits.into(), bytes }, few }
    }

    /// Whether the code is a member.
    #[inline(always)]
    pub fn contains(&self, code: u32) -> bool {
        match &self.members {
            Members::Bitmap { bits, .. } => bits.get(code as usize / 8).is_some_and(|byte| byte >> (code % 8) & 1 == 1),
            Members::Sorted(codes) => codes.binary_search(&code).is_ok(),
        }
    }

    /// Those of the rows whose codes are members.
    pub(super) fn members(&self, backend: Backend, codes: &Codes, rows: &Mask) -> Mask {
        match (backend.level, &self.members) {
            #[cfg(target_arch = "x86_64")]
            (fearless_simd::Level::Avx512(token), Members::Bitmap { bits, bytes }) if *bytes <= 16 * PAGE_BYTES => {
                super::avx512::members(token, bits, codes, rows)
            }
            _ if let Some(few) = self.few.as_deref().filter(|_| !backend.has_permutes()) => {
                codes.having(backend, few, rows)
            }
            _ => self.look_up_each(codes, rows),
        }
    }

    /// Looks up only the given rows, which are few for most tests.
    fn look_up_each(&self, codes: &Codes, rows: &Mask) -> Mask {
        let mut members = Mask::NONE;
        for ((found, mut left), codes) in members.0.iter_mut().zip(rows.0).zip(codes.whole.0.as_chunks::<64>().0) {
            while left != 0 {
                let row = left.trailing_zeros();
                *found |= u64::from(self.contains(codes[row as usize])) << row;
                left &= left - 1;
            }
        }
        members
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draw;

    #[test]
    fn every_back_end_finds_the_members_among_few_rows_and_many() {
        for (levels, members) in [(9, 0), (9, 3), (1000, 300), (5000, 2000), (40_000, 9000), (40_000, 5), (90_000, 400)]
        {
            let mut sorted: Vec<u32> = (0..members).map(|at| Draw(1).with(at).below(levels) as u32).collect();
            sorted.sort_unstable();
            sorted.dedup();
            let positions = Lanes(std::array::from_fn(|row| Draw(2).with(row as u64).below(2 * levels) as f64 - 1.0));
            for (backend, kept) in Backend::available().into_iter().flat_map(|backend| [(backend, 0x41), (backend, !2)])
            {
                let mut codes = Codes::default();
                codes.fill(backend, &Lanes(std::array::from_fn(|row| row as f64)));
                codes.fill(backend, &positions);
                let found = CodeSet::new(sorted.clone()).members(backend, &codes, &Mask([kept; _]));
                for (row, &position) in positions.0.iter().enumerate() {
                    let expected = kept >> (row % 64) & 1 == 1 && sorted.contains(&Codes::of(position));
                    assert_eq!(found.0[row / 64] >> (row % 64) & 1 == 1, expected);
                }
            }
        }
    }
}
