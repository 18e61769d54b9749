//! Columns of compressed rows, which are transposed only when they are read.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use lodgepole_kernels::Team;

use super::SparseMatrix;
use super::column::SparseColumn;
use super::lines::Lines;
use crate::{Entries, Hold, Values};

/// The transposed copy that a matrix's columns share.
pub(super) struct Shared {
    matrix: SparseMatrix,
    /// The copy while anyone has a [`Hold`] on it.
    held: Mutex<Option<Weak<dyn Lines>>>,
    /// The copy for good, once it has been read with no hold.
    kept: OnceLock<Arc<dyn Lines>>,
}

impl Shared {
    pub fn new(matrix: SparseMatrix) -> Arc<Self> {
        Arc::new(Self { matrix, held: Mutex::default(), kept: OnceLock::new() })
    }

    fn made(&self) -> Option<Arc<dyn Lines>> {
        self.kept
            .get()
            .cloned()
            .or_else(|| self.held.lock().unwrap_or_else(PoisonError::into_inner).as_ref()?.upgrade())
    }
}

pub(super) struct OnDemand {
    pub shared: Arc<Shared>,
    pub column: usize,
}

impl OnDemand {
    fn cells(&self) -> SparseColumn<Arc<dyn Lines>> {
        let Shared { matrix, kept, .. } = &*self.shared;
        let keep = || Arc::clone(kept.get_or_init(|| matrix.by_columns(&Team::new(1)).lines));
        SparseColumn::new(self.shared.made().unwrap_or_else(keep), self.column, self.rows(), matrix.fill)
    }
}

impl Values for OnDemand {
    fn rows(&self) -> usize {
        self.shared.matrix.shape[0]
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.cells().read(start, out);
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        self.cells().gather(rows, out);
    }

    fn integer(&self, row: usize) -> Option<i128> {
        let lines = &*self.shared.matrix.lines;
        let (mut entry, mut found) = (lines.start(row), None);
        lines.each(row..row + 1, |_, column, _| {
            found = found.or((column == self.column).then_some(entry));
            entry += 1;
        });
        lines.integer(found?)
    }

    fn entries(&self) -> Option<Entries> {
        self.cells().entries()
    }

    fn hold(&self, team: &Team) -> Option<Hold> {
        let lines = self.shared.made().unwrap_or_else(|| self.shared.matrix.by_columns(team).lines);
        *self.shared.held.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::downgrade(&lines));
        Some(Box::new(lines))
    }
}
