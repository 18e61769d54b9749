//! Delimited text.
//!
//! The layout comes from the first lines. A survey then tries a form on each column, such as numbers with a decimal
//! point, in all the pieces of the text, and tries another if a cell refuses it. What the survey finds is small
//! however long the text is, and settles a plan by which any piece can be decoded alone. A table that is read whole
//! keeps the survey's own values, so its text is nearly always parsed once.

mod accord;
mod census;
mod dates;
mod dialect;
mod files;
mod form;
mod grid;
mod header;
mod layout;
mod missing;
mod numbers;
mod plain;
mod records;
mod survey;
mod words;

use std::ops::Range;

use lodgepole_model::{Column, Kind, Values};

pub use self::accord::{Accord, Testimony};
use self::files::{Files, Piece};
use self::form::{Cells, Parser};
pub use self::missing::Missing;
pub use self::numbers::{Exact, plain_number};
use self::words::Lexicon;
use crate::cells::Chunks;
use crate::input::Input;
use crate::source::{Context, Facts, Opened, Source, Visit, overlaps, starts};
use crate::{ReadError, ReadOptions};

/// How a column is decoded.
struct Plan {
    name: String,
    position: usize,
    parser: Parser,
    meaning: Meaning,
}

enum Meaning {
    Values(Kind),
    Words(Lexicon),
}

struct Text {
    files: Files,
    missing: Missing,
    pieces: Vec<Piece>,
    /// The first row of each piece, and then the number of rows.
    starts: Vec<u64>,
    plans: Vec<Plan>,
    /// Each column's cells in every piece, or in none.
    kept: Vec<Vec<Cells>>,
}

pub fn open(inputs: Vec<Input>, context: &Context) -> Result<Opened, ReadError> {
    check_marks(context.options)?;
    let (files, missing) = (Files::open(inputs, context)?, Missing::new(&context.options.missing));
    let wanted = context.choose(context.arranged(header::names(&files, context)?))?;
    let survey::Outcome { pieces, plans, kept } = survey::survey(&files, &wanted, &missing, context)?;

    let mut rows = vec![0; files.len()];
    pieces.iter().for_each(|piece| rows[piece.file] += piece.rows as u64);
    let columns = plans.iter().map(|plan| (plan.name.clone(), plan.column(Vec::new(), &missing).kind)).collect();
    let facts = Facts { columns, bytes: rows.iter().sum::<u64>() * 8 * plans.len() as u64, starts: starts(rows) };
    let starts = starts(pieces.iter().map(|piece| piece.rows as u64));
    Ok((facts, Box::new(Text { files, missing, pieces, starts, plans, kept })))
}

/// A cell in quotes, which may then hold anything.
pub fn quoted(cell: &str) -> String {
    format!("\"{}\"", cell.replace('"', "\"\""))
}

fn check_marks(options: &ReadOptions) -> Result<(), ReadError> {
    let refuse =
        |flag, mark: char, problem: &str| ReadError::Flag { flag, value: mark.into(), problem: problem.into() };
    if let Some(mark) = options.decimal.filter(|mark| !['.', ','].contains(mark)) {
        return Err(refuse("--decimal", mark, "is not a decimal mark: give . or ,"));
    }
    match options.delimiter {
        Some(mark @ (0 | b'"' | b'\r' | b'\n' | 128..)) => {
            Err(refuse("--delimiter", mark.into(), "cannot separate cells: give an ASCII mark other than a quote"))
        }
        _ => Ok(()),
    }
}

impl Plan {
    /// The cells of some pieces, end to end.
    fn column(&self, parts: Vec<Cells>, missing: &Missing) -> Column<'static> {
        let (mut values, mut words) = (Vec::<Box<dyn Values>>::new(), Vec::new());
        for part in parts {
            match part {
                Cells::Values(part) => values.push(Box::new(part)),
                Cells::Words(part) => words.push(part),
            }
        }
        let column = match &self.meaning {
            Meaning::Values(kind) => Column::new(kind.clone(), Chunks::new(values)),
            Meaning::Words(lexicon) => lexicon.column(&words, missing),
        };
        column.named(&self.name)
    }
}

impl Text {
    /// The cells of each of `columns` in each of some runs of rows, given by piece.
    fn decode(
        &self,
        runs: &[(usize, Range<u64>)],
        columns: &[usize],
        context: &Context,
    ) -> Result<Vec<Vec<Cells>>, ReadError> {
        let decoded = context.team.map(runs, |(piece, rows)| {
            context.options.interrupt.check()?;
            let grid = self.files.grid(&self.pieces[*piece])?;
            let cells = |&column: &usize| {
                let Plan { name, position, parser, .. } = &self.plans[column];
                let cells = grid.cells(*position, rows.start as usize..rows.end as usize);
                let parsed = parser.parse(cells, &self.missing).map(|(cells, _)| cells);
                parsed.map_err(|cell| self.files.refuse(name, &grid.place(cell), "has changed since it was opened"))
            };
            columns.iter().map(cells).collect::<Result<Vec<_>, ReadError>>()
        });
        let mut by_column: Vec<_> = columns.iter().map(|_| Vec::new()).collect();
        for piece in decoded {
            by_column.iter_mut().zip(piece?).for_each(|(column, cells)| column.push(cells));
        }
        Ok(by_column)
    }
}

impl Source for Text {
    fn scan(&self, rows: Range<u64>, columns: &[usize], context: &Context, visit: Visit) -> Result<(), ReadError> {
        for wave in overlaps(&self.starts, rows).collect::<Vec<_>>().chunks(self.files.cutting.wave) {
            let parts = columns.iter().zip(self.decode(wave, columns, context)?);
            visit(context.team.map(parts, |(&column, parts)| self.plans[column].column(parts, &self.missing)))?;
        }
        Ok(())
    }

    fn whole(mut self: Box<Self>, context: &Context) -> Result<Vec<Column<'static>>, ReadError> {
        let mut kept = std::mem::take(&mut self.kept);
        let lacking: Vec<_> = (0..kept.len()).filter(|&column| kept[column].is_empty()).collect();
        if !lacking.is_empty() {
            let decoded = self.decode(&overlaps(&self.starts, 0..u64::MAX).collect::<Vec<_>>(), &lacking, context)?;
            lacking.into_iter().zip(decoded).for_each(|(column, parts)| kept[column] = parts);
        }
        let columns = context.team.map(self.plans.iter().zip(kept), |(plan, parts)| {
            context.options.interrupt.check()?;
            Ok(plan.column(parts, &self.missing))
        });
        columns.into_iter().collect()
    }
}
