//! What a packed file's columns hold, and what they take.

use std::collections::BTreeSet;
use std::sync::Arc;

use lodgepole_data::Context;
use lodgepole_model::{Column, Kind, StoredBins};

use crate::Packed;
use crate::directory::{Coding, ColumnInfo};
use crate::error::Result;

/// How much of a column's cells the file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Every value has a bin or level of its own.
    Exact,
    /// The exact cells are stored as well as the bins' edges.
    Kept,
    /// Only each cell's bin is known, so the column can be a numeric feature and nothing else.
    Binned,
}

/// One column of a packed file.
#[derive(Clone, Debug)]
pub struct ColumnSummary {
    /// The name, if it has one.
    pub name: Option<String>,
    /// What its values mean. A text column's dictionary is its levels, in byte order.
    pub kind: Kind,
    /// How much of its cells the file holds.
    pub precision: Precision,
    /// The edges between its bins.
    pub edges: Arc<[f64]>,
    /// The number in each bin, if each holds one.
    pub numbers: Option<Vec<f64>>,
    /// The number of missing cells, and then the number in each bin or level.
    pub counts: Vec<u64>,
    /// The encodings of its chunks, from the one that covers most rows.
    pub encodings: Vec<&'static str>,
    /// The positions of the columns that it is co-coded with in some chunk.
    pub partners: BTreeSet<usize>,
    /// The bytes of its cells. Co-coded columns share theirs evenly.
    pub bytes: u64,
}

/// How many cells are in each bin, at the cost of the entries for a sparse column.
fn count_bins(info: &ColumnInfo, column: &Column, stored: &dyn StoredBins, context: Context) -> Result<Vec<u64>> {
    let (mut counts, rows) = (vec![0; info.codes()], column.rows());
    if let Some(entries) = column.values.entries() {
        entries.cells.iter().for_each(|&cell| counts[info.bin(cell) as usize] += 1);
        counts[info.bin(entries.fill) as usize] += (rows - entries.cells.len()) as u64;
        return Ok(counts);
    }
    let mut bins = vec![0; rows.min(1 << 12)];
    for start in (0..rows).step_by(1 << 12) {
        context.interrupt.check()?;
        bins.truncate(rows - start);
        stored.read_bins(start, &mut bins);
        bins.iter().for_each(|&bin| counts[bin as usize] += 1);
    }
    Ok(counts)
}

impl ColumnSummary {
    fn new(info: &ColumnInfo, counts: Vec<u64>) -> Self {
        let (precision, numbers) = match &info.coding {
            Coding::Levels => (Precision::Exact, None),
            Coding::Listed(numbers) => (Precision::Exact, Some(numbers.clone())),
            Coding::Binned => (Precision::Binned, None),
            Coding::Kept => (Precision::Kept, None),
        };
        let (name, kind, edges) = (info.name.clone(), info.kind.kind(), info.edges.clone().unwrap_or_default());
        Self {
            name,
            kind,
            precision,
            edges,
            numbers,
            counts,
            encodings: Vec::new(),
            partners: BTreeSet::new(),
            bytes: 0,
        }
    }
}

impl Packed {
    /// Checks and describes the columns at these positions, over the rows that the file holds.
    pub fn describe(&self, columns: &[usize], context: Context) -> Result<Vec<ColumnSummary>> {
        let held: Vec<_> = self.chunks.iter().map(|chunk| chunk.info.first_row..chunk.info.end()).collect();
        let table = self.table(&held, columns, context)?;
        let summaries = context.team.map(columns.iter().zip(table.columns()), |(&at, column)| {
            let info = &self.heading.columns[at];
            let counts = column.values.stored_bins().map(|stored| count_bins(info, column, stored, context));
            Ok(ColumnSummary::new(info, counts.transpose()?.unwrap_or_default()))
        });
        let mut summaries = summaries.into_iter().collect::<Result<Vec<_>>>()?;

        let (mut slots, mut covered) = (vec![None; self.names().len()], vec![Vec::new(); columns.len()]);
        columns.iter().enumerate().for_each(|(slot, &at)| slots[at] = Some(slot));
        for chunk in &self.chunks {
            for (group, place) in chunk.groups() {
                let members = || group.columns.iter().map(|&at| at as usize);
                for (at, slot) in members().filter_map(|at| Some((at, slots[at]?))) {
                    summaries[slot].bytes += group.length / group.columns.len() as u64;
                    summaries[slot].partners.extend(members().filter(|&other| other != at));
                    let name = match group.columns.len() {
                        1 => chunk.pieces(group, place.clone(), &self.heading)?[0].key.name(),
                        _ => "co-coded",
                    };
                    match covered[slot].iter_mut().find(|(known, _)| *known == name) {
                        Some((_, rows)) => *rows += u64::from(chunk.info.rows),
                        None => covered[slot].push((name, u64::from(chunk.info.rows))),
                    }
                }
            }
        }
        for (summary, mut covered) in summaries.iter_mut().zip(covered) {
            covered.sort_by_key(|(_, rows)| std::cmp::Reverse(*rows));
            summary.encodings = covered.into_iter().map(|(name, _)| name).collect();
            summary.encodings.extend(summary.encodings.is_empty().then_some("constant"));
        }
        Ok(summaries)
    }
}
