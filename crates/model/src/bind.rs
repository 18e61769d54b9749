//! Matching a table to a model's inputs: columns by name, and categories by value.

use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::HashMap;

use crate::dates::parse_instant;
use crate::lazy::{find, mapped};
use crate::levels::{Number, NumberedLevels, exact_position, parse_number, shared_levels};
use crate::{Column, InputKind, Kind, Schema, SparseMatrix, Table, TableError, Values};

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
    #[error(
        "column {column} was packed as bins, and its exact values are needed here: pack again with --keep naming \
         it, or give the table that was packed"
    )]
    Binned { column: String },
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
        self.bind_binned(table, |_, _| false)
    }

    /// Like [`Schema::bind`], but a numeric input may be a column that has lost its numbers to packing, if
    /// `suffice` says so of the input's position and the column's edges.
    pub fn bind_binned<'a>(
        &self,
        table: &Table<'a>,
        suffice: impl Fn(usize, &[f64]) -> bool,
    ) -> Result<Vec<Arc<dyn Values + 'a>>, BindError> {
        let refilled = self.sparse_matrix(table).filter(|_| self.absent_entry().is_nan()).map(|own| own.columns());
        let columns = refilled.as_deref().unwrap_or_else(|| table.columns());
        let positions = self.positions(&Vec::from_iter(columns.iter().map(|column| column.name.as_deref())))?;
        let bind = |(input, position): (usize, usize)| {
            let (column, is_number) = (&columns[position], self.inputs[input].kind == InputKind::Number);
            Source { column, position }.require_values(|edges| is_number && suffice(input, edges))?;
            self.bind_input(input, column, position)
        };
        positions.into_iter().enumerate().map(bind).collect()
    }

    /// Where each input is among columns that have these names, no two alike.
    pub fn positions(&self, names: &[Option<&str>]) -> Result<Vec<usize>, BindError> {
        let wanted: Option<Vec<&str>> = self.inputs.iter().map(|input| input.name.as_deref()).collect();
        let Some(wanted) = wanted.filter(|_| names.iter().any(Option::is_some)) else {
            let (found, expected) = (names.len(), self.inputs.len());
            return if found == expected {
                Ok((0..found).collect())
            } else {
                Err(BindError::Count { found, expected })
            };
        };
        let index: LazyCell<HashMap<_, _>, _> = LazyCell::new(|| names.iter().copied().zip(0..).collect());
        let position = |(at, name): (usize, &str)| {
            let respelt = || names.iter().position(|own| own.is_some_and(|own| self.respells(own, name)));
            let found = if names.get(at) == Some(&Some(name)) { Some(at) } else { index.get(&Some(name)).copied() };
            found.or_else(respelt).ok_or_else(|| TableError::absent(name, names.iter().copied().flatten()).into())
        };
        wanted.into_iter().enumerate().map(position).collect()
    }

    /// A table's sparse matrix, with what the model takes an absent entry to mean.
    pub fn sparse_matrix(&self, table: &Table) -> Option<SparseMatrix> {
        let matrix = table.sparse()?.clone();
        Some(if self.absent_entry().is_nan() { matrix.with_fill(f64::NAN) } else { matrix })
    }

    /// The model's value of each cell of one input, from the column at `position` in its table.
    pub(crate) fn bind_input<'a>(&self, input: usize, column: &Column<'a>, position: usize) -> Bound<'a> {
        let kind = &self.inputs[input].kind;
        let foreign = self.origin.as_ref().map_or(Ok(None), |origin| origin.bind(input, kind, column))?;
        foreign.map_or_else(|| Source { column, position }.bind(kind), Ok)
    }
}

/// The cells of a column that must hold numbers.
pub(crate) fn bind_numbers<'a>(column: &Column<'a>, position: usize) -> Bound<'a> {
    Source { column, position }.require_values(|_| false)?;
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

    /// Refuses a column that has lost its numbers, unless its bins suffice.
    fn require_values(&self, suffice: impl Fn(&[f64]) -> bool) -> Result<(), BindError> {
        match self.column.lossy_edges() {
            Some(edges) if !suffice(&edges) => Err(BindError::Binned { column: self.label() }),
            _ => Ok(()),
        }
    }

    fn label(&self) -> String {
        self.column.label(self.position)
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
        let index: Option<HashMap<&str, u32>> = if repays_an_index(words.len().min(self.column.rows()), levels) {
            Some(levels.iter().map(String::as_str).zip(0..).collect())
        } else {
            (self.column.rows() >= words.len()).then(|| shared_levels(words, levels))
        };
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
