use std::fs::{self, File};

use crate::sandbox::{Sandbox, numbers};

#[test]
fn an_output_file_holds_what_would_be_printed() {
    let sandbox = Sandbox::new();
    sandbox.train("n.csv --target y --n-estimators 2");
    sandbox.write("p.csv", "old");
    assert_eq!(sandbox.ok("predict m.lpm n.csv -o p.csv").stdout, "");
    assert_eq!(sandbox.bytes("p.csv"), sandbox.ok("predict m.lpm n.csv").stdout.as_bytes());
}

#[test]
fn an_output_never_replaces_an_input() {
    let sandbox = Sandbox::new();
    let model = sandbox.train("n.csv --target y --n-estimators 2");
    fs::hard_link(sandbox.path("n.csv"), sandbox.path("same.csv")).unwrap();
    for line in [
        "train n.csv --target y -o ./n.csv",
        "train n.csv --target y -o same.csv",
        "train n.csv --target y --eval-set loans.csv -o loans.csv",
        "train n.csv --target y --init-model m.lpm -o m.lpm",
        "predict m.lpm n.csv -o n.csv",
        "predict m.lpm n.csv -o m.lpm",
    ] {
        sandbox.fails(line, 1, &["is an input"]);
    }
    let piped = sandbox.command("predict m.lpm - -o n.csv").stdin(File::open(sandbox.path("n.csv")).unwrap()).output();
    assert_eq!(piped.unwrap().status.code(), Some(1));
    assert_eq!((sandbox.bytes("n.csv"), sandbox.model("m.lpm")), (numbers().into_bytes(), model));
}

#[test]
fn the_output_is_checked_before_the_table_is_read() {
    let sandbox = Sandbox::new();
    sandbox.fails("train absent.csv --target y -o nowhere/m.lpm", 1, &["nowhere/m.lpm", "folder does not exist"]);
    sandbox.fails("train absent.csv --target y -o .", 1, &["is a folder"]);
    sandbox.fails("train absent.csv --target y -o -", 2, &["standard output"]);
}

#[test]
fn a_failure_keeps_the_old_output_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("m.lpm", "old");
    sandbox.fails("train n.csv --target absent -o m.lpm", 1, &["n.csv"]);
    assert_eq!(sandbox.bytes("m.lpm"), b"old");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 3);
}

#[cfg(unix)]
#[test]
fn links_and_pipes_are_written_through() {
    let sandbox = Sandbox::new();
    sandbox.write("m.lpm", "old");
    std::os::unix::fs::symlink("m.lpm", sandbox.path("latest.lpm")).unwrap();
    sandbox.ok("train n.csv --target y --n-estimators 2 -o latest.lpm");
    assert!(sandbox.path("latest.lpm").is_symlink());

    let pipe = sandbox.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(move || fs::read_to_string(pipe).unwrap());
    sandbox.ok("predict m.lpm n.csv -o pipe");
    assert!(!sandbox.path("pipe").is_file());
    assert_eq!(reader.join().unwrap(), sandbox.ok("predict m.lpm n.csv").stdout);
}

#[test]
fn every_command_names_a_bad_model() {
    let sandbox = Sandbox::new();
    let mut bytes = sandbox.train("n.csv --target y --n-estimators 2").to_bytes();
    sandbox.write("short.lpm", &bytes[..100]);
    bytes[100] ^= 1;
    sandbox.write("changed.lpm", bytes);
    for line in ["inspect {}", "predict {} n.csv", "eval {} n.csv", "train n.csv --target y --init-model {} -o m.lpm"] {
        for model in ["absent.lpm", "short.lpm", "changed.lpm", "loans.csv"] {
            sandbox.fails(&line.replace("{}", model), 1, &[model]);
        }
    }
}
