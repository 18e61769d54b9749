//! Packing files and tables, with columns chosen as users name them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use lodgepole_pack::{PackError, PackOptions, Share, Source, Visit, alone, is_packed};
use lodgepole_read::{Batches, ReadError, ReadOptions};

use crate::params::ColumnRef;
use crate::{Column, Interrupt, Kind, Params, Table, open, reading};

/// Why a path cannot be opened or packed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum OpenError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Pack(#[from] PackError),
    #[error("{flag} {column} matches no column; the columns begin {known:?}")]
    NoMatch { flag: &'static str, column: ColumnRef, known: Vec<String> },
    #[error(
        "cannot pack the table into a temporary file in {}: {source}; make room there, or set TMPDIR to a folder on \
         a larger disk",
        folder.display()
    )]
    Temporary { folder: PathBuf, source: io::Error },
}

fn no_match(flag: &'static str, column: ColumnRef, names: &[Option<&str>]) -> OpenError {
    let label = |(at, name): (usize, &Option<&str>)| name.map_or(at.to_string(), String::from);
    OpenError::NoMatch { flag, column, known: names.iter().enumerate().take(20).map(label).collect() }
}

/// The positions of the columns that a name or a pattern stands for, which must be some.
pub(crate) fn matching(flag: &'static str, pattern: &str, names: &[Option<&str>]) -> Result<Vec<usize>, OpenError> {
    let found = lodgepole_read::matching(pattern, names.iter().copied());
    if found.is_empty() { Err(no_match(flag, ColumnRef::Name(pattern.into()), names)) } else { Ok(found) }
}

/// Files that are read a batch at a time.
pub(crate) struct Files {
    pub batches: Batches,
    pub outline: Table<'static>,
}

impl From<Batches> for Files {
    fn from(batches: Batches) -> Self {
        Self { outline: batches.outline(), batches }
    }
}

/// The options, with batches of a size that suits the limit on memory.
pub(crate) fn in_batches(options: &ReadOptions, params: &Params) -> ReadOptions {
    let batch_bytes = options.batch_bytes.or(Some((params.memory() / 16).clamp(1 << 20, 1 << 26) as usize));
    ReadOptions { batch_bytes, ..options.clone() }
}

impl Source for Files {
    type Error = OpenError;

    fn outline(&self) -> &[Column<'_>] {
        self.outline.columns()
    }

    fn total_rows(&self) -> u64 {
        self.batches.rows()
    }

    fn cells_a_row(&self) -> f64 {
        // A decoded number takes four bytes or more, and a sparse one's place takes its share too.
        let most = self.batches.decoded_bytes() as f64 / 4.0 / self.total_rows().max(1) as f64;
        most.min(self.outline.columns().len() as f64)
    }

    fn scan(&self, columns: &[usize], visit: Visit<OpenError>) -> Result<(), OpenError> {
        self.batches.scan_columns(0..self.total_rows(), columns, &mut |first, batch| visit(first, batch.columns()))
    }
}

/// What the parameters say about packing, with no column kept.
pub(crate) fn options(params: &Params) -> PackOptions {
    let unset = PackOptions::default();
    let max_bin = params.max_bin.map_or(unset.max_bin, |max_bin| max_bin as usize);
    PackOptions { max_bin, memory: params.memory(), ..unset }
}

fn pack<S: Source<Error: Into<OpenError>>>(
    source: &S,
    keep: &[ColumnRef],
    params: &Params,
    interrupt: &Interrupt,
    out: &mut dyn Write,
) -> Result<(), OpenError> {
    let names: Vec<_> = source.outline().iter().map(|column| column.name.as_deref()).collect();
    if names.is_empty() {
        return Err(PackError::NoColumns.into());
    }
    let earlier = source.outline().iter().find_map(|column| column.values.packed_max_bin());
    let max_bin = params.max_bin.or(earlier.map(|max_bin| max_bin as u64));
    let mut plan = options(&Params { max_bin, ..params.clone() });
    let categories = params.categorical_features.iter().flatten().map(|column| ("--categorical-features", column));
    for (flag, column) in keep.iter().map(|column| ("--keep", column)).chain(categories) {
        match column {
            ColumnRef::Name(pattern) => plan.keep.extend(matching(flag, pattern, &names)?),
            ColumnRef::Position(at) if *at < names.len() => plan.keep.push(*at),
            ColumnRef::Position(_) => return Err(no_match(flag, column.clone(), &names)),
        }
    }
    alone(params.threads(), interrupt, |context| lodgepole_pack::pack(source, &plan, out, context)).map_err(Into::into)
}

/// Writes a table as a packed file, with the exact numbers of the columns that `keep` names or matches.
///
/// The parameters that count are `max_bin`, `categorical_features`, whose columns are kept too, `memory_limit` and
/// `n_jobs`.
pub fn pack_table(
    table: &Table,
    keep: &[ColumnRef],
    params: &Params,
    interrupt: &Interrupt,
    out: &mut dyn Write,
) -> Result<(), OpenError> {
    let mut columns = table.columns().to_vec();
    for (at, column) in columns.iter_mut().enumerate() {
        let is_named = |given: &ColumnRef| match given {
            ColumnRef::Name(name) => column.name.as_ref() == Some(name),
            ColumnRef::Position(position) => *position == at,
        };
        if matches!(column.kind, Kind::Number | Kind::Boolean)
            && params.categorical_features.iter().flatten().any(is_named)
        {
            column.kind = Kind::Code;
        }
    }
    pack(&Share::whole(&Table::new(columns).map_err(ReadError::from)?), keep, params, interrupt, out)
}

/// Like [`pack_table`], for anything that [`open`] takes. It holds only a batch of rows at a time.
pub fn pack_path(
    path: &Path,
    options: ReadOptions,
    keep: &[ColumnRef],
    params: &Params,
    out: &mut dyn Write,
) -> Result<(), OpenError> {
    let options = reading(options, params);
    if is_packed(path) {
        return pack_table(&open(path, &options)?, keep, params, &options.interrupt, out);
    }
    let files = Files::from(Batches::open(path, &in_batches(&options, params))?);
    pack(&files, keep, params, &options.interrupt, out)
}
