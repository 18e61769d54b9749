//! An input is tried as a packed file, and as a directory and its cells that are given true checksums.

use std::slice::from_ref;

use crate::uses::use_column;

use lodgepole_model::Interrupt;
use lodgepole_pack::fuzzing::sealed;
use lodgepole_pack::{PackError, Packed, alone};

/// The sample file, and some rows of each three of its columns, since small inputs are changed to more effect.
pub fn seeds() -> Vec<Vec<u8>> {
    let whole = &include_bytes!("../../crates/pack/tests/version-1.lpd")[..];
    let (packed, mut files) = (Packed::from_bytes(whole).unwrap(), vec![whole.to_vec()]);
    for columns in Vec::from_iter(0..packed.names().len()).windows(3) {
        let file = files.push_mut(Vec::new());
        alone(1, &Interrupt::default(), |context| packed.write_part(0..200, columns, file, context)).unwrap();
    }
    let bare = |file: &Vec<u8>| {
        let end = file.len() - 16;
        let directory = end - u64::from_le_bytes(*file[end..].first_chunk().unwrap()) as usize;
        let bare = [&file[directory..end], &file[12..directory]].concat();
        assert!(sealed(&bare).as_ref() == Some(file));
        bare
    };
    files.iter().map(bare).chain(files.last().cloned()).collect()
}

fn read(file: Vec<u8>) -> Result<(), PackError> {
    let packed = Packed::from_bytes(file)?;
    let columns = Vec::from_iter(0..packed.names().len());
    alone(1, &Interrupt::default(), |context| {
        // A file may hold only a part of its table's rows.
        for rows in [0..packed.rows(), 0..200, 70..130, 1000..1050] {
            if let Ok(table) = packed.table(from_ref(&rows), &columns, context) {
                table.columns().iter().for_each(use_column);
            }
        }
        packed.describe(&columns, context).map(drop)
    })
}

pub fn check(bytes: &[u8]) {
    let _ = read(bytes.to_vec());
    let _ = sealed(bytes).map(read);
}
