//! Tables in a worker's data directory, which is all that a job can make it read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use lodgepole_kernels::Interrupt;
use lodgepole_model::{Column, Model, Table};
use lodgepole_pack::{Packed, alone, is_packed};
use lodgepole_read::{Accord, Batches, ReadError, ReadOptions, files_of, matching, side_files};
use lodgepole_train::{Examples, Roles};
use serde::{Deserialize, Serialize};

use super::{Holding, PartKey, flatten};
use crate::ClusterError;
use crate::error::Result;

/// A table's files, and how to read them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Files {
    /// A packed file, or a file, folder or pattern of any other kind, within each worker's data directory.
    pub path: PathBuf,
    /// The columns that are not features.
    #[serde(with = "SentRoles")]
    pub roles: Roles,
    /// How to read them. The worker has its own threads and interrupt.
    #[serde(with = "SentOptions")]
    pub options: ReadOptions,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Roles")]
struct SentRoles {
    targets: Vec<String>,
    weight: Option<String>,
    offset: Option<String>,
    query: Option<String>,
    fold: Option<String>,
    group: Option<String>,
    time: Option<String>,
}

/// Every field is listed, so that a new one is a decision about what a coordinator may ask for.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ReadOptions")]
struct SentOptions {
    delimiter: Option<u8>,
    header: Option<bool>,
    decimal: Option<char>,
    missing: Vec<String>,
    encoding: Option<String>,
    day_first: Option<bool>,
    sheet: Option<String>,
    first_index: Option<u32>,
    text_columns: Vec<String>,
    skip: Vec<String>,
    model: Option<Arc<Model>>,
    required: Vec<String>,
    drop_missing: Vec<String>,
    accord: Option<Arc<Accord>>,
    #[serde(skip)]
    interrupt: Interrupt,
    #[serde(skip)]
    threads: Option<usize>,
    #[serde(skip)]
    batch_bytes: Option<usize>,
}

enum Reader {
    Batches(Box<Batches>),
    Packed(Packed),
}

/// The files that one worker has. Each is a part of the table.
pub(crate) struct Opened {
    pub holding: Holding,
    reader: Reader,
    /// Each file's first row among the reader's, and each heading's position among its columns.
    starts: Vec<u64>,
    positions: Vec<usize>,
    interrupt: Interrupt,
}

fn unreadable(error: impl ToString) -> ClusterError {
    ClusterError::Input(error.to_string())
}

impl Files {
    /// The files of rows that the path stands for. Neither they nor their side files lead out of the directory.
    fn list(&self, directory: &Path) -> Result<Vec<PathBuf>> {
        let outside = || {
            let problem = "leads outside the worker's data directory: give a path within it, with no `..`";
            ClusterError::Input(format!("{} {problem}", self.path.display()))
        };
        let path = directory.join(&self.path);
        if !path.starts_with(directory) || path.components().any(|step| step == Component::ParentDir) {
            return Err(outside());
        }
        let mut files = match files_of(&path) {
            Err(ReadError::NoFiles) => Vec::new(),
            files => files?,
        };
        files.retain(|file| file.exists());
        let read = files.iter().flat_map(|file| [file.clone()].into_iter().chain(side_files(file)));
        if read.filter_map(|file| file.canonicalize().ok()).any(|real| !real.starts_with(directory) || !real.is_file())
        {
            return Err(outside());
        }
        let beside: HashSet<_> = files.iter().flat_map(|file| side_files(file)).collect();
        files.retain(|file| !beside.contains(file));
        Ok(files)
    }

    /// Opens those of the files that this worker has, if it has any.
    pub(crate) fn open(
        &self,
        directory: Option<&Path>,
        threads: usize,
        interrupt: Interrupt,
    ) -> Result<Option<Opened>> {
        let Some(directory) = directory else { return Ok(None) };
        let (mut files, options) =
            (Vec::new(), ReadOptions { threads: Some(threads), interrupt, ..self.options.clone() });
        for file in self.list(directory)? {
            let size = file.metadata()?.len();
            files.extend((size > 0).then_some((file, size)));
        }
        let (reader, outline, starts) = match &files[..] {
            [] => return Ok(None),
            [(file, _)] if is_packed(file) => {
                if !options.missing.is_empty() {
                    return Err(unreadable("--missing cannot change a packed file: give it to `lodgepole pack`"));
                }
                let packed = Packed::open(file).map_err(unreadable)?;
                let all = Vec::from_iter(0..packed.names().len());
                let outline = alone(1, &options.interrupt, |context| packed.table(&[], &all, context));
                let starts = vec![0, packed.rows()];
                (Reader::Packed(packed), outline.map_err(unreadable)?, starts)
            }
            _ => {
                let batches = Batches::open(&directory.join(&self.path), &options)?;
                let (outline, starts) = (batches.outline(), batches.starts());
                (Reader::Batches(batches.into()), outline, starts)
            }
        };
        if starts.len() != files.len() + 1 {
            return Err(unreadable(format!("a file of {} holds no table: remove it", self.path.display())));
        }
        let skip = if matches!(reader, Reader::Packed(_)) { &options.skip[..] } else { &[] };
        let (mut holding, positions) = self.divide(&outline, skip)?;
        if let Reader::Batches(batches) = &reader {
            holding.testimony = batches.testimony().clone();
        }
        let has_side_file = files.iter().flat_map(|(file, _)| side_files(file)).any(|side| side.is_file());
        holding.is_indivisible = has_side_file || matches!(reader, Reader::Packed(_));
        // An outline has no cells, but its kinds are those of the whole.
        for heading in &mut holding.headings {
            heading.is_blank = heading.name.as_ref().is_some_and(|name| holding.testimony.is_untyped(name));
        }
        let key = |file: &Path| PartKey::File(file.strip_prefix(directory).unwrap_or(file).into());
        let parts = files.iter().zip(starts.windows(2));
        holding.parts = parts.map(|((file, size), rows)| (key(file), rows[1] - rows[0], *size)).collect();
        Ok(Some(Opened { holding, reader, starts, positions, interrupt: options.interrupt }))
    }

    /// Gives each column that is not skipped its use, and finds where it is among them all.
    fn divide(&self, outline: &Table<'static>, skip: &[String]) -> Result<(Holding, Vec<usize>)> {
        let mut kept: Vec<_> = outline.columns().iter().cloned().map(Some).collect();
        for pattern in skip {
            let found = matching(pattern, outline.columns().iter().map(|column| column.name.as_deref()));
            if found.is_empty() {
                return Err(unreadable(format!("--exclude {pattern} matches no column of {}", self.path.display())));
            }
            found.into_iter().for_each(|at| kept[at] = None);
        }
        let examples = Examples::from_table(Table::new(kept.into_iter().flatten().collect())?, &self.roles)?;
        let (headings, columns) = flatten(&examples)?;
        let address = |column: &Column| Arc::as_ptr(&column.values).addr();
        let known: HashMap<_, _> = outline.columns().iter().map(address).zip(0..).collect();
        let positions = columns.iter().map(|column| known[&address(column)]).collect();
        Ok((Holding { headings, offset_column: examples.offset_column, ..Holding::default() }, positions))
    }
}

impl Opened {
    /// Reads no other rows or columns than these.
    pub fn read(&self, part: usize, rows: Range<u64>, columns: &[usize]) -> Result<Vec<Vec<Column<'static>>>> {
        let rows = self.starts[part] + rows.start..self.starts[part] + rows.end;
        // A column with two uses is read once.
        let distinct = Vec::from_iter(columns.iter().map(|&at| self.positions[at]).collect::<BTreeSet<_>>());
        let mut runs = vec![Vec::new(); columns.len()];
        let mut keep = |_, table: Table<'static>| {
            for (runs, &at) in runs.iter_mut().zip(columns) {
                runs.push(table.columns()[distinct.partition_point(|&other| other < self.positions[at])].clone());
            }
            Ok::<_, ClusterError>(())
        };
        match &self.reader {
            Reader::Batches(batches) => batches.scan_columns(rows, &distinct, &mut keep)?,
            Reader::Packed(packed) => {
                keep(
                    0,
                    alone(1, &self.interrupt, |context| packed.table(&[rows], &distinct, context))
                        .map_err(unreadable)?,
                )?;
            }
        }
        Ok(runs)
    }
}
