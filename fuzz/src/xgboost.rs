//! XGBoost's JSON and UBJSON.

use crate::uses::use_model;

const SEEDS: [&[u8]; 2] = [
    include_bytes!("../../crates/formats/tests/samples/xgboost.json"),
    include_bytes!("../../crates/formats/tests/samples/xgboost.ubj"),
];

pub fn seeds() -> Vec<Vec<u8>> {
    SEEDS.map(Vec::from).into()
}

pub fn check(bytes: &[u8]) {
    if bytes.starts_with(b"{") {
        let _ = lodgepole_formats::from_bytes(bytes).map(use_model);
    }
}
