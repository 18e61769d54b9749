//! The text files of a table, each with its own layout, as one run of pieces.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::grid::{Failure, Grid, Placed, Splitter};
use super::layout::{self, Layout};
use crate::input::{Format, Input};
use crate::options::folded;
use crate::pieces::{self, Cutting, Span};
use crate::source::Context;
use crate::{ReadError, ReadOptions, limits};

/// Whole rows of one file.
pub struct Piece {
    pub file: usize,
    span: Span,
    pub rows: usize,
}

struct File {
    input: Input,
    splitter: Splitter,
    /// Where the rows begin.
    body: Span,
}

pub struct Files {
    files: Vec<File>,
    pub cutting: Cutting,
}

impl Files {
    pub fn open(inputs: Vec<Input>, context: &Context) -> Result<Self, ReadError> {
        let mut options = context.options.clone();
        let mut files: Vec<File> = Vec::new();
        for input in inputs {
            context.options.interrupt.check()?;
            let (layout, body) = find_layout(&input, &options).map_err(|error| input.blame(error))?;
            let order = match files.first() {
                Some(first) => order(&first.splitter.layout, &layout).map_err(|how| input.unlike(&first.input, how))?,
                None => (0..layout.width).collect(),
            };
            // A short file may be too short to show whether it has a header, so the first speaks for all.
            options.header = Some(layout.header.is_some());
            let splitter = Splitter::new(layout, crate::input::name(&input.path).into(), order, context.options);
            files.push(File { splitter, input, body });
        }
        Ok(Self { cutting: Cutting::new(files[0].splitter.layout.width, context), files })
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    /// The first file's layout. Positions of columns are its positions.
    pub fn layout(&self) -> &Layout {
        &self.files[0].splitter.layout
    }

    /// The error for a cell.
    pub fn refuse(&self, column: &str, cell: &Placed, problem: &str) -> ReadError {
        let value = cell.text.chars().take(80).collect();
        let error = ReadError::Cell { line: cell.line, column: column.into(), value, problem: problem.into() };
        error.in_file(&cell.file)
    }

    /// The first piece, if there are any rows.
    pub fn first(&self) -> Result<Option<Grid>, ReadError> {
        let Some(file) = self.files.iter().find(|file| file.body.start < file.input.bytes.len) else { return Ok(None) };
        let text = pieces::cut(&file.input.bytes, file.body, self.cutting.size).and_then(|bytes| file.body.text(bytes));
        let grid = text.and_then(|text| file.split(file.body, text));
        grid.map(|(_, grid)| Some(grid)).map_err(|error| file.input.blame(error))
    }

    /// A piece that a pass has found.
    pub fn grid(&self, piece: &Piece) -> Result<Grid, ReadError> {
        let file = &self.files[piece.file];
        let grid = piece.span.read(&file.input.bytes).and_then(|text| file.split(piece.span, text));
        grid.map(|(_, grid)| grid).map_err(|error| file.input.blame(error))
    }

    /// Calls `work` on each piece, on any thread, and then `merge` on the results in order, until it breaks.
    pub fn pass<R: Send>(
        &self,
        context: &Context,
        work: impl Fn(&Grid) -> R + Sync,
        mut merge: impl FnMut(Piece, R) -> ControlFlow<()>,
    ) -> Result<(), ReadError> {
        let mut flow = ControlFlow::Continue(());
        for (index, file) in self.files.iter().enumerate() {
            let work = |span, text| file.split(span, text).map(|(len, grid)| (len, (grid.rows(), work(&grid))));
            let merge = |span, (rows, result)| {
                flow = merge(Piece { file: index, span, rows }, result);
                Ok(flow)
            };
            let passed = pieces::pass(&file.input.bytes, file.body, self.cutting, context, work, merge);
            passed.map_err(|error| file.input.blame(error))?;
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }
}

impl File {
    /// The whole rows with which `span` begins, and their length. That is less than the text's if it ends inside a
    /// row, and more if it ends inside the first.
    fn split(&self, span: Span, mut text: String) -> Result<(usize, Grid), ReadError> {
        let (bytes, mut size) = (&self.input.bytes, text.len());
        loop {
            let len = text.len();
            let line = match self.splitter.split(&mut text, span.line) {
                Ok(grid) => return Ok((len, grid)),
                Err(Failure::Other(error)) => return Err(error),
                Err(Failure::Unclosed(line)) => line,
            };
            if line > span.line {
                text.truncate(layout::line_start(&text, line - span.line));
                continue;
            }
            if span.start + size as u64 >= bytes.len {
                let problem = "opens a quote that is never closed: close or remove it".into();
                return Err(ReadError::Line { line, problem });
            }
            size = pieces::larger(size).ok_or_else(|| limits::long_line(line))?;
            let mut more = bytes.read(span.start, size)?;
            if span.start + (size as u64) < bytes.len {
                more.truncate(memchr::memrchr(b'\n', &more).map_or(0, |last| last + 1));
            }
            text = span.text(more)?;
        }
    }
}

fn find_layout(input: &Input, options: &ReadOptions) -> Result<(Layout, Span), ReadError> {
    let head = layout::head(&input.bytes)?;
    let delimiter = if input.format == Format::Sheet { Some(b',') } else { options.delimiter };
    let layout = Layout::find(&head, delimiter, options)?;
    let body = Span::START.after(&head.as_bytes()[..layout::line_start(&head, layout.lines_above)]);
    Ok((layout, body))
}

/// Where a later file has each of the first file's columns, or how it differs.
fn order(first: &Layout, later: &Layout) -> Result<Vec<usize>, String> {
    if first.width != later.width {
        return Err(format!("it has {} columns, not {}", later.width, first.width));
    }
    let (Some(names), Some(own)) = (&first.header, &later.header) else { return Ok((0..first.width).collect()) };
    let name = |names: &[String], at: usize| names.get(at).map_or(String::new(), |name| folded(name));
    let mut unused: HashMap<_, Vec<_>> = HashMap::new();
    (0..first.width).rev().for_each(|at| unused.entry(name(own, at)).or_default().push(at));
    let absent = |at: usize| format!("it has no column {:?}", names.get(at).map_or("", |name| name));
    (0..first.width).map(|at| unused.get_mut(&name(names, at)).and_then(Vec::pop).ok_or_else(|| absent(at))).collect()
}
