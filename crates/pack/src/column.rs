//! A column of a packed file, as the [`Values`] of a table. Reading it holds nothing but a tile on the stack.

use std::ops::Range;
use std::sync::Arc;

use lodgepole_kernels::EdgeSearch;
use lodgepole_model::{Entries, StoredBins, Values};

use crate::directory::{Coding, ColumnInfo, Heading};
use crate::piece::Piece;
use crate::stream::Stream;

const TILE: usize = 256;

/// Where some of a chunk's rows are in the table that is being read.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    /// The first row in the table.
    pub start: usize,
    /// The same row in the chunk.
    pub skip: u32,
    pub rows: u32,
}

impl Span {
    fn end(self) -> usize {
        self.start + self.rows as usize
    }

    fn in_chunk(self, row: usize) -> usize {
        row - self.start + self.skip as usize
    }
}

pub(crate) struct PackedColumn {
    heading: Arc<Heading>,
    position: usize,
    rows: usize,
    /// In the order of their rows. Only a sparse column has gaps.
    pieces: Vec<(Span, Piece)>,
    /// For a kept column, whose codes are not its bins.
    search: Option<EdgeSearch>,
}

impl PackedColumn {
    pub fn new(heading: &Arc<Heading>, position: usize, rows: usize, pieces: Vec<(Span, Piece)>) -> Self {
        let info = &heading.columns[position];
        let search = (info.coding == Coding::Kept).then(|| EdgeSearch::new(info.edges()));
        Self { heading: Arc::clone(heading), position, rows, pieces, search }
    }

    fn info(&self) -> &ColumnInfo {
        &self.heading.columns[self.position]
    }

    /// What a sparse column reads as in the rows that it does not list.
    fn fill(&self) -> Option<f64> {
        let (info, mut cell) = (self.info(), [self.info().fill()?]);
        if info.coding != Coding::Kept {
            info.cells(&[info.bin(cell[0])], &mut cell);
        }
        Some(cell[0])
    }

    /// Each piece that holds some of these rows, with the first of them in its chunk, and their place among the rows.
    fn overlaps(&self, start: usize, rows: usize) -> impl Iterator<Item = (&Piece, usize, Range<usize>)> {
        let pieces = &self.pieces[self.pieces.partition_point(|(span, _)| span.end() <= start)..];
        pieces.iter().take_while(move |(span, _)| span.start < start + rows).map(move |(span, piece)| {
            let first = span.start.max(start);
            (piece, span.in_chunk(first), first - start..span.end().min(start + rows) - start)
        })
    }

    fn read_piece(&self, piece: &Piece, start: usize, out: &mut [f64]) {
        let mut codes = [0; TILE];
        for (start, out) in (start..).step_by(TILE).zip(out.chunks_mut(TILE)) {
            piece.key.decode(start, &mut codes[..out.len()]);
            piece.cells(self.info(), &mut codes[..out.len()], out);
        }
    }

    /// Adds a piece's cells that differ from the fill, looking only at its exceptions if the fill is its common code.
    fn add_entries(&self, span: Span, piece: &Piece, entries: &mut Entries) {
        let fill = entries.fill;
        let is_fill = |cell: f64| cell == fill || (cell.is_nan() && fill.is_nan());
        let cell = |code: u32| {
            let mut cell = [0.0];
            piece.cells(self.info(), &mut [code], &mut cell);
            cell[0]
        };
        let mut add = |row: usize, cell: f64| {
            if !is_fill(cell) {
                entries.rows.push((row - span.skip as usize + span.start) as u32);
                entries.cells.push(cell);
            }
        };
        let rows = span.in_chunk(span.start)..span.in_chunk(span.end());
        match &piece.key {
            Stream::Codes(codes) if codes.sparsity().is_some_and(|(common, _)| is_fill(cell(common))) => {
                codes.each_exception(rows, |row, code| add(row, cell(code)));
            }
            _ => {
                let mut cells = vec![0.0; rows.len()];
                self.read_piece(piece, rows.start, &mut cells);
                rows.zip(cells).for_each(|(row, cell)| add(row, cell));
            }
        }
    }
}

impl Values for PackedColumn {
    fn rows(&self) -> usize {
        self.rows
    }

    fn read(&self, start: usize, out: &mut [f64]) {
        if let Some(fill) = self.fill() {
            out.fill(fill);
        }
        self.overlaps(start, out.len())
            .for_each(|(piece, first, place)| self.read_piece(piece, first, &mut out[place]));
    }

    fn gather(&self, rows: &[usize], out: &mut [f64]) {
        let (mut tile, mut done) = ([0.0; TILE], 0);
        // Rows that are close together are decoded in one run.
        for near in rows.chunk_by(|a, b| a / TILE == b / TILE && b - a <= 16) {
            self.read(near[0], &mut tile[..=near[near.len() - 1] - near[0]]);
            out[done..].iter_mut().zip(near).for_each(|(cell, row)| *cell = tile[row - near[0]]);
            done += near.len();
        }
    }

    fn integer(&self, row: usize) -> Option<i128> {
        self.overlaps(row, 1).next().and_then(|(piece, row, _)| piece.integer(row))
    }

    fn entries(&self) -> Option<Entries> {
        let fill = self.fill().filter(|_| u32::try_from(self.rows).is_ok())?;
        let mut entries = Entries { fill, ..Entries::default() };
        self.pieces.iter().for_each(|(span, piece)| self.add_entries(*span, piece, &mut entries));
        Some(entries)
    }

    fn stored_bins(&self) -> Option<&dyn StoredBins> {
        Some(self)
    }
}

impl StoredBins for PackedColumn {
    fn max_bin(&self) -> usize {
        self.heading.max_bin
    }

    fn edges(&self) -> Option<Arc<[f64]>> {
        self.info().edges.clone()
    }

    fn is_exact(&self) -> bool {
        self.info().coding != Coding::Binned
    }

    fn read_bins(&self, start: usize, out: &mut [u32]) {
        if let Some(search) = &self.search {
            let mut cells = [0.0; TILE];
            for (start, out) in (start..).step_by(TILE).zip(out.chunks_mut(TILE)) {
                self.read(start, &mut cells[..out.len()]);
                search.bins(&cells[..out.len()], out);
            }
            return;
        }
        if let Some(fill) = self.info().fill() {
            out.fill(self.info().bin(fill));
        }
        for (piece, first, place) in self.overlaps(start, out.len()) {
            piece.key.decode(first, &mut out[place.clone()]);
            piece.translate(&mut out[place]);
        }
    }
}
