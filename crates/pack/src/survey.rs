//! The first pass: each column's bins or levels, and whether it is sparse.

use std::collections::BTreeSet;
use std::mem::discriminant;
use std::sync::Arc;

use lodgepole_data::{Context, EdgeFinder, FeatureBins, FoundEdges, Sample, local_levels};
use lodgepole_model::{Column, Kind, is_coarse};
use serde::{Deserialize, Serialize};

use crate::directory::{Coding, ColumnInfo, Heading, MAX_BINS, StoredKind};
use crate::error::Result;
use crate::writer::Plan;
use crate::{PackError, PackOptions, Source};

/// Whether a column is sparse, with the same fill, in every batch.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Sparsity {
    #[default]
    Unseen,
    Fill(u64),
    Dense,
}

impl Sparsity {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unseen, known) | (known, Self::Unseen) => known,
            _ if self == other => self,
            _ => Self::Dense,
        }
    }
}

/// What has been seen of a column, besides its numbers.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    sparsity: Sparsity,
    levels: BTreeSet<String>,
    /// The `max_bin` and edges of a column that has lost its numbers to an earlier packing.
    binned: Option<(usize, Arc<[f64]>)>,
    /// What an earlier packing left exact stays so.
    was_packed: bool,
}

impl Notes {
    fn see(&mut self, column: &Column, context: Context) -> Result<()> {
        if let Kind::Text(_) = column.kind {
            self.levels.extend(local_levels(column, context.team, context.interrupt)?);
            return Ok(());
        }
        let fill = column.values.entries().map(|entries| entries.fill).filter(|&fill| !is_coarse(fill));
        self.sparsity = self.sparsity.and(fill.map_or(Sparsity::Dense, |fill| Sparsity::Fill(fill.to_bits())));
        self.binned = column.values.packed_max_bin().zip(column.lossy_edges());
        self.was_packed = column.values.packed_max_bin().is_some();
        Ok(())
    }

    fn join(mut self, mut other: Self) -> Self {
        self.levels.append(&mut other.levels);
        self.was_packed |= other.was_packed;
        Self { sparsity: self.sparsity.and(other.sparsity), binned: self.binned.or(other.binned), ..self }
    }

    /// How to store the column, unless that would need numbers that it has lost.
    fn conclude(self, column: &Column, found: FoundEdges, keep: bool, max_bin: usize) -> Option<ColumnInfo> {
        let mut edges = if let FeatureBins::Edges(edges) = found.bins { Some(edges) } else { None };
        let mut kind = StoredKind::new(column.kind.clone());
        let coding = match (&mut kind, self.binned, found.values) {
            (StoredKind::Text(levels), ..) => {
                *levels = self.levels.into_iter().collect();
                Coding::Levels
            }
            (_, Some((earlier, stored)), _) => {
                edges = Some((earlier == max_bin && !keep).then_some(stored)?);
                Coding::Binned
            }
            // A number that large may stand for several integers.
            (_, _, Some(numbers)) if numbers.iter().copied().any(is_coarse) => Coding::Kept,
            (_, _, Some(numbers)) => Coding::Listed(numbers),
            (StoredKind::Number, ..)
                if !keep && !self.was_packed && edges.as_ref().is_some_and(|edges| !edges.is_empty()) =>
            {
                Coding::Binned
            }
            _ => Coding::Kept,
        };
        // A fill that no row has is not among the listed numbers.
        let has_code =
            |fill: f64| fill.is_nan() || !matches!(&coding, Coding::Listed(numbers) if !numbers.contains(&fill));
        let fill = if let Sparsity::Fill(bits) = self.sparsity { Some(bits) } else { None };
        let fill = fill.filter(|&bits| has_code(f64::from_bits(bits)));
        Some(ColumnInfo { name: column.name.clone(), kind, coding, edges, fill })
    }
}

/// Fails unless a batch's columns are of the kinds that the outline promised.
pub(crate) fn check_kinds<'k>(batch: &[Column], kinds: impl ExactSizeIterator<Item = &'k Kind>) -> Result<()> {
    let is_alike = |(column, kind): (&Column, &Kind)| {
        discriminant(&column.kind) == discriminant(kind) && column.rows() == batch[0].rows()
    };
    (batch.len() == kinds.len() && batch.iter().zip(kinds).all(is_alike)).then_some(()).ok_or(PackError::Changed)
}

/// The state of the pass, for some of the columns.
struct Survey {
    finders: Vec<EdgeFinder>,
    notes: Vec<Notes>,
    max_bin: usize,
    total_rows: u64,
}

impl Survey {
    fn see(&mut self, first_row: u64, batch: &[Column], context: Context) -> Result<u64> {
        let rows = batch.first().map_or(0, Column::rows);
        if rows > 0 {
            let run = batch.len().div_ceil(8 * context.team.threads());
            let seen = context.team.map(self.notes.chunks_mut(run).zip(batch.chunks(run)), |(notes, columns)| {
                notes.iter_mut().zip(columns).try_for_each(|(notes, column)| notes.see(column, context))
            });
            seen.into_iter().collect::<Result<()>>()?;
            let sample = Sample::new((first_row..).take(rows), self.total_rows, self.max_bin);
            let numbers =
                self.finders.iter_mut().zip(batch).filter(|(_, column)| !matches!(column.kind, Kind::Text(_)));
            EdgeFinder::see(numbers.map(|(finder, column)| (finder, &*column.values)).collect(), &sample, context)?;
        }
        Ok(rows as u64)
    }

    fn finish(self, rows: u64, context: Context) -> Result<impl Iterator<Item = (Notes, FoundEdges)>> {
        let group = context.grid.across_rows;
        if group.reduce(rows, |a, b| a + b)? != self.total_rows {
            return Err(PackError::Changed);
        }
        let found = EdgeFinder::finish(self.finders, self.max_bin, context)?;
        Ok(group.reduce_each(self.notes, Notes::join)?.into_iter().zip(found))
    }
}

/// Scans the source, and agrees with the holders of its other rows on how to store each column.
pub(crate) fn survey<S: Source>(source: &S, options: &PackOptions, context: Context) -> Result<Plan, S::Error> {
    let (outline, total_rows, max_bin) = (source.outline(), source.total_rows(), options.max_bin);
    if !MAX_BINS.contains(&max_bin) {
        return Err(PackError::MaxBin(max_bin).into());
    }
    // Where the samples of all the columns would take too much memory, there is a scan for each share of them.
    let cells_a_row = source.cells_a_row();
    let sample_bytes = 24.0 * cells_a_row * total_rows.min(Sample::size(max_bin) as u64) as f64;
    let scans = (sample_bytes / (options.memory / 4).max(1 << 24) as f64) as usize + 1;
    let scans = context.grid.across_rows.reduce(scans, usize::max).map_err(PackError::from)?;

    let (positions, keep): (Vec<_>, BTreeSet<_>) = ((0..outline.len()).collect(), options.keep.iter().collect());
    let mut columns = Vec::with_capacity(outline.len());
    for share in positions.chunks(positions.len().div_ceil(scans).max(1)) {
        let (finders, notes) = share.iter().map(|_| Default::default()).unzip();
        let (mut survey, mut rows) = (Survey { finders, notes, max_bin, total_rows }, 0);
        source.scan(share, &mut |first_row, batch| {
            check_kinds(batch, share.iter().map(|&at| &outline[at].kind))?;
            rows += survey.see(first_row, batch, context)?;
            Ok(())
        })?;
        for (at, (notes, found)) in share.iter().zip(survey.finish(rows, context)?) {
            let label = || outline[*at].name.as_ref().map_or(at.to_string(), |name| format!("{name:?}"));
            let column = notes.conclude(&outline[*at], found, keep.contains(at), max_bin);
            columns.push(column.ok_or_else(|| PackError::Binned(label()))?);
        }
    }
    Ok(Plan::new(Heading { max_bin, total_rows, columns }, cells_a_row, options.memory))
}
