//! Arrow IPC, as a file (Feather) or as a stream. It is decoded a record batch at a time, as it was written.

use std::ops::Range;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{Schema, SchemaRef};

use super::{Container, Decoder};
use crate::ReadError;
use crate::input::Stored;
use crate::source::{overlaps, starts};

/// The decoder searches its list of chosen columns for each of the file's, so for more it is faster to decode them all.
const MOST_CHOSEN: usize = 500;

pub struct Ipc {
    bytes: Stored,
    schema: SchemaRef,
    /// The first row of each record batch, and then the number of rows.
    starts: Vec<u64>,
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged("Arrow IPC", cause)
}

/// The record batches from the one numbered `first` on.
fn batches(
    bytes: &Stored,
    columns: Option<&[usize]>,
    first: usize,
) -> Result<Box<dyn RecordBatchReader + Send>, ReadError> {
    let (source, columns) = (bytes.reader(0, 1 << 16), columns.map(<[_]>::to_vec));
    if bytes.read(0, 1)? == b"A" {
        let mut reader = FileReader::try_new(source, columns).map_err(damaged)?;
        if first > 0 {
            reader.set_index(first).map_err(damaged)?;
        }
        return Ok(Box::new(reader));
    }
    // A stream has no index, and its dictionaries may change on the way.
    let mut reader = StreamReader::try_new(source, columns).map_err(damaged)?;
    reader.by_ref().take(first).try_for_each(|batch| batch.map(drop)).map_err(damaged)?;
    Ok(Box::new(reader))
}

impl Ipc {
    pub fn open(bytes: &Stored) -> Result<Self, ReadError> {
        let lengths = batches(bytes, Some(&[]), 0)?.map(|batch| batch.map(|batch| batch.num_rows() as u64));
        let starts = starts(lengths.collect::<Result<Vec<_>, _>>().map_err(damaged)?);
        Ok(Self { bytes: bytes.clone(), schema: batches(bytes, None, 0)?.schema(), starts })
    }
}

impl Container for Ipc {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn rows(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    fn decoder(&self, positions: &[usize], rows: Range<u64>, _size: usize) -> Result<Decoder, ReadError> {
        let (first, within) = overlaps(&self.starts, rows).next().unwrap_or_default();
        let mut skip = within.start as usize;
        let (early, late) = match positions.len() {
            ..=MOST_CHOSEN => (Some(positions), None),
            _ => (None, Some(positions.to_vec())),
        };
        Ok(Box::new(batches(&self.bytes, early, first)?.map(move |batch| {
            let batch = batch.and_then(|batch| late.as_ref().map_or(Ok(batch.clone()), |late| batch.project(late)));
            let (batch, skip) = (batch.map_err(damaged)?, std::mem::take(&mut skip));
            Ok(batch.slice(skip, batch.num_rows() - skip))
        })))
    }
}
