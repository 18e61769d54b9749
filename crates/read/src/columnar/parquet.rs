//! Parquet, which is fetched and decoded a page at a time, however large its row groups are.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Container, Decoder};
use crate::input::{Cursor, Stored};
use crate::source::{overlaps, starts};
use crate::{ReadError, limits};

pub struct Parquet {
    bytes: Stored,
    written: SchemaRef,
    metadata: ArrowReaderMetadata,
    /// The first row of each row group, and then the number of rows.
    starts: Vec<u64>,
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::damaged("Parquet", cause)
}

impl Parquet {
    pub fn open(bytes: &Stored) -> Result<Self, ReadError> {
        let metadata = ArrowReaderMetadata::load(bytes, Default::default()).map_err(damaged)?;
        let starts = starts(metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64));
        if starts.last().and_then(|&rows| i64::try_from(rows).ok())
            != Some(metadata.metadata().file_metadata().num_rows())
        {
            return Err(damaged("its row groups do not add up to its rows"));
        }
        let sizes = metadata.metadata().row_groups().iter().map(|group| group.total_byte_size().unsigned_abs());
        limits::check_expansion(bytes.len, sizes.fold(0, u64::saturating_add))?;
        let written = Arc::clone(metadata.schema());
        Ok(Self { bytes: bytes.clone(), written, metadata: without_number_dictionaries(metadata)?, starts })
    }
}

impl Container for Parquet {
    fn schema(&self) -> &Schema {
        &self.written
    }

    fn rows(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    fn decoder(&self, positions: &[usize], rows: Range<u64>, size: usize) -> Result<Decoder, ReadError> {
        let groups: Vec<_> = overlaps(&self.starts, rows).collect();
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.bytes.clone(), self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), positions.iter().copied()))
            .with_row_groups(groups.iter().map(|group| group.0).collect())
            .with_batch_size(size);
        if let Some((_, within)) = groups.first().filter(|group| group.1.start > 0) {
            builder = builder.with_offset(within.start as usize);
        }
        Ok(Box::new(builder.build().map_err(damaged)?.map(|batch| batch.map_err(damaged))))
    }
}

/// The decoder cannot rebuild every dictionary that pandas writes, so all but those of strings are read as values.
fn without_number_dictionaries(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata, ReadError> {
    let plain = |field: &FieldRef| match field.data_type() {
        DataType::Dictionary(_, entries) if !entries.is_string() => {
            Field::clone(field).with_data_type((**entries).clone())
        }
        _ => Field::clone(field),
    };
    let fields: Fields = metadata.schema().fields().iter().map(plain).collect();
    if &fields == metadata.schema().fields() {
        return Ok(metadata);
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options).map_err(damaged)
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Cursor>;

    /// Only pages' headers are read in this way.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(self.reader(start, 1 << 10))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if self.len.saturating_sub(start) < length as u64 {
            return Err(ParquetError::EOF(format!("{length} bytes at {start} are past the end")));
        }
        Ok(self.read(start, length)?.into())
    }
}
