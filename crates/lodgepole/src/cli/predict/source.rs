//! The rows to predict, which are never all in memory.

use std::path::Path;

use crate::cli::Result;
use crate::{Batches, ReadError, ReadOptions, Table, open};

pub enum Source {
    Files(Box<Batches>),
    /// A packed file is mapped, and decoded as it is read.
    Packed(Table<'static>),
}

impl Source {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Ok(match lodgepole_pack::is_packed(path) {
            true => Self::Packed(open(path, options)?),
            false => Self::Files(Batches::open(path, options)?.into()),
        })
    }

    /// The columns, with or without their rows.
    pub fn header(&self) -> Table<'static> {
        match self {
            Self::Files(batches) => batches.outline(),
            Self::Packed(table) => table.clone(),
        }
    }

    /// Visits each batch of the columns at these positions, with the number of its first row.
    pub fn scan<E: From<ReadError>>(
        &self,
        columns: &[usize],
        visit: &mut dyn FnMut(u64, Table<'static>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        match self {
            Self::Files(batches) => batches.scan_columns(0..batches.rows(), columns, visit),
            Self::Packed(table) => {
                let columns = columns.iter().map(|&at| table.columns()[at].clone()).collect();
                visit(0, Table::new(columns).map_err(ReadError::from)?)
            }
        }
    }
}
