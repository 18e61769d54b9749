//! A workbook's sheet as text, so that titles, headers, types and stray words are dealt with as in any other table.

use std::io::{Read, Seek};

use calamine::{CellErrorType, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::store::{Appender, Spool, Stored};
use crate::error::guarded;
use crate::{ReadError, ReadOptions, limits, text};

/// Excel's own limits.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

/// What stands for a formula with no saved result, which is an error only in a column that is used.
pub const UNSAVED: &str = "#UNSAVED!";

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged("xlsx", cause)
}

/// The sheet, with commas between its cells and a line for each of its rows.
pub fn as_text(bytes: &Stored, spool: &Spool, options: &ReadOptions) -> Result<Stored, ReadError> {
    guarded("xlsx", || {
        let mut book = Xlsx::new(bytes.reader(0, 1 << 16)).map_err(damaged)?;
        let name = choose(&mut book, options)?;
        let mut sheet = Sheet { rows: Vec::new(), first: u32::MAX, last: 0 };
        let (mut cells, mut size) = (book.worksheet_cells_reader(&name).map_err(damaged)?, 0);
        while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
            options.interrupt.check()?;
            let is_unsaved = cell.formula.is_some() && cell.value == DataRef::Empty;
            let text = if is_unsaved { UNSAVED.into() } else { spell(&cell.value, options.decimal) };
            // A shared string is stored once however many cells use it.
            size += text.len() as u64;
            limits::check_expansion(bytes.len, size)?;
            sheet.add(cell.pos, &text)?;
        }
        let mut out = spool.begin()?;
        sheet.write(&mut out, bytes.len)?;
        Ok(out.finish())
    })
}

/// The sheet that was named, or the only visible one that holds a table.
fn choose(book: &mut Xlsx<impl Read + Seek>, options: &ReadOptions) -> Result<String, ReadError> {
    if let Some(name) = &options.sheet {
        let names = book.sheet_names();
        let problem = format!("is not in the workbook, whose sheets are {names:?}");
        let found = names.into_iter().find(|sheet| sheet == name);
        return found.ok_or_else(|| ReadError::Flag { flag: "--sheet", value: name.clone(), problem });
    }
    // One column is a table only to a model that needs no more. To any other reader it is notes.
    let needs_one = options.model.as_ref().is_some_and(|model| model.schema.inputs.len() == 1);
    let (mut tables, mut notes) = (Vec::new(), Vec::new());
    for sheet in book.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            match breadth(book, &sheet.name)? {
                0 => {}
                1 if !needs_one => notes.push(sheet.name),
                _ => tables.push(sheet.name),
            }
        }
    }
    let mut found = if tables.is_empty() { notes } else { tables };
    if found.len() > 1 { Err(ReadError::Sheets(found)) } else { found.pop().ok_or(ReadError::Empty) }
}

/// The most cells that one of a sheet's rows fills, up to two.
fn breadth(book: &mut Xlsx<impl Read + Seek>, name: &str) -> Result<usize, ReadError> {
    let (mut cells, mut last_row) = (book.worksheet_cells_reader(name).map_err(damaged)?, None);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (row, _) = cell.get_position();
        if *cell.get_value() != DataRef::Empty && last_row.replace(row) == Some(row) {
            return Ok(2);
        }
    }
    Ok(last_row.is_some().into())
}

/// The filled rows, and the first and last columns that any of them fills.
struct Sheet {
    rows: Vec<Row>,
    first: u32,
    last: u32,
}

/// The cells from a row's first filled column to its last.
struct Row {
    number: u32,
    first: u32,
    last: u32,
    text: String,
}

impl Sheet {
    fn add(&mut self, (number, column): (u32, u32), text: &str) -> Result<(), ReadError> {
        if text.is_empty() {
            return Ok(());
        }
        let is_behind = self.rows.last().is_some_and(|row| (number, column) <= (row.number, row.last));
        if is_behind || number >= ROWS || column >= COLUMNS {
            return Err(damaged("a cell is out of place"));
        }
        (self.first, self.last) = (self.first.min(column), self.last.max(column));
        match self.rows.last_mut().filter(|row| row.number == number) {
            Some(row) => {
                row.text.extend(std::iter::repeat_n(",", (column - row.last) as usize).chain([text]));
                row.last = column;
            }
            None => self.rows.push(Row { number, first: column, last: column, text: text.into() }),
        }
        Ok(())
    }

    fn write(&self, out: &mut Appender, compressed: u64) -> Result<(), ReadError> {
        let (mut next, mut buffer) = (0, String::new());
        for row in &self.rows {
            buffer.extend(std::iter::repeat_n('\n', (row.number - next) as usize));
            buffer.extend(std::iter::repeat_n(',', (row.first - self.first) as usize));
            buffer += &row.text;
            buffer.extend(std::iter::repeat_n(',', (self.last - row.last) as usize).chain(['\n']));
            next = row.number + 1;
            if buffer.len() >= 1 << 16 {
                limits::check_expansion(compressed, out.len)?;
                out.push(std::mem::take(&mut buffer).as_bytes())?;
            }
        }
        Ok(out.push(buffer.as_bytes())?)
    }
}

/// `decimal` is the mark that numbers stored as text were said to have, which true numbers must then have too.
fn spell(cell: &DataRef, decimal: Option<char>) -> String {
    let words = |words: &str| if words.is_empty() { String::new() } else { text::quoted(words) };
    match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if decimal == Some(',') => text::quoted(&number.to_string().replace('.', ",")),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(moment) => spell_time(moment),
        DataRef::SharedString(text) => words(text),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => words(text),
        DataRef::Error(CellErrorType::NA) => String::new(),
        DataRef::Error(error) => error.to_string(),
    }
}

/// A date as ISO 8601, and a duration or a time of day as pandas writes durations.
fn spell_time(moment: &ExcelDateTime) -> String {
    const DAY: i64 = 86_400_000;
    if moment.is_datetime() && moment.as_f64() >= 1.0 {
        return moment.as_datetime().map_or_else(|| "#DATE!".into(), |moment| moment.to_string());
    }
    let milliseconds = (moment.as_f64() * DAY as f64).round() as i64;
    let (days, clock) = (milliseconds.div_euclid(DAY), milliseconds.rem_euclid(DAY));
    format!("{days} days {}:{:02}:{:02}.{:03}", clock / 3_600_000, clock / 60_000 % 60, clock / 1000 % 60, clock % 1000)
}
