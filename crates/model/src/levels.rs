//! Finding a category's level by its value, whether a cell holds that as text, a number or a boolean.

use foldhash::HashMap;

use crate::Values;

/// Whether a number is finite and at least 2^53 in size, from where neighbouring integers share an `f64`.
#[inline]
pub fn is_coarse(number: f64) -> bool {
    ((1u64 << 53) as f64..f64::INFINITY).contains(&number.abs())
}

/// The level that a number names. `exact` is the cell's [`Values::integer`], which counts from 2^53 up.
pub fn level_text(value: f64, exact: Option<i128>) -> String {
    Number::new(value, || exact).text()
}

/// The number that text spells, with false and true as 0 and 1.
pub(crate) fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim();
    let truth = || ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    text.parse().ok().or_else(|| truth().map(|truth| truth as f64))
}

/// A number in a form that is equal whenever the values are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Number {
    Bits(u64),
    Large(i128),
}

impl Number {
    pub(crate) fn new(value: f64, exact: impl FnOnce() -> Option<i128>) -> Self {
        if is_coarse(value) && value.abs() < i128::MAX as f64 {
            Self::Large(exact().unwrap_or(value as i128))
        } else {
            // Adding zero turns -0 into 0.
            Self::Bits((value + 0.0).to_bits())
        }
    }

    /// The number in a cell, whose `value` has been read.
    pub(crate) fn in_cell(values: &dyn Values, row: usize, value: f64) -> Self {
        Self::new(value, || values.integer(row))
    }

    fn parse(text: &str) -> Option<Self> {
        let value = parse_number(text).filter(|value| !value.is_nan())?;
        Some(Self::new(value, || text.trim().trim_end_matches(".0").parse().ok()))
    }

    pub(crate) fn text(self) -> String {
        match self {
            Self::Bits(bits) => f64::from_bits(bits).to_string(),
            Self::Large(integer) => integer.to_string(),
        }
    }
}

/// The position of the level with exactly this text.
pub(crate) fn exact_position(levels: &[String], text: &str) -> Option<f64> {
    levels.binary_search_by(|level| level.as_str().cmp(text)).ok().map(|position| position as f64)
}

/// The position of each of these words that is a level. They are looked for in order, each from where the last was,
/// as a search of many levels from the top would miss the cache at every step.
pub(crate) fn shared_levels<'a>(words: &'a [String], levels: &[String]) -> HashMap<&'a str, u32> {
    let (mut sorted, mut at) = (Vec::from_iter(words.iter().map(String::as_str)), 0);
    sorted.sort_unstable();
    let stride = levels.len() / words.len().max(1) + 1;
    let find = |word: &'a str| {
        while levels.get(at + stride).is_some_and(|level| level.as_str() < word) {
            at += stride;
        }
        at += levels[at..levels.len().min(at + stride)].partition_point(|level| level.as_str() < word);
        (levels.get(at)? == word).then_some((word, at as u32))
    };
    sorted.into_iter().filter_map(find).collect()
}

/// The levels that spell one number.
struct Spellings {
    /// The one that is written as [`level_text`] would, or else the only one.
    best: Option<u32>,
    count: u32,
}

/// The levels that spell numbers, by their values.
pub(crate) struct NumberedLevels {
    numbers: HashMap<Number, Spellings>,
    /// Whether every level spells one.
    are_all: bool,
}

impl NumberedLevels {
    pub(crate) fn new(levels: &[String]) -> Self {
        let mut numbers = HashMap::<Number, Spellings>::default();
        for (position, number) in (0..).zip(levels).filter_map(|(at, level)| Some((at, Number::parse(level)?))) {
            let spellings = numbers.entry(number).or_insert(Spellings { best: Some(position), count: 0 });
            spellings.count += 1;
            if spellings.count == 2 {
                spellings.best = exact_position(levels, &number.text()).map(|position| position as u32);
            }
        }
        Self { numbers, are_all: Self::are_all(levels) }
    }

    fn are_all(levels: &[String]) -> bool {
        levels.iter().all(|level| parse_number(level).is_some())
    }

    /// The index, if [`Self::respelt`] could find anything in it.
    pub(crate) fn if_all(levels: &[String]) -> Option<Self> {
        Self::are_all(levels).then(|| Self::new(levels))
    }

    /// The position of a number's level, or NaN.
    pub(crate) fn position(&self, number: Number) -> f64 {
        self.numbers.get(&number).and_then(|spellings| spellings.best).map_or(f64::NAN, f64::from)
    }

    /// The position of the only level that spells the same number as `text`, if every level spells a number.
    /// Among words, `"007"` is a name and not another way to write 7.
    pub(crate) fn respelt(&self, text: &str) -> Option<f64> {
        self.numbers
            .get(&Number::parse(text)?)
            .filter(|spellings| self.are_all && spellings.count == 1)?
            .best
            .map(f64::from)
    }

    /// Whether several levels have an equal claim to this number.
    pub(crate) fn is_ambiguous(&self, number: Number) -> bool {
        self.numbers.get(&number).is_some_and(|spellings| spellings.best.is_none())
    }

    /// Whether any number is ambiguous.
    pub(crate) fn has_ambiguity(&self) -> bool {
        self.numbers.values().any(|spellings| spellings.best.is_none())
    }
}
