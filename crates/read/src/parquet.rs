//! Parquet files, decoded a column to a thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use bytes::Bytes;
use lodgepole_kernels::Team;
use lodgepole_model::{Column, Kind, Table};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use crate::options::{Reading, Wanted};
use crate::{ReadError, ReadOptions, arrow};

/// Few enough to decode between two looks at the interrupt.
const BATCH_ROWS: usize = 1 << 16;

pub fn read(bytes: Bytes, options: &ReadOptions, team: &Team) -> Result<Table<'static>, ReadError> {
    let metadata = guarded(|| ArrowReaderMetadata::load(&bytes, Default::default()).map_err(damaged))?;
    let plain = guarded(|| without_number_dictionaries(&metadata))?;
    let (index, known) = (pandas_index(&metadata), options.known());
    let is_data = |name: &String| {
        let in_index = index.contains(name) || name.starts_with("__index_level_");
        let named = options.text_columns.contains(name) || options.skip.contains(name);
        !in_index || named || known.iter().any(|column| column.0 == name)
    };
    let names = metadata.schema().fields().iter().map(|field| field.name().clone()).enumerate();
    let wanted = options.choose(names.filter(|(_, name)| is_data(name)).collect())?;
    let columns = team.map(&wanted, |wanted| {
        let mut column = guarded(|| column(&bytes, &plain, wanted, options))?;
        let written = metadata.schema().field(wanted.position).data_type();
        let was_dictionary = matches!(written, DataType::Dictionary(_, entries) if entries.is_numeric());
        let is_plain = matches!(column.kind, Kind::Number | Kind::Boolean);
        if was_dictionary || (wanted.reading == Reading::Category(None) && is_plain) {
            column.kind = Kind::Code;
        }
        Ok::<_, ReadError>(column)
    });
    options.interrupt.check()?;
    let kept = columns.into_iter().zip(&wanted).filter(|(column, wanted)| column.is_ok() || wanted.required);
    Ok(Table::new(kept.map(|(column, _)| column).collect::<Result<_, _>>()?)?)
}

fn column(
    bytes: &Bytes,
    metadata: &ArrowReaderMetadata,
    wanted: &Wanted,
    options: &ReadOptions,
) -> Result<Column<'static>, ReadError> {
    let batches = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes.clone(), metadata.clone())
        .with_projection(ProjectionMask::roots(metadata.parquet_schema(), [wanted.position]))
        .with_batch_size(BATCH_ROWS);
    let mut chunks = Vec::new();
    for batch in batches.build().map_err(damaged)? {
        options.interrupt.check()?;
        chunks.extend_from_slice(batch.map_err(damaged)?.columns());
    }
    let column = arrow::column(metadata.schema().field(wanted.position), &chunks, &options.interrupt)?;
    let promised = metadata.metadata().file_metadata().num_rows();
    if i64::try_from(column.rows()) != Ok(promised) {
        return Err(damaged(format!("column {:?} has {} of {promised} rows", wanted.name, column.rows())));
    }
    Ok(column.named(&wanted.name))
}

/// The decoder cannot rebuild every dictionary that pandas writes, so all but those of strings are read as values.
fn without_number_dictionaries(metadata: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata, ReadError> {
    let plain = |field: &FieldRef| match field.data_type() {
        DataType::Dictionary(_, entries) if !entries.is_string() => {
            Field::clone(field).with_data_type((**entries).clone())
        }
        _ => Field::clone(field),
    };
    let fields: Fields = metadata.schema().fields().iter().map(plain).collect();
    if &fields == metadata.schema().fields() {
        return Ok(metadata.clone());
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options).map_err(damaged)
}

/// The columns that pandas would turn back into an index.
fn pandas_index(metadata: &ArrowReaderMetadata) -> Vec<String> {
    let note = metadata.schema().metadata().get("pandas");
    let note: serde_json::Value = note.and_then(|note| serde_json::from_str(note).ok()).unwrap_or_default();
    note["index_columns"].as_array().into_iter().flatten().filter_map(|name| Some(name.as_str()?.into())).collect()
}

/// The decoder panics on some damaged pages.
fn guarded<T>(decode: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(damaged("a page cannot be decoded")))
}

fn damaged(cause: impl ToString) -> ReadError {
    ReadError::Parquet(cause.to_string())
}
