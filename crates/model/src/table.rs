//! A table as the user has it. Every source, from NumPy to Parquet, becomes a [`Table`] without being copied.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use crate::taken::Selection;
use lodgepole_kernels::Team;

use crate::{DenseMatrix, SparseMatrix};

/// A column's cells, read as `f64` with NaN for a missing one. [`Kind`] says what the numbers mean.
pub trait Values: Send + Sync {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// Fills `out` with the cells from row `start` on.
    fn read(&self, start: usize, out: &mut [f64]);

    /// Fills `out` with the cells of the given rows, which ascend.
    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        rows.iter().zip(out.chunks_mut(1)).for_each(|(&row, cell)| self.read(row, cell));
    }

    /// The exact cell, from a source of integers. It is asked for only where `f64` is too coarse to tell two
    /// category codes or class labels apart, which is from 2^53 up.
    fn integer(&self, _row: usize) -> Option<i128> {
        None
    }

    /// The stored cells, from a sparse source. Work on such a column follows their number and not that of its rows.
    fn entries(&self) -> Option<Entries> {
        None
    }

    /// The bins, from a source of numbers or instants that has been binned already.
    fn stored_bins(&self) -> Option<&dyn StoredBins> {
        None
    }

    /// The `max_bin` of the packed file that the cells are from. Some of a file's rows have it too.
    fn packed_max_bin(&self) -> Option<usize> {
        self.stored_bins().map(StoredBins::max_bin)
    }

    /// Says that the cells are about to be read. A source that needs a copy for that makes it with these threads, and
    /// frees it when the last hold is dropped.
    fn hold(&self, _team: &Team) -> Option<Hold> {
        None
    }
}

/// See [`Values::hold`].
pub type Hold = Box<dyn Send>;

/// The cells that a sparse column stores.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// The value of every other cell.
    pub fill: f64,
    /// The rows, ascending.
    pub rows: Vec<u32>,
    /// The cell in each of them, which may equal `fill`.
    pub cells: Vec<f64>,
}

/// A column that is stored as bins. Bin 0 is for missing cells.
pub trait StoredBins {
    /// The limit under which the bins were chosen.
    fn max_bin(&self) -> usize;

    /// The edges between the bins, unless the column is the same in every row.
    fn edges(&self) -> Option<Arc<[f64]>>;

    /// Whether [`Values::read`] gives the source's own cells, and not merely numbers that fall in the same bins.
    fn is_exact(&self) -> bool;

    /// Fills `out` with the bins from row `start` on.
    fn read_bins(&self, start: usize, out: &mut [u32]);
}

impl<T: Copy + Into<f64> + Send + Sync> Values for Vec<T> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        out.iter_mut().zip(&self[start..]).for_each(|(cell, &value)| *cell = value.into());
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        out.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = self[row].into());
    }
}

/// What a column's [`Values`] mean.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Quantities.
    Number,
    /// 0 for false and 1 for true.
    Boolean,
    /// Numbers that name categories, as in a pandas categorical of integers.
    Code,
    /// Positions in this dictionary, which may be in any order and have unused or repeated entries.
    Text(Arc<[String]>),
    /// Seconds since 1970 began in UTC. A date is its midnight, and a time with no zone is read as UTC.
    Instant {
        /// An IANA name or an offset such as `+01:00`.
        zone: Option<String>,
    },
}

/// One column of a [`Table`], or a target, weights and the like.
#[derive(Clone)]
pub struct Column<'a> {
    /// The name, if the source has one.
    pub name: Option<String>,
    /// What the values mean.
    pub kind: Kind,
    /// The cells.
    pub values: Arc<dyn Values + 'a>,
}

impl<'a> Column<'a> {
    /// A column with no name.
    pub fn new(kind: Kind, values: impl Values + 'a) -> Self {
        Self { name: None, kind, values: Arc::new(values) }
    }

    /// A column of numbers, in which NaN is missing.
    pub fn numbers(values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(Kind::Number, values.into_iter().collect::<Vec<_>>())
    }

    /// A column of categories, in which `None` is missing.
    pub fn text<'t>(cells: impl IntoIterator<Item = Option<&'t str>>) -> Self {
        let (mut levels, mut positions) = (Vec::new(), HashMap::new());
        let mut position = |text: &'t str| {
            *positions.entry(text).or_insert_with(|| {
                levels.push(text.to_owned());
                (levels.len() - 1) as f64
            })
        };
        let values: Vec<f64> = cells.into_iter().map(|cell| cell.map_or(f64::NAN, &mut position)).collect();
        Self::new(Kind::Text(levels.into()), values)
    }

    /// The same column under a name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// What a message calls the column: its name in quotes, or else its position.
    pub(crate) fn label(&self, position: usize) -> String {
        self.name.as_ref().map_or(position.to_string(), |name| format!("{name:?}"))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.values.rows()
    }

    /// A copy of every cell.
    pub fn to_vec(&self) -> Vec<f64> {
        let mut cells = vec![0.0; self.rows()];
        self.values.read(0, &mut cells);
        cells
    }

    /// The given rows, in the given order, with no copy of the cells.
    pub fn take(&self, rows: Arc<[usize]>) -> Self {
        Self { values: Selection::new(rows).of(&self.values), ..self.clone() }
    }
}

/// Columns that cannot form a table, or a column that a table lacks.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum TableError {
    #[error("column {column} has {rows} rows but the first has {expected}: give every column the same length")]
    Length { column: String, rows: usize, expected: usize },
    #[error("{cells} cells cannot be rows of {columns} columns: give every row all its cells")]
    Ragged { cells: usize, columns: usize },
    #[error("two columns are named {0:?}: rename or drop one of them")]
    Duplicate(String),
    #[error("there is no column named {name:?}; the table has {known}")]
    Absent { name: String, known: String },
}

impl TableError {
    /// The error for a name that is not among these.
    pub(crate) fn absent<'n>(name: &str, names: impl Iterator<Item = &'n str>) -> Self {
        const SHOWN: usize = 20;
        let names: Vec<_> = names.collect();
        let known = match names.len() {
            0 => "no column names".to_owned(),
            1..=SHOWN => format!("{names:?}"),
            count => format!("{:?} and {} more", &names[..SHOWN], count - SHOWN),
        };
        Self::Absent { name: name.to_owned(), known }
    }
}

/// Columns of equal length, with no name used twice.
#[derive(Clone)]
pub struct Table<'a> {
    store: Store<'a>,
    rows: usize,
}

#[derive(Clone)]
enum Store<'a> {
    Columns(Vec<Column<'a>>),
    Dense(DenseMatrix, Lazy),
    Sparse(SparseMatrix, Lazy),
}

/// A matrix's columns are made when someone first asks for them, which prediction seldom does.
type Lazy = Arc<OnceLock<Vec<Column<'static>>>>;

impl From<DenseMatrix> for Table<'_> {
    fn from(matrix: DenseMatrix) -> Self {
        Self { rows: matrix.shape()[0], store: Store::Dense(matrix, Arc::default()) }
    }
}

impl From<SparseMatrix> for Table<'_> {
    fn from(matrix: SparseMatrix) -> Self {
        Self { rows: matrix.shape()[0], store: Store::Sparse(matrix, Arc::default()) }
    }
}

impl<'a> Table<'a> {
    /// A table of these columns.
    pub fn new(columns: Vec<Column<'a>>) -> Result<Self, TableError> {
        let expected = columns.first().map_or(0, Column::rows);
        let mut names = HashSet::new();
        for (position, column) in columns.iter().enumerate() {
            if column.rows() != expected {
                return Err(TableError::Length { column: column.label(position), rows: column.rows(), expected });
            }
            if let Some(name) = &column.name
                && !names.insert(name)
            {
                return Err(TableError::Duplicate(name.clone()));
            }
        }
        Ok(Self { store: Store::Columns(columns), rows: expected })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        match &self.store {
            Store::Columns(columns) => columns.len(),
            Store::Dense(matrix, _) => matrix.shape()[1],
            Store::Sparse(matrix, _) => matrix.shape()[1],
        }
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column<'a>] {
        match &self.store {
            Store::Columns(columns) => columns,
            Store::Dense(matrix, columns) => columns.get_or_init(|| matrix.columns()),
            Store::Sparse(matrix, columns) => columns.get_or_init(|| matrix.columns()),
        }
    }

    /// The sparse matrix that this table was made from, if any.
    pub fn sparse(&self) -> Option<&SparseMatrix> {
        if let Store::Sparse(matrix, _) = &self.store { Some(matrix) } else { None }
    }

    pub(crate) fn dense(&self) -> Option<&DenseMatrix> {
        if let Store::Dense(matrix, _) = &self.store { Some(matrix) } else { None }
    }

    /// The position of the column with this name.
    pub fn position(&self, name: &str) -> Result<usize, TableError> {
        let columns = if let Store::Columns(columns) = &self.store { &columns[..] } else { &[] };
        let names = columns.iter().map(|column| column.name.as_deref());
        names.clone().position(|own| own == Some(name)).ok_or_else(|| TableError::absent(name, names.flatten()))
    }

    /// Takes a column, such as the target, out of the table.
    pub fn remove(&mut self, name: &str) -> Result<Column<'a>, TableError> {
        let (position, mut columns) = (self.position(name)?, self.columns().to_vec());
        let column = columns.remove(position);
        self.store = Store::Columns(columns);
        Ok(column)
    }

    /// The given rows, in the given order, with no copy of the cells.
    pub fn take(&self, rows: Arc<[usize]>) -> Self {
        let (count, selection) = (rows.len(), Selection::new(rows));
        let take = |column: &Column<'a>| Column { values: selection.of(&column.values), ..column.clone() };
        Self { store: Store::Columns(self.columns().iter().map(take).collect()), rows: count }
    }
}
