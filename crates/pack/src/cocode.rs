//! Finding columns that are smaller together, with one code for each combination that occurs in a chunk.

use rustc_hash::FxHashMap;

use crate::piece::code_bytes;
use crate::stream::{Choice, digits_a_word};

/// A column is tried with this many groups.
const MOST_TRIES: usize = 32;
/// Pairs of codes are ticked off in a set of at most this many bits.
const MOST_PAIRS: usize = 1 << 24;
/// If nearly all of this many first rows differ, as those of continuous columns do, the rest are not looked at.
const PROBE: usize = 1024;

/// Columns that share a code for each row.
pub(crate) struct Group {
    pub key: Vec<u32>,
    pub members: Vec<Member>,
    /// The form of the key, while it is a single column's own codes.
    pub alone: Option<Choice>,
    least: u32,
    span: usize,
    /// About what the group takes.
    pub bits: f64,
}

pub(crate) struct Member {
    pub column: u32,
    /// What all of the column's codes are below.
    pub count: usize,
    /// The column's code for each of the key's, unless it is alone.
    pub table: Vec<u32>,
}

impl Group {
    /// One column by itself.
    pub fn new(column: u32, count: usize, codes: Vec<u32>) -> Self {
        let (choice, members) = (Choice::new(&codes), vec![Member { column, count, table: Vec::new() }]);
        let Choice { least, span, bytes, .. } = choice;
        Self { key: codes, members, alone: Some(choice), least, span: span as usize, bits: 8.0 * bytes as f64 }
    }

    /// The bits that this group and another would take together, if they have this many combinations.
    fn joint_bits(&self, other: &Self, combinations: usize) -> f64 {
        let width = match combinations as u32 {
            // The steps between small bases are left out, as they would stop a group from growing past one.
            small @ ..=256 => f64::from(small).log2(),
            large => 64.0 / digits_a_word(large) as f64,
        };
        let tables: usize = self.members.iter().chain(&other.members).map(|member| code_bytes(member.count)).sum();
        self.key.len() as f64 * width + (8 * tables * combinations) as f64
    }

    /// The most combinations with which joining would save an eighth of the other's size.
    fn break_even(&self, other: &Self) -> usize {
        let (mut most, budget) = (0, self.bits + other.bits * 0.875);
        for step in (0..16).rev().map(|bit| 1 << bit) {
            most += if self.joint_bits(other, most + step) < budget { step } else { 0 };
        }
        most
    }

    fn pair(&self, other: &Self, ours: u32, theirs: u32) -> usize {
        (ours - self.least) as usize * other.span + (theirs - other.least) as usize
    }

    /// The bits that joining would save, if they are worth saving.
    fn saving(&self, other: &Self) -> Option<f64> {
        let pairs = self.span.checked_mul(other.span).filter(|&pairs| pairs <= MOST_PAIRS)?;
        let (most, mut seen, mut found) = (self.break_even(other), vec![0u64; pairs.div_ceil(64)], 0);
        for (ours, theirs) in self.key.chunks(PROBE).zip(other.key.chunks(PROBE)) {
            let before = found;
            for (&ours, &theirs) in ours.iter().zip(theirs) {
                let pair = self.pair(other, ours, theirs);
                found += (!seen[pair / 64] >> (pair % 64) & 1) as usize;
                seen[pair / 64] |= 1 << (pair % 64);
            }
            if found > most || found - before > PROBE - PROBE / 32 {
                return None;
            }
        }
        Some(self.bits + other.bits - self.joint_bits(other, found))
    }

    /// Takes in a column that was alone.
    fn join(&mut self, mut other: Self) {
        let (mut numbers, mut combinations) = (FxHashMap::default(), Vec::new());
        for (ours, &theirs) in self.key.iter_mut().zip(&other.key) {
            let combination = (*ours, theirs);
            *ours = *numbers.entry(combination).or_insert_with(|| {
                combinations.push(combination);
                combinations.len() as u32 - 1
            });
        }
        self.bits = self.joint_bits(&other, combinations.len());
        for member in &mut self.members {
            let code = |&(key, _): &(u32, u32)| if self.alone.is_some() { key } else { member.table[key as usize] };
            member.table = combinations.iter().map(code).collect();
        }
        other.members[0].table = combinations.iter().map(|(_, code)| *code).collect();
        self.members.append(&mut other.members);
        (self.alone, self.least, self.span) = (None, 0, combinations.len());
    }
}

/// Joins lone columns greedily. Those with the most codes go first, as the others may follow from them.
pub(crate) fn gather(mut columns: Vec<Group>) -> Vec<Group> {
    columns.sort_by(|a, b| b.span.cmp(&a.span).then(b.bits.total_cmp(&a.bits)));
    let mut groups: Vec<Group> = Vec::new();
    for column in columns {
        let tried = groups.iter_mut().rev().take(if column.span > 1 { MOST_TRIES } else { 0 });
        match tried.filter_map(|group| Some((group.saving(&column)?, group))).max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, group)) => group.join(column),
            None => groups.push(column),
        }
    }
    groups
}
