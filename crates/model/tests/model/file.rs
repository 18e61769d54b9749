use std::sync::Arc;

use lodgepole_model::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use xxhash_rust::xxh3::xxh3_64;

use crate::sample;

const VERSION_1: &[u8] = include_bytes!("../version-1.lpm");

fn body(file: &[u8]) -> Vec<u8> {
    file[20..file.len() - 8].to_vec()
}

/// An intact file around any body, built as the format's description says.
fn seal(version: u32, body: &[u8]) -> Vec<u8> {
    let file = [b"\x89LPM\r\n\x1a\n", &version.to_le_bytes()[..], &(body.len() as u64).to_le_bytes(), body].concat();
    [&file[..], &xxh3_64(&file).to_le_bytes()].concat()
}

fn fault(bytes: &[u8]) -> String {
    Model::from_bytes(bytes).unwrap_err().to_string()
}

#[test]
fn the_first_version_opens_and_predicts() {
    let model = Model::from_bytes(VERSION_1).unwrap();
    assert_eq!((&model, &model.to_bytes()[..]), (&sample::model(), VERSION_1));
    let (predictor, table) = (Predictor::new(Arc::new(model)).unwrap(), Table::new(sample::columns()).unwrap());
    assert_eq!(predictor.predict(&table, &PredictOptions::default()).unwrap().values, sample::MARGINS);
}

#[test]
fn every_cut_and_every_changed_byte_is_an_error() {
    for at in 0..VERSION_1.len() {
        assert!(Model::from_bytes(&VERSION_1[..at]).is_err());
        for mask in 1..=255 {
            let mut bytes = VERSION_1.to_vec();
            bytes[at] ^= mask;
            let error = Model::from_bytes(&bytes).unwrap_err();
            assert!(matches!(error, FileError::NotAModel | FileError::Length { .. } | FileError::Checksum));
        }
    }
    assert!(Model::from_bytes(&[VERSION_1, &[0]].concat()).is_err());
}

#[test]
fn a_newer_version_asks_for_an_upgrade() {
    assert!(fault(&seal(3, b"anything")).contains("version 3, and this Lodgepole reads up to 2: upgrade"));
}

/// Whether a body loads. If it does, everything that can be done with the model must return.
fn loads_and_works(body: &[u8]) -> bool {
    let Ok(model) = Model::from_bytes(&seal(1, body)) else { return false };
    assert_eq!(model.importance().len(), model.feature_names().len());
    let predictor = Predictor::new(Arc::new(model)).unwrap();
    for rows in [3, 40] {
        let table = Table::new(sample::columns()).unwrap().take((0..rows).map(|row| row % 3).collect());
        if let Ok(predictions) = predictor.predict(&table, &PredictOptions::default()) {
            assert_eq!(predictions.values.len(), rows * predictions.width);
        }
    }
    true
}

#[test]
fn no_single_change_behind_the_checksum_panics() {
    let (original, mut loaded) = (body(VERSION_1), 0);
    for at in 0..original.len() {
        assert!(!loads_and_works(&original[..at]));
        for byte in [0, 1, 2, 3, 4, 5, 7, 0x7f, 0x80, 0xff] {
            let mut changed = original.clone();
            changed[at] = byte;
            loaded += usize::from(loads_and_works(&changed));
        }
    }
    assert!(loaded > original.len());
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn no_splice_behind_the_checksum_panics(
        at: prop::sample::Index, cut in 0..4usize, bytes in prop::collection::vec(any::<u8>(), 0..10)
    ) {
        let mut changed = body(VERSION_1);
        let at = at.index(changed.len() - cut);
        changed.splice(at..at + cut, bytes);
        prop_assert!(loads_and_works(&changed) || changed != body(VERSION_1));
    }
}

#[test]
fn endless_nesting_and_huge_lengths_are_errors() {
    let model = Model { parameters: vec![(String::new(), Value::None)], residuals: Vec::new(), ..sample::model() };
    let mut nested = body(&model.to_bytes());
    let value = nested.len() - 2;
    nested.splice(value..value, [4, 1].repeat(3));
    assert!(loads_and_works(&nested));
    nested.splice(value..value, [4, 1].repeat(1 << 20));
    assert!(fault(&seal(1, &nested)).contains("cannot be decoded"));
    assert!(fault(&seal(1, &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f])).contains("cannot be decoded"));
}

#[test]
fn validation_names_the_fault() {
    fn split(model: &mut Model, node: usize) -> &mut Split {
        model.boosters[0].trees[0].nodes[node].split.as_mut().unwrap()
    }
    type Damage = fn(&mut Model);
    let cases: [(Damage, &str); 12] = [
        (|model| split(model, 2).left = 1, "booster 0: tree 0: node 2 needs two children"),
        (|model| split(model, 2).left = u32::MAX, "node 2 needs two children"),
        (|model| split(model, 0).left = 3, "node 1 has no parent"),
        (|model| split(model, 0).feature = FeatureId(7), "feature 7 of 7"),
        (|model| split(model, 0).condition = Condition::AtMost(f64::NAN), "NaN"),
        (|model| split(model, 0).condition = Condition::OneOf(vec![]), "not a category"),
        (|model| split(model, 2).condition = Condition::OneOf(vec![3]), "a level its column lacks"),
        (|model| model.boosters[1].base.clear(), "booster 1: it needs 1 finite base"),
        (|model| model.objective = Objective::Quantile(vec![0.1, 0.9]), "its targets need 2"),
        (|model| model.schema.inputs[1].kind = sample::category(&["b", "a", "c"]), "out of order"),
        (|model| model.schema.inputs[3].kind = InputKind::Number, "not a column of dates"),
        (|model| model.schema.inputs[3].kind = InputKind::Instant { zone: Some("Moon".into()) }, "not a time zone"),
    ];
    for (damage, expected) in cases {
        let mut model = sample::model();
        damage(&mut model);
        assert!(fault(&model.to_bytes()).contains(expected), "{expected}");
    }
}

#[test]
fn files_round_trip_and_errors_name_the_path() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.lpm");
    let names_path = |error: FileError| error.to_string().contains("m.lpm");
    assert!(names_path(Model::load(&path).unwrap_err()));
    std::fs::write(&path, "a,b\n").unwrap();
    assert!(names_path(Model::load(&path).unwrap_err()));
    sample::model().save(&path).unwrap();
    assert!(names_path(Model { boosters: Vec::new(), ..sample::model() }.save(&path).unwrap_err()));
    assert!(names_path(sample::model().save(folder.path().join("absent/m.lpm")).unwrap_err()));
    assert_eq!(Model::load(&path).unwrap(), sample::model());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
