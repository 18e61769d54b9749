//! Every cell of a file, by column.

use lodgepole_kernels::Team;

use super::layout::Layout;
use super::records::{self, newlines};
use crate::options::folded;
use crate::{ReadError, ReadOptions};

const PIECE_BYTES: usize = 1 << 20;

/// The rows of a stretch of the file.
pub struct Piece {
    /// Each column's trimmed cells, each followed by a NUL.
    columns: Vec<String>,
    /// The line on which each row begins.
    lines: Vec<usize>,
}

impl Piece {
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        let (text, mut start) = (&self.columns[column], 0);
        memchr::memchr_iter(0, text.as_bytes()).map(move |end| &text[std::mem::replace(&mut start, end + 1)..end])
    }
}

/// The cells of a file.
pub struct Grid {
    pub pieces: Vec<Piece>,
}

impl Grid {
    pub fn split(text: &str, layout: &Layout, options: &ReadOptions, team: &Team) -> Result<Self, ReadError> {
        let splitter = Splitter { layout, options, keeps_empty_rows: keeps_empty_rows(layout, options) };
        let line_after = |from: usize| {
            let end = text.as_bytes().get(from..).and_then(|rest| memchr::memchr(b'\n', rest));
            end.map_or(text.len(), |end| from + end + 1)
        };
        let mut start = (0..layout.lines_above).fold(0, |start, _| line_after(start));
        let (mut line, mut spans) = (layout.lines_above + 1, Vec::new());
        while start < text.len() {
            options.interrupt.check()?;
            let end = line_after(start + PIECE_BYTES.max(layout.width * 256));
            spans.push((start..end, line));
            (start, line) = (end, line + newlines(&text[start..end]));
        }

        // Each piece is split on the guess that it begins outside quotes, which holds if the one before it ended
        // outside them. One that did not is split again with more and more of those that follow.
        let guesses = team.map(&spans, |(span, line)| splitter.piece(&text[span.clone()], *line));
        let (mut pieces, mut done) = (Vec::new(), 0);
        for (first, mut piece) in guesses.into_iter().enumerate() {
            if first < done {
                continue;
            }
            done = first + 1;
            while matches!(piece, Err(Failure::Unclosed(_))) && done < spans.len() {
                done = spans.len().min(first + 2 * (done - first));
                piece = splitter.piece(&text[spans[first].0.start..spans[done - 1].0.end], spans[first].1);
            }
            pieces.push(piece.map_err(|failure| match failure {
                Failure::Unclosed(line) => {
                    ReadError::Line { line, problem: "opens a quote that is never closed: close or remove it".into() }
                }
                Failure::Other(error) => error,
            })?);
        }
        Ok(Self { pieces })
    }

    pub fn rows(&self) -> usize {
        self.pieces.iter().map(|piece| piece.lines.len()).sum()
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.pieces.iter().flat_map(move |piece| piece.cells(column))
    }

    /// The line on which a row begins.
    pub fn line(&self, row: usize) -> usize {
        self.pieces.iter().flat_map(|piece| &piece.lines).nth(row).copied().unwrap_or_default()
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

enum Failure {
    Unclosed(usize),
    Other(ReadError),
}

struct Splitter<'a> {
    layout: &'a Layout,
    options: &'a ReadOptions,
    keeps_empty_rows: bool,
}

impl Splitter<'_> {
    fn piece(&self, text: &str, first_line: usize) -> Result<Piece, Failure> {
        let Layout { delimiter, width, ref header, .. } = *self.layout;
        let header = header.as_ref().filter(|_| width > 1 && self.options.header.is_none());
        let marked: String;
        // With one column, a blank line is all that Polars writes for a missing cell.
        let text = if width == 1 && self.keeps_empty_rows {
            let mut quoted = false;
            let mark = |line| {
                quoted ^= str::matches(line, '"').count() % 2 == 1;
                [if matches!(line, "\n" | "\r\n") && !quoted { "\"\"" } else { "" }, line]
            };
            marked = text.split_inclusive('\n').flat_map(mark).collect();
            &marked
        } else {
            text
        };
        let mut piece = Piece { columns: vec![String::new(); width], lines: Vec::new() };
        records::each(text, delimiter, |record, place| {
            self.options.interrupt.check().map_err(|stop| Failure::Other(stop.into()))?;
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
            if header.is_some_and(|names| record.iter().map(str::trim).eq(names)) {
                return refuse(
                    "repeats the header: remove it, or say what the first row is with --header or --no-header".into(),
                );
            }
            if !is_empty || self.keeps_empty_rows {
                piece.lines.push(line);
                for (column, cell) in piece.columns.iter_mut().zip(record) {
                    column.push_str(trimmed(cell));
                    column.push('\0');
                }
            }
            Ok(())
        })?;
        Ok(piece)
    }
}

/// Most cells have no padding, which two bytes show faster than [`str::trim`] can.
fn trimmed(cell: &str) -> &str {
    let bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
    if bare(cell.as_bytes().first()) && bare(cell.as_bytes().last()) { cell } else { cell.trim() }
}
