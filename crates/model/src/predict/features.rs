//! Where the features' cells come from, and the quickest way to read a tile or a row of each source.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_kernels::predict::{BAND, Lanes, prefetch_band, transpose};

use super::Predictor;
use super::tile::Tile;
use super::walk::Walker;
use crate::{BindError, DenseMatrix, SparseMatrix, Table, Values};

/// A table that has been matched to a model.
pub(super) enum Features<'a> {
    /// One for each feature.
    Columns(Vec<Arc<dyn Values + 'a>>),
    /// A model whose features are all plain numbers reads a matrix as it is, with no work for each column.
    Dense(&'a DenseMatrix),
    Sparse(SparseMatrix),
}

impl<'a> Features<'a> {
    pub fn new(predictor: &'a Predictor, table: &'a Table<'a>) -> Result<Self, BindError> {
        let schema = &predictor.model.schema;
        if predictor.takes_numbers && table.width() == schema.inputs.len() {
            let matrix = table.dense().map(Self::Dense).or_else(|| schema.sparse_matrix(table).map(Self::Sparse));
            if let Some(matrix) = matrix {
                return Ok(matrix);
            }
        }
        let inputs = schema.bind_binned(table, predictor.model.bins_suffice())?;
        Ok(Self::Columns(predictor.model.with_derived(inputs)))
    }

    /// Fills `out` with a feature's cells from row `start` on.
    fn read(&self, feature: usize, start: usize, out: &mut [f64]) {
        match self {
            Self::Columns(columns) => columns[feature].read(start, out),
            Self::Dense(matrix) => matrix.read(feature, start, out),
            Self::Sparse(matrix) => matrix.read(feature, start, out),
        }
    }

    pub fn load_row(&self, predictor: &Predictor, row: usize, walker: &mut Walker) {
        let flat = &predictor.flat;
        if let Self::Sparse(matrix) = self
            && matrix.is_by_rows()
        {
            walker.fill(flat, |_| matrix.fill());
            return matrix.each_in_rows(row..row + 1, |_, feature, cell| walker.set(flat, feature, cell));
        }
        walker.fill(flat, |feature| {
            let mut cell = [0.0];
            self.read(feature, row, &mut cell);
            cell[0]
        });
    }
}

/// One thread's buffers for reading tiles.
pub(super) struct Reader<'a> {
    predictor: &'a Predictor,
    features: &'a Features<'a>,
    cells: Lanes<f64>,
    band: [Lanes<f32>; BAND],
    /// For each reading, the rows and cells that sparse rows store in this tile.
    entries: Vec<Vec<(u16, f64)>>,
}

impl<'a> Reader<'a> {
    pub fn new(predictor: &'a Predictor, features: &'a Features<'a>) -> Box<Self> {
        Box::new(Self { predictor, features, cells: Lanes::default(), band: Default::default(), entries: Vec::new() })
    }

    /// Gives the tile these rows of every reading.
    pub fn load(&mut self, rows: Range<usize>, tile: &mut Tile) {
        match self.features {
            Features::Sparse(matrix) if matrix.is_by_rows() => self.load_sparse_rows(matrix, rows, tile),
            Features::Dense(matrix)
                if let (Some(cells), [_, columns]) = (matrix.singles(), matrix.shape())
                    && columns >= BAND =>
            {
                self.load_bands(&cells[rows.start * columns..], [rows.len(), columns], tile)
            }
            features => {
                for (position, reading) in self.predictor.flat.readings.iter().enumerate() {
                    features.read(reading.feature, rows.start, &mut self.cells.0[..rows.len()]);
                    tile.encode(position, &self.cells);
                }
            }
        }
    }

    /// Readings are in the order of their columns, so each band is turned once. The next is fetched a few rows at a
    /// time meanwhile, since the hardware cannot foresee it. After the last comes the next tile's first.
    fn load_bands(&mut self, cells: &[f32], [rows, columns]: [usize; 2], tile: &mut Tile) {
        let readings = &self.predictor.flat.readings;
        let band_of = |position: usize| readings[position].feature.min(columns - BAND);
        let mut start = 0;
        while start < readings.len() {
            let first = band_of(start);
            let end = start + readings[start..].partition_point(|reading| reading.feature < first + BAND);
            transpose(self.predictor.backend, &cells[first..], columns, rows, &mut self.band);
            let next = if end < readings.len() { band_of(end) } else { rows * columns + band_of(0) };
            let (ahead, step) = (cells.get(next..).unwrap_or_default(), rows.div_ceil(end - start));
            for (position, row) in (start..end).zip((0..).step_by(step)) {
                prefetch_band(ahead, columns, row..rows.min(row + step));
                tile.encode(position, &self.band[readings[position].feature - first]);
            }
            start = end;
        }
    }

    fn load_sparse_rows(&mut self, matrix: &SparseMatrix, rows: Range<usize>, tile: &mut Tile) {
        let (flat, fill) = (&self.predictor.flat, matrix.fill());
        self.entries.resize(flat.readings.len(), Vec::new());
        matrix.each_in_rows(rows.clone(), |row, feature, cell| {
            for position in flat.readings_of(feature) {
                self.entries[position].push(((row - rows.start) as u16, cell));
            }
        });
        for (position, entries) in self.entries.iter_mut().enumerate() {
            self.cells.0.fill(fill);
            entries.drain(..).for_each(|(row, cell)| self.cells.0[usize::from(row)] = cell);
            tile.encode(position, &self.cells);
        }
    }
}
