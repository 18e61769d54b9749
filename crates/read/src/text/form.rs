//! The forms that a column may have, and the parsing of a piece's cells in one of them.

use serde::{Deserialize, Serialize};

use super::dates;
use super::grid::Cell;
use super::missing::{self, Missing};
use super::numbers::{self, Exact, Mark};
use super::words::Words;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Numbers(Mark),
    Booleans,
    Instants {
        day_first: bool,
    },
    Durations,
    /// No cell refuses this one.
    Words,
}

/// A column's cells in one piece.
pub enum Cells {
    Values(Exact),
    Words(Words),
}

/// What cells show about how their file was written. `C` is a cell.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signs<C> {
    pub has_empty: bool,
    /// Whether a word stands for a missing value. NaN does not count: Polars writes it for a float while it leaves
    /// nulls empty.
    pub has_worded: bool,
    /// The first cell that reads in two ways: `1.234` by its mark, or `01/02/2024` by its order.
    pub ambiguous: Option<C>,
    /// Whether a cell reads in only one of those ways, which settles the column.
    pub decided: bool,
    /// Whether that cell has a decimal mark. Marks between groups alone may be those of an address or a code.
    pub has_fraction: bool,
    /// Among dates such as `24-01-05`: the first, and a bit for each number that begins one and for each that ends one.
    pub short_dates: Option<(C, [u128; 2])>,
    /// The first instant, and its offset from UTC.
    pub offset: Option<(C, Option<i64>)>,
    pub offset_varies: bool,
}

impl<C> Default for Signs<C> {
    fn default() -> Self {
        Self {
            has_empty: false,
            has_worded: false,
            ambiguous: None,
            decided: false,
            has_fraction: false,
            short_dates: None,
            offset: None,
            offset_varies: false,
        }
    }
}

impl<C> Signs<C> {
    pub fn map<D>(self, convert: impl Fn(C) -> D) -> Signs<D> {
        Signs {
            has_empty: self.has_empty,
            has_worded: self.has_worded,
            ambiguous: self.ambiguous.map(&convert),
            decided: self.decided,
            has_fraction: self.has_fraction,
            short_dates: self.short_dates.map(|(cell, ends)| (convert(cell), ends)),
            offset: self.offset.map(|(cell, offset)| (convert(cell), offset)),
            offset_varies: self.offset_varies,
        }
    }

    /// Adds the signs of later cells, or returns the cell that does not go with the earlier ones.
    pub fn merge(&mut self, later: Self) -> Result<(), C> {
        self.has_empty |= later.has_empty;
        self.has_worded |= later.has_worded;
        self.ambiguous = self.ambiguous.take().or(later.ambiguous);
        self.decided |= later.decided;
        self.has_fraction |= later.has_fraction;
        later.short_dates.into_iter().for_each(|(cell, ends)| self.see_short_date(cell, ends));
        self.offset_varies |= later.offset_varies;
        later.offset.map_or(Ok(()), |(cell, offset)| self.see_offset(cell, offset))
    }

    /// The cell that reads in two ways, if no other has settled which.
    pub fn doubt(&self) -> Option<&C> {
        self.ambiguous.as_ref().filter(|_| !self.decided)
    }

    /// A date that may begin with its year. Nearly any that ends in two digits could, but days vary more than years.
    pub fn may_be_year_first(&self) -> Option<&C> {
        let (cell, [first, last]) = self.short_dates.as_ref()?;
        (last >> 32 == 0 && last & 1 == 0 && last.count_ones() > first.count_ones()).then_some(cell)
    }

    fn see_short_date(&mut self, cell: C, ends: [u128; 2]) {
        let (_, seen) = self.short_dates.get_or_insert((cell, ends));
        *seen = [seen[0] | ends[0], seen[1] | ends[1]];
    }

    fn see_offset(&mut self, cell: C, offset: Option<i64>) -> Result<(), C> {
        match &self.offset {
            None => self.offset = Some((cell, offset)),
            // Beside times with offsets, one without is in no known zone.
            Some((_, first)) if first.is_some() != offset.is_some() => return Err(cell),
            Some((_, first)) => self.offset_varies |= *first != offset,
        }
        Ok(())
    }
}

/// Reads cells in one form.
#[derive(Clone, Copy)]
pub struct Parser {
    pub form: Form,
    /// Whether `007` refuses to be a number.
    pub codes_are_text: bool,
}

/// The cells and their signs, or the first cell that is not of the form.
type Parsed<'a, T> = Result<(T, Signs<Cell<'a>>), Cell<'a>>;

impl Parser {
    pub fn parse<'a>(self, cells: impl ExactSizeIterator<Item = Cell<'a>>, missing: &Missing) -> Parsed<'a, Cells> {
        let (values, signs) = match self.form {
            Form::Words => return Ok((Cells::Words(Words::of(cells)), Signs::default())),
            Form::Booleans => values(cells, missing, |cell, _| numbers::boolean(cell.text)),
            Form::Durations => values(cells, missing, |cell, _| dates::duration(cell.text)),
            Form::Instants { day_first } => values(cells, missing, |cell, signs| instant(cell, day_first, signs)),
            Form::Numbers(mark) => values(cells, missing, |cell, signs| {
                self.number(cell, mark, signs).map(|number| if missing.has_number(number) { f64::NAN } else { number })
            }),
        }?;
        Ok((Cells::Values(values), signs))
    }

    #[inline]
    fn number<'a>(self, cell: Cell<'a>, mark: Mark, signs: &mut Signs<Cell<'a>>) -> Option<f64> {
        let number =
            numbers::parse(cell.text, mark).filter(|_| !(self.codes_are_text && numbers::is_code(cell.text)))?;
        if !signs.decided && cell.text.bytes().any(|byte| byte == b'.' || byte == b',') {
            signs.decided = numbers::parse(cell.text, mark.other()).is_none();
            signs.has_fraction = signs.decided && cell.text.contains(mark.symbol());
            signs.ambiguous.get_or_insert(cell);
        }
        Some(number)
    }
}

/// `value` is given each cell that is not named as missing.
fn values<'a>(
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
    missing: &Missing,
    mut value: impl FnMut(Cell<'a>, &mut Signs<Cell<'a>>) -> Option<f64>,
) -> Parsed<'a, Exact> {
    let mut values = Exact { rounded: Vec::with_capacity(cells.len()), large: Vec::new() };
    let mut signs = Signs::default();
    for cell in cells {
        signs.has_empty |= cell.text.is_empty();
        let parsed = if missing.has_text(cell.text) { Some(f64::NAN) } else { value(cell, &mut signs) };
        if parsed.is_none() {
            signs.has_worded |= cell.text != "NaN";
            if !missing::is_usual(cell.text) {
                return Err(cell);
            }
        }
        values.push(parsed.unwrap_or(f64::NAN), cell.text);
    }
    Ok((values, signs))
}

fn instant<'a>(cell: Cell<'a>, day_first: bool, signs: &mut Signs<Cell<'a>>) -> Option<f64> {
    let instant = dates::instant(cell.text, day_first)?;
    signs.see_offset(cell, instant.offset).ok()?;
    if day_first && let Some(ends) = dates::two_digit_ends(cell.text) {
        signs.see_short_date(cell, ends.map(|end| 1 << end));
    }
    if !signs.decided && cell.text.bytes().take_while(u8::is_ascii_digit).count() != 4 {
        match dates::instant(cell.text, !day_first) {
            None => signs.decided = true,
            Some(other) if other.seconds != instant.seconds => signs.ambiguous = signs.ambiguous.or(Some(cell)),
            Some(_) => {}
        }
    }
    Some(instant.seconds)
}
