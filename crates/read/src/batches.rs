//! A table that is read a batch of rows at a time.

use std::ops::Range;
use std::path::Path;

use lodgepole_model::Table;

use crate::{ReadError, ReadOptions};

/// Any input of [`read`](crate::read), opened to be scanned many times.
pub struct Batches {
    table: Table<'static>,
    batch_bytes: usize,
}

impl Batches {
    /// Finds the columns, their kinds and the number of rows.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        Ok(Self { table: crate::read(path, options)?, batch_bytes: options.batch_bytes.unwrap_or(32 << 20) })
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.table.rows() as u64
    }

    /// The columns, with their names and kinds and no rows. A text column's dictionary may be empty here.
    pub fn outline(&self) -> Table<'static> {
        self.table.take([].into())
    }

    /// About what [`read`](crate::read) would hold in memory.
    pub fn decoded_bytes(&self) -> u64 {
        self.rows() * self.table.columns().len() as u64 * 8
    }

    /// Calls `visit` with each batch of these rows, in order, and the number of its first row.
    pub fn scan<E: From<ReadError>>(
        &self,
        rows: Range<u64>,
        visit: &mut dyn FnMut(u64, Table<'static>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.scan_columns(rows, &(0..self.table.columns().len()).collect::<Vec<_>>(), visit)
    }

    /// Like [`scan`](Self::scan), with only the columns at these positions of the outline, in this order.
    pub fn scan_columns<E: From<ReadError>>(
        &self,
        rows: Range<u64>,
        columns: &[usize],
        visit: &mut dyn FnMut(u64, Table<'static>) -> Result<(), E>,
    ) -> Result<(), E> {
        let columns = columns.iter().map(|&at| self.table.columns()[at].clone()).collect();
        let table = Table::new(columns).map_err(ReadError::from)?;
        let (end, step) = (rows.end.min(self.rows()) as usize, self.batch_bytes / (8 * table.columns().len() + 8) + 1);
        let mut starts = (rows.start as usize..end).step_by(step);
        starts.try_for_each(|start| visit(start as u64, table.take((start..end.min(start + step)).collect())))
    }
}
