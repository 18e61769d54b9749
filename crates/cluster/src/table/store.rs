//! What one worker has of a table.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_model::Column;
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
}

/// Rows in this process's memory.
pub(crate) struct Partition {
    headings: Vec<Heading>,
    offset_column: Option<String>,
    columns: Vec<Column<'static>>,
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

pub(crate) enum Store {
    Held(Vec<(u64, Arc<Partition>)>),
    Files(Opened),
}

impl Store {
    pub fn holding(&self) -> Result<Holding> {
        let partitions = match self {
            Self::Held(partitions) => partitions,
            Self::Files(opened) => return Ok(opened.holding.clone()),
        };
        let mut holding = Holding::default();
        for (order, partition) in partitions {
            agree(&mut holding.headings, &partition.headings)?;
            holding.offset_column.clone_from(&partition.offset_column);
            let rows = partition.columns.first().map_or(0, Column::rows);
            holding.parts.push((PartKey::Partition(*order), rows as u64, 0));
        }
        Ok(holding)
    }

    /// Some rows of one part, as runs of each of these columns.
    pub fn read(&self, part: usize, rows: Range<u64>, columns: &[usize]) -> Result<Vec<Vec<Column<'static>>>> {
        match self {
            Self::Held(partitions) => {
                let rows = rows.start as usize..rows.end as usize;
                Ok(columns.iter().map(|&at| vec![window(&partitions[part].1.columns[at], rows.clone())]).collect())
            }
            Self::Files(opened) => opened.read(part, rows, columns),
        }
    }
}
