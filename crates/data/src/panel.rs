//! Features that share a histogram, and how each encoding fills it.

use std::sync::Arc;

use lodgepole_kernels::{Addends, Backend, Code, CodeRows, ExceptionRows, Run, SCAN_LANES, Strip};
use lodgepole_model::FeatureId;

use crate::codes::with_values;
use crate::router::with_reader;
use crate::{Codes, Encoding};

/// Stored cells that can fill a panel's histogram.
pub(crate) trait Fill: Send + Sync {
    /// See [`Panel::fill`].
    fn fill(&self, panel: &Panel, addends: Addends, used: &[usize], cells: &mut [i64], backend: Backend);
}

/// Features that share a histogram, each in a lane of it.
pub struct Panel {
    /// The feature in each lane: numbers and then categories, each with the tallest first.
    pub features: Vec<FeatureId>,
    /// How many are numbers.
    pub numbers: usize,
    /// Where the lanes' bins are. A category with a panel to itself has no strips, but one cell after another.
    pub strips: Vec<Strip>,
    /// The histogram's cells.
    pub cells: usize,
    /// About how many cycles it takes to add a row.
    pub row_cost: f64,
    /// Each lane's cell for its common bin, if the encoding leaves those out.
    pub(crate) commons: Vec<usize>,
    pub(crate) stored: Arc<dyn Fill>,
}

impl Panel {
    /// A lane's first cell, and how far apart its cells are.
    pub fn lane(&self, lane: usize) -> (usize, usize) {
        if self.strips.is_empty() { (0, 1) } else { (Strip::cell(&self.strips, lane, 0), SCAN_LANES) }
    }

    /// Makes a histogram's cells the sums of the words of some rows. Lanes other than the `used` ones, which ascend,
    /// may be left out.
    pub fn fill(&self, addends: Addends, used: &[usize], cells: &mut [i64], backend: Backend) {
        self.stored.fill(self, addends, used, cells, backend);
    }
}

impl Fill for CodeRows<u8> {
    fn fill(&self, _: &Panel, addends: Addends, used: &[usize], cells: &mut [i64], backend: Backend) {
        self.fill(addends, used, cells, backend);
    }
}

impl Fill for CodeRows<u16> {
    fn fill(&self, _: &Panel, addends: Addends, used: &[usize], cells: &mut [i64], _: Backend) {
        self.fill(addends, used, cells);
    }
}

impl<C: Code> Fill for ExceptionRows<C> {
    fn fill(&self, panel: &Panel, addends: Addends, _: &[usize], cells: &mut [i64], backend: Backend) {
        cells.fill(0);
        let total =
            addends.runs.iter().map(|&run| self.accumulate(run, addends.words, cells)).fold(0, i64::wrapping_add);
        Strip::settle(&panel.strips, &panel.commons, total, cells, backend);
    }
}

impl Fill for Codes {
    fn fill(&self, panel: &Panel, addends: Addends, _: &[usize], cells: &mut [i64], _: Backend) {
        cells.fill(0);
        let stride = panel.lane(0).1;
        for &Run { first, rows, .. } in addends.runs {
            // The loop is short enough for the processor to fetch many rows ahead by itself.
            let words = &addends.words[first..];
            with_reader!(self, first, code => for &row in rows {
                let cell = &mut cells[code(row) as usize * stride];
                *cell = cell.wrapping_add(words[usize::from(row)]);
            });
        }
    }
}

/// Groups of features, each with one code for every combination of its features' bins that occurs.
///
/// A row takes one add for each group, into a histogram of codes. That is then spread over the features' bins by a
/// dictionary, which is itself a table of exceptions, with a row for each cell of the codes' histogram.
pub(crate) struct Cocoded {
    pub codes: Arc<CodeRows<u8>>,
    /// 0, 1, 2, ...: a lane for each group.
    pub lanes: Vec<usize>,
    /// The cells of the codes' histogram.
    pub cells: usize,
    pub dictionary: ExceptionRows<u32>,
}

impl Fill for Cocoded {
    fn fill(&self, panel: &Panel, addends: Addends, _: &[usize], cells: &mut [i64], backend: Backend) {
        let (mut sums, mut occupied, mut count) = (vec![0; self.cells], vec![0; self.cells], 0);
        CodeRows::<u8>::fill(&self.codes, addends, &self.lanes, &mut sums, backend);
        cells.fill(0);
        for (cell, &sum) in sums.iter().enumerate() {
            occupied[count] = cell as u16;
            count += usize::from(sum != 0);
        }
        self.dictionary.accumulate(Run { block: 0, first: 0, rows: &occupied[..count] }, &sums, cells);
        // Every row is in one of the first group's cells.
        let first_strip = &sums[..self.codes.strips()[0].bins * SCAN_LANES];
        let total = first_strip.iter().step_by(SCAN_LANES).fold(0, |total: i64, &sum| total.wrapping_add(sum));
        Strip::settle(&panel.strips, &panel.commons, total, cells, backend);
    }
}
