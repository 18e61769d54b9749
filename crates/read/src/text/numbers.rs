//! Numbers and booleans as people write them.

use lodgepole_model::Values;

/// A decimal mark. The other of the two may group thousands.
#[derive(Clone, Copy, PartialEq)]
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
pub fn parse(cell: &str, mark: Mark) -> Option<f64> {
    let plain = if mark == Mark::Point || !cell.contains('.') { cell.parse().ok() } else { None };
    plain.or_else(|| respelt(cell, mark)).filter(|number: &f64| !number.is_nan())
}

/// A number with a decimal comma, a true minus sign, or marks between groups of digits.
fn respelt(cell: &str, mark: Mark) -> Option<f64> {
    let unsigned = cell.strip_prefix(['-', '+', '\u{2212}']).unwrap_or(cell);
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

/// The word after a number and a space, as in `12 kg`.
pub fn unit(cell: &str) -> Option<&str> {
    cell.rsplit_once(' ').filter(|(number, _)| is_number(number)).map(|(_, unit)| unit)
}

pub fn boolean(cell: &str) -> Option<f64> {
    ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell)).map(|truth| truth as f64)
}

/// Numbers of which some are integers that `f64` rounds.
pub struct Exact {
    pub rounded: Vec<f64>,
    /// Those integers, by ascending row.
    pub large: Vec<(usize, i128)>,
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
