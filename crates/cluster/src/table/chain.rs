//! Stretches of columns read as one, with no copy of the cells.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use lodgepole_model::{Column, Entries, Kind, StoredBins, Values};

use super::Heading;

struct Stretch<'a> {
    values: Arc<dyn Values + 'a>,
    /// Where it lies in the chain, and where it starts in `values`.
    rows: Range<usize>,
    from: usize,
    /// Added to each cell, because its dictionary follows others.
    shift: f64,
}

struct Chain<'a>(Vec<Stretch<'a>>);

/// Consecutive rows of a column.
pub(crate) fn window<'a>(column: &Column<'a>, rows: Range<usize>) -> Column<'a> {
    if rows.len() == column.rows() {
        return column.clone();
    }
    let stretch = Stretch { values: Arc::clone(&column.values), rows: 0..rows.len(), from: rows.start, shift: 0.0 };
    Column { values: Arc::new(Chain(vec![stretch])), ..column.clone() }
}

/// One part after another. A part of another kind than the heading's has only missing cells.
pub(crate) fn join<'a>(heading: &Heading, parts: &[Column<'a>]) -> Column<'a> {
    let (mut dictionary, mut shifts, mut stretches, mut end) = (Vec::new(), HashMap::new(), Vec::new(), 0);
    for part in parts.iter().filter(|part| part.rows() > 0) {
        let mut shift = 0;
        if let Kind::Text(levels) = &part.kind {
            shift = *shifts.entry(Arc::as_ptr(levels)).or_insert_with(|| {
                dictionary.extend_from_slice(levels);
                dictionary.len() - levels.len()
            });
        }
        let (values, rows) = (Arc::clone(&part.values), end..end + part.rows());
        end = rows.end;
        stretches.push(Stretch { values, rows, from: 0, shift: shift as f64 });
    }
    let values = match &stretches[..] {
        [only] => Arc::clone(&only.values),
        _ => Arc::new(Chain(stretches)),
    };
    Column { name: heading.name.clone(), kind: heading.kind(dictionary.into()), values }
}

impl<'a> Chain<'a> {
    fn at(&self, row: usize) -> &Stretch<'a> {
        &self.0[self.0.partition_point(|stretch| stretch.rows.end <= row)]
    }

    /// Fills `out` from row `start` on, giving `fill` each stretch with its own number for the first row.
    fn fill<T>(&self, mut start: usize, mut out: &mut [T], fill: impl Fn(&Stretch, usize, &mut [T])) {
        while !out.is_empty() {
            let stretch = self.at(start);
            let (now, later) = out.split_at_mut(out.len().min(stretch.rows.end - start));
            fill(stretch, stretch.own(start), now);
            (start, out) = (start + now.len(), later);
        }
    }

    fn stored(&self) -> impl Iterator<Item = &dyn StoredBins> {
        self.0.iter().filter_map(|stretch| stretch.values.stored_bins())
    }
}

impl Stretch<'_> {
    fn own(&self, row: usize) -> usize {
        row - self.rows.start + self.from
    }

    fn shift(&self, cells: &mut [f64]) {
        if self.shift != 0.0 {
            cells.iter_mut().for_each(|cell| *cell += self.shift);
        }
    }
}

impl Values for Chain<'_> {
    fn rows(&self) -> usize {
        self.0.last().map_or(0, |last| last.rows.end)
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        self.fill(start, out, |stretch, start, out| {
            stretch.values.read(start, out);
            stretch.shift(out);
        });
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        let mut done = 0;
        while let Some(&first) = rows.get(done) {
            let stretch = self.at(first);
            let within = rows[done..].iter().take_while(|row| stretch.rows.contains(row));
            let own: Vec<usize> = within.map(|&row| stretch.own(row)).collect();
            stretch.values.gather(&own, &mut out[done..done + own.len()]);
            stretch.shift(&mut out[done..done + own.len()]);
            done += own.len();
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.at(row).values.integer(self.at(row).own(row))
    }

    fn entries(&self) -> Option<Entries> {
        u32::try_from(self.rows()).ok()?;
        let mut all: Option<Entries> = None;
        for stretch in &self.0 {
            let Entries { fill, rows, cells } = stretch.values.entries().filter(|_| stretch.shift == 0.0)?;
            let all = all.get_or_insert(Entries { fill, ..Entries::default() });
            if all.fill.to_bits() != fill.to_bits() {
                return None;
            }
            let [from, to] =
                [0, stretch.rows.len()].map(|at| rows.partition_point(|&row| (row as usize) < stretch.from + at));
            all.rows
                .extend(rows[from..to].iter().map(|&row| (row as usize - stretch.from + stretch.rows.start) as u32));
            all.cells.extend_from_slice(&cells[from..to]);
        }
        all
    }

    // The stretches of a binned column are all from one binned table, so the first speaks for them. If a peer has
    // sent one with other bins, those could lie outside the first's histogram.
    fn stored_bins(&self) -> Option<&dyn StoredBins> {
        let count = |bins: &dyn StoredBins| bins.edges().map(|edges| edges.len());
        let first = count(self.0.first()?.values.stored_bins()?);
        self.stored().all(|bins| count(bins) == first).then_some(self)
    }
}

impl StoredBins for Chain<'_> {
    fn max_bin(&self) -> usize {
        self.stored().next().map_or(0, StoredBins::max_bin)
    }

    fn edges(&self) -> Option<Arc<[f64]>> {
        self.stored().next()?.edges()
    }

    fn is_exact(&self) -> bool {
        self.stored().all(StoredBins::is_exact)
    }

    fn read_bins(&self, start: usize, out: &mut [u32]) {
        self.fill(start, out, |stretch, start, out| {
            _ = stretch.values.stored_bins().map(|bins| bins.read_bins(start, out))
        });
    }
}
