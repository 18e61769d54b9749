//! An input is the files of one checkpoint, from which a job goes on to its end.
//!
//! Where a file has the name of a later one, that one's digest is put in. The head gets a true checksum where it ends
//! with its own name. So a change reaches the decoders, unless it breaks a name, and then it meets the checks.

use std::fs;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lodgepole_cluster::{Checkpoints, Notice, Notify};

use crate::uses::{job, split};

use xxhash_rust::xxh3::xxh3_64;

const FOLDER: &str = "round-00000002-e3a2cfbde1f6b15f";
const FILES: [&str; 7] = ["head", "manifest-0", "manifest-1", "scores-0-0", "scores-0-1", "scores-1-0", "scores-1-1"];
const BETWEEN: &[u8] = b"<file>";

/// As postcard writes it, seven bits to a byte.
fn digest(file: &[u8]) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..10).map(|at| (xxh3_64(file) >> (7 * at)) as u8 | 128).collect();
    while bytes.pop_if(|byte| *byte == 128).is_some() {}
    bytes.last_mut().into_iter().for_each(|last| *last &= 127);
    bytes
}

pub fn seeds() -> Vec<Vec<u8>> {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/cluster/tests/checkpoint-version-1");
    let files = FILES.map(|name| fs::read(format!("{sample}/{FOLDER}/{name}")).unwrap());
    let mut bare = files.clone();
    bare[0].splice(files[0].len() - 8.., *b"head");
    let mut bare = bare.join(BETWEEN);
    for (name, file) in FILES.iter().zip(&files) {
        bare = split(&bare, &digest(file)).join(name.as_bytes());
    }
    let seeds = vec![files.join(BETWEEN), bare];
    assert!(seeds.iter().all(|seed| resumes(seed)));
    seeds
}

fn resumes(bytes: &[u8]) -> bool {
    let directory = tempfile::tempdir().unwrap();
    let (folder, mut later) = (directory.path().join(FOLDER), Vec::<(&str, Vec<u8>)>::new());
    fs::create_dir(&folder).unwrap();
    for (name, file) in FILES.into_iter().zip(split(bytes, BETWEEN)).rev() {
        let mut file =
            later.iter().fold(file.to_vec(), |file, (name, digest)| split(&file, name.as_bytes()).join(&digest[..]));
        if let Some(body) = file.strip_suffix(b"head") {
            file = [body, &xxh3_64(body).to_le_bytes()].concat();
        }
        later.push((name, digest(&file)));
        fs::write(folder.join(name), file).unwrap();
    }
    let resumed = Arc::new(AtomicBool::new(false));
    let heard = Arc::clone(&resumed);
    let notify = Notify::new(move |notice| heard.store(matches!(notice, Notice::Resumed { .. }), Ordering::Relaxed));
    // A job that starts afresh has nothing more to show.
    let mut observer = |_: lodgepole_train::Event| {
        if resumed.load(Ordering::Relaxed) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let checkpoints = Checkpoints { directory: directory.path().into(), every: None };
    checkpoints.fit(&job(), &mut observer, notify).is_ok() && resumed.load(Ordering::Relaxed)
}

pub fn check(bytes: &[u8]) {
    resumes(bytes);
}
