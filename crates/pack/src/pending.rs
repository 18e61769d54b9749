//! One column's cells, as codes, while their chunk fills.

use std::mem::take;
use std::ops::Range;

use lodgepole_data::Codes;
use lodgepole_kernels::{Backend, EdgeSearch};
use lodgepole_model::{Column, Entries, Kind, is_coarse};
use rustc_hash::FxHashMap;

use crate::PackError;
use crate::cocode::Group;
use crate::directory::{Coding, ColumnInfo};
use crate::error::Result;
use crate::piece::{Cell, Sealed};
use crate::stream::{Choice, Stream};

/// Cells are read this many at a time, which keeps a tile of a row-major table in the cache.
pub(crate) const TILE: usize = 512;

/// A sparse column with entries in more than one row of this many may be smaller in another form.
const SPARSE: usize = 16;

/// The distinct cells of a kept column in one chunk, numbered as they come.
#[derive(Default)]
struct Distinct {
    numbers: FxHashMap<Cell, u32>,
    cells: Vec<Cell>,
}

impl Distinct {
    fn code(&mut self, number: f64, integer: impl FnOnce() -> Option<i128>) -> u32 {
        let bits = if number.is_nan() { f64::NAN } else { number }.to_bits();
        let cell = (bits, is_coarse(number).then(integer).flatten());
        *self.numbers.entry(cell).or_insert_with(|| {
            self.cells.push(cell);
            self.cells.len() as u32 - 1
        })
    }
}

/// What turns cells into codes.
enum Coder {
    /// The code of each entry of the batch's dictionary, or 0 until it is needed.
    Levels(Vec<u32>),
    Bins(EdgeSearch),
    Kept(Box<Distinct>),
}

/// What a column comes to when its chunk is full.
pub(crate) enum Finished {
    /// It has nothing but its fill.
    Absent,
    Sealed(Sealed),
    /// It may yet join others.
    Open(Group),
}

pub(crate) struct Pending<'i> {
    info: &'i ColumnInfo,
    coder: Coder,
    /// The codes, which are in one of these two: the first if the column is dense and they fit.
    narrow: Vec<u8>,
    wide: Vec<u32>,
    /// For a sparse column, the row of each code.
    places: Vec<u32>,
    /// For a sparse column, the entries of the batch.
    entries: Option<Entries>,
}

impl<'i> Pending<'i> {
    pub fn new(info: &'i ColumnInfo, backend: Backend) -> Self {
        let coder = match info.coding {
            Coding::Levels => Coder::Levels(Vec::new()),
            Coding::Listed(_) | Coding::Binned if info.fill.is_some() => Coder::Bins(EdgeSearch::new(info.edges())),
            Coding::Listed(_) | Coding::Binned => Coder::Bins(EdgeSearch::in_bulk(info.edges(), backend)),
            Coding::Kept => Coder::Kept(Box::default()),
        };
        Self { info, coder, narrow: Vec::new(), wide: Vec::new(), places: Vec::new(), entries: None }
    }

    /// The memory that a row of a dense column takes here.
    pub fn bytes_a_row(info: &ColumnInfo) -> usize {
        match info.coding {
            Coding::Kept => 128,
            _ if info.codes() > 256 => 4,
            _ => 1,
        }
    }

    /// Gets ready for the rows of another batch.
    pub fn begin(&mut self, column: &Column) -> Result<()> {
        if let (Coder::Levels(codes), Kind::Text(dictionary)) = (&mut self.coder, &column.kind) {
            *codes = vec![0; dictionary.len()];
        }
        if let Some(fill) = self.info.fill() {
            let is_alike = |theirs: f64| self.info.bin(theirs) == self.info.bin(fill);
            let entries = column.values.entries().filter(|entries| is_alike(entries.fill));
            self.entries = Some(entries.ok_or(PackError::Changed)?);
        }
        Ok(())
    }

    /// Writes the codes of a column's cells, given the row of each. A cell that the survey never saw is an error.
    fn code(&mut self, column: &Column, cells: &[f64], row: impl Fn(usize) -> usize, out: &mut [u32]) -> Result<()> {
        match (&mut self.coder, &column.kind) {
            (Coder::Levels(known), Kind::Text(dictionary)) => {
                out.fill(0);
                for (code, &cell) in out.iter_mut().zip(cells).filter(|(_, cell)| !cell.is_nan()) {
                    let known = &mut known[cell as usize];
                    if *known == 0 {
                        let position = self.info.levels().binary_search(&dictionary[cell as usize]);
                        *known = 1 + position.map_err(|_| PackError::Changed)? as u32;
                    }
                    *code = *known;
                }
            }
            (Coder::Levels(_), _) => return Err(PackError::Changed),
            (Coder::Bins(search), _) => {
                search.bins(cells, out);
                if let Coding::Listed(numbers) = &self.info.coding {
                    let is_listed = |(&bin, cell): (&u32, _)| bin == 0 || numbers.get(bin as usize - 1) == Some(cell);
                    out.iter().zip(cells).all(is_listed).then_some(()).ok_or(PackError::Changed)?;
                }
            }
            (Coder::Kept(distinct), _) => {
                for (at, (code, &cell)) in out.iter_mut().zip(cells).enumerate() {
                    *code = distinct.code(cell, || column.values.integer(row(at)));
                }
            }
        }
        Ok(())
    }

    pub fn is_sparse(&self) -> bool {
        self.info.fill.is_some()
    }

    /// Adds at most a tile of a dense column's rows, to a chunk that will have `capacity`.
    pub fn add_tile(&mut self, column: &Column, rows: Range<usize>, capacity: usize) -> Result<()> {
        let (mut cells, mut codes) = ([0.0; TILE], [0; TILE]);
        let (cells, codes) = (&mut cells[..rows.len()], &mut codes[..rows.len()]);
        column.values.read(rows.start, cells);
        self.code(column, cells, |at| rows.start + at, codes)?;
        if Self::bytes_a_row(self.info) == 1 {
            self.narrow.reserve_exact(capacity - self.narrow.len());
            self.narrow.extend(codes.iter().map(|&code| code as u8));
        } else {
            self.wide.extend_from_slice(codes);
        }
        Ok(())
    }

    /// Adds a sparse column's entries in these rows, to a chunk that has `held` rows already.
    pub fn add_entries(&mut self, column: &Column, rows: Range<usize>, held: usize) -> Result<()> {
        let Some(entries) = self.entries.take() else { return Ok(()) };
        let [first, end] = [rows.start, rows.end].map(|row| entries.rows.partition_point(|&at| (at as usize) < row));
        let (places, mut codes) = (&entries.rows[first..end], take(&mut self.wide));
        codes.resize(self.places.len() + places.len(), 0);
        self.code(column, &entries.cells[first..end], |at| places[at] as usize, &mut codes[self.places.len()..])?;
        self.places.extend(places.iter().map(|&row| (row as usize - rows.start + held) as u32));
        (self.wide, self.entries) = (codes, (end < entries.rows.len()).then_some(entries));
        Ok(())
    }

    /// Ends a chunk of this many rows.
    pub fn finish(&mut self, column: u32, rows: usize) -> Finished {
        let mut codes = take(&mut self.wide);
        codes.extend(take(&mut self.narrow).into_iter().map(u32::from));
        let mut kept = if let Coder::Kept(distinct) = &mut self.coder { Some(take(&mut **distinct)) } else { None };
        if let Some(fill) = self.info.fill() {
            let places = take(&mut self.places);
            if places.is_empty() {
                return Finished::Absent;
            }
            let common = kept.as_mut().map_or_else(|| self.info.bin(fill), |kept| kept.code(fill, || None));
            if places.len() * SPARSE < rows {
                let count = 1 + codes.iter().fold(common, |most, &code| most.max(code)) as usize;
                let key = Stream::Codes(Codes::exceptions(rows, count, common, &places, &codes));
                return Finished::Sealed(match kept {
                    Some(kept) => Sealed::kept(column, &key, &kept.cells),
                    None => Sealed::own(column, &key),
                });
            }
            let listed = std::mem::replace(&mut codes, vec![common; rows]);
            places.into_iter().zip(listed).for_each(|(row, code)| codes[row as usize] = code);
        }
        let Some(Distinct { cells, .. }) = kept else {
            return Finished::Open(Group::new(column, self.info.codes(), codes));
        };
        let choice = Choice::new(&codes);
        Finished::Sealed(if choice.bytes + 8 * cells.len() < 8 * rows {
            Sealed::kept(column, &choice.encode(&codes), &cells)
        } else {
            let by_row: Vec<Cell> = codes.iter().map(|&code| cells[code as usize]).collect();
            Sealed::kept(column, &Stream::Counting(rows as u32), &by_row)
        })
    }
}
