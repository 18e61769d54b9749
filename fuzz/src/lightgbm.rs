//! LightGBM's text.

use crate::uses::use_model;

const SEED: &[u8] = include_bytes!("../../crates/formats/tests/samples/lightgbm.txt");

pub fn seeds() -> Vec<Vec<u8>> {
    [SEED].map(Vec::from).into()
}

pub fn check(bytes: &[u8]) {
    if bytes.starts_with(b"tree") {
        let _ = lodgepole_formats::from_bytes(bytes).map(use_model);
    }
}
