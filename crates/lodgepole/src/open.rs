//! Opening any path as a table: a packed file through its map, and any other in memory or, to train on one that is
//! too large for that, packed on the way.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use lodgepole_pack::{PackError, PackOptions, Packed, alone, is_packed};
use lodgepole_read::{ReadError, ReadOptions, Within, files_of, read, read_within};

use crate::packing::{self, Files, OpenError};
use crate::params::ColumnRef;
use crate::{Column, Examples, Params, Roles, Table};

/// A decoded table may take one part in this many of the limit. Reading it takes as much again for a while, and the
/// learner counts on most of the limit for itself.
const SHARE_OF_MEMORY: u64 = 8;

/// The options with what parameters say about reading: the threads, and that named categories are text.
pub fn reading(options: ReadOptions, params: &Params) -> ReadOptions {
    let mut options = ReadOptions { threads: Some(params.threads()), ..options };
    for column in params.categorical_features.iter().flatten() {
        if let ColumnRef::Name(name) = column {
            options.text_columns.push(name.clone());
        }
    }
    options
}

/// A packed file's table, without the columns to skip.
pub fn unpack(packed: &Packed, options: &ReadOptions) -> Result<Table<'static>, OpenError> {
    let (names, mut is_kept): (Vec<_>, _) = (packed.names().collect(), vec![true; packed.names().len()]);
    for pattern in &options.skip {
        packing::matching("--exclude", pattern, &names)?.into_iter().for_each(|at| is_kept[at] = false);
    }
    let columns: Vec<_> = (0..names.len()).filter(|&at| is_kept[at]).collect();
    let (rows, threads) = (0..packed.rows(), options.threads.unwrap_or_else(|| Params::default().threads()));
    Ok(alone(threads, &options.interrupt, |context| packed.table(&[rows], &columns, context))?)
}

/// Opens a packed file, or else [reads](read) the path.
pub fn open(path: &Path, options: &ReadOptions) -> Result<Table<'static>, OpenError> {
    if is_packed(path) { unpack(&Packed::open(path)?, options) } else { Ok(read(path, options)?) }
}

/// Whether `path` is one of the files that `source` stands for, by whatever name.
pub fn is_input(path: &Path, source: &Path) -> bool {
    let is_same = |file: &PathBuf| file.is_file() && same_file::is_same_file(file, path).unwrap_or(false);
    path.is_file() && files_of(source).unwrap_or_default().iter().any(is_same)
}

/// Opens a path for a job with these roles and parameters, and the model to continue from that the options have.
///
/// A table that would take too much of `memory_limit` is packed into a temporary file, which has no name and so
/// outlives neither the table nor the process. The model is the same either way.
pub fn open_for_training(
    path: &Path,
    options: ReadOptions,
    roles: &Roles,
    params: &Params,
) -> Result<Table<'static>, OpenError> {
    let options = reading(options, params);
    if is_packed(path) {
        return open(path, &options);
    }
    let files = match read_within(path, &packing::in_batches(&options, params), params.memory() / SHARE_OF_MEMORY)? {
        Within::Whole(table) => return Ok(table),
        Within::Batches(batches) => Files::from(*batches),
    };
    let keep = match options.model {
        // The trees to continue from may split anywhere.
        Some(_) => (0..files.outline.columns().len()).collect(),
        None => needed_exactly(&files.outline, roles, params).map_err(ReadError::from)?,
    };
    let plan = PackOptions { keep, ..packing::options(params) };
    let packed = in_temporary_file(|file| {
        alone(params.threads(), &options.interrupt, |context| lodgepole_pack::pack(&files, &plan, file, context))
    })?;
    unpack(&packed, &ReadOptions { skip: Vec::new(), ..options })
}

/// Maps what is written to a file with no name, in the system's folder for temporary files.
pub fn in_temporary_file(write: impl FnOnce(&mut File) -> Result<(), OpenError>) -> Result<Packed, OpenError> {
    let written = || {
        let mut file = tempfile::tempfile().map_err(PackError::unwritable)?;
        write(&mut file)?;
        Ok(Packed::map(&file)?)
    };
    written().map_err(|error| match error {
        OpenError::Pack(PackError::Io { source, .. }) => OpenError::Temporary { folder: std::env::temp_dir(), source },
        other => other,
    })
}

/// The positions of the columns that have roles or are to be categories.
fn needed_exactly(outline: &Table, roles: &Roles, params: &Params) -> Result<Vec<usize>, crate::model::TableError> {
    let Examples { features, time, .. } = Examples::from_table(outline.clone(), roles)?;
    let features = features.columns();
    let categories = params.categorical_features.iter().flatten().filter_map(|column| match column {
        ColumnRef::Position(at) => features.get(*at),
        // A flag gives a position as text.
        ColumnRef::Name(name) => {
            let named = features.iter().find(|column| column.name.as_ref() == Some(name));
            named.or_else(|| features.get(name.parse::<usize>().ok()?))
        }
    });
    let mut may_lose: HashSet<_> = features.iter().map(|column| &column.name).collect();
    for column in categories.chain(&time) {
        may_lose.remove(&column.name);
    }
    let is_needed = |(_, column): &(usize, &Column)| !may_lose.contains(&column.name);
    Ok(outline.columns().iter().enumerate().filter(is_needed).map(|(at, _)| at).collect())
}
