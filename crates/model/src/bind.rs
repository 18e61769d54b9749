//! Matching a table to a model's inputs: columns by name, and categories by value.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::dates::parse_instant;
use crate::lazy::{find, mapped};
use crate::levels::{Number, NumberedLevels, exact_position, parse_number};
use crate::{Column, InputKind, Kind, Schema, Table, TableError, Values};

/// A table that does not fit a model.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum BindError {
    #[error("the model needs a column that is absent: {0}")]
    Absent(#[from] TableError),
    #[error(
        "the table has {found} columns but the model takes {expected}: without names on both sides they are \
         matched by position, so give the training columns in their order"
    )]
    Count { found: usize, expected: usize },
    #[error("column {column} holds {found} but held {expected} in training: convert it to {expected}")]
    Kind { column: String, found: &'static str, expected: &'static str },
    #[error(
        "column {column} has {value:?} in row {row}, but the model needs {expected}: correct it or make it missing"
    )]
    Cell { column: String, row: usize, value: String, expected: &'static str },
    #[error(
        "column {column} has {value} in row {row}, which several of the model's levels spell in different ways: \
         give the column as text, as it was in training"
    )]
    Ambiguous { column: String, row: usize, value: String },
    #[error(
        "column {column} holds categories, but the {maker} file does not say which name had which code: give the \
         codes that training used, as plain numbers, with NaN for a missing one"
    )]
    Codes { column: String, maker: &'static str },
    #[error("{0:?} is not a time zone: use an IANA name such as \"Europe/Paris\" or an offset such as \"+01:00\"")]
    Zone(String),
}

type Bound<'a> = Result<Arc<dyn Values + 'a>, BindError>;

impl Schema {
    /// The model's value of each cell, for each input: a number, a level's position, or seconds since 1970.
    /// Missing cells and unknown levels are NaN.
    ///
    /// Columns are matched by name if both sides have names, and otherwise by position.
    pub fn bind<'a>(&self, table: &Table<'a>) -> Result<Vec<Arc<dyn Values + 'a>>, BindError> {
        let columns = table.columns();
        let by_name =
            self.inputs.iter().all(|input| input.name.is_some()) && columns.iter().any(|column| column.name.is_some());
        if !by_name && columns.len() != self.inputs.len() {
            return Err(BindError::Count { found: columns.len(), expected: self.inputs.len() });
        }
        let positions: LazyCell<HashMap<_, _>, _> =
            LazyCell::new(|| columns.iter().map(|column| column.name.as_deref()).zip(0..).collect());
        let mut bound = Vec::with_capacity(self.inputs.len());
        for (at, input) in self.inputs.iter().enumerate() {
            let mut position = at;
            if let Some(name) = input.name.as_deref().filter(|_| by_name)
                && columns.get(position).is_none_or(|column| column.name != input.name)
            {
                let respelt = |column: &Column| column.name.as_ref().is_some_and(|own| self.respells(own, name));
                let found = positions.get(&Some(name)).copied().or_else(|| columns.iter().position(respelt));
                position = found.map_or_else(|| table.position(name), Ok)?;
            }
            let column = &columns[position];
            let foreign = self.origin.as_ref().map_or(Ok(None), |origin| origin.bind(at, &input.kind, column))?;
            bound.push(foreign.map_or_else(|| Source { column, position }.bind(&input.kind), Ok)?);
        }
        Ok(bound)
    }
}

/// The cells of a column that must hold numbers.
pub(crate) fn bind_numbers<'a>(column: &Column<'a>, position: usize) -> Bound<'a> {
    Source { column, position }.bind(&InputKind::Number)
}

/// A column of the table, and where it is.
struct Source<'t, 'a> {
    column: &'t Column<'a>,
    position: usize,
}

impl<'a> Source<'_, 'a> {
    fn bind(&self, input: &InputKind) -> Bound<'a> {
        match (input, &self.column.kind) {
            (InputKind::Instant { zone: Some(_) }, Kind::Instant { zone: None }) => {
                self.only_if_missing("times with no zone", "times with a zone")
            }
            (InputKind::Number, Kind::Number | Kind::Boolean | Kind::Code)
            | (InputKind::Instant { .. }, Kind::Instant { .. }) => Ok(Arc::clone(&self.column.values)),
            (InputKind::Number, Kind::Text(words)) => self.parse(words, "a number", parse_number),
            (InputKind::Instant { .. }, Kind::Text(words)) => {
                self.parse(words, "an ISO 8601 date or time, such as 2024-01-31T09:30:00Z", parse_instant)
            }
            (InputKind::Category { levels }, Kind::Text(words)) => Ok(self.text_levels(words, levels)),
            (InputKind::Category { levels }, Kind::Number | Kind::Boolean | Kind::Code) => self.number_levels(levels),
            (InputKind::Number, Kind::Instant { .. }) => self.only_if_missing("dates", "numbers"),
            (InputKind::Category { .. }, Kind::Instant { .. }) => self.only_if_missing("dates", "categories"),
            (InputKind::Instant { .. }, _) => self.only_if_missing("numbers", "dates"),
        }
    }

    fn label(&self) -> String {
        self.column.name.as_ref().map_or(self.position.to_string(), |name| format!("{name:?}"))
    }

    /// A column with no values has whatever kind its reader guessed, so that kind is never wrong.
    fn only_if_missing(&self, found: &'static str, expected: &'static str) -> Bound<'a> {
        match find(&*self.column.values, |_, _| true) {
            Some(_) => Err(BindError::Kind { column: self.label(), found, expected }),
            None => Ok(Arc::clone(&self.column.values)),
        }
    }

    /// Converts each word of the dictionary once, or each cell if there are fewer of those.
    fn translate(&self, words: &[String], convert: impl Fn(&str) -> f64) -> Arc<dyn Values + 'a> {
        if self.column.rows() <= words.len() {
            let mut cells = self.column.to_vec();
            cells.iter_mut().for_each(|cell| *cell = entry(words, *cell).map_or(f64::NAN, |word| convert(word)));
            return Arc::new(cells);
        }
        let converted: Vec<f64> = words.iter().map(|word| convert(word)).collect();
        mapped(&self.column.values, move |_, code| entry(&converted, code).copied().unwrap_or(f64::NAN))
    }

    fn parse(&self, words: &[String], expected: &'static str, parse: fn(&str) -> Option<f64>) -> Bound<'a> {
        let is_bad = |word: &String| !word.trim().is_empty() && parse(word).is_none();
        let bad: Vec<bool> = words.iter().map(is_bad).collect();
        if bad.contains(&true)
            && let Some((row, code)) = find(&*self.column.values, |_, code| entry(&bad, code) == Some(&true))
        {
            return Err(BindError::Cell { column: self.label(), row, value: words[code as usize].clone(), expected });
        }
        Ok(self.translate(words, |word| parse(word).unwrap_or(f64::NAN)))
    }

    fn text_levels(&self, words: &[String], levels: &[String]) -> Arc<dyn Values + 'a> {
        let numbered = LazyCell::new(|| NumberedLevels::if_all(levels));
        let index: Option<HashMap<&str, u32>> = repays_an_index(words.len().min(self.column.rows()), levels)
            .then(|| levels.iter().map(String::as_str).zip(0..).collect());
        self.translate(words, |word| {
            let exact = match &index {
                Some(index) => index.get(word).map(|&position| position.into()),
                None => exact_position(levels, word),
            };
            exact.or_else(|| numbered.as_ref()?.respelt(word)).unwrap_or(f64::NAN)
        })
    }

    fn number_levels(&self, levels: &[String]) -> Bound<'a> {
        let values = Arc::clone(&self.column.values);
        if !repays_an_index(values.rows(), levels) {
            let position = |(row, cell): (usize, f64)| match cell.is_nan() {
                true => Some(cell),
                false => exact_position(levels, &Number::in_cell(&*values, row, cell).text()),
            };
            if let Some(cells) = self.column.to_vec().into_iter().enumerate().map(position).collect::<Option<Vec<_>>>()
            {
                return Ok(Arc::new(cells));
            }
        }
        let numbered = NumberedLevels::new(levels);
        if numbered.has_ambiguity()
            && let Some((row, cell)) =
                find(&*values, |row, cell| numbered.is_ambiguous(Number::in_cell(&*values, row, cell)))
        {
            let value = Number::in_cell(&*values, row, cell).text();
            return Err(BindError::Ambiguous { column: self.label(), row, value });
        }
        Ok(mapped(&self.column.values, move |row, cell| numbered.position(Number::in_cell(&*values, row, cell))))
    }
}

/// The entry that a dictionary code points to, unless the code is missing.
fn entry<T>(entries: &[T], code: f64) -> Option<&T> {
    entries.get(code as usize).filter(|_| code >= 0.0)
}

/// Indexing thousands of levels for the sake of a few look-ups would take longer than predicting their rows.
fn repays_an_index(look_ups: usize, levels: &[String]) -> bool {
    look_ups > levels.len().div_ceil(4)
}
