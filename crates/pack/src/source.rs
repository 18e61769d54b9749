//! What can be packed: any table that can be scanned more than once.

use lodgepole_model::{Column, Table};

use crate::PackError;

/// Takes a batch: the number of its first row in the whole table, and its columns.
pub type Visit<'v, E> = &'v mut dyn FnMut(u64, &[Column]) -> Result<(), E>;

/// A participant's rows of a table.
pub trait Source {
    /// Why a scan, or the packing of it, can fail.
    type Error: From<PackError>;

    /// The columns' names and kinds. Their cells and dictionaries are not looked at.
    fn outline(&self) -> &[Column<'_>];

    /// The number of rows that all participants hold between them.
    fn total_rows(&self) -> u64;

    /// About the number of cells in a row, of which a sparse column has only those that it stores.
    fn cells_a_row(&self) -> f64;

    /// Visits the columns at these positions, in batches whose rows ascend.
    fn scan(&self, columns: &[usize], visit: Visit<Self::Error>) -> Result<(), Self::Error>;
}

/// Rows that are in memory.
pub struct Share<'t, 'a> {
    /// Tables with the same columns, each with the number of its first row, ascending. There is at least one.
    pub parts: Vec<(u64, &'t Table<'a>)>,
    /// The number of rows that all participants hold between them.
    pub total_rows: u64,
}

impl<'t, 'a> Share<'t, 'a> {
    /// All of a table.
    pub fn whole(table: &'t Table<'a>) -> Self {
        Self { parts: vec![(0, table)], total_rows: table.rows() as u64 }
    }
}

impl Source for Share<'_, '_> {
    type Error = PackError;

    fn outline(&self) -> &[Column<'_>] {
        self.parts.first().map_or(&[], |(_, table)| table.columns())
    }

    fn total_rows(&self) -> u64 {
        self.total_rows
    }

    fn cells_a_row(&self) -> f64 {
        let stored = |column: &Column| column.values.entries().map_or(column.rows(), |entries| entries.rows.len());
        let cells: usize = self.parts.iter().flat_map(|(_, table)| table.columns()).map(stored).sum();
        cells as f64 / self.parts.iter().map(|(_, table)| table.rows()).sum::<usize>().max(1) as f64
    }

    fn scan(&self, columns: &[usize], visit: Visit<PackError>) -> Result<(), PackError> {
        self.parts.iter().try_for_each(|(first, table)| {
            let chosen: Option<Vec<_>> = columns.iter().map(|&at| table.columns().get(at).cloned()).collect();
            visit(*first, &chosen.ok_or(PackError::Changed)?)
        })
    }
}
