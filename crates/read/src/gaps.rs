//! Rows that are left out because a column that they need is missing.

use lodgepole_model::Table;

/// The positions of the named columns. As for a role, a name may differ from its column's in case.
pub fn positions(table: &Table, names: &[String]) -> Vec<usize> {
    let alike = |name: &String| {
        let lower = Some(name.to_lowercase());
        table.columns().iter().position(|column| column.name.as_ref().map(|own| own.to_lowercase()) == lower)
    };
    let mut found: Vec<_> = names.iter().filter_map(|name| table.position(name).ok().or_else(|| alike(name))).collect();
    found.sort_unstable();
    found.dedup();
    found
}

/// The rows that are left out, ascending, as the files number them.
#[derive(Default)]
pub struct Gaps(Vec<u64>);

impl Gaps {
    /// Adds the rows of a batch in which any of these columns is missing. The batch begins at the files' row `first`.
    pub fn find(&mut self, first: u64, batch: &Table, columns: impl IntoIterator<Item = usize>) {
        let columns: Vec<_> = columns.into_iter().map(|at| batch.columns()[at].to_vec()).collect();
        let rows = (0..batch.rows()).filter(|&row| columns.iter().any(|cells| cells[row].is_nan()));
        self.0.extend(rows.map(|row| first + row as u64));
    }

    /// How many rows are kept before the files' row `row`.
    pub fn kept_before(&self, row: u64) -> u64 {
        row - self.0.partition_point(|&gap| gap < row) as u64
    }

    /// The first of the files' rows that has `kept` kept rows before it.
    pub fn in_files(&self, kept: u64) -> u64 {
        let (mut low, mut high) = (kept, kept + self.0.len() as u64);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if self.kept_before(middle) < kept { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// The kept rows of a batch that begins at the files' row `first`.
    pub fn close(&self, first: u64, batch: Table<'static>) -> Table<'static> {
        let rows = batch.rows() as u64;
        if self.kept_before(first + rows) - self.kept_before(first) == rows {
            return batch;
        }
        batch.take((0..batch.rows()).filter(|&row| self.0.binary_search(&(first + row as u64)).is_err()).collect())
    }
}
