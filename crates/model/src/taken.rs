//! Some of a column's rows, with no copy of the cells.

use std::sync::{Arc, OnceLock};

use lodgepole_kernels::{EdgeSearch, Team};

use crate::{Entries, Hold, StoredBins, Values};

/// The rows to take, which all of a table's columns share.
pub(crate) struct Selection {
    rows: Arc<[usize]>,
    places: OnceLock<Places>,
}

/// Where the source's rows go: row `r` to each of `places[starts[r]..starts[r + 1]]`.
struct Places {
    starts: Vec<u32>,
    places: Vec<u32>,
}

impl Places {
    fn new(rows: &[usize], source_rows: usize) -> Self {
        let mut starts = vec![0; source_rows + 1];
        rows.iter().for_each(|&row| starts[row + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut places: Vec<u32> = (0..rows.len() as u32).collect();
        places.sort_by_key(|&place| rows[place as usize]);
        Self { starts, places }
    }

    fn of(&self, row: u32) -> &[u32] {
        &self.places[self.starts[row as usize] as usize..self.starts[row as usize + 1] as usize]
    }
}

impl Selection {
    pub fn new(rows: Arc<[usize]>) -> Arc<Self> {
        Arc::new(Self { rows, places: OnceLock::new() })
    }

    /// These rows of a column.
    pub fn of<'a>(self: &Arc<Self>, source: &Arc<dyn Values + 'a>) -> Arc<dyn Values + 'a> {
        let edges = source.stored_bins().filter(|stored| !stored.is_exact()).and_then(StoredBins::edges);
        let lossy = edges.map(|edges| (EdgeSearch::new(&edges), edges));
        Arc::new(Taken { source: Arc::clone(source), selection: Arc::clone(self), lossy })
    }
}

struct Taken<'a> {
    source: Arc<dyn Values + 'a>,
    selection: Arc<Selection>,
    /// The bins of a source that has lost its numbers, which these rows must share. Others are binned afresh.
    lossy: Option<(EdgeSearch, Arc<[f64]>)>,
}

impl Values for Taken<'_> {
    fn rows(&self) -> usize {
        self.selection.rows.len()
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        let rows = &self.selection.rows[start..start + out.len()];
        let mut done = 0;
        for ascending in rows.chunk_by(|a, b| a < b) {
            self.source.gather(ascending, &mut out[done..done + ascending.len()]);
            done += ascending.len();
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.source.integer(self.selection.rows[row])
    }

    fn entries(&self) -> Option<Entries> {
        u32::try_from(self.rows()).ok()?;
        let Entries { fill, rows, cells } = self.source.entries()?;
        let places = self.selection.places.get_or_init(|| Places::new(&self.selection.rows, self.source.rows()));
        let mut kept = Vec::with_capacity(rows.len());
        for (row, cell) in rows.into_iter().zip(cells) {
            kept.extend(places.of(row).iter().map(|&place| (place, cell)));
        }
        kept.sort_unstable_by_key(|entry| entry.0);
        let (rows, cells) = kept.into_iter().unzip();
        Some(Entries { fill, rows, cells })
    }

    fn stored_bins(&self) -> Option<&dyn StoredBins> {
        self.lossy.is_some().then_some(self)
    }

    fn packed_max_bin(&self) -> Option<usize> {
        self.source.packed_max_bin()
    }

    fn hold(&self, team: &Team) -> Option<Hold> {
        self.source.hold(team)
    }
}

impl StoredBins for Taken<'_> {
    fn max_bin(&self) -> usize {
        self.source.packed_max_bin().unwrap_or_default()
    }

    fn edges(&self) -> Option<Arc<[f64]>> {
        self.lossy.as_ref().map(|(_, edges)| Arc::clone(edges))
    }

    fn is_exact(&self) -> bool {
        false
    }

    fn read_bins(&self, start: usize, out: &mut [u32]) {
        const STEP: usize = 256;
        let (Some((search, _)), mut cells) = (&self.lossy, [0.0; STEP]) else { return };
        for (start, out) in (start..).step_by(STEP).zip(out.chunks_mut(STEP)) {
            self.read(start, &mut cells[..out.len()]);
            search.bins(&cells[..out.len()], out);
        }
    }
}
