//! What each Arrow type means as a column.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch, new_empty_array};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use lodgepole_kernels::Interrupt;
use lodgepole_model::{Column, Kind, Table, Values};

use crate::cells::{Booleans, Chunks, Entries, Keyed, Nulls, Primitive};
use crate::levels::Levels;
use crate::{ReadError, seconds};

/// The batches as one table. Only strings are copied, once for each distinct one.
pub fn table_from_arrow(schema: &Schema, batches: &[RecordBatch]) -> Result<Table<'static>, ReadError> {
    let column = |(position, field): (usize, &Arc<Field>)| {
        let chunks: Option<Vec<_>> = batches.iter().map(|batch| batch.columns().get(position).cloned()).collect();
        column_from_arrow(field, &chunks.ok_or_else(|| unlike(field))?)
    };
    Ok(Table::new(schema.fields().iter().enumerate().map(column).collect::<Result<_, _>>()?)?)
}

/// The chunks, end to end, as a column with the field's name.
pub fn column_from_arrow(field: &Field, chunks: &[ArrayRef]) -> Result<Column<'static>, ReadError> {
    if chunks.iter().any(|chunk| chunk.data_type() != field.data_type()) {
        return Err(unlike(field));
    }
    joined(field, chunks, &Interrupt::default())
}

/// The same for chunks of any types that are null or have the kind of the field's.
pub(crate) fn joined(field: &Field, chunks: &[ArrayRef], interrupt: &Interrupt) -> Result<Column<'static>, ReadError> {
    let unusable = || ReadError::Type { column: field.name().clone(), kind: field.data_type().to_string() };
    // With no chunks, an empty one still shows whether the type can be read.
    let empty = if chunks.is_empty() { vec![new_empty_array(field.data_type())] } else { Vec::new() };
    let mut converter = Converter::default();
    let mut parts = Vec::new();
    for chunk in chunks.iter().chain(&empty) {
        interrupt.check()?;
        parts.push(converter.values(chunk).ok_or_else(unusable)?);
    }
    Ok(Column::new(kind(field.data_type(), &converter.levels), Chunks::new(parts)).named(field.name()))
}

fn unlike(field: &Field) -> ReadError {
    ReadError::Chunks { column: field.name().clone(), kind: field.data_type().to_string() }
}

fn kind(data_type: &DataType, levels: &Levels) -> Kind {
    match data_type {
        DataType::Boolean => Kind::Boolean,
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            Kind::Text(levels.texts.iter().map(|&text| text.to_owned()).collect())
        }
        DataType::Date32 | DataType::Date64 => Kind::Instant { zone: None },
        DataType::Timestamp(_, zone) => {
            Kind::Instant { zone: zone.as_deref().filter(|zone| !zone.is_empty()).map(str::to_owned) }
        }
        DataType::Dictionary(_, entries) if entries.is_numeric() => Kind::Code,
        DataType::Dictionary(_, entries) => kind(entries, levels),
        _ => Kind::Number,
    }
}

/// What the chunks of a column share.
#[derive(Default)]
struct Converter<'a> {
    levels: Levels<'a>,
    /// Chunks often share one dictionary, which is then converted once.
    dictionary: Option<(&'a ArrayRef, Entries)>,
}

impl<'a> Converter<'a> {
    fn values(&mut self, array: &'a dyn Array) -> Option<Box<dyn Values>> {
        use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};
        const MILLI: i64 = 1_000;
        const MICRO: i64 = 1_000_000;
        const NANO: i64 = 1_000_000_000;
        Some(match *array.data_type() {
            DataType::Null => Box::new(Nulls(array.len())),
            DataType::Boolean => Box::new(Booleans(array.as_boolean().clone())),
            DataType::Int8 => integers::<Int8Type>(array, f64::from),
            DataType::Int16 => integers::<Int16Type>(array, f64::from),
            DataType::Int32 => integers::<Int32Type>(array, f64::from),
            DataType::Int64 => integers::<Int64Type>(array, |value| value as f64),
            DataType::UInt8 => integers::<UInt8Type>(array, f64::from),
            DataType::UInt16 => integers::<UInt16Type>(array, f64::from),
            DataType::UInt32 => integers::<UInt32Type>(array, f64::from),
            DataType::UInt64 => integers::<UInt64Type>(array, |value| value as f64),
            DataType::Float16 => reals::<Float16Type>(array, f64::from),
            DataType::Float32 => reals::<Float32Type>(array, f64::from),
            DataType::Float64 => reals::<Float64Type>(array, |value| value),
            DataType::Decimal32(_, scale) => decimals::<Decimal32Type>(array, scale, |digits| Some(digits.into())),
            DataType::Decimal64(_, scale) => decimals::<Decimal64Type>(array, scale, |digits| Some(digits.into())),
            DataType::Decimal128(_, scale) => decimals::<Decimal128Type>(array, scale, Some),
            DataType::Decimal256(_, scale) => decimals::<Decimal256Type>(array, scale, |digits| digits.to_i128()),
            DataType::Date32 => reals::<Date32Type>(array, |days| f64::from(days) * 86_400.0),
            DataType::Date64 => ticks::<Date64Type, MILLI>(array),
            DataType::Timestamp(Second, _) => ticks::<TimestampSecondType, 1>(array),
            DataType::Timestamp(Millisecond, _) => ticks::<TimestampMillisecondType, MILLI>(array),
            DataType::Timestamp(Microsecond, _) => ticks::<TimestampMicrosecondType, MICRO>(array),
            DataType::Timestamp(Nanosecond, _) => ticks::<TimestampNanosecondType, NANO>(array),
            DataType::Duration(Second) => ticks::<DurationSecondType, 1>(array),
            DataType::Duration(Millisecond) => ticks::<DurationMillisecondType, MILLI>(array),
            DataType::Duration(Microsecond) => ticks::<DurationMicrosecondType, MICRO>(array),
            DataType::Duration(Nanosecond) => ticks::<DurationNanosecondType, NANO>(array),
            DataType::Time32(Second) => ticks::<Time32SecondType, 1>(array),
            DataType::Time32(Millisecond) => ticks::<Time32MillisecondType, MILLI>(array),
            DataType::Time64(Microsecond) => ticks::<Time64MicrosecondType, MICRO>(array),
            DataType::Time64(Nanosecond) => ticks::<Time64NanosecondType, NANO>(array),
            DataType::Utf8 => self.strings(array.as_string::<i32>().iter()),
            DataType::LargeUtf8 => self.strings(array.as_string::<i64>().iter()),
            DataType::Utf8View => self.strings(array.as_string_view().iter()),
            DataType::Dictionary(..) => {
                let array = array.as_any_dictionary();
                Box::new(Keyed { keys: self.values(array.keys())?, entries: self.entries(array.values())? })
            }
            _ => return None,
        })
    }

    fn strings(&mut self, cells: impl Iterator<Item = Option<&'a str>>) -> Box<dyn Values> {
        let position = |cell: Option<_>| cell.map_or(f64::NAN, |text| self.levels.position(text) as f64);
        Box::new(cells.map(position).collect::<Vec<_>>())
    }

    fn entries(&mut self, dictionary: &'a ArrayRef) -> Option<Entries> {
        if let Some((last, entries)) = &self.dictionary
            && last.to_data().ptr_eq(&dictionary.to_data())
        {
            return Some(Arc::clone(entries));
        }
        let values = self.values(dictionary)?;
        let mut table = vec![0.0; values.rows()];
        values.read(0, &mut table);
        let entries = Arc::new((values, table));
        self.dictionary = Some((dictionary, Arc::clone(&entries)));
        Some(entries)
    }
}

trait Convert<T>: Fn(T) -> f64 + Send + Sync + 'static {}
impl<T, F: Fn(T) -> f64 + Send + Sync + 'static> Convert<T> for F {}

fn reals<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Convert<T::Native>) -> Box<dyn Values> {
    Box::new(Primitive::<T, _> { array: array.as_primitive().clone(), convert, integer: |_| None })
}

fn integers<T>(array: &dyn Array, convert: impl Convert<T::Native>) -> Box<dyn Values>
where
    T: ArrowPrimitiveType<Native: Into<i128>>,
{
    Box::new(Primitive::<T, _> { array: array.as_primitive().clone(), convert, integer: |value| Some(value.into()) })
}

fn ticks<T: ArrowPrimitiveType<Native: Into<i64>>, const PER_SECOND: i64>(array: &dyn Array) -> Box<dyn Values> {
    reals::<T>(array, |ticks: T::Native| {
        let ticks: i64 = ticks.into();
        seconds(ticks.div_euclid(PER_SECOND), (ticks.rem_euclid(PER_SECOND) * (1_000_000_000 / PER_SECOND)) as u32)
    })
}

fn decimals<T>(array: &dyn Array, scale: i8, narrow: fn(T::Native) -> Option<i128>) -> Box<dyn Values>
where
    T: ArrowPrimitiveType<Native: Display>,
{
    // Digits below 2^53 and a power of ten up to 10^22 are both exact, so their quotient is correctly rounded.
    let divisor = (0..=22).contains(&scale).then(|| 10u128.pow(scale as u32) as f64);
    let convert = move |digits: T::Native| match (narrow(digits), divisor) {
        (Some(small), Some(divisor)) if small.unsigned_abs() < 1 << 53 => small as i64 as f64 / divisor,
        _ => format!("{digits}e{}", -i32::from(scale)).parse().unwrap_or(f64::NAN),
    };
    let integer = if scale == 0 { narrow } else { |_| None };
    Box::new(Primitive::<T, _> { array: array.as_primitive().clone(), convert, integer })
}
