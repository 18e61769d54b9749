//! A table that is read a batch of rows at a time, in bounded memory.

use std::ops::Range;
use std::path::Path;

use lodgepole_kernels::Interrupted;
use lodgepole_model::{Column, Table};

use crate::gaps::{self, Gaps};
use crate::input::{self, Folders, Format, Input};
use crate::pieces::GROWTH;
use crate::source::{Context, Facts, Source};
use crate::{ReadError, ReadOptions, Testimony, columnar, libsvm, text};

/// How much of a file to be read whole may be unpacked in memory, before a temporary file takes over.
const UNPACKED_IN_MEMORY: usize = 64 << 20;

/// Any input of [`read`](crate::read), opened to be scanned many times.
///
/// The batches have exactly the cells and kinds that `read` gives, but a text column's dictionary is each batch's own.
/// Standard input, and text that is compressed or is not UTF-8, is first copied to a temporary file.
pub struct Batches {
    name: String,
    options: ReadOptions,
    facts: Facts,
    source: Box<dyn Source>,
    folders: Folders,
    outline: Table<'static>,
    gaps: Gaps,
    testimony: Testimony,
}

/// A table in memory if there was room for it.
pub enum Within {
    /// What [`read`](crate::read) gives.
    Whole(Table<'static>),
    /// What [`Batches::open`] gives.
    Batches(Box<Batches>),
}

pub(crate) fn whole(path: &Path, options: &ReadOptions) -> Result<Table<'static>, ReadError> {
    let mut context = Context::new(options, true);
    Batches::of(path, input::open(path, options, UNPACKED_IN_MEMORY)?, &mut context)?.into_table(&context)
}

pub(crate) fn within(path: &Path, options: &ReadOptions, room: u64) -> Result<Within, ReadError> {
    let inputs = input::open(path, options, (room / GROWTH as u64).min(UNPACKED_IN_MEMORY as u64) as usize)?;
    let is_text = !matches!(inputs[0].format, Format::Parquet | Format::Arrow);
    // Text that is sure to fit is decoded by the pass that would otherwise only measure it.
    let fits = is_text && inputs.iter().map(|input| input.bytes.len).sum::<u64>() <= room / GROWTH as u64;
    let options = ReadOptions { batch_bytes: options.batch_bytes.filter(|_| !fits), ..options.clone() };
    let mut context = Context::new(&options, fits);
    let batches = Batches::of(path, inputs, &mut context)?;
    if fits || batches.decoded_bytes() <= room {
        return batches.into_table(&context).map(Within::Whole);
    }
    drop(context);
    Ok(Within::Batches(batches.with_gaps()?.into()))
}

impl Batches {
    /// Finds the columns, their kinds and the number of rows. For text, that takes a pass over all of it.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let mut context = Context::new(options, false);
        let batches = Self::of(path, input::open(path, options, context.budget() / GROWTH)?, &mut context)?;
        drop(context);
        batches.with_gaps()
    }

    fn of(path: &Path, inputs: Vec<Input>, context: &mut Context) -> Result<Self, ReadError> {
        let name = input::name(path);
        let open = || {
            let keys = input::Keys::of(path, &inputs)?;
            context.folder_columns.clone_from(&keys.names);
            let (facts, source) = match inputs[0].format {
                Format::Text | Format::Sheet => text::open(inputs, context)?,
                Format::LibSvm => libsvm::open(inputs, context)?,
                Format::Parquet | Format::Arrow => columnar::open(inputs, context)?,
            };
            let folders = keys.columns(&facts, context)?;
            let own = facts.columns.iter().map(|(name, kind)| Column::new(kind.clone(), Vec::<f64>::new()).named(name));
            let outline = Table::new(own.chain((0..folders.len()).map(|at| folders.column(at, 0..0))).collect())?;
            let mut testimony = Testimony::default();
            context.testify(|given| {
                testimony = std::mem::take(given);
                testimony.names.extend(outline.columns().iter().filter_map(|column| column.name.clone()));
            });
            Ok(Self {
                testimony,
                name: name.clone(),
                options: context.options.clone(),
                facts,
                source,
                folders,
                outline,
                gaps: Gaps::default(),
            })
        };
        open().map_err(|error: ReadError| error.in_file(&name))
    }

    /// Finds the rows that are to be left out.
    fn with_gaps(self) -> Result<Self, ReadError> {
        let (needed, mut gaps) = (gaps::positions(&self.outline, &self.options.drop_missing), Gaps::default());
        self.scan_columns(0..u64::MAX, &needed, &mut |first, batch| {
            gaps.find(first, &batch, 0..needed.len());
            Ok::<_, ReadError>(())
        })?;
        Ok(Self { gaps, ..self })
    }

    fn into_table(self, context: &Context) -> Result<Table<'static>, ReadError> {
        let (rows, folders, needed) = (0..self.rows(), self.folders, &self.options.drop_missing);
        let table = self.source.whole(context).and_then(|mut columns| {
            columns.extend((0..folders.len()).map(|column| folders.column(column, rows.clone())));
            let (table, mut gaps) = (Table::new(columns)?, Gaps::default());
            if !needed.is_empty() {
                gaps.find(0, &table, gaps::positions(&table, needed));
            }
            Ok(gaps.close(0, table))
        });
        table.map_err(|error| error.in_file(&self.name))
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.gaps.kept_before(self.facts.starts.last().copied().unwrap_or_default())
    }

    /// The first row of each file that is not empty, and then the number of rows.
    pub fn starts(&self) -> Vec<u64> {
        self.facts.starts.iter().map(|&row| self.gaps.kept_before(row)).collect()
    }

    /// The columns, with their names and kinds and no rows. A text column's dictionary may be empty here.
    pub fn outline(&self) -> Table<'static> {
        self.outline.clone()
    }

    /// What to tell the other readers of a table that was opened under an [`Accord`](crate::Accord).
    pub fn testimony(&self) -> &Testimony {
        &self.testimony
    }

    /// About what [`read`](crate::read) would hold in memory.
    pub fn decoded_bytes(&self) -> u64 {
        self.facts.bytes
    }

    /// Calls `visit` with each batch of these rows, in order, and the number of its first row. No batch is empty.
    pub fn scan<E: From<ReadError>>(
        &self,
        rows: Range<u64>,
        visit: &mut dyn FnMut(u64, Table<'static>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan_columns(rows, &(0..self.outline.columns().len()).collect::<Vec<_>>(), visit)
    }

    /// Like [`scan`](Self::scan), with only the columns at these positions of the outline, in this order.
    /// With no columns there are no batches.
    pub fn scan_columns<E: From<ReadError>>(
        &self,
        rows: Range<u64>,
        columns: &[usize],
        visit: &mut dyn FnMut(u64, Table<'static>) -> Result<(), E>,
    ) -> Result<(), E> {
        // A source knows only its own errors, so the visitor's waits here while the scan is stopped.
        let mut refusal = None;
        let [start, end] = [rows.start, rows.end].map(|row| self.gaps.in_files(row.min(self.rows())));
        let scanned = self.tables(start..end, columns, &mut |first, table| {
            let table = self.gaps.close(first, table);
            if table.rows() == 0 {
                return Ok(());
            }
            visit(self.gaps.kept_before(first), table).map_err(|error| {
                refusal = Some(error);
                Interrupted.into()
            })
        });
        scanned.map_err(|error| refusal.unwrap_or_else(|| error.in_file(&self.name).into()))
    }

    /// Visits rows as the files number them, gaps included.
    fn tables(
        &self,
        rows: Range<u64>,
        columns: &[usize],
        visit: &mut dyn FnMut(u64, Table<'static>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let (own, all) = (self.facts.columns.len(), self.outline.columns().len());
        if let Some(&position) = columns.iter().find(|&&position| position >= all) {
            return Err(ReadError::Position { position, columns: all });
        }
        if rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        let mut decoded: Vec<_> = columns.iter().copied().filter(|&position| position < own).collect();
        decoded.sort_unstable();
        let mut first = rows.start;
        let mut emit = |batch: &[Column<'static>], count: u64| {
            let column = |position: &usize| match decoded.binary_search(position) {
                Ok(at) => batch[at].clone(),
                Err(_) => self.folders.column(position - own, first..first + count),
            };
            visit(first, Table::new(columns.iter().map(column).collect())?)?;
            first += count;
            Ok(())
        };
        if decoded.is_empty() {
            const STEP: u64 = 1 << 16;
            return rows.clone().step_by(STEP as usize).try_for_each(|from| emit(&[], STEP.min(rows.end - from)));
        }
        let context = Context::new(&self.options, false);
        self.source.scan(rows, &decoded, &context, &mut |batch| emit(&batch, batch[0].rows() as u64))
    }
}
