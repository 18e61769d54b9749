//! Files that hold Arrow's types: Parquet and Arrow IPC.

mod ipc;
mod parquet;
mod plan;

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::Schema;
use lodgepole_model::Column;

use self::plan::{Plan, data_columns, lookup, refuse_extra_columns};
use crate::error::guarded;
use crate::input::{Format, Input};
use crate::source::{Context, Facts, Opened, Source, Visit, overlaps, starts};
use crate::{ReadError, limits};

/// Few enough to decode between two looks at the interrupt.
const DECODED_ROWS: usize = 1 << 16;

/// A guess at the bytes in a string, with its offset and its position in a batch's dictionary.
const TEXT_BYTES: usize = 48;

type Decoder = Box<dyn Iterator<Item = Result<RecordBatch, ReadError>> + Send>;

/// A file of either format.
trait Container: Send + Sync {
    /// The columns, as they were written.
    fn schema(&self) -> &Schema;

    fn rows(&self) -> u64;

    /// These rows of the columns at these ascending positions, in batches of about `size` if the format has a choice.
    fn decoder(&self, positions: &[usize], rows: Range<u64>, size: usize) -> Result<Decoder, ReadError>;
}

struct Part {
    input: Input,
    container: Box<dyn Container>,
    /// Where this file has each of the table's columns.
    positions: Vec<usize>,
}

struct Columnar {
    parts: Vec<Part>,
    plans: Vec<Plan>,
    starts: Vec<u64>,
}

pub fn open(inputs: Vec<Input>, context: &Context) -> Result<Opened, ReadError> {
    let parts = context.team.map(inputs, Part::open).into_iter();
    let mut parts = parts.collect::<Result<Vec<_>, _>>()?;
    let mut plans = Vec::new();
    let lookups: Vec<_> = parts.iter().map(|part| lookup(part.container.schema())).collect();
    for wanted in context.choose(context.arranged(data_columns(parts[0].container.schema(), context.options)))? {
        match Plan::new(&wanted, &parts, &lookups) {
            Ok((plan, positions)) => {
                parts.iter_mut().zip(positions).for_each(|(part, position)| part.positions.push(position));
                plans.push(plan);
            }
            Err(error) if wanted.required => return Err(error),
            Err(_) => {}
        }
    }
    refuse_extra_columns(&parts, &lookups[0], context.options)?;
    let untyped = plans.iter().filter(|plan| plan.field.data_type().is_null()).map(|plan| plan.field.name().clone());
    context.testify(|testimony| testimony.untyped.extend(untyped));
    let starts = starts(parts.iter().map(|part| part.container.rows()));
    let outline = plans.iter().map(|plan| Ok((plan.field.name().clone(), plan.column(&[], context)?.kind)));
    let row_bytes: usize = plans.iter().map(|plan| plan.field.data_type().primitive_width().unwrap_or(8)).sum();
    let bytes = starts[parts.len()].saturating_mul(row_bytes as u64);
    let facts = Facts { columns: outline.collect::<Result<_, ReadError>>()?, starts: starts.clone(), bytes };
    Ok((facts, Box::new(Columnar { parts, plans, starts })))
}

impl Part {
    fn open(input: Input) -> Result<Self, ReadError> {
        let container = guarded(input.format.name(), || {
            let container: Box<dyn Container> = match input.format {
                Format::Parquet => Box::new(parquet::Parquet::open(&input.bytes)?),
                _ => Box::new(ipc::Ipc::open(&input.bytes)?),
            };
            limits::check_columns(container.schema().fields().len())?;
            // A few bytes can claim any number of equal or missing cells, and a row takes a byte at the least.
            limits::check_expansion(input.bytes.len, container.rows())?;
            Ok(container)
        });
        Ok(Self { container: container.map_err(|error| input.blame(error))?, input, positions: Vec::new() })
    }

    fn guard<T>(&self, decode: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
        guarded(self.input.format.name(), decode).map_err(|error| self.input.blame(error))
    }

    fn reader<'a>(&'a self, columns: &[usize], rows: Range<u64>, size: usize) -> Result<Reader<'a>, ReadError> {
        let mut positions: Vec<_> = columns.iter().map(|&column| self.positions[column]).collect();
        positions.sort_unstable();
        let order =
            columns.iter().map(|&column| positions.partition_point(|&at| at < self.positions[column])).collect();
        Ok(Reader {
            part: self,
            decoder: self.guard(|| self.container.decoder(&positions, rows, size))?,
            order,
            rest: None,
        })
    }
}

/// Decodes some columns of one file.
struct Reader<'a> {
    part: &'a Part,
    decoder: Decoder,
    /// Where the decoder puts each column.
    order: Vec<usize>,
    /// Rows that are decoded but were not yet asked for.
    rest: Option<RecordBatch>,
}

impl Reader<'_> {
    /// Adds the next `rows` rows to each column's chunks.
    fn pull(&mut self, mut rows: u64, chunks: &mut [Vec<ArrayRef>], context: &Context) -> Result<(), ReadError> {
        let short = || ReadError::damaged(self.part.input.format.name(), "it has fewer rows than it says");
        self.part.guard(|| {
            while rows > 0 {
                context.options.interrupt.check()?;
                let batch = self.rest.take().map(Ok).or_else(|| self.decoder.next()).ok_or_else(short)??;
                let taken = rows.min(batch.num_rows() as u64) as usize;
                for (chunks, &at) in chunks.iter_mut().zip(&self.order) {
                    chunks.push(batch.column(at).slice(0, taken));
                }
                self.rest = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
                rows -= taken as u64;
            }
            Ok(())
        })
    }
}

impl Columnar {
    /// The columns, in the groups that share a decoder and a thread. Setting up a Parquet decoder takes time for every
    /// column of the file, and an IPC decoder reads every column's bytes.
    fn groups<'a>(&self, columns: &'a [usize]) -> std::slice::Chunks<'a, usize> {
        let most = if self.parts[0].input.format == Format::Parquet { 128 } else { 1 };
        columns.chunks(columns.len().div_ceil(most).max(1))
    }

    /// A group's columns, from the chunks that `fill` gives them.
    fn convert(
        &self,
        group: &[usize],
        context: &Context,
        fill: impl FnOnce(&mut [Vec<ArrayRef>]) -> Result<(), ReadError>,
    ) -> Result<Vec<Column<'static>>, ReadError> {
        let mut chunks = vec![Vec::new(); group.len()];
        fill(&mut chunks)?;
        let columns =
            context.team.map(group.iter().zip(chunks), |(&at, chunks)| self.plans[at].column(&chunks, context));
        columns.into_iter().collect()
    }
}

fn flattened(groups: Vec<Result<Vec<Column<'static>>, ReadError>>) -> Result<Vec<Column<'static>>, ReadError> {
    Ok(groups.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
}

impl Source for Columnar {
    fn scan(&self, rows: Range<u64>, columns: &[usize], context: &Context, visit: Visit) -> Result<(), ReadError> {
        let width = |&at: &usize| self.plans[at].field.data_type().primitive_width().map_or(TEXT_BYTES, |it| it.max(8));
        // The other half of the budget is for the pages that the decoders hold.
        let size = (context.budget() / 2 / columns.iter().map(width).sum::<usize>()).clamp(1, DECODED_ROWS);
        for (part, rows) in overlaps(&self.starts, rows) {
            let reader = |group| Ok((group, self.parts[part].reader(group, rows.clone(), size)?));
            let mut readers = self.groups(columns).map(reader).collect::<Result<Vec<_>, ReadError>>()?;
            for first in rows.clone().step_by(size) {
                let count = (rows.end - first).min(size as u64);
                visit(flattened(context.team.map(&mut readers, |(group, reader)| {
                    self.convert(group, context, |chunks| reader.pull(count, chunks, context))
                }))?)?;
            }
        }
        Ok(())
    }

    fn whole(self: Box<Self>, context: &Context) -> Result<Vec<Column<'static>>, ReadError> {
        let all: Vec<_> = (0..self.plans.len()).collect();
        flattened(context.team.map(self.groups(&all), |group| {
            self.convert(group, context, |chunks| {
                overlaps(&self.starts, 0..u64::MAX).try_for_each(|(part, rows)| {
                    self.parts[part].reader(group, rows.clone(), DECODED_ROWS)?.pull(rows.end, chunks, context)
                })
            })
        }))
    }
}
