//! Lines of LibSVM text as compressed rows.

use std::ops::Range;

use super::features::cover;
use crate::text::{Exact, Missing, plain_number};
use crate::{ReadError, limits};

/// What every line of a table has before its pairs.
#[derive(Clone, Copy, PartialEq)]
pub struct Style {
    pub has_label: bool,
    pub has_query: bool,
}

impl Style {
    /// The style of the first line that has any words.
    pub fn of(text: &str) -> Option<Self> {
        let line = text.lines().find(|line| words(line).next().is_some())?;
        let has_label = words(line).next().is_some_and(|word| !word.contains(':'));
        Some(Self { has_label, has_query: words(line).take(2).any(|word| word.starts_with("qid:")) })
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> + Clone {
    line[..memchr::memchr(b'#', line.as_bytes()).unwrap_or(line.len())].split_ascii_whitespace()
}

/// Whether the first lines are labels and pairs. A number beside a time of day, as in `5 10:30`, is not enough.
pub fn looks_like(head: &str) -> bool {
    fn pair(word: &str) -> Option<(&str, &str)> {
        word.split_once(':')
            .filter(|&(index, value)| (index == "qid" || index.parse::<u64>().is_ok()) && plain_number(value).is_some())
    }
    let is_label = |word: &str| word.split(',').all(|label| plain_number(label).is_some());
    let is_time = |(hour, minute): (&str, &str)| hour.len() <= 2 && minute.len() == 2 && minute.parse::<u8>().is_ok();
    for mut line in head.lines().map(words) {
        let all = line.clone();
        if !line.next().is_none_or(|first| is_label(first) || pair(first).is_some()) {
            return false;
        }
        // Only the first two pairs are looked at, so that a mistake further on is reported as one in LibSVM.
        if !line.clone().take(2).all(|word| pair(word).is_some()) {
            return false;
        }
        if line.next().is_some() && !all.filter_map(pair).all(is_time) {
            return true;
        }
    }
    false
}

#[derive(Default)]
pub struct Block {
    pub labels: Exact,
    pub queries: Exact,
    /// The first entry of each row, and then the end of the last.
    pub starts: Vec<usize>,
    pub indices: Vec<u32>,
    pub cells: Vec<f64>,
    /// The least and the greatest index.
    pub extremes: Option<[u32; 2]>,
}

impl Block {
    pub fn parse(text: &str, first_line: usize, style: Style, missing: &Missing) -> Result<Self, ReadError> {
        let mut block = Self { starts: vec![0], ..Self::default() };
        for (text, line) in text.lines().zip(first_line..) {
            // Where there are no labels, a blank line is how a row of zeros is written.
            if words(text).next().is_some() || !(style.has_label || style.has_query || text.contains('#')) {
                block.add(text, style, missing).map_err(|problem| ReadError::Line { line, problem })?;
            }
        }
        Ok(block)
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Only these rows. The other rows' entries stay, unused.
    pub fn slice(mut self, rows: Range<usize>) -> Self {
        let rows = rows.start.min(self.rows())..rows.end.min(self.rows());
        self.starts = self.starts[rows.start..=rows.end].to_vec();
        Self { labels: self.labels.slice(rows.clone()), queries: self.queries.slice(rows), ..self }
    }

    fn add(&mut self, line: &str, style: Style, missing: &Missing) -> Result<(), String> {
        let number = |text: &str| match plain_number(text) {
            Some(number) if !missing.has_number(number) => Some(number),
            Some(_) => Some(f64::NAN),
            None => (!text.is_empty() && missing.has_text(text)).then_some(f64::NAN),
        };
        let mut words = words(line);
        if style.has_label {
            let word = words.next().unwrap_or_default();
            let wrong = || format!("begins with {}, not a label: begin every line with one number", shown(word));
            self.labels.push(number(word).ok_or_else(wrong)?, word);
        }
        if style.has_query {
            let word = words.next().and_then(|word| word.strip_prefix("qid:")).unwrap_or_default();
            let wrong = "has no qid:NUMBER before its pairs, as the first line has: give one on every line or on none";
            self.queries.push(plain_number(word).ok_or(wrong)?, word);
        }
        for word in words {
            let colon = word.bytes().position(|byte| byte == b':');
            let pair = colon.and_then(|at| Some((word[..at].parse::<u64>().ok()?, number(&word[at + 1..])?)));
            let (index, cell) =
                pair.ok_or_else(|| format!("has {}, which is not INDEX:NUMBER: correct it", shown(word)))?;
            if index > limits::INDEX.into() {
                return Err(format!(
                    "has the index {index}, past the limit of {}: renumber the features",
                    limits::INDEX
                ));
            }
            self.indices.push(index as u32);
            self.cells.push(cell);
        }
        self.end_row()
    }

    fn end_row(&mut self) -> Result<(), String> {
        let row = &self.indices[self.starts[self.rows()]..];
        let mut ascending = std::borrow::Cow::from(row);
        if !row.is_sorted() {
            ascending.to_mut().sort_unstable();
        }
        if let Some(pair) = ascending.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(format!("has the index {} twice: keep one", pair[0]));
        }
        self.extremes =
            cover(self.extremes, ascending.first().zip(ascending.last()).map(|(&least, &most)| [least, most]));
        self.starts.push(self.indices.len());
        Ok(())
    }
}

fn shown(word: &str) -> String {
    format!("{:?}", word.chars().take(80).collect::<String>())
}
