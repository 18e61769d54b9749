//! An input is a byte of options, a LibSVM file and perhaps a side file. Read whole or in batches, it is one table.

use std::fs;
use std::sync::{Arc, LazyLock};

use crate::uses::use_column;

use lodgepole_model::{Input, InputKind, Model};
use lodgepole_read::{Batches, ReadError, ReadOptions, limits, read};

const SEEDS: [&str; 6] = [
    "0+1 1:0.5 3:2\n-1\n0 3:nan 1:1e2\n",
    "0# made today\r\n\r\n1\t0:5 # a: b\r\n2 1:7 \r\n",
    "<2 qid:7 1:1 #docid = 3\n0 qid:9007199254740993 1:-9",
    "11:5 3:1\n\n2:6\n",
    "20 2:5\n",
    "01 1:1\n0 1:2\n2 1:3\n|2\n1\n",
];

/// None, one that was trained on LibSVM, and two that take features by position.
static MODELS: LazyLock<[Option<Arc<Model>>; 4]> = LazyLock::new(|| {
    let sample = Model::from_bytes(include_bytes!("../../crates/model/tests/version-1.lpm")).unwrap();
    let taking = |names: [Option<&str>; 2]| {
        let mut model = sample.clone();
        model.schema.inputs = names.map(|name| Input { name: name.map(Into::into), kind: InputKind::Number }).into();
        Some(Arc::new(model))
    };
    [None, taking([Some("f1"), Some("f2")]), taking([Some("age"), Some("pay")]), taking([None, None])]
});

/// Every index up to the greatest is a column, so one that is large but allowed takes seconds.
fn is_wide(text: &[u8]) -> bool {
    let index = |before: &[u8]| str::from_utf8(before.rsplit(|byte| !byte.is_ascii_digit()).next()?).ok()?.parse().ok();
    text.split(|&byte| byte == b':').filter_map(index).any(|index: u32| (200..=limits::INDEX).contains(&index))
}

fn compare(choice: u8, text: &[u8], side: Option<&[u8]>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.svm");
    // The comment keeps the text from being taken for a format that another crate reads.
    fs::write(&path, [b"#\n", text].concat()).unwrap();
    side.inspect(|side| fs::write(path.with_added_extension("query"), side).unwrap());
    let options = ReadOptions {
        model: MODELS[usize::from(choice & 3)].clone(),
        first_index: [None, Some(0), Some(1), None][usize::from(choice >> 2 & 3)],
        missing: vec!["-9".into()],
        threads: Some(1),
        batch_bytes: Some(64),
        ..ReadOptions::default()
    };
    let Ok(table) = read(&path, &options) else { return };
    table.columns().iter().for_each(use_column);
    let bits = |cells: &[f64]| Vec::from_iter(cells.iter().map(|cell| cell.to_bits()));
    let (whole, batches) = (table.columns().iter().map(|it| it.to_vec()), Batches::open(&path, &options).unwrap());
    let whole: Vec<_> = whole.collect();
    let scanned = batches.scan::<ReadError>(0..batches.rows(), &mut |first, batch| {
        for (column, cells) in batch.columns().iter().zip(&whole) {
            assert_eq!(bits(&column.to_vec()), bits(&cells[first as usize..][..batch.rows()]));
        }
        Ok(())
    });
    scanned.unwrap();
}

pub fn seeds() -> Vec<Vec<u8>> {
    SEEDS.map(Vec::from).into()
}

pub fn check(bytes: &[u8]) {
    let Some((&choice, files)) = bytes.split_first().filter(|(_, files)| !is_wide(files)) else { return };
    let mut files = files.splitn(2, |&byte| byte == b'|');
    compare(choice, files.next().unwrap_or_default(), files.next());
}
