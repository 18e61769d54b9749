//! An opened packed file, and tables of any of its rows and columns.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomic_write_file::AtomicWriteFile;
use bytes::Bytes;
use lodgepole_data::Context;
use lodgepole_model::{Column, Table};
use memmap2::Mmap;
use xxhash_rust::xxh3::xxh3_64;

use crate::column::{PackedColumn, Span};
use crate::directory::{self, ChunkInfo, Directory, GroupInfo, Heading};
use crate::error::Result;
use crate::piece::Piece;
use crate::writer::{self, Plan};
use crate::{PackError, PackOptions, Share, Source};

/// Consecutive rows, and their bytes.
pub(crate) struct Chunk {
    pub info: ChunkInfo,
    bytes: Bytes,
}

impl Chunk {
    /// Each group, and where its bytes are.
    pub fn groups(&self) -> impl Iterator<Item = (&GroupInfo, Range<usize>)> {
        self.info.groups.iter().scan(0, |end, group| {
            *end += group.length as usize;
            Some((group, *end - group.length as usize..*end))
        })
    }

    /// Checks a group, and gives a piece for each of its columns.
    pub fn pieces(&self, group: &GroupInfo, place: Range<usize>, heading: &Heading) -> Result<Vec<Piece>> {
        let bytes = self.bytes.slice(place);
        if xxh3_64(&bytes).to_le_bytes() != group.checksum {
            return Err(PackError::Damaged("some cells do not match their checksum"));
        }
        let columns: Vec<_> = group.columns.iter().map(|&at| &heading.columns[at as usize]).collect();
        Piece::read(bytes, self.info.rows, &columns).ok_or(PackError::Damaged("some cells cannot be decoded"))
    }
}

/// A packed file whose directory has been checked. Cells are checked when a table of them is asked for.
pub struct Packed {
    pub(crate) heading: Arc<Heading>,
    pub(crate) chunks: Vec<Chunk>,
    path: Option<PathBuf>,
}

impl Packed {
    /// Reads a packed file's contents, with no copy.
    pub fn from_bytes(bytes: impl Into<Bytes>) -> Result<Self> {
        let (Directory { heading, chunks }, mut rest) = Directory::read(&bytes.into())?;
        let chunks = chunks.into_iter().map(|info| Chunk { bytes: rest.split_to(info.length() as usize), info });
        Ok(Self { heading: Arc::new(heading), chunks: chunks.collect(), path: None })
    }

    /// Maps an open file. While it is in use it may be replaced or deleted, but not rewritten in place.
    #[allow(unsafe_code, reason = "a memory map")]
    pub fn map(file: &File) -> Result<Self> {
        // SAFETY: the map is only read, and Lodgepole replaces a packed file by renaming, never in place. That no
        // other program does so is a documented condition of use, as it is for any mapped file.
        let map = unsafe { Mmap::map(file) }.map_err(|source| PackError::Io { action: "map", source })?;
        Self::from_bytes(Bytes::from_owner(map))
    }

    /// Opens a file and [maps](Self::map) it.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|source| PackError::Io { action: "open", source });
        let packed = file.and_then(|file| Self::map(&file)).map_err(|error| error.in_file(path))?;
        Ok(Self { path: Some(path.to_owned()), ..packed })
    }

    /// Puts together rows that participants packed together, or parts of one file that have the same columns.
    pub fn join(parts: impl IntoIterator<Item = Self>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let mut joined = parts.next().ok_or(PackError::Unrelated)?;
        for part in parts {
            (part.heading == joined.heading).then(|| joined.chunks.extend(part.chunks)).ok_or(PackError::Unrelated)?;
        }
        joined.chunks.sort_by_key(|chunk| chunk.info.first_row);
        let are_apart = joined.chunks.is_sorted_by(|a, b| a.info.end() <= b.info.first_row);
        are_apart.then_some(Self { path: None, ..joined }).ok_or(PackError::Unrelated)
    }

    /// The number of rows in the whole table.
    pub fn rows(&self) -> u64 {
        self.heading.total_rows
    }

    /// The limit under which the bins were chosen.
    pub fn max_bin(&self) -> usize {
        self.heading.max_bin
    }

    /// Each column's name.
    pub fn names(&self) -> impl ExactSizeIterator<Item = Option<&str>> {
        self.heading.columns.iter().map(|column| column.name.as_deref())
    }

    pub(crate) fn blame(&self, error: PackError) -> PackError {
        if let Some(path) = &self.path { error.in_file(path) } else { error }
    }

    /// Every row and column.
    pub fn whole(&self, context: Context) -> Result<Table<'static>> {
        self.table(std::slice::from_ref(&(0..self.rows())), &Vec::from_iter(0..self.names().len()), context)
    }

    /// These ranges of rows, one after another, of the columns at these positions. It checks their bytes and touches
    /// no others. The table keeps the map alive.
    pub fn table(&self, rows: &[Range<u64>], columns: &[usize], context: Context) -> Result<Table<'static>> {
        self.load(rows, columns, context).map_err(|error| self.blame(error))
    }

    /// The chunks that hold these rows.
    fn spans(&self, ranges: &[Range<u64>]) -> Result<Vec<(&Chunk, Span)>> {
        let (mut spans, mut start) = (Vec::new(), 0);
        for range in ranges {
            let mut row = range.start;
            while row < range.end {
                let chunk = self.chunks.get(self.chunks.partition_point(|chunk| chunk.info.end() <= row));
                let chunk = chunk.filter(|chunk| chunk.info.first_row <= row).ok_or(PackError::Rows(range.clone()))?;
                let rows = chunk.info.end().min(range.end) - row;
                spans.push((chunk, Span { start, skip: (row - chunk.info.first_row) as u32, rows: rows as u32 }));
                (row, start) = (row + rows, start + rows as usize);
            }
        }
        Ok(spans)
    }

    fn load(&self, rows: &[Range<u64>], columns: &[usize], context: Context) -> Result<Table<'static>> {
        let (spans, count) = (self.spans(rows)?, self.heading.columns.len());
        let mut pieces: Vec<Option<Vec<_>>> = (0..count).map(|_| None).collect();
        for &asked in columns {
            *pieces.get_mut(asked).ok_or(PackError::Column { asked, columns: count })? = Some(Vec::new());
        }
        for (chunk, span) in &spans {
            let is_wanted = |group: &GroupInfo| group.columns.iter().any(|&at| pieces[at as usize].is_some());
            let wanted: Vec<_> = chunk.groups().filter(|(group, _)| is_wanted(group)).collect();
            for wanted in wanted.chunks(4096) {
                let read = context.team.map(wanted, |(group, place)| {
                    context.interrupt.check()?;
                    chunk.pieces(group, place.clone(), &self.heading)
                });
                for ((group, _), read) in wanted.iter().zip(read) {
                    for (&at, piece) in group.columns.iter().zip(read?) {
                        if let Some(pieces) = &mut pieces[at as usize] {
                            // Most sparse columns have one piece, and a vector's first guess is four.
                            pieces.reserve_exact(usize::from(pieces.is_empty()));
                            pieces.push((*span, piece));
                        }
                    }
                }
            }
        }
        let (rows, mut made) = (spans.iter().map(|(_, span)| span.rows as usize).sum(), vec![None; count]);
        let column = |&at: &usize| {
            let make = || Arc::new(PackedColumn::new(&self.heading, at, rows, pieces[at].take().unwrap_or_default()));
            let (info, values) = (&self.heading.columns[at], Arc::clone(made[at].get_or_insert_with(make)));
            Column { name: info.name.clone(), kind: info.kind.kind(), values }
        };
        Ok(Table::new(columns.iter().map(column).collect())?)
    }

    /// The parts of the file, in order.
    fn contents(&self) -> impl Iterator<Item = Bytes> {
        let chunks = self.chunks.iter().map(|chunk| chunk.info.clone()).collect();
        let directory = Directory { heading: (*self.heading).clone(), chunks }.to_bytes();
        let cells = self.chunks.iter().map(|chunk| chunk.bytes.clone());
        [directory::header().into()].into_iter().chain(cells).chain([directory.into()])
    }

    /// The size of the file.
    pub fn bytes(&self) -> u64 {
        self.contents().map(|part| part.len() as u64).sum()
    }

    /// Writes the file's contents again.
    pub fn write(&self, out: &mut dyn Write) -> Result<()> {
        self.contents().try_for_each(|part| out.write_all(&part)).map_err(PackError::unwritable)
    }

    /// Writes the file's contents to a path. A reader of the path sees the old file or the new one, never a part.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || {
            let mut file = AtomicWriteFile::open(path).map_err(PackError::unwritable)?;
            self.write(&mut file)?;
            file.commit().map_err(PackError::unwritable)
        };
        write().map_err(|error| error.in_file(path))
    }

    /// Writes a packed file of only these rows and columns. The rows keep their numbers, and the columns their bins.
    pub fn write_part(&self, rows: Range<u64>, columns: &[usize], out: &mut dyn Write, context: Context) -> Result<()> {
        let table = self.table(std::slice::from_ref(&rows), columns, context)?;
        let share = Share { parts: vec![(rows.start, &table)], total_rows: self.rows() };
        let columns = columns.iter().map(|&at| self.heading.columns[at].clone()).collect();
        let heading = Heading { columns, max_bin: self.max_bin(), total_rows: self.rows() };
        writer::write(&share, Plan::new(heading, share.cells_a_row(), PackOptions::default().memory), out, context)
            .map(drop)
    }
}
