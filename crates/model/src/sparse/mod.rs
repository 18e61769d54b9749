//! Matrices that store only some of their cells, as compressed rows or compressed columns.

mod column;
mod lines;
mod on_demand;
mod transposed;

use std::ops::Range;
use std::sync::Arc;

use lodgepole_kernels::Team;

use self::column::SparseColumn;
pub use self::lines::Position;
use self::lines::{Compressed, Lines};
use self::on_demand::OnDemand;
use crate::{Column, Kind, Values};

/// Arrays that do not describe a sparse matrix.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SparseError {
    #[error("the sparse matrix has {0} rows or columns, but may have at most 4294967295: divide it")]
    Size(usize),
    #[error("the sparse matrix has {indices} indices for {cells} values: give an index for each value")]
    Lengths { indices: usize, cells: usize },
    #[error(
        "the sparse matrix's offsets are wrong at position {at}: they must start at 0, never fall, and end within \
         its {cells} values"
    )]
    Starts { at: usize, cells: usize },
    #[error("{line} {at} of the sparse matrix has an index that is negative or not below {limit}: correct its shape")]
    Index { line: &'static str, at: usize, limit: usize },
    #[error("row {row} of the sparse matrix has column {column} twice: add the two values up")]
    Repeated { row: usize, column: usize },
    #[error("the rows in column {0} of the sparse matrix do not ascend: sort them, and add up any that repeat")]
    Unsorted(usize),
}

/// A checked sparse matrix of numbers, which [`Table::from`](crate::Table) makes a table. Cloning copies no cells.
///
/// A cell that is not stored is 0, just like a stored 0. A stored NaN is missing.
#[derive(Clone)]
pub struct SparseMatrix {
    lines: Arc<dyn Lines>,
    by_rows: bool,
    shape: [usize; 2],
    fill: f64,
}

impl SparseMatrix {
    /// Compressed rows: row `r` has the `cells` at `starts[r]..starts[r + 1]`, in the columns that `indices` has
    /// there. A row's columns may be in any order, but none may repeat.
    pub fn from_rows<P: Position>(
        columns: usize,
        starts: impl AsRef<[P]> + Send + Sync + 'static,
        indices: impl AsRef<[P]> + Send + Sync + 'static,
        cells: Arc<dyn Values>,
    ) -> Result<Self, SparseError> {
        let lines = Compressed::new(starts, indices, cells);
        let shape = [lines.check_rows(columns)?, columns];
        Ok(Self { lines: Arc::new(lines), by_rows: true, shape, fill: 0.0 })
    }

    /// Compressed columns: column `c` has the `cells` at `starts[c]..starts[c + 1]`, in the rows that `indices` has
    /// there. A column's rows must ascend.
    pub fn from_columns<P: Position>(
        rows: usize,
        starts: impl AsRef<[P]> + Send + Sync + 'static,
        indices: impl AsRef<[P]> + Send + Sync + 'static,
        cells: Arc<dyn Values>,
    ) -> Result<Self, SparseError> {
        let lines = Compressed::new(starts, indices, cells);
        let shape = [rows, lines.check_columns(rows)?];
        Ok(Self { lines: Arc::new(lines), by_rows: false, shape, fill: 0.0 })
    }

    /// The same matrix with another value in the cells that are not stored. NaN makes them missing.
    pub fn with_fill(self, fill: f64) -> Self {
        Self { fill, ..self }
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// The same matrix as compressed columns. Compressed rows are copied for this, into 4 bytes an entry if the cells
    /// are small counts, 8 if `f32` holds them exactly, and otherwise 12.
    pub fn by_columns(&self, team: &Team) -> Self {
        let lines =
            if self.by_rows { transposed::transpose(&*self.lines, self.shape, team) } else { Arc::clone(&self.lines) };
        Self { lines, by_rows: false, ..*self }
    }

    /// Every column. Those of compressed rows make [`SparseMatrix::by_columns`] when one of them is first read.
    pub fn columns(&self) -> Vec<Column<'static>> {
        let ([rows, columns], shared) = (self.shape, on_demand::Shared::new(self.clone()));
        let column = |column| match self.by_rows {
            true => Column::new(Kind::Number, OnDemand { shared: Arc::clone(&shared), column }),
            false => Column::new(Kind::Number, SparseColumn::new(Arc::clone(&self.lines), column, rows, self.fill)),
        };
        (0..columns).map(column).collect()
    }

    pub(crate) fn is_by_rows(&self) -> bool {
        self.by_rows
    }

    pub(crate) fn fill(&self) -> f64 {
        self.fill
    }

    /// Visits the row, column and cell of each entry in these rows, which must be compressed.
    #[inline(always)]
    pub(crate) fn each_in_rows(&self, rows: Range<usize>, visit: impl FnMut(usize, usize, f64)) {
        debug_assert!(self.by_rows);
        self.lines.each(rows, visit);
    }

    /// Fills `out` with the cells from row `start` on of a column, which must be compressed.
    pub(crate) fn read(&self, column: usize, start: usize, out: &mut [f64]) {
        debug_assert!(!self.by_rows);
        SparseColumn::new(&*self.lines, column, self.shape[0], self.fill).read(start, out);
    }
}
