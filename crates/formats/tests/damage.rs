//! No bytes make an importer panic, hang or exhaust memory, and whatever it accepts can be used. The Python tests
//! compare predictions with the libraries' own.

use std::sync::Arc;

use lodgepole_formats::{Format, export, from_bytes, transform};
use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Model, PredictOptions, Predictor, Table};

const JSON: &[u8] = include_bytes!("samples/xgboost.json");
const UBJSON: &[u8] = include_bytes!("samples/xgboost.ubj");
const TEXT: &[u8] = include_bytes!("samples/lightgbm.txt");

const EXTREMES: [&str; 12] =
    ["-1", "0", "1", "2", "-2147483648", "4294967295", "18446744073709551615", "1e999", "NaN", "-Infinity", "", "0,0"];

/// Whether the bytes load. If they do, everything that can be done with the model must return.
fn loads_and_works(bytes: &[u8]) -> bool {
    let Ok(model) = from_bytes(bytes) else { return false };
    assert_eq!(Model::from_bytes(&model.to_bytes()).unwrap(), model);
    for format in Format::ALL {
        assert!(export(&model, format).map_or(true, |contents| !contents.is_empty()));
    }
    let column = |_| Column::numbers([f64::NAN, -1.0, 0.0, 1.0, 1e30].repeat(4));
    let table = Table::new((0..model.schema.inputs.len()).map(column).collect()).unwrap();
    assert_eq!(transform(&model, &table).unwrap().width, model.features());
    Predictor::new(Arc::new(model)).unwrap().predict(&table, &PredictOptions::default()).is_ok()
}

fn fault(bytes: &[u8]) -> String {
    from_bytes(bytes).unwrap_err().to_string()
}

fn replaced(sample: &[u8], from: &str, to: &str) -> Vec<u8> {
    let text = str::from_utf8(sample).unwrap();
    assert!(text.contains(from));
    text.replacen(from, to, 1).into_bytes()
}

#[test]
fn a_file_that_is_cut_short_is_an_error() {
    let end_of_trees = str::from_utf8(TEXT).unwrap().find("end of trees").unwrap();
    for (sample, needed) in [(JSON, JSON.len()), (UBJSON, UBJSON.len()), (TEXT, end_of_trees)] {
        assert!(loads_and_works(sample));
        assert!((0..needed).all(|length| from_bytes(&sample[..length]).is_err()));
    }
}

#[test]
fn any_number_may_be_any_other() {
    for sample in [JSON, TEXT] {
        let (mut start, mut loaded) = (0, 0);
        let is_numeric = |byte: &u8| b"0123456789-.E".contains(byte);
        for run in sample.chunk_by(|a, b| is_numeric(a) == is_numeric(b)) {
            let with = |text: &&&str| [&sample[..start], text.as_bytes(), &sample[start + run.len()..]].concat();
            loaded += EXTREMES.iter().filter(|text| is_numeric(&run[0]) && loads_and_works(&with(text))).count();
            start += run.len();
        }
        assert!(loaded > 100);
    }
}

#[test]
fn any_byte_may_be_any_other() {
    for sample in [JSON, UBJSON, TEXT] {
        let survives = |at: &usize| {
            let mut bytes = sample.to_vec();
            let choices = b"\x00\x01\x7f\x80\xff[{#$ZLdS\" \n=";
            bytes[at % sample.len()] = choices[Draw::default().with(*at as u64).below(choices.len())];
            loads_and_works(&bytes)
        };
        assert!((0..2 * sample.len()).filter(survives).count() > 100);
    }
}

#[test]
fn a_small_file_cannot_ask_for_much() {
    assert!(fault(&replaced(JSON, r#""num_class":"3""#, r#""num_class":"4000000000""#)).contains("far more"));
    assert!(
        fault(&replaced(JSON, r#""size_leaf_vector":"1""#, r#""size_leaf_vector":"99999999""#)).contains("far more")
    );
    assert!(fault(&replaced(TEXT, "per_iteration=1", "per_iteration=4000000000")).contains("far more"));
    assert!(fault(b"{i\x07learner{i\x01x[$Z#L\x7f\xff\xff\xff\xff\xff\xff\xff").contains("no model has"));
    assert!(fault(b"{i\x07learner{i\x01x[$d#L\x7f\xff\xff\xff\xff\xff\xff\xff").contains("cut short"));
}

#[test]
fn nesting_and_cycles_are_errors() {
    assert!(fault(&[&b"{i\x07learner{i\x01x"[..], &[b'['; 1 << 20]].concat()).contains("no model has"));
    let boosters = format!(r#"{{"learner":{{"gradient_booster":{}"#, r#"{"gbtree":"#.repeat(100_000));
    assert!(fault(boosters.as_bytes()).contains("recursion limit"));
    assert!(fault(&replaced(JSON, r#""left_children":[1"#, r#""left_children":[0"#)).contains("do not form a tree"));
}
