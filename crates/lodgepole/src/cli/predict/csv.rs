//! The output as CSV.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use jiff::Timestamp;

use super::{Field, Numbers, Sink, microseconds};
use crate::{Kind, text};

/// What in users' text is made harmless.
#[derive(Clone, Copy)]
pub struct Escape {
    pub formulas: bool,
    pub controls: bool,
}

impl Escape {
    fn apply(self, text: &str) -> Cow<'_, str> {
        let guarded = if self.formulas && is_formula(text) { format!("'{text}").into() } else { Cow::from(text) };
        if self.controls { text::printable(&guarded).into() } else { guarded }
    }
}

/// Whether a spreadsheet would run this text. It reads `-1` as a number, and a lone sign as itself.
fn is_formula(text: &str) -> bool {
    let bare = text.trim();
    let signed = bare.starts_with(['=', '+', '-', '@']) && bare.len() > 1;
    (signed && !bare.parse().is_ok_and(f64::is_finite)) || text.starts_with(['\t', '\r'])
}

pub struct Writer<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    escape: Escape,
    /// It waits for the first rows, so that a failure in those writes nothing.
    header: Option<Vec<String>>,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write, outline: &[Field], escape: Escape) -> Self {
        let header = Some(outline.iter().map(|field| escape.apply(&field.name).into_owned()).collect());
        Self { writer: csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out), escape, header }
    }

    fn write_rows(&mut self, fields: &[Field]) -> csv::Result<()> {
        self.header.take().map_or(Ok(()), |header| self.writer.write_record(header))?;
        let (columns, mut text) = (Vec::from_iter(fields.iter().map(|field| field.column.to_vec())), String::new());
        for row in 0..columns.first().map_or(0, Vec::len) {
            for (field, cells) in fields.iter().zip(&columns) {
                text.clear();
                self.spell(field, row, cells[row], &mut text).map_err(io::Error::other)?;
                self.writer.write_field(&text)?;
            }
            self.writer.write_record(None::<&str>)?;
        }
        Ok(self.writer.flush()?)
    }

    fn spell(&self, field: &Field, row: usize, cell: f64, text: &mut String) -> std::fmt::Result {
        match (&field.column.kind, field.numbers) {
            _ if cell.is_nan() => Ok(()),
            (Kind::Text(words), _) => text.write_str(&self.escape.apply(&words[cell as usize])),
            (Kind::Boolean, _) => write!(text, "{}", cell != 0.0),
            (Kind::Instant { zone }, _) => match (Timestamp::from_microsecond(microseconds(cell)), zone) {
                (Ok(instant), Some(_)) => write!(text, "{instant}"),
                (Ok(instant), None) => write!(text, "{}", jiff::tz::Offset::UTC.to_datetime(instant)),
                (Err(_), _) => write!(text, "{cell}"),
            },
            // The shortest digits that read back as the same number.
            (_, Numbers::Real) => text.write_str(zmij::Buffer::new().format(cell)),
            (_, Numbers::Signed | Numbers::Unsigned) => write!(text, "{}", field.integer(row, cell)),
            (_, Numbers::Spelt) => text.write_str(&field.spelt(row, cell)),
        }
    }
}

impl Sink for Writer<'_> {
    fn write(&mut self, fields: &[Field]) -> io::Result<()> {
        // The conversion that `csv` offers would hide the kind of error, and a closed pipe is known by its kind.
        self.write_rows(fields).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    fn finish(&mut self) -> io::Result<()> {
        self.write(&[])
    }
}
