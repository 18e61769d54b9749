//! Numbers and booleans as people write them.

use std::ops::Range;

use lodgepole_model::{Values, is_coarse};
use serde::{Deserialize, Serialize};

/// A decimal mark. The other of the two may group thousands.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    pub fn symbol(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

/// The nearest `f64`, which is never NaN.
#[inline]
pub fn parse(cell: &str, mark: Mark) -> Option<f64> {
    short(cell.as_bytes(), mark.symbol() as u8).or_else(|| {
        let plain = if mark == Mark::Point || !cell.contains('.') { cell.parse().ok() } else { None };
        plain.or_else(|| respelt(cell, mark)).filter(|number: &f64| !number.is_nan())
    })
}

/// A number as programs write it, which may be NaN.
#[inline]
pub fn plain_number(cell: &str) -> Option<f64> {
    short(cell.as_bytes(), b'.').or_else(|| cell.parse().ok())
}

/// Most cells are at most 15 digits and a mark. The digits and the power of ten are then both exact, so their quotient
/// is correctly rounded.
#[inline]
fn short(cell: &[u8], mark: u8) -> Option<f64> {
    const POWERS: [f64; 16] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let negative = *cell.first()? == b'-';
    let unsigned = &cell[usize::from(negative)..];
    if unsigned.len() >= POWERS.len() || !unsigned.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0i64, None);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            _ if byte == mark && places.is_none() => places = Some(unsigned.len() - 1 - at),
            _ => return None,
        }
    }
    let size = places.map_or(digits as f64, |places| digits as f64 / POWERS[places]);
    // Signs come in no order that a branch could learn.
    Some(f64::from_bits(size.to_bits() | u64::from(negative) << 63))
}

/// A number with a decimal comma, a true minus sign, or marks between groups of digits.
fn respelt(cell: &str, mark: Mark) -> Option<f64> {
    let unsigned = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
    if unsigned.starts_with(|letter: char| letter.is_ascii_alphabetic() && !"iI".contains(letter)) {
        return None;
    }
    let negative = unsigned.len() < cell.len() && !cell.starts_with('+');
    let (whole, fraction) = unsigned.split_once(mark.symbol()).map_or((unsigned, None), |(a, b)| (a, Some(b)));
    let is_grouping = |letter| letter == mark.other().symbol() || " '\u{2019}\u{a0}\u{202f}".contains(letter);
    if let Some(grouping) = whole.chars().find(|&letter| is_grouping(letter)) {
        // The last group has three digits. The others have three too, or two as in India, and the first any fewer.
        let (upper, last) = whole.rsplit_once(grouping)?;
        let mut groups = upper.split(grouping);
        let first = groups.next()?;
        let even = |size| first.len() <= size && groups.clone().all(|group| group.len() == size);
        if last.len() != 3 || !first.starts_with(|digit| ('1'..='9').contains(&digit)) || !(even(3) || even(2)) {
            return None;
        }
    }
    let digits = whole.chars().filter(|&letter| !is_grouping(letter));
    let letters = digits.chain(fraction.map(|_| '.')).chain(fraction.unwrap_or("").chars());
    let (mut buffer, mut length) = ([0; 128], 0);
    for letter in letters {
        *buffer.get_mut(length)? = u8::try_from(letter).ok()?;
        length += 1;
    }
    let text = str::from_utf8(&buffer[..length]).ok().filter(|text| !text.starts_with(['-', '+']))?;
    text.parse().ok().map(|number: f64| if negative { -number } else { number })
}

/// Whether a cell is digits with a zero in front, as postcodes and account numbers are.
pub fn is_code(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a cell is a number with either mark.
pub fn is_number(cell: &str) -> bool {
    parse(cell, Mark::Point).is_some() || parse(cell, Mark::Comma).is_some()
}

/// Whether a cell is a number with a currency sign, a percent sign, or an accountant's brackets or trailing minus.
pub fn is_decorated(cell: &str) -> bool {
    let bare = cell.trim_matches(|letter| "$€£¥₹%()- \u{a0}\u{202f}".contains(letter));
    (cell.contains(|letter| "$€£¥₹%(".contains(letter)) || cell.ends_with('-')) && is_number(bare)
}

/// Whether a cell is a bound, as in `<0.5`, or an amount after its currency, as in `USD 12.50`.
pub fn is_qualified(cell: &str) -> bool {
    let bound = cell.strip_prefix(['<', '>', '≤', '≥']).map(|rest| rest.trim_start_matches(['=', ' ']));
    let is_currency =
        |word: &str| word.ends_with('$') || word.len() == 3 && word.bytes().all(|it| it.is_ascii_uppercase());
    let amount = cell.split_once(' ').filter(|(word, rest)| is_currency(word) && rest.contains(['.', ',']));
    bound.or(amount.map(|(_, rest)| rest)).is_some_and(is_number)
}

/// The word after a number and a space, as in `12 kg`.
pub fn unit(cell: &str) -> Option<&str> {
    cell.rsplit_once(' ').filter(|(number, _)| is_number(number)).map(|(_, unit)| unit)
}

pub fn boolean(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|truth| truth as f64)
}

/// Numbers of which some are integers that `f64` rounds.
#[derive(Default)]
pub struct Exact {
    pub rounded: Vec<f64>,
    /// Those integers, by ascending row.
    pub large: Vec<(usize, i128)>,
}

impl Exact {
    /// Adds the number that was read from `text`.
    #[inline]
    pub fn push(&mut self, number: f64, text: &str) {
        if is_coarse(number) {
            self.large.extend(text.parse().ok().map(|integer| (self.rounded.len(), integer)));
        }
        self.rounded.push(number);
    }

    /// Those of these rows that there are.
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let large = self.large.iter().filter(|(row, _)| rows.contains(row));
        Self {
            large: large.map(|&(row, integer)| (row - rows.start, integer)).collect(),
            rounded: self.rounded.get(rows).unwrap_or_default().to_vec(),
        }
    }
}

impl Values for Exact {
    fn rows(&self) -> usize {
        self.rounded.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.rounded[start..start + out.len()]);
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.rounded.gather(rows, out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        Some(self.large[self.large.binary_search_by_key(&row, |large| large.0).ok()?].1)
    }
}
