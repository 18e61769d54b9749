//! Checkpoints that are torn, damaged, forged or old.

use std::fs;
use std::path::Path;

use lodgepole_cluster::{CheckpointError, Notice};
use lodgepole_kernels::Draw;
use lodgepole_model::{Column, Table};
use lodgepole_train::{Examples, Job};
use tempfile::{TempDir, tempdir};
use xxhash_rust::xxh3::xxh3_64;

use crate::checkpoints::{Heard, alone, each_round, folders, listing, stop_at};
use crate::rig::Rig;
use crate::tables::{job, params, train};

fn copy(directory: &Path) -> TempDir {
    let copy = tempdir().unwrap();
    for folder in folders(directory) {
        let target = copy.path().join(folder.file_name().unwrap());
        fs::create_dir(&target).unwrap();
        listing(&folder).iter().for_each(|file| _ = fs::copy(file, target.join(file.file_name().unwrap())).unwrap());
    }
    copy
}

#[test]
fn whatever_happens_to_any_file_the_previous_checkpoint_is_used() {
    let (sound, heard, job) = (tempdir().unwrap(), Heard::default(), job("log_loss", 300, "n_estimators=5"));
    let (mut rig, expected) = (Rig::in_memory(3), train(&job));
    (rig.options.checkpoints, rig.options.notify) = (Some(each_round(sound.path())), heard.notify());
    rig.connect("rows").unwrap().fit(&job, &mut stop_at(3)).unwrap();
    type Harm = fn(&Path, Vec<u8>) -> std::io::Result<()>;
    let harms: [Harm; 3] = [
        |path, _| fs::remove_file(path),
        |path, bytes| fs::write(path, &bytes[..bytes.len() / 2]),
        |path, bytes| fs::write(path, [&bytes[..9], &[!bytes[9]], &bytes[10..]].concat()),
    ];
    for (file, harm) in (0..7).flat_map(|file| harms.map(|harm| (file, harm))) {
        let directory = copy(sound.path());
        let path = &listing(&folders(directory.path())[1])[file];
        harm(path, fs::read(path).unwrap()).unwrap();
        let is_published = path.with_file_name("head").exists();
        rig.options.checkpoints = Some(each_round(directory.path()));
        let trained = if file % 2 == 0 {
            rig.fit(&job, "rows").unwrap().0
        } else {
            alone(&job, directory.path(), 9, &heard).unwrap()
        };
        let notices = heard.take();
        assert!(
            trained.model == expected && matches!(notices.last(), Some(Notice::Resumed { round: 2, replayed: 0, .. }))
        );
        assert_eq!(
            notices[0].to_string().contains(&format!("its file {}", path.file_name().unwrap().display())),
            is_published
        );
    }
    folders(sound.path()).iter().for_each(|folder| fs::write(folder.join("scores-2-0"), "").unwrap());
    assert!(alone(&job, sound.path(), 9, &heard).unwrap().model == expected);
    assert!(matches!(heard.take()[..], [Notice::Damaged { .. }, Notice::Damaged { .. }]));
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 128 {
        bytes.push(number as u8 | 128);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// Changes a file of a checkpoint by one machine, and then every digest above it, as a forger would.
fn forge(folder: &Path, file: &str, change: &dyn Fn(&mut Vec<u8>)) {
    let old = fs::read(folder.join(file)).unwrap();
    let mut new = old[..old.len() - if file == "head" { 8 } else { 0 }].to_vec();
    change(&mut new);
    if file == "head" {
        new.extend(xxh3_64(&new).to_le_bytes());
    } else {
        let [was, is] = [&old, &new].map(|bytes| varint(xxh3_64(bytes)));
        forge(folder, if file == "manifest-0" { "head" } else { "manifest-0" }, &|parent| {
            let at = parent.windows(was.len()).position(|bytes| bytes == was).unwrap();
            parent.splice(at..at + was.len(), is.clone());
        });
    }
    fs::write(folder.join(file), new).unwrap();
}

/// A job that needs nothing but itself to be made again.
fn sample() -> Job<'static> {
    let examples = |rows: std::ops::Range<u32>| {
        let numbers = |number: fn(u32) -> u32| Column::numbers(rows.clone().map(number).map(f64::from));
        let colour = Column::text(rows.clone().map(|row| Some(["red", "green", "blue"][row as usize % 3])));
        let features = Table::new(vec![numbers(|row| row * 7 % 11).named("size"), colour.named("colour")]).unwrap();
        Examples::new(features, vec![numbers(|row| row * 7 % 11 + row % 3 * 4 + row % 2).named("price")])
    };
    let settings =
        "max_rounds=4 n_folds=2 grow_policy=best_first max_leaves=3 min_child_samples=2 derived_features=none";
    Job { eval_sets: vec![examples(40..46)], ..Job::new(examples(0..40), params(settings)) }
}

#[test]
fn forged_files_with_sound_digests_never_cause_a_panic() {
    let (sound, heard, job) = (tempdir().unwrap(), Heard::default(), sample());
    alone(&job, sound.path(), 2, &heard).unwrap();
    let mut outcomes = [0; 3];
    for draw in (0..1200).map(|seed| Draw(seed).with(0)) {
        let (directory, file) =
            (copy(sound.path()), ["head", "head", "head", "manifest-0", "scores-0-0"][draw.below(5)]);
        forge(&folders(directory.path())[1], file, &|bytes| {
            let (at, byte) = (draw.with(1).below(bytes.len()), [0, 1, 127, 255, draw.0 as u8][draw.with(2).below(5)]);
            match draw.with(3).below(8) {
                0 => drop(bytes.splice(at..=at, varint(draw.with(4).0 >> draw.with(5).below(64)))),
                1 => drop(bytes.remove(at)),
                _ => bytes[at] = byte,
            }
        });
        let seldom = lodgepole_cluster::Checkpoints { directory: directory.path().into(), every: None };
        let outcome = seldom.fit(&job, &mut stop_at(3), heard.notify());
        let is_passed_over = matches!(heard.take().first(), Some(Notice::Damaged { .. }));
        outcomes[if outcome.is_err() { 2 } else { usize::from(is_passed_over) }] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 20), "{outcomes:?}");
}

#[test]
fn the_first_version_still_opens_and_a_later_one_is_refused() {
    let (directory, heard) =
        (copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoint-version-1")), Heard::default());
    let later = copy(directory.path());
    let model = alone(&sample(), directory.path(), 9, &heard).unwrap().model;
    assert_eq!(heard.resumed(), Some((2, 0)));
    // Later releases may grow other trees, but only on the right scores do those carry the loss on down.
    let losses = &model.boosters[0].curves[0].values;
    assert!(losses.len() == 4 && losses.is_sorted_by(|a, b| a > b && b / a > 0.9), "{losses:?}");

    forge(&folders(later.path())[0], "head", &|bytes| bytes[8] += 1);
    assert!(matches!(alone(&sample(), later.path(), 9, &heard), Err(CheckpointError::Newer { version: 2, .. })));
}
