//! Single cells, matched to a model's inputs as [`Schema::bind`] matches whole columns.

use foldhash::HashMap;

use crate::dates::parse_instant;
use crate::levels::{Number, NumberedLevels, exact_position, parse_number};
use crate::{BindError, Column, InputKind, Kind, Schema, Values};

/// One cell of a [`Row`](crate::Row).
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// No value.
    Missing,
    /// A quantity, a boolean as 0 or 1, or a number that names a category. NaN is missing.
    Number(f64),
    /// The same, but exact from 2^53 up.
    Integer(i128),
    /// A category's level, or else a number or an ISO 8601 date or time that is spelt out.
    Text(&'a str),
    /// A date or time.
    Instant {
        /// Since 1970 began in UTC. A time with no zone is read as UTC.
        seconds: f64,
        /// A model that was trained on times with a zone refuses those without.
        has_zone: bool,
    },
}

impl Cell<'_> {
    fn column(self) -> Column<'static> {
        match self {
            Self::Missing => Column::numbers([f64::NAN]),
            Self::Number(number) => Column::numbers([number]),
            Self::Integer(integer) => Column::new(Kind::Number, Whole(integer)),
            Self::Text(text) => Column::text([Some(text)]),
            Self::Instant { seconds, has_zone } => {
                Column::new(Kind::Instant { zone: has_zone.then(|| "UTC".into()) }, vec![seconds])
            }
        }
    }

    fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Integer(integer) => Some(integer as f64),
            _ => None,
        }
    }
}

/// A column of one integer.
struct Whole(i128);

impl Values for Whole {
    fn rows(&self) -> usize {
        1
    }

    fn read(&self, _start: usize, out: &mut [f64]) {
        out.fill(self.0 as f64);
    }

    fn integer(&self, _row: usize) -> Option<i128> {
        Some(self.0)
    }
}

/// What lets cells be bound with no allocation: each category input's levels by the numbers that they spell.
pub(crate) struct CellBinder(HashMap<usize, NumberedLevels>);

impl CellBinder {
    /// A binder for these inputs. The categories of any other read as missing.
    pub fn new(schema: &Schema, inputs: &[usize]) -> Self {
        let categories = inputs.iter().filter_map(|&input| match &schema.inputs[input].kind {
            InputKind::Category { levels } => Some((input, NumberedLevels::new(levels))),
            _ => None,
        });
        Self(categories.collect())
    }

    /// The model's value of a cell. Whatever is not plainly right is judged as a column, so that the rules for
    /// refusing it and the messages are those of a table.
    pub fn bind(&self, schema: &Schema, input: usize, cell: Cell) -> Result<f64, BindError> {
        let count = schema.inputs.len();
        let own =
            schema.inputs.get(input).ok_or(BindError::Count { found: input.saturating_add(1), expected: count })?;
        if let Some(value) = self.plain(schema, input, cell) {
            return Ok(value);
        }
        let mut value = [0.0];
        schema.bind_input(input, &Column { name: own.name.clone(), ..cell.column() }, input)?.read(0, &mut value);
        Ok(value[0])
    }

    fn plain(&self, schema: &Schema, input: usize, cell: Cell) -> Option<f64> {
        match (&schema.inputs[input].kind, cell) {
            (_, Cell::Missing) => Some(f64::NAN),
            (_, Cell::Number(number)) if number.is_nan() => Some(number),
            (InputKind::Number, Cell::Text(text)) => parse_number(text),
            (InputKind::Number, _) => cell.number(),
            (InputKind::Instant { .. }, Cell::Text(text)) => parse_instant(text),
            (InputKind::Instant { zone }, Cell::Instant { seconds, has_zone }) => {
                (has_zone || zone.is_none()).then_some(seconds)
            }
            (InputKind::Instant { .. }, _) => None,
            (InputKind::Category { levels }, _) => self.level(schema, input, levels, cell),
        }
    }

    fn level(&self, schema: &Schema, input: usize, levels: &[String], cell: Cell) -> Option<f64> {
        let Some(numbered) = self.0.get(&input) else { return Some(f64::NAN) };
        if let Cell::Text(text) = cell {
            let position = exact_position(levels, text).or_else(|| numbered.respelt(text));
            return schema.bare_codes(input).is_none().then_some(position.unwrap_or(f64::NAN));
        }
        let value = cell.number()?;
        if let Some(origin) = &schema.origin
            && let Some(coding) = origin.coding(input)
        {
            return Some(coding.position(origin.maker, value));
        }
        let number = Number::new(value, || if let Cell::Integer(integer) = cell { Some(integer) } else { None });
        (!numbered.is_ambiguous(number)).then(|| numbered.position(number))
    }
}
