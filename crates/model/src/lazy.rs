//! Columns that are computed from others as they are read, so that no full copy is ever made.

use std::sync::Arc;

use crate::Values;

/// How many cells are read at a time into a buffer on the stack.
const CHUNK: usize = 256;

/// A column that is `map(row, cell)` of another.
pub(crate) fn mapped<'a>(
    source: &Arc<dyn Values + 'a>,
    map: impl Fn(usize, f64) -> f64 + Send + Sync + 'a,
) -> Arc<dyn Values + 'a> {
    Arc::new(Mapped { source: Arc::clone(source), map })
}

/// A column that is `map` of the cells of two others.
pub(crate) fn paired<'a>(
    sources: [&Arc<dyn Values + 'a>; 2],
    map: impl Fn(f64, f64) -> f64 + Send + Sync + 'a,
) -> Arc<dyn Values + 'a> {
    Arc::new(Paired { sources: sources.map(Arc::clone), map })
}

/// The first row that is not missing and passes `test(row, cell)`, with its cell.
pub(crate) fn find(values: &dyn Values, test: impl Fn(usize, f64) -> bool) -> Option<(usize, f64)> {
    find_any(values, |row, cell| !cell.is_nan() && test(row, cell))
}

/// The first row, missing or not, that passes `test(row, cell)`, with its cell.
pub(crate) fn find_any(values: &dyn Values, test: impl Fn(usize, f64) -> bool) -> Option<(usize, f64)> {
    let mut buffer = [0.0; CHUNK];
    (0..values.rows()).step_by(CHUNK).find_map(|start| {
        let cells = &mut buffer[..CHUNK.min(values.rows() - start)];
        values.read(start, cells);
        (start..).zip(cells.iter().copied()).find(|&(row, cell)| test(row, cell))
    })
}

struct Mapped<'a, F> {
    source: Arc<dyn Values + 'a>,
    map: F,
}

impl<F: Fn(usize, f64) -> f64 + Send + Sync> Values for Mapped<'_, F> {
    fn rows(&self) -> usize {
        self.source.rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.source.read(start, out);
        out.iter_mut().zip(start..).for_each(|(cell, row)| *cell = (self.map)(row, *cell));
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.source.gather(rows, out);
        out.iter_mut().zip(rows).for_each(|(cell, &row)| *cell = (self.map)(row, *cell));
    }
}

struct Paired<'a, F> {
    sources: [Arc<dyn Values + 'a>; 2],
    map: F,
}

impl<F: Fn(f64, f64) -> f64> Paired<'_, F> {
    /// Fills `out`, given a way to fetch a source's cells from a position in `out` on.
    fn fill(&self, out: &mut [f64], fetch: impl Fn(&dyn Values, usize, &mut [f64])) {
        let mut buffer = [0.0; CHUNK];
        for (chunk, firsts) in out.chunks_mut(CHUNK).enumerate() {
            let seconds = &mut buffer[..firsts.len()];
            fetch(&*self.sources[0], chunk * CHUNK, firsts);
            fetch(&*self.sources[1], chunk * CHUNK, seconds);
            firsts.iter_mut().zip(seconds).for_each(|(first, second)| *first = (self.map)(*first, *second));
        }
    }
}

impl<F: Fn(f64, f64) -> f64 + Send + Sync> Values for Paired<'_, F> {
    fn rows(&self) -> usize {
        self.sources[0].rows()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.fill(out, |source, at, cells| source.read(start + at, cells));
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.fill(out, |source, at, cells| source.gather(&rows[at..at + cells.len()], cells));
    }
}
