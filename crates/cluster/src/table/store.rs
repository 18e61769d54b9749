//! What one worker has of a table.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_model::Column;
use lodgepole_read::Testimony;
use lodgepole_train::Examples;
use serde::{Deserialize, Serialize};

use super::files::Opened;
use super::{Files, Heading, agree, flatten, window};
use crate::ClusterError;
use crate::error::Result;

/// A table that the workers have, so that the coordinator need not.
#[derive(Clone, Serialize, Deserialize)]
pub enum Source {
    /// The partitions that were given to [`Worker::hold`](crate::Worker::hold) under this name.
    Held {
        /// The table's name.
        name: String,
        /// How many it has, so that none can go missing unnoticed.
        partitions: u64,
    },
    /// Files in the workers' data directories.
    Files(Box<Files>),
}

/// Orders a table's parts, and says which are copies of each other: a partition's tag, or a file's name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum PartKey {
    Partition(u64),
    File(std::path::PathBuf),
}

/// What a worker tells the coordinator of its parts.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Holding {
    /// Empty if it has none.
    pub headings: Vec<Heading>,
    pub offset_column: Option<String>,
    /// Each with its number of rows and, for a file, its size.
    pub parts: Vec<(PartKey, u64, u64)>,
    /// What its files show of how they are to be read.
    pub testimony: Testimony,
    /// Whether its files must be the whole table. A packed file's bins, and the numbers that side files give to
    /// queries, mean nothing beside those of other files.
    pub is_indivisible: bool,
}

/// Rows in this process's memory.
pub(crate) struct Partition {
    pub headings: Vec<Heading>,
    pub offset_column: Option<String>,
    pub columns: Vec<Column<'static>>,
}

impl Partition {
    pub fn new(examples: &Examples<'static>) -> Result<Self> {
        let (headings, columns) = flatten(examples)?;
        if columns.iter().any(|column| column.values.stored_bins().is_some()) {
            let problem = "a packed table cannot be a partition, as its bins are its own: put it in a data directory";
            return Err(ClusterError::Input(problem.into()));
        }
        Ok(Self { headings, offset_column: examples.offset_column.clone(), columns })
    }
}

/// A worker's parts of one table: its files, and then the rest.
#[derive(Default)]
pub(crate) struct Store {
    pub files: Option<Arc<Opened>>,
    /// Each with its key and, for the copy of a file, that file's size.
    pub partitions: Vec<(PartKey, u64, Arc<Partition>)>,
}

impl Store {
    pub fn holding(&self) -> Result<Holding> {
        let mut holding = self.files.as_ref().map(|opened| opened.holding.clone()).unwrap_or_default();
        for (key, size, partition) in &self.partitions {
            agree(&mut holding.headings, &partition.headings)?;
            holding.offset_column.clone_from(&partition.offset_column);
            holding.parts.push((key.clone(), partition.columns.first().map_or(0, Column::rows) as u64, *size));
        }
        Ok(holding)
    }

    /// Some rows of one part, as runs of each of these columns.
    pub fn read(&self, part: usize, rows: Range<u64>, columns: &[usize]) -> Result<Vec<Vec<Column<'static>>>> {
        let files = self.files.as_ref().map_or(0, |opened| opened.holding.parts.len());
        if let Some(opened) = self.files.as_ref().filter(|_| part < files) {
            return opened.read(part, rows, columns);
        }
        let (partition, rows) = (&self.partitions[part - files].2, rows.start as usize..rows.end as usize);
        Ok(columns.iter().map(|&at| vec![window(&partition.columns[at], rows.clone())]).collect())
    }
}
