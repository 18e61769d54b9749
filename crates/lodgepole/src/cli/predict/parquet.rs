//! The output as Parquet.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray, UInt64Array,
};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{Field, Numbers, Sink, microseconds};
use crate::Kind;

/// A row group is held in memory until it is this large.
const GROUP_BYTES: usize = 32 << 20;

pub struct Writer<'a> {
    /// It needs a destination that can move between threads, so it fills a buffer that is emptied into `out`.
    writer: ArrowWriter<Vec<u8>>,
    out: &'a mut dyn Write,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write, outline: &[Field]) -> io::Result<Self> {
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(Self { writer: ArrowWriter::try_new(Vec::new(), batch(outline)?.schema(), Some(properties))?, out })
    }

    fn drain(&mut self) -> io::Result<()> {
        self.out.write_all(&std::mem::take(self.writer.inner_mut()))
    }
}

impl Sink for Writer<'_> {
    fn write(&mut self, fields: &[Field]) -> io::Result<()> {
        self.writer.write(&batch(fields)?)?;
        if self.writer.in_progress_size() > GROUP_BYTES {
            self.writer.flush()?;
        }
        self.drain()
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.finish()?;
        self.drain()
    }
}

fn batch(fields: &[Field]) -> io::Result<RecordBatch> {
    let nullable = fields.iter().map(|field| (&field.name, array(field), true));
    RecordBatch::try_from_iter_with_nullable(nullable).map_err(io::Error::other)
}

fn array(field: &Field) -> ArrayRef {
    fn collect<A: FromIterator<Option<T>>, T>(field: &Field, convert: impl Fn(usize, f64) -> T) -> A {
        let cells = field.column.to_vec().into_iter().enumerate();
        cells.map(|(row, cell)| (!cell.is_nan()).then(|| convert(row, cell))).collect()
    }
    match (&field.column.kind, field.numbers) {
        (Kind::Text(words), _) => Arc::new(collect::<StringArray, _>(field, |_, cell| &words[cell as usize])),
        (Kind::Boolean, _) => Arc::new(collect::<BooleanArray, _>(field, |_, cell| cell != 0.0)),
        (Kind::Instant { zone }, _) => {
            let instants: TimestampMicrosecondArray = collect(field, |_, cell| microseconds(cell));
            Arc::new(instants.with_timezone_opt(zone.clone()))
        }
        (_, Numbers::Real) => Arc::new(collect::<Float64Array, _>(field, |_, cell| cell)),
        (_, Numbers::Signed) => Arc::new(collect::<Int64Array, _>(field, |row, cell| field.integer(row, cell) as i64)),
        (_, Numbers::Unsigned) => {
            Arc::new(collect::<UInt64Array, _>(field, |row, cell| field.integer(row, cell) as u64))
        }
        (_, Numbers::Spelt) => Arc::new(collect::<StringArray, _>(field, |row, cell| field.spelt(row, cell))),
    }
}
