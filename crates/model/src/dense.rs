//! Numbers stored row after row.

use std::sync::Arc;

use crate::{Column, Kind, TableError, Values};

type Shared<T> = Arc<dyn AsRef<[T]> + Send + Sync>;

#[derive(Clone)]
enum Cells {
    Single(Shared<f32>),
    Double(Shared<f64>),
}

/// A matrix in row order, which [`Table::from`](crate::Table) makes a table. Cloning copies no cells.
///
/// It predicts faster than the same cells as separate columns, and does no work for those that the model never tests.
#[derive(Clone)]
pub struct DenseMatrix {
    cells: Cells,
    shape: [usize; 2],
}

impl DenseMatrix {
    /// Rows of `columns` cells each, in which NaN is missing.
    pub fn from_f32(columns: usize, cells: impl AsRef<[f32]> + Send + Sync + 'static) -> Result<Self, TableError> {
        Ok(Self { shape: shape(cells.as_ref().len(), columns)?, cells: Cells::Single(Arc::new(cells)) })
    }

    /// Rows of `columns` cells each, in which NaN is missing.
    pub fn from_f64(columns: usize, cells: impl AsRef<[f64]> + Send + Sync + 'static) -> Result<Self, TableError> {
        Ok(Self { shape: shape(cells.as_ref().len(), columns)?, cells: Cells::Double(Arc::new(cells)) })
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    pub(crate) fn columns(&self) -> Vec<Column<'static>> {
        (0..self.shape[1])
            .map(|column| Column::new(Kind::Number, DenseColumn { matrix: self.clone(), column }))
            .collect()
    }

    /// The cells, if they are `f32`.
    pub(crate) fn singles(&self) -> Option<&[f32]> {
        match &self.cells {
            Cells::Single(cells) => Some((**cells).as_ref()),
            Cells::Double(_) => None,
        }
    }

    /// Fills `out` with a column's cells from row `start` on.
    pub(crate) fn read(&self, column: usize, start: usize, out: &mut [f64]) {
        let places = (start..).map(|row| row * self.shape[1] + column);
        match &self.cells {
            Cells::Single(cells) => pick((**cells).as_ref(), places, out),
            Cells::Double(cells) => pick((**cells).as_ref(), places, out),
        }
    }
}

fn shape(cells: usize, columns: usize) -> Result<[usize; 2], TableError> {
    let rows = cells.checked_div(columns).filter(|rows| rows * columns == cells);
    Ok([rows.ok_or(TableError::Ragged { cells, columns })?, columns])
}

#[inline(always)]
fn pick<T: Copy + Into<f64>>(cells: &[T], places: impl Iterator<Item = usize>, out: &mut [f64]) {
    out.iter_mut().zip(places).for_each(|(cell, place)| *cell = cells[place].into());
}

struct DenseColumn {
    matrix: DenseMatrix,
    column: usize,
}

impl Values for DenseColumn {
    fn rows(&self) -> usize {
        self.matrix.shape[0]
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.matrix.read(self.column, start, out);
    }
}
