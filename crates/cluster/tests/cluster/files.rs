//! Files in the workers' data directories.

use std::fs;
use std::path::Path;

use lodgepole_cluster::net::Memory;
use lodgepole_cluster::{Files, Source, Worker, WorkerOptions};
use lodgepole_kernels::Interrupt;
use lodgepole_pack::{PackOptions, Share, alone, pack};
use lodgepole_train::{Examples, Job, Roles};
use tempfile::tempdir;

use crate::rig::{Rig, go_on, message};
use crate::tables::{params, train};

/// A worker for each directory.
fn on_disks(disks: &[&Path]) -> Rig {
    let memory = Memory::default();
    let worker = |at: usize| {
        let (name, data_directory) = (format!("w{at}"), Some(disks[at].into()));
        let options =
            WorkerOptions { listen: vec![name.clone()], threads: Some(1), data_directory, ..Default::default() };
        Worker::start(memory.host(&name), options).unwrap()
    };
    Rig::new(memory.host("coordinator"), (0..disks.len()).map(worker).collect())
}

fn source(path: &str, roles: Roles) -> Source {
    Source::Files(Files { path: path.into(), roles, options: Default::default() }.into())
}

/// Writes a LibSVM file, and its queries beside it.
fn write_ranking(path: &Path) {
    let rows = (0..120).map(|row| format!("{} 1:{} 2:{}\n", row % 3, row % 3 * 4 + row % 5, row * 37 % 101));
    fs::write(path, rows.collect::<String>()).unwrap();
    fs::write(path.with_added_extension("query"), "50\n40\n30\n").unwrap();
}

#[test]
fn a_side_file_gives_the_queries_and_is_no_part_of_the_table() {
    let disk = tempdir().unwrap();
    write_ranking(&disk.path().join("rank.svm"));
    let roles = Roles { targets: vec!["label".into()], query: Some("qid".into()), ..Roles::default() };
    let whole = lodgepole_read::read(&disk.path().join("rank.svm"), &Default::default()).unwrap();
    let job = Job::new(Examples::from_table(whole, &roles).unwrap(), params("n_estimators=3"));

    let rig = on_disks(&[disk.path(); 2]);
    let mut coordinator = rig.connect("rows").unwrap();
    let rows = coordinator.find(source("rank.svm", roles)).unwrap();
    let remote = Job { examples: rows.outline().unwrap(), ..job.clone() };
    let (trained, _) = coordinator.fit_remote(&remote, &rows, &[], &mut go_on).unwrap();
    assert!(trained.model.to_bytes() == train(&job).to_bytes());
}

#[test]
fn packed_files_and_those_with_side_files_are_not_joined_across_disks() {
    let disks = [(); 2].map(|()| tempdir().unwrap());
    for (at, disk) in disks.iter().enumerate() {
        let text = disk.path().join(format!("{at}.svm"));
        write_ranking(&text);
        let (table, mut packed) = (lodgepole_read::read(&text, &Default::default()).unwrap(), Vec::<u8>::new());
        let (share, options) = (Share::whole(&table), PackOptions::default());
        alone(1, &Interrupt::default(), |context| pack(&share, &options, &mut packed, context)).unwrap();
        fs::write(text.with_extension("lpd"), packed).unwrap();
    }
    let rig = on_disks(&[disks[0].path(), disks[1].path()]);
    let mut coordinator = rig.connect("rows").unwrap();
    for pattern in ["*.svm", "*.lpd"] {
        let roles = Roles { targets: vec!["label".into()], ..Roles::default() };
        let refusal = message(coordinator.find(source(pattern, roles)));
        assert!(refusal.contains("cannot be joined"), "{refusal}");
    }
}
