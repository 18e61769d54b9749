//! One column in one chunk: the bytes of a group, written and read.
//!
//! A group is a stream of codes, and then what they mean to each of its columns.

use bytes::{Buf, Bytes};
use xxhash_rust::xxh3::xxh3_64;

use crate::cocode::Group;
use crate::directory::{Coding, ColumnInfo, GroupInfo};
use crate::stream::{Choice, Stream, take};

/// Stands for a cell that is not a large integer, in a list that has some.
const NO_INTEGER: i128 = i128::MIN;

/// A cell as it is kept: its bits, and its exact value if it is a large integer.
pub(crate) type Cell = (u64, Option<i128>);

/// The bytes that a table gives to each code of a column that has this many.
pub(crate) fn code_bytes(count: usize) -> usize {
    match count {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}

/// A group that is ready for the file.
pub(crate) struct Sealed {
    pub info: GroupInfo,
    pub bytes: Vec<u8>,
}

impl Sealed {
    fn new(columns: Vec<u32>, key: &Stream, meanings: impl FnOnce(&mut Vec<u8>)) -> Self {
        let mut bytes = Vec::new();
        key.write(&mut bytes);
        meanings(&mut bytes);
        Self { info: GroupInfo { columns, length: bytes.len() as u64, checksum: xxh3_64(&bytes).to_le_bytes() }, bytes }
    }

    /// A column whose codes are the stream's.
    pub fn own(column: u32, codes: &Stream) -> Self {
        Self::new(vec![column], codes, |_| {})
    }

    pub fn group(group: &Group) -> Self {
        let key = group.alone.unwrap_or_else(|| Choice::new(&group.key)).encode(&group.key);
        Self::new(group.members.iter().map(|member| member.column).collect(), &key, |out| {
            for member in &group.members {
                member.table.iter().for_each(|code| out.extend(&code.to_le_bytes()[..code_bytes(member.count)]));
            }
        })
    }

    /// A kept column, whose codes are positions among these cells.
    pub fn kept(column: u32, key: &Stream, cells: &[Cell]) -> Self {
        let cells = &cells[..key.count()];
        Self::new(vec![column], key, |out| {
            let has_integers = cells.iter().any(|(_, integer)| integer.is_some());
            out.push(has_integers.into());
            out.extend(cells.iter().flat_map(|(bits, _)| bits.to_le_bytes()));
            if has_integers {
                out.extend(cells.iter().flat_map(|(_, integer)| integer.unwrap_or(NO_INTEGER).to_le_bytes()));
            }
        })
    }
}

/// What a group's codes mean to one of its columns.
enum Meaning {
    /// The column's code for each of the group's, in this many bytes each.
    Table(Bytes, usize),
    /// The column's cell for each.
    Cells { numbers: Bytes, integers: Bytes },
}

/// One column's cells in one chunk.
pub(crate) struct Piece {
    pub key: Stream,
    /// Unset if the codes are the column's own.
    meaning: Option<Box<Meaning>>,
}

fn look_up<const WIDTH: usize>(table: &[u8], codes: &mut [u32]) {
    let table = table.as_chunks::<WIDTH>().0;
    for code in codes {
        let mut word = [0; 4];
        word[..WIDTH].copy_from_slice(&table[*code as usize]);
        *code = u32::from_le_bytes(word);
    }
}

impl Piece {
    /// A piece for each of a group's columns, if its bytes are sound.
    pub fn read(mut bytes: Bytes, rows: u32, columns: &[&ColumnInfo]) -> Option<Vec<Self>> {
        let key = Stream::read(&mut bytes, rows)?;
        let (count, is_shared) = (key.count(), columns.len() > 1);
        let mut piece = |column: &&ColumnInfo| {
            let meaning = if column.coding == Coding::Kept {
                let has_integers = usize::from(bytes.try_get_u8().ok().filter(|&flag| flag <= 1)?);
                let (numbers, integers) = (take(&mut bytes, 8 * count)?, take(&mut bytes, 16 * count * has_integers)?);
                Meaning::Cells { numbers, integers }
            } else if is_shared {
                let width = code_bytes(column.codes());
                let table = take(&mut bytes, width * count)?;
                let code = |bytes: &[u8]| bytes.iter().rev().fold(0, |code, &byte| code << 8 | usize::from(byte));
                table.chunks(width).all(|bytes| code(bytes) < column.codes()).then_some(Meaning::Table(table, width))?
            } else {
                return (count <= column.codes()).then(|| Self { key: key.clone(), meaning: None });
            };
            Some(Self { key: key.clone(), meaning: Some(Box::new(meaning)) })
        };
        let pieces = columns.iter().map(&mut piece).collect::<Option<_>>()?;
        bytes.is_empty().then_some(pieces)
    }

    /// Turns codes of the key into the column's, unless it is kept.
    pub fn translate(&self, codes: &mut [u32]) {
        match self.meaning.as_deref() {
            Some(Meaning::Table(table, 1)) => look_up::<1>(table, codes),
            Some(Meaning::Table(table, 2)) => look_up::<2>(table, codes),
            Some(Meaning::Table(table, _)) => look_up::<4>(table, codes),
            _ => {}
        }
    }

    /// Writes the cells that codes of the key stand for. The codes are used up.
    pub fn cells(&self, column: &ColumnInfo, codes: &mut [u32], out: &mut [f64]) {
        if let Some(Meaning::Cells { numbers, .. }) = self.meaning.as_deref() {
            let numbers = numbers.as_chunks().0;
            out.iter_mut().zip(codes).for_each(|(cell, code)| *cell = f64::from_le_bytes(numbers[*code as usize]));
        } else {
            self.translate(codes);
            column.cells(codes, out);
        }
    }

    pub fn integer(&self, row: usize) -> Option<i128> {
        let Meaning::Cells { integers, .. } = self.meaning.as_deref()? else { return None };
        let mut code = [0];
        self.key.decode(row, &mut code);
        let integer = i128::from_le_bytes(*integers.as_chunks().0.get(code[0] as usize)?);
        (integer != NO_INTEGER).then_some(integer)
    }
}
