//! The second pass: batches of any size become chunks, and the directory follows them.

use std::io::{BufWriter, Write};
use std::ops::Range;

use lodgepole_data::Context;
use lodgepole_model::Column;

use crate::cocode::{self, Group};
use crate::directory::{self, ChunkInfo, Directory, Heading, MOST_CHUNK_ROWS};
use crate::error::Result;
use crate::pending::{Finished, Pending, TILE};
use crate::piece::Sealed;
use crate::survey::check_kinds;
use crate::{PackError, Source};

/// Columns are co-coded only with this many neighbours, which bounds the search and lets threads share it.
const WINDOW: usize = 64;
/// After a search that saves little, this many chunks go without one.
const REST: usize = 15;

/// How a table is to be written.
pub(crate) struct Plan {
    heading: Heading,
    chunk_rows: usize,
}

impl Plan {
    pub fn new(heading: Heading, cells_a_row: f64, memory: u64) -> Self {
        let dense: Vec<_> = heading.columns.iter().filter(|column| column.fill.is_none()).collect();
        let dense_bytes: usize = dense.iter().copied().map(Pending::bytes_a_row).sum();
        let row_bytes = dense_bytes as f64 + 8.0 * (cells_a_row - dense.len() as f64).max(0.0);
        // Each column in a chunk costs a few dozen bytes, which a sparse one needs more rows to repay.
        let most = if 2 * dense.len() < heading.columns.len() { MOST_CHUNK_ROWS } else { 1 << 16 };
        let chunk_rows = ((memory / 16).min(1 << 27) as f64 / row_bytes) as usize;
        Self { chunk_rows: chunk_rows.clamp(1 << 10, most).min(heading.total_rows.max(1) as usize), heading }
    }
}

struct Writer<'w> {
    out: &'w mut dyn Write,
    chunk_rows: usize,
    pending: Vec<Pending<'w>>,
    /// The rows that are pending.
    rows: Range<u64>,
    chunks: Vec<ChunkInfo>,
    /// The chunks to go before the next search for columns to co-code.
    rest: usize,
    context: Context<'w>,
}

impl Writer<'_> {
    fn held(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    /// Works on a few columns at a time: those that share a cache line of a row-major table, or more if they abound.
    fn each_run(
        &mut self,
        batch: &[Column],
        work: impl Fn(&mut [Pending], &[Column]) -> Result<()> + Sync,
    ) -> Result<()> {
        let even = batch.len().div_ceil(self.context.team.threads());
        let run = even.clamp(1, 16).max(even / 256);
        let runs = self.pending.chunks_mut(run).zip(batch.chunks(run));
        self.context.team.map(runs, |(pending, columns)| work(pending, columns)).into_iter().collect()
    }

    fn add(&mut self, first_row: u64, batch: &[Column]) -> Result<()> {
        let rows = batch.first().map_or(0, Column::rows);
        if rows == 0 {
            return Ok(());
        }
        if first_row < self.rows.end {
            return Err(PackError::Changed);
        }
        if first_row > self.rows.end {
            self.end_chunk()?;
            self.rows = first_row..first_row;
        }
        self.each_run(batch, |pending, columns| {
            pending.iter_mut().zip(columns).try_for_each(|(pending, column)| pending.begin(column))
        })?;
        let mut start = 0;
        while start < rows {
            let end = rows.min(start + self.chunk_rows - self.held());
            self.add_rows(batch, start..end)?;
            if self.held() == self.chunk_rows {
                self.end_chunk()?;
            }
            start = end;
        }
        Ok(())
    }

    fn add_rows(&mut self, batch: &[Column], rows: Range<usize>) -> Result<()> {
        let (held, capacity, interrupt) = (self.held(), self.chunk_rows, self.context.interrupt);
        self.rows.end += rows.len() as u64;
        self.each_run(batch, |pending, columns| {
            let (sparse, mut dense): (Vec<_>, Vec<_>) =
                pending.iter_mut().zip(columns).partition(|(pending, _)| pending.is_sparse());
            sparse.into_iter().try_for_each(|(pending, column)| pending.add_entries(column, rows.clone(), held))?;
            rows.clone().step_by(TILE).try_for_each(|start| {
                interrupt.check()?;
                let tile = start..rows.end.min(start + TILE);
                dense.iter_mut().try_for_each(|(pending, column)| pending.add_tile(column, tile.clone(), capacity))
            })
        })
    }

    fn end_chunk(&mut self) -> Result<()> {
        let (rows, Context { team, interrupt, .. }) = (self.held(), self.context);
        if rows == 0 {
            return Ok(());
        }
        let (mut groups, mut apart, mut together) = (Vec::new(), 0.0, 0.0);
        let bits = |groups: &[Group]| groups.iter().map(|group| group.bits).sum::<f64>();
        // Codes take four bytes each from here on, so only a window for each thread is worked on at once.
        let stride = WINDOW * team.threads();
        for (first, pending) in (0..).step_by(stride).zip(self.pending.chunks_mut(stride)) {
            interrupt.check()?;
            let (mut sealed, mut windows) = (Vec::new(), Vec::from_iter((0..team.threads()).map(|_| Vec::new())));
            let finished = team.map((first..).zip(pending), |(column, pending)| pending.finish(column, rows));
            for (at, finished) in finished.into_iter().enumerate() {
                match finished {
                    Finished::Absent => {}
                    Finished::Sealed(group) => sealed.push(group),
                    Finished::Open(group) => windows[at / WINDOW].push(group),
                }
            }
            windows.retain(|window| !window.is_empty());
            apart += windows.iter().map(|window| bits(window)).sum::<f64>();
            let windows = if self.rest == 0 { team.map(windows, cocode::gather) } else { windows };
            together += windows.iter().map(|window| bits(window)).sum::<f64>();
            sealed.extend(team.map(windows.into_iter().flatten(), |group| Sealed::group(&group)));
            // The order is that of the columns, whatever the number of threads.
            sealed.sort_by_key(|group| group.info.columns[0]);
            for Sealed { info, bytes } in sealed {
                self.out.write_all(&bytes).map_err(PackError::unwritable)?;
                groups.push(info);
            }
        }
        self.rest = self.rest.checked_sub(1).unwrap_or(if together > 0.97 * apart { REST } else { 0 });
        self.chunks.push(ChunkInfo { first_row: self.rows.start, rows: rows as u32, groups });
        self.rows.start = self.rows.end;
        Ok(())
    }
}

/// Scans the source once more, writes it, and says how many rows it had.
pub(crate) fn write<S: Source>(source: &S, plan: Plan, out: &mut dyn Write, context: Context) -> Result<u64, S::Error> {
    let (Plan { heading, chunk_rows }, mut out) = (plan, BufWriter::with_capacity(1 << 16, out));
    out.write_all(&directory::header()).map_err(PackError::unwritable)?;
    let chunks = {
        let pending = heading.columns.iter().map(|info| Pending::new(info, context.backend)).collect();
        let mut writer =
            Writer { out: &mut out, chunk_rows, pending, rows: 0..0, chunks: Vec::new(), rest: 0, context };
        source.scan(&Vec::from_iter(0..heading.columns.len()), &mut |first_row, batch| {
            check_kinds(batch, source.outline().iter().map(|column| &column.kind))?;
            Ok(writer.add(first_row, batch)?)
        })?;
        writer.end_chunk()?;
        writer.chunks
    };
    let rows = chunks.iter().map(|chunk| u64::from(chunk.rows)).sum();
    let directory = Directory { heading, chunks }.to_bytes();
    out.write_all(&directory).and_then(|()| out.flush()).map_err(PackError::unwritable)?;
    Ok(rows)
}
