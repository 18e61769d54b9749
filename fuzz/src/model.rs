//! An input is tried as a model file, and as a version and a body that are given a true length and checksum.

use crate::uses::use_model;

use lodgepole_model::Model;
use xxhash_rust::xxh3::xxh3_64;

pub fn seeds() -> Vec<Vec<u8>> {
    let imported = |bytes| lodgepole_formats::from_bytes(bytes).unwrap().to_bytes();
    let files = [
        include_bytes!("../../crates/model/tests/version-1.lpm").to_vec(),
        imported(&include_bytes!("../../crates/formats/tests/samples/xgboost.json")[..]),
        imported(&include_bytes!("../../crates/formats/tests/samples/lightgbm.txt")[..]),
    ];
    let bare = files.clone().map(|file| [&file[8..9], &file[20..file.len() - 8]].concat());
    assert_eq!(bare.each_ref().map(|bare| sealed(bare[0], &bare[1..])), files);
    [files, bare].concat()
}

fn sealed(version: u8, body: &[u8]) -> Vec<u8> {
    let file = [b"\x89LPM\r\n\x1a\n", &[version, 0, 0, 0][..], &(body.len() as u64).to_le_bytes(), body].concat();
    [&file[..], &xxh3_64(&file).to_le_bytes()].concat()
}

pub fn check(bytes: &[u8]) {
    let _ = Model::from_bytes(bytes).map(use_model);
    if let [version, body @ ..] = bytes {
        let _ = Model::from_bytes(&sealed(*version, body)).map(use_model);
    }
}
