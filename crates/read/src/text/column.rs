//! A column's type, from all of its cells, and its values.

use lodgepole_model::{Column, Kind};

use super::dates;
use super::dialect::Dialect;
use super::grid::Grid;
use super::missing::{self, Missing};
use super::numbers::{self, Exact, Mark};
use super::words::Words;
use crate::options::{Reading, Wanted};
use crate::{ReadError, ReadOptions};

/// A column of the file.
pub struct Source<'a> {
    pub grid: &'a Grid,
    pub wanted: &'a Wanted<'a>,
    pub missing: &'a Missing<'a>,
    pub options: &'a ReadOptions,
}

/// A column as it reads without regard to the others.
pub enum Draft<'a> {
    Values(Parsed<'a>),
    Words(Words<'a>),
}

impl Draft<'_> {
    /// The decimal mark, if this column reads with only one.
    pub fn mark(&self) -> Option<Mark> {
        if let Self::Values(parsed) = self { parsed.mark } else { None }
    }

    pub fn has_empty(&self) -> bool {
        match self {
            Self::Values(parsed) => parsed.has_empty,
            Self::Words(words) => words.has_empty(),
        }
    }

    /// NaN does not count: Polars writes it for a float while it leaves nulls empty.
    pub fn has_worded(&self) -> bool {
        matches!(self, Self::Values(parsed) if parsed.has_worded)
    }
}

/// A column in which every cell was a value or missing.
pub struct Parsed<'a> {
    kind: Kind,
    values: Exact,
    mark: Option<Mark>,
    /// A cell such as `1.234`, if the whole column reads with either mark.
    undecided: Option<Cell<'a>>,
    has_empty: bool,
    has_worded: bool,
}

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub row: usize,
    pub text: &'a str,
}

/// A column, or the first cell that is not of its type.
type Attempt<'a> = Result<Result<Parsed<'a>, Cell<'a>>, ReadError>;

impl<'a> Source<'a> {
    pub fn draft(&self) -> Result<Draft<'a>, ReadError> {
        match self.typed() {
            Err(ReadError::Cell { .. }) if !self.wanted.required => Ok(Draft::Words(Words::of(self)?)),
            draft => draft,
        }
    }

    pub fn finish(&self, draft: Draft<'a>, dialect: &Dialect) -> Result<Column<'static>, ReadError> {
        let column = match draft {
            Draft::Words(words) => words.column(self, dialect),
            Draft::Values(mut parsed) => {
                let unsure = "may have a decimal mark or a thousands mark: give --decimal . or --decimal ,";
                match parsed.undecided.map(|cell| (cell, dialect.mark(cell.text))) {
                    Some((_, Some(Mark::Comma))) => {
                        parsed = self.numbers(Mark::Comma)?.map_err(|cell| self.refuse(cell, unsure))?;
                    }
                    Some((cell, None)) if self.wanted.required => return Err(self.refuse(cell, unsure)),
                    Some((_, None)) => return self.finish(Draft::Words(Words::of(self)?), dialect),
                    _ => {}
                }
                Column::new(parsed.kind, parsed.values)
            }
        };
        Ok(column.named(&self.wanted.name))
    }

    /// Calls `visit` on each cell, until it refuses one.
    pub fn each(&self, mut visit: impl FnMut(Cell<'a>) -> bool) -> Result<Option<Cell<'a>>, ReadError> {
        let mut rows = 0..;
        for piece in &self.grid.pieces {
            self.options.interrupt.check()?;
            let mut cells = piece.cells(self.wanted.position).zip(&mut rows).map(|(text, row)| Cell { row, text });
            if let Some(refused) = cells.find(|&cell| !visit(cell)) {
                return Ok(Some(refused));
            }
        }
        Ok(None)
    }

    pub fn refuse(&self, cell: Cell, problem: &str) -> ReadError {
        let (line, column) = (self.grid.line(cell.row), self.wanted.name.clone());
        ReadError::Cell { line, column, value: cell.text.chars().take(80).collect(), problem: problem.into() }
    }

    fn typed(&self) -> Result<Draft<'a>, ReadError> {
        let reading = self.wanted.reading;
        let booleans = || self.parse(Kind::Boolean, |cell| numbers::boolean(cell.text));
        let durations = || self.parse(Kind::Number, |cell| dates::duration(cell.text));
        let (numbers, instants) = (|| self.any_numbers(), || self.any_instants());
        let attempts: &[&dyn Fn() -> Attempt<'a>] = match reading {
            Reading::Infer => &[&numbers, &booleans, &instants, &durations],
            Reading::Number => &[&numbers, &booleans, &durations],
            Reading::Instant => &[&instants],
            Reading::Category(_) => return Ok(Draft::Words(Words::of(self)?)),
        };
        // The reading that gets furthest is the likely one, so the cell that stops it is the one to report.
        let mut furthest = None;
        for attempt in attempts {
            match attempt()? {
                Ok(parsed) => return Ok(Draft::Values(parsed)),
                Err(cell) => furthest = Some(later(furthest.unwrap_or(cell), cell)),
            }
        }
        match furthest {
            Some(cell) if reading != Reading::Infer => {
                let expected = if reading == Reading::Number { "a number" } else { "a date like the others" };
                let problem = format!("is not {expected}, which the model needs: correct it or name it with --missing");
                Err(self.refuse(cell, &problem))
            }
            Some(cell) => {
                let words = Words::of(self)?;
                words.refuse_strays(self, cell)?;
                Ok(Draft::Words(words))
            }
            None => Ok(Draft::Words(Words::of(self)?)),
        }
    }

    fn parse(&self, kind: Kind, mut value: impl FnMut(Cell<'a>) -> Option<f64>) -> Attempt<'a> {
        let (mut rounded, mut has_empty, mut has_worded) = (Vec::with_capacity(self.grid.rows()), false, false);
        let refused = self.each(|cell| {
            has_empty |= cell.text.is_empty();
            let parsed = if self.missing.has_text(cell.text) { Some(f64::NAN) } else { value(cell) };
            has_worded |= parsed.is_none() && cell.text != "NaN";
            rounded.push(parsed.unwrap_or(f64::NAN));
            parsed.is_some() || missing::is_usual(cell.text)
        })?;
        let values = Exact { rounded, large: Vec::new() };
        Ok(refused.map_or(Ok(Parsed { kind, values, mark: None, undecided: None, has_empty, has_worded }), Err))
    }

    fn any_numbers(&self) -> Attempt<'a> {
        if let Some(symbol) = self.options.decimal {
            let parsed = self.numbers(if symbol == '.' { Mark::Point } else { Mark::Comma })?;
            return Ok(parsed.map(|parsed| Parsed { undecided: None, ..parsed }));
        }
        match self.numbers(Mark::Point)? {
            Err(stop) => Ok(self.numbers(Mark::Comma)?.map_err(|other| later(stop, other))),
            parsed => Ok(parsed),
        }
    }

    fn numbers(&self, mark: Mark) -> Attempt<'a> {
        let (mut large, mut decided, mut undecided) = (Vec::new(), false, None);
        let codes_are_text = self.wanted.reading == Reading::Infer;
        let parsed = self.parse(Kind::Number, |cell| {
            let number =
                numbers::parse(cell.text, mark).filter(|_| !(codes_are_text && numbers::is_code(cell.text)))?;
            if !decided && cell.text.bytes().any(|byte| byte == b'.' || byte == b',') {
                decided = numbers::parse(cell.text, mark.other()).is_none();
                undecided = undecided.or(Some(cell)).filter(|_| !decided);
            }
            if self.missing.has_number(number) {
                return Some(f64::NAN);
            }
            if number.abs() >= (1u64 << 53) as f64 {
                large.extend(cell.text.parse().ok().map(|integer| (cell.row, integer)));
            }
            Some(number)
        })?;
        Ok(parsed.map(|parsed| {
            let values = Exact { large, ..parsed.values };
            Parsed { values, mark: decided.then_some(mark), undecided, ..parsed }
        }))
    }

    fn any_instants(&self) -> Attempt<'a> {
        if let Some(day_first) = self.options.day_first {
            return self.instants(day_first);
        }
        let by_day = match self.instants(true)? {
            Ok(by_day) => by_day,
            Err(stop) => return Ok(self.instants(false)?.map_err(|other| later(stop, other))),
        };
        // A cell that can only be day first settles the column. Without one, no cell may read two ways.
        let mut unsure = None;
        let settled = self.each(|cell| {
            let day_first = by_day.values.rounded[cell.row];
            let year_first = cell.text.bytes().take_while(u8::is_ascii_digit).count() == 4;
            if day_first.is_nan() || year_first {
                return true;
            }
            let month_first = dates::instant(cell.text, false);
            unsure = unsure.or(month_first.as_ref().filter(|other| other.seconds != day_first).map(|_| cell));
            month_first.is_some()
        })?;
        match (unsure, settled) {
            (Some(cell), None) => {
                Err(self.refuse(cell, "may have its day or its month first: give --day-first or --month-first"))
            }
            _ => Ok(Ok(by_day)),
        }
    }

    fn instants(&self, day_first: bool) -> Attempt<'a> {
        let (mut first, mut varies) = (None, false);
        let parsed = self.parse(Kind::Number, |cell| {
            let instant = dates::instant(cell.text, day_first)?;
            let first = *first.get_or_insert(instant.offset);
            varies |= first != instant.offset;
            // Beside times with offsets, one without is in no known zone.
            (first.is_some() == instant.offset.is_some()).then_some(instant.seconds)
        })?;
        let zone = first.flatten().map(|offset| dates::zone(if varies { 0 } else { offset }));
        Ok(parsed.map(|parsed| Parsed { kind: Kind::Instant { zone }, ..parsed }))
    }
}

fn later<'a>(one: Cell<'a>, other: Cell<'a>) -> Cell<'a> {
    if other.row > one.row { other } else { one }
}
