//! The cells of a piece of a file.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layout::Layout;
use super::{plain, records};
use crate::options::folded;
use crate::{ReadError, ReadOptions};

/// A cell of a grid.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub row: usize,
    pub text: &'a str,
}

/// A cell that outlives its grid, to be named in a message. Cells are ordered as they come in the table.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Placed {
    pub file: Arc<str>,
    pub line: usize,
    pub text: String,
}

/// Rows of equal width.
pub struct Grid {
    /// The cells, row by row, each followed by one byte.
    text: String,
    /// Where each cell begins, and then the text's length.
    starts: Vec<u32>,
    /// Whether cells are still in their quotes.
    has_quotes: bool,
    /// The place in a row of each of the table's columns.
    order: Arc<[usize]>,
    file: Arc<str>,
    /// The line on which each row begins.
    lines: Vec<usize>,
}

impl Grid {
    pub fn rows(&self) -> usize {
        self.lines.len()
    }

    /// Some rows of a column, without quotes or padding.
    pub fn cells(&self, column: usize, rows: Range<usize>) -> impl ExactSizeIterator<Item = Cell<'_>> {
        let (within, width) = (self.order[column], self.order.len());
        (rows.start..rows.end.min(self.rows())).map(move |row| Cell { row, text: self.cell(row * width + within) })
    }

    pub fn column(&self, column: usize) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.cells(column, 0..self.rows())
    }

    pub fn place(&self, cell: Cell) -> Placed {
        Placed { file: Arc::clone(&self.file), line: self.lines[cell.row], text: cell.text.into() }
    }

    #[inline]
    fn cell(&self, index: usize) -> &str {
        let cell = trimmed(&self.text[self.starts[index] as usize..self.starts[index + 1] as usize - 1]);
        if self.has_quotes && cell.starts_with('"') { unquoted(cell) } else { cell }
    }
}

/// Most cells have no padding, which two bytes show faster than [`str::trim`] can.
#[inline]
fn trimmed(cell: &str) -> &str {
    let bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
    if bare(cell.as_bytes().first()) && bare(cell.as_bytes().last()) { cell } else { cell.trim() }
}

fn unquoted(cell: &str) -> &str {
    trimmed(&cell[1..cell.len() - 1])
}

pub enum Failure {
    /// The row that begins on this line runs to the end of the text inside quotes.
    Unclosed(usize),
    Other(ReadError),
}

/// Makes the grids of one file.
pub struct Splitter {
    pub layout: Layout,
    file: Arc<str>,
    order: Arc<[usize]>,
    keeps_empty_rows: bool,
    refuses_header: bool,
}

impl Splitter {
    pub fn new(layout: Layout, file: Arc<str>, order: Vec<usize>, options: &ReadOptions) -> Self {
        let refuses_header = layout.width > 1 && options.header.is_none();
        Self { keeps_empty_rows: keeps_empty_rows(&layout, options), refuses_header, layout, file, order: order.into() }
    }

    /// The grid may take the text for its own.
    pub fn split(&self, text: &mut String, first_line: usize) -> Result<Grid, Failure> {
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let Layout { delimiter, width, .. } = self.layout;
        if let Some(starts) = plain::starts(text.as_bytes(), delimiter, width) {
            let lines = (first_line..first_line + (starts.len() - 1) / width).collect();
            let grid = Grid { text: std::mem::take(text), starts, has_quotes: true, lines, ..self.empty() };
            if (0..grid.rows()).all(|row| self.is_ordinary(&grid, row * width)) {
                return Ok(grid);
            }
            *text = grid.text;
        }
        self.split_records(&self.with_blank_lines_marked(text), first_line)
    }

    fn empty(&self) -> Grid {
        let (order, file) = (Arc::clone(&self.order), Arc::clone(&self.file));
        Grid { text: String::new(), starts: vec![0], has_quotes: false, order, file, lines: Vec::new() }
    }

    fn header(&self) -> Option<&[String]> {
        self.layout.header.as_deref().filter(|_| self.refuses_header)
    }

    /// Whether the row that begins at a cell is neither empty nor the header again.
    fn is_ordinary(&self, grid: &Grid, first: usize) -> bool {
        let cells = (first..first + self.layout.width).map(|index| grid.cell(index));
        cells.clone().any(|cell| !cell.is_empty()) && self.header().is_none_or(|names| cells.ne(names))
    }

    /// With one column, a blank line is all that Polars writes for a missing cell.
    fn with_blank_lines_marked<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.layout.width > 1 || !self.keeps_empty_rows {
            return text.into();
        }
        let mut quoted = false;
        let mark = |line| {
            quoted ^= str::matches(line, '"').count() % 2 == 1;
            [if matches!(line, "\n" | "\r\n") && !quoted { "\"\"" } else { "" }, line]
        };
        text.split_inclusive('\n').flat_map(mark).collect()
    }

    fn split_records(&self, text: &str, first_line: usize) -> Result<Grid, Failure> {
        let Layout { delimiter, width, .. } = self.layout;
        let mut grid = self.empty();
        records::each(text, delimiter, |record, place| {
            let line = first_line + place.line;
            let refuse = |problem| Err(Failure::Other(ReadError::Line { line, problem }));
            if place.unclosed {
                return Err(Failure::Unclosed(line));
            }
            if place.misquoted {
                return refuse("opens a quote that runs into a cell on a later line: close or remove it".into());
            }
            let is_empty = record.as_slice().trim_start().is_empty();
            if record.len() != width {
                let is_comment = record[0].starts_with(if record.len() == 1 { "#" } else { "# " });
                return match is_empty || is_comment {
                    true => Ok(()),
                    false => refuse(format!(
                        "has {} cells but the table has {width} columns, cut at {:?}: correct or remove the line, \
                         quote cells that hold that mark, or give --delimiter",
                        record.len(),
                        char::from(delimiter)
                    )),
                };
            }
            if self.header().is_some_and(|names| record.iter().map(str::trim).eq(names)) {
                return refuse(
                    "repeats the header: remove it, or say what the first row is with --header or --no-header".into(),
                );
            }
            if !is_empty || self.keeps_empty_rows {
                grid.lines.push(line);
                for cell in record {
                    grid.text.push_str(cell);
                    grid.text.push('\0');
                    grid.starts.push(grid.text.len() as u32);
                }
            }
            Ok(())
        })?;
        Ok(grid)
    }
}

/// A row of empty cells is a spreadsheet's spacing where rows have labels. Where they have none it is a row to
/// predict, and dropping it would put the later predictions beside the wrong rows.
fn keeps_empty_rows(layout: &Layout, options: &ReadOptions) -> bool {
    let Some(model) = &options.model else { return false };
    let Some(header) = &layout.header else { return layout.width == model.schema.inputs.len() };
    let mut targets = model.targets.iter().filter_map(|target| target.name.as_deref()).map(folded);
    !targets.any(|target| header.iter().any(|name| folded(name) == target))
}
