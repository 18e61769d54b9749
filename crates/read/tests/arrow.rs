//! Arrow arrays and Parquet files.

mod common;

use std::sync::Arc;

use arrow_array::types::{Float16Type, Int8Type};
use arrow_array::*;
use arrow_schema::{DataType, Field};
use common::*;
use lodgepole_model::{Column, InputKind};
use lodgepole_read::{ReadOptions, column_from_arrow};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn column(chunks: &[ArrayRef]) -> Column<'static> {
    column_from_arrow(&Field::new("a", chunks[0].data_type().clone(), true), chunks).unwrap()
}

fn one(array: impl Array + 'static) -> Column<'static> {
    column(&[Arc::new(array)])
}

fn keyed(keys: &[Option<i8>], entries: impl Array + 'static) -> ArrayRef {
    Arc::new(DictionaryArray::<Int8Type>::new(keys.iter().collect(), Arc::new(entries)))
}

#[test]
fn each_type_has_its_meaning() {
    let half = <Float16Type as ArrowPrimitiveType>::Native::from_f32(1.5);
    for (column, expected) in [
        (one(Float16Array::from(vec![half])), "a=1.5"),
        (one(UInt8Array::from(vec![Some(255), None])), "a=255 _"),
        (one(BooleanArray::from(vec![Some(true), None, Some(false)])), "a:Boolean=1 _ 0"),
        (one(NullArray::new(2)), "a=_ _"),
        (one(LargeStringArray::from(vec![Some("x"), None, Some("")])), "a='x' _ ''"),
        (one(StringViewArray::from(vec!["x", "y", "x"])), "a='x' 'y' 'x'"),
        (one(Date32Array::from(vec![-1])), "a@=-86400"),
        (one(TimestampMillisecondArray::from(vec![-250]).with_timezone("+01:00")), "a@+01:00=-0.25"),
        (one(DurationMicrosecondArray::from(vec![1_500_000])), "a=1.5"),
        (one(Time32SecondArray::from(vec![60])), "a=60"),
        (column(&[keyed(&[Some(1), None], BooleanArray::from(vec![false, true]))]), "a:Boolean=1 _"),
        (column(&[keyed(&[None], StringArray::new_null(0))]), "a=_"),
    ] {
        assert_eq!(show(&column), expected);
    }
    let error = column_from_arrow(&Field::new("photo", DataType::Binary, true), &[]).err().unwrap();
    assert!(error.to_string().contains("\"photo\" has the type Binary"), "{error}");
}

#[test]
fn each_chunk_has_its_own_dictionary() {
    let first = keyed(&[Some(0), Some(1), None], StringArray::from(vec![Some("x"), None]));
    let second = keyed(&[Some(1), Some(0)], StringArray::from(vec!["x", "y"]));
    assert_eq!(show(&column(&[first.clone(), first.slice(0, 1), second])), "a='x' _ _ 'x' 'y' 'x'");
    let codes = column(&[keyed(&[Some(1), Some(0)], UInt64Array::from(vec![3, u64::MAX]))]);
    assert_eq!((&codes.kind, codes.values.integer(0)), (&lodgepole_model::Kind::Code, Some(u64::MAX.into())));
}

fn parquet(compression: Compression) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter([
        ("a", Arc::new(Float64Array::from(vec![Some(1.5), None, Some(3.0)])) as ArrayRef),
        ("b", keyed(&[Some(1), Some(0), None], StringArray::from(vec!["x", "y"]))),
        ("photo", Arc::new(BinaryArray::from(vec![&b"1"[..]; 3]))),
        ("__index_level_0__", Arc::new(Int64Array::from(vec![7, 8, 9]))),
    ])
    .unwrap();
    let properties = WriterProperties::builder().set_compression(compression).set_max_row_group_row_count(Some(2));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn parquet_is_read_in_every_codec() {
    use Compression::*;
    let options = with(|options| options.skip = vec!["photo".into()]);
    for codec in [SNAPPY, LZ4_RAW, ZSTD(Default::default()), GZIP(Default::default()), BROTLI(Default::default())] {
        reads(parquet(codec), &options, "a=1.5 _ 3 | b='y' 'x' _");
    }
    refuses(parquet(SNAPPY), &ReadOptions::default(), &["photo", "Binary"]);
    reads(parquet(SNAPPY), &predicting(&[("A", InputKind::Number)], "y", None), "A=1.5 _ 3 | b='y' 'x' _");
}

#[test]
fn parquet_keeps_categories_of_numbers_and_booleans() {
    let keys = [Some(1), None, Some(0)];
    let (numbers, truths) = (Float64Array::from(vec![1.5, 7.0]), BooleanArray::from(vec![false, true]));
    let batch = RecordBatch::try_from_iter([("a", keyed(&keys, numbers)), ("b", keyed(&keys, truths))]).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    reads(writer.into_inner().unwrap(), &ReadOptions::default(), "a:Code=7 _ 1.5 | b:Boolean=1 _ 0");
}

#[test]
fn damaged_parquet_is_an_error_and_not_a_panic() {
    let options = with(|options| (options.skip, options.threads) = (vec!["photo".into()], Some(1)));
    let whole = parquet(Compression::UNCOMPRESSED);
    refuses(&whole[..whole.len() / 2], &options, &["damaged"]);
    for at in 5..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 0x55;
        assert!(read_bytes(bytes, &options).map_or(true, |table| table.rows() == 3), "byte {at}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn chunks_read_and_gather_like_a_vector(
        cells in prop::collection::vec(any::<Option<i64>>(), 1..300), cut: usize, from: usize,
    ) {
        let (array, cut, from) = (Int64Array::from(cells.clone()), cut % cells.len(), from % cells.len());
        let parts = [array.slice(0, cut), array.slice(0, 0), array.slice(cut, cells.len() - cut)];
        let values = column(&parts.map(|part| Arc::new(part) as ArrayRef)).values;
        let plain = |row: usize| cells[row].map_or(f64::NAN, |cell| cell as f64).to_bits();
        let mut out = vec![0.0; cells.len() - from];
        values.read(from, &mut out);
        prop_assert!(out.iter().map(|cell| cell.to_bits()).eq((from..cells.len()).map(plain)));
        let rows: Vec<_> = (from..cells.len()).step_by(3).collect();
        out.truncate(rows.len());
        values.gather(&rows, &mut out);
        prop_assert!(out.iter().map(|cell| cell.to_bits()).eq(rows.into_iter().map(plain)));
        prop_assert_eq!(values.integer(from), cells[from].map(i128::from));
    }

    #[test]
    fn a_decimal_equals_its_text(digits: i128, shift in 2..127, scale in -5i8..38) {
        let array = Decimal128Array::from(vec![digits >> shift]).with_precision_and_scale(38, scale).unwrap();
        let expected: f64 = array.value_as_string(0).parse().unwrap();
        prop_assert_eq!(one(array).to_vec(), [expected]);
    }

    #[test]
    fn an_instant_is_the_same_in_any_unit_and_as_text(milli in -4_000_000_000_000i64..4_000_000_000_000) {
        let array = TimestampMillisecondArray::from(vec![milli]);
        let text = read_bytes(format!("a\n{:?}\n", array.value_as_datetime(0).unwrap()), &ReadOptions::default());
        let expected = one(array).to_vec();
        prop_assert_eq!(&one(TimestampNanosecondArray::from(vec![milli * 1_000_000])).to_vec(), &expected);
        prop_assert_eq!(text.unwrap().columns()[0].to_vec(), expected);
    }
}
