//! LibSVM text: a label, perhaps `qid:3`, and then pairs such as `7:0.5`, on each line.
//!
//! The columns are `label`, `qid` and one such as `f7` for each index. A feature's name is the file's own index, so
//! nothing depends on whether a file counts from 0 or from 1, or on which indices a short file happens to have.

mod block;
mod features;
mod groups;

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use lodgepole_model::{Column, Kind, SparseMatrix, Values};

use self::block::{Block, Style};
pub use self::groups::side_files;
use crate::ReadError;
use crate::cells::Chunks;
use crate::input::{Input, Stored};
use crate::options::Reading;
use crate::pieces::{self, Cutting, Span};
use crate::source::{Context, Facts, Opened, Source, Visit, overlaps, starts};
use crate::text::{Exact, Missing};

const HEAD_BYTES: usize = 1 << 16;

/// About what a column takes apart from its entries: its name, its kind and its offsets.
const COLUMN_BYTES: u64 = 200;
const ENTRY_BYTES: u64 = 12;

/// Whether text is LibSVM, by its extension or by the first line that has several words.
pub fn is_libsvm(path: &Path, bytes: &Stored) -> Result<bool, ReadError> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let extension = name.rsplit('.').find(|extension| !["gz", "zst", "zip"].contains(extension));
    if name.contains('.') && matches!(extension, Some("svm" | "libsvm" | "svmlight")) {
        return Ok(true);
    }
    let mut head = bytes.read(0, HEAD_BYTES)?;
    if (head.len() as u64) < bytes.len {
        head.truncate(head.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0));
    }
    Ok(block::looks_like(&String::from_utf8_lossy(&head)))
}

/// Where a column's cells come from.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    Label,
    Query,
    Feature(u32),
}

struct Piece {
    file: usize,
    span: Span,
    entries: u64,
}

struct LibSvm {
    inputs: Vec<Input>,
    style: Style,
    missing: Missing,
    /// The value of a cell that has no pair.
    fill: f64,
    pieces: Vec<Piece>,
    /// The first row of each piece, and then the number of rows.
    starts: Vec<u64>,
    /// Every piece's block, or none.
    kept: Vec<Block>,
    /// The first row of each query that side files give, and then the number of rows.
    groups: Option<Vec<u64>>,
    columns: Vec<(String, Kind, Field)>,
}

pub fn open(inputs: Vec<Input>, context: &Context) -> Result<Opened, ReadError> {
    let (style, missing) = (style(&inputs[0])?, Missing::new(&context.options.missing));
    let (mut pieces, mut rows, mut kept, mut indices) = (Vec::new(), Vec::new(), Vec::new(), None);
    let mut file_rows = vec![0; inputs.len()];
    for (file, input) in inputs.iter().enumerate() {
        let parse = |span: Span, text: String| Ok((span.len, Block::parse(&text, span.line, style, &missing)?));
        let merge = |span, block: Block| {
            pieces.push(Piece { file, span, entries: block.cells.len() as u64 });
            rows.push(block.rows() as u64);
            file_rows[file] += block.rows() as u64;
            indices = features::cover(indices, block.extremes);
            kept.extend(context.keeps.then_some(block));
            Ok(ControlFlow::Continue(()))
        };
        let passed = pieces::pass(&input.bytes, Span::START, Cutting::new(0, context), context, parse, merge);
        passed.map_err(|error| input.blame(error))?;
    }
    let groups = if style.has_query { None } else { groups::read(&inputs, &file_rows)? };
    let columns = columns(style.has_label, style.has_query || groups.is_some(), indices, context)?;
    let entries = pieces.iter().map(|piece| piece.entries).sum::<u64>() + 2 * file_rows.iter().sum::<u64>();
    let facts = Facts {
        columns: columns.iter().map(|(name, kind, _)| (name.clone(), kind.clone())).collect(),
        starts: starts(file_rows),
        bytes: entries * ENTRY_BYTES + columns.len() as u64 * COLUMN_BYTES,
    };
    let fill = context.options.model.as_ref().map_or(0.0, |model| model.schema.absent_entry());
    Ok((facts, Box::new(LibSvm { inputs, style, missing, fill, pieces, starts: starts(rows), kept, groups, columns })))
}

/// What the first line that is not a comment has.
fn style(input: &Input) -> Result<Style, ReadError> {
    let mut span = Span::START;
    while span.start < input.bytes.len {
        let text = span.text(pieces::cut(&input.bytes, span, HEAD_BYTES)?)?;
        if let Some(style) = Style::of(&text) {
            return Ok(style);
        }
        span = span.after(text.as_bytes());
    }
    Err(ReadError::Empty)
}

fn columns(
    has_label: bool,
    has_query: bool,
    indices: Option<[u32; 2]>,
    context: &Context,
) -> Result<Vec<(String, Kind, Field)>, ReadError> {
    let options = context.options;
    // A model with no names takes columns by position, and so can be given no others.
    let by_name = options.model.iter().all(|model| model.schema.inputs.iter().all(|input| input.name.is_some()));
    let roles = [(has_label, "label", Field::Label), (has_query, "qid", Field::Query)].into_iter();
    let roles = roles.filter(|&(has, name, _)| has && (by_name || options.required.iter().any(|it| it == name)));
    let features = features::named(indices, options)?.into_iter().map(|(name, index)| (name, Field::Feature(index)));
    let (names, fields): (Vec<_>, Vec<_>) = roles.map(|(_, name, field)| (name.into(), field)).chain(features).unzip();
    let wanted = context.choose(names.into_iter().enumerate().collect())?.into_iter();
    let kind = |reading| if reading == Reading::Category(None) { Kind::Code } else { Kind::Number };
    Ok(wanted.map(|wanted| (wanted.name, kind(wanted.reading), fields[wanted.position])).collect())
}

impl LibSvm {
    /// Some runs of rows, given by piece.
    fn blocks(&self, runs: Vec<(usize, Range<u64>)>, context: &Context) -> Result<Vec<Block>, ReadError> {
        let blocks = context.team.map(runs, |(piece, rows)| {
            context.options.interrupt.check()?;
            let Piece { file, span, .. } = self.pieces[piece];
            let input = &self.inputs[file];
            let block =
                span.read(&input.bytes).and_then(|text| Block::parse(&text, span.line, self.style, &self.missing));
            Ok(block.map_err(|error| input.blame(error))?.slice(rows.start as usize..rows.end as usize))
        });
        blocks.into_iter().collect()
    }

    /// Some columns of blocks that begin at row `first`.
    fn assemble(
        &self,
        mut blocks: Vec<Block>,
        first: u64,
        columns: &[usize],
        context: &Context,
    ) -> Result<Vec<Column<'static>>, ReadError> {
        let rows = first..first + blocks.iter().map(|block| block.rows() as u64).sum::<u64>();
        let mut joined = |part: fn(&mut Block) -> &mut Exact| -> Arc<dyn Values> {
            Arc::new(Chunks::new(blocks.iter_mut().map(|block| Box::new(std::mem::take(part(block))) as _).collect()))
        };
        let labels = joined(|block| &mut block.labels);
        let queries = match &self.groups {
            Some(groups) => Arc::new(groups::numbers(groups, rows)),
            None => joined(|block| &mut block.queries),
        };
        let chosen = columns.iter().map(|&column| &self.columns[column]);
        let indices = chosen.clone().filter_map(|it| if let Field::Feature(index) = it.2 { Some(index) } else { None });
        let by_columns = matrix(blocks, &indices.collect::<Vec<_>>())?.by_columns(&context.team);
        let mut features = by_columns.with_fill(self.fill).columns().into_iter();
        let column = |(name, kind, field): &(String, Kind, Field)| {
            let values = match field {
                Field::Label => Arc::clone(&labels),
                Field::Query => Arc::clone(&queries),
                Field::Feature(_) => features.next()?.values,
            };
            Some(Column { name: Some(name.clone()), kind: kind.clone(), values })
        };
        Ok(chosen.filter_map(column).collect())
    }
}

/// The blocks' entries at these ascending indices.
fn matrix(blocks: Vec<Block>, wanted: &[u32]) -> Result<SparseMatrix, ReadError> {
    let mut positions = vec![None; wanted.last().map_or(0, |&last| last as usize + 1)];
    wanted.iter().zip(0u32..).for_each(|(&index, position)| positions[index as usize] = Some(position));
    let entries: usize = blocks.iter().map(|block| block.cells.len()).sum();
    let too_many = || ReadError::Limit(format!("it has more than {} entries: pack it with `lodgepole pack`", u32::MAX));
    u32::try_from(entries).map_err(|_| too_many())?;
    let (mut starts, mut indices, mut cells) = (vec![0], Vec::with_capacity(entries), Vec::with_capacity(entries));
    for block in blocks {
        for row in block.starts.windows(2) {
            for entry in row[0]..row[1] {
                if let Some(&Some(position)) = positions.get(block.indices[entry] as usize) {
                    indices.push(position);
                    cells.push(block.cells[entry]);
                }
            }
            starts.push(cells.len() as u32);
        }
    }
    SparseMatrix::from_rows(wanted.len(), starts, indices, Arc::new(cells))
        .map_err(|error| ReadError::Sparse(error.to_string()))
}

impl Source for LibSvm {
    fn scan(&self, rows: Range<u64>, columns: &[usize], context: &Context, visit: Visit) -> Result<(), ReadError> {
        // A batch takes time for every column, so it is given several entries for each. Entries are held as text, as
        // rows and as columns.
        let most = (context.budget() as u64 / (4 * ENTRY_BYTES)).max(4 * columns.len() as u64);
        let (mut first, mut runs) = (rows.start, overlaps(&self.starts, rows).peekable());
        while runs.peek().is_some() {
            let (mut wave, mut entries, start) = (Vec::new(), 0, first);
            while let Some((piece, rows)) = runs.next_if(|_| entries < most) {
                entries += self.pieces[piece].entries + rows.end - rows.start;
                first += rows.end - rows.start;
                wave.push((piece, rows));
            }
            visit(self.assemble(self.blocks(wave, context)?, start, columns, context)?)?;
        }
        Ok(())
    }

    fn whole(mut self: Box<Self>, context: &Context) -> Result<Vec<Column<'static>>, ReadError> {
        let mut blocks = std::mem::take(&mut self.kept);
        if blocks.is_empty() {
            blocks = self.blocks(overlaps(&self.starts, 0..u64::MAX).collect(), context)?;
        }
        self.assemble(blocks, 0, &(0..self.columns.len()).collect::<Vec<_>>(), context)
    }
}
